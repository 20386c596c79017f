"""What all metrics that give a number have in common, and all that give a curve."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from torch import Tensor

from .. import _results
from .._backend.conversion import Values
from .._stats.reading import Reader
from ..curve.roc import Kind
from ._base import StateMetric

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Layout(StateMetric):
    """A metric of one curve, or of a curve for each column."""

    average = "micro"  # A binary metric has one curve, as a micro average has.
    multi_class = "ovr"

    def update(self, preds: Values, target: Values, sample_weight: Values | None = None) -> None:
        """Add a batch of scores, their labels and, optionally, their weights."""
        self._add(preds, target, sample_weight, None)

    def _settings(self) -> str:
        own = f", average={self.average}, multi_class={self.multi_class}"
        return super()._settings() + own * bool(self._options.columns)

    def _read(self, call: str, reader: Reader, average: str) -> Tensor:
        pool, one_vs_one = self._pool(call), self.multi_class == "ovo"
        return _results.column_values(pool, reader, average, self._undefined(), one_vs_one)


def _named(name: str, values: Tensor) -> dict[str, Tensor]:
    if not values.ndim:
        return {name: values}
    return {name: _results.macro(values)} | {f"{name}_{i}": v for i, v in enumerate(values)}


class ValueMetric(Layout):
    """A metric that gives a number, or one for each column."""

    higher_is_better = True
    _reader: ClassVar[Reader]

    def compute(self) -> Tensor:
        """The value. Under torch.distributed every rank must call it, and all get the same."""
        return self._read("compute()", self._reader, self.average)

    def summary(self) -> dict[str, Tensor]:
        """The value by its name, and with `average=None` each column's. Every rank must call it."""
        return _named(self._reader.name, self._built_in_result())

    def plot(
        self, val: Tensor | Sequence[Tensor] | None = None, ax: "Axes | None" = None
    ) -> "tuple[Figure, Axes]":
        """Draw one value or a series of them, or else the last result. Returns `(figure, ax)`."""
        figure, axes = self._plot(self._last_result() if val is None else val, ax)
        return figure or axes.figure, axes  # type: ignore[return-value, union-attr]


class CurveMetric(Layout):
    """A metric that gives a curve, or one for each column."""

    is_curve = True
    _kind: ClassVar[_results.CurveKind]

    def compute(self) -> Any:
        """The curve. Under torch.distributed every rank must call it, and all get the same."""
        pool = self._pool("compute()")
        return _results.column_curves(pool, self._kind, self.average, self._undefined())

    def summary(self) -> dict[str, Tensor]:
        """The curve's area or average precision, and each column's. Every rank must call it."""
        reader = self._kind.reader
        return _named(reader.name, self._read("summary()", reader, self.average))

    def plot(
        self,
        curve: tuple[Any, Any, Any] | None = None,
        score: Tensor | bool | None = None,
        ax: "Axes | None" = None,
        *,
        kind: Kind = "roc",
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
