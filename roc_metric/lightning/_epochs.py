"""Telling which epoch each sample in a metric belongs to.

A metric's state belongs to the epoch that last updated it. An update from another epoch resets
the metric first. Whoever resets it, an epoch that is still running keeps the samples it loses.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn
from torchmetrics import MetricCollection

from .._inputs.batch import Batch
from .._state.state import State
from ..metrics._base import StateMetric
from ..metrics.binary import ROCMetric, find_metrics
from ..padding import Padding


class Epoch:
    """One pass of the training, validation or test loop."""

    def __init__(self, quiet: bool = False) -> None:
        self.quiet = quiet
        self.running = True
        self.updated: set[int] = set()  # Metrics go by id, since their hash follows their state.
        self.kept: dict[int, State] = {}
        self.paddings: dict[int, Padding] = {}  # by dataloader
        self.padding: Padding | None = None  # of the batch under way


class Epochs:
    """Watches the metrics of a module for as long as a `Trainer` runs it."""

    def __init__(self) -> None:
        self.metrics: dict[str, ROCMetric] = {}
        self.current: Epoch | None = None
        self._owners: dict[int, Epoch] = {}
        self._collections: list[MetricCollection] = []
        self._warned = False

    @property
    def quiet(self) -> bool:
        return self.current is not None and self.current.quiet

    def watch(self, module: nn.Module) -> None:
        self.metrics = {}
        for path, metric in find_metrics(module):
            if any(metric is known for known in self.metrics.values()):
                continue
            name = "_".join(path)
            if name in self.metrics:
                raise ValueError(f"Two metrics would both be logged as {name}_auc. Rename one.")
            self.metrics[name] = metric
            metric._watcher = self
        self._collections = [m for m in module.modules() if isinstance(m, MetricCollection)]

    def unwatch(self) -> None:
        for metric in self.metrics.values():
            metric._watcher = None

    def free_finished(self) -> None:
        """Reset the metrics that hold a finished epoch. Until then, the user can read them."""
        for metric in self.metrics.values():
            owner = self._owners.get(id(metric))
            if owner is not None and not owner.running:
                metric.reset()

    def adopt(self, metric: StateMetric, epoch: Epoch) -> None:
        """Count the metric's present samples towards `epoch`."""
        self._owners[id(metric)] = epoch
        epoch.updated.add(id(metric))

    def held_by(self, epoch: Epoch) -> list[str]:
        """The metrics whose state is all that `epoch` has given them."""
        return [
            name
            for name, metric in self.metrics.items()
            if self._owners.get(id(metric)) is epoch and id(metric) not in epoch.kept
        ]

    def before_update(self, metric: StateMetric) -> None:
        if self.current is not None and self._owners.get(id(metric)) is not self.current:
            metric.reset()
            self.adopt(metric, self.current)

    def before_reset(self, metric: StateMetric) -> None:
        owner = self._owners.pop(id(metric), None)
        if owner is not None and owner.running:
            owner.kept[id(metric)] = owner.kept.get(id(metric), metric._empty).merge(
                metric._state()
            )

    def trim(self, metric: StateMetric, batch: Batch) -> Batch:
        padding = None if self.current is None else self.current.padding
        if padding is None:
            return batch
        padding.warned = self._warned
        batch = padding.trim(metric, batch)
        self._warned = padding.warned
        return batch

    def leader(self, metric: ROCMetric) -> ROCMetric:
        """The member of the metric's compute group that gets the updates for all."""
        for collection in self._collections:
            members = dict(collection.named_children())
            for group in collection.compute_groups.values():
                first = members[group[0]]
                if isinstance(first, ROCMetric) and any(members[k] is metric for k in group):
                    return first
        return metric

    @contextmanager
    def whole_epoch(self, metric: ROCMetric) -> Iterator[None]:
        """Let the metric hold the current epoch's samples, and no others."""
        assert self.current is not None
        leader = self.leader(metric)
        self.before_update(leader)
        own = leader._state()
        if metric._state() is not own:
            metric._store(own)
        self.adopt(metric, self.current)
        kept = self.current.kept.get(id(leader))
        if kept is None:
            yield
            return
        metric._store(kept.merge(own))
        try:
            yield
        finally:
            metric._store(own)
