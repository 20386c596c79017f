"""One-shot functions, for scores that are all at hand in one process."""

from .binary import auroc_interval, binary_auroc, binary_roc, compare_auroc, confusion_counts

__all__ = ["auroc_interval", "binary_auroc", "binary_roc", "compare_auroc", "confusion_counts"]
