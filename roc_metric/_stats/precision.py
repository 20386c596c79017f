"""Average precision: the precision at each threshold, weighted by the positives that it adds."""

from typing import Any, NamedTuple

from .._backend import arrays, sums
from .._backend.arrays import is_float
from .._kernel.counts import Block, Counts
from .._kernel.segments import Whole
from .._kernel.table import Table
from .points import precision
from .reading import Reading, or_one
from .statistic import BlockStatistic
from .undefined import check_weight_total


class _Steps(NamedTuple):
    """A block's sum of precision times added positives, and its counts at the last threshold.

    The sum is in two `limbs` if the counts are integers, and in `high` alone if not.
    """

    high: Any
    low: Any
    positives: Any
    negatives: Any


def _steps(counts: Counts) -> _Steps:
    tp, fp, _, points = counts
    added, positives, negatives = tp[1:] - points.previous(tp), points.last(tp), points.last(fp)
    if is_float(tp):
        if isinstance(points, Whole):
            check_weight_total(positives + negatives)
        return _Steps(points.dot(added, precision(tp[1:], fp[1:])), 0, positives, negatives)
    # Where nothing is predicted positive, nothing is added either.
    limbs = sums.limbs(arrays.divide(tp[1:], or_one(tp[1:] + fp[1:])))
    high, low = (points.dot(added, limb, positives << sums.LIMB_BITS) for limb in limbs)
    return _Steps(high, low, positives, negatives)


class AveragePrecision(BlockStatistic):
    name = "ap"
    needs_negatives = False
    _subject = "recall and average precision are"

    def _of_block(self, block: Block) -> Reading:
        """Its number of negatives leaves out those below the last positive."""
        high, low, positives, negatives = _steps(block.counts_at_positives())
        total = high if is_float(high) else sums.from_limbs(high, low)
        value = arrays.divide(total, or_one(positives))
        return Reading(value.clip(max=1), positives, negatives)

    def _of_table(self, table: Table) -> Reading:
        blocks = table.scan(_steps, lambda block: block.counts_at_positives())
        exact = [block for block in blocks if isinstance(block.high, int)]
        total = sums.from_limbs(sum(b.high for b in exact), sum(b.low for b in exact))
        total += sum(block.high for block in blocks if isinstance(block.high, float))
        positives, negatives = blocks[-1][2:] if blocks else (0, 0)
        return Reading(min(total / or_one(positives), 1), positives, negatives)


AVERAGE_PRECISION = AveragePrecision()
