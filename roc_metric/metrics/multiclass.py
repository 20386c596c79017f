"""Metrics of a score for each class, where a sample has one class."""

from typing import TYPE_CHECKING, Any, Literal, overload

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
from ..curve.intervals import AUROCInterval, Interval
from ._kinds import CurveMetric, Result, ValueMetric
from ._uncertainty import Uncertainty


class _MulticlassCurves(CurveMetric[Result]):
    def __init__(
        self,
        num_classes: int,
        thresholds: Thresholds = None,
        average: CurveAverage = None,
        ignore_index: Ignored = None,
        validate_args: bool = True,
        *,
        softmax: bool | None = None,
        names: Names = None,
        on_undefined: OnUndefined = "nan",
        **metric_kwargs: Any,
    ) -> None:
        options = Options(thresholds, ignore_index, validate_args, None, on_undefined)
        options.for_classes(num_classes, softmax, names)
        super().__init__(options, **metric_kwargs)
        check_curve_average(average)
        self.average = average


class MulticlassAUROC(ValueMetric, Uncertainty[AUROCInterval]):
    """The area under the ROC curve of each class against the rest, over all batches and ranks.

    Args:
        num_classes: The number of classes.
        average: "macro" is the mean over the columns that have a value, and "weighted" weighs them
            by their positives. "micro" pools all columns. "none" or None gives each column's value.
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        softmax: True ranks by the softmax of each row, and False takes the columns as they are.
            None applies the softmax if the scores look like logits.
        multi_class: "ovr" compares each class with the rest. "ovo" is Hand and Till's mean over all
            pairs of classes, for average="macro" only.
        names: A name for each class, which `target` may then hold in place of its index.
        on_undefined: Where a class has no samples: "raise", or "nan" to warn and give NaN.
        metric_kwargs: torchmetrics' own, such as `sync_on_compute` and `compute_on_cpu`.

    Returns:
        From `compute`: a 0-d tensor, or one value for each column, which is NaN where it is
        undefined.

    >>> preds = [[0.7, 0.2, 0.1], [0.3, 0.4, 0.3], [0.2, 0.5, 0.3], [0.5, 0.1, 0.4]]
    >>> metric = MulticlassAUROC(num_classes=3)
    >>> metric.update(preds, [0, 1, 2, 2])
    >>> metric.compute()
    tensor(0.8472, dtype=torch.float64)
    """

    _statistic = AREA

    def __init__(
        self,
        num_classes: int,
        average: Average = "macro",
        thresholds: Thresholds = None,
        ignore_index: Ignored = None,
        validate_args: bool = True,
        *,
        softmax: bool | None = None,
        multi_class: MultiClass = "ovr",
        names: Names = None,
        on_undefined: OnUndefined = "nan",
        **metric_kwargs: Any,
    ) -> None:
        options = Options(thresholds, ignore_index, validate_args, None, on_undefined)
        options.for_classes(num_classes, softmax, names)
        super().__init__(options, **metric_kwargs)
        check_average(average)
        self.average = average
        self.multi_class = check_multi_class(multi_class, self._average(), thresholds)


class MulticlassROC(_MulticlassCurves[Result], Uncertainty[AUROCInterval]):
    """The ROC curve of each class against the rest, over all batches and ranks.

    Args:
        num_classes: The number of classes.
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        average: None gives each column's curve. "micro" pools all columns, and "macro" is what
            `macro()` gives for their curves.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        softmax: True ranks by the softmax of each row, and False takes the columns as they are.
            None applies the softmax if the scores look like logits.
        names: A name for each class, which `target` may then hold in place of its index.
        on_undefined: Where a class has no samples: "raise", or "nan" to warn and give NaN.
        metric_kwargs: torchmetrics' own, such as `sync_on_compute` and `compute_on_cpu`.

    Returns:
        From `compute`: `ROCCurves`, with a curve for each column, or one averaged `ROCCurve`.

    >>> preds = [[0.7, 0.2, 0.1], [0.3, 0.4, 0.3], [0.2, 0.5, 0.3], [0.5, 0.1, 0.4]]
    >>> metric = MulticlassROC(num_classes=3)
    >>> metric.update(preds, [0, 1, 2, 2])
    >>> metric.compute().column(2).auc().item()
    0.875
    """

    _kind = results.ROC_CURVE

    if TYPE_CHECKING:  # The result's type depends on `average`.

        @overload
        def __init__(
            self: "MulticlassROC[ROCCurves]",
            num_classes: int,
            thresholds: Thresholds = None,
            average: Literal["none"] | None = None,
            ignore_index: Ignored = None,
            validate_args: bool = True,
            *,
            softmax: bool | None = None,
            names: Names = None,
            on_undefined: OnUndefined = "nan",
            **metric_kwargs: Any,
        ) -> None: ...
        @overload
        def __init__(
            self: "MulticlassROC[ROCCurve]",
            num_classes: int,
            thresholds: Thresholds = None,
            average: Literal["macro", "micro"] = ...,
            ignore_index: Ignored = None,
            validate_args: bool = True,
            *,
            softmax: bool | None = None,
            names: Names = None,
            on_undefined: OnUndefined = "nan",
            **metric_kwargs: Any,
        ) -> None: ...
        @overload
        def __init__(
            self: "MulticlassROC[ROCCurves | ROCCurve]", *args: Any, **kwargs: Any
        ) -> None: ...
        def __init__(self, *args: Any, **kwargs: Any) -> None: ...


