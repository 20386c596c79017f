"""DeLong's variance of the AUROC (DeLong, DeLong and Clarke-Pearson 1988, Biometrics 44:837).

A sample's *placement* is the share of the other class that ranks above it, with ties as halves.
The variance is that of the mean placement, summed over the two classes. Placements are kept as
whole numbers of half samples, so their sums are exact and nothing cancels.
"""

import math
import warnings
from fractions import Fraction
from functools import reduce
from statistics import NormalDist
from typing import NamedTuple

import torch
from torch import Tensor

from . import _area, _arrays, _counts, _keys, _sort
from ._area import ALONE, Exact, Fold, Peers
from ._arrays import Array, exact_dot, namespace, to_array
from ._counts import Counts, Table
from ._results import Undefined, check_defined
from ._samples import Dtypes, Samples


class AUROCInterval(NamedTuple):
    """An AUROC, its normal confidence interval clipped to [0, 1], and its standard error."""

    auc: Tensor
    low: Tensor
    high: Tensor
    std_error: Tensor


class AUROCComparison(NamedTuple):
    """AUROC a minus AUROC b, its confidence interval, and the two-sided paired test of it."""

    difference: Tensor
    low: Tensor
    high: Tensor
    z: Tensor
    p_value: Tensor


class NotCoveredError(ValueError):
    """The samples are of a kind that DeLong's method does not cover."""


def not_covered(what: str) -> NotCoveredError:
    return NotCoveredError(
        f"DeLong's method needs the whole, exact curve of unweighted samples, but got {what}. "
        "Leave that out, or resample with torchmetrics' BootStrapper."
    )


class _Moments(NamedTuple):
    """A fold, with each class's sum of squared placements."""

    fold: Fold = Fold()
    positive_squares: Exact = 0
    negative_squares: Exact = 0

    def then(self, below: "_Moments") -> "_Moments":
        # Each placement below grows by all of the other class here: (x + c)² = x² + 2cx + c².
        positives, negatives, of_negatives = below.fold
        of_positives = 2 * positives * negatives - of_negatives
        up, un = 2 * self.fold.positives, 2 * self.fold.negatives
        return _Moments(
            self.fold.then(below.fold),
            self.positive_squares
            + below.positive_squares
            + un * (2 * of_positives + un * positives),
            self.negative_squares
            + below.negative_squares
            + up * (2 * of_negatives + up * negatives),
        )


def _moments(counts: Counts) -> _Moments:
    tp, fp, _ = counts
    return _Moments(_area.fold(tp, fp), _squares(tp, fp), _squares(fp, tp))


def _squares(own: Array, other: Array) -> int:
    placements = other[1:] + other[:-1]
    bound = own[-1].item() * (2 * other[-1].item()) ** 2
    return exact_dot(own[1:] - own[:-1], placements, placements, bound=bound)


def _std_error(moments: _Moments, sums: tuple[Exact, Exact]) -> float:
    """From each class's sum of placements, and of their squares."""
    sizes = moments.fold[:2]
    if min(sizes) < 2:
        raise NotCoveredError(
            f"DeLong's variance needs at least two samples of each class, but got {sizes[0]} "
            f"positive and {sizes[1]} negative. Evaluate more samples."
        )
    variance = sum(
        Fraction(size * squares - total * total, size * size * (size - 1) * (2 * other) ** 2)
        for size, other, total, squares in zip(sizes, sizes[::-1], sums, moments[1:], strict=True)
    )
    if not variance:
        warnings.warn(
            "DeLong's variance is zero, as it is for separated classes, constant scores or two "
            "models that rank alike. The interval has no width, and does not show the uncertainty.",
            stacklevel=4,
        )
    return math.sqrt(variance)


def _margin(level: float, std_error: float) -> float:
    return -NormalDist().inv_cdf((1 - level) / 2) * std_error


def interval(table: Table, level: float, mode: Undefined, peers: Peers = ALONE) -> AUROCInterval:
    if table.dtypes.weights.is_floating_point:
        raise not_covered("sample_weight")
    by_rank = peers.share(lambda: reduce(_Moments.then, table.map(_moments), _Moments()))
    moments = reduce(_Moments.then, by_rank)
    positives, negatives, twice_area = moments.fold
    values = [math.nan] * 4
    if check_defined(positives, negatives, mode):
        twice_pairs = 2 * positives * negatives
        auc = float(twice_area / twice_pairs)
        std_error = _std_error(moments, (twice_pairs - twice_area, twice_area))
        margin = _margin(level, std_error)
        values = [auc, max(auc - margin, 0), min(auc + margin, 1), std_error]
    return AUROCInterval(*(_arrays.scalar(value, table.device) for value in values))


def compare(a: Samples, b: Samples, level: float, mode: Undefined) -> AUROCComparison:
    """The paired test of two sets of scores for the same samples."""
    device = a.scores.device
    _sort.check_size(a.rows, device)
    a, b = (samples.to(_arrays.counting_device(device)) for samples in (a, b))
    labels = to_array(a.labels)
    xp = namespace(labels)
    classes = [_arrays.nonzero(labels == label) for label in (1, 0)]
    positives, negatives = map(len, classes)
    values = [math.nan] * 5
    if check_defined(positives, negatives, mode):
        shifts = _placements(a) - _placements(b)
        by_class = [shifts.take(rows) for rows in classes]
        bound = 2 * positives * negatives
        sums = [exact_dot(shift, xp.ones_like(shift), bound=bound) for shift in by_class]
        squares = [exact_dot(shift, shift, bound=2 * a.rows * bound) for shift in by_class]
        std_error = _std_error(_Moments(Fold(positives, negatives), *squares), (sums[0], sums[1]))
        difference = sums[1] / bound
        margin = _margin(level, std_error)
        z = difference / std_error if std_error else difference and difference * math.inf
        p_value = math.erfc(abs(z) / math.sqrt(2))
        values = [difference, difference - margin, difference + margin, z, p_value]
    return AUROCComparison(*(_arrays.scalar(value, device) for value in values))


def _placements(samples: Samples) -> Array:
    """Each sample's placement, in the order given. Its position rides through the sort."""
    positions = torch.arange(samples.rows, device=samples.scores.device)
    packed = _sort.pack([samples._replace(weights=positions)], Dtypes(samples.scores.dtype))
    placements = to_array(torch.zeros_like(positions))
    xp = namespace(placements)
    tp_above = fp_above = 0
    for negative, (keys, order) in zip(packed, _sort.sort_runs(list(packed.values())), strict=True):
        tp, fp, _ = _counts.count(_sort.Run(keys), negative)
        tp, fp = tp + tp_above, fp + fp_above
        scores = _keys.without_labels(keys)
        row = _arrays.running_sum(scores[1:] != scores[:-1])
        by_label = xp.stack([tp[1:] + tp[:-1], fp[1:] + fp[:-1]], 1)
        placements[order] = by_label.take(2 * row + _keys.labels_of(keys))
        tp_above, fp_above = tp[-1], fp[-1]
    return placements
