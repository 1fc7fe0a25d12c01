"""Each hooked function, called by its own small program in tests/programs/hooks.cpp."""

from collections import Counter

import pytest
from harness import CONTEXT, PROGRAMS, hooked_rows, problems, rows


@pytest.mark.parametrize("symbol", [row.symbol for row in hooked_rows()])
def test_the_balance_holds_what_the_call_left(bench, symbol):
    expected = Counter({"context": CONTEXT})
    for line in bench.run("hooks", symbol).stdout.splitlines():
        kind, size = line.split()
        expected[kind] += int(size)
    report = bench.report("end")
    assert rows(report["processes"][0]) == expected
    assert [note for note in report["notes"] if "managed memory" not in note] == []


@pytest.mark.parametrize("symbol", ["cuMemPoolCreate", "cuMemPoolImportFromShareableHandle"])
def test_a_pool_is_recorded_where_it_is_made(bench, symbol):
    bench.run("hooks", symbol)
    assert symbol in [event["call"] for event in bench.events() if event["type"] == "acquire"]


def test_every_program_has_its_row(bench):
    assert bench.call(PROGRAMS / "hooks").stdout.split() == sorted(row.symbol for row in hooked_rows())


def test_releasing_null_or_through_a_broken_driver_is_no_bad_free(bench):
    bench.run("library_objects", "blameless_releases")
    assert not problems(bench.report())
