"""From samples to sorted runs of keys. This is where the time goes."""

import threading
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import torch

from . import _arrays, _keys
from ._arrays import Array, cast, map_threads, namespace, nonzero, to_array
from ._samples import ABSENT, Dtypes, Samples

MAX_DEVICE_SORT = 2**31 - 1  # CUDA's radix sort indexes with int32.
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


class Sorted(NamedTuple):
    """Non-empty sorted runs for each of `_keys.SIDES`."""

    sides: tuple[list[Run], list[Run]]
    dtypes: Dtypes
    device: torch.device  # of the samples; the runs are on its `counting_device`

    @property
    def rows(self) -> int:
        return sum(len(run.keys) for runs in self.sides for run in runs)


def too_large(rows: int, device: torch.device) -> bool:
    return rows > MAX_DEVICE_SORT and not _arrays.on_host(_arrays.counting_device(device))


def check_size(rows: int, device: torch.device) -> None:
    if too_large(rows, device):
        raise ValueError(
            f"One sort on {device} takes at most {MAX_DEVICE_SORT} samples, but got {rows}. Use "
            "compute_on_cpu=True, thresholds=, or BinaryAUROC on more ranks."
        )


def sort(chunks: Sequence[Samples], dtypes: Dtypes, device: torch.device) -> Sorted:
    """Sort the samples that are present, from high scores to low."""
    if not _arrays.on_host(device):
        check_size(sum(chunk.rows for chunk in chunks), device)
        chunks = [chunk.to(_arrays.counting_device(device)) for chunk in chunks]
    plain: list[Samples] = []
    weighted: list[Samples] = []
    for chunk in chunks:
        (weighted if chunk.weighted else plain).append(chunk)
    if plain and _has_few_patterns(plain, dtypes):
        plain, weighted = [], [*weighted, _count_patterns(plain)]

    sides: tuple[list[Run], list[Run]] = ([], [])
    for group in filter(None, (plain, weighted)):
        packed = pack(group, dtypes)
        for negative, run in zip(packed, sort_runs(list(packed.values())), strict=True):
            sides[negative].append(run)
    return Sorted(sides, dtypes, device)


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


def sort_runs(runs: list[Run]) -> list[Run]:
    """Sort each run by key. The keys' memory may be reused."""
    if runs and not isinstance(runs[0].keys, np.ndarray):
        return [_sort_on_device(run) for run in runs]
    _sort_in_place([keys for keys, weights in runs if weights is None])
    return [Run(k) if weights is None else _sort_with_weights(k, weights) for k, weights in runs]


def _sort_on_device(run: Run) -> Run:
    if run.weights is None:  # Unlike `torch.sort`, this moves no indices along with the keys.
        return Run(*torch.unique(run.keys, return_counts=True))
    keys, order = run.keys.sort()
    return Run(keys, run.weights[order])


def _sort_in_place(arrays: list[np.ndarray]) -> None:
    """NumPy's vectorised sort, on parts that are first partitioned to one per thread."""
    threads = _arrays.thread_count(sum(map(len, arrays)), _arrays.CPU)
    if threads > 1:
        jobs = [(array, _arrays.thread_count(len(array), _arrays.CPU)) for array in arrays]
        while any(share > 1 for _, share in jobs):
            jobs = [job for halves in map_threads(_halve, jobs, threads) for job in halves]
        arrays = sorted((part for part, _ in jobs), key=len, reverse=True)
    map_threads(np.ndarray.sort, arrays, threads)


def _halve(job: tuple[np.ndarray, int]) -> list[tuple[np.ndarray, int]]:
    """Partition an array between the two halves of the threads that it has."""
    array, threads = job
    # A heavy tie makes `partition` many times slower than a whole sort, which it makes faster.
    probe = np.sort(array[:: len(array) // 509 | 1])
    if threads == 1 or (probe[32:] == probe[:-32]).any():
        return [(array, 1)]
    cut = len(array) * (threads // 2) // threads
    array.partition(cut)
    return [(array[:cut], threads // 2), (array[cut:], threads - threads // 2)]


def _sort_with_weights(keys: np.ndarray, weights: np.ndarray) -> Run:
    """Sort 64-bit values that carry a tag below the key: several times `argsort`'s pace.

    The tag is the weight itself where that fits, or else the row to fetch it from.
    """
    size = _arrays.HOST_BLOCK
    if len(keys) <= size // 32:
        order = keys.argsort()
        return Run(keys.take(order), weights.take(order))
    riding = keys.itemsize == weights.itemsize == 4
    bits = 32 if riding else len(keys).bit_length()
    roomy = keys.itemsize == 4 and bits <= 32
    tagged = np.empty(len(keys), np.int64)
    sorted_keys, sorted_weights = keys if roomy else np.empty_like(keys), np.empty_like(weights)

    def tag(start: int) -> None:
        block = slice(start, start + size)
        high = keys[block].astype(np.int64)
        if not roomy:  # Give up the lowest bits of the score, but keep the label.
            high = _keys.without_labels(high << (64 - 8 * keys.itemsize) >> bits) | (high & 1)
        high <<= bits
        low = weights[block].view(np.uint32) if riding else np.arange(start, start + len(high))
        np.bitwise_or(high, low, out=tagged[block])

    def gather(start: int) -> None:
        block = slice(start, start + size)
        low = tagged[block] & ((1 << bits) - 1)
        sorted_keys[block] = tagged[block] >> bits if roomy else keys.take(low)
        sorted_weights[block] = (
            low.astype(np.uint32).view(weights.dtype) if riding else weights.take(low)
        )

    starts, threads = range(0, len(keys), size), _arrays.thread_count(len(keys), _arrays.CPU)
    map_threads(tag, starts, threads)
    _sort_in_place([tagged])
    map_threads(gather, starts, threads)
    if not roomy and (sorted_keys[1:] < sorted_keys[:-1]).any():
        # Only neighbours that differ in just the bits given up can be out of order.
        tagged >>= bits + 1
        alike = tagged[1:] == tagged[:-1]
        rows = nonzero(np.append(alike, False) | np.append(False, alike))
        order = rows[sorted_keys[rows].argsort()]
        sorted_keys[rows], sorted_weights[rows] = sorted_keys[order], sorted_weights[order]
    return Run(sorted_keys, sorted_weights)


def _has_few_patterns(chunks: Sequence[Samples], dtypes: Dtypes) -> bool:
    return (
        dtypes.scores in _arrays.HALF_FLOATS
        and _arrays.on_host(chunks[0].scores.device)
        and sum(chunk.rows for chunk in chunks) >= MIN_PATTERN_COUNT
    )


def _count_patterns(chunks: Sequence[Samples]) -> Samples:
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
