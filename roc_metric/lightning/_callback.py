"""The callback: what is computed and logged at which of the Trainer's hooks."""

import inspect
import math
import warnings
from collections.abc import Sequence
from typing import Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from torch import Tensor

from .._backend.arrays import scalar
from .._options import check_integer, check_number
from .._stats.delong import NotCoveredError
from ..curve.roc import ROCCurve
from ..metrics.binary import ROCMetric
from ..padding import Padding
from ._epochs import Epoch, Epochs
from ._loggers import CurveWriter


class ROCCallback(Callback):
    """Logs `<attribute>_auc` for each `BinaryROC` and `BinaryAUROC` of the module, every epoch.

    Each value holds one epoch's samples, over all ranks and without the sampler's repeats. Each
    `BinaryROC`'s curve goes to every logger.

    Args:
        tpr_at_fpr: FPR limits. Logs `<attribute>_tpr_at_fpr_<limit>` for each `BinaryROC`.
        eer: Log `<attribute>_eer` for each `BinaryROC`.
        youden: Log `<attribute>_youden_threshold` for each `BinaryROC`.
        confidence_level: Log DeLong's interval as `<attribute>_auc_low` and `_auc_high`.
        plot_every_n_epochs: Draw curves in every n-th epoch of `fit`, or never if 0.
        max_points: The most points that a logged curve has.
    """

    def __init__(
        self,
        *,
        tpr_at_fpr: float | Sequence[float] = (),
        eer: bool = False,
        youden: bool = False,
        confidence_level: float | None = None,
        plot_every_n_epochs: int = 1,
        max_points: int = 1000,
    ) -> None:
        limits = [tpr_at_fpr] if isinstance(tpr_at_fpr, int | float) else tpr_at_fpr
        self.tpr_at_fpr = [check_number("tpr_at_fpr", limit, "[]") for limit in limits]
        self.eer = eer
        self.youden = youden
        if confidence_level is not None:
            confidence_level = check_number("confidence_level", confidence_level, "()")
        self.confidence_level = confidence_level
        self.plot_every_n_epochs = check_integer("plot_every_n_epochs", plot_every_n_epochs, 0)
        self.max_points = check_integer("max_points", max_points, least=2)
        self._epochs = Epochs()
        self._training: Epoch | None = None
        self._resumed: list[str] = []
        self._resumable = False
        self._curves = CurveWriter()

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        # A checkpoint holds rank 0's samples alone, so only one process can go on from them.
        self._resumable = trainer.world_size == 1

    def teardown(self, *args: Any, **kwargs: Any) -> None:
        self._epochs.unwatch()
        self._epochs, self._training = Epochs(), None

    on_exception = teardown

    def state_dict(self) -> dict[str, Any]:
        if self._training is None or not self._resumable:
            return {}
        return {"mid_epoch": self._epochs.held_by(self._training)}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._resumed = state_dict["mid_epoch"]

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._training, self._resumed = None, []
        self._go_on_training(pl_module)

    def on_train_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, batch: Any, batch_idx: int
    ) -> None:
        self._go_on_training(pl_module)
        self._next_batch(trainer, 0)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._go_on_training(pl_module)
        self._finish(trainer, pl_module)
        self._training = self._epochs.current = None

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._epochs.watch(pl_module)
        self._epochs.current = Epoch(quiet=trainer.sanity_checking)

    def on_validation_batch_start(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        batch: Any,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        if not trainer.sanity_checking:
            self._next_batch(trainer, dataloader_idx)

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._finish(trainer, pl_module)

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._epochs.current = None

    on_test_start = on_validation_start
    on_test_batch_start = on_validation_batch_start
    on_test_epoch_end = on_validation_epoch_end
    on_test_end = on_validation_end

    def _go_on_training(self, pl_module: LightningModule) -> None:
        """A run that resumes in mid-epoch gets no `on_train_epoch_start`."""
        if self._training is None:
            self._training = Epoch()
            self._epochs.watch(pl_module)
            for name, metric in self._epochs.metrics.items():
                if self._resumable and name in self._resumed and metric.update_called:
                    self._epochs.adopt(metric, self._training)
        self._epochs.current = self._training

    def _next_batch(self, trainer: Trainer, dataloader_idx: int) -> None:
        epoch = self._epochs.current
        assert epoch is not None
        self._epochs.free_finished()
        if dataloader_idx not in epoch.paddings:
            epoch.paddings[dataloader_idx] = _padding(trainer, dataloader_idx)
        epoch.padding = epoch.paddings[dataloader_idx]
        epoch.padding.next_batch()

    def _finish(self, trainer: Trainer, pl_module: LightningModule) -> None:
        epochs, epoch = self._epochs, self._epochs.current
        assert epoch is not None
        if epochs.metrics and not trainer.sanity_checking:
            here = [
                id(epochs.leader(metric)) in epoch.updated for metric in epochs.metrics.values()
            ]
            flags = torch.tensor(here, dtype=torch.int64, device=pl_module.device)
            anywhere = trainer.strategy.reduce(flags, reduce_op="sum").tolist()
            for (name, metric), updated in zip(epochs.metrics.items(), anywhere, strict=True):
                if updated:
                    with epochs.whole_epoch(metric):
                        self._log(trainer, pl_module, name, metric)
        epoch.running, epoch.padding = False, None
        epoch.kept.clear()

    def _log(
        self, trainer: Trainer, pl_module: LightningModule, name: str, metric: ROCMetric
    ) -> None:
        result = metric.compute()
        scalars = self._read(result) if isinstance(result, ROCCurve) else {"auc": result}
        if self.confidence_level is not None:
            scalars["auc_low"], scalars["auc_high"] = _interval(name, metric, self.confidence_level)
        for key, value in scalars.items():
            # The ranks agree already. Taking the maximum keeps every bit, and Lightning quiet.
            logged = scalar(float(value), pl_module.device)
            pl_module.log(f"{name}_{key}", logged, sync_dist=True, reduce_fx="max")
        if isinstance(result, ROCCurve) and self._plots_now(trainer):
            self._curves.write(trainer, name, result.thin(self.max_points), float(scalars["auc"]))

    def _read(self, curve: ROCCurve) -> dict[str, Tensor | float]:
        scalars: dict[str, Tensor | float] = {"auc": curve.auc()}
        scalars |= {f"tpr_at_fpr_{limit}": curve.at_fpr(limit).tpr for limit in self.tpr_at_fpr}
        if self.eer:
            scalars["eer"] = curve.eer()
        if self.youden:
            scalars["youden_threshold"] = curve.youden().threshold
        return scalars

    def _plots_now(self, trainer: Trainer) -> bool:
        every = self.plot_every_n_epochs
        if not (every and trainer.is_global_zero and trainer.loggers):
            return False
        return trainer.state.fn != "fit" or (trainer.current_epoch + 1) % every == 0


def _interval(name: str, metric: ROCMetric, level: float) -> tuple[Tensor | float, Tensor | float]:
    try:
        _, low, high, _ = metric.confidence_interval(level)
    except NotCoveredError as error:
        warnings.warn(f"The interval of {name} is logged as NaN. {error}", stacklevel=1)
        return math.nan, math.nan
    return low, high


def _padding(trainer: Trainer, dataloader_idx: int) -> Padding:
    # Lightning has no public way to tell loaders that take turns from ones that are zipped.
    loop = trainer.fit_loop if trainer.training else trainer._evaluation_loop
    combined = loop._combined_loader
    assert combined is not None
    loaders = combined.flattened
    step = (
        "training_step"
        if trainer.training
        else "test_step"
        if trainer.testing
        else "validation_step"
    )
    fetches = (
        "dataloader_iter" in inspect.signature(getattr(trainer.lightning_module, step)).parameters
    )
    if not fetches and (len(loaders) == 1 or combined._mode == "sequential"):
        return Padding(loaders[dataloader_idx])
    paddings = [Padding(loader, in_step=False) for loader in loaders]
    return max(paddings, key=lambda padding: padding.untraceable)
