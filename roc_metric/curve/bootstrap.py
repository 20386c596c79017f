"""Bootstrap intervals for the answers that can be read off a curve."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor

from .._backend.arrays import CPU
from .._backend.conversion import Values
from .._options import check_integer, check_number
from .._stats import rates
from .._stats.confidence import margins_of_difference
from .._stats.limits import read_limits
from .._stats.lookup import search, take
from .._stats.reading import or_one
from .._stats.resampling import Population, Reader, resample
from . import _choosing
from .intervals import Interval
from .roc import PlotKind, ROCCurve

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

RateReader: TypeAlias = Callable[[Tensor, Tensor], Tensor]  # of FPR and TPR

MAX_RESAMPLES = 10**5
# Past 10,000 resamples a band gets fewer points, to keep to this many values.
_BAND_VALUES = 1 << 22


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


class Model(NamedTuple):
    population: Population
    dtype: torch.dtype  # of the scores


class _Draws(NamedTuple):
    """A statistic of one model."""

    estimate: np.ndarray
    readings: np.ndarray  # the two of each resample, in dimension 1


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
    """Sorted samples, from which each method draws resamples and gives an `Interval`.

    `bootstrap` and a metric's `bootstrap` method make one. It keeps no resamples: each call draws
    them anew from the seed, so its result does not depend on the calls before it. With a
    `baseline`, each interval is that of the difference from it.

    >>> from roc_metric import bootstrap
    >>> resampled = bootstrap(range(40), [0] * 10 + [0, 1] * 10 + [1] * 10)
    >>> estimate, low, high, std_error = resampled.auc(fpr_range=(0, 0.5), standardize=True)
    >>> bool(0.5 < low < estimate < high)
    True
    >>> resampled.tpr_at_fpr([0.1, 0.25]).estimate.tolist()
    [0.65, 0.8]
    """

    def __init__(self, models: Sequence[Model], settings: Settings, device: torch.device) -> None:
        """Call `bootstrap` instead. A second model is the baseline. Results go to `device`."""
        self._models, self._settings, self._device = models, settings, device

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if "_population" in state:  # Format version 2 had a single model.
            self._models = [Model(state["_population"], state["_dtype"])]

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
        return self._of_rates(partial(rates.area, extent=extent, standardize=standardize))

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
        return self._of_rates(rates.eer)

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

        return self._of_rates(read, limits.shape)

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

        return self._of_rates(read, limits.shape)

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

        def draw(model: int) -> _Draws:
            population = self._models[model].population
            rows = self._rows(model, np.flatnonzero(np.diff(population.positives.reached)) + 1)
            own = population.unseen_weights()[0] if population.defined else 0
            return self._draw(
                model, rows, partial(_average_precision, own=own, units=population.units())
            )

        return self._interval(self._summary(list(map(draw, range(len(self._models))))))

    def at_threshold(self, threshold: Values) -> ThresholdIntervals:
        """TPR, FPR and the predictive values of `preds >= threshold`.

        Args:
            threshold: A score, or a sequence of them. It should have been chosen on other samples.
                A baseline's scores are compared with the same one.

        Returns:
            `ThresholdIntervals(tpr, fpr, ppv, npv)`, each of which is an `Interval`.

        >>> from roc_metric import bootstrap
        >>> resampled = bootstrap(range(40), [0] * 10 + [0, 1] * 10 + [1] * 10)
        >>> estimate, low, high, std_error = resampled.at_threshold(20).ppv
        >>> round(estimate.item(), 2), bool(low < estimate < high)
        (0.75, True)
        """

        def draw(model: int) -> _Draws:
            population, dtype = self._models[model]
            rising = torch.from_numpy(population.thresholds[::-1].copy()).to(dtype)
            wanted = (len(rising) - _choosing.count_below(rising, threshold)).numpy()
            # Counts are drawn between thresholds, so one's draws would depend on the others.
            flat, parts = wanted.reshape(-1), []
            for own in flat[:, None] if population.only_counts and len(flat) else [flat]:
                rows = self._rows(model, own)
                read = partial(_confusion_rates, at=rows.searchsorted(own) + 1)
                parts.append(self._draw(model, rows, read, (4, len(own))))
            joined = (np.concatenate(field, -1) for field in zip(*parts, strict=True))
            return _Draws(*(field.reshape(field.shape[:-1] + wanted.shape) for field in joined))

        summary = self._summary(list(map(draw, range(len(self._models)))))
        return ThresholdIntervals(*map(self._interval, summary.swapaxes(0, 1)))

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        kind: PlotKind = "roc",
        label: str | None = None,
        **line_options: Any,
    ) -> "tuple[Figure, Axes]":
        """Draw the curve as `ROCCurve.plot` does, with a band.

        The band is pointwise: at each FPR it is the interval of the TPR there. A baseline gets a
        curve and a band of its own.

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
        from ._plotting import check_options, draw_band

        style = check_options(kind, line_options)
        figure, ax = draw_band(*self._band(0, kind), ax, kind, label, style)
        if len(self._models) > 1:
            draw_band(*self._band(1, kind), ax, kind, "baseline", style | {"color": "0.45"})
        return figure, ax

    def _band(self, model: int, kind: PlotKind) -> tuple[ROCCurve, float, Any]:
        """A model's curve, the score for its legend, and its band."""
        from ._plotting import Band

        population = self._models[model].population
        counts = population.observed(np.arange(len(population.thresholds) + 1))
        fpr, tpr = (rate[0, 1:-1] for rate in _rates(*counts))
        curve = ROCCurve(fpr, tpr, torch.from_numpy(np.append(math.inf, population.thresholds)))
        steps = min(400, _BAND_VALUES // self._settings.n_resamples)
        tail = np.geomspace(fpr.where(fpr > 0, 1).min().item() / 2, 0.5, steps // 2)
        even = np.arange(steps + 1) / steps
        grid = torch.from_numpy(np.unique([*even, *tail, *(1 - tail[::4])]))
        measure = rates.eer if kind == "det" else rates.area

        def read(fpr: Tensor, tpr: Tensor) -> Tensor:
            return torch.cat([measure(fpr, tpr)[:, None], rates.interpolate(fpr, tpr, grid)], 1)

        estimate, low, high, _ = self._summary([self._draw_rates(model, read, (1 + len(grid),))])
        band = Band(grid.numpy(), low[1:], high[1:], (low[0], high[0]), self._settings.level)
        return curve, estimate[0], band

    def _rows(self, model: int, inner: np.ndarray) -> np.ndarray:
        """These rows of a model's table, with its first and its last."""
        return np.union1d(inner, [0, len(self._models[model].population.thresholds)])

    def _draw(
        self, model: int, rows: np.ndarray, read: Reader, shape: tuple[int, ...] = ()
    ) -> _Draws:
        """A statistic of this `shape`: of the samples as they are, and of each resample."""
        population, (n_resamples, _, seed) = self._models[model].population, self._settings
        if not population.defined:
            return _Draws(np.full(shape, math.nan), np.empty((0, 2, *shape)))
        with np.errstate(invalid="ignore"):
            estimate = read(*population.observed(rows))
        readings = resample(population, rows, read, n_resamples, seed, model)
        return _Draws(estimate.reshape(shape), readings.reshape(n_resamples, 2, *shape))

    def _draw_rates(self, model: int, read: RateReader, shape: tuple[int, ...]) -> _Draws:
        """The same for a statistic of the ROC curve, which needs only the curve's corners."""
        corners = self._models[model].population.corners()
        return self._draw(model, corners, lambda tp, fp: read(*_rates(tp, fp)).numpy(), shape)

    def _of_rates(self, read: RateReader, shape: tuple[int, ...] = ()) -> Interval:
        draws = [self._draw_rates(model, read, shape) for model in range(len(self._models))]
        return self._interval(self._summary(draws))

    def _summary(self, draws: Sequence[_Draws]) -> np.ndarray:
        """The four fields of an `Interval`: of one model, or of the first minus the second."""
        population = self._models[0].population
        if not population.defined:
            return np.full((4, *draws[0].estimate.shape), math.nan)
        tail, each, middles = population.tail(self._settings.level), [], []
        for estimate, readings in draws:
            least, most = np.fmin.reduce(readings, 1), np.fmax.reduce(readings, 1)
            low, high = np.quantile(least, tail, 0), np.quantile(most, 1 - tail, 0)
            each.append((estimate, np.fmin(low, estimate), np.fmax(high, estimate)))
            middles.append(np.moveaxis((least + most) / 2, 0, -1).copy())
        if len(draws) == 1:
            return np.array([*each[0], middles[0].std(-1, ddof=1)])
        first, second, variance = (m.var(-1, ddof=1) for m in (*middles, middles[0] - middles[1]))
        unshared = np.where(first + second > 0, variance / or_one(first + second), 1)
        below, above = margins_of_difference(each[0], each[1], unshared)
        difference = each[0][0] - each[1][0]
        return np.array([difference, difference - below, difference + above, np.sqrt(variance)])

    def _interval(self, summary: np.ndarray) -> Interval:
        return Interval._of(summary, self._settings.level, self._device)


def _no_rates() -> Tensor:
    """A tensor of the dtype and device in which resamples are read."""
    return torch.empty(0, dtype=torch.float64, device=CPU)


def _rates(tp: np.ndarray, fp: np.ndarray) -> tuple[Tensor, Tensor]:
    """FPR and TPR, in the memory of the counts."""
    with np.errstate(invalid="ignore"):
        tp /= tp[:, -1:].copy()
        fp /= fp[:, -1:].copy()
    return torch.from_numpy(fp), torch.from_numpy(tp)


def _average_precision(
    tp: np.ndarray, fp: np.ndarray, own: float, units: tuple[int, int]
) -> np.ndarray:
    """Of the samples as they are, or of resamples, for which two things are evened out."""
    added, hits, misses = np.diff(tp), tp[:, 1:], fp[:, 1:]
    if len(tp) > 1:
        # A positive raises the precision at its own score, and one with a large draw the more so.
        hits = hits - np.minimum(added, own)
        # An unseen negative above all lowers every precision, which costs as much as missing about
        # log(positives) positives. It keeps only the weight of one unit of the rarer class.
        kept = min(units[0] / min(units) / (1 + math.log(units[0])), 1)
        misses = misses - misses[:, :1] * (1 - kept)
    precision = 1 - misses / or_one(hits + misses)
    return ((added * precision).sum(1) / tp[:, -1]).clip(max=1)


def _confusion_rates(tp: np.ndarray, fp: np.ndarray, at: np.ndarray) -> np.ndarray:
    positives, negatives, tp, fp = tp[:, -1:], fp[:, -1:], tp[:, at], fp[:, at]
    fn, tn = positives - tp, negatives - fp
    return np.stack([tp / positives, fp / negatives, tp / (tp + fp), tn / (tn + fn)], axis=1)
