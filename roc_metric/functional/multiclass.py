"""Functions of a score for each class, where a sample has one class."""

from torch import Tensor

from .. import _results
from .._backend.conversion import Values
from .._backend.eager import eager
from .._docstrings import AVERAGE, CURVE_AVERAGE, with_arguments
from .._options import (
    Average,
    CurveAverage,
    Label,
    MultiClass,
    OnUndefined,
    Options,
    Thresholds,
    check_average,
    check_curve_average,
    check_multi_class,
)
from ..curve import PRCurve, PRCurves, ROCCurve, ROCCurves
from ._shared import pool_of


@eager
@with_arguments(average=AVERAGE)
def multiclass_auroc(
    preds: Values,
    target: Values,
    num_classes: int,
    average: Average = "macro",
    thresholds: Thresholds = None,
    ignore_index: Label = None,
    validate_args: bool = True,
    *,
    sample_weight: Values | None = None,
    softmax: bool | None = None,
    multi_class: MultiClass = "ovr",
    on_undefined: OnUndefined = "nan",
) -> Tensor:
    """The area under the ROC curve of each class against the rest.

    Returns:
        A 0-d tensor, or one value for each column, which is NaN where it is undefined.

    >>> preds = [[0.7, 0.2, 0.1], [0.3, 0.4, 0.3], [0.2, 0.5, 0.3], [0.5, 0.1, 0.4]]
    >>> multiclass_auroc(preds, [0, 1, 2, 2], num_classes=3)
    tensor(0.8472, dtype=torch.float64)
    """
    how = check_average(average)
    one_vs_one = check_multi_class(multi_class, how, thresholds) == "ovo"
    options = Options(thresholds, ignore_index, validate_args, None, on_undefined)
    options.for_classes(num_classes, softmax)
    pool = pool_of(options, preds, target, sample_weight)
    return _results.column_values(pool, _results.AUC, how, on_undefined, one_vs_one)


@eager
@with_arguments(average=CURVE_AVERAGE)
def multiclass_roc(
    preds: Values,
    target: Values,
    num_classes: int,
    thresholds: Thresholds = None,
    average: CurveAverage = None,
    ignore_index: Label = None,
    validate_args: bool = True,
    *,
    sample_weight: Values | None = None,
    softmax: bool | None = None,
    on_undefined: OnUndefined = "nan",
) -> ROCCurves | ROCCurve:
    """The ROC curve of each class against the rest.

    Returns:
        `ROCCurves`, with a curve for each column, or one averaged `ROCCurve`.

    >>> preds = [[0.7, 0.2, 0.1], [0.3, 0.4, 0.3], [0.2, 0.5, 0.3], [0.5, 0.1, 0.4]]
    >>> multiclass_roc(preds, [0, 1, 2, 2], num_classes=3).column(2).auc().item()
    0.875
    """
    how = check_curve_average(average)
    options = Options(thresholds, ignore_index, validate_args, None, on_undefined)
    options.for_classes(num_classes, softmax)
    pool = pool_of(options, preds, target, sample_weight)
    return _results.column_curves(pool, _results.ROC_CURVE, how, on_undefined)


@eager
@with_arguments(average=AVERAGE)
def multiclass_average_precision(
    preds: Values,
    target: Values,
    num_classes: int,
    average: Average = "macro",
    thresholds: Thresholds = None,
    ignore_index: Label = None,
    validate_args: bool = True,
    *,
    sample_weight: Values | None = None,
    softmax: bool | None = None,
    on_undefined: OnUndefined = "nan",
) -> Tensor:
    """The average precision of each class against the rest.

    Returns:
        A 0-d tensor, or one value for each column, which is NaN where it is undefined.

    >>> preds = [[0.7, 0.2, 0.1], [0.3, 0.4, 0.3], [0.2, 0.5, 0.3], [0.5, 0.1, 0.4]]
    >>> multiclass_average_precision(preds, [0, 1, 2, 2], num_classes=3)
    tensor(0.7778, dtype=torch.float64)
    """
    how = check_average(average)
    options = Options(thresholds, ignore_index, validate_args, None, on_undefined)
    options.for_classes(num_classes, softmax)
    pool = pool_of(options, preds, target, sample_weight)
    return _results.column_values(pool, _results.AVERAGE_PRECISION, how, on_undefined)


@eager
@with_arguments(average=CURVE_AVERAGE)
def multiclass_precision_recall_curve(
    preds: Values,
    target: Values,
    num_classes: int,
    thresholds: Thresholds = None,
    average: CurveAverage = None,
    ignore_index: Label = None,
    validate_args: bool = True,
    *,
    sample_weight: Values | None = None,
    softmax: bool | None = None,
    on_undefined: OnUndefined = "nan",
) -> PRCurves | PRCurve:
    """The precision-recall curve of each class against the rest.

    Returns:
        `PRCurves`, with a curve for each column, or one averaged `PRCurve`.

    >>> preds = [[0.7, 0.2, 0.1], [0.3, 0.4, 0.3], [0.2, 0.5, 0.3], [0.5, 0.1, 0.4]]
    >>> curves = multiclass_precision_recall_curve(preds, [0, 1, 2, 2], num_classes=3)
    >>> curves.column(1).average_precision().item()
    0.5
    """
    how = check_curve_average(average)
    options = Options(thresholds, ignore_index, validate_args, None, on_undefined)
    options.for_classes(num_classes, softmax)
    pool = pool_of(options, preds, target, sample_weight)
    return _results.column_curves(pool, _results.PR_CURVE, how, on_undefined)
