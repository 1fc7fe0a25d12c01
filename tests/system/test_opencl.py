"""On a real runtime: NVIDIA's where there is a GPU, and otherwise PoCL."""

import pytest
from harness import MiB, host_rows, line_of, only, problems, rows


def on_device(report):
    return [finding for finding in report["findings"] if finding["space"] == "device" or finding in problems(report)]


def is_on_gpu(process):
    return "NVIDIA" in process["devices"][0]["name"]


def test_each_kind_counts_at_its_size_until_its_last_release(plain):
    plain.run("opencl", "each_kind")
    process = plain.process()
    held = {kind: size for kind, size in rows(process).items() if kind != "unexplained"}
    assert held == {"buffer": 64 * MiB, "image": 8 * MiB, "svm": 4 * MiB}
    (device,) = process["devices"]
    assert (device["api"], device["observed_bytes"] is not None) == ("opencl", is_on_gpu(process))
    assert rows(plain.process("end")).keys() <= {"unexplained"}
    assert on_device(plain.report()) == []
    assert "OpenCL device 0 peaked at" in plain.text()


def test_a_buffer_on_a_cpu_is_not_heap_as_well(plain):
    plain.run("opencl", "each_kind")
    process = plain.process()
    if is_on_gpu(process):
        pytest.skip("needs a CPU device")
    assert host_rows(process)["backing"] == pytest.approx(76 * MiB, abs=8 * MiB)
    assert all(site["bytes"] / site["count"] < 64 * MiB for site in process["host"]["balance"]["sites"])


def test_buffers_that_wait_for_their_work_are_a_backlog_and_no_growth(plain):
    plain.run("opencl", "never_waits")
    report = plain.report()
    backlog = only(report, "backlog")
    assert (backlog["bytes"], backlog["count"], problems(report)) == (160 * MiB, 40, [])
    assert line_of("tests/programs/opencl.cpp", "product") in [frame["line"] for frame in backlog["stack"]]


@pytest.mark.parametrize("program", ["waits", "releases_all"])
def test_buffers_that_go_get_no_finding(plain, program):
    plain.run("opencl", program)
    assert on_device(plain.report()) == []


def test_buffers_that_mappings_keep_are_referenced(plain):
    plain.run("opencl", "never_unmapped")
    report = plain.report()
    if is_on_gpu(report["processes"][0]) and on_device(report) == []:
        pytest.skip("this runtime destroys a buffer that is still mapped")
    assert [(found["kind"], found["count"]) for found in on_device(report)] == [("referenced", 40)]


def test_releasing_only_the_last_from_a_loop_is_a_leak(plain):
    plain.run("opencl", "releases_the_last")
    leak = only(plain.report(), "leak")
    assert (leak["bytes"], leak["count"], leak["owner"]) == (8 * MiB, 2, "OpenCL buffer")


def test_a_buffer_that_is_too_large_is_out_of_memory(plain):
    plain.run("opencl", "too_large", status=1)
    failure = only(plain.report(), "out-of-memory", severity="problem")
    assert 1 << 40 in [failure["bytes"], *(holder["bytes"] for holder in failure["holders"])]


def test_buffers_are_seen_with_the_host_left_out(plain):
    plain.recording("off").run("opencl", "never_waits")
    assert only(plain.report(), "backlog")["count"] == 40


def test_memory_stays_if_its_free_is_not_queued(plain):
    plain.run("opencl", "free_is_refused")
    assert rows(plain.process("end"))["svm"] == 4 * MiB
