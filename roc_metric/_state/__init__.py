"""What a metric holds between updates."""

from .state import BinState, SampleState

__all__ = ["BinState", "SampleState"]
