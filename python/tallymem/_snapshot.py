"""What this process held at one moment, read back from its trace."""

import json
import os
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from tallymem import _recorder

# The kinds that a program asks for and can give back. The rest is caches, contexts and the like.
_LIVE = {"tensor", "pool-block", "graph-block", "plain", "managed", "pinned", "physical", "array", "buffer", "image",
         "svm", "usm", "heap", "anonymous", "shared-mapping"}  # fmt: skip


@dataclass(frozen=True)
class Site:
    """The live memory that one line of the program made in one space: "device", "pinned" or "host"."""

    space: str
    file: str
    line: int
    """0, with no file or function, for threads that run no line of the program's, as a pool's may."""
    function: str
    bytes: int
    error_bytes: int = 0
    """The most by which `bytes` is likely to be off, since small blocks on the host are sampled."""
    held_by: str | None = None

    def __str__(self) -> str:
        holder = f", held by {self.held_by}" if self.held_by else ""
        place = f"{self.file}:{self.line}" if self.file or self.function else "a thread that runs only libraries' code"
        return f"{self.bytes / (1 << 20):.1f} MiB of {self.space} memory from {place}{holder}"


def _is_set_up(site: dict[str, Any]) -> bool:
    return bool(site["set_up"] or (site["object"] and site["object"]["owner"].endswith(" handle")))


def _frame_of(site: dict[str, Any]) -> dict[str, Any] | None:
    if site["site"] is None and any(frame["language"] == "python" for frame in site["stack"]):
        return {"file": "", "line": 0, "function": ""}
    frame: dict[str, Any] | None = site["site"]
    return frame


def _sites_of(process: dict[str, Any]) -> Iterator[Site]:
    for balance in filter(None, [*process["balances"], process["host"]["balance"]]):
        for site in balance["sites"]:
            if (frame := _frame_of(site)) and site["kind"] in _LIVE and not _is_set_up(site):
                yield Site(
                    balance.get("space", "host"),
                    frame["file"],
                    frame["line"],
                    frame["function"],
                    site["bytes"],
                    site["error_bytes"],
                    (site["held_by"] or {}).get("path"),
                )


@dataclass(frozen=True)
class Snapshot:
    """A moment of this process. Taking it is quick; the trace is read when its contents are first asked for."""

    nanoseconds: int
    pid: int = field(default_factory=os.getpid)

    @cached_property
    def sites(self) -> list[Site]:
        """The program's own lines that had live memory then, largest first."""
        by_line: dict[tuple[str, str, int], Site] = {}
        for site in sorted(_sites_of(self._process()), key=lambda site: -site.bytes):
            if largest := by_line.get(_line_of(site)):
                site = replace(
                    largest, bytes=largest.bytes + site.bytes, error_bytes=largest.error_bytes + site.error_bytes
                )
            by_line[_line_of(site)] = site
        return sorted(by_line.values(), key=lambda site: -site.bytes)

    def since(self, earlier: "Snapshot") -> list[Site]:
        """The lines that have more than they had then, each with the difference, largest first."""
        before = {_line_of(site): site for site in earlier.sites}
        changes = [
            replace(site, bytes=site.bytes - was.bytes, error_bytes=site.error_bytes + was.error_bytes)
            if (was := before.get(_line_of(site)))
            else site
            for site in self.sites
        ]
        return sorted((site for site in changes if site.bytes > site.error_bytes), key=lambda site: -site.bytes)

    def _process(self) -> dict[str, Any]:
        run = Path(os.environ["TALLYMEM_RUN"])
        started = json.loads((run / "run.json").read_bytes())["started"]
        at = f"{(self.nanoseconds - started) / 1e9:.9f}"
        # The reader is no part of the program, and is not recorded.
        environment = {name: value for name, value in os.environ.items() if name != "TALLYMEM_RUN"}
        reader = [str(_recorder.command()), "report", str(run), "--format", "json", "--at", at]
        reader += ["--only-process", str(self.pid)]
        ran = subprocess.run(reader, env=environment, capture_output=True, check=False)
        if ran.returncode != 0:
            raise RuntimeError(f"cannot read this run's trace: {ran.stderr.decode(errors='replace').strip()}")
        processes: list[dict[str, Any]] = json.loads(ran.stdout)["processes"]
        return [process for process in processes if process["pid"] == self.pid and not process["replaced_by_exec"]][-1]


def _line_of(site: Site) -> tuple[str, str, int]:
    return site.space, site.file, site.line


def snapshot() -> Snapshot:
    """Takes a snapshot now. Raises NotRecordingError unless the process runs under `tallymem run`."""
    return Snapshot(_recorder.mark_moment())
