"""From the samples of one curve to their sorted keys, and back."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import torch

from .._backend import arrays
from .._backend.arrays import Array, to_array, to_tensor
from .._backend.threads import map_blocks, shared_block_size
from .._inputs.samples import ABSENT, Dtypes, Samples, alike, as_one, concatenate
from . import patterns, runs, sort, ties
from .keys import NARROW, WIDE, Codec, labels_of
from .pack import Packed, Piece, pack
from .sort import Run

FEW_PER_BLOCK = 64  # `sort_few` serves up to a 64th of a block.


class Sorted(NamedTuple):
    """Samples from high scores to low: a run of those without weights, and one of the others."""

    runs: list[Run]  # on the `counting_device` of `device`
    codec: Codec
    dtypes: Dtypes
    device: torch.device

    @property
    def rows(self) -> int:
        return sum(len(run.keys) for run in self.runs)

    def samples(self, run: Run) -> Samples:
        """The samples that a run of these keys stands for, in its order."""
        device, rows = arrays.counting_device(self.device), len(run.keys)
        assert self.dtypes.scores is not None
        scores = arrays.empty(rows, torch.promote_types(self.dtypes.scores, torch.float32), device)
        labels = arrays.empty(rows, torch.uint8, device)

        def decode(block: slice) -> None:
            to_array(scores)[block] = self.codec.decode(run.keys[block])
            to_array(labels)[block] = labels_of(run.keys[block])

        map_blocks(decode, rows, device)
        weights = None if run.weights is None else to_tensor(run.weights)
        return Samples.of(scores.to(self.dtypes.scores), labels, weights)


def _by_weights(chunks: Sequence[Samples]) -> tuple[list[Samples], list[Samples]]:
    """The chunks without weights, and those with. Empty ones are left out."""
    plain: list[Samples] = []
    weighted: list[Samples] = []
    for chunk in chunks:
        if chunk.rows:
            (weighted if chunk.weighted else plain).append(chunk)
    return plain, weighted


def sort_samples(chunks: Sequence[Samples], dtypes: Dtypes, device: torch.device) -> Sorted:
    """Sort the samples that are present, in the dtypes given."""
    if not arrays.on_host(device):
        sort.check_size(sum(chunk.rows for chunk in chunks), device)
        chunks = _fewer([chunk.to(arrays.counting_device(device)) for chunk in chunks])
    plain, weighted = _by_weights(chunks)
    if plain and patterns.has_few_patterns(plain, dtypes):
        counted = patterns.count_patterns(plain)
        plain, weighted = [], [*weighted, counted] if counted.rows else weighted
    if not plain and not weighted:
        return Sorted([], WIDE, dtypes, device)

    keys, codec, some_absent = pack_samples([*plain, *weighted], dtypes)
    split = sum(chunk.rows for chunk in plain)
    ordered = [sort.sort(keys[:split])] if plain else []
    if weighted:
        ordered.append(sort.sort(keys[split:], _weights(weighted, dtypes)))
    if some_absent:
        ordered = [runs.without_absent(run) for run in ordered]
    return Sorted(ordered, codec, dtypes, device)


def in_order(chunks: Sequence[Samples], dtypes: Dtypes, device: torch.device) -> list[Samples]:
    """The samples that are present, in at most two chunks that each go from high scores to low."""
    if arrays.on_host(arrays.counting_device(device)):
        ordered = sort_samples(chunks, dtypes, device)
        return [ordered.samples(run) for run in ordered.runs if len(run.keys)]
    sort.check_size(sum(chunk.rows for chunk in chunks), device)
    each = [ties.in_order(as_one(some).to(device)) for some in _by_weights(chunks) if some]
    return [own._replace(scores=own.scores.to(dtypes.scores)) for own in each if own.rows]


def sort_few(samples: Samples) -> tuple[Run, Codec] | None:
    """A short way for a few host samples with scores of up to 32 bits, none of which is absent."""
    scores, labels = to_array(samples.scores), samples.labels.numpy()
    if scores.itemsize > 4 or not 0 < len(scores) <= arrays.HOST_BLOCK // FEW_PER_BLOCK:
        return None
    if ABSENT in labels.tobytes():  # A tenth of the time of an array comparison.
        return None
    bits = scores.view(np.int32)
    # For so few rows, fitting logits into narrow keys takes longer than sorting wide ones.
    codec = NARROW[0] if NARROW[0].fits(bits) else WIDE
    keys = codec.encode(bits)
    keys |= labels
    if samples.weighted:
        return sort.sort(keys, samples.weights.numpy()), codec
    keys.sort()
    return Run(keys), codec


def pack_samples(chunks: Sequence[Samples], dtypes: Dtypes, roomy: bool = False) -> Packed:
    """The keys of these chunks' rows, in order. There must be a row."""
    device, double = chunks[0].scores.device, dtypes.scores == torch.float64
    size = shared_block_size(sum(chunk.rows for chunk in chunks), device)
    parts = [piece for chunk in chunks for piece in chunk.pieces(size)]
    if size > arrays.block_size(device) and parts[0].rows > (few := arrays.HOST_BLOCK // 16):
        # The other threads start only once the first piece has chosen the codec.
        parts[:1] = parts[0].slice(0, few), parts[0].slice(few, parts[0].rows)
    edges = list(accumulate((part.rows for part in parts), initial=0))
    pieces = [
        Piece(slice(edges[i], edges[i + 1]), partial(_read, part, double))
        for i, part in enumerate(parts)
    ]
    return pack(pieces, (edges[-1],), device, roomy)


def _read(samples: Samples, double: bool) -> tuple[Array, Array]:
    scores = to_array(samples.scores)
    if double:
        scores = arrays.cast(scores, arrays.namespace(scores).float64)
    return scores, to_array(samples.labels)


def _weights(chunks: Sequence[Samples], dtypes: Dtypes) -> Array:
    fields = [chunk.weights for chunk in chunks]
    if any(field.dtype != torch.float32 for field in fields):  # float32 widens as it is summed.
        fields = [field.to(dtypes.weights) for field in fields]
    return to_array(fields[0] if len(fields) == 1 else arrays.join(fields))


def _fewer(chunks: Sequence[Samples]) -> list[Samples]:
    """Join small chunks, since an accelerator waits once for each piece that it packs."""
    joined: list[Samples] = []
    for similar in alike([Samples.of(*chunk[:3]) for chunk in chunks]):
        parts: list[list[Samples]] = [[]]
        rows = 0
        for chunk in similar:
            rows += chunk.rows
            if rows > arrays.DEVICE_BLOCK and parts[-1]:
                parts.append([])
                rows = chunk.rows
            parts[-1].append(chunk)
        joined += [part[0] if len(part) == 1 else concatenate(part) for part in parts]
    return joined
