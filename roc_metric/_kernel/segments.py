"""Sorted rows that make up one curve (`Whole`), or several curves end to end (`Segments`).

A segment is a column or a group. The two classes have the same methods, so the kernel and its
readers are written once. A value for each segment is a Python number in `Whole`, where it cannot
overflow, and an array in `Segments`.
"""

import math
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from .._backend import sums
from .._backend.arrays import Array, flip, is_float, namespace, nonzero
from .._backend.sums import running_sum


class Whole:
    """All rows, as a single segment."""

    starts = 0

    def __init__(self, size: int) -> None:
        self.size = self.sizes = self.stops = size

    def among(self, rows: Array) -> "Whole":
        """The layout that is left if only these ascending rows are kept."""
        return Whole(len(rows))

    def fill_edges(self, gaps: Array, value: int) -> None:
        """Write `value` where a segment starts or ends. `gaps` has one entry more than the rows."""
        if isinstance(gaps, Tensor):  # Assigning to one element would wait for an upload.
            gaps[:: max(self.size, 1)].fill_(value)
        else:
            gaps[0] = gaps[-1] = value

    def spread(self, values: Any) -> Any:
        """Each segment's value at each of its rows."""
        return values

    def sum(self, values: Array) -> Any:
        return (values.sum() if isinstance(values, Tensor) else np.add.reduce(values)).item()

    def dot(self, a: Array, b: Array, bound: Any = 0) -> Any:
        """The sum of the products. For integers, `bound` is at least that sum."""
        return sums.exact_dot(a, b, bound=bound)

    def restart(self, totals: Array, before: Any) -> Array:
        """Make running totals, which begin with a 0, start over in each segment."""
        return totals

    def previous(self, totals: Array) -> Array:
        """For each row, the total before it in its segment."""
        return totals[:-1]

    def last(self, totals: Array) -> Any:
        return totals[-1].item()

    def greatest(self, values: Tensor) -> Tensor:
        return values.amax() if self.size else values.new_zeros(())

    def row(self, offset: Any) -> slice:
        """An index of one row in each segment, which lies `offset` rows after its start."""
        return slice(offset, offset + 1)

    def leading(self, count: Any) -> slice:
        """An index of each segment's first `count` rows, as far as it has so many."""
        return slice(count)

    def argmax(self, values: Array, last: bool) -> slice:
        """The `row` of each segment's first or last greatest value."""
        if not self.size:
            return self.row(0)
        return self.row(
            self.size - 1 - int(flip(values).argmax()) if last else int(values.argmax())
        )

    def each(self, picked: Array, missing: float = math.nan) -> Any:
        """Each segment's value, from what a `row` picked. Only a whole layout can be `missing`."""
        return picked.item() if len(picked) else missing

    def tie_starts(self, keys: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Where the tie of each of these positives starts. Its negatives' keys are less by one."""
        return keys.searchsorted(keys.take(rows) - 1)


class Segments:
    """Segment i is rows `edges[i]` to `edges[i + 1]`. It may be empty."""

    def __init__(self, edges: Array, size: int) -> None:
        self.edges, self.size = edges, size
        self.starts, self.stops = edges[:-1], edges[1:]

    @classmethod
    def even(cls, count: int, rows: int, like: Array) -> "Segments":
        return cls(namespace(like).arange(count + 1, device=like.device) * rows, count * rows)

    @property
    def sizes(self) -> Array:
        return self.stops - self.starts

    @cached_property
    def _owners(self) -> Tensor:
        """Each row's segment. CUDA's `repeat_interleave` gives a whole segment to 32 threads."""
        rows = torch.arange(self.size, device=self.edges.device)
        return torch.searchsorted(self.stops, rows, right=True)

    def among(self, rows: Array) -> "Segments":
        return Segments(namespace(rows).searchsorted(rows, self.edges), len(rows))

    def fill_edges(self, gaps: Array, value: int) -> None:
        if isinstance(gaps, Tensor):
            gaps.index_fill_(0, self.edges, value)
        else:
            gaps[self.edges] = value

    def spread(self, values: Array) -> Array:
        if isinstance(values, Tensor):
            return values.take(self._owners)
        return values.repeat(self.sizes)

    def sum(self, values: Array) -> Array:
        if isinstance(values, Tensor):
            if is_float(values):  # Differences of a running sum would lose small weights.
                return torch.segment_reduce(values.double(), "sum", offsets=self.edges, unsafe=True)
            return running_sum(values).take(self.edges).diff()
        totals = np.zeros(len(self.starts), sums.sum_dtype(values))
        filled = nonzero(self.stops > self.starts)
        totals[filled] = np.add.reduceat(values, self.starts.take(filled), dtype=totals.dtype)
        return totals

    def dot(self, a: Array, b: Array, bound: Any = 0) -> Array:
        # Segments hold no repeat counts and fewer than 2**31 rows, so no sum overflows.
        return self.sum(a * b)

    def restart(self, totals: Array, before: Array) -> Array:
        totals[1:] -= self.spread(before)
        return totals

    def previous(self, totals: Array) -> Array:
        previous = totals + 0
        self.fill_edges(previous, 0)
        return previous[:-1]

    def last(self, totals: Array) -> Array:
        return namespace(totals).where(self.stops > self.starts, totals.take(self.stops), 0)

    def greatest(self, values: Array) -> Array:
        if isinstance(values, Tensor):
            return torch.segment_reduce(values, "max", offsets=self.edges, unsafe=True)
        return np.maximum.reduceat(np.append(values, -np.inf), self.starts)

    def row(self, offset: Any) -> Array:
        """There must be some row. That of an empty segment is arbitrary."""
        return (self.starts + offset).clip(0, self.size - 1)

    def leading(self, count: Array) -> Array:
        rows = namespace(count).arange(self.size, device=count.device)
        return nonzero(rows < self.spread(self.starts + count))

    def argmax(self, values: Array, last: bool) -> Array:
        rows = nonzero(values == self.spread(self.greatest(values)))
        own = self.among(rows)
        return rows.take(own.row(own.sizes - 1 if last else 0))

    def each(self, picked: Array, missing: float = math.nan) -> Array:
        return picked

    def tie_starts(self, keys: np.ndarray, rows: np.ndarray) -> np.ndarray:
        wanted, high = keys.take(rows) - 1, rows
        low = self.edges.take(self.edges.searchsorted(rows, "right") - 1)
        # Most ties are short, so look back in doubling strides before halving the rest.
        stride = 2
        while (low < high).any():
            probe = np.maximum(high - stride, (low + high) >> 1)
            reached = keys.take(probe) >= wanted
            low, high = np.where(reached, low, probe + 1), np.where(reached, probe, high)
            stride *= 2
        return high


Layout: TypeAlias = Whole | Segments


def tie_edges(values: Array, layout: Layout) -> Array:
    """Where each tie in a segment starts, and where the last one stops."""
    xp = namespace(values)
    is_edge = xp.empty(len(values) + 1, dtype=xp.bool, device=values.device)
    xp.not_equal(values[1:], values[:-1], out=is_edge[1:-1])
    layout.fill_edges(is_edge, True)
    return nonzero(is_edge)


def running_totals(
    values: Array, layout: Layout, seen: Array | None = None, points: Layout | None = None
) -> Array:
    """0, then each segment's running total of values >= 0. These never fall within a segment.

    With `seen`, only the totals of the first `seen[i]` rows, whose segments are `points`.
    """
    if (isinstance(layout, Whole) and isinstance(values, np.ndarray)) or not is_float(values):
        totals = running_sum(values)
        before = 0 if isinstance(layout, Whole) else totals.take(layout.starts)
        if seen is not None and len(seen) < len(totals):
            totals = totals.take(seen)
        return (points or layout).restart(totals, before)
    # A parallel scan of floats is neither monotone nor repeatable, and a sum across segments would
    # drown a light one. So sum integers: multiples of a power of two that fits each segment.
    xp = namespace(values)
    values = values.double() if isinstance(values, Tensor) else values.astype(np.float64)
    heaviest = layout.greatest(values).clip(min=2.0**-1022)
    unit = heaviest / (2 * xp.frexp(heaviest)[0])
    bits = 62 - layout.size.bit_length()
    limbs = sums.limbs(values / layout.spread(unit), bits)
    high, low = (running_totals(limb, layout, seen, points) for limb in limbs)
    totals = sums.from_limbs(high, low, bits)
    with np.errstate(over="ignore"):
        totals[1:] *= (points or layout).spread(unit)
    return totals
