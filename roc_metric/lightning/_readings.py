"""The numbers that the callback reads from a metric."""

import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from numbers import Real
from typing import TYPE_CHECKING, Any, TypeVar

import torch
import torch.distributed as dist

from .._distributed.ranks import Ranks
from .._options import check_number
from .._stats.variance import NotCoveredError
from ..metrics._kinds import CountsMetric
from ._extras import Extras
from ._finding import Named

if TYPE_CHECKING:
    from lightning.pytorch import Trainer

T = TypeVar("T")


class Readings:
    """A metric's own scalars, and those that the callback's options add."""

    def __init__(self, extras: Extras, level: float | None) -> None:
        self._extras = extras
        self._read: set[str] = set()  # the names of the metrics so far
        self._level = None if level is None else check_number("confidence_level", level, "()")

    def read(
        self, named: Named, trainer: "Trainer", needs_curve: bool
    ) -> tuple[dict[str, float], list[float], Any]:
        """The values to log, the metric's `summary`, and its curve or None.

        All three are over all ranks, each of which must call this.
        """
        name, metric, columns = named
        self._read.add(name)
        reads_curve = metric.is_curve and bool(self._extras)
        ends: list[list[float]] = []
        with _pooled(
            name, metric, needed=trainer.world_size > 1 and not _reaches_all_ranks(metric)
        ):
            summary = metric.summary()
            curve: Any = metric._built_in_result() if reads_curve or needs_curve else None
            if self._level is not None and _has_interval(metric):
                ends = self._ends(name, metric, len(summary) - 1, trainer)
            own = _numbers(name, metric.compute()) if metric._overrides_compute() else {}
        keys, scores = list(summary), torch.stack(list(summary.values())).tolist()
        if columns is not None and len(columns) == len(keys) - 1:
            keys[1:] = (f"{keys[0]}_{column}" for column in columns)
        added = [
            (f"{key}_{side}", end)
            for key, both in zip(keys, ends, strict=False)
            for side, end in zip(("low", "high"), both, strict=True)
        ]
        if reads_curve:
            added += _on_every_rank(lambda: self._extras.read(name, metric, curve), metric, trainer)
        values: dict[str, float] = {}
        for key, value in (*zip(keys, scores, strict=True), *added):
            if f"{name}_{key}" in values:
                raise ValueError(
                    f"Two values would both be logged as {name}_{key}. Rename the extra or the "
                    "column that has a part in that name."
                )
            values[f"{name}_{key}"] = value
        return values | own, scores, curve

    def unmet(self, metrics: list[Named]) -> list[str]:
        """What was asked for that none of `metrics` gives."""
        unmet = []
        # Only calling a function shows which curves it suits, and some may be for a later loop.
        all_read = all(name in self._read for name, metric, _ in metrics if metric.is_curve)
        if all_read and self._extras.unused:
            unmet.append(f"{' and '.join(self._extras.unused)} without a metric of such a curve")
        if self._level is not None and not any(_has_interval(named.metric) for named in metrics):
            unmet.append("confidence_level without a metric of an AUROC or an average precision")
        return unmet

    def _ends(self, name: str, metric: Any, columns: int, trainer: "Trainer") -> list[list[float]]:
        """Those of each value in the metric's summary: the average, and then so many `columns`."""
        average = "macro" if metric._average() == "none" else metric._average()
        ends: list[list[float]] = []
        try:
            for own in (average, "none")[: 1 + bool(columns)]:
                interval = metric._interval(self._level, "logit", own)
                ends += torch.stack(interval[1:3], -1).view(-1, 2).tolist()
        except NotCoveredError as error:
            if trainer.is_global_zero:
                warnings.warn(f"The interval of {name} is logged as NaN. {error}", stacklevel=1)
            return [[math.nan, math.nan]] * (1 + columns)
        return ends


def _on_every_rank(work: Callable[[], T], metric: CountsMetric, trainer: "Trainer") -> T:
    """What `work` gives on the first rank. If it raises on any rank, this raises on all."""
    if trainer.world_size == 1:
        return work()
    return Ranks(None, metric._home(), metric.device, metric.dist_sync_fn).share(work)[0]


def _numbers(name: str, result: Any) -> dict[str, float]:
    """What can be logged of the result of a subclass's own `compute`."""
    if isinstance(result, Mapping):
        return {k: v for key in result for k, v in _numbers(f"{name}_{key}", result[key]).items()}
    is_number = (
        result.numel() == 1 if isinstance(result, torch.Tensor) else isinstance(result, Real)
    )
    return {name: float(result)} if is_number else {}


def _has_interval(metric: CountsMetric) -> bool:
    return hasattr(metric, "confidence_interval")


def _reaches_all_ranks(metric: CountsMetric) -> bool:
    group = metric.process_group
    whole_group = group is None or dist.get_world_size(group) == dist.get_world_size()
    return metric.sync_on_compute and whole_group


@contextmanager
def _pooled(name: str, metric: CountsMetric, needed: bool) -> Iterator[None]:
    """Let the metric hold every rank's samples, though it was built to sync with fewer."""
    if not needed:
        yield
        return
    if not metric.distributed_available_fn():
        raise RuntimeError(
            f"ROCCallback logs one value for all devices, but {name} cannot reach the others "
            "without a torch.distributed process group. Evaluate on one device, or build the "
            "metric with a dist_sync_fn and a distributed_available_fn for this strategy."
        )
    metric.sync(process_group=dist.group.WORLD)
    try:
        yield
    finally:
        metric.unsync()
