"""Marks steps and takes snapshots in a program that runs under `tallymem run`."""

from tallymem._recorder import NotRecordingError, is_recording, step
from tallymem._snapshot import Site, Snapshot, snapshot

__version__ = "0.1.0"
__all__ = ["NotRecordingError", "Site", "Snapshot", "is_recording", "snapshot", "step"]
