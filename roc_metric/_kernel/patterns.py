"""Many 16-bit scores on the host need no sort: count how often each has each label."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
import torch

from .._backend import arrays
from .._backend.threads import map_threads, thread_count
from .._inputs.samples import ABSENT, Dtypes, Samples

MIN_PATTERN_COUNT = 1 << 18  # Below this, sorting 16-bit scores beats counting their patterns.


def has_few_patterns(chunks: Sequence[Samples], dtypes: Dtypes) -> bool:
    return (
        dtypes.scores in arrays.HALF_FLOATS
        and chunks[0].scores.dtype == dtypes.scores  # Pooled columns have been widened.
        and chunks[0].scores.is_cpu
        and sum(chunk.rows for chunk in chunks) >= MIN_PATTERN_COUNT
    )


def count_patterns(chunks: Sequence[Samples]) -> Samples:
    """Unweighted samples as one row for each score and label, with its count."""
    pieces = [piece for chunk in chunks for piece in chunk.pieces(arrays.HOST_BLOCK)]
    threads = thread_count(sum(chunk.rows for chunk in chunks), arrays.CPU)

    def count(first: int) -> np.ndarray:
        counts = np.zeros((ABSENT + 1) << 16, np.int64)
        for piece in pieces[first::threads]:
            cells = piece.labels.numpy().astype(np.int32) << 16
            cells |= piece.scores.view(torch.uint16).numpy()
            np.add.at(counts, cells.astype(np.intp), 1)
        return counts

    totals = reduce(np.add, map_threads(count, range(threads), threads))
    cells = arrays.nonzero(totals[: ABSENT << 16] > 0)
    return Samples.of(
        torch.from_numpy(cells.astype(np.uint16)).view(chunks[0].scores.dtype),
        torch.from_numpy((cells >> 16).astype(np.uint8)),
        torch.from_numpy(totals[cells]),
    )
