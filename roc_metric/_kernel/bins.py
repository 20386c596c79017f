"""Counts at fixed thresholds: the constant-memory form of `thresholds=`."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._backend import arrays
from .._backend.arrays import Array, cast, namespace, to_array, to_tensor
from .._backend.threads import map_blocks
from .._inputs.samples import ABSENT, Dtypes, Samples
from .._options import Grid
from .columns import Columns
from .counts import ALL, Block, Counted, Counts
from .segments import Segments, Whole, running_totals
from .table import Table, Tables, table_of

FEW_THRESHOLDS = 16  # Comparing with each pays up to here, if there are 256 samples for each.


class Bins(NamedTuple):
    """The samples at or above each threshold, from high to low, and then the totals.

    Class scores that may yet prove to be logits have two rows for each class: see `stacked`.
    """

    thresholds: Tensor  # in the scores' dtype
    tp: Tensor  # with a row for each column, if the samples have columns
    fp: Tensor

    def to(self, device: torch.device) -> "Bins":
        return Bins(*(field.to(device) for field in self))


def no_bins(grid: Grid, columns: int, device: torch.device) -> Bins:
    shape = (columns, len(grid) + 1) if columns else (len(grid) + 1,)
    zeros = torch.zeros(shape, dtype=torch.int64, device=device)
    return Bins(grid.values(torch.float32, device), zeros, zeros)


def bin_samples(samples: Samples, grid: Grid) -> Bins:
    """The bins of binary samples, on their `counting_device`."""
    if not samples.scores.is_cpu:
        samples = samples.to(arrays.counting_device(samples.scores.device))
    device = samples.scores.device
    thresholds = grid.values(samples.scores.dtype, device)
    if arrays.on_host(device) and samples.rows > arrays.HOST_BLOCK // 128:
        if len(grid) <= min(FEW_THRESHOLDS, samples.rows // 256) and not samples.weighted:
            return Bins(thresholds, *_compare(samples, thresholds))
        return Bins(thresholds, *_look_up(table_of([samples], device), thresholds))
    weights = to_array(samples.weights) if samples.weighted else None
    cells = _histogram(to_array(samples.scores), to_array(samples.labels), weights, thresholds)
    return Bins(thresholds, *_running_counts(cells))


def bin_columns(columns: Columns, grid: Grid) -> Bins:
    thresholds = grid.values(columns.dtypes.scores, columns.home)  # type: ignore[arg-type]
    every = slice(0, columns.count)

    def histogram(rows: slice) -> Array:
        scores, labels = columns.tile(every, rows)
        return _histogram(
            columns.transform(scores), labels, columns.weights(every, rows), thresholds
        )

    cells = reduce(lambda total, more: total + more, map(histogram, columns.row_blocks(every)))
    return Bins(thresholds, *_running_counts(cells))


def _compare(samples: Samples, thresholds: Tensor) -> list[Tensor]:
    """For a few thresholds on the host, comparing each with all scores is faster than a sort."""
    cuts = [*to_array(thresholds), -np.inf]  # The last gives the totals.

    def count(rows: slice) -> np.ndarray:
        scores, labels = (to_array(field[rows]) for field in samples[:2])
        classes = labels == 1, labels == 0
        reached = (scores >= cut for cut in cuts)
        return np.array([[np.count_nonzero(own & above) for own in classes] for above in reached])

    totals = np.sum(map_blocks(count, samples.rows), 0)
    return [torch.from_numpy(row) for row in totals.T.copy()]


def _look_up(table: Table, thresholds: Tensor) -> list[Tensor]:
    """On the host, sorting the scores is several times faster than a binary search for each."""
    rising = np.append(-to_array(thresholds), np.float32(np.inf))

    def look_up(block: Block) -> np.ndarray:
        counts = block.counts()
        rows = (-counts.thresholds()).searchsorted(rising, side="right")
        return np.array([counts.tp.take(rows), counts.fp.take(rows)])

    totals = sum(table.map(look_up), start=np.zeros((2, len(rising)), np.int64))
    return [torch.from_numpy(row) for row in totals]


def _thresholds_above(scores: Array, thresholds: Tensor) -> Array:
    """How many of the thresholds each score does not reach."""
    return namespace(scores).searchsorted(-to_array(thresholds), -scores)


def at_thresholds(samples: Samples, grid: Grid) -> Samples:
    """The samples with scores that tie wherever no threshold lies between them."""
    thresholds = grid.values(samples.scores.dtype, samples.scores.device)
    above = to_tensor(_thresholds_above(to_array(samples.scores), thresholds))
    return samples._replace(scores=-above.float())


def _histogram(scores: Array, labels: Array, weights: Array | None, thresholds: Tensor) -> Array:
    """Count the samples by label, column and first threshold reached, without waiting."""
    xp, size = namespace(scores), len(thresholds) + 1
    shape = (ABSENT + 1, *scores.shape[:-1], size)
    columns = len(scores) if scores.ndim > 1 else 1
    cells = _thresholds_above(scores, thresholds)
    cells += cast(labels, xp.int64) * (columns * size)
    if scores.ndim > 1:
        cells += xp.arange(0, columns * size, size, device=cells.device)[:, None]
    cells, length = cells.ravel(), (ABSENT + 1) * columns * size
    weights = None if weights is None else weights.ravel()
    if isinstance(cells, Tensor):
        return _bincount_without_waiting(cells, weights, length).view(shape)[:ABSENT]
    return np.bincount(cells, weights, length).reshape(shape)[:ABSENT]


def _bincount_without_waiting(cells: Tensor, weights: Tensor | None, length: int) -> Tensor:
    """Additions to one address queue up, so neighbouring rows add to different copies of it."""
    copies = min(len(cells) // (64 * length), 1024)
    if copies > 1:
        offsets = torch.arange(0, copies * length, length, device=cells.device)
        cells[: len(cells) // copies * copies].view(-1, copies).add_(offsets)
    weights = cells.new_ones(()).expand(len(cells)) if weights is None else weights.double()
    counts = weights.new_zeros(max(copies, 1), length)
    counts.view(-1).scatter_add_(0, cells, weights)
    return counts.sum(0)


def _running_counts(cells: Array) -> list[Tensor]:
    """`tp` and `fp` from a `_histogram`."""

    def totals(own: Array) -> Array:
        if isinstance(own, Tensor) and own.is_floating_point():
            rows = Segments.even(own.numel() // own.shape[-1], own.shape[-1], own)
            return running_totals(own.ravel(), rows)[1:].view(own.shape)
        with np.errstate(over="ignore"):
            return own.cumsum(-1)

    return [to_tensor(totals(cells[label])) for label in (1, 0)]


def add(chunks: Sequence[Bins], grid: Grid) -> Bins:
    thresholds, tp, fp = chunks[0]
    for other in chunks[1:]:
        if other.thresholds.dtype != thresholds.dtype:
            dtype = torch.promote_types(thresholds.dtype, other.thresholds.dtype)
            thresholds = grid.values(dtype, tp.device)
        tp, fp = _add_rows(tp, other.tp), _add_rows(fp, other.fp)
    return Bins(thresholds, tp, fp)


def stacked(as_given: Bins, of_softmax: Bins) -> Bins:
    """The rows of both. Where bins with only one row for each class are added, both get it."""
    return Bins(
        as_given.thresholds, *map(torch.cat, zip(as_given[1:], of_softmax[1:], strict=True))
    )


def _add_rows(a: Tensor, b: Tensor) -> Tensor:
    if a.shape == b.shape:
        return a + b
    return a.repeat(2, 1) + b if len(a) < len(b) else a + b.repeat(2, 1)


class _Binned(Counted):
    is_binned = True

    def highest(self, counts: Counts) -> Any:
        return counts.points.each(counts.thresholds(counts.points.row(0))) * math.nan


def _block(bins: Bins) -> tuple[Block, Dtypes]:
    """One block, which closes each curve at (0, 0) and (1, 1)."""
    dtype = torch.float64 if bins.tp.is_floating_point() else torch.int64
    tp, fp = (to_array(totals.to(dtype)).ravel() for totals in (bins.tp, bins.fp))
    xp = namespace(tp)
    points = Whole(len(tp)) if bins.tp.ndim == 1 else Segments.even(*bins.tp.shape, tp)  # type: ignore[call-arg]
    zero = xp.zeros_like(tp[:1])
    tp, fp = xp.concatenate([zero, tp]), xp.concatenate([zero, fp])

    def thresholds(at: Any = ALL) -> Array:
        grid = to_array(bins.thresholds)
        closed = xp.concatenate([grid, xp.full_like(grid[:1], math.nan)])
        return closed[xp.arange(points.size, device=tp.device)[at] % len(closed)]

    return _Binned(Counts(tp, fp, thresholds, points)), Dtypes(bins.thresholds.dtype, dtype)


def table_of_bins(bins: Bins, device: torch.device) -> Table:
    block, dtypes = _block(bins)
    return Table([lambda: block], dtypes, device, grid=bins.thresholds)


def tables_of_bins(bins: Bins, device: torch.device) -> Tables:
    block, dtypes = _block(bins)
    return Tables([lambda: [block]], dtypes, device, grid=bins.thresholds)
