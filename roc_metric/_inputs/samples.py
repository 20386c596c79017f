"""The clean form of a batch, which the state stores and the kernel reads."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from .._backend.arrays import empty, join, nonzero, to_array, to_tensor

ABSENT = 2  # The label of a sample that does not count. Removing it would make a device wait.


class Samples(NamedTuple):
    """Flat, contiguous tensors on one device."""

    scores: Tensor  # any float dtype
    labels: Tensor  # uint8: 0, 1 or ABSENT
    weights: Tensor  # empty for all 1; float for the user's weights; int64 for repeat counts

    @property
    def rows(self) -> int:
        return self.scores.numel()

    @property
    def weighted(self) -> bool:
        return self.weights.numel() > 0

    def to(self, device: torch.device) -> "Samples":
        return Samples(*(column.to(device) for column in self))

    def pieces(self, size: int) -> list["Samples"]:
        """Consecutive views of at most `size` rows."""
        if self.rows <= size:
            return [self]
        starts = range(0, self.rows, size)
        return [Samples(*(column[i : i + size] for column in self)) for i in starts]

    def present(self) -> "Samples":
        """A copy without the absent rows."""
        keep = to_tensor(nonzero(to_array(self.labels) != ABSENT))
        return Samples(*(_take(column, keep) if column.numel() else column for column in self))


@functools.cache
def no_weights(device: torch.device) -> Tensor:
    return torch.empty(0, dtype=torch.float32, device=device)


def _take(column: Tensor, index: Tensor) -> Tensor:
    return torch.index_select(column, 0, index, out=empty(len(index), column.dtype, column.device))


def concatenate(chunks: Sequence[Samples]) -> Samples:
    """One chunk from several that have the same dtypes."""
    scores, labels, weights = zip(*chunks, strict=True)
    return Samples(join(scores), join(labels), join(weights) if chunks[0].weighted else weights[0])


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
