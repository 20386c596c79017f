import matplotlib
import pytest
import strict_device
import torch

from roc_metric._backend import arrays
from roc_metric._kernel import patterns, table
from roc_metric._state import buffer, kinds

matplotlib.use("Agg")

needs_cuda = [pytest.mark.cuda, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]
needs_strict = pytest.mark.skipif(not strict_device.AVAILABLE, reason="needs a newer torch")

# Cases for a device that is absent are not made, or they would outnumber the others as skips.
ACCELERATORS = [pytest.param("strict", marks=needs_strict)]
ACCELERATORS += [pytest.param("cuda", marks=needs_cuda)] * torch.cuda.is_available()
ACCELERATORS += ["mps"] * torch.backends.mps.is_available()


@pytest.fixture(params=["cpu", *ACCELERATORS])
def device(request):
    return torch.empty(0, device=request.param).device


@pytest.fixture(params=ACCELERATORS)
def accelerator(request):
    return torch.empty(0, device=request.param).device


@pytest.fixture(params=[pytest.param("strict", marks=needs_strict)])
def strict():
    return strict_device.DEVICE


def use_tiny_blocks(set_value=setattr, rows=16):
    set_value(arrays, "HOST_BLOCK", rows)
    set_value(arrays, "DEVICE_BLOCK", 4 * rows)
    set_value(table, "FEW_ROWS", rows)
    set_value(patterns, "MIN_PATTERN_COUNT", 256)
    set_value(kinds, "MIN_FOLD_BYTES", 512)
    set_value(buffer, "MAX_PENDING", 3)


@pytest.fixture
def tiny_blocks(monkeypatch):
    """Small inputs then cross every block, thread and fold boundary."""
    use_tiny_blocks(monkeypatch.setattr)


@pytest.fixture
def set_threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)
