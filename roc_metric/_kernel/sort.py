"""Sorting keys, with their weights if they have any. This is where the time goes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._backend import arrays
from .._backend.arrays import CPU, Array, greatest, least, namespace, nonzero
from .._backend.sums import running_sum
from .._backend.threads import map_blocks, map_threads, thread_count

MAX_DEVICE_SORT = 2**31 - 1  # CUDA's radix sort indexes with int32.


class Run(NamedTuple):
    """Keys in ascending order, with their weights unless those are all 1."""

    keys: Array
    weights: Array | None = None

    def slice(self, start: int, stop: int) -> "Run":
        weights = None if self.weights is None else self.weights[start:stop]
        return Run(self.keys[start:stop], weights)

    def take(self, rows: Array) -> "Run":
        return Run(self.keys.take(rows), None if self.weights is None else self.weights.take(rows))


def too_large(rows: int, device: torch.device) -> bool:
    return rows > MAX_DEVICE_SORT and not arrays.on_host(arrays.counting_device(device))


def check_size(rows: int, device: torch.device) -> None:
    if too_large(rows, device):
        raise ValueError(
            f"One sort on {device} takes at most {MAX_DEVICE_SORT} samples, but got {rows}. Use "
            "compute_on_cpu=True, thresholds=, or BinaryAUROC on more ranks."
        )


def sort(keys: Array, weights: Array | None = None) -> Run:
    """Sort the keys, whose memory may be reused, and their weights along with them."""
    if weights is None:
        return Run(_sort_on_device(keys) if isinstance(keys, Tensor) else _sort_in_place(keys))
    if isinstance(keys, Tensor):
        return _in_order(keys, weights, keys.argsort(stable=True))
    if len(keys) <= arrays.HOST_BLOCK // 32:
        return _in_order(keys, weights, keys.argsort())
    if keys.itemsize == weights.itemsize == 4:
        return _sort_with_weight_bits(keys, weights)
    return _sort_by_position(keys, weights)


def sort_each(keys: np.ndarray, weights: np.ndarray | None) -> Run:
    """Sort each row of 2-d keys on the host, and put the rows end to end."""
    if weights is None:
        keys.sort(axis=1)
        return Run(keys.ravel())
    order = keys.argsort(axis=1)
    order += np.arange(len(keys))[:, None] * keys.shape[1]
    return _in_order(keys.ravel(), weights.ravel(), order.ravel())


def partition(keys: np.ndarray, edges: Sequence[int]) -> list[int]:
    """Move host keys into the ranges between ascending `edges`, and give the ranges' sizes."""
    if not len(edges):
        return [len(keys)]
    middle = len(edges) // 2
    cut = sum(map_blocks(lambda rows: int(np.count_nonzero(keys[rows] < edges[middle])), len(keys)))
    if 0 < cut < len(keys):
        keys.partition(cut)
    return partition(keys[:cut], edges[:middle]) + partition(keys[cut:], edges[middle + 1 :])


def _in_order(keys: Array, weights: Array, order: Array) -> Run:
    return Run(keys.take(order), weights.take(order))


def dense_ranks(values: Array) -> tuple[Array, Array]:
    """The distinct int64 values in ascending order, and each value's place among them."""
    if isinstance(values, Tensor) or len(values) <= arrays.HOST_BLOCK:
        return namespace(values).unique(values, return_inverse=True)
    ordered, positions = _sort_by_position(values, None)
    is_new = ordered[1:] != ordered[:-1]
    ranks = np.empty_like(values)
    ranks[positions] = running_sum(is_new)
    return ordered.take(nonzero(np.append(True, is_new))), ranks


def _sort_on_device(keys: Tensor) -> Tensor:
    """`torch.sort` moves 64-bit indices along with the keys. `torch.unique` sorts keys alone."""
    distinct, counts = torch.unique(keys, return_counts=True)
    # Put each step from key to key where the new key starts, and sum the steps.
    keys.zero_()[:1] = distinct[:1]
    return keys.scatter_(0, counts.cumsum_(0)[:-1], distinct.diff()).cumsum_(0)


