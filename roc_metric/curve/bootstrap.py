"""Bootstrap intervals for the answers that can be read off a curve."""

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._backend.arrays import CPU, move
from .._backend.conversion import Values
from .._options import check_integer, check_number
from .._stats import rates
from .._stats.limits import read_limits
from .._stats.lookup import search, take
from .._stats.resampling import Population, Reader, resample
from .._stats.undefined import warn
from . import _choosing
from .roc import PlotKind, ROCCurve

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_RESAMPLES = 10**5
# Past 10,000 resamples a band gets fewer points, to keep to this many values.
_BAND_VALUES = 1 << 22


class Interval(NamedTuple):
    """A statistic of all samples, its percentile interval, and its spread over the resamples.

    Where a method was given a sequence, each field has one entry for each of its items.

    Attributes:
        estimate: The statistic of the samples as they are.
        low: The lower percentile of the resamples' values.
        high: The upper one.
        std_error: The standard deviation of the resamples' values.

    >>> from roc_metric import bootstrap
    >>> estimate, low, high, std_error = bootstrap(range(40), [0, 0, 1, 0, 1] * 8).eer()
    >>> bool(low < estimate < high)
    True
    """

    estimate: Tensor
    low: Tensor
    high: Tensor
    std_error: Tensor


class ThresholdIntervals(NamedTuple):
    """An `Interval` for each rate that `preds >= threshold` gives.

    Attributes:
        tpr: The share of positives that are flagged: the sensitivity.
        fpr: The share of negatives that are flagged: 1 minus the specificity.
        ppv: The share of positives among the flagged samples.
        npv: The share of negatives among the others.

    >>> from roc_metric import bootstrap
    >>> tpr, fpr, ppv, npv = bootstrap(range(40), [0, 0, 1, 0, 1] * 8).at_threshold(20)
    >>> ppv.estimate.item()
    0.4
    """

    tpr: Interval
    fpr: Interval
    ppv: Interval
    npv: Interval


class Settings(NamedTuple):
    n_resamples: int
    level: float
    seed: int


def check_settings(n_resamples: int, level: float, seed: int) -> Settings:
    n_resamples, level = (
        check_integer("n_resamples", n_resamples),
        check_number("level", level, "()"),
    )
    if n_resamples < (least := _least_resamples(level)):
        raise ValueError(
            f"An interval at level {level} needs at least {least} resamples, so that one falls in "
            f"each tail, but n_resamples is {n_resamples}. Raise n_resamples, or lower the level."
        )
    if n_resamples > MAX_RESAMPLES:
        raise ValueError(f"n_resamples can be at most {MAX_RESAMPLES}, but got {n_resamples}.")
    return Settings(n_resamples, level, check_integer("seed", seed, least=0))


def _least_resamples(level: float) -> int:
    return math.ceil(2 / (1 - level) * (1 - 1e-6))  # 2 / (1 - 0.9) is a little over 20.


