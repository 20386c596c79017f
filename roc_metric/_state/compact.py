"""Making stored samples smaller and fewer, without changing any result."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch

from .._backend import arrays as _arrays
from .._backend.arrays import to_tensor
from .._inputs.samples import ABSENT, Dtypes, Samples, concatenate
from .._kernel import keys as _keys
from .._kernel import runs as _runs
from .._kernel import sort as _sort

FAN_IN = 16  # chunks of one size class that are joined at a time
LARGE_CHUNK = 1 << 24  # Joining chunks of this many rows would cost more memory than it is worth.


def nbytes(chunks: Sequence[Samples]) -> int:
    total = 0
    for scores, labels, weights in chunks:
        total += scores.nbytes + labels.nbytes + weights.nbytes
    return total


def join_small(chunks: Sequence[Samples]) -> list[Samples]:
    """Join chunks of like dtype and size, so that each sample is copied only a few times."""
    groups = defaultdict(list)
    for chunk in chunks:
        scores, _, weights = chunk
        size_class = (scores.numel().bit_length() - 1) // 4
        groups[scores.dtype, weights.numel() and weights.dtype, size_class].append(chunk)
    joined = []
    for group in groups.values():
        worth_it = len(group) >= FAN_IN and group[0].rows < LARGE_CHUNK
        joined += [concatenate(group)] if worth_it else group
    return joined


def fold_repeats(chunks: Sequence[Samples]) -> Sequence[Samples]:
    """One row per distinct score and label, with its count, if that saves enough memory."""
    device, dtypes = chunks[0].scores.device, Dtypes.of(chunks)
    rows, budget = sum(chunk.rows for chunk in chunks), nbytes(chunks)
    lacks_float64 = _arrays.widest_float(device) != torch.float64
    if (
        device.type == "meta"
        or _sort.too_large(rows, device)
        or (lacks_float64 and dtypes.weights.is_floating_point)
    ):
        return chunks
    assert dtypes.scores is not None
    row_bytes = dtypes.scores.itemsize + 1 + dtypes.weights.itemsize
    if _estimate_distinct(chunks, rows) * row_bytes > budget / 2:
        return chunks

    samples = _sort.sort(chunks, dtypes, device)
    folded, size = [], 0
    for negative, runs in zip(_keys.SIDES, samples.sides, strict=True):
        for pieces in _runs.blocks(runs, _arrays.block_size(device)):
            keys, weights = _runs.condense(_runs.merge(pieces))
            size += len(keys) * row_bytes
            if size > budget * 3 / 4:  # The estimate was too hopeful.
                return chunks
            folded.append(
                Samples(
                    to_tensor(_keys.scores_of(keys, negative)).to(device, dtypes.scores),
                    to_tensor(_keys.labels_of(keys)).to(device, torch.uint8),
                    to_tensor(weights).to(device, dtypes.weights),
                )
            )
    return [concatenate(folded)] if folded else []


def _estimate_distinct(chunks: Sequence[Samples], rows: int) -> float:
    """Chao's estimate of the distinct (score, label) pairs, from about 16 sqrt(rows) draws.

    That many draws from all-distinct rows hold about 128 pairs drawn twice, which is enough to
    tell. They are random because a stride would miss the repeats in sorted or upsampled data.
    """
    random = np.random.default_rng(0)
    drawn = []
    for chunk in chunks:
        count = math.ceil(16 * chunk.rows / math.sqrt(rows))
        index = torch.from_numpy(random.integers(chunk.rows, size=count)).to(chunk.scores.device)
        drawn.append((chunk.scores[index], chunk.labels[index]))
    scores, labels = (
        np.concatenate([part.cpu().double().numpy() for part in column])
        for column in zip(*drawn, strict=True)
    )
    times = np.concatenate(
        [np.unique(scores[labels == label], return_counts=True)[1] for label in range(ABSENT)]
    )
    once, twice = np.count_nonzero(times == 1), np.count_nonzero(times == 2)
    return len(times) + once * (once - 1) / (2 * (twice + 1))
