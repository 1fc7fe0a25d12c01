"""Traces from strangers: what they may not make tallymem do, and its limits. tests/fuzz looks for crashes."""

import json
import os
import re
import shutil
import stat
import struct
import sys

import planted
import pytest
from harness import PROGRAMS, ROOT, TALLYMEM, MiB, only

SOURCE = ROOT / "tests/programs/stories.cpp"
ITS_TEXT = '"isNewer"'  # which each excerpt of source has
SECRET = "the private word"
# An escape, a bell, a return, a control of the second set in UTF-8 and as a byte after another, and a reordering.
STEERING = b"\x1b]0;x\x07\r\xc2\x9b2J\xff\x9b2J\xe2\x80\xae"


@pytest.fixture
def own(bench):
    bench.run("stories", "leak")
    return bench


@pytest.fixture
def received(bench):
    """As an archive leaves it: the reader's own files, with the sender's times and modes."""
    bench.run("stories", "leak")
    bench.trace = shutil.copytree(bench.trace, bench.folder / "received")
    return bench


@pytest.fixture
def example(plain):
    shutil.copytree(ROOT / "examples/leaky_solver.trace", plain.trace)
    return plain


def file_in(bench, name):
    (path,) = bench.trace.rglob(name)
    return path


def replace_in(path, old, new):
    assert str(old) in path.read_text()
    path.write_text(path.read_text().replace(str(old), str(new)))


def secret_in(folder):
    path = folder / "settings.py"
    path.write_text(f"{SECRET}\n" * 1000)
    return path


def page(bench, *options):
    return bench.text("--format", "html", *options)


def leak_line(bench):
    return only(bench.report(), "leak")["site"]["line"]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_source_is_shown_for_ones_own_trace_even_if_moved_or_of_another_host(own):
    own.trace = own.trace.rename(own.folder / "moved")
    info = json.loads(file_in(own, "run.json").read_text())
    file_in(own, "run.json").write_text(json.dumps(info | {"host": "node7", "boot_id": "another"}))
    assert ITS_TEXT in page(own)
    assert "No source is shown" not in page(own)


def test_a_received_trace_cannot_show_a_local_file(received):
    replace_in(file_in(received, "symbols.json"), SOURCE, secret_in(received.folder))
    assert SECRET not in page(received)
    assert "--source FOLDER" in page(received)


def test_nor_can_it_beside_ones_own(received):
    replace_in(file_in(received, "symbols.json"), SOURCE, secret_in(received.folder))
    (symbols,) = received.folder.glob("trace/*/symbols.json")
    symbols.unlink()
    assert SECRET not in page(received, received.folder / "trace")
    assert "settings.py" not in symbols.read_text()


def test_source_allows_one_folder(received):
    assert ITS_TEXT in page(received, "--source", SOURCE.parent)
    allowed = received.folder / "allowed"
    allowed.mkdir()
    (allowed / "link.py").symlink_to(secret_in(received.folder))
    named = SOURCE
    for way_out in (allowed / "../settings.py", allowed / "link.py"):
        replace_in(file_in(received, "symbols.json"), named, named := way_out)
        assert SECRET not in page(received, "--source", allowed)
    assert SECRET in page(received, "--source", received.folder)


def test_a_received_trace_gets_names_by_build_id_and_is_not_written_to(received):
    file_in(received, "symbols.json").unlink()
    before = contents(received.trace)
    assert leak_line(received) != 0
    assert contents(received.trace) == before


@pytest.mark.parametrize("path", ["./program", "/proc/self/cwd/program", "/tmp/../proc/self/cwd/program"])
def test_it_cannot_have_a_program_read_that_came_with_it(received, path):
    shutil.copy(PROGRAMS / "stories", received.folder / "program")
    dictionary = file_in(received, "dictionary")
    entries = dictionary.read_bytes()
    at = entries.index(bytes(PROGRAMS / "stories"))
    module = struct.pack("<I", len(path)) + entries[at - 36 : at] + path.encode()
    planted.add_entries(dictionary.parent, planted.sealed(65, module))
    assert leak_line(received) == 0
    assert "this machine has no file with its build id" in received.text("--all")


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("run.json", "run.json is missing or damaged"),
        ("header", "header is missing or damaged"),
        ("dictionary", "dictionary is truncated"),
        ("events-0", "truncated or corrupt"),
        ("symbols.json", "have no names"),
        ("2695-0", "2695-0 is a link"),
    ],
)
def test_a_link_in_a_run_is_not_followed(example, name, said):
    path = file_in(example, name)
    path.symlink_to(path.rename(example.folder / "private"))
    assert said in example.text("--all")


def test_a_link_to_a_run_is_followed_only_if_the_user_names_it(example):
    run = file_in(example, "run-*")
    run.symlink_to(run.rename(example.folder / run.name))
    assert "is a link, which is not followed" in example.text(status=1)
    example.trace = run
    assert "1 problem" in example.text()


