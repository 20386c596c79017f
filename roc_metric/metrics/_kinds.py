"""What all metrics that give a number have in common, and all that give a curve."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from torch import Tensor

from .._backend.conversion import Values
from .._evaluate import results
from .._stats.statistic import Statistic
from ..curve.roc import PlotKind
from ._base import StateMetric

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class CountsMetric(StateMetric):
    """A metric that reads the counts of one curve, or of a curve for each column or group."""

    plot_lower_bound: float | None = 0.0
    plot_upper_bound: float | None = 1.0
    average = "micro"  # A binary metric has one curve, as a micro average has.
    multi_class = "ovr"

    def update(self, preds: Values, target: Values, sample_weight: Values | None = None) -> None:
        """Add a batch of scores, their labels and, optionally, their weights."""
        self._add(preds, target, sample_weight, None)

    def summary(self) -> dict[str, Tensor]:
        """The numbers to log for this metric, by name. Every rank must call it."""
        raise NotImplementedError

    def _settings(self) -> str:
        own = f", average={self.average}, multi_class={self.multi_class}"
        return super()._settings() + own * bool(self._options.columns)

    def _read(self, call: str, statistic: Statistic) -> Tensor:
        return results.values(self._pool(call), statistic, self.average, self.multi_class == "ovo")

    def _last_result(self) -> Any:
        """What `compute` last gave for this state, so that one rank can plot it alone."""
        return self.compute() if self._computed is None else self._computed

    def _overrides_compute(self) -> bool:
        return type(self).compute is not _built_in_compute(type(self))

    def _built_in_result(self) -> Any:
        """What `compute` gives, or would give if a user's subclass had not overridden it."""
        return _built_in_compute(type(self))(self) if self._overrides_compute() else self.compute()


def _built_in_compute(cls: type[CountsMetric]) -> Any:
    ours: Any = next(base for base in cls.__mro__ if base.__module__.startswith("roc_metric."))
    return ours.compute


def _named(name: str, values: Tensor) -> dict[str, Tensor]:
    if not values.ndim:
        return {name: values}
    return {name: results.macro(values)} | {f"{name}_{i}": v for i, v in enumerate(values)}


class ValueMetric(CountsMetric):
    """A metric that gives a number, or one for each column."""

    higher_is_better = True
    if TYPE_CHECKING:
        _statistic: Statistic

    def compute(self) -> Tensor:
        """The value. Under torch.distributed every rank must call it, and all get the same."""
        return self._read("compute()", self._statistic)

    def summary(self) -> dict[str, Tensor]:
        """The value by its name, and with `average=None` each column's. Every rank must call it."""
        return _named(self._statistic.name, self._built_in_result())

    def plot(
        self, val: Tensor | Sequence[Tensor] | None = None, ax: "Axes | None" = None
    ) -> "tuple[Figure, Axes]":
        """Draw one value or a series of them, or else the last result. Returns `(figure, ax)`."""
        figure, axes = self._plot(self._last_result() if val is None else val, ax)
        return figure or axes.figure, axes  # type: ignore[return-value, union-attr]


class CurveMetric(CountsMetric):
    """A metric that gives a curve, or one for each column."""

    is_curve = True
    _kind: ClassVar[results.CurveKind]

    def compute(self) -> Any:
        """The curve. Under torch.distributed every rank must call it, and all get the same."""
        return results.curves(self._pool("compute()"), self._kind, self.average)

    def summary(self) -> dict[str, Tensor]:
        """The curve's area or average precision, and each column's. Every rank must call it."""
        statistic = self._kind.statistic
        return _named(statistic.name, self._read("summary()", statistic))

    def plot(
        self,
        curve: tuple[Any, Any, Any] | None = None,
        score: Tensor | bool | None = None,
        ax: "Axes | None" = None,
        *,
        kind: PlotKind = "roc",
        label: str | Sequence[str] | None = None,
        **line_options: Any,
    ) -> "tuple[Figure, Axes]":
        """Draw `curve`, or else the last result. Returns `(figure, ax)`.

        The legend shows the curve's own score, or `score` if that is a number, or none if it is
        False. The keyword arguments are those of the curve's own `plot`, and only ROC curves have
        a `kind`.
        """
        from ..curve._plotting import draw_result

        result_type = self._kind.several if self.average == "none" else self._kind.one
        result = result_type(*(self._last_result() if curve is None else curve))
        return draw_result(result, ax, kind=kind, label=label, score=score, **line_options)
