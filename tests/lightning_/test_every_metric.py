"""The guard and the callback serve multiclass, multilabel, precision-recall and grouped metrics."""

import csv

import lightning as L
import numpy as np
import pytest
import torch
from lightning.pytorch.loggers import CSVLogger
from lightning_models import ddp, trainer_with
from lightning_warnings import ignore_lightnings_warnings
from matplotlib import image
from oracles import close
from processes import run_ranks
from sklearn.metrics import (
    average_precision_score,
    precision_recall_curve,
    roc_auc_score,
    roc_curve,
)
from torch.utils.data import DataLoader, TensorDataset
from torchmetrics import MetricCollection

import roc_metric as rm
from roc_metric.lightning import ROCCallback

pytestmark = ignore_lightnings_warnings

SIZE, COLUMNS = 61, 4  # 61 leaves a repeat on every rank but the first, for 2 and for 3 ranks.


def sample(size, columns, pixels=()):
    """Probabilities, their classes, labels for each column, and groups."""
    generator = torch.Generator().manual_seed(0)
    count = size * torch.Size(pixels).numel()
    classes = (torch.randperm(count, generator=generator) % columns).view(size, *pixels)
    one_hot = torch.nn.functional.one_hot(classes, columns).movedim(-1, 1)
    scores = (torch.randn(one_hot.shape, generator=generator) + one_hot).double().softmax(1)
    labels = one_hot | (torch.rand(one_hot.shape, generator=generator) < 0.8 / columns)
    return TensorDataset(scores, classes, labels, torch.arange(size) // 13)


def as_rows(tensor):
    return tensor.movedim(1, -1).flatten(0, -2)


class Family(L.LightningModule):
    def __init__(self, columns=COLUMNS, flattens=False):
        super().__init__()
        self.flattens = flattens
        self.binary = MetricCollection(
            {"ap": rm.BinaryAveragePrecision(), "pr": rm.BinaryPrecisionRecallCurve()}
        )
        self.classes = MetricCollection(
            {
                "macro": rm.AUROC(task="multiclass", num_classes=columns),
                "ovo": rm.MulticlassAUROC(columns, multi_class="ovo"),
                "each": rm.MulticlassAveragePrecision(columns, average=None),
                "roc": rm.MulticlassROC(columns),
                "mean": rm.MulticlassPrecisionRecallCurve(columns, average="macro"),
            }
        )
        self.labels = MetricCollection(
            {
                "weighted": rm.MultilabelAUROC(columns, average="weighted"),
                "micro": rm.MultilabelAveragePrecision(columns, average="micro"),
                "pr": rm.MultilabelPrecisionRecallCurve(columns),
            }
        )
        self.users, self.report = rm.GroupedAUROC(), rm.GroupedAUROC(average=None)

    def validation_step(self, batch):
        scores, classes, labels, groups = batch
        for metric in (self.users, self.report):
            metric.update(scores[:, 0], labels[:, 0], groups)
        if self.flattens:
            scores, classes, labels = as_rows(scores), classes.ravel(), as_rows(labels)
        self.binary.update(scores[:, 0], labels[:, 0])
        self.classes.update(scores, classes)
        self.labels.update(scores, labels)
        self.log("own", self.classes.macro)


def sklearn_values(data):
    scores, classes, labels, groups = data.tensors
    groups = groups.repeat_interleave(classes[0].numel())
    scores, classes, labels = as_rows(scores), classes.ravel(), as_rows(labels)
    one_hot = np.eye(COLUMNS)[classes]
    per_group = [
        roc_auc_score(labels[groups == g, 0], scores[groups == g, 0]) for g in groups.unique()
    ]
    values = {
        "binary_ap_ap": average_precision_score(labels[:, 0], scores[:, 0]),
        "classes_macro_auc": roc_auc_score(classes, scores, multi_class="ovr"),
        "classes_ovo_auc": roc_auc_score(classes, scores, multi_class="ovo"),
        "classes_mean_ap": average_precision_score(one_hot, scores),
        "labels_weighted_auc": roc_auc_score(labels, scores, average="weighted"),
        "labels_micro_ap": average_precision_score(labels, scores, average="micro"),
        "users_auc": np.mean(per_group),
        "report_auc": np.mean(per_group),
    }
    values |= {"binary_pr_ap": values["binary_ap_ap"], "own": values["classes_macro_auc"]}
    for name, columns in {
        "classes_each_ap": average_precision_score(one_hot, scores, average=None),
        "classes_roc_auc": roc_auc_score(one_hot, scores, average=None),
        "labels_pr_ap": average_precision_score(labels, scores, average=None),
    }.items():
        values |= {name: columns.mean()} | {f"{name}_{i}": v for i, v in enumerate(columns)}
    return values


def _padded(rank, world, folder):
    for pixels, flattens in (((), False), ((2, 3), False), ((2, 3), True)):
        data = sample(SIZE, COLUMNS, pixels)
        wanted = sklearn_values(data)
        roc = ROCCallback(plot_every_n_epochs=int(not pixels))
        trainer = trainer_with(roc=roc, logger=CSVLogger(folder), **ddp(world))
        (logged,) = trainer.validate(Family(flattens=flattens), DataLoader(data, 8), verbose=False)
        assert logged == pytest.approx(wanted, abs=1e-12)

        alone = trainer_with(roc=L.Callback(), **ddp(world))
        (logged,) = alone.validate(Family(flattens=flattens), DataLoader(data, 8), verbose=False)
        assert logged == pytest.approx({"own": wanted["own"]}, abs=1e-12)


def points(folder, name):
    (path,) = folder.rglob(f"{name}/*.csv")
    header, *rows = csv.reader(path.read_text().splitlines())
    return header, np.array([[cell or "nan" for cell in row] for row in rows], float)


def test_a_trainer_on_three_processes_logs_sklearns_values_and_curves(tmp_path):
    run_ranks(_padded, 3, tmp_path)

    scores, classes, labels, _ = sample(SIZE, COLUMNS).tensors
    drawn = {path.parent.name for path in tmp_path.rglob("*.png")}
    assert drawn == {"binary_pr", "classes_roc", "classes_mean", "labels_pr"}

    header, rows = points(tmp_path, "binary_pr")
    precision, recall, thresholds = precision_recall_curve(labels[:, 0], scores[:, 0])
    assert header == ["precision", "recall", "threshold"]
    close(rows.T, [precision, recall, [*thresholds, np.nan]])

    header, rows = points(tmp_path, "classes_roc")
    assert header == ["column", "fpr", "tpr", "threshold"]
    for i in range(COLUMNS):
        wanted = roc_curve(classes == i, scores[:, i], drop_intermediate=False)
        close(rows[rows[:, 0] == i, 1:].T[:, 1:], np.array(wanted)[:, 1:])


def test_a_thousand_classes_give_one_figure_and_a_file_of_bounded_size(tmp_path):
    class Many(L.LightningModule):
        def __init__(self):
            super().__init__()
            self.roc = rm.MulticlassROC(1000)

        def validation_step(self, batch):
            self.roc.update(*batch[:2])

    trainer = trainer_with(roc=ROCCallback(max_points=200), logger=CSVLogger(tmp_path))
    (logged,) = trainer.validate(Many(), DataLoader(sample(2000, 1000), 500), verbose=False)
    assert len(logged) == 1001
    _, rows = points(tmp_path, "roc")
    assert set(rows[:, 0]) == set(range(1000))
    assert len(rows) <= 100 * 200
    (picture,) = tmp_path.rglob("*.png")
    assert image.imread(picture).shape[:2] == (720, 720)


def test_options_say_when_they_apply_to_no_metric():
    model = Family()
    model.binary["pr"] = rm.BinaryEER()
    roc = ROCCallback(eer=True, confidence_level=0.9, include="binary_pr")
    with pytest.warns(UserWarning, match="eer without .*, nor for confidence_level"):
        trainer_with(roc=roc).validate(model, DataLoader(sample(SIZE, COLUMNS), 8), verbose=False)
