#!/usr/bin/env python3
"""Time the scan for pointers on heaps of several sizes, beside LeakSanitizer in the same run."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from host import row, turns

GIB = 1 << 30
LEAST_SPEED = 1.0  # GiB a second
MOST_OF_PEER = 0.5  # of what LeakSanitizer adds to a whole run
MOST_SLOWING = 2.0  # of a byte, from the smallest heap to the largest
SHAPES = {"blocks up to 2 KiB": 2048, "blocks up to 256 B": 256}

Figures = dict[str, float]


def run(command: list[str | Path]) -> Figures:
    start = time.perf_counter()
    environment = os.environ | {"LSAN_OPTIONS": "exitcode=0"}
    process = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{' '.join(map(str, command))} failed")
    return {"wall": time.perf_counter() - start, "cpu": usage.ru_utime + usage.ru_stime, "peak": usage.ru_maxrss << 10}


def read_scans(tallymem: Path, trace: Path) -> Figures:
    report = json.loads(subprocess.check_output([tallymem, "report", trace, "--format", "json"]))
    shutil.rmtree(trace)
    scans = report["processes"][0]["scans"]
    if any(scan["hindrance"] for scan in scans) or not any(finding["lost"] for finding in report["findings"]):
        sys.exit(f"the loss was not found: {report['notes']}")
    return {
        "pause": max(scan["pause_seconds"] for scan in scans),
        "pauses": sum(scan["pause_seconds"] for scan in scans),
        "scan cpu": sum(scan["processor_seconds"] for scan in scans),
        "extra": max(scan["extra_bytes"] for scan in scans),
        "speed": scans[-1]["bytes"] / GIB / scans[-1]["processor_seconds"],
    }


def compare(build: Path, folder: Path, arguments: list[str], rounds: int) -> dict[str, Figures]:
    """Medians, by tool."""
    tallymem, program = build / "bin/tallymem", f"{build}/benchmarks/scan_heap"
    tools = {
        "alone": [program],
        "peer": [f"{program}_sanitized"],
        "tallymem": [str(tallymem), "run", "-o", f"{folder}/trace", "--", program],
    }
    samples: dict[str, list[Figures]] = defaultdict(list)
    for name in turns(tools, rounds):
        figures = run([*tools[name], *arguments])
        samples[name].append(figures | read_scans(tallymem, folder / "trace") if name == "tallymem" else figures)
    return {
        name: {key: statistics.median(one[key] for one in runs) for key in runs[0]} for name, runs in samples.items()
    }


def judge(held: bool, text: str) -> bool:
    print("held:" if held else "MISSED:", text)
    return held


def time_shape(build: Path, folder: Path, largest: int, sizes: list[float], rounds: int) -> bool:
    row("GiB", "alone, s", "adds, s", "pause, ms", "processor, s", "extra, MiB", "GiB/s")
    speeds, shares, pauses = [], [], []
    for size in sizes:
        found = compare(build, folder, [str(round(size * 1024)), str(largest)], rounds)
        alone, peer, own = found["alone"], found["peer"], found["tallymem"]
        adds, peer_adds = own["wall"] - alone["wall"], peer["wall"] - alone["wall"]
        row(
            f"{size} tallymem",
            *(f"{alone['wall']:.2f}", f"{adds:.2f}", f"{own['pause'] * 1000:.1f}"),
            *(f"{own['scan cpu']:.2f}", f"{own['extra'] / (1 << 20):.0f}", f"{own['speed']:.2f}"),
        )
        more = (peer["peak"] - alone["peak"]) / (1 << 20)
        row(f"{size} LeakSanitizer", "", f"{peer_adds:.2f}", "", f"{peer['cpu'] - alone['cpu']:.2f}", f"{more:.0f}")
        speeds.append(own["speed"])
        shares.append(adds / peer_adds)
        pauses.append(own["pause"] / (0.010 + 0.015 * size))
    verdicts = [
        judge(min(speeds) >= LEAST_SPEED, f"the scan covers {min(speeds):.2f} GiB a second or more"),
        judge(max(speeds) <= MOST_SLOWING * speeds[-1], f"a byte takes {max(speeds) / speeds[-1]:.2f} times as long"),
        judge(max(shares) <= MOST_OF_PEER, f"a run adds at most {max(shares):.2f} of what LeakSanitizer adds"),
        judge(max(pauses) <= 1, f"a pause takes at most {max(pauses):.2f} of 10 ms + 15 ms a GiB"),
    ]
    return all(verdicts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--sizes", type=float, nargs="+", default=[0.2, 2, 8], help="of the heaps, in GiB")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    held = True
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for shape, largest in SHAPES.items():
            print(f"\n{shape}")
            held &= time_shape(options.build, folder, largest, options.sizes, options.rounds)
    return 0 if held else 1


if __name__ == "__main__":
    sys.exit(main())
