"""What a metric holds between updates."""

# Metrics that format version 1 pickled name these classes by this module.
from .kinds import BinState, SampleState

__all__ = ["BinState", "SampleState"]
