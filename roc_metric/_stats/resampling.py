"""Drawing resamples of a counts table, without sorting again.

A resample gives each sample or group a random, exponential weight, and never changes the order of
the scores. So each class stays sorted, and a draw gives the class's total between the few
thresholds that a statistic reads.

No such draw holds a sample that is worse than the worst one seen, though the next one may well be.
So each class also gets a random *unseen* weight, of half a sample on average. A resample is read
twice: with that weight at the class's worst end, and at its best.
"""

import math
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from tqdm import tqdm

from .._backend.arrays import CPU
from .._backend.threads import map_threads, thread_count
from .student import both_tails, critical_value
from .variance import check_units, welch

Reader: TypeAlias = Callable[[np.ndarray, np.ndarray], np.ndarray]

BATCH_VALUES = 1 << 16  # A batch of resamples holds about this many values, to stay in the cache.
QUIET_SECONDS = 2.0  # A progress bar appears after this long.
_ROUND_VALUES = 1 << 23  # Between rounds of this much work, the bar moves and Ctrl-C takes effect.
_GAMMA_COST = 4  # One draw of a cell's total takes about as long as this many of single samples.


class Members(NamedTuple):
    """One class's samples, from high scores to low."""

    reached: np.ndarray  # 0, then how many of them reach each threshold
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None  # numbered from 0


