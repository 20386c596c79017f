"""Reading parts of a matrix whose rows lie in several chunks, without joining the chunks."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from torch import Tensor

from .._backend import arrays
from .._backend.arrays import Array, contiguous, to_array

CACHE_LINE = 16  # columns; fewer at a time would read each line of the matrix more than once


class Stack:
    """2-d tensors of one dtype and width, end to end. An accelerator must have just one."""

    def __init__(self, chunks: Sequence[Tensor]) -> None:
        self.dtype, self.device, self.width = chunks[0].dtype, chunks[0].device, chunks[0].shape[1]
        self._edges = list(accumulate(map(len, chunks), initial=0))
        self.rows = self._edges[-1]
        # NumPy slices ten times as fast, but has no view of 16-bit floats.
        self._narrow = self.dtype in arrays.HALF_FLOATS
        self._chunks: list[Array] = list(chunks if self._narrow else map(to_array, chunks))

    def _parts(self, rows: slice, columns: slice) -> list[Array]:
        (start, stop, _), edges = rows.indices(self.rows), self._edges
        first = min(bisect_right(edges, start), len(self._chunks)) - 1
        parts = [
            self._chunks[i][max(start - edges[i], 0) : stop - edges[i], columns]
            for i in range(first, max(bisect_left(edges, stop), first + 1))
        ]
        return list(map(to_array, parts)) if self._narrow else parts

    def read(self, rows: slice, columns: slice = slice(None)) -> Array:
        parts = self._parts(rows, columns)
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def transposed(self, rows: slice, columns: slice = slice(None)) -> Array:
        """What `read` gives, with a contiguous row for each column."""
        # Copying the part before transposing it pays only if its rows are long enough to copy fast.
        if len(range(self.width)[columns]) >= CACHE_LINE // 2:
            return contiguous(contiguous(self.read(rows, columns)).T)
        parts = [part.T for part in self._parts(rows, columns)]
        if len(parts) == 1:
            return contiguous(parts[0])
        shape = len(parts[0]), sum(part.shape[1] for part in parts)
        return np.concatenate(parts, 1, out=np.empty(shape, parts[0].dtype))
