"""From group ids of any size to small numbers in the same order."""

from typing import NamedTuple

import numpy as np

from .._backend import arrays
from .._backend.arrays import Array, greatest, least, namespace, nonzero
from .._backend.threads import map_blocks
from . import sort
from .segments import Whole, tie_edges

_GOLDEN_RATIO = 0x9E3779B97F4A7C15  # 2**64 over it, which spreads even steps the most evenly
_LONG_STRETCH = 8  # From this mean length on, it pays to rank each stretch of equal ids only once.


class Numbering(NamedTuple):
    """`ids - lowest` lies in `range(span)`, perhaps with gaps."""

    ids: Array
    lowest: int
    span: int
    distinct: Array | None  # the given ids in ascending order, if `ids` are their places there

    def numbers(self) -> Array:
        """`ids - lowest`, as int32 if that holds them."""
        xp = namespace(self.ids)
        return arrays.cast(self.ids - self.lowest, xp.int32 if self.span <= 2**31 else xp.int64)


def number(ids: Array, max_span: int) -> Numbering:
    """Keep int64 ids that lie close together, and replace others with their ranks."""
    low, high = least(ids), greatest(ids)
    if not isinstance(ids, np.ndarray):
        low, high = arrays.numbers(low, high)
    if high - low < max_span:
        return Numbering(ids, low, high - low + 1, None)
    if not isinstance(ids, np.ndarray) or len(ids) <= arrays.HOST_BLOCK:
        distinct, ranks = sort.dense_ranks(ids)
    elif _LONG_STRETCH * np.count_nonzero(ids[1:] != ids[:-1]) < len(ids):
        edges = tie_edges(ids, Whole(len(ids)))
        distinct, ranks = sort.dense_ranks(ids.take(edges[:-1]))
        ranks = ranks.repeat(np.diff(edges))
    else:
        distinct, ranks = _look_up(ids)
    return Numbering(ranks, 0, len(distinct), distinct)


def _look_up(ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`dense_ranks` through a hash table, which fits in a cache where ids repeat."""
    ordered = sort.sort(ids.copy()).keys
    distinct = ordered.take(tie_edges(ordered, Whole(len(ids)))[:-1])
    ranks = ordered  # This reuses its memory.
    # An id that loses its slot in one table gets another chance in the next, smaller one.
    tables: list[np.ndarray] = []
    left = np.arange(len(distinct))
    while len(left):
        table = np.zeros(
            4 << len(left).bit_length(), np.int32 if len(distinct) < 2**31 else np.int64
        )
        slots = _slots(distinct.take(left), len(tables), len(table))
        table[slots] = left
        tables.append(table)
        left = left[table.take(slots) != left]

    def find(wanted: np.ndarray, level: int) -> np.ndarray:
        found = tables[level].take(_slots(wanted, level, len(tables[level])))
        if len(missed := nonzero(distinct.take(found) != wanted)):
            found[missed] = find(wanted.take(missed), level + 1)
        return found

    def fill(block: slice) -> None:
        ranks[block] = find(ids[block], 0)

    map_blocks(fill, len(ids))
    return distinct, ranks


def _slots(ids: np.ndarray, level: int, size: int) -> np.ndarray:
    """The highest bits of a product with an odd number, which differs from level to level."""
    mixed = ids.view(np.uint64) * np.uint64(pow(_GOLDEN_RATIO, level + 1, 2**64))
    mixed >>= np.uint64(65 - size.bit_length())
    return mixed.view(np.int64)
