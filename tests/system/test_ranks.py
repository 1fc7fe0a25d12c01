"""Processes get their ranks from the launcher, and one report speaks for them all."""

import shutil

import pytest
from harness import PROGRAMS, TALLYMEM, MiB, line_of, problems

STEPS = 40
LEAKED = line_of("tests/programs/peers.cpp", "LEAKED")
LAUNCHERS = {
    "mpirun.openmpi": "--allow-run-as-root --oversubscribe --bind-to none --host localhost:3 "
    "--mca oob_tcp_if_include lo --mca plm_rsh_agent false",
    "mpiexec.mpich": "-launcher fork -hosts 127.0.0.1 -localhost 127.0.0.1",
}
TORCHRUN = {"RANK": 1, "LOCAL_RANK": 0}
OPEN_MPI = {"OMPI_COMM_WORLD_RANK": 2}
MPICH = {"PMI_RANK": 3}
SRUN = {"SLURM_PROCID": 4, "SLURM_STEP_NUM_TASKS": 8}


def run_ranks(bench, mebibytes_per_step):
    for rank, mebibytes in enumerate(mebibytes_per_step):
        bench.run("peers", "leaks", str(mebibytes), env={"PMI_RANK": rank})
    return bench.report()


@pytest.mark.parametrize("form", ["around the launcher", "inside the launcher"])
@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_either_launch_form_gives_one_report(bench, launcher, form):
    if not shutil.which(launcher):
        pytest.skip(f"needs {launcher}")
    launch = [launcher, *LAUNCHERS[launcher].split(), "-n", "3"]
    run = [TALLYMEM, "run", "-o", bench.trace, "--"]
    bench.call(*(run + launch if form == "around the launcher" else launch + run), PROGRAMS / "peers", "leaks")
    report = bench.report()
    assert sorted(process["rank"] for process in report["processes"] if process["devices"]) == [0, 1, 2]
    (leak,) = problems(report)
    assert (leak["ranks"], leak["bytes"], leak["site"]["line"]) == ([0, 1, 2], STEPS * 4 * MiB, LEAKED)


@pytest.mark.parametrize(
    ("variables", "rank"),
    [
        pytest.param(TORCHRUN, 1, id="torchrun"),
        pytest.param(SRUN, 4, id="srun"),
        pytest.param({"PMIX_RANK": 5}, 5, id="PMIx"),
        pytest.param(SRUN | OPEN_MPI, 2, id="Open MPI within Slurm"),
        pytest.param(SRUN | MPICH, 3, id="MPICH within Slurm"),
        pytest.param(SRUN | OPEN_MPI | TORCHRUN, 1, id="torchrun within both"),
        pytest.param({"SLURM_PROCID": 0}, None, id="a batch script is no rank"),
        pytest.param({"RANK": 7}, None, id="RANK alone may mean anything"),
        pytest.param(SRUN | {"PMI_RANK": "none"}, 4, id="what is no number is passed over"),
    ],
)
def test_the_innermost_launcher_gives_the_rank(bench, variables, rank):
    bench.run("peers", "holds", env=variables)
    assert bench.process()["rank"] == rank


def test_equal_findings_are_merged(bench):
    report = run_ranks(bench, [4, 4, 4, 4])
    (leak,) = problems(report)
    assert (leak["ranks"], leak["bytes"], leak["count"]) == ([0, 1, 2, 3], STEPS * 4 * MiB, STEPS)
    assert (leak["odd_rank"], report["odd_rank"]) == (None, None)


def test_the_rank_that_leaks_more_is_singled_out(bench):
    report = run_ranks(bench, [4, 4, 16, 4])
    (leak,) = problems(report)
    assert (leak["ranks"], leak["bytes"]) == ([0, 1, 2, 3], STEPS * 16 * MiB)
    assert (leak["odd_rank"], report["odd_rank"]) == (2, 2)
    assert "Rank 2 differs: it has 640 MiB, and no other more than 160 MiB" in bench.text()


@pytest.mark.parametrize(
    ("mebibytes", "ranks", "said"),
    [([0, 4, 0, 0], [1], "only rank 1 has this"), ([4, 0, 4, 4], [0, 2, 3], "all but rank 1 have this")],
)
def test_the_rank_that_alone_has_or_lacks_a_finding_is_singled_out(bench, mebibytes, ranks, said):
    (leak,) = problems(run_ranks(bench, mebibytes))
    assert (leak["ranks"], leak["odd_rank"]) == (ranks, 1)
    assert said in bench.text()
