"""What a metric has seen, as an immutable value.

Merging is associative and commutative in its effect on results, and the empty state is its
identity. No tensor is ever changed, so states can be shared between metrics, survive any error, and
hold inference tensors.

Small batches are only copied at first. They are *pending* until many have come, and are then
joined, and on an accelerator checked, in one go.
"""

import secrets
from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np
import torch
from torch import Tensor

from .._backend import arrays
from .._backend.arrays import Array
from .._inputs import checks, facts, flags
from .._inputs.batch import Batch
from .._inputs.checks import Rows
from .._inputs.samples import Samples, absent_label, alike, concatenate, nothing
from .._options import Options
from .edges import Edge, Place, from_tensors, join_edges, to_tensors

MAX_SAMPLES = 2**53  # Up to here, float64 holds every count, so every rate is rounded just once.
MAX_PENDING = 128  # batches
MAX_PENDING_SCORES = 1 << 20  # From here, a joined chunk gets huge pages, which fill faster.
SMALL_BATCH = 1 << 15  # A batch with more scores is never pending.
# An accelerator copies this many scores sooner than it launches a batch's checks.
DEVICE_SMALL_BATCH, DEVICE_PENDING_SCORES = 1 << 19, 1 << 22


class Part(NamedTuple):
    """Chunks that stay apart, since they may have to be left out.

    Those of a checkpoint count once if all ranks load them, and a tail may end in repeats.
    """

    origin: int
    chunks: Sequence[Any]


def new_origin() -> int:
    """A number that no other rank or moment gets, whatever seeds the program has set."""
    return secrets.randbits(62) + 1


class _Usual(NamedTuple):
    """A checked host batch. Making tensors of each would take longer than the checks did."""

    scores: np.ndarray
    labels: np.ndarray


_Pending: TypeAlias = _Usual | Samples | Rows  # Only `Rows` are still to be checked.


