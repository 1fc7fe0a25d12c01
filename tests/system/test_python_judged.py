"""The scripts in tests/python, held against their headers and against the frameworks' own counters.

Those that need a GPU are judged from their stored traces, and from new ones where there is one.
"""

import json
import os
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from harness import BUILD, ROOT, MiB, need, only, problems, rows
from test_judged import assert_findings_as_expected, assert_judged_rightly, header

SCRIPTS = sorted((ROOT / "tests/python/judged").glob("*.py"))
ON_GPU = [script for script in SCRIPTS if "gpu" in " ".join(header(script, "needs"))]
ALLOCATORS = ["native", "expandable", "async"]
TRAINED = [f"torch_{allocator}_{work}" for allocator in ALLOCATORS for work in ("eager", "compile", "graphs")]


def each(scripts):
    return pytest.mark.parametrize("script", scripts, ids=lambda path: path.stem)


@pytest.fixture(scope="module", params=["stored", "on_a_gpu"])
def traces(request, tmp_path_factory):
    folder, archive = tmp_path_factory.mktemp("traces"), ROOT / "tests/traces/python.tar.xz"
    if request.param == "on_a_gpu":
        if not Path("/dev/nvidiactl").exists():
            pytest.skip("needs a GPU")
        for module in ("torch", "cupy", "jax"):
            need(shutil.which("python3"), module)
        archive = folder / "new.tar.xz"
        recorder = [ROOT / "scripts/record-python-traces", BUILD, archive]
        subprocess.run(recorder, env=os.environ | {"HOST": "sampled", "XZ_OPT": "-0 -T0"}, check=True)
    subprocess.run(["tar", "--extract", "--file", archive, "--directory", folder], check=True)
    return folder


def opened(bench, traces, name):
    bench.trace = traces / name
    return bench


def counters(bench):
    return json.loads((bench.trace / "output").read_text().splitlines()[-1])


def on_gpu(report):
    (process,) = (process for process in report["processes"] if process["devices"])
    return process


@pytest.mark.parametrize("is_stopped", [False, True], ids=["", "stopped"])
@each([script for script in SCRIPTS if script not in ON_GPU])
def test_a_script_on_the_host_is_judged_rightly(plain, python, script, is_stopped):
    for module in " ".join(header(script, "needs")).split():
        need(python, module)
    plain.call(*plain.command(python, script), stops=script.stem if is_stopped else None)
    report = plain.report()
    assert_findings_as_expected(report, script)
    assert all(found["held_by"] for found in problems(report))


@each(ON_GPU)
def test_a_script_for_a_gpu_is_judged_rightly(bench, traces, script):
    report = opened(bench, traces, script.stem).report()
    assert_judged_rightly(report, script)
    assert all(found["held_by"] for found in problems(report))


@pytest.mark.parametrize("name", [*TRAINED, "torch_native_nccl", "cupy_default", "cupy_async"])
def test_live_and_reserved_bytes_are_the_frameworks_own(bench, traces, name):
    report = opened(bench, traces, name).report("end")
    found, own = Counter(rows(on_gpu(report), space="device")), counters(bench)
    live = found["tensor"] + found["pool-block"]
    assert (live, live + found["cached"] + found["fragmented"] + found["pool"]) == (own["live"], own["reserved"])
    assert abs(found["unexplained"]) <= 8 * MiB
    assert (problems(report), report["notes"]) == ([], [])


@pytest.mark.parametrize("name", ["torch_native_pinned", "cupy_pinned"])
def test_so_are_pinned_bytes(bench, traces, name):
    found = Counter(rows(on_gpu(opened(bench, traces, name).report("end")), space="pinned"))
    own = counters(bench)
    assert (found["tensor"], found["tensor"] + found["cached"] + found["fragmented"]) == (own["live"], own["reserved"])


@pytest.mark.parametrize("name", TRAINED)
def test_the_peak_is_split_as_the_model_and_the_optimiser_have_it(bench, traces, name):
    (split,) = (
        split for split in on_gpu(opened(bench, traces, name).report())["tensors"] if split["space"] == "device"
    )
    parts, own = {part["purpose"]: part["bytes"] for part in split["parts"]}, counters(bench)
    # With that allocator, PyTorch does not count what a graph allocates.
    assert split["peak_live_bytes"] == own["peak_live"] + (own["gradients"] if name == "torch_async_graphs" else 0)
    assert (parts["weights"], parts["gradients"]) == (own["weights"], own["gradients"])
    assert parts["optimiser-state"] == pytest.approx(own["optimiser"], rel=0.001)


def test_nccl_and_workspaces_have_their_own_lines(bench, traces):
    text = opened(bench, traces, "torch_native_nccl").text()
    assert "for NCCL communicators" in text
    assert "for library workspaces 65 MiB" in text


def test_a_model_that_is_too_big_gets_its_split_and_what_would_help(bench, traces):
    (failure,) = problems(opened(bench, traces, "torch_too_big").report())
    assert "3.52 GiB activations, 385 MiB weights" in failure["evidence"][1]
    assert failure["remedy"].startswith("Save up to 3.52 GiB by torch.utils.checkpoint")


def test_a_failure_that_a_pile_caused_points_to_it(bench, traces):
    failure = only(opened(bench, traces, "torch_leaks_until_full").report(), "out-of-memory")
    assert "had piled up in `all_logits` in evaluate()" in failure["remedy"]


def test_a_prompts_last_traceback_was_in_the_way(bench, traces):
    report = opened(bench, traces, "at_prompt").report()
    assert Counter(found["kind"] for found in problems(report)) == {"out-of-memory": 2, "idle": 1}
    pinned = only(report, "idle")
    assert pinned["bytes"] == 3000 * MiB
    assert pinned["held_by"]["path"] == "the last traceback, of an OutOfMemoryError, through `features` in train()"


def test_fragments_are_given_no_place(bench, traces):
    assert "in segments that a few live blocks keep. Set PYTORCH" in opened(bench, traces, "torch_fragments").text()


def test_jaxs_preallocation_is_known_for_what_it_is(bench, traces):
    note = only(opened(bench, traces, "jax").report(), "slack", space="device")
    assert (note["severity"], "75% of GPU 0" in note["summary"]) == ("note", True)
    assert "XLA_PYTHON_CLIENT_PREALLOCATE=false" in note["remedy"]
