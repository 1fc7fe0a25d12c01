#!/usr/bin/env python3
"""Time Python programs alone, under tallymem, and under PyTorch's memory history or memray, in turns within one run."""

import argparse
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from host import Samples, Tools, compare, ratio, row

WORKLOADS = Path(__file__).resolve().parent / "workloads"
BLOCKS = 15
# Placed inside `tallymem run`, it leaves out the report that follows the program.
STOPWATCH = ["bash", "-c", 'TIMEFORMAT="took=%3R"; time "$@"', "stopwatch"]


def installed(python: str, module: str) -> bool:
    probe = f"import importlib.util, sys; sys.exit(not importlib.util.find_spec({module!r}))"
    return subprocess.run([python, "-c", probe], check=False).returncode == 0


def cells(samples: Samples, name: str) -> list[str]:
    """The median of the rounds, their range, and the median's ratio to that alone."""
    values = samples[name]
    spread = f"{min(values):.2f} to {max(values):.2f}"
    return [f"{statistics.median(values):.3f}", spread, f"{ratio(samples, name, 'alone'):.3f}"]


class Trainer:
    """A process that times a block of steps when asked. Otherwise it is stopped, with any tallymem that watches it."""

    def __init__(self, command: list[str]) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True, start_new_session=True
        )
        self.blocks: list[float] = []

    def answer(self) -> str:
        assert self.process.stdout
        line: str = self.process.stdout.readline()
        if not line:
            sys.exit(f"{self.process.args!r} ended early")
        os.killpg(self.process.pid, signal.SIGSTOP)
        return line

    def time_a_block(self) -> None:
        assert self.process.stdin
        os.killpg(self.process.pid, signal.SIGCONT)
        print(file=self.process.stdin, flush=True)
        self.blocks.append(float(self.answer()))


def time_gpu(python: str, run: list[str], rounds: int) -> None:
    """Each round is a process. All take turns in short blocks, since a machine's speed drifts by more than the cost."""
    if not Path("/dev/nvidiactl").exists() or not installed(python, "torch"):
        print("skipped: the training step, which needs a GPU and torch")
        return
    program = [python, str(WORKLOADS / "training_step.py")]
    tools: Tools = {"alone": program, "tallymem": [*run, *program], "PyTorch's history": [*program, "--history"]}
    trainers = [(name, Trainer(command)) for _ in range(rounds) for name, command in tools.items()]
    try:
        for _, trainer in trainers:
            trainer.answer()
        for _ in range(BLOCKS):
            for _, trainer in trainers:
                trainer.time_a_block()
    finally:
        for _, trainer in trainers:
            os.killpg(trainer.process.pid, signal.SIGKILL)
    own = {name: [statistics.median(trainer.blocks) for its, trainer in trainers if its == name] for name in tools}
    row("training step", "ms a step", "its range", "/ alone")
    for name in tools:
        row(name, *cells(own, name))


def time_cpu(python: str, run: list[str], rounds: int, output: Path) -> None:
    if not installed(python, "numpy"):
        print("skipped: the script on the CPU, which needs numpy")
        return
    timed = [*STOPWATCH, python]
    tools: Tools = {"alone": timed, "tallymem": [*run, *timed]}
    if installed(python, "memray"):
        memray = [*timed, "-m", "memray", "run", "--quiet", "-o", str(output / "memray.bin")]
        tools |= {"memray": memray, "memray --native": [*memray, "--native"]}
    else:
        print("skipped: the comparison with memray, which is not installed")
    own, whole = compare([str(WORKLOADS / "orders.py")], r"took=([\d.,]+)", tools, rounds, output)
    row("Python and NumPy", "process, s", "its range", "/ alone", "whole command, s", "its range", "/ alone")
    for name in tools:
        row(name, *cells(own, name), *cells(whole, name))
    print("The whole command includes tallymem's report. memray makes its own in another command, which is not timed.")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("--python", default=sys.executable, metavar="EXE", help="the interpreter for the workloads")
    parser.add_argument("--only", choices=["gpu", "cpu"])
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    tallymem = options.build.resolve() / "bin/tallymem"
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if not shutil.which(options.python):
        parser.error(f"cannot run {options.python}. Name an interpreter with --python")
    if not tallymem.exists():
        parser.error(f"{tallymem} does not exist. Build it with make")
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "output"
        run = [str(tallymem), "run", "-o", str(output / "trace"), "--"]
        if options.only != "cpu":
            time_gpu(options.python, run, options.rounds)
        if not options.only:
            print()
        if options.only != "gpu":
            time_cpu(options.python, run, options.rounds, output)
    return 0


if __name__ == "__main__":
    sys.exit(main())
