#!/usr/bin/env python3
"""Time `tallymem report` on long traces, whose length its memory must not follow, and on one of many ranks."""

import argparse
import itertools
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TARGET_RATE = 10e6
# Events, threads, live holdings.
TRACES = [(2_000_000, 1, 1000), (20_000_000, 1, 1000), (20_000_000, 8, 1000), (20_000_000, 1, 100_000)]

RANKS, EVENTS_A_RANK = (102, 256, 1024), 100_000
FORMATS = ("text", "json")
TARGET_SECONDS = 5
TARGET_FACTOR = 12


def report(tallymem: Path, trace: Path, *options: str) -> tuple[float, float]:
    """Seconds from start to end, and the peak of resident memory in MiB."""
    started = time.perf_counter()
    # GNU time, because a child of this process would start with this one's peak.
    command = ["/usr/bin/time", "-f", "%M", str(tallymem), "report", str(trace), *options]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    return time.perf_counter() - started, int(ran.stderr) / 1024


def record(build: Path, trace: Path, events: int, threads: int, live: int, **settings: str) -> None:
    state = trace.with_name("gpu")
    state.unlink(missing_ok=True)
    libraries = f"{build}/tests/driver:{build}/tests/nvml"
    environment = {**os.environ, "TEST_GPU": str(state), "LD_LIBRARY_PATH": libraries, **settings}
    program = [str(build / "benchmarks/long_trace"), str(events), str(threads), str(live)]
    command = [str(build / "bin/tallymem"), "run", "-o", str(trace), "--max-trace", "16G", "--", *program]
    subprocess.run(command, env=environment, capture_output=True, check=True)


def measure(build: Path, trace: Path, *options: str) -> tuple[float, float]:
    """The median of the seconds, and the most MiB."""
    os.sync()  # or writing the trace out competes with reading it
    times, sizes = zip(*(report(build / "bin/tallymem", trace, *options) for _ in range(5)), strict=True)
    return statistics.median(times), max(sizes)


def holds(is_met: bool, target: str) -> bool:
    if not is_met:
        print(f"MISSED: {target}")
    return is_met


def scales(what: str, seconds: float, on_ten_times: float) -> bool:
    print(f"Ten times the {what}: {on_ten_times / seconds:.1f} times as long")
    return holds(on_ten_times <= TARGET_FACTOR * seconds, f"{TARGET_FACTOR} times")


def long_traces(build: Path, trace: Path) -> bool:
    held, times = True, []
    print(f"\n{'events':>12}{'threads':>9}{'live':>9}{'million a second':>18}{'MiB':>7}")
    for events, threads, live in TRACES:
        record(build, trace, events, threads, live)
        seconds, size = measure(build, trace)
        print(f"{events:>12,}{threads:>9}{live:>9,}{events / seconds / 1e6:>18.1f}{size:>7.1f}")
        held &= events / seconds >= TARGET_RATE
        times.append(seconds)
        shutil.rmtree(trace)
    return scales("events", *times[:2]) & holds(held, f"{TARGET_RATE / 1e6:.0f} million events a second")


def record_ranks(build: Path, trace: Path, ranks: range) -> None:
    for rank in ranks:
        record(build, trace, EVENTS_A_RANK, 1, 1000, PMI_RANK=str(rank))


def many_ranks(build: Path, trace: Path) -> bool:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    print(f"\nRanks of {EVENTS_A_RANK:,} events, on two cores")
    results: dict[tuple[int, str], tuple[float, float]] = {}
    for before, ranks in itertools.pairwise([0, *RANKS]):
        record_ranks(build, trace, range(before, ranks))
        for form in FORMATS:
            seconds, size = results[ranks, form] = measure(build, trace, "--format", form)
            print(f"{ranks:>12}{form:>7}{seconds:>7.2f} s{size:>7.0f} MiB")
    few, some, many = RANKS
    held = True
    for form in FORMATS:
        held &= holds(results[some, form][0] < TARGET_SECONDS, f"{some} ranks in {TARGET_SECONDS} s")
        held &= holds(results[some, form][1] < 1024, f"{some} ranks in 1 GiB")
        held &= holds(results[many, form][1] < 2048, f"{many} ranks in 2 GiB")
        held &= scales(f"ranks, as {form}", results[few, form][0], results[many, form][0])
    return held


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    build = parser.parse_args().build.resolve()
    with tempfile.TemporaryDirectory() as folder:
        held = [part(build, Path(folder) / "trace") for part in (long_traces, many_ranks)]
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
