"""Functions of a score for each class, where a sample has one class."""

from typing import Literal, overload

from torch import Tensor

from .._backend.conversion import Values
from .._backend.eager import eager
from .._evaluate import results
from .._options import (
    Average,
    CurveAverage,
    Ignored,
    MultiClass,
    Names,
    OnUndefined,
    Options,
    Thresholds,
    check_average,
    check_curve_average,
    check_multi_class,
)
from .._stats.area import AREA
from .._stats.shares import AVERAGE_PRECISION
from ..curve import PRCurve, PRCurves, ROCCurve, ROCCurves
from ._shared import pool_of


@eager
def multiclass_auroc(
    preds: Values,
    target: Values,
    num_classes: int,
    average: Average = "macro",
    thresholds: Thresholds = None,
    ignore_index: Ignored = None,
    validate_args: bool = True,
    *,
    sample_weight: Values | None = None,
    softmax: bool | None = None,
    multi_class: MultiClass = "ovr",
    names: Names = None,
    on_undefined: OnUndefined = "nan",
) -> Tensor:
    """The area under the ROC curve of each class against the rest.

    Args:
        preds: A probability or a logit for each class, shaped (N, num_classes, ...).
        target: Each sample's class index, shaped (N, ...).
        num_classes: The number of classes.
        average: "macro" is the mean over the columns that have a value, and "weighted" weighs them
            by their positives. "micro" pools all columns. "none" or None gives each column's value.
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        sample_weight: Finite weights >= 0, shaped like `target` or one for each leading row.
        softmax: True ranks by the softmax of each row, and False takes the columns as they are.
            None applies the softmax if the scores look like logits.
        multi_class: "ovr" compares each class with the rest. "ovo" is Hand and Till's mean over all
            pairs of classes, for average="macro" only.
        names: A name for each class, which `target` may then hold in place of its index.
        on_undefined: Where a class has no samples: "raise", or "nan" to warn and give NaN.

    Returns:
        A 0-d tensor, or one value for each column, which is NaN where it is undefined.

    >>> preds = [[0.7, 0.2, 0.1], [0.3, 0.4, 0.3], [0.2, 0.5, 0.3], [0.5, 0.1, 0.4]]
    >>> multiclass_auroc(preds, [0, 1, 2, 2], num_classes=3)
    tensor(0.8472, dtype=torch.float64)
    """
    how = check_average(average)
    one_vs_one = check_multi_class(multi_class, how, thresholds) == "ovo"
    options = Options(thresholds, ignore_index, validate_args, None, on_undefined)
    options.for_classes(num_classes, softmax, names)
    return results.values(pool_of(options, preds, target, sample_weight), AREA, how, one_vs_one)


@overload
def multiclass_roc(
    preds: Values,
    target: Values,
    num_classes: int,
    thresholds: Thresholds = None,
    average: Literal["none"] | None = None,
    ignore_index: Ignored = None,
    validate_args: bool = True,
    *,
    sample_weight: Values | None = None,
    softmax: bool | None = None,
    names: Names = None,
    on_undefined: OnUndefined = "nan",
) -> ROCCurves: ...
@overload
def multiclass_roc(
    preds: Values,
    target: Values,
    num_classes: int,
    thresholds: Thresholds = None,
    average: Literal["macro", "micro"] = ...,
    ignore_index: Ignored = None,
    validate_args: bool = True,
    *,
    sample_weight: Values | None = None,
    softmax: bool | None = None,
    names: Names = None,
    on_undefined: OnUndefined = "nan",
) -> ROCCurve: ...
@eager
def multiclass_roc(
    preds: Values,
    target: Values,
    num_classes: int,
    thresholds: Thresholds = None,
    average: CurveAverage = None,
    ignore_index: Ignored = None,
    validate_args: bool = True,
    *,
    sample_weight: Values | None = None,
    softmax: bool | None = None,
    names: Names = None,
    on_undefined: OnUndefined = "nan",
) -> ROCCurves | ROCCurve:
    """The ROC curve of each class against the rest.

    Args:
        preds: A probability or a logit for each class, shaped (N, num_classes, ...).
        target: Each sample's class index, shaped (N, ...).
        num_classes: The number of classes.
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        average: None gives each column's curve. "micro" pools all columns, and "macro" is what
            `macro()` gives for their curves.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        sample_weight: Finite weights >= 0, shaped like `target` or one for each leading row.
        softmax: True ranks by the softmax of each row, and False takes the columns as they are.
            None applies the softmax if the scores look like logits.
        names: A name for each class, which `target` may then hold in place of its index.
        on_undefined: Where a class has no samples: "raise", or "nan" to warn and give NaN.

    Returns:
        `ROCCurves`, with a curve for each column, or one averaged `ROCCurve`.

    >>> preds = [[0.7, 0.2, 0.1], [0.3, 0.4, 0.3], [0.2, 0.5, 0.3], [0.5, 0.1, 0.4]]
    >>> multiclass_roc(preds, [0, 1, 2, 2], num_classes=3).column(2).auc().item()
    0.875
    """
    how = check_curve_average(average)
    options = Options(thresholds, ignore_index, validate_args, None, on_undefined)
    options.for_classes(num_classes, softmax, names)
    return results.curves(pool_of(options, preds, target, sample_weight), results.ROC_CURVE, how)


