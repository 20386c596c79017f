"""The best value of one rate among the thresholds at which another reaches a limit."""

import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from .._backend.arrays import Array
from .._kernel.steps import Steps
from .._options import check_number
from .limits import read_limits
from .lookup import where
from .statistic import StepStatistic


class Rate(NamedTuple):
    name: str
    at_steps: Callable[[Steps], Array]
    if_none_is_flagged: float


SENSITIVITY = Rate("sensitivity", lambda s: s.rate(s.tp, s.positives), 0)
SPECIFICITY = Rate(
    "specificity", lambda s: s.rate(s.points.spread(s.negatives) - s.fp, s.negatives), 1
)
RECALL = SENSITIVITY._replace(name="recall")
PRECISION = Rate("precision", Steps.precision, math.nan)


class PointReading(NamedTuple):
    """A `Reading`, and where on the curve it lies."""

    value: Any
    positives: Any
    negatives: Any
    score: Any  # NaN if no threshold reaches the limit
    is_above: Any  # whether the threshold lies above `score`, and so flags nothing


class _Best(NamedTuple):
    value: Any  # -1 if no step reaches the limit
    score: Any
    highest: Any  # of all scores, or NaN if no threshold above it can be chosen


class BestPoint(StepStatistic):
    """A tie goes to the higher recall if precision is one of the rates, and then to the higher
    threshold. Those are torchmetrics' choices."""

    best: ClassVar[Rate]
    limited: ClassVar[Rate]
    _reading = PointReading

    def __init__(self, limit: float) -> None:
        name = self.limit_name()
        if not isinstance(limit, float):  # `read_limits` would take a sequence too.
            check_number(name, limit, "[]")
        self.limit = float(read_limits(name, limit, np.empty(0), upper=False))
        self.name = self.best.name
        self.needs_negatives = SPECIFICITY in (self.best, self.limited)

    @classmethod
    def limit_name(cls) -> str:
        return f"min_{cls.limited.name}"

    @property
    def _subject(self) -> str:
        return f"the {self.best.name} at a fixed {self.limited.name} is"

    def _may_flag_nothing(self) -> bool:
        return self.needs_negatives and self.limited.if_none_is_flagged >= self.limit

    def _part(self, steps: Steps) -> _Best:
        points, of_roc = steps.points, self.needs_negatives
        allowed = self.limited.at_steps(steps) >= self.limit
        if not of_roc:
            allowed &= steps.tp > steps.tp_before()
        if steps.block.is_binned:  # The point that closes each curve has no threshold.
            allowed[points.row(points.sizes - 1)] = False
        values = where(allowed, self.best.at_steps(steps), -1.0)
        at = points.argmax(values, last=not of_roc)
        value, score = points.each(values[at], -1.0), points.each(steps.thresholds(at))
        return _Best(
            value, score, steps.highest() if self._may_flag_nothing() else score * math.nan
        )

    def _join(self, parts: Sequence[_Best], positives: Any, negatives: Any) -> PointReading:
        value, score, _ = max(parts[:: 1 if self.needs_negatives else -1], key=lambda p: p.value)
        highest = next((p.highest for p in parts[:-1] if p.highest == p.highest), parts[-1].highest)
        # Flagging nothing is a point too, unless no threshold lies above all scores.
        empty = self.best.if_none_is_flagged
        is_above = (highest < math.inf) & (empty >= value)
        score = where(is_above, highest, where(value < 0, math.nan, score))
        value = where(is_above, float(empty), where(value < 0, 0.0, value))
        return PointReading(value, positives, negatives, score, is_above)


class SpecificityAtSensitivity(BestPoint):
    best, limited = SPECIFICITY, SENSITIVITY


class SensitivityAtSpecificity(BestPoint):
    best, limited = SENSITIVITY, SPECIFICITY


class PrecisionAtRecall(BestPoint):
    best, limited = PRECISION, RECALL


class RecallAtPrecision(BestPoint):
    best, limited = RECALL, PRECISION
