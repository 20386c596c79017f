"""From whatever container the user has to a plain tensor of real numbers, or an array of text."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

Values: TypeAlias = Tensor | ArrayLike | Sequence[Tensor]

_USUAL_DTYPES = {torch.float32, torch.int64, torch.bool, torch.float64, torch.uint8}


def as_tensor(name: str, values: Any) -> Tensor:
    """`values` without rounding, autograd history or subclass. It may share the caller's memory."""
    if type(values) is not Tensor:
        if not isinstance(values, Tensor):
            return _from_array(name, as_array(name, values))
        values = _without_subclass(name, values)
    dtype = values.dtype
    if values.is_nested:
        raise TypeError(
            f"{name} is a nested tensor. Pass torch.cat({name}.unbind()), or pad it and mark the "
            "padding with ignore_index."
        )
    if dtype.is_complex or values.layout is not torch.strided:
        raise TypeError(
            f"{name} must be a dense tensor of real numbers, but got {dtype} with layout "
            f"{values.layout}. Convert it first."
        )
    if values.requires_grad:
        values = values.detach()
    if values.is_neg():
        values = values.resolve_neg()
    is_float8 = dtype not in _USUAL_DTYPES and dtype.itemsize == 1 and dtype.is_floating_point
    return values.float() if is_float8 else values


def _without_subclass(name: str, values: Tensor) -> Tensor:
    """A subclass such as MONAI's `MetaTensor` would carry its metadata into every checkpoint."""
    kind = type(values)
    if kind.__torch_dispatch__ is Tensor.__torch_dispatch__:
        with torch._C.DisableTorchFunctionSubclass():
            return Tensor.as_subclass(values.detach(), Tensor)
    if hasattr(values, "to_local"):
        raise TypeError(
            f"{name} is a DTensor. Pass {name}.to_local() if it is sharded by sample. If every "
            f"rank has all samples, pass {name}.full_tensor() and set sync_on_compute=False."
        )
    if hasattr(values, "get_mask"):
        raise _masked(name)
    if values.is_cpu and not values.is_nested:
        raise TypeError(f"{name} is a {kind.__name__}, which wraps a tensor. Pass that tensor.")
    return values  # Some accelerators' own tensors are wrappers.


def _masked(name: str) -> TypeError:
    return TypeError(
        f"{name} is masked, and its mask would be lost. Pass plain values, and mark the samples "
        "to leave out with ignore_index."
    )


def as_array(name: str, values: Any) -> np.ndarray | Tensor:
    """A container's items, as one array, or as one tensor if they are tensors."""
    if isinstance(values, np.ma.MaskedArray):
        raise _masked(name)
    try:
        if isinstance(values, list | tuple) and values and isinstance(values[0], Tensor):
            with torch.autocast("cpu", enabled=False):
                return torch.stack([as_tensor(name, item) for item in values])
        array = np.asarray(values)
        if array.dtype.kind == "U" and isinstance(values, list | tuple):
            array = np.array(values, object)  # A NaN among the strings has become "nan".
        elif array.dtype.kind == "O" and not is_text(array):  # pandas keeps bools and ints so.
            array = np.array(array.tolist())
            if array.dtype.kind == "O" and array.ndim:
                items = [math.nan if _is_missing(item) else item for item in array.flat]
                array = np.array(items).reshape(array.shape)
    except (ValueError, RuntimeError) as error:
        raise ValueError(
            f"{name} must be a tensor, an array or a list of equally shaped items, but could not "
            f"be read as one ({error}). Concatenate the items first."
        ) from error
    return array


def _is_missing(item: Any) -> bool:
    """Whether it is None or pandas' NA."""
    return item is None or type(item).__name__ == "NAType"


def is_text(array: np.ndarray | Tensor) -> bool:
    if isinstance(array, Tensor):
        return False
    if array.dtype.kind == "O":
        return any(isinstance(item, str) for item in array.flat)
    return array.dtype.kind in "UST"


def _from_array(name: str, array: np.ndarray | Tensor) -> Tensor:
    if isinstance(array, Tensor):
        return array
    if array.dtype.kind not in "biuf" or array.dtype.itemsize > 8:
        raise TypeError(
            f"{name} must hold real numbers of at most 64 bits, but got values of dtype "
            f"{array.dtype}. Convert them to numbers first."
        )
    # torch refuses negative strides and foreign byte order, and warns of read-only memory.
    if min(array.strides, default=0) < 0:
        array = array.copy()
    flags = array.flags
    if not (flags.carray and array.dtype.isnative):
        array = np.require(array, array.dtype.newbyteorder("="), ["C", "W", "A"])
    return torch.from_numpy(array)
