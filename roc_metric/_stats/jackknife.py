"""The variance of an area or average precision, by leaving out each independent unit in turn.

A *unit* is a row, with all its columns, or a group. Nothing is evaluated twice: `influence` tells
what leaving out a sample does. A group's influence is taken to be the sum of its samples'.
"""

import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._backend import arrays
from .._backend.threads import map_threads, thread_count
from .._kernel import sort
from .._kernel.columns import Columns
from .._kernel.keys import absent_key
from .._kernel.segments import Segments
from .confidence import Estimate, Prior
from .influence import WHOLE_SHARE, Ranked, of_area, of_average_precision, rest_of
from .reading import or_one
from .variance import ROUNDING, clustered, total

T = TypeVar("T")


class Design(NamedTuple):
    """What is to be estimated: for one model, or for two and then for their difference."""

    models: Sequence[Columns]  # on the host, and alike but for their scores
    is_area: bool  # the AUROC, and not average precision
    groups: np.ndarray | None  # each row's, numbered from 0

    @property
    def needed(self) -> slice:
        """The labels without which a column has no value."""
        return slice(0 if self.is_area else 1, None)


class _Band(NamedTuple):
    """Some columns of each model. A label is 0 or 1, and a side is a model or the difference."""

    values: np.ndarray  # (sides, columns)
    biases: np.ndarray  # (sides, columns)
    influence: np.ndarray  # (sides, labels, columns, units)
    shares: np.ndarray  # (labels, columns, units)
    totals: np.ndarray  # (labels, columns)
    sizes: np.ndarray  # (labels, columns): how many units hold the label, allowing for weights
    defined: np.ndarray  # (columns,)

    def changes(self) -> np.ndarray:
        """(sides, columns, units): each value minus what it is without that unit."""
        return (self.influence / rest_of(self.shares)).sum(1)


def _ranked(columns: Columns, band: slice) -> tuple[Ranked, np.ndarray]:
    """These columns' samples, and the row of each."""
    keys, _, some_absent = columns.keys(band)
    rows = np.arange(columns.rows, dtype=np.int32 if columns.rows < 2**31 else np.int64)
    if columns.rows <= arrays.SHORT_ROWS:
        run = sort.sort_each(keys, np.tile(rows, (len(keys), 1)))
    else:
        run = sort.Run(*map(np.concatenate, zip(*(sort.sort(k, rows) for k in keys), strict=True)))
    layout = Segments.even(len(keys), columns.rows, keys)
    if some_absent:
        present = np.flatnonzero(run.keys != absent_key(keys))
        run, layout = run.take(present), layout.among(present)
    if (weights := columns.weights(band)) is not None:
        weights = weights[layout.spread(np.arange(len(keys))), run.weights]
    return Ranked.of(run.keys, weights, layout), run.weights  # type: ignore[return-value]


def _band(design: Design, band: slice) -> _Band:
    groups, count = design.groups, band.stop - band.start
    shape = 2, count, design.models[0].rows if groups is None else int(groups.max()) + 1

    def by_unit(terms: np.ndarray | None) -> np.ndarray:
        return np.bincount(slots, terms, math.prod(shape)).reshape(shape)

    sides: list[list[np.ndarray]] = []
    for columns in design.models:
        ranked, rows = _ranked(columns, band)
        slots = np.multiply(ranked.labels, count * shape[2], dtype=np.intp)
        slots += ranked.layout.spread(np.arange(count) * shape[2])
        slots += rows if groups is None else groups.take(rows)
        if not sides:  # These are the same for all models.
            totals, (shares, sizes) = ranked.totals(), _shares(ranked, by_unit)
        values, each = (of_area if design.is_area else of_average_precision)(ranked)
        of_units, biases = by_unit(each), np.zeros(count)
        if not design.is_area:
            changes = each / rest_of(ranked.shares())
            biases = -ranked.layout.sum(changes)
        if not design.is_area and groups is not None:  # They raise it as they do the variance.
            squares = total(np.square(of_units / rest_of(shares)).sum(0))
            biases *= (squares / or_one(ranked.layout.sum(changes**2))).clip(1)
        sides.append([values, biases, of_units])
    if len(sides) > 1:
        sides.append([first - second for first, second in zip(*sides, strict=True)])
    defined = np.asarray((totals[design.needed] > 0).all(0))
    values, biases, influence = map(np.stack, zip(*sides, strict=True))
    return _Band(values, biases, influence, shares, totals, sizes, defined)


def _shares(ranked: Ranked, by_unit: Callable[[Any], np.ndarray]) -> tuple[np.ndarray, Any]:
    """A `_Band`'s `shares` and `sizes`."""
    samples = by_unit(None)
    if not isinstance(ranked.weights, np.ndarray):
        return samples / or_one(ranked.totals())[..., None], np.count_nonzero(samples, -1)
    shares = by_unit(ranked.shares())
    means = shares / or_one(samples)  # Kish's effective number, of the units' mean weights
    return shares, total(means) ** 2 / or_one(total(means**2))


