"""From pools of samples to an interval or a test, or to the reason for none."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._backend.arrays import CPU, download, to_array
from .._inputs.samples import Samples
from .._kernel.columns import Columns
from .._stats import confidence, delong, jackknife, points, subgroups
from .._stats.area import AREA, Area
from .._stats.confidence import USUAL_LEVEL, Estimate, Method
from .._stats.statistic import Statistic
from .._stats.student import critical_value
from .._stats.undefined import report
from .._stats.variance import NotCoveredError, check_units
from ..curve.intervals import AUROCComparison, AUROCInterval, Interval
from . import results, units
from .pool import Pool


class Request(NamedTuple):
    statistic: Statistic  # the whole area, or average precision
    average: str
    level: float
    method: Method
    one_vs_one: bool = False


def interval(pool: Pool, request: Request) -> Any:
    """An `AUROCInterval` for an area, and otherwise an `Interval`."""
    kind = AUROCInterval if isinstance(request.statistic, Area) else Interval
    if pool.options.by_group:
        estimates, names = _of_groups(pool, request.average)
    else:
        estimates, names = [sides[0] for sides in _estimates([pool], request)], pool.options.names
    rows = [
        (e.value, *confidence.ends(e, request.level, request.method), math.sqrt(e.variance))
        for e in estimates
    ]
    return _result(kind, rows, names, request, pool.device)


def compare(a: Pool, b: Pool, request: Request) -> AUROCComparison:
    """The paired test of two pools that differ only in their scores."""
    rows = [
        confidence.paired_test(first, second, difference, request.level, request.method)
        for first, second, difference in _estimates([a, b], request)
    ]
    return _result(AUROCComparison, rows, a.options.names, request, a.device)


def compare_independent(a: Any, b: Any, level: float, method: Method) -> AUROCComparison:
    first, second = (
        np.array([torch.as_tensor(f, dtype=torch.float64).tolist() for f in own]) for own in (a, b)
    )
    if first.shape != second.shape or a.names != b.names:
        raise ValueError(
            "a and b must be single intervals, or have the same columns. Pick one of each with "
            "column(), as in a.column(0)."
        )
    if method == "wald":
        below = above = np.hypot(first[3], second[3])
    else:
        for own, given in ((first, a), (second, b)):  # Each end moves to one standard error.
            own[1:3] = own[0] + (own[1:3] - own[0]) / critical_value(given.level or USUAL_LEVEL)
        below, above = confidence.margins_of_difference(first, second)
    each = np.stack([first[0] - second[0], below, above]).reshape(3, -1).T.tolist()
    fields = np.array(
        [confidence.of_difference(d, down, up, level) for d, down, up in each]
    ).T.reshape(5, *below.shape)
    device = a[0].device if isinstance(a[0], Tensor) else CPU  # A paper's figures are floats.
    return AUROCComparison._of(fields, level, device, a.names)


def _result(kind: Any, rows: list[Any], names: Any, request: Request, device: torch.device) -> Any:
    if request.average != "none":
        return kind._of(rows[0], request.level, device)
    fields = np.array(rows).reshape(-1, len(kind._fields)).T
    return kind._of(fields, request.level, device, names)


def _estimates(pools: Sequence[Pool], request: Request) -> Sequence[Sequence[Estimate]]:
    """For each result, each pool's estimate, and for two pools then that of their difference."""
    statistic, average, _, _, one_vs_one = request
    pool, is_area, sides = pools[0], isinstance(statistic, Area), 2 * len(pools) - 1
    units.check(pool)
    is_plain = not (pool.options.columns or pool.dtypes().weights.is_floating_point)
    if is_plain and is_area:
        return [_by_delong(pools)]

    pools = [own.gathered(compact=is_plain) for own in pools]
    for other in pools[1:]:
        other.undefined = "quiet"
    values = np.array([results.values(p, statistic, average, one_vs_one).tolist() for p in pools])
    values = np.append(values, [values[0] - values[-1]], 0)[:sides].reshape(sides, -1).T
    found: list[list[Estimate]]
    if np.isnan(values).all():
        return [[Estimate(math.nan)] * sides] * len(values)
    if is_plain and sides == 1 and not pool.grouped:
        tp, fp = map(download, points.of_table(pools[0].table(), points.COUNTS)[:2])
        check_units((tp[-1], fp[-1]), grouped=False)
        found = [[jackknife.of_counts(tp, fp)]]
    else:
        found = _by_jackknife(pools, request, ~np.isnan(values[:, 0]))
    return [  # Each value is the one that `compute` gives, to the bit.
        [estimate._replace(value=value) for estimate, value in zip(own, row, strict=True)]
        for own, row in zip(found, values.tolist(), strict=True)
    ]


