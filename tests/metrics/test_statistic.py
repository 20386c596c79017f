"""A user's statistic gets every task, average, device and number of ranks from one method."""

import math
import pickle
from pathlib import Path

import lightning as L
import numpy as np
import pytest
import torch
from extension import SOURCE, BestF1
from lightning_warnings import ignore_lightnings_warnings
from oracles import as_numpy, assert_same, close, draw, draw_columns, draw_weights, one_hot
from processes import always_shard, run_ranks
from sklearn.metrics import f1_score
from torch.utils.data import DataLoader, TensorDataset
from torchmetrics import MetricCollection

from roc_metric import BinaryROC, Statistic, StatisticMetric, confusion_counts, evaluate
from roc_metric.lightning import ROCCallback

TASKS = [("binary", 0), ("multiclass", 3), ("multilabel", 3), ("multilabel", 1)]


def data(task, columns, rows=48, device="cpu"):
    """Scores in [0, 1] with ties, their labels, and the task's arguments."""
    scores, labels = draw_columns(task, rows, columns) if columns else draw(rows)
    sizes = {"multiclass": {"num_classes": columns}, "multilabel": {"num_labels": columns}}
    scores = (scores.sigmoid() * 16).floor() / 16
    return scores.to(device), labels.to(device), sizes.get(task, {})


def best_f1(scores, labels, weights, thresholds):
    cuts = np.unique(scores) if thresholds is None else thresholds
    return max(f1_score(labels, scores >= cut, sample_weight=weights) for cut in cuts)


def expected(scores, labels, average="macro", weights=None, thresholds=None):
    scores = as_numpy(scores)
    mass = np.ones(len(scores)) if weights is None else as_numpy(weights)
    if scores.ndim == 1:
        return best_f1(scores, as_numpy(labels), mass, thresholds)
    labels = one_hot(labels, scores.shape[1])
    if average == "micro":
        return best_f1(scores.ravel(), labels.ravel(), mass.repeat(scores.shape[1]), thresholds)
    each = [best_f1(*column, mass, thresholds) for column in zip(scores.T, labels.T, strict=True)]
    if average is None:
        return each
    return np.average(each, weights=mass @ labels if average == "weighted" else None)


def test_the_example_is_short_and_imports_nothing_private():
    assert len(SOURCE.splitlines()) <= 25
    assert "._" not in SOURCE
    assert " _" not in SOURCE


@pytest.mark.parametrize("variant", ["plain", "weights", "thresholds"])
@pytest.mark.parametrize("average", ["macro", "weighted", "micro", None])
@pytest.mark.parametrize(("task", "columns"), TASKS[1:3])
def test_every_average_equals_scikit_learns(task, columns, average, variant, device):
    scores, labels, sizes = data(task, columns, device=device)
    weights = draw_weights(len(scores), device=device) if variant == "weights" else None
    thresholds = [0.25, 0.5, 0.75] if variant == "thresholds" else None
    options = {"average": average, "thresholds": thresholds, **sizes}
    result = evaluate(BestF1(), scores, labels, task, sample_weight=weights, **options)
    close(result, expected(scores, labels, average, weights, thresholds))
    assert result.device == device


@pytest.mark.usefixtures("tiny_blocks")
@pytest.mark.parametrize("thresholds", [None, [0.25, 0.5]])
@pytest.mark.parametrize(("task", "columns"), TASKS)
def test_the_class_gives_a_batchs_value_and_then_that_of_all(task, columns, thresholds, device):
    scores, labels, sizes = data(task, columns, device=device)
    metric = StatisticMetric(BestF1(), task, thresholds=thresholds, **sizes)
    close(
        metric(scores[:12], labels[:12]), expected(scores[:12], labels[:12], thresholds=thresholds)
    )
    metric = pickle.loads(pickle.dumps(metric))
    metric.update(scores[12:], labels[12:])
    close(metric.compute(), expected(scores, labels, thresholds=thresholds))
    assert_same(metric.summary(), {"best_f1": metric.compute()})


def _on_ranks(rank, world):
    always_shard()
    for task, columns in TASKS:
        scores, labels, sizes = data(task, columns)
        for average, thresholds in (None, None), ("micro", None), ("weighted", [0.25, 0.5]):
            metric = StatisticMetric(
                BestF1(), task, average=average, thresholds=thresholds, **sizes
            )
            metric.update(scores[rank::world], labels[rank::world])
            close(metric.compute(), expected(scores, labels, average, thresholds=thresholds))

    other = StatisticMetric(Fixed(1) if rank else BestF1())
    other.update(*draw(10, seed=rank))
    with pytest.raises(ValueError, match=r"BestF1.*Fixed"):
        other.compute()


