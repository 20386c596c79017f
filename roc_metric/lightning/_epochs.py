"""Telling which epoch each sample in a metric belongs to.

A metric's samples belong to the loop that last updated it. An update from another loop resets the
metric first, and if the earlier loop is still running, its samples wait until it goes on.
Metrics go by id here, since their `==` builds another metric.
"""

import weakref

import torch
from torchmetrics import Metric, MetricCollection

from .._state.state import State
from .._watcher import Watcher
from ..metrics._kinds import CountsMetric
from ._finding import Named, Selection, find_metrics
from ._tracker import Loop, Tracker


class Epochs(Watcher):
    """Keeps the epochs apart in the metrics of the Trainer's module."""

    def __init__(self, tracker: Tracker, selection: Selection) -> None:
        self.tracker, self._selection = tracker, selection
        self.metrics: dict[int, Named] = {}
        self._owners: dict[int, Loop] = {}
        self._waiting = weakref.WeakKeyDictionary[Loop, dict[int, State]]()
        self._logged = weakref.WeakSet[Loop]()
        self._strangers = weakref.WeakValueDictionary[int, Metric]()
        self._leaders: dict[int, CountsMetric] = {}

    @property
    def quiet(self) -> bool:
        """The sanity check's two batches often hold one class, which is no news."""
        return self.tracker.trainer.sanity_checking

    def find(self) -> None:
        """Bring `metrics` up to date, since the module may make or replace one at any time."""
        module, self.metrics, names = self.tracker.trainer.lightning_module, {}, set()
        collections = [m for m in module.modules() if isinstance(m, MetricCollection)]
        found = list(find_metrics(module))
        chosen = {id(named.metric) for named in found if self._selection.takes(named.name)}
        for collection in collections:  # Its members may share a state, so they go together.
            if not chosen.isdisjoint(keys := set(map(id, collection.modules()))):
                chosen |= keys
        for named in (named for named in found if id(named.metric) in chosen):
            if self.metrics.setdefault(id(named.metric), named) is named:
                if named.name in names:
                    raise ValueError(
                        f"Two metrics would both be logged as {named.name}. Rename one."
                    )
                names.add(named.name)
        self._owners = {key: loop for key, loop in self._owners.items() if key in self.metrics}
        # The first member of a compute group gets the updates for all.
        self._leaders = {key: named.metric for key, named in self.metrics.items()}
        for collection in collections:
            members = dict(collection.named_children())
            for group in collection.compute_groups.values():
                ours = [named.metric for key in group for named in find_metrics(members[key])]
                self._leaders.update({id(metric): ours[0] for metric in ours})

    def is_running(self, loop: Loop) -> bool:
        return loop not in self._logged and loop in self.tracker.loops.values()

    def finish(self, loop: Loop) -> None:
        self._logged.add(loop)
        self._waiting.pop(loop, None)

    def free_finished(self) -> None:
        """Reset the metrics that hold a finished epoch. Until then, the user can read them."""
        for key in [key for key, loop in self._owners.items() if not self.is_running(loop)]:
            self.metrics[key].metric.reset()

    def adopt(self, metric: CountsMetric, loop: Loop) -> None:
        """Count the metric's present samples towards `loop`."""
        self._owners[id(metric)] = loop

    def held_by(self, loop: Loop) -> list[str]:
        """The metrics whose state is all that `loop` has given them."""
        self.find()
        owners = {n.name: self._owners.get(id(self._leaders[k])) for k, n in self.metrics.items()}
        return [name for name, owner in owners.items() if owner is loop]

    def before_update(self, metric: Metric) -> None:
        loop, key = self.tracker.loop, id(metric)
        owner = self._owners.get(key)
        if owner is loop or loop in self._logged or key in self._strangers:
            return
        if key not in self.metrics:
            self.find()
            if key not in self.metrics:
                self._strangers[key] = metric
                return
        metric = self.metrics[key].metric
        if owner is not None and self.is_running(owner):
            self._waiting.setdefault(owner, {})[key] = metric._held()
        metric.reset()
        if key in self._waiting.get(loop, ()):
            metric._hold(self._waiting[loop].pop(key))
        self.adopt(metric, loop)

    def before_reset(self, metric: Metric) -> None:
        self._owners.pop(id(metric), None)

    def updated(self, loop: Loop) -> list[Named]:
        """The metrics that any rank has updated in `loop`, which is the running one.

        Each then holds that loop's samples, and no others. Every rank must call it.
        """
        self.find()
        self._strangers.clear()
        trainer, waiting = self.tracker.trainer, self._waiting.get(loop, ())
        if not self.metrics or trainer.sanity_checking:
            return []
        leaders = [self._leaders[key] for key in self.metrics]
        here = [self._owners.get(id(one)) is loop or id(one) in waiting for one in leaders]
        flags = torch.tensor(here, dtype=torch.int64, device=trainer.lightning_module.device)
        anywhere = trainer.strategy.reduce(flags, reduce_op="sum").tolist()
        updated = []
        for named, leader, count in zip(self.metrics.values(), leaders, anywhere, strict=True):
            if count:
                self.before_update(leader)
                if named.metric._held() is not leader._held():
                    named.metric._hold(leader._held())
                self.adopt(named.metric, loop)
                updated.append(named)
        return updated
