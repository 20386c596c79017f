"""An AUROC and its variance, from the sums of placements that `delong` gives.

For the difference of two AUROCs, each sample's placement under one model is subtracted from that
under the other. The sums are whole numbers, so they are exact in any order.
"""

from typing import NamedTuple

import numpy as np


class NotCoveredError(ValueError):
    """The samples are valid, but of a kind for which a method gives no interval."""


class Variance(NamedTuple):
    value: float
    dof: float  # the degrees of freedom of `value`, by Welch and Satterthwaite's formula
    units: tuple[int, int]  # how many independent samples or groups hold positives, and negatives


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

    def variance(self) -> Variance:
        """DeLong, DeLong and Clarke-Pearson's (1988, Biometrics 44:837)."""
        units = self.class_sizes()
        check_units(units, grouped=False)
        (a, b), (c, d) = (
            (size * squares - total * total, size * size * (size - 1) * (2 * other) ** 2)
            for (size, total, squares), other in zip(self, units[::-1], strict=True)
        )
        # Python divides whole numbers of any size with one rounding.
        return Variance((a * d + c * b) / (b * d), _welch([a / b, c / d], units), units)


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

    def variance(self) -> Variance:
        """Obuchowski's (1997, Biometrics 53:567). Groups without samples count for nothing."""
        units = int(np.count_nonzero(self.sizes[1])), int(np.count_nonzero(self.sizes[0]))
        check_units(units, grouped=True)
        present = np.flatnonzero(self.sizes[0] + self.sizes[1])
        positives, negatives = self.class_sizes()
        b, a = (
            _centred(sizes.take(present), totals.take(present)) / (2 * positives * negatives)
            for sizes, totals in zip(*self, strict=True)
        )
        a *= -1  # A positive's placement falls as the AUROC rises.

        joint = len(present) / (len(present) - 1)
        factors = [count / (count - 1) for count in units]
        squares = [float(np.square(deviations).sum()) for deviations in (a, b)]
        parts = [factor * square for factor, square in zip(factors, squares, strict=True)]
        # Obuchowski's formula, regrouped into terms that cannot be negative.
        value = joint * float(np.square(a + b).sum())
        value += (factors[0] - joint) * squares[0] + (factors[1] - joint) * squares[1]
        if value < 1e-24 * sum(parts):  # The classes' deviations cancel, up to rounding.
            value = 0.0
        return Variance(value, min(_welch(parts, units), len(present) - 1), units)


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


def _welch(parts: list[float], units: tuple[int, int]) -> float:
    total = sum(parts)
    if not total:
        return sum(units) - 2
    return 1 / ((parts[0] / total) ** 2 / (units[0] - 1) + (parts[1] / total) ** 2 / (units[1] - 1))
