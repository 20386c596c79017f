"""From samples to the rows that are sorted: their keys, split by side."""

import threading
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import torch

from .._backend import arrays as _arrays
from .._backend.arrays import Array, cast, map_threads, namespace, nonzero, to_array
from .._inputs.samples import ABSENT, Dtypes, Samples
from .._kernel import keys as _keys

MIN_PATTERN_COUNT = 1 << 18  # Below this, sorting 16-bit scores beats counting their patterns.


class Run(NamedTuple):
    """Keys of one side, with their weights unless those are all 1."""

    keys: Array
    weights: Array | None = None

    def slice(self, start: int, stop: int) -> "Run":
        weights = None if self.weights is None else self.weights[start:stop]
        return Run(self.keys[start:stop], weights)

    def write(self, start: int, rows: "Run") -> None:
        self.keys[start : start + len(rows.keys)] = rows.keys
        if self.weights is not None:
            self.weights[start : start + len(rows.keys)] = rows.weights


def pack(chunks: Sequence[Samples], dtypes: Dtypes) -> dict[bool, Run]:
    """Unsorted keys for each side that has samples. All chunks have weights, or none."""
    device = chunks[0].scores.device
    pieces = [piece for chunk in chunks for piece in chunk.pieces(_arrays.block_size(device))]
    weighted = chunks[0].weighted
    if weighted and all(chunk.weights.dtype == torch.float32 for chunk in chunks):
        dtypes = Dtypes(dtypes.scores, torch.float32)  # They are widened as they are summed.
    if len(pieces) == 1:
        return _pack_piece(pieces[0], dtypes)

    # One buffer, which the high side fills from the front and the low side from the back.
    rows = sum(chunk.rows for chunk in chunks)
    buffer = Run(
        to_array(_arrays.empty(rows, _keys.key_dtype(dtypes.scores), device)),
        to_array(_arrays.empty(rows, dtypes.weights, device)) if weighted else None,
    )
    filled, lock = [0, 0], threading.Lock()

    def place(piece: Samples) -> None:
        for negative, run in _pack_piece(piece, dtypes).items():
            with lock:
                filled[negative] += len(run.keys)
                start = rows - filled[negative] if negative else filled[negative] - len(run.keys)
            buffer.write(start, run)

    # Threads would shuffle the order in which float weights are summed, and so their last bits.
    in_order = weighted and dtypes.weights.is_floating_point
    map_threads(place, pieces, 1 if in_order else _arrays.thread_count(rows, device))
    sides = buffer.slice(0, filled[False]), buffer.slice(rows - filled[True], rows)
    return {negative: sides[negative] for negative in _keys.SIDES if filled[negative]}


def _pack_piece(piece: Samples, dtypes: Dtypes) -> dict[bool, Run]:
    scores, labels = to_array(piece.scores), to_array(piece.labels)
    xp = namespace(scores)
    if dtypes.scores == torch.float64:
        scores = cast(scores, xp.float64)
    weights = to_array(piece.weights) if piece.weighted else None
    if weights is not None and dtypes.weights == torch.float64:
        weights = cast(weights, xp.float64)
    keys, low, absent = _keys.pack(scores, labels), scores < 0, labels == ABSENT

    some_absent, lows = xp.count_nonzero(absent), int(xp.count_nonzero(low))
    if not some_absent and lows in (0, len(keys)) and len(keys):
        return {bool(lows): Run(_keys.orient(keys, bool(lows)), weights)}
    runs = {}
    for negative, mask in zip(_keys.SIDES, (~low, low), strict=True):
        if len(rows := nonzero(mask & ~absent if some_absent else mask)):
            side = _keys.orient(keys.take(rows), negative)
            runs[negative] = Run(side, None if weights is None else weights.take(rows))
    return runs


def has_few_patterns(chunks: Sequence[Samples], dtypes: Dtypes) -> bool:
    return (
        dtypes.scores in _arrays.HALF_FLOATS
        and _arrays.on_host(chunks[0].scores.device)
        and sum(chunk.rows for chunk in chunks) >= MIN_PATTERN_COUNT
    )


def count_patterns(chunks: Sequence[Samples]) -> Samples:
    """16-bit scores need no sort: count how often each bit pattern comes with each label."""
    pieces = [piece for chunk in chunks for piece in chunk.pieces(_arrays.HOST_BLOCK)]
    threads = _arrays.thread_count(sum(chunk.rows for chunk in chunks), _arrays.CPU)

    def count(first: int) -> np.ndarray:
        counts = np.zeros((ABSENT + 1) << 16, np.int64)
        for scores, labels, _ in pieces[first::threads]:
            cells = labels.numpy().astype(np.int32) << 16
            cells |= scores.view(torch.uint16).numpy()
            np.add.at(counts, cells.astype(np.intp), 1)
        return counts

    totals = reduce(np.add, map_threads(count, range(threads), threads))
    cells = nonzero(totals[: ABSENT << 16] > 0)
    return Samples(
        torch.from_numpy(cells.astype(np.uint16)).view(chunks[0].scores.dtype),
        torch.from_numpy((cells >> 16).astype(np.uint8)),
        torch.from_numpy(totals[cells]),
    )
