"""What a metric has seen, as an immutable value.

Merging is associative and commutative in its effect on results, and the empty state is its
identity. Nothing is ever changed in place, so states can be shared between metrics, survive any
error, and hold inference tensors.
"""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import torch
from torch import Tensor

from .._backend import arrays as _arrays
from .._inputs import batch as _inputs
from .._inputs.batch import Batch, Fault
from .._inputs.samples import ABSENT, Samples
from .._kernel import bins as _bins
from .._kernel import counts as _counts
from .._kernel.bins import Bins
from .._kernel.counts import Table
from .._options import Options
from .._state import compact as _compact

MIN_FOLD_BYTES = 16 << 20
MAX_SAMPLES = 2**53  # Up to here, float64 holds every count, so every rate is rounded just once.


class State:
    """Chunks of three tensors each, and the flags of faults that no one has been told of yet."""

    names: ClassVar[tuple[str, ...]]  # of the `columns`
    chunk_type: ClassVar[Any]

    def __init__(
        self, options: Options, chunks: Sequence[Any] = (), faults: Sequence[Tensor] = ()
    ) -> None:
        self.options = options
        self.chunks = chunks
        self.faults = faults  # no tensor, or one with a flag per `Fault`
        self.device = chunks[0][0].device if chunks else faults[0].device if faults else None

    def columns(self) -> tuple[Sequence[Tensor], ...]:
        """The state as torchmetrics holds it: the three columns, then the faults."""
        first, second, third = zip(*self.chunks) if self.chunks else ((), (), ())  # noqa: B905
        return first, second, third, self.faults

    def with_columns(self, columns: Sequence[Sequence[Tensor]]) -> Self:
        chunks = [self.chunk_type(*chunk) for chunk in zip(*columns[:3], strict=True)]
        return type(self)(self.options, chunks, list(columns[3]))

    def without_faults(self) -> Self:
        return type(self)(self.options, self.chunks) if self.faults else self

    def fault_messages(self) -> list[str]:
        flags = self.faults[0].tolist() if self.faults else [False] * len(Fault)
        return [fault.message() for fault, found in zip(Fault, flags, strict=True) if found]

    def to(self, device: torch.device) -> Self:
        if self.device in (None, device):
            return self
        return self.with_columns([[_arrays.move(t, device) for t in c] for c in self.columns()])

    def of_batch(self, batch: Batch) -> Self:
        """The state of this batch alone. It shares no memory with the batch."""
        if not batch.target.numel():
            return type(self)(self.options)
        if _arrays.on_host(batch.target.device):
            return type(self)(self.options, self._chunks_of(_inputs.read(batch, self.options)))
        samples, flags = _inputs.read_without_waiting(batch, self.options)
        return type(self)(self.options, self._chunks_of(samples), () if flags is None else [flags])

    def merge(self, other: Self) -> Self:
        """Both states' samples, on the device of `other`."""
        if other.device is None:
            return self
        own = self if self.device == other.device else self.to(other.device)
        if own.faults and other.faults:
            return own._with(other.chunks, [own.faults[0] | other.faults[0]])
        return own._with(other.chunks, own.faults or other.faults)

    def check_size(self) -> None:
        """Refuse more samples than can be counted exactly. Only merging states gets there."""
        if self._counted() > MAX_SAMPLES:
            raise ValueError(
                f"A state holds at most 2**53 samples, but this one would hold {self._counted()}. "
                "Check that no state is merged more than once."
            )

    def compacted(self) -> Self:
        """The state in its leanest form, for sending."""
        return self

    def table(self, device: torch.device, keep_sorted: bool = False) -> Table:
        """The counts, on the state's device or, if it is empty, on `device`."""
        raise NotImplementedError

    def _chunks_of(self, samples: Samples) -> list[Any]:
        raise NotImplementedError

    def _with(self, chunks: Sequence[Any], faults: Sequence[Tensor]) -> Self:
        raise NotImplementedError

    def _counted(self) -> int:
        raise NotImplementedError


class SampleState(State):
    """Every sample: as it came, or folded into counts where scores repeat."""

    names = ("scores", "labels", "weights", "faults")
    chunk_type = Samples
    _nbytes: int | None = None
    _tidy = 0  # how many chunks the last `join_small` left
    _table: Table | None = None

    def compacted(self) -> Self:
        if not self.chunks:
            return self
        return type(self)(self.options, _compact.fold_repeats(self.chunks), self.faults)

    def table(self, device: torch.device, keep_sorted: bool = False) -> Table:
        table = self._table
        if table is None:
            table = _counts.table_of(self.chunks, self.device or device)
            if keep_sorted and self.chunks:
                self._table = table
        return table

    def _chunks_of(self, samples: Samples) -> list[Samples]:
        scores, labels, weights = samples
        weighted = weights.numel() > 0
        may_be_absent = weighted or self.options.ignore_index is not None
        if may_be_absent and _arrays.on_host(scores.device) and labels.numpy().max() == ABSENT:
            samples = samples.present()
            return [samples] if samples.rows else []
        return [
            Samples(_arrays.copy(scores), labels, _arrays.copy(weights) if weighted else weights)
        ]

    def _with(self, chunks: Sequence[Samples], faults: Sequence[Tensor]) -> Self:
        before = _compact.nbytes(self.chunks) if self._nbytes is None else self._nbytes
        after = before + _compact.nbytes(chunks)
        state = type(self)(self.options, [*self.chunks, *chunks], faults)
        state._nbytes = after
        # Trying only when the size passes a power of two keeps the cost linear.
        if after >= MIN_FOLD_BYTES and after.bit_length() > before.bit_length():
            state = state.compacted()
        state._tidy = min(self._tidy, len(state.chunks))
        if len(state.chunks) >= state._tidy + _compact.FAN_IN:
            state.chunks = _compact.join_small(state.chunks)
            state._tidy = len(state.chunks)
        return state

    def _counted(self) -> int:
        counts = [c.weights for c in self.chunks if c.weights.dtype == torch.int64]
        return sum(int(weights.sum()) for weights in counts)


class BinState(State):
    """The counts at fixed thresholds, in a single chunk."""

    names = ("bin_thresholds", "tp", "fp", "faults")
    chunk_type = Bins

    def table(self, device: torch.device, keep_sorted: bool = False) -> Table:
        if self.chunks:
            return _bins.tabulate(self.chunks[0])
        assert self.options.grid is not None
        zeros = torch.zeros(len(self.options.grid) + 1, dtype=torch.int64, device=device)
        thresholds = self.options.grid.values(torch.float32).to(device)
        return _bins.tabulate(Bins(thresholds, zeros, zeros))

    def _chunks_of(self, samples: Samples) -> list[Bins]:
        assert self.options.grid is not None
        return [_bins.bin_samples(samples, self.options.grid)]

    def _with(self, chunks: Sequence[Bins], faults: Sequence[Tensor]) -> Self:
        assert self.options.grid is not None
        total = _bins.add([*self.chunks, *chunks], self.options.grid)
        return type(self)(self.options, [total], faults)

    def _counted(self) -> int:
        return sum(int(c.tp[-1] + c.fp[-1]) for c in self.chunks if c.tp.dtype == torch.int64)


def empty_state(options: Options) -> State:
    return SampleState(options) if options.grid is None else BinState(options)
