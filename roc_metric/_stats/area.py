"""Areas under the ROC curve, in exact arithmetic up to one last rounding.

An area is a count of pairs: a positive above a negative counts 1, and a tie 1/2. Each block gives
its positives, its negatives and its own pairs, and two neighbours combine with one cross term.
Threads and ranks combine in the same way.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import reduce
from typing import Any, NamedTuple, TypeAlias

from torch import Tensor

from .._backend import arrays
from .._backend.arrays import Array, is_float, namespace
from .._kernel.counts import Block
from .._kernel.segments import Layout, Whole
from .._kernel.table import ALONE, Table
from .._kernel.ties import Ties
from . import rank_sum
from .reading import Reading, or_one
from .statistic import BlockStatistic
from .undefined import check_weight_total

Exact: TypeAlias = int | Fraction


class Pairs(NamedTuple):
    """Of one range of scores. Within a block of several segments, each field is an array."""

    positives: Any = 0
    negatives: Any = 0
    twice_area: Any = 0  # 2 for each positive above a negative, and 1 for each tied pair

    def then(self, below: "Pairs") -> "Pairs":
        return Pairs(
            self.positives + below.positives,
            self.negatives + below.negatives,
            self.twice_area + below.twice_area + 2 * self.positives * below.negatives,
        )


def combine(ranges: Sequence[Pairs]) -> Pairs:
    return reduce(Pairs.then, ranges) if ranges else Pairs()


def _trapezoids(tp: Array, fp: Array, points: Layout) -> Pairs:
    """The pairs under integer counts."""
    widths, heights = fp[1:] - points.previous(fp), tp[1:] + points.previous(tp)
    if isinstance(tp, Tensor) and isinstance(points, Whole):  # All three in one wait, if they fit.
        pairs = Pairs(*arrays.numbers(tp[-1], fp[-1], (widths * heights).sum()))
        if 2 * pairs.positives * pairs.negatives < 2**63:
            return pairs
    positives, negatives = points.last(tp), points.last(fp)
    return Pairs(positives, negatives, points.dot(widths, heights, 2 * positives * negatives))


def _weighted_area(tp: Array, fp: Array, points: Layout) -> Reading:
    """Rates keep the products in range, however large or small the weights are."""
    positives, negatives = points.last(tp), points.last(fp)
    if isinstance(points, Whole):
        check_weight_total(positives + negatives)
    widths = (fp[1:] - points.previous(fp)) / points.spread(or_one(negatives))
    if isinstance(points, Whole):
        tpr = tp / or_one(positives)
        return Reading(min(points.dot(widths, tpr[1:] + tpr[:-1]) / 2, 1), positives, negatives)
    heights = (tp[1:] / 2 + points.previous(tp) / 2) / points.spread(or_one(positives))
    return Reading(points.dot(widths, heights).clip(max=1), positives, negatives)


def _pairs_by_ranks(block: Block) -> Pairs | None:
    """The same as `_trapezoids`, but faster. It serves only unweighted samples."""
    if isinstance(block, Ties):
        positives, twice_area = rank_sum.pairs_of_ties(block)
    elif block.plain_keys is not None:
        positives, twice_area = rank_sum.pairs(block.plain_keys, block.layout)
    else:
        return None
    return Pairs(positives, block.layout.sizes - positives, twice_area)


def pairs_of_counts(tp: Array, fp: Array) -> Pairs:
    """The pairs under one curve's points, which start at (0, 0)."""
    points = Whole(len(tp) - 1)
    if not is_float(tp):
        return _trapezoids(tp, fp, points)
    area, positives, negatives = map(Fraction, _weighted_area(tp, fp, points))
    return Pairs(positives, negatives, 2 * area * positives * negatives)


def _pairs(block: Block) -> Pairs:
    return _pairs_by_ranks(block) or pairs_of_counts(*block.counts()[:2])


def _pairs_until(tp: Array, fp: Array, limit: Exact) -> Pairs:
    """The pairs up to `limit` negatives, interpolating along the step that crosses it."""
    xp = namespace(fp)
    last = xp.full(
        (1,), float(limit) if is_float(fp) else math.floor(limit), dtype=fp.dtype, device=fp.device
    )
    stop = int(xp.searchsorted(fp, last, side="right")[0])
    whole = pairs_of_counts(tp[:stop], fp[:stop])
    if stop == len(fp):
        return whole
    width = limit - whole.negatives
    next_tp, next_fp = map(Fraction, arrays.numbers(tp[stop], fp[stop]))
    slope = (next_tp - whole.positives) / (next_fp - whole.negatives)
    return whole.then(Pairs(width * slope, width, width * width * slope))


class Area(BlockStatistic):
    """The whole area, or McClish's standardised area up to `max_fpr` for a single curve."""

    name = "auc"
    _subject = "the ROC curve and its area are"

    def __init__(self, max_fpr: float | None = None) -> None:
        self.max_fpr = max_fpr

    def _of_block(self, block: Block) -> Reading:
        if (pairs := _pairs_by_ranks(block)) is None:
            tp, fp, _, points = block.counts()
            if is_float(tp):
                return _weighted_area(tp, fp, points)
            pairs = _trapezoids(tp, fp, points)
        positives, negatives, twice_area = pairs
        value = arrays.divide(twice_area, or_one(2 * positives * negatives))
        return Reading(value, positives, negatives)

    def _of_table(self, table: Table) -> Reading:
        peers = table.peers
        if len(table.blocks) == 1 and peers is ALONE and self.max_fpr is None:
            return self._of_block(table.blocks[0]())
        own: list[Pairs] = []

        def read_own_blocks() -> Pairs:
            own.extend(table.map(_pairs))
            return combine(own)

        by_peer = peers.share(read_own_blocks)
        positives, negatives, twice_area = combine(by_peer)
        check_weight_total(positives + negatives)
        twice_pairs = or_one(2 * positives * negatives)
        if self.max_fpr is None:
            return Reading(float(twice_area / twice_pairs), positives, negatives)

        rate = Fraction(self.max_fpr)
        limit = rate * negatives

        def twice_area_if_limit_is_here() -> Exact:
            above = combine(by_peer[: peers.rank])
            for block, pairs in zip(table.blocks, own, strict=True):
                if 0 < limit - above.negatives <= pairs.negatives:
                    tp, fp, *_ = block().counts()
                    return above.then(_pairs_until(tp, fp, limit - above.negatives)).twice_area
                above = above.then(pairs)
            return 0

        area = Fraction(sum(peers.share(twice_area_if_limit_is_here))) / twice_pairs
        chance = rate * rate / 2  # McClish's scale is 1/2 there, and 1 for a perfect curve.
        return Reading(float((1 + (area - chance) / (rate - chance)) / 2), positives, negatives)


AREA = Area()
