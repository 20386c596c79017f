"""Functions that choose by `task`, as torchmetrics' do."""

from typing import Any, Literal, overload

from torch import Tensor

from .._backend.conversion import Values
from .._options import (
    Average,
    CurveAverage,
    Ignored,
    Task,
    Thresholds,
    choose_form,
    curve_average_for,
)
from ..curve import PRCurve, PRCurves, ROCCurve, ROCCurves
from .binary import (
    binary_auroc,
    binary_average_precision,
    binary_precision_recall_curve,
    binary_roc,
)
from .multiclass import (
    multiclass_auroc,
    multiclass_average_precision,
    multiclass_precision_recall_curve,
    multiclass_roc,
)
from .multilabel import (
    multilabel_auroc,
    multilabel_average_precision,
    multilabel_precision_recall_curve,
    multilabel_roc,
)


def auroc(
    preds: Values,
    target: Values,
    task: Task,
    thresholds: Thresholds = None,
    num_classes: int | None = None,
    num_labels: int | None = None,
    average: Average = "macro",
    max_fpr: float | None = None,
    ignore_index: Ignored = None,
    validate_args: bool = True,
    **options: Any,
) -> Tensor:
    """The area under the ROC curve for any task.

    Args:
        preds: Scores, higher for positive: probabilities, logits or anything else that ranks. For
            classes or labels they are (N, C, ...), with the C columns in dimension 1.
        target: Labels, shaped like `preds`: 0 and 1, unless `pos_label` is set. For a multiclass
            task, each sample's class, shaped (N, ...).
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
        What the function of that task returns, such as `binary_auroc`.

    >>> auroc([3.0, -1.0, 2.0, 2.0], [1, 0, 1, 0], task="binary").item()
    0.875
    """
    forms = binary_auroc, multiclass_auroc, multilabel_auroc
    form = choose_form(forms, task, num_classes, num_labels, average, max_fpr)
    return form(
        preds,
        target,
        thresholds=thresholds,
        ignore_index=ignore_index,
        validate_args=validate_args,
        **options,
    )


@overload
def roc(
    preds: Values, target: Values, task: Literal["binary"], *args: Any, **options: Any
) -> ROCCurve: ...
@overload
def roc(
    preds: Values,
    target: Values,
    task: Task,
    thresholds: Thresholds = None,
    num_classes: int | None = None,
    *,
    average: Literal["macro", "micro"],
    **options: Any,
) -> ROCCurve: ...
@overload
def roc(
    preds: Values,
    target: Values,
    task: Literal["multiclass", "multilabel"],
    thresholds: Thresholds = None,
    num_classes: int | None = None,
    num_labels: int | None = None,
    average: Literal["none"] | None = None,
    *args: Any,
    **options: Any,
) -> ROCCurves: ...
@overload
def roc(
    preds: Values, target: Values, task: Task, *args: Any, **options: Any
) -> ROCCurves | ROCCurve: ...
def roc(
    preds: Values,
    target: Values,
    task: Task,
    thresholds: Thresholds = None,
    num_classes: int | None = None,
    num_labels: int | None = None,
    average: CurveAverage = None,
    ignore_index: Ignored = None,
    validate_args: bool = True,
    **options: Any,
) -> ROCCurves | ROCCurve:
    """The ROC curve for any task.

    Args:
        preds: Scores, higher for positive: probabilities, logits or anything else that ranks. For
            classes or labels they are (N, C, ...), with the C columns in dimension 1.
        target: Labels, shaped like `preds`: 0 and 1, unless `pos_label` is set. For a multiclass
            task, each sample's class, shaped (N, ...).
        task: "binary", "multiclass" or "multilabel".
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        num_classes: The number of classes in a multiclass task.
        num_labels: The number of labels in a multilabel task.
        average: None gives each column's curve. "micro" pools all columns, and "macro" is what
            `macro()` gives for their curves.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        options: The keyword-only arguments of that task's own function or class.

    Returns:
        What the function of that task returns, such as `binary_roc`.

    >>> roc([3.0, -1.0, 2.0, 2.0], [1, 0, 1, 0], task="binary").tpr.tolist()
    [0.0, 0.5, 1.0, 1.0]
    """
    forms = binary_roc, multiclass_roc, multilabel_roc
    form = choose_form(forms, task, num_classes, num_labels, curve_average_for(task, average))
    return form(
        preds,
        target,
        thresholds=thresholds,
        ignore_index=ignore_index,
        validate_args=validate_args,
        **options,
    )


