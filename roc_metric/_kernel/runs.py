"""Cutting sorted runs into score ranges, and putting a range's pieces together."""

from itertools import pairwise

from .._backend import arrays
from .._backend.arrays import Array, cast, namespace
from .._backend.sums import sum_dtype
from .keys import absent_key, without_labels
from .segments import Segments, Whole, tie_edges
from .sort import Run, sort


def without_absent(run: Run) -> Run:
    """A sorted run without the absent samples at its start."""
    return run.slice(_places(run.keys, [absent_key(run.keys) + 1])[0], len(run.keys))


def condense(run: Run) -> Run:
    """The same samples in one row per distinct score and label."""
    edges = tie_edges(run.keys, Whole(len(run.keys)))
    repeats = Segments(edges, len(run.keys))
    weights = repeats.sizes if run.weights is None else repeats.sum(run.weights)
    return Run(run.keys.take(repeats.starts), weights)


def merge(pieces: list[Run]) -> Run:
    """One sorted run from several."""
    if len(pieces) == 1:
        return pieces[0]
    xp = namespace(pieces[0].keys)
    keys, weights = zip(*map(condense, pieces), strict=True)
    return sort(xp.concatenate(keys), xp.concatenate(weights))


def _places(keys: Array, values: list[int]) -> list[int]:
    """How many of the sorted keys are below each value."""
    wanted = cast(arrays.upload(values, keys), keys.dtype)
    return namespace(keys).searchsorted(keys, wanted).tolist()


def _cut(runs: list[Run], edges: list[int], longest_tie: int) -> list[list[Run]]:
    """The runs' pieces before the first edge, and from each edge on. Edges are ascending even keys.

    No tie is split. A tie of more than `longest_tie` rows at an edge comes back as a row for each
    label, with its count, so that no range gets much longer than the others.
    """
    ranges: list[list[Run]] = [[] for _ in range(len(edges) + 1)]
    for run in runs:
        last = -absent_key(run.keys) - 1
        places = _places(run.keys, [min(edge + i, last) for edge in edges for i in range(3)])
        starts, turns, stops = ([0, *places[i::3]] for i in range(3))
        if edges[-1] + 2 > last:
            stops[-1] = len(run.keys)
        for i, (start, stop) in enumerate(pairwise([*starts, len(run.keys)])):
            if stops[i] - start > longest_tie:
                classes = run.slice(start, turns[i]), run.slice(turns[i], stops[i])
                ranges[i] += [_one_row(tie) for tie in classes if len(tie.keys)]
                start = stops[i]
            if start < stop:
                ranges[i].append(run.slice(start, stop))
    return ranges


def _one_row(equal: Run) -> Run:
    keys, weights = equal
    xp = namespace(keys)
    if weights is None:
        return Run(keys[:1], xp.full((1,), len(keys), dtype=xp.int64, device=keys.device))
    return Run(keys[:1], weights.sum(dtype=sum_dtype(weights)).reshape(1))


def blocks(runs: list[Run], size: int, longest_tie: int | None = None) -> list[list[Run]]:
    """The runs' pieces in score ranges of about `size` rows."""
    runs = [run for run in runs if len(run.keys)]
    edges = [without_labels(run.keys[size::size]).tolist() for run in runs if len(run.keys) > size]
    if not edges:
        return [runs] if runs else []
    ranges = _cut(runs, sorted(set().union(*edges)), longest_tie or 2 * size)
    return [pieces for pieces in ranges if pieces]
