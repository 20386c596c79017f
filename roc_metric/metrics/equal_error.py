"""Metrics of the equal error rate."""

from typing import Any

from .._options import (
    Average,
    Ignored,
    Names,
    OnUndefined,
    Options,
    Task,
    Thresholds,
    check_average,
    choose_form,
)
from .._stats.equal_error import EQUAL_ERROR_RATE
from ._kinds import ValueMetric
from .binary import BinaryMetric
from .tasks import TaskChooser


class _EER(ValueMetric):
    higher_is_better = False
    _statistic = EQUAL_ERROR_RATE


class BinaryEER(BinaryMetric, _EER):
    """The equal error rate, over all batches and ranks.

    Args:
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        normalization: Only None, since scores are never transformed.
        pos_label: The positive label, a number or a string. Every other label is then negative.
        on_undefined: Where a class has no samples: "raise", or "nan" to warn and give NaN.
        metric_kwargs: torchmetrics' own, such as `sync_on_compute` and `compute_on_cpu`.

    Returns:
        From `compute`: the rate at which FPR = 1 - TPR, interpolated along the curve, as a 0-d
        tensor.

    >>> preds, target = [1, 2, 3, 6, 4, 5, 7, 8], [0, 0, 0, 0, 1, 1, 1, 1]
    >>> metric = BinaryEER()
    >>> metric.update(preds, target)
    >>> metric.compute().round(decimals=3).tolist()
    0.25
    """


class MulticlassEER(_EER):
    """The equal error rate, for each class against the rest.

    Args:
        num_classes: The number of classes.
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        average: "macro" is the mean over the columns that have a value, and "weighted" weighs them
            by their positives. "micro" pools all columns. "none" or None gives each column's value.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        softmax: True ranks by the softmax of each row, and False takes the columns as they are.
            None applies the softmax if the scores look like logits.
        names: A name for each class, which `target` may then hold in place of its index.
        on_undefined: Where a class has no samples: "raise", or "nan" to warn and give NaN.
        metric_kwargs: torchmetrics' own, such as `sync_on_compute` and `compute_on_cpu`.

    Returns:
        From `compute`: a 0-d tensor, or one value for each column, which is NaN where it is
        undefined.

    >>> preds = [[0.7, 0.2, 0.1], [0.3, 0.4, 0.3], [0.2, 0.5, 0.3], [0.5, 0.1, 0.4]]
    >>> target = [0, 1, 2, 2]
    >>> metric = MulticlassEER(3)
    >>> metric.update(preds, target)
    >>> metric.compute().round(decimals=3).tolist()
    [0.0, 0.333, 0.25]
    """

    def __init__(
        self,
        num_classes: int,
        thresholds: Thresholds = None,
        average: Average = None,
        ignore_index: Ignored = None,
        validate_args: bool = True,
        *,
        softmax: bool | None = None,
        names: Names = None,
        on_undefined: OnUndefined = "nan",
        **metric_kwargs: Any,
    ) -> None:
        options = Options(thresholds, ignore_index, validate_args, None, on_undefined)
        options.for_classes(num_classes, softmax, names)
        super().__init__(options, **metric_kwargs)
        check_average(average)
        self.average = average


class MultilabelEER(_EER):
    """The equal error rate, for each label.

    Args:
        num_labels: The number of labels.
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        average: "macro" is the mean over the columns that have a value, and "weighted" weighs them
            by their positives. "micro" pools all columns. "none" or None gives each column's value.
        names: A name for each label, for warnings, plots and logged values.
        on_undefined: Where a class has no samples: "raise", or "nan" to warn and give NaN.
        metric_kwargs: torchmetrics' own, such as `sync_on_compute` and `compute_on_cpu`.

    Returns:
        From `compute`: a 0-d tensor, or one value for each column, which is NaN where it is
        undefined.

    >>> preds = [[0.9, 0.2], [0.4, 0.6], [0.3, 0.7], [0.1, 0.5]]
    >>> target = [[1, 0], [0, 1], [1, 1], [0, 0]]
    >>> metric = MultilabelEER(2)
    >>> metric.update(preds, target)
    >>> metric.compute().round(decimals=3).tolist()
    [0.5, 0.0]
    """

    def __init__(
        self,
        num_labels: int,
        thresholds: Thresholds = None,
        ignore_index: Ignored = None,
        validate_args: bool = True,
        *,
        average: Average = None,
        names: Names = None,
        on_undefined: OnUndefined = "nan",
        **metric_kwargs: Any,
    ) -> None:
        options = Options(thresholds, ignore_index, validate_args, None, on_undefined)
        options.for_labels(num_labels, names)
        super().__init__(options, **metric_kwargs)
        check_average(average)
        self.average = average


class EER(TaskChooser):
    """The equal error rate, for any task.

    Args:
        task: "binary", "multiclass" or "multilabel".
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        num_classes: The number of classes in a multiclass task.
        num_labels: The number of labels in a multilabel task.
        average: "macro" is the mean over the columns that have a value, and "weighted" weighs them
            by their positives. "micro" pools all columns. "none" or None gives each column's value.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        options: The keyword-only arguments of that task's own function or class.

    Returns:
        The metric of that task, such as a `BinaryEER`.

    >>> metric = EER("multiclass", num_classes=3)
    >>> type(metric).__name__
    'MulticlassEER'
    """

    def __new__(  # type: ignore[misc]
        cls,
        task: Task,
        thresholds: Thresholds = None,
        num_classes: int | None = None,
        num_labels: int | None = None,
        average: Average = None,
        ignore_index: Ignored = None,
        validate_args: bool = True,
        **options: Any,
    ) -> ValueMetric:
        forms = BinaryEER, MulticlassEER, MultilabelEER
        form = choose_form(forms, task, num_classes, num_labels, average)
        return form(
            thresholds=thresholds, ignore_index=ignore_index, validate_args=validate_args, **options
        )