def _each_band(design: Design, read: Callable[[_Band], T]) -> Iterator[T]:
    """What `read` gives for each band, in order, with only a few of them in memory at a time."""
    rows, count = design.models[0].rows, design.models[0].count
    bands = arrays.slices(count, max(arrays.HOST_BLOCK // rows, 1))
    threads = thread_count(rows * count, arrays.CPU)
    for turn in arrays.slices(len(bands), 4 * threads):
        yield from map_threads(lambda band: read(_band(design, band)), bands[turn], threads)


class Column(NamedTuple):
    sides: list[Estimate]
    units: tuple[int, int]  # how many hold a positive, and how many a negative


def of_columns(design: Design) -> list[Column]:
    """Each column on its own. An area has DeLong's variance or, with groups, Obuchowski's."""

    def read(band: _Band) -> list[Column]:
        held, changes = band.shares > 0, None if design.is_area else band.changes()
        columns = []
        for i, (negatives, positives) in enumerate(held.sum(-1).T.tolist()):
            present, values = held[:, i].any(0), band.values[:, i].tolist()
            sizes = band.sizes[::-1, i].tolist()
            if not band.defined[i] or min(positives, negatives) < 2:
                sides = list(map(Estimate, values))
            elif changes is None:
                each = zip(values, band.influence[:, :, i][..., present], strict=True)
                sides = [clustered(value, a, b, sizes) for value, (b, a) in each]
            else:
                variances = map(_variance, changes[:, i, present])
                sides = _of_precision(values, variances, band.biases[:, i], sizes)
            columns.append(Column(sides, (positives, negatives)))
        return columns

    return [column for columns in _each_band(design, read) for column in columns]


class _Sums(NamedTuple):
    """Sums over some columns, each times its weight in the average."""

    weight: Any
    values: Any  # (sides,)
    biases: Any  # (sides,)
    lost: Any  # (sides, units): what `values` loses without each unit
    dropped: Any  # (units,): what `weight` loses
    shares: Any  # (labels, units)


def of_average(design: Design, by_positives: bool) -> list[Estimate]:
    """The mean over the columns that have a value. Without a unit, some column may have none."""

    def read(band: _Band) -> _Sums:
        weights = np.where(band.defined, band.totals[1] if by_positives else 1, 0.0)[:, None]
        kept = (band.shares[design.needed] < WHOLE_SHARE).all(0) * weights
        if by_positives:
            kept *= 1 - band.shares[1]
        dropped, values = weights - kept, band.values[..., None]
        return _Sums(
            weights.sum(),
            (values * weights).sum((1, 2)),
            (band.biases * weights.T).sum(1),
            (dropped * values + kept * band.changes()).sum(1),
            dropped.sum(0),
            (band.shares * weights).sum(1),
        )

    sums = reduce(lambda a, b: _Sums(*map(operator.add, a, b)), _each_band(design, read))
    values, biases, lost, dropped, shares = (field / sums.weight for field in sums[1:])
    present = shares.any(0)
    if (dropped > WHOLE_SHARE).any() or min(np.count_nonzero(shares, 1)) < 2:
        return list(map(Estimate, values.tolist()))
    changes = ((lost - values[:, None] * dropped) / (1 - dropped))[:, present]
    variances = map(_variance, changes)
    if not design.is_area:
        return _of_precision(values.tolist(), variances, biases, 1 / total(shares[::-1] ** 2))
    # A unit could move the mean by its shares, were it ranked at the other end of each column.
    squares, fourths = total(np.stack([shares.sum(0) ** 2, shares.sum(0) ** 4])).tolist()
    prior = Prior.of_area(2 / squares, 2 / squares)._replace(units=1 / squares)
    dof = max(squares**2 / fourths - 1, 1)
    return [Estimate(*pair, dof, prior) for pair in zip(values.tolist(), variances, strict=True)]


def of_counts(tp: np.ndarray, fp: np.ndarray) -> Estimate:
    """The average precision of independent, unweighted samples, which needs only their counts."""
    ranked, times = Ranked.of_counts(tp, fp)
    values, each = of_average_precision(ranked)
    changes = each / rest_of(ranked.shares())
    bias, sizes = -(times * changes).sum(), [int(tp[-1]), int(fp[-1])]
    return _of_precision(values.tolist(), [_variance(changes, times)], [bias], sizes)[0]


def _of_precision(
    values: Iterable[float], variances: Iterable[float], biases: Iterable[float], sizes: Any
) -> list[Estimate]:
    """`sizes` are the units that hold positives, and negatives."""
    dof, prior = max(float(min(sizes)) - 1, 1), Prior.of_precision(*map(float, sizes))
    each = zip(values, variances, map(float, biases), strict=True)
    return [Estimate(value, variance, dof, prior, bias) for value, variance, bias in each]


def _variance(changes: np.ndarray, times: np.ndarray | int = 1) -> float:
    """From the `changes` of leaving out each kind of unit, of which there are so many `times`."""
    count = float(np.broadcast_to(times, changes.shape).sum())
    mean = total(times * changes) / count
    variance = (count - 1) / count * float(total(times * (changes - mean) ** 2))
    return variance if variance > ROUNDING else 0.0
