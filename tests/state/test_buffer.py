"""Pending batches and kept sorts never show in a result."""

import pytest
import torch
from oracles import assert_curve, close, draw, draw_columns, sklearn_auc, sklearn_columns
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset
from torchmetrics import MetricCollection

from roc_metric import BinaryAUROC, BinaryROC, MulticlassAUROC, Unpadded
from roc_metric._state.buffer import SMALL_BATCH


@pytest.mark.parametrize("call", ["update", "forward"])
@pytest.mark.parametrize("size", [10, SMALL_BATCH + 1])
def test_new_samples_outdate_the_kept_sort(size, call):
    scores, labels = draw(20 + size)
    metric = BinaryROC()
    metric.update(scores[:20], labels[:20])
    metric.compute()
    getattr(metric, call)(scores[20:], labels[20:])
    assert_curve(metric.compute(), scores, labels)


@pytest.mark.parametrize("call", ["update", "forward"])
def test_a_pending_batch_is_checked_though_the_next_is_on_another_device(call, accelerator):
    scores, labels = draw(40)
    metric = BinaryAUROC()
    metric.update(scores[:2].to(accelerator), torch.tensor([0, 7]))
    getattr(metric, call)(scores, labels)
    with pytest.raises(ValueError, match="only the labels 0 and 1"):
        metric.compute()
    close(metric.compute(), sklearn_auc(scores, labels))


def test_a_calls_fault_reaches_compute_after_earlier_batches(accelerator):
    scores, labels = draw(40, device=accelerator)
    metric = BinaryAUROC()
    metric(scores, labels)
    metric(scores, labels + 7)
    with pytest.raises(ValueError, match="only the labels 0 and 1"):
        metric.compute()


@pytest.mark.filterwarnings("ignore:No positive samples")
def test_an_empty_metrics_results_follow_it_to_another_device(accelerator):
    metrics = MetricCollection([BinaryROC(), BinaryAUROC()])
    metrics.update(*draw(10))
    metrics.reset()
    metrics.compute()
    metric = metrics["BinaryROC"]
    metric.confusion_counts()
    assert metric.to(accelerator).confusion_counts().tp.device == accelerator


def test_a_call_ranks_its_batch_as_logits_if_an_earlier_one_showed_them(device):
    logits, labels = draw_columns("multiclass", 60, 3, device=device)
    within_0_and_1 = logits.sigmoid()
    metric = MulticlassAUROC(3)
    metric(logits, labels)
    expected = sklearn_columns("auroc", within_0_and_1.cpu().double().softmax(1), labels)["macro"]
    close(metric(within_0_and_1, labels), expected)


def loaders(data):
    return [DataLoader(data, 4, sampler=DistributedSampler(data, 2, rank)) for rank in range(2)]


def test_the_ends_of_a_pass_are_copied_too():
    scores, labels = draw(21)
    metric = BinaryROC()
    for loader in loaders(TensorDataset(scores, labels)):
        for batch in Unpadded(loader, metric):
            metric.update(*batch)
            batch[0].zero_()
    assert_curve(metric.compute(), scores, labels)


def test_the_ends_of_a_pass_keep_what_their_shapes_showed():
    metric = BinaryAUROC()
    for loader in loaders(TensorDataset(*(tensor.view(7, 3) for tensor in draw(21)))):
        for batch in Unpadded(loader, metric):
            metric.update(*batch)
    with pytest.raises(ValueError, match="several values for each leading row"):
        metric.confidence_interval()
