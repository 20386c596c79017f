"""A curve for each group, from one sort of keys that have the group above the score."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, pairwise

import numpy as np
import torch

from .._backend import arrays
from .._backend.arrays import Array, greatest, least, namespace, to_array
from .._backend.threads import map_threads, thread_count
from .._inputs.samples import ABSENT, Dtypes, Samples, as_one
from . import sort
from .counts import Block
from .keys import WIDE, WIDE_BITS
from .numbering import number
from .ordering import pack_samples
from .segments import Segments, Whole, tie_edges
from .table import Table, Tables, table_of_runs

MAX_SPAN = (1 << (63 - WIDE_BITS)) - 1  # of the ids that fit in a key


def tabulate(
    chunks: Sequence[Samples], device: torch.device
) -> tuple[Tables, Callable[[], np.ndarray]]:
    """The groups' tables by ascending id, and a function that gives those ids."""
    dtypes, counting = Dtypes.of(chunks), arrays.counting_device(device)
    sort.check_size(sum(chunk.rows for chunk in chunks), device)
    if chunks and not (arrays.on_host(device) and all(map(_is_plain, chunks))):
        chunks = [as_one(chunks).to(counting).present()]
    rows = sum(chunk.rows for chunk in chunks)
    if not rows:
        return Tables([], dtypes, device), lambda: np.empty(0, np.int64)

    ids, lowest, distinct = _small_ids([to_array(chunk.groups) for chunk in chunks])
    keys, codec, _ = pack_samples(chunks, dtypes, roomy=True)
    size, threads = arrays.block_size(counting), thread_count(rows, counting)
    # A `WIDE` key may be negative, and would then borrow from the id above it.
    offset = 1 << (WIDE_BITS - 1) if codec is WIDE else 0
    pieces = [own[rows] for own in ids for rows in arrays.slices(len(own), size)]
    edges = list(accumulate(map(len, pieces), initial=0))

    def add_ids(i: int) -> None:
        above = pieces[i] - lowest
        above <<= WIDE_BITS
        above += offset
        keys[edges[i] : edges[i + 1]] += above

    map_threads(add_ids, range(len(pieces)), threads)
    run = sort.sort(keys, to_array(chunks[0].weights) if chunks[0].weighted else None)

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


def _is_plain(chunk: Samples) -> bool:
    """Whether host samples can be packed where they lie: all present, and without weights."""
    return chunk.rows > 0 and not chunk.weighted and greatest(to_array(chunk.labels)) != ABSENT


def _small_ids(chunks: list[Array]) -> tuple[list[Array], int, Array | None]:
    """Ids that fit in a key once the lowest is taken off, and the given ones if they differ."""
    if len(chunks) > 1:
        lowest = min(map(least, chunks))
        if max(map(greatest, chunks)) - lowest < MAX_SPAN:
            return chunks, lowest, None
        chunks = [np.concatenate(chunks)]
    ids, lowest, _, distinct = number(chunks[0], MAX_SPAN)
    return [ids], lowest, distinct


def _segments(keys: Array) -> Segments:
    return Segments(tie_edges(keys >> WIDE_BITS, Whole(len(keys))), len(keys))


def _cuts(keys: Array, size: int) -> list[int]:
    """Cut the rows between groups, about every `size` rows. A larger one gets a part to itself."""
    if len(keys) <= size:
        return [0, len(keys)]
    xp, ids = namespace(keys), keys[size::size] >> WIDE_BITS
    starts, stops = (xp.searchsorted(keys, (ids + i) << WIDE_BITS).tolist() for i in (0, 1))
    long = [stop for start, stop in zip(starts, stops, strict=True) if stop - start > size]
    return sorted({0, *starts, *long, len(keys)})
