"""The transform over ranks, under real MPIs and on the working test driver."""

import re
import shutil

import pytest
from harness import BUILD, MPIRUN, ROOT, built, problems


@pytest.mark.parametrize("ranks", [1, 2, 3, 4, 5])
def test_its_tests_pass(working, ranks):
    ran = working.call(*MPIRUN, str(ranks), built("tests/library/slab_test"), "--gtest_brief=1", "--gtest_color=no")
    assert len(re.findall(r"PASSED  \] [1-9]", ran.stdout)) == ranks


def test_the_same_library_serves_a_c_program_on_mpich(working):
    if not shutil.which("mpicc.mpich"):
        pytest.skip("needs MPICH")
    flags = ["-std=c99", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/include", f"-L{BUILD}/lib"]
    working.call("mpicc.mpich", ROOT / "tests/library/ranks_in_c.c", *flags, "-ltallymem", "-o", "in_c")
    working.call("mpirun.mpich", "-n", "3", "-outfile-pattern", "rank%r", "./in_c")
    for rank, part in enumerate(["0 to 2, and 20 first", "2 to 3, and 0 first", "3 to 4, and 0 first"]):
        assert (working.folder / f"rank{rank}").read_text().splitlines() == [
            "MPI_Init has not been called",
            f"rank {rank} has columns {part}",
            "MPI_Finalize has been called",
        ]


def test_the_plan_loop_keeps_its_device_memory_flat_and_has_no_problem(working):
    ran = working.call(*MPIRUN, "2", *working.command(built("examples/plan_loop"), "4"))
    in_use = dict(re.findall(r"round (\d+): (\d+) MiB in use", ran.stdout))
    assert in_use["4"] == in_use["2"]
    assert [each for each in problems(working.report()) if each["space"] != "host"] == []  # the stand-in keeps FFTW's
    assert "tallymem distributed FFT plan (2048 x 4096) made at plan_loop.cpp" in working.text()


@pytest.mark.parametrize("rounds", ["0", "ten", "3x", ""])
def test_the_plan_loop_refuses_a_bad_number_of_rounds(working, rounds):
    assert "usage: plan_loop [ROUNDS]" in working.call(built("examples/plan_loop"), rounds, status=2).stderr