def average_precision(
    preds: Values,
    target: Values,
    task: Task,
    thresholds: Thresholds = None,
    num_classes: int | None = None,
    num_labels: int | None = None,
    average: Average = "macro",
    ignore_index: Ignored = None,
    validate_args: bool = True,
    **options: Any,
) -> Tensor:
    """The average precision for any task.

    Args:
        preds: Scores, higher for positive: probabilities, logits or anything else that ranks. For
            classes or labels they are (N, C, ...), with the C columns in dimension 1.
        target: Labels, shaped like `preds`: 0 and 1, unless `pos_label` is set. For a multiclass
            task, each sample's class, shaped (N, ...).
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
        What the function of that task returns, such as `binary_average_precision`.

    >>> average_precision([3.0, -1.0, 2.0, 2.0], [1, 0, 1, 0], task="binary")
    tensor(0.8333, dtype=torch.float64)
    """
    forms = binary_average_precision, multiclass_average_precision, multilabel_average_precision
    form = choose_form(forms, task, num_classes, num_labels, average)
    return form(
        preds,
        target,
        thresholds=thresholds,
        ignore_index=ignore_index,
        validate_args=validate_args,
        **options,
    )


@overload
def precision_recall_curve(
    preds: Values, target: Values, task: Literal["binary"], *args: Any, **options: Any
) -> PRCurve: ...
@overload
def precision_recall_curve(
    preds: Values,
    target: Values,
    task: Task,
    thresholds: Thresholds = None,
    num_classes: int | None = None,
    *,
    average: Literal["macro", "micro"],
    **options: Any,
) -> PRCurve: ...
@overload
def precision_recall_curve(
    preds: Values,
    target: Values,
    task: Literal["multiclass", "multilabel"],
    thresholds: Thresholds = None,
    num_classes: int | None = None,
    num_labels: int | None = None,
    average: Literal["none"] | None = None,
    *args: Any,
    **options: Any,
) -> PRCurves: ...
@overload
def precision_recall_curve(
    preds: Values, target: Values, task: Task, *args: Any, **options: Any
) -> PRCurves | PRCurve: ...
def precision_recall_curve(
    preds: Values,
    target: Values,
    task: Task,
    thresholds: Thresholds = None,
    num_classes: int | None = None,
    num_labels: int | None = None,
    average: CurveAverage = None,
    ignore_index: Ignored = None,
    validate_args: bool = True,
    **options: Any,
) -> PRCurves | PRCurve:
    """The precision-recall curve for any task.

    Args:
        preds: Scores, higher for positive: probabilities, logits or anything else that ranks. For
            classes or labels they are (N, C, ...), with the C columns in dimension 1.
        target: Labels, shaped like `preds`: 0 and 1, unless `pos_label` is set. For a multiclass
            task, each sample's class, shaped (N, ...).
        task: "binary", "multiclass" or "multilabel".
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        num_classes: The number of classes in a multiclass task.
        num_labels: The number of labels in a multilabel task.
        average: None gives each column's curve. "micro" pools all columns, and "macro" is what
            `macro()` gives for their curves.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        options: The keyword-only arguments of that task's own function or class.

    Returns:
        What the function of that task returns, such as `binary_precision_recall_curve`.

    >>> precision_recall_curve([3.0, -1.0, 2.0, 2.0], [1, 0, 1, 0], task="binary").recall.tolist()
    [1.0, 1.0, 0.5, 0.0]
    """
    forms = (
        binary_precision_recall_curve,
        multiclass_precision_recall_curve,
        multilabel_precision_recall_curve,
    )
    form = choose_form(forms, task, num_classes, num_labels, curve_average_for(task, average))
    return form(
        preds,
        target,
        thresholds=thresholds,
        ignore_index=ignore_index,
        validate_args=validate_args,
        **options,
    )
