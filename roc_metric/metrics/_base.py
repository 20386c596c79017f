"""The bridge between `State` and torchmetrics, and every override of its private methods.

tests/metrics/test_hooks.py fails if one of those methods changes.
"""

import copy
import functools
import inspect
import threading
import zlib
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities.distributed import gather_all_tensors
from torchmetrics.utilities.exceptions import TorchMetricsUserError

from .._backend.arrays import CPU, move
from .._backend.conversion import Values
from .._backend.eager import eager
from .._distributed.pool import Pool, RankPool
from .._distributed.ranks import Ranks, rank_and_world
from .._inputs import flags
from .._inputs.batch import Batch, align
from .._options import Options
from .._state import checkpoint
from .._state.kinds import empty_state
from .._state.state import State
from .._stats.undefined import Undefined, warn
from .._watcher import EVERYWHERE, Watcher, on_new_metric
from ._added import AddedStates

# torchmetrics sets these at every reset, or at every update of a collection.
_PLAIN_ATTRIBUTES = {"_computed", "_update_count", "_forward_cache", "_cache", "_is_synced"}


class _Column(list[Tensor]):
    """A list state that carries the `State` it came from.

    A `MetricCollection` hands these from one member to the others, who then share that state.
    """

    __slots__ = ("state",)
    state: State

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


def _built_in_compute(cls: type[Metric]) -> Any:
    ours: Any = next(base for base in cls.__mro__ if base.__module__.startswith("roc_metric."))
    return ours.compute


