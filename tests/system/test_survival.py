"""Whatever befalls the program or its trace, the program goes on unharmed and the trace says no more than it knows."""

import json
import os
import shutil
import signal
import subprocess

import pytest
from harness import PROGRAMS, ROOT, TALLYMEM, MiB, host_sites, line_of, problems, rows, wait_until

SURVIVAL = PROGRAMS / "survival"
SOURCE = "tests/programs/survival.cpp"
in_both_modes = pytest.mark.parametrize("mode", ["sampled", "exact"])


def unshare(*options):
    """The command that enters such namespaces."""
    for command in (["unshare", *options], ["unshare", "--map-root-user", *options]):
        tried = subprocess.run([*command, "true"], capture_output=True, text=True, check=False)
        if tried.returncode == 0:
            return command
    pytest.skip(f"needs `unshare {' '.join(options)}`: {tried.stderr.strip()}")


def whole(bench, at="end"):
    report = bench.report(at)
    assert not problems(report)
    assert all(process["complete"] for process in report["processes"])
    return report


def assert_recorded_to_the_end(bench):
    (process,) = (process for process in whole(bench)["processes"] if process["devices"])
    assert (process["ended"], rows(process)["plain"]) == ("exit", 6 * MiB)
    return process


def assert_stopped_by(cause, bench):
    report = bench.report()
    assert not problems(report)
    assert not report["processes"][0]["complete"]
    assert any(cause in note for note in report["notes"])


def on_a_small_disk(bench, kib, script):
    """The script's "$@" runs the program. What is on the disk at its end becomes the bench's trace."""
    bench.trace.mkdir()
    whole_script = f'mount -t tmpfs -o size={kib}k none trace || exit; {script}; echo "status $?"; cp -a trace kept'
    ran = bench.call(*unshare("--mount"), "sh", "-c", whole_script, "sh", *bench.command("survival", "waits"))
    bench.trace.rmdir()
    (bench.folder / "kept").rename(bench.trace)
    return ran


@pytest.mark.parametrize(("kib", "mode"), [(12, "sampled"), (16, "exact"), (24, "sampled"), (200, "exact")])
def test_a_disk_that_the_trace_fills(bench, kib, mode):
    ran = on_a_small_disk(bench.recording(mode), kib, '"$@"')
    assert ran.stdout == "ready\ndone\nstatus 0\n"
    assert ran.stderr.count("tallymem: recording stopped") == 1
    assert_stopped_by("No space left", bench)


def test_a_disk_that_another_fills_before_run_has_written_its_own_files(bench):
    fill = "read -r line <&3; cat /dev/zero >trace/other; echo; cat <&3 >&4"
    script = f'mkfifo out; exec 4>&1; {{ exec 3<out; {fill}; }} | "$@" >out'
    ran = on_a_small_disk(bench, 1024, f'{script}; status=$?; "$1" report trace >&2 && (exit $status)')
    assert ran.stdout == "done\nstatus 0\n"
    assert "run.json: No space left" in ran.stderr
    assert_stopped_by("No space left", bench)
    assert "survival.cpp:" in bench.text("--all")


def test_a_quota_that_is_used_up(bench):
    bench.call("gcc", ROOT / "tests/programs/over_quota.c", "-o", "over_quota")
    ran = bench.run("./over_quota", SURVIVAL, "works")
    assert ran.stdout == "done\n"
    report = bench.report()
    assert not problems(report)
    assert not report["processes"][-1]["complete"]
    assert any("quota exceeded" in note for note in report["notes"])


@in_both_modes
def test_the_folder_removed(bench, mode):
    started = bench.recording(mode).start("sh", "-c", f"{SURVIVAL} waits && exit 7")
    wait_until(lambda: shutil.rmtree(bench.trace, ignore_errors=True) or not bench.trace.exists())
    output, errors = started.communicate("\n")
    assert (started.returncode, output) == (7, "done\n")
    assert "tallymem: recording stopped" in errors
    assert not bench.trace.exists()


def test_run_killed_leaves_the_programs_streams_and_children_alone(bench):
    started = bench.start("sh", "-c", f"echo ready; read -r line; {SURVIVAL} works; echo $line $?")
    started.kill()
    started.wait()
    assert started.communicate("heard\n") == ("done\nheard 0\n", "")
    assert_recorded_to_the_end(bench)


