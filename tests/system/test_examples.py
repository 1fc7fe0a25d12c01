"""The manual's four problems, from traces of its examples that were recorded on a GPU."""

import re
import textwrap

import pytest
from harness import ROOT, TALLYMEM, MiB, only, problems

PAGES = {"plan-loop": ["plan_loop", "plan_loop_five", "plan_loop_reset"]}
PAGES |= {name: [name.replace("-", "_")] for name in ("cached-plan", "one-pointer", "same-address")}


@pytest.mark.parametrize(("page", "index"), [(page, n) for page, traces in PAGES.items() for n in range(len(traces))])
def test_a_page_quotes_the_real_report(bench, page, index):
    quoted = re.findall(r"```text\n(tallymem: .*?)```", (ROOT / f"docs/problems/{page}.md").read_text(), re.DOTALL)
    assert (
        textwrap.dedent(quoted[index]) in bench.call(TALLYMEM, "report", bench.stored(PAGES[page][index]).trace).stdout
    )


@pytest.mark.parametrize("name", ["plan_loop", "cached_plan", "one_pointer", "same_address"])
def test_the_cure_leaves_no_problem(bench, name):
    report = bench.stored(f"{name}_cured").report()
    assert {run["exit_status"] for run in report["runs"]} == {0}
    assert any(process["devices"] for process in report["processes"])
    assert problems(report) == []


def test_five_rounds_of_the_plan_loop_forecast_the_round_that_fails(bench):
    forecast = only(bench.stored("plan_loop_five").report(), "leak")["pace"]
    bench.trace = bench.folder / "whole"
    failed = only(bench.stored("plan_loop").report(), "leak")["pace"]
    assert (forecast["steps"], forecast["has_run_out"], failed["has_run_out"]) == (5, False, True)
    assert forecast["runs_out_at_step"] == failed["runs_out_at_step"] == 8


def test_the_cached_plan_is_among_the_holders_when_the_next_fails(bench):
    report = bench.stored("cached_plan").report()
    holders = {holder["owner"]: holder["bytes"] for holder in only(report, "out-of-memory")["holders"]}
    assert holders["cuFFT plan (36000 x 36000, C2C)"] == pytest.approx(9888 * MiB, rel=0.001)
    assert only(report, "idle")["last_use"]["site"]["function"] == "transform"
    assert {version["name"] for version in report["versions"]} == {"driver", "CUDA", "cuFFT"}
