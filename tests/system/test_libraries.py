"""Memory that a library takes belongs to the object it was taken for. The libraries are those of tests/libraries."""

from functools import partial

import pytest
from harness import MiB, line_of, only, problems

GiB = 1 << 30
TiB = 1 << 40
STEPS = 40
MADE, NOT_MADE = 0, 4  # of trace::Stage
PLAN = line_of("tests/programs/plan_loop.cpp", "PLAN")
line = partial(line_of, "tests/programs/library_objects.cpp")


def facts(finding):
    return finding["kind"], finding["owner"], finding["bytes"], finding["count"], finding["site"]["line"]


@pytest.mark.parametrize("program", ["plan_loop_cufft", "plan_loop_opened"])
def test_leaked_plans_are_named_with_their_shape_and_line(bench, program):
    bench.run(program, str(STEPS), "leak")
    (leak,) = problems(bench.report())
    assert facts(leak) == ("leak", "cuFFT plan", STEPS * 64 * MiB, STEPS, PLAN)
    assert "2048 x 4096, C2C" in leak["summary"]
    assert "cufftDestroy" in leak["remedy"]
    assert (leak["blame"], leak["pace"]["bytes_per_step"]) == ("program", 64 * MiB)


def test_a_batched_plan_has_its_type_and_batch(bench):
    bench.run("library_objects", "batched_plans")
    (leak,) = problems(bench.report())
    assert facts(leak) == ("leak", "cuFFT plan", STEPS * 4 * MiB, STEPS, line("BATCHED"))
    assert "256 x 512, R2C, batch 4" in leak["summary"]


@pytest.mark.parametrize("program", ["plan_loop_cufft", "plan_loop_opened", "plan_loop_cufft_static"])
def test_plans_that_are_destroyed_are_no_problem(bench, program):
    bench.run(program, str(STEPS), "destroy")
    assert not problems(bench.report())


def test_a_library_that_is_linked_statically_is_named_from_the_stack(bench):
    bench.run("plan_loop_cufft_static", str(STEPS), "leak")
    (leak,) = problems(bench.report())
    assert facts(leak) == ("leak", "cuFFT", STEPS * 64 * MiB, STEPS, PLAN)
    assert leak["blame"] == "unknown"


def test_leaked_handles_are_the_programs_fault(bench):
    bench.run("library_objects", "handles")
    (leak,) = problems(bench.report())
    assert facts(leak) == ("leak", "cuBLAS handle", STEPS * 8 * MiB, STEPS, line("HANDLE"))
    assert leak["blame"] == "program"
    assert "cublasDestroy" in leak["remedy"]


def test_descriptors_are_objects_apart_from_their_plan(bench):
    bench.run("library_objects", "descriptors")
    (leak,) = problems(bench.report())
    assert facts(leak) == ("leak", "cuFFT descriptor", (STEPS - 1) * 8 * MiB, STEPS - 1, line("DESCRIPTOR"))
    assert "cufftXtFree" in leak["remedy"]


def test_what_destroyed_plans_leave_is_the_librarys_fault(bench):
    bench.run("library_objects", "destroyed_plans", env={"TEST_FFT": "leaky"})
    (leak,) = problems(bench.report())
    assert facts(leak) == ("leak", "cuFFT plan", STEPS * 8 * MiB, STEPS, line("DESTROYED"))
    assert leak["blame"] == "library"
    assert "makers of cuFFT 12.1.7" in leak["remedy"]


def test_a_library_with_no_rows_is_named_and_nobody_is_blamed(bench):
    bench.run("library_objects", "unlisted")
    (leak,) = problems(bench.report())
    assert facts(leak) == ("leak", "libacme", STEPS * 4 * MiB, STEPS, line("UNLISTED"))
    assert leak["blame"] == "unknown"


def test_an_idle_plan_is_reported_with_its_last_use(bench):
    bench.run("library_objects", "idle_plan")
    (idle,) = problems(bench.report())
    assert facts(idle) == ("idle", "cuFFT plan", 2 * GiB, 1, line("IDLE"))
    assert idle["last_use"]["site"]["line"] == line("LAST USE")
    assert "cufftSetAutoAllocation" in idle["remedy"]


def test_a_callers_work_area_is_idle_with_its_plan(bench):
    bench.run("library_objects", "lent_work_area")
    idle = only(bench.report(), "idle", severity="note")
    assert facts(idle) == ("idle", "cuFFT plan", 2 * GiB, 1, line("BORROWER"))
    assert f"the program's own, made at library_objects.cpp:{line('WORK AREA')}" in " ".join(idle["evidence"])
    assert "cudaFree" in idle["remedy"]


def test_an_internal_error_is_seen_to_be_out_of_memory(bench):
    bench.run("library_objects", "cached_plan", status=1)
    report = bench.report()
    refused = only(report, "out-of-memory", severity="problem", cause="full")
    assert facts(refused) == ("out-of-memory", "cuFFT plan", 9 * GiB, 1, line("REFUSED"))
    assert "CUFFT_INTERNAL_ERROR" in refused["summary"]
    holder = refused["holders"][0]
    assert (holder["bytes"], holder["site"]["line"]) == (8 * GiB, line("CACHED"))
    assert "32768 x 32768" in holder["owner"]
    assert facts(only(report, "idle", severity="problem")) == ("idle", "cuFFT plan", 8 * GiB, 1, line("CACHED"))


