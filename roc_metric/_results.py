"""From a pool of samples to what the user gets. Functions and metric classes both end here.

A result is a *layout* (one curve, a curve for each column, or one for each group) times a way to
read a curve (its area, its average precision, or its points).
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ._backend import arrays
from ._distributed.pool import Pool
from ._inputs import flags
from ._stats import area, points, precision, undefined
from ._stats.points import Axes
from ._stats.reading import Mean, Reader, as_rows, mean
from ._stats.undefined import PRECISION, ROC, Undefined, check_defined
from .curve import PRCurve, PRCurves, ROCCurve, ROCCurves

AUC = Reader("auc", ROC, area.of_block, area.of_table)
AVERAGE_PRECISION = Reader("ap", PRECISION, precision.of_block, precision.of_table)


class CurveKind(NamedTuple):
    axes: Axes
    reader: Reader  # of the number that sums the curve up
    one: Any  # the result's type
    several: Any


ROC_CURVE = CurveKind(points.RATES, AUC, ROCCurve, ROCCurves)
PR_CURVE = CurveKind(points.PRECISION_RECALL, AVERAGE_PRECISION, PRCurve, PRCurves)


class ConfusionCounts(NamedTuple):
    """The confusion matrix of `score >= thresholds[i]`, one row per point of the ROC curve.

    The counts are int64, or float64 sums where there are sample weights.

    >>> from roc_metric import confusion_counts
    >>> counts = confusion_counts([0.9, 0.6, 0.2], [1, 0, 1])
    >>> counts.tp.tolist(), counts.fp.tolist()
    ([0, 1, 1, 2], [0, 0, 1, 1])
    """

    thresholds: Tensor
    tp: Tensor
    fp: Tensor
    tn: Tensor
    fn: Tensor


class GroupAUROCs(NamedTuple):
    """Each group's id, AUROC and class sizes, by ascending id.

    The AUROC is NaN for a group without both classes. The sizes are int64, or float64 sums where
    there are sample weights.

    >>> from roc_metric import grouped_auroc
    >>> result = grouped_auroc([0.9, 0.2, 0.4, 0.7, 0.5], [1, 0, 1, 0, 1], [7, 7, 3, 3, 5], "none")
    >>> result.groups.tolist(), result.auc.tolist()
    ([3, 5, 7], [0.0, nan, 1.0])
    """

    groups: Tensor
    auc: Tensor
    positives: Tensor
    negatives: Tensor


def partial_auc(max_fpr: float | None) -> Reader:
    return (
        AUC if max_fpr is None else AUC._replace(of_table=partial(area.of_table, max_fpr=max_fpr))
    )


def value(pool: Pool, reader: Reader, mode: Undefined) -> Tensor:
    """The number that `reader` gives for the pool's one curve."""
    number, positives, negatives = reader.of_table(pool.table(for_areas=True))
    defined = check_defined(positives, negatives, mode, reader.subject)
    return arrays.scalar(number if defined else math.nan, pool.device)


def curve(pool: Pool, kind: CurveKind, mode: Undefined) -> Any:
    first, second, thresholds, _, totals = points.of_table(pool.table(), kind.axes)
    check_defined(totals.positives, totals.negatives, mode, kind.reader.subject)
    return kind.one(first, second, thresholds)


def confusion_counts(pool: Pool, mode: Undefined) -> ConfusionCounts:
    pool.refuse_replicated()
    tp, fp, thresholds, _, (_, positives, negatives) = points.of_table(pool.table(), points.COUNTS)
    check_defined(positives, negatives, mode)
    return ConfusionCounts(thresholds, tp, fp, negatives - fp, positives - tp)


def _defined_columns(
    pool: Pool, reader: Reader, rows: np.ndarray, mode: Undefined, averaged: bool
) -> np.ndarray:
    """A mask of the columns that have a value. The others are reported."""
    defined = reader.defined(rows)
    # A batch often lacks some classes. That matters to its caller only if the result is NaN.
    if not (pool.of_batch and averaged and defined.any()):
        counted = pool.counted_columns()
        noun = "classes" if pool.options.task == "multiclass" else "labels"
        missing = np.flatnonzero(counted & ~defined).tolist()
        undefined.check_columns(missing, int(counted.sum()), noun, mode, reader.subject)
    return defined