@eager
def multiclass_average_precision(
    preds: Values,
    target: Values,
    num_classes: int,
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
    """The average precision of each class against the rest.

    Args:
        preds: A probability or a logit for each class, shaped (N, num_classes, ...).
        target: Each sample's class index, shaped (N, ...).
        num_classes: The number of classes.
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
    >>> multiclass_average_precision(preds, [0, 1, 2, 2], num_classes=3)
    tensor(0.7778, dtype=torch.float64)
    """
    how = check_average(average)
    options = Options(thresholds, ignore_index, validate_args, None, on_undefined)
    options.for_classes(num_classes, softmax, names)
    return results.values(pool_of(options, preds, target, sample_weight), AVERAGE_PRECISION, how)


@overload
def multiclass_precision_recall_curve(
    preds: Values,
    target: Values,
    num_classes: int,
    thresholds: Thresholds = None,
    average: Literal["none"] | None = None,
    ignore_index: Ignored = None,
    validate_args: bool = True,
    *,
    sample_weight: Values | None = None,
    softmax: bool | None = None,
    names: Names = None,
    on_undefined: OnUndefined = "nan",
) -> PRCurves: ...
@overload
def multiclass_precision_recall_curve(
    preds: Values,
    target: Values,
    num_classes: int,
    thresholds: Thresholds = None,
    average: Literal["macro", "micro"] = ...,
    ignore_index: Ignored = None,
    validate_args: bool = True,
    *,
    sample_weight: Values | None = None,
    softmax: bool | None = None,
    names: Names = None,
    on_undefined: OnUndefined = "nan",
) -> PRCurve: ...
@eager
def multiclass_precision_recall_curve(
    preds: Values,
    target: Values,
    num_classes: int,
    thresholds: Thresholds = None,
    average: CurveAverage = None,
    ignore_index: Ignored = None,
    validate_args: bool = True,
    *,
    sample_weight: Values | None = None,
    softmax: bool | None = None,
    names: Names = None,
    on_undefined: OnUndefined = "nan",
) -> PRCurves | PRCurve:
    """The precision-recall curve of each class against the rest.

    Args:
        preds: A probability or a logit for each class, shaped (N, num_classes, ...).
        target: Each sample's class index, shaped (N, ...).
        num_classes: The number of classes.
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        average: None gives each column's curve. "micro" pools all columns, and "macro" is what
            `macro()` gives for their curves.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        sample_weight: Finite weights >= 0, shaped like `target` or one for each leading row.
        softmax: True ranks by the softmax of each row, and False takes the columns as they are.
            None applies the softmax if the scores look like logits.
        names: A name for each class, which `target` may then hold in place of its index.
        on_undefined: Where a class has no samples: "raise", or "nan" to warn and give NaN.

    Returns:
        `PRCurves`, with a curve for each column, or one averaged `PRCurve`.

    >>> preds = [[0.7, 0.2, 0.1], [0.3, 0.4, 0.3], [0.2, 0.5, 0.3], [0.5, 0.1, 0.4]]
    >>> curves = multiclass_precision_recall_curve(preds, [0, 1, 2, 2], num_classes=3)
    >>> curves.column(1).average_precision().item()
    0.5
    """
    how = check_curve_average(average)
    options = Options(thresholds, ignore_index, validate_args, None, on_undefined)
    options.for_classes(num_classes, softmax, names)
    return results.curves(pool_of(options, preds, target, sample_weight), results.PR_CURVE, how)
