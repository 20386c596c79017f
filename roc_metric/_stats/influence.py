"""How much each sample moves its curve's area or average precision, from one sort.

A sample's *share* is its part of its class's weight. Leaving it out lowers the value by its
*influence* over one minus that share.
"""

from typing import Any, NamedTuple

import numpy as np

from .._backend.sums import running_sum
from .._kernel.counts import Counts, count_sorted
from .._kernel.keys import labels_of, without_labels
from .._kernel.segments import Segments, running_totals, tie_edges
from .._kernel.table import unchanged
from .reading import or_one

WHOLE_SHARE = 1 - 1e-9  # From here on a share is all of its class, but for rounding.


class Ranked(NamedTuple):
    """The samples of some curves on the host, from high scores to low, with their counts."""

    counts: Counts
    seen: np.ndarray  # how many samples reach each threshold
    layout: Segments  # of the samples
    point: np.ndarray  # each sample's threshold
    labels: np.ndarray
    weights: Any  # an array, or 1

    @classmethod
    def of(cls, keys: np.ndarray, weights: np.ndarray | None, layout: Segments) -> "Ranked":
        scores, labels = without_labels(keys), labels_of(keys)
        weights = None if weights is None else weights.astype(np.float64)
        counts, edges = (
            count_sorted(scores, labels, weights, layout, unchanged),
            tie_edges(scores, layout),
        )
        seen = edges[1:] - counts.points.spread(layout.starts)
        point = np.arange(len(seen)).repeat(np.diff(edges))
        return cls(counts, seen, layout, point, labels, 1 if weights is None else weights)

    @classmethod
    def of_counts(cls, tp: np.ndarray, fp: np.ndarray) -> tuple["Ranked", np.ndarray]:
        """One unweighted curve with a sample for each score and label, and each one's count."""
        times = np.concatenate([np.diff(fp), np.diff(tp)])
        labels, point = np.divmod(kinds := np.flatnonzero(times), len(tp) - 1)
        points, layout = (Segments(np.array([0, size]), size) for size in (len(tp) - 1, len(kinds)))
        counts = Counts(tp, fp, unchanged, points)
        return cls(counts, tp[1:] + fp[1:], layout, point, labels, 1), times[kinds]

    def totals(self) -> np.ndarray:
        """A row of each curve's negatives, and one of its positives."""
        return np.stack([self.counts.points.last(c) for c in (self.counts.fp, self.counts.tp)])

    def by_label(self, of_negatives: np.ndarray, of_positives: np.ndarray) -> np.ndarray:
        """Each sample's entry, from arrays that have one for each threshold."""
        both = np.concatenate([of_negatives, of_positives])
        return both.take(self.point + np.multiply(self.labels, len(of_negatives), dtype=np.intp))

    def shares(self) -> np.ndarray:
        return self.weights * self.by_label(
            *map(self.counts.points.spread, 1 / or_one(self.totals()))
        )


def rest_of(shares: np.ndarray) -> np.ndarray:
    """One minus each share, or 1 where nothing of the class would be left."""
    return np.where(shares < WHOLE_SHARE, 1 - shares, 1)


def of_area(ranked: Ranked) -> tuple[np.ndarray, np.ndarray]:
    """Each curve's AUROC, and each sample's influence. These are DeLong's placements, centred."""
    tp, fp, _, points = ranked.counts
    per_negative, per_positive = map(points.spread, 1 / or_one(ranked.totals()))
    tp_before = points.previous(tp)
    of_negatives = (tp[1:] + tp_before) * per_positive / 2
    of_positives = 1 - (fp[1:] + points.previous(fp)) * per_negative / 2
    values = points.sum((tp[1:] - tp_before) * per_positive * of_positives)
    centre = points.spread(values)
    each = (of_negatives - centre) * per_negative, (of_positives - centre) * per_positive
    return values, ranked.weights * ranked.by_label(*each)


def of_average_precision(ranked: Ranked) -> tuple[np.ndarray, np.ndarray]:
    """Each curve's average precision, and each sample's influence.

    A sample changes the precision at its own threshold and at all lower ones. With unequal weights,
    the flagged weight there is taken to fall by its mean, so that one running sum serves all.
    """
    tp, fp, _, points = ranked.counts
    added, tp, fp = tp[1:] - points.previous(tp), tp[1:], fp[1:]
    flagged, per_positive = tp + fp, points.spread(1 / or_one(ranked.totals()[1]))
    # Only the thresholds that a positive has add to the sum.
    rising = np.flatnonzero(rises := added > 0)
    steps, reached = points.among(rising), flagged.take(rising)
    added, seen, precision = added.take(rising), ranked.seen.take(rising), tp.take(rising) / reached
    values = steps.sum(added * per_positive.take(rising) * precision)
    slope = added / reached * seen / or_one(seen - 1)
    next_step = running_sum(rises)[:-1]
    next_step[next_step == points.spread(steps.stops)] = len(rising)

    def from_here_down(terms: np.ndarray) -> np.ndarray:
        running = running_totals(terms, steps)
        return np.append(steps.spread(steps.last(running)) - steps.previous(running), 0).take(
            next_step
        )

    lost, gained = from_here_down(slope * precision), from_here_down(slope * (1 - precision))
    influence = ranked.by_label(-lost, gained - points.spread(values))
    positives = np.flatnonzero(ranked.labels)
    point, kept = ranked.point.take(positives), rest_of(ranked.shares())
    others = flagged.take(point) - np.broadcast_to(ranked.weights, kept.shape)[positives]
    influence[positives] += np.where(others > 0, 1 - fp.take(point) / or_one(others), 1).clip(0, 1)
    kept[positives] = 1  # A negative's term is the whole change, and so has yet to be scaled.
    return values, influence * kept * ranked.weights * per_positive.take(ranked.point)
