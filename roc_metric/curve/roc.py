"""The ROC curve, and the answers that can be read off it."""

import math
from bisect import bisect_left
from fractions import Fraction
from typing import TYPE_CHECKING, Literal, NamedTuple

import torch
from torch import Tensor

from .._backend import arrays as _arrays
from .._backend.arrays import Array, counting_device, move, namespace, to_array, to_tensor
from .._options import check_integer, check_number
from .._stats import area as _area

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class OperatingPoint(NamedTuple):
    """A threshold, and the rates that `preds >= threshold` gives. All NaN where there is none."""

    threshold: Tensor
    fpr: Tensor
    tpr: Tensor


class ROCCurve(NamedTuple):
    """Point i holds the rates of `score >= thresholds[i]`, from the highest threshold down.

    >>> from roc_metric import binary_roc
    >>> curve = binary_roc([0.8, 0.7, 0.5, 0.5, 0.5, 0.5, 0.3], [1, 1, 0, 0, 1, 1, 0])
    >>> curve.thresholds.tolist()
    [1.8, 0.8, 0.7, 0.5, 0.3]
    >>> [value.item() for value in curve.at_fpr(0.1)]
    [0.7, 0.0, 0.5]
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

        Over a TPR range it is the area under specificity. `standardize` applies McClish's
        scale, on which chance is 0.5 and a perfect ranking 1.
        """
        if fpr_range is not None and tpr_range is not None:
            raise ValueError("Pass fpr_range or tpr_range, but not both.")
        by_tpr = tpr_range is not None
        low, high = _check_range(
            *(("tpr_range", tpr_range) if by_tpr else ("fpr_range", fpr_range))
        )
        if _undefined(self):
            return _arrays.scalar(math.nan, self.fpr.device)

        fpr, tpr = _closed(self)
        x, y = (tpr, fpr) if by_tpr else (fpr, tpr)
        twice = _area.fold_until(y, x, high).twice_area - _area.fold_until(y, x, low).twice_area
        area, chance, perfect = Fraction(twice) / 2, (high * high - low * low) / 2, high - low
        if by_tpr:
            area, chance = perfect - area, perfect - chance
        if standardize:
            area = _area.standardized(area, chance, perfect)
        return _arrays.scalar(float(area), self.fpr.device)

    def at_fpr(self, max_fpr: float) -> OperatingPoint:
        """The point with the highest TPR among those with FPR <= `max_fpr`, at its lowest FPR."""
        limit = check_number("max_fpr", max_fpr, "[]")
        real = _real(self)
        reached = int(torch.searchsorted(real.fpr, limit, right=True))
        if _undefined(self) or not reached:
            return _no_point(self)
        return _point(real, int(torch.searchsorted(real.tpr, real.tpr[reached - 1])))

    def at_tpr(self, min_tpr: float) -> OperatingPoint:
        """The point with the lowest FPR among those with TPR >= `min_tpr`, at its highest TPR."""
        limit = check_number("min_tpr", min_tpr, "[]")
        real = _real(self)
        first = int(torch.searchsorted(real.tpr, limit))
        if _undefined(self) or first == len(real.tpr):
            return _no_point(self)
        return self.at_fpr(real.fpr[first].item())

    def youden(self) -> OperatingPoint:
        """The point with the greatest TPR - FPR. A tie goes to the higher threshold."""
        return self.min_cost(prevalence=0.5)

    def min_cost(
        self, *, fp_cost: float = 1, fn_cost: float = 1, prevalence: float
    ) -> OperatingPoint:
        """The point with the least expected cost where a share `prevalence` is positive.

        A tie goes to the higher threshold.
        """
        prevalence = check_number("prevalence", prevalence, "[]")
        per_fpr = check_number("fp_cost", fp_cost, "[)", math.inf) * (1 - prevalence)
        per_fnr = check_number("fn_cost", fn_cost, "[)", math.inf) * prevalence
        if _undefined(self):
            return _no_point(self)
        real = _real(self)
        cost = (1 - to_array(real.tpr)) * per_fnr
        cost += to_array(real.fpr) * per_fpr
        least = cost.min()
        # Costs that are equal as fractions can differ by the rounding of their rates.
        slack = 4 * torch.finfo(self.fpr.dtype).eps * (least + per_fnr)
        return _point(real, int(_arrays.nonzero(cost <= least + slack)[0]))

    def eer(self) -> Tensor:
        """The equal error rate, where FPR = 1 - TPR, interpolated along the curve."""
        if _undefined(self):
            return _arrays.scalar(math.nan, self.fpr.device)
        fpr, tpr = _closed(self)
        i = bisect_left(range(len(fpr)), 1, key=lambda i: (fpr[i] + tpr[i]).item())
        (x0, x1), (y0, y1) = fpr[i - 1 : i + 1].tolist(), tpr[i - 1 : i + 1].tolist()
        rate = x0 + (x1 - x0) * (1 - x0 - y0) / ((x1 - x0) + (y1 - y0))
        return _arrays.scalar(rate, self.fpr.device)

    def thin(self, max_points: int) -> "ROCCurve":
        """At most `max_points` of the points, whose area is within 2 / `max_points` of the curve's.

        Both ends stay. Half of the points are spread evenly along the curve, and the rest
        logarithmically towards FPR 0 and towards TPR 1.
        """
        max_points = check_integer("max_points", max_points, least=2)
        if len(self.fpr) <= max_points:
            return self
        fpr, tpr = self.fpr, self.tpr
        if _undefined(self):  # Spread the points along the axis that exists.
            fpr, tpr = (tpr, tpr) if fpr[0].isnan() else (fpr, fpr)
        index = _thinned_index(fpr, tpr, max_points)
        return ROCCurve(*(column[index] for column in self))

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        kind: Literal["roc", "log", "det"] = "roc",
        label: str | None = None,
    ) -> "tuple[Figure, Axes]":
        """Draw the curve with its AUC in the legend, on `ax` or on a new pyplot figure.

        `kind` is "roc" for linear axes, "log" for a logarithmic FPR, or "det" for the miss rate
        against FPR on normal-deviate axes. Plot on one `ax` again to compare curves.
        """
        from ..curve._plotting import MAX_POINTS, draw

        return draw(*self.thin(MAX_POINTS)[:2], self.auc().item(), ax, kind, label)


