"""What a released version stored still opens, whole. tests/golden holds its files."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from oracles import assert_result, close, delong_std_error, pair_credits, sklearn_auc

import roc_metric
from roc_metric import BinaryAUROC

FOLDER = Path(__file__).parent.parent / "golden/version_1"
SCORES, LABELS, WEIGHTS = torch.load(FOLDER / "samples.pt")
# For each saved metric: its options, its weights, and how often it saw each sample.
SAVED = {
    "raw": ({}, None, 1),
    "weighted": ({}, WEIGHTS, 1),
    "folded": ({}, None, 50),
    "faulty": ({}, None, 1),
    "binned": ({"thresholds": 11}, None, 1),
    "listed": ({"thresholds": [0.3, 0.6], "ignore_index": -1}, WEIGHTS, 1),
}


def module():
    return pickle.loads((FOLDER / "module.pickle").read_bytes())


def loaded(name):
    metric = BinaryAUROC(**SAVED[name][0])
    metric.load_state_dict(torch.load(FOLDER / "states.pt", weights_only=True)[name])
    return metric


@pytest.mark.parametrize("name", SAVED)
@pytest.mark.parametrize("opened", [loaded, lambda name: module()[name]], ids=["state", "pickle"])
def test_a_metric_has_its_samples_and_takes_more(opened, name):
    metric, (_, weights, copies) = opened(name), SAVED[name]
    if name == "faulty":
        with pytest.raises(ValueError, match="labels 0 and 1"):
            metric.compute()
    grid = {"binned": torch.linspace(0, 1, 11), "listed": torch.tensor([0.3, 0.6])}.get(name)
    scores = SCORES if grid is None else torch.bucketize(SCORES, grid, right=True)
    mass = copies * (np.ones(60) if weights is None else weights.double().numpy())
    close(metric.compute(), sklearn_auc(scores, LABELS, mass))
    metric.update(SCORES[:9], LABELS[:9])
    mass[:9] += 1
    close(metric.compute(), sklearn_auc(scores, LABELS, mass))

    metric.persistent(True)
    again = BinaryAUROC(**SAVED[name][0])
    again.load_state_dict(metric.state_dict())
    assert again.compute() == metric.compute()


def test_a_pickled_module_keeps_its_options_collections_and_wrappers():
    held = module()
    for result in (held["roc"].compute(), *held["both"].compute().values()):
        assert_result(result, SCORES, LABELS)
    close(held["partial"].compute(), sklearn_auc(SCORES, LABELS, max_fpr=0.3))
    assert_result(held["empty"](SCORES, LABELS), SCORES, LABELS)
    assert_result(held["running"].compute(), SCORES, LABELS)
    held["running"].update(SCORES[:9], LABELS[:9])
    rows = [*range(25, 60), *range(9)]
    assert_result(held["running"].compute(), SCORES[rows], LABELS[rows])
    held["both"].update(SCORES[:9], LABELS[:9])
    rows = [*range(60), *range(9)]
    assert_result(held["both"].compute()["BinaryAUROC"], SCORES[rows], LABELS[rows])
    held["roc"].reset()
    with pytest.raises(ValueError, match="No positive samples"):
        held["roc"].compute()


@pytest.mark.parametrize("weights_only", [True, False])
def test_saved_results_keep_their_types_and_values(weights_only):
    results = torch.load(FOLDER / "results.pt", weights_only=weights_only)
    types = "ROCCurve", "OperatingPoint", "ConfusionCounts", "AUROCInterval", "AUROCComparison"
    assert list(map(type, results.values())) == [getattr(roc_metric, name) for name in types]
    curve, point, counts, interval, comparison = results.values()
    assert_result(curve, SCORES, LABELS)
    assert point == curve.youden()
    close(counts.tp / LABELS.sum().double(), curve.tpr)
    close(interval.std_error, delong_std_error(pair_credits(SCORES, LABELS)))
    close(comparison.difference, sklearn_auc(SCORES, LABELS) - sklearn_auc(WEIGHTS, LABELS))
