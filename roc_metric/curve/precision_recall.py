"""The precision-recall curve, and the answers that can be read off it."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch import Tensor

from .._backend.arrays import counting_device, move, to_array, to_tensor
from .._backend.conversion import Values
from .._options import check_integer
from .._stats import rates
from .._stats.limits import read_limits
from .._stats.lookup import as_result, take
from . import _choosing, _thinning

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class PRPoint(NamedTuple):
    """A threshold, and what `preds >= threshold` gives. All NaN where there is none.

    `preds` may be a tensor or a NumPy array. Where a method was given a sequence, each field has
    one entry for each of its items.

    Attributes:
        threshold: The lowest score that is flagged as positive.
        precision: The share of positives among the flagged samples.
        recall: The share of positives that are flagged.

    >>> PRPoint(torch.tensor(0.4), precision=torch.tensor(0.25), recall=torch.tensor(1.0)).f1
    tensor(0.4000)
    """

    threshold: Tensor
    precision: Tensor
    recall: Tensor

    @property
    def f1(self) -> Tensor:
        """The harmonic mean of precision and recall."""
        return _f1(self.precision, self.recall)


class PRCurve(NamedTuple):
    """Point i holds the precision and recall of `score >= thresholds[i]`, as in scikit-learn.

    The thresholds ascend. One more point, with precision 1 and recall 0, ends the curve and has no
    threshold. Precision is 1 wherever nothing is flagged. Without positives, recall is NaN.

    Attributes:
        precision: The share of positives among the flagged samples, at each point.
        recall: The share of positives that are flagged, which falls.
        thresholds: One fewer than the points.

    >>> curve = PRCurve(
    ...     precision=torch.tensor([0.5, 2 / 3, 0.5, 1, 1]),
    ...     recall=torch.tensor([1, 1, 0.5, 0.5, 0]),
    ...     thresholds=torch.tensor([1.0, 2.0, 3.0, 4.0]),
    ... )
    >>> round(curve.average_precision().item(), 3)
    0.833
    >>> curve.at_precision([0.6, 0.9]).threshold.tolist()
    [2.0, 4.0]
    """

    precision: Tensor
    recall: Tensor
    thresholds: Tensor

    def average_precision(self) -> Tensor:
        """The sum of each point's precision times the recall that it adds.

        Returns:
            A 0-d tensor, which is NaN without positives.

        >>> from roc_metric import binary_precision_recall_curve
        >>> curve = binary_precision_recall_curve([1, 2, 3, 4, 5, 6], [0, 1, 0, 1, 1, 1])
        >>> round(curve.average_precision().item(), 3)
        0.95
        """
        device = self.recall.device
        precision, recall = (to_array(move(c, counting_device(device)).double()) for c in self[:2])
        total = as_result(rates.row_dot(recall[:-1] - recall[1:], precision[:-1])).clamp(max=1)
        return move(total, device).masked_fill(~_defined(self), math.nan)

    def at_recall(self, min_recall: Values) -> PRPoint:
        """The point with the highest precision among those with recall >= `min_recall`.

        A tie goes to the higher recall. A point with recall 0 is never chosen.

        Args:
            min_recall: A number in [0, 1], or a sequence of them.

        Returns:
            A `PRPoint(threshold, precision, recall)`, which is all NaN if no point is within the
            limit.

        >>> from roc_metric import binary_precision_recall_curve
        >>> curve = binary_precision_recall_curve([1, 2, 3, 4, 5, 6], [0, 1, 0, 1, 1, 1])
        >>> [value.item() for value in curve.at_recall(0.9)]
        [2.0, 0.8, 1.0]
        """
        limits = read_limits("min_recall", min_recall, self.recall, upper=False)
        best, minus_recall = _rising(self)
        allowed = torch.searchsorted(minus_recall, -limits, right=True)
        needed = take(best, allowed - 1).masked_fill(allowed == 0, math.inf)
        return _first_reaching(self, best, minus_recall, needed)

    def at_precision(self, min_precision: Values) -> PRPoint:
        """The point with the highest recall among those with precision >= `min_precision`.

        A tie goes to the higher precision. A point with recall 0 is never chosen.

        Args:
            min_precision: A number in [0, 1], or a sequence of them.

        Returns:
            A `PRPoint(threshold, precision, recall)`, which is all NaN if no point is within the
            limit.

        >>> from roc_metric import binary_precision_recall_curve
        >>> curve = binary_precision_recall_curve([1, 2, 3, 4, 5, 6], [0, 1, 0, 1, 1, 1])
        >>> curve.at_precision([0.8, 0.9]).recall.tolist()
        [1.0, 0.75]
        """
        limits = read_limits("min_precision", min_precision, self.precision, upper=False)
        return _first_reaching(self, *_rising(self), limits)

    def at_threshold(self, threshold: Values) -> PRPoint:
        """The precision and recall of `preds >= threshold`, for a number or a sequence of them.

        The point holds the curve's next threshold at or above the given one. On an exact curve the
        two flag the same samples. A binned or thinned curve knows only its own thresholds.

        Args:
            threshold: A score, or a sequence of them.

        Returns:
            A `PRPoint(threshold, precision, recall)`.

        >>> from roc_metric import binary_precision_recall_curve
        >>> curve = binary_precision_recall_curve([1, 2, 3, 4, 5, 6], [0, 1, 0, 1, 1, 1])
        >>> [value.item() for value in curve.at_threshold(2.5)]
        [3.0, 0.75, 0.75]
        """
        return _point(self, _choosing.count_below(self.thresholds, threshold), _defined(self))

    def max_f1(self) -> PRPoint:
        """The point with the greatest F1, which is its `f1`. A tie goes to the higher threshold.

        Returns:
            A `PRPoint(threshold, precision, recall)`.

        >>> from roc_metric import binary_precision_recall_curve
        >>> curve = binary_precision_recall_curve([1, 2, 3, 4, 5, 6], [0, 1, 0, 1, 1, 1])
        >>> point = curve.max_f1()
        >>> point.threshold.item(), round(point.f1.item(), 3)
        (2.0, 0.889)
        """
        loss = -to_array(_f1(self.precision, self.recall).flip(0))
        i = as_result(len(loss) - 1 - _choosing.first_least(loss, 0))
        return _point(self, i, take(self.recall, i) > 0)

    def thin(self, max_points: int) -> "PRCurve":
        """At most `max_points` of the points, with both ends.

        Half of them are spread evenly in recall, and half go where precision changes.

        Args:
            max_points: An integer >= 2.

        Returns:
            A `PRCurve`, which is this one if it is short enough.

        >>> from roc_metric import binary_precision_recall_curve
        >>> curve = binary_precision_recall_curve([1, 2, 3, 4, 5, 6], [0, 1, 0, 1, 1, 1])
        >>> curve.thin(4).recall.tolist()
        [1.0, 0.75, 0.5, 0.0]
        """
        max_points = check_integer("max_points", max_points, least=2)
        if len(self.recall) <= max_points:
            return self
        index = _thinning.pr_index(self.precision, self.recall, max_points)
        return PRCurve(self.precision[index], self.recall[index], self.thresholds[index[:-1]])

    def plot(
        self, ax: "Axes | None" = None, *, label: str | None = None, **line_options: Any
    ) -> "tuple[Figure, Axes]":
        """Draw the curve on `ax` or on a new pyplot figure.

        A dashed line marks chance, which is the prevalence.

        Args:
            ax: The axes to draw on. Plot on one `ax` again to compare curves.
            label: The curve's name in the legend, beside its average precision.
            line_options: Options of matplotlib's `plot`, such as `color` and `linestyle`.

        Returns:
            The matplotlib figure and axes.

        >>> from roc_metric import binary_precision_recall_curve
        >>> curve = binary_precision_recall_curve([1, 2, 3, 4, 5, 6], [0, 1, 0, 1, 1, 1])
        >>> from matplotlib.figure import Figure
        >>> figure, ax = curve.plot(Figure().subplots(), label="model")
        """
        from ._plotting import draw_result

        return draw_result(self, ax, label=label, **line_options)


def _f1(precision: Tensor, recall: Tensor) -> Tensor:
    return (2 * precision * recall / (precision + recall)).masked_fill_(recall == 0, 0)


def _defined(curve: PRCurve) -> Tensor:
    return ~curve.recall[0].isnan() & (len(curve.thresholds) > 0)


def _rising(curve: PRCurve) -> tuple[Tensor, Tensor]:
    """Two arrays that can be searched: the best precision so far, and minus the recall."""
    device = curve.precision.device  # MPS has no `cummax` before torch 2.8.
    precision = curve.precision.masked_fill(curve.recall == 0, 0).to(counting_device(device))
    return precision.cummax(0).values.to(device), to_tensor(-to_array(curve.recall))


def _first_reaching(curve: PRCurve, best: Tensor, minus_recall: Tensor, needed: Tensor) -> PRPoint:
    first = torch.searchsorted(best, needed)
    # Of the points with one recall, the last has the fewest false positives.
    last = torch.searchsorted(minus_recall, take(minus_recall, first), right=True) - 1
    return _point(curve, last, _defined(curve) & (take(curve.recall, first) > 0))


def _point(curve: PRCurve, i: Tensor, found: Tensor) -> PRPoint:
    size = len(curve.thresholds)
    thresholds = curve.thresholds if size else curve.thresholds.new_zeros(1)
    threshold = take(thresholds, i).masked_fill(i >= size, math.inf)
    values = [threshold, take(curve.precision, i), take(curve.recall, i)]
    return PRPoint(*_choosing.point(values, found, threshold.dtype))
