"""Which ranks hold a copy of another's samples, as under tensor parallelism or after a gather.

Ranks are copies if a sampler or a mesh gave them the same shard, and they began it alike. Others
are copies if their samples are equal as multisets, and too varied for that to be chance.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._backend import arrays
from .._backend.arrays import CPU, Array, to_array
from .._inputs.samples import Samples
from .._state.kinds import BinState
from .._state.state import State
from .ranks import Ranks
from .repeats import Head

MAX_CHANCE = 1e-4  # that any two ranks would draw equal scores, were they independent
_BUCKETS = 1 << 12  # Scores are counted in these. Joining some can only overstate the chance.


class Sums(NamedTuple):
    """Sums over some samples, which are quick to take, and equal for copies in any order."""

    rows: int
    labels: int
    scores: int


def sums_of(state: State) -> Sums:
    if isinstance(state, BinState) and state.chunks:
        _, tp, fp = state.total(CPU)
        return Sums(
            *(int(t.sum().float().view(torch.int32)) for t in (fp[..., -1], tp[..., -1], tp))
        )
    rows, sums = 0, []
    for chunk in state.chunks:
        half = chunk.scores.dtype in arrays.HALF_FLOATS
        bits = chunk.scores.view(torch.int16 if half else torch.int32).view(chunk.rows, -1)
        if _is_folded(chunk):
            times = chunk.weights
            sums.append([_sum(column) for column in (times, chunk.labels * times, bits.T * times)])
        else:
            rows += chunk.rows
            sums.append([_sum(chunk.labels[:0]), _sum(chunk.labels), _sum(bits)])
    found = arrays.numbers(*(value for row in sums for value in row)) if sums else []
    return Sums(*((sum(found[i::3]) + rows * (i == 0)) % 2**32 for i in range(3)))


def _sum(tensor: Tensor) -> Array:
    """It wraps around, which is twice as fast as a wider sum."""
    return tensor.numpy().sum(dtype=np.int32) if tensor.is_cpu else tensor.sum(dtype=torch.int32)


def _is_folded(chunk: Samples) -> bool:
    return chunk.weights.dtype == torch.int64


def find_copies(
    state: State, sums: Sequence[Sums], heads: Sequence[list[Head]], ranks: Ranks
) -> set[int]:
    """The ranks that hold the same as an earlier one. It is a collective if any `sums` agree."""
    heads = [[head for head in own if head.place.live] for own in heads]
    alike = defaultdict(list)
    for rank, own in enumerate(sums):
        if any(own):
            alike[own.rows, own.labels].append(rank)
    copies, suspects = set(), []
    for first, second in (pair for group in alike.values() for pair in combinations(group, 2)):
        if second in copies or first in copies:
            continue
        if _have_one_shard(heads[first], heads[second]):
            copies.add(second)
        elif sums[first] == sums[second] and not _were_dealt_apart(heads[first], heads[second]):
            suspects.append((first, second))
    if suspects:
        asked = any(ranks.rank in pair for pair in suspects)
        contents = ranks.share(lambda: _contents(state) if asked else (0, 1.0))
        limit = MAX_CHANCE / math.comb(len(sums), 2)
        copies |= {
            b for a, b in suspects if contents[a][0] == contents[b][0] and contents[a][1] < limit
        }
    return copies


def _have_one_shard(first: list[Head], second: list[Head]) -> bool:
    """Under sequence parallelism, ranks have one shard, but each has other parts of its samples."""
    return 0 < len(first) == len(second) and all(
        a.key == b.key and a.rows.equals(b.rows) for a, b in zip(first, second, strict=True)
    )


def _were_dealt_apart(first: list[Head], second: list[Head]) -> bool:
    """Whether a sampler gave them different shards, and the updates were not gathered from all."""
    return any(
        a.deal.size > 0 and a.deal.shard != b.deal.shard and a.width % a.deal.shards
        for (a, *_), (b, *_) in zip(first, second, strict=False)
    )


def _contents(state: State) -> tuple[int, float]:
    """A hash of the samples as a multiset, and the chance that as many draws have these scores."""
    if isinstance(state, BinState):
        _, tp, fp = state.total(CPU)
        digest = _hash([torch.cat([tp, fp]).float().view(1, -1)]).item()
        cells = np.diff(torch.atleast_2d(tp + fp)[0].cpu().numpy(), prepend=0)
        return digest, _chance(cells > 0 if cells.dtype.kind == "f" else cells)
    digest, cells = 0, np.zeros(_BUCKETS)
    for chunk in state.chunks:
        for piece in chunk.to(CPU).pieces(max(arrays.HOST_BLOCK // chunk.scores[0].numel(), 1)):
            if piece.labels.ndim == 1 and not (piece := piece.present()).rows:
                continue
            times = piece.weights.numpy() if _is_folded(piece) else np.ones(piece.rows, np.int64)
            columns = piece._replace(weights=piece.weights[:0]) if _is_folded(piece) else piece
            digest += int(_hash([c for c in columns if c.numel()]) @ times.view(np.uint64))
            buckets = (_hash([piece.scores]) % np.uint64(_BUCKETS)).view(np.int64)
            cells += np.bincount(buckets, times, _BUCKETS)
    return digest % 2**64, _chance(cells)


def _hash(columns: Sequence[Tensor]) -> np.ndarray:
    """A uint64 for each row of these columns."""
    total = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        values = to_array(column.cpu()).reshape(len(column), -1)
        bits = values.view(f"u{values.itemsize}").astype(np.uint64)
        bits += total[:, None] + _mix(np.arange(1, bits.shape[1] + 1, dtype=np.uint64))
        total = _mix(bits).sum(1)
    return total


def _mix(bits: np.ndarray) -> np.ndarray:
    for _ in range(2):
        bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return bits ^ (bits >> np.uint64(32))


def _chance(cells: np.ndarray) -> float:
    """The multinomial probability of these counts, at the rates that make them most likely."""

    def weight(count: float) -> float:
        return math.lgamma(count + 1) - count * math.log(max(count, 1))

    counts = cells[cells > 0].tolist()
    return math.exp(weight(sum(counts)) - sum(map(weight, counts)))
