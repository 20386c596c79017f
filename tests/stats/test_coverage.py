"""The intervals hold the truth in the cases that each of their corrections is for."""

import math

import numpy as np
import pytest
from scipy.stats import norm

import roc_metric as rm


def share_covered(interval, sizes, auc, spread, trials, columns=(), copies=1):
    """Over normal scores, whose true average precision is found by integration."""
    random, labels = np.random.default_rng(0), np.repeat([1, 0], sizes)
    shift, cuts = norm.ppf(auc) * math.hypot(1, spread), np.linspace(30, -30, 100_001)
    tp, fp = sizes[0] * norm.sf(cuts, shift, spread), sizes[1] * norm.sf(cuts)
    true = np.diff(tp) @ (tp / (tp + fp))[1:] / sizes[0]
    options, covered = {"groups": np.arange(len(labels)).repeat(copies)} if copies > 1 else {}, 0
    for _ in range(trials):
        hot = random.permuted(np.tile(labels, (*columns, 1)), axis=-1).T
        scores = np.where(hot, spread, 1) * random.normal(size=hot.shape) + shift * hot
        _, low, high, _ = interval(scores.repeat(copies, 0), hot.repeat(copies, 0), **options)
        covered += bool(low <= true <= high)
    return covered / trials


@pytest.mark.parametrize("copies", [1, 8])
def test_the_bias_of_many_small_average_precisions_does_not_average_out(copies):
    def macro(*data, **options):
        return rm.average_precision_interval(*data, task="multilabel", **options)

    assert share_covered(macro, (4, 96), 0.9, 1, 20, (300,), copies) >= 0.9


def test_an_average_precision_with_few_negatives():
    assert share_covered(rm.average_precision_interval, (1000, 10), 0.9, 0.5, 400) > 0.93


def test_a_macro_area_whose_columns_are_one_problem_is_as_cautious_as_the_binary_one():
    scores, labels = np.arange(110.0), np.repeat([0, 1, 0, 1], [90, 2, 10, 8])
    macro = rm.auroc_interval(np.stack([-scores, scores], 1), labels, task="multiclass")
    assert macro.low.item() == pytest.approx(rm.auroc_interval(scores, labels).low.item(), abs=0.03)


def test_a_bootstrap_of_a_low_average_precision():
    def resampled(*data):
        return rm.bootstrap(*data, n_resamples=200).average_precision()

    assert share_covered(resampled, (10, 2000), 0.6, 1, 300) > 0.93


@pytest.mark.parametrize("errors", [0, 1])
def test_copies_within_a_group_do_not_narrow_a_bootstrap(errors):
    scores, labels = (
        np.arange(60),
        np.repeat([0, 1, 0, 1], [30 - errors, errors, errors, 30 - errors]),
    )
    alone = rm.bootstrap(scores, labels).auc()
    copied = rm.bootstrap(scores.repeat(20), labels.repeat(20), groups=scores.repeat(20)).auc()
    assert alone.low - 0.04 < copied.low < alone.low + 0.005
