"""Each route by which a program reaches the driver."""

import time

import pytest
from harness import BUILD, CONTEXT, PROGRAMS, MiB, rows

LINKED = {"context": CONTEXT, "plain": (2 + 4 + 6 + 8) * MiB}
OPENED = {"context": CONTEXT, "plain": 4 * MiB}


@pytest.fixture(params=["driver", "lazy_driver"])
def routed(bench, request):
    bench.environment["LD_LIBRARY_PATH"] = f"{BUILD}/tests/{request.param}:{BUILD}/tests/nvml"
    return bench


@pytest.mark.parametrize("program", ["lazy", "now", "no_plt", "no_pie", "through_library"])
def test_linked_calls_and_taken_addresses_are_seen(routed, program):
    routed.run(program)
    assert rows(routed.process()) == LINKED


@pytest.mark.parametrize("library", ["liblinked_lazy.so", "liblinked_no_plt.so"])
@pytest.mark.parametrize("how", ["plugin_local", "plugin_deepbind", "plugin_after_driver"])
def test_opened_libraries_are_seen_from_their_constructors_on(routed, how, library):
    routed.run("opened", how, PROGRAMS / library)
    assert rows(routed.process()) == LINKED


@pytest.mark.parametrize("how", ["dlsym_local", "dlsym_deepbind", "dlsym_default", "dlsym_next", "proc_address"])
def test_functions_that_are_looked_up_are_seen(routed, how):
    routed.run("opened", how)
    assert rows(routed.process()) == OPENED


def test_a_look_up_that_gives_no_exported_address_is_seen(bench):
    bench.run("opened", "proc_address", env={"TEST_DRIVER": "private-addresses"})
    assert rows(bench.process()) == OPENED


def test_an_old_version_gets_its_own_signature(bench):
    bench.run("opened", "oldest_version")
    assert rows(bench.process()) == OPENED
    assert rows(bench.process("end")) == {"context": CONTEXT}


def test_the_per_thread_stream_form_is_seen(bench):
    bench.run("opened", "per_thread_stream")
    assert rows(bench.process())["pool-block"] == 4 * MiB


def test_an_unknown_version_is_left_alone_and_reported(bench):
    bench.run("opened", "future_version")
    assert "a version of cuMemAlloc that this tallymem does not know" in bench.text()


def test_a_driver_that_is_closed_and_opened_again_is_seen(bench):
    bench.run("opened", "reopened")
    assert rows(bench.process()) == OPENED


def test_the_drivers_calls_of_itself_are_not_the_programs(routed):
    routed.run("opened", "own_call")
    assert "plain" not in rows(routed.process())


def test_a_library_with_a_similar_name_is_not_taken_for_the_driver(bench):
    bench.run("opened", "look_alike", PROGRAMS / "libcudart.so.1")
    assert rows(bench.process()) == OPENED


def test_dlopen_still_follows_the_callers_runpath(bench):
    bench.run("opened", "plugin_by_runpath")
    assert rows(bench.process()) == LINKED


def test_a_program_built_for_gprof_is_seen_and_still_profiled(bench):
    bench.run("opened_gprof", "dlsym_local")
    assert rows(bench.process()) == OPENED
    assert (bench.folder / "gmon.out").stat().st_size > 0


def test_a_program_without_a_driver_finds_none_and_its_own_next_symbols(bench):
    bench.run("opened", "no_driver_is_invented")
    assert bench.process()["devices"] == []


def test_calls_through_another_interposer_are_seen_once_by_each(bench):
    ran = bench.run("lazy", env={"LD_PRELOAD": PROGRAMS / "libinterposer.so"})
    assert ran.stdout.splitlines()[-1] == "interposed 4"
    assert rows(bench.process()) == LINKED


def test_a_closed_route_is_reported(bench):
    started = bench.start("opened", "other_namespace")
    time.sleep(3)  # `run` must find it twice, and looks twice a second
    started.communicate("\n")
    assert "opened used a GPU, but its calls were not seen" in bench.text()


def test_an_exec_that_drops_the_recorder_is_reported(bench):
    assert "may have become a program that was not recorded" in " ".join(bench.run("env", "-i", "true").stderr.split())
