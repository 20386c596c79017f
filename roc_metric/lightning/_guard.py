"""The callback that every `Trainer` gets, which leaves the sampler's repeats out of our metrics.

It reads only public attributes of Lightning. Should one of them go, the run goes on with a warning.
"""

import functools
import gc
import importlib
import inspect
from typing import TYPE_CHECKING, Any

from .._inputs.batch import Batch
from .._watcher import EVERYWHERE, Watcher
from ..padding._passes import Pass, Trimmer
from ..padding._shares import Share, share_of
from ..padding._unpadded import is_followed

if TYPE_CHECKING:
    from lightning.pytorch import LightningModule, Trainer

    from ..metrics._base import StateMetric

_ZIPPED = "the Trainer zips several loaders. Use one DataLoader at a time, or ones that take turns"
_FETCHED = "the step takes dataloader_iter, and may read ahead. Let it take one batch at a time"
_RESUMED = "this epoch resumed inside a stateful loader. The next epoch is not affected"
_UNREADABLE = (
    "this version of Lightning does not show its loaders as expected ({!r}). Upgrade roc_metric, "
    "or evaluate on one device"
)


class _Loop:
    """One epoch of one of the Trainer's loops, with a pass for each of its loaders."""

    def __init__(self, trainer: "Trainer", package: str, may_resume: bool) -> None:
        step, loaders, self._lengths, self._progress = _describe(trainer)
        combined = importlib.import_module(f"{package}.utilities").CombinedLoader(loaders)
        self._loaders = combined.flattened
        shares = [share_of(loader) for loader in self._loaders]
        if trainer.world_size == 1:  # One process has no ranks to even out.
            shares = [share if share.repeats else Share() for share in shares]
        self.passes = [Pass(share) for share in shares]
        self._following = trainer.world_size > 1 or any(share.padded for share in shares)
        self._may_resume = may_resume
        self._skipped = 0  # the steps that this epoch had taken before the run resumed
        self._turn = 0  # the index of the loader that gave the latest batch
        self._completed: int | None = None  # Lightning's count of steps when that batch began
        self._batch_idx = 0  # that batch's index in its loader
        if self._following and "dataloader_iter" in inspect.signature(step).parameters:
            self._give_up(_FETCHED)

    def begin_batch(self, batch: Any, batch_idx: int, dataloader_idx: int | None) -> None:
        if not self._following:
            return
        if dataloader_idx is None and len(self.passes) > 1:
            self._give_up(_ZIPPED)  # Only loaders that take turns come with an index.
        elif self._may_resume and batch_idx and hasattr(self._loaders[0], "load_state_dict"):
            self._give_up(_RESUMED)
        else:
            if self._may_resume:  # A loader without a state starts over.
                self._may_resume, self._skipped = False, batch_idx
            self._turn, self._completed = dataloader_idx or 0, self._progress.current.completed
            self._batch_idx = batch_idx
            self.passes[self._turn].move_to(batch_idx - self._skipped, batch)

    def end(self) -> None:
        for one in self.passes:
            one.over = True

    def present(self) -> list[Pass]:
        """The passes that an update at this moment may be for."""
        if self.passes[0].over or not self._following:
            return self.passes
        if self._completed is None:
            self.passes[0].move_to(0)
            if len(self.passes) > 1 and self.passes[0].has_repeated():
                return [Pass(Share(doubt=_ZIPPED))]  # They may be, for all that is known yet.
            return self.passes[:1]
        # The batch-transfer hooks run after one step is complete, and before the next is announced.
        ahead = self._progress.current.completed - self._completed
        turn, batch_idx = self._turn, self._batch_idx + ahead
        while ahead and batch_idx >= self._lengths[turn]:
            turn, batch_idx = turn + 1, 0
            if turn == len(self.passes):
                self.end()
                return self.passes
        self.passes[turn].move_to(batch_idx - self._skipped)
        return [self.passes[turn]]

    def _give_up(self, doubt: str) -> None:
        first = next((one.share for one in self.passes if one.share.padded), Share())
        self.passes, self._following = [Pass(first.untraceable(doubt))], False


def _describe(trainer: "Trainer") -> tuple[Any, Any, Any, Any]:
    """The running loop's step method, its loaders, their numbers of batches, and its progress."""
    module, epoch_loop = trainer.lightning_module, trainer.fit_loop.epoch_loop
    if trainer.training:
        loaders, lengths = trainer.train_dataloader, [trainer.num_training_batches]
        return module.training_step, loaders, lengths, epoch_loop.batch_progress
    if trainer.testing:
        progress: Any = trainer.test_loop.batch_progress
        return module.test_step, trainer.test_dataloaders, trainer.num_test_batches, progress
    if trainer.predicting:
        loaders, progress = trainer.predict_dataloaders, trainer.predict_loop.batch_progress
        return module.predict_step, loaders, trainer.num_predict_batches, progress
    loop = epoch_loop.val_loop if trainer.state.fn == "fit" else trainer.validate_loop
    return module.validation_step, trainer.val_dataloaders, loop.max_batches, loop.batch_progress


