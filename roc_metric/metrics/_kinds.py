"""What the metrics have in common that give a number, a number at a threshold, or a curve."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

import torch
from torch import Tensor

from .._backend.conversion import Values
from .._evaluate import results
from .._options import Options
from .._results import ValueAtThreshold
from .._stats.best_point import BestPoint
from .._stats.statistic import Statistic
from ..curve.roc import PlotKind
from ._base import StateMetric

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Result = TypeVar("Result", covariant=True)


class CountsMetric(StateMetric):
    """A metric that reads the counts of one curve, or of a curve for each column or group."""

    plot_lower_bound: float | None = 0.0
    plot_upper_bound: float | None = 1.0
    average: str | None = "micro"  # A binary metric has one curve, as a micro average has.
    multi_class = "ovr"
    if TYPE_CHECKING:
        _statistic: Statistic

    def update(
        self,
        preds: Values,
        target: Values,
        sample_weight: Values | None = None,
        *,
        groups: Values | None = None,
    ) -> None:
        """Add a batch of scores and labels, and optionally their weights.

        `groups` names each sample's patient, user or image. Only intervals make use of it.
        """
        self._add(preds, target, sample_weight, groups)

    def summary(self) -> dict[str, Tensor]:
        """The numbers to log for this metric, by name. Every rank must call it."""
        raise NotImplementedError

    def _reader(self) -> Statistic:
        """What gives this metric's number, or the one that sums up its curve."""
        return self._statistic

    def _settings(self) -> str:
        settings = f"{self._reader()._settings}, {super()._settings()}"
        own = f", average={self._average()}, multi_class={self.multi_class}"
        return settings + own * bool(self._options.columns)

    def _average(self) -> str:
        return self.average or "none"

    def _read(self, call: str) -> Tensor:
        one_vs_one = self.multi_class == "ovo"
        return results.values(self._pool(call), self._reader(), self._average(), one_vs_one)

    def _named(self, name: str, values: Tensor, with_mean: bool = True) -> dict[str, Tensor]:
        """One value by its `name`, or each column's and their mean."""
        if not values.ndim:
            return {name: values}
        each = {f"{name}_{self._options.column_name(i)}": v for i, v in enumerate(values)}
        return {name: results.macro(values)} | each if with_mean else each

    def _last_result(self) -> Any:
        """What `compute` last gave for this state, so that one rank can plot it alone."""
        return self.compute() if self._computed is None else self._computed

    def _overrides_compute(self) -> bool:
        return type(self).compute is not _built_in_compute(type(self))

    def _built_in_result(self) -> Any:
        """What `compute` gives, or would give if a user's subclass had not overridden it."""
        return _built_in_compute(type(self))(self) if self._overrides_compute() else self.compute()

    def _draw(self, val: Any, ax: "Axes | None") -> "tuple[Figure, Axes]":
        """Draw a value or a series of them. If each has an entry for each column, name those."""
        if self._average() == "none" and (count := self._options.columns):
            values = val if isinstance(val, Tensor) else torch.stack(list(val))
            if values.shape[-1:] == (count,):
                names = [self._options.column_name(i) for i in range(count)]
                return self._draw_each(values, names, ax)
        figure, axes = self._plot(val, ax)
        return figure or axes.figure, axes  # type: ignore[return-value, union-attr]

    def _draw_each(
        self, values: Tensor, names: Sequence[str], ax: "Axes | None"
    ) -> "tuple[Figure, Axes]":
        from ..curve._values import draw_values

        numbers, measure = values.cpu().double().numpy(), type(self).__name__
        return draw_values(numbers, names, measure, bool(self.higher_is_better), ax)


def _built_in_compute(cls: type[CountsMetric]) -> Any:
    ours: Any = next(base for base in cls.__mro__ if base.__module__.startswith("roc_metric."))
    return ours.compute


