"""Seeded heaps from tests/host/random_heap.cpp, whose lost blocks are compared with LeakSanitizer's, line by line.

TALLYMEM_HEAPS=1000 runs that many, and pytest's -s prints the figures.
"""

import json
import math
import os
import re
import shutil
import subprocess
from collections import Counter, namedtuple

import pytest
from harness import ROOT, Bench, MiB

SOURCE = ROOT / "tests/host/random_heap.cpp"
SEEDS = range(int(os.environ.get("TALLYMEM_HEAPS", "12")))
LEAST_FOUND = 0.95
STATED_DEVIATIONS = 2.5  # in an `error_bytes`
SAMPLE_BYTES = MiB // 4

# `structures` is what the program says that it built, and `leaked` is LeakSanitizer's bytes, both by line.
Heap = namedtuple("Heap", "seed structures leaked exact sampled last_scan")
Loss = namedtuple("Loss", "line bytes error has_other_lines")
Estimate = namedtuple("Estimate", "bytes error truth")


def build(folder):
    compiled, plain, sanitized = folder / "heap.o", folder / "plain", folder / "sanitized"
    subprocess.run(["g++", "-std=c++20", "-O1", "-g", "-pthread", "-c", SOURCE, "-o", compiled], check=True)
    subprocess.run(["g++", "-pthread", compiled, "-o", plain], check=True)
    # Binding a function late would spill the registers, with their stale pointers, onto the stack.
    link = ["g++", "-pthread", "-fsanitize=leak", "-Wl,-z,now", compiled, "-o", sanitized]
    if subprocess.run(link, check=False).returncode != 0:
        pytest.skip("needs LeakSanitizer")
    return plain, sanitized


def ask_leak_sanitizer(bench, program, seed):
    ran = bench.call(program, str(seed), env={"LSAN_OPTIONS": "exitcode=0:malloc_context_size=2"})
    assert "fatal error" not in ran.stderr
    leaked = Counter()
    for size, line in re.findall(rf"leak of (\d+) byte.*?{SOURCE.name}:(\d+)", ran.stderr, re.DOTALL):
        leaked[int(line)] += int(size)
    return {made["line"]: made for made in map(json.loads, ran.stdout.splitlines())}, leaked


def ask_tallymem(bench, program, seed):
    shutil.rmtree(bench.trace, ignore_errors=True)
    bench.run(program, str(seed))
    return [
        Loss(
            found["site"] and found["site"]["line"],
            found["lost"]["bytes"],
            found["lost"]["error_bytes"],
            "with what is lost along with" in found["summary"],
        )
        for found in bench.report()["findings"]
        if found["lost"]
    ]


@pytest.fixture(scope="module")
def heaps(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("heaps"), dict(os.environ))
    plain, sanitized = build(bench.folder)
    return [
        Heap(
            seed,
            *ask_leak_sanitizer(bench, sanitized, seed),
            *(ask_tallymem(bench.recording(mode), plain, seed) for mode in ("exact", "sampled")),
            bench.process()["scans"][-1],
        )
        for seed in SEEDS
    ]


def total(losses):
    return sum(loss.bytes for loss in losses)


def estimate_of(losses, truth):
    return Estimate(total(losses), math.hypot(*(loss.error for loss in losses)), truth)


def assert_within_error(estimates, what):
    """Of their sum, since single ones miss by chance. That fails by chance less than once in 100,000 runs."""
    covered = sum(abs(each.bytes - each.truth) <= each.error for each in estimates)
    pooled = estimate_of(estimates, sum(each.truth for each in estimates))
    print(f"\n{covered} of {len(estimates)} {what} are within their error. Together: {pooled}")
    # A stated error is wider than its deviations, and a sum that is low by chance lacks the variance of some samples.
    stated = sum(
        max(each.error / STATED_DEVIATIONS - STATED_DEVIATIONS * SAMPLE_BYTES / 2, 0) ** 2 for each in estimates
    )
    chance = 5 * math.sqrt(stated + max(pooled.truth - pooled.bytes, 0) * SAMPLE_BYTES)
    # A sample cannot find what a stale pointer hides from every mode.
    assert LEAST_FOUND * pooled.truth - chance <= pooled.bytes <= pooled.truth + chance


def test_leak_sanitizer_finds_just_what_was_dropped(heaps):
    for heap in heaps:
        dropped = {line: made["bytes"] for line, made in heap.structures.items() if not made["is_kept"]}
        assert heap.leaked == dropped, f"seed {heap.seed}"


@pytest.mark.parametrize("mode", ["exact", "sampled"])
def test_no_line_that_is_reachable_is_called_lost(heaps, mode):
    assert [(heap.seed, loss) for heap in heaps for loss in getattr(heap, mode) if not heap.leaked[loss.line]] == []


def test_exact_calls_no_more_lost_than_is(heaps):
    for heap in heaps:
        alone = Counter()
        for loss in heap.exact:
            alone[loss.line] += 0 if loss.has_other_lines else loss.bytes
        assert not alone - heap.leaked, f"seed {heap.seed}"
        # A finding that includes what is behind its blocks has no figure for each line.
        assert total(heap.exact) <= heap.leaked.total(), f"seed {heap.seed}"


def test_exact_finds_nearly_all_that_is_lost(heaps):
    share = sum(total(heap.exact) for heap in heaps) / sum(heap.leaked.total() for heap in heaps)
    worst, seed = min((total(heap.exact) / heap.leaked.total(), heap.seed) for heap in heaps)
    print(f"\n{share:.2%} of the lost bytes are found, and at worst {worst:.2%}, with seed {seed}")
    assert share >= LEAST_FOUND


def test_sampled_estimate_of_a_line_that_loses_much_is_within_its_error(heaps):
    def is_bulky_and_alone(made, heap):
        family = [other for other in heap.structures.values() if other["first"] == made["first"]]
        return made["count"] >= 256 and heap.leaked[made["line"]] >= 4 * MiB and family == [made]

    estimates = [
        estimate_of([loss for loss in heap.sampled if loss.line == line], heap.leaked[line])
        for heap in heaps
        for line, made in heap.structures.items()
        if is_bulky_and_alone(made, heap)
    ]
    assert_within_error(estimates, "lines")


def test_sampled_estimate_of_a_heap_is_within_its_error(heaps):
    estimates = [
        Estimate(heap.last_scan["lost_bytes"], heap.last_scan["error_bytes"], heap.leaked.total()) for heap in heaps
    ]
    assert_within_error(estimates, "heaps")
