"""The callback: what is logged at which of the Trainer's hooks."""

import importlib
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from .._backend.arrays import scalar
from .._options import check_integer
from ..metrics._base import StateMetric
from ._guard import add_guard
from ._loggers import CurveWriter
from ._readings import Readings
from ._run import Run

if TYPE_CHECKING:
    from lightning.pytorch import Callback, LightningModule, Trainer
else:
    # One class serves both packages, whichever of them the program imports, and in either order.
    _BASES = []
    with suppress(ModuleNotFoundError):
        _BASES.append(importlib.import_module("lightning.pytorch").Callback)
    with suppress(ModuleNotFoundError):
        _BASES.append(importlib.import_module("pytorch_lightning").Callback)
    if not _BASES:
        raise ModuleNotFoundError("ROCCallback needs Lightning: run `pip install lightning`.")
    Callback = type("Callback", tuple(_BASES), {})


class ROCCallback(Callback):
    """Logs each of the module's metrics from this package, at the end of every epoch.

    An ROC metric is logged as `<attribute>_auc`, and a precision-recall one as `<attribute>_ap`.
    With `average=None`, that is the macro value, and column i adds `<attribute>_auc_<i>` or
    `_ap_<i>`. Each value holds one epoch's samples, over all ranks and without the sampler's
    repeats. Each curve goes to every logger. The callback works with `lightning` and with
    `pytorch_lightning`.

    Args:
        tpr_at_fpr: FPR limits. Logs `<attribute>_tpr_at_fpr_<limit>` for each `BinaryROC`.
        eer: Log `<attribute>_eer` for each `BinaryROC`.
        youden: Log `<attribute>_youden_threshold` for each `BinaryROC`.
        confidence_level: Log DeLong's interval as `<attribute>_auc_low` and `_auc_high`, for each
            `BinaryROC` and `BinaryAUROC`.
        plot_every_n_epochs: Draw curves in every n-th epoch of `fit`, or never if 0.
        max_points: The most points that a logged curve has. Past 100 columns, their curves share
            100 times as many.

    >>> from lightning import Trainer
    >>> trainer = Trainer(callbacks=[ROCCallback(tpr_at_fpr=[0.01])], accelerator="cpu")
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
        self._readings = Readings(tpr_at_fpr, eer, youden, confidence_level)
        self.plot_every_n_epochs = check_integer("plot_every_n_epochs", plot_every_n_epochs, 0)
        self._curves = CurveWriter(check_integer("max_points", max_points, least=2))
        self._run: Run | None = None
        self._saved: dict[str, Any] = {}  # from a checkpoint, or of a run that an exception ended
        self._warned = False

    def setup(self, trainer: "Trainer", pl_module: "LightningModule", stage: str) -> None:
        # Lightning finds no entry point in a copy of this package that was never installed.
        modules = {cls.__module__.partition(".")[0] for cls in type(trainer).__mro__}
        add_guard(trainer, "lightning.pytorch" if "lightning" in modules else "pytorch_lightning")
        self.teardown()
        self._run = Run(trainer, pl_module)

    def teardown(self, *args: Any, **kwargs: Any) -> None:
        if self._run is not None:
            self._run.close()
        self._run, self._saved = None, {}

    def on_exception(self, *args: Any, **kwargs: Any) -> None:
        saved = self.state_dict()  # `OnExceptionCheckpoint` asks for it after this hook.
        self.teardown()
        self._saved = saved

    def state_dict(self) -> dict[str, Any]:
        return self._saved if self._run is None else self._run.mid_epoch()

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._saved = state_dict

    def on_train_start(self, trainer: "Trainer", pl_module: "LightningModule") -> None:
        # A run that resumes in mid-epoch gets no `on_train_epoch_start`.
        assert self._run is not None
        self._run.start_epoch()
        self._run.resume(self._saved)
        self._saved = {}

    def on_train_epoch_start(self, trainer: "Trainer", pl_module: "LightningModule") -> None:
        assert self._run is not None
        self._run.start_epoch()

    def on_train_batch_start(self, *args: Any, **kwargs: Any) -> None:
        assert self._run is not None
        self._run.epochs.free_finished()

    def on_train_epoch_end(self, trainer: "Trainer", pl_module: "LightningModule") -> None:
        """Log now, so that the module's own hook can read the values, and again after that hook,
        for the metrics that get their only update in it."""
        run = self._run
        assert run is not None
        epoch, logged = run.current(), set[str]()
        assert epoch is not None

        def log_updated() -> None:
            for name, metric in run.updated(epoch):
                if name not in logged:
                    logged.add(name)
                    with run.epochs.whole(epoch, metric):
                        self._log(trainer, pl_module, name, metric)

        def finish() -> None:
            log_updated()
            epoch.end()

        log_updated()
        run.after_modules_epoch_end(finish)

    def on_validation_end(self, trainer: "Trainer", pl_module: "LightningModule") -> None:
        assert self._run is not None
        if not self._warned and trainer.is_global_zero and not trainer.sanity_checking:
            complaint = self._readings.complaint(list(self._run.epochs.metrics.values()))
            if complaint is not None:
                self._warned = True
                warnings.warn(complaint, stacklevel=1)

    on_validation_start = on_test_start = on_train_epoch_start
    on_validation_batch_start = on_test_batch_start = on_train_batch_start
    on_validation_epoch_end = on_test_epoch_end = on_train_epoch_end
    on_train_end = on_test_end = on_validation_end

    def _log(
        self, trainer: "Trainer", pl_module: "LightningModule", name: str, metric: StateMetric
    ) -> None:
        plots = metric.is_curve and self._plots_now(trainer)
        own, added, curve = self._readings.read(name, metric, trainer.world_size, plots)
        for key, value in (own | added).items():
            # The ranks agree already. These options keep every bit, and make Lightning neither
            # sync each value nor advise that it should.
            logged = scalar(value, pl_module.device)
            pl_module.log(
                f"{name}_{key}", logged, reduce_fx="max", sync_dist=True, rank_zero_only=True
            )
        if plots and trainer.is_global_zero:
            self._curves.write(trainer, name, curve, list(own.values()))

    def _plots_now(self, trainer: "Trainer") -> bool:
        every = self.plot_every_n_epochs
        if not (every and trainer.loggers):
            return False
        return trainer.state.fn != "fit" or (trainer.current_epoch + 1) % every == 0
