"""Exact, fast ROC curves and AUROC for PyTorch, torchmetrics and Lightning."""

from typing import TYPE_CHECKING, Any

from torch.serialization import add_safe_globals as _add_safe_globals

from ._delong import AUROCComparison, AUROCInterval
from ._results import ConfusionCounts
from .curve import OperatingPoint, ROCCurve
from .functional import auroc_interval, binary_auroc, binary_roc, compare_auroc, confusion_counts
from .padding import Unpadded

if TYPE_CHECKING:
    from .metrics import BinaryAUROC, BinaryROC

__all__ = [
    "AUROCComparison",
    "AUROCInterval",
    "BinaryAUROC",
    "BinaryROC",
    "ConfusionCounts",
    "OperatingPoint",
    "ROCCurve",
    "Unpadded",
    "auroc_interval",
    "binary_auroc",
    "binary_roc",
    "compare_auroc",
    "confusion_counts",
]

# By default, `torch.load` refuses a named tuple that it has not been told of.
_add_safe_globals([AUROCComparison, AUROCInterval, ConfusionCounts, OperatingPoint, ROCCurve])

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        # torchmetrics takes seconds to import and brings in matplotlib. The functions need neither.
        if name in ("BinaryAUROC", "BinaryROC"):
            from . import metrics

            return getattr(metrics, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
