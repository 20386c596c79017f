"""The metric class of any `Statistic`."""

from typing import Any

from .._options import (
    Average,
    Ignored,
    Label,
    Names,
    OnUndefined,
    Options,
    Task,
    Thresholds,
    check_average,
)
from .._stats.statistic import Statistic, check_statistic
from ._kinds import ValueMetric


class StatisticMetric(ValueMetric):
    """A `Statistic` of your own for any task, over all batches and ranks.

    Args:
        statistic: An instance of a `Statistic` subclass.
        task: "binary", "multiclass" or "multilabel".
        num_classes: The number of classes in a multiclass task.
        num_labels: The number of labels in a multilabel task.
        average: For classes or labels. "macro" is the mean over the columns that have a value, and
            "weighted" weighs them by their positives. "micro" pools all columns. "none" or None
            gives each column's value.
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        pos_label: The positive label of a binary task. Every other label is then negative.
        softmax: For a multiclass task. True ranks by the softmax of each row, and False takes the
            columns as they are. None applies the softmax if the scores look like logits.
        names: A name for each class or label. A multiclass `target` may then hold them.
        on_undefined: Where a class has no samples: "raise", or "nan" to warn and give NaN.
        metric_kwargs: torchmetrics' own, such as `sync_on_compute` and `compute_on_cpu`.

    Returns:
        From `compute`: a 0-d tensor, or one value for each column, which is NaN where it is
        undefined.

    >>> class BestAccuracy(Statistic):
    ...     def read(self, counts):
    ...         _, tp, fp, tn, fn = counts
    ...         return ((tp + tn) / (tp + fp + tn + fn)).max()
    >>> metric = StatisticMetric(BestAccuracy())
    >>> metric.update([3.0, -1.0, 2.0, 2.0], [1, 0, 1, 0])
    >>> metric.compute().item()
    0.75
    """

    plot_lower_bound = plot_upper_bound = None

    def __init__(
        self,
        statistic: Statistic,
        task: Task = "binary",
        *,
        num_classes: int | None = None,
        num_labels: int | None = None,
        average: Average = "macro",
        thresholds: Thresholds = None,
        ignore_index: Ignored = None,
        validate_args: bool = True,
        pos_label: Label = None,
        softmax: bool | None = None,
        names: Names = None,
        on_undefined: OnUndefined = "nan",
        **metric_kwargs: Any,
    ) -> None:
        options = Options(thresholds, ignore_index, validate_args, pos_label, on_undefined)
        options.for_task(task, num_classes, num_labels, softmax, names)
        super().__init__(options, **metric_kwargs)
        self._statistic = check_statistic(statistic)
        if options.columns:
            check_average(average)
            self.average = average
        # torchmetrics refuses to assign this attribute, which it expects on the class.
        self.__dict__["higher_is_better"] = statistic.higher_is_better
