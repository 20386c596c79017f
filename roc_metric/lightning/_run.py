"""The callback's view of one call of `fit`, `validate` or `test`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch

from .._watcher import EVERYWHERE, Watcher
from ..metrics._base import StateMetric
from ._epochs import Epoch, Epochs

if TYPE_CHECKING:
    from lightning.pytorch import LightningModule, Trainer


class _SanitySilence(Watcher):
    """The sanity check's two batches often hold one class, which is no news."""

    def __init__(self, trainer: "Trainer") -> None:
        self._trainer = trainer

    @property
    def quiet(self) -> bool:
        return self._trainer.sanity_checking


class _Shadow:
    """Takes the place of a module's hook for one call, and calls `then` after it.

    A callback's epoch-end hook runs before the module's, and none of its later hooks may log.
    """

    def __init__(self, module: "LightningModule", name: str, then: Callable[[], None]) -> None:
        self._module, self._name, self._then = module, name, then
        self._hook, self._replaced = getattr(module, name), name in vars(module)
        vars(module)[name] = self

    def __call__(self) -> None:
        self.remove()
        self._hook()
        self._then()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy of the module, which another callback may make meanwhile, has the plain hook."""
        return getattr, (self._module, self._name)

    def remove(self) -> None:
        attributes = vars(self._module)
        if attributes.get(self._name) is self:
            del attributes[self._name]
            if self._replaced:
                attributes[self._name] = self._hook


class Run:
    """Follows the Trainer's epochs, and watches the module's metrics until `close`."""

    def __init__(self, trainer: "Trainer", module: "LightningModule") -> None:
        self.epochs = Epochs(module, self.current)
        self._trainer, self._module = trainer, module
        self._latest: dict[Any, Epoch] = {}  # by stage
        self._watchers = [self.epochs, _SanitySilence(trainer)]
        self._shadow: _Shadow | None = None
        EVERYWHERE.extend(self._watchers)

    def close(self) -> None:
        if self._shadow is not None:
            self._shadow.remove()
        for watcher in self._watchers:
            EVERYWHERE.remove(watcher)

    def current(self) -> Epoch | None:
        epoch = self._latest.get(self._trainer.state.stage)
        return epoch if epoch is not None and epoch.running else None

    def start_epoch(self) -> None:
        unfinished = self.current()
        if unfinished is not None:
            unfinished.end()
        self._latest[self._trainer.state.stage] = Epoch()
        self.epochs.find()

    def updated(self, epoch: Epoch) -> list[tuple[str, StateMetric]]:
        """The metrics that any rank has updated in `epoch`, by name. Every rank must call it."""
        self.epochs.find()
        metrics = self.epochs.metrics
        if not metrics or self._trainer.sanity_checking:
            return []
        here = [id(self.epochs.leader(metric)) in epoch.updated for metric in metrics.values()]
        flags = torch.tensor(here, dtype=torch.int64, device=self._module.device)
        anywhere = self._trainer.strategy.reduce(flags, reduce_op="sum").tolist()
        return [item for item, count in zip(metrics.items(), anywhere, strict=True) if count]

    def after_modules_epoch_end(self, then: Callable[[], None]) -> None:
        """Call `then` after the module's epoch-end hook, which Lightning is about to call."""
        trainer = self._trainer
        loop = "train" if trainer.training else "test" if trainer.testing else "validation"
        self._shadow = _Shadow(self._module, f"on_{loop}_epoch_end", then)

    def mid_epoch(self) -> dict[str, Any]:
        """What a checkpoint needs in order to go on with the training epoch, if one is running."""
        epoch = self._latest.get("train")
        # A checkpoint holds rank 0's samples alone, so only one process can go on from them.
        if epoch is None or not epoch.running or self._trainer.world_size > 1:
            return {}
        return {"mid_epoch": self.epochs.held_by(epoch), "epoch": self._trainer.current_epoch}

    def resume(self, saved: dict[str, Any]) -> None:
        """Count the samples that a checkpoint restored towards the epoch, if they are from it."""
        trainer = self._trainer
        # After a checkpoint at an epoch's last batch, Lightning may go straight to the next epoch.
        same_epoch = saved.get("epoch", trainer.current_epoch) == trainer.current_epoch
        if same_epoch and trainer.world_size == 1:
            for name, metric in self.epochs.metrics.items():
                if name in saved.get("mid_epoch", ()) and metric.update_called:
                    self.epochs.adopt(metric, self._latest["train"])
