"""The books against the test driver's figure."""

import shutil
import time

import pytest
from harness import BUILD, CONTEXT, TALLYMEM, MiB, line_of, problems, rows, sites, wait_until

SOURCE = "tests/programs/stories.cpp"


def test_a_leak_is_found_at_its_line_and_the_rest_is_unfreed(bench):
    bench.run("stories", "leak")
    leak, context, unfreed = bench.report()["findings"]
    assert (leak["kind"], leak["severity"], leak["space"], leak["bytes"], leak["count"]) == (
        "leak",
        "problem",
        "device",
        200 * MiB,
        50,
    )
    assert leak["site"]["line"] == line_of(SOURCE, "site LEAK")
    assert "cudaFree" in leak["remedy"]
    assert (context["kind"], context["severity"], context["bytes"]) == ("overhead", "note", CONTEXT)
    assert (unfreed["kind"], unfreed["severity"], unfreed["bytes"]) == ("unfreed", "note", 64 * MiB)


def test_each_moment_has_its_own_balance(bench):
    began = time.monotonic()
    started = bench.start("stories", "phases")
    while_waiting = time.monotonic() - began
    time.sleep(while_waiting + 0.1)
    started.communicate("\n")
    for at, plain in {"peak": 1000, "failure": 900, "end": 10, str(while_waiting): 100}.items():
        assert rows(bench.process(at)) == {"context": CONTEXT, "plain": plain * MiB}, at
    process = bench.process("end")
    assert process["peak_bytes"]["device"] == process["devices"][0]["observed_bytes"] == CONTEXT + 1000 * MiB
    assert "had ended by then" in bench.text("--at", "1000", status=1)


def test_failed_calls_say_what_was_asked_for(bench):
    bench.run("stories", "phases")
    request, release = bench.process()["failures"]
    assert (request["call"], request["error"], request["requested_bytes"]) == (
        "cuMemAlloc",
        "CUDA_ERROR_OUT_OF_MEMORY",
        15_000 * MiB,
    )
    assert request["site"]["line"] == line_of(SOURCE, "site REFUSED")
    assert (release["call"], release["error"], int(release["address"], 16) % 2) == (
        "cuMemFree",
        "CUDA_ERROR_INVALID_VALUE",
        1,
    )


def test_a_call_without_a_context_is_a_failure_unless_it_is_retried_with_one(bench):
    bench.run("stories", "without_context")
    failures = bench.process()["failures"]
    assert {(failure["error"], failure["requested_bytes"]) for failure in failures} == {
        ("CUDA_ERROR_INVALID_CONTEXT", 6 * MiB)
    }
    assert sum(failure["count"] for failure in failures) == 2


def test_a_launch_that_runs_out_of_memory_is_a_failure(bench):
    bench.run("stories", "launch_out_of_memory")
    assert "cuLaunchKernel needed memory and returned CUDA_ERROR_OUT_OF_MEMORY" in bench.text("--at", "failure")


def test_ordinary_launches_write_nothing(bench):
    bench.run("stories", "only_launches")
    events = bench.events()
    assert not [event for event in events if event.get("call") == "cuLaunchKernel"]
    assert events[-1]["value"] == 10_000


def test_memory_taken_unseen_is_unexplained(bench):
    bench.run("stories", "unseen")
    process = bench.process()
    assert rows(process) == {"context": CONTEXT, "plain": 4 * MiB, "unexplained": 50 * MiB}
    assert process["devices"][0]["unexplained_bytes"] == 50 * MiB


@pytest.mark.parametrize("nvml", ["", "host-pids", "no-figures"])
def test_run_sees_memory_that_no_later_call_reveals(bench, nvml):
    started = bench.start("stories", "unseen_and_idle", env={"TEST_NVML": nvml})
    wait_until(lambda: bench.process()["devices"][0]["unexplained_bytes"] == 50 * MiB)
    assert bench.process()["ended"] == "running"
    started.communicate("\n")


def test_memory_taken_in_a_call_with_no_hook_is_at_its_line(bench):
    bench.run("stories", "privately")
    process = bench.process("end")
    assert rows(process) == {"context": CONTEXT, "plain": 4 * MiB, "internal": 20 * MiB}
    assert [site["site"]["line"] for site in sites(process, "internal")] == [line_of(SOURCE, "site PRIVATE")]
    assert len([event for event in bench.events() if event.get("call") == "ioctl"]) == 2


def test_a_descriptor_that_is_closed_without_close_keeps_nothing(bench):
    bench.run("stories", "closed_unseen")
    assert rows(bench.process())["descriptor"] == 4 * MiB
    assert rows(bench.process("end")) == {"context": CONTEXT}


