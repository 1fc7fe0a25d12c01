import os
import shutil
import subprocess

import pytest
from harness import BUILD, PROGRAMS, ROOT, line_of, sites

SOURCE = "tests/programs/stacks.cpp"


def marks(*names):
    return [line_of(SOURCE, f"site {name}") for name in names]


def own_lines(site):
    return [frame["line"] for frame in site["stack"] if frame["file"].endswith(SOURCE)]


def stack_of(bench, program):
    bench.run("stacks", program)
    (site,) = sites(bench.process())
    return site


def test_inlined_calls_are_frames(bench):
    site = stack_of(bench, "inlined")
    assert own_lines(site)[:3] == marks("INNERMOST", "MIDDLE", "OUTER")
    assert [frame["function"].split("::")[-1] for frame in site["stack"][:3]] == ["innermost", "middle", "outer"]
    assert site["site"] == site["stack"][0]


def test_stacks_pass_alloca_realignment_and_signal_frames(bench):
    assert own_lines(stack_of(bench, "hard_frames"))[3:7] == marks("ALLOCA", "REALIGNED", "HANDLER", "RAISE")


def test_stacks_pass_a_library_without_frame_pointers(bench):
    site = stack_of(bench, "through_library")
    assert marks("SORT")[0] in own_lines(site)
    assert site["stack"][-1]["function"] == "_start"


def test_stacks_that_differ_only_far_out_are_told_apart(bench):
    bench.run("stacks", "same_depth")
    stacks = [event["stack"] for event in bench.events() if event.get("kind") == "plain"]
    assert len(stacks) == 6
    assert set(stacks[0::2]).isdisjoint(stacks[1::2])


def test_a_very_deep_stack_keeps_its_innermost_frames(bench):
    site = stack_of(bench, "very_deep")
    assert len(site["stack"]) == 256 + 2  # two are inlined
    assert site["site"]["line"] == marks("INNERMOST")[0]


@pytest.mark.parametrize("program", ["coroutine", "wrong_table", "neighbour_unmapped"])
def test_a_stack_that_leads_nowhere_ends_there(bench, program):
    site = stack_of(bench, program)
    assert own_lines(site)[:3] == marks("INNERMOST", "MIDDLE", "OUTER")
    assert len(site["stack"]) == 4


def test_libraries_that_follow_each_other_at_one_address_keep_their_names(bench):
    shutil.copy(PROGRAMS / "liblinked_lazy.so", bench.folder / "first.so")
    shutil.copy(PROGRAMS / "liblinked_lazy.so", bench.folder / "second.so")
    subprocess.check_call(["strip", "-g", bench.folder / "first.so", bench.folder / "second.so"])
    bench.run("stacks", "libraries", "./first.so", "./second.so")
    found = {(site["library"], site["stack"][0]["module"]) for site in sites(bench.process())}
    assert found == {(name, str(bench.folder / f"{name}.so")) for name in ("first", "second")}


def test_without_debug_information_there_is_the_function_and_a_hint(bench):
    bench.run("no_debug")
    assert "in allocate_by_linker()" in bench.text()
    assert "Compile with -g" in bench.text()


def test_a_stripped_program_gives_its_module_and_offset(bench):
    bench.run("stripped")
    assert "cuMemAlloc at stripped+0x" in bench.text()
    assert "Compile with -g" in bench.text()


@pytest.mark.parametrize(
    "flags",
    ["g++ -gdwarf-4", "g++ -g -gsplit-dwarf", "g++ -g -gz", "g++ -g -flto", "g++ -g -Wl,--build-id=none", "clang++ -g"],
)
def test_other_forms_of_debug_information_give_the_line(bench, flags):
    if not shutil.which(flags.split()[0]):
        pytest.skip(f"needs {flags.split()[0]}")
    (bench.folder / "a.cpp").write_text(
        'extern "C" int cuMemAddressReserve(long*, long, long, long, long);\n'
        "static inline void reserve(long* start) { cuMemAddressReserve(start, 4096, 0, 0, 0); }\n"
        "int main() { long start; reserve(&start); }\n"
    )
    bench.call(*flags.split(), "-O2", "a.cpp", BUILD / "tests/driver/libcuda.so")
    bench.run("./a.out")
    (site,) = sites(bench.process(), "reservation")
    found = [(frame["file"], frame["line"], frame["function"]) for frame in site["stack"][:2]]
    assert found == [(str(bench.folder / "a.cpp"), 2, "reserve"), (str(bench.folder / "a.cpp"), 3, "main")]


def test_a_trace_keeps_its_symbols_when_the_program_is_gone(bench):
    program = shutil.copy(PROGRAMS / "stacks", bench.folder / "copy")
    bench.run(program, "inlined")
    os.remove(program)
    assert sites(bench.process())[0]["site"]["file"] == str(ROOT / SOURCE)


def test_a_rebuilt_program_gives_no_wrong_lines(bench):
    program = shutil.copy(PROGRAMS / "stacks", bench.folder / "copy")
    bench.run(program, "inlined")
    shutil.copy(PROGRAMS / "stories", program)
    next(bench.trace.glob("*/symbols.json")).unlink()
    assert sites(bench.process())[0]["site"]["line"] == 0
    assert "has been rebuilt since the run" in bench.text()


def test_a_program_started_through_the_loader_has_its_lines(bench):
    bench.run("/lib64/ld-linux-x86-64.so.2", PROGRAMS / "stacks", "inlined")
    assert sites(bench.process())[0]["site"]["line"] == marks("INNERMOST")[0]
