"""The ROC curve, and the answers that can be read off it."""

import math
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

import torch
from torch import Tensor

from .._backend.arrays import Array, counting_device, move, namespace, to_array
from .._backend.conversion import Values
from .._options import check_integer, check_number
from .._stats import rates
from .._stats.limits import epsilon, read_limits
from .._stats.lookup import as_result, larger, search, take, where
from . import _choosing, _thinning

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PlotKind: TypeAlias = Literal["roc", "log", "loglog", "det"]


class OperatingPoint(NamedTuple):
    """A threshold, and the rates that `preds >= threshold` gives. All NaN where there is none.

    `preds` may be a tensor or a NumPy array. Where a method was given a sequence, each field has
    one entry for each of its items.

    Attributes:
        threshold: The lowest score that is flagged as positive.
        fpr: The share of negatives that are flagged.
        tpr: The share of positives that are flagged.

    >>> from roc_metric import binary_roc
    >>> import numpy as np
    >>> preds = np.array([0.9, 0.6, 0.4, 0.2])
    >>> threshold, fpr, tpr = binary_roc(preds, [1, 1, 0, 0]).youden()
    >>> preds >= threshold
    array([ True,  True, False, False])
    """

    threshold: Tensor
    fpr: Tensor
    tpr: Tensor


class ROCCurve(NamedTuple):
    """Point i holds the rates of `score >= thresholds[i]`, from the highest threshold down.

    Attributes:
        fpr: The false positive rates, which rise. NaN without negatives.
        tpr: The true positive rates, which rise. NaN without positives.
        thresholds: The falling thresholds. The first of an exact curve lies above all scores.

    >>> from roc_metric import binary_roc
    >>> curve = binary_roc([0.8, 0.7, 0.5, 0.5, 0.5, 0.5, 0.3], [1, 1, 0, 0, 1, 1, 0])
    >>> curve.thresholds.tolist()
    [1.8, 0.8, 0.7, 0.5, 0.3]
    >>> [value.item() for value in curve.at_fpr(0.1)]
    [0.7, 0.0, 0.5]
    >>> curve.at_threshold([0.75, 0.45]).tpr.tolist()
    [0.25, 1.0]
    """

    fpr: Tensor
    tpr: Tensor
    thresholds: Tensor

    def auc(
        self,
        *,
        fpr_range: tuple[float, float] | None = None,
        tpr_range: tuple[float, float] | None = None,
        standardize: bool = False,
    ) -> Tensor:
        """The trapezoid area: whole, or over one range of FPR or of TPR.

        Args:
            fpr_range: A pair (low, high) in [0, 1], for the area under TPR between those FPRs.
            tpr_range: The same, for the area under specificity between two TPRs. Pass at most one
                of the ranges.
            standardize: True applies McClish's scale, on which chance is 0.5 and a perfect ranking
                1.

        Returns:
            A 0-d tensor, which is NaN if the curve lacks a class.

        >>> from roc_metric import binary_roc
        >>> curve = binary_roc([1, 2, 3, 6, 4, 5, 7, 8], [0, 0, 0, 0, 1, 1, 1, 1])
        >>> curve.auc().item(), curve.auc(fpr_range=(0, 0.5)).item()
        (0.875, 0.375)
        """
        extent = rates.check_extent(fpr_range, tpr_range)
        return _result(rates.area(*_closed(self), extent, standardize), self.fpr)

    def log_auc(self, fpr_range: tuple[float, float] = (0.001, 0.1)) -> Tensor:
        """The mean TPR over a range of FPR on a logarithmic axis, by trapezoids on that axis.

        Args:
            fpr_range: A pair (low, high) with 0 < low < high <= 1.

        Returns:
            A 0-d tensor in [0, 1], which is NaN if the curve lacks a class.

        >>> from roc_metric import binary_roc
        >>> curve = binary_roc([1, 2, 3, 6, 4, 5, 7, 8], [0, 0, 0, 0, 1, 1, 1, 1])
        >>> curve.log_auc((0.125, 0.5)).item()
        0.75
        """
        extent = rates.check_log_extent(fpr_range)
        return _result(rates.log_area(*_closed(self), extent), self.fpr)

    def at_fpr(self, max_fpr: Values) -> OperatingPoint:
        """The point with the highest TPR among those with FPR <= `max_fpr`, at its lowest FPR.

        Args:
            max_fpr: A number in [0, 1], or a sequence of them.

        Returns:
            An `OperatingPoint(threshold, fpr, tpr)`, which is all NaN if no point is within the
            limit.

        >>> from roc_metric import binary_roc
        >>> curve = binary_roc([1, 2, 3, 6, 4, 5, 7, 8], [0, 0, 0, 0, 1, 1, 1, 1])
        >>> curve.at_fpr([0.1, 0.25]).tpr.tolist()
        [0.5, 1.0]
        """
        curve = _View(self)
        limits = read_limits("max_fpr", max_fpr, curve.fpr, upper=True)
        return curve.best_within(limits, curve.defined)

    def at_tpr(self, min_tpr: Values) -> OperatingPoint:
        """The point with the lowest FPR among those with TPR >= `min_tpr`, at its highest TPR.

        Args:
            min_tpr: A number in [0, 1], or a sequence of them.

        Returns:
            An `OperatingPoint(threshold, fpr, tpr)`, which is all NaN if no point is within the
            limit.

        >>> from roc_metric import binary_roc
        >>> curve = binary_roc([1, 2, 3, 6, 4, 5, 7, 8], [0, 0, 0, 0, 1, 1, 1, 1])
        >>> [value.item() for value in curve.at_tpr(0.9)]
        [4.0, 0.25, 1.0]
        """
        curve = _View(self)
        limits = read_limits("min_tpr", min_tpr, curve.tpr, upper=False)
        first = larger(search(curve.tpr, limits), curve.first_real)
        return curve.best_within(take(curve.fpr, first), curve.defined & (first < len(curve.tpr)))

    def at_threshold(self, threshold: Values) -> OperatingPoint:
        """The rates of `preds >= threshold`, for a number or a sequence of them.

        The point holds the curve's next threshold at or above the given one. On an exact curve the
        two flag the same samples. A binned or thinned curve knows only its own thresholds, and
        a mean at each FPR has none, so it gives NaN.

        Args:
            threshold: A score, or a sequence of them.

        Returns:
            An `OperatingPoint(threshold, fpr, tpr)`.

        >>> from roc_metric import binary_roc
        >>> curve = binary_roc([1, 2, 3, 6, 4, 5, 7, 8], [0, 0, 0, 0, 1, 1, 1, 1])
        >>> [value.item() for value in curve.at_threshold(4.5)]
        [5.0, 0.25, 0.75]
        """
        i = len(self.thresholds) - 1 - _choosing.count_below(self.thresholds.flip(0), threshold)
        fields = (self.thresholds, math.inf), (self.fpr, 0), (self.tpr, 0)
        values = [take(field, i).masked_fill(i < 0, above_all) for field, above_all in fields]
        defined = as_result(_View(self).defined) & ~self.thresholds[0].isnan()
        return OperatingPoint(*_choosing.point(values, defined, self.thresholds.dtype))

    def at_eer(self) -> OperatingPoint:
        """The point whose FPR is nearest to its 1 - TPR. A tie goes to the higher threshold.

        Returns:
            An `OperatingPoint(threshold, fpr, tpr)`. `eer` gives the interpolated rate.

        >>> from roc_metric import binary_roc
        >>> curve = binary_roc([1, 2, 3, 6, 4, 5, 7, 8], [0, 0, 0, 0, 1, 1, 1, 1])
        >>> [value.item() for value in curve.at_eer()]
        [5.0, 0.25, 0.75]
        """
        curve = _View(self)
        fpr, tpr = curve.fpr, curve.tpr
        after = rates.count_before_eer(fpr, tpr)
        before = larger(after - 1, curve.first_real)
        gaps = [abs(take(fpr, i) + take(tpr, i) - 1) for i in (before, after)]
        nearest = where(gaps[0] <= gaps[1] + 4 * epsilon(fpr), before, after)
        # Neighbouring thresholds of a binned curve can give the same rates.
        first = larger(*(search(rate, take(rate, nearest)) for rate in (fpr, tpr)))
        return curve.point(larger(first, curve.first_real), curve.defined)

    def youden(self) -> OperatingPoint:
        """The point with the greatest TPR - FPR. A tie goes to the higher threshold.

        Returns:
            An `OperatingPoint(threshold, fpr, tpr)`.

        >>> from roc_metric import binary_roc
        >>> curve = binary_roc([1, 2, 3, 6, 4, 5, 7, 8], [0, 0, 0, 0, 1, 1, 1, 1])
        >>> [value.item() for value in curve.youden()]
        [4.0, 0.25, 1.0]
        """
        return _View(self).cheapest(0.5, 0.5)

    def min_cost(
        self, *, fp_cost: float = 1, fn_cost: float = 1, prevalence: float
    ) -> OperatingPoint:
        """The point with the least expected cost where a share `prevalence` is positive.

        A tie goes to the higher threshold.

        Args:
            fp_cost: The cost of one false positive.
            fn_cost: The cost of one false negative.
            prevalence: The share of positives where the threshold will be used.

        Returns:
            An `OperatingPoint(threshold, fpr, tpr)`.

        >>> from roc_metric import binary_roc
        >>> curve = binary_roc([1, 2, 3, 6, 4, 5, 7, 8], [0, 0, 0, 0, 1, 1, 1, 1])
        >>> [value.item() for value in curve.min_cost(fn_cost=2, prevalence=0.1)]
        [7.0, 0.0, 0.5]
        """
        return _View(self).cheapest(*_costs(fp_cost, fn_cost, prevalence, zero_allowed=True))

    def min_dcf(self, *, fp_cost: float = 1, fn_cost: float = 1, prevalence: float) -> Tensor:
        """The least detection cost, normalised as in NIST's speaker recognition evaluations.

        It is the expected cost at `min_cost`, over that of flagging every sample or none,
        whichever is cheaper. So 0 is perfect, and 1 means that the scores are of no use.

        Args:
            fp_cost: The cost of one false positive.
            fn_cost: The cost of one false negative.
            prevalence: The share of positives where the threshold will be used.

        Returns:
            A 0-d tensor in [0, 1].

        >>> from roc_metric import binary_roc
        >>> curve = binary_roc([1, 2, 3, 6, 4, 5, 7, 8], [0, 0, 0, 0, 1, 1, 1, 1])
        >>> curve.min_dcf(prevalence=0.01).item()
        0.5
        """
        per_fpr, per_fnr = _costs(fp_cost, fn_cost, prevalence, zero_allowed=False)
        _, fpr, tpr = _View(self).cheapest(per_fpr, per_fnr)
        # A binned curve may lack the two ends, whose cheaper one costs 1.
        return ((per_fpr * fpr + per_fnr * (1 - tpr)) / min(per_fpr, per_fnr)).clamp(max=1)

    def eer(self) -> Tensor:
        """The equal error rate, where FPR = 1 - TPR, interpolated along the curve.

        Returns:
            A 0-d tensor. `at_eer` gives the nearest point with its threshold.

        >>> from roc_metric import binary_roc
        >>> curve = binary_roc([1, 2, 3, 6, 4, 5, 7, 8], [0, 0, 0, 0, 1, 1, 1, 1])
        >>> curve.eer().item()
        0.25
        """
        return _result(rates.eer(*_closed(self)), self.fpr)

    def thin(self, max_points: int) -> "ROCCurve":
        """At most `max_points` of the points, whose area is within 2 / `max_points` of the curve's.

        Both ends stay. Half of the points are spread evenly along the curve, and the rest
        logarithmically towards FPR 0 and towards TPR 1.

        Args:
            max_points: An integer >= 2.

        Returns:
            An `ROCCurve`, which is this one if it is short enough.

        >>> from roc_metric import binary_roc
        >>> curve = binary_roc([1, 2, 3, 6, 4, 5, 7, 8], [0, 0, 0, 0, 1, 1, 1, 1])
        >>> curve.thin(4).fpr.tolist()
        [0.0, 0.25, 0.25, 1.0]
        """
        max_points = check_integer("max_points", max_points, least=2)
        if len(self.fpr) <= max_points:
            return self
        fpr, tpr = self.fpr, self.tpr
        if not _View(self).defined:  # Spread the points along the axis that exists.
            fpr, tpr = (tpr, tpr) if fpr[0].isnan() else (fpr, fpr)
        index = _thinning.roc_index(fpr, tpr, max_points)
        return ROCCurve(*(field.index_select(0, index) for field in self))

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        kind: PlotKind = "roc",
        label: str | None = None,
        **line_options: Any,
    ) -> "tuple[Figure, Axes]":
        """Draw the curve on `ax` or on a new pyplot figure.

        Args:
            ax: The axes to draw on. Plot on one `ax` again to compare curves.
            kind: "roc" for linear axes, "log" for a logarithmic FPR, "loglog" for a logarithmic TPR
                too, or "det" for the miss rate against FPR on normal-deviate axes.
            label: The curve's name in the legend, beside its AUC, or its EER for "det".
            line_options: Options of matplotlib's `plot`, such as `color` and `linestyle`.

        Returns:
            The matplotlib figure and axes.

        >>> from roc_metric import binary_roc
        >>> curve = binary_roc([1, 2, 3, 6, 4, 5, 7, 8], [0, 0, 0, 0, 1, 1, 1, 1])
        >>> from matplotlib.figure import Figure
        >>> figure, ax = curve.plot(Figure().subplots(), kind="log", label="model")
        """
        from ._plotting import draw_result

        return draw_result(self, ax, kind=kind, label=label, **line_options)


