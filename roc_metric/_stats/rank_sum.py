"""Counting the pairs that unweighted samples rank rightly, from the ranks of the positives.

This is the Mann-Whitney form of the area. Among sorted keys, negatives come first within a tie, so
every negative after a positive has a lower score, and the tied pairs are added on their own.
"""

import functools
from typing import Any

import numpy as np

from .._backend import arrays
from .._backend.arrays import nonzero
from .._backend.sums import dot, running_sum
from .._kernel.counts import positive_rows
from .._kernel.segments import Layout, Whole
from .._kernel.ties import Ties


def pairs(keys: np.ndarray, layout: Layout) -> tuple[Any, Any]:
    """The positives, and twice the pairs that are ranked rightly, with a tie as a half."""
    if isinstance(layout, Whole) and len(keys) > arrays.HOST_BLOCK // 4:
        return _by_bytes(keys)
    rows = positive_rows(keys)
    own = layout.among(rows)
    positives = own.sizes
    after = positives * (layout.stops - 1) - own.sum(rows) - positives * (positives - 1) // 2
    return positives, 2 * after + _tied_pairs(keys, layout)


def pairs_of_ties(ties: Ties) -> tuple[Any, Any]:
    """What `pairs` gives, on an accelerator. A positive's rank is the middle of its tie."""
    twice_middles = ties.edges.take(ties.marked) + ties.edges[1:].take(ties.marked)
    total = ties.marked_layout.dot(ties.hits, twice_middles)  # Below 2**31 rows, this fits.
    positives = ties.positives.sizes
    return positives, positives * (2 * ties.layout.stops - positives) - total


def _gaps(keys: np.ndarray, layout: Layout) -> np.ndarray:
    """The bits in which each row differs from the one before, and then a last gap.

    They are 0 or 1 within a tie, and 1 only at the first positive of a tie that has both classes.
    """
    gaps = np.empty(len(keys) + 1, keys.dtype)
    np.bitwise_xor(keys[1:], keys[:-1], out=gaps[1:-1])
    layout.fill_edges(gaps, 2)
    return gaps


def _is_tied(gaps: np.ndarray) -> np.ndarray:
    return gaps.view(f"u{gaps.itemsize}") <= 1


def _tied_pairs(keys: np.ndarray, layout: Layout) -> Any:
    gaps = _gaps(keys, layout)
    turns = nonzero(gaps == 1)
    if not len(turns):
        return 0
    tied = _is_tied(gaps)
    ends = nonzero(tied[1:] != tied[:-1])  # each tie's first row, and then its last
    end_keys = keys.take(ends)
    mixed = 2 * nonzero(end_keys[::2] != end_keys[1::2])
    return layout.among(turns).dot(turns - ends.take(mixed), ends[1:].take(mixed) + 1 - turns)


def _by_bytes(keys: np.ndarray) -> tuple[int, int]:
    """What `pairs` gives for one long curve, by looking up eight rows at a time in a table."""
    labels = np.packbits(keys.astype(np.uint8) & 1)
    ties = np.packbits(_is_tied(_gaps(keys, Whole(len(keys)))[:-1]))
    codes = ties.astype(np.intp)
    codes <<= 8
    codes |= labels
    positives, own, leading, trailing = _byte_table().take(codes).view(np.uint8).reshape(-1, 4).T
    positives, trailing = positives.astype(np.int64), trailing.astype(np.int64)
    if np.count_nonzero(passes_through := ties == 255):
        # A tie that runs through a whole byte takes along the negatives that it had before.
        totals = running_sum(trailing)
        trailing = totals[1:] - np.maximum.accumulate(totals[:-1] * ~passes_through)
    total, last = int(positives.sum()), len(codes) - 1
    # Between bytes, each positive is first paired with all later rows. `total**2`, less the squares
    # in `own`, takes off those that are positives too.
    later_rows = (len(keys) - 8) * total - 8 * dot(positives, np.arange(last + 1))
    tied = dot(trailing[:-1], leading[1:].astype(np.int64))
    return total, 2 * later_rows - total**2 + int(own.sum(dtype=np.int64)) + tied


@functools.cache
def _byte_table() -> np.ndarray:
    """Four bytes for each byte of ties above a byte of labels.

    They are the positives; twice the pairs within the byte, plus the positives squared; the
    positives of a tie that began before the byte; and the negatives of its last tie.
    """
    codes = np.arange(1 << 16, dtype=np.uint16)
    table = np.zeros((4, len(codes)), np.uint8)
    positives, own, leading, trailing = table
    began_before = np.ones_like(own)
    for bit in range(7, -1, -1):
        label, tied = ((codes >> shift & 1).astype(np.uint8) for shift in (bit, bit + 8))
        began_before &= tied
        trailing *= tied
        own += label * trailing + (1 - label) * 2 * positives
        leading += label & began_before
        trailing += 1 - label
        positives += label
    own += positives**2
    return np.ascontiguousarray(table.T).view(np.uint32).ravel()
