"""The format of a persistent state. Every version that was ever released must stay readable."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from .._backend.arrays import CPU
from . import lists
from .state import State, new_origin

FORMAT_VERSION = 3
HEADER = ("format_version", "options", "saved_by", "shards")
_NEW_IN_VERSION_2 = ("saved_by", "groups", "origins")
_OPTIONAL = ("shards", "pass_edges", "group_strings")
_PROBED = 4096  # values of each tensor that a fingerprint looks at


def save(state: State, rank: int, world: int, synced: bool) -> dict[str, Any]:
    """The entries of a state dict. They share no memory with the state.

    torch.distributed.checkpoint keeps one rank's value for each key, so what differs between the
    ranks goes into a shard with a name of its own. It stores a tuple whole, but would take a list
    apart, and could then load only into a list of the same length.
    """
    state = state.as_stored(new_origin())
    names = lists.names(state)
    tensors = tuple(tuple(map(_copy, lists.get(state, name))) for name in names)
    sharded = world > 1 and not synced
    saved = {
        "format_version": torch.tensor(FORMAT_VERSION, device=CPU),
        "options": str(state.options),
        "saved_by": world * sharded,
    }
    for name, own in zip(names, tensors, strict=True):
        if name not in _OPTIONAL or (own and not sharded):
            saved[name] = () if sharded else own
    if world > 1:  # Also beside a synced state, since the ranks that load it will ask for this key.
        saved["shards"] = {f"rank {rank} of {world}": tensors if sharded else ()}
    return saved


def take_state(state_dict: dict[str, Any], prefix: str, empty: State) -> State | None:
    """Remove a saved state from `state_dict` and return a copy of it, if there is one."""
    keys = [*HEADER, *lists.names(empty)]
    saved = {key: state_dict.pop(prefix + key) for key in keys if prefix + key in state_dict}
    if not saved:
        return None
    version = saved.get("format_version")
    if version is None or not 1 <= int(version) <= FORMAT_VERSION:
        raise ValueError(
            f"This roc_metric reads metric states up to format version {FORMAT_VERSION}, but the "
            f"checkpoint has version {version}. Upgrade roc_metric."
        )
    needed = set(keys).difference(_OPTIONAL, _NEW_IN_VERSION_2 * (int(version) == 1))
    if saved.get("options") != str(empty.options) or not saved.keys() >= needed:
        raise ValueError(
            f"Expected the whole state of a metric with {empty.options}, but the checkpoint has "
            f"{sorted(saved)} from one with {saved.get('options')}. Build the metric with the "
            "options that it was saved with."
        )
    if int(version) < 3:  # These saved no origin of their own, and `saved_by` was the rank.
        state = _read(saved, empty)
        return state.as_stored(_fingerprint(state.loose, saved.get("saved_by", 0)))
    if not (world := saved["saved_by"]):
        return _read(saved, empty)
    shards = [v for name, v in saved.get("shards", {}).items() if name.endswith(f" of {world}")]
    if not shards:
        raise ValueError(
            f"{world} ranks each saved a shard of this metric, and none was read. Load it on "
            f"{world} ranks, or join the shards with torch.distributed.checkpoint.format_utils."
            "dcp_to_torch_save and load that file on any number."
        )
    state = empty
    for shard in shards:
        state = state.merge(_read(dict(zip(lists.names(empty), shard, strict=True)), empty))
    return state


def _read(saved: Mapping[str, Sequence[Tensor]], empty: State) -> State:
    copies = {name: list(map(_copy, saved.get(name, ()))) for name in lists.names(empty)}
    return lists.to_state(copies, empty)


def _copy(tensor: Tensor) -> Tensor:
    """Version 1 could save a tensor subclass, with its metadata."""
    with torch._C.DisableTorchFunctionSubclass():
        return tensor.detach().clone()


def _fingerprint(chunks: Sequence[Sequence[Tensor]], salt: int) -> int:
    """A number that is equal for the same chunks, and in practice for no others."""
    tensors = [tensor for chunk in chunks for tensor in chunk if tensor.numel()]
    digest = hashlib.blake2b(repr([salt, *((t.shape, t.dtype) for t in tensors)]).encode())
    parts = []
    for tensor in tensors:
        flat = tensor.ravel()
        parts.append(flat[:: len(flat) // _PROBED + 1].clone(memory_format=torch.contiguous_format))
        if flat.dtype == torch.uint8:  # A stride would miss a rare class.
            parts.append(flat.count_nonzero().reshape(1))
    if parts:
        digest.update(torch.cat([part.view(torch.uint8) for part in parts]).cpu().numpy().data)
    return int.from_bytes(digest.digest()[:8], "little", signed=True)
