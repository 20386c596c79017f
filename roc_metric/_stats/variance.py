"""The variance of an AUROC, or of a difference of two, from sums of placements.

A sample's *placement* is the share of the other class that ranks above it, with ties as halves.
Placements are kept as whole numbers of half samples, so their sums are exact in any order. For a
difference, each sample's placement under one model is subtracted from that under the other.
"""

from fractions import Fraction
from typing import NamedTuple

import numpy as np


class Variance(NamedTuple):
    value: float
    dof: float  # the degrees of freedom of `value`, by Welch and Satterthwaite's formula
    units: tuple[int, int]  # how many independent samples or groups hold positives, and negatives


class ClassSums(NamedTuple):
    """One class's number of samples, the sum of their placements, and that of their squares."""

    size: int
    total: int
    squares: int


def check_units(units: tuple[int, int], grouped: bool) -> None:
    """Refuse samples in which a class has no second unit to differ from the first."""
    if min(units) >= 2:
        return
    if grouped:
        raise ValueError(
            "An interval needs at least two groups that hold a positive and two that hold a "
            f"negative, but got {units[0]} and {units[1]}. Each independent unit, such as a "
            "patient, needs its own id in groups."
        )
    raise ValueError(
        f"An interval needs at least two samples of each class, but got {units[0]} positive and "
        f"{units[1]} negative. Evaluate more samples."
    )


def delong(positives: ClassSums, negatives: ClassSums) -> Variance:
    """For independent samples (DeLong, DeLong and Clarke-Pearson 1988, Biometrics 44:837)."""
    units = positives.size, negatives.size
    check_units(units, grouped=False)
    parts = [
        Fraction(size * squares - total * total, size * size * (size - 1) * (2 * other) ** 2)
        for (size, total, squares), other in zip((positives, negatives), units[::-1], strict=True)
    ]
    return Variance(float(sum(parts)), _welch(list(map(float, parts)), units), units)


def obuchowski(sizes: np.ndarray, totals: np.ndarray) -> Variance:
    """For independent groups of samples (Obuchowski 1997, Biometrics 53:567).

    `sizes` and `totals` are int64 with shape (groups, 2): the number of a group's negatives and
    positives, and the sums of their placements. Groups without samples count for nothing.
    """
    present = np.flatnonzero(sizes[:, 0] + sizes[:, 1])
    by_class = [(sizes[present, label], totals[present, label]) for label in (1, 0)]
    units = int(np.count_nonzero(sizes[:, 1])), int(np.count_nonzero(sizes[:, 0]))
    check_units(units, grouped=True)
    twice_pairs = 2.0 * by_class[0][0].sum() * by_class[1][0].sum()
    # A positive's placement falls as the AUROC rises, and a negative's rises.
    a, b = (
        sign * _centred(*sums) / twice_pairs for sign, sums in zip((-1, 1), by_class, strict=True)
    )

    groups = len(present)
    joint = groups / (groups - 1)
    factors = [count / (count - 1) for count in units]
    squares = [float(np.square(values).sum()) for values in (a, b)]
    parts = [factor * square for factor, square in zip(factors, squares, strict=True)]
    # Obuchowski's formula, regrouped into terms that cannot be negative.
    value = joint * float(np.square(a + b).sum())
    value += sum((factor - joint) * square for factor, square in zip(factors, squares, strict=True))
    if value < 1e-24 * sum(parts):  # The classes' deviations cancel, up to rounding.
        value = 0.0
    return Variance(value, min(_welch(parts, units), groups - 1), units)


def _centred(sizes: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Each group's sum of placements minus their mean. The whole part is taken off exactly."""
    size = int(sizes.sum())
    whole, rest = divmod(int(totals.sum()), size)
    return (totals - whole * sizes) - sizes * (rest / size)


def _welch(parts: list[float], units: tuple[int, int]) -> float:
    total = sum(parts)
    if not total:
        return sum(units) - 2
    return 1 / sum((part / total) ** 2 / (n - 1) for part, n in zip(parts, units, strict=True))
