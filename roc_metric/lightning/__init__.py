"""Logging ROC curves and their areas from a Lightning `Trainer`."""

from ._callback import ROCCallback

__all__ = ["ROCCallback"]
