"""The format of a persistent state. Every version that was ever released must stay readable."""

import hashlib
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._backend.arrays import CPU
from .state import State

FORMAT_VERSION = 2
HEADER = ("format_version", "options", "saved_by")
_NEW_IN_VERSION_2 = ("saved_by", "groups", "origins")
_PROBED = 4096  # values of each column that a fingerprint looks at


def save(state: State, rank: int) -> dict[str, Any]:
    """The entries of a state dict. They share no memory with the state.

    The columns are tuples, which torch.distributed.checkpoint stores whole. It would take a list
    apart, and could then load only into a list of the same length.
    """
    header = torch.tensor(FORMAT_VERSION, device=CPU), str(state.options), rank
    columns = {name: tuple(map(_copy, state.column(name))) for name in state.names}
    return dict(zip(HEADER, header, strict=True)) | columns


def take_state(state_dict: dict[str, Any], prefix: str, empty: State) -> State | None:
    """Remove a saved state from `state_dict` and return a copy of it, if there is one."""
    keys = [*HEADER, *empty.names]
    saved = {key: state_dict.pop(prefix + key) for key in keys if prefix + key in state_dict}
    if not saved:
        return None
    version = saved.get("format_version")
    if version is None or not 1 <= int(version) <= FORMAT_VERSION:
        raise ValueError(
            f"This roc_metric reads metric states up to format version {FORMAT_VERSION}, but the "
            f"checkpoint has version {version}. Upgrade roc_metric."
        )
    needed = [key for key in keys if int(version) > 1 or key not in _NEW_IN_VERSION_2]
    if saved.get("options") != str(empty.options) or not saved.keys() >= set(needed):
        raise ValueError(
            f"Expected the whole state of a metric with {empty.options}, but the checkpoint has "
            f"{sorted(saved)} from one with {saved.get('options')}. Build the metric with the "
            "options that it was saved with."
        )
    state = empty.with_columns({n: list(map(_copy, saved.get(n, ()))) for n in empty.names})
    return state.as_loaded(fingerprint(state.own_chunks, saved.get("saved_by", 0)))


def _copy(tensor: Tensor) -> Tensor:
    """Version 1 could save a tensor subclass, with its metadata."""
    with torch._C.DisableTorchFunctionSubclass():
        return tensor.detach().clone()


def fingerprint(chunks: Sequence[Sequence[Tensor]], salt: int = 0) -> int:
    """A number that is equal for the same chunks, and in practice for no others."""
    tensors = [column for chunk in chunks for column in chunk if column.numel()]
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
