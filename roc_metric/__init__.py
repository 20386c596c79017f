"""Exact, fast ROC curves and AUROC for PyTorch, torchmetrics and Lightning."""

import sys
from typing import TYPE_CHECKING, Any

from torch.serialization import add_safe_globals as _add_safe_globals

from ._results import ConfusionCounts
from ._stats.delong import AUROCComparison, AUROCInterval
from .curve import OperatingPoint, PRCurve, PRCurves, PRPoint, ROCCurve, ROCCurves
from .functional.binary import (
    auroc_interval,
    binary_auroc,
    binary_roc,
    compare_auroc,
    confusion_counts,
)
from .padding import Unpadded

if TYPE_CHECKING:
    from .metrics.binary import BinaryAUROC, BinaryROC

__all__ = [
    "AUROCComparison",
    "AUROCInterval",
    "BinaryAUROC",
    "BinaryROC",
    "ConfusionCounts",
    "OperatingPoint",
    "PRCurve",
    "PRCurves",
    "PRPoint",
    "ROCCurve",
    "ROCCurves",
    "Unpadded",
    "auroc_interval",
    "binary_auroc",
    "binary_roc",
    "compare_auroc",
    "confusion_counts",
]

# By default, `torch.load` refuses a named tuple that it has not been told of.
_add_safe_globals([AUROCComparison, AUROCInterval, ConfusionCounts, OperatingPoint, ROCCurve])
_add_safe_globals([PRCurve, PRCurves, PRPoint, ROCCurves])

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
        if name in ("BinaryAUROC", "BinaryROC"):
            from . import metrics

            return getattr(metrics, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