class ValueMetric(CountsMetric):
    """A metric that gives a number, or one for each column."""

    higher_is_better = True

    def compute(self) -> Tensor:
        """The value. Under torch.distributed every rank must call it, and all get the same."""
        return self._read("compute()")

    def summary(self) -> dict[str, Tensor]:
        """The value by its name, and with `average=None` each column's. Every rank must call it."""
        return self._named(self._reader().name, self._built_in_result())

    def plot(
        self, val: Tensor | Sequence[Tensor] | None = None, ax: "Axes | None" = None
    ) -> "tuple[Figure, Axes]":
        """Draw one value or a series of them, or else the last result. Returns `(figure, ax)`."""
        return self._draw(self._last_result() if val is None else val, ax)


class PointMetric(CountsMetric):
    """A metric that gives a number and its threshold, or those of each column."""

    higher_is_better = True
    if TYPE_CHECKING:
        _point: ClassVar[type[BestPoint]]

    def __init__(self, options: Options, limit: float, **metric_kwargs: Any) -> None:
        self._point(limit)  # A bad limit is refused at once.
        super().__init__(options, **metric_kwargs)
        setattr(self, self._point.limit_name(), limit)
        if options.columns:
            self.average = None

    def _reader(self) -> BestPoint:
        return self._point(getattr(self, self._point.limit_name()))

    def compute(self) -> ValueAtThreshold:
        """The result. Under torch.distributed every rank must call it, and all get the same."""
        return results.best_points(self._pool("compute()"), self._reader())

    def summary(self) -> dict[str, Tensor]:
        """The values and thresholds by name, and the columns' mean. Every rank must call it."""
        value, threshold = self._built_in_result()
        thresholds = self._named("threshold", threshold, with_mean=False)
        return self._named(self._reader().name, value) | thresholds

    def plot(
        self, val: Tensor | Sequence[Tensor] | None = None, ax: "Axes | None" = None
    ) -> "tuple[Figure, Axes]":
        """Draw one value or a series of them, or else the last result's. Returns `(figure, ax)`."""

        def value_of(result: Any) -> Any:
            if isinstance(result, ValueAtThreshold):
                return result.value
            return list(map(value_of, result)) if isinstance(result, Sequence) else result

        return self._draw(value_of(self._last_result() if val is None else val), ax)


class CurveMetric(CountsMetric, Generic[Result]):
    """A metric that gives a curve, or one for each column."""

    is_curve = True
    _kind: ClassVar[results.CurveKind]

    def _reader(self) -> Statistic:
        return self._kind.statistic

    def compute(self) -> Result:
        """The curve. Under torch.distributed every rank must call it, and all get the same."""
        return results.curves(self._pool("compute()"), self._kind, self._average())

    def summary(self) -> dict[str, Tensor]:
        """The curve's area or average precision, and each column's. Every rank must call it."""
        return self._named(self._reader().name, self._read("summary()"))

    def plot(
        self,
        curve: tuple[Any, Any, Any] | None = None,
        score: Tensor | bool | None = None,
        ax: "Axes | None" = None,
        labels: Sequence[str] | None = None,
        *,
        kind: PlotKind = "roc",
        label: str | Sequence[str] | None = None,
        **line_options: Any,
    ) -> "tuple[Figure, Axes]":
        """Draw `curve`, or else the last result. Returns `(figure, ax)`.

        The legend shows the curve's own score, or `score` if that is a number, or none if it is
        False. `labels` has a name for each column, as in torchmetrics. Any other tuple of two
        strings labels the x and the y axis. The keyword arguments are those of the curve's own
        `plot`, and only ROC curves have a `kind`.
        """
        from ..curve._plotting import draw_result

        several, count = self._average() == "none", self._options.columns
        names = self._options.names
        axis_labels: Sequence[str] = ()
        if labels is not None:
            given = () if isinstance(labels, str) else tuple(map(str, labels))
            if count and len(given) == count:
                names = given
            elif len(given) == 2 and (isinstance(labels, tuple) or not count):
                axis_labels = given
            else:
                each = f"a name for each of the {count} columns, or " * bool(count)
                raise ValueError(
                    f"labels must be {each}a tuple (x_label, y_label), but got {labels!r}."
                )
        result_type = self._kind.several if several else self._kind.one
        result = result_type(*(self._last_result() if curve is None else curve))
        if several:
            result.names = names
        return draw_result(
            result,
            ax,
            kind=kind,
            label=label,
            axis_labels=axis_labels,
            score=score,
            **line_options,
        )
