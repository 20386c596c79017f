"""Cutting sorted runs into score ranges, and putting a range's pieces together."""

from itertools import pairwise

from .._backend import arrays as _arrays
from .._backend.arrays import Array, namespace, nonzero
from .._kernel import keys as _keys
from .._kernel.pack import Run
from .._kernel.sort import sort_runs


def tie_edges(values: Array) -> Array:
    """Where each run of equal values starts, and where the last one stops."""
    xp = namespace(values)
    is_edge = xp.empty(len(values) + 1, dtype=xp.bool, device=values.device)
    is_edge[0] = is_edge[-1] = True
    xp.not_equal(values[1:], values[:-1], out=is_edge[1:-1])
    return nonzero(is_edge)


def condense(run: Run) -> Run:
    """The same samples in one row per distinct score and label."""
    edges = tie_edges(run.keys)
    if run.weights is None:
        return Run(run.keys.take(edges[:-1]), edges[1:] - edges[:-1])
    return Run(run.keys.take(edges[:-1]), _arrays.segment_sums(run.weights, edges))


def merge(pieces: list[Run]) -> Run:
    """One sorted run from several."""
    if len(pieces) == 1:
        return pieces[0]
    xp = namespace(pieces[0].keys)
    keys, weights = zip(*map(condense, pieces), strict=True)
    return sort_runs([Run(xp.concatenate(keys), xp.concatenate(weights))])[0]


def cut(runs: list[Run], edges: list[int], longest_tie: int) -> list[list[Run]]:
    """The runs' pieces before the first edge, and from each edge on. Edges are ascending keys.

    No tie is split. A tie of more than `longest_tie` rows at an edge comes back as its counts,
    so it swells no range.
    """
    ranges: list[list[Run]] = [[] for _ in range(len(edges) + 1)]
    for run in runs:
        keys, xp = run.keys, namespace(run.keys)
        first = _keys.without_labels(xp.asarray(edges, dtype=keys.dtype, device=keys.device))
        starts = [0, *xp.searchsorted(keys, first).tolist(), len(keys)]
        turns = [0, *xp.searchsorted(keys, first | 1).tolist()]
        stops = [0, *xp.searchsorted(keys, first | 1, side="right").tolist()]
        for i, (start, stop) in enumerate(pairwise(starts)):
            if start < stop and stops[i] - start > longest_tie:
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
    return Run(keys[:1], weights.sum(dtype=_arrays.sum_dtype(weights)).reshape(1))


def blocks(runs: list[Run], size: int, longest_tie: int | None = None) -> list[list[Run]]:
    """The runs' pieces in score ranges of about `size` rows."""
    edges = [run.keys[size::size].tolist() for run in runs if len(run.keys) > size]
    if not edges:
        return [runs] if runs else []
    ranges = cut(runs, sorted(set().union(*edges)), longest_tie or 2 * size)
    return [pieces for pieces in ranges if pieces]
