"""From group ids of any size to small numbers in the same order."""

from typing import NamedTuple

import numpy as np

from .._backend import arrays
from .._backend.arrays import Array, greatest, least, namespace
from .._backend.threads import map_threads, thread_count
from . import sort
from .segments import Whole, tie_edges

_LONG_RUNS = 8  # From this mean length on, it pays to rank each run of equal ids only once.


class Numbering(NamedTuple):
    """`ids - lowest` lies in `range(span)`, perhaps with gaps."""

    ids: Array
    lowest: int
    span: int
    distinct: Array | None  # the given ids in ascending order, if `ids` are their places there

    def numbers(self) -> Array:
        """`ids - lowest`, as int32 if that holds them."""
        xp, size = namespace(self.ids), arrays.HOST_BLOCK
        dtype = xp.int32 if self.span <= 2**31 else xp.int64
        if xp is not np:
            return (self.ids - self.lowest).to(dtype)
        numbers = np.empty(len(self.ids), dtype)

        def subtract(start: int) -> None:
            numbers[start : start + size] = self.ids[start : start + size] - self.lowest

        map_threads(subtract, range(0, len(numbers), size), thread_count(len(numbers), arrays.CPU))
        return numbers


def number(ids: Array, max_span: int) -> Numbering:
    """Keep int64 ids that lie close together, and replace others with their ranks."""
    low, high = least(ids), greatest(ids)
    if not isinstance(ids, np.ndarray):
        low, high = arrays.numbers(low, high)
    if high - low < max_span:
        return Numbering(ids, low, high - low + 1, None)
    if isinstance(ids, np.ndarray) and _LONG_RUNS * np.count_nonzero(ids[1:] != ids[:-1]) < len(
        ids
    ):
        edges = tie_edges(ids, Whole(len(ids)))
        distinct, ranks = sort.dense_ranks(ids.take(edges[:-1]))
        ranks = ranks.repeat(np.diff(edges))
    else:
        distinct, ranks = sort.dense_ranks(ids)
    return Numbering(ranks, 0, len(distinct), distinct)
