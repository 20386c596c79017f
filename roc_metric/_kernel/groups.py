"""A curve for each group, from one sort of keys that have the group above the score."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np
import torch

from .._backend import arrays
from .._backend.arrays import Array, greatest, namespace, to_array
from .._backend.threads import map_threads, thread_count
from .._inputs.samples import Dtypes, Samples
from . import sort
from .counts import Block
from .keys import WIDE, WIDE_BITS
from .numbering import number
from .ordering import pack_samples
from .segments import Segments, Whole, tie_edges
from .sort import Run
from .table import Table, Tables, table_of_runs


def tabulate(samples: Samples, device: torch.device) -> tuple[Tables, Callable[[], np.ndarray]]:
    """The groups' tables by ascending id, and a function that gives those ids."""
    dtypes = Dtypes.of([samples])
    sort.check_size(samples.rows, device)
    samples = samples.to(counting := arrays.counting_device(device))
    if not samples.scores.is_cpu or (samples.rows and greatest(to_array(samples.labels)) > 1):
        samples = samples.present()
    if not samples.rows:
        return Tables([], dtypes, device), lambda: np.empty(0, np.int64)

    ids, lowest, _, distinct = number(to_array(samples.groups), (1 << (63 - WIDE_BITS)) - 1)
    keys, codec, _ = pack_samples([samples], dtypes, roomy=True)
    size, threads = arrays.block_size(counting), thread_count(samples.rows, counting)
    # This makes a `WIDE` key, which has a sign, count from 0 as a ranked one does.
    offset = 1 << (WIDE_BITS - 1) if codec is WIDE else 0

    def add_ids(start: int) -> None:
        above = ids[start : start + size] - lowest
        above <<= WIDE_BITS
        above += offset
        keys[start : start + size] += above

    map_threads(add_ids, range(0, samples.rows, size), threads)
    run = sort.sort(Run(keys, to_array(samples.weights) if samples.weighted else None))

    def part(start: int, stop: int) -> list[Block | Table]:
        own = run.slice(start, stop)
        if stop - start > 2 * size:
            return [table_of_runs([own], codec.decode, dtypes, device)]
        return [Block(own, _segments(own.keys), codec.decode)]

    def group_ids() -> np.ndarray:
        found = run.keys.take(_segments(run.keys).starts) >> WIDE_BITS
        return arrays.download(found + lowest if distinct is None else distinct.take(found))

    parts = [partial(part, *rows) for rows in pairwise(_cuts(run.keys, size))]
    return Tables(parts, dtypes, device, threads), group_ids


def _segments(keys: Array) -> Segments:
    return Segments(tie_edges(keys >> WIDE_BITS, Whole(len(keys))), len(keys))


def _cuts(keys: Array, size: int) -> list[int]:
    """Rows at which groups start, such that more than 2 * `size` rows between two are one group."""
    if len(keys) <= size:
        return [0, len(keys)]
    xp, ids = namespace(keys), keys[size::size] >> WIDE_BITS
    starts, stops = (xp.searchsorted(keys, (ids + i) << WIDE_BITS).tolist() for i in (0, 1))
    long = [stop for start, stop in zip(starts, stops, strict=True) if stop - start > size]
    return sorted({0, *starts, *long, len(keys)})
