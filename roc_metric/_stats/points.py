"""Every point of a table's curve, as the tensors that users get."""

import math
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._backend import arrays
from .._backend.arrays import Array, divide, flip, move, namespace, to_array, to_tensor
from .._backend.threads import map_threads
from .._kernel.counts import Block, Counts
from .._kernel.segments import Segments, Whole
from .._kernel.steps import below
from .._kernel.table import Table, Tables
from .reading import Reading, as_rows
from .undefined import check_weight_total


def _divisor(total: Any) -> Any:
    """A class's size, or NaN for 0, so that the rates of a missing class are NaN."""
    if isinstance(total, int | float):
        return total or math.nan
    total = arrays.cast(total, namespace(total).float64)
    return namespace(total).where(total > 0, total, math.nan)


def precision(tp: Array, fp: Array) -> Array:
    """The share of positives among the flagged samples, or 1 where none is flagged."""
    predicted = tp + fp
    none = predicted == 0
    return divide(tp + none, predicted + none)


class Axes(NamedTuple):
    """What a kind of curve shows at each point."""

    # From tp, fp, and the `_divisor` of each class.
    values: Callable[..., Sequence[Array]]
    ascending: bool = False  # Low thresholds come first, and the empty prediction has none.
    counts: bool = False  # The values are counts, not rates.


RATES = Axes(lambda tp, fp, positives, negatives: (divide(fp, negatives), divide(tp, positives)))
COUNTS = Axes(lambda tp, fp, positives, negatives: (tp, fp), counts=True)
PRECISION_RECALL = Axes(
    lambda tp, fp, positives, negatives: (precision(tp, fp), divide(tp, positives)), ascending=True
)


class Points(NamedTuple):
    """Curves end to end: two values for each point, and the thresholds."""

    first: Tensor
    second: Tensor
    thresholds: Tensor
    sizes: list[int]  # how many points each curve has; empty if they are binned
    totals: Reading  # of which only the class sizes mean anything


def of_table(table: Table, axes: Axes) -> Points:
    if table.grid is not None:
        binned = _of_bins(table.blocks[0](), table.grid, table.device, axes)
        number = float if table.dtypes.weights.is_floating_point else int
        sizes = Reading(*(number(field[0]) for field in binned.totals))
        return Points(binned.first[0], binned.second[0], binned.thresholds, [], sizes)
    score_dtype = table.dtypes.scores or torch.float32
    if len(table.blocks) > 1:
        first, second, scores, totals = _of_blocks(table, axes)
    else:
        counts = table.blocks[0]().counts() if table.blocks else _no_counts(table)
        totals = counts.points.last(counts.tp), counts.points.last(counts.fp)
        check_weight_total(sum(totals))
        first, second = axes.values(counts.tp, counts.fp, *map(_divisor, totals))
        scores = counts.thresholds()
        if axes.ascending:
            first, second, scores = (arrays.reverse(field) for field in (first, second, scores))
        else:
            xp = namespace(scores)
            scores = xp.concatenate([xp.empty(1, dtype=scores.dtype, device=scores.device), scores])
    if not axes.ascending:
        scores[:1] = above(scores[1:2], score_dtype) if len(scores) > 1 else math.inf
    thresholds = to_tensor(scores)
    if score_dtype in arrays.HALF_FLOATS:
        thresholds = thresholds.to(score_dtype)
    fields = [move(c, table.device) for c in (to_tensor(first), to_tensor(second), thresholds)]
    return Points(*fields, [len(first)], Reading(0, *totals))  # type: ignore[arg-type, call-arg]


def _no_counts(table: Table) -> Counts:
    device = arrays.counting_device(table.device)
    zeros = to_array(torch.zeros(2, 1, dtype=table.dtypes.weights, device=device))
    scores = to_array(torch.empty(0, dtype=table.dtypes.scores or torch.float32, device=device))
    return Counts(zeros[0], zeros[1], lambda: scores, Whole(0))


def _of_blocks(table: Table, axes: Axes) -> tuple[Array, Array, Array, tuple[Any, Any]]:
    """The two values, the thresholds and the totals. The threshold above all is left unwritten."""
    # Finding the blocks' sizes in a pass of its own is faster than keeping all their counts.
    shapes = table.map(lambda block: block.shape())
    starts, tp_above, fp_above = (list(accumulate(c)) for c in zip((1, 0, 0), *shapes, strict=True))
    size, totals = starts[-1], (tp_above[-1], fp_above[-1])
    check_weight_total(sum(totals))

    assert table.dtypes.scores is not None
    dtype = table.dtypes.weights if axes.counts else torch.float64
    dtypes = dtype, dtype, torch.promote_types(table.dtypes.scores, torch.float32)
    device = arrays.counting_device(table.device)
    first, second, scores = (to_array(arrays.empty(size, dtype, device)) for dtype in dtypes)

    def write(out: Array, stop: int, values: Array) -> None:
        if axes.ascending:
            out[size - stop : size - stop + len(values)] = flip(values)
        else:
            out[stop - len(values) : stop] = values

    def write_block(i: int) -> None:
        tp, fp, thresholds, _ = below(table.blocks[i]().counts(), tp_above[i], fp_above[i])
        new = 1 if i else 0  # Only the first block's first point is new: the empty prediction.
        for out, values in zip(
            (first, second), axes.values(tp[new:], fp[new:], *map(_divisor, totals)), strict=True
        ):
            write(out, starts[i + 1], values)
        write(scores, starts[i + 1], thresholds())

    map_threads(write_block, range(len(table.blocks)), table.threads)
    return first, second, scores[:-1] if axes.ascending else scores, totals