def test_a_library_that_only_probes_gets_a_note(bench):
    bench.run("library_objects", "destroyed_plans", env={"TEST_FFT": "probing"})
    report = bench.report()
    assert not problems(report)
    assert "only probing" in only(report, "out-of-memory", bytes=TiB, count=STEPS)["evidence"][0]


def test_a_plan_that_is_destroyed_twice_is_a_bad_free(bench):
    bench.run("library_objects", "destroyed_twice")
    (bad,) = problems(bench.report())
    assert (bad["kind"], bad["count"], bad["site"]["line"]) == ("bad-free", 1, line("AGAIN"))
    assert "cufftDestroy" in bad["summary"]
    assert "CUFFT_INVALID_PLAN" in " ".join(bad["evidence"])


def test_a_heap_that_is_set_up_with_every_plan_is_the_librarys_leak(bench):
    bench.run("plan_loop_cufftMp", "5", "destroy")
    report = bench.report()
    addresses = only(report, "leak", space="address-space")
    memory = only(report, "referenced", space="device")
    assert len(problems(report)) == 2
    for finding, each in ((addresses, 16 * TiB), (memory, 64 * MiB)):
        assert (finding["bytes"], finding["count"], finding["site"]["line"]) == (5 * each, 5, PLAN)
        assert (finding["library"], finding["blame"]) == ("NVSHMEM", "library")
        assert "Keep one plan alive" in finding["remedy"]
        assert "upgrade NVSHMEM" in finding["remedy"]


def test_five_rounds_forecast_the_one_that_runs_out_of_addresses(bench):
    bench.run("plan_loop_cufftMp", "5", "destroy")
    forecast = only(bench.report(), "leak", space="address-space")["pace"]["runs_out_at_step"]
    bench.trace = bench.folder / "to the end"
    failed = int(bench.run("plan_loop_cufftMp", "20", "destroy", status=1).stdout)
    assert abs(forecast - failed) <= 1
    report = bench.report()
    assert only(report, "leak", space="address-space")["pace"]["runs_out_at_step"] == failed
    assert "Keep one plan alive" in only(report, "out-of-memory", severity="problem", cause="address-space")["remedy"]


def test_keeping_one_plan_alive_cures_the_heap_cycle(bench):
    bench.run("plan_loop_cufftMp", "20", "keep_one")
    report = bench.report()
    assert not problems(report)
    assert report["processes"][0]["peak_bytes"]["address-space"] == 16 * TiB


@pytest.mark.parametrize(
    ("command", "versions"),
    [
        (("library_objects", "handles"), {"cuBLAS": "13.2.5"}),
        (("library_objects", "wrapped_destruction"), {"NCCL": "2.7.8"}),
        (("plan_loop_opened", "40", "leak"), {"cuFFT": "12.1.7"}),
        (("plan_loop_cufftMp", "5", "destroy"), {"cuFFTMp": "12.1.7", "NVSHMEM": "3.0.6"}),
    ],
)
def test_the_report_gives_the_versions(bench, command, versions):
    bench.run(*command)
    given = {entry["name"]: entry["version"] for entry in bench.report()["versions"]}
    assert versions.items() <= given.items()
    assert "13.0" in given.values()
    assert all(f"{name} {version}" in bench.text("--all") for name, version in versions.items())


def test_a_hooked_function_gets_all_its_arguments(bench):
    received = bench.run("library_objects", "many_arguments").stdout.split()
    assert list(map(float, received)) == 3 * [*range(1, 23), *(number + 0.5 for number in range(10))]
    objects = [site["object"] for balance in bench.process()["balances"] for site in balance["sites"]]
    assert [made["last_use"]["call"] for made in objects if made] == ["cublasManyArguments"]


def test_an_object_whose_handle_is_given_out_again_has_gone(bench):
    bench.run("library_objects", "destroyed_unseen")
    assert not problems(bench.report())


def test_a_cublas_handle_is_in_use_when_cublaslt_is_given_it(bench):
    bench.run("library_objects", "used_through_lt")
    objects = [site["object"] for balance in bench.process()["balances"] for site in balance["sites"]]
    assert [made["last_use"]["call"] for made in objects if made] == ["cublasLtMatmul"]


def test_a_destruction_that_fails_for_another_reason_than_its_handle_is_no_bad_free(bench):
    bench.run("library_objects", "peer_died")
    assert not problems(bench.report())


def test_a_communicator_that_goes_by_the_profiling_interface_is_no_leak(bench):
    bench.run("library_objects", "wrapped_destruction")
    assert not problems(bench.report())


def test_a_null_communicator_is_no_object(bench):
    bench.run("library_objects", "left_out")
    assert [event["stage"] for event in bench.events() if event["type"] == "object"] == [MADE, NOT_MADE]
