"""Reading a pool's counts as numbers or as curves. Functions and metric classes both end here."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._backend import arrays
from .._inputs import flags, text
from .._results import ConfusionCounts, GroupAUROCs, ValueAtThreshold
from .._stats import points
from .._stats.area import AREA
from .._stats.best_point import BestPoint
from .._stats.lookup import as_threshold
from .._stats.reading import Mean, as_rows, average_of, mean
from .._stats.shares import AVERAGE_PRECISION
from .._stats.statistic import BlockStatistic, Statistic
from .._stats.undefined import report
from ..curve import PRCurve, PRCurves, ROCCurve, ROCCurves
from .pool import Pool

_NAMED = 10  # the most columns that a message lists


class CurveKind(NamedTuple):
    axes: points.Axes
    statistic: Statistic  # the number that sums the curve up
    one: Any  # the type of one curve
    several: Any  # the type of a curve for each column


ROC_CURVE = CurveKind(points.RATES, AREA, ROCCurve, ROCCurves)
PR_CURVE = CurveKind(points.PRECISION_RECALL, AVERAGE_PRECISION, PRCurve, PRCurves)


def values(
    pool: Pool, statistic: Statistic, average: str = "micro", one_vs_one: bool = False
) -> Tensor:
    """The statistic of each column, or their average. A binary task's one curve is "micro"."""
    in_parts = isinstance(statistic, BlockStatistic)
    if not in_parts:  # A user's statistic may depend on how many samples there are.
        pool.refuse_replicated()
    if average == "micro":
        value, positives, negatives = statistic._of_table(pool.table(in_parts, in_parts))
        defined = check_defined(pool, statistic, positives, negatives)
        return arrays.scalar(value if defined else math.nan, pool.device)
    rows = pool.read_columns(statistic, one_vs_one)
    mask = _defined_columns(pool, statistic, rows, averaged=average != "none")
    if average == "none":
        return _tensor(np.where(mask, rows[0], math.nan), pool.device)
    each, positives, _ = rows[:, mask & ~np.isnan(rows[0])]
    return arrays.scalar(
        average_of(each, positives if average == "weighted" else None), pool.device
    )


def best_points(pool: Pool, point: BestPoint) -> ValueAtThreshold:
    """The point of a binary task's curve, or of each column's."""
    if pool.options.columns:
        rows = pool.read_columns(point)
        rows = np.where(_defined_columns(pool, point, rows, averaged=False), rows, math.nan)
        value, _, _, score, is_above = rows
    else:
        value, positives, negatives, score, is_above = point._of_table(pool.table(in_parts=True))
        if not check_defined(pool, point, positives, negatives):
            value = score = is_above = math.nan
    dtype = pool.threshold_dtype()
    threshold = torch.tensor(score, dtype=dtype, device=arrays.CPU)
    if np.count_nonzero(flags_nothing := is_above == 1):
        above = arrays.to_tensor(points.above(threshold.ravel(), dtype)).view(threshold.shape)
        threshold = above.to(dtype).where(_tensor(flags_nothing, arrays.CPU), threshold)
    threshold = arrays.move(threshold, pool.device)
    return ValueAtThreshold(_tensor(value, pool.device), as_threshold(threshold, threshold.dtype))


def macro(each: Tensor) -> Tensor:
    """What `values` gives for "macro", from what it gave for "none"."""
    numbers = each.cpu().double().numpy()
    return arrays.scalar(average_of(numbers[~np.isnan(numbers)]), each.device)


def curves(pool: Pool, kind: CurveKind, average: str = "micro") -> Any:
    """The curve of each column, or their average. A binary task's one curve is "micro"."""
    if average == "micro":
        first, second, thresholds, _, totals = points.of_table(pool.table(), kind.axes)
        check_defined(pool, kind.statistic, totals.positives, totals.negatives)
        return kind.one(first, second, thresholds)
    parts = points.of_tables(pool.tables(), kind.axes)
    rows = as_rows([part.totals for part in parts])
    _defined_columns(pool, kind.statistic, rows, averaged=average != "none")
    each = kind.several(*points.by_curve(parts, kind.axes))
    each.names = pool.options.names
    return each.macro() if average == "macro" else each


def confusion_counts(pool: Pool) -> ConfusionCounts:
    pool.refuse_replicated()
    tp, fp, thresholds, _, (_, positives, negatives) = points.of_table(pool.table(), points.COUNTS)
    check_defined(pool, AREA, positives, negatives)
    return ConfusionCounts(thresholds, tp, fp, negatives - fp, positives - tp)


