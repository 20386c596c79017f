"""What differs between the host and an accelerator.

The kernel is written once, in the operators that NumPy arrays and tensors share. On the host it
runs on NumPy views of the tensors' memory, in cache-sized blocks spread over threads. On an
accelerator it runs on the tensors themselves, in large blocks.
"""

import math
import operator
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from typing import Any, TypeAlias, TypeVar

import numpy as np
import torch
from torch import Tensor

Array: TypeAlias = Any  # a NumPy array on the host, a tensor on an accelerator
T = TypeVar("T")
R = TypeVar("R")

CPU = torch.device("cpu")
HOSTS = (CPU,)
HALF_FLOATS = {torch.bfloat16, torch.float16}
SHORT_ROWS = 1 << 12  # Up to about here, a call's start-up cost matters more than its loop's pace.
SERIAL_ROWS = 1 << 15  # Past this, torch's own CPU ops start threads, which a busy machine stalls.
HOST_BLOCK = 1 << 17
DEVICE_BLOCK = 1 << 24
MAX_THREADS = 8  # Each NumPy call takes the GIL for a moment, so more would mostly queue.

# glibc keeps freed memory only up to twice the largest buffer that it has seen freed: see
# M_MMAP_THRESHOLD in mallopt(3). Until one is this large, each block's temporaries go back to the
# system and are faulted in anew, which takes three times as long as the work on them.
np.empty(16 << 20, np.uint8)


def on_host(device: torch.device) -> bool:
    return device in HOSTS


def block_size(device: torch.device) -> int:
    return HOST_BLOCK if device in HOSTS else DEVICE_BLOCK


def widest_float(device: torch.device) -> torch.dtype:
    return torch.float32 if device.type == "mps" else torch.float64


def counting_device(device: torch.device) -> torch.device:
    """Where samples that live on `device` are counted: MPS lacks the float64 that sums need."""
    return CPU if device.type == "mps" else device


def move(tensor: Tensor, device: torch.device) -> Tensor:
    """`tensor` on `device`, rounded only where the device has no float64."""
    if tensor.device == device:
        return tensor
    return tensor.to(device, widest_float(device) if tensor.dtype == torch.float64 else None)


def scalar(value: float, device: torch.device) -> Tensor:
    return torch.scalar_tensor(value, dtype=widest_float(device), device=device)


def to_array(tensor: Tensor) -> Array:
    """The tensor's values, with 16-bit floats widened to float32."""
    if tensor.dtype not in HALF_FLOATS:
        return tensor.numpy() if tensor.device in HOSTS else tensor
    if tensor.device not in HOSTS:
        return tensor.float()
    # Not through torch, which would start a team of threads inside each of ours.
    if tensor.dtype == torch.float16:
        return tensor.numpy().astype(np.float32)
    return (tensor.view(torch.int16).numpy().astype(np.int32) << 16).view(np.float32)


def to_tensor(array: Array) -> Tensor:
    return torch.from_numpy(array) if isinstance(array, np.ndarray) else array


def namespace(array: Array) -> Any:
    return np if isinstance(array, np.ndarray) else torch


