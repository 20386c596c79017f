"""Following the loops of a `Trainer`, for the guard and the callback alike."""

import importlib
import inspect
import warnings
from typing import TYPE_CHECKING, Any

from .._watcher import Located, Size, Watcher
from ..padding._passes import Pass, locate
from ..padding._shares import share_of

if TYPE_CHECKING:
    from lightning.pytorch import Trainer
    from torchmetrics import Metric


class Loop:
    """One epoch of training, validation, testing or prediction, with a pass for each loader."""

    def __init__(self) -> None:
        self.passes: list[Pass] = []
        self._zipped = False
        self._turn = self._batch_idx = 0  # the loader that gave the latest batch, and its index
        self._completed: int | None = None  # Lightning's count of steps when that batch began

    def follow_loaders(self, trainer: "Trainer", package: str) -> None:
        step, loaders, self._lengths, self._progress = _describe(trainer)
        loaders = importlib.import_module(f"{package}.utilities").CombinedLoader(loaders).flattened
        # Under tensor parallelism, this is the rank's place in the mesh of data shards.
        mesh = getattr(trainer.strategy, "distributed_sampler_kwargs", None) or {}
        shards, shard = mesh.get("num_replicas", 1), mesh.get("rank", 0)
        shares = [share_of(loader, shards, shard) for loader in loaders]
        if "dataloader_iter" in inspect.signature(step).parameters:  # It may take any number.
            shares = [share._replace(batches=None, batch_size=0) for share in shares]
        if trainer.world_size > 1 or any(share.deal.shards > 1 for share in shares):
            self.passes = [Pass(share, trainer.training) for share in shares]

    def begin_batch(self, batch_idx: int, dataloader_idx: int | None) -> None:
        if self.passes:  # Only loaders that take turns come with an index.
            self._zipped, self._turn = dataloader_idx is None, dataloader_idx or 0
            self._batch_idx, self._completed = batch_idx, self._progress.current.completed
            self.present()

    def end(self) -> None:
        for one in self.passes:
            one.over = True

    def present(self) -> list[Pass]:
        """The passes that an update at this moment may be for."""
        if not self.passes or self.passes[0].over:
            return self.passes
        # The batch-transfer hooks run after one step is complete, and before the next is announced.
        ahead = 0 if self._completed is None else self._progress.current.completed - self._completed
        turn, index = self._turn, self._batch_idx + ahead
        while ahead and index >= (max(self._lengths) if self._zipped else self._lengths[turn]):
            turn, index = turn + 1, 0
            if self._zipped or turn == len(self.passes):
                self.end()
                return self.passes
        present = self.passes if self._zipped else [self.passes[turn]]
        # A zipped loader that has run out gives nothing more, or starts over.
        present = [one for one in present if index < (one.share.batches or index + 1)]
        for one in present:
            one.index = index
        return present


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


class Tracker(Watcher):
    """Watches every metric during one call of `fit`, `validate`, `test` or `predict`."""

    def __init__(self, trainer: "Trainer", package: str) -> None:
        self.trainer, self._package = trainer, package
        self.loops: dict[Any, Loop] = {}  # the latest of each stage
        self._deferred: dict[Any, list[str]] = {}  # warnings, by stage

    @property
    def loop(self) -> Loop:
        """The running one. A training epoch that resumes has no start, and so has no passes."""
        stage = self.trainer.state.stage
        return self.loops.get(stage) or self.loops.setdefault(stage, Loop())

    def start(self) -> None:
        self.loops[self.trainer.state.stage] = Loop()
        self.loop.follow_loaders(self.trainer, self._package)

    def before_update(self, metric: "Metric") -> None:
        trainer = self.trainer
        if (
            trainer.world_size > 1
            and metric.sync_on_compute
            and not metric.distributed_available_fn()
        ):
            raise RuntimeError(
                f"{type(trainer.strategy).__name__} runs {trainer.world_size} devices without a "
                f"torch.distributed process group, so {type(metric).__name__} would give one "
                "device's value. Evaluate on one device, or build the metric with a dist_sync_fn "
                "and a distributed_available_fn for this strategy. If one device's value is what "
                "you want, pass sync_on_compute=False."
            )

    def locate(self, metric: "Metric", size: Size) -> Located | None:
        if not (passes := self.loop.present()):
            return None
        # The end of a training epoch may also be where validation's outputs are used.
        if self.trainer.training and passes[0].over and "validate" in self.loops:
            return locate([passes, self.loops["validate"].passes], metric, size)
        return locate([passes], metric, size)

    def name_of(self, metric: "Metric") -> str | None:
        modules = self.trainer.lightning_module.named_modules()
        return next((name for name, module in modules if module is metric), None)

    def defer(self, warning: str) -> bool:
        self._deferred.setdefault(self.trainer.state.stage, []).append(warning)
        return True

    def warn_of_nan(self) -> None:
        """A NaN batch value does no harm unless it reaches a logged value."""
        stage = self.trainer.state.stage
        if stage in self._deferred and any(
            value.isnan().any() for value in self.trainer.callback_metrics.values()
        ):
            for warning in self._deferred.pop(stage):
                warnings.warn(warning, stacklevel=1)
