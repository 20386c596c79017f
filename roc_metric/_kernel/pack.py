"""From scores and labels to unsorted keys, with the narrowest codec that fits the scores."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch

from .._backend import arrays
from .._backend.arrays import Array, greatest, namespace, to_array
from .._backend.threads import map_threads, thread_count
from .._inputs.samples import ABSENT
from .keys import NARROW, WIDE, Codec, Ranked, absent_key, bits_of, levels_of
from .sort import dense_ranks


class Piece(NamedTuple):
    """Some rows' float32 or float64 scores and their labels. The rows are the last dimension."""

    rows: slice
    read: Callable[[], tuple[Array, Array]]


class Packed(NamedTuple):
    keys: Array
    codec: Codec
    some_absent: bool  # Those have `absent_key`.


def pack(
    pieces: Sequence[Piece], shape: tuple[int, ...], device: torch.device, roomy: bool = False
) -> Packed:
    """The keys of all pieces in one array. `roomy` keys leave their highest bits free."""
    arrays.keep_blocks_mapped()
    if len(pieces) == 1:
        packed = _pack_block(*pieces[0].read(), () if roomy else NARROW)
        return packed or _pack_ranks(pieces)
    codecs = [] if roomy else list(NARROW)
    # The first piece chooses a codec. If a later one does not fit it, start over with the rest.
    while first := _pack_block(*pieces[0].read(), codecs):
        if packed := _pack_rest(first, pieces, shape, device):
            return packed
        codecs.remove(first.codec)
    return _pack_ranks(pieces)


def _pack_rest(
    first: Packed, pieces: Sequence[Piece], shape: tuple[int, ...], device: torch.device
) -> Packed | None:
    dtype = torch.int32 if first.keys.itemsize == 4 else torch.int64
    keys = to_array(arrays.empty(shape, dtype, device))
    keys[..., pieces[0].rows] = first.keys
    codecs, all_fit = [] if first.codec is WIDE else [first.codec], True

    def place(piece: Piece) -> bool:
        nonlocal all_fit
        packed = _pack_block(*piece.read(), codecs, keys[..., piece.rows]) if all_fit else None
        if packed is None:
            all_fit = False
        return packed is not None and packed.some_absent

    absent = map_threads(place, pieces[1:], thread_count(math.prod(shape), device))
    return Packed(keys, first.codec, first.some_absent or any(absent)) if all_fit else None


def _pack_block(
    scores: Array, labels: Array, codecs: Sequence[Codec], out: Array | None = None
) -> Packed | None:
    """Keys by the first of `codecs` that fits, or else `WIDE` ones, if `out` has room for them."""
    bits = bits_of(scores)
    # Whatever an absent sample's score is, it must not decide the codec.
    if isinstance(bits, torch.Tensor):
        bits = bits * (labels != ABSENT)
        answers = [greatest(labels) == ABSENT, *(codec.fits(bits) for codec in codecs)]
        some_absent, *fits = arrays.numbers(*answers)
        codec = codecs[fits.index(True)] if any(fits) else WIDE
    else:
        if some_absent := greatest(labels) == ABSENT:
            bits = bits * (labels != ABSENT)
        codec = next((narrow for narrow in codecs if narrow.fits(bits)), WIDE)
    if codec is WIDE and (bits.itemsize == 8 or (out is not None and out.itemsize == 4)):
        return None
    return Packed(_label(codec.encode(bits), labels, some_absent, out), codec, some_absent)


def _label(keys: Array, labels: Array, some_absent: bool, out: Array | None = None) -> Array:
    xp = namespace(keys)
    if some_absent:
        keys, labels = xp.where(labels == ABSENT, absent_key(keys), keys), labels & 1
    return xp.bitwise_or(keys, labels, out=keys if out is None else out)


def _pack_ranks(pieces: Sequence[Piece]) -> Packed:
    scores, labels = zip(*(piece.read() for piece in pieces), strict=True)
    xp = namespace(scores[0])
    levels, labels = levels_of(bits_of(xp.concatenate(scores, -1))), xp.concatenate(labels, -1)
    distinct, ranks = dense_ranks(levels.ravel())
    some_absent = bool(greatest(labels) == ABSENT)
    keys = _label(ranks.reshape(levels.shape) << 1, labels, some_absent)
    return Packed(keys, Ranked(distinct), some_absent)