def _costs(
    fp_cost: float, fn_cost: float, prevalence: float, zero_allowed: bool
) -> tuple[float, float]:
    """The expected cost of an FPR of 1 and of a miss rate of 1, in a unit that cannot overflow."""
    prevalence = check_number("prevalence", prevalence, "[]" if zero_allowed else "()")
    ends = "[)" if zero_allowed else "()"
    per_fpr = check_number("fp_cost", fp_cost, ends, math.inf) * (1 - prevalence)
    per_fnr = check_number("fn_cost", fn_cost, ends, math.inf) * prevalence
    _, exponent = math.frexp(max(per_fpr, per_fnr))
    return math.ldexp(per_fpr, -exponent), math.ldexp(per_fnr, -exponent)


def _closed(curve: ROCCurve) -> tuple[Array, Array]:
    """The rates in float64, from (0, 0) to (1, 1), which a binned curve may not reach."""
    fpr, tpr, _ = curve
    if not (fpr.is_cpu and fpr.dtype == tpr.dtype == torch.float64):
        fpr, tpr = (move(field, counting_device(field.device)).double() for field in (fpr, tpr))
    x, y = to_array(fpr), to_array(tpr)
    # A repeated end changes no answer, and on an accelerator a copy costs less than a look.
    if fpr.is_cpu and x[0] + y[0] == 0 and x[-1] + y[-1] == 2:
        return x, y
    zero, xp = 0 * (x[:1] + y[:1]), namespace(x)  # NaN for an undefined curve
    one = zero + 1
    return xp.concatenate([zero, x, one]), xp.concatenate([zero, y, one])


