"""Dealing samples out so that each rank counts a share, and no rank holds them all.

One curve is dealt by score range, columns by column, and groups by id.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from .._backend import arrays
from .._backend.arrays import Array, namespace, to_array, to_tensor
from .._inputs.samples import ABSENT, Dtypes, Samples, as_one
from .._kernel import sort
from .._kernel.columns import Columns
from .._kernel.keys import NARROW, WIDE, without_labels
from .._kernel.ordering import in_order, pack_samples
from .._kernel.table import Table, table_of, table_of_runs
from .ranks import Ranks
from .transport import exchange

T = TypeVar("T")

PROBES = 256  # values that a rank offers for choosing the ranges
SAMPLED_KEYS = 1 << 15  # Of unsorted keys, about this many are sorted to take those values from.
_CODECS = (*NARROW, WIDE)


class Team(NamedTuple):
    """The consecutive ranks that share one curve. All teams make their collectives together."""

    ranks: Ranks
    members: range

    @property
    def rank(self) -> int:
        return self.ranks.rank - self.members.start

    def share(self, work: Callable[[], T]) -> list[T]:
        return self.ranks.share(work)[self.members.start : self.members.stop]


class _Probes(NamedTuple):
    values: np.ndarray
    rows: float  # that each value stands for


def _probe(field: Tensor, rank: int, world: int, count: int = PROBES) -> _Probes:
    # Each rank starts elsewhere, so that ranks with like values do not all offer the same ones.
    stride = len(field) // count + 1
    values = field[stride * (2 * rank + 1) // (2 * world) :: stride]
    return _Probes(arrays.download(to_array(values)).copy(), stride)


def _splitters(probes: Sequence[_Probes], parts: int) -> np.ndarray:
    """Ascending values that cut the probed rows into equal parts."""
    if not sum(len(probe.values) for probe in probes):
        return np.zeros(parts - 1, np.int64)
    values = np.concatenate([probe.values for probe in probes if len(probe.values)])
    order = values.argsort()
    rows = np.concatenate([np.full(len(p.values), p.rows) for p in probes]).take(order).cumsum()
    return values[order[rows.searchsorted(rows[-1] * np.arange(1, parts) / parts, side="right")]]


def by_key(chunks: Sequence[Samples], dtypes: Dtypes, ranks: Ranks, world: int) -> Table | None:
    """What `by_score` gives for one curve on the host, from sending unsorted keys.

    Each sample is then sorted once, and not twice. That takes keys that mean the same on all ranks,
    no weights and no long ties. Without those, this gives None on every rank.
    """
    own: list[np.ndarray] = []

    def pack_and_probe() -> tuple[int, _Probes] | None:
        if not chunks or any(chunk.weighted for chunk in chunks):
            return None
        keys, codec, some_absent = pack_samples(chunks, dtypes)
        stride = len(keys) // SAMPLED_KEYS | 1
        sampled = to_tensor(np.sort(without_labels(keys[::stride])))
        values, rows = _probe(sampled, ranks.rank, world)
        if some_absent or codec not in _CODECS or (values[1:] == values[:-1]).any():
            return None
        own.append(keys)
        return _CODECS.index(codec), _Probes(values, rows * stride)

    offers = [offer for offer in ranks.share(pack_and_probe, room=16 * PROBES) if offer]
    if len(offers) < world or len({codec for codec, _ in offers}) > 1:
        return None
    edges = _splitters([probes for _, probes in offers], world).tolist()
    sent = ranks.attempt(lambda: sort.partition(own[0], edges), [0] * world)
    received = [sizes[ranks.rank] for sizes in ranks.share(lambda: sent, room=9 * world)]
    keys = ranks.all_to_all(to_tensor(own.pop()), sent, received).numpy()
    decode = _CODECS[offers[0][0]].decode
    table = ranks.attempt(
        lambda: table_of_runs([sort.sort(keys)], decode, dtypes, ranks.device),
        Table([], dtypes, ranks.device),
    )
    return table._replace(peers=ranks)


def by_score(
    curves: Sequence[Callable[[], Sequence[Samples]]], dtypes: Dtypes, ranks: Ranks, world: int
) -> Table:
    """This rank's part of one of the curves. Each curve gives this rank's own samples of it.

    There are at most as many curves as ranks. A team's first rank gets its highest scores.
    """
    teams = [range(world)[members] for members in arrays.even_slices(world, len(curves))]
    own: list[list[Samples]] = []

    def sort_and_probe() -> list[list[_Probes]]:
        own.extend(in_order(curve(), dtypes, ranks.device) for curve in curves)
        count = PROBES // len(curves) + 16
        return [
            [_probe(chunk.scores, ranks.rank, world, count) for chunk in chunks] for chunks in own
        ]

    probes = ranks.share(sort_and_probe, room=16 * PROBES + 600 * len(curves))

    def address() -> list[list[Samples]]:
        parcels = []
        for i, team in enumerate(teams):
            offered = [_Probes(-values, rows) for rank in probes for values, rows in rank[i]]
            longest_tie = max(int(sum(p.rows for p in offered)) // world**2, 2)
            splitters = _splitters(offered, len(team))
            cuts = [_cut(chunk, splitters, longest_tie) for chunk in own.pop(0)]
            parcels += [[c for cut in cuts for c in cut[k]] for k in range(len(team))]
        return parcels

    arrived = exchange(ranks.attempt(address, [[]] * world), ranks)
    table = ranks.attempt(
        lambda: table_of(arrived, ranks.device, dtypes), Table([], dtypes, ranks.device)
    )
    return table._replace(peers=Team(ranks, next(t for t in teams if ranks.rank in t)))


def _cut(chunk: Samples, splitters: np.ndarray, longest_tie: int) -> list[list[Samples]]:
    """Sorted samples in ranges that start at the negated scores `splitters`.

    A tie of more than `longest_tie` rows at a range's start becomes two rows with counts, so that
    it does not all end up on one rank.
    """
    starts, stops = _places(chunk.scores, splitters)
    ranges = []
    for (start, stop), tie_stop in zip(
        pairwise([0, *starts, chunk.rows]), [0, *stops], strict=True
    ):
        counted = min(tie_stop, stop) - start > longest_tie
        pieces = [_two_rows(chunk.slice(start, tie_stop))] if counted else []
        start = tie_stop if counted else start
        ranges.append([*pieces, chunk.slice(start, stop)] if start < stop else pieces)
    return ranges


def _places(descending: Tensor, splitters: np.ndarray) -> list[list[int]]:
    """How many scores are above each negated splitter, and how many at or above it."""
    scores = to_array(descending)
    wanted = arrays.cast(arrays.upload(splitters, scores), scores.dtype)
    if isinstance(scores, np.ndarray):
        rising = scores[::-1]
        return [(len(scores) - rising.searchsorted(-wanted, s)).tolist() for s in ("right", "left")]
    rising = -scores
    return torch.stack(
        [torch.searchsorted(rising, wanted, right=r) for r in (False, True)]
    ).tolist()


def _two_rows(tie: Samples) -> Samples:
    """A row for each label, with its count or weight."""
    classes = torch.arange(2, dtype=torch.uint8, device=tie.labels.device)
    if tie.weighted:
        dtype = torch.float64 if tie.weights.is_floating_point() else torch.int64
        weights = torch.stack([(tie.weights * (tie.labels == k)).sum(dtype=dtype) for k in (0, 1)])
    else:
        positives = tie.labels.count_nonzero()
        weights = torch.stack([tie.rows - positives, positives])
    return Samples.of(tie.scores[:2], classes.masked_fill(weights == 0, ABSENT), weights)


def by_column(
    columns: Callable[[], Columns], count: int, ranks: Ranks, world: int
) -> list[Samples]:
    """All ranks' samples of this rank's consecutive columns, as multilabel samples."""

    def address() -> list[list[Samples]]:
        own = columns()
        return [
            [own.multilabel(band)] if own.rows else [] for band in arrays.even_slices(count, world)
        ]

    return exchange(ranks.attempt(address, [[]] * world), ranks)


def by_group(chunks: Sequence[Samples], ranks: Ranks, world: int) -> list[Samples]:
    """All ranks' samples of this rank's range of group ids."""
    own: list[Samples] = []

    def probe() -> list[_Probes]:
        if chunks:
            own.append(as_one(chunks).to(arrays.counting_device(ranks.device)))
        return [_probe(samples.groups, ranks.rank, world) for samples in own]

    offered = [probe for probes in ranks.share(probe) for probe in probes]

    def address() -> list[list[Samples]]:
        if not own:
            return [[]] * world
        ids: Array = to_array(own[0].groups)
        xp = namespace(ids)
        owners = xp.searchsorted(arrays.upload(_splitters(offered, world), ids), ids, side="right")
        owners = arrays.cast(owners, xp.int16 if world < 2**15 else xp.int32)
        order = owners.argsort(stable=True)
        every = xp.arange(world + 1, dtype=owners.dtype, device=ids.device)
        edges, dealt = xp.searchsorted(owners.take(order), every).tolist(), own.pop().take(order)
        return [
            [dealt.slice(start, stop)] if start < stop else [] for start, stop in pairwise(edges)
        ]

    return exchange(ranks.attempt(address, [[]] * world), ranks)
