"""The two kinds of state: every sample, or the counts at fixed thresholds."""

import math
from collections.abc import Sequence
from typing import ClassVar, Self

import torch

from .._backend import arrays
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


class SampleState(State):
    """Every sample: as it came, or folded into counts where scores repeat."""

    chunk_type = Samples
    chunk_names: ClassVar[tuple[str, ...]] = Samples._fields
    _keeps_samples = True
    _nbytes: int | None = None
    _tidy = 0  # how many chunks the last `join_small` left

    def size(self) -> float:
        folded = [chunk for chunk in self.chunks if chunk.weights.dtype == torch.int64]
        repeats = sum(int(chunk.weights.sum()) - chunk.rows for chunk in folded)
        return repeats + sum(chunk.labels.numel() for chunk in self.chunks)

    def present_size(self) -> float:
        if self.read_flags() & flags.FOLDED_WEIGHTS:  # Only very many samples are ever folded.
            return math.inf
        return self.size() - int(sum((chunk.labels == ABSENT).sum() for chunk in self.chunks))

    def compacted(self) -> Self:
        return self._folded() if self.own_chunks else self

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

    def _folded(self) -> Self:
        folded = compact.fold_repeats(self._chunks)
        if folded is self._chunks:
            return self
        summed = flags.FOLDED_WEIGHTS * Dtypes.of(folded).weights.is_floating_point
        return self._with(_chunks=folded, _nbytes=None, _tidy=0, flags=self.flags | summed)

    def _noting_scores(self, samples: Samples) -> Self:
        return (
            self._note(facts.of_class_scores(samples)) if _softmax_is_open(self.options) else self
        )

    def _absorb(self, samples: Samples) -> Self:
        return self._noting_scores(samples)._extend([samples]) if samples.rows else self

    def _borrow(self, samples: Samples) -> Self:
        self._chunks = [samples] if samples.rows else []
        return self._noting_scores(samples) if self.options.columns and samples.rows else self

    def _extend(self, chunks: Sequence[Samples]) -> Self:
        before = compact.nbytes(self._chunks) if self._nbytes is None else self._nbytes
        after = before + compact.nbytes(chunks)
        state = self._with(_chunks=[*self._chunks, *chunks], _nbytes=after)
        # Trying only when the size passes a power of two keeps the cost linear.
        if after >= MIN_FOLD_BYTES and after.bit_length() > before.bit_length():
            state = state._folded()
        if len(state._chunks) >= state._tidy + compact.FAN_IN:
            state._chunks = compact.join_small(state._chunks)
            state._tidy = len(state._chunks)
        return state

    def _replace_chunks(self, chunks: Sequence[Samples]) -> Self:
        return self.settled()._with(_chunks=chunks, _nbytes=None, _tidy=0)

    def _have_groups(self, chunks: Sequence[Samples]) -> bool | None:
        return chunks[0].grouped if chunks else None


class ColumnState(SampleState):
    """Samples with columns. A `ClasswiseWrapper` would take "labels" for its classes' names."""

    chunk_names = ("scores", "target", "weights", "groups")


class BinState(State):
    """The counts at fixed thresholds, in a single chunk."""

    chunk_type = Bins
    chunk_names = ("bin_thresholds", "tp", "fp")
    _keeps_samples = False

    def size(self) -> float:
        return sum(
            (c.tp[..., -1] + c.fp[..., -1]).max().item() for c in self.chunks if c.tp.numel()
        )

    def total(self, device: torch.device) -> Bins:
        grid = self.options.grid
        assert grid is not None
        if not self.chunks:
            return bins.no_bins(grid, self.options.columns, self._home(device))
        return bins.add([chunk.to(self._home(device)) for chunk in self.chunks], grid)

    def _absorb(self, samples: Samples) -> Self:
        options, grid = self.options, self.options.grid
        assert grid is not None
        if not options.columns:
            return self._extend([bins.bin_samples(samples, grid)])
        if not samples.rows:
            return self
        if not _softmax_is_open(options):
            return self._extend([bins.bin_columns(Columns([samples], bool(options.softmax)), grid)])

        # Counts cannot be ranked anew. Rows that do not show what they are get binned both ways,
        # and so do all on an accelerator, which cannot look without waiting.
        found, ways = facts.of_class_scores(samples), [False, True]
        if samples.scores.is_cpu:
            if found:
                ways = [True]
            elif facts.sum_to_one(samples):
                found, ways = flags.BINNED_AS_GIVEN, [False]
        each = [bins.bin_columns(Columns([samples], softmax), grid) for softmax in ways]
        return self._note(found)._extend([bins.stacked(*each) if each[1:] else each[0]])

    def _extend(self, chunks: Sequence[Bins]) -> Self:
        if not chunks:
            return self
        assert self.options.grid is not None
        assert self.device is not None
        all_chunks = [chunk.to(self._home(self.device)) for chunk in (*self._chunks, *chunks)]
        return self._with(_chunks=[bins.add(all_chunks, self.options.grid)])

    def _check_grouped(self, grouped: bool | None) -> None:
        """Bins keep no groups."""

    def _home(self, device: torch.device) -> torch.device:
        return arrays.counting_device(device)


def empty_state(options: Options) -> State:
    """A metric by group keeps its samples even with thresholds: it may have millions of groups."""
    if options.grid is not None and not options.by_group:
        return BinState(options)
    return ColumnState(options) if options.columns else SampleState(options)
