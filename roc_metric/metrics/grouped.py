"""The metric for an AUROC within each group."""

from typing import TYPE_CHECKING, Any, Generic, Literal, overload

from torch import Tensor

from .._backend.conversion import Values
from .._evaluate import results
from .._options import (
    GroupAverage,
    Ignored,
    Label,
    OnUndefined,
    Options,
    Thresholds,
    check_group_average,
)
from .._results import GroupAUROCs
from .._stats.area import AREA
from ..curve.intervals import AUROCInterval
from ._kinds import Result, ValueMetric
from ._uncertainty import Uncertainty

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class GroupedAUROC(ValueMetric, Uncertainty[AUROCInterval], Generic[Result]):
    """The AUROC within each group, such as a user or an image. A group may cross batches and ranks.

    Args:
        average: "macro" is the mean over the groups that have both classes, and "weighted" weighs
            them by their samples. "none" or None gives `GroupAUROCs`.
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        pos_label: The positive label, a number or a string. Every other label is then negative.
        on_undefined: Where a class has no samples: "raise", or "nan" to warn and give NaN.
        metric_kwargs: torchmetrics' own, such as `sync_on_compute` and `compute_on_cpu`.

    Returns:
        From `compute`: the average as a 0-d tensor, or `GroupAUROCs`.

    >>> metric = GroupedAUROC()
    >>> metric.update([0.9, 0.2, 0.4, 0.7, 0.1], [1, 0, 1, 0, 0], ["ann", "ann", "bo", "bo", "bo"])
    >>> metric.compute().item()
    0.75
    """

    _statistic = AREA

    @overload
    def __init__(
        self: "GroupedAUROC[Tensor]",
        average: Literal["macro", "weighted"] = "macro",
        *,
        thresholds: Thresholds = None,
        ignore_index: Ignored = None,
        validate_args: bool = True,
        pos_label: Label = None,
        on_undefined: OnUndefined = "nan",
        **metric_kwargs: Any,
    ) -> None: ...
    @overload
    def __init__(
        self: "GroupedAUROC[GroupAUROCs]",
        average: Literal["none"] | None,
        *,
        thresholds: Thresholds = None,
        ignore_index: Ignored = None,
        validate_args: bool = True,
        pos_label: Label = None,
        on_undefined: OnUndefined = "nan",
        **metric_kwargs: Any,
    ) -> None: ...
    def __init__(
        self,
        average: GroupAverage = "macro",
        *,
        thresholds: Thresholds = None,
        ignore_index: Ignored = None,
        validate_args: bool = True,
        pos_label: Label = None,
        on_undefined: OnUndefined = "nan",
        **metric_kwargs: Any,
    ) -> None:
        options = Options(thresholds, ignore_index, validate_args, pos_label, on_undefined)
        options.for_groups()
        super().__init__(options, **metric_kwargs)
        check_group_average(average)
        self.average = average

    def update(  # type: ignore[override]
        self, preds: Values, target: Values, groups: Values, sample_weight: Values | None = None
    ) -> None:
        """Add a batch of scores, their labels, their groups and, optionally, their weights."""
        self._add(preds, target, sample_weight, groups)

    def compute(self) -> Result:  # type: ignore[override]
        """The result. Under torch.distributed every rank must call it, and all get the same."""
        return self._read_groups("compute()", self._average())

    def summary(self) -> dict[str, Tensor]:
        """The average, which for `average=None` is the macro one. Every rank must call it."""
        average = "macro" if self._average() == "none" else self._average()
        return {"auc": self._read_groups("summary()", average)}

    def _draw(self, val: Any, ax: "Axes | None") -> "tuple[Figure, Axes]":
        if not isinstance(val, GroupAUROCs):
            return super()._draw(val, ax)
        ids = val.groups.tolist() if isinstance(val.groups, Tensor) else val.groups
        return self._draw_each(val.auc, list(map(str, ids)), ax)

    def _read_groups(self, call: str, average: str) -> Any:
        pool = self._pool(f"{call} with average={average}")
        return results.group_aucs(pool, average)
