"""Functions of a score for each label, where a sample may have any of them."""

from torch import Tensor

from .._backend.conversion import Values
from .._backend.eager import eager
from .._evaluate import results
from .._options import (
    Average,
    Ignored,
    Names,
    OnUndefined,
    Options,
    Thresholds,
    check_average,
)
from .._stats.area import AREA
from .._stats.shares import AVERAGE_PRECISION
from ..curve import PRCurves, ROCCurves
from ._shared import pool_of


@eager
def multilabel_auroc(
    preds: Values,
    target: Values,
    num_labels: int,
    average: Average = "macro",
    thresholds: Thresholds = None,
    ignore_index: Ignored = None,
    validate_args: bool = True,
    *,
    sample_weight: Values | None = None,
    names: Names = None,
    on_undefined: OnUndefined = "nan",
) -> Tensor:
    """The area under the ROC curve of each label.

    Args:
        preds: A score for each label, shaped (N, num_labels, ...) and higher for positive.
        target: 0 or 1 for each score.
        num_labels: The number of labels.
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
    >>> multilabel_auroc(preds, target, num_labels=2).item()
    0.875
    """
    how = check_average(average)
    options = Options(thresholds, ignore_index, validate_args, None, on_undefined)
    options.for_labels(num_labels, names)
    return results.values(pool_of(options, preds, target, sample_weight), AREA, how)


@eager
def multilabel_roc(
    preds: Values,
    target: Values,
    num_labels: int,
    thresholds: Thresholds = None,
    ignore_index: Ignored = None,
    validate_args: bool = True,
    *,
    sample_weight: Values | None = None,
    names: Names = None,
    on_undefined: OnUndefined = "nan",
) -> ROCCurves:
    """The ROC curve of each label.

    Args:
        preds: A score for each label, shaped (N, num_labels, ...) and higher for positive.
        target: 0 or 1 for each score.
        num_labels: The number of labels.
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        sample_weight: Finite weights >= 0, shaped like `target` or one for each leading row.
        names: A name for each label, for warnings, plots and logged values.
        on_undefined: Where a class has no samples: "raise", or "nan" to warn and give NaN.

    Returns:
        `ROCCurves`, with a curve for each column.

    >>> preds = [[0.9, 0.2], [0.4, 0.6], [0.3, 0.7], [0.1, 0.5]]
    >>> target = [[1, 0], [0, 1], [1, 1], [0, 0]]
    >>> multilabel_roc(preds, target, num_labels=2).column(0).auc().item()
    0.75
    """
    options = Options(thresholds, ignore_index, validate_args, None, on_undefined)
    options.for_labels(num_labels, names)
    return results.curves(pool_of(options, preds, target, sample_weight), results.ROC_CURVE, "none")


@eager
def multilabel_average_precision(
    preds: Values,
    target: Values,
    num_labels: int,
    average: Average = "macro",
    thresholds: Thresholds = None,
    ignore_index: Ignored = None,
    validate_args: bool = True,
    *,
    sample_weight: Values | None = None,
    names: Names = None,
    on_undefined: OnUndefined = "nan",
) -> Tensor:
    """The average precision of each label.

    Args:
        preds: A score for each label, shaped (N, num_labels, ...) and higher for positive.
        target: 0 or 1 for each score.
        num_labels: The number of labels.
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
    >>> multilabel_average_precision(preds, target, num_labels=2)
    tensor(0.9167, dtype=torch.float64)
    """
    how = check_average(average)
    options = Options(thresholds, ignore_index, validate_args, None, on_undefined)
    options.for_labels(num_labels, names)
    return results.values(pool_of(options, preds, target, sample_weight), AVERAGE_PRECISION, how)


@eager
def multilabel_precision_recall_curve(
    preds: Values,
    target: Values,
    num_labels: int,
    thresholds: Thresholds = None,
    ignore_index: Ignored = None,
    validate_args: bool = True,
    *,
    sample_weight: Values | None = None,
    names: Names = None,
    on_undefined: OnUndefined = "nan",
) -> PRCurves:
    """The precision-recall curve of each label.

    Args:
        preds: A score for each label, shaped (N, num_labels, ...) and higher for positive.
        target: 0 or 1 for each score.
        num_labels: The number of labels.
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        sample_weight: Finite weights >= 0, shaped like `target` or one for each leading row.
        names: A name for each label, for warnings, plots and logged values.
        on_undefined: Where a class has no samples: "raise", or "nan" to warn and give NaN.

    Returns:
        `PRCurves`, with a curve for each column.

    >>> preds = [[0.9, 0.2], [0.4, 0.6], [0.3, 0.7], [0.1, 0.5]]
    >>> target = [[1, 0], [0, 1], [1, 1], [0, 0]]
    >>> curves = multilabel_precision_recall_curve(preds, target, num_labels=2)
    >>> curves.column(1).average_precision().item()
    1.0
    """
    options = Options(thresholds, ignore_index, validate_args, None, on_undefined)
    options.for_labels(num_labels, names)
    return results.curves(pool_of(options, preds, target, sample_weight), results.PR_CURVE, "none")
