"""Sums that do not overflow, and whose order does not show in the result."""

import math
import operator
from functools import reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor

from . import arrays
from .arrays import Array, cast, is_float, namespace, to_tensor

LIMB_BITS = 30


def sum_dtype(values: Array) -> Any:
    xp = namespace(values)
    return xp.float64 if is_float(values) else xp.int64


def running_sum(values: Array) -> Array:
    """0, then the cumulative sums. On an accelerator, only those of integers are repeatable."""
    if isinstance(values, Tensor):
        totals = values.new_empty(len(values) + 1, dtype=sum_dtype(values))
        totals[:1].zero_()
        torch.cumsum(values, 0, dtype=totals.dtype, out=totals[1:])
        return totals
    sums = np.empty(len(values) + 1, sum_dtype(values))
    sums[0] = 0
    sums[1:] = values
    # On long arrays NumPy's loop holds the GIL, and on float64 it may warn of an overflow.
    if len(values) <= arrays.SHORT_ROWS and values.dtype != np.float64:
        np.add.accumulate(sums, out=sums)
    else:
        to_tensor(sums).cumsum_(0)
    return sums


def limbs(shares: Array, bits: int = LIMB_BITS) -> tuple[Array, Array]:
    """Integers with `shares = (high + low / 2**bits) / 2**bits`, rounded down, from 0 to below 2.

    Integers have the same sum in any order, on any device and over any number of ranks.
    """
    xp = namespace(shares)
    if 2 * bits < 63:
        whole = cast(shares * 2.0 ** (2 * bits), xp.int64)
        high = whole >> bits
        whole &= (1 << bits) - 1
        return high, whole
    scaled = shares * 2.0**bits
    high = cast(scaled, xp.int64)
    scaled -= high
    scaled *= 2.0**bits
    return high, cast(scaled, xp.int64)


def from_limbs(high: Array, low: Array, bits: int = LIMB_BITS) -> Array:
    """The float that sums of `limbs` stand for."""
    if isinstance(low, Tensor):
        low = low.double()
    return (high + low * 2.0**-bits) * 2.0**-bits


def dot(*factors: Array) -> Any:
    """The sum of the factors' elementwise product, as a Python number."""
    if isinstance(factors[0], Tensor):
        return reduce(operator.mul, factors).sum().item()
    if len(factors) == 2 and len(factors[0]) <= arrays.SHORT_ROWS:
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
