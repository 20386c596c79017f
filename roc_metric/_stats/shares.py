"""Means over the positives, of a share from 0 to 1 that each earns by its place on the curve."""

from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import Any

from .._backend import arrays, sums
from .._backend.arrays import Array, is_float, nonzero
from .._kernel.steps import Steps
from . import rates
from .lookup import where
from .reading import Reading, or_one
from .statistic import StepStatistic


class MeanShare(StepStatistic):
    def _shares(self, steps: Steps) -> Array:
        """What a positive earns on each step."""
        raise NotImplementedError

    def _part(self, steps: Steps) -> list[Any]:
        """The sum of the shares: a float, or two `limbs` if the counts are integers."""
        added, shares = steps.tp - steps.tp_before(), self._shares(steps)
        if is_float(added):
            return [steps.points.dot(added, shares)]
        bound = steps.positives << sums.LIMB_BITS
        return [steps.points.dot(added, limb, bound) for limb in sums.limbs(shares)]

    def _join(self, parts: Sequence[list[Any]], positives: Any, negatives: Any) -> Reading:
        totals = [reduce(add, terms) for terms in zip(*parts, strict=True)]
        total = sums.from_limbs(*totals) if totals[1:] else totals[0]
        value = arrays.divide(total, or_one(positives))
        return Reading(where(value > 1, 1.0, value), positives, negatives)


class AveragePrecision(MeanShare):
    """Each positive earns the precision at its own score."""

    name = "ap"
    needs_negatives = False
    _subject = "recall and average precision are"

    def _shares(self, steps: Steps) -> Array:
        return steps.precision()


class LogArea(MeanShare):
    """Each positive earns the part of a logarithmic range of FPRs at which it is flagged."""

    name = "log_auc"
    _subject = "the ROC curve and its area are"

    def __init__(self, fpr_range: tuple[float, float]) -> None:
        self.extent = rates.check_log_extent(fpr_range)

    def _shares(self, steps: Steps) -> Array:
        points, negatives = steps.points, steps.negatives
        shares = steps.rate(steps.fp, negatives)
        # Only the steps up to the first that ends past the extent earn anything.
        at = points.leading(points.sum(shares <= self.extent.high) + 1)
        end, before = shares[at], steps.fp_before(at)
        earned = rates.log_share(end, self.extent)
        if len(tied := nonzero((before != steps.fp[at]) & (steps.tp[at] != steps.tp_before()[at]))):
            start = end[tied] * arrays.divide(before[tied], steps.fp[at][tied])
            earned[tied] = rates.log_share_of_step(start, end[tied], self.extent)
        shares *= 0
        shares[at] = earned
        return shares


AVERAGE_PRECISION = AveragePrecision()
