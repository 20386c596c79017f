"""Metrics of the mean TPR over a logarithmic range of FPR."""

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
    choose_form,
)
from .._stats.shares import LogArea
from ._kinds import ValueMetric
from .binary import BinaryMethods
from .tasks import TaskChooser


class _LogAUC(ValueMetric):
    def __init__(
        self, options: Options, fpr_range: tuple[float, float], **metric_kwargs: Any
    ) -> None:
        super().__init__(options, **metric_kwargs)
        self.fpr_range = LogArea(fpr_range).extent[:2]

    def _reader(self) -> LogArea:
        return LogArea(self.fpr_range)


class BinaryLogAUC(BinaryMethods, _LogAUC):
    """The mean TPR over a logarithmic range of FPR, over all batches and ranks.

    Args:
        fpr_range: A pair (low, high) of false positive rates, with 0 < low < high <= 1.
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        pos_label: The positive label, a number or a string. Every other label is then negative.
        on_undefined: Where a class has no samples: "raise", or "nan" to warn and give NaN.
        metric_kwargs: torchmetrics' own, such as `sync_on_compute` and `compute_on_cpu`.

    Returns:
        From `compute`: a 0-d tensor in [0, 1], as from `ROCCurve.log_auc`.

    >>> preds, target = [1, 2, 3, 6, 4, 5, 7, 8], [0, 0, 0, 0, 1, 1, 1, 1]
    >>> metric = BinaryLogAUC(fpr_range=(0.125, 0.5))
    >>> metric.update(preds, target)
    >>> metric.compute().round(decimals=3).tolist()
    0.75
    """

    def __init__(
        self,
        fpr_range: tuple[float, float] = (0.001, 0.1),
        thresholds: Thresholds = None,
        ignore_index: Ignored = None,
        validate_args: bool = True,
        *,
        pos_label: Label = None,
        on_undefined: OnUndefined = "nan",
        **metric_kwargs: Any,
    ) -> None:
        options = Options(thresholds, ignore_index, validate_args, pos_label, on_undefined)
        super().__init__(options, fpr_range, **metric_kwargs)


class MulticlassLogAUC(_LogAUC):
    """The mean TPR over a logarithmic range of FPR, for each class against the rest.

    Args:
        num_classes: The number of classes.
        fpr_range: A pair (low, high) of false positive rates, with 0 < low < high <= 1.
        average: "macro" is the mean over the columns that have a value, and "weighted" weighs them
            by their positives. "micro" pools all columns. "none" or None gives each column's value.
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
        From `compute`: a 0-d tensor, or one value for each column, which is NaN where it is
        undefined.

    >>> preds = [[0.7, 0.2, 0.1], [0.3, 0.4, 0.3], [0.2, 0.5, 0.3], [0.5, 0.1, 0.4]]
    >>> target = [0, 1, 2, 2]
    >>> metric = MulticlassLogAUC(3, fpr_range=(0.125, 0.5))
    >>> metric.update(preds, target)
    >>> metric.compute().round(decimals=3).tolist()
    [1.0, 0.292, 0.812]
    """

    def __init__(
        self,
        num_classes: int,
        fpr_range: tuple[float, float] = (0.001, 0.1),
        average: Average = None,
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
        super().__init__(options, fpr_range, **metric_kwargs)
        check_average(average)
        self.average = average


class MultilabelLogAUC(_LogAUC):
    """The mean TPR over a logarithmic range of FPR, for each label.

    Args:
        num_labels: The number of labels.
        fpr_range: A pair (low, high) of false positive rates, with 0 < low < high <= 1.
        average: "macro" is the mean over the columns that have a value, and "weighted" weighs them
            by their positives. "micro" pools all columns. "none" or None gives each column's value.
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        names: A name for each label, for warnings, plots and logged values.
        on_undefined: Where a class has no samples: "raise", or "nan" to warn and give NaN.
        metric_kwargs: torchmetrics' own, such as `sync_on_compute` and `compute_on_cpu`.

    Returns:
        From `compute`: a 0-d tensor, or one value for each column, which is NaN where it is
        undefined.

    >>> preds = [[0.9, 0.2], [0.4, 0.6], [0.3, 0.7], [0.1, 0.5]]
    >>> target = [[1, 0], [0, 1], [1, 1], [0, 0]]
    >>> metric = MultilabelLogAUC(2, fpr_range=(0.125, 0.5))
    >>> metric.update(preds, target)
    >>> metric.compute().round(decimals=3).tolist()
    [0.5, 1.0]
    """

    def __init__(
        self,
        num_labels: int,
        fpr_range: tuple[float, float] = (0.001, 0.1),
        average: Average = None,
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
        super().__init__(options, fpr_range, **metric_kwargs)
        check_average(average)
        self.average = average


class LogAUC(TaskChooser):
    """The mean TPR over a logarithmic range of FPR, for any task.

    Args:
        task: "binary", "multiclass" or "multilabel".
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        fpr_range: A pair (low, high) of false positive rates, with 0 < low < high <= 1.
        num_classes: The number of classes in a multiclass task.
        num_labels: The number of labels in a multilabel task.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        options: The keyword-only arguments of that task's own function or class.

    Returns:
        The metric of that task, such as a `BinaryLogAUC`.

    >>> metric = LogAUC("multiclass", fpr_range=(0.125, 0.5), num_classes=3)
    >>> type(metric).__name__
    'MulticlassLogAUC'
    """

    def __new__(  # type: ignore[misc]
        cls,
        task: Task,
        thresholds: Thresholds = None,
        fpr_range: tuple[float, float] = (0.001, 0.1),
        num_classes: int | None = None,
        num_labels: int | None = None,
        ignore_index: Ignored = None,
        validate_args: bool = True,
        **options: Any,
    ) -> ValueMetric:
        forms = BinaryLogAUC, MulticlassLogAUC, MultilabelLogAUC
        form = choose_form(forms, task, num_classes, num_labels)
        return form(
            fpr_range=fpr_range,
            thresholds=thresholds,
            ignore_index=ignore_index,
            validate_args=validate_args,
            **options,
        )
