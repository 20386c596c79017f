"""Exact, fast ROC curves and AUROC for PyTorch, torchmetrics and Lightning."""

import sys
from typing import TYPE_CHECKING, Any

from torch.serialization import add_safe_globals as _add_safe_globals

from ._results import ConfusionCounts, GroupAUROCs
from ._stats.intervals import AUROCComparison, AUROCInterval
from ._stats.statistic import Statistic
from .curve import OperatingPoint, PRCurve, PRCurves, PRPoint, ROCCurve, ROCCurves
from .curve.bootstrap import Bootstrap, Interval, ThresholdIntervals
from .functional import *
from .padding import Unpadded

if TYPE_CHECKING:
    from .metrics import *

__version__ = "0.3.0"
__all__ = [
    "AUROC",
    "ROC",
    "AUROCComparison",
    "AUROCInterval",
    "AveragePrecision",
    "BinaryAUROC",
    "BinaryAveragePrecision",
    "BinaryPrecisionRecallCurve",
    "BinaryROC",
    "Bootstrap",
    "ConfusionCounts",
    "GroupAUROCs",
    "GroupedAUROC",
    "Interval",
    "MulticlassAUROC",
    "MulticlassAveragePrecision",
    "MulticlassPrecisionRecallCurve",
    "MulticlassROC",
    "MultilabelAUROC",
    "MultilabelAveragePrecision",
    "MultilabelPrecisionRecallCurve",
    "MultilabelROC",
    "OperatingPoint",
    "PRCurve",
    "PRCurves",
    "PRPoint",
    "PrecisionRecallCurve",
    "ROCCurve",
    "ROCCurves",
    "Statistic",
    "StatisticMetric",
    "ThresholdIntervals",
    "Unpadded",
    "auroc",
    "auroc_interval",
    "average_precision",
    "binary_auroc",
    "binary_average_precision",
    "binary_precision_recall_curve",
    "binary_roc",
    "bootstrap",
    "compare_auroc",
    "compare_independent",
    "confusion_counts",
    "evaluate",
    "grouped_auroc",
    "multiclass_auroc",
    "multiclass_average_precision",
    "multiclass_precision_recall_curve",
    "multiclass_roc",
    "multilabel_auroc",
    "multilabel_average_precision",
    "multilabel_precision_recall_curve",
    "multilabel_roc",
    "precision_recall_curve",
    "roc",
]

# By default, `torch.load` refuses a named tuple that it has not been told of.
_add_safe_globals([AUROCComparison, AUROCInterval, ConfusionCounts, OperatingPoint, ROCCurve])
_add_safe_globals([GroupAUROCs, PRCurve, PRCurves, PRPoint, ROCCurves])
_add_safe_globals([Interval, ThresholdIntervals])

# Results that format version 1 saved name their classes by these paths.
_add_safe_globals(
    [
        (AUROCComparison, "roc_metric._delong.AUROCComparison"),
        (AUROCInterval, "roc_metric._delong.AUROCInterval"),
        (OperatingPoint, "roc_metric.curve.OperatingPoint"),
        (ROCCurve, "roc_metric.curve.ROCCurve"),
    ]
)
sys.modules["roc_metric._delong"] = sys.modules[AUROCInterval.__module__]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        # torchmetrics takes seconds to import and brings in matplotlib. The functions need neither.
        if name in __all__:
            from . import metrics

            return getattr(metrics, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
