"""Sending a curve to each kind of logger."""

import csv
from collections import Counter
from urllib.parse import quote

import fsspec
import numpy as np
from lightning.pytorch import Trainer
from lightning.pytorch.loggers import MLFlowLogger, TensorBoardLogger, WandbLogger
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..curve._plotting import detached_axes, draw
from ..curve.roc import ROCCurve


class CurveWriter:
    """Draws every curve on one figure: discarded figures hold megabytes until a full collection."""

    def __init__(self) -> None:
        self._ax: Axes | None = None
        self._written: Counter[str] = Counter()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return CurveWriter, ()

    def write(self, trainer: Trainer, name: str, points: ROCCurve, auc: float) -> None:
        self._ax = self._ax or detached_axes()
        self._ax.clear()
        figure, _ = draw(points.fpr, points.tpr, auc, self._ax, "roc", name)
        path = self._new_path(trainer, name)
        for logger in trainer.loggers:
            if isinstance(logger, TensorBoardLogger):
                figure.canvas.draw()
                pixels = np.asarray(figure.canvas.buffer_rgba())[..., :3]  # type: ignore[attr-defined]
                logger.experiment.add_image(name, pixels, trainer.global_step, dataformats="HWC")
            elif isinstance(logger, WandbLogger):
                logger.log_image(name, [figure], trainer.global_step)
            elif isinstance(logger, MLFlowLogger):
                logger.experiment.log_figure(logger.run_id, figure, f"{path}.png")
            elif logger.log_dir or logger.save_dir:
                folder = logger.log_dir or f"{logger.save_dir}/{logger.name}/{logger.version}"
                _write_files(f"{folder}/{path}", figure, points)

    def _new_path(self, trainer: Trainer, name: str) -> str:
        """A path that no earlier curve has, even if `validate` is called twice."""
        assert trainer.state.stage is not None
        when = f"epoch={trainer.current_epoch}-step={trainer.global_step}"
        path = f"roc/{quote(name, safe='')}/{trainer.state.stage.value}-{when}"
        earlier = self._written[path]
        self._written[path] += 1
        return f"{path}-v{earlier}" if earlier else path


def _write_files(url: str, figure: Figure, points: ROCCurve) -> None:
    files, path = fsspec.url_to_fs(url)
    files.makedirs(path.rpartition("/")[0], exist_ok=True)
    with files.open(f"{path}.png", "wb") as file:
        figure.savefig(file, format="png")
    with files.open(f"{path}.csv", "w", newline="") as file:
        rows = zip(*(column.tolist() for column in points), strict=True)
        csv.writer(file).writerows([("fpr", "tpr", "threshold"), *rows])
