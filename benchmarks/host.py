#!/usr/bin/env python3
"""Time a malloc loop and real programs alone and with host memory recorded, within one run."""

import argparse
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

INPUTS = Path(__file__).resolve().parents[1] / "tests/host/real"
SAMPLED_OVER_ALONE = 1.25  # at most
HEAPTRACK_OVER_EXACT = 3.0  # at least
DEFAULT_OVER_ALONE = 1.03  # at most, on real programs
PROGRAMS = {
    "g++": ["g++", "-std=c++20", "-O2", "-DTYPES=20", "-S", "-o", "/dev/null", f"{INPUTS}/templates.cpp"],
    "sqlite3": ["sqlite3", "-bail", ":memory:", ".parameter set @rows 600000", f".read '{INPUTS}/orders.sql'"],
    "python3": [sys.executable, f"{INPUTS}/records.py", "120"],
}
STOPWATCH = ["bash", "-c", 'TIMEFORMAT="used=%3U+%3S"; time "$@"', "stopwatch"]

Tools = dict[str, list[str]]
Samples = dict[str, list[float]]


def measure(command: list[str], figure: str, output: Path) -> tuple[float, float]:
    """The figure that the command prints, found by a regular expression, and the seconds that it all took."""
    output.mkdir()
    start = time.perf_counter()
    ran = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - start
    shutil.rmtree(output)
    found = re.search(figure, ran.stdout + ran.stderr)
    if ran.returncode != 0 or not found:
        sys.exit(f"{' '.join(command)} failed:\n{ran.stdout}{ran.stderr}")
    return float(found[1].replace(",", ".")), seconds


def turns(tools: Tools, rounds: int) -> Iterator[str]:
    """Each round starts with another tool, so that none always follows the same one."""
    names = list(tools)
    for turn in range(rounds):
        first = turn % len(names)
        yield from names[first:] + names[:first]


def compare(command: list[str], figure: str, tools: Tools, rounds: int, output: Path) -> tuple[Samples, Samples]:
    """The program's own figures and the whole command's seconds, by tool."""
    own: Samples = defaultdict(list)
    whole: Samples = defaultdict(list)
    for name in turns(tools, rounds):
        value, seconds = measure([*tools[name], *command], figure, output)
        own[name].append(value)
        whole[name].append(seconds)
    return own, whole


def row(title: str, *cells: str) -> None:
    print(f"{title:<24}", *(f"{cell:>16}" for cell in cells), flush=True)


def ratio(samples: Samples, above: str, below: str) -> float:
    return statistics.median(samples[above]) / statistics.median(samples[below])


def judge(own: Samples, whole: Samples, above: str, below: str, target: float, *, at_least: bool = False) -> bool:
    """Returns whether the target holds, for the medians of the program's own figure."""
    value = ratio(own, above, below)
    held = value >= target if at_least else value <= target
    print(
        f"{'held' if held else 'MISSED'}: {above} / {below} is {value:.3f}, and may be",
        f"at {'least' if at_least else 'most'} {target} (whole command: {ratio(whole, above, below):.3f})",
    )
    return held


def time_loop(source: Path, pairs: int, run: list[str], rounds: int, output: Path) -> bool:
    loop = str(output.with_name("loop"))
    subprocess.run(["g++", "-std=c++20", "-O2", "-g", "-pthread", str(source), "-o", loop], check=True)
    tools: Tools = {"alone": [], **{mode: [*run, "--host", mode, "--"] for mode in ("sampled", "exact")}}
    if heaptrack := shutil.which("heaptrack"):
        # With a display, its viewer would open afterwards and wait.
        tools["heaptrack"] = ["env", "-u", "DISPLAY", heaptrack, "-o", str(output / "heaptrack")]
    held = True
    for threads in (1, 2):
        own, whole = compare([loop, str(threads), str(pairs)], r"([\d.]+) ns/pair", tools, rounds, output)
        print()
        row(f"malloc loop, threads: {threads}", "ns a pair", "whole command, s")
        for name in tools:
            row(name, f"{statistics.median(own[name]):.1f}", f"{statistics.median(whole[name]):.3f}")
        held &= judge(own, whole, "sampled", "alone", SAMPLED_OVER_ALONE)
        if heaptrack:
            held &= judge(own, whole, "heaptrack", "exact", HEAPTRACK_OVER_EXACT, at_least=True)
        else:
            print("skipped: the comparison with heaptrack, which is not installed")
    return held


def side_by_side(commands: list[list[str]], output: Path) -> list[tuple[float, float]]:
    """Processor seconds of each program and of its whole command. They share one core, and so its changes of speed."""
    core = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    started = [
        subprocess.Popen(
            [*core, *STOPWATCH, *command],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        for command in commands
    ]
    times = []
    for command, process in zip(commands, started, strict=True):
        printed = process.communicate()[1]
        if process.returncode != 0:
            sys.exit(f"{' '.join(command)} failed:\n{printed}")
        found = re.findall(r"used=([\d.]+)\+([\d.]+)", printed.replace(",", "."))
        program, whole = (float(user) + float(system) for user, system in found)
        times.append((program, whole))
    shutil.rmtree(output)
    return times


def time_programs(run: list[str], rounds: int, output: Path) -> bool:
    held = True
    print()
    row("tallymem / alone", "alone, s", "program", "its range", "whole command")
    for title, command in PROGRAMS.items():
        if not shutil.which(command[0]):
            print(f"skipped: {title}, which is not installed")
            continue
        timed = [*STOPWATCH, *command]
        pairs = [side_by_side([timed, [*run, "--", *timed]], output) for _ in range(rounds)]
        own, whole = ([recorded[part] / alone[part] for alone, recorded in pairs] for part in (0, 1))
        seconds = statistics.median(alone[0] for alone, _ in pairs)
        value = statistics.median(own)
        row(
            title,
            f"{seconds:.1f}",
            f"{value:.3f}",
            f"{min(own):.3f} to {max(own):.3f}",
            f"{statistics.median(whole):.3f}",
        )
        if value > DEFAULT_OVER_ALONE:
            print(f"MISSED: {title} may take at most {DEFAULT_OVER_ALONE} times its time alone")
            held = False
    return held


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("--loop", type=Path, help="a C++ source that takes THREADS PAIRS and prints 'N ns/pair'")
    parser.add_argument(
        "--pairs", type=int, default=10_000_000, help="calls of malloc and free in each run of the loop"
    )
    parser.add_argument("--only", choices=["loop", "programs"])
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    if options.only == "loop" and not options.loop:
        parser.error("--only loop needs --loop FILE")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    held = True
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "output"
        run = [str(options.build.resolve() / "bin/tallymem"), "run", "-o", str(output / "trace")]
        if options.only != "programs":
            if options.loop:
                held &= time_loop(options.loop, options.pairs, run, options.rounds, output)
            else:
                print("skipped: the malloc loop, which needs --loop FILE")
        if options.only != "loop":
            held &= time_programs(run, options.rounds, output)
    return 0 if held else 1


if __name__ == "__main__":
    sys.exit(main())
