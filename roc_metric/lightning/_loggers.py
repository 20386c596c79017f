"""Sending a curve to each kind of logger."""

import csv
import io
import zlib
from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import fsspec
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..curve import PRCurve, PRCurves, ROCCurve, ROCCurves
from ..curve._plotting import detached_axes, draw_result

if TYPE_CHECKING:
    from lightning.pytorch import Trainer

Curve = ROCCurve | PRCurve | ROCCurves | PRCurves

_FULL_CURVES = 100  # Past this many columns, each curve gets fewer points.
_MAX_FOLDER = 200  # File systems allow 255 bytes, and a logger may add a suffix.
_STAGES = {"train": "training", "validate": "validation", "test": "test"}


class CurveWriter:
    """Draws every curve on one figure: discarded figures hold megabytes until a full collection."""

    def __init__(self, max_points: int) -> None:
        self._max_points = max_points
        self._ax: Axes | None = None
        self._written: Counter[str] = Counter()

    def __reduce__(self) -> tuple[Any, ...]:
        return CurveWriter, (self._max_points,)

    def write(self, trainer: "Trainer", name: str, curve: Curve, scores: list[float]) -> None:
        """Send `curve` to every logger. `scores` has its overall value, and then each column's."""
        several = isinstance(curve, ROCCurves | PRCurves)
        # A thousand columns of a thousand points would make a file of 50 MB in every epoch.
        shared = max(_FULL_CURVES * self._max_points // (len(curve[0]) if several else 1), 20)
        points = curve.thin(min(self._max_points, shared))
        self._ax = self._ax or detached_axes()
        self._ax.clear()
        assert trainer.state.stage is not None
        stage, epoch = trainer.state.stage.value, trainer.current_epoch
        title = f"{name}: {_STAGES[stage]}, epoch {epoch}"
        figure, _ = draw_result(
            points, self._ax, title=title, score=scores[1:] if several else scores[0]
        )
        step = _step_of_scalars(trainer)
        path = self._unused(f"roc/{_folder(name)}/{stage}-epoch={epoch}-step={step}")
        loggers: list[Any] = trainer.loggers
        for logger in loggers:
            # By name, since each of Lightning's two packages has its own logger classes.
            kinds = {cls.__name__ for cls in type(logger).__mro__}
            if "TensorBoardLogger" in kinds:
                figure.canvas.draw()
                pixels = np.asarray(figure.canvas.buffer_rgba())[..., :3]  # type: ignore[attr-defined]
                logger.experiment.add_image(name, pixels, step, dataformats="HWC")
            elif "WandbLogger" in kinds:
                # It makes a file's path of the name.
                is_safe = _folder(name) == quote(name, safe="")
                logger.log_image(name if is_safe else _folder(name), [figure], step)
            elif "MLFlowLogger" in kinds:
                logger.experiment.log_figure(logger.run_id, figure, f"{path}.png")
            elif "CometLogger" in kinds:
                png = io.BytesIO()
                figure.savefig(png, format="png")
                png.seek(0)
                logger.experiment.log_image(png, name=name, step=step)
            elif logger.log_dir or logger.save_dir:
                folder = logger.log_dir or f"{logger.save_dir}/{logger.name}/{logger.version}"
                _write_files(f"{folder}/{path}", figure, points)

    def _unused(self, path: str) -> str:
        """A path that no earlier curve has, even if `validate` is called twice."""
        earlier = self._written[path]
        self._written[path] += 1
        return f"{path}-v{earlier}" if earlier else path


def _folder(name: str) -> str:
    """A name for one folder, which any file system takes and no other metric gets."""
    quoted = quote(name, safe="")
    if len(quoted) <= _MAX_FOLDER and ".." not in quoted and quoted != ".":
        return quoted
    return f"{quoted.replace('.', '%2E')[: _MAX_FOLDER - 9]}-{zlib.crc32(quoted.encode()):08x}"


def _step_of_scalars(trainer: "Trainer") -> int:
    """The step at which Lightning is about to log this epoch's scalars.

    It counts batches, where `global_step` counts the steps of every optimizer, and has no public
    name. A training epoch is logged at its last batch, which the count has passed by now.
    """
    return trainer.fit_loop.epoch_loop._batches_that_stepped - trainer.training


def _write_files(url: str, figure: Figure, points: Curve) -> None:
    files, path = fsspec.url_to_fs(url)
    files.makedirs(path.rpartition("/")[0], exist_ok=True)
    with files.open(f"{path}.png", "wb") as file:
        figure.savefig(file, format="png")
    with files.open(f"{path}.csv", "w", newline="") as file:
        writer, header = csv.writer(file), (*points._fields[:2], "threshold")
        if isinstance(points, ROCCurve | PRCurve):
            writer.writerows([header, *_rows(points)])
        else:
            writer.writerow(("column", *header))
            for i in range(len(points[0])):
                writer.writerows((i, *row) for row in _rows(points.column(i)))


def _rows(curve: ROCCurve | PRCurve) -> Iterator[tuple[Any, ...]]:
    """A precision-recall curve's last point has no threshold, and gets an empty cell."""
    return zip_longest(*(field.tolist() for field in curve))