def _check_range(name: str, bounds: tuple[float, float] | None) -> tuple[Fraction, Fraction]:
    if bounds is None:
        return Fraction(0), Fraction(1)
    expected = f"{name} must be a pair (low, high) with low < high, but got {bounds!r}."
    try:
        first, second = bounds
    except (TypeError, ValueError) as error:
        raise type(error)(expected) from None
    low, high = (Fraction(check_number(name, bound, "[]")) for bound in (first, second))
    if low >= high:
        raise ValueError(expected)
    return low, high


def _undefined(curve: ROCCurve) -> bool:
    return math.isnan(curve.fpr[0].item() + curve.tpr[0].item())


def _closed(curve: ROCCurve) -> tuple[Array, Array]:
    """The rates in float64, from (0, 0) to (1, 1), which a binned curve may not reach."""
    device = counting_device(curve.fpr.device)
    fpr, tpr = (to_array(move(rates, device).double()) for rates in curve[:2])
    if fpr[0] + tpr[0] == 0 and fpr[-1] == tpr[-1] == 1:
        return fpr, tpr
    xp = namespace(fpr)
    zero = xp.zeros_like(fpr[:1])
    return xp.concatenate([zero, fpr, zero + 1]), xp.concatenate([zero, tpr, zero + 1])


def _real(curve: ROCCurve) -> ROCCurve:
    """The points that a threshold gives. No threshold lies above an infinite score."""
    top = curve.thresholds[:2].tolist()
    if top == [math.inf, math.inf]:
        return ROCCurve(*(column[1:] for column in curve))
    return curve


def _point(curve: ROCCurve, i: int) -> OperatingPoint:
    # Copies, so that a point does not keep the whole curve's memory alive.
    return OperatingPoint(curve.thresholds[i].clone(), curve.fpr[i].clone(), curve.tpr[i].clone())


def _no_point(curve: ROCCurve) -> OperatingPoint:
    columns = curve.thresholds, curve.fpr, curve.tpr
    return OperatingPoint(*(column.new_full((), math.nan) for column in columns))


def _thinned_index(fpr: Tensor, tpr: Tensor, max_points: int) -> Tensor:
    """The ends, and the points on both sides of each mark.

    Between two points that stay, either nothing was dropped or fpr + tpr rises by no more than
    the step between even marks, which bounds the change in area.
    """
    marks = (max_points - 2) // 2
    even, at_high_tpr = (marks + 1) // 2, marks // 8
    at_low_fpr = marks - even - at_high_tpr
    last = len(fpr) - 1

    def steps(count: int) -> Tensor:
        return torch.arange(1, count + 1, dtype=fpr.dtype, device=fpr.device) / (count + 1)

    least_fpr = fpr[torch.searchsorted(fpr, 0.0, right=True).clamp(max=last)]
    least_fnr = 1 - tpr[(torch.searchsorted(tpr, 1.0) - 1).clamp(min=0)]
    after = torch.cat(
        [
            torch.searchsorted(to_tensor(to_array(fpr) + to_array(tpr)), 2 * steps(even)),
            torch.searchsorted(fpr, least_fpr ** _from_one(steps(at_low_fpr))),
            torch.searchsorted(tpr, 1 - least_fnr ** _from_one(steps(at_high_tpr)), right=True),
        ]
    )
    return torch.cat([after.new_tensor([0, last]), after - 1, after]).clamp(0, last).unique()


def _from_one(steps: Tensor) -> Tensor:
    """Rescale rising steps to end at 1, so that the last mark is the least rate itself."""
    return steps / steps[-1:]
