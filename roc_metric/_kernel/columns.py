"""Multiclass and multilabel samples, as a binary problem for each column."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._backend import arrays
from .._backend.arrays import Array, least, namespace, nonzero, to_array
from .._backend.threads import map_threads, thread_count
from .._inputs.samples import ABSENT, NO_CLASS, Dtypes, Samples, alike, as_one
from . import runs, sort, ties
from .counts import Block
from .keys import absent_key
from .pack import Packed, Piece, pack
from .segments import Segments
from .softmax import Normalizers, probabilities
from .stack import CACHE_LINE, Stack
from .table import Table, Tables, table_of, table_of_runs, then, unchanged


class Columns:
    """Reads samples in *tiles* of some columns by some rows, with the columns in dimension 0."""

    def __init__(
        self, chunks: Sequence[Samples], softmax: bool = False, device: torch.device | None = None
    ) -> None:
        self.device = device or chunks[0].scores.device  # where results belong
        self.home = arrays.counting_device(chunks[0].scores.device)
        if len(chunks) > 1 and not (chunks[0].scores.is_cpu and len(alike(chunks)) == 1):
            chunks = [as_one([chunk.to(self.home) for chunk in chunks])]
        chunks = [chunk.to(self.home) for chunk in chunks]
        self.dtypes = Dtypes.of(chunks)
        scores, labels, weights, _ = zip(*chunks, strict=True)
        # A multiclass sample has one label and one weight, so those are small enough to join.
        self._multiclass = labels[0].ndim == 1
        hold: Any = _joined if self._multiclass else Stack
        self._labels: Any = hold(labels)
        self._weights: Any = hold(weights) if chunks[0].weighted else None
        self._absent = None
        on_host = arrays.on_host(self.home)
        if self._multiclass and len(self._labels) and (not on_host or least(self._labels) < 0):
            self._absent = (self._labels == NO_CLASS).view(namespace(self._labels).uint8) * ABSENT
            if softmax and on_host:
                # An absent row may hold NaN, which would spoil the maximum and the sum of a block.
                scores = tuple(
                    c.scores.masked_fill(c.labels[:, None] == NO_CLASS, 0) for c in chunks
                )
        self._scores = Stack(scores)
        self.rows, self.count = self._scores.rows, self._scores.width
        self._normalizers = Normalizers.of(self._scores) if softmax else None
        self.transform = probabilities if softmax else unchanged  # from scores to thresholds
        if softmax:
            self.dtypes = self.dtypes._replace(scores=torch.float64)

    def tile(self, columns: slice, rows: slice) -> tuple[Array, Array]:
        """The scores to rank by, and the binary labels."""
        scores = self._scores.transposed(rows, columns)
        if self._normalizers is not None:
            scores = self._normalizers.log_softmax(scores, rows)
        if not self._multiclass:
            return scores, self._labels.transposed(rows, columns)
        xp = namespace(scores)
        own = xp.arange(columns.start, columns.stop, dtype=xp.int32, device=scores.device)
        labels = (self._labels[rows] == own[:, None]).view(xp.uint8)
        return scores, labels if self._absent is None else labels + self._absent[rows]

    def weights(self, columns: slice, rows: slice = slice(None)) -> Array | None:
        if self._weights is None:
            return None
        if not self._multiclass:
            return self._weights.transposed(rows, columns)
        weights = self._weights[rows]
        shape = columns.stop - columns.start, len(weights)
        return namespace(weights).broadcast_to(weights, shape)

    def row_blocks(self, columns: slice) -> list[slice]:
        """Slices of the rows that make a block with these columns."""
        step = max(arrays.block_size(self.home) // (columns.stop - columns.start), 1)
        return arrays.slices(self.rows, step)

    def binary(self, columns: slice) -> list[Samples]:
        """The samples of these columns, pooled."""

        def flat(rows: slice) -> Samples:
            tile = *self.tile(columns, rows), self.weights(columns, rows)
            return Samples.of(*(t if t is None else _tensor(t).ravel() for t in tile))  # type: ignore[arg-type]

        blocks = self.row_blocks(columns)
        return map_threads(flat, blocks, thread_count(self.rows * self.count, self.device))

    def multilabel(self, columns: slice) -> Samples:
        """These columns alone, each with its own labels. The tensors are not contiguous."""
        tile = *self.tile(columns, slice(None)), self.weights(columns)
        return Samples.of(*(t if t is None else _tensor(t).T for t in tile))  # type: ignore[arg-type]

    def keys(self, band: slice) -> Packed:
        """The unsorted keys of these columns, with a row for each."""
        pieces = [Piece(rows, partial(self.tile, band, rows)) for rows in self.row_blocks(band)]
        return pack(pieces, (band.stop - band.start, self.rows), self.home)

    def tables(self) -> Tables:
        device = self.home
        sort.check_size(self.rows, device)
        threads = thread_count(self.rows * self.count, device)
        width = arrays.block_size(device) // max(self.rows, 1)
        if arrays.on_host(device):
            # The keys that all threads hold at one time take about 2 bytes for each score.
            key_bytes = 8 if self.dtypes.scores == torch.float64 else 4
            width = max(width, min(CACHE_LINE, 2 * self.count // (threads * key_bytes)))
        turns = math.ceil(self.count / max(width, 1) / threads)  # All threads get as many bands.
        bands = arrays.even_slices(self.count, min(turns * threads, self.count))
        return Tables(
            [partial(self._sort, band) for band in bands], self.dtypes, self.device, threads
        )

    def _sort(self, band: slice) -> list[Block | Table]:
        count, device = band.stop - band.start, self.home
        if not self.rows:
            return [Table([], self.dtypes, self.device)] * count
        if not arrays.on_host(device):
            if self.rows > arrays.DEVICE_BLOCK:  # The band is then a single column.
                return [table_of(self.binary(band), device, self.dtypes, self.transform)]
            tile = *self.tile(band, slice(None)), self.weights(band)
            return [ties.of_columns(*tile, self.transform)]
        keys, codec, some_absent = self.keys(band)
        weights, decode = self.weights(band), then(codec.decode, self.transform)

        def table(i: int) -> Table:
            run = sort.sort(keys[i], None if weights is None else weights[i])
            run = runs.without_absent(run) if some_absent else run
            return table_of_runs([run], decode, self.dtypes, self.device)

        def block(part: slice) -> Block:
            run = sort.sort_each(keys[part], None if weights is None else weights[part])
            layout = Segments.even(part.stop - part.start, self.rows, keys)
            if some_absent:
                present = nonzero(run.keys != absent_key(keys))
                run, layout = run.take(present), layout.among(present)
            return Block(run, layout, decode)

        if width := arrays.block_size(device) // self.rows:
            return [block(part) for part in arrays.even_slices(count, math.ceil(count / width))]
        return [table(i) for i in range(count)]


def _joined(chunks: Sequence[Tensor]) -> Array:
    return to_array(chunks[0] if len(chunks) == 1 else arrays.join(chunks))


def _tensor(array: Array) -> Tensor:
    return arrays.to_tensor(
        array if isinstance(array, Tensor) else np.require(array, None, ["C", "W"])
    )


def class_sizes(samples: Samples) -> np.ndarray:
    """The number of multiclass samples in each class, or the sum of their weights."""
    labels, columns = samples.labels.cpu().numpy(), samples.scores.shape[1]
    weights = samples.weights.cpu().numpy() if samples.weighted else None
    return np.bincount(labels - NO_CLASS, weights, columns + 1)[1:]


def balanced(samples: Samples, sizes: np.ndarray) -> Samples:
    """Multiclass samples, weighted so that each class weighs 1.

    Their one-vs-rest macro AUROC is Hand and Till's one-vs-one measure: each class is then compared
    with an equal share of every other.
    """
    samples = samples.to(arrays.counting_device(samples.scores.device))
    labels = to_array(samples.labels)
    own = arrays.upload(np.where(sizes > 0, sizes, 1.0), labels)[labels]
    weights = to_array(samples.weights) / own if samples.weighted else 1 / own
    return samples._replace(weights=arrays.to_tensor(weights))
