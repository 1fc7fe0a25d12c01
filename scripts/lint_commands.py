"""Prepares a build's compile commands for clang-tidy, in BUILD/lint: lint_commands.py BUILD

It reads the names of files, and prints those to lint in their place. Each name ends with a zero byte.
"""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path


def precompile(entry: dict[str, str]) -> None:
    """clang cannot read what GCC has precompiled, and prefers its own beside it. It must have the build's flags."""
    header = entry["file"].removesuffix(".cxx")
    flags = shlex.split(entry["command"].partition(" -Winvalid-pch ")[0])[1:]
    own = ["-w", "-fpch-instantiate-templates", "-xc++-header", header, "-o", header + ".pch"]
    subprocess.run(["clang++-22", *flags, *own], check=True)


def joined(parts: list[str]) -> str:
    """As one text, since some checks pass over what is included. A header that one file repeats stays repeated."""
    lines: list[str] = []
    included: set[str] = set()
    for part in parts:
        own = Path(part).read_text().splitlines()
        lines += [f'#line 1 "{part}"', *("" if line in included else line for line in own)]
        included.update(line for line in own if line.startswith("#include"))
    return "\n".join(lines) + "\n"


def main(build: Path) -> None:
    """Files that are compiled together are linted together, which takes a third of the time."""
    root, place = Path.cwd(), build.resolve() / "lint"
    shutil.rmtree(place, ignore_errors=True)
    (place / "tests").mkdir(parents=True)
    for name in (".clang-tidy", "tests/.clang-tidy"):
        shutil.copy(root / name, place / name)
    entries = json.loads((build / "compile_commands.json").read_text())
    stands_for: dict[str, str] = {}
    for number, entry in enumerate(entries):
        whole = entry["file"]
        if whole.endswith("cmake_pch.hxx.cxx"):
            precompile(entry)
        if "/Unity/" not in whole:
            continue
        parts = re.findall(r'#include "(.*)"', Path(whole).read_text())
        folder = Path(parts[0]).parent
        file = place / ("tests" if folder.is_relative_to(root / "tests") else "") / f"{folder.name}-{number}.cpp"
        file.write_text(joined(parts))
        entry.update(file=str(file), command=entry["command"].replace(whole, f"-iquote {folder} {file}"))
        stands_for |= dict.fromkeys(parts, str(file))
    # A file that is built in many ways reads differently only where its macros differ.
    readings = {(entry["file"], *re.findall(r" -D(?!\w+_EXPORTS)\S+", entry["command"])): entry for entry in entries}
    (place / "compile_commands.json").write_text(json.dumps(list(readings.values())))
    names = filter(None, sys.stdin.read().split("\0"))
    files = {stands_for.get(str(root / name), name) for name in names}
    print(*sorted(files, key=lambda file: -Path(file).stat().st_size), sep="\0", end="\0")


main(Path(sys.argv[1]))
