"""Feeding a metric: `update`, `forward` and `reset`, of which a loop's watchers are told."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import torch

from .._backend.arrays import CPU
from .._backend.conversion import Values
from .._backend.eager import eager
from .._evaluate.pool import Pool
from .._inputs.batch import Batch, align
from .._inputs.checks import read
from .._state.buffer import Buffer
from .._state.state import State
from .._watcher import EVERYWHERE, Size
from ._added import AddedStates
from ._pooled import Pooled


class StateMetric(Pooled):
    """The base of all our metrics."""

    is_differentiable = False
    full_state_update = False

    def _add(
        self, preds: Values, target: Values, sample_weight: Values | None, groups: Values | None
    ) -> None:
        """What `update` does in every class."""
        batch = align(self._options, preds, target, sample_weight, groups, self._device)
        with self._lock:
            self._check_unsynced()
            alone = self._as_edge(batch) if EVERYWHERE or self._watchers else None
            buffer, attributes = self._own_buffer(), self.__dict__
            if batch.group_names:
                buffer.name_groups(batch.group_names)
            if self._earlier is not None:
                if alone:
                    attributes["_buffer"] = buffer.merged(alone)
                else:
                    buffer.add(batch, at_once=True)
                return
            attributes["_computed"] = None
            if alone or (self.compute_on_cpu and not batch.preds.is_cpu and batch.preds.numel()):
                alone = alone or self._empty.add(read(batch, self._options))
                attributes["_buffer"] = buffer.merged(self._offloaded(alone))
            else:
                buffer.add(batch)
            attributes["_update_count"] += 1

    def _as_edge(self, batch: Batch) -> State | None:
        """Tell the watchers of a batch. If it is at either end of a pass, return its state."""
        parts, size = None, Size(batch.length, len(batch.preds), self._options.columns or 1)
        for watcher in (*self._watchers, *EVERYWHERE):
            watcher.before_update(self)
            parts = parts or watcher.locate(self, size)
        if not parts or not any(places for _, places in parts):
            return None
        state = self._empty
        for indices, places in parts:
            checked = read(batch.part(indices), self._options)
            state = state.merge(self._empty.add_edge(checked, places))
        return state

    @torch.jit.unused
    @eager
    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Add a batch, as `update` does, and return the value of that batch alone."""
        # The inherited method copies the whole state at every step, and loses it on an error. Here
        # `update` and `compute`, which a subclass may override, work on a buffer of their own.
        attributes = self.__dict__
        with self._lock:
            self._check_unsynced()
            for watcher in (*EVERYWHERE, *self._watchers):
                watcher.before_update(self)
            earlier = self._own_buffer()
            added = AddedStates(self, self._added) if self._added else None
            added_earlier = added.values() if added else {}
            try:
                attributes.update(_buffer=Buffer(self._empty), _earlier=earlier)
                if added:
                    added.reset()
                if (ranks := self._ranks()) is None:
                    self.update(*args, **kwargs)
                else:  # A rank that raised alone would leave the others waiting.
                    ranks.share(lambda: self.update(*args, **kwargs))
                both = earlier.merged(self._offloaded(self._buffer.state))
                if not self.is_curve and ranks is None and self._buffer.state.device == CPU:
                    Pool(both.state, CPU, "quiet", of_batch=True).refuse_one_hot()
                value = self.compute()
                if added:
                    added.merge(added_earlier)
                count = self._update_count + 1
                attributes.update(
                    _buffer=both,
                    _earlier=None,
                    _computed=None,
                    _forward_cache=value,
                    _update_count=count,
                )
            except BaseException:
                attributes.update(_buffer=earlier, _earlier=None)
                if added:
                    added.restore(added_earlier)
                raise
        return value

    def reset(self) -> None:
        """Forget all samples."""
        with self._lock:
            for watcher in (*EVERYWHERE, *self._watchers):
                watcher.before_reset(self)
            self._hold(self._empty)
            super().reset()

    def _wrap_update(self, update: Callable[..., None]) -> Callable[..., None]:
        """The inherited wrapper counts a refused update, and walks every list at every step."""

        @functools.wraps(update)
        def named(*args: Any, **kwargs: Any) -> None:
            try:
                update(*args, **kwargs)
            except TypeError as error:
                # Python's own message for a wrong argument names the class that defines `update`.
                if not str(error).startswith(prefix := f"{update.__qualname__}() "):
                    raise
                names = ", ".join(inspect.signature(update).parameters)
                cause = str(error).removeprefix(prefix).removesuffix(".")
                raise TypeError(f"{type(self).__name__}.update({names}) {cause}.") from None

        return eager(named)
