"""From the samples of one curve to their sorted keys, and back."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import torch

from .._backend import arrays
from .._backend.arrays import Array, to_array, to_tensor
from .._backend.threads import map_threads, thread_count
from .._inputs.samples import Dtypes, Samples, alike, concatenate
from . import patterns, runs, sort
from .keys import NARROW, WIDE, Codec, labels_of
from .pack import Packed, Piece, pack, pack_block
from .sort import Run


class Sorted(NamedTuple):
    """Samples from high scores to low, as a run without weights, or one with, or both."""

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
        labels, size = arrays.empty(rows, torch.uint8, device), arrays.block_size(device)

        def decode(start: int) -> None:
            block = slice(start, start + size)
            to_array(scores)[block] = self.codec.decode(run.keys[block])
            to_array(labels)[block] = labels_of(run.keys[block])

        map_threads(decode, range(0, rows, size), thread_count(rows, device))
        weights = None if run.weights is None else to_tensor(run.weights)
        return Samples.of(scores.to(self.dtypes.scores), labels, weights)


def sort_samples(chunks: Sequence[Samples], dtypes: Dtypes, device: torch.device) -> Sorted:
    """Sort the samples that are present, in the dtypes given."""
    if not arrays.on_host(device):
        sort.check_size(sum(chunk.rows for chunk in chunks), device)
        chunks = _fewer([chunk.to(arrays.counting_device(device)) for chunk in chunks])
    plain: list[Samples] = []
    weighted: list[Samples] = []
    for chunk in chunks:
        if chunk.rows:
            (weighted if chunk.weighted else plain).append(chunk)
    if plain and patterns.has_few_patterns(plain, dtypes):
        counted = patterns.count_patterns(plain)
        plain, weighted = [], [*weighted, counted] if counted.rows else weighted
    if not plain and not weighted:
        return Sorted([], WIDE, dtypes, device)

    keys, codec, some_absent = pack_samples([*plain, *weighted], dtypes)
    if weighted:
        weights = _weights(weighted, dtypes)
        split = len(keys) - len(weights)
        unsorted = [Run(keys[:split]), Run(keys[split:], weights)][not plain :]
    else:
        unsorted = [Run(keys)]
    ordered = [sort.sort(run) for run in unsorted]
    if some_absent:
        ordered = [runs.without_absent(run) for run in ordered]
    return Sorted(ordered, codec, dtypes, device)


def pack_samples(chunks: Sequence[Samples], dtypes: Dtypes, roomy: bool = False) -> Packed:
    """The keys of these chunks' rows, in order. There must be a row."""
    device, double = chunks[0].scores.device, dtypes.scores == torch.float64
    if len(chunks) == 1 and chunks[0].rows <= arrays.HOST_BLOCK // 128 and not double:
        # For so few rows, fitting logits into narrow keys takes longer than sorting wide ones.
        return pack_block(*_read(chunks[0], double), () if roomy else NARROW[:1])  # type: ignore[return-value]
    parts = [piece for chunk in chunks for piece in chunk.pieces(arrays.block_size(device))]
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
    columns = [chunk.weights for chunk in chunks]
    if any(column.dtype != torch.float32 for column in columns):  # float32 widens as it is summed.
        columns = [column.to(dtypes.weights) for column in columns]
    return to_array(columns[0] if len(columns) == 1 else arrays.join(columns))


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
