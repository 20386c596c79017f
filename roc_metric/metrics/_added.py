"""The states that a user's subclass adds with `add_state`, which follow torchmetrics' own rules."""

import contextlib
import copy
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities.distributed import gather_all_tensors


class AddedStates(NamedTuple):
    metric: Metric
    names: Sequence[str]

    def values(self) -> dict[str, Any]:
        return {name: getattr(self.metric, name) for name in self.names}

    def restore(self, values: dict[str, Any]) -> None:
        for name, value in values.items():
            setattr(self.metric, name, value)

    def reset(self) -> None:
        """Give them their defaults, and leave the objects that they held unchanged."""
        for name, value in self.values().items():
            fresh = copy.deepcopy(self.metric._defaults[name])
            setattr(self.metric, name, fresh.to(value.device) if isinstance(fresh, Tensor) else [])

    def merge(self, values: dict[str, Any]) -> None:
        """Add earlier values. A mean weighs them as `update_count` updates, and its own as one."""
        self.metric._update_count += 1
        try:
            with self._alone():
                Metric._reduce_states(self.metric, values)
        finally:
            self.metric._update_count -= 1

    def sync(self, gather: Callable[..., Any] | None, group: Any = None) -> None:
        with self._alone():
            Metric._sync_dist(self.metric, gather or gather_all_tensors, group)

    @contextlib.contextmanager
    def synced(self) -> Iterator[None]:
        own = self.values()
        try:
            self.sync(self.metric.dist_sync_fn)
            yield
        finally:
            self.restore(own)

    @contextlib.contextmanager
    def _alone(self) -> Iterator[None]:
        """Hide all other states from the inherited methods."""
        attributes = self.metric.__dict__
        whole = {key: attributes[key] for key in ("_defaults", "_reductions")}
        try:
            for key, table in whole.items():
                attributes[key] = {name: table[name] for name in self.names}
            yield
        finally:
            attributes.update(whole)
