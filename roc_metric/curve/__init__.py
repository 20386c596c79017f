"""Curves, and the answers that can be read off them."""

from .columns import PRCurves, ROCCurves
from .precision_recall import PRCurve, PRPoint
from .roc import OperatingPoint, ROCCurve

__all__ = ["OperatingPoint", "PRCurve", "PRCurves", "PRPoint", "ROCCurve", "ROCCurves"]
