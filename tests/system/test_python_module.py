"""The optional module in python/."""

from harness import ROOT, MiB, host_sites, need, only

WITH_MODULE = {"PYTHONPATH": ROOT / "python", "PYTHONDONTWRITEBYTECODE": 1}
TESTS = """
cache = []

def test_tidy(no_leaks):
    import decimal, unittest
    knot = [bytearray(64 << 20)]
    knot.append(knot)

def test_untidy(no_leaks):
    cache.append(bytearray(32 << 20))

def test_allowed(no_leaks):
    no_leaks.host_bytes = 40 << 20
    cache.append(bytearray(32 << 20))

import pytest

@pytest.fixture
def store():
    return [bytearray(32 << 20)]

def test_fixture_after(no_leaks, store):
    store.append(bytearray(32 << 20))

def test_fixture_before(store, no_leaks):
    store.append(bytearray(32 << 20))

def test_buffers_of_blas(no_leaks):
    square = pytest.importorskip("numpy").ones((600, 600))
    assert (square @ square).sum()

def test_wrong(no_leaks):
    large = bytearray(32 << 20)
    assert not large
"""
PYTEST = ["-m", "pytest", "-p", "tallymem.pytest_plugin", "-q", "test_it.py"]


def test_marked_steps_are_the_steps_of_a_finding(plain, python):
    script = "import tallymem\nkept = []\nfor _ in range(40):\n    tallymem.step('request')\n    for _ in range(3):\n"
    (plain.folder / "serve.py").write_text(script + "        kept.append(bytearray(1 << 20))\n")
    plain.run(python, "serve.py", env=WITH_MODULE)
    pace = only(plain.report(), "growth")["pace"]
    assert (pace["step"], pace["steps"]) == ("call of tallymem.step('request')", 40)


def test_two_snapshots_differ_by_what_came_between(plain, python):
    (plain.folder / "twice.py").write_text(
        "import tallymem\n"
        "early = bytearray(16 << 20)\n"
        "first = tallymem.snapshot()\n"
        "late = bytearray(24 << 20)\n"
        "second = tallymem.snapshot()\n"
        "del late\n"
        "print(first.sites[0], second.since(first)[0], sep='\\n')\n"
    )
    assert plain.run(python, "twice.py", env=WITH_MODULE).stdout.splitlines() == [
        f"16.0 MiB of host memory from {plain.folder}/twice.py:2, held by `early`",
        f"24.0 MiB of host memory from {plain.folder}/twice.py:4, held by `late`",
    ]


def test_a_snapshot_shows_a_change_that_is_small_beside_the_process(plain, python):
    (plain.folder / "large.py").write_text(
        "import tallymem\n"
        "ballast, kept, moments = bytearray(256 << 20), [], []\n"
        "for _ in range(12):\n"
        "    moments.append(tallymem.snapshot())\n"
        "    assert moments[-1].sites\n"
        "    kept.append(bytearray(4 << 20))\n"
        "print([sum(site.bytes >> 20 for site in moment.sites if site.line == 6) for moment in moments])\n"
    )
    assert plain.run(python, "large.py", env=WITH_MODULE).stdout == f"{list(range(0, 48, 4))}\n"


def test_a_line_counts_however_many_larger_ones_there_are(plain, python):
    (plain.folder / "many.py").write_text(
        "import tallymem\nkept = []\n"
        + "kept.append(bytearray(3 << 20))\n" * 60
        + "before = tallymem.snapshot()\n"
        + "del kept[:5]; late = bytearray(2 << 20)\n"
        + "print([site.line for site in tallymem.snapshot().since(before) if site.bytes >= 2 << 20])\n"
    )
    assert plain.run(python, "many.py", env=WITH_MODULE).stdout == "[64]\n"


