"""The equal error rate, read off the one step on which the curve reaches FPR = 1 - TPR."""

from collections.abc import Sequence
from typing import Any

from .._backend.arrays import divide
from .._kernel.steps import Steps
from . import rates
from .lookup import where
from .reading import Reading, or_one
from .statistic import StepStatistic


class EqualErrorRate(StepStatistic):
    name = "eer"
    higher_is_better = False
    _subject = "the equal error rate is"

    def _part(self, steps: Steps) -> Any:
        """The rate, or NaN if the curve gets there only after this block."""
        points, (positives, negatives) = steps.points, steps.totals
        both = steps.rate(steps.tp, positives)
        both += steps.rate(steps.fp, negatives)
        at = points.row(points.sum(both < 1))
        counts = steps.fp_before(at), steps.fp[at], steps.tp_before()[at], steps.tp[at]
        totals = negatives, negatives, positives, positives
        x0, x1, y0, y1 = (
            divide(points.each(count), or_one(total))
            for count, total in zip(counts, totals, strict=True)
        )
        while_level = (x0 + y0 >= 1) | (y0 == y1)
        return where(while_level, 1 - y0, rates.crossing(x0, x1, y0, y1))

    def _join(self, parts: Sequence[Any], positives: Any, negatives: Any) -> Reading:
        value = next((part for part in parts[:-1] if part == part), parts[-1])
        return Reading(value, positives, negatives)


EQUAL_ERROR_RATE = EqualErrorRate()