@pytest.mark.parametrize("how", ["close", "closefrom", "SYS_close", "SYS_close_range", "dup2"])
def test_every_descriptor_replaced_while_other_threads_record(bench, how):
    bench.run("survival", how)
    assert (bench.folder / "own").read_bytes() == b""
    whole(bench)


def test_a_change_of_directory_with_a_relative_folder(bench):
    assert bench.call(TALLYMEM, "run", "-o", "trace", SURVIVAL, "chdir").stdout == "done\n"
    assert_recorded_to_the_end(bench)


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
@pytest.mark.parametrize(("how", "cause"), [("setuid", "Permission denied"), ("chroot", "No such file")])
def test_a_change_of_user_or_root(bench, how, cause):
    assert bench.run("survival", how).stdout == "done\n"
    assert_stopped_by(cause, bench)


def test_an_environment_cleared_after_using_a_gpu(bench):
    assert bench.run("survival", "uses_a_gpu_and_clears_its_environment").stdout == "done\n"
    assert any("may have become a program that was not recorded" in note for note in whole(bench)["notes"])


def test_an_environment_cleared_before_a_fork_and_an_exec(bench):
    assert bench.run("survival", "clears_its_environment").stdout == "done\n"
    report = whole(bench)
    assert report["processes"][1]["host"]["allocated_peak_bytes"] >= 3 * MiB
    assert any("may have become a program that was not recorded" in note for note in report["notes"])


@in_both_modes
def test_vfork_posix_spawn_and_forks_among_busy_threads(bench, mode):
    bench.recording(mode).run("survival", "starts_children_among_busy_threads")
    assert [process["ended"] for process in whole(bench)["processes"]] == ["exit"] * (1 + 4 * 8)


@in_both_modes
def test_a_signal_handler_that_interrupts_the_recorder_is_recorded(bench, mode):
    bench.recording(mode).run("survival", "allocates_in_a_handler")
    report = bench.report("end")
    live = {line: site["bytes"] for (file, line), site in host_sites(report).items() if file == "survival.cpp"}
    assert live == {line_of(SOURCE, "site NEW"): 1000 * MiB}
    assert report["processes"][0]["complete"]


def test_a_pending_cancellation_does_not_act_within_the_recorder(bench):
    bench.call(SURVIVAL, "is_cancelled_later")
    assert bench.run("survival", "is_cancelled_later").stdout == "done\n"
    assert_recorded_to_the_end(bench)


def test_threads_cancelled_at_any_instruction(bench):
    bench.run("survival", "is_cancelled_at_once")
    report = bench.report("end")
    assert not problems(report)
    assert not any("damaged" in note for note in report["notes"])
    assert 5 * MiB in {site["bytes"] for site in host_sites(report).values()}


@in_both_modes
def test_a_coroutine_with_a_small_stack_that_moves_between_threads(bench, mode):
    bench.recording(mode).run("survival", "moves_coroutines_between_threads")
    assert whole(bench)["processes"][0]["host"]["allocated_peak_bytes"] >= MiB


def test_thousands_of_threads_at_once(bench):
    bench.recording("exact").run("survival", "has_thousands_of_threads")
    (process,) = whole(bench, "peak")["processes"]
    assert rows(process)["plain"] == 2000 * 256
    shutil.rmtree(bench.trace)


@in_both_modes
def test_libraries_at_one_address_that_do_not_announce_themselves(bench, mode):
    bench.call("gcc", "-shared", "-fPIC", "-nostartfiles", ROOT / "tests/programs/keeps.c", "-o", "first.so")
    for name in ("second.so", "third.so"):
        shutil.copy(bench.folder / "first.so", bench.folder / name)
    bench.recording(mode).run("survival", "opens_libraries_at_one_address")
    found = whole(bench)["processes"][0]["host"]["balance"]["sites"]
    kept = {os.path.basename(site["stack"][0]["module"]): site["bytes"] for site in found if site["bytes"] >= MiB}
    assert kept == dict.fromkeys(["first.so", "second.so", "third.so"], 3 * MiB)


