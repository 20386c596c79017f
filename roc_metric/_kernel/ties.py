"""Counting on an accelerator, which sorts the scores as they are.

Packing keys would take it a launch and a pass over memory for each bit operation. And once the ties
are known, an area or an average precision has to look only at those that hold a positive.

A score is added to 0.0, or subtracted from it, so that -0.0 gives the threshold 0.0.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._backend.arrays import nonzero
from .._backend.sums import running_sum
from .._inputs.samples import ABSENT, Samples
from .counts import ALL, Block, Counts, count_sorted
from .segments import Layout, Segments, Whole, running_totals, tie_edges

Decode = Callable[[Tensor], Tensor]  # from scores to the thresholds shown


class Ties(Block):
    """Unweighted samples as their ties: where each lies in sorted order, and its positives."""

    plain_keys = None

    def __init__(
        self,
        edges: Tensor,  # Tie i is rows `edges[i]` to `edges[i + 1]`.
        layout: Layout,
        marked: Tensor,  # the ties that hold a positive, in ascending order
        hits: Tensor,  # how many positives each of those holds
        positives: Layout,  # of the positive rows alone
        thresholds: Callable[..., Tensor],  # of all ties, or of those at an index
    ) -> None:
        self.edges, self.layout, self.positives = edges, layout, positives
        self.marked, self.hits, self._thresholds = marked, hits, thresholds
        self._points = layout.among(edges[:-1])
        self.marked_layout = self._points.among(marked)

    def counts(self) -> Counts:
        tp = torch.zeros_like(self.edges)
        tp[1:].scatter_(0, self.marked, self.hits).cumsum_(0)
        return self._counts(tp, self.edges, self._points, self._thresholds)

    def counts_at_positives(self) -> Counts:
        tp = running_sum(self.hits)
        seen = torch.cat([self.edges[:1], self.edges[1:].take(self.marked)])
        return self._counts(
            tp, seen, self.marked_layout, lambda at=ALL: self._thresholds(self.marked[at])
        )

    def _counts(
        self, tp: Tensor, seen: Tensor, points: Layout, thresholds: Callable[..., Tensor]
    ) -> Counts:
        fp = points.restart(seen - tp, self.layout.starts - self.positives.starts)
        return Counts(points.restart(tp, self.positives.starts), fp, thresholds, points)

    def totals_of(self, counts: Counts) -> tuple[Any, Any]:
        return self.totals()

    def fp_before(self, counts: Counts, at: Any) -> Tensor:
        marked = self.marked[at]
        sizes = self.edges[1:].take(marked) - self.edges.take(marked)
        return counts.fp[1:][at] - (sizes - self.hits[at])

    def highest(self, counts: Counts) -> Any:
        return self._points.each(self._thresholds(self._points.row(0)))

    def totals(self) -> tuple[Any, Any]:
        return self.positives.sizes, self.layout.sizes - self.positives.sizes


class _Weighted(Block):
    """Sorted samples with weights."""

    plain_keys = None

    def __init__(self, samples: Samples, layout: Layout, decode: Decode) -> None:
        self._samples, self.layout, self.decode = samples, layout, decode

    def counts(self) -> Counts:
        scores, labels, weights, _ = self._samples
        return count_sorted(scores, labels, weights, self.layout, lambda s: self.decode(s + 0.0))


def _has_absent(labels: Tensor) -> bool:
    return labels.amax().item() == ABSENT


def _present(samples: Samples) -> Samples:
    return samples.present() if _has_absent(samples.labels) else samples


def _sorted(scores: Tensor, labels: Tensor, weights: Tensor | None) -> Samples:
    """Each curve from high scores to low, end to end. A curve lies along the last dimension."""
    scores, order = scores.sort(descending=True)
    weights = None if weights is None else weights.gather(-1, order).ravel()
    return Samples.of(scores.ravel(), labels.gather(-1, order).ravel(), weights)


def in_order(samples: Samples) -> Samples:
    """The binary samples that are present, from high scores to low."""
    scores, labels, weights, _ = _present(samples)
    return _sorted(scores, labels, weights if samples.weighted else None)


def _tally(scores: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct scores from high to low, negated, and how many samples have each.

    `torch.unique` sorts values alone, whereas `torch.sort` moves 64-bit indices along with them.
    """
    return scores.neg().unique(return_counts=True)


def of_curve(samples: Samples, decode: Decode) -> Block:
    """The block of binary samples."""
    if samples.weighted:
        samples = in_order(samples)
        return _Weighted(samples, Whole(samples.rows), decode)
    scores, labels, _, _ = _present(samples)
    distinct, sizes = _tally(scores)
    edges = running_sum(sizes)
    del sizes  # The second sort can use its memory.
    of_positives = scores[labels.view(torch.bool)]
    own, hits = _tally(of_positives)
    # Leaving out the last score keeps even an unchecked NaN within bounds.
    marked = torch.searchsorted(distinct[:-1], own)
    rows, positives = Whole(len(scores)), Whole(len(of_positives))
    return Ties(edges, rows, marked, hits, positives, lambda at=ALL: decode(0.0 - distinct[at]))


def of_columns(scores: Tensor, labels: Tensor, weights: Tensor | None, decode: Decode) -> Block:
    """The block of a tile, which has the columns in dimension 0."""
    layout = Segments.even(len(scores), scores.shape[1], scores)
    some_absent, samples = _has_absent(labels), _sorted(scores, labels, weights)
    if some_absent:
        present = nonzero(samples.labels != ABSENT)
        samples, layout = samples.take(present), layout.among(present)
    if weights is not None:
        return _Weighted(samples, layout, decode)
    scores, rows = samples.scores, nonzero(samples.labels)
    edges, positives = tie_edges(scores, layout), layout.among(rows)
    ties = torch.searchsorted(edges[1:], rows, right=True)
    marked, hits = ties.unique_consecutive(return_counts=True)

    def thresholds(at: Any = ALL) -> Tensor:
        return decode(scores.take(edges[:-1][at]) + 0.0)

    return Ties(edges, layout, marked, hits, positives, thresholds)


def count_without_waiting(samples: Samples) -> Counts:
    """The counts of a few samples, with a point for each sample.

    Leaving out the rows inside a tie would mean waiting to learn how many there are. They repeat
    the point before instead, as absent samples do, which changes no area.
    """
    scores, labels, weights, _ = samples
    scores, labels, weights, _ = _sorted(scores, labels, weights if samples.weighted else None)
    whole = Whole(samples.rows)
    ends_tie = torch.ones(samples.rows + 1, dtype=torch.bool, device=scores.device)
    torch.ne(scores[1:], scores[:-1], out=ends_tie[1:-1])

    def totals(label: int) -> Tensor:
        own = labels == label
        return running_totals(weights.where(own, 0) if samples.weighted else own, whole)

    tp, fp = (torch.stack([totals(1), totals(0)]) * ends_tie).cummax(1).values
    return Counts(tp, fp, lambda at=ALL: scores[at], whole)