def test_two_ranks_give_the_value_of_all_samples():
    run_ranks(_on_ranks, 2)


class Fixed(Statistic):
    """Gives these values in turn, and keeps what it was given."""

    higher_is_better = False

    def __init__(self, *values):
        self.values, self.seen = list(values), []

    def read(self, counts):
        self.seen.append(counts)
        return self.values.pop(0)


@pytest.mark.parametrize("thresholds", [None, 5])
def test_it_reads_each_columns_confusion_counts_in_float64(thresholds, device):
    scores, labels, sizes = data("multilabel", 3, device=device)
    statistic = Fixed(0, 0, 0)
    evaluate(statistic, scores, labels, "multilabel", thresholds=thresholds, **sizes)
    for i, seen in enumerate(statistic.seen):
        own = confusion_counts(scores[:, i], labels[:, i], thresholds)
        assert [field.tolist() for field in seen] == [field.tolist() for field in own]
        assert {field.dtype for field in seen[1:]} == {torch.float64}
    assert not statistic.values


def test_a_statistic_that_changes_its_counts_spoils_no_state():
    class Spoiler(BestF1):
        def read(self, counts):
            value = super().read(counts)
            for field in counts:
                field.zero_()
            return value

    metric = StatisticMetric(Spoiler(), thresholds=5, compute_with_cache=False)
    metric.update(*data("binary", 0)[:2], sample_weight=draw_weights(48))
    assert metric.compute() == metric.compute() > 0


def test_averages_take_any_values_and_leave_out_nan():
    scores, labels, sizes = data("multilabel", 3)
    values, positives = (-4.0, math.nan, 10.0), labels.sum(0)[::2].tolist()
    for average, weights in ("macro", None), ("weighted", positives):
        result = evaluate(Fixed(*values), scores, labels, "multilabel", average=average, **sizes)
        close(result, np.average(values[::2], weights=weights))


def test_a_curve_that_lacks_a_needed_class_is_not_read():
    assert evaluate(BestF1(), [0.1, 0.2], [1, 1]) == 1
    with pytest.raises(ValueError, match=r"No negative samples.*Fixed is undefined"):
        evaluate(Fixed(), [0.1, 0.2], [1, 1])
    with pytest.warns(UserWarning, match="1 of 2 labels"):
        result = evaluate(
            Fixed(7), torch.eye(2), [[0, 0], [0, 1]], "multilabel", num_labels=2, average=None
        )
    close(result, [math.nan, 7])


def test_mistakes_name_their_remedy():
    batch = draw(10)
    with pytest.raises(TypeError, match="with the parentheses"):
        StatisticMetric(BestF1)
    with pytest.raises(NotImplementedError, match=r"define read\(self, counts\)"):
        evaluate(Statistic(), *batch)
    with pytest.raises(ValueError, match="softmax is for multiclass tasks"):
        evaluate(BestF1(), *batch, softmax=True)
    with pytest.raises(ValueError, match="pos_label is for binary tasks"):
        StatisticMetric(BestF1(), "multilabel", num_labels=2, pos_label=3)
    with pytest.raises(TypeError, match="num_classes must be an integer"):
        StatisticMetric(BestF1(), "multiclass")


def test_it_shares_a_collections_state_and_says_which_way_is_better():
    metrics = MetricCollection({"f1": StatisticMetric(BestF1()), "roc": BinaryROC()})
    metrics.update(*(batch := data("binary", 0)[:2]))
    assert len(metrics.compute_groups) == 1
    close(metrics.compute()["f1"], expected(*batch))
    assert metrics["f1"].higher_is_better
    assert StatisticMetric(Fixed()).clone().higher_is_better is False


@ignore_lightnings_warnings
def test_the_callback_logs_it_under_its_name():
    class Model(L.LightningModule):
        def validation_step(self, batch):
            self.val.update(*batch)

    scores, labels, sizes = data("multiclass", 3)
    model = Model()
    model.val = StatisticMetric(BestF1(), "multiclass", average=None, **sizes)
    trainer = L.Trainer(accelerator="cpu", logger=False, callbacks=[ROCCallback()])
    (logged,) = trainer.validate(
        model, DataLoader(TensorDataset(scores, labels), 10), verbose=False
    )
    each = expected(scores, labels, None)
    close([logged[f"val_best_f1{end}"] for end in ("", "_0", "_1", "_2")], [np.mean(each), *each])


def test_a_pickle_of_format_version_3_opens():
    folder = Path(__file__).parent.parent / "golden/version_3"
    samples = torch.load(folder / "samples.pt")
    metric = pickle.loads((folder / "statistic.pickle").read_bytes())
    close(metric.compute(), expected(samples["logits"], samples["tags"]))