def test_no_command_passes_control_codes_on(example):
    word = STEERING.decode(errors="replace")
    info = json.loads(file_in(example, "run.json").read_text())
    file_in(example, "run.json").write_text(json.dumps(info | {"command": [word], "host": word, "notes": [word]}))
    replace_in(file_in(example, "symbols.json"), '"function":"', '"function":' + json.dumps(word)[:-1])
    names = [planted.sealed(64, struct.pack("<IH2x", len(STEERING), id) + STEERING) for id in range(1, 200)]
    note = planted.sealed(68, struct.pack("<I4x", len(STEERING)) + STEERING)
    planted.add_entries(file_in(example, "dictionary").parent, b"".join(names) + note)
    run = file_in(example, "run-*")
    run = run.rename(run.with_name("run-" + os.fsdecode(STEERING)))
    address = max(example.events(), key=lambda event: event.get("key", 0) if event.get("bytes") else 0)["key"]

    def check(*command, status=0):
        ran = example.call(TALLYMEM, *command, status=status, errors="surrogateescape")
        assert re.search(r"\\x1b|\\u001b", ran.stdout + ran.stderr), command
        assert not re.search("[\0-\t\v-\x1f\x7f-\x9f\u202e\udc80-\udcff]", ran.stdout + ran.stderr), command

    for form in ("text", "json"):
        check("report", example.trace, "--all", "--format", form)
        check("who", example.trace, str(address), "--format", form)
        check("diff", f"{example.trace}@0", "@end", "--all", "--format", form)
    check("top", example.trace, "--once")
    check("share", example.trace, "-o", run / "within", status=1)
    (run / "run.json").write_text('{"format": 99}')
    check("report", example.trace, status=1)


def test_a_trace_is_private_whatever_the_umask(plain):
    plain.call(TALLYMEM, "run", "--", sys.executable, "-c", "bytearray(64 << 20)", umask=0)
    plain.call(TALLYMEM, "run", "-o", "made/for/it", "--", "true", umask=0)
    for folder in (*plain.folder.glob("tallymem-*"), plain.folder / "made/for/it"):
        modes = {stat.filemode(path.stat().st_mode) for path in (folder, *folder.rglob("*"))}
        assert modes == {"drwx------", "-rw-------"}


@pytest.mark.parametrize(
    ("name", "size", "said"),
    [
        ("run.json", 1 << 40, "over 16 MiB"),
        ("symbols.json", 1 << 40, "over 512 MiB"),
        ("dictionary", 1 << 40, "over 4 GiB"),
        ("dictionary", 4000 * MiB, "over 64 MiB that are no records"),
        ("samples", 1 << 40, "over 64 MiB that are no records"),
    ],
)
def test_a_huge_sparse_file_is_refused(example, name, size, said):
    with file_in(example, "header").open("r+b") as header:
        header.seek(80)
        header.write(struct.pack("<Q", 1 << 60))
    os.truncate(file_in(example, name), size)
    assert said in example.text(status=1)


def test_so_are_many_blank_segments(example):
    image = file_in(example, "header").parent
    for number in range(1, 18):
        (image / f"events-{number}").touch()
        os.truncate(image / f"events-{number}", 16 * MiB)
    assert "over 256 MiB of blank pages" in example.text(status=1)


@pytest.mark.parametrize("name", ["run.json", "symbols.json"])
def test_deep_json_is_refused(example, name):
    file_in(example, name).write_text("[" * 1_000_000)
    assert f"{name} has over 32 levels" in example.text(status=1)


def test_so_are_too_many_values(example):
    file_in(example, "symbols.json").write_text("[" + "0," * 16_000_000 + "0]")
    assert "symbols.json has over 16000000 values" in example.text(status=1)


def test_a_number_that_fits_no_field_is_damage(example):
    replace_in(file_in(example, "run.json"), '"program_pid": ', '"program_pid": 1e300, "was": ')
    assert "run.json is missing or damaged" in example.text()


def test_a_damaged_checkpoint_is_not_taken_for_a_new_one_without_end(example):
    preface = struct.pack("<II8sQQ", 0x184D2A50, 24, b"TMFOLD", 1, 1)
    file_in(example, "header").with_name("checkpoint").write_bytes(preface + b"nonsense")
    assert "lacks events" in example.call(TALLYMEM, "top", example.trace, "--once").stdout


def test_a_stack_is_cut_to_its_limits(example):
    symbols = json.loads(file_in(example, "symbols.json").read_text())
    for _, module in symbols:
        for _, calls in module["frames"]:
            calls[:] = [calls[0] | {"function": "f" * 100_000}] + calls[:1] * 3000
    file_in(example, "symbols.json").write_text(json.dumps(symbols))
    stack = only(example.report(), "leak")["stack"]
    assert (len(stack), len(stack[0]["function"])) == (2048, 8192)
