"""`top` in a real terminal, and `top` and `report` on a job that is running."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import BUILD, CONTEXT, ROOT, TALLYMEM, MiB, line_of, problems, sites, wait_until
from slow_disk import build_slow_disk
from terminal import open_terminal

SOURCE = "tests/programs/watched.c"
GROWS, TABLE, SWAPPED = (line_of(SOURCE, mark) for mark in ("GROWS", "TABLE", "SWAPPED"))
UNITS = {"B": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}
SIZE = r"[\d.]+ \w*B"


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    program = tmp_path_factory.mktemp("watched") / "watched"
    driver = BUILD / "tests/driver/libcuda.so.1"
    subprocess.run(["gcc", "-g", "-pthread", ROOT / SOURCE, driver, "-o", program], check=True)
    return program


@pytest.fixture
def terminal(bench):
    with open_terminal(bench) as opened:
        yield opened


@contextmanager
def running(bench, *command, **options):
    with bench.start(*command, **options) as job:
        try:
            yield job
        finally:
            job.communicate()


def watch(terminal, bench):
    terminal.type(TALLYMEM, "top", bench.trace.name, "--interval", "0.1")


def once(bench, *words, **options):
    return bench.call(TALLYMEM, "top", *(words or [bench.trace]), **options)


def size_of(text):
    number, unit = text.split()
    return float(number) * UNITS[unit]


def figures(view, pattern):
    """The size and the rate in each row that the pattern names."""
    found = re.findall(rf"^ *~?({SIZE}) +(?:\+({SIZE})/s)? +{pattern}", view, re.MULTILINE)
    return [(size_of(size), size_of(rate or "0 B")) for size, rate in found]


def shown(size):
    """As far as three figures tell."""
    return pytest.approx(size, rel=0.005)


def assert_ends_as_reported(view, bench):
    processes = [process for process in bench.report("end")["processes"] if process["devices"]]
    assert processes
    for process in processes:
        (balance,) = process["balances"]
        host = process["host"]["balance"]
        sizes = [size for size, _ in figures(view, rf".*process {process['pid']}\b")]
        assert sizes == [shown(balance["driver_bytes"]), shown(host["resident_bytes"] or host["explained_bytes"])]
        for site in sites(process):
            assert (shown(site["bytes"]), 0) in figures(
                view, rf"device allocation at watched.c:{site['site']['line']} "
            )


def test_a_growing_job_through_a_resize_to_its_end(bench, terminal, watched):
    bench.trace.mkdir()
    watch(terminal, bench)
    terminal.wait("waiting for a job to start in trace")

    def is_forecast(view):
        left = re.search(r"GPU 0: \d+% of 16 GiB, full in (\d+) (s|min) at this rate", view)
        if not left:
            return False
        ((used, rate),) = figures(view, "GPU 0")
        owners = [rate for _, rate in figures(view, rf"device allocation at watched.c:{GROWS} in grow\(\)")]
        seconds = int(left[1]) * (60 if left[2] == "min" else 1)
        assert seconds == pytest.approx((16384 * MiB - used) / rate, abs=35)
        return rate == pytest.approx(80 * MiB, rel=0.1) and owners == [pytest.approx(40 * MiB, rel=0.15)] * 2

    with running(bench, watched, "grows", env={"PMI_RANK": 0}):
        terminal.wait(r"rank 0 \(process \d+\): watched grows")
        with running(bench, watched, "grows", env={"PMI_RANK": 1}):
            terminal.wait(is_forecast)
            assert figures(terminal.screen(), f"device allocation at watched.c:{TABLE} ") == [(1024 * MiB, 0)] * 2
            # One that comes late knows as much at once.
            terminal.wait(lambda _: is_forecast(once(bench).stdout))

            terminal.resize(50, 8)
            terminal.wait(r"\Atallymem top: watched grows.*\.\.\.\n(.*\n){6}q quits +lines 1-6 of")
            terminal.press("End")
            terminal.wait(r"rank 1 .*\n.*\nq quits +lines \d+-(\d+) of \1:")
            terminal.resize(3, 1)
            terminal.wait(r"\Ata\n\Z")
            terminal.resize(120, 50)
            terminal.wait(r"\Atallymem top: watched grows has been running for .*\n(.*\n){48}q quits\n")
        terminal.wait("Rank 1 has ended")
    terminal.wait(r"^tallymem top: watched grows ended after \d+ s\.\n(.*\n)*For more: tallymem report trace\n")
    assert terminal.state("alternate_on") == "0"
    assert_ends_as_reported(terminal.screen(), bench)
    assert terminal.status() == 0


def test_the_terminal_is_left_as_it_was(bench, terminal, watched):
    def modes():
        return bench.call("stty", "-g", "-F", terminal.state("pane_tty")).stdout

    def state():
        return modes(), *map(terminal.state, ["alternate_on", "cursor_flag", "wrap_flag"])

    def send(number):
        return lambda: os.kill(int(Path(f"/proc/{shell}/task/{shell}/children").read_text()), number), 128 + number

    def spoil():
        bench.trace.rename(bench.folder / "moved")

    shell = terminal.state("pane_pid")
    before = state()
    with running(bench, watched, "still"):
        watch(terminal, bench)
        terminal.wait("GPU 0")
        assert all(now != then for now, then in zip(state(), before, strict=True))
        assert "\x1b[" in terminal.screen("-e")
        terminal.press("C-z")
        terminal.await_prompt()
        assert state() == before
        terminal.enter("fg")
        terminal.wait("GPU 0")
        terminal.press("q")
        assert (terminal.status(), state()) == (0, before)
        terminal.type("sh", "-c", 'exec "$0" top trace </dev/null', TALLYMEM)
        terminal.wait("GPU 0")
        terminal.press("q")
        assert (terminal.status(), state()) == (0, before)

        for end, status in [
            (lambda: terminal.press("C-c"), 130),
            send(signal.SIGTERM),
            send(signal.SIGUSR1),
            (spoil, 1),
        ]:
            terminal.type("env", "NO_COLOR=1", TALLYMEM, "top", "trace", "--interval", "0.1")
            terminal.wait("GPU 0")
            assert "\x1b[" not in terminal.screen("-e")
            end()
            assert (terminal.status(), state()) == (status, before)
        assert "cannot open the trace folder" in terminal.screen()


def test_names_cannot_steer_the_screen(bench, terminal, watched):
    with running(bench, watched, "still", "\x1b]2;x\x07\n\u202e" + "語" * 9):
        title = terminal.state("pane_title")
        terminal.resize(72, 24)
        watch(terminal, bench)
        terminal.wait(
            r"\Atallymem top: watched still '\\x1b]2;x\\x07\\x0a\?.*語.*\n +size +growth\n.*GPU 0.*\n.*process"
        )
        assert terminal.state("pane_title") == title


def test_a_pipe_gets_one_plain_view_and_the_trace_is_left_alone(bench, watched):
    bench.run(watched, "grows", "earlier")
    with running(bench, watched, "still"):
        view = once(bench).stdout
        assert len(list(bench.trace.rglob("symbols.json"))) == 1
    assert re.match(r"tallymem top: watched still has been running for \d+ s\.\n", view)
    assert figures(view, r"process \d+: watched")[0] == (shown(1024 * MiB + CONTEXT), 0)
    assert figures(view, "GPU 0: 12% of 16 GiB") == [(shown((1024 + 700) * MiB + CONTEXT), 0)]
    assert not re.search("\x1b|full|earlier", view)
    assert f"For more: tallymem report {bench.trace}/run-" in once(bench).stdout


def test_the_host_fills_its_jobs_limit(bench, watched):
    with (
        running(bench, watched, "host", env={"SLURM_JOB_ID": 1, "SLURM_MEM_PER_NODE": 1536}),
        open_terminal(bench) as terminal,
    ):
        watch(terminal, bench)
        terminal.wait(r"MiB/s  The host: \d+% of the job's limit of 1.50 GiB, full in \d+ (s|min) at this rate")
        assert "full" not in terminal.wait("^.*GPU 0:.*")[0]


def test_a_busy_job_is_read_as_of_one_moment(bench, terminal, watched):
    slowly = {"LD_PRELOAD": build_slow_disk(bench)}  # the threads get on while their chunks are looked at
    with running(bench.recording("exact"), watched, "busy"):
        watch(terminal, bench)
        terminal.wait(f"watched.c:{SWAPPED} ")
        for _ in range(3):
            report = json.loads(bench.call(TALLYMEM, "report", "trace", "--at=end", "--format=json", env=slowly).stdout)
            (process,) = report["processes"]
            assert (process["ended"], process["complete"], problems(report)) == ("running", True, [])
            # Sixteen slots, and one more in the hands of each thread.
            swapped = [site for site in sites(process) + process["host"]["balance"]["sites"] if site["site"]]
            assert max(site["count"] for site in swapped if site["site"]["function"] == "swap_blocks") <= 20
            assert "Note" not in terminal.screen()
    terminal.wait("For more")
    assert_ends_as_reported(terminal.screen(), bench)


def test_what_an_ended_rank_held_is_not_taken_for_a_strangers(bench, watched):
    with (
        running(bench, watched, "still", env={"PMI_RANK": 0}) as first,
        running(bench, watched, "still", env={"PMI_RANK": 1}),
    ):
        print(file=first.stdin, flush=True)
        first.wait()
        view = once(bench).stdout
    assert "Rank 0 has ended" in view
    assert figures(view, "in use before the job came") == [(700 * MiB, 0)]


def test_ranks_that_ran_one_after_another_are_one_job(bench, watched):
    for rank in 1, 0, 1:
        bench.run(watched, "still", env={"PMI_RANK": rank})
    assert re.findall(r"rank (\d)", once(bench).stdout) == ["0", "1"] * 2


def test_forks_and_execs_are_followed(bench, terminal, watched):
    script = f"echo ready; read go; {watched} still first <&3 >/dev/null & exec {watched} still second"
    with running(bench, "sh", "-c", "exec 3<&0; " + script) as job:
        watch(terminal, bench)
        terminal.wait(r"process \d+: sh")
        print(file=job.stdin, flush=True)
        terminal.wait(lambda view: len(figures(view, r"process \d+: watched")) == 4 and ": sh" not in view[14:])


def test_pages_that_forks_share_count_once(plain):
    script = (
        "import os\nkept = b'x' * (256 << 20)\nany(os.fork() == 0 for _ in range(8)) or print('ready')\nos.read(0, 1)"
    )
    with running(plain, sys.executable, "-uSc", script):
        wait_until(lambda: once(plain).stdout.count("process ") == 9)
        view = once(plain).stdout
    ((used, _),) = figures(view, "The host")
    assert 0 < used < 3 * 256 * UNITS["MiB"]


def test_the_last_view_tells_of_a_peak_that_was_freed(plain):
    plain.run(sys.executable, "-Sc", "b'x' * (200 << 20)")
    assert re.search(r"down from a peak of 2\d\d MiB", once(plain).stdout)


def test_a_job_goes_on_while_an_unrecorded_launcher_does(plain):
    source = '#include <stdio.h>\n#include <stdlib.h>\nint main(void) { system("echo ready"); getchar(); }'
    plain.call("gcc", "-static", "-xc", "-", "-o", "launcher", input=source)
    with running(plain, "./launcher"):
        wait_until(lambda: "has no recorded process that is running" in once(plain).stdout)
    assert "launcher ended after" in once(plain).stdout


def test_with_no_folder_it_takes_the_newest_trace_here(bench, watched):
    assert "no tallymem-* trace folder here" in bench.call(TALLYMEM, "top", status=1).stderr
    for word in "older", "newer":
        bench.call(TALLYMEM, "run", "--", watched, "still", word)
    (bench.folder / "tallymem-source").mkdir()
    assert "watched still newer ended" in bench.call(TALLYMEM, "top").stdout


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["missing"], 1, "No such file"),
        ([__file__], 1, "is no trace folder"),
        (["."], 1, "no job has started"),
        *(([".", "--interval", value], 2, "give seconds") for value in ("0", "-1", "nan", "1e30")),
    ],
)
def test_bad_input_is_named(bench, words, status, message):
    assert message in once(bench, *words, status=status).stderr
