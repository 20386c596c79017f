"""Telling which epoch each sample in a metric belongs to.

A metric's state belongs to the epoch that last updated it. An update from another epoch resets
the metric first. Whoever resets it, an epoch that is still running keeps the samples it loses.
Metrics go by id here, since their hash follows their state.
"""

import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from torch import nn
from torchmetrics import Metric, MetricCollection, MetricTracker

from .._state.state import State
from .._watcher import Watcher
from ..metrics._base import StateMetric

# torch.compile, FSDP and activation checkpointing each put a module under one of these names.
_WRAPPED = {"_orig_mod", "_fsdp_wrapped_module", "_checkpoint_wrapped_module"}


def find_metrics(
    module: nn.Module, path: tuple[str, ...] = ()
) -> Iterator[tuple[str, StateMetric]]:
    """Each of our metrics in `module` with its name, except those that a wrapper manages."""
    if isinstance(module, StateMetric):
        yield "_".join(path), module
    elif not isinstance(module, Metric | MetricTracker):
        for name, child in module.named_children():
            yield from find_metrics(child, path if name in _WRAPPED else (*path, name))


class Epoch:
    """One pass of the training, validation or test loop."""

    def __init__(self) -> None:
        self.running = True
        self.updated: dict[int, StateMetric] = {}
        self.kept: dict[int, State] = {}  # what resets have taken from each metric

    def end(self) -> None:
        self.running = False
        self.updated.clear()
        self.kept.clear()


class Epochs(Watcher):
    """Keeps the epochs apart in the metrics of one module.

    `current` gives the epoch of the loop that is running, or None.
    """

    def __init__(self, module: nn.Module, current: Callable[[], Epoch | None]) -> None:
        self.metrics: dict[str, StateMetric] = {}
        self._module = module
        self._current = current
        self._owners: dict[int, Epoch | None] = {}  # has an entry for each of `metrics`
        self._strangers: weakref.WeakValueDictionary[int, Metric] = weakref.WeakValueDictionary()
        self._collections: list[MetricCollection] = []

    def find(self) -> None:
        """Bring `metrics` up to date, since the module may make or replace one at any time."""
        metrics: dict[str, StateMetric] = {}
        owners: dict[int, Epoch | None] = {}
        for name, metric in find_metrics(self._module):
            if id(metric) in owners:
                continue
            if name in metrics:
                raise ValueError(f"Two metrics would both be logged as {name}. Rename one.")
            metrics[name], owners[id(metric)] = metric, self._owners.get(id(metric))
        self.metrics, self._owners = metrics, owners
        self._collections = [m for m in self._module.modules() if isinstance(m, MetricCollection)]

    def free_finished(self) -> None:
        """Reset the metrics that hold a finished epoch. Until then, the user can read them."""
        for metric in self.metrics.values():
            owner = self._owners[id(metric)]
            if owner is not None and not owner.running:
                metric.reset()

    def adopt(self, metric: StateMetric, epoch: Epoch) -> None:
        """Count the metric's present samples towards `epoch`."""
        self._owners[id(metric)] = epoch
        epoch.updated[id(metric)] = metric

    def held_by(self, epoch: Epoch) -> list[str]:
        """The metrics whose state is all that `epoch` has given them."""
        leaders = {name: id(self.leader(metric)) for name, metric in self.metrics.items()}
        return [
            name
            for name, leader in leaders.items()
            if self._owners.get(leader) is epoch and leader not in epoch.kept
        ]

    def before_update(self, metric: StateMetric) -> None:
        epoch = self._current()
        if epoch is not None and self._is_ours(metric) and self._owners[id(metric)] is not epoch:
            metric.reset()
            self.adopt(metric, epoch)

    def before_reset(self, metric: StateMetric) -> None:
        owner = self._owners.get(id(metric))
        if owner is not None:
            self._owners[id(metric)] = None
            if owner.running:
                kept = owner.kept.get(id(metric))
                owner.kept[id(metric)] = (
                    metric.held() if kept is None else kept.merge(metric.held())
                )

    def _is_ours(self, metric: StateMetric) -> bool:
        if id(metric) not in self._owners and id(metric) not in self._strangers:
            self.find()
            if id(metric) not in self._owners:
                self._strangers[id(metric)] = metric
        return id(metric) in self._owners

    def leader(self, metric: StateMetric) -> StateMetric:
        """The member of the metric's compute group that gets the updates for all."""
        for collection in self._collections:
            members = dict(collection.named_children())
            for group in collection.compute_groups.values():
                first = members[group[0]]
                if isinstance(first, StateMetric) and any(members[k] is metric for k in group):
                    return first
        return metric

    @contextmanager
    def whole(self, epoch: Epoch, metric: StateMetric) -> Iterator[None]:
        """Let the metric hold the samples of `epoch`, which is the current one, and no others."""
        leader = self.leader(metric)
        self.before_update(leader)
        own = leader.held()
        if metric is not leader:
            metric.hold(own)
        self.adopt(metric, epoch)
        kept = epoch.kept.get(id(leader))
        if kept is None:
            yield
            return
        metric.hold(kept.merge(own))
        try:
            yield
        finally:
            metric.hold(own)
