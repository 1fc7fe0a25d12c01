#!/usr/bin/env python3
"""Record a billion events with a slow leak among them, and watch the trace's size and everyone's memory."""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MiB = 1 << 20
LIMIT = 1 << 30
LEAKED_BLOCKS, LEAKED_BYTES = 2000, 2000 * (16 << 10)
# What counts as flat: the second half of the run may need this much more than the quarter before it.
ALLOWED_RISE = 4 * MiB


def size_on_disk(folder: Path) -> int:
    paths = [Path(where, name) for where, folders, files in os.walk(folder) for name in folders + files]
    size = 0
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            size += path.stat().st_blocks * 512
    return size


def memory(pid: int) -> dict[str, int]:
    """Of a process and its children, by their names. The program's is only the recorder's part, without its leak."""
    found: dict[str, int] = {}
    for each in [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]:
        with contextlib.suppress(OSError, KeyError):
            status = dict(line.split(":", 1) for line in Path(f"/proc/{each}/status").read_text().splitlines())
            name = status["Name"].strip()
            found[name] = int(status["VmHWM" if name == "compactor" else "VmRSS"].split()[0]) << 10
            if name == "soak":
                found["addresses"] = int(status["VmSize"].split()[0]) << 10
    return found


def short_processes(tallymem: str, count: int) -> None:
    script = ["sh", "-c", f"for i in $(seq {count}); do /bin/true; done"]
    with tempfile.TemporaryDirectory() as folder:
        seconds = []
        for command in (script, [tallymem, "run", "-o", folder, "--", *script]):
            before = os.times()
            subprocess.run(command, capture_output=True, check=True)
            seconds.append(sum(os.times()[2:4]) - sum(before[2:4]))
        kept = len(list(Path(folder).glob("*/*/header")))
        print(f"{count:,} short processes: {kept:,} are kept, in {size_on_disk(Path(folder)) / MiB:.0f} MiB")
    print(
        "Each takes {:.1f} ms of the processor alone, and {:.1f} recorded".format(
            *(1e3 * each / count for each in seconds)
        )
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("--events", type=int, default=1_000_000_000)
    parser.add_argument("--rate", type=float, default=4e6, help="events a second")
    parser.add_argument("--processes", type=int, default=20_000)
    options = parser.parse_args()
    build = options.build.resolve()
    tallymem = str(build / "bin/tallymem")
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder) / "trace"
        program = [str(build / "benchmarks/soak"), str(options.events), "1", str(options.rate)]
        environment = {**os.environ, "LD_LIBRARY_PATH": str(build / "tests/driver"), "TEST_GPU": f"{folder}/gpu"}
        command = [tallymem, "run", "-o", str(trace), "--host", "exact", "--", *program]
        samples: list[dict[str, int]] = []
        began = time.monotonic()
        with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as run:
            while run.poll() is None:
                sample = memory(run.pid)
                if "soak" in sample:
                    samples.append(sample | {"trace": size_on_disk(trace)})
                time.sleep(0.2)
        print(f"\n{options.events:,} events in {time.monotonic() - began:.0f} s")
        report = json.loads(subprocess.check_output([tallymem, "report", str(trace), "--format", "json"]))
        checkpoint = sum(path.stat().st_size for path in trace.glob("*/*/checkpoint"))

    quarters = [samples[len(samples) * part // 4 : len(samples) * (part + 1) // 4] for part in range(4)]
    print(f"{'Most MiB in each quarter':<32}" + "".join(f"{part + 1:>9}" for part in range(4)))
    missed = []
    rows = {"trace": "The trace", "soak": "The program", "addresses": "Its addresses", "tallymem": "run"}
    for name, label in (rows | {"compactor": "run's compactor"}).items():
        most = [max(sample.get(name, 0) for sample in quarter) for quarter in quarters]
        print(f"{label:<32}" + "".join(f"{size / MiB:>9.1f}" for size in most))
        own_leak = LEAKED_BYTES // 2 if name in ("soak", "addresses") else 0
        if max(most) > LIMIT if name == "trace" else max(most[2:]) > most[1] + own_leak + ALLOWED_RISE:
            missed.append(label)
    print(f"The checkpoint has {checkpoint >> 10} KiB")
    found = [
        (each["kind"], each["count"], each["bytes"]) for each in report["findings"] if each["severity"] == "problem"
    ]
    if found != [("leak", LEAKED_BLOCKS, LEAKED_BYTES)]:
        missed.append(f"the leak, for {found}")
    short_processes(tallymem, options.processes)
    for what in missed:
        print(f"MISSED: {what}")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
