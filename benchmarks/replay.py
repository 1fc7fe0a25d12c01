#!/usr/bin/env python3
"""Time `tallymem report` on long traces, whose length its memory must not follow, and on one of many ranks."""

import argparse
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

RANKS, EVENTS_A_RANK = 256, 100_000
TARGET_SECONDS, TARGET_MIB = 5, 1024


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
    command = [str(build / "bin/tallymem"), "run", "-o", str(trace), "--", *program]
    subprocess.run(command, env=environment, capture_output=True, check=True)


def measure(build: Path, trace: Path, *options: str) -> tuple[float, float]:
    """The median of the seconds, and the most MiB."""
    os.sync()  # or writing the trace out competes with reading it
    times, sizes = zip(*(report(build / "bin/tallymem", trace, *options) for _ in range(5)), strict=True)
    return statistics.median(times), max(sizes)


def long_traces(build: Path, trace: Path) -> bool:
    held = True
    print(f"\n{'events':>12}{'threads':>9}{'live':>9}{'million a second':>18}{'MiB':>7}")
    for events, threads, live in TRACES:
        record(build, trace, events, threads, live)
        seconds, size = measure(build, trace)
        print(f"{events:>12,}{threads:>9}{live:>9,}{events / seconds / 1e6:>18.1f}{size:>7.1f}")
        held &= events / seconds >= TARGET_RATE
        shutil.rmtree(trace)
    if not held:
        print(f"MISSED: {TARGET_RATE / 1e6:.0f} million events a second")
    return held


def many_ranks(build: Path, trace: Path) -> bool:
    held = True
    for rank in range(RANKS):
        record(build, trace, EVENTS_A_RANK, 1, 1000, PMI_RANK=str(rank))
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    print(f"\n{RANKS} ranks of {EVENTS_A_RANK:,} events, on two cores")
    for form in ("text", "json"):
        seconds, size = measure(build, trace, "--format", form)
        print(f"{form:>12}{seconds:>7.2f} s{size:>7.0f} MiB")
        held &= seconds < TARGET_SECONDS and size < TARGET_MIB
    if not held:
        print(f"MISSED: {TARGET_SECONDS} s and {TARGET_MIB} MiB")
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
