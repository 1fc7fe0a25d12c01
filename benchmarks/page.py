#!/usr/bin/env python3
"""Measure the HTML page of long traces: the time to make it, its size, and the time that Chromium takes to show it."""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright
from replay import record, report

TARGET_SECONDS, TARGET_MB = 2, 10
EVENTS = 10_000_000


def one_process(build: Path, trace: Path) -> None:
    record(build, trace, EVENTS, 8, 1000)


def many_ranks(build: Path, trace: Path, ranks: int = 256) -> None:
    for rank in range(ranks):
        record(build, trace, EVENTS // ranks, 1, 1000, PMI_RANK=str(rank))


def many_stacks(build: Path, trace: Path) -> None:
    """Every malloc and free of a compiler."""
    source = Path(__file__).resolve().parents[1] / "src/cli/main.cpp"
    compiler = ["g++", "-std=c++20", "-O1", "-S", "-o/dev/null", '-DTALLYMEM_VERSION=""', f"-I{source.parents[1]}"]
    command = [str(build / "bin/tallymem"), "run", "-o", str(trace), "--host", "exact", "--", *compiler, str(source)]
    subprocess.run(command, capture_output=True, check=True)


TRACES: dict[str, Callable[[Path, Path], None]] = {
    "10 million events": one_process,
    "the same, on 256 ranks": many_ranks,
    "g++, with --host exact": many_stacks,
}


def seconds_to_show(browser: Browser, path: Path) -> float:
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    started = time.perf_counter()
    page.goto(path.as_uri())
    page.evaluate("new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)))")
    seconds = time.perf_counter() - started
    if not page.locator("#chart .band").count():
        raise RuntimeError(f"{path} drew nothing")
    page.context.close()
    return seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    build = parser.parse_args().build.resolve()
    held = True
    print(f"\n{'':<24}{'text, s':>9}{'page, s':>9}{'MiB':>6}{'MB':>6}{'opens in, s':>13}")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        trace, page = Path(folder) / "trace", Path(folder) / "page.html"
        for name, make in TRACES.items():
            make(build, trace)
            text, _ = report(build / "bin/tallymem", trace)
            making, memory = report(build / "bin/tallymem", trace, "--format", "html", "-o", str(page))
            size = page.stat().st_size / 1e6
            opening = statistics.median(seconds_to_show(browser, page) for _ in range(5))
            print(f"{name:<24}{text:>9.1f}{making:>9.1f}{memory:>6.0f}{size:>6.1f}{opening:>13.2f}")
            held &= opening < TARGET_SECONDS and size < TARGET_MB
            shutil.rmtree(trace)
    if not held:
        print(f"MISSED: {TARGET_SECONDS} s and {TARGET_MB} MB")
    return 0 if held else 1


if __name__ == "__main__":
    sys.exit(main())
