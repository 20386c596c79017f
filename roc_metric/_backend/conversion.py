"""From whatever container the user has to a tensor of real numbers."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

Values: TypeAlias = Tensor | ArrayLike | Sequence[Tensor]


def as_tensor(name: str, values: Any) -> Tensor:
    """`values` without rounding or autograd history. It may share the caller's memory."""
    if not isinstance(values, Tensor):
        return _from_container(name, values)
    dtype = values.dtype
    if dtype.is_complex or values.layout is not torch.strided:
        raise TypeError(
            f"{name} must be a dense tensor of real numbers, but got {dtype} with layout "
            f"{values.layout}. Convert it first."
        )
    if values.requires_grad:
        values = values.detach()
    is_float8 = dtype.itemsize == 1 and dtype.is_floating_point
    return values.float() if is_float8 else values


def _from_container(name: str, values: Any) -> Tensor:
    if isinstance(values, np.ma.MaskedArray):
        raise TypeError(
            f"{name} is a masked array, whose mask would be lost. Pass a plain array, and mark "
            "the samples to leave out with ignore_index."
        )
    try:
        if isinstance(values, list | tuple) and values and isinstance(values[0], Tensor):
            with torch.autocast("cpu", enabled=False):
                return as_tensor(name, torch.stack(values))
        array = np.asarray(values)
    except (ValueError, RuntimeError) as error:
        raise ValueError(
            f"{name} must be a tensor, an array or a list of equally shaped items, but could not "
            f"be read as one ({error}). Concatenate the items first."
        ) from error
    if array.dtype.kind not in "biuf" or array.dtype.itemsize > 8:
        raise TypeError(
            f"{name} must hold real numbers of at most 64 bits, but got a "
            f"{type(values).__name__} of dtype {array.dtype}. Convert it to numbers first."
        )
    # torch refuses negative strides and foreign byte order, and warns of read-only memory.
    if min(array.strides, default=0) < 0:
        array = array.copy()
    return torch.from_numpy(np.require(array, array.dtype.newbyteorder("="), ["C", "W", "A"]))
