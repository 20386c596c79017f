"""A number that is read off the counts of one curve."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from torch import Tensor

from .._backend.arrays import counting_device
from .._kernel.counts import Block
from .._kernel.steps import Steps
from .._kernel.table import Table, Tables
from .._results import ConfusionCounts
from . import points
from .reading import Reading, as_rows
from .undefined import check_weight_total


class Statistic:
    """A number that depends only on a curve's confusion counts. To declare one, override `read`.

    `evaluate` is its function and `StatisticMetric` its metric class. Both take any task, average,
    thresholds and weights, and the class works over batches and ranks.

    Attributes:
        name: The key in a metric's `summary()`, with which its logged name ends.
        needs_negatives: Whether it is undefined without negatives. It always is without positives.
        higher_is_better: What the metric class tells torchmetrics.

    >>> from roc_metric import evaluate
    >>> class BestAccuracy(Statistic):
    ...     def read(self, counts):
    ...         _, tp, fp, tn, fn = counts
    ...         return ((tp + tn) / (tp + fp + tn + fn)).max()
    >>> evaluate(BestAccuracy(), [3.0, -1.0, 2.0, 2.0], [1, 0, 1, 0]).item()
    0.75
    """

    name = "value"
    needs_negatives = True
    higher_is_better = True
    _reading: ClassVar[Any] = Reading  # or a named tuple that starts with the same fields

    def read(self, counts: ConfusionCounts) -> Tensor | float:
        """The value for one curve. It is not called for a curve that lacks a needed class.

        Args:
            counts: What `confusion_counts` gives for that curve's samples, but with the counts in
                float64, so that their ratios are too.

        Returns:
            One number.
        """
        raise NotImplementedError(f"{type(self).__name__} must define read(self, counts).")

    @property
    def _subject(self) -> str:
        """How a message that it is undefined names it."""
        return f"{type(self).__name__} is"

    @property
    def _settings(self) -> str:
        """What all ranks must agree on."""
        return type(self).__name__

    def _is_defined(self, positives: Any, negatives: Any) -> Any:
        return (positives > 0) & ((negatives > 0) | (not self.needs_negatives))

    def _of_table(self, table: Table) -> Any:
        """The reading of one curve."""
        table = table._replace(device=counting_device(table.device))
        tp, fp, thresholds, _, (_, *sizes) = points.of_table(table, points.COUNTS)
        return Reading(self._of_counts(thresholds, tp, fp, *sizes), *sizes)

    def _of_tables(self, tables: Tables) -> np.ndarray:
        """The values, positives and negatives of several curves, as three rows."""
        tables = tables._replace(device=counting_device(tables.device))
        parts = points.of_tables(tables, points.COUNTS)
        rows = as_rows([part.totals for part in parts])
        tp, fp, thresholds = points.by_curve(parts, points.COUNTS)
        for i, sizes in enumerate(rows[1:].T.tolist()):
            own = thresholds[i] if tables.grid is None else thresholds
            rows[0, i] = self._of_counts(own, tp[i], fp[i], *sizes)
        return rows

    def _of_counts(
        self, thresholds: Tensor, tp: Tensor, fp: Tensor, positives: float, negatives: float
    ) -> float:
        if not self._is_defined(positives, negatives):
            return 0
        tp, fp = tp.double(), fp.double()
        return float(self.read(ConfusionCounts(thresholds, tp, fp, negatives - fp, positives - tp)))


class BlockStatistic(Statistic):
    """One that is put together from blocks of counts, so that no whole curve is ever made.

    Its `_of_table` also takes a table that is spread over ranks, or that repeats points.
    """

    @property
    def _settings(self) -> str:
        return f"{type(self).__name__}({vars(self)})"

    def _of_block(self, block: Block) -> Any:
        """The readings of a block that holds whole curves."""
        raise NotImplementedError

    def _of_tables(self, tables: Tables) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            return as_rows(tables.map(self._of_block, self._of_table), self._reading)


class StepStatistic(BlockStatistic):
    """One that needs only the steps on which a curve rises."""

    def _part(self, steps: Steps) -> Any:
        """What one block adds: Python numbers for one curve, and arrays for several."""
        raise NotImplementedError

    def _join(self, parts: Sequence[Any], positives: Any, negatives: Any) -> Any:
        """The reading, from the parts from high scores to low. Several curves have one part."""
        raise NotImplementedError

    def _of_block(self, block: Block) -> Any:
        steps = Steps(block)
        return self._of_parts([self._part(steps)] if steps.points.size else [], *steps.totals)

    def _of_table(self, table: Table) -> Any:
        with np.errstate(over="ignore", invalid="ignore"):
            parts, totals = table.scan(self._part)
        check_weight_total(sum(totals))
        return self._of_parts(parts, *totals)

    def _of_parts(self, parts: Sequence[Any], positives: Any, negatives: Any) -> Any:
        if parts:
            return self._join(parts, positives, negatives)
        no_positives = self._reading._make([positives] * len(self._reading._fields))
        return no_positives._replace(negatives=negatives)


def check_statistic(statistic: Statistic) -> Statistic:
    if not isinstance(statistic, Statistic):
        raise TypeError(
            f"statistic must be an instance of a Statistic subclass, but got {statistic!r}. "
            "Define its read(self, counts), and pass MyStatistic(), with the parentheses."
        )
    return statistic
