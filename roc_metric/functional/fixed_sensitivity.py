"""Functions for the highest specificity at a fixed sensitivity."""

from typing import Any

from .._backend.conversion import Values
from .._backend.eager import eager
from .._evaluate import results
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
from .._results import ValueAtThreshold
from .._stats import best_point
from ._shared import pool_of


@eager
def binary_specificity_at_sensitivity(
    preds: Values,
    target: Values,
    min_sensitivity: float,
    thresholds: Thresholds = None,
    ignore_index: Ignored = None,
    validate_args: bool = True,
    *,
    sample_weight: Values | None = None,
    pos_label: Label = None,
    on_undefined: OnUndefined = "raise",
) -> ValueAtThreshold:
    """The highest specificity at a fixed sensitivity.

    Args:
        preds: Scores, higher for positive: probabilities, logits or anything else that ranks.
        target: Labels, shaped like `preds`: 0 and 1, unless `pos_label` is set.
        min_sensitivity: The least sensitivity that a threshold must have, in [0, 1].
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        sample_weight: Finite weights >= 0, shaped like `target` or one for each leading row.
        pos_label: The positive label, a number or a string. Every other label is then negative.
        on_undefined: Where a class has no samples: "raise", or "nan" to warn and give NaN.

    Returns:
        `ValueAtThreshold(value, threshold)`. They are 0 and NaN where no threshold reaches
        `min_sensitivity`.

    >>> preds, target = [1, 2, 3, 6, 4, 5, 7, 8], [0, 0, 0, 0, 1, 1, 1, 1]
    >>> result = binary_specificity_at_sensitivity(preds, target, min_sensitivity=0.9)
    >>> [field.tolist() for field in result]
    [0.75, 4.0]
    """
    point = best_point.SpecificityAtSensitivity(min_sensitivity)
    options = Options(thresholds, ignore_index, validate_args, pos_label, on_undefined)
    return results.best_points(pool_of(options, preds, target, sample_weight), point)


@eager
def multiclass_specificity_at_sensitivity(
    preds: Values,
    target: Values,
    num_classes: int,
    min_sensitivity: float,
    thresholds: Thresholds = None,
    ignore_index: Ignored = None,
    validate_args: bool = True,
    *,
    sample_weight: Values | None = None,
    softmax: bool | None = None,
    names: Names = None,
    on_undefined: OnUndefined = "nan",
) -> ValueAtThreshold:
    """The highest specificity at a fixed sensitivity, for each class against the rest.

    Args:
        preds: A probability or a logit for each class, shaped (N, num_classes, ...).
        target: Each sample's class index, shaped (N, ...).
        num_classes: The number of classes.
        min_sensitivity: The least sensitivity that a threshold must have, in [0, 1].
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
        `ValueAtThreshold(value, threshold)`, with an entry for each column in both. They are 0 and
        NaN where no threshold reaches `min_sensitivity`.

    >>> preds = [[0.7, 0.2, 0.1], [0.3, 0.4, 0.3], [0.2, 0.5, 0.3], [0.5, 0.1, 0.4]]
    >>> target = [0, 1, 2, 2]
    >>> result = multiclass_specificity_at_sensitivity(preds, target, 3, min_sensitivity=0.9)
    >>> [field.tolist() for field in result]
    [[1.0, 0.6666666666666666, 0.5], [0.7, 0.4, 0.3]]
    """
    point = best_point.SpecificityAtSensitivity(min_sensitivity)
    options = Options(thresholds, ignore_index, validate_args, None, on_undefined)
    options.for_classes(num_classes, softmax, names)
    return results.best_points(pool_of(options, preds, target, sample_weight), point)


@eager
def multilabel_specificity_at_sensitivity(
    preds: Values,
    target: Values,
    num_labels: int,
    min_sensitivity: float,
    thresholds: Thresholds = None,
    ignore_index: Ignored = None,
    validate_args: bool = True,
    *,
    sample_weight: Values | None = None,
    names: Names = None,
    on_undefined: OnUndefined = "nan",
) -> ValueAtThreshold:
    """The highest specificity at a fixed sensitivity, for each label.

    Args:
        preds: A score for each label, shaped (N, num_labels, ...) and higher for positive.
        target: 0 or 1 for each score.
        num_labels: The number of labels.
        min_sensitivity: The least sensitivity that a threshold must have, in [0, 1].
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        sample_weight: Finite weights >= 0, shaped like `target` or one for each leading row.
        names: A name for each label, for warnings, plots and logged values.
        on_undefined: Where a class has no samples: "raise", or "nan" to warn and give NaN.

    Returns:
        `ValueAtThreshold(value, threshold)`, with an entry for each column in both. They are 0 and
        NaN where no threshold reaches `min_sensitivity`.

    >>> preds = [[0.9, 0.2], [0.4, 0.6], [0.3, 0.7], [0.1, 0.5]]
    >>> target = [[1, 0], [0, 1], [1, 1], [0, 0]]
    >>> result = multilabel_specificity_at_sensitivity(preds, target, 2, min_sensitivity=0.9)
    >>> [field.tolist() for field in result]
    [[0.5, 1.0], [0.3, 0.6]]
    """
    point = best_point.SpecificityAtSensitivity(min_sensitivity)
    options = Options(thresholds, ignore_index, validate_args, None, on_undefined)
    options.for_labels(num_labels, names)
    return results.best_points(pool_of(options, preds, target, sample_weight), point)


def specificity_at_sensitivity(
    preds: Values,
    target: Values,
    task: Task,
    min_sensitivity: float,
    thresholds: Thresholds = None,
    num_classes: int | None = None,
    num_labels: int | None = None,
    ignore_index: Ignored = None,
    validate_args: bool = True,
    **options: Any,
) -> ValueAtThreshold:
    """The highest specificity at a fixed sensitivity, for any task.

    Args:
        preds: Scores, as that task's own function takes them.
        target: Labels, as that task's own function takes them.
        task: "binary", "multiclass" or "multilabel".
        min_sensitivity: The least sensitivity that a threshold must have, in [0, 1].
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        num_classes: The number of classes in a multiclass task.
        num_labels: The number of labels in a multilabel task.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        options: The keyword-only arguments of that task's own function or class.

    Returns:
        What the function of that task returns, such as `binary_specificity_at_sensitivity`.

    >>> preds, target = [1, 2, 3, 6, 4, 5, 7, 8], [0, 0, 0, 0, 1, 1, 1, 1]
    >>> result = specificity_at_sensitivity(preds, target, "binary", min_sensitivity=0.9)
    >>> [field.tolist() for field in result]
    [0.75, 4.0]
    """
    forms = (
        binary_specificity_at_sensitivity,
        multiclass_specificity_at_sensitivity,
        multilabel_specificity_at_sensitivity,
    )
    form = choose_form(forms, task, num_classes, num_labels)
    return form(
        preds,
        target,
        min_sensitivity=min_sensitivity,
        thresholds=thresholds,
        ignore_index=ignore_index,
        validate_args=validate_args,
        **options,
    )
