"""The two ends of a pass over a distributed loader, from which its repeats are found later.

A loader evens out the ranks by dealing its first samples out once more. So each repeat lies in the
*tail* of one shard, which is its last batch, and has a *twin* in the *head* of some shard.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from .._backend.arrays import CPU
from .._inputs.samples import Samples

HIDDEN = -1  # the size of a data set whose loader does not show how it deals


class Deal(NamedTuple):
    """How a loader deals a data set out: in turn, `block` samples to each shard."""

    size: int  # of the data set; HIDDEN; or 0 if the loader does not deal it out
    shards: int
    shard: int  # Ranks that replicate a model have the same one.
    samples: int = 0  # that this shard gets, with its repeats
    block: int = 1

    @property
    def may_pad(self) -> bool:
        """Whether any shard may get a repeat."""
        return self.size == HIDDEN or self.size % (self.shards * self.block) > 0

    def twins(self) -> list[tuple[int, int]]:
        """For each of this shard's repeats, the shard that has its twin, and the index there."""
        size, shards, shard, samples, block = self
        last = range(max(samples - block, 0), samples)
        dealt = ((i // block * shards + shard) * block + i % block for i in last)
        return [divmod(position % size, block) for position in dealt if position >= size]


class Place(NamedTuple):
    """Where in a pass an update was made."""

    deal: Deal
    token: int  # tells this pass from all others
    is_tail: bool
    width: int  # the rows that each sample became, or 0 if that is not known
    filtered: bool  # whether the update may lack some of its batch's samples
    training: bool  # whether the model changed during the pass
    kept: int = 0  # how many rows of a head to keep
    origin: int = 0  # of the part of the state in which a tail counts, if it is kept apart
    live: bool = True  # False once it has been through a checkpoint


class Edge(NamedTuple):
    """A copy of the rows of an update at either end of a pass, kept only for comparing."""

    place: Place
    samples: Samples  # in their order, and with the absent ones


def join_edges(earlier: tuple[Edge, ...], later: tuple[Edge, ...]) -> tuple[Edge, ...]:
    """Both in order. If a pass's length is unknown, each new tail replaces the one before."""
    moved_on = {place.token for place, _ in later if place.is_tail and not place.origin}
    return (*(e for e in earlier if not (e.place.is_tail and e.place.token in moved_on)), *later)


def to_tensors(edges: Sequence[Edge]) -> Iterator[Tensor]:
    for place, samples in edges:
        yield torch.tensor([*place.deal, *place[1:]], dtype=torch.int64, device=CPU)
        yield from samples


def from_tensors(tensors: Sequence[Tensor]) -> Iterator[Edge]:
    step, split = 1 + len(Samples._fields), len(Deal._fields)
    for start in range(0, len(tensors), step):
        numbers = tensors[start].tolist()
        place = Place(Deal(*numbers[:split]), *numbers[split:])
        yield Edge(place, Samples(*tensors[start + 1 : start + step]))
