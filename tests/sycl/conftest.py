import os
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).resolve().parents[1] / "system"))

from harness import BUILD, Bench


@pytest.fixture
def bench(tmp_path):
    """On Intel's CPU runtime."""
    if not (BUILD / "sycl/gemm_loop").exists() or "OCL_ICD_VENDORS" not in os.environ:
        pytest.skip("needs scripts/sycl-suite to build the examples and choose the runtime")
    return Bench(tmp_path, dict(os.environ))