def _sort_in_place(keys: np.ndarray) -> np.ndarray:
    """NumPy's vectorised sort, on parts that are first partitioned to one per thread."""
    threads = thread_count(keys.nbytes // 4, CPU)  # A 64-bit key is twice the work.
    if threads == 1:
        keys.sort()
        return keys
    jobs = [(keys, threads)]
    while any(share > 1 for _, share in jobs):
        jobs = [job for halves in map_threads(_halve, jobs, threads) for job in halves]
    map_threads(np.ndarray.sort, sorted((part for part, _ in jobs), key=len)[::-1], threads)
    return keys


def _halve(job: tuple[np.ndarray, int]) -> list[tuple[np.ndarray, int]]:
    """Split an array into its low and its high keys, and give each part half of its threads."""
    array, threads = job
    # Where many keys are equal, `partition` is many times slower than sorting them all.
    probe = np.sort(array[:: len(array) // 509 | 1])
    if threads == 1 or (probe[32:] == probe[:-32]).any():
        return [(array, 1)]
    cut = len(array) * (threads // 2) // threads
    array.partition(cut)
    return [(array[:cut], threads // 2), (array[cut:], threads - threads // 2)]


def _sort_with_weight_bits(keys: np.ndarray, weights: np.ndarray) -> Run:
    """Put each weight's bits below its key, and sort those values: far faster than `argsort`."""
    tagged, ordered = np.empty(len(keys), np.int64), np.empty_like(weights)

    def tag(block: slice) -> None:
        np.left_shift(keys[block], 32, out=tagged[block], dtype=np.int64)
        tagged[block] |= weights[block].view(np.uint32)

    def untag(block: slice) -> None:
        keys[block] = tagged[block] >> 32
        ordered[block].view(np.uint32)[:] = tagged[block]

    map_blocks(tag, len(keys))
    _sort_in_place(tagged)
    map_blocks(untag, len(keys))
    return Run(keys, ordered)


def _sort_by_position(keys: np.ndarray, weights: np.ndarray | None) -> Run:
    """Put each row's position below its key, sort those values, and fetch the weights by position.

    Without weights, the result has the positions in their place. Where a key and a position do not
    fit in 64 bits, the key loses its lowest bits but the label, and `_mend` makes up for that.
    """
    bits, lowest = len(keys).bit_length(), least(keys) & ~1
    dropped = max((greatest(keys) - lowest).bit_length() + bits - 64, 0)
    tagged = np.empty(len(keys), np.uint64)
    ordered = Run(np.empty_like(keys), np.empty_like(keys if weights is None else weights))

    def tag(block: slice) -> None:
        high = np.subtract(keys[block], lowest, dtype=np.int64).view(np.uint64)
        if dropped:
            high = (high >> (dropped + 1) << 1) | (high & 1)
        high <<= bits
        np.bitwise_or(high, np.arange(block.start, block.stop, dtype=np.uint64), out=tagged[block])

    def untag(block: slice) -> None:
        rows = (tagged[block] & ((1 << bits) - 1)).view(np.int64)
        if dropped:
            ordered.keys[block] = keys.take(rows)
        else:
            ordered.keys[block] = (tagged[block] >> bits).view(np.int64) + lowest
        ordered.weights[block] = rows if weights is None else weights.take(rows)  # type: ignore[index]

    map_blocks(tag, len(keys))
    _sort_in_place(tagged)
    map_blocks(untag, len(keys))
    if dropped:
        _mend(ordered, tagged, bits + 1)
    return ordered


def _mend(run: Run, tagged: np.ndarray, bits: int) -> None:
    """Sort again each stretch of keys that lost the bits in which they differ.

    Such keys are equal in `tagged` but for its lowest `bits`, which hold the label and position.
    """
    low = np.uint64((1 << bits) - 1)
    stretches = np.unique(tagged.take(nonzero(run.keys[1:] < run.keys[:-1])) & ~low)
    starts = tagged.searchsorted(stretches)
    sizes = tagged.searchsorted(stretches | low, side="right") - starts
    rows = np.arange(sizes.sum()) + (starts - running_sum(sizes)[:-1]).repeat(sizes)
    run.keys[rows], run.weights[rows] = run.take(rows[run.keys[rows].argsort()])  # type: ignore[index]