def test_overlapping_calls_share_what_they_took(bench):
    bench.run("stories", "overlap")
    process = bench.process()
    assert rows(process) == {"context": CONTEXT, "shared": 12 * MiB}
    assert process["balances"][0]["shared_between"] == ["cuLaunchKernel", "cuStreamCreate"]


def test_each_device_has_its_own_balance(bench):
    bench.run("stories", "two_devices")
    process = bench.process("end")
    assert rows(process, device=0) == {"context": CONTEXT, "plain": 10 * MiB}
    assert rows(process, device=1) == {"context": CONTEXT, "plain": 20 * MiB, "pool-block": 2 * MiB, "pool": 30 * MiB}
    assert process["peak_bytes"]["device"] == 2 * CONTEXT + (16 + 20 + 32) * MiB


def test_busy_threads_leave_nothing_unexplained(bench):
    bench.run("stories", "threads")
    assert rows(bench.process("end")) == {"context": CONTEXT}
    assert bench.process()["devices"][0]["unexplained_bytes"] == 0


def test_pools_and_virtual_memory_outlive_a_reset(bench):
    bench.run("stories", "reset")
    assert rows(bench.process("end")) == {
        "context": CONTEXT,
        "plain": 2 * MiB,
        "physical": 8 * MiB,
        "pool-block": 32 * MiB,
    }


def test_a_graphs_memory_is_at_the_line_that_made_its_node(bench):
    bench.run("stories", "child_graph")
    (site,) = sites(bench.process(), "graph-block")
    assert (site["bytes"], site["site"]["line"]) == (32 * MiB, line_of(SOURCE, "site NODE"))


def test_a_pool_that_cannot_be_destroyed_is_still_followed(bench):
    bench.run("stories", "default_pool_survives")
    assert rows(bench.process("end")) == {"context": CONTEXT}


def test_virtual_memory_on_the_host_is_pinned(bench):
    bench.run("stories", "host_physical")
    assert bench.process()["peak_bytes"]["pinned"] == 4 * MiB


@pytest.mark.parametrize(
    ("nvml", "source", "note"),
    [("host-pids", "matched-pid", "as in a container"), ("no-figures", "device-total", "under WSL")],
)
def test_a_process_that_nvml_does_not_list_by_its_id_is_still_balanced(bench, nvml, source, note):
    neighbour = bench.start("stories", "phases", env={"TEST_NVML": nvml})
    bench.trace = bench.folder / "second"
    bench.run("stories", "leak", env={"TEST_NVML": nvml})
    neighbour.communicate("\n")
    process = bench.process()
    assert rows(process) == {"context": CONTEXT, "plain": 264 * MiB}
    assert process["devices"][0]["figure_source"] == source
    assert note in bench.text()
    assert note.split()[-1] in bench.call(TALLYMEM, "doctor", env={"TEST_NVML": nvml}).stdout


def test_with_nvml_broken_allocations_are_still_counted(bench):
    bench.run("stories", "leak", env={"TEST_NVML": "broken"})
    report = bench.report()
    (process,) = report["processes"]
    assert rows(process) == {"plain": 264 * MiB}
    assert (process["devices"][0]["observed_bytes"], process["devices"][0]["unexplained_bytes"]) == (None, None)
    assert len(problems(report)) == 1
    assert "gave no figure" in bench.text()
    assert "NVML did not start" in bench.call(TALLYMEM, "doctor", env={"TEST_NVML": "broken"}).stdout


def test_a_driver_that_makes_no_ioctl_is_measured_at_every_allocation(bench):
    bench.run("stories", "leak", env={"TEST_DRIVER": "no-ioctl"})
    assert rows(bench.process()) == {"context": CONTEXT, "plain": 264 * MiB}
    assert "does not enter the kernel through ioctl" in bench.text()


def test_doctor_tries_the_driver(bench):
    answers = bench.call(TALLYMEM, "doctor").stdout
    assert [line.split()[0] for line in answers.splitlines() if line[0] != " "] == ["yes"] * 4
    assert "308 MiB with 0 B unexplained" in " ".join(answers.split())


def test_doctor_names_what_is_missing(no_gpu):
    said = no_gpu.call(TALLYMEM, "doctor").stdout
    assert "no NVIDIA driver is installed" in said
    assert "set against the heap and mappings" in said
    shutil.copytree(BUILD / "tests/driver", no_gpu.folder / "driver")
    only_driver = {"LD_LIBRARY_PATH": no_gpu.folder / "driver", "TEST_GPU": no_gpu.folder / "gpu"}
    assert "libnvidia-ml.so.1 is missing" in no_gpu.call(TALLYMEM, "doctor", env=only_driver).stdout
