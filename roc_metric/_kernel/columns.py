"""Multiclass and multilabel samples, as a binary problem for each column."""

import math
from functools import partial

import numpy as np
import torch
from torch import Tensor

from .._backend import arrays
from .._backend.arrays import Array, contiguous, least, namespace, nonzero, to_array
from .._backend.threads import map_threads, thread_count
from .._inputs.samples import ABSENT, NO_CLASS, Dtypes, Samples
from . import runs, sort
from .counts import Block
from .keys import absent_key
from .pack import Piece, pack
from .segments import Segments
from .softmax import Normalizers, probabilities
from .sort import Run
from .table import Table, Tables, table_of_runs, then

CACHE_LINE = 16  # columns; fewer at a time would read each line of the scores more than once


class Columns:
    """Reads samples in *tiles* of some columns by some rows, with the columns in dimension 0."""

    def __init__(self, samples: Samples, softmax: bool = False) -> None:
        self.device = samples.scores.device
        self.samples = samples = samples.to(arrays.counting_device(self.device))
        self.rows, self.count = samples.scores.shape
        self.dtypes = Dtypes.of([samples])
        self._classes = to_array(samples.labels) if samples.labels.ndim == 1 else None
        self._absent = None
        classes = self._classes
        if classes is not None and self.rows and (not samples.labels.is_cpu or least(classes) < 0):
            self._absent = (classes == NO_CLASS).view(namespace(classes).uint8) * ABSENT
        self._normalizers = None
        self.transform = probabilities if softmax else None  # from scores to thresholds
        if softmax:
            if self._absent is not None and samples.scores.is_cpu:
                # An absent row may hold NaN, which would mislead the host's shortcuts for the rest.
                scores = samples.scores.masked_fill(samples.labels[:, None] == NO_CLASS, 0)
                self.samples = samples._replace(scores=scores)
            self._normalizers = Normalizers.of(self.samples.scores)
            self.dtypes = self.dtypes._replace(scores=torch.float64)

    def tile(self, columns: slice, rows: slice) -> tuple[Array, Array]:
        """The scores to rank by, and the binary labels."""
        scores = _transposed(self.samples.scores[rows, columns])
        if self._normalizers is not None:
            scores = self._normalizers.log_softmax(scores, rows)
        if self._classes is None:
            return scores, _transposed(self.samples.labels[rows, columns])
        xp = namespace(scores)
        own = xp.arange(columns.start, columns.stop, dtype=xp.int32, device=scores.device)
        labels = (self._classes[rows] == own[:, None]).view(xp.uint8)
        return scores, labels if self._absent is None else labels + self._absent[rows]

    def weights(self, columns: slice, rows: slice = slice(None)) -> Array | None:
        if not self.samples.weighted:
            return None
        if self._classes is None:
            return _transposed(self.samples.weights[rows, columns])
        weights = to_array(self.samples.weights[rows])
        return namespace(weights).broadcast_to(
            weights, (columns.stop - columns.start, len(weights))
        )

    def row_blocks(self, columns: slice) -> list[slice]:
        """Slices of the rows that make a block with these columns."""
        size = arrays.block_size(self.samples.scores.device)
        step = max(size // (columns.stop - columns.start), 1)
        return [slice(start, start + step) for start in range(0, self.rows, step)]

    def binary(self, columns: slice) -> list[Samples]:
        """The samples of these columns, pooled."""
        if columns.start == columns.stop:
            return []

        def flat(rows: slice) -> Samples:
            tile = *self.tile(columns, rows), self.weights(columns, rows)
            return Samples.of(*(t if t is None else _tensor(t).ravel() for t in tile))  # type: ignore[arg-type]

        blocks = self.row_blocks(columns)
        return map_threads(flat, blocks, thread_count(self.rows * self.count, self.device))

    def multilabel(self, columns: slice) -> Samples:
        """These columns alone, each with its own labels. The tensors are not contiguous."""
        tile = *self.tile(columns, slice(None)), self.weights(columns)
        return Samples.of(*(t if t is None else _tensor(t).T for t in tile))  # type: ignore[arg-type]

    def tables(self) -> Tables:
        device = self.samples.scores.device
        sort.check_size(self.rows, device)
        threads = thread_count(self.rows * self.count, device)
        width = arrays.block_size(device) // max(self.rows, 1)
        if arrays.on_host(device):
            # The keys that all threads hold at one time take about 2 bytes for each score.
            key_bytes = 8 if self.dtypes.scores == torch.float64 else 4
            width = max(width, min(CACHE_LINE, 2 * self.count // (threads * key_bytes)))
        bands = _even_slices(self.count, max(width, 1), threads)
        return Tables(
            [partial(self._sort, band) for band in bands], self.dtypes, self.device, threads
        )

    def _sort(self, band: slice) -> list[Block | Table]:
        count, device = band.stop - band.start, self.samples.scores.device
        if not self.rows:
            return [Table([], self.dtypes, self.device)] * count
        pieces = [Piece(rows, partial(self.tile, band, rows)) for rows in self.row_blocks(band)]
        keys, codec, some_absent = pack(pieces, (count, self.rows), device)
        weights, decode = self.weights(band), then(codec.decode, self.transform)

        def table(i: int) -> Table:
            run = sort.sort(Run(keys[i], None if weights is None else weights[i]))
            run = runs.without_absent(run) if some_absent else run
            return table_of_runs([run], decode, self.dtypes, self.device)

        def block(part: slice) -> Block:
            run = sort.sort_each(Run(keys[part], None if weights is None else weights[part]))
            layout = Segments.even(part.stop - part.start, self.rows, keys)
            if some_absent:
                present = nonzero(run.keys != absent_key(keys))
                run, layout = run.take(present), layout.among(present)
            return Block(run, layout, decode)

        if width := arrays.block_size(device) // self.rows:
            return [block(part) for part in _even_slices(count, width)]
        return [table(i) for i in range(count)]


def _even_slices(count: int, longest: int, threads: int = 1) -> list[slice]:
    """Slices of at most `longest` that cover `count`, and divide evenly among the threads."""
    parts = min(math.ceil(count / longest / threads) * threads, count)
    return [slice(count * i // parts, count * (i + 1) // parts) for i in range(parts)]


def _transposed(tensor: Tensor) -> Array:
    array = to_array(tensor)
    # Taking whole cache lines first pays only where a row's part is long enough to copy quickly.
    return contiguous((contiguous(array) if array.shape[1] >= CACHE_LINE // 2 else array).T)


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
