"""libtallymem on the real driver, cuFFT and cuBLAS."""

import re
import shutil
import sys

import pytest
from harness import BUILD, MPIRUN, ROOT, built, need, problems

TESTS = "tests/gpu/library"


@pytest.mark.parametrize("name", ["owners_test", "accuracy_test", "large_test"])
def test_its_tests_pass(gpu, name):
    print(gpu.call(built(f"{TESTS}/{name}"), "--gtest_brief=1").stdout)


# Run these one at a time: each launch waits for the GPU, which is slow while other processes take turns on it.
@pytest.mark.parametrize(
    ("tool", "tests", "options"),
    [
        ("memcheck", "*", ["--leak-check=full", "--track-stream-ordered-races=all"]),
        ("initcheck", "*", []),
        ("synccheck", "*", ["--kernel-name=kns=tallymem"]),
        ("racecheck", "*.HoldsInEachKernel", ["--kernel-name=kns=tallymem"]),
    ],
)
def test_compute_sanitizer_is_clean(gpu, tool, tests, options):
    if not shutil.which("compute-sanitizer"):
        pytest.skip("needs compute-sanitizer")
    sanitizer = ["compute-sanitizer", f"--tool={tool}", "--error-exitcode=9", *options]
    ran = gpu.call(*sanitizer, built(f"{TESTS}/accuracy_test"), f"--gtest_filter={tests}", env={"ROUNDS": 25})
    assert re.search(r"PASSED  \] [1-9].*SUMMARY: 0 (errors|hazards displayed \(0 errors)", ran.stdout, re.DOTALL)


@pytest.mark.parametrize("framework", ["cupy", "torch"])
def test_it_transforms_a_frameworks_arrays(gpu, framework):
    need(sys.executable, framework)
    libraries = f"{BUILD}/lib:{gpu.environment.get('LD_LIBRARY_PATH', '')}"
    environment = {"PYTHONPATH": ROOT / "python", "LD_LIBRARY_PATH": libraries}
    assert gpu.call(sys.executable, ROOT / TESTS / "from_python.py", framework, env=environment).stdout == "all hold\n"


@pytest.mark.parametrize("name", ["cached_plan_cured", "one_pointer_cured", "same_address_cured", "cublas_loop"])
def test_a_cured_example_has_no_problem(gpu, name):
    gpu.call(*([*MPIRUN, "2"] if name.startswith("same_address") else []), *gpu.command(built(f"examples/{name}")))
    report = gpu.report()
    assert problems(report) == []
    assert {device["unexplained_bytes"] for process in report["processes"] for device in process["devices"]} == {0}


def test_the_gemm_loop_that_keeps_its_products_is_told_who_holds_the_budget(gpu):
    assert " buffers (product); " in gpu.call(built("examples/cublas_loop"), "keep", status=1).stderr


@pytest.mark.parametrize("ranks", ["1", "3", "4"])
def test_the_transform_over_ranks_passes_its_tests(gpu, ranks):
    gpu.call(*MPIRUN, ranks, built("tests/library/slab_test"), "--gtest_brief=1", env={"ROUNDS": 30})


def test_and_memcheck_finds_nothing_in_it(gpu):
    if not shutil.which("compute-sanitizer"):
        pytest.skip("needs compute-sanitizer")
    program = [built("tests/library/slab_test"), "--gtest_filter=Slabs.*"]
    ran = gpu.call(*MPIRUN, "3", "compute-sanitizer", "--error-exitcode=9", *program, env={"ROUNDS": 6})
    assert ran.stdout.count("ERROR SUMMARY: 0 errors") == 3


def test_a_thousand_rounds_of_the_plan_loop_end_as_the_second_did(gpu):
    ran = gpu.call(*MPIRUN, "4", built("examples/plan_loop"), "1000")
    print(ran.stdout)
    after = dict(re.findall(r"^round (\d+): (.*)", ran.stdout, re.MULTILINE))
    assert after["1000"] == after["2"]


def test_and_they_have_no_problem(gpu):
    print(gpu.call(*MPIRUN, "4", *gpu.command(built("examples/plan_loop"), "1000")).stdout)
    assert problems(gpu.report()) == []
