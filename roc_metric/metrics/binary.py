"""Metrics of one score and one label for each sample."""

from typing import Any

from .._evaluate import results
from .._options import (
    Ignored,
    Label,
    OnUndefined,
    Options,
    Thresholds,
    check_max_fpr,
    check_normalization,
)
from .._results import ConfusionCounts
from .._stats.area import Area
from .._stats.shares import AVERAGE_PRECISION
from ..curve import PRCurve, ROCCurve
from ..curve.intervals import AUROCInterval, Interval
from ._kinds import CountsMetric, CurveMetric, ValueMetric
from ._uncertainty import Bootstrappable, Uncertainty


class BinaryMethods(Bootstrappable, CountsMetric):
    """What every binary metric can do."""

    def confusion_counts(self) -> ConfusionCounts:
        """The confusion matrix at each point of the ROC curve. Every rank must call it."""
        return results.confusion_counts(self._pool("confusion_counts()"))


class BinaryMetric(BinaryMethods):
    """The arguments of a binary metric that has none of its own."""

    def __init__(
        self,
        thresholds: Thresholds = None,
        ignore_index: Ignored = None,
        validate_args: bool = True,
        normalization: None = None,
        *,
        pos_label: Label = None,
        on_undefined: OnUndefined = "nan",
        **metric_kwargs: Any,
    ) -> None:
        check_normalization(normalization)
        options = Options(thresholds, ignore_index, validate_args, pos_label, on_undefined)
        super().__init__(options, **metric_kwargs)


class BinaryAUROC(BinaryMetric, ValueMetric, Uncertainty[AUROCInterval]):
    """The area under the ROC curve, over all batches and ranks.

    Args:
        max_fpr: In (0, 1]. Gives the McClish-standardised area up to this FPR.
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        pos_label: The positive label, a number or a string. Every other label is then negative.
        normalization: Only None, since scores are never transformed.
        on_undefined: Where a class has no samples: "raise", or "nan" to warn and give NaN.
        metric_kwargs: torchmetrics' own, such as `sync_on_compute` and `compute_on_cpu`.

    Returns:
        From `compute`: the area as a 0-d tensor. A tie between the classes counts one half.

    >>> metric = BinaryAUROC()
    >>> metric.update([3.0, -1.0, 2.0, 2.0], [1, 0, 1, 0])
    >>> metric.compute().item()
    0.875
    """

    def __init__(
        self,
        max_fpr: float | None = None,
        thresholds: Thresholds = None,
        ignore_index: Ignored = None,
        validate_args: bool = True,
        *,
        pos_label: Label = None,
        normalization: None = None,
        on_undefined: OnUndefined = "nan",
        **metric_kwargs: Any,
    ) -> None:
        shared = thresholds, ignore_index, validate_args, normalization
        super().__init__(*shared, pos_label=pos_label, on_undefined=on_undefined, **metric_kwargs)
        self.max_fpr = check_max_fpr(max_fpr)

    def _reader(self) -> Area:
        return Area(self.max_fpr)


class BinaryROC(BinaryMetric, CurveMetric[ROCCurve], Uncertainty[AUROCInterval]):
    """The ROC curve, over all batches and ranks.

    Args:
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        normalization: Only None, since scores are never transformed.
        pos_label: The positive label, a number or a string. Every other label is then negative.
        on_undefined: Where a class has no samples: "raise", or "nan" to warn and give NaN.
        metric_kwargs: torchmetrics' own, such as `sync_on_compute` and `compute_on_cpu`.

    Returns:
        From `compute`: a `ROCCurve`: (0, 0), then one point for each distinct score from high to
        low.

    >>> metric = BinaryROC()
    >>> metric.update([3.0, -1.0, 2.0, 2.0], [1, 0, 1, 0])
    >>> metric.compute().tpr.tolist()
    [0.0, 0.5, 1.0, 1.0]
    """

    _kind = results.ROC_CURVE


class BinaryAveragePrecision(BinaryMetric, ValueMetric, Uncertainty[Interval]):
    """The average precision, over all batches and ranks.

    Args:
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        normalization: Only None, since scores are never transformed.
        pos_label: The positive label, a number or a string. Every other label is then negative.
        on_undefined: Where a class has no samples: "raise", or "nan" to warn and give NaN.
        metric_kwargs: torchmetrics' own, such as `sync_on_compute` and `compute_on_cpu`.

    Returns:
        From `compute`: the sum of each threshold's precision times the recall that it adds, as a
        0-d tensor.

    >>> metric = BinaryAveragePrecision()
    >>> metric.update([3.0, -1.0, 2.0, 2.0], [1, 0, 1, 0])
    >>> metric.compute()
    tensor(0.8333, dtype=torch.float64)
    """

    _statistic = AVERAGE_PRECISION


class BinaryPrecisionRecallCurve(BinaryMetric, CurveMetric[PRCurve], Uncertainty[Interval]):
    """The precision-recall curve, over all batches and ranks.

    Args:
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        normalization: Only None, since scores are never transformed.
        pos_label: The positive label, a number or a string. Every other label is then negative.
        on_undefined: Where a class has no samples: "raise", or "nan" to warn and give NaN.
        metric_kwargs: torchmetrics' own, such as `sync_on_compute` and `compute_on_cpu`.

    Returns:
        From `compute`: a `PRCurve`, with scikit-learn's points in its order.

    >>> metric = BinaryPrecisionRecallCurve()
    >>> metric.update([3.0, -1.0, 2.0, 2.0], [1, 0, 1, 0])
    >>> metric.compute().recall.tolist()
    [1.0, 1.0, 0.5, 0.0]
    """

    _kind = results.PR_CURVE
