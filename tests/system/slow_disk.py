"""Makes tallymem read a trace as from a slow file system."""

from harness import ROOT


def build_slow_disk(bench):
    """Gives the library to preload."""
    bench.call("gcc", "-shared", "-fPIC", ROOT / "tests/programs/slow_disk.c", "-o", "slow.so")
    return bench.folder / "slow.so"