class _Run(Watcher):
    """Trims every metric's updates during one call of `fit`, `validate`, `test` or `predict`."""

    def __init__(self, trainer: "Trainer", package: str) -> None:
        self._trainer, self._package = trainer, package
        self._loops: dict[Any, _Loop] = {}  # the latest of each stage
        self._failure: Exception | None = None
        self._trimmer = Trimmer()

    def tell(self, event: str, *args: Any) -> None:
        """Start the present stage's loop, or call one of its methods."""
        try:
            stage = self._trainer.state.stage
            if event == "start":
                self._loops[stage] = _Loop(self._trainer, self._package, *args)
            elif stage in self._loops:
                getattr(self._loops[stage], event)(*args)
        except Exception as error:
            self._failure = error

    def trim(self, metric: "StateMetric", batch: Batch) -> Batch:
        trainer = self._trainer
        if trainer.world_size > 1 and metric.sync_on_compute:
            _check_can_sync(trainer, metric)
        if is_followed(metric):
            return batch
        return self._trimmer.trim(self._passes(), metric, batch, [trainer.lightning_module])

    def _passes(self) -> list[Pass]:
        try:
            if self._failure is None:
                loop = self._loops.get(self._trainer.state.stage)
                passes = [] if loop is None else loop.present()
                # The end of a training epoch may also be where validation's outputs are used.
                if self._trainer.training and passes and passes[0].over:
                    validation = self._loops.get("validate")
                    return passes if validation is None else [*passes, *validation.passes]
                return passes
        except Exception as error:
            self._failure = error
        doubt = _UNREADABLE.format(self._failure)
        return [Pass(Share(doubt=doubt))] if self._trainer.world_size > 1 else []


def _check_can_sync(trainer: "Trainer", metric: "StateMetric") -> None:
    if not metric.distributed_available_fn():
        raise RuntimeError(
            f"{type(trainer.strategy).__name__} runs {trainer.world_size} devices without a "
            f"torch.distributed process group, so {type(metric).__name__} would give one device's "
            "value. Evaluate on one device, or build the metric with a dist_sync_fn and a "
            "distributed_available_fn for this strategy. If one device's value is what you want, "
            "pass sync_on_compute=False."
        )


class Guard:
    """The guard's hooks. `new_guard` joins them with the `Callback` class of either package."""

    package: str
    _run: _Run | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return new_guard, (self.package,)

    def _start(self, trainer: "Trainer", may_resume: bool = False) -> None:
        if self._run is None:
            # A Trainer appends to the caller's list, so a list that is used again has two guards.
            if _guards(trainer)[-1] is not self:
                return
            self._run = _Run(trainer, self.package)
            EVERYWHERE.append(self._run)
        self._run.tell("start", may_resume)

    def on_train_start(self, trainer: "Trainer", pl_module: "LightningModule") -> None:
        # A run that resumes in mid-epoch gets no `on_train_epoch_start`.
        self._start(trainer, may_resume=True)

    def on_train_epoch_start(self, trainer: "Trainer", pl_module: "LightningModule") -> None:
        self._start(trainer)

    def on_train_batch_start(
        self,
        trainer: "Trainer",
        pl_module: "LightningModule",
        batch: Any,
        batch_idx: int,
        dataloader_idx: int | None = None,
    ) -> None:
        if self._run is not None:
            self._run.tell("begin_batch", batch, batch_idx, dataloader_idx)

    def on_train_epoch_end(self, trainer: "Trainer", pl_module: "LightningModule") -> None:
        if self._run is not None:
            self._run.tell("end")

    def teardown(self, *args: Any, **kwargs: Any) -> None:
        if self._run is not None:
            EVERYWHERE.remove(self._run)
            self._run = None

    on_validation_start = on_test_start = on_predict_start = on_train_epoch_start
    on_validation_batch_start = on_test_batch_start = on_predict_batch_start = on_train_batch_start
    on_validation_epoch_end = on_test_epoch_end = on_predict_epoch_end = on_train_epoch_end
    on_exception = teardown


def _guards(trainer: Any) -> list[Guard]:
    return [callback for callback in trainer.callbacks if isinstance(callback, Guard)]


@functools.cache
def _guard_class(package: str) -> type:
    bases = Guard, importlib.import_module(package).Callback
    return type("RepeatGuard", bases, {"package": package, "__module__": __name__})


def new_guard(package: str) -> Any:
    """A guard for a `Trainer` of "lightning.pytorch" or of "pytorch_lightning"."""
    return _guard_class(package)()


def add_guard(trainer: Any, package: str) -> None:
    """Give `trainer` a guard, unless it has one."""
    if not _guards(trainer):
        trainer.callbacks.append(new_guard(package))


def guard_every_trainer(package: str) -> None:
    """Lightning keeps no list of its Trainers, but the garbage collector knows them all."""
    trainer_class = importlib.import_module(package).Trainer
    for candidate in gc.get_objects():
        if issubclass(type(candidate), trainer_class) and hasattr(candidate, "callbacks"):
            add_guard(candidate, package)
