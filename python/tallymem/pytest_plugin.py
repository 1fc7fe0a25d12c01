"""The fixture `no_leaks`, which fails a test that leaves memory behind."""

import gc
import warnings
from collections.abc import Generator
from dataclasses import dataclass

import pytest

import tallymem


@dataclass
class Allowance:
    """What a test may leave in each space. A test may change it."""

    device_bytes: int = 1 << 20
    pinned_bytes: int = 1 << 20
    host_bytes: int = 8 << 20


_ALLOWANCE = pytest.StashKey[Allowance]()
_BEFORE = pytest.StashKey[tallymem.Snapshot]()


@pytest.fixture
def no_leaks(request: pytest.FixtureRequest) -> Allowance:
    """Fails the test if the program's own lines hold more, once its fixtures are gone, than they did before it."""
    allowance = Allowance()
    if tallymem.is_recording():
        request.node.stash[_ALLOWANCE] = allowance
    else:
        warnings.warn("no_leaks checks nothing unless pytest runs under `tallymem run`", stacklevel=1)
    return allowance


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    if _ALLOWANCE not in item.stash:
        return (yield)
    gc.collect()
    before = tallymem.snapshot()
    yield
    # Not for a test that has raised, whose traceback keeps its variables.
    item.stash[_BEFORE] = before


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item: pytest.Item) -> Generator[None, None, None]:
    yield
    if _BEFORE not in item.stash:
        return
    before, allowance = item.stash[_BEFORE], item.stash[_ALLOWANCE]
    del item.stash[_BEFORE]
    # pytest lets go of the fixtures' values only after this.
    getattr(item, "funcargs", {}).clear()
    gc.collect()
    left = tallymem.snapshot().since(before)
    limits = {"device": allowance.device_bytes, "pinned": allowance.pinned_bytes, "host": allowance.host_bytes}
    over = {space for space, limit in limits.items() if sum(site.bytes for site in left if site.space == space) > limit}
    if over:
        least = {space: max((site.bytes for site in left if site.space == space), default=0) / 100 for space in over}
        lines = "".join(f"\n  {site}" for site in left if site.space in over and site.bytes >= least[site.space])
        pytest.fail(f"The test left memory behind:{lines}", pytrace=False)
