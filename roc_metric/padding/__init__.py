"""Leaving out the samples that a distributed loader repeats to even out the ranks.

`_shares` reads from a loader how many of a rank's samples are repeats. `_passes` works out which
rows of an update those are. `Unpadded` applies both to a plain loop, and the guard in
`roc_metric.lightning` to the loops of a `Trainer`.
"""

from ._unpadded import Unpadded

__all__ = ["Unpadded"]
