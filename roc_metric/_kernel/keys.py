"""A score and its label in one integer, so that a value-only sort orders both.

The magnitudes of floats rank as their bit patterns do. A key drops the sign bit to make room for
the label in the lowest bit, so keys compare only within one *side*: the scores >= 0, or those < 0.
Within a side, ascending keys are descending scores. Dropping the sign makes -0.0 tie with 0.0.
"""

import torch

from .._backend.arrays import Array, namespace

SIDES = (False, True)  # whether the scores are negative, from high scores to low


def _sign_bit(array: Array) -> int:
    return -(1 << (8 * array.itemsize - 1))


def _flip(array: Array, negative: bool) -> int:
    """The bits to invert for signed keys that rise with the magnitude, or fall with it."""
    return _sign_bit(array) if negative else ~_sign_bit(array) - 1


def key_dtype(score_dtype: torch.dtype | None) -> torch.dtype:
    return torch.int64 if score_dtype == torch.float64 else torch.int32


def pack(scores: Array, labels: Array) -> Array:
    """The magnitudes of float32 or float64 scores, each above its label."""
    xp = namespace(scores)
    packed = scores.view(xp.int32 if scores.itemsize == 4 else xp.int64) << 1
    packed |= labels
    return packed


def orient(packed: Array, negative: bool) -> Array:
    """Turn what `pack` gave for one side into keys, in place."""
    packed ^= _flip(packed, negative)
    return packed


def scores_of(keys: Array, negative: bool) -> Array:
    xp = namespace(keys)
    bits = keys ^ _flip(keys, negative)
    bits >>= 1
    if negative:
        bits |= _sign_bit(keys)
    else:
        bits &= ~_sign_bit(keys)
    return bits.view(xp.float32 if keys.itemsize == 4 else xp.float64)


def labels_of(keys: Array) -> Array:
    return keys & 1


def without_labels(keys: Array) -> Array:
    """Equal exactly where the scores are: each is the first key that its score can have."""
    return keys & ~1
