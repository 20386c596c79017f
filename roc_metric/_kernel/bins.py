"""Counts at fixed thresholds: the constant-memory form of `thresholds=`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._backend import arrays as _arrays
from .._backend.arrays import move, to_array
from .._inputs.samples import ABSENT, Dtypes, Samples
from .._kernel.counts import Counts, Table, table_of
from .._options import Grid


class Bins(NamedTuple):
    """The samples at or above each threshold, from high to low, and then the totals."""

    thresholds: Tensor  # in the scores' dtype
    tp: Tensor
    fp: Tensor


def bin_samples(samples: Samples, grid: Grid) -> Bins:
    device = samples.scores.device
    thresholds = grid.values(samples.scores.dtype).to(device, non_blocking=True)
    if _arrays.on_host(device) and samples.rows > _arrays.HOST_BLOCK // 128:
        return Bins(thresholds, *_look_up(table_of([samples], device), thresholds))
    return Bins(thresholds, *_histogram(samples, thresholds))


def _look_up(table: Table, thresholds: Tensor) -> list[Tensor]:
    """On the host, sorting the scores is several times faster than a binary search for each."""
    rising = np.append(-to_array(thresholds), np.float32(np.inf))

    def look_up(counts: Counts) -> np.ndarray:
        rows = (-counts.thresholds()).searchsorted(rising, side="right")
        return np.array([counts.tp.take(rows), counts.fp.take(rows)])

    totals = sum(table.map(look_up), start=np.zeros((2, len(rising)), np.int64))
    return [torch.from_numpy(row) for row in totals]


def _histogram(samples: Samples, thresholds: Tensor) -> list[Tensor]:
    """The way for small batches, and for accelerators: it has no output size to wait for."""
    size = len(thresholds) + 1
    passed = torch.bucketize(samples.scores, thresholds.flip(0), right=True)
    cells = passed.add(samples.labels.long(), alpha=size)
    if samples.weighted:
        weights = samples.weights.to(_arrays.widest_float(cells.device))
    else:
        weights = torch.ones_like(cells)
    counts = weights.new_zeros((ABSENT + 1) * size).index_add_(0, cells, weights)
    negatives, positives, _ = counts.view(-1, size).flip(1).unbind()
    return [positives.cumsum(0), negatives.cumsum(0)]


def add(chunks: Sequence[Bins], grid: Grid) -> Bins:
    thresholds, tp, fp = chunks[0]
    for other in chunks[1:]:
        if other.thresholds.dtype != thresholds.dtype:
            dtype = torch.promote_types(thresholds.dtype, other.thresholds.dtype)
            thresholds = grid.values(dtype).to(tp.device, non_blocking=True)
        tp, fp = tp + other.tp, fp + other.fp
    return Bins(thresholds, tp, fp)


def tabulate(bins: Bins) -> Table:
    """One block, which closes the curve at (0, 0) and (1, 1)."""
    device = _arrays.counting_device(bins.tp.device)
    dtype = torch.float64 if bins.tp.is_floating_point() else torch.int64
    tp, fp = (
        to_array(torch.nn.functional.pad(move(totals, device).to(dtype), (1, 0)))
        for totals in (bins.tp, bins.fp)
    )
    counts = Counts(tp, fp, lambda: to_array(bins.thresholds))
    dtypes = Dtypes(bins.thresholds.dtype, dtype)
    return Table([lambda: counts], dtypes, bins.tp.device, grid=bins.thresholds)
