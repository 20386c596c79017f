"""Metrics of the highest recall at a fixed precision."""

from typing import Any

from .._options import (
    Ignored,
    Label,
    Names,
    OnUndefined,
    Options,
    Task,
    Thresholds,
    choose_form,
)
from .._stats import best_point
from ._kinds import PointMetric
from .binary import BinaryMethods
from .tasks import TaskChooser


class BinaryRecallAtFixedPrecision(BinaryMethods, PointMetric):
    """The highest recall at a fixed precision, over all batches and ranks.

    Args:
        min_precision: The least precision that a threshold must have, in [0, 1].
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        pos_label: The positive label, a number or a string. Every other label is then negative.
        on_undefined: Where a class has no samples: "raise", or "nan" to warn and give NaN.
        metric_kwargs: torchmetrics' own, such as `sync_on_compute` and `compute_on_cpu`.

    Returns:
        From `compute`: `ValueAtThreshold(value, threshold)`. They are 0 and NaN where no threshold
        reaches `min_precision`.

    >>> preds, target = [1, 2, 3, 6, 4, 5, 7, 8], [0, 0, 0, 0, 1, 1, 1, 1]
    >>> metric = BinaryRecallAtFixedPrecision(min_precision=0.9)
    >>> metric.update(preds, target)
    >>> [field.tolist() for field in metric.compute()]
    [0.5, 7.0]
    """

    _point = best_point.RecallAtPrecision
    min_precision: float

    def __init__(
        self,
        min_precision: float,
        thresholds: Thresholds = None,
        ignore_index: Ignored = None,
        validate_args: bool = True,
        *,
        pos_label: Label = None,
        on_undefined: OnUndefined = "nan",
        **metric_kwargs: Any,
    ) -> None:
        options = Options(thresholds, ignore_index, validate_args, pos_label, on_undefined)
        super().__init__(options, min_precision, **metric_kwargs)


class MulticlassRecallAtFixedPrecision(PointMetric):
    """The highest recall at a fixed precision, for each class against the rest.

    Args:
        num_classes: The number of classes.
        min_precision: The least precision that a threshold must have, in [0, 1].
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        softmax: True ranks by the softmax of each row, and False takes the columns as they are.
            None applies the softmax if the scores look like logits.
        names: A name for each class, which `target` may then hold in place of its index.
        on_undefined: Where a class has no samples: "raise", or "nan" to warn and give NaN.
        metric_kwargs: torchmetrics' own, such as `sync_on_compute` and `compute_on_cpu`.

    Returns:
        From `compute`: `ValueAtThreshold(value, threshold)`, with an entry for each column in both.
        They are 0 and NaN where no threshold reaches `min_precision`.

    >>> preds = [[0.7, 0.2, 0.1], [0.3, 0.4, 0.3], [0.2, 0.5, 0.3], [0.5, 0.1, 0.4]]
    >>> target = [0, 1, 2, 2]
    >>> metric = MulticlassRecallAtFixedPrecision(3, min_precision=0.9)
    >>> metric.update(preds, target)
    >>> [field.tolist() for field in metric.compute()]
    [[1.0, 0.0, 0.5], [0.7, nan, 0.4]]
    """

    _point = best_point.RecallAtPrecision
    min_precision: float

    def __init__(
        self,
        num_classes: int,
        min_precision: float,
        thresholds: Thresholds = None,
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
        super().__init__(options, min_precision, **metric_kwargs)


class MultilabelRecallAtFixedPrecision(PointMetric):
    """The highest recall at a fixed precision, for each label.

    Args:
        num_labels: The number of labels.
        min_precision: The least precision that a threshold must have, in [0, 1].
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        names: A name for each label, for warnings, plots and logged values.
        on_undefined: Where a class has no samples: "raise", or "nan" to warn and give NaN.
        metric_kwargs: torchmetrics' own, such as `sync_on_compute` and `compute_on_cpu`.

    Returns:
        From `compute`: `ValueAtThreshold(value, threshold)`, with an entry for each column in both.
        They are 0 and NaN where no threshold reaches `min_precision`.

    >>> preds = [[0.9, 0.2], [0.4, 0.6], [0.3, 0.7], [0.1, 0.5]]
    >>> target = [[1, 0], [0, 1], [1, 1], [0, 0]]
    >>> metric = MultilabelRecallAtFixedPrecision(2, min_precision=0.9)
    >>> metric.update(preds, target)
    >>> [field.tolist() for field in metric.compute()]
    [[0.5, 1.0], [0.9, 0.6]]
    """

    _point = best_point.RecallAtPrecision
    min_precision: float

    def __init__(
        self,
        num_labels: int,
        min_precision: float,
        thresholds: Thresholds = None,
        ignore_index: Ignored = None,
        validate_args: bool = True,
        *,
        names: Names = None,
        on_undefined: OnUndefined = "nan",
        **metric_kwargs: Any,
    ) -> None:
        options = Options(thresholds, ignore_index, validate_args, None, on_undefined)
        options.for_labels(num_labels, names)
        super().__init__(options, min_precision, **metric_kwargs)


class RecallAtFixedPrecision(TaskChooser):
    """The highest recall at a fixed precision, for any task.

    Args:
        task: "binary", "multiclass" or "multilabel".
        min_precision: The least precision that a threshold must have, in [0, 1].
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        num_classes: The number of classes in a multiclass task.
        num_labels: The number of labels in a multilabel task.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        options: The keyword-only arguments of that task's own function or class.

    Returns:
        The metric of that task, such as a `BinaryRecallAtFixedPrecision`.

    >>> metric = RecallAtFixedPrecision("multiclass", min_precision=0.9, num_classes=3)
    >>> type(metric).__name__
    'MulticlassRecallAtFixedPrecision'
    """

    def __new__(  # type: ignore[misc]
        cls,
        task: Task,
        min_precision: float,
        thresholds: Thresholds = None,
        num_classes: int | None = None,
        num_labels: int | None = None,
        ignore_index: Ignored = None,
        validate_args: bool = True,
        **options: Any,
    ) -> PointMetric:
        forms = (
            BinaryRecallAtFixedPrecision,
            MulticlassRecallAtFixedPrecision,
            MultilabelRecallAtFixedPrecision,
        )
        form = choose_form(forms, task, num_classes, num_labels)
        return form(
            min_precision=min_precision,
            thresholds=thresholds,
            ignore_index=ignore_index,
            validate_args=validate_args,
            **options,
        )
