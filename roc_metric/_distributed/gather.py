"""Bringing the ranks' states together: whole on every rank, or one score range on each."""

from collections.abc import Sequence
from functools import reduce
from itertools import accumulate, product
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._backend import arrays as _arrays
from .._backend.arrays import to_array
from .._distributed.ranks import Ranks
from .._inputs.samples import Dtypes
from .._kernel import counts as _counts
from .._kernel import keys as _keys
from .._kernel import runs as _runs
from .._kernel import sort as _sort
from .._kernel.counts import Table
from .._kernel.pack import Run
from .._kernel.sort import Sorted
from .._state.state import State

PROBES = 256  # keys that an average rank offers for choosing the ranges

Edge = tuple[bool, int]  # a side and a key: these sort from high scores to low


class _Header(NamedTuple):
    request: str
    faults: list[str]
    device_type: str | None


def agree(state: State, request: str, ranks: Ranks) -> list[tuple[int, str]]:
    """Check that all ranks want the same thing, and return each pending fault with its rank."""
    device_type = None if state.device is None else state.device.type
    headers = ranks.share(lambda: _Header(request, state.fault_messages(), device_type))
    for rank, header in enumerate(headers):
        if header.request != headers[0].request:
            raise ValueError(
                f"The ranks' options or calls differ: rank 0 has {headers[0].request}, but rank "
                f"{rank} has {header.request}. Build the metric alike on every rank, and make "
                "the same calls in the same order."
            )
    ranks.prefer({header.device_type for header in headers if header.device_type})
    return [(rank, fault) for rank, header in enumerate(headers) for fault in header.faults]


def gather(state: State, ranks: Ranks) -> State:
    """The state of all ranks' samples. Each tensor travels as bytes and keeps its dtype."""
    parts: list[Tensor] = []

    def describe() -> list[tuple[torch.dtype, int]]:
        tensors = [tensor for chunk in state.compacted().chunks for tensor in chunk]
        filled = [tensor.view(torch.uint8) for tensor in tensors if tensor.numel()]
        parts.append(_arrays.join(filled) if filled else torch.empty(0, dtype=torch.uint8))
        return [(tensor.dtype, tensor.nbytes) for tensor in tensors]

    layouts = ranks.share(describe)
    gathered = ranks.gather(parts.pop(), ranks.device)
    chunks = []
    for layout in layouts:
        pieces = gathered.pop(0).split_with_sizes([size for _, size in layout])
        tensors = [
            _arrays.copy(piece).view(dtype) if size else piece.new_empty(0, dtype=dtype)
            for piece, (dtype, size) in zip(pieces, layout, strict=True)
        ]
        chunks += [state.chunk_type(*tensors[i : i + 3]) for i in range(0, len(tensors), 3)]
    return type(state)(state.options).merge(type(state)(state.options, chunks))


def shard(state: State, ranks: Ranks) -> Table:
    """The table of this rank's score range, over all ranks' samples. Rank 0 has the highest."""
    summaries = ranks.share(lambda: (Dtypes.of(state.chunks), sum(c.rows for c in state.chunks)))
    dtypes = reduce(Dtypes.promote, (dtypes for dtypes, _ in summaries))
    world = len(summaries)
    local: list[Sorted] = []

    def sort_own() -> int:
        local.append(_sort.sort(state.chunks, dtypes, ranks.device))
        return local[0].rows

    stride = max(sum(ranks.share(sort_own)) // (world * PROBES), 1)
    # Staggered probes fall between one another where the ranks' scores are alike.
    offset = stride * (2 * ranks.rank + 1) // (2 * world)
    edges = _even_edges(ranks.share(lambda: _probes(local[0], offset, stride)), world)
    outgoing = _address(local.pop(), edges, world, longest_tie=max(stride // world, 2))
    return _deliver(outgoing, dtypes, ranks)


def _probes(samples: Sorted, offset: int, stride: int) -> list[np.ndarray]:
    """Every `stride`-th key of each side."""
    return [
        np.array([key for run in runs for key in run.keys[offset::stride].tolist()], np.int64)
        for runs in samples.sides
    ]


def _even_edges(probes: Sequence[list[np.ndarray]], world: int) -> list[Edge]:
    """Where ranks 1, 2, ... start, so that each gets the same share of the probes."""
    high, low = (np.sort(np.concatenate(side)) for side in zip(*probes, strict=True))
    total = len(high) + len(low)
    positions = [total * rank // world for rank in range(1, world)] if total else []
    return [
        (False, int(high[i])) if i < len(high) else (True, int(low[i - len(high)]))
        for i in positions
    ]


def _address(
    samples: Sorted, edges: list[Edge], world: int, longest_tie: int
) -> list[list[list[Run]]]:
    """The pieces that go to each rank, in four parcels: each side's plain and weighted rows."""
    parcels = []
    for negative, runs in zip(_keys.SIDES, samples.sides, strict=True):
        ranges = _runs.cut(runs, [key for side, key in edges if side == negative], longest_tie)
        before: list[list[Run]] = [[]] * sum(side < negative for side, _ in edges)
        ranges = [*before, *ranges] + [[]] * (world - len(before) - len(ranges))
        for weighted in (False, True):
            parcels.append(
                [
                    [run for run in pieces if (run.weights is not None) == weighted]
                    for pieces in ranges
                ]
            )
    return parcels


def _deliver(parcels: list[list[list[Run]]], dtypes: Dtypes, ranks: Ranks) -> Table:
    """Exchange the parcels, letting go of each once it is sent, and sort what arrives."""
    device = _arrays.counting_device(ranks.device)
    sent = [[sum(len(run.keys) for run in pieces) for pieces in parcel] for parcel in parcels]
    each = [len(parcels)] * len(sent[0])
    sizes = ranks.all_to_all(torch.tensor(sent, device=device).T.ravel(), each, each)
    received = sizes.view(len(each), -1).T.tolist()

    def check_room() -> list[bool]:
        _sort.check_size(sum(map(sum, received)), ranks.device)
        return [any(counts) for counts in sent]

    in_use = [any(flags) for flags in zip(*ranks.share(check_room), strict=True)]
    sides: tuple[list[Run], list[Run]] = ([], [])
    for i, (negative, weighted) in enumerate(product(_keys.SIDES, (False, True))):
        if in_use[i]:
            columns = [_keys.key_dtype(dtypes.scores), dtypes.weights][: 1 + weighted]
            data = _contents(parcels[i], columns, device)
            data = [ranks.all_to_all(column, sent[i], received[i]) for column in data]
            if any(received[i]):
                sides[negative].append(Run(*map(to_array, data)))

    def sort_arrivals() -> None:
        for runs in sides:
            runs[:] = _sort.sort_runs(runs)

    ranks.share(sort_arrivals)
    return _counts.tabulate(Sorted(sides, dtypes, ranks.device))


def _contents(
    parcel: list[list[Run]], dtypes: list[torch.dtype], device: torch.device
) -> list[Tensor]:
    """Empty a parcel into one tensor per column."""
    runs = [run for pieces in parcel for run in pieces]
    parcel.clear()
    starts = list(accumulate((len(run.keys) for run in runs), initial=0))
    columns = [_arrays.empty(starts[-1], dtype, device) for dtype in dtypes]
    whole = Run(*map(to_array, columns))
    for start, run in zip(starts, runs, strict=False):
        whole.write(start, run)
    return columns
