import math

import numpy as np
import pytest
import torch
from oracles import (
    FLOATS,
    HANLEY_LABELS,
    HANLEY_SCORES,
    assert_same,
    close,
    delong_std_error,
    draw,
    pair_credits,
)
from scipy.stats import norm

from roc_metric import BinaryAUROC, auroc_interval, binary_auroc, compare_auroc


def test_hanley_and_mcneil():
    interval = auroc_interval(HANLEY_SCORES, HANLEY_LABELS)
    close(interval.auc, 0.8931710615280595)
    close(interval.std_error, 0.0307244083794146)


@pytest.mark.usefixtures("tiny_blocks")
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("kind", ["logits", "tied", "heavy tie", "close"])
@pytest.mark.parametrize("size", [12, 300])
def test_interval_and_paired_test_match_the_pairwise_definition(kind, dtype, size, device):
    a, labels = draw(size, kind, dtype, device=device)
    b = (a.float() + draw(size, seed=1, device=device)[0]).round(decimals=1)
    labels[2:4] = torch.tensor([0, 1])
    labels[4::9] = -1
    credits = pair_credits(a, labels)
    auc, error = credits.mean(), delong_std_error(credits)
    low, high = norm.interval(0.99, auc, error)
    interval = auroc_interval(a, labels, level=0.99, method="wald", ignore_index=-1)
    close(torch.stack(interval), [auc, max(low, 0), min(high, 1), error])
    assert_same(interval.auc, binary_auroc(a, labels, ignore_index=-1))

    metric = BinaryAUROC(ignore_index=-1)
    for batch in zip(a.split(50), labels.split(50), strict=True):
        metric.update(*batch)
    assert_same(metric.confidence_interval(0.99, method="wald"), interval)

    credits = credits - pair_credits(b, labels)
    difference, error = credits.mean(), delong_std_error(credits)
    z = difference / error
    close(
        torch.stack(compare_auroc(a, b, labels, level=0.9, method="wald", ignore_index=-1)),
        [difference, *norm.interval(0.9, difference, error), z, 2 * norm.sf(abs(z))],
    )


def test_the_95_percent_interval_covers_about_95_percent():
    random, labels = np.random.default_rng(0), np.repeat([0, 1], [150, 100])
    truth, covered, rejected = norm.cdf(1 / math.sqrt(2)), 0, 0
    for _ in range(2000):
        shared, noise = labels + 0.8 * random.normal(size=250), 0.6 * random.normal(size=(2, 250))
        interval = auroc_interval(shared + noise[0], labels)
        covered += bool(interval.low <= truth <= interval.high)
        rejected += bool(compare_auroc(*(shared + noise), labels).p_value < 0.05)
    assert covered / 2000 == pytest.approx(0.95, abs=0.015)
    assert rejected / 2000 == pytest.approx(0.05, abs=0.015)


def test_a_large_input_whose_squares_pass_int64():
    scores, labels = draw(4_000_000, "tied")
    interval = auroc_interval(scores, labels)
    against_chance = compare_auroc(scores, torch.zeros_like(scores), labels, method="wald")
    close(against_chance.z * interval.std_error, interval.auc - 0.5)


def test_zero_variance_warns():
    scores, labels = draw(50)
    with pytest.warns(UserWarning, match="variance is zero"):
        assert torch.stack(auroc_interval(labels, labels, method="wald")).tolist() == [1, 1, 1, 0]
    with pytest.warns(UserWarning, match="variance is zero"):
        assert torch.stack(compare_auroc(scores, scores, labels, method="wald")).tolist() == [
            0,
            0,
            0,
            0,
            1,
        ]
    with pytest.warns(UserWarning, match="variance is zero"):
        assert compare_auroc(-labels, labels, labels, method="wald")[3:] == (-math.inf, 0)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"max_fpr": 0.5}, "max_fpr"),
        ({"thresholds": 5}, "thresholds"),
    ],
)
def test_the_metric_refuses_what_the_method_does_not_cover(options, named):
    metric = BinaryAUROC(**options)
    metric.update([0.1, 0.5, 0.4, 0.8], [0, 0, 1, 1])
    with pytest.raises(ValueError, match=f"but got {named}.*use bootstrap"):
        metric.confidence_interval()


@pytest.mark.parametrize(
    "function", [auroc_interval, lambda s, *args, **kwargs: compare_auroc(s, s, *args, **kwargs)]
)
def test_the_functions_refuse_too_few_samples(function):
    with pytest.raises(ValueError, match="at least two samples of each class, but got 1 positive"):
        function([1, 2, 3], [0, 1, 0])
    with pytest.raises(ValueError, match="level"):
        function([1, 2], [0, 1], level=95)
    with pytest.raises(ValueError, match="No positive samples"):
        function([1, 2], [0, 0])
    with pytest.warns(UserWarning, match="No positive samples"):
        assert torch.stack(function([], [], on_undefined="nan")).isnan().all()
