"""Sending a curve to each kind of logger."""

import csv
from urllib.parse import quote

import fsspec
from lightning.pytorch.loggers import Logger, MLFlowLogger, TensorBoardLogger, WandbLogger

from .._plotting import detached_axes, draw
from ..curve import ROCCurve


def log_curve(
    logger: Logger, name: str, points: ROCCurve, auc: float, step: int, file_stem: str
) -> None:
    figure, _ = draw(points.fpr, points.tpr, auc, detached_axes(), "roc", name)
    path = f"roc/{quote(name, safe='').replace('.', '%2E')}/{file_stem}"
    if isinstance(logger, TensorBoardLogger):
        logger.experiment.add_figure(name, figure, step, close=False)
    elif isinstance(logger, WandbLogger):
        logger.log_image(name, [figure], step)
    elif isinstance(logger, MLFlowLogger):
        logger.experiment.log_figure(logger.run_id, figure, f"{path}.png")
    elif folder := logger.log_dir or logger.save_dir:
        files, root = fsspec.url_to_fs(folder)
        files.makedirs(f"{root}/{path}".rpartition("/")[0], exist_ok=True)
        with files.open(f"{root}/{path}.png", "wb") as file:
            figure.savefig(file, format="png", dpi=150)
        with files.open(f"{root}/{path}.csv", "w", newline="") as file:
            rows = zip(*(column.tolist() for column in points), strict=True)
            csv.writer(file).writerows([("fpr", "tpr", "threshold"), *rows])
