"""The numbers that the callback reads from a metric."""

import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Real
from typing import TYPE_CHECKING, Any

import torch
import torch.distributed as dist

from .._options import check_number
from .._stats.delong import NotCoveredError
from ..curve.roc import ROCCurve
from ..metrics import BinaryROC
from ..metrics._kinds import CountsMetric
from ._epochs import Named

if TYPE_CHECKING:
    from lightning.pytorch import Trainer


class Readings:
    """A metric's own scalars, and those that the callback's options add."""

    def __init__(
        self, tpr_at_fpr: float | Sequence[float], eer: bool, youden: bool, level: float | None
    ) -> None:
        limits = [tpr_at_fpr] if isinstance(tpr_at_fpr, int | float) else tpr_at_fpr
        self._limits = [check_number("tpr_at_fpr", limit, "[]") for limit in limits]
        self._eer, self._youden = eer, youden
        self._level = None if level is None else check_number("confidence_level", level, "()")
        options = {"tpr_at_fpr": self._limits, "eer": eer, "youden": youden}
        self._curve_options = [name for name, value in options.items() if value]

    def read(
        self, named: Named, trainer: "Trainer", needs_curve: bool
    ) -> tuple[dict[str, float], list[float], Any]:
        """The values to log, the metric's `summary`, and its curve or None.

        All three are over all ranks, each of which must call this.
        """
        name, metric, columns = named
        reads_curve = bool(self._curve_options) and isinstance(metric, BinaryROC)
        with _pooled(
            name, metric, needed=trainer.world_size > 1 and not _reaches_all_ranks(metric)
        ):
            summary = metric.summary()
            curve: Any = metric._built_in_result() if reads_curve or needs_curve else None
            added = self._points(curve) if reads_curve else {}
            if self._level is not None and _has_interval(metric):
                added["auc_low"], added["auc_high"] = self._interval(name, metric, trainer)
            own = _numbers(name, metric.compute()) if metric._overrides_compute() else {}
        keys, scores = list(summary), torch.stack(list(summary.values())).tolist()
        if columns is not None and len(columns) == len(keys) - 1:
            keys[1:] = (f"{keys[0]}_{column}" for column in columns)
        values = dict(zip(keys, scores, strict=True)) | added
        return {f"{name}_{key}": value for key, value in values.items()} | own, scores, curve

    def complaint(self, metrics: list[CountsMetric]) -> str | None:
        """What was asked for that none of `metrics` gives, if anything."""
        if not metrics:
            return (
                "ROCCallback found no metric to log. Make one from roc_metric, not torchmetrics, "
                "an attribute of the module, or put it in a ModuleDict or a MetricCollection. "
                "A plain dict or list hides it, and a wrapper such as Running manages its own."
            )
        unmet = []
        if self._curve_options and not any(isinstance(metric, BinaryROC) for metric in metrics):
            unmet.append(f"{' and '.join(self._curve_options)} without a BinaryROC")
        if self._level is not None and not any(map(_has_interval, metrics)):
            unmet.append("confidence_level without a BinaryROC or a BinaryAUROC")
        if not unmet:
            return None
        return f"ROCCallback logs nothing for {', nor for '.join(unmet)}. Add one to the module."

    def _points(self, curve: ROCCurve) -> dict[str, float]:
        points = {f"tpr_at_fpr_{limit}": float(curve.at_fpr(limit).tpr) for limit in self._limits}
        if self._eer:
            points["eer"] = float(curve.eer())
        if self._youden:
            points["youden_threshold"] = float(curve.youden().threshold)
        return points

    def _interval(self, name: str, metric: Any, trainer: "Trainer") -> tuple[float, float]:
        try:
            interval = metric.confidence_interval(self._level)
        except NotCoveredError as error:
            if trainer.is_global_zero:
                warnings.warn(f"The interval of {name} is logged as NaN. {error}", stacklevel=1)
            return math.nan, math.nan
        return float(interval.low), float(interval.high)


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
