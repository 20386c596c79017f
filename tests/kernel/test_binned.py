import numpy as np
import pytest
import torch
from oracles import FLOATS, as_numpy, assert_same, close, draw, draw_weights, state_bytes
from torchmetrics.functional import classification as theirs

from roc_metric import BinaryAUROC, BinaryROC, binary_auroc, binary_roc, confusion_counts
from roc_metric._backend.arrays import HOST_BLOCK
from roc_metric._kernel.bins import FEW_THRESHOLDS


@pytest.mark.parametrize("thresholds", [2, 101, [0.1, 0.3, 0.7], torch.tensor([0.0, 0.29, 1.0])])
def test_matches_torchmetrics(thresholds, device):
    scores, labels = draw(2000, "probabilities")
    scores = scores.round(decimals=2)
    expected = theirs.binary_roc(scores, labels, thresholds)
    curve = binary_roc(scores.to(device), labels, thresholds)
    for actual, wanted in zip(curve, expected, strict=True):
        close(actual, wanted, 1e-7)


@pytest.mark.usefixtures("tiny_blocks")
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("weighted", [False, True])
def test_each_point_is_that_of_its_threshold(dtype, weighted, device):
    scores, labels = draw(300, "logits", dtype, device=device)
    weights = draw_weights(300, device=device) if weighted else None
    grid = np.array([0.3, -np.inf, 1.7, -0.61, 0.3, 0.0, 9, np.inf])
    metric = BinaryROC(grid)
    for i in range(0, 300, 70):
        rows = slice(i, i + 70)
        metric.update(scores[rows], labels[rows], weights[rows] if weighted else None)
    curve = metric.compute()
    assert curve.thresholds.dtype == dtype
    mass = as_numpy(weights) if weighted else np.ones(300)
    for thresholds in (np.sort(grid)[::-1], as_numpy(curve.thresholds)):
        said = as_numpy(scores) >= thresholds[:, None]
        for rates, label in ((curve.fpr, 0), (curve.tpr, 1)):
            own = mass * (as_numpy(labels) == label)
            close(rates, said @ own / own.sum(), 1e-10)


@pytest.mark.parametrize("weighted", [False, True])
def test_many_samples_in_few_bins_are_all_counted(weighted, device):
    scores, labels = draw(20_011, "probabilities")
    weights = torch.arange(20_011.0) % 5 if weighted else None
    curve = binary_roc(scores.to(device), labels, [0.5], sample_weight=weights)
    mass = as_numpy(weights) if weighted else np.ones(20_011)
    for rates, label in ((curve.fpr, 0), (curve.tpr, 1)):
        own = mass * (as_numpy(labels) == label)
        close(rates, [own[as_numpy(scores) >= 0.5].sum() / own.sum()])


def test_areas_close_the_curve_at_both_ends(device):
    scores = torch.tensor([0.9, 0.8, 0.7, 0.3, 0.2, 0.1], device=device)
    labels = [1, 1, 0, 1, 0, 0]
    close(binary_auroc(scores, labels, thresholds=[0.5]), 2 / 3)  # one corner, at (1/3, 2/3)
    close(binary_roc(scores, labels, [0.5]).auc(), 2 / 3)
    close(binary_auroc(scores, labels, 0.25, [0.5]), 4 / 7)


def test_memory_is_constant(device):
    metric, sizes = BinaryAUROC(thresholds=50), set()
    for seed in range(40):
        metric.update(*draw(100, "probabilities", seed=seed, device=device))
        sizes.add(state_bytes(metric))
    assert len(sizes) == 1


def test_dtypes_and_weights_may_differ_between_updates(device):
    scores, labels = draw(100, "probabilities", torch.bfloat16, device=device)
    metric = BinaryROC(11)
    metric.update(scores[:50], labels[:50])
    metric.update(scores[50:].half(), labels[50:], torch.ones(50))
    assert_same(metric.compute(), binary_roc(scores.float(), labels, 11))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("count", [1, FEW_THRESHOLDS, FEW_THRESHOLDS + 1])
def test_many_samples_are_counted_alike_at_few_and_at_more_thresholds(count, dtype):
    scores, labels = draw(HOST_BLOCK + 11, "logits", dtype)
    scores[:4] = torch.tensor([-np.inf, -np.inf, np.inf, -0.0])
    grid = torch.cat([torch.zeros(1), scores[5 : 4 + count].float()])
    counts = confusion_counts(scores, labels, grid)
    said = as_numpy(scores) >= as_numpy(counts.thresholds)[:, None]
    for actual, side, label in zip(
        counts[1:], (said, said, ~said, ~said), (1, 0, 0, 1), strict=True
    ):
        assert actual.tolist() == (side & (as_numpy(labels) == label)).sum(1).tolist()
