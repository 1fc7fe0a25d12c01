"""Data flows one way through the stages, and so do includes."""

import sys

import pytest
from harness import ROOT

CHECK = [sys.executable, ROOT / "scripts/check_stages.py"]


def test_each_stage_includes_only_what_it_may(plain):
    plain.call(*CHECK, ROOT)


@pytest.mark.parametrize(
    ("file", "header"),
    [
        ("src/ledger/a.cpp", '"findings/finding.h"'),
        ("src/record/core/a.h", '"trace/folder.h"'),
        ("src/library/a.cu", '"trace/format.h"'),
        ("src/report/a.cpp", "<tallymem/fft.h>"),
        ("src/trace/a.h", '"../ledger/ids.h"'),
        ("include/tallymem/a.hpp", '"library/pool.h"'),
    ],
)
def test_an_include_against_the_flow_is_named(plain, file, header):
    (plain.folder / file).parent.mkdir(parents=True)
    (plain.folder / file).write_text(f"#include {header}\n")
    assert f"may not include {header[1:-1]}" in plain.call(*CHECK, plain.folder, status=1).stderr