class Population(NamedTuple):
    """The samples to draw from, in an order that depends only on their values."""

    thresholds: np.ndarray  # the distinct scores, from high to low
    positives: Members
    negatives: Members
    group_count: int = 0
    one_each: bool = False  # whether the groups only stand for single samples

    @property
    def grouped(self) -> bool:
        return bool(self.group_count) and not self.one_each

    @property
    def defined(self) -> bool:
        return bool(self.positives.reached[-1] and self.negatives.reached[-1])

    @property
    def only_counts(self) -> bool:
        """Whether samples of one class and score are interchangeable."""
        return self.positives.weights is None and self.positives.groups is None

    def units(self) -> tuple[int, int]:
        """How many samples or groups hold positives, and negatives."""
        positives, negatives = (
            int(members.reached[-1])
            if members.groups is None
            else int(np.count_nonzero(np.bincount(members.groups)))
            for members in (self.positives, self.negatives)
        )
        return positives, negatives

    def check_enough_units(self) -> None:
        check_units(self.units(), self.grouped)

    def tail(self, level: float) -> float:
        """The share of resamples beyond each end of an interval. Few groups show too little spread,
        and know it too poorly, so they get thinner tails."""
        if not self.grouped:
            return (1 - level) / 2
        dof = min(welch([1 / n for n in self.units()], self.units()), self.group_count - 1)
        return both_tails(critical_value(level, dof) * math.sqrt((dof + 2) / dof)) / 2

    def unseen_weights(self) -> list[float]:
        """Of one more independent positive, and of one more negative.

        With groups it grows by the area's design effect, up to the weight of a whole group.
        """
        found, classes = [], (self.positives, self.negatives)
        for (reached, weights, groups), others in zip(classes, classes[::-1], strict=True):
            weights = np.ones(reached[-1] if self.grouped else 1) if weights is None else weights
            weight = np.square(weights).sum() / weights.sum()
            if self.grouped and groups is not None:
                other = _Cells(others, np.arange(len(reached))).observed()[0, 1:-1]
                placements = ((other[1:] + other[:-1]) / other[-1]).repeat(np.diff(reached))
                errors = weights * (placements - np.average(placements, weights=weights))
                whole_group = np.square(np.bincount(groups, weights)).sum() / weights.sum()
                effect = math.inf
                if placements[0] < placements[-1]:
                    effect = np.square(np.bincount(groups, errors)).sum() / np.square(errors).sum()
                weight = min(weight * max(effect, 1), whole_group)
            found.append(float(weight))
        return found

    def corners(self) -> np.ndarray:
        """The rows where the ROC curve can turn: all but those inside a stretch of one class."""
        up, right = (np.diff(members.reached) > 0 for members in (self.positives, self.negatives))
        turns = (up[1:] | up[:-1]) & (right[1:] | right[:-1])
        return np.flatnonzero(np.concatenate([[True], turns, [True]]))

    def observed(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """tp and fp at these rows for the samples as they are, shaped like one resample."""
        tp, fp = (_Cells(members, rows) for members in (self.positives, self.negatives))
        return tp.observed(), fp.observed()


def from_counts(tp: np.ndarray, fp: np.ndarray, thresholds: np.ndarray) -> Population:
    """Unweighted, independent samples. `tp` and `fp` start with a 0 that has no threshold."""
    return Population(thresholds, Members(tp), Members(fp))


def from_samples(
    scores: np.ndarray, labels: np.ndarray, weights: np.ndarray | None, groups: np.ndarray | None
) -> Population:
    """Samples in any order, none of which is absent."""
    if weights is not None:
        weights = weights.astype(np.float64)
        weights /= weights.max(initial=0) or 1  # No sum can overflow now.
    negated = -scores
    ids: np.ndarray | tuple[()] = ()
    if groups is not None:
        ids, groups = np.unique(groups, return_inverse=True)
    # Only draws of single samples, and sums of floats, depend on the order within a tie.
    keys = [key for key in (groups, weights, negated) if key is not None]
    order = negated.argsort() if len(keys) == 1 else np.lexsort(keys)
    negated, labels = negated[order], labels[order]
    edges = np.flatnonzero(np.concatenate([[True], negated[1:] != negated[:-1], [True]]))
    edges = edges[: len(order) + 1]

    def members(label: int) -> Members:
        own = labels == label
        reached = np.concatenate([[0], own.cumsum()])[edges]
        return Members(reached, *(c if c is None else c[order[own]] for c in (weights, groups)))

    return Population(0.0 - negated[edges[:-1]], members(1), members(0), len(ids))


class _Cells:
    """One class's samples, cut into the cells that lie between chosen rows of the table."""

    def __init__(self, members: Members, rows: np.ndarray, group_count: int = 0) -> None:
        _, self.weights, self.groups = members
        cuts = members.reached[rows]
        is_new = np.diff(cuts, prepend=0) > 0
        self.cells_above = is_new.cumsum()
        ends = cuts[is_new]
        self.sizes = np.diff(ends, prepend=0)
        self.starts = ends - self.sizes
        self.size, self.count = int(cuts[-1]), len(ends)
        self.by_counts = (
            self.weights is None and self.groups is None and self.size > _GAMMA_COST * self.count
        )
        self.cost = _GAMMA_COST * self.count if self.by_counts else self.size
        self.by_group: np.ndarray | None = None
        if self.groups is not None and 0 < group_count * self.count <= self.size:
            slots = self.groups * self.count + np.arange(self.count).repeat(self.sizes)
            totals = np.bincount(slots, self.weights, group_count * self.count)
            self.by_group = totals.reshape(group_count, self.count).astype(np.float64)

    def observed(self) -> np.ndarray:
        totals = self.sizes if self.weights is None else np.add.reduceat(self.weights, self.starts)
        return self.readings(totals[None], np.zeros((1, 1)), worst_is_first=True)[:1]

    def draw(
        self, random: np.random.Generator, resamples: int, times: np.ndarray | None
    ) -> tuple[np.ndarray, Any]:
        """In each resample, each cell's total, and how many samples that makes in all.

        With groups, each counts so many `times`.
        """
        if self.by_counts:
            totals = random.standard_gamma(self.sizes, (resamples, self.count))
            return totals, totals.sum(1, keepdims=True)
        if times is None:
            values = random.standard_exponential((resamples, self.size))
        elif self.by_group is None:
            values = times.take(self.groups, axis=1)  # type: ignore[arg-type]
        else:  # Not through BLAS, whose sums depend on its threads.
            return np.einsum("rg,gc->rc", times, self.by_group), None
        samples = values.sum(1, keepdims=True)
        if self.weights is not None:
            values *= self.weights
        return np.add.reduceat(values, self.starts, axis=1), samples

    def readings(self, totals: np.ndarray, unseen: np.ndarray, worst_is_first: bool) -> np.ndarray:
        """Running totals of all resamples with `unseen` at the worst end, and then at the best.

        They have a 0, an entry for each chosen row, and the whole.
        """
        sums = np.zeros((len(totals), self.count + 1))
        np.cumsum(totals, axis=1, out=sums[:, 1:])
        both = np.empty((2, len(totals), len(self.cells_above) + 2))
        first, last = both[:: 1 if worst_is_first else -1]
        last[:, 1:-1] = sums.take(self.cells_above, axis=1)
        np.add(last[:, 1:-1], unseen, out=first[:, 1:-1])
        both[..., 0], both[..., -1] = 0, first[:, -2]
        return both.reshape(2 * len(totals), -1)


def resample(
    population: Population, rows: np.ndarray, read: Reader, n_resamples: int, seed: int, model: int
) -> np.ndarray:
    """`read(tp, fp)` of every resample, with its two readings in dimension 1.

    `rows` are rising rows of the table, from its first to its last. `read` gets what
    `_Cells.readings` gives, and may overwrite it. Each batch has a random stream of its own, so the
    threads that share the batches cannot change a result. Two models of the same samples, numbered
    0 and 1, get the same draws but for their unseen weights.
    """
    groups, unseen_weights = population.group_count, population.unseen_weights()
    classes = [_Cells(m, rows, groups) for m in (population.positives, population.negatives)]
    cost = sum(cells.cost for cells in classes)
    batch = max(1, BATCH_VALUES // cost)

    def draw(start: int) -> np.ndarray:
        random, size = np.random.default_rng([seed, start]), min(batch, n_resamples - start)
        times = random.standard_exponential((size, groups)) if groups else None
        counts, shapes = [], random.standard_gamma(0.5, (2, 2, size, 1))[model]
        for cells, weight, shape in zip(classes, unseen_weights, shapes, strict=True):
            (totals, samples), unseen = cells.draw(random, size, times), weight * shape
            if not population.grouped:  # Each class keeps its number of samples.
                scale = cells.size / (samples + shape)
                totals *= scale
                unseen *= scale
            counts.append(cells.readings(totals, unseen, worst_is_first=cells is classes[1]))
        with np.errstate(invalid="ignore"):  # A rate of no samples is NaN.
            values = read(*counts)
        return values.reshape(2, size, *values.shape[1:]).swapaxes(0, 1)

    threads = thread_count(cost * n_resamples, CPU)
    step = batch * threads * max(1, _ROUND_VALUES // (batch * threads * cost))
    results: list[np.ndarray] = []
    bar, started = None, time.monotonic()
    try:
        for first in range(0, n_resamples, step):
            last = min(first + step, n_resamples)
            # Made only when needed, since tqdm starts a thread and fixes the start method.
            if bar is None and time.monotonic() - started >= QUIET_SECONDS and _on_terminal():
                bar = tqdm(desc="Bootstrap", total=n_resamples, initial=first, leave=False)
            results += map_threads(draw, range(first, last, batch), threads)
            if bar is not None:
                bar.update(last - first)
    finally:
        if bar is not None:
            bar.close()
    return np.concatenate(results)


def _on_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()
