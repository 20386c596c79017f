"""Drawing resamples of a counts table, without sorting again.

A resample changes how often each sample counts, and never the order of the scores. So each class
stays sorted, and a draw gives the class's total between the few thresholds that a statistic reads.
"""

import sys
import time
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from tqdm import tqdm

from .._backend.arrays import CPU
from .._backend.threads import map_threads, thread_count
from .variance import check_units

Reader: TypeAlias = Callable[[np.ndarray, np.ndarray], np.ndarray]

BATCH_VALUES = 1 << 16  # A batch of resamples holds about this many values, to stay in the cache.
QUIET_SECONDS = 2.0  # A progress bar appears after this long.
_ROUND_VALUES = 1 << 23  # Between rounds of this much work, the bar moves and Ctrl-C takes effect.
_BINOMIAL_COST = 12  # One binomial draw takes about as long as this many draws of an index.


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

    @property
    def defined(self) -> bool:
        return bool(self.positives.reached[-1] and self.negatives.reached[-1])

    @property
    def only_counts(self) -> bool:
        """Whether samples of one class and score are interchangeable."""
        return self.positives.weights is None and self.positives.groups is None

    def check_enough_units(self) -> None:
        positives, negatives = (
            int(members.reached[-1])
            if members.groups is None
            else int(np.count_nonzero(np.bincount(members.groups)))
            for members in (self.positives, self.negatives)
        )
        check_units((positives, negatives), grouped=bool(self.group_count))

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
    """Samples in any order. One whose weight is 0, or whose label is not 0 or 1, is left out."""
    kept = (labels == 0) | (labels == 1)
    if weights is not None:
        kept &= weights > 0
        weights = weights[kept].astype(np.float64)
        weights /= weights.max(initial=0) or 1  # No sum can overflow now.
    negated, labels = -scores[kept], labels[kept]
    ids: np.ndarray | tuple[()] = ()
    if groups is not None:
        ids, groups = np.unique(groups[kept], return_inverse=True)
    # Only draws of single samples, and sums of floats, depend on the order within a tie.
    keys = [key for key in (groups, weights, negated) if key is not None]
    order = negated.argsort() if weights is None else np.lexsort(keys)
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
            self.weights is None and self.groups is None and self.size > _BINOMIAL_COST * self.count
        )
        self.cost = _BINOMIAL_COST * self.count if self.by_counts else self.size
        self.cell_of = np.empty(0, np.intp)
        self.by_group: np.ndarray | None = None
        if self.groups is None and not self.by_counts:
            self.cell_of = np.arange(self.count).repeat(self.sizes)
        elif self.groups is not None and 0 < group_count * self.count <= self.size:
            slots = self.groups * self.count + np.arange(self.count).repeat(self.sizes)
            totals = np.bincount(slots, self.weights, group_count * self.count)
            self.by_group = totals.reshape(group_count, self.count).astype(np.float64)

    def observed(self) -> np.ndarray:
        totals = self.sizes if self.weights is None else np.add.reduceat(self.weights, self.starts)
        return self._running(totals[None])

    def draw_samples(self, random: np.random.Generator, resamples: int) -> np.ndarray:
        if self.by_counts:
            return self._running(random.multinomial(self.size, self.sizes / self.size, resamples))
        drawn = random.integers(self.size, size=(resamples, self.size))
        weights = None if self.weights is None else self.weights.take(drawn).ravel()
        return self._running(_tally(self.cell_of.take(drawn), self.count, weights))

    def count_groups(self, times: np.ndarray) -> np.ndarray:
        """The totals where, in each resample, each group counts so many `times`."""
        if self.by_group is not None:  # Not through BLAS, whose sums depend on its threads.
            return self._running(np.einsum("rg,gc->rc", times, self.by_group))
        assert self.groups is not None
        values = times.take(self.groups, axis=1)
        if self.weights is not None:
            values *= self.weights
        return self._running(np.add.reduceat(values, self.starts, axis=1))

    def _running(self, totals: np.ndarray) -> np.ndarray:
        sums = np.zeros((len(totals), self.count + 1))
        np.cumsum(totals, axis=1, out=sums[:, 1:])
        return sums.take(self.cells_above, axis=1)


def _tally(drawn: np.ndarray, size: int, weights: np.ndarray | None = None) -> np.ndarray:
    """How often each of `size` values occurs in each row of `drawn`, which is overwritten."""
    drawn += size * np.arange(len(drawn))[:, None]
    return np.bincount(drawn.ravel(), weights, len(drawn) * size).reshape(len(drawn), size)


def resample(
    population: Population, rows: np.ndarray, read: Reader, n_resamples: int, seed: int
) -> np.ndarray:
    """`read(tp, fp)` of every resample, joined along the first dimension.

    `rows` are rising rows of the table, from its first to its last. `read` gets float64 arrays of
    shape (resamples, rows), which it may overwrite. Each batch has a random stream of its own, so
    the threads that share the batches cannot change a result.
    """
    groups = population.group_count
    classes = [_Cells(m, rows, groups) for m in (population.positives, population.negatives)]
    cost = sum(cells.cost for cells in classes)
    batch = max(1, BATCH_VALUES // cost)

    def draw(start: int) -> np.ndarray:
        random, size = np.random.default_rng([seed, start]), min(batch, n_resamples - start)
        if groups:
            times = _tally(random.integers(groups, size=(size, groups)), groups).astype(np.float64)
            tp, fp = (cells.count_groups(times) for cells in classes)
        else:
            tp, fp = (cells.draw_samples(random, size) for cells in classes)
        with np.errstate(invalid="ignore"):  # A rate of no samples is NaN.
            return read(tp, fp)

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