@pytest.mark.parametrize("is_first", [True, False])
def test_another_preload_that_wraps_the_allocator(bench, is_first):
    preload = "LD_PRELOAD=libmemusage.so:$LD_PRELOAD" if is_first else "LD_PRELOAD=$LD_PRELOAD:libmemusage.so"
    ran = bench.run("sh", "-c", f"{preload} {SURVIVAL} works")
    assert ran.stdout == "done\n"
    assert "Memory usage summary" in ran.stderr
    assert_recorded_to_the_end(bench)


@pytest.mark.skipif(not shutil.which("gdb"), reason="needs gdb")
def test_gdb_stops_the_program_and_calls_into_it(bench):
    steps = ["break work", "run", "call (void) free((void*) malloc(4000000))", "backtrace", "delete", "continue"]
    gdb = ["gdb", "-nx", "-batch", "-readnever", *(f"-ex={step}" for step in steps), "--args", SURVIVAL, "works"]
    output = bench.run(*gdb).stdout
    assert "in main ()" in output
    assert "done\n" in output
    assert "exited normally" in output
    (process,) = (process for process in bench.report("end")["processes"] if process["devices"])
    assert (process["complete"], rows(process)["plain"]) == (True, 6 * MiB)


def test_tallymem_inside_tallymem(bench):
    inner = bench.recording("exact").command("sh", "-c", f"{SURVIVAL} works; exit 7")
    assert bench.call(TALLYMEM, "run", "-o", "outer", *inner, status=7).stdout == "done\n"
    assert_recorded_to_the_end(bench)
    bench.trace = bench.folder / "outer"
    report = bench.report()
    assert not problems(report)
    assert not any(process["devices"] for process in report["processes"])


@pytest.mark.parametrize("proc", [["--mount-proc"], []], ids=["own_proc", "outer_proc"])
def test_as_pid_1_run_reaps_orphans_and_gives_the_programs_status(bench, proc):
    # A signal can be sent to a process until it is reaped.
    script = f"orphan=$(sleep 0.05 >&- & echo $!); while kill -0 $orphan; do sleep 0.01; done; {SURVIVAL} works; exit 7"
    first = unshare("--pid", "--kill-child", *proc)
    assert bench.call(*first, *bench.command("timeout", "20", "sh", "-c", script), status=7).stdout == "done\n"
    assert_recorded_to_the_end(bench)


def test_as_pid_1_run_passes_a_signal_on_and_tells_of_it_as_a_shell_does(bench):
    command = [*unshare("--pid", "--kill-child", "--mount-proc"), *bench.command("survival", "waits")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, **bench.options({})) as started:
        assert started.stdout.readline() == "ready\n"
        os.kill(int(subprocess.check_output(["pgrep", "-P", str(started.pid)])), signal.SIGTERM)
        assert started.wait(60) == 128 + signal.SIGTERM
    assert whole(bench)["processes"][0]["ended"] == "signal"


@pytest.mark.parametrize(("outer", "inner"), [(0, 10**6), (10**6, 0), (10**6, None)])
def test_a_program_with_another_clock_than_runs(bench, outer, inner):
    def shifted(seconds):
        return [] if seconds is None else unshare("--time", "--fork", f"--monotonic={seconds}")

    assert bench.call(*shifted(outer), *bench.command(*shifted(inner), SURVIVAL, "works")).stdout == "done\n"
    process = assert_recorded_to_the_end(bench)
    assert 0 < process["balances"][0]["seconds"] <= bench.report()["runs"][0]["seconds"]


def test_hosts_whose_clocks_differ_give_one_report(bench):
    for rank, seconds in enumerate([10**8, 0]):
        clock = unshare("--time", "--fork", f"--monotonic={seconds}", f"--boottime={seconds}")
        bench.call(*clock, *bench.command("stories", "leak"), env={"OMPI_COMM_WORLD_RANK": rank})
    for path, year in zip(bench.trace.glob("*/run.json"), [1999, 2050], strict=True):
        elsewhere = {"host": f"host{year}", "boot_id": str(year), "started_at": f"{year}-01-01T00:00:00Z"}
        path.write_text(json.dumps(json.loads(path.read_text()) | elsewhere))
    report = bench.report()
    (leak,) = problems(report)
    assert (leak["kind"], leak["ranks"], leak["bytes"]) == ("leak", [0, 1], 200 * MiB)
    for process in report["processes"]:
        assert 0 < process["balances"][0]["seconds"] <= report["runs"][process["run"]]["seconds"]
