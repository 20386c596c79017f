"""A score and its label in one integer, so that a value-only sort orders both.

Ascending keys are descending scores, and the label is the lowest bit. The magnitudes of floats rank
as their bit patterns do, but a float with its sign leaves no bit for the label. A *codec* frees one
by using what the scores have in common. All of them use integer arithmetic alone, so -0.0 ties with
0.0, and denormals keep their order even where the CPU flushes them.
"""

from typing import Any

from .._backend.arrays import Array, cast, greatest, least, namespace

WIDE_BITS = 33  # of a `Wide` or `Ranked` key, above which there is room for a segment's id


def bits_of(scores: Array) -> Array:
    xp = namespace(scores)
    return scores.view(xp.int32 if scores.itemsize == 4 else xp.int64)


def _floats_of(bits: Array) -> Array:
    xp = namespace(bits)
    return bits.view(xp.float32 if bits.itemsize == 4 else xp.float64)


def _top(array: Array) -> int:
    """The greatest integer of the array's dtype: every bit but the sign."""
    return (1 << (8 * array.itemsize - 1)) - 1


def absent_key(keys: Array) -> int:
    """The key of a sample that does not count. It sorts first, and no codec gives it to a score."""
    return -_top(keys) - 1


def labels_of(keys: Array) -> Array:
    return keys & 1


def without_labels(keys: Array) -> Array:
    """Equal exactly where the scores are: each is the first key that its score can have."""
    return keys & ~1


def _descending(bits: Array, magnitudes: Array) -> Array:
    """Integers that fall as the scores rise, from `magnitudes`, whose memory they take."""
    signs = bits >> (8 * bits.itemsize - 1)
    magnitudes ^= signs
    return namespace(bits).subtract(signs, magnitudes, out=magnitudes)


def levels_of(bits: Array) -> Array:
    """Integers of the scores' own width that fall as the scores rise."""
    return _descending(bits, bits & _top(bits))


def _scores_of(levels: Array, magnitudes: Array) -> Array:
    magnitudes |= -levels & absent_key(levels)
    return _floats_of(magnitudes)


class Codec:
    """Turns the bits of float32 or float64 scores into even keys, and keys back into scores."""

    def fits(self, bits: Array) -> Any:
        """Whether these scores all have keys. On an accelerator, the answer is a tensor."""
        return True

    def encode(self, bits: Array) -> Array:
        raise NotImplementedError

    def decode(self, keys: Array) -> Array:
        raise NotImplementedError


class NonNegative(Codec):
    """For probabilities. The label takes the sign's bit."""

    def fits(self, bits: Array) -> Any:
        return least(bits) >= 0

    def encode(self, bits: Array) -> Array:
        keys = bits + bits
        keys ^= _top(bits) - 1
        return keys

    def decode(self, keys: Array) -> Array:
        bits = keys ^ _top(keys)
        bits >>= 1
        bits &= _top(keys)
        return _floats_of(bits)


class NonPositive(Codec):
    """The same for log-probabilities."""

    def fits(self, bits: Array) -> Any:
        return greatest(bits) <= 0

    def encode(self, bits: Array) -> Array:
        keys = bits + bits
        keys += absent_key(bits) + 2
        return keys

    def decode(self, keys: Array) -> Array:
        magnitudes = (keys >> 1) + (_top(keys) >> 1)
        return _scores_of(magnitudes, magnitudes)


class Window(Codec):
    """For logits. The label takes a bit of the exponent, which leaves half of the exponents.

    In float32, those cover 0 and all magnitudes from 2**-64 to 2**64.
    """

    @staticmethod
    def _bounds(array: Array) -> tuple[int, int]:
        low = 63 << 23 if array.itemsize == 4 else 511 << 52
        return low, low + (_top(array) >> 1)

    def fits(self, bits: Array) -> Any:
        low, high = self._bounds(bits)
        magnitudes = bits & _top(bits)
        none_too_large = greatest(magnitudes) <= high
        magnitudes -= 1
        magnitudes &= _top(bits)  # Zero has wrapped around, out of the way.
        return none_too_large & (least(magnitudes) >= low)

    def encode(self, bits: Array) -> Array:
        low, high = self._bounds(bits)
        magnitudes = bits & _top(bits)
        namespace(bits).clip(magnitudes, low, high, out=magnitudes)
        magnitudes -= low
        keys = _descending(bits, magnitudes)
        keys += keys
        return keys

    def decode(self, keys: Array) -> Array:
        levels = keys >> 1
        magnitudes = abs(levels)
        magnitudes += (-magnitudes >> (8 * keys.itemsize - 1)) & self._bounds(keys)[0]
        return _scores_of(levels, magnitudes)


class Wide(Codec):
    """For any float32, in 64-bit keys, which take twice as long to sort."""

    def encode(self, bits: Array) -> Array:
        keys = cast(levels_of(bits), namespace(bits).int64)
        keys += keys
        return keys

    def decode(self, keys: Array) -> Array:
        levels = cast(keys >> 1, namespace(keys).int32)
        return _scores_of(levels, abs(levels))


class Ranked(Codec):
    """For any float64: a key is the score's place among `levels`, which takes a sort to find."""

    def __init__(self, levels: Array) -> None:
        self.levels = levels

    def decode(self, keys: Array) -> Array:
        levels = self.levels.take(keys >> 1)
        return _scores_of(levels, abs(levels))


WIDE = Wide()
NARROW = (NonNegative(), NonPositive(), Window())  # whose keys are as wide as the scores
