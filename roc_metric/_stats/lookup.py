"""Finding points on a curve, in the same words for NumPy arrays and for tensors.

One curve on the host is read through NumPy, where a look-up takes a tenth of torch's time. On an
accelerator, indices stay tensors, so nothing here waits. A 2-d tensor holds a curve in each row.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._backend.arrays import Array

_BOOLS, _NUMPY = (np.bool_, bool), (np.generic, np.ndarray)


def search(rising: Array, values: Any, right: bool = False) -> Array:
    """`searchsorted` of the same number, or flat `values`, in every curve."""
    if isinstance(rising, np.ndarray):
        return rising.searchsorted(values, "right" if right else "left")
    if rising.ndim == 1:
        return torch.searchsorted(rising, values, right=right)
    if not isinstance(values, Tensor):
        values = rising.new_full((), values)
    each = values.reshape(-1).expand(len(rising), -1).contiguous()
    return torch.searchsorted(rising, each, right=right).view(len(rising), *values.shape)


def take(field: Array, index: Array) -> Array:
    """A copy of each curve's values at `index`. One out of range stands for the nearer end."""
    if isinstance(field, np.ndarray):
        return field.take(index, None, None, "clip")
    index = index.clamp(0, field.shape[-1] - 1)
    if field.ndim == 1:  # MPS has no `take`.
        return field.gather(0, index.reshape(-1)).view(index.shape)
    return field.gather(1, index) if index.ndim == 2 else field.gather(1, index[:, None])[:, 0]


def where(condition: Any, chosen: Any, other: Any) -> Array:
    """`where`, which for one condition on the host is a plain choice."""
    if isinstance(condition, np.ndarray):
        return np.where(condition, chosen, other)
    if isinstance(condition, _BOOLS):
        return chosen if condition else other
    return torch.where(condition, chosen, other)


def larger(a: Any, b: Any) -> Array:
    return where(a < b, b, a)


def as_threshold(value: Array, dtype: torch.dtype) -> Tensor:
    """A tensor of this `dtype` that NumPy scores can be compared with."""
    threshold = as_result(value)
    if threshold.dtype != dtype:  # Half precision is read as float32.
        threshold = threshold.to(dtype)
    # NumPy leaves `array >= tensor` to the tensor, which refuses it, unless its priority is lower.
    threshold.__array_priority__ = -1
    return threshold


def as_result(value: Array) -> Tensor:
    """A tensor, also of a NumPy scalar."""
    if isinstance(value, _NUMPY):
        return torch.from_numpy(np.asarray(value))
    return value
