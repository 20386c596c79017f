"""A number for each curve, and averages over the curves."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._backend import sums
from .undefined import check_weight_total


class Reading(NamedTuple):
    """A curve's value and class sizes: Python numbers for one curve, and arrays for several.

    Where a class is missing, the value is arbitrary.
    """

    value: Any
    positives: Any
    negatives: Any


def or_one(divisor: Any) -> Any:
    """1 in place of 0, for a number or an array."""
    return divisor + (divisor == 0)


def as_rows(readings: Sequence[Any], kind: Any = Reading) -> np.ndarray:
    """A row for each field of this `kind` of reading, and a column for each curve."""
    parts = [np.empty((len(kind._fields), 0))]
    for reading in readings:
        if isinstance(reading.value, Tensor):
            parts.append(torch.stack([field.double() for field in reading]).cpu().numpy())
        else:
            parts.append(np.array(reading, np.float64).reshape(len(reading), -1))
    rows = np.concatenate(parts, 1)
    with np.errstate(over="ignore"):
        check_weight_total(rows[1:3].sum(0).max(initial=0))
    return rows


class Mean(NamedTuple):
    """Part of a weighted mean. With whole weights, no order of the parts shows in the result."""

    total: Fraction = Fraction(0)
    weight: Fraction = Fraction(0)

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray) -> "Mean":
        """For values from 0 to 1."""
        weight = weights.sum().item()
        check_weight_total(weight)
        if weight > 2**53 or (np.floor(weights) != weights).any():
            return cls(
                Fraction(sums.dot(values, weights / weight)) * Fraction(weight), Fraction(weight)
            )
        counts, bits = weights.astype(np.int64), sums.LIMB_BITS
        high, low = (
            sums.exact_dot(counts, v, bound=int(weight) << bits) for v in sums.limbs(values)
        )
        return cls(Fraction((high << bits) + low, 1 << 2 * bits), Fraction(weight))


def mean(parts: Sequence[Mean]) -> float:
    """NaN where there is nothing to average."""
    weight = sum(part.weight for part in parts)
    return min(float(sum(part.total for part in parts) / weight), 1) if weight else math.nan


def average_of(values: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The mean of any values. Only those of a user's statistic can lie outside [0, 1]."""
    weights = np.ones_like(values) if weights is None else weights
    if ((values >= 0) & (values <= 1)).all():
        return mean([Mean.of(values, weights)])
    return float(np.average(values, weights=weights))
