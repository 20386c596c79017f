"""Curves, and the answers that can be read off them."""

from .roc import OperatingPoint, ROCCurve

__all__ = ["OperatingPoint", "ROCCurve"]
