import os
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).resolve().parents[1] / "system"))

from harness import BUILD, Bench


@pytest.fixture(scope="session")
def wheel():
    (found,) = BUILD.glob("dist/tallymem-*-py3-none-manylinux_2_28_x86_64.whl")
    return found


@pytest.fixture(scope="session")
def tarball():
    (found,) = BUILD.glob("dist/tallymem-*-linux-x86_64.tar.gz")
    return found


@pytest.fixture(scope="session", params=["wheel", "tarball"])
def unpacked(request, tmp_path_factory):
    """The folder of each artefact that has bin, lib and share."""
    folder = tmp_path_factory.mktemp(request.param)
    artefact = request.getfixturevalue(request.param)
    with (zipfile.ZipFile if request.param == "wheel" else tarfile.open)(artefact) as archive:
        archive.extractall(folder)
    (command,) = folder.rglob("bin/tallymem")
    return command.parents[1]


@pytest.fixture
def outside(tmp_path):
    """A folder outside the checkout, where the driver is the test driver."""
    libraries = f"{BUILD}/tests/driver:{BUILD}/tests/nvml"
    return Bench(tmp_path, os.environ | {"TEST_GPU": str(tmp_path / "gpu"), "LD_LIBRARY_PATH": libraries})
