"""Help, likely mistakes, and text on a narrow terminal."""

import re

import pytest
from harness import TALLYMEM
from terminal import open_terminal

COMMANDS = ["run", "report", "top", "diff", "share", "who", "doctor"]


@pytest.mark.parametrize("command", COMMANDS)
def test_each_commands_help_has_an_example(plain, command):
    text = plain.call(TALLYMEM, command, "--help").stdout
    assert re.search(rf"Examples?:\n  tallymem {command}\b", text)
    assert plain.call(TALLYMEM, "help", command).stdout == text
    assert command in plain.call(TALLYMEM, "reprot", status=2).stderr


def test_each_kind_of_finding_is_listed_once(plain):
    refusal = plain.call(TALLYMEM, "report", ".", "--fail-on", "leaks", status=2).stderr
    assert refusal.count(" growth,") == 1


def test_text_in_a_file_named_as_a_page_is_pointed_out(plain):
    assert "add --format html" in plain.stored("one_pointer").text("-o", "memory.html")


@pytest.mark.parametrize("columns", [61, 72, 80])
def test_sentences_fit_a_narrow_terminal_and_keep_their_sizes_whole(plain, columns):
    plain.stored("cached_plan")
    with open_terminal(plain, columns, 100) as terminal:
        terminal.type(TALLYMEM, "report", "trace")
        terminal.wait("^Versions")
        findings = terminal.screen().partition("1. Out of memory")[2].partition("\nGPU 0 ")[0].splitlines()[1:]
    assert len(findings) > 8
    assert [line for line in findings if re.match(r"[a-z]| +GiB", line)] == []
