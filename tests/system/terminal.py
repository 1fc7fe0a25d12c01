"""A real terminal: a shell in a tmux server of the test's own."""

import re
import shlex
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager

import pytest

PROMPT = "prompt>"


class Terminal:
    def __init__(self, socket):
        self.socket = socket

    def tmux(self, *words, **options):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", self.socket, *map(str, words)]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8", **options).stdout

    def type(self, *command):
        self.enter(shlex.join(map(str, command)))

    def enter(self, line):
        self.tmux("send-keys", "-l", line)
        self.press("Enter")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def resize(self, columns, rows):
        self.tmux("resize-window", "-x", columns, "-y", rows)

    def screen(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def state(self, name):
        return self.tmux("display-message", "-p", f"#{{{name}}}").strip()

    def wait(self, condition):
        """For a pattern to be on the screen, or for a function of the screen to be true."""
        test = condition if callable(condition) else lambda screen: re.search(condition, screen, re.MULTILINE)
        deadline = time.monotonic() + 60
        while not (found := test(screen := self.screen())):
            assert time.monotonic() < deadline, screen
            time.sleep(0.05)
        return found

    def await_prompt(self):
        self.wait(lambda screen: screen.rstrip().endswith(PROMPT))

    def status(self):
        """Of the last command, once that has ended."""
        self.await_prompt()
        self.enter("echo status $?")
        return int(self.wait(rf"^status (\d+)\n{PROMPT}\s*\Z")[1])


@contextmanager
def open_terminal(bench, columns=120, rows=30):
    if not shutil.which("tmux"):
        pytest.skip("needs tmux")
    environment = {name: value for name, value in bench.environment.items() if name not in ("TMUX", "NO_COLOR")}
    # The path of a socket must be short. Unlike bash, sh leaves the terminal's modes as a program left them.
    with tempfile.TemporaryDirectory() as folder:
        terminal = Terminal(f"{folder}/socket")
        shell = ["env", f"PS1={PROMPT} ", "sh", "-i"]
        terminal.tmux("new-session", "-d", "-x", columns, "-y", rows, *shell, env=environment, cwd=bench.folder)
        try:
            terminal.await_prompt()
            yield terminal
        finally:
            terminal.tmux("kill-server")
