"""The kernel: in sorted samples, find the ties and take a running sum of the labels.

A sample is predicted positive when `score >= threshold`, and each distinct score is a threshold.
`count_sorted` is the textbook step. The others give the same counts with less work, where a
reader does not need every threshold.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._backend.arrays import Array, cast, namespace, nonzero
from .keys import labels_of, without_labels
from .segments import Layout, running_totals, tie_edges
from .sort import Run

_LABEL_BIT = np.array(1, np.uint8)  # NumPy takes longer to convert a 1 than to mask 1,000 bytes.
ALL = slice(None)


class Counts(NamedTuple):
    """Running totals: before the first threshold, and then at each one, from high to low."""

    tp: Array
    fp: Array
    thresholds: Callable[..., Array]  # decodes all, or those at an index: an area needs none
    points: Layout  # which curve each threshold belongs to; the totals start over in each


def count_sorted(
    scores: Array,
    labels: Array,
    weights: Array | None,
    layout: Layout,
    decode: Callable[[Array], Array],
) -> Counts:
    """The counts of samples from high scores to low. `decode` turns scores into thresholds."""
    seen = tie_edges(scores, layout)  # rows at or above each threshold
    points = layout.among(seen[:-1])
    if weights is None:
        tp = running_totals(labels, layout, seen, points)
        fp = points.restart(seen - tp, layout.starts)
    else:
        of_positives = weights * cast(labels, weights.dtype)
        tp = running_totals(of_positives, layout, seen, points)
        fp = running_totals(weights - of_positives, layout, seen, points)
    return Counts(tp, fp, lambda at=ALL: decode(scores.take(seen[:-1][at])), points)


def count(run: Run, layout: Layout, decode: Callable[[Array], Array]) -> Counts:
    """The counts of sorted keys."""
    return count_sorted(without_labels(run.keys), labels_of(run.keys), run.weights, layout, decode)


def positive_rows(keys: np.ndarray) -> np.ndarray:
    labels = keys.astype(np.uint8)
    labels &= _LABEL_BIT
    return labels.view(bool).nonzero()[0]


def count_at_positives(
    keys: np.ndarray, layout: Layout, decode: Callable[[Array], Array]
) -> Counts:
    """The counts of unweighted keys at only those thresholds that a positive sample has."""
    rows = positive_rows(keys)
    positives, own_keys = layout.among(rows), keys.take(rows)
    tp = tie_edges(own_keys, positives)
    points, last = positives.among(tp[:-1]), tp[1:] - 1
    # The positives of a tie come after its negatives, so the last of them ends the tie.
    seen = np.zeros_like(tp)
    np.add(rows.take(last), 1, out=seen[1:])
    tp, seen = points.restart(tp, positives.starts), points.restart(seen, layout.starts)
    return Counts(tp, seen - tp, lambda at=ALL: decode(own_keys.take(last[at])), points)


class Block:
    """Sorted samples that are counted at one time: a range of one curve, or several whole ones."""

    is_binned = False

    def __init__(self, run: Run, layout: Layout, decode: Callable[[Array], Array]) -> None:
        self.run, self.layout, self.decode = run, layout, decode
        # Unweighted keys on the host, for which some readers have a shorter way.
        self.plain_keys = run.keys if run.weights is None and namespace(run.keys) is np else None

    def counts(self) -> Counts:
        return count(self.run, self.layout, self.decode)

    def counts_at_positives(self) -> Counts:
        """Counts that have at least the thresholds at which `tp` rises."""
        if self.plain_keys is None:
            return self.counts()
        return count_at_positives(self.plain_keys, self.layout, self.decode)

    # The next three take what `counts_at_positives` gave, and tell what that may have left out.

    def totals_of(self, counts: Counts) -> tuple[Any, Any]:
        """Each curve's positives and negatives."""
        positives = counts.points.last(counts.tp)
        if self.plain_keys is None:
            return positives, counts.points.last(counts.fp)
        return positives, self.layout.sizes - positives

    def fp_before(self, counts: Counts, at: Any) -> Array:
        """The negatives that score higher than each of the thresholds `at`."""
        tp, fp, _, points = counts
        if (keys := self.plain_keys) is None:
            return points.previous(fp)[at]
        before = fp[1:][at].copy()
        # A tie's negatives come just before its first positive, and their keys are less by one.
        first = before + (points.previous(tp) + points.spread(self.layout.starts))[at]
        if len(tied := nonzero(keys.take(first - 1) + 1 == keys.take(first))):
            before[tied] -= first[tied] - self.layout.tie_starts(keys, first[tied])
        return before

    def highest(self, counts: Counts) -> Any:
        """Each curve's highest score."""
        if self.plain_keys is None:
            return counts.points.each(counts.thresholds(counts.points.row(0)))
        return self.layout.each(self.decode(self.plain_keys[self.layout.row(0)]))

    def totals(self) -> tuple[Any, Any]:
        """The positives and negatives of a single curve's block, as `counts` ends with them."""
        if self.plain_keys is None:
            return self.totals_of(self.counts())
        positives = int(np.count_nonzero(self.plain_keys.astype(np.uint8) & 1))
        return positives, len(self.plain_keys) - positives

    def shape(self) -> tuple[int, Any, Any]:
        """The number of thresholds, and then the `totals`."""
        if self.plain_keys is None:
            tp, fp, _, points = self.counts()
            return points.size, points.last(tp), points.last(fp)
        scores = without_labels(self.plain_keys)
        return 1 + int(np.count_nonzero(scores[1:] != scores[:-1])), *self.totals()


class Counted(Block):
    """A block whose counts are at hand."""

    def __init__(self, counts: Counts) -> None:
        self._counts, self.plain_keys = counts, None

    def counts(self) -> Counts:
        return self._counts
