"""The callback that every `Trainer` gets, which tells a `Tracker` where its loops stand."""

import functools
import gc
import importlib
from typing import TYPE_CHECKING, Any

from .._watcher import EVERYWHERE
from ._tracker import Tracker

if TYPE_CHECKING:
    from lightning.pytorch import LightningModule, Trainer


class Guard:
    """The guard's hooks. `new_guard` joins them with the `Callback` class of either package."""

    package: str
    _tracker: Tracker | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return new_guard, (self.package,)

    def tracker(self, trainer: "Trainer") -> Tracker:
        """The tracker of the present run, which watches every metric until the run ends."""
        if self._tracker is None:
            self._tracker = Tracker(trainer, self.package)
            EVERYWHERE.append(self._tracker)
        return self._tracker

    def on_train_start(self, trainer: "Trainer", pl_module: "LightningModule") -> None:
        # A Trainer appends to the caller's list, so a list that is used again has two guards.
        if guard_of(trainer, self.package) is self:
            self.tracker(trainer)

    def on_train_epoch_start(self, trainer: "Trainer", pl_module: "LightningModule") -> None:
        self.on_train_start(trainer, pl_module)
        if self._tracker is not None:
            self._tracker.start()

    def on_train_batch_start(
        self,
        trainer: "Trainer",
        pl_module: "LightningModule",
        batch: Any,
        batch_idx: int,
        dataloader_idx: int | None = None,
    ) -> None:
        if self._tracker is not None:
            self._tracker.loop.begin_batch(batch_idx, dataloader_idx)

    def on_train_epoch_end(self, trainer: "Trainer", pl_module: "LightningModule") -> None:
        if self._tracker is not None:
            self._tracker.loop.end()
            if trainer.training:
                self._tracker.warn_of_nan()

    def on_train_end(self, trainer: "Trainer", pl_module: "LightningModule") -> None:
        if self._tracker is not None:
            self._tracker.warn_of_nan()

    def teardown(self, *args: Any, **kwargs: Any) -> None:
        if self._tracker is not None:
            EVERYWHERE.remove(self._tracker)
            self._tracker = None

    on_validation_start = on_test_start = on_predict_start = on_train_epoch_start
    on_validation_batch_start = on_test_batch_start = on_predict_batch_start = on_train_batch_start
    on_validation_epoch_end = on_test_epoch_end = on_predict_epoch_end = on_train_epoch_end
    on_validation_end = on_test_end = on_train_end
    on_exception = teardown


@functools.cache
def _guard_class(package: str) -> type:
    bases = Guard, importlib.import_module(package).Callback
    return type("RepeatGuard", bases, {"package": package, "__module__": __name__})


def new_guard(package: str) -> Any:
    """A guard for a `Trainer` of "lightning.pytorch" or of "pytorch_lightning"."""
    return _guard_class(package)()


def guard_of(trainer: Any, package: str) -> Guard:
    """The Trainer's guard. It is given one if it has none."""
    if not any(isinstance(callback, Guard) for callback in trainer.callbacks):
        trainer.callbacks.append(new_guard(package))
    return [callback for callback in trainer.callbacks if isinstance(callback, Guard)][-1]


def guard_every_trainer(package: str) -> None:
    """Lightning keeps no list of its Trainers, but the garbage collector knows them all."""
    trainer_class = importlib.import_module(package).Trainer
    for candidate in gc.get_objects():
        if issubclass(type(candidate), trainer_class) and hasattr(candidate, "callbacks"):
            guard_of(candidate, package)
