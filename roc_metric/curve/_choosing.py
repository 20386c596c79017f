"""What both kinds of curve need to pick points: finding a threshold, and the choice.

On an accelerator, a choice stays a tensor of indices from start to end, so that it never waits.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from .._backend.arrays import Array, least, to_array, to_tensor
from .._backend.conversion import Values
from .._stats.limits import as_numbers, beside, epsilon
from .._stats.lookup import as_result, as_threshold, where


def count_below(rising: Tensor, threshold: Values) -> Tensor:
    """How many of the `rising` scores fail `score >= threshold`, for each threshold."""
    wanted = as_numbers("threshold", threshold)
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
    return torch.searchsorted(scores, beside(near, scores))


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
    return [as_threshold(values[0], dtype), *map(as_result, values[1:])]
