#!/usr/bin/env python3
"""Time `tallymem report` on long traces, and see that its memory follows the live holdings and not their length."""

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


def report(tallymem: Path, trace: Path) -> tuple[float, float]:
    """Seconds from start to end, and the peak of resident memory in MiB."""
    started = time.perf_counter()
    # GNU time, because a child of this process would start with this one's peak.
    command = ["/usr/bin/time", "-f", "%M", str(tallymem), "report", str(trace)]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    return time.perf_counter() - started, int(ran.stderr) / 1024


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    build = parser.parse_args().build.resolve()
    tallymem = build / "bin/tallymem"
    held = True
    print(f"\n{'events':>12}{'threads':>9}{'live':>9}{'million a second':>18}{'MiB':>7}")
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder) / "trace"
        environment = {
            **os.environ,
            "TEST_GPU": f"{folder}/gpu",
            "LD_LIBRARY_PATH": f"{build}/tests/driver:{build}/tests/nvml",
        }
        for events, threads, live in TRACES:
            program = [str(build / "benchmarks/long_trace"), str(events), str(threads), str(live)]
            subprocess.run(
                [tallymem, "run", "-o", trace, "--", *program], env=environment, capture_output=True, check=True
            )
            os.sync()  # or writing the trace out competes with reading it
            times, sizes = zip(*(report(tallymem, trace) for _ in range(5)), strict=True)
            rate = events / statistics.median(times)
            print(f"{events:>12,}{threads:>9}{live:>9,}{rate / 1e6:>18.1f}{max(sizes):>7.1f}")
            held &= rate >= TARGET_RATE
            shutil.rmtree(trace)
    if not held:
        print(f"MISSED: {TARGET_RATE / 1e6:.0f} million events a second")
    return 0 if held else 1


if __name__ == "__main__":
    sys.exit(main())
