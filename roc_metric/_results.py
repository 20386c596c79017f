"""From a table to what the user gets: an area, a curve or confusion counts."""

import math
import warnings
from collections.abc import Callable
from itertools import accumulate
from typing import Literal, NamedTuple, TypeAlias

import torch
from torch import Tensor

from . import _area, _arrays
from ._area import ALONE, Exact, Peers
from ._arrays import Array, move, namespace, to_array
from ._counts import Counts, Table
from .curve import ROCCurve

Undefined: TypeAlias = Literal["nan", "raise", "quiet"]


class ConfusionCounts(NamedTuple):
    """The confusion matrix of `score >= thresholds[i]`, one row per point of the ROC curve.

    The counts are int64, or float64 sums where there are sample weights.
    """

    thresholds: Tensor
    tp: Tensor
    fp: Tensor
    tn: Tensor
    fn: Tensor


def check_defined(positives: Exact | float, negatives: Exact | float, mode: Undefined) -> bool:
    if positives and negatives:
        return True
    message = (
        f"No {'negative' if positives else 'positive'} samples in targets, so the ROC curve and "
        "its area are undefined. Pass samples of both classes; check pos_label and ignore_index."
    )
    if mode == "raise":
        raise ValueError(f'{message} To get NaN instead, set on_undefined="nan".')
    if mode == "nan":
        warnings.warn(message, stacklevel=4)
    return False


def auroc(table: Table, max_fpr: float | None, mode: Undefined, peers: Peers = ALONE) -> Tensor:
    area, total = _area.auroc(table, max_fpr, peers)
    check_defined(total.positives, total.negatives, mode)
    return _arrays.scalar(area, table.device)


def curve(table: Table, mode: Undefined) -> ROCCurve:
    def write_rate(counts: Array, total: float, out: Array) -> None:
        xp = namespace(out)
        out[:] = counts
        # With a Python number for a divisor, CUDA multiplies by its rounded reciprocal.
        out /= xp.full((), total or math.nan, dtype=xp.float64, device=out.device)

    thresholds, tpr, fpr, _ = _points(table, mode, torch.float64, write_rate)
    return ROCCurve(*(move(column, table.device) for column in (fpr, tpr, thresholds)))


def confusion_counts(table: Table, mode: Undefined) -> ConfusionCounts:
    def write_count(counts: Array, total: float, out: Array) -> None:
        out[:] = counts

    thresholds, tp, fp, totals = _points(table, mode, table.dtypes.weights, write_count)
    columns = thresholds, tp, fp, totals[1] - fp, totals[0] - tp
    return ConfusionCounts(*(move(column, table.device) for column in columns))


def _points(
    table: Table, mode: Undefined, dtype: torch.dtype, write: Callable[[Array, float, Array], None]
) -> tuple[Tensor, Tensor, Tensor, tuple[float, float]]:
    """The thresholds, what `write` makes of tp and of fp at each, and the two totals."""
    # Counting large tables twice, once for the sizes, is faster than keeping them.
    if len(table.blocks) <= 2:
        kept: list[Callable[[], Counts]] = [
            lambda counts=counts: counts  # type: ignore[misc]
            for counts in table.map(lambda counts: counts)
        ]
        table = table._replace(blocks=kept)
    sizes = table.map(lambda c: (len(c.tp) - 1, c.tp[-1].item(), c.fp[-1].item()))
    starts, tp_above, fp_above = (
        list(accumulate((size[i] for size in sizes), initial=int(i == 0))) for i in range(3)
    )
    totals = tp_above[-1], fp_above[-1]
    _area.check_weight_total(sum(totals))
    check_defined(*totals, mode)

    device = _arrays.counting_device(table.device)
    score_dtype = table.dtypes.scores or torch.float32
    thresholds = _arrays.empty(starts[-1], torch.promote_types(score_dtype, torch.float32), device)
    tp, fp = (_arrays.empty(starts[-1], dtype, device) for _ in range(2))
    scores, tp_out, fp_out = to_array(thresholds), to_array(tp), to_array(fp)

    def write_block(i: int) -> None:
        counts, rows = table.blocks[i](), slice(starts[i], starts[i + 1])
        write(counts.tp[1:] + tp_above[i], totals[0], tp_out[rows])
        write(counts.fp[1:] + fp_above[i], totals[1], fp_out[rows])
        if table.grid is None:
            scores[rows] = counts.thresholds()

    _arrays.map_threads(write_block, range(len(table.blocks)), table.threads)
    if table.grid is not None:
        return table.grid.clone(), tp[1:-1], fp[1:-1], totals
    write(0, totals[0], tp_out[:1])
    write(0, totals[1], fp_out[:1])
    thresholds = thresholds.to(score_dtype)
    thresholds[0] = _above(thresholds[1]) if len(thresholds) > 1 else math.inf
    return thresholds, tp, fp, totals


def _above(score: Tensor) -> Tensor:
    """The threshold that no sample reaches: `score + 1`, or the next value if that is no higher."""
    raised = score + 1
    return raised if raised > score else score.nextafter(torch.full_like(score, math.inf))
