"""Traces and shared files of each released format open whole. Their files are never made again."""

import json

import pytest
from harness import ROOT, TALLYMEM, MiB, only, problems, rows

ARCHIVE = ROOT / "tests/traces/format-1.tar.xz"
SHARED = ROOT / "tests/traces/format-1.tallymem"


def assert_is_the_training_run(report):
    """`examples/train.py` on an H100, within 8 MiB."""
    (process,) = report["processes"]
    (growth,) = problems(report)
    assert (process["complete"], round(process["folded_until_seconds"], 1)) == (True, 15.1)
    assert (growth["kind"], growth["bytes"], growth["count"], growth["site"]["line"]) == ("growth", 15000 * MiB, 60, 9)
    assert process["peak_bytes"]["device"] == 18746 * MiB
    assert rows(process)["context"] == 518 * MiB
    assert "unexplained" not in rows(process)


def test_a_folded_trace_of_format_1(plain):
    report = plain.stored("train", ARCHIVE).report()
    assert_is_the_training_run(report)
    assert only(report, "growth")["held_by"]["path"] == "`history[...]` in main()"
    assert "Growth" in plain.call(TALLYMEM, "report", plain.trace, "--format", "html").stdout


def test_a_shared_file_of_format_1(plain):
    assert_is_the_training_run(json.loads(plain.call(TALLYMEM, "report", SHARED, "--format", "json").stdout))


@pytest.mark.parametrize(
    ("name", "found", "summed"),
    [("eventful", [("bad-free", 1000 * MiB, 1), ("leak", 200 * MiB, 200)], 0), ("large_cache", [], 94845)],
)
def test_the_past_and_the_sums_in_a_checkpoint_of_format_1(plain, name, found, summed):
    report = plain.stored(name, ARCHIVE).report("end")
    (process,) = report["processes"]
    assert [(finding["kind"], finding["bytes"], finding["count"]) for finding in problems(report)] == found
    assert (process["complete"], process["summed_holdings"]) == (True, summed)
    assert rows(process).get("pool-block", 0) == (200 * MiB if found else 0)
