"""Holding a `Buffer`, and showing its state to torchmetrics as list states.

Collections, wrappers and `sync` read, copy and assign those lists. This module and the three that
build on it override private methods of torchmetrics, which tests/metrics/test_hooks.py watches.
"""

import copy
import threading
import zlib
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities.exceptions import TorchMetricsUserError

from .._backend.arrays import CPU, move
from .._options import Ignored, Options
from .._state import lists
from .._state.buffer import Buffer, SortCache
from .._state.kinds import empty_state
from .._state.state import State
from .._watcher import Watcher, on_new_metric
from ._added import AddedStates

# torchmetrics sets these at every reset, or at every update of a collection.
_PLAIN_ATTRIBUTES = {"_computed", "_update_count", "_forward_cache", "_cache", "_is_synced"}


class _StateList(list[Tensor]):
    """A list state that knows where it came from.

    A `MetricCollection` hands these from one member to the others, which then share a state and its
    sort.
    """

    __slots__ = ("cache", "state")
    state: State
    cache: SortCache

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


def _public(options: Options) -> dict[str, Any]:
    """The attributes in which torchmetrics' classes show their options."""
    grid = options.grid
    own: dict[str, dict[str, Any]] = {
        "binary": {"normalization": None},
        "multiclass": {"num_classes": options.columns, "plot_legend_name": "Class"},
        "multilabel": {"num_labels": options.columns, "plot_legend_name": "Label"},
    }
    return own[options.task] | {
        "thresholds": None if grid is None else grid.values(torch.float32).flip(0),
        "ignore_index": options.ignore_index,
        "validate_args": options.validate_args,
    }