def group_aucs(pool: Pool, average: str) -> Tensor | GroupAUROCs:
    """The groups' areas, or their average over the groups that have both classes."""
    if average == "none":
        return _each_group(pool)
    tables, _ = pool.group_tables()

    def own_mean() -> tuple[Any, ...]:
        rows = AREA._of_tables(tables)
        areas, positives, negatives = rows[:, AREA._is_defined(*rows[1:])]
        weights = positives + negatives if average == "weighted" else np.ones_like(areas)
        return tuple(Mean.of(areas, weights))

    result = mean([Mean(*part) for part in pool.peers.share(own_mean)])
    if math.isnan(result):
        report(
            "No group has both a positive and a negative sample, so the AUROC is undefined. "
            "Check groups, pos_label and ignore_index.",
            pool.undefined,
        )
    return arrays.scalar(result, pool.device)


def group_rows(pool: Pool) -> tuple[np.ndarray, np.ndarray, bool]:
    """The ascending ids, rows of their areas and class sizes, and whether there are weights."""
    tables, own_ids = pool.group_tables()
    weighted = tables.dtypes.weights.is_floating_point
    parts = pool.peers.share(lambda: (own_ids(), AREA._of_tables(tables), weighted))
    ids, rows = (np.concatenate([part[i] for part in parts], -1) for i in (0, 1))
    return ids, rows, any(part[2] for part in parts)


def _each_group(pool: Pool) -> GroupAUROCs:
    pool.refuse_replicated()
    ids, rows, weighted = group_rows(pool)
    groups, order = named(pool, ids)
    if isinstance(groups, list):
        rows = rows[:, order]
    sizes = rows[1:] if weighted else rows[1:].astype(np.int64)
    fields = np.where(AREA._is_defined(*rows[1:]), rows[0], math.nan), *sizes
    shown = groups if isinstance(groups, list) else _tensor(groups, pool.device)
    return GroupAUROCs(shown, *(_tensor(field, pool.device) for field in fields))


def named(pool: Pool, ids: np.ndarray) -> tuple[list[str] | np.ndarray, Sequence[int]]:
    """The groups' ids as they were given, in ascending order, and where each is among `ids`."""
    if not pool.flags & flags.NAMED_GROUPS:
        return ids, range(len(ids))
    known = pool.group_names()
    places = {key: place for place, key in enumerate(ids.tolist())}
    found = {name: places[key] for name in sorted(known) if (key := text.group_id(name)) in places}
    if len(found) < len(ids):
        raise ValueError(
            'average="none" returns the ids of the groups, but only some are known as strings. '
            "Pass strings in every update or integers in every update. A state that version 0.2 "
            "saved lacks the strings, so it gives only averages."
        )
    return list(map(str, found)), list(found.values())


def check_defined(pool: Pool, statistic: Statistic, positives: Any, negatives: Any) -> bool:
    """Whether one curve has the classes that the statistic needs. If not, that is reported."""
    if statistic._is_defined(positives, negatives):
        return True
    report(
        f"No {'negative' if positives else 'positive'} samples in targets, so {statistic._subject} "
        "undefined. Pass samples of both classes; check pos_label and ignore_index.",
        pool.undefined,
    )
    return False


def _defined_columns(
    pool: Pool, statistic: Statistic, rows: np.ndarray, averaged: bool
) -> np.ndarray:
    """A mask of the columns that have a value. The others are reported."""
    defined, counted = statistic._is_defined(*rows[1:3]), pool.counted_columns()
    missing = np.flatnonzero(counted & ~defined).tolist()
    # A batch often lacks some classes. That matters to its caller only if the result is NaN.
    if missing and not (pool.of_batch and averaged and defined.any()):
        noun = "classes" if pool.options.task == "multiclass" else "labels"
        lack = "no positive or no negative" if statistic.needs_negatives else "no positive"
        which = listed(missing, pool.options.names)
        report(
            f"{len(missing)} of {counted.sum()} {noun} have {lack} samples: {which}. For those, "
            f"{statistic._subject} undefined, and averages leave them out.",
            pool.undefined,
        )
    return defined


def listed(places: list[int], names: Sequence[str] | None) -> str:
    """The first of these columns or groups, for a message."""
    first = ", ".join(repr(names[i] if names else i) for i in places[:_NAMED])
    return first + " and others" * (len(places) > _NAMED)


def _tensor(array: np.ndarray | float, device: torch.device) -> Tensor:
    return arrays.move(torch.from_numpy(np.array(array)), device)
