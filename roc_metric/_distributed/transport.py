"""Sending chunks as bytes, so that one collective carries all their fields and dtypes."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

from .._backend import arrays
from .._inputs.samples import Samples
from .ranks import Ranks

MAX_PARCEL_CHUNKS = 4

_DTYPES = [
    *(torch.float32, torch.float64, torch.float16, torch.bfloat16),
    *(torch.uint8, torch.int32, torch.int64),
]
Form: TypeAlias = Sequence[int]  # a tensor's dtype, its rows, and its columns or else 0


def _form(tensor: Tensor) -> Form:
    return _DTYPES.index(tensor.dtype), len(tensor), tensor.shape[1] if tensor.ndim > 1 else 0


def _nbytes(forms: Sequence[Form]) -> int:
    """Each tensor starts at a multiple of 8 bytes, so that any dtype can view it."""
    return sum(
        -(-_DTYPES[dtype].itemsize * rows * (width or 1) // 8) * 8 for dtype, rows, width in forms
    )


def _views(data: Tensor, forms: Sequence[Form]) -> list[Tensor]:
    views, start = [], 0
    for form in forms:
        dtype, shape = _DTYPES[form[0]], tuple(form[1:] if form[2] else form[1:2])
        size = dtype.itemsize * form[1] * (form[2] or 1)
        flat = data[start : start + size].view(dtype) if size else data.new_empty(0, dtype=dtype)
        views.append(flat.view(shape))
        start += _nbytes([form])
    return views


def _serialize(tensors: Sequence[Tensor], device: torch.device) -> Tensor:
    forms = list(map(_form, tensors))
    data = arrays.empty(_nbytes(forms), torch.uint8, device)
    for view, tensor in zip(_views(data, forms), tensors, strict=True):
        if tensor.numel():
            view.copy_(tensor)
    return data


def _chunks(kind: Any, tensors: Sequence[Tensor]) -> list[Any]:
    width = len(kind._fields)
    return [kind(*tensors[i : i + width]) for i in range(0, len(tensors), width)]


def gather(chunks: Sequence[Any], kind: Any, ranks: Ranks, device: torch.device) -> list[Any]:
    """All ranks' chunks of the type `kind`, on `device`."""
    tensors = [tensor for chunk in chunks for tensor in chunk]
    data = [ranks.attempt(lambda: _serialize(tensors, device), torch.empty(0))]
    by_rank = ranks.share(lambda: list(map(_form, tensors)))
    gathered = ranks.gather(data.pop(), list(map(_nbytes, by_rank)), device)
    # Copies, since torch.save refuses views of one buffer that have different dtypes.
    copies = [
        arrays.copy(view) if view.numel() else view
        for forms in by_rank
        for view in _views(gathered.pop(0), forms)
    ]
    return _chunks(kind, copies)


def exchange(parcels: list[list[Samples]], ranks: Ranks) -> list[Samples]:
    """Send rank i the chunks `parcels[i]`, and return those that arrive. It empties `parcels`."""
    device, world = arrays.counting_device(ranks.device), len(parcels)
    slots = MAX_PARCEL_CHUNKS * len(Samples._fields)
    sent = [[_form(tensor) for chunk in parcel for tensor in chunk] for parcel in parcels]
    data = ranks.attempt(
        lambda: _serialize([t for parcel in parcels for chunk in parcel for t in chunk], device),
        torch.empty(0),
    )
    parcels.clear()

    blank = (-1 if ranks.failed else 0, 0, 0)
    table = [
        forms + [blank] * (slots - len(forms)) for forms in ([[]] * world if ranks.failed else sent)
    ]
    each = [3 * slots] * world
    flat = torch.tensor(table, dtype=torch.int64, device=arrays.CPU).ravel()
    received = ranks.all_to_all(flat, each, each).view(world, slots, 3).tolist()
    if any(forms[0][0] < 0 for forms in received):
        ranks.share(lambda: None)  # This raises that rank's error on all.
    data = ranks.all_to_all(data, list(map(_nbytes, sent)), list(map(_nbytes, received)))
    arrived = _chunks(Samples, _views(data, [form for forms in received for form in forms]))
    return [chunk for chunk in arrived if chunk.rows]