def test_what_a_pools_thread_made_counts(plain, python):
    (plain.folder / "pool.py").write_text(
        "import tallymem\n"
        "from concurrent.futures import ThreadPoolExecutor\n"
        "before = tallymem.snapshot()\n"
        "with ThreadPoolExecutor() as pool: kept = pool.submit(bytearray, 256 << 20).result()\n"
        "largest = tallymem.snapshot().since(before)[0]\n"
        "print(largest.bytes >> 24, largest.line, str(largest).partition('from ')[2])\n"
    )
    output = plain.run(python, "pool.py", env=WITH_MODULE).stdout
    assert output == "16 0 a thread that runs only libraries' code, held by `kept`\n"


def test_it_is_not_mixed_with_what_a_native_thread_made(plain, python):
    (plain.folder / "pool.py").write_text(
        "import ctypes, tallymem\n"
        "from concurrent.futures import ThreadPoolExecutor\n"
        "libc, thread, block = ctypes.CDLL(None), ctypes.c_ulong(), ctypes.c_void_p()\n"
        "libc.pthread_create(ctypes.byref(thread), None, libc.malloc, ctypes.c_void_p(256 << 20))\n"
        "libc.pthread_join(thread, ctypes.byref(block))\n"
        "first = tallymem.snapshot()\n"
        "with ThreadPoolExecutor() as pool: kept = pool.submit(bytearray, 128 << 20).result()\n"
        "second = tallymem.snapshot()\n"
        "libc.free(block)\n"
        "third = tallymem.snapshot()\n"
        "changes = second.since(first), third.since(second)\n"
        "print([[site.bytes >> 24 for site in sites if site.bytes >> 24] for sites in changes])\n"
    )
    assert plain.run(python, "pool.py", env=WITH_MODULE).stdout == "[[8], []]\n"


def test_alone_a_step_does_nothing_and_a_snapshot_says_why_not(plain, python):
    script = "import tallymem; tallymem.step(); print(tallymem.is_recording()); tallymem.snapshot()"
    ran = plain.call(python, "-c", script, env=WITH_MODULE, status=1)
    assert ran.stdout == "False\n"
    assert "NotRecordingError: this process is not being recorded" in ran.stderr


def test_the_fixture_fails_only_the_test_that_leaves_memory(plain, python):
    need(python, "pytest")
    (plain.folder / "test_it.py").write_text(TESTS)
    output = plain.run(python, *PYTEST, env=WITH_MODULE, status=1).stdout
    assert f"32.0 MiB of host memory from {plain.folder}/test_it.py:10, held by `test_it.cache[...]`" in output
    assert [line.split()[:2] for line in output.splitlines() if line.startswith(("FAILED", "ERROR"))] == [
        ["FAILED", "test_it.py::test_wrong"],
        ["ERROR", "test_it.py::test_untidy"],
    ]


def test_alone_the_fixture_warns_that_it_checks_nothing(plain, python):
    need(python, "pytest")
    (plain.folder / "test_it.py").write_text(TESTS)
    assert "no_leaks checks nothing" in plain.call(python, *PYTEST, "-k", "untidy", env=WITH_MODULE).stdout


SEEN_TWO_WAYS = """
import tallymem

class Shard:
    def __init__(self):
        self.rows = []

    def add(self, is_last):
        self.rows.append(bytearray(1 << 20))
        if is_last:
            tallymem.snapshot()

shards = [Shard()]
for turn in range(60):
    tallymem.step()
    shards[0].rows.append(bytearray(2 << 20))
    if turn == 59:
        tallymem.snapshot()
    shards[0].add(turn == 59)
"""


def test_a_container_is_one_finding_though_a_look_reached_it_through_self(plain, python):
    (plain.folder / "fill.py").write_text(SEEN_TWO_WAYS)
    plain.run(python, "fill.py", env=WITH_MODULE)
    report = plain.report()
    paths = {site["held_by"]["path"] for site in host_sites(report).values() if site["bytes"] > 32 * MiB}
    assert paths == {"`shards[...].rows[...]`", "`self.rows[...]` in Shard.add()"}
    assert only(report, "growth")["bytes"] // MiB == 180