class MulticlassAveragePrecision(ValueMetric, Uncertainty[Interval]):
    """The average precision of each class against the rest, over all batches and ranks.

    Args:
        num_classes: The number of classes.
        average: "macro" is the mean over the columns that have a value, and "weighted" weighs them
            by their positives. "micro" pools all columns. "none" or None gives each column's value.
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        softmax: True ranks by the softmax of each row, and False takes the columns as they are.
            None applies the softmax if the scores look like logits.
        names: A name for each class, which `target` may then hold in place of its index.
        on_undefined: Where a class has no samples: "raise", or "nan" to warn and give NaN.
        metric_kwargs: torchmetrics' own, such as `sync_on_compute` and `compute_on_cpu`.

    Returns:
        From `compute`: a 0-d tensor, or one value for each column, which is NaN where it is
        undefined.

    >>> preds = [[0.7, 0.2, 0.1], [0.3, 0.4, 0.3], [0.2, 0.5, 0.3], [0.5, 0.1, 0.4]]
    >>> metric = MulticlassAveragePrecision(num_classes=3)
    >>> metric.update(preds, [0, 1, 2, 2])
    >>> metric.compute()
    tensor(0.7778, dtype=torch.float64)
    """

    _statistic = AVERAGE_PRECISION

    def __init__(
        self,
        num_classes: int,
        average: Average = "macro",
        thresholds: Thresholds = None,
        ignore_index: Ignored = None,
        validate_args: bool = True,
        *,
        softmax: bool | None = None,
        names: Names = None,
        on_undefined: OnUndefined = "nan",
        **metric_kwargs: Any,
    ) -> None:
        options = Options(thresholds, ignore_index, validate_args, None, on_undefined)
        options.for_classes(num_classes, softmax, names)
        super().__init__(options, **metric_kwargs)
        check_average(average)
        self.average = average


class MulticlassPrecisionRecallCurve(_MulticlassCurves[Result], Uncertainty[Interval]):
    """The precision-recall curve of each class against the rest, over all batches and ranks.

    Args:
        num_classes: The number of classes.
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        average: None gives each column's curve. "micro" pools all columns, and "macro" is what
            `macro()` gives for their curves.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        softmax: True ranks by the softmax of each row, and False takes the columns as they are.
            None applies the softmax if the scores look like logits.
        names: A name for each class, which `target` may then hold in place of its index.
        on_undefined: Where a class has no samples: "raise", or "nan" to warn and give NaN.
        metric_kwargs: torchmetrics' own, such as `sync_on_compute` and `compute_on_cpu`.

    Returns:
        From `compute`: `PRCurves`, with a curve for each column, or one averaged `PRCurve`.

    >>> preds = [[0.7, 0.2, 0.1], [0.3, 0.4, 0.3], [0.2, 0.5, 0.3], [0.5, 0.1, 0.4]]
    >>> metric = MulticlassPrecisionRecallCurve(num_classes=3)
    >>> metric.update(preds, [0, 1, 2, 2])
    >>> metric.compute().column(1).average_precision().item()
    0.5
    """

    _kind = results.PR_CURVE

    if TYPE_CHECKING:  # The result's type depends on `average`.

        @overload
        def __init__(
            self: "MulticlassPrecisionRecallCurve[PRCurves]",
            num_classes: int,
            thresholds: Thresholds = None,
            average: Literal["none"] | None = None,
            ignore_index: Ignored = None,
            validate_args: bool = True,
            *,
            softmax: bool | None = None,
            names: Names = None,
            on_undefined: OnUndefined = "nan",
            **metric_kwargs: Any,
        ) -> None: ...
        @overload
        def __init__(
            self: "MulticlassPrecisionRecallCurve[PRCurve]",
            num_classes: int,
            thresholds: Thresholds = None,
            average: Literal["macro", "micro"] = ...,
            ignore_index: Ignored = None,
            validate_args: bool = True,
            *,
            softmax: bool | None = None,
            names: Names = None,
            on_undefined: OnUndefined = "nan",
            **metric_kwargs: Any,
        ) -> None: ...
        @overload
        def __init__(
            self: "MulticlassPrecisionRecallCurve[PRCurves | PRCurve]", *args: Any, **kwargs: Any
        ) -> None: ...
        def __init__(self, *args: Any, **kwargs: Any) -> None: ...
