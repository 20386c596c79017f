"""What differs between the host and an accelerator.

The kernel is written once, in the operators that NumPy arrays and tensors share. On the host it
runs on NumPy views of the tensors' memory, in cache-sized blocks spread over threads. On an
accelerator it runs on the tensors themselves, in large blocks.
"""

import functools
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

Array: TypeAlias = Any  # a NumPy array on the host, a tensor on an accelerator

CPU = torch.device("cpu")
KNOWN = ("cuda", "mps", "meta")  # the device types whose operators we rely on
WITHOUT_FLOAT64 = ("mps",)
HALF_FLOATS = {torch.bfloat16, torch.float16}
SHORT_ROWS = 1 << 12  # Up to about here, a call's start-up cost matters more than its loop's pace.
SERIAL_ROWS = 1 << 15  # Past this, torch's own CPU ops start threads, which a busy machine stalls.
HOST_BLOCK = 1 << 17
DEVICE_BLOCK = 1 << 24


def on_host(device: torch.device) -> bool:
    return device == CPU


def block_size(device: torch.device) -> int:
    return HOST_BLOCK if device == CPU else DEVICE_BLOCK


def slices(count: int, size: int) -> list[slice]:
    """Consecutive slices of `size` that cover `count` items. The last may be shorter."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def even_slices(count: int, parts: int) -> list[slice]:
    """So many consecutive slices that cover `count` items, and differ by at most one."""
    return [slice(count * i // parts, count * (i + 1) // parts) for i in range(parts)]


def widest_float(device: torch.device) -> torch.dtype:
    return torch.float64 if device == CPU or device.type not in WITHOUT_FLOAT64 else torch.float32


def storing_device(device: torch.device) -> torch.device:
    """Where samples from `device` are checked and kept. An unknown device may lack an operator."""
    return device if device == CPU or device.type in KNOWN else CPU


def counting_device(device: torch.device) -> torch.device:
    """Where samples from `device` are counted: MPS lacks the float64 that sums need."""
    return CPU if device == CPU or device.type in WITHOUT_FLOAT64 else storing_device(device)


def move(tensor: Tensor, device: torch.device) -> Tensor:
    """`tensor` on `device`, rounded only where the device has no float64."""
    if tensor.device == device:
        return tensor
    return tensor.to(device, widest_float(device) if tensor.dtype == torch.float64 else None)


def upload(values: Sequence[int] | np.ndarray, like: Array) -> Array:
    """A few host values beside `like`. The copy does not wait for the device's queue to drain."""
    array = np.asarray(values)
    if isinstance(like, np.ndarray):
        return array
    return send(torch.from_numpy(array), like.device)


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy a host tensor. MPS must wait, or it could read the memory after it has been freed."""
    return tensor.to(device, non_blocking=device.type != "mps")


def download(array: Array) -> np.ndarray:
    return array if isinstance(array, np.ndarray) else array.cpu().numpy()


def numbers(*values: Array) -> list[Any]:
    """Several 0-d values of one dtype as Python numbers, with one wait for an accelerator."""
    if isinstance(values[0], Tensor):
        return torch.stack(values).tolist()
    return [value.item() for value in values]


def scalar(value: float, device: torch.device) -> Tensor:
    if device == CPU:
        return torch.from_numpy(np.array(value, np.float64))
    return torch.scalar_tensor(value, dtype=widest_float(device), device=device)


def to_array(tensor: Tensor) -> Array:
    """The tensor's values, with 16-bit floats widened to float32."""
    if tensor.dtype not in HALF_FLOATS:
        return tensor.numpy() if tensor.is_cpu else tensor
    if not tensor.is_cpu:
        return tensor.float()
    # Not through torch, which would start a team of threads inside each of ours.
    if tensor.dtype == torch.float16:
        return tensor.numpy().astype(np.float32)
    return (tensor.view(torch.int16).numpy().astype(np.int32) << 16).view(np.float32)


def to_tensor(array: Array) -> Tensor:
    return torch.from_numpy(array) if isinstance(array, np.ndarray) else array