def _by_delong(pools: Sequence[Pool]) -> Sequence[Estimate]:
    """The areas of unweighted binary samples, in whole numbers and on the samples' device."""
    pool = pools[0]
    sides: Sequence[Any]
    if len(pools) == 1 and not pool.grouped:
        sides = [delong.of_table(pool.table(in_parts=True))]
    else:
        samples = [own.samples().to(pool.device) for own in pools]
        sides = delong.of_groups(*samples) if pool.grouped else delong.of_difference(*samples)
    if not results.check_defined(pool, AREA, *sides[0].class_sizes()):
        return [Estimate(math.nan)] * len(sides)
    estimates = [side.estimate() for side in sides]
    if pool.grouped:
        units.warn_if_few(samples[0].groups, pool)
    return estimates


def _design(pools: list[Pool], request: Request) -> jackknife.Design:
    """The samples of gathered pools as columns. A binary task or a micro average has one."""
    pool, is_area = pools[0], isinstance(request.statistic, Area)
    samples = [units.on_host(own) for own in pools]
    groups = None
    if pool.grouped:
        _, groups = np.unique(to_array(samples[0].groups), return_inverse=True)
    if pool.options.columns:
        models = [p.columns_of(s, request.one_vs_one) for p, s in zip(pools, samples, strict=True)]
        if request.average != "micro":
            return jackknife.Design(models, is_area, groups)
        counted = pool.counted_columns()  # Each row is now a group of so many samples.
        groups = (np.arange(samples[0].rows) if groups is None else groups).repeat(counted.sum())
        samples = [_pooled(model, counted) for model in models]
    upright = (Samples.of(*(f[:, None] for f in own[: 2 + own.weighted])) for own in samples)
    return jackknife.Design([Columns([own]) for own in upright], is_area, groups)


def _by_jackknife(pools: list[Pool], request: Request, defined: np.ndarray) -> list[list[Estimate]]:
    pool, average, design = pools[0], request.average, _design(pools, request)
    if average in ("macro", "weighted"):
        found = [jackknife.of_average(design, by_positives=average == "weighted")]
        if math.isnan(found[0][0].variance):
            raise NotCoveredError(
                f"An interval needs some column with at least two {units.noun(pool)} of each "
                "class. Evaluate more samples. Each independent unit needs its own id in groups."
            )
    else:
        columns = jackknife.of_columns(design)
        found = [column.sides for column in columns]
        if average == "micro":
            check_units(columns[0].units, design.groups is not None)
        else:
            noun = "classes" if pool.options.task == "multiclass" else "labels"
            _report_too_few([sides[0] for sides in found], defined, noun, pool.options.names, pool)
    if pool.grouped:
        units.warn_if_few(torch.from_numpy(design.groups), pool)
    return found


def _pooled(columns: Columns, counted: np.ndarray) -> Samples:
    """Binary samples, row by row."""
    scores, labels, weights, _ = whole = columns.multilabel(slice(0, columns.count))
    fields = (scores, labels, weights)[: 2 + whole.weighted]
    return Samples.of(*(field[:, torch.from_numpy(counted)].ravel() for field in fields))


def _of_groups(pool: Pool, average: str) -> tuple[list[Estimate], tuple[str, ...] | None]:
    if average != "none":
        value = results.group_aucs(pool, average).item()  # type: ignore[union-attr]
        if math.isnan(value):
            return [Estimate(value)], None
        ids, rows, _ = results.group_rows(pool)
        defined = AREA._is_defined(*rows[1:])
        if defined.sum() < 2:
            raise NotCoveredError(
                "An interval of the mean needs at least two groups that hold both classes, but got "
                'one. For that group\'s own interval, use average="none".'
            )
        units.warn_if_few(torch.from_numpy(ids[defined]), pool)
        areas, *sizes = rows[:, defined]
        weights = sizes[0] + sizes[1] if average == "weighted" else np.ones_like(areas)
        return [subgroups.of_mean(value, areas, weights)], None

    units.check(pool, within_groups=True)
    ids, rows, _ = results.group_rows(pool)
    groups, order = results.named(pool, ids)
    names, defined = tuple(map(str, groups)), AREA._is_defined(*rows[1:])
    values = np.where(defined, rows[0], math.nan).tolist()
    each = subgroups.of_each(units.on_host(pool.gathered(compact=False)).present())
    estimates = [each[i]._replace(value=values[i]) for i in order]
    _report_too_few(estimates, np.ones(len(ids), bool), "groups", names, pool)
    return estimates, names


def _report_too_few(
    estimates: list[Estimate], among: np.ndarray, noun: str, names: Any, pool: Pool
) -> None:
    if few := [i for i in np.flatnonzero(among).tolist() if math.isnan(estimates[i].variance)]:
        unit = "samples" if pool.options.by_group else units.noun(pool)
        report(
            f"{len(few)} of {len(estimates)} {noun} have fewer than two {unit} of some class: "
            f"{results.listed(few, names)}. Their intervals are NaN.",
            pool.undefined,
        )
