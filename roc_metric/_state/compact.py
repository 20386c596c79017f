"""Making stored samples smaller and fewer, without changing any result."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch

from .._backend import arrays
from .._inputs.samples import ABSENT, Dtypes, Samples, alike, concatenate
from .._kernel import runs, sort
from .._kernel.ordering import sort_samples

FAN_IN = 16  # chunks of one size class that are joined at a time
LARGE_CHUNK = 1 << 17  # Chunks of this many scores are not worth copying again.


def nbytes(chunks: Sequence[Samples]) -> int:
    total = 0
    for scores, labels, weights, groups in chunks:
        total += scores.nbytes + labels.nbytes + weights.nbytes + groups.nbytes
    return total


def join_small(chunks: Sequence[Samples]) -> list[Samples]:
    """Join chunks of like dtype and size, so that each sample is copied only a few times."""
    by_size = defaultdict(list)
    for chunk in chunks:
        by_size[(chunk.scores.numel().bit_length() - 1) // 4].append(chunk)
    joined = []
    for sized in by_size.values():
        for group in alike(sized) if len(sized) >= FAN_IN else [sized]:
            worth_it = len(group) >= FAN_IN and group[0].scores.numel() < LARGE_CHUNK
            joined += [concatenate(group)] if worth_it else group
    return joined


def fold_repeats(chunks: Sequence[Samples]) -> Sequence[Samples]:
    """One row per distinct score and label, with its count, if that saves enough memory.

    Otherwise, and for samples with columns or groups, this gives `chunks` itself.
    """
    if not chunks or chunks[0].scores.ndim > 1 or chunks[0].grouped:
        return chunks
    device, dtypes = chunks[0].scores.device, Dtypes.of(chunks)
    rows, budget = sum(chunk.rows for chunk in chunks), nbytes(chunks)
    lacks_float64 = arrays.widest_float(device) != torch.float64
    if (
        device.type == "meta"
        or sort.too_large(rows, device)
        or (lacks_float64 and dtypes.weights.is_floating_point)
    ):
        return chunks
    assert dtypes.scores is not None
    row_bytes = dtypes.scores.itemsize + 1 + dtypes.weights.itemsize
    if _estimate_distinct(chunks, rows) * row_bytes > budget / 2:
        return chunks

    ordered = sort_samples(chunks, dtypes, device)
    folded, size = [], 0
    for pieces in runs.blocks(ordered.runs, arrays.block_size(arrays.counting_device(device))):
        distinct = runs.condense(runs.merge(pieces))
        size += len(distinct.keys) * row_bytes
        if size > budget * 3 / 4:  # The estimate was too hopeful.
            return chunks
        samples = ordered.samples(distinct)
        folded.append(samples._replace(weights=samples.weights.to(dtypes.weights)).to(device))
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
        index = arrays.upload(random.integers(chunk.rows, size=count), chunk.scores)
        pair = (field.index_select(0, index) for field in chunk[:2])
        drawn.append(torch.stack([c.to(arrays.widest_float(c.device)) for c in pair]))
    scores, labels = torch.cat(drawn, 1).cpu().numpy()
    times = np.concatenate(
        [np.unique(scores[labels == label], return_counts=True)[1] for label in range(ABSENT)]
    )
    once, twice = np.count_nonzero(times == 1), np.count_nonzero(times == 2)
    return len(times) + once * (once - 1) / (2 * (twice + 1))
