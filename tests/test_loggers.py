import csv
import io

import numpy as np
import pytest
from lightning.pytorch.loggers import CSVLogger, MLFlowLogger, TensorBoardLogger, WandbLogger
from lightning_models import (
    Model,
    dataset,
    expected,
    ignore_lightnings_warnings,
    loader,
    trainer_with,
)
from matplotlib import image, pyplot
from oracles import close
from sklearn.metrics import roc_curve
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn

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
    assert [event.step for event in events.Images("val_roc")] == [10, 20]
    assert_shows_a_curve(io.BytesIO(events.Images("val_roc")[0].encoded_image_string))

    folder = tmp_path / "csv/version_0"
    logged = [row["val_roc_auc"] for row in read_csv(folder / "metrics.csv")]
    close([float(value) for value in logged if value], AREAS)
    assert_shows_a_curve(folder / "roc/val_roc/validate-epoch=1-step=20.png")
    rows = read_csv(folder / "roc/val_roc/validate-epoch=1-step=20.csv")
    points = np.array([[row["fpr"], row["tpr"], row["threshold"]] for row in rows], float).T
    wanted = roc_curve(VAL.tensors[1], VAL.tensors[0][:, 1], drop_intermediate=False)
    close(points[:, 1:], np.array(wanted)[:, 1:])


def test_how_often_and_how_finely_curves_are_drawn(tmp_path):
    trainer = fit(CSVLogger(tmp_path), plot_every_n_epochs=2, max_points=10)
    for _ in range(2):
        trainer.validate(trainer.lightning_module, loader(VAL), verbose=False)
    files = sorted(tmp_path.rglob("validate*.csv"))
    stems = ["epoch=1-step=20", "epoch=2-step=20-v1", "epoch=2-step=20"]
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
