"""The metric classes, which accumulate over batches and ranks."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from torch import Tensor

from .. import _results
from .._options import OnUndefined, Options, Thresholds, check_max_fpr, check_number
from .._results import ConfusionCounts
from .._stats import delong as _delong
from .._stats.delong import AUROCInterval
from ..curve.roc import ROCCurve
from ..metrics._base import StateMetric

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class ROCMetric(StateMetric):
    """What `BinaryROC` and `BinaryAUROC` have in common."""

    max_fpr: float | None = None

    def summary(self) -> dict[str, Tensor]:
        """The area, by the name under which it is logged. Every rank must call it."""
        table, peers = self._table(f"summary() with max_fpr={self.max_fpr}", whole=False)
        return {"auc": _results.auroc(table, self.max_fpr, self._undefined(), peers)}

    def confusion_counts(self) -> ConfusionCounts:
        """The confusion matrix at each point of the curve. Every rank must call it."""
        table, _ = self._table("confusion_counts()", whole=True)
        return _results.confusion_counts(table, self._undefined())

    def confidence_interval(self, level: float = 0.95) -> AUROCInterval:
        """The AUROC with DeLong's confidence interval. Every rank must call it.

        The samples must be independent and unweighted.
        """
        level = check_number("level", level, "()")
        request = f"confidence_interval({level}) with max_fpr={self.max_fpr}"
        if self._options.grid is not None or self.max_fpr not in (None, 1):
            self._checked_state(
                request, self._ranks()
            )  # Ranks that differ must not be left waiting.
            raise _delong.not_covered("max_fpr" if self._options.grid is None else "thresholds")
        table, peers = self._table(request, whole=False)
        return _delong.interval(table, level, self._undefined(), peers)


class BinaryROC(ROCMetric):
    """The ROC curve of all samples since the last `reset`, over all ranks.

    The arguments are those of `binary_roc`, and torchmetrics' own keyword arguments.

    >>> roc = BinaryROC()
    >>> roc.update([0.8, 0.9], [0, 0])
    >>> roc.update([1.1, 1.3], [1, 1])
    >>> roc.compute().auc().item()
    1.0
    """

    is_curve = True

    def __init__(
        self,
        thresholds: Thresholds = None,
        ignore_index: int | None = None,
        validate_args: bool = True,
        *,
        pos_label: int | None = None,
        on_undefined: OnUndefined = "nan",
        **metric_kwargs: Any,
    ) -> None:
        options = Options(thresholds, ignore_index, validate_args, pos_label, on_undefined)
        super().__init__(options, **metric_kwargs)

    def compute(self) -> ROCCurve:
        """The curve. Under torch.distributed every rank must call it, and all get the same."""
        table, _ = self._table("compute()", whole=True)
        return _results.curve(table, self._undefined())

    def plot(
        self,
        curve: tuple[Tensor, Tensor, Tensor] | None = None,
        score: Tensor | bool | None = None,
        ax: "Axes | None" = None,
    ) -> "tuple[Figure, Axes]":
        """Draw `curve`, or else the last result.

        The legend shows the curve's AUC, or `score` if that is a number, or none if it is False.
        """
        from ..curve._plotting import MAX_POINTS, draw

        curve = ROCCurve(*(self._last_result() if curve is None else curve))
        if score is None or score is True:
            return curve.plot(ax)
        fpr, tpr, _ = curve.thin(MAX_POINTS)
        return draw(fpr, tpr, None if score is False else float(score), ax, "roc", None)


class BinaryAUROC(ROCMetric):
    """The area under the ROC curve of all samples since the last `reset`, over all ranks.

    The arguments are those of `binary_auroc`, and torchmetrics' own keyword arguments.

    >>> auroc = BinaryAUROC()
    >>> auroc([20.0, 21.0, 22.0, 23.0], [0, 1, 0, 1]).item()
    0.75
    """

    higher_is_better = True

    def __init__(
        self,
        max_fpr: float | None = None,
        thresholds: Thresholds = None,
        ignore_index: int | None = None,
        validate_args: bool = True,
        *,
        pos_label: int | None = None,
        on_undefined: OnUndefined = "nan",
        **metric_kwargs: Any,
    ) -> None:
        options = Options(thresholds, ignore_index, validate_args, pos_label, on_undefined)
        super().__init__(options, **metric_kwargs)
        self.max_fpr = check_max_fpr(max_fpr)

    def compute(self) -> Tensor:
        """The area. Under torch.distributed every rank must call it, and all get the same."""
        table, peers = self._table(f"compute() with max_fpr={self.max_fpr}", whole=False)
        return _results.auroc(table, self.max_fpr, self._undefined(), peers)

    def plot(
        self, val: Tensor | Sequence[Tensor] | None = None, ax: "Axes | None" = None
    ) -> "tuple[Figure, Axes]":
        """Draw one value or a series of them, or else the last result."""
        figure, axes = self._plot(self._last_result() if val is None else val, ax)
        return figure or axes.figure, axes  # type: ignore[return-value, union-attr]