class State:
    """Chunks of tensors, and the `flags` of their samples. A subclass says what a chunk is."""

    chunk_type: ClassVar[Any]
    chunk_names: ClassVar[tuple[str, ...]]
    _keeps_samples: ClassVar[bool]

    device: torch.device | None = None  # None while the state is empty
    flags = 0
    grouped: bool | None = None  # whether the samples have group ids
    edges: tuple[Edge, ...] = ()
    shared = False  # whether several metrics hold this state, and so want to share its sort
    _unread: Tensor | None = None  # more flags, which are still on the accelerator
    _chunks: Sequence[Any] = ()
    _parts: tuple[Part, ...] = ()
    _pending: tuple[_Pending, ...] = ()
    _pending_scores = 0
    _kept: Any = None

    def __init__(self, options: Options) -> None:
        self.options = options

    def _with(self, **changes: Any) -> Self:
        state = object.__new__(type(self))
        state.__dict__ = {**self.__dict__, **changes, "_kept": None, "shared": False}
        return state

    def _become(self, same: "State") -> None:
        """Take on another form of the same samples, in one step that cannot be interrupted."""
        self.__dict__.update(same.__dict__, shared=self.shared)

    def add(self, batch: Batch, at_once: bool = False) -> Self:
        """With the batch's samples too, on its device. It shares no memory with the batch.

        `at_once` says that the result will be read next, so that there is no point in putting off.
        """
        scores = batch.preds.numel()
        if not scores:
            return self
        device, options = batch.preds.device, self.options
        state = self if self.device == device else self.to(device)._with(device=device)
        small = scores <= (SMALL_BATCH if batch.preds.is_cpu else DEVICE_SMALL_BATCH)
        if small and not state.grouped and (usual := checks.read_usual(batch, options)):
            state = state._with(flags=state.flags | flags.UNPAIRED, grouped=False)
            own = _Usual(usual[0].copy(), usual[1])
            if at_once or self.shared:
                return state._absorb(Samples.of(*map(torch.from_numpy, own)))
            return state._put_off(own, scores)
        grouped = state._check_grouped(batch.groups is not None)
        rows = checks.flatten(batch, options)
        axis = facts.pair_axis(batch.target.shape, options)
        known = state.flags | batch.facts | (flags.UNPAIRED if axis is None else 0)
        put_off = small and not at_once and axis is None

        item: Samples | Rows
        if rows.preds.is_cpu:
            samples, some_absent = checks.read(rows, options)
            if axis is not None:
                known |= facts.of_pairs(samples.labels, batch.target.shape, axis)
            if some_absent and options.task != "multilabel":
                item = samples.present()
            else:
                item = _own(samples) if put_off or self._keeps_samples else samples
            if not put_off or not item.rows:
                return state._with(flags=known, grouped=grouped)._absorb(item)
        elif put_off:
            item = Rows(*(_copy(column.contiguous()) for column in rows))
        else:
            samples, faults = checks.read_without_waiting(rows, options)
            state = state._with(flags=known, grouped=grouped)._note(faults)
            if axis is not None:
                state = state._note(facts.of_pairs(samples.labels, batch.target.shape, axis))
            return state._absorb(_own(samples) if self._keeps_samples else samples)

        return state._with(flags=known, grouped=grouped)._put_off(item, scores)

    def of_edge(self, batch: Batch, places: Sequence[Place]) -> Self:
        """The state of one batch at either end of a pass, which remembers the order of its rows."""
        state = self.add(batch, at_once=True)._with(device=batch.preds.device)
        rows = checks.flatten(batch, self.options)
        whole = next((c for c in state.chunks if self._keeps_samples), None)
        if whole is None or whole.rows != len(rows.preds):
            read = checks.read if rows.preds.is_cpu else checks.read_without_waiting
            whole = _own(read(rows, self.options)[0])
        for place in places:
            kept = whole if place.is_tail else whole.slice(0, place.kept).copy()
            state.edges += (Edge(place, kept),)
            if place.origin:
                state = state._set_apart(place.origin)
        return state

    def without_repeats(self, cuts: Mapping[int, int]) -> Self:
        """Without this many rows at the end of each tail, by origin."""
        state = self.without_origins({origin for origin, cut in cuts.items() if cut})
        for place, samples in self.edges:
            if cut := cuts.get(place.origin):
                real = samples.slice(0, samples.rows - cut)
                if real.labels.is_cpu and real.labels.ndim == 1:
                    absent = (real.labels.numpy() == absent_label(real.labels)).any()
                    real = real.present() if absent else real
                state = state._absorb(real) if real.rows else state
        return state

    def _put_off(self, batch: _Pending, scores: int) -> Self:
        """Make a batch pending in a new state, which nobody else has seen yet."""
        self._pending += (batch,)
        self._pending_scores += scores
        most = MAX_PENDING_SCORES if self.device == arrays.CPU else DEVICE_PENDING_SCORES
        if len(self._pending) >= MAX_PENDING or self._pending_scores >= most:
            self._settle()
        return self

    def of_borrowed(self, batch: Batch) -> Self:
        """For one use, the state of this batch alone, which may share its memory.

        A bad value raises at once, on any device.
        """
        options = self.options
        one_block = 0 < batch.preds.numel() <= arrays.HOST_BLOCK
        if one_block and (usual := checks.read_usual(batch, options)):
            state = self._with(device=arrays.CPU, flags=flags.UNPAIRED, grouped=False)
            return state._borrow(Samples.of(batch.preds.contiguous(), torch.from_numpy(usual[1])))
        samples, some_absent = checks.read(checks.flatten(batch, options), options)
        state = self._with(device=samples.scores.device, flags=batch.facts | flags.UNPAIRED)
        if (axis := facts.pair_axis(batch.target.shape, options)) is not None:
            state.flags = batch.facts
            state = state._note(facts.of_pairs(samples.labels, batch.target.shape, axis))
        if some_absent and samples.scores.is_cpu and options.task != "multilabel":
            samples = samples.present()
        state.grouped = batch.groups is not None
        return state._borrow(samples)

    def _check_grouped(self, grouped: bool | None) -> bool | None:
        if self.grouped is None or grouped is None or self.grouped == grouped:
            return self.grouped if grouped is None else grouped
        raise ValueError(
            "Some samples came with groups and others without. Pass groups in every update, or in "
            "none."
        )

    def _note(self, found: Array | None) -> Self:
        """With more flags, which are an int or a 0-d tensor."""
        if found is None:
            return self
        if not isinstance(found, Tensor):
            return self._with(flags=self.flags | found)
        return self._with(_unread=found if self._unread is None else self._unread | found)

    def _settle(self) -> None:
        """Turn the pending batches into chunks."""
        state = self._with()
        if not (pending := state._pending):
            return
        state._pending, state._pending_scores = (), 0
        usual = [batch for batch in pending if isinstance(batch, _Usual)]
        for size in sorted({batch.scores.itemsize for batch in usual}):
            columns = zip(*(batch for batch in usual if batch.scores.itemsize == size), strict=True)
            whole = (c[0] if len(c) == 1 else np.concatenate(c) for c in columns)
            state = state._absorb(Samples.of(*map(torch.from_numpy, whole)))
        for batches in alike([batch for batch in pending if not isinstance(batch, _Usual)]):
            joined = batches[0] if len(batches) == 1 else concatenate(batches)
            if isinstance(joined, Rows):
                sizes = [len(batch[0]) for batch in batches]
                joined, faults = checks.read_without_waiting(joined, self.options, sizes)
                state = state._note(faults)
            state = state._absorb(joined)
        self._become(state)

    def settled(self) -> Self:
        if self._pending:
            self._settle()
        return self

    @property
    def chunks(self) -> Sequence[Any]:
        own = self.settled()._chunks
        return [*(c for part in self._parts for c in part.chunks), *own] if self._parts else own

    @property
    def own_chunks(self) -> Sequence[Any]:
        """Those that are in no part."""
        return self.settled()._chunks

    @property
    def origins(self) -> list[int]:
        return [part.origin for part in self._parts]

    @property
    def stored(self) -> set[int]:
        """The origins of the parts that came from a checkpoint."""
        return set(self.origins).difference(place.origin for place, _ in self.edges if place.live)

    def without_origins(self, origins: set[int]) -> Self:
        if origins.isdisjoint(self.origins):
            return self
        return self._with(
            _parts=tuple(part for part in self._parts if part.origin not in origins),
            edges=tuple(
                e for e in self.edges if not e.place.origin or e.place.origin not in origins
            ),
        )

    def without_edges(self) -> Self:
        return self._with(edges=()) if self.edges else self

    def only_stored(self) -> Self:
        state = self.without_origins(set(self.origins) - self.stored)._replace_chunks(())
        state.edges = tuple(edge for edge in state.edges if not edge.place.live)
        return state

    def as_stored(self, origin: int) -> Self:
        """The same samples as a checkpoint has them. Those in no part yet get this `origin`."""
        edges = tuple(Edge(place._replace(live=False), rows) for place, rows in self.edges)
        return self._set_apart(origin)._with(edges=edges)

    def _set_apart(self, origin: int) -> Self:
        if not self.own_chunks:
            return self
        state = self._replace_chunks(())
        state._parts = (*self._parts, Part(origin, self._chunks))
        return state

    def read_flags(self) -> int:
        """All flags. This waits for an accelerator, once."""
        if self.settled()._unread is not None:
            self.__dict__.update(flags=self.flags | int(self._unread), _unread=None)  # type: ignore[arg-type]
        return self.flags

    def without_faults(self) -> Self:
        return self._with(flags=self.read_flags() & ~flags.FAULTS)

    def with_flags_of(self, other: "State") -> Self:
        state, unread = self._with(flags=self.flags | other.settled().flags), other._unread
        return state if unread is None else state._note(unread.to(self.device))

    def to(self, device: torch.device) -> Self:
        if self.device in (None, device):
            return self
        home = self._home(device)

        def move(chunks: Sequence[Any]) -> list[Any]:
            return [self.chunk_type(*(arrays.move(t, home) for t in chunk)) for chunk in chunks]

        state = self._replace_chunks(move(self.own_chunks))
        state.device = device
        state._parts = tuple(Part(part.origin, move(part.chunks)) for part in self._parts)
        state.edges = tuple(
            Edge(place, Samples(*(arrays.move(t, device) for t in rows)))
            for place, rows in self.edges
        )
        state._unread = None if self._unread is None else self._unread.to(device)
        return state

    def merge(self, other: Self) -> Self:
        """Both states' samples, on the device of `other`. What both have loaded counts once."""
        if other.device is None:
            return self
        if self.device is None:
            return other
        state = self.to(other.device).with_flags_of(other)
        state.grouped = self._check_grouped(other.grouped)
        if other._parts or other.edges:
            other = other.without_origins(self.stored)
            state._parts += other._parts
            state.edges = join_edges(state.edges, other.edges)
        return state._extend(other.own_chunks)

    def of_chunks(self, chunks: Sequence[Any], known: int, device: torch.device) -> Self:
        """A state like this one, but of these chunks and flags. No samples are folded."""
        state = type(self)(self.options)._with(device=device, flags=known)
        state = state._replace_chunks(chunks) if self._keeps_samples else state._extend(chunks)
        state.grouped = state._have_groups(chunks)
        return state

    def check_size(self) -> None:
        """Refuse more samples than can be counted exactly. Only merging states gets there."""
        if (size := self.size()) > MAX_SAMPLES:
            raise ValueError(
                f"A state holds at most 2**53 samples, but this one would hold {size}. Check that "
                "no state is merged more than once."
            )

    @property
    def names(self) -> tuple[str, ...]:
        return *self.chunk_names, "faults", "origins", "pass_edges"

    def column(self, name: str) -> list[Tensor]:
        """One of the lists of tensors in which torchmetrics sees the state."""
        if name == "pass_edges":
            return list(to_tensors(self.edges))
        if name == "origins":
            if not self._parts:
                return []
            parts = [(part.origin, len(part.chunks)) for part in self._parts]
            return [torch.tensor(parts, device=arrays.CPU)]
        if name != "faults":
            return list(map(itemgetter(self.chunk_names.index(name)), self.chunks))
        if self.settled()._unread is not None:
            return [self._unread.long() | self.flags]  # type: ignore[union-attr]
        if self.flags in (0, flags.UNPAIRED):
            return []
        return [torch.full((), self.flags, dtype=torch.int64, device=self.device)]

    def with_columns(self, columns: Mapping[str, Sequence[Tensor]]) -> Self:
        """The state whose `column`s these are. Earlier format versions lack some of them."""
        first, faults = columns[self.chunk_names[0]], columns["faults"]
        state = type(self)(self.options)
        state.edges = tuple(from_tensors(columns.get("pass_edges", ())))
        if not (tensors := faults or first or [edge.samples.scores for edge in state.edges]):
            return state
        state.device = tensors[0].device
        unused = [nothing(state.device)] * len(first)
        lists = [columns.get(name) or unused for name in self.chunk_names]
        chunks = [self.chunk_type(*chunk) for chunk in zip(*lists, strict=True)]
        state.grouped = self._have_groups(chunks)
        for origin, count in columns["origins"][0].tolist() if columns.get("origins") else ():
            state._parts, chunks = (*state._parts, Part(origin, chunks[:count])), chunks[count:]
        state._chunks = chunks
        if not faults:
            state.flags = flags.UNPAIRED
        elif faults[0].dtype == torch.bool:  # Version 1 has a bool for each of the first faults.
            state.flags = sum(found << i for i, found in enumerate(faults[0].tolist()))
            state.flags |= flags.UNPAIRED
        elif faults[0].is_cpu:
            state.flags = int(faults[0])
        else:
            state._unread = faults[0]
        return state

    def size(self) -> float:
        """How many labels the state stands for, as far as it knows."""
        raise NotImplementedError

    def present_size(self) -> float:
        """The `size` of a binary state without its absent labels. This may wait for a device."""
        return self.size()

    def compacted(self) -> Self:
        """The state in its leanest form, for sending."""
        return self

    def _absorb(self, samples: Samples) -> Self:
        """With these checked samples too."""
        raise NotImplementedError

    def _borrow(self, samples: Samples) -> Self:
        return self._absorb(samples)

    def _extend(self, chunks: Sequence[Any]) -> Self:
        """With these chunks too."""
        raise NotImplementedError

    def _replace_chunks(self, chunks: Sequence[Any]) -> Self:
        return self.settled()._with(_chunks=chunks)

    def _have_groups(self, chunks: Sequence[Any]) -> bool | None:
        return None

    def _home(self, device: torch.device) -> torch.device:
        """Where the chunks of a state on `device` live."""
        return device


def _copy(column: Tensor) -> Tensor:
    return arrays.copy(column) if column.numel() else column


def _own(samples: Samples) -> Samples:
    """Samples that share no memory with the user's tensors. Their labels never do."""
    scores, labels, weights, groups = samples
    return Samples(arrays.copy(scores), labels, _copy(weights), _copy(groups))
