"""The callback: what is logged at which of the Trainer's hooks."""

import importlib
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from torch import Tensor

from .._backend.arrays import scalar
from .._options import check_integer
from .._watcher import EVERYWHERE
from ._epochs import Epochs
from ._extras import Extra, Extras
from ._finding import Named, Patterns, Selection, find_metrics
from ._guard import guard_of
from ._loggers import CurveWriter
from ._readings import Readings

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


class _AfterHook:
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


class ROCCallback(Callback):
    """Logs each of the module's metrics from this package, at the end of every epoch.

    An ROC metric is logged as `<attribute>_auc`, and a precision-recall one as `<attribute>_ap`.
    Any metric's keys are those of its `summary()`. With `average=None`, that is the macro value,
    and each column adds one that ends in its name or index. Each value holds one epoch's samples,
    over all ranks and without the sampler's repeats. Each curve goes to every logger. The callback
    works with `lightning` and with `pytorch_lightning`. A name that the module logs itself is left
    to it.

    Args:
        tpr_at_fpr: FPR limits. Logs `<attribute>_tpr_at_fpr_<limit>` for each ROC curve metric.
        eer: Log `<attribute>_eer` for each ROC curve metric.
        youden: Log `<attribute>_youden_threshold` for each ROC curve metric.
        extra: Functions of a curve metric's result, by name. Each gives a number or one for each
            column, which is logged as `<attribute>_<name>`. One that calls a method of another
            kind of curve is skipped for that metric.
        include: Names of the metrics to log, in which `*` matches anything. None means all.
        exclude: Names of the metrics to leave alone, in the same form.
        confidence_level: Log an interval for every AUROC and average precision, under its name
            with `_low` and `_high` appended.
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
        extra: Mapping[str, Extra] | None = None,
        include: Patterns = None,
        exclude: Patterns = None,
        confidence_level: float | None = None,
        plot_every_n_epochs: int = 1,
        max_points: int = 1000,
    ) -> None:
        self._readings = Readings(Extras(tpr_at_fpr, eer, youden, extra), confidence_level)
        self._selection = Selection(include, exclude)
        self.plot_every_n_epochs = check_integer("plot_every_n_epochs", plot_every_n_epochs, 0)
        self._curves = CurveWriter(check_integer("max_points", max_points, least=2))
        self._epochs: Epochs | None = None
        self._after_hook: _AfterHook | None = None
        self._names: set[str] = set()  # that this callback has logged
        self._saved: dict[str, Any] = {}  # from a checkpoint, or of a run that an exception ended
        self._warned = False

    def setup(self, trainer: "Trainer", pl_module: "LightningModule", stage: str) -> None:
        # Lightning finds no entry point in a copy of this package that was never installed.
        modules = {cls.__module__.partition(".")[0] for cls in type(trainer).__mro__}
        package = "lightning.pytorch" if "lightning" in modules else "pytorch_lightning"
        self.teardown()
        self._epochs = Epochs(guard_of(trainer, package).tracker(trainer), self._selection)
        EVERYWHERE.append(self._epochs)

    def teardown(self, *args: Any, **kwargs: Any) -> None:
        if self._epochs is not None:
            EVERYWHERE.remove(self._epochs)
        if self._after_hook is not None:
            self._after_hook.remove()
        self._epochs, self._after_hook, self._saved = None, None, {}

    def on_exception(self, *args: Any, **kwargs: Any) -> None:
        saved = self.state_dict()  # `OnExceptionCheckpoint` asks for it after this hook.
        self.teardown()
        self._saved = saved

    def state_dict(self) -> dict[str, Any]:
        """What a checkpoint needs in order to go on with the training epoch, if one is running."""
        if (epochs := self._epochs) is None:
            return self._saved
        trainer, loop = epochs.tracker.trainer, epochs.tracker.loops.get("train")
        # A checkpoint holds rank 0's samples alone, so only one process can go on from them.
        if loop is None or not epochs.is_running(loop) or trainer.world_size > 1:
            return {}
        return {"mid_epoch": epochs.held_by(loop), "epoch": trainer.current_epoch}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._saved = state_dict

    def on_train_start(self, trainer: "Trainer", pl_module: "LightningModule") -> None:
        """Count the samples that a checkpoint restored towards the epoch, if they are from it."""
        epochs, saved, self._saved = self._epochs, self._saved, {}
        assert epochs is not None
        epochs.find()
        # After a checkpoint at an epoch's last batch, Lightning may go straight to the next epoch.
        if saved.get("epoch") == trainer.current_epoch and trainer.world_size == 1:
            for name, metric, _ in epochs.metrics.values():
                if name in saved["mid_epoch"] and metric.update_called:
                    epochs.adopt(metric, epochs.tracker.loop)

    def on_train_batch_start(self, *args: Any, **kwargs: Any) -> None:
        assert self._epochs is not None
        self._epochs.free_finished()

    def on_train_epoch_end(self, trainer: "Trainer", pl_module: "LightningModule") -> None:
        """Read the metrics now, so that the module's own hook sees their values. Log after that
        hook, which may give a metric its only update, or log one of these names itself."""
        epochs = self._epochs
        assert epochs is not None
        loop, values = epochs.tracker.loop, dict[str, dict[str, Tensor]]()

        def read_updated() -> dict[str, Tensor]:
            for named in epochs.updated(loop):
                if named.name not in values and self._selection.takes(named.name):
                    values[named.name] = self._read(trainer, pl_module, named)
            # Lightning has no public list of the names that this loop has logged.
            taken = {result.meta.name for result in (trainer._results or {}).values()} - self._names
            return {k: v for own in values.values() for k, v in own.items() if k not in taken}

        def log() -> None:
            for key, value in read_updated().items():
                self._names.add(key)
                # The ranks agree already. These options keep every bit, and make Lightning
                # neither sync each value nor advise that it should.
                pl_module.log(key, value, reduce_fx="max", sync_dist=True, rank_zero_only=True)
            epochs.finish(loop)

        trainer.callback_metrics.update(read_updated())
        stage = "train" if trainer.training else "test" if trainer.testing else "validation"
        self._after_hook = _AfterHook(pl_module, f"on_{stage}_epoch_end", log)

    def on_validation_end(self, trainer: "Trainer", pl_module: "LightningModule") -> None:
        may_warn = not self._warned and trainer.is_global_zero and not trainer.sanity_checking
        if may_warn and (complaint := self._complaint(pl_module)):
            self._warned = True
            warnings.warn(complaint, stacklevel=1)

    on_validation_batch_start = on_test_batch_start = on_train_batch_start
    on_validation_epoch_end = on_test_epoch_end = on_train_epoch_end
    on_train_end = on_test_end = on_validation_end

    def _complaint(self, pl_module: "LightningModule") -> str | None:
        """What was asked for that the module's metrics do not give, if anything."""
        found = list(find_metrics(pl_module))
        if not found:
            return (
                "ROCCallback found no metric to log. Make one from roc_metric, not torchmetrics, "
                "an attribute of the module, or put it in a ModuleDict or a MetricCollection. "
                "A plain dict or list hides it, and a wrapper such as Running manages its own."
            )
        if idle := self._selection.idle([named.name for named in found]):
            return (
                f"ROCCallback has no metric for {idle[0]!r} in include or exclude. The module's "
                f"metrics are called {', '.join(named.name for named in found)}."
            )
        unmet = self._readings.unmet([n for n in found if self._selection.takes(n.name)])
        if not unmet:
            return None
        return f"ROCCallback logs nothing for {', nor for '.join(unmet)}. Add one to the module."

    def _read(
        self, trainer: "Trainer", pl_module: "LightningModule", named: Named
    ) -> dict[str, Tensor]:
        """A metric's values by the names that they are logged under. This sends its curve too."""
        plots = named.metric.is_curve and self._plots_now(trainer)
        values, scores, curve = self._readings.read(named, trainer, plots)
        if plots and trainer.is_global_zero:
            self._curves.write(trainer, named.name, curve, scores)
        return {key: scalar(value, pl_module.device) for key, value in values.items()}

    def _plots_now(self, trainer: "Trainer") -> bool:
        every = self.plot_every_n_epochs
        if not (every and trainer.loggers):
            return False
        return trainer.state.fn != "fit" or (trainer.current_epoch + 1) % every == 0
