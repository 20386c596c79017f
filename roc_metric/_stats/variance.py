"""An AUROC and its variance, from the sums of placements that `delong` gives.

For the difference of two AUROCs, each sample's placement under one model is subtracted from that
under the other. The sums are whole numbers, so they are exact in any order.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .confidence import Estimate, Prior

ROUNDING = 1e-28  # A smaller variance is what rounding has left of none.


class NotCoveredError(ValueError):
    """The samples are valid, but of a kind for which a method gives no interval."""


class ClassSums(NamedTuple):
    """One class's number of samples, the sum of their placements, and that of their squares."""

    size: int = 0
    total: int = 0
    squares: int = 0


class Sums(NamedTuple):
    """The sums of independent samples."""

    positives: ClassSums = ClassSums()
    negatives: ClassSums = ClassSums()

    def class_sizes(self) -> tuple[int, int]:
        return self.positives.size, self.negatives.size

    def area(self) -> float:
        return self.negatives.total / (2 * self.positives.size * self.negatives.size)

    def estimate(self) -> Estimate:
        """With DeLong, DeLong and Clarke-Pearson's variance (1988, Biometrics 44:837)."""
        units = self.class_sizes()
        check_units(units, grouped=False)
        (a, b), (c, d) = (
            (size * squares - total * total, size * size * (size - 1) * (2 * other) ** 2)
            for (size, total, squares), other in zip(self, units[::-1], strict=True)
        )
        # Python divides whole numbers of any size with one rounding.
        variance, dof = (a * d + c * b) / (b * d), welch([a / b, c / d], units)
        return Estimate(self.area(), variance, dof, Prior.of_area(*units))


class GroupSums(NamedTuple):
    """The sums of independent groups, as int64 with a row for each label and a column per group."""

    sizes: np.ndarray
    totals: np.ndarray

    def class_sizes(self) -> tuple[int, int]:
        negatives, positives = self.sizes.sum(1).tolist()
        return positives, negatives

    def area(self) -> float:
        positives, negatives = self.class_sizes()
        return int(self.totals[0].sum()) / (2 * positives * negatives)

    def estimate(self) -> Estimate:
        """Groups without samples count for nothing."""
        units = int(np.count_nonzero(self.sizes[1])), int(np.count_nonzero(self.sizes[0]))
        check_units(units, grouped=True)
        present = np.flatnonzero(self.sizes[0] + self.sizes[1])
        positives, negatives = self.class_sizes()
        b, a = (
            _centred(sizes.take(present), totals.take(present)) / (2 * positives * negatives)
            for sizes, totals in zip(*self, strict=True)
        )
        # A positive's placement falls as the AUROC rises.
        return clustered(self.area(), -a, b, units)


def total(terms: np.ndarray) -> Any:
    """The sum along the last dimension, in which the order of the terms does not show."""
    return np.sort(terms).sum(-1)


def clustered(value: float, a: np.ndarray, b: np.ndarray, units: Sequence[float]) -> Estimate:
    """An area with its variance, from the influence of each unit's positives and negatives."""
    *squares, of_both = total(np.square([a, b, a + b])).tolist()
    return of_squares(value, squares, of_both, units, len(a))


def of_squares(
    value: float, squares: Sequence[float], of_both: float, units: Sequence[float], count: float
) -> Estimate:
    """Obuchowski's variance (1997, Biometrics 53:567), which is DeLong's for single samples.

    Of `count` units, so many `units` hold positives and negatives. Weights make those fewer.
    """
    units = [max(n, 2) for n in units]
    joint, factors = count / (count - 1), [n / (n - 1) for n in units]
    parts = [factor * square for factor, square in zip(factors, squares, strict=True)]
    # The paper's formula, regrouped into terms that cannot be negative.
    variance = joint * of_both + sum((f - joint) * s for f, s in zip(factors, squares, strict=True))
    if variance < 1e-24 * sum(parts) + ROUNDING:  # The influences cancel, up to rounding.
        variance = 0.0
    return Estimate(value, variance, min(welch(parts, units), count - 1), Prior.of_area(*units))


def check_units(units: tuple[int, int], grouped: bool) -> None:
    """Refuse samples in which a class has no second unit to differ from the first."""
    if min(units) >= 2:
        return
    if grouped:
        raise NotCoveredError(
            "An interval needs at least two groups that hold a positive and two that hold a "
            f"negative, but got {units[0]} and {units[1]}. Each independent unit, such as a "
            "patient, needs its own id in groups."
        )
    raise NotCoveredError(
        f"An interval needs at least two samples of each class, but got {units[0]} positive and "
        f"{units[1]} negative. Evaluate more samples."
    )


def _centred(sizes: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Each group's sum of placements minus their mean. The whole part is taken off exactly."""
    size = int(sizes.sum())
    whole, rest = divmod(int(totals.sum()), size)
    return (totals - whole * sizes) - sizes * (rest / size)


def welch(parts: list[float], units: Sequence[float]) -> float:
    """The degrees of freedom of a sum of two variances, by Welch and Satterthwaite's formula."""
    if not (both := sum(parts)):
        return sum(units) - 2
    return 1 / sum((part / both) ** 2 / (n - 1) for part, n in zip(parts, units, strict=True))
