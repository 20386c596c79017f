"""The bridge between `State` and torchmetrics, and every override of its private methods.

tests/test_hooks.py fails if one of those methods changes.
"""

import copy
import functools
import zlib
from collections.abc import Callable, Sequence
from typing import Any, Self

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities.distributed import gather_all_tensors
from torchmetrics.utilities.exceptions import TorchMetricsUserError

from .._backend.arrays import CPU, move
from .._backend.conversion import Values
from .._backend.eager import eager
from .._distributed import gather as _distributed
from .._distributed.ranks import Ranks
from .._inputs import batch as _inputs
from .._kernel.counts import Table
from .._options import Options
from .._results import Undefined
from .._state import checkpoint as _checkpoint
from .._state.state import State, empty_state
from .._stats.area import ALONE, Peers
from .._watcher import EVERYWHERE, Watcher, on_new_metric


class _Column(list[Tensor]):
    """A list state that carries the `State` it came from, and so its sorted samples.

    The members of a compute group hold the very same lists, which lets them share one sort.
    """

    __slots__ = ("state",)
    state: State

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


class StateMetric(Metric):
    """A metric whose list states are the columns of an immutable `State`."""

    is_curve = False
    is_differentiable = False
    full_state_update = False
    plot_lower_bound = 0.0
    plot_upper_bound = 1.0

    def __init__(self, options: Options, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._options = options
        self._empty = empty_state(options)
        self._names = self._empty.names
        self._watchers: tuple[Watcher, ...] = ()
        on_new_metric()
        self._in_forward = False
        for name in self._names:
            self.add_state(name, [], dist_reduce_fx="cat")
        # Compute groups compare the states' names, so this empty one spells out the options.
        self._marker = f"options_{zlib.crc32(str(options).encode()):08x}"
        self.add_state(
            f"{self._marker}_{options.validate_args:d}{self.compute_on_cpu:d}", [], "cat"
        )

    def watch(self, watcher: Watcher) -> None:
        self._watchers = (*self._watchers, watcher)

    def unwatch(self, watcher: Watcher) -> None:
        self._watchers = tuple(other for other in self._watchers if other is not watcher)

    def held(self) -> State:
        return self._state()

    def hold(self, state: State) -> None:
        self._store(state)

    def summary(self) -> dict[str, Tensor]:
        raise NotImplementedError

    def _state(self) -> State:
        first = self.__dict__[self._names[0]]
        if isinstance(first, _Column) and len(first) == len(first.state.chunks):
            return first.state
        return self._empty.with_columns([self.__dict__[name] for name in self._names])

    def _store(self, state: State) -> None:
        """Rebind the lists: other metrics and wrappers may hold the old ones."""
        first, second, third, faults = state.columns()
        # Through __dict__, since Module.__setattr__ would take as long as the rest of an update.
        attributes, names = self.__dict__, self._names
        attributes[names[0]] = column = _Column(first)
        column.state = state
        attributes[names[1]], attributes[names[2]] = list(second), list(third)
        attributes[names[3]], attributes["_computed"] = list(faults), None

    def _kept(self, state: State) -> State:
        """`state`, where this metric keeps its samples."""
        return state.to(CPU) if self.compute_on_cpu else state

    def _check_unsynced(self) -> None:
        if self._is_synced:
            raise TorchMetricsUserError(
                "The metric is synced, so unsync() would discard new samples. Call unsync() first."
            )

    def update(self, preds: Values, target: Values, sample_weight: Values | None = None) -> None:
        """Add a batch of scores, their labels and, optionally, their weights."""
        self._check_unsynced()
        batch = _inputs.align(preds, target, sample_weight, self._device)
        for watcher in (*EVERYWHERE, *self._watchers):
            watcher.before_update(self)
            batch = watcher.trim(self, batch)
        state = self._empty.of_batch(batch)
        # `forward` computes the batch's value on the batch's device, and moves it afterwards.
        self._store(self._state().merge(state if self._in_forward else self._kept(state)))
        self.__dict__["_update_count"] += 1

    @torch.jit.unused
    @eager
    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Add a batch, as `update` does, and return the value of that batch alone."""
        # The inherited method copies the whole state at every step, and loses it on an error.
        self._check_unsynced()
        for watcher in (*EVERYWHERE, *self._watchers):
            watcher.before_update(self)
        before, added = self._state(), self._empty
        self._store(self._empty)
        self.__dict__["_in_forward"] = True
        try:
            ranks = self._ranks()
            if ranks is None:
                self.update(*args, **kwargs)
            else:  # A rank that raised alone would leave the others waiting.
                ranks.share(lambda: self.update(*args, **kwargs))
            added = self._state()
            if added.faults:
                self._store(added.without_faults())
            value = self.compute()
        finally:
            self.__dict__["_in_forward"] = False
            self._store(before.merge(self._kept(added)))
        self.__dict__["_forward_cache"] = value
        return value

    def reset(self) -> None:
        """Forget all samples."""
        for watcher in (*EVERYWHERE, *self._watchers):
            watcher.before_reset(self)
        self._store(self._empty)  # The inherited method empties the lists in place.
        super().reset()

    def _syncs(self) -> bool:
        wanted = self.dist_sync_on_step if self._in_forward else self._to_sync
        return wanted and not self._is_synced and self.distributed_available_fn()

    def _ranks(self) -> Ranks | None:
        if not self._syncs():
            return None
        return Ranks(self.process_group, self._home(), self._device, self.dist_sync_fn)

    def _home(self) -> torch.device:
        return self._state().device or (CPU if self.compute_on_cpu else self._device)

    def _checked_state(self, request: str, ranks: Ranks | None) -> State:
        """The state, after raising any fault that an update on any rank could not wait for."""
        state = self._state()
        if ranks is None:
            faults = state.fault_messages()
        else:
            call = f"{type(self).__name__}({self._options}, on_undefined={self._undefined()})"
            found = _distributed.agree(state, f"{call}.{request}", ranks)
            faults = [f"On rank {rank}: {message}" for rank, message in found]
        if faults:
            self._store(state.without_faults())
            raise ValueError(f"{faults[0]} The batch with that value was left out.")
        return state

    def _table(self, request: str, whole: bool) -> tuple[Table, Peers]:
        """The counts of all ranks' samples: `whole`, or else perhaps only this rank's range."""
        ranks = self._ranks()
        state = self._checked_state(request, ranks)
        if ranks is None:
            return state.table(self._home(), keep_sorted=self.compute_with_cache), ALONE
        if whole or self._options.grid is not None or not ranks.can_exchange:
            return _distributed.gather(state, ranks).table(ranks.device), ALONE
        return _distributed.shard(state, ranks), ranks

    def _undefined(self) -> Undefined:
        quiet = self._in_forward or any(w.quiet for w in (*EVERYWHERE, *self._watchers))
        return "quiet" if quiet else self._options.on_undefined

    def _last_result(self) -> Any:
        """What `compute` last gave for this state, so that one rank can plot it alone."""
        return self.compute() if self._computed is None else self._computed

    def merge_state(self, incoming_state: dict[str, Any] | Metric) -> None:
        """Add the samples of another metric with the same options, or of its `metric_state`."""
        self._check_unsynced()
        if not isinstance(incoming_state, dict | StateMetric):
            raise TypeError(
                "merge_state takes a BinaryROC, a BinaryAUROC or its metric_state, but got a "
                f"{type(incoming_state).__name__}."
            )
        if isinstance(incoming_state, dict):  # Its owner may write to these tensors.
            self._reduce_states(copy.deepcopy(incoming_state))
        else:
            self._reduce_states(incoming_state.metric_state)
        self._update_count += 1

    def _reduce_states(self, incoming_state: dict[str, Any]) -> None:
        """Merge by `State`'s rules. `Running` calls this directly."""
        if not any(name.startswith(self._marker) for name in incoming_state):
            raise ValueError(
                f"Only the state of a metric with the same options ({self._options}) can be "
                "merged into this one."
            )
        incoming = self._empty.with_columns([incoming_state[name] for name in self._names])
        merged = self._state().merge(
            incoming.to(self._home()) if self._state().chunks else incoming
        )
        merged.check_size()
        self._store(self._kept(merged))

    def _wrap_update(self, update: Callable[..., None]) -> Callable[..., None]:
        """The inherited wrapper counts a refused update, and walks every list at every step."""
        return eager(update)

    def _wrap_compute(self, compute: Callable[..., Any]) -> Callable[..., Any]:
        """Leave syncing to `_table`, and never let a cached result skip the collective.

        The inherited wrapper also copies and squeezes the result, and stays synced on an error.
        """

        @functools.wraps(compute)
        def cached(*args: Any, **kwargs: Any) -> Any:
            if self._computed is None or not self.compute_with_cache or self._syncs():
                self.__dict__["_computed"] = None
                self.__dict__["_computed"] = compute(*args, **kwargs)
            return self._computed

        return eager(cached)

    def _copy_state_dict(self) -> dict[str, Any]:
        """`sync` keeps the local state through this. An immutable one needs no copy."""
        return dict(self.metric_state)

    def _sync_dist(
        self, dist_sync_fn: Callable[..., Any] = gather_all_tensors, process_group: Any = None
    ) -> None:
        """The inherited gather breaks on an empty rank, and on ranks whose dtypes differ."""
        gather = self.dist_sync_fn if dist_sync_fn is gather_all_tensors else dist_sync_fn
        ranks = Ranks(process_group or self.process_group, self._home(), self._device, gather)
        self._store(_distributed.gather(self._checked_state("sync()", ranks), ranks))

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
            return type(result)(*map(follow, result)) if hasattr(result, "_fields") else result

        state, computed, batch_value = self._state(), self._computed, self._forward_cache
        self.__dict__.update(_computed=None, _forward_cache=None)
        super()._apply(fn, exclude_state=(*self._names, *exclude_state))
        if state.device is not None and not self.compute_on_cpu:
            moved = state.to(destination(state.device))
            if moved is not state:
                self._store(moved)
        self.__dict__.update(_computed=follow(computed), _forward_cache=follow(batch_value))
        return self

    def state_dict(  # type: ignore[override]
        self, destination: dict[str, Any] | None = None, prefix: str = "", keep_vars: bool = False
    ) -> dict[str, Any]:
        """Empty, unless `persistent(True)` asked for this rank's samples."""
        destination = super().state_dict(destination, prefix, keep_vars)
        marker = next(name for name in self._defaults if name.startswith(self._marker))
        if destination.pop(prefix + marker, None) is not None:
            for key, value in _checkpoint.header(self._options).items():
                destination[prefix + key] = value
        return destination

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        """Check the format and options. The inherited method aliases its input, too."""
        state = _checkpoint.take_state(state_dict, prefix, self._empty)
        if state is not None:
            self.reset()
            self._store(state.to(self._home()))
            self._update_count = len(state.chunks)
        super()._load_from_state_dict(state_dict, prefix, *args)

    def __getstate__(self) -> dict[str, Any]:
        """A copy belongs to no running loop."""
        return {**super().__getstate__(), "_watchers": ()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({**state, "_watchers": ()})
        on_new_metric()
