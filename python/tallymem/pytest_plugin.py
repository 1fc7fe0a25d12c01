"""The fixture `no_leaks`, which fails a test that leaves memory behind."""

import gc
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import pytest

import tallymem


@dataclass
class Allowance:
    """What a test may leave in each space. A test may change it."""

    device_bytes: int = 1 << 20
    pinned_bytes: int = 1 << 20
    host_bytes: int = 8 << 20


@pytest.fixture
def no_leaks(request: pytest.FixtureRequest) -> Iterator[Allowance]:
    """Fails the test if, after it and a collection, the program's own lines hold more than they did before it."""
    allowance = Allowance()
    if not tallymem.is_recording():
        warnings.warn("no_leaks checks nothing unless pytest runs under `tallymem run`", stacklevel=1)
        yield allowance
        return
    gc.collect()
    before = tallymem.snapshot()
    yield allowance
    # A failed test's traceback keeps its variables.
    if request.node.stash.get(_HAS_FAILED, False):
        return
    gc.collect()
    left = tallymem.snapshot().since(before)
    limits = {"device": allowance.device_bytes, "pinned": allowance.pinned_bytes, "host": allowance.host_bytes}
    over = {space for space, limit in limits.items() if sum(site.bytes for site in left if site.space == space) > limit}
    if over:
        lines = "".join(f"\n  {site}" for site in left if site.space in over)
        pytest.fail(f"The test left memory behind:{lines}", pytrace=False)


_HAS_FAILED = pytest.StashKey[bool]()


def pytest_exception_interact(node: pytest.Item | pytest.Collector) -> None:
    node.stash[_HAS_FAILED] = True
