"""Functions of one score and one label for each sample."""

from torch import Tensor

from .._backend.conversion import Values
from .._backend.eager import eager
from .._evaluate import results
from .._options import Ignored, Label, OnUndefined, Options, Thresholds, check_max_fpr
from .._results import ConfusionCounts
from .._stats.area import Area
from .._stats.shares import AVERAGE_PRECISION
from ..curve import PRCurve, ROCCurve
from ._shared import pool_of


@eager
def binary_auroc(
    preds: Values,
    target: Values,
    max_fpr: float | None = None,
    thresholds: Thresholds = None,
    ignore_index: Ignored = None,
    validate_args: bool = True,
    *,
    sample_weight: Values | None = None,
    pos_label: Label = None,
    on_undefined: OnUndefined = "raise",
) -> Tensor:
    """The area under the ROC curve.

    Args:
        preds: Scores, higher for positive: probabilities, logits or anything else that ranks.
        target: Labels, shaped like `preds`: 0 and 1, unless `pos_label` is set.
        max_fpr: In (0, 1]. Gives the McClish-standardised area up to this FPR.
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        sample_weight: Finite weights >= 0, shaped like `target` or one for each leading row.
        pos_label: The positive label, a number or a string. Every other label is then negative.
        on_undefined: Where a class has no samples: "raise", or "nan" to warn and give NaN.

    Returns:
        The area as a 0-d tensor. A tie between the classes counts one half.

    >>> binary_auroc([3.0, -1.0, 2.0, 2.0], [1, 0, 1, 0]).item()
    0.875
    """
    area = Area(check_max_fpr(max_fpr))
    options = Options(thresholds, ignore_index, validate_args, pos_label, on_undefined)
    return results.values(pool_of(options, preds, target, sample_weight), area)


@eager
def binary_roc(
    preds: Values,
    target: Values,
    thresholds: Thresholds = None,
    ignore_index: Ignored = None,
    validate_args: bool = True,
    *,
    sample_weight: Values | None = None,
    pos_label: Label = None,
    on_undefined: OnUndefined = "raise",
) -> ROCCurve:
    """The ROC curve.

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
        A `ROCCurve`: (0, 0), then one point for each distinct score from high to low.

    >>> binary_roc([3.0, -1.0, 2.0, 2.0], [1, 0, 1, 0]).tpr.tolist()
    [0.0, 0.5, 1.0, 1.0]
    """
    options = Options(thresholds, ignore_index, validate_args, pos_label, on_undefined)
    return results.curves(pool_of(options, preds, target, sample_weight), results.ROC_CURVE)


@eager
def binary_average_precision(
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
    """The average precision.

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
        The sum of each threshold's precision times the recall that it adds, as a 0-d tensor.

    >>> binary_average_precision([3.0, -1.0, 2.0, 2.0], [1, 0, 1, 0])
    tensor(0.8333, dtype=torch.float64)
    """
    options = Options(thresholds, ignore_index, validate_args, pos_label, on_undefined)
    return results.values(pool_of(options, preds, target, sample_weight), AVERAGE_PRECISION)


@eager
def binary_precision_recall_curve(
    preds: Values,
    target: Values,
    thresholds: Thresholds = None,
    ignore_index: Ignored = None,
    validate_args: bool = True,
    *,
    sample_weight: Values | None = None,
    pos_label: Label = None,
    on_undefined: OnUndefined = "raise",
) -> PRCurve:
    """The precision-recall curve.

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
        A `PRCurve`, with scikit-learn's points in its order.

    >>> binary_precision_recall_curve([3.0, -1.0, 2.0, 2.0], [1, 0, 1, 0]).recall.tolist()
    [1.0, 1.0, 0.5, 0.0]
    """
    options = Options(thresholds, ignore_index, validate_args, pos_label, on_undefined)
    return results.curves(pool_of(options, preds, target, sample_weight), results.PR_CURVE)


@eager
def confusion_counts(
    preds: Values,
    target: Values,
    thresholds: Thresholds = None,
    ignore_index: Ignored = None,
    validate_args: bool = True,
    *,
    sample_weight: Values | None = None,
    pos_label: Label = None,
    on_undefined: OnUndefined = "raise",
) -> ConfusionCounts:
    """The confusion matrix at each point of `binary_roc`.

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
        `ConfusionCounts(thresholds, tp, fp, tn, fn)`.

    >>> confusion_counts([3.0, -1.0, 2.0, 2.0], [1, 0, 1, 0]).fn
    tensor([2, 1, 0, 0])
    """
    options = Options(thresholds, ignore_index, validate_args, pos_label, on_undefined)
    return results.confusion_counts(pool_of(options, preds, target, sample_weight))