class Bootstrap:
    """Sorted samples, from which each method draws resamples and gives a percentile `Interval`.

    `bootstrap` and a metric's `bootstrap` method make one. It keeps no resamples: each call draws
    them anew from the seed, so its result does not depend on the calls before it.

    >>> from roc_metric import bootstrap
    >>> resampled = bootstrap(range(40), [0] * 10 + [0, 1] * 10 + [1] * 10)
    >>> estimate, low, high, std_error = resampled.auc(fpr_range=(0, 0.5), standardize=True)
    >>> bool(0.5 < low < estimate < high)
    True
    >>> resampled.tpr_at_fpr([0.1, 0.25]).estimate.tolist()
    [0.65, 0.8]
    """

    def __init__(
        self, population: Population, settings: Settings, dtype: torch.dtype, device: torch.device
    ) -> None:
        """Call `bootstrap` instead. `dtype` is the scores', and `device` the results'."""
        if population.defined:
            population.check_enough_units()
        self._population, self._settings = population, settings
        self._dtype, self._device = dtype, device

    def __repr__(self) -> str:
        n_resamples, level, seed = self._settings
        return f"Bootstrap({n_resamples=}, {level=}, {seed=})"

    def auc(
        self,
        *,
        fpr_range: tuple[float, float] | None = None,
        tpr_range: tuple[float, float] | None = None,
        standardize: bool = False,
    ) -> Interval:
        """The area under the curve, whole or partial, as `ROCCurve.auc` gives it.

        Args:
            fpr_range: A pair (low, high) in [0, 1], for the area under TPR between those FPRs.
            tpr_range: The same, for the area under specificity between two TPRs. Pass at most one
                of the ranges.
            standardize: True applies McClish's scale, on which chance is 0.5 and a perfect ranking
                1.

        Returns:
            An `Interval(estimate, low, high, std_error)`.

        >>> from roc_metric import bootstrap
        >>> resampled = bootstrap(range(40), [0] * 10 + [0, 1] * 10 + [1] * 10)
        >>> estimate, low, high, std_error = resampled.auc()
        >>> round(estimate.item(), 2), bool(low < estimate < high)
        (0.89, True)
        """
        extent = rates.check_extent(fpr_range, tpr_range)
        draws = self._read_rates(partial(rates.area, extent=extent, standardize=standardize))
        return self._interval("auc", draws)

    def eer(self) -> Interval:
        """The equal error rate, as `ROCCurve.eer` gives it.

        Returns:
            An `Interval(estimate, low, high, std_error)`.

        >>> from roc_metric import bootstrap
        >>> resampled = bootstrap(range(40), [0] * 10 + [0, 1] * 10 + [1] * 10)
        >>> estimate, low, high, std_error = resampled.eer()
        >>> round(estimate.item(), 2), bool(low < estimate < high)
        (0.25, True)
        """
        return self._interval("eer", self._read_rates(rates.eer))

    def tpr_at_fpr(self, max_fpr: Values) -> Interval:
        """The TPR of `ROCCurve.at_fpr`, for a number or a sequence of them.

        Each resample chooses its own threshold. For a fixed one, use `at_threshold`.

        Args:
            max_fpr: A number in [0, 1], or a sequence of them.

        Returns:
            An `Interval(estimate, low, high, std_error)`.

        >>> from roc_metric import bootstrap
        >>> resampled = bootstrap(range(40), [0] * 10 + [0, 1] * 10 + [1] * 10)
        >>> estimate, low, high, std_error = resampled.tpr_at_fpr(0.1)
        >>> round(estimate.item(), 2), bool(low < estimate < high)
        (0.65, True)
        """
        limits = read_limits("max_fpr", max_fpr, _no_rates(), upper=True)

        def read(fpr: Tensor, tpr: Tensor) -> Tensor:
            return take(tpr, search(fpr, limits.reshape(-1), right=True) - 1)

        return self._interval("tpr_at_fpr", self._read_rates(read, limits.shape))

    def fpr_at_tpr(self, min_tpr: Values) -> Interval:
        """The FPR of `ROCCurve.at_tpr`, for a number or a sequence of them.

        Each resample chooses its own threshold. For a fixed one, use `at_threshold`.

        Args:
            min_tpr: A number in [0, 1], or a sequence of them.

        Returns:
            An `Interval(estimate, low, high, std_error)`.

        >>> from roc_metric import bootstrap
        >>> resampled = bootstrap(range(40), [0] * 10 + [0, 1] * 10 + [1] * 10)
        >>> estimate, low, high, std_error = resampled.fpr_at_tpr(0.8)
        >>> round(estimate.item(), 2), bool(low < estimate < high)
        (0.25, True)
        """
        limits = read_limits("min_tpr", min_tpr, _no_rates(), upper=False)

        def read(fpr: Tensor, tpr: Tensor) -> Tensor:
            return take(fpr, search(tpr, limits.reshape(-1)))

        return self._interval("fpr_at_tpr", self._read_rates(read, limits.shape))

    def average_precision(self) -> Interval:
        """The average precision: the step sum under the precision-recall curve.

        Returns:
            An `Interval(estimate, low, high, std_error)`.

        >>> from roc_metric import bootstrap
        >>> resampled = bootstrap(range(40), [0] * 10 + [0, 1] * 10 + [1] * 10)
        >>> estimate, low, high, std_error = resampled.average_precision()
        >>> round(estimate.item(), 2), bool(low < estimate < high)
        (0.9, True)
        """

        def read(tp: np.ndarray, fp: np.ndarray) -> np.ndarray:
            flagged = (tp[:, 1:] + fp[:, 1:]).clip(np.finfo(float).tiny)
            return ((np.diff(tp) * (tp[:, 1:] / flagged)).sum(1) / tp[:, -1]).clip(max=1)

        with_positives = np.flatnonzero(np.diff(self._population.positives.reached)) + 1
        return self._interval("average_precision", self._read(self._rows(with_positives), read))

    def at_threshold(self, threshold: Values) -> ThresholdIntervals:
        """TPR, FPR and the predictive values of `preds >= threshold`.

        Args:
            threshold: A score, or a sequence of them. It should have been chosen on other samples.

        Returns:
            `ThresholdIntervals(tpr, fpr, ppv, npv)`, each of which is an `Interval`.

        >>> from roc_metric import bootstrap
        >>> resampled = bootstrap(range(40), [0] * 10 + [0, 1] * 10 + [1] * 10)
        >>> estimate, low, high, std_error = resampled.at_threshold(20).ppv
        >>> round(estimate.item(), 2), bool(low < estimate < high)
        (0.75, True)
        """
        rising = torch.from_numpy(self._population.thresholds[::-1].copy()).to(self._dtype)
        wanted = (len(rising) - _choosing.count_below(rising, threshold)).numpy()

        def read_at(wanted: np.ndarray) -> np.ndarray:
            rows = self._rows(wanted)
            read = partial(_confusion_rates, at=rows.searchsorted(wanted))
            return self._read(rows, read, (4, len(wanted)))

        flat = wanted.reshape(-1)
        # Counts are drawn between thresholds, so a threshold's draws would depend on the others.
        parts = flat[:, None] if self._population.only_counts and len(flat) else [flat]
        draws = np.concatenate(list(map(read_at, parts)), axis=2)
        draws = draws.reshape(len(draws), 4, *wanted.shape)
        names = ThresholdIntervals._fields
        return ThresholdIntervals(*map(self._interval, names, draws.swapaxes(0, 1)))

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        kind: PlotKind = "roc",
        label: str | None = None,
        **line_options: Any,
    ) -> "tuple[Figure, Axes]":
        """Draw the curve as `ROCCurve.plot` does, with a band.

        The band is pointwise: at each FPR it is the interval of the TPR there.

        Args:
            ax: The axes to draw on. Plot on one `ax` again to compare curves.
            kind: "roc" for linear axes, "log" for a logarithmic FPR, "loglog" for a logarithmic TPR
                too, or "det" for the miss rate against FPR on normal-deviate axes.
            label: The curve's name in the legend, beside the interval of its AUC, or of its EER for
                "det".
            line_options: Options of matplotlib's `plot`, such as `color` and `linestyle`.

        Returns:
            The matplotlib figure and axes.

        >>> from roc_metric import bootstrap
        >>> resampled = bootstrap(range(40), [0] * 10 + [0, 1] * 10 + [1] * 10)
        >>> from matplotlib.figure import Figure
        >>> figure, ax = resampled.plot(Figure().subplots(), label="model")
        """
        from ._plotting import Band, check_options, draw_band

        style = check_options(kind, line_options)
        every_row = np.arange(len(self._population.thresholds) + 1)
        (fpr,), (tpr,) = _rates(*self._population.observed(every_row))
        curve = ROCCurve(
            fpr, tpr, torch.from_numpy(np.append(math.inf, self._population.thresholds))
        )
        steps = min(400, _BAND_VALUES // self._settings.n_resamples)
        tail = np.geomspace(fpr.where(fpr > 0, 1).min().item() / 2, 0.5, steps // 2)
        even = np.arange(steps + 1) / steps
        grid = torch.from_numpy(np.unique([*even, *tail, *(1 - tail[::4])]))
        measure = rates.eer if kind == "det" else rates.area

        def read(fpr: Tensor, tpr: Tensor) -> Tensor:
            return torch.cat([measure(fpr, tpr)[:, None], rates.interpolate(fpr, tpr, grid)], 1)

        draws = self._read_rates(read, (1 + len(grid),))
        estimate, low, high, _ = self._summary("the band", draws)
        band = Band(grid.numpy(), low[1:], high[1:], (low[0], high[0]), self._settings.level)
        return draw_band(curve, estimate[0], band, ax, kind, label, style)

    def _rows(self, inner: np.ndarray) -> np.ndarray:
        """These rows of the table, with its first and its last."""
        return np.union1d(inner, [0, len(self._population.thresholds)])

    def _read(self, rows: np.ndarray, read: Reader, shape: tuple[int, ...] = ()) -> np.ndarray:
        """A statistic of this `shape`: of the samples as they are, and then of each resample."""
        if not self._population.defined:
            return np.full((1, *shape), math.nan)
        with np.errstate(invalid="ignore"):
            estimate = read(*self._population.observed(rows))
        draws = resample(
            self._population, rows, read, self._settings.n_resamples, self._settings.seed
        )
        return np.concatenate([estimate, draws]).reshape(1 + len(draws), *shape)

    def _read_rates(
        self, read: Callable[[Tensor, Tensor], Tensor], shape: tuple[int, ...] = ()
    ) -> np.ndarray:
        """The same for a statistic of the ROC curve, which needs only the curve's corners."""

        def read_counts(tp: np.ndarray, fp: np.ndarray) -> np.ndarray:
            undefined = (tp[:, -1] == 0) | (fp[:, -1] == 0)
            values = read(*_rates(tp, fp)).numpy()
            values[undefined] = math.nan
            return values

        return self._read(self._population.corners(), read_counts, shape)

    def _summary(self, name: str, values: np.ndarray) -> np.ndarray:
        """The four fields of an `Interval`, from what `_read` gave."""
        n_resamples, level, _ = self._settings
        estimate, draws = values[0].reshape(-1), values[1:].reshape(len(values) - 1, values[0].size)
        defined = (~np.isnan(draws)).sum(0)
        if self._population.defined and (missing := n_resamples - defined.min(initial=n_resamples)):
            warn(
                f"{name} is undefined in {missing} of {n_resamples} resamples, which are left out, "
                "so its interval may be too narrow. Those resamples lack a class, or lack samples "
                "on one side of the threshold.",
            )
        summary = np.full((4, len(estimate)), math.nan)
        summary[0] = estimate
        for i in np.flatnonzero(defined >= _least_resamples(level)):
            kept = draws[~np.isnan(draws[:, i]), i]
            summary[1:, i] = (
                *np.quantile(kept, [(1 - level) / 2, (1 + level) / 2]),
                kept.std(ddof=1),
            )
        return summary.reshape(4, *values.shape[1:])

    def _interval(self, name: str, values: np.ndarray) -> Interval:
        summary = self._summary(name, values)
        if (summary[1] == summary[2]).any():
            warn(
                f"{name} is the same in nearly all resamples, as it is where a model makes no "
                "errors of one kind. Its interval has no width, and does not show the uncertainty.",
            )
        return Interval(*move(torch.from_numpy(summary), self._device))


def _no_rates() -> Tensor:
    """A tensor of the dtype and device in which resamples are read."""
    return torch.empty(0, dtype=torch.float64, device=CPU)


def _rates(tp: np.ndarray, fp: np.ndarray) -> tuple[Tensor, Tensor]:
    """FPR and TPR, in the memory of the counts."""
    with np.errstate(invalid="ignore"):
        tp /= tp[:, -1:].copy()
        fp /= fp[:, -1:].copy()
    return torch.from_numpy(fp), torch.from_numpy(tp)


def _confusion_rates(tp: np.ndarray, fp: np.ndarray, at: np.ndarray) -> np.ndarray:
    positives, negatives, tp, fp = tp[:, -1:], fp[:, -1:], tp[:, at], fp[:, at]
    fn, tn = positives - tp, negatives - fp
    return np.stack([tp / positives, fp / negatives, tp / (tp + fp), tn / (tn + fn)], axis=1)
