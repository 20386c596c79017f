"""Metrics of a score for each label, where a sample may have any of them."""

from typing import Any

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
from ..curve.intervals import AUROCInterval, Interval
from ._kinds import CurveMetric, Result, ValueMetric
from ._uncertainty import Uncertainty


class _MultilabelValues(ValueMetric):
    def __init__(
        self,
        num_labels: int,
        average: Average = "macro",
        thresholds: Thresholds = None,
        ignore_index: Ignored = None,
        validate_args: bool = True,
        *,
        names: Names = None,
        on_undefined: OnUndefined = "nan",
        **metric_kwargs: Any,
    ) -> None:
        options = Options(thresholds, ignore_index, validate_args, None, on_undefined)
        options.for_labels(num_labels, names)
        super().__init__(options, **metric_kwargs)
        check_average(average)
        self.average = average


class _MultilabelCurves(CurveMetric[Result]):
    def __init__(
        self,
        num_labels: int,
        thresholds: Thresholds = None,
        ignore_index: Ignored = None,
        validate_args: bool = True,
        *,
        names: Names = None,
        on_undefined: OnUndefined = "nan",
        **metric_kwargs: Any,
    ) -> None:
        options = Options(thresholds, ignore_index, validate_args, None, on_undefined)
        options.for_labels(num_labels, names)
        super().__init__(options, **metric_kwargs)
        self.average = None


class MultilabelAUROC(_MultilabelValues, Uncertainty[AUROCInterval]):
    """The area under the ROC curve of each label, over all batches and ranks.

    Args:
        num_labels: The number of labels.
        average: "macro" is the mean over the columns that have a value, and "weighted" weighs them
            by their positives. "micro" pools all columns. "none" or None gives each column's value.
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        names: A name for each label, for warnings, plots and logged values.
        on_undefined: Where a class has no samples: "raise", or "nan" to warn and give NaN.
        metric_kwargs: torchmetrics' own, such as `sync_on_compute` and `compute_on_cpu`.

    Returns:
        From `compute`: a 0-d tensor, or one value for each column, which is NaN where it is
        undefined.

    >>> preds = [[0.9, 0.2], [0.4, 0.6], [0.3, 0.7], [0.1, 0.5]]
    >>> target = [[1, 0], [0, 1], [1, 1], [0, 0]]
    >>> metric = MultilabelAUROC(num_labels=2)
    >>> metric.update(preds, target)
    >>> metric.compute().item()
    0.875
    """

    _statistic = AREA


class MultilabelROC(_MultilabelCurves[ROCCurves], Uncertainty[AUROCInterval]):
    """The ROC curve of each label, over all batches and ranks.

    Args:
        num_labels: The number of labels.
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        names: A name for each label, for warnings, plots and logged values.
        on_undefined: Where a class has no samples: "raise", or "nan" to warn and give NaN.
        metric_kwargs: torchmetrics' own, such as `sync_on_compute` and `compute_on_cpu`.

    Returns:
        From `compute`: `ROCCurves`, with a curve for each column.

    >>> preds = [[0.9, 0.2], [0.4, 0.6], [0.3, 0.7], [0.1, 0.5]]
    >>> target = [[1, 0], [0, 1], [1, 1], [0, 0]]
    >>> metric = MultilabelROC(num_labels=2)
    >>> metric.update(preds, target)
    >>> metric.compute().column(0).auc().item()
    0.75
    """

    _kind = results.ROC_CURVE


class MultilabelAveragePrecision(_MultilabelValues, Uncertainty[Interval]):
    """The average precision of each label, over all batches and ranks.

    Args:
        num_labels: The number of labels.
        average: "macro" is the mean over the columns that have a value, and "weighted" weighs them
            by their positives. "micro" pools all columns. "none" or None gives each column's value.
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        names: A name for each label, for warnings, plots and logged values.
        on_undefined: Where a class has no samples: "raise", or "nan" to warn and give NaN.
        metric_kwargs: torchmetrics' own, such as `sync_on_compute` and `compute_on_cpu`.

    Returns:
        From `compute`: a 0-d tensor, or one value for each column, which is NaN where it is
        undefined.

    >>> preds = [[0.9, 0.2], [0.4, 0.6], [0.3, 0.7], [0.1, 0.5]]
    >>> target = [[1, 0], [0, 1], [1, 1], [0, 0]]
    >>> metric = MultilabelAveragePrecision(num_labels=2)
    >>> metric.update(preds, target)
    >>> metric.compute()
    tensor(0.9167, dtype=torch.float64)
    """

    _statistic = AVERAGE_PRECISION


class MultilabelPrecisionRecallCurve(_MultilabelCurves[PRCurves], Uncertainty[Interval]):
    """The precision-recall curve of each label, over all batches and ranks.

    Args:
        num_labels: The number of labels.
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        names: A name for each label, for warnings, plots and logged values.
        on_undefined: Where a class has no samples: "raise", or "nan" to warn and give NaN.
        metric_kwargs: torchmetrics' own, such as `sync_on_compute` and `compute_on_cpu`.

    Returns:
        From `compute`: `PRCurves`, with a curve for each column.

    >>> preds = [[0.9, 0.2], [0.4, 0.6], [0.3, 0.7], [0.1, 0.5]]
    >>> target = [[1, 0], [0, 1], [1, 1], [0, 0]]
    >>> metric = MultilabelPrecisionRecallCurve(num_labels=2)
    >>> metric.update(preds, target)
    >>> metric.compute().column(1).average_precision().item()
    1.0
    """

    _kind = results.PR_CURVE
