"""The two kinds of state: every sample, or the counts at fixed thresholds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import ClassVar, Self

import torch

from .._backend import arrays
from .._backend.arrays import Array
from .._inputs import facts, flags
from .._inputs.samples import ABSENT, Dtypes, Samples, as_one, nothing
from .._kernel import bins
from .._kernel.bins import Bins
from .._kernel.columns import Columns
from .._options import Options
from . import compact
from .state import State

MIN_FOLD_BYTES = 16 << 20


def _softmax_is_open(options: Options) -> bool:
    return options.task == "multiclass" and options.softmax is None


@dataclass(frozen=True, init=False, eq=False, repr=False)
class SampleState(State):
    """Every sample: as it came, or folded into counts where scores repeat."""

    chunk_type = Samples
    chunk_names: ClassVar[tuple[str, ...]] = Samples._fields
    keeps_samples = True

    nbytes: int = 0  # of the loose chunks
    joined: int = 0  # how many loose chunks the last `join_small` left

    def dtypes(self) -> Dtypes:
        return Dtypes.of(self.chunks)

    def size(self) -> float:
        folded = [chunk for chunk in self.chunks if chunk.weights.dtype == torch.int64]
        repeats = sum(int(chunk.weights.sum()) - chunk.rows for chunk in folded)
        return repeats + sum(chunk.labels.numel() for chunk in self.chunks)

    def present_size(self) -> float:
        if self.read_flags() & flags.FOLDED_WEIGHTS:  # Only very many samples are ever folded.
            return math.inf
        return self.size() - int(sum((chunk.labels == ABSENT).sum() for chunk in self.chunks))

    def compacted(self) -> Self:
        folded = compact.fold_repeats(self.loose)
        if folded is self.loose:
            return self
        summed = flags.FOLDED_WEIGHTS * Dtypes.of(folded).weights.is_floating_point
        return self.with_loose(folded).noting(summed)

    def as_one(self, device: torch.device) -> Samples:
        """All samples in one chunk, which has no rows if there are none."""
        chunks, options = self.chunks, self.options
        if not chunks:
            shape = (0, options.columns) if options.columns else (0,)
            classes = options.task == "multiclass"
            labels = torch.empty(
                shape[:1] if classes else shape,
                dtype=torch.int32 if classes else torch.uint8,
                device=device,
            )
            return Samples.of(nothing(device).view(shape), labels)
        return as_one(chunks)

    def with_loose(self, chunks: Sequence[Samples]) -> Self:
        return self.replace(loose=chunks, nbytes=compact.nbytes(chunks), joined=0)

    def _to_chunks(self, samples: Samples) -> tuple[list[Samples], Array | None]:
        if not samples.rows:
            return [], None
        return [samples], facts.of_class_scores(samples) if _softmax_is_open(self.options) else None

    def _extend(self, chunks: Sequence[Samples]) -> Self:
        nbytes = self.nbytes + compact.nbytes(chunks)
        state = self.replace(loose=[*self.loose, *chunks], nbytes=nbytes)
        # Trying only when the size passes a power of two keeps the cost linear.
        if nbytes >= MIN_FOLD_BYTES and nbytes.bit_length() > self.nbytes.bit_length():
            state = state.compacted()
        if len(state.loose) >= state.joined + compact.FAN_IN:
            fewer = compact.join_small(state.loose)
            state = state.replace(loose=fewer, joined=len(fewer))
        return state


class ColumnState(SampleState):
    """Samples with columns. A `ClasswiseWrapper` would take "labels" for its classes' names."""

    chunk_names = ("scores", "target", "weights", "groups")


class BinState(State):
    """The counts at fixed thresholds, in a single chunk."""

    chunk_type = Bins
    chunk_names = ("bin_thresholds", "tp", "fp")
    keeps_samples = False

    def dtypes(self) -> Dtypes:
        return reduce(Dtypes.promote, (Dtypes(c.thresholds.dtype) for c in self.chunks), Dtypes())

    def size(self) -> float:
        return sum(
            (c.tp[..., -1] + c.fp[..., -1]).max().item() for c in self.chunks if c.tp.numel()
        )

    def total(self, device: torch.device) -> Bins:
        grid = self.options.grid
        assert grid is not None
        if not self.chunks:
            return bins.no_bins(grid, self.options.columns, self.home(device))
        return bins.add([chunk.to(self.home(device)) for chunk in self.chunks], grid)

    def _to_chunks(self, samples: Samples) -> tuple[list[Bins], Array | None]:
        options, grid = self.options, self.options.grid
        assert grid is not None
        if not options.columns:
            return [bins.bin_samples(samples, grid)], None
        if not samples.rows:
            return [], None
        if not _softmax_is_open(options):
            return [bins.bin_columns(Columns([samples], bool(options.softmax)), grid)], None

        # Counts cannot be ranked anew. Rows that do not show what they are get binned both ways,
        # and so do all on an accelerator, which cannot look without waiting.
        found, ways = facts.of_class_scores(samples), [False, True]
        if samples.scores.is_cpu:
            if found:
                ways = [True]
            elif facts.sum_to_one(samples):
                found, ways = flags.BINNED_AS_GIVEN, [False]
        each = [bins.bin_columns(Columns([samples], softmax), grid) for softmax in ways]
        return [bins.stacked(*each) if each[1:] else each[0]], found

    def with_loose(self, chunks: Sequence[Bins]) -> Self:
        assert self.options.grid is not None
        return self.replace(loose=[bins.add(chunks, self.options.grid)] if chunks else ())

    def _extend(self, chunks: Sequence[Bins]) -> Self:
        assert self.device is not None
        home = self.home(self.device)
        return self.with_loose([chunk.to(home) for chunk in (*self.loose, *chunks)])

    def home(self, device: torch.device) -> torch.device:
        return arrays.counting_device(device)


def empty_state(options: Options) -> State:
    """A metric by group keeps its samples even with thresholds: it may have millions of groups."""
    if options.grid is not None and not options.by_group:
        return BinState(options)
    return ColumnState(options) if options.columns else SampleState(options)
