"""Reading a metric: pooling the ranks' samples, caching the result, and warning once."""

import functools
from collections.abc import Callable
from typing import Any

from torchmetrics.utilities.distributed import gather_all_tensors

from .._backend.eager import eager
from .._distributed.ranks import Ranks, rank_and_world
from .._evaluate.pool import Pool
from .._evaluate.rank_pool import RankPool
from .._inputs import flags
from .._stats.undefined import Undefined, warn
from .._watcher import EVERYWHERE
from ._added import AddedStates
from ._stored import Stored


class Pooled(Stored):
    is_curve = False  # whether `compute` gives a curve

    def _syncs(self) -> bool:
        """Whether a result that is asked for now is about all ranks' samples."""
        wanted = self._to_sync if self._earlier is None else self.dist_sync_on_step
        return wanted and not self._is_synced and self.distributed_available_fn()

    def _ranks(self) -> Ranks | None:
        if not self._syncs():
            return None
        return Ranks(self.process_group, self._home(), self._device, self.dist_sync_fn)

    def _settings(self) -> str:
        """The arguments that all ranks must agree on."""
        options = self._options
        names = f", names=<{options.names_digest}>" * bool(options.names)
        return f"{options}, on_undefined={options.on_undefined}{names}"

    def _pool(self, call: str, ranks: Ranks | None = None) -> Pool:
        """The samples of all ranks, each of which must make the same `call`.

        This raises any fault that an update could not wait for.
        """
        with self._lock:
            state, earlier, ranks = self._held(), self._earlier, ranks or self._ranks()
            of_batch, undefined = earlier is not None, self._undefined()
            if earlier and self._options.task == "multiclass":  # Earlier batches show logits too.
                known, unread = earlier.state.flags, earlier.state.unread
                state = state.noting(known).noting(
                    None if unread is None else unread.to(state.device)
                )
            pool: Pool
            if ranks is None:
                cache = self._buffer.cache if self.compute_with_cache and not of_batch else None
                pool = Pool(state, self._home(), undefined, of_batch, cache)
            else:
                request = f"{type(self).__name__}({self._settings()}).{call}"
                pool = RankPool(state, ranks, request, undefined, of_batch)
            if not of_batch:
                if fault := pool.fault():
                    self._hold(state.replace(flags=state.read_flags() & ~flags.FAULTS, unread=None))
                    raise ValueError(f"{fault} The batch with that value was left out.")
                pool.refuse_one_hot()
            if pool.doubt and "repeats" not in self._warned:
                self._warned.add("repeats")
                if ranks is None:
                    self._warn_of_repeats(pool.doubt)
                elif ranks.rank == 0:  # If warnings are errors, all ranks must raise.
                    ranks.attempt(functools.partial(self._warn_of_repeats, pool.doubt), None)
            return pool

    def _undefined(self) -> Undefined:
        """What happens now if a class is missing."""
        if any(watcher.quiet for watcher in (*EVERYWHERE, *self._watchers)):
            return "quiet"
        if self._earlier is None and self._options.on_undefined == "raise":
            return "raise"
        # Only the first rank warns of what holds for the samples of all.
        if (self._is_synced or self._syncs()) and rank_and_world(self.process_group)[0] > 0:
            return "quiet"
        if self._earlier is None:
            return "nan"
        return "quiet" if self.is_curve or "batch" in self._warned else self._warn_of_batch

    def _warn_of_repeats(self, cause_and_remedy: str) -> None:
        name = next(filter(None, (watcher.name_of(self) for watcher in EVERYWHERE)), None)
        metric = type(self).__name__ + (f" {name!r}" if name else "")
        warn(
            f"A distributed loader repeats samples to even out the ranks. roc_metric's {metric} "
            f"counts those twice, because {cause_and_remedy}. This is said once for each metric."
        )

    def _warn_of_batch(self, message: str) -> None:
        if self._held().read_flags() & flags.FAULTS:  # `compute` will name the real cause.
            return
        self._warned.add("batch")
        message = (
            f"Calling {type(self).__name__} gave NaN for a batch that lacks a class, and a mean of "
            "such batch values is NaN too. For the epoch's value, call metric.update(preds, "
            'target) and log the metric object, as in self.log("auc", metric). The batch still '
            "counts towards it. This is said once for each metric."
        )
        if not any(watcher.defer(message) for watcher in EVERYWHERE):
            warn(message)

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
                if self._earlier is not None:
                    return fresh(*args, **kwargs)
                if self._computed is None or not self.compute_with_cache or self._syncs():
                    self.__dict__["_computed"] = None
                    self.__dict__["_computed"] = fresh(*args, **kwargs)
                return self._computed

        return eager(cached)

    def _copy_state_dict(self) -> dict[str, Any]:
        """`sync` keeps the local state through this. An immutable one needs no copy."""
        self._held()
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
        state = state.naming(pool.group_names())
        AddedStates(self, self._added).sync(gather, process_group)
        self._hold(state)

    def unsync(self, should_unsync: bool = True) -> None:
        """Go back to this rank's own samples."""
        super().unsync(should_unsync)
        if should_unsync and not self._syncs():
            self._computed = None
