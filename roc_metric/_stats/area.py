"""Areas under a table's curve, in exact arithmetic up to one last rounding.

The area is a fold. Each block gives its positives, its negatives and the pairs that it ranks
rightly, and two neighbours combine with one cross term. Blocks and ranks combine in the same way.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import reduce
from typing import NamedTuple, Protocol, TypeAlias, TypeVar

from .._backend import arrays as _arrays
from .._backend.arrays import Array, is_float, namespace
from .._kernel.counts import Table

T = TypeVar("T")
Exact: TypeAlias = int | Fraction


class Peers(Protocol):
    """The holders of one table's score ranges, from high scores to low."""

    rank: int

    def share(self, work: Callable[[], T]) -> list[T]:
        """What `work` returns for each of them."""


class _Alone:
    rank = 0

    def share(self, work: Callable[[], T]) -> list[T]:
        return [work()]


ALONE = _Alone()


class Fold(NamedTuple):
    positives: Exact = 0
    negatives: Exact = 0
    twice_area: Exact = 0  # 2 for each positive above a negative, and 1 for each tied pair

    def then(self, below: "Fold") -> "Fold":
        return Fold(
            self.positives + below.positives,
            self.negatives + below.negatives,
            self.twice_area + below.twice_area + 2 * self.positives * below.negatives,
        )


def combine(folds: Sequence[Fold]) -> Fold:
    return reduce(Fold.then, folds) if folds else Fold()


def check_weight_total(total: float) -> None:
    if not math.isfinite(total):
        raise ValueError("The sum of sample_weight overflows float64. Scale the weights down.")


def fold(tp: Array, fp: Array) -> Fold:
    """The trapezoids under points that start at (0, 0)."""
    positives, negatives = tp[-1].item(), fp[-1].item()
    if not is_float(tp):
        bound = 2 * positives * negatives
        pairs = _arrays.exact_dot(fp[1:] - fp[:-1], tp[1:] + tp[:-1], bound=bound)
        return Fold(positives, negatives, pairs)
    check_weight_total(positives + negatives)
    # Rates keep the products in range, however large or small the weights are.
    tpr = tp / (positives or 1)
    share = _arrays.dot((fp[1:] - fp[:-1]) / (negatives or 1), tpr[1:] + tpr[:-1])
    positives, negatives = Fraction(positives), Fraction(negatives)
    return Fold(positives, negatives, Fraction(min(share, 2)) * positives * negatives)


def fold_until(tp: Array, fp: Array, limit: Exact) -> Fold:
    """The same up to `limit` negatives, interpolating along the segment that crosses it."""
    xp = namespace(fp)
    last = float(limit) if is_float(fp) else math.floor(limit)
    stop = int(
        xp.searchsorted(fp, xp.full((1,), last, dtype=fp.dtype, device=fp.device), side="right")[0]
    )
    whole = fold(tp[:stop], fp[:stop])
    if stop == len(fp):
        return whole
    width = limit - whole.negatives
    slope = (Fraction(tp[stop].item()) - whole.positives) / (
        Fraction(fp[stop].item()) - whole.negatives
    )
    return whole.then(Fold(width * slope, width, width * width * slope))


def standardized(area: Exact, chance: Exact, perfect: Exact) -> Fraction:
    """McClish's scale for a partial area: 1/2 at chance and 1 when perfect."""
    return (1 + Fraction(area - chance) / (perfect - chance)) / 2


def auroc(table: Table, max_fpr: float | None, peers: Peers = ALONE) -> tuple[float, Fold]:
    """The area, NaN where it is undefined, and the fold of all samples."""
    own: list[Fold] = []

    def fold_own_blocks() -> Fold:
        own.extend(table.map(lambda counts: fold(counts.tp, counts.fp)))
        return combine(own)

    by_rank = peers.share(fold_own_blocks)
    total = combine(by_rank)
    twice_pairs = 2 * total.positives * total.negatives
    if not twice_pairs:
        return math.nan, total
    if max_fpr is None:
        return float(total.twice_area / twice_pairs), total

    rate = Fraction(max_fpr)
    limit = rate * total.negatives

    def twice_area_if_limit_is_here() -> Exact:
        above = combine(by_rank[: peers.rank])
        for block, block_fold in zip(table.blocks, own, strict=True):
            if 0 < limit - above.negatives <= block_fold.negatives:
                tp, fp, _ = block()
                return above.then(fold_until(tp, fp, limit - above.negatives)).twice_area
            above = above.then(block_fold)
        return 0

    area = Fraction(sum(peers.share(twice_area_if_limit_is_here))) / twice_pairs
    return float(standardized(area, rate * rate / 2, rate)), total
