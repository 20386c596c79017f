"""The kernel: sort, find the ties, and cumsum. Everything else reads the table it gives.

A sample is predicted positive when `score >= threshold`, and each distinct score is a threshold.
The table is kept as blocks by score range, never cut inside a tie, and a block is counted only
while it is read, so the whole table need never be in memory.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor

from . import _arrays, _keys, _runs
from ._arrays import Array, nonzero, running_sum
from ._pack import Run
from ._samples import Dtypes, Samples
from ._sort import Sorted, sort

R = TypeVar("R")


class Counts(NamedTuple):
    """One block's running totals, from 0 and then at each of its thresholds, high to low."""

    tp: Array
    fp: Array
    thresholds: Callable[[], Array]  # decoded on demand, since an area has no use for them


def count(run: Run, negative: bool) -> Counts:
    """The counts of samples that are sorted from high scores to low."""
    labels = _keys.labels_of(run.keys)
    seen = _runs.tie_edges(_keys.without_labels(run.keys))  # rows at or above each threshold
    tp = running_sum(labels).take(seen)
    fp = seen - tp
    if run.weights is not None:  # From the first k rows of a class to the sum of their weights.
        tp = running_sum(run.weights.take(nonzero(labels == 1))).take(tp)
        fp = running_sum(run.weights.take(nonzero(labels == 0))).take(fp)
    return Counts(tp, fp, lambda: _keys.scores_of(run.keys.take(seen[:-1]), negative))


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
    return count(_runs.merge(pieces), negative)


def tabulate(samples: Sorted) -> Table:
    device = _arrays.counting_device(samples.device)
    blocks: list[Callable[[], Counts]] = [
        partial(_count_range, pieces, negative)
        for negative, runs in zip(_keys.SIDES, samples.sides, strict=True)
        for pieces in _runs.blocks(runs, _arrays.block_size(device))
    ]
    return Table(blocks, samples.dtypes, samples.device, _arrays.thread_count(samples.rows, device))


def table_of(samples: Samples) -> Table:
    return tabulate(sort([samples], Dtypes.of([samples]), samples.scores.device))
