"""Exact, fast ROC curves and AUROC for PyTorch, torchmetrics and Lightning."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from torch.serialization import add_safe_globals as _add_safe_globals

from ._missing import missing_name
from ._results import ConfusionCounts, GroupAUROCs, ValueAtThreshold
from ._stats.statistic import Statistic
from .curve import OperatingPoint, PRCurve, PRCurves, PRPoint, ROCCurve, ROCCurves
from .curve.bootstrap import Bootstrap, ThresholdIntervals
from .curve.intervals import AUROCComparison, AUROCInterval, Interval
from .functional import *
from .padding import Unpadded

if TYPE_CHECKING:
    from .metrics import *

__version__ = "0.3.0"
__all__ = [
    "AUROC",
    "EER",
    "ROC",
    "AUROCComparison",
    "AUROCInterval",
    "AveragePrecision",
    "BinaryAUROC",
    "BinaryAveragePrecision",
    "BinaryEER",
    "BinaryLogAUC",
    "BinaryPrecisionAtFixedRecall",
    "BinaryPrecisionRecallCurve",
    "BinaryROC",
    "BinaryRecallAtFixedPrecision",
    "BinarySensitivityAtSpecificity",
    "BinarySpecificityAtSensitivity",
    "Bootstrap",
    "ConfusionCounts",
    "GroupAUROCs",
    "GroupedAUROC",
    "Interval",
    "LogAUC",
    "MulticlassAUROC",
    "MulticlassAveragePrecision",
    "MulticlassEER",
    "MulticlassLogAUC",
    "MulticlassPrecisionAtFixedRecall",
    "MulticlassPrecisionRecallCurve",
    "MulticlassROC",
    "MulticlassRecallAtFixedPrecision",
    "MulticlassSensitivityAtSpecificity",
    "MulticlassSpecificityAtSensitivity",
    "MultilabelAUROC",
    "MultilabelAveragePrecision",
    "MultilabelEER",
    "MultilabelLogAUC",
    "MultilabelPrecisionAtFixedRecall",
    "MultilabelPrecisionRecallCurve",
    "MultilabelROC",
    "MultilabelRecallAtFixedPrecision",
    "MultilabelSensitivityAtSpecificity",
    "MultilabelSpecificityAtSensitivity",
    "OperatingPoint",
    "PRCurve",
    "PRCurves",
    "PRPoint",
    "PrecisionAtFixedRecall",
    "PrecisionRecallCurve",
    "ROCCurve",
    "ROCCurves",
    "RecallAtFixedPrecision",
    "SensitivityAtSpecificity",
    "SpecificityAtSensitivity",
    "Statistic",
    "StatisticMetric",
    "ThresholdIntervals",
    "Unpadded",
    "ValueAtThreshold",
    "auroc",
    "auroc_interval",
    "average_precision",
    "average_precision_interval",
    "binary_auroc",
    "binary_average_precision",
    "binary_eer",
    "binary_logauc",
    "binary_precision_at_fixed_recall",
    "binary_precision_recall_curve",
    "binary_recall_at_fixed_precision",
    "binary_roc",
    "binary_sensitivity_at_specificity",
    "binary_specificity_at_sensitivity",
    "bootstrap",
    "compare_auroc",
    "compare_average_precision",
    "compare_independent",
    "confusion_counts",
    "eer",
    "evaluate",
    "grouped_auroc",
    "logauc",
    "multiclass_auroc",
    "multiclass_average_precision",
    "multiclass_eer",
    "multiclass_logauc",
    "multiclass_precision_at_fixed_recall",
    "multiclass_precision_recall_curve",
    "multiclass_recall_at_fixed_precision",
    "multiclass_roc",
    "multiclass_sensitivity_at_specificity",
    "multiclass_specificity_at_sensitivity",
    "multilabel_auroc",
    "multilabel_average_precision",
    "multilabel_eer",
    "multilabel_logauc",
    "multilabel_precision_at_fixed_recall",
    "multilabel_precision_recall_curve",
    "multilabel_recall_at_fixed_precision",
    "multilabel_roc",
    "multilabel_sensitivity_at_specificity",
    "multilabel_specificity_at_sensitivity",
    "precision_at_fixed_recall",
    "precision_recall_curve",
    "recall_at_fixed_precision",
    "roc",
    "sensitivity_at_specificity",
    "specificity_at_sensitivity",
]

import_module("roc_metric.functional.classification")  # so that it is an attribute there

# By default, `torch.load` refuses a named tuple that it has not been told of.
_add_safe_globals([AUROCComparison, AUROCInterval, ConfusionCounts, OperatingPoint, ROCCurve])
_add_safe_globals([GroupAUROCs, PRCurve, PRCurves, PRPoint, ROCCurves])
_add_safe_globals([Interval, ThresholdIntervals, ValueAtThreshold])

# Results that format versions 1 and 2 saved name their classes by these paths.
_add_safe_globals(
    [
        (AUROCComparison, "roc_metric._delong.AUROCComparison"),
        (AUROCInterval, "roc_metric._delong.AUROCInterval"),
        (AUROCComparison, "roc_metric._stats.intervals.AUROCComparison"),
        (AUROCInterval, "roc_metric._stats.intervals.AUROCInterval"),
        (Interval, "roc_metric.curve.bootstrap.Interval"),
        (OperatingPoint, "roc_metric.curve.OperatingPoint"),
        (ROCCurve, "roc_metric.curve.ROCCurve"),
    ]
)
for _old in ("roc_metric._delong", "roc_metric._stats.intervals"):
    sys.modules[_old] = sys.modules[AUROCInterval.__module__]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        # torchmetrics takes seconds to import and brings in matplotlib. The functions need neither.
        if name in __all__:
            return getattr(import_module("roc_metric.metrics"), name)
        if name in ("classification", "metrics"):
            return import_module(f"roc_metric.{name}")
        raise missing_name(__name__, name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