def column_values(
    pool: Pool, reader: Reader, average: str, mode: Undefined, one_vs_one: bool = False
) -> Tensor:
    """The columns' numbers, or their average."""
    if average == "micro":
        return value(pool, reader, mode)
    rows = pool.read_columns(reader, one_vs_one)
    defined = _defined_columns(pool, reader, rows, mode, averaged=average != "none")
    if average == "none":
        return _tensor(np.where(defined, rows[0], math.nan), pool.device)
    values, positives, _ = rows[:, defined]
    weights = positives if average == "weighted" else np.ones_like(values)
    return arrays.scalar(mean([Mean.of(values, weights)]), pool.device)


def macro(values: Tensor) -> Tensor:
    """What `column_values` gives for "macro", from what it gave for "none"."""
    numbers = values.cpu().double().numpy()
    numbers = numbers[~np.isnan(numbers)]
    return arrays.scalar(mean([Mean.of(numbers, np.ones_like(numbers))]), values.device)


def column_curves(pool: Pool, kind: CurveKind, average: str, mode: Undefined) -> Any:
    """The columns' curves, or their average."""
    if average == "micro":
        return curve(pool, kind, mode)
    tables = pool.tables()
    parts = points.of_tables(tables, kind.axes)
    rows = as_rows([part.totals for part in parts])
    _defined_columns(pool, kind.reader, rows, mode, averaged=average != "none")
    if tables.grid is not None:
        curves = kind.several(*parts[0][:3])
    else:
        columns: tuple[list[Tensor], ...] = [], [], []
        for part in parts:
            cuts = [size - kind.axes.ascending for size in part.sizes]
            for column, whole, sizes in zip(columns, part, (part.sizes, part.sizes, cuts)):  # noqa: B905
                column += whole.split_with_sizes(sizes)  # type: ignore[attr-defined]
        curves = kind.several(*columns)
    return curves.macro() if average == "macro" else curves


def group_aucs(pool: Pool, average: str, mode: Undefined) -> Tensor | GroupAUROCs:
    """The groups' areas, or their average over the groups that have both classes."""
    if average == "none":
        return _each_group(pool)
    tables, _ = pool.group_tables()

    def own_mean() -> tuple[Any, ...]:
        rows = AUC.of_tables(tables)
        values, positives, negatives = rows[:, AUC.defined(rows)]
        weights = positives + negatives if average == "weighted" else np.ones_like(values)
        return tuple(Mean.of(values, weights))

    result = mean([Mean(*part) for part in pool.peers.share(own_mean)])
    if math.isnan(result):
        undefined.report(
            "No group has both a positive and a negative sample, so the AUROC is undefined. "
            "Check groups, pos_label and ignore_index.",
            mode,
        )
    return arrays.scalar(result, pool.device)


def _each_group(pool: Pool) -> GroupAUROCs:
    if pool.flags & flags.NAMED_GROUPS:
        raise ValueError(
            'average="none" returns the ids of the groups, but they came as strings. Pass integer '
            "ids, such as the codes that numpy.unique(names, return_inverse=True) gives."
        )
    pool.refuse_replicated()
    tables, own_ids = pool.group_tables()
    weighted = tables.dtypes.weights.is_floating_point
    parts = pool.peers.share(lambda: (own_ids(), AUC.of_tables(tables), weighted))
    ids, rows = (np.concatenate([part[i] for part in parts], -1) for i in (0, 1))
    sizes = rows[1:] if any(part[2] for part in parts) else rows[1:].astype(np.int64)
    columns = ids, np.where(AUC.defined(rows), rows[0], math.nan), *sizes
    return GroupAUROCs(*(_tensor(column, pool.device) for column in columns))


def _tensor(array: np.ndarray, device: torch.device) -> Tensor:
    return arrays.move(torch.from_numpy(array.copy()), device)
