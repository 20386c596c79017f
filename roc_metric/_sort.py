"""From samples to sorted runs of keys. This is where the time goes."""

from collections.abc import Sequence
from itertools import accumulate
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
    check_size(sum(chunk.rows for chunk in chunks), device)
    if _arrays.counting_device(device) != device:
        chunks = [Samples(*(column.cpu() for column in chunk)) for chunk in chunks]
    plain = [chunk for chunk in chunks if not chunk.weighted]
    weighted = [chunk for chunk in chunks if chunk.weighted]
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
    threads = _arrays.thread_count(sum(chunk.rows for chunk in chunks), device)
    wide = dtypes.scores == torch.float64

    # Sizing the sides first lets each piece write its keys straight to their place.
    sizes = map_threads(_side_sizes, pieces, threads)
    starts = [list(accumulate(side, initial=0)) for side in zip(*sizes, strict=True)]
    runs = {}
    for negative in _keys.SIDES:
        if rows := starts[negative][-1]:
            keys = to_array(_arrays.empty(rows, torch.int64 if wide else torch.int32, device))
            weights = _arrays.empty(rows, dtypes.weights, device) if chunks[0].weighted else None
            runs[negative] = Run(keys, None if weights is None else to_array(weights))

    def pack_piece(i: int) -> None:
        piece = pieces[i]
        columns = [to_array(column) for column in piece[: 2 + piece.weighted]]
        if wide:
            columns[0] = cast(columns[0], namespace(columns[0]).float64)
        for negative, run in runs.items():
            chosen = columns
            if sizes[i][negative] < piece.rows:
                index = nonzero(((columns[0] < 0) == negative) & (columns[1] != ABSENT))
                chosen = [column.take(index) for column in columns]
            out = run.slice(starts[negative][i], starts[negative][i + 1])
            _keys.pack(chosen[0], chosen[1], negative, out.keys)
            if out.weights is not None:
                out.weights[:] = chosen[2]

    map_threads(pack_piece, range(len(pieces)), threads)
    return runs


def _side_sizes(piece: Samples) -> tuple[int, int]:
    present = to_array(piece.labels) != ABSENT
    count = namespace(present).count_nonzero
    negative = int(count((to_array(piece.scores) < 0) & present))
    return int(count(present)) - negative, negative


def sort_runs(runs: list[Run]) -> list[Run]:
    """Sort each run by key. The runs' memory may be reused."""
    if runs and not isinstance(runs[0].keys, np.ndarray):
        return [_sort_on_device(run) for run in runs]
    threads = _arrays.thread_count(sum(len(run.keys) for run in runs), _arrays.CPU)
    _sort_in_place([run.keys for run in runs if run.weights is None], threads)
    return [run if run.weights is None else _sort_with_weights(*run, threads) for run in runs]


def _sort_on_device(run: Run) -> Run:
    if run.weights is None:  # Unlike `torch.sort`, this moves no indices along with the keys.
        return Run(*torch.unique(run.keys, return_counts=True))
    keys, order = run.keys.sort()
    return Run(keys, run.weights[order])


def _sort_in_place(arrays: list[np.ndarray], threads: int) -> None:
    """NumPy's vectorised sort, on parts that are first partitioned to one per thread."""

    def halve(job: tuple[np.ndarray, int]) -> list[tuple[np.ndarray, int]]:
        part, share = job
        if share == 1:
            return [job]
        cut = len(part) * (share // 2) // share
        part.partition(cut)
        return [(part[:cut], share // 2), (part[cut:], share - share // 2)]

    if threads > 1:
        jobs = [(array, _arrays.thread_count(len(array), _arrays.CPU)) for array in arrays]
        while any(share > 1 for _, share in jobs):
            jobs = [job for halves in map_threads(halve, jobs, threads) for job in halves]
        arrays = sorted((part for part, _ in jobs), key=len, reverse=True)
    map_threads(np.ndarray.sort, arrays, threads)


def _sort_with_weights(keys: np.ndarray, weights: np.ndarray, threads: int) -> Run:
    """Carry each row's position in the low bits of a 64-bit key: several times `argsort`'s pace."""
    bits = len(keys).bit_length()
    tagged = np.empty(len(keys), np.int64)
    out = Run(np.empty_like(keys), np.empty_like(weights))
    blocks = [slice(i, i + _arrays.HOST_BLOCK) for i in range(0, len(keys), _arrays.HOST_BLOCK)]
    roomy = keys.itemsize == 4 and bits <= 32

    def tag(block: slice) -> None:
        high = keys[block].astype(np.int64)
        if not roomy:  # Give up the lowest bits of the score, but keep the label.
            high = _keys.without_labels(high << (64 - 8 * keys.itemsize) >> bits) | (high & 1)
        high <<= bits
        np.bitwise_or(high, np.arange(block.start, block.start + len(high)), out=tagged[block])

    def gather(block: slice) -> None:
        index = tagged[block] & ((1 << bits) - 1)
        out.keys[block] = tagged[block] >> bits if roomy else keys.take(index)
        out.weights[block] = weights.take(index)  # type: ignore[index]

    map_threads(tag, blocks, threads)
    _sort_in_place([tagged], threads)
    map_threads(gather, blocks, threads)
    if roomy:
        return out
    # Only scores that differ in just the bits given up are out of order. Timsort is quick on that.
    order = out.keys.argsort(kind="stable")
    return Run(out.keys.take(order), out.weights.take(order))  # type: ignore[union-attr]


def _has_few_patterns(chunks: Sequence[Samples], dtypes: Dtypes) -> bool:
    return (
        dtypes.scores in (torch.float16, torch.bfloat16)
        and _arrays.on_host(chunks[0].scores.device)
        and sum(chunk.rows for chunk in chunks) >= MIN_PATTERN_COUNT
    )


def _count_patterns(chunks: Sequence[Samples]) -> Samples:
    """16-bit scores need no sort: count how often each bit pattern comes with each label."""
    pieces = [piece for chunk in chunks for piece in chunk.pieces(_arrays.HOST_BLOCK)]
    threads = _arrays.thread_count(sum(chunk.rows for chunk in chunks), _arrays.CPU)

    def count(share: list[Samples]) -> np.ndarray:
        totals = np.zeros((ABSENT + 1) << 16, np.int64)
        for scores, labels, _ in share:
            cells = labels.numpy().astype(np.int32) << 16
            cells |= scores.view(torch.uint16).numpy()
            counts = np.bincount(cells)
            totals[: len(counts)] += counts
        return totals[: ABSENT << 16]

    totals = np.sum(map_threads(count, [pieces[i::threads] for i in range(threads)], threads), 0)
    cells = nonzero(totals > 0)
    return Samples(
        torch.from_numpy(cells.astype(np.uint16)).view(chunks[0].scores.dtype),
        torch.from_numpy((cells >> 16).astype(np.uint8)),
        torch.from_numpy(totals[cells]),
    )