def above(scores: Array, dtype: torch.dtype) -> Array:
    """Thresholds that no sample reaches: `score + 1`, or the next value if that is no higher."""
    if isinstance(scores, np.ndarray) and dtype not in arrays.HALF_FLOATS:
        raised = scores + 1
        if not np.count_nonzero(raised <= scores):
            return raised
    tensor = to_tensor(scores).to(dtype)
    above = (tensor.double() + 1).to(dtype)
    return to_array(above.maximum(tensor.nextafter(torch.full_like(tensor, math.inf))))


def of_tables(tables: Tables, axes: Axes) -> list[Points]:
    def of_block(block: Block) -> Points:
        if tables.grid is None:
            return _of_segments(block, tables, axes)
        return _of_bins(block, tables.grid, tables.device, axes)

    return tables.map(of_block, lambda table: of_table(table, axes))


def by_curve(parts: Sequence[Points], axes: Axes) -> tuple[Any, Any, Any]:
    """The three fields of what `of_tables` gave, laid out as `ROCCurves` has them."""
    if parts and not parts[0].sizes:  # Binned curves come as one part, with a row for each.
        return parts[0][:3]
    first: list[Tensor] = []
    second: list[Tensor] = []
    thresholds: list[Tensor] = []
    for part in parts:
        first += part.first.split_with_sizes(part.sizes)
        second += part.second.split_with_sizes(part.sizes)
        thresholds += part.thresholds.split_with_sizes([n - axes.ascending for n in part.sizes])
    return first, second, thresholds


def _of_segments(block: Block, tables: Tables, axes: Axes) -> Points:
    tp, fp, thresholds, points = block.counts()
    assert isinstance(points, Segments)
    xp, totals = namespace(tp), (points.last(tp), points.last(fp))
    # Each curve gains a point at which nothing is flagged. It reads row 0, where both totals are 0.
    steps = xp.arange(len(points.edges), device=tp.device)
    whole = Segments(points.edges + steps, points.size + len(steps) - 1)
    rows = xp.arange(whole.size, device=tp.device)
    if axes.ascending:
        rows = whole.spread(points.stops + whole.starts) - rows
    else:
        rows -= whole.spread(steps[:-1])
    rows[whole.stops - 1 if axes.ascending else whole.starts] = xp.zeros_like(whole.starts)
    sizes = (whole.spread(_divisor(total)) for total in totals)
    values = axes.values(tp.take(rows), fp.take(rows), *sizes)

    dtype, scores = tables.dtypes.scores or torch.float32, thresholds()
    if axes.ascending:
        order = points.spread(points.starts + points.stops - 1)
        scores = scores.take(order - xp.arange(points.size, device=tp.device))
    else:
        scores = xp.concatenate(
            [scores, xp.full((1,), math.inf, dtype=scores.dtype, device=tp.device)]
        )
        highest = scores.take(xp.where(points.sizes > 0, points.starts, points.size))
        scores = scores[rows - 1]
        scores[whole.starts] = above(highest, dtype)
    fields = *map(to_tensor, values), to_tensor(scores).to(dtype)
    reading = Reading(totals[0] * 0, *totals)
    return Points(*(move(c, tables.device) for c in fields), whole.sizes.tolist(), reading)  # type: ignore[arg-type, call-arg]


def _of_bins(block: Block, grid: Tensor, device: torch.device, axes: Axes) -> Points:
    """A row of values for each curve, at thresholds that all share."""
    counts = block.counts()
    tp, fp = (totals[1:].reshape(-1, len(grid) + 1) for totals in counts[:2])
    totals = tp[:, -1:], fp[:, -1:]
    reading = Reading(*as_rows([Reading(0 * tp[:, -1], tp[:, -1], fp[:, -1])]))
    tp, fp = tp[:, :-1], fp[:, :-1]
    if axes.ascending:
        xp = namespace(tp)
        tp, fp = (xp.concatenate([flip(c.T).T, 0 * c[:, :1]], 1) for c in (tp, fp))
    values = (to_tensor(arrays.contiguous(v)) for v in axes.values(tp, fp, *map(_divisor, totals)))
    fields = *values, grid.flip(0) if axes.ascending else grid.clone()
    return Points(*(move(field, device) for field in fields), [], reading)  # type: ignore[arg-type, call-arg]
