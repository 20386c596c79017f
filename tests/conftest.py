import matplotlib
import pytest
import torch

from roc_metric._backend import arrays as _arrays
from roc_metric._kernel import counts as _counts
from roc_metric._kernel import pack as _pack
from roc_metric._state import state as _state

matplotlib.use("Agg")

needs_cuda = [pytest.mark.cuda, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]
needs_mps = pytest.mark.skipif(not torch.backends.mps.is_available(), reason="no MPS device")


@pytest.fixture(
    params=[
        "cpu",
        "accelerator path on cpu",
        pytest.param("cuda", marks=needs_cuda),
        pytest.param("mps", marks=needs_mps),
    ]
)
def device(request, monkeypatch):
    if request.param == "accelerator path on cpu":
        monkeypatch.setattr(_arrays, "HOSTS", ())
        return torch.device("cpu")
    return torch.empty(0, device=request.param).device


@pytest.fixture
def accelerator(device):
    if _arrays.on_host(device):
        pytest.skip("the host checks values at once")
    return device


@pytest.fixture
def tiny_blocks(monkeypatch):
    """Blocks of 16 rows, so that small inputs cross every block, thread and fold boundary."""
    monkeypatch.setattr(_arrays, "HOST_BLOCK", 16)
    monkeypatch.setattr(_arrays, "DEVICE_BLOCK", 16)
    monkeypatch.setattr(_counts, "FEW_ROWS", 0)
    monkeypatch.setattr(_pack, "MIN_PATTERN_COUNT", 256)
    monkeypatch.setattr(_state, "MIN_FOLD_BYTES", 512)


@pytest.fixture
def set_threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)
