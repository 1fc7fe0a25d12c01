"""The five stories of the GEMM loop, and its cure, on Intel's DPC++ and oneMKL."""

import re
from pathlib import Path

import pytest
from harness import BUILD, MiB, line_of, only, problems

LOOP = BUILD / "sycl/gemm_loop"
CURED = BUILD / "sycl/gemm_loop_cured"
CALLS = 30
PRODUCT = 16 * MiB


def diagnosis(bench, story, kind):
    """The story's one finding of this kind, which must be at the story's own line."""
    bench.run(LOOP, story, str(CALLS))
    report = bench.report()
    finding = only(report, kind)
    site = Path(finding["site"]["file"]).name, finding["site"]["line"]
    assert site == ("gemm_loop.cpp", line_of("examples/gemm_loop.cpp", f"site {story}"))
    assert {other["kind"] for other in report["findings"]} & {"backlog", "growth", "leak"} == {kind}
    return finding


def host(bench, at):
    return bench.process(at)["host"]["balance"]


def reclaimable(balance):
    return {answer["call"]: answer["bytes"] for answer in balance["reclaimable"]}


@pytest.mark.parametrize("story", ["no-wait", "own-kernel"])
def test_products_that_wait_on_the_queue_are_a_backlog(bench, story):
    # The queue may finish some calls while the rest are being submitted.
    assert diagnosis(bench, story, "backlog")["bytes"] >= CALLS // 2 * PRODUCT


def test_products_that_are_kept_are_growth(bench):
    assert diagnosis(bench, "kept", "growth")["bytes"] == pytest.approx(CALLS * PRODUCT, abs=2 * PRODUCT)


def test_usm_that_is_never_freed_is_a_leak(bench):
    leak = diagnosis(bench, "usm", "leak")
    assert (leak["bytes"], leak["count"]) == (CALLS * PRODUCT, CALLS)


def test_waiting_after_each_call_leaves_only_free_heap(bench):
    bench.run(LOOP, "wait")
    report = bench.report()
    assert problems(report) == []
    assert "malloc_trim" in only(report, "slack", space="host")["remedy"]
    for at in ("peak", "end"):
        assert reclaimable(host(bench, at)).keys() == {"malloc_trim", "mkl_free_buffers"}


def test_the_report_says_what_each_call_would_give_back(bench):
    printed = bench.run(LOOP, "wait", "--give-back").stdout
    real = {call: int(size) for call, size in re.findall(r"^(\w+): (-?\d+) bytes$", printed, re.MULTILINE)}
    assert real["malloc_trim"] > 2 * PRODUCT
    assert real["mkl_mem_stat"] > 0

    # The program pauses for a second, makes the two calls and ends.
    in_the_pause = host(bench, "end")["seconds"] - 0.3
    answer = reclaimable(host(bench, f"{in_the_pause:.3f}"))
    assert answer["malloc_trim"] == pytest.approx(real["malloc_trim"], rel=0.1)
    assert answer["mkl_free_buffers"] == pytest.approx(real["mkl_free_buffers"], abs=2 * MiB)


def test_the_cure_stays_flat_over_a_thousand_calls(bench):
    peaks = {}
    for calls in (100, 1000):
        bench.trace = bench.folder / f"trace-{calls}"
        bench.run(CURED, str(calls))
        assert problems(bench.report()) == []
        peaks[calls] = bench.process()["host"]["resident_peak_bytes"]
    assert peaks[100] > 2 * PRODUCT
    assert peaks[1000] == pytest.approx(peaks[100], abs=4 * MiB)
