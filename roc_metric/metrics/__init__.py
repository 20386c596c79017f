"""The metric classes, which accumulate over batches and ranks."""

from .binary import BinaryAUROC, BinaryROC

__all__ = ["BinaryAUROC", "BinaryROC"]