def _result(value: Array, like: Tensor) -> Tensor:
    return as_result(value) if like.is_cpu else move(as_result(value), like.device)


class _View:
    """A curve's fields as arrays, from which operating points are chosen."""

    def __init__(self, curve: ROCCurve) -> None:
        self.fpr, self.tpr, self.thresholds = map(to_array, curve)
        self.dtype = curve.thresholds.dtype
        self.defined = self.fpr[0] + self.tpr[0] >= 0  # False for NaN
        # The index of the first point that a threshold gives. None lies above an infinite score.
        self.first_real = where(self.thresholds[1] == math.inf, 1, 0) if len(self.fpr) > 1 else 0

    def point(self, i: Array, found: Array) -> OperatingPoint:
        values = take(self.thresholds, i), take(self.fpr, i), take(self.tpr, i)
        return OperatingPoint(*_choosing.point(values, found, self.dtype))

    def best_within(self, max_fpr: Array, found: Array) -> OperatingPoint:
        """The first point that has the highest TPR within `max_fpr`."""
        last = search(self.fpr, max_fpr, right=True) - 1
        best = larger(search(self.tpr, take(self.tpr, last)), self.first_real)
        return self.point(best, found & (last >= self.first_real))

    def cheapest(self, per_fpr: float, per_fnr: float) -> OperatingPoint:
        """The first point with the least `per_fpr * FPR + per_fnr * (1 - TPR)`."""
        cost = self.fpr * per_fpr
        cost -= self.tpr * per_fnr  # Adding the constant `per_fnr` would change no choice.
        cost[:1] = where(self.first_real > 0, math.inf, cost[:1])
        return self.point(_choosing.first_least(cost, 2 * per_fnr), self.defined)
