"""What both kinds of curve need to pick points: reading limits and thresholds, and the choice.

On an accelerator, a choice stays a tensor of indices from start to end, so that it never waits.
"""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._backend.arrays import CPU, Array, least, to_array, to_tensor
from .._backend.conversion import Values, as_tensor
from .._options import check_number
from .._stats.lookup import as_result, where


def _numbers(name: str, values: Values) -> Tensor:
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


def _beside(numbers: Any, like: Array) -> Array:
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
        numbers = _numbers(name, values)
        rounding = max(rounding, torch.finfo(numbers.dtype).eps)
    if getattr(numbers, "ndim", 0):
        limits = numbers.double().numpy()
        for limit in (limits.min(), limits.max()) if limits.size else ():
            check_number(name, limit, "[]")
    else:
        limits = check_number(name, numbers, "[]")
    rounding += 2**-50
    slack = where(limits < 256 * rounding, limits / 256, rounding) * (limits < 1)
    return _beside(limits + slack if upper else limits - slack, rates)


def count_below(rising: Tensor, threshold: Values) -> Tensor:
    """How many of the `rising` scores fail `score >= threshold`, for each threshold."""
    wanted = _numbers("threshold", threshold)
    if wanted.isnan().any():
        raise ValueError(
            "threshold is NaN, as it is where a curve has no point within a limit. Pass a score."
        )
    scores = to_tensor(to_array(rising))  # Half precision becomes float32.
    first = threshold[0] if isinstance(threshold, Sequence) and threshold else threshold
    near = wanted.to(rising.dtype)
    # As in `preds >= 0.7`, a Python float is rounded like the scores. Typed values are exact.
    if hasattr(first, "dtype"):
        near = near.where(near.double() >= wanted, near.nextafter(torch.full_like(near, math.inf)))
    return torch.searchsorted(scores, _beside(near, scores))


def first_least(values: Array, size: float) -> Array:
    """The index of the first value that equals the least, but for the rounding of their rates.

    The rounding is that of a number as large as `abs(size + least)`.
    """
    lowest = least(values)
    is_least = values <= lowest + 4 * epsilon(values) * abs(size + lowest)
    return (is_least if isinstance(is_least, np.ndarray) else is_least.byte()).argmax()


def point(values: Sequence[Array], found: Array, dtype: torch.dtype) -> list[Tensor]:
    """A threshold of this `dtype` and its two rates, all NaN where not `found`."""
    if found is not np.True_:
        values = [where(found, value, value * math.nan) for value in values]
    threshold, *rates = map(as_result, values)
    if threshold.dtype != dtype:  # Half precision was read as float32.
        threshold = threshold.to(dtype)
    # NumPy leaves `array >= tensor` to the tensor, which refuses it, unless its priority is lower.
    threshold.__array_priority__ = -1
    return [threshold, *rates]
