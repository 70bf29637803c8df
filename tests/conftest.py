import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from tests.accelerator import DEVICE, Simulated

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")

DATA = Path(os.environ["PDSEG_DATA"]).resolve() if os.environ.get("PDSEG_DATA") else None


@pytest.fixture(autouse=True)
def _isolated(monkeypatch, tmp_path):
    """No test reaches the network or the user's cache of data sets."""
    monkeypatch.setenv("PDSEG_DOWNLOAD", "0")
    monkeypatch.setenv("PDSEG_CACHE", str(tmp_path / "cache"))
    if DATA:
        monkeypatch.setenv("PDSEG_DATA", str(DATA))


@pytest.fixture
def real_data():
    """The folder of real data sets."""
    if DATA is None or not DATA.is_dir():
        pytest.skip("needs the real data sets: point PDSEG_DATA at them")
    return DATA


@pytest.fixture(params=["simulated", "cuda"])
def gpu(request):
    """A device other than the CPU: a simulated one, and then a real one if there is one."""
    if request.param == "simulated":
        with Simulated():
            yield DEVICE
    elif torch.cuda.is_available():
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            yield torch.device("cuda", 0)
    else:
        pytest.skip("needs a GPU")
