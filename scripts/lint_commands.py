"""Prepares a build's compile commands for clang-tidy, in BUILD/lint: lint_commands.py BUILD"""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path


def precompile(entry: dict[str, str]) -> None:
    """clang cannot read what GCC has precompiled, and prefers its own beside it. It must have the build's flags."""
    header = entry["file"].removesuffix(".cxx")
    flags = shlex.split(entry["command"].partition(" -Winvalid-pch ")[0])[1:]
    own = ["-w", "-fpch-instantiate-templates", "-xc++-header", header, "-o", header + ".pch"]
    subprocess.run(["clang++-22", *flags, *own], check=True)


def one_by_one(entry: dict[str, str]) -> list[dict[str, str]]:
    """Files that were compiled together are linted apart, which also shows that each has what it needs."""
    whole = entry["file"]
    if "/Unity/" not in whole:
        return [entry]
    parts = re.findall(r'#include "(.*)"', Path(whole).read_text())
    return [entry | {"file": part, "command": entry["command"].replace(whole, part)} for part in parts]


def main(build: Path) -> None:
    entries = json.loads((build / "compile_commands.json").read_text())
    for entry in entries:
        if entry["file"].endswith("cmake_pch.hxx.cxx"):
            precompile(entry)
    apart = [part for entry in entries for part in one_by_one(entry)]
    (build / "lint").mkdir(exist_ok=True)
    (build / "lint/compile_commands.json").write_text(json.dumps(apart))


main(Path(sys.argv[1]))
