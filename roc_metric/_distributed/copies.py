"""Which ranks hold a copy of another's samples, as under tensor parallelism or after a gather.

Ranks are copies if a sampler or a mesh gave them the same shard, and they began it alike. Others
are copies if their samples are equal as multisets, and too varied for that to be chance.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._backend import arrays
from .._backend.arrays import CPU, namespace, to_array
from .._inputs.samples import Samples
from .._state.kinds import BinState
from .._state.state import State
from .ranks import Ranks
from .repeats import Head

MAX_CHANCE = 1e-4  # that any two ranks would draw equal scores, were they independent
_BUCKETS = 1 << 12  # Scores are counted by their hash. A collision only overstates the chance.


def sizes_of(state: State) -> tuple[int, int]:
    """The samples and the nonzero labels, which are equal for copies and quick to count."""
    if isinstance(state, BinState) and state.chunks:
        _, tp, fp = state.total(CPU)
        first, second = (int(t.sum().float().view(torch.int32)) for t in (tp, fp))
        return first, second
    rows, nonzero = 0, []
    for chunk in state.chunks:
        labels = to_array(chunk.labels)
        if _is_folded(chunk):
            rows += int(chunk.weights.sum())
            nonzero.append((to_array(chunk.weights) * (labels != 0)).sum())
        else:
            rows += chunk.rows
            nonzero.append(namespace(labels).count_nonzero(labels))
    return rows, int(sum(nonzero))


def _checksum(state: State) -> int:
    """The sum of the scores' bits, which is equal for copies in any order."""
    total = 0
    for chunk in () if isinstance(state, BinState) else state.chunks:
        half = chunk.scores.dtype in arrays.HALF_FLOATS
        bits = to_array(chunk.scores.view(torch.int16 if half else torch.int32))
        if _is_folded(chunk):
            bits = bits.reshape(chunk.rows, -1) * to_array(chunk.weights)[:, None]
        total += bits.sum(dtype=namespace(bits).int32).item()  # Wrapping around is twice as fast.
    return total % 2**32


def _is_folded(chunk: Samples) -> bool:
    return chunk.weights.dtype == torch.int64


def find_copies(
    state: State, sizes: Sequence[tuple[int, int]], heads: Sequence[list[Head]], ranks: Ranks
) -> set[int]:
    """The ranks that hold the same as an earlier one. It is a collective if any `sizes` agree."""
    heads = [[head for head in own if head.place.live] for own in heads]
    alike = defaultdict(list)
    for rank, own in enumerate(sizes):
        if any(own):
            alike[own].append(rank)
    copies, suspects = set(), []
    for first, second in (pair for group in alike.values() for pair in combinations(group, 2)):
        if second in copies or first in copies:
            continue
        if _have_one_shard(heads[first], heads[second]):
            copies.add(second)
        elif not _were_dealt_apart(heads[first], heads[second]):
            suspects.append((first, second))

    def share(measure: Callable[[State], Any]) -> list[Any]:
        asked = any(ranks.rank in pair for pair in suspects)
        return ranks.share(lambda: measure(state) if asked else None) if suspects else []

    sums = share(_checksum)
    suspects = [(a, b) for a, b in suspects if sums[a] == sums[b]]
    contents, limit = share(_contents), MAX_CHANCE / max(math.comb(len(sizes), 2), 1)
    return copies | {
        b for a, b in suspects if contents[a][0] == contents[b][0] and contents[a][1] < limit
    }


def _have_one_shard(first: list[Head], second: list[Head]) -> bool:
    """Whether they got one shard and began it alike. Under sequence parallelism they do not."""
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
            fields = piece._replace(weights=piece.weights[:0]) if _is_folded(piece) else piece
            digest += int(_hash([c for c in fields if c.numel()]) @ times.view(np.uint64))
            buckets = (_hash([piece.scores]) % np.uint64(_BUCKETS)).view(np.int64)
            cells += np.bincount(buckets, times, _BUCKETS)
    return digest % 2**64, _chance(cells)


def _hash(fields: Sequence[Tensor]) -> np.ndarray:
    """A uint64 for each row of these fields."""
    total = np.zeros(len(fields[0]), np.uint64)
    for field in fields:
        values = to_array(field.cpu()).reshape(len(field), -1)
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
