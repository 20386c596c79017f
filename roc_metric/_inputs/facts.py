"""Finding the facts of `flags` that depend on values, without waiting for an accelerator.

Each function gives an int on the host, and a 0-d tensor on an accelerator.
"""

import numpy as np
import torch
from torch import Tensor

from .._backend.arrays import Array, greatest, least, namespace, to_array
from .._backend.threads import map_blocks
from . import flags
from .samples import ABSENT, NO_CLASS, Samples

SLACK = 0.01  # A row is a probability vector if its values and their sum miss by no more.


def of_pairs(labels: Tensor, shape: tuple[int, ...]) -> Array:
    """Whether the flat labels of a batch of `shape` are one-hot along its dimension of size 2."""
    first, second = map(to_array, labels.view(shape).unbind(1 if shape[1] == 2 else -1))
    total = first + second
    found = ((total != 1) & (total != 2 * ABSENT)).any() * flags.UNPAIRED
    found += (first == 1).any() * flags.FIRST_OF_PAIR + (second == 1).any() * flags.SECOND_OF_PAIR
    return found if isinstance(found, Tensor) else int(found)


def of_class_scores(samples: Samples) -> Array:
    """`LOGITS` if a class score lies outside [0, 1], in a row that is no probability vector."""
    if not samples.scores.is_cpu:
        shown = _shows_logits(samples.scores, *samples.scores.aminmax(dim=1))
        return (shown & (samples.labels != NO_CLASS)).any() * flags.LOGITS

    found = False

    def look_at(block: slice) -> None:
        nonlocal found
        if found:
            return
        piece = samples.slice(block.start, block.stop)
        if least(piece.labels.numpy()) == NO_CLASS and not (piece := piece.present()).rows:
            return
        scores = to_array(piece.scores)
        excess = max(-least(scores), greatest(scores) - 1)
        if excess > SLACK or (
            excess > 0 and _shows_logits(scores, scores.min(1), scores.max(1)).any()
        ):
            found = True

    map_blocks(look_at, samples.rows, width=samples.scores.shape[1])
    return found * flags.LOGITS


def _shows_logits(scores: Array, lowest: Array, highest: Array) -> Array:
    sums = scores.sum(1, dtype=namespace(scores).float32)
    far_off = (lowest < -SLACK) | (highest > 1 + SLACK) | (abs(sums - 1) > SLACK)
    return far_off & ((lowest < 0) | (highest > 1))


def sum_to_one(samples: Samples) -> bool:
    """Whether all rows on the host do, so closely that logits would hardly do it by chance."""
    # Scores that were widened to float64 still carry the rounding of a float32 softmax.
    tolerance = 2 * torch.finfo(samples.scores.dtype).eps + 3e-5
    scores = to_array(samples.scores)
    # On short rows, einsum is several times as fast as sum. On long ones it rounds more.
    sums = np.einsum("ij->i", scores) if scores.shape[1] <= 256 else scores.sum(1)
    return max(greatest(sums) - 1, 1 - least(sums)) <= tolerance
