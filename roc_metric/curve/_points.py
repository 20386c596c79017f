"""What both kinds of curve need to pick points: reading limits and thresholds, and the choice.

A choice stays a tensor of indices from start to end, so that it never waits for an accelerator.
"""

import math
from collections.abc import Sequence
from numbers import Real

import numpy as np
import torch
from torch import Tensor

from .._backend.arrays import CPU, Array, cast, namespace, to_array, to_tensor
from .._backend.conversion import Values, as_tensor
from .._options import check_number


def _numbers(name: str, values: Values) -> Tensor:
    """One number or a flat sequence of them, as floats on the host."""
    if isinstance(values, Real) and not isinstance(values, bool | np.generic):
        return torch.scalar_tensor(float(values), dtype=torch.float64, device=CPU)
    numbers = as_tensor(name, values).cpu()
    if numbers.dtype == torch.bool:
        raise TypeError(f"{name} must be a number or a sequence of numbers, but got {values!r}.")
    if numbers.ndim > 1:
        raise ValueError(
            f"{name} must be a number or a flat sequence of numbers, but got shape "
            f"{tuple(numbers.shape)}. Flatten it."
        )
    return numbers if numbers.is_floating_point() else numbers.double()


def _beside(numbers: Tensor, like: Tensor) -> Tensor:
    """`numbers` with the dtype and device of `like`. Unlike an upload, a fill does not block."""
    return numbers.to(like).contiguous() if numbers.ndim else like.new_full((), numbers.item())


def read_limits(name: str, values: Values, rates: Tensor, *, upper: bool) -> Tensor:
    """Upper or lower limits on `rates`, each loosened by its own rounding.

    `1 - 0.9` is less than 0.1 by a rounding error of 0.9's size, so the slack is absolute. It
    shrinks for limits that are themselves that small, and the limits 0 and 1 are exact.
    """
    numbers = _numbers(name, values)
    limits = numbers.double().numpy()
    for limit in (limits.min(), limits.max()) if limits.size else ():
        check_number(name, limit, "[]")
    rounding = max(torch.finfo(numbers.dtype).eps, torch.finfo(rates.dtype).eps) + 2**-50
    slack = np.minimum(limits / 256, rounding) * (limits < 1)
    return _beside(torch.from_numpy(np.asarray(limits + slack if upper else limits - slack)), rates)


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


def first_least(values: Array, slack: Array | float) -> Tensor:
    """The index of the first value that is within `slack` of the least."""
    is_least = values <= values.min() + slack
    index = cast(is_least, namespace(values).uint8).argmax()
    return torch.as_tensor(index, device=values.device)


def take(column: Tensor, index: Tensor) -> Tensor:
    """A copy of `column[index]`, where an index out of range stands for the nearer end."""
    return column.take(index.clamp(0, len(column) - 1))


def point(values: Sequence[Tensor], found: Tensor) -> list[Tensor]:
    """A threshold and its two rates, all NaN where not `found`."""
    missing = ~found
    threshold, *rates = (value.masked_fill(missing, math.nan) for value in values)
    # NumPy leaves `array >= tensor` to the tensor, which refuses it, unless its priority is lower.
    threshold.__array_priority__ = -1
    return [threshold, *rates]
