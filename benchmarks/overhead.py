#!/usr/bin/env python3
"""Time driver calls alone, under tallymem, and under its peers where they are present, in turns within one run."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

# Nanoseconds that tallymem may add.
GPU_TARGETS = {"malloc_pair": 600.0, "async_pair": 600.0}
TEST_DRIVER_TARGETS = {"launch": 50.0}
REPETITIONS = 5


def peers(scratch: Path) -> dict[str, list[str]]:
    tools = {}
    # Nsight Compute carries a copy of Nsight Systems' collector.
    if nsys := shutil.which("nsys") or next(Path("/opt/nvidia").glob("*/*/host/target-linux-x64/nsys"), None):
        options = "--trace=cuda --cuda-memory-usage=true --cudabacktrace=memory:0 --force-overwrite=true"
        tools["Nsight Systems"] = [str(nsys), "profile", *options.split(), "-o", str(scratch / "nsys")]
    if sanitizer := shutil.which("compute-sanitizer"):
        tools["compute-sanitizer"] = [sanitizer, "--leak-check", "full"]
    return tools


def measure(command: list[str], scratch: Path, environment: dict[str, str]) -> dict[str, list[float]]:
    """Nanoseconds an iteration in each repetition, by benchmark."""
    results = scratch / "results.json"
    results.unlink(missing_ok=True)
    flags = [f"--benchmark_repetitions={REPETITIONS}", f"--benchmark_out={results}"]
    ran = subprocess.run([*command, *flags], env=environment, capture_output=True, text=True, check=False)
    runs = json.loads(results.read_text())["benchmarks"] if results.exists() else []
    if not runs or any(run.get("error_occurred") for run in runs):
        sys.exit(f"{command[0]} failed:\n{ran.stdout}{ran.stderr}")
    times = defaultdict(list)
    for run in runs:
        if run["run_type"] == "iteration":
            times[run["name"].split("/")[0]].append(run["real_time"])
    shutil.rmtree(scratch / "trace", ignore_errors=True)
    return times


def compare(
    program: Path, tools: dict[str, list[str]], rounds: int, scratch: Path, environment: dict[str, str]
) -> dict[str, dict[str, float]]:
    """The median over all rounds and repetitions, by tool and benchmark. The peers, being slow, run once."""
    times: dict[str, dict[str, list[float]]] = {name: defaultdict(list) for name in tools}
    for turn in range(rounds):
        for name, prefix in tools.items():
            if turn == 0 or name in ("alone", "tallymem"):
                for benchmark, values in measure([*prefix, str(program)], scratch, environment).items():
                    times[name][benchmark] += values
    return {name: {key: statistics.median(values) for key, values in rows.items()} for name, rows in times.items()}


def show(title: str, medians: dict[str, dict[str, float]], targets: dict[str, float]) -> bool:
    """Returns whether every target holds."""
    alone = medians["alone"]
    print(f"\n{title + ', ns':<24}", *(f"{benchmark:>20}" for benchmark in alone))
    for name, row in medians.items():
        cells = (f"{row[key]:.0f}" + (f" ({row[key] - alone[key]:+.0f})" if row is not alone else "") for key in alone)
        print(f"{name:<24}", *(f"{cell:>20}" for cell in cells))
    missed = [key for key, limit in targets.items() if medians["tallymem"][key] - alone[key] > limit]
    for key in missed:
        print(f"MISSED: {key} may gain {targets[key]:.0f} ns")
    return not missed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    build = options.build.resolve()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        tools = {"alone": [], "tallymem": [str(build / "bin/tallymem"), "run", "-o", str(scratch / "trace"), "--"]}
        stand_in = {**os.environ, "TEST_GPU": str(scratch / "gpu")}
        stand_in["LD_LIBRARY_PATH"] = f"{build}/tests/driver:{build}/tests/nvml:{os.environ.get('LD_LIBRARY_PATH', '')}"
        medians = compare(build / "benchmarks/stand_in_calls", tools, options.rounds, scratch, stand_in)
        held = show("test driver", medians, TEST_DRIVER_TARGETS)
        gpu_calls = build / "benchmarks/gpu_calls"
        if Path("/dev/nvidiactl").exists() and gpu_calls.exists():
            medians = compare(gpu_calls, tools | peers(scratch), options.rounds, scratch, dict(os.environ))
            held &= show("GPU", medians, GPU_TARGETS)
        else:
            print("\nskipped: the calls on a real GPU, which need one and nvcc")
    return 0 if held else 1


if __name__ == "__main__":
    sys.exit(main())
