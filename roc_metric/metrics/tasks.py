"""Classes that choose by `task`, as torchmetrics' do. Each call gives that task's own metric."""

from typing import Any, Literal, overload

from torchmetrics import Metric

from .._options import Average, Ignored, Task, Thresholds, choose_form
from ..curve import PRCurve, PRCurves, ROCCurve, ROCCurves
from ._kinds import CurveMetric, ValueMetric
from .binary import BinaryAUROC, BinaryAveragePrecision, BinaryPrecisionRecallCurve, BinaryROC
from .multiclass import (
    MulticlassAUROC,
    MulticlassAveragePrecision,
    MulticlassPrecisionRecallCurve,
    MulticlassROC,
)
from .multilabel import (
    MultilabelAUROC,
    MultilabelAveragePrecision,
    MultilabelPrecisionRecallCurve,
    MultilabelROC,
)


class TaskChooser(Metric):
    """The base of a class whose `__new__` gives another, so that it has no instances itself."""

    def update(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError(f"Call {type(self).__name__}(task=...) to get a metric.")

    compute = update


class AUROC(TaskChooser):
    """The area under the ROC curve for any task.

    Args:
        task: "binary", "multiclass" or "multilabel".
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        num_classes: The number of classes in a multiclass task.
        num_labels: The number of labels in a multilabel task.
        average: "macro" is the mean over the columns that have a value, and "weighted" weighs them
            by their positives. "micro" pools all columns. "none" or None gives each column's value.
        max_fpr: In (0, 1]. Gives the McClish-standardised area up to this FPR.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        options: The keyword-only arguments of that task's own function or class.

    Returns:
        The metric of that task, such as a `BinaryAUROC`.

    >>> type(AUROC(task="multiclass", num_classes=3)).__name__
    'MulticlassAUROC'
    """

    def __new__(  # type: ignore[misc]
        cls,
        task: Task,
        thresholds: Thresholds = None,
        num_classes: int | None = None,
        num_labels: int | None = None,
        average: Average = "macro",
        max_fpr: float | None = None,
        ignore_index: Ignored = None,
        validate_args: bool = True,
        **options: Any,
    ) -> ValueMetric:
        forms = BinaryAUROC, MulticlassAUROC, MultilabelAUROC
        form = choose_form(forms, task, num_classes, num_labels, average, max_fpr)
        return form(
            thresholds=thresholds, ignore_index=ignore_index, validate_args=validate_args, **options
        )


class ROC(TaskChooser):
    """The ROC curve for any task.

    Args:
        task: "binary", "multiclass" or "multilabel".
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        num_classes: The number of classes in a multiclass task.
        num_labels: The number of labels in a multilabel task.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        options: The keyword-only arguments of that task's own function or class.

    Returns:
        The metric of that task, such as a `BinaryROC`.

    >>> type(ROC(task="multiclass", num_classes=3)).__name__
    'MulticlassROC'
    """

    @overload
    def __new__(  # type: ignore[misc]
        cls, task: Literal["binary"], *args: Any, **options: Any
    ) -> BinaryROC: ...
    @overload
    def __new__(  # type: ignore[misc]
        cls, task: Task, *args: Any, average: Literal["macro", "micro"], **options: Any
    ) -> CurveMetric[ROCCurve]: ...
    @overload
    def __new__(  # type: ignore[misc]
        cls, task: Literal["multiclass", "multilabel"], *args: Any, **options: Any
    ) -> CurveMetric[ROCCurves]: ...
    @overload
    def __new__(  # type: ignore[misc]
        cls, task: Task, *args: Any, **options: Any
    ) -> CurveMetric[ROCCurve | ROCCurves]: ...
    def __new__(  # type: ignore[misc]
        cls,
        task: Task,
        thresholds: Thresholds = None,
        num_classes: int | None = None,
        num_labels: int | None = None,
        ignore_index: Ignored = None,
        validate_args: bool = True,
        **options: Any,
    ) -> CurveMetric[ROCCurve | ROCCurves]:
        forms = BinaryROC, MulticlassROC, MultilabelROC
        form = choose_form(forms, task, num_classes, num_labels)
        return form(
            thresholds=thresholds, ignore_index=ignore_index, validate_args=validate_args, **options
        )


class AveragePrecision(TaskChooser):
    """The average precision for any task.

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
        The metric of that task, such as a `BinaryAveragePrecision`.

    >>> type(AveragePrecision(task="multiclass", num_classes=3)).__name__
    'MulticlassAveragePrecision'
    """

    def __new__(  # type: ignore[misc]
        cls,
        task: Task,
        thresholds: Thresholds = None,
        num_classes: int | None = None,
        num_labels: int | None = None,
        average: Average = "macro",
        ignore_index: Ignored = None,
        validate_args: bool = True,
        **options: Any,
    ) -> ValueMetric:
        forms = BinaryAveragePrecision, MulticlassAveragePrecision, MultilabelAveragePrecision
        form = choose_form(forms, task, num_classes, num_labels, average)
        return form(
            thresholds=thresholds, ignore_index=ignore_index, validate_args=validate_args, **options
        )


class PrecisionRecallCurve(TaskChooser):
    """The precision-recall curve for any task.

    Args:
        task: "binary", "multiclass" or "multilabel".
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        num_classes: The number of classes in a multiclass task.
        num_labels: The number of labels in a multilabel task.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        options: The keyword-only arguments of that task's own function or class.

    Returns:
        The metric of that task, such as a `BinaryPrecisionRecallCurve`.

    >>> type(PrecisionRecallCurve(task="multiclass", num_classes=3)).__name__
    'MulticlassPrecisionRecallCurve'
    """

    @overload
    def __new__(  # type: ignore[misc]
        cls, task: Literal["binary"], *args: Any, **options: Any
    ) -> BinaryPrecisionRecallCurve: ...
    @overload
    def __new__(  # type: ignore[misc]
        cls, task: Task, *args: Any, average: Literal["macro", "micro"], **options: Any
    ) -> CurveMetric[PRCurve]: ...
    @overload
    def __new__(  # type: ignore[misc]
        cls, task: Literal["multiclass", "multilabel"], *args: Any, **options: Any
    ) -> CurveMetric[PRCurves]: ...
    @overload
    def __new__(  # type: ignore[misc]
        cls, task: Task, *args: Any, **options: Any
    ) -> CurveMetric[PRCurve | PRCurves]: ...
    def __new__(  # type: ignore[misc]
        cls,
        task: Task,
        thresholds: Thresholds = None,
        num_classes: int | None = None,
        num_labels: int | None = None,
        ignore_index: Ignored = None,
        validate_args: bool = True,
        **options: Any,
    ) -> CurveMetric[PRCurve | PRCurves]:
        forms = (
            BinaryPrecisionRecallCurve,
            MulticlassPrecisionRecallCurve,
            MultilabelPrecisionRecallCurve,
        )
        form = choose_form(forms, task, num_classes, num_labels)
        return form(
            thresholds=thresholds, ignore_index=ignore_index, validate_args=validate_args, **options
        )
