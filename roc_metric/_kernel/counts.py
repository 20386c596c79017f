"""The kernel: sort, find the ties, and cumsum. Everything else reads the table it gives.

A sample is predicted positive when `score >= threshold`, and each distinct score is a threshold.
The table is kept as blocks by score range, never cut inside a tie, and a block is counted only
while it is read, so the whole table need never be in memory.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor

from .._backend import arrays as _arrays
from .._backend.arrays import Array, nonzero, running_sum, to_array
from .._inputs.samples import ABSENT, Dtypes, Samples
from .._kernel import keys as _keys
from .._kernel import runs as _runs
from .._kernel import sort as _sort
from .._kernel.pack import Run

R = TypeVar("R")

FEW_ROWS = 2048  # Up to here, a plain argsort on the host beats packing keys and sorting those.


class Counts(NamedTuple):
    """One block's running totals, from 0 and then at each of its thresholds, high to low."""

    tp: Array
    fp: Array
    thresholds: Callable[[], Array]  # decoded on demand, since an area has no use for them


def count(
    scores: Array, labels: Array, weights: Array | None, decode: Callable[[Array], Array]
) -> Counts:
    """The counts of samples sorted from high scores to low. `decode` gives `scores` as floats."""
    seen = _runs.tie_edges(scores)  # rows at or above each threshold
    tp = running_sum(labels).take(seen)
    fp = seen - tp
    if weights is not None:  # From the first k rows of a class to the sum of their weights.
        tp = running_sum(weights.take(nonzero(labels == 1))).take(tp)
        fp = running_sum(weights.take(nonzero(labels == 0))).take(fp)
    return Counts(tp, fp, lambda: decode(scores.take(seen[:-1])))


def count_run(run: Run, negative: bool) -> Counts:
    scores, labels = _keys.without_labels(run.keys), _keys.labels_of(run.keys)
    return count(scores, labels, run.weights, partial(_keys.scores_of, negative=negative))


def _count_few(samples: Samples) -> Counts:
    scores, labels = -to_array(samples.scores), to_array(samples.labels)
    order = scores.argsort()
    if ABSENT in labels.tobytes():  # A tenth of the time of an array comparison.
        order = order[labels.take(order) != ABSENT]
    weights = to_array(samples.weights).take(order) if samples.weighted else None
    # Unlike negation, subtracting from 0.0 never gives -0.0.
    return count(scores.take(order), labels.take(order), weights, lambda negated: 0.0 - negated)


class Table(NamedTuple):
    """The counts of all samples, in blocks from high scores to low."""

    blocks: list[Callable[[], Counts]]
    dtypes: Dtypes
    device: torch.device  # where results belong
    threads: int = 1
    grid: Tensor | None = None  # a binned table's thresholds; its last row is the totals

    def map(self, read: Callable[[Counts], R]) -> list[R]:
        return _arrays.map_threads(lambda block: read(block()), self.blocks, self.threads)


def _count_range(pieces: list[Run], negative: bool) -> Counts:
    return count_run(_runs.merge(pieces), negative)


def tabulate(samples: _sort.Sorted) -> Table:
    device = _arrays.counting_device(samples.device)
    blocks: list[Callable[[], Counts]] = [
        partial(_count_range, pieces, negative)
        for negative, runs in zip(_keys.SIDES, samples.sides, strict=True)
        for pieces in _runs.blocks(runs, _arrays.block_size(device))
    ]
    return Table(blocks, samples.dtypes, samples.device, _arrays.thread_count(samples.rows, device))


def table_of(chunks: Sequence[Samples], device: torch.device) -> Table:
    dtypes = Dtypes.of(chunks)
    if len(chunks) == 1 and chunks[0].rows <= FEW_ROWS and _arrays.on_host(device):
        counts = _count_few(chunks[0])
        return Table([lambda: counts], dtypes, device)
    return tabulate(_sort.sort(chunks, dtypes, device))