class StateMetric(Metric):
    """A metric that holds one immutable `State`, and shows torchmetrics its columns as list states.

    Hot paths write through `__dict__`, since `Module.__setattr__` takes as long as a small update.
    """

    is_curve = False  # whether `compute` gives a curve
    is_differentiable = False
    full_state_update = False
    plot_lower_bound = 0.0
    plot_upper_bound = 1.0

    if TYPE_CHECKING:  # torch.jit.script would take annotations for attributes to compile.
        _empty: State
        _names: tuple[str, ...]  # of the list states
        _state: State
        _assigned: dict[str, list[Tensor]]  # lists that were assigned to states, and not yet read
        _batch: State | None  # during `forward`, the state of its batch alone
        _lock: threading.RLock
        _watchers: tuple[Watcher, ...]
        _warned_of_batch: bool
        _warned_of_repeats: bool
        _added: tuple[str, ...]  # the states that a subclass has added

    def __init__(self, options: Options, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._added = ()
        self._options = options
        self._start()
        for name in self._names:
            super().add_state(name, [], dist_reduce_fx="cat")
        self.hold(self._empty)
        # Compute groups compare the states' names, so this empty one spells out the options.
        self._marker = f"options_{zlib.crc32(str(options).encode()):08x}"
        super().add_state(
            f"{self._marker}_{options.validate_args:d}{self.compute_on_cpu:d}", [], "cat"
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

    def _start(self) -> None:
        """Set what a pickle leaves out."""
        empty = empty_state(self._options)
        self.__dict__.update(
            _empty=empty,
            _names=empty.names,
            _state=empty,
            _assigned={},
            _batch=None,
            _lock=threading.RLock(),
            _watchers=(),
            _warned_of_batch=False,
            _warned_of_repeats=False,
        )
        on_new_metric()

    def watch(self, watcher: Watcher) -> None:
        """Let a loop take part in this metric's updates."""
        self.__dict__["_watchers"] = (*self._watchers, watcher)

    def held(self) -> State:
        """This rank's samples."""
        if self._assigned:
            columns = {name: self._column(name) for name in self._names if name in self._defaults}
            self.__dict__.update(_state=self._empty.with_columns(columns), _assigned={})
        return self._state

    def hold(self, state: State) -> None:
        """Replace this rank's samples."""
        self.__dict__.update(_state=state, _assigned={}, _computed=None)

    def summary(self) -> dict[str, Tensor]:
        """The numbers to log for this metric, by name. Every rank must call it."""
        raise NotImplementedError

    def _overrides_compute(self) -> bool:
        return type(self).compute is not _built_in_compute(type(self))

    def _built_in_result(self) -> Any:
        """What `compute` gives, or would give if a user's subclass had not overridden it."""
        return _built_in_compute(type(self))(self) if self._overrides_compute() else self.compute()

    def _current(self) -> State:
        return self.held() if self._batch is None else self._batch

    def _column(self, name: str) -> list[Tensor]:
        if name in self._assigned:
            return self._assigned[name]
        state = self._state if self._batch is None else self._batch
        column = _Column(state.column(name))
        column.state = state
        return column

    def _columns(self) -> dict[str, list[Tensor]]:
        """All of them, of which a metric that an earlier version pickled lists only some."""
        state = self.held()
        return {name: state.column(name) for name in self._names}

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name in self.__dict__.get("_names", ()):
                return self._column(name)
            if name in checkpoint.HEADER and "_empty" in self.__dict__:
                # torch.distributed.checkpoint looks up each key of a state dict on its module.
                return checkpoint.save(self._empty, *rank_and_world(), False).get(name)
            return super().__getattr__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _PLAIN_ATTRIBUTES:
            self.__dict__[name] = value
        elif name not in self.__dict__.get("_names", ()):
            super().__setattr__(name, value)
        elif not isinstance(value, _Column):
            if not (isinstance(value, list) and all(isinstance(item, Tensor) for item in value)):
                raise self._name_is_taken(name)
            self.__dict__["_assigned"] = {**self._assigned, name: value}
        elif value.state is not self._state or self._assigned:
            value.state.shared = not self._is_synced  # `unsync` only hands this metric's own back.
            # A collection cannot clear the result of a member that is inside a wrapper.
            computed = self._computed if self._is_synced else None
            self.__dict__.update(_state=value.state, _assigned={}, _computed=computed)

    def __hash__(self) -> int:
        """The inherited hash changes with the state, and would build all its lists."""
        return id(self)

    def _offloaded(self, state: State) -> State:
        """Move `state` to the CPU if `compute_on_cpu` is set."""
        return state.to(CPU) if self.compute_on_cpu else state

    def _check_unsynced(self) -> None:
        if self._is_synced:
            raise TorchMetricsUserError(
                "The metric is synced, so unsync() would discard new samples. Call unsync() first."
            )

    def _add(
        self, preds: Values, target: Values, sample_weight: Values | None, groups: Values | None
    ) -> None:
        """What `update` does in every class."""
        batch = align(self._options, preds, target, sample_weight, groups, self._device)
        with self._lock:
            self._check_unsynced()
            edge = self._as_edge(batch) if EVERYWHERE or self._watchers else None
            if self._batch is not None:
                state = self._batch.merge(edge) if edge else self._batch.add(batch, at_once=True)
                self.__dict__["_batch"] = state
                return
            if edge or (self.compute_on_cpu and not batch.preds.is_cpu):
                alone = edge or self._empty.add(batch, at_once=True)
                state = self.held().merge(self._offloaded(alone))
            else:
                state = self.held().add(batch)
            self.__dict__.update(_state=state, _computed=None, _update_count=self._update_count + 1)

    def _as_edge(self, batch: Batch) -> State | None:
        """Tell the watchers of a batch. If it is at either end of a pass, return its state."""
        parts = None
        for watcher in (*self._watchers, *EVERYWHERE):
            watcher.before_update(self)
            parts = parts or watcher.locate(self, batch)
        if not parts or not any(places for _, places in parts):
            return None
        return functools.reduce(State.merge, (self._empty.of_edge(*part) for part in parts))

    @torch.jit.unused
    @eager
    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Add a batch, as `update` does, and return the value of that batch alone."""
        # The inherited method copies the whole state at every step, and loses it on an error. Here
        # `update` and `compute` work on `_batch`, and the state changes in the last step or never.
        attributes = self.__dict__
        with self._lock:
            self._check_unsynced()
            for watcher in (*EVERYWHERE, *self._watchers):
                watcher.before_update(self)
            added = AddedStates(self, self._added) if self._added else None
            earlier = added.values() if added else {}
            try:
                attributes["_batch"] = self._empty
                if added:
                    added.reset()
                if (ranks := self._ranks()) is None:
                    self.update(*args, **kwargs)
                else:  # A rank that raised alone would leave the others waiting.
                    ranks.share(lambda: self.update(*args, **kwargs))
                state = self.held().merge(self._offloaded(self._current()))
                if not self.is_curve and ranks is None and state.device == CPU:
                    Pool(state, CPU, of_batch=True).refuse_one_hot()
                value = self.compute()
                if added:
                    added.merge(earlier)
                count = self._update_count + 1
                attributes.update(
                    _batch=None,
                    _state=state,
                    _computed=None,
                    _forward_cache=value,
                    _update_count=count,
                )
            except BaseException:
                attributes["_batch"] = None
                if added:
                    added.restore(earlier)
                raise
        return value

    def reset(self) -> None:
        """Forget all samples."""
        with self._lock:
            for watcher in (*EVERYWHERE, *self._watchers):
                watcher.before_reset(self)
            self.hold(self._empty)
            super().reset()

    def _syncs(self) -> bool:
        wanted = self._to_sync if self._batch is None else self.dist_sync_on_step
        return wanted and not self._is_synced and self.distributed_available_fn()

    def _ranks(self) -> Ranks | None:
        if not self._syncs():
            return None
        return Ranks(self.process_group, self._home(), self._device, self.dist_sync_fn)

    def _home(self) -> torch.device:
        return self._current().device or (CPU if self.compute_on_cpu else self._device)

    def _pool(self, call: str, ranks: Ranks | None = None) -> Pool:
        """The samples of all ranks, each of which must make the same `call`.

        This raises any fault that an update could not wait for.
        """
        with self._lock:
            state, of_batch = self._current(), self._batch is not None
            ranks = ranks or self._ranks()
            if of_batch and self._options.task == "multiclass":  # Earlier batches show logits too.
                state = state.with_flags_of(self.held())
            pool: Pool
            if ranks is None:
                pool = Pool(state, self._home(), self.compute_with_cache and not of_batch, of_batch)
            else:
                request = f"{type(self).__name__}({self._settings()}).{call}"
                pool = RankPool(state, ranks, request, of_batch)
            if not of_batch:
                if fault := pool.fault():
                    self.hold(state.without_faults())
                    raise ValueError(f"{fault} The batch with that value was left out.")
                pool.refuse_one_hot()
            if pool.doubt and not self._warned_of_repeats:
                self.__dict__["_warned_of_repeats"] = True
                if ranks is None:
                    self._warn_of_repeats(pool.doubt)
                elif ranks.rank == 0:  # If warnings are errors, all ranks must raise.
                    ranks.attempt(functools.partial(self._warn_of_repeats, pool.doubt), None)
            return pool

    def _warn_of_repeats(self, cause_and_remedy: str) -> None:
        name = next(filter(None, (watcher.name_of(self) for watcher in EVERYWHERE)), None)
        metric = type(self).__name__ + (f" {name!r}" if name else "")
        warn(
            f"A distributed loader repeats samples to even out the ranks. roc_metric's {metric} "
            f"counts those twice, because {cause_and_remedy}. This is said once for each metric."
        )

    def _settings(self) -> str:
        """The arguments that all ranks must agree on."""
        return f"{self._options}, on_undefined={self._options.on_undefined}"

    def _undefined(self) -> Undefined:
        if any(watcher.quiet for watcher in (*EVERYWHERE, *self._watchers)):
            return "quiet"
        if self._batch is None and self._options.on_undefined == "raise":
            return "raise"
        # What holds for the samples of all ranks is said by the first alone.
        if (self._is_synced or self._syncs()) and rank_and_world(self.process_group)[0] > 0:
            return "quiet"
        if self._batch is None:
            return "nan"
        return "quiet" if self.is_curve or self._warned_of_batch else self._warn_of_batch

    def _warn_of_batch(self, message: str) -> None:
        if self._current().read_flags() & flags.FAULTS:  # `compute` will name the real cause.
            return
        self.__dict__["_warned_of_batch"] = True
        message = (
            f"Calling {type(self).__name__} gave NaN for a batch that lacks a class, and a mean of "
            "such batch values is NaN too. For the epoch's value, call metric.update(preds, "
            'target) and log the metric object, as in self.log("auc", metric). The batch still '
            "counts towards it. This is said once for each metric."
        )
        if not any(watcher.defer(message) for watcher in EVERYWHERE):
            warn(message)

    def _last_result(self) -> Any:
        """What `compute` last gave for this state, so that one rank can plot it alone."""
        return self.compute() if self._computed is None else self._computed

    def merge_state(self, incoming_state: dict[str, Any] | Metric) -> None:
        """Add the samples of another metric with the same options, or of its `metric_state`."""
        self._check_unsynced()
        if not isinstance(incoming_state, dict | StateMetric):
            raise TypeError(
                "merge_state takes one of roc_metric's metrics or its metric_state, but got a "
                f"{type(incoming_state).__name__}."
            )
        if isinstance(incoming_state, dict):  # Its owner may write to these tensors.
            self._reduce_states(copy.deepcopy(incoming_state))
        else:
            self._reduce_states(incoming_state.metric_state | incoming_state._columns())
        self._update_count += 1

    def _reduce_states(self, incoming_state: dict[str, Any]) -> None:
        """Merge by `State`'s rules. `Running` calls this directly."""
        if not any(name.startswith(self._marker) for name in incoming_state):
            raise ValueError(
                f"Only the state of a metric with the same options ({self._options}) can be "
                "merged into this one."
            )
        # A list's `state` would still have the samples that `Running.reset` has cleared from it.
        incoming = self._empty.with_columns(incoming_state)
        with self._lock:
            own = self.held()
            merged = own.merge(incoming.to(own.device) if own.device else incoming)
            merged.check_size()
            AddedStates(self, self._added).merge(incoming_state)
            self.hold(self._offloaded(merged))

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

    def _wrap_compute(self, compute: Callable[..., Any]) -> Callable[..., Any]:
        """Leave syncing to `_pool`, and never let a cached result skip the collective.

        The inherited wrapper also copies and squeezes the result, and stays synced on an error.
        """

        def fresh(*args: Any, **kwargs: Any) -> Any:
            if not (self._added and self._syncs()):
                return compute(*args, **kwargs)
            with AddedStates(self, self._added).synced():
                return compute(*args, **kwargs)

        @functools.wraps(compute)
        def cached(*args: Any, **kwargs: Any) -> Any:
            with self._lock:
                if self._batch is not None:
                    return fresh(*args, **kwargs)
                if self._computed is None or not self.compute_with_cache or self._syncs():
                    self.__dict__["_computed"] = None
                    self.__dict__["_computed"] = fresh(*args, **kwargs)
                return self._computed

        return eager(cached)

    def _copy_state_dict(self) -> dict[str, Any]:
        """`sync` keeps the local state through this. An immutable one needs no copy."""
        self.held()
        return dict(self.metric_state)

    def _sync_dist(
        self, dist_sync_fn: Callable[..., Any] = gather_all_tensors, process_group: Any = None
    ) -> None:
        """The inherited gather breaks on an empty rank, and on ranks whose dtypes differ."""
        gather = self.dist_sync_fn if dist_sync_fn is gather_all_tensors else dist_sync_fn
        ranks = Ranks(process_group or self.process_group, self._home(), self._device, gather)
        pool = self._pool("sync()", ranks)
        assert isinstance(pool, RankPool)
        state = pool.gathered().state.as_stored(pool.origin)  # It counts once, whoever saves it.
        AddedStates(self, self._added).sync(gather, process_group)
        self.hold(state)

    def unsync(self, should_unsync: bool = True) -> None:
        """Go back to this rank's own samples."""
        super().unsync(should_unsync)
        if should_unsync and not self._syncs():
            self._computed = None

    def _apply(self, fn: Callable[[Tensor], Tensor], exclude_state: Sequence[str] = "") -> Self:
        """Follow moves between devices and nothing else: a cast would change the results."""

        def destination(device: torch.device) -> torch.device:
            return fn(torch.empty(0, device=device)).device

        def follow(result: Any) -> Any:
            if isinstance(result, Tensor):
                return move(result, destination(result.device))
            if isinstance(result, list):
                return list(map(follow, result))
            return type(result)(*map(follow, result)) if hasattr(result, "_fields") else result

        state, computed, batch_value = self.held(), self._computed, self._forward_cache
        self.__dict__.update(_computed=None, _forward_cache=None)
        super()._apply(fn, exclude_state=(*self._names, *exclude_state))
        if state.device is not None and not self.compute_on_cpu:
            self.hold(state.to(destination(state.device)))
        self.__dict__.update(_computed=follow(computed), _forward_cache=follow(batch_value))
        return self

    def state_dict(  # type: ignore[override]
        self, destination: dict[str, Any] | None = None, prefix: str = "", keep_vars: bool = False
    ) -> dict[str, Any]:
        """Empty, unless `persistent(True)` asked for this rank's samples."""
        persistent = self._persistent
        ours = [name for name in persistent if name not in self._added]
        try:  # The inherited method saves only the states that a subclass has added.
            self.__dict__["_persistent"] = persistent | dict.fromkeys(ours, False)
            destination = super().state_dict(destination, prefix, keep_vars)
        finally:
            self.__dict__["_persistent"] = persistent
        if persistent[ours[0]]:
            saved = checkpoint.save(self.held(), *rank_and_world(), self._is_synced)
            destination.update({prefix + key: value for key, value in saved.items()})
        return destination

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        """Check the format and options. The inherited method aliases its input, too."""
        state = checkpoint.take_state(state_dict, prefix, self._empty)
        if state is not None:
            self.reset()
            self.hold(state.to(self._home()))
            self._update_count = len(state.chunks)
        super()._load_from_state_dict(state_dict, prefix, *args)

    def __getstate__(self) -> dict[str, Any]:
        """The state goes as plain lists. A copy belongs to no running loop."""
        running = ["_empty", "_names", "_state", "_assigned", "_batch", "_lock", "_watchers"]
        attributes = {k: v for k, v in super().__getstate__().items() if k not in running}
        return attributes | self._columns()

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._start()
        others = (name for name in self._defaults if name not in self._names)
        self._added = tuple(name for name in others if not name.startswith(self._marker))
        columns = {name: self.__dict__.pop(name, []) for name in self._names}
        self.__dict__["_state"] = self._empty.with_columns(columns)
