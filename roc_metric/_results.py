"""From a table to what the user gets: an area, a curve or confusion counts."""

import math
import warnings
from itertools import accumulate
from typing import Literal, NamedTuple, TypeAlias

import torch
from torch import Tensor

from ._backend import arrays as _arrays
from ._backend.arrays import CPU, Array, move, to_array
from ._kernel.counts import Counts, Table
from ._stats import area as _area
from ._stats.area import ALONE, Exact, Peers
from .curve.roc import ROCCurve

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
    thresholds, tpr, fpr, _ = _points(table, mode, as_rates=True)
    return ROCCurve(*(move(column, table.device) for column in (fpr, tpr, thresholds)))


def confusion_counts(table: Table, mode: Undefined) -> ConfusionCounts:
    thresholds, tp, fp, (positives, negatives) = _points(table, mode, as_rates=False)
    columns = thresholds, tp, fp, negatives - fp, positives - tp
    return ConfusionCounts(*(move(column, table.device) for column in columns))


def _points(
    table: Table, mode: Undefined, as_rates: bool
) -> tuple[Tensor, Tensor, Tensor, tuple[float, float]]:
    """The thresholds, tp and fp at each, and the numbers of positives and negatives."""
    # Counting a large table twice, once for its size, is faster than keeping it.
    kept = table.map(lambda counts: counts) if len(table.blocks) <= 2 * table.threads else []
    sizes = list(map(_size, kept)) or table.map(_size)
    starts, tp_above, fp_above = (
        list(accumulate(column)) for column in zip((1, 0, 0), *sizes, strict=True)
    )
    totals = tp_above[-1], fp_above[-1]
    _area.check_weight_total(sum(totals))
    check_defined(*totals, mode)

    device = _arrays.counting_device(table.device)
    score_dtype = table.dtypes.scores or torch.float32
    thresholds = _arrays.empty(starts[-1], torch.promote_types(score_dtype, torch.float32), device)
    dtype = torch.float64 if as_rates else table.dtypes.weights
    tp, fp = _arrays.empty(starts[-1], dtype, device), _arrays.empty(starts[-1], dtype, device)
    scores, tp_out, fp_out = to_array(thresholds), to_array(tp), to_array(fp)

    def write(out: Array, counts: Array, above: float, total: float) -> None:
        out[:] = counts
        if above:
            out += above
        if as_rates:
            _arrays.divide(out, total or math.nan)

    def write_block(i: int) -> None:
        counts, rows = kept[i] if kept else table.blocks[i](), slice(starts[i], starts[i + 1])
        write(tp_out[rows], counts.tp[1:], tp_above[i], totals[0])
        write(fp_out[rows], counts.fp[1:], fp_above[i], totals[1])
        if table.grid is None:
            scores[rows] = counts.thresholds()

    _arrays.map_threads(write_block, range(len(table.blocks)), table.threads)
    if table.grid is not None:
        return table.grid.clone(), tp[1:-1], fp[1:-1], totals
    tp_out[0], fp_out[0] = (math.nan if as_rates and not total else 0 for total in totals)
    scores[0] = _above(scores[1].item(), score_dtype) if len(scores) > 1 else math.inf
    return thresholds.to(score_dtype), tp, fp, totals


def _size(counts: Counts) -> tuple[int, float, float]:
    return len(counts.tp) - 1, counts.tp[-1].item(), counts.fp[-1].item()


def _above(score: float, dtype: torch.dtype) -> float:
    """The threshold that no sample reaches: `score + 1`, or the next value if that is no higher."""
    raised = torch.scalar_tensor(score + 1, dtype=torch.float64, device=CPU).to(dtype)
    if raised.item() <= score:
        raised = raised.nextafter(torch.full_like(raised, math.inf))
    return raised.item()
