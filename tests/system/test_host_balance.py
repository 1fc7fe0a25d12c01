"""The host's books against resident memory, and the limit on a job's memory."""

import os
import signal
import sys
from pathlib import Path

import pytest
from harness import MiB, host_rows, line_of, only, problems, wait_until

SOURCE = "tests/programs/on_host.cpp"


def in_mebibytes(process):
    return {kind: size / MiB for kind, size in host_rows(process).items()}


@pytest.mark.parametrize("preload", ["", "libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
def test_each_part_of_resident_memory_has_its_row(plain, preload):
    plain.recording("exact").run("on_host", "every_part", env={"LD_PRELOAD": preload})
    found = in_mebibytes(plain.process())
    wanted = {"heap": 104, "untouched": -48, "anonymous": 24, "reserved": 12, "shared-mapping": 20, "stacks": 6}
    assert {kind: found[kind] for kind in wanted} == pytest.approx(wanted, abs=2.5)
    assert found["static-data"] == pytest.approx(11, abs=2.5)
    assert found["files"] > 0
    assert abs(found["unexplained"]) < 1


def test_what_no_hook_saw_is_unexplained(plain):
    plain.run("on_host", "unseen")
    assert in_mebibytes(plain.process("end"))["unexplained"] == pytest.approx(32, abs=1)


@pytest.mark.parametrize("mode", ["sampled", "exact"])
def test_free_heap_is_told_by_arena_with_what_malloc_trim_gives_back(plain, mode):
    given_back = int(plain.recording(mode).run("on_host", "holes_in_two_arenas").stdout)
    report = plain.report("0.7")
    balance = report["processes"][0]["host"]["balance"]
    free = {arena["name"]: arena["free_bytes"] / MiB for arena in balance["arenas"]}
    assert free == pytest.approx({"the main arena": 60, "thread arena 1": 60}, abs=2)
    assert balance["reclaimable"] == [
        {"call": "malloc_trim", "bytes": pytest.approx(given_back, rel=0.02), "may_be_more": False}
    ]
    slack = only(report, "slack", space="host", severity="note")
    assert slack["bytes"] == pytest.approx(120 * MiB, rel=0.03)
    assert "MALLOC_ARENA_MAX" in slack["remedy"]


def test_holes_that_are_smaller_than_a_page_are_not_promised_to_malloc_trim(plain):
    assert int(plain.run("on_host", "tiny_holes").stdout) < MiB
    report = plain.report("0.7")
    assert report["processes"][0]["host"]["balance"]["reclaimable"][0]["bytes"] < MiB
    assert "apart" in only(report, "slack")["remedy"]


def test_another_allocators_free_heap_gets_its_own_remedy(plain):
    plain.run("on_host", "holes", env={"LD_PRELOAD": "libtcmalloc_minimal.so.4", "TCMALLOC_RELEASE_RATE": 0})
    slack = only(plain.report(), "slack")
    assert slack["bytes"] > 55 * MiB
    assert "ReleaseFreeMemory" in slack["remedy"]


def test_pages_that_a_fork_shares_count_half_for_each(plain):
    plain.run("on_host", "forked")
    report = plain.report("0.6")
    parent, child = map(in_mebibytes, report["processes"])
    assert (parent["heap"], parent["apportioned"]) == pytest.approx((64, -32), abs=2)
    assert (child["heap"], child["inherited"], child["apportioned"]) == pytest.approx((8, 64, -32), abs=2)
    total = sum(process["host"]["balance"]["resident_bytes"] for process in report["processes"])
    assert total == pytest.approx(76 * MiB, abs=5 * MiB)
    assert problems(report) == []


@pytest.fixture
def limited():
    """Words that start a command in a cgroup of 128 MiB, within this process's own."""
    groups = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    is_first_version = "memory" in groups
    own = f"memory/{groups['memory']}" if is_first_version else groups.get("", "")
    folder = Path(f"/sys/fs/cgroup/{own}/tallymem-test-{os.getpid()}")
    if "SwapTotal:             0 kB" not in Path("/proc/meminfo").read_text():
        pytest.skip("needs a machine with no swap")
    try:
        folder.mkdir()
    except OSError:
        pytest.skip("needs the right to make a memory cgroup")
    try:
        limit = folder / ("memory.limit_in_bytes" if is_first_version else "memory.max")
        if not limit.exists():
            pytest.skip("needs a cgroup that may limit memory")
        limit.write_text(str(128 * MiB))
        yield ["sh", "-c", 'echo $$ >"$0" && exec "$@"', folder / "cgroup.procs"]
    finally:
        wait_until(lambda: not (folder / "cgroup.procs").read_text())
        folder.rmdir()


def assert_killed(report, mark, summary):
    kill = only(report, "out-of-memory", severity="problem", cause="killed")
    assert summary in kill["summary"]
    assert line_of(SOURCE, mark) in [frame["line"] for frame in kill["stack"]]
    assert kill["holders"][0]["bytes"] >= 90 * MiB


def test_a_kill_by_the_kernel_is_told_with_the_holders(plain, limited):
    plain.call(*limited, *plain.command("on_host", "without_end"), status=-signal.SIGKILL)
    report = plain.report()
    assert_killed(report, "without end", "the kernel killed the process at its job's limit of 128 MiB")
    assert only(report, "growth")["bytes"] >= 90 * MiB
    assert report["processes"][0]["host"]["limit_bytes"] == 128 * MiB


def test_so_is_that_of_a_child_in_a_cgroup_of_its_own(plain, limited):
    program = plain.command("on_host", "without_end")[-2:]
    plain.run("sh", "-c", '"$@"; true', "sh", *limited, *program)
    assert_killed(plain.report(), "without end", "limit of 128 MiB")


@pytest.mark.parametrize("seconds", [0, 1.3])
def test_and_that_of_a_child_that_is_not_waited_for(plain, limited, seconds):
    parent = """import os, sys, time
child = os.spawnvp(os.P_NOWAIT, sys.argv[2], sys.argv[2:])
os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
time.sleep(float(sys.argv[1]))"""
    program = plain.command("on_host", "without_end")[-2:]
    plain.run(sys.executable, "-c", parent, str(seconds), *limited, *program)
    assert_killed(plain.report(), "without end", "the kernel killed one of its job at its job's limit of 128 MiB")


@pytest.mark.parametrize(
    ("sent", "limit", "is_for_memory"),
    [
        (signal.SIGKILL, 90, True),
        (signal.SIGTERM, 90, True),
        (signal.SIGTERM, 100, False),
        (signal.SIGKILL, 400, False),
        (signal.SIGINT, 90, False),
    ],
)
def test_a_schedulers_kill_is_for_memory_only_at_its_limit(plain, sent, limit, is_for_memory):
    with plain.start("on_host", "until_told", env={"SLURM_MEM_PER_NODE": limit}) as started:
        os.kill(plain.process()["pid"], sent)
        assert started.wait() == -sent
    report = plain.report()
    if is_for_memory:
        assert_killed(report, "until told", f"against its job's limit of {limit} MiB")
    assert len(problems(report)) == is_for_memory


def test_pages_that_workers_share_count_once_against_a_schedulers_limit(plain):
    plain.run("on_host", "pool", env={"SLURM_MEM_PER_NODE": 120}, status=-signal.SIGTERM)
    assert problems(plain.report()) == []
