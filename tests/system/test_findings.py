"""Each kind of finding that needs no library, from a program to its report."""

import subprocess
from functools import partial

from harness import CONTEXT, PROGRAMS, MiB, line_of, only, problems

GiB = 1 << 30
STEPS = 40
line = partial(line_of, "tests/programs/symptoms.cpp")


def facts(finding):
    return finding["severity"], finding["bytes"], finding["count"], finding["site"]["line"]


def evidence(finding):
    return " ".join(finding["evidence"])


def kinds(bench):
    return sorted(finding["kind"] for finding in problems(bench.report()))


def test_one_pointer_for_two_devices_loses_one_allocation_and_frees_one_twice(bench):
    bench.run("symptoms", "one_pointer")
    assert kinds(bench) == ["bad-free", "leak"]
    leak, bad = only(bench.report(), "leak"), only(bench.report(), "bad-free")
    assert facts(leak) == ("problem", 64 * MiB, 1, line("ONE POINTER"))
    assert "lost by overwriting" in leak["summary"]
    assert "a variable of its own" in leak["remedy"]
    assert facts(bad) == ("problem", 64 * MiB, 1, line("SAME FREE"))
    assert "already released" in bad["summary"]
    assert "GPU 1" in evidence(bad)
    assert "GPU 0" in leak["summary"] + evidence(leak)


def test_a_pointer_that_was_copied_away_is_not_lost(bench):
    bench.run("symptoms", "copied_away")
    assert kinds(bench) == []
    assert only(bench.report(), "unfreed")["count"] == 2


def test_a_poisoned_context_is_reported_once(bench):
    bench.run("symptoms", "poisoned", status=1)
    assert kinds(bench) == []
    assert bench.text().count("CUDA_ERROR_ILLEGAL_ADDRESS") == 1
    assert "A fault on the GPU ended its context" in bench.text()


def test_a_full_device_lists_its_holders_and_other_processes(bench):
    command = [PROGRAMS / "peers", "holds_until_told", str(10 * 1024)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, **bench.options({})) as neighbour:
        assert neighbour.stdout.readline() == "ready\n"
        bench.run("symptoms", "full", status=1)
    refused = only(bench.report(), "out-of-memory", cause="full", space="device")
    assert facts(refused) == ("problem", 4 * GiB, 1, line("REFUSED"))
    own = refused["holders"][0]
    assert (own["bytes"], own["site"]["line"], own["pid"]) == (2 * GiB, line("HELD"), None)
    others = [(holder["pid"], holder["bytes"]) for holder in refused["holders"] if holder["pid"]]
    assert others == [(neighbour.pid, 10 * GiB + CONTEXT)]
    assert "other processes'" in refused["remedy"]


def test_fragmentation_is_told_from_a_full_device(bench):
    bench.run("symptoms", "fragmented", status=1)
    refused = only(bench.report(), "out-of-memory", cause="fragmentation")
    assert facts(refused) == ("problem", 128 * MiB, 1, line("REFUSED"))
    assert "248 MiB unused" in evidence(refused)


def test_exhausted_address_space_is_told_from_a_full_device(bench):
    bench.run("symptoms", "out_of_addresses", status=1)
    refused = only(bench.report(), "out-of-memory", cause="address-space", space="address-space")
    assert facts(refused) == ("problem", 102400 * GiB, 1, line("NO ADDRESSES"))
    assert refused["holders"][0]["bytes"] == 32768 * GiB
    assert "cuMemAddressFree" in refused["remedy"]


def test_a_request_that_succeeds_on_a_retry_is_a_note(bench):
    bench.run("symptoms", "retry")
    assert kinds(bench) == []
    refused = only(bench.report(), "out-of-memory")
    assert facts(refused) == ("note", 8 * GiB, 1, line("RETRIED"))
    assert "A later attempt succeeded" in evidence(refused)


def test_what_a_pool_keeps_at_the_end_is_a_note(bench):
    bench.run("symptoms", "pool_keeps")
    assert "cudaMemPoolTrimTo" in only(bench.report(), "slack", severity="note", bytes=512 * MiB)["remedy"]


def test_pages_that_stay_mostly_empty_are_slack(bench):
    bench.run("symptoms", "rounded_up")
    slack = only(bench.report(), "slack")
    assert facts(slack) == ("problem", 1536 * MiB, 1024, line("ROUNDED"))
    assert "fewer and larger allocations" in slack["remedy"]


def test_frees_that_wait_for_queued_work_are_a_backlog(bench):
    bench.run("symptoms", "backlog")
    (backlog,) = problems(bench.report())
    assert (backlog["kind"], *facts(backlog)) == ("backlog", "problem", 5 * GiB, 5, line("QUEUED"))
    assert "cudaStreamSynchronize" in backlog["remedy"]


def test_the_kernel_whose_stack_took_the_memory_is_named(bench):
    bench.run("symptoms", "large_stack")
    (overhead,) = problems(bench.report())
    assert (overhead["kind"], *facts(overhead)) == ("overhead", "problem", 3 * GiB, 1, line("STACK"))
    assert "test_kernel(float*)" in overhead["summary"]
    assert "cudaLimitStackSize" in overhead["remedy"]


def test_memory_that_is_released_but_still_mapped_is_referenced(bench):
    bench.run("symptoms", "still_mapped")
    assert kinds(bench) == ["referenced"]
    kept = only(bench.report(), "referenced")
    assert facts(kept) == ("problem", STEPS * 8 * MiB, STEPS, line("MAPPED"))
    assert f"cuMemRelease at symptoms.cpp:{line('IN VAIN')}" in evidence(kept)
    assert "cuMemUnmap" in kept["remedy"]


def test_a_history_that_is_released_at_the_end_is_growth(bench):
    bench.run("symptoms", "history")
    assert kinds(bench) == ["growth"]
    growth = only(bench.report(), "growth")
    assert facts(growth) == ("problem", STEPS * 4 * MiB, STEPS, line("HISTORY"))
    assert (growth["pace"]["steps"], growth["pace"]["bytes_per_step"]) == (STEPS, 4 * MiB)
    assert "Keep only the last few" in growth["remedy"]


def test_the_forecast_names_the_step_that_does_fail(bench):
    bench.run("symptoms", "leak_for_steps", str(STEPS))
    leak = only(bench.report(), "leak")
    assert facts(leak) == ("problem", STEPS * 100 * MiB, STEPS, line("EACH STEP"))
    forecast = leak["pace"]
    assert (forecast["steps"], forecast["bytes_per_step"], forecast["has_run_out"]) == (STEPS, 100 * MiB, False)

    bench.trace = bench.folder / "to the end"
    failed = int(bench.run("symptoms", "leak_for_steps", "1000", status=1).stdout)
    assert kinds(bench) == ["leak", "out-of-memory"]
    outcome = only(bench.report(), "leak")["pace"]
    assert (forecast["runs_out_at_step"], outcome["runs_out_at_step"], outcome["has_run_out"]) == (failed, failed, True)


def test_nvtx_ranges_are_the_steps(bench):
    bench.run("symptoms", "marked_steps")
    pace = only(bench.report(), "leak", count=STEPS + 1)["pace"]
    assert (pace["step"], pace["steps"]) == ('NVTX range "time step #"', 2 * STEPS + 1)


def test_a_models_layers_are_not_its_steps(bench):
    bench.run("stories", "leak_beside_layers")
    pace = only(bench.report(), "leak")["pace"]
    assert (pace["steps"], pace["bytes_per_step"]) == (50, 4 * MiB)
