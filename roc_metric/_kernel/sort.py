"""From samples to sorted runs of keys. This is where the time goes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from .._backend import arrays as _arrays
from .._backend.arrays import map_threads, nonzero
from .._inputs.samples import Dtypes, Samples
from .._kernel import keys as _keys
from .._kernel.pack import Run, count_patterns, has_few_patterns, pack

MAX_DEVICE_SORT = 2**31 - 1  # CUDA's radix sort indexes with int32.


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
    if plain and has_few_patterns(plain, dtypes):
        plain, weighted = [], [*weighted, count_patterns(plain)]

    sides: tuple[list[Run], list[Run]] = ([], [])
    for group in filter(None, (plain, weighted)):
        packed = pack(group, dtypes)
        for negative, run in zip(packed, sort_runs(list(packed.values())), strict=True):
            sides[negative].append(run)
    return Sorted(sides, dtypes, device)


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
