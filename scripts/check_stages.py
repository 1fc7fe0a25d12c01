"""Checks that each folder of the source includes only what it may: check_stages.py ROOT"""

import re
import sys
from pathlib import Path

# The recorder links nothing, so it has only the headers that need no library.
FORMAT = {f"trace/{name}format.h" for name in ("", "host_", "interpreter_", "scan_")}
FORMAT |= {"trace/allowance.h", "trace/proc_text.h"}
ANALYSIS = {"trace", "ledger", "findings"}
ALLOWED = {
    "libraries": set(),
    "census": FORMAT,
    "nvml": FORMAT,
    "record": FORMAT | {"libraries", "census", "nvml"},
    "trace": set(),
    "symbols": {"trace"},
    "run": {"trace", "symbols", "census", "nvml"},
    "ledger": {"trace"},
    "findings": {"trace", "ledger", "libraries"},
    "compact": ANALYSIS,
    "share": ANALYSIS | {"libraries"},
    "report": ANALYSIS,
    "compare": ANALYSIS | {"report"},
    "live": ANALYSIS | {"report", "symbols"},
    "cli": ANALYSIS | {"nvml", "symbols", "run", "compact", "share", "report", "compare", "live"},
    "tallymem": set(),
    "library": {"tallymem"},
}


def faults_in(path: Path, stage: str) -> list[str]:
    if stage not in ALLOWED:
        return [f"{path}: {stage} is no stage in scripts/check_stages.py"]
    faults = []
    for header in re.findall(r'^\s*#\s*include\s*["<]([^">]+)', path.read_text(), re.MULTILINE):
        folder = header.partition("/")[0]
        is_ours = "/" in header and (folder in ALLOWED or ".." in header)
        if is_ours and (".." in header or not {folder, header} & (ALLOWED[stage] | {stage})):
            faults.append(f"{path}: {stage} may not include {header}")
    return faults


def main(root: Path) -> int:
    paths = sorted(path for top in ("src", "include") for path in (root / top).glob("*/**/*"))
    code = [path for path in paths if path.suffix in (".h", ".hpp", ".c", ".cpp", ".cu")]
    faults = [fault for path in code for fault in faults_in(path, path.relative_to(root).parts[1])]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


sys.exit(main(Path(sys.argv[1])))
