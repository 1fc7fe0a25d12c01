"""`tallymem who` says whose an address is, in each process."""

import json
from functools import partial

import pytest
from harness import TALLYMEM, MiB, line_of

line = partial(line_of, "tests/programs/peers.cpp")


def text(bench, address, **options):
    ran = bench.call(TALLYMEM, "who", bench.trace, address, **options)
    return " ".join((ran.stdout + ran.stderr).split())


def answer(bench, address):
    return json.loads(bench.call(TALLYMEM, "who", bench.trace, address, "--format", "json").stdout)


def holdings(bench, address):
    return [holding for process in answer(bench, address)["processes"] for holding in process["holdings"]]


def test_a_live_allocation_is_given_with_its_line(bench):
    address = bench.run("peers", "holds").stdout.strip()
    (holding,) = holdings(bench, address)
    expected = {"start": address, "bytes": 4 * MiB, "space": "device", "device": 0, "shared": False, "released": None}
    assert expected.items() <= holding.items()
    assert holding["site"]["line"] == line("MADE")
    assert f"peers.cpp:{line('MADE')}" in text(bench, address)
    assert "still held" in text(bench, address)


def test_an_allocation_reaches_to_its_last_byte(bench):
    start = int(bench.run("peers", "holds").stdout, 16)
    offsets = (-1, 0, 4 * MiB - 1, 4 * MiB)
    assert [len(holdings(bench, hex(start + offset))) for offset in offsets] == [0, 1, 1, 0]


def test_an_address_may_be_written_as_any_tool_prints_it(bench):
    start = int(bench.run("peers", "holds").stdout, 16) + 0xAB
    for written in (f"{start:#X}", f"{start:016x}", f"{start:x}", str(start), f" {start:#x}\n"):
        assert answer(bench, written)["address"] == hex(start)


def test_freed_memory_is_given_with_its_free(bench):
    address = bench.run("peers", "frees").stdout.strip()
    (holding,) = holdings(bench, address)
    released = holding["released"]
    assert (released["call"], released["site"]["line"], released["with_context"]) == ("cuMemFree", line("FREED"), False)
    assert f"{address} was" in text(bench, address)
    assert f"peers.cpp:{line('FREED')}" in text(bench, address)


def test_equal_addresses_in_two_ranks_are_different_memory(bench):
    (address,) = {bench.run("peers", "holds", str(4 << rank), env={"PMI_RANK": rank}).stdout.strip() for rank in (0, 1)}
    found = answer(bench, address)
    sizes = {process["rank"]: process["holdings"][0]["bytes"] for process in found["processes"]}
    assert sizes == {0: 4 * MiB, 1: 8 * MiB}
    assert "not shared with each other, and are different memory" in found["comparison"]
    assert all(said in text(bench, address) for said in ("In rank 0", "In rank 1", found["comparison"]))


def test_memory_that_was_shared_is_said_to_be_the_same(bench):
    exported, opened, also_opened = bench.run("peers", "shares").stdout.split()
    assert opened == also_opened
    assert [holding["shared"] for holding in holdings(bench, exported)] == [True]
    assert "exported to other processes" in text(bench, exported)
    assert [(holding["kind"], holding["bytes"]) for holding in holdings(bench, opened)] == 2 * [("imported", 4 * MiB)]
    assert "do share the same memory" in text(bench, opened)


def test_an_address_that_was_never_allocated_is_said_to_be_so(bench):
    bench.run("peers", "holds")
    assert holdings(bench, "0x1234") == []
    assert "never gave out 0x1234" in text(bench, "0x1234")


def test_a_trace_with_no_use_of_a_gpu_says_so(bench):
    bench.run("true")
    assert text(bench, "0x1234") == "No process in this trace used a GPU."


@pytest.mark.parametrize("address", ["pointer", "0x", "0x12g", "1.5", "", "0x1" + 16 * "0"])
def test_a_bad_address_is_refused(bench, address):
    assert "give an address in hexadecimal" in text(bench, address, status=2)
