"""Functions for the mean TPR over a logarithmic range of FPR."""

from typing import Any

from torch import Tensor

from .._backend.conversion import Values
from .._backend.eager import eager
from .._evaluate import results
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
from ._shared import pool_of


@eager
def binary_logauc(
    preds: Values,
    target: Values,
    fpr_range: tuple[float, float] = (0.001, 0.1),
    thresholds: Thresholds = None,
    ignore_index: Ignored = None,
    validate_args: bool = True,
    *,
    sample_weight: Values | None = None,
    pos_label: Label = None,
    on_undefined: OnUndefined = "raise",
) -> Tensor:
    """The mean TPR over a logarithmic range of FPR.

    Args:
        preds: Scores, higher for positive: probabilities, logits or anything else that ranks.
        target: Labels, shaped like `preds`: 0 and 1, unless `pos_label` is set.
        fpr_range: A pair (low, high) of false positive rates, with 0 < low < high <= 1.
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        sample_weight: Finite weights >= 0, shaped like `target` or one for each leading row.
        pos_label: The positive label, a number or a string. Every other label is then negative.
        on_undefined: Where a class has no samples: "raise", or "nan" to warn and give NaN.

    Returns:
        A 0-d tensor in [0, 1], as from `ROCCurve.log_auc`.

    >>> preds, target = [1, 2, 3, 6, 4, 5, 7, 8], [0, 0, 0, 0, 1, 1, 1, 1]
    >>> result = binary_logauc(preds, target, fpr_range=(0.125, 0.5))
    >>> result.round(decimals=3).tolist()
    0.75
    """
    area = LogArea(fpr_range)
    options = Options(thresholds, ignore_index, validate_args, pos_label, on_undefined)
    return results.values(pool_of(options, preds, target, sample_weight), area)


@eager
def multiclass_logauc(
    preds: Values,
    target: Values,
    num_classes: int,
    fpr_range: tuple[float, float] = (0.001, 0.1),
    average: Average = "macro",
    thresholds: Thresholds = None,
    ignore_index: Ignored = None,
    validate_args: bool = True,
    *,
    sample_weight: Values | None = None,
    softmax: bool | None = None,
    names: Names = None,
    on_undefined: OnUndefined = "nan",
) -> Tensor:
    """The mean TPR over a logarithmic range of FPR, for each class against the rest.

    Args:
        preds: A probability or a logit for each class, shaped (N, num_classes, ...).
        target: Each sample's class index, shaped (N, ...).
        num_classes: The number of classes.
        fpr_range: A pair (low, high) of false positive rates, with 0 < low < high <= 1.
        average: "macro" is the mean over the columns that have a value, and "weighted" weighs them
            by their positives. "micro" pools all columns. "none" or None gives each column's value.
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        sample_weight: Finite weights >= 0, shaped like `target` or one for each leading row.
        softmax: True ranks by the softmax of each row, and False takes the columns as they are.
            None applies the softmax if the scores look like logits.
        names: A name for each class, which `target` may then hold in place of its index.
        on_undefined: Where a class has no samples: "raise", or "nan" to warn and give NaN.

    Returns:
        A 0-d tensor, or one value for each column, which is NaN where it is undefined.

    >>> preds = [[0.7, 0.2, 0.1], [0.3, 0.4, 0.3], [0.2, 0.5, 0.3], [0.5, 0.1, 0.4]]
    >>> target = [0, 1, 2, 2]
    >>> result = multiclass_logauc(preds, target, 3, fpr_range=(0.125, 0.5))
    >>> result.round(decimals=3).tolist()
    0.702
    """
    area = LogArea(fpr_range)
    how = check_average(average)
    options = Options(thresholds, ignore_index, validate_args, None, on_undefined)
    options.for_classes(num_classes, softmax, names)
    return results.values(pool_of(options, preds, target, sample_weight), area, how)


@eager
def multilabel_logauc(
    preds: Values,
    target: Values,
    num_labels: int,
    fpr_range: tuple[float, float] = (0.001, 0.1),
    average: Average = "macro",
    thresholds: Thresholds = None,
    ignore_index: Ignored = None,
    validate_args: bool = True,
    *,
    sample_weight: Values | None = None,
    names: Names = None,
    on_undefined: OnUndefined = "nan",
) -> Tensor:
    """The mean TPR over a logarithmic range of FPR, for each label.

    Args:
        preds: A score for each label, shaped (N, num_labels, ...) and higher for positive.
        target: 0 or 1 for each score.
        num_labels: The number of labels.
        fpr_range: A pair (low, high) of false positive rates, with 0 < low < high <= 1.
        average: "macro" is the mean over the columns that have a value, and "weighted" weighs them
            by their positives. "micro" pools all columns. "none" or None gives each column's value.
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        sample_weight: Finite weights >= 0, shaped like `target` or one for each leading row.
        names: A name for each label, for warnings, plots and logged values.
        on_undefined: Where a class has no samples: "raise", or "nan" to warn and give NaN.

    Returns:
        A 0-d tensor, or one value for each column, which is NaN where it is undefined.

    >>> preds = [[0.9, 0.2], [0.4, 0.6], [0.3, 0.7], [0.1, 0.5]]
    >>> target = [[1, 0], [0, 1], [1, 1], [0, 0]]
    >>> result = multilabel_logauc(preds, target, 2, fpr_range=(0.125, 0.5))
    >>> result.round(decimals=3).tolist()
    0.75
    """
    area = LogArea(fpr_range)
    how = check_average(average)
    options = Options(thresholds, ignore_index, validate_args, None, on_undefined)
    options.for_labels(num_labels, names)
    return results.values(pool_of(options, preds, target, sample_weight), area, how)


def logauc(
    preds: Values,
    target: Values,
    task: Task,
    thresholds: Thresholds = None,
    num_classes: int | None = None,
    num_labels: int | None = None,
    fpr_range: tuple[float, float] = (0.001, 0.1),
    average: Average = None,
    ignore_index: Ignored = None,
    validate_args: bool = True,
    **options: Any,
) -> Tensor:
    """The mean TPR over a logarithmic range of FPR, for any task.

    Args:
        preds: Scores, as that task's own function takes them.
        target: Labels, as that task's own function takes them.
        task: "binary", "multiclass" or "multilabel".
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        num_classes: The number of classes in a multiclass task.
        num_labels: The number of labels in a multilabel task.
        fpr_range: A pair (low, high) of false positive rates, with 0 < low < high <= 1.
        average: "macro" is the mean over the columns that have a value, and "weighted" weighs them
            by their positives. "micro" pools all columns. "none" or None gives each column's value.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        options: The keyword-only arguments of that task's own function or class.

    Returns:
        What the function of that task returns, such as `binary_logauc`.

    >>> preds, target = [1, 2, 3, 6, 4, 5, 7, 8], [0, 0, 0, 0, 1, 1, 1, 1]
    >>> result = logauc(preds, target, "binary", fpr_range=(0.125, 0.5))
    >>> result.round(decimals=3).tolist()
    0.75
    """
    forms = binary_logauc, multiclass_logauc, multilabel_logauc
    form = choose_form(forms, task, num_classes, num_labels, average)
    return form(
        preds,
        target,
        fpr_range=fpr_range,
        thresholds=thresholds,
        ignore_index=ignore_index,
        validate_args=validate_args,
        **options,
    )
