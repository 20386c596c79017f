"""Following a loop over a distributed loader, which repeats samples to even out the ranks.

`_shares` reads from a loader how it deals samples out. `_passes` tells which updates were made at
either end of a pass over it, so that `compute` can find the repeats there. `Unpadded` applies both
to a plain loop, and `roc_metric.lightning` to the loops of a `Trainer`.
"""

from ._unpadded import Unpadded

__all__ = ["Unpadded"]