class Holder(Metric):
    """Hot paths write through `__dict__`: `Module.__setattr__` takes as long as a small update."""

    if TYPE_CHECKING:  # torch.jit.script would take annotations for attributes to compile.
        _empty: State
        _names: tuple[str, ...]  # of the list states
        _buffer: Buffer  # what `update` adds to, and what `compute` reads
        _earlier: Buffer | None  # during `forward`, the samples from before its batch
        _assigned: dict[str, list[Tensor]]  # lists that were assigned to states, and not yet read
        _lock: threading.RLock
        _watchers: tuple[Watcher, ...]
        _warned: set[str]  # the kinds of warning that have been given
        _added: tuple[str, ...]  # the states that a subclass has added
        num_classes: int
        num_labels: int
        thresholds: Tensor | None
        ignore_index: Ignored
        validate_args: bool

    def __init__(self, options: Options, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._added = ()
        self._options = options
        options.ignored_numbers  # noqa: B018 - It refuses a string that no target can hold.
        self._start()
        for name in self._names:
            super().add_state(name, [], dist_reduce_fx="cat")
        self._hold(self._empty)
        # Compute groups compare the states' names, so this empty one spells out the options.
        self._marker = f"options_{zlib.crc32(str(options).encode()):08x}"
        rest = f"{options.validate_args:d}{self.compute_on_cpu:d}{options.names_digest}"
        super().add_state(f"{self._marker}_{rest}", [], "cat")

    def _start(self) -> None:
        self.__dict__.update(self._unpickled(empty_state(self._options)))
        self.__dict__.update(_public(self._options) | self.__dict__)
        on_new_metric()

    @staticmethod
    def _unpickled(empty: State) -> dict[str, Any]:
        """The attributes that a pickle leaves out, as a new metric has them."""
        return {
            "_empty": empty,
            "_names": lists.names(empty),
            "_buffer": Buffer(empty),
            "_earlier": None,
            "_assigned": {},
            "_lock": threading.RLock(),
            "_watchers": (),
            "_warned": set(),
        }

    def _own_buffer(self) -> Buffer:
        """The buffer, after any lists that were assigned to the states have replaced it."""
        if self._assigned:
            given = {name: getattr(self, name) for name in self._names if name in self._defaults}
            self.__dict__.update(_buffer=Buffer(lists.to_state(given, self._empty)), _assigned={})
        return self._buffer

    def _held(self) -> State:
        """This rank's samples."""
        with self._lock:
            return self._own_buffer().state

    def _hold(self, state: State, cache: SortCache | None = None) -> None:
        """Replace this rank's samples."""
        self.__dict__.update(_buffer=Buffer(state, cache), _assigned={}, _computed=None)

    def _lists(self) -> dict[str, list[Tensor]]:
        """All list states. A metric that an earlier version pickled has registered only some."""
        state = self._held()
        return {name: lists.get(state, name) for name in self._names}

    def _offloaded(self, state: State) -> State:
        """Move `state` to the CPU if `compute_on_cpu` is set."""
        return state.to(CPU) if self.compute_on_cpu else state

    def _home(self) -> torch.device:
        """Where the samples are, or would be if there were any."""
        return self._held().device or (CPU if self.compute_on_cpu else self._device)

    def _check_unsynced(self) -> None:
        if self._is_synced:
            raise TorchMetricsUserError(
                "The metric is synced, so unsync() would discard new samples. Call unsync() first."
            )

    def add_state(self, name: str, *args: Any, **kwargs: Any) -> None:
        """Give a subclass a state of its own, as in torchmetrics."""
        if name in self._names:
            raise self._name_is_taken(name)
        super().add_state(name, *args, **kwargs)
        self._added = tuple(dict.fromkeys((*self._added, name)))

    def _name_is_taken(self, name: str) -> ValueError:
        return ValueError(
            f"{type(self).__name__} keeps its samples in a state called {name!r}. Give your own "
            "attribute another name."
        )

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name not in self.__dict__.get("_names", ()):
                return super().__getattr__(name)
            if name in self._assigned:
                return self._assigned[name]
            with self._lock:
                state, cache = self._buffer.state, self._buffer.cache
            tensors = _StateList(lists.get(state, name))
            tensors.state, tensors.cache = state, cache
            return tensors

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _PLAIN_ATTRIBUTES:
            self.__dict__[name] = value
        elif name not in self.__dict__.get("_names", ()):
            super().__setattr__(name, value)
        elif not isinstance(value, _StateList):
            if not (isinstance(value, list) and all(isinstance(item, Tensor) for item in value)):
                raise self._name_is_taken(name)
            self.__dict__["_assigned"] = {**self._assigned, name: value}
        elif value.cache is not self._buffer.cache or self._assigned:
            value.cache.shared = not self._is_synced  # `unsync` only hands this metric's own back.
            # The result is cleared here, since a collection cannot reach one inside a wrapper.
            computed = self._computed if self._is_synced else None
            self._hold(value.state, value.cache)
            self._computed = computed

    def __hash__(self) -> int:
        """The inherited hash changes with the state, and would build all its lists."""
        return id(self)

    def merge_state(self, incoming_state: dict[str, Any] | Metric) -> None:
        """Add the samples of another metric with the same options, or of its `metric_state`."""
        self._check_unsynced()
        if not isinstance(incoming_state, dict | Holder):
            raise TypeError(
                "merge_state takes one of roc_metric's metrics or its metric_state, but got a "
                f"{type(incoming_state).__name__}."
            )
        if isinstance(incoming_state, dict):  # Its owner may write to these tensors.
            self._reduce_states(copy.deepcopy(incoming_state))
        else:
            self._reduce_states(incoming_state.metric_state | incoming_state._lists())
        self._update_count += 1

    def _reduce_states(self, incoming_state: dict[str, Any]) -> None:
        """Merge by `State`'s rules. `Running` calls this directly."""
        if not any(name.startswith(self._marker) for name in incoming_state):
            raise ValueError(
                f"Only the state of a metric with the same options ({self._options}) can be "
                "merged into this one."
            )
        # A list's `state` would still have the samples that `Running.reset` has cleared from it.
        incoming = lists.to_state(incoming_state, self._empty)
        with self._lock:
            own = self._held()
            merged = own.merge(incoming.to(own.device) if own.device else incoming)
            merged.check_size()
            AddedStates(self, self._added).merge(incoming_state)
            self._hold(self._offloaded(merged))

    def _apply(self, fn: Callable[[Tensor], Tensor], exclude_state: Sequence[str] = "") -> Self:
        """Follow moves between devices and nothing else: a cast would change the results."""

        def destination(device: torch.device) -> torch.device:
            return fn(torch.empty(0, device=device)).device

        def follow(result: Any) -> Any:
            if isinstance(result, Tensor):
                return move(result, destination(result.device))
            if isinstance(result, list):
                return list(map(follow, result))
            if not hasattr(result, "_fields"):
                return result
            moved = type(result)(*map(follow, result))
            if getattr(result, "names", None):
                moved.names = result.names
            return moved

        state, computed, batch_value = self._held(), self._computed, self._forward_cache
        self.__dict__.update(_computed=None, _forward_cache=None)
        super()._apply(fn, exclude_state=(*self._names, *exclude_state))
        if not self.compute_on_cpu:
            self._hold(state.to(destination(state.device)) if state.device else state)
        self.__dict__.update(_computed=follow(computed), _forward_cache=follow(batch_value))
        return self
