import csv
import io
import json
import os
import subprocess
import sys
import warnings
import zipfile

import numpy as np
import pytest
import torch
from lightning.pytorch.loggers import CSVLogger, MLFlowLogger, TensorBoardLogger, WandbLogger
from lightning_models import (
    Model,
    dataset,
    expected,
    loader,
    trainer_with,
)
from lightning_warnings import ignore_lightnings_warnings
from matplotlib import image, pyplot
from oracles import close
from sklearn.metrics import roc_curve
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn
from torchmetrics import MetricCollection

from roc_metric import BinaryROC
from roc_metric.lightning import ROCCallback

pytestmark = ignore_lightnings_warnings

VAL = dataset(37)
AREAS = [expected(epoch, VAL) for epoch in range(2)]


def fit(logger, model=None, **options):
    trainer = trainer_with(roc=ROCCallback(**options), logger=logger)
    trainer.fit(model or Model(), loader(VAL), loader(VAL))
    assert not pyplot.get_fignums()
    return trainer


def assert_shows_a_curve(png):
    pixels = image.imread(png)
    assert (pixels[..., 2] - pixels[..., 0] > 0.4).sum() > 300  # matplotlib's first colour, blue


def read_csv(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_tensorboard_and_csv_side_by_side(tmp_path):
    board = TensorBoardLogger(tmp_path, "board")
    fit([board, CSVLogger(tmp_path, "csv")])

    events = EventAccumulator(board.log_dir).Reload()
    close([event.value for event in events.Scalars("val_roc_auc")], AREAS, 1e-7)
    assert [event.step for event in events.Images("val_roc")] == [9, 19]
    assert_shows_a_curve(io.BytesIO(events.Images("val_roc")[0].encoded_image_string))

    folder = tmp_path / "csv/version_0"
    logged = [row["val_roc_auc"] for row in read_csv(folder / "metrics.csv")]
    close([float(value) for value in logged if value], AREAS)
    assert_shows_a_curve(folder / "roc/val_roc/validate-epoch=1-step=19.png")
    rows = read_csv(folder / "roc/val_roc/validate-epoch=1-step=19.csv")
    points = np.array([[row["fpr"], row["tpr"], row["threshold"]] for row in rows], float).T
    wanted = roc_curve(VAL.tensors[1], VAL.tensors[0][:, 1], drop_intermediate=False)
    close(points[:, 1:], np.array(wanted)[:, 1:])


def test_curves_are_at_the_step_of_their_scalars_with_two_optimizers(tmp_path):
    class Adversarial(Model):
        def __init__(self):
            super().__init__()
            self.automatic_optimization, self.train_auroc = False, BinaryROC()

        def training_step(self, batch, batch_idx):
            super().training_step(batch, batch_idx)
            for optimizer in self.optimizers():
                optimizer.step()

        def configure_optimizers(self):
            return [torch.optim.SGD(self.parameters(), 0.01) for _ in range(2)]

    board = TensorBoardLogger(tmp_path)
    trainer = fit(board, Adversarial())
    trainer.test(trainer.lightning_module, loader(VAL), verbose=False)
    events = EventAccumulator(board.log_dir).Reload()
    for name, count in (("train_auroc", 2), ("val_roc", 2), ("test_roc", 1)):
        steps = [event.step for event in events.Images(name)]
        assert steps == [event.step for event in events.Scalars(f"{name}_auc")]
        assert len(steps) == count


def test_how_often_and_how_finely_curves_are_drawn(tmp_path):
    trainer = fit(CSVLogger(tmp_path), plot_every_n_epochs=2, max_points=10)
    for _ in range(2):
        trainer.validate(trainer.lightning_module, loader(VAL), verbose=False)
    files = sorted(tmp_path.rglob("validate*.csv"))
    stems = ["epoch=1-step=19", "epoch=2-step=20-v1", "epoch=2-step=20"]
    assert [file.stem for file in files] == [f"validate-{stem}" for stem in stems]
    assert all(2 < len(read_csv(file)) <= 10 for file in files)


def test_a_name_stays_one_folder(tmp_path):
    class Named(Model):
        def validation_step(self, batch, batch_idx):
            self.heads["a/b $x$"].update(*self.scored(batch))

    model = Named()
    model.heads = nn.ModuleDict({"a/b $x$": BinaryROC()})
    fit(CSVLogger(tmp_path), model)
    assert {path.parent.name for path in tmp_path.rglob("*.png")} == {"heads_a%2Fb%20%24x%24"}


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::ResourceWarning")
def test_weights_and_biases_offline(tmp_path, monkeypatch):
    for name in ("DIR", "CACHE_DIR", "CONFIG_DIR", "DATA_DIR"):
        monkeypatch.setenv(f"WANDB_{name}", str(tmp_path))
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    import wandb

    logger = WandbLogger(save_dir=tmp_path, offline=True)
    try:
        fit(logger)
        close(logger.experiment.summary["val_roc_auc"], AREAS[-1])
    finally:
        wandb.finish()
        wandb.teardown()
    pictures = list(tmp_path.glob("wandb/offline-run-*/files/media/images/val_roc*.png"))
    assert len(pictures) == 2
    assert_shows_a_curve(pictures[0])


@pytest.mark.filterwarnings("ignore:::mlflow", "ignore::DeprecationWarning")
def test_mlflow_with_a_local_store(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.chdir(tmp_path)
    artifacts = tmp_path / "artifacts"
    logger = MLFlowLogger(
        tracking_uri=f"sqlite:///{tmp_path}/runs.db", artifact_location=artifacts.as_uri()
    )
    fit(logger)
    history = logger.experiment.get_metric_history(logger.run_id, "val_roc_auc")
    close([metric.value for metric in history], AREAS)
    pictures = list(artifacts.rglob("roc/val_roc/*.png"))
    assert len(pictures) == 2
    assert_shows_a_curve(pictures[0])


# In a process of its own, since importing comet_ml patches other libraries. It is offline by its
# environment and its lack of a key, because Lightning's `online=False` logs nothing.
FIT_WITH_COMET = """
from lightning.pytorch.loggers import CometLogger
from test_loggers import fit
logger = CometLogger(save_dir=".", auto_output_logging=False)
fit(logger)
logger.experiment.end()
"""


def test_comet_offline(tmp_path):
    # Without these it would report errors, and ask a cloud's metadata service where it runs.
    switched_off = ["ERROR_TRACKING_ENABLE", "AUTO_LOG_ENV_DETAILS", "AUTO_LOG_GIT_METADATA"]
    switched_off += ["AUTO_LOG_GIT_PATCH", "AUTO_LOG_CODE", "AUTO_LOG_CO2", "START_ONLINE"]
    environment = {f"COMET_{name}": "false" for name in switched_off}
    environment |= {"HOME": str(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)}
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("COMET")}
    command = [sys.executable, "-c", FIT_WITH_COMET]
    subprocess.run(command, cwd=tmp_path, env=inherited | environment, check=True, timeout=120)
    path = max(tmp_path.glob("*.zip"), key=os.path.getsize)  # Lightning 2.5.0 adds an empty one.
    with zipfile.ZipFile(path) as archive:
        payloads = [json.loads(line)["payload"] for line in archive.open("messages.json")]
        pictures = [p for p in payloads if p.get("upload_type") == "visualization"]
        labels = [
            (p["additional_params"]["figName"], p["additional_params"]["step"]) for p in pictures
        ]
        assert labels == [("val_roc", 9), ("val_roc", 19)]
        assert_shows_a_curve(io.BytesIO(archive.read(pictures[0]["file_path"])))


def test_any_name_gives_its_own_files_inside_the_loggers_folder(tmp_path):
    names = ["../../up", "曲線" * 100, "x" * 300, "x" * 301]

    class Named(Model):
        def __init__(self):
            super().__init__()
            self.curves = nn.ModuleList(
                MetricCollection({"roc": BinaryROC()}, prefix=name) for name in names
            )

        def validation_step(self, batch, batch_idx):
            for curves in self.curves:
                curves.update(*self.scored(batch))

    logger = CSVLogger(tmp_path / "deep/down")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        trainer_with(roc=ROCCallback(), logger=logger).validate(Named(), loader(VAL), verbose=False)
    folders = [path.parent for path in tmp_path.rglob("*.png")]
    assert [str(folder.parent) for folder in folders] == [f"{logger.log_dir}/roc"] * len(names)
