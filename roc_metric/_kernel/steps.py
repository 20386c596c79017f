"""The steps on which a curve rises. Between them it runs level, so most numbers need no more."""

from typing import Any

from torch import Tensor

from .._backend.arrays import Array, divide
from .counts import ALL, Block, Counts


def _plus(counts: Array, number: float) -> Array:
    if isinstance(counts, Tensor) and isinstance(number, float):
        counts = counts.double()  # torch would promote integers only to float32.
    return counts + number


def below(counts: Counts, positives: Any, negatives: Any) -> Counts:
    """A block's counts, with the samples above it added."""
    return counts._replace(tp=_plus(counts.tp, positives), fp=_plus(counts.fp, negatives))


class Steps:
    """A block's part of its curves, at each threshold where `tp` rises and maybe at others."""

    def __init__(
        self,
        block: Block,
        above: tuple[Any, Any] | None = None,  # the positives and negatives in earlier blocks
        totals: tuple[Any, Any] | None = None,  # those of all blocks, unless this is the only one
    ) -> None:
        self.block, self._above = block, above
        self._own = own = block.counts_at_positives()
        self._counts = own if above is None else below(own, *above)
        self.points, self.thresholds = own.points, own.thresholds
        self.tp, self.fp = self._counts.tp[1:], self._counts.fp[1:]  # at each step's end
        self.totals = self.positives, self.negatives = totals or block.totals_of(own)

    def tp_before(self) -> Array:
        return self.points.previous(self._counts.tp)

    def fp_before(self, at: Any = ALL) -> Array:
        """Where these steps start. That is less than `fp` where the classes tie."""
        own = self.block.fp_before(self._own, at)
        return own if self._above is None else _plus(own, self._above[1])

    def highest(self) -> Any:
        """Each curve's highest score in this block, or NaN if it has none."""
        return self.block.highest(self._own)

    def precision(self) -> Array:
        """At each step. It is 0 while nothing is flagged."""
        flagged = self.tp + self.fp
        return divide(self.tp, flagged + (flagged == 0))

    def rate(self, counts: Array, total: Any) -> Array:
        """A count at each step, as a share of its curve's `positives` or `negatives`."""
        return divide(counts, self.points.spread(total + (total == 0)))
