"""The recorder that `tallymem run` has loaded into this process, if it has."""

import ctypes
import functools
import os
from pathlib import Path


class NotRecordingError(RuntimeError):
    """The process was not started by `tallymem run`."""

    def __init__(self) -> None:
        super().__init__("this process is not being recorded: start it with `tallymem run -- COMMAND`")


@functools.cache
def _library() -> ctypes.PyDLL | None:
    # A PyDLL keeps the interpreter's lock, which a look for holders needs.
    process = ctypes.PyDLL(None)
    if "TALLYMEM_RUN" not in os.environ or not hasattr(process, "tallymem_snapshot"):
        return None
    process.tallymem_step.argtypes = [ctypes.c_char_p]
    process.tallymem_step.restype = None
    process.tallymem_snapshot.restype = ctypes.c_uint64
    return process


def is_recording() -> bool:
    """Whether the process runs under `tallymem run`."""
    return _library() is not None


def step(name: str = "") -> None:
    """Begins a step of the program, by which growth is then told. Does nothing unless the process is recorded."""
    if library := _library():
        library.tallymem_step(f"tallymem.step({name and repr(name)})".encode(errors="replace"))


def mark_moment() -> int:
    """Has the recorder look for holders, and returns the time on its clock."""
    library = _library()
    nanoseconds: int = library.tallymem_snapshot() if library else 0
    if not nanoseconds:
        raise NotRecordingError
    return nanoseconds


def command() -> Path:
    """The `tallymem` that the recorder came with."""
    # By the name under which it was loaded, since `lib` may be a link to a place that has no `bin` beside it.
    process = ctypes.CDLL(None)
    found = (ctypes.c_char_p * 4)()  # a Dl_info, which starts with that name
    process.dladdr(process.tallymem_snapshot, found)
    return Path(os.fsdecode(found[0] or b"")).parents[2] / "bin/tallymem"
