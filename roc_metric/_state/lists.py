"""A state as named lists of tensors, which is how torchmetrics, pickles and checkpoints hold it."""

from collections.abc import Mapping, Sequence
from operator import itemgetter

import torch
from torch import Tensor

from .._backend.arrays import CPU
from .._inputs import flags
from .._inputs.samples import nothing
from . import edges
from .names import names_from_tensors
from .state import Part, State


def names(state: State) -> tuple[str, ...]:
    shared = *state.chunk_names, "faults", "origins", "pass_edges"
    return (*shared, "group_strings") if state.options.by_group else shared


def get(state: State, name: str) -> list[Tensor]:
    if name == "group_strings":
        return [own.tensor for own in state.group_names]
    if name == "pass_edges":
        return list(edges.to_tensors(state.edges))
    if name == "origins":
        parts = [(part.origin, len(part.chunks)) for part in state.parts]
        return [torch.tensor(parts, device=CPU)] if parts else []
    if name != "faults":
        return list(map(itemgetter(state.chunk_names.index(name)), state.chunks))
    if state.unread is not None:
        return [state.unread.long() | state.flags]
    if state.flags in (0, flags.UNPAIRED):
        return []
    return [torch.full((), state.flags, dtype=torch.int64, device=state.device)]


def to_state(lists: Mapping[str, Sequence[Tensor]], empty: State) -> State:
    """The state whose lists these are. Earlier format versions lack some of them."""
    first, faults = lists[empty.chunk_names[0]], lists["faults"]
    kept = tuple(edges.from_tensors(lists.get("pass_edges", ())))
    if not (tensors := faults or first or [edge.samples.scores for edge in kept]):
        return empty
    device = tensors[0].device
    fields = [lists.get(name) or [nothing(device)] * len(first) for name in empty.chunk_names]
    chunks = [empty.chunk_type(*chunk) for chunk in zip(*fields, strict=True)]
    grouped = chunks[0].grouped if chunks and empty.keeps_samples else None
    parts = []
    for origin, count in lists["origins"][0].tolist() if lists.get("origins") else ():
        parts.append(Part(origin, chunks[:count]))
        chunks = chunks[count:]
    state = empty.replace(device=device, grouped=grouped, parts=tuple(parts), edges=kept)
    state = state.replace(group_names=names_from_tensors(lists.get("group_strings", ())))
    return state.with_loose(chunks).noting(_flags(faults))


def _flags(faults: Sequence[Tensor]) -> int | Tensor:
    if not faults:
        return flags.UNPAIRED
    if faults[0].dtype == torch.bool:  # Version 1 has a bool for each of the first faults.
        return flags.UNPAIRED | sum(found << i for i, found in enumerate(faults[0].tolist()))
    return int(faults[0]) if faults[0].is_cpu else faults[0]
