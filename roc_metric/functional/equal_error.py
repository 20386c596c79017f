"""Functions for the equal error rate."""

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
from .._stats.equal_error import EQUAL_ERROR_RATE
from ._shared import pool_of


@eager
def binary_eer(
    preds: Values,
    target: Values,
    thresholds: Thresholds = None,
    ignore_index: Ignored = None,
    validate_args: bool = True,
    *,
    sample_weight: Values | None = None,
    pos_label: Label = None,
    on_undefined: OnUndefined = "raise",
) -> Tensor:
    """The equal error rate.

    Args:
        preds: Scores, higher for positive: probabilities, logits or anything else that ranks.
        target: Labels, shaped like `preds`: 0 and 1, unless `pos_label` is set.
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        sample_weight: Finite weights >= 0, shaped like `target` or one for each leading row.
        pos_label: The positive label, a number or a string. Every other label is then negative.
        on_undefined: Where a class has no samples: "raise", or "nan" to warn and give NaN.

    Returns:
        The rate at which FPR = 1 - TPR, interpolated along the curve, as a 0-d tensor.

    >>> preds, target = [1, 2, 3, 6, 4, 5, 7, 8], [0, 0, 0, 0, 1, 1, 1, 1]
    >>> result = binary_eer(preds, target)
    >>> result.round(decimals=3).tolist()
    0.25
    """
    options = Options(thresholds, ignore_index, validate_args, pos_label, on_undefined)
    return results.values(pool_of(options, preds, target, sample_weight), EQUAL_ERROR_RATE)


@eager
def multiclass_eer(
    preds: Values,
    target: Values,
    num_classes: int,
    thresholds: Thresholds = None,
    average: Average = None,
    ignore_index: Ignored = None,
    validate_args: bool = True,
    *,
    sample_weight: Values | None = None,
    softmax: bool | None = None,
    names: Names = None,
    on_undefined: OnUndefined = "nan",
) -> Tensor:
    """The equal error rate, for each class against the rest.

    Args:
        preds: A probability or a logit for each class, shaped (N, num_classes, ...).
        target: Each sample's class index, shaped (N, ...).
        num_classes: The number of classes.
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        average: "macro" is the mean over the columns that have a value, and "weighted" weighs them
            by their positives. "micro" pools all columns. "none" or None gives each column's value.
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
    >>> result = multiclass_eer(preds, target, 3)
    >>> result.round(decimals=3).tolist()
    [0.0, 0.333, 0.25]
    """
    how = check_average(average)
    options = Options(thresholds, ignore_index, validate_args, None, on_undefined)
    options.for_classes(num_classes, softmax, names)
    return results.values(pool_of(options, preds, target, sample_weight), EQUAL_ERROR_RATE, how)


@eager
def multilabel_eer(
    preds: Values,
    target: Values,
    num_labels: int,
    thresholds: Thresholds = None,
    ignore_index: Ignored = None,
    validate_args: bool = True,
    *,
    sample_weight: Values | None = None,
    average: Average = None,
    names: Names = None,
    on_undefined: OnUndefined = "nan",
) -> Tensor:
    """The equal error rate, for each label.

    Args:
        preds: A score for each label, shaped (N, num_labels, ...) and higher for positive.
        target: 0 or 1 for each score.
        num_labels: The number of labels.
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        sample_weight: Finite weights >= 0, shaped like `target` or one for each leading row.
        average: "macro" is the mean over the columns that have a value, and "weighted" weighs them
            by their positives. "micro" pools all columns. "none" or None gives each column's value.
        names: A name for each label, for warnings, plots and logged values.
        on_undefined: Where a class has no samples: "raise", or "nan" to warn and give NaN.

    Returns:
        A 0-d tensor, or one value for each column, which is NaN where it is undefined.

    >>> preds = [[0.9, 0.2], [0.4, 0.6], [0.3, 0.7], [0.1, 0.5]]
    >>> target = [[1, 0], [0, 1], [1, 1], [0, 0]]
    >>> result = multilabel_eer(preds, target, 2)
    >>> result.round(decimals=3).tolist()
    [0.5, 0.0]
    """
    how = check_average(average)
    options = Options(thresholds, ignore_index, validate_args, None, on_undefined)
    options.for_labels(num_labels, names)
    return results.values(pool_of(options, preds, target, sample_weight), EQUAL_ERROR_RATE, how)


def eer(
    preds: Values,
    target: Values,
    task: Task,
    thresholds: Thresholds = None,
    num_classes: int | None = None,
    num_labels: int | None = None,
    average: Average = None,
    ignore_index: Ignored = None,
    validate_args: bool = True,
    **options: Any,
) -> Tensor:
    """The equal error rate, for any task.

    Args:
        preds: Scores, as that task's own function takes them.
        target: Labels, as that task's own function takes them.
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
        What the function of that task returns, such as `binary_eer`.

    >>> preds, target = [1, 2, 3, 6, 4, 5, 7, 8], [0, 0, 0, 0, 1, 1, 1, 1]
    >>> result = eer(preds, target, "binary")
    >>> result.round(decimals=3).tolist()
    0.25
    """
    forms = binary_eer, multiclass_eer, multilabel_eer
    form = choose_form(forms, task, num_classes, num_labels, average)
    return form(
        preds,
        target,
        thresholds=thresholds,
        ignore_index=ignore_index,
        validate_args=validate_args,
        **options,
    )
