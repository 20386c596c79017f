"""Reading the limits and thresholds that users give, with room for their rounding."""

from numbers import Real
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._backend.arrays import CPU, Array
from .._backend.conversion import Values, as_tensor
from .._options import check_number
from .lookup import as_result, where


def as_numbers(name: str, values: Values) -> Tensor:
    """One number or a flat sequence of them, as floats on the host."""
    if isinstance(values, Real) and not isinstance(values, bool | np.generic):
        return torch.scalar_tensor(float(values), dtype=torch.float64, device=CPU)
    if isinstance(values, tuple) and hasattr(values, "threshold"):
        raise TypeError(
            f"{name} must be a number or a sequence of numbers, but got a whole "
            f"{type(values).__name__}. Pass one of its fields, such as point.threshold."
        )
    numbers = as_tensor(name, values).cpu()
    if numbers.dtype == torch.bool:
        raise TypeError(f"{name} must be a number or a sequence of numbers, but got {values!r}.")
    if numbers.ndim > 1:
        raise ValueError(
            f"{name} must be a number or a flat sequence of numbers, but got shape "
            f"{tuple(numbers.shape)}. Flatten it."
        )
    return numbers if numbers.is_floating_point() else numbers.double()


def beside(numbers: Any, like: Array) -> Array:
    """`numbers` with the dtype and device of `like`. Unlike an upload, a fill does not block."""
    if isinstance(like, np.ndarray):
        return np.asarray(numbers, like.dtype)
    numbers = numbers if isinstance(numbers, Tensor) else as_result(np.asarray(numbers))
    return numbers.to(like).contiguous() if numbers.ndim else like.new_full((), numbers.item())


def epsilon(rates: Array) -> float:
    """The relative rounding of float32 or float64 values."""
    return 2.0**-52 if rates.itemsize == 8 else 2.0**-23


def read_limits(name: str, values: Values, rates: Array, *, upper: bool) -> Array:
    """Upper or lower limits on `rates`, each loosened by its own rounding.

    `1 - 0.9` is less than 0.1 by a rounding error of 0.9's size, so the slack is absolute. It
    shrinks for limits that are themselves that small, and the limits 0 and 1 are exact.
    """
    numbers: Any = values
    rounding = epsilon(rates)
    if not isinstance(values, float | int):
        numbers = as_numbers(name, values)
        rounding = max(rounding, torch.finfo(numbers.dtype).eps)
    if getattr(numbers, "ndim", 0):
        limits = numbers.double().numpy()
        for limit in (limits.min(), limits.max()) if limits.size else ():
            check_number(name, limit, "[]")
    else:
        limits = check_number(name, numbers, "[]")
    rounding += 2**-50
    slack = where(limits < 256 * rounding, limits / 256, rounding) * (limits < 1)
    return beside(limits + slack if upper else limits - slack, rates)
