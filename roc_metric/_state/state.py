"""What a metric has seen, as an immutable value.

Merging is associative and commutative in its effect on results, and the empty state is its
identity. Neither a state nor any of its tensors is ever changed, so states can be shared between
metrics, survive any error, and hold inference tensors.
"""

import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, ClassVar, NamedTuple, Self

import torch
from torch import Tensor

from .._backend import arrays
from .._inputs import flags
from .._inputs.checks import Checked
from .._inputs.samples import Dtypes, Samples, absent_label
from .._options import Options
from . import names
from .edges import Edge, Place, join_edges

MAX_SAMPLES = 2**53  # Up to here, float64 holds every count, so every rate is rounded just once.


class Part(NamedTuple):
    """Chunks that stay apart from the others, since `compute` may have to leave them out.

    A checkpoint's chunks count once even if all ranks load them. A pass's tail may end in repeats.
    """

    origin: int
    chunks: Sequence[Any]


def new_origin() -> int:
    """A number that no other rank or moment gets, whatever seeds the program has set."""
    return secrets.randbits(62) + 1


@dataclass(frozen=True, init=False, eq=False, repr=False)
class State:
    """Chunks of tensors, and the `flags` of their samples. A subclass says what a chunk is."""

    chunk_type: ClassVar[Any]
    chunk_names: ClassVar[tuple[str, ...]]
    keeps_samples: ClassVar[bool]

    options: Options
    device: torch.device | None = None  # None while the state is empty
    flags: int = 0
    unread: Tensor | None = None  # more flags, which are still on the accelerator
    grouped: bool | None = None  # whether the samples have group ids, or None if there are none
    loose: Sequence[Any] = ()  # the chunks that are in no part
    parts: tuple[Part, ...] = ()
    edges: tuple[Edge, ...] = ()
    group_names: names.Names = ()  # for a metric by group; it may have more than the samples do

    def __init__(self, options: Options) -> None:
        """The empty state."""
        self.__dict__["options"] = options

    def replace(self, **changes: Any) -> Self:
        """`dataclasses.replace`, in a fraction of its time."""
        state = object.__new__(type(self))
        object.__setattr__(state, "__dict__", self.__dict__ | changes)
        return state

    def add(self, checked: Checked) -> Self:
        """This state and a batch's samples, on the batch's device. They are not copied."""
        samples = checked.trimmed(copy=False).samples()
        state = self.ready_for(checked.device, checked.flags, checked.groups is not None)
        chunks, found = self._to_chunks(samples)
        state = state.noting(checked.unread).noting(found)
        return state._extend(chunks) if chunks else state

    def of(self, checked: Checked) -> Self:
        """Like `add` on the empty state, for one use: there is no point in folding the samples."""
        chunks, found = self._to_chunks(checked.trimmed(copy=False).samples())
        device, grouped = checked.device, checked.groups is not None
        state = self.replace(device=device, flags=checked.flags, grouped=grouped, loose=chunks)
        return state.noting(checked.unread).noting(found)

    def ready_for(self, device: torch.device, known: int, grouped: bool | None) -> Self:
        """This state on the `device` of samples that are about to be added, with their flags."""
        if grouped is None or not self.keeps_samples:
            grouped = self.grouped
        elif self.grouped not in (None, grouped):
            raise ValueError(
                "Some samples came with groups and others without. Pass groups in every update, or "
                "in none."
            )
        if self.device == device and self.grouped is grouped and not known & ~self.flags:
            return self
        return self.to(device).replace(device=device, flags=self.flags | known, grouped=grouped)

    def merge(self, other: Self) -> Self:
        """Both states' samples, on the device of `other`. What both have loaded counts once."""
        if other.device is None:
            return self
        if self.device is None:
            return other.naming(*self.group_names)
        state = self.ready_for(other.device, other.flags, other.grouped).noting(other.unread)
        state = state.naming(*other.group_names)
        if other.parts or other.edges:
            other = other.without_origins(self.stored)
            state = state.replace(
                parts=state.parts + other.parts, edges=join_edges(state.edges, other.edges)
            )
        return state._extend(other.loose)

    def to(self, device: torch.device) -> Self:
        if self.device in (None, device):
            return self
        home = self.home(device)

        def move(chunk: Any, device: torch.device = home) -> Any:
            return type(chunk)(*(arrays.move(tensor, device) for tensor in chunk))

        return self.with_loose(list(map(move, self.loose))).replace(
            device=device,
            unread=None if self.unread is None else self.unread.to(device),
            parts=tuple(Part(origin, list(map(move, chunks))) for origin, chunks in self.parts),
            edges=tuple(
                Edge(place, move(rows, arrays.storing_device(device))) for place, rows in self.edges
            ),
        )

    @property
    def chunks(self) -> Sequence[Any]:
        if not self.parts:
            return self.loose
        return [*(chunk for part in self.parts for chunk in part.chunks), *self.loose]

    def with_loose(self, chunks: Sequence[Any]) -> Self:
        return self.replace(loose=chunks)

    def naming(self, *more: Iterable[str]) -> Self:
        """This state, knowing these strings that its group ids may have been made from."""
        if not (more and self.options.by_group):
            return self
        return self.replace(group_names=reduce(names.with_more, more, self.group_names))

    # Flags

    def noting(self, found: int | Tensor | None) -> Self:
        """This state with more flags, which on an accelerator are a 0-d tensor."""
        if found is None:
            return self
        known, unread = flags.with_more(self.flags, self.unread, found)
        return self.replace(flags=known, unread=unread)

    def read_flags(self) -> int:
        """All flags. This waits for an accelerator."""
        return self.flags if self.unread is None else self.flags | int(self.unread)

    # Parts and edges

    @property
    def origins(self) -> list[int]:
        return [part.origin for part in self.parts]

    @property
    def stored(self) -> set[int]:
        """The origins of the parts that came from a checkpoint."""
        return set(self.origins).difference(place.origin for place, _ in self.edges if place.live)

    def add_edge(self, checked: Checked, places: Sequence[Place]) -> Self:
        """Like `add` on the empty state, for a batch at an end of a pass. Its rows are kept too."""
        owned = checked._replace(some_absent=False).trimmed(copy=True)
        whole = owned.samples()
        state = self.replace(device=checked.device)
        if whole.rows:
            state = state.add(owned._replace(some_absent=checked.some_absent))
        for place in places:
            kept = whole if place.is_tail else whole.slice(0, place.kept).copy()
            state = state.replace(edges=(*state.edges, Edge(place, kept)))
            if place.origin:
                state = state._set_apart(place.origin)
        return state

    def without_repeats(self, cuts: Mapping[int, int]) -> Self:
        """This state without the last `cuts[origin]` rows of each tail."""
        state = self.without_origins({origin for origin, cut in cuts.items() if cut})
        for place, samples in self.edges:
            if cut := cuts.get(place.origin):
                real = samples.slice(0, samples.rows - cut)
                absent = real.labels.is_cpu and absent_label(real.labels) in real.labels
                if real.rows:
                    fields = (field if field.numel() else None for field in real)
                    state = state.add(Checked(*fields, some_absent=absent))  # type: ignore[misc, arg-type]
        return state

    def without_origins(self, origins: set[int]) -> Self:
        if origins.isdisjoint(self.origins):
            return self
        return self.replace(
            parts=tuple(part for part in self.parts if part.origin not in origins),
            edges=tuple(edge for edge in self.edges if edge.place.origin not in origins),
        )

    def only_stored(self) -> Self:
        """This state without the samples that were added since its checkpoints were loaded."""
        state = self.without_origins(set(self.origins) - self.stored).with_loose(())
        return state.replace(edges=tuple(edge for edge in state.edges if not edge.place.live))

    def as_stored(self, origin: int) -> Self:
        """The same samples as a checkpoint has them. The loose chunks get this `origin`."""
        edges = tuple(Edge(place._replace(live=False), rows) for place, rows in self.edges)
        return self._set_apart(origin).replace(edges=edges)

    def _set_apart(self, origin: int) -> Self:
        if not self.loose:
            return self
        return self.with_loose(()).replace(parts=(*self.parts, Part(origin, self.loose)))

    # What differs between the kinds of state

    def check_size(self) -> None:
        """Refuse more samples than can be counted exactly. Only merging states gets there."""
        if (size := self.size()) > MAX_SAMPLES:
            raise ValueError(
                f"A state holds at most 2**53 samples, but this one would hold {size}. Check that "
                "no state is merged more than once."
            )

    def dtypes(self) -> Dtypes:
        """Those of the samples, as far as the state knows."""
        raise NotImplementedError

    def size(self) -> float:
        """How many labels the state stands for, as far as it knows."""
        raise NotImplementedError

    def present_size(self) -> float:
        """The `size` of a binary state without its absent labels. This may wait for a device."""
        return self.size()

    def compacted(self) -> Self:
        """The state in its leanest form, for sending."""
        return self

    def home(self, device: torch.device) -> torch.device:
        """Where the chunks of a state on `device` live."""
        return arrays.storing_device(device)

    def _to_chunks(self, samples: Samples) -> tuple[Sequence[Any], int | Tensor | None]:
        """The chunks that stand for these samples, and any flags that their scores show."""
        raise NotImplementedError

    def _extend(self, chunks: Sequence[Any]) -> Self:
        """This state and these chunks."""
        raise NotImplementedError