def empty(size: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    """An unwritten tensor. NumPy asks for huge pages, which are several times faster to fill."""
    if on_host(device) and size > HOST_BLOCK:
        return torch.from_numpy(np.empty(size, f"i{dtype.itemsize}")).view(dtype)
    return torch.empty(size, dtype=dtype, device=device)


def join(tensors: Sequence[Tensor]) -> Tensor:
    """A fresh tensor that holds these flat tensors of one dtype, end to end."""
    dtype = tensors[0].dtype
    if dtype in HALF_FLOATS:  # Autocast would convert them, and NumPy has no bfloat16.
        return join([tensor.view(torch.int16) for tensor in tensors]).view(dtype)
    if on_host(tensors[0].device) and sum(map(Tensor.numel, tensors)) > SERIAL_ROWS:
        return torch.from_numpy(np.concatenate([tensor.numpy() for tensor in tensors]))
    return torch.cat(list(tensors))


def copy(tensor: Tensor) -> Tensor:
    """A contiguous flat tensor's values. `clone` would keep a single element's odd stride."""
    return tensor.clone() if 1 < tensor.numel() <= SERIAL_ROWS else join([tensor])


def cast(array: Array, dtype: Any) -> Array:
    return array.astype(dtype, copy=False) if isinstance(array, np.ndarray) else array.to(dtype)


def is_float(array: Array) -> bool:
    return array.dtype.kind == "f" if isinstance(array, np.ndarray) else array.is_floating_point()


def nonzero(mask: Array) -> Array:
    return mask.nonzero()[0] if isinstance(mask, np.ndarray) else mask.nonzero()[:, 0]


def divide(array: Array, divisor: float) -> None:
    """In place, and correctly rounded: CUDA would multiply by a Python number's reciprocal."""
    array /= divisor if isinstance(array, np.ndarray) else array.new_full((), divisor)


def sum_dtype(values: Array) -> Any:
    xp = namespace(values)
    return xp.float64 if is_float(values) else xp.int64


def running_sum(values: Array) -> Array:
    """0, then the cumulative sums."""
    xp, dtype = namespace(values), sum_dtype(values)
    sums = xp.empty(len(values) + 1, dtype=dtype, device=values.device)
    sums[:1] = 0
    sums[1:] = values
    if dtype is np.int64 and len(values) <= SHORT_ROWS:  # On floats it would warn of an overflow.
        np.add.accumulate(sums, out=sums)
    else:  # On the host too: NumPy's loop holds the GIL, and on some CPUs takes five times as long.
        to_tensor(sums).cumsum_(0)
    return sums


def segment_sums(values: Array, edges: Array) -> Array:
    """The sum of `values[edges[i] : edges[i + 1]]` for each i, where no segment is empty."""
    if isinstance(values, np.ndarray):
        return np.add.reduceat(values, edges[:-1], dtype=sum_dtype(values))
    if is_float(values):  # Differences of a running sum would lose small weights.
        return torch.segment_reduce(values.double(), "sum", offsets=edges)
    return running_sum(values).take(edges).diff()


def dot(*factors: Array) -> Any:
    """The sum of the factors' elementwise product, as a Python number."""
    if not isinstance(factors[0], np.ndarray):
        return reduce(operator.mul, factors).sum().item()
    if len(factors) == 2 and len(factors[0]) <= SHORT_ROWS:
        return factors[0].dot(factors[1]).item()
    return np.einsum(",".join("i" * len(factors)), *factors).item()


def exact_dot(*factors: Array, bound: int) -> int:
    """`dot` of int64 arrays without overflow, where its terms' magnitudes sum to <= `bound`."""
    if bound < 2**63:
        return dot(*factors)
    if bound < 2**100:
        # int64 arithmetic wraps, so it has the low 64 bits right. float64 has the high ones.
        estimate = int(dot(*(cast(f, namespace(f).float64) for f in factors)))
        return estimate + (dot(*factors) - estimate + 2**63) % 2**64 - 2**63
    return sum(map(math.prod, zip(*(f.tolist() for f in factors), strict=True)))


def thread_count(rows: int, device: torch.device) -> int:
    """How many threads `rows` samples keep busy, within what the user allows torch."""
    if rows < 4 * HOST_BLOCK or not on_host(device):
        return 1
    return min(torch.get_num_threads(), rows // (2 * HOST_BLOCK), MAX_THREADS)


def map_threads(function: Callable[[T], R], items: Sequence[T], threads: int) -> list[R]:
    if threads == 1 or len(items) == 1:
        return list(map(function, items))
    results: list[Any] = [None] * len(items)
    queue = deque([*range(len(items)), *[None] * threads])

    def work() -> None:
        while (i := queue.popleft()) is not None:
            results[i] = function(items[i])

    # The caller works too. Waking it for each result would cost the others the GIL.
    with ThreadPoolExecutor(threads - 1) as pool:
        helpers = [pool.submit(work) for _ in range(threads - 1)]
        work()
        for helper in helpers:
            helper.result()
    return results