def namespace(array: Array) -> Any:
    return torch if isinstance(array, Tensor) else np


def empty(shape: int | tuple[int, ...], dtype: torch.dtype, device: torch.device) -> Tensor:
    """An unwritten tensor. NumPy asks for huge pages, which are several times faster to fill."""
    if device == CPU and (shape if isinstance(shape, int) else np.prod(shape)) > HOST_BLOCK:
        return torch.from_numpy(np.empty(shape, f"i{dtype.itemsize}")).view(dtype)
    return torch.empty(shape, dtype=dtype, device=device)


@functools.cache
def keep_blocks_mapped() -> None:
    """Make glibc reuse the memory of a block's temporaries, by freeing one larger buffer.

    It keeps freed memory only up to twice the largest buffer that it has seen freed: see
    M_MMAP_THRESHOLD in mallopt(3). Below that, each block's temporaries go back to the system and
    are faulted in anew, which takes three times as long as the work on them.
    """
    np.empty(16 << 20, np.uint8)


def join(tensors: Sequence[Array]) -> Tensor:
    """A fresh tensor that holds the rows of these arrays of one dtype, end to end."""
    if isinstance(tensors[0], np.ndarray):
        return torch.from_numpy(np.concatenate(tensors))
    dtype = tensors[0].dtype
    if dtype in HALF_FLOATS:  # Autocast would convert them, and NumPy has no bfloat16.
        return join([tensor.view(torch.int16) for tensor in tensors]).view(dtype)
    if tensors[0].is_cpu and sum(map(Tensor.numel, tensors)) > SERIAL_ROWS:
        whole = empty((sum(map(len, tensors)), *tensors[0].shape[1:]), dtype, CPU)
        np.concatenate([tensor.numpy() for tensor in tensors], out=whole.numpy())
        return whole
    return torch.cat(list(tensors))


def copy(array: Array) -> Array:
    """A contiguous array's values. `clone` would keep a single element's odd stride."""
    if isinstance(array, np.ndarray):
        return array.copy()
    return array.clone() if 1 < array.numel() <= SERIAL_ROWS else join([array])


def take_rows(tensor: Tensor, rows: Array) -> Tensor:
    if not tensor.is_cpu:
        return tensor.index_select(0, rows)
    if tensor.dtype in HALF_FLOATS:
        return take_rows(tensor.view(torch.int16), rows).view(tensor.dtype)
    return torch.from_numpy(tensor.numpy().take(rows, 0))


def cast(array: Array, dtype: Any) -> Array:
    return array.to(dtype) if isinstance(array, Tensor) else array.astype(dtype, copy=False)


def contiguous(array: Array) -> Array:
    return array.contiguous() if isinstance(array, Tensor) else np.ascontiguousarray(array)


def flip(array: Array) -> Array:
    return array.flip(0) if isinstance(array, Tensor) else array[::-1]


def reverse(array: Array) -> Array:
    """`flip` as a copy, which a tensor can view."""
    return array.flip(0) if isinstance(array, Tensor) else array[::-1].copy()


def is_float(array: Array) -> bool:
    return array.is_floating_point() if isinstance(array, Tensor) else array.dtype.kind == "f"


def nonzero(mask: Array) -> Array:
    return mask.nonzero()[:, 0] if isinstance(mask, Tensor) else mask.nonzero()[0]


def greatest(array: Array) -> Array:
    """NaN if any value is. NumPy's `max` takes a microsecond longer to start than `argmax`."""
    return array.amax() if isinstance(array, Tensor) else array.item(array.argmax())


def least(array: Array) -> Array:
    return array.amin() if isinstance(array, Tensor) else array.item(array.argmin())


def divide(array: Array, divisor: Array) -> Array:
    """In float64, and correctly rounded: CUDA would multiply by a Python number's reciprocal."""
    if not isinstance(array, Tensor):
        return array / divisor
    if not isinstance(divisor, Tensor):
        divisor = array.new_full((), divisor, dtype=torch.float64)
    # Integers are converted within the division, which saves a pass over them.
    return (array.double() if array.is_floating_point() else array) / divisor.double()
