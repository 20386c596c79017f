"""The clean form of a batch, which the state stores and the kernel reads."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._backend import arrays
from .._backend.arrays import Array, join, nonzero, take_rows, to_array

ABSENT = 2  # The label of a sample that does not count. Removing it would make a device wait.
NO_CLASS = -1  # The same, where a label is a class's index.


class Samples(NamedTuple):
    """Contiguous tensors on one device, with a row for each sample."""

    scores: Tensor  # any float dtype; (N,), or (N, C) with a column for each class or label
    labels: Tensor  # uint8 0, 1 or ABSENT for each score; or int32 (N,), the class or NO_CLASS
    weights: Tensor  # shaped like `labels`, or empty for all 1; float, or int64 for repeat counts
    groups: Tensor  # int64 (N,), or empty

    @classmethod
    def of(
        cls,
        scores: Tensor,
        labels: Tensor,
        weights: Tensor | None = None,
        groups: Tensor | None = None,
    ) -> "Samples":
        unused = nothing(scores.device)
        return cls(
            scores,
            labels,
            unused if weights is None else weights,
            unused if groups is None else groups,
        )

    @property
    def rows(self) -> int:
        return self.scores.shape[0]

    @property
    def weighted(self) -> bool:
        return self.weights.numel() > 0

    @property
    def grouped(self) -> bool:
        return self.groups.numel() > 0

    def to(self, device: torch.device) -> "Samples":
        return Samples(*(field.to(device) for field in self))

    def pieces(self, size: int) -> list["Samples"]:
        """Consecutive views of at most `size` rows."""
        if self.rows <= size:
            return [self]
        return [self.slice(rows.start, rows.stop) for rows in arrays.slices(self.rows, size)]

    def slice(self, start: int, stop: int) -> "Samples":
        return Samples(*(field[start:stop] if field.numel() else field for field in self))

    def copy(self) -> "Samples":
        return Samples(*(arrays.copy(field) if field.numel() else field for field in self))

    def take(self, rows: Array) -> "Samples":
        return Samples(*(take_rows(c, rows) if c.numel() else c for c in self))

    def present(self) -> "Samples":
        """A copy without the absent rows, where a row has one label."""
        return self.take(nonzero(to_array(self.labels) != absent_label(self.labels)))


def absent_label(labels: Tensor) -> int:
    return ABSENT if labels.dtype == torch.uint8 else NO_CLASS


@functools.cache
def nothing(device: torch.device) -> Tensor:
    """What stands for a field that is not in use."""
    return torch.empty(0, dtype=torch.float32, device=device)


def concatenate(chunks: Sequence[Samples]) -> Samples:
    """A fresh chunk from several that are `alike`."""
    fields = zip(*([chunk for chunk in chunks if chunk[0].numel()] or chunks[:1]), strict=True)
    return Samples(*(join(c) if c[0].numel() else c[0] for c in fields))


def alike(chunks: Sequence[Samples]) -> list[list[Samples]]:
    """The chunks in sets that use the same fields, with the same dtypes."""
    sets: dict[Any, list[Samples]] = defaultdict(list)
    for chunk in chunks:
        sets[tuple([field.numel() and field.dtype for field in chunk])].append(chunk)
    return list(sets.values())


def as_one(chunks: Sequence[Samples]) -> Samples:
    """One chunk from any. Dtypes are promoted, and rows without weights get weight 1."""
    if len(chunks) == 1:
        return chunks[0]
    sets = [concatenate(chunks) for chunks in alike(chunks)]
    if len(sets) == 1:
        return sets[0]
    dtypes, weighted = Dtypes.of(sets), any(chunk.weighted for chunk in sets)
    if dtypes.weights.is_floating_point:
        dtypes = dtypes._replace(weights=arrays.widest_float(sets[0].scores.device))

    def promote(chunk: Samples) -> Samples:
        if weighted:
            weights = chunk.weights if chunk.weighted else torch.ones_like(chunk.labels)
            chunk = chunk._replace(weights=weights.to(dtypes.weights))
        return chunk._replace(scores=chunk.scores.to(dtypes.scores))

    return concatenate([promote(chunk) for chunk in sets])


class Dtypes(NamedTuple):
    """The narrowest dtypes that hold several chunks without loss."""

    scores: torch.dtype | None = None  # None where there are no samples
    weights: torch.dtype = torch.int64

    @classmethod
    def of(cls, chunks: Sequence[Samples]) -> "Dtypes":
        scores, weights = None, torch.int64
        for chunk in chunks:
            dtype = chunk.scores.dtype
            scores = dtype if scores is None else torch.promote_types(scores, dtype)
            if chunk.weighted and chunk.weights.is_floating_point():
                weights = torch.float64
        return cls(scores, weights)

    def promote(self, other: "Dtypes") -> "Dtypes":
        if self.scores is None or other.scores is None:
            return other if self.scores is None else self
        return Dtypes(
            torch.promote_types(self.scores, other.scores),
            torch.promote_types(self.weights, other.weights),
        )
