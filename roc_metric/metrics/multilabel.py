"""Metrics of a score for each label, where a sample may have any of them."""

from typing import Any

from .. import _results
from .._docstrings import AVERAGE, with_arguments
from .._options import (
    Average,
    Label,
    OnUndefined,
    Options,
    Thresholds,
    check_average,
)
from ._kinds import CurveMetric, ValueMetric


@with_arguments(average=AVERAGE)
class MultilabelAUROC(ValueMetric):
    """The area under the ROC curve of each label, over all batches and ranks.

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

    _reader = _results.AUC

    def __init__(
        self,
        num_labels: int,
        average: Average = "macro",
        thresholds: Thresholds = None,
        ignore_index: Label = None,
        validate_args: bool = True,
        *,
        on_undefined: OnUndefined = "nan",
        **metric_kwargs: Any,
    ) -> None:
        options = Options(thresholds, ignore_index, validate_args, None, on_undefined)
        options.for_labels(num_labels)
        super().__init__(options, **metric_kwargs)
        self.average = check_average(average)


@with_arguments()
class MultilabelROC(CurveMetric):
    """The ROC curve of each label, over all batches and ranks.

    Returns:
        From `compute`: `ROCCurves`, with a curve for each column.

    >>> preds = [[0.9, 0.2], [0.4, 0.6], [0.3, 0.7], [0.1, 0.5]]
    >>> target = [[1, 0], [0, 1], [1, 1], [0, 0]]
    >>> metric = MultilabelROC(num_labels=2)
    >>> metric.update(preds, target)
    >>> metric.compute().column(0).auc().item()
    0.75
    """

    _kind = _results.ROC_CURVE

    def __init__(
        self,
        num_labels: int,
        thresholds: Thresholds = None,
        ignore_index: Label = None,
        validate_args: bool = True,
        *,
        on_undefined: OnUndefined = "nan",
        **metric_kwargs: Any,
    ) -> None:
        options = Options(thresholds, ignore_index, validate_args, None, on_undefined)
        options.for_labels(num_labels)
        super().__init__(options, **metric_kwargs)
        self.average = "none"


@with_arguments(average=AVERAGE)
class MultilabelAveragePrecision(ValueMetric):
    """The average precision of each label, over all batches and ranks.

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

    _reader = _results.AVERAGE_PRECISION

    def __init__(
        self,
        num_labels: int,
        average: Average = "macro",
        thresholds: Thresholds = None,
        ignore_index: Label = None,
        validate_args: bool = True,
        *,
        on_undefined: OnUndefined = "nan",
        **metric_kwargs: Any,
    ) -> None:
        options = Options(thresholds, ignore_index, validate_args, None, on_undefined)
        options.for_labels(num_labels)
        super().__init__(options, **metric_kwargs)
        self.average = check_average(average)


@with_arguments()
class MultilabelPrecisionRecallCurve(CurveMetric):
    """The precision-recall curve of each label, over all batches and ranks.

    Returns:
        From `compute`: `PRCurves`, with a curve for each column.

    >>> preds = [[0.9, 0.2], [0.4, 0.6], [0.3, 0.7], [0.1, 0.5]]
    >>> target = [[1, 0], [0, 1], [1, 1], [0, 0]]
    >>> metric = MultilabelPrecisionRecallCurve(num_labels=2)
    >>> metric.update(preds, target)
    >>> metric.compute().column(1).average_precision().item()
    1.0
    """

    _kind = _results.PR_CURVE

    def __init__(
        self,
        num_labels: int,
        thresholds: Thresholds = None,
        ignore_index: Label = None,
        validate_args: bool = True,
        *,
        on_undefined: OnUndefined = "nan",
        **metric_kwargs: Any,
    ) -> None:
        options = Options(thresholds, ignore_index, validate_args, None, on_undefined)
        options.for_labels(num_labels)
        super().__init__(options, **metric_kwargs)
        self.average = "none"
