"""Ranking logits by their softmax, without the rounding that would tie confident ones.

The log of a row's softmax is `logits - top - rest`, where `top` is its greatest logit and `rest` is
log(1 + the other classes' probability over the top one's). In float64, `rest` keeps its digits
however small it is, whereas the probability itself soon rounds to 1.
"""

from typing import NamedTuple

import numpy as np
import torch

from .._backend import arrays
from .._backend.arrays import Array, cast, greatest, namespace, to_array
from .._backend.threads import map_blocks
from .stack import Stack

_KNEE = 300  # Log-odds above this grow only logarithmically, so that `rest` never underflows.


def _finite(logits: Array) -> Array:
    """An infinite logit becomes merely huge."""
    huge = float(np.finfo(np.float32).max) if logits.itemsize == 4 else 1e300
    return logits.clip(-huge, huge)


class Normalizers(NamedTuple):
    """`top` and `rest` for each row."""

    top: Array
    rest: Array

    @classmethod
    def of(cls, logits: Stack) -> "Normalizers":
        rows, columns, device = logits.rows, logits.width, logits.device
        on_host = arrays.on_host(device)
        dtype = torch.promote_types(logits.dtype, torch.float32)
        top, rest = (to_array(arrays.empty(rows, d, device)) for d in (dtype, torch.float64))

        def fill(block: slice) -> None:
            # NumPy reduces a short, contiguous dimension slowly.
            own = logits.transposed(block) if columns < 256 and on_host else logits.read(block).T
            top[block], rest[block] = _normalizers(_finite(own))

        map_blocks(fill, rows, device, columns)
        return cls(top, rest)

    def log_softmax(self, logits: Array, rows: slice) -> Array:
        """The log-probabilities of some classes at `rows`, with the classes in dimension 0."""
        logs = cast(_finite(logits), namespace(logits).float64)
        logs -= cast(self.top[rows], logs.dtype)
        logs -= self.rest[rows]
        return logs


def _normalizers(logits: Array) -> tuple[Array, Array]:
    """Each sample's `top` and `rest`. This overwrites the logits, which are (classes, samples)."""
    xp = namespace(logits)
    top = xp.amax(logits, 0)
    is_top = logits == top
    other_tops: Array = 0
    if xp is torch or np.count_nonzero(is_top) > len(top):
        other_tops = is_top.sum(0, dtype=xp.int32) - 1
    if xp is torch:
        logits.masked_fill_(is_top, -np.inf)
    else:
        np.copyto(logits, -np.inf, where=is_top)
    second = cast(xp.where(other_tops > 0, top, xp.amax(logits, 0)), xp.float64)
    top, logits = cast(top, xp.float64), cast(logits, xp.float64)
    logits -= second
    xp.clip(logits, -64.0, 0.0, out=logits)
    xp.exp(logits, out=logits)
    # An integer sum is the same in any order, so equal rows tie however they were batched.
    scale = 2.0 ** (62 - len(logits).bit_length())
    logits *= scale
    others = cast(logits.sum(0, dtype=xp.int64), xp.float64) / scale + other_tops
    odds = top - second - xp.log(others)
    if xp is torch or greatest(odds) > _KNEE:
        odds = odds.clip(max=_KNEE) + xp.log1p((odds - _KNEE).clip(min=0))
    return top, xp.log1p(xp.exp(-odds))


def probabilities(logs: Array) -> Array:
    return namespace(logs).exp(logs)
