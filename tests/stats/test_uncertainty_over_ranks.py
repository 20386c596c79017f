import pytest
import torch
from oracles import assert_same, draw, draw_weights
from processes import always_shard, run_ranks

from roc_metric import BinaryAUROC, auroc_interval, bootstrap


def intervals(resampled):
    return [resampled.auc(), resampled.average_precision(), resampled.at_threshold(0.5)]


def _ranks_change_no_result(rank, world):
    always_shard()
    scores, labels = draw(600, "heavy tie")
    index = torch.arange(600)
    own = index % (world - 1) == rank  # Each group crosses ranks, and the last rank is empty.
    for columns in (
        {},
        {"groups": index // 7 * 10**15},
        {"sample_weight": draw_weights(600)},
        {"groups": index // 7, "sample_weight": draw_weights(600)},
    ):
        metric = BinaryAUROC()
        if own.any():
            metric.update(scores[own], labels[own], **{k: v[own] for k, v in columns.items()})
        expected = bootstrap(scores, labels, n_resamples=50, seed=5, **columns)
        assert_same(intervals(metric.bootstrap(n_resamples=50, seed=5)), intervals(expected))
        if "sample_weight" in columns:
            expected = auroc_interval(scores, labels, **columns)
            torch.testing.assert_close(metric.confidence_interval(), expected, rtol=1e-12, atol=0)
        else:
            assert_same(metric.confidence_interval(), auroc_interval(scores, labels, **columns))

    with pytest.raises(ValueError, match="options or calls differ"):
        metric.bootstrap(seed=rank)

    metric = BinaryAUROC()
    shape = (-1,) if rank else (-1, 2, 5)
    metric.update(scores[own].reshape(shape), labels[own].reshape(shape))
    for call in (metric.confidence_interval, metric.bootstrap):
        with pytest.raises(ValueError, match="several values for each leading row"):
            call()

    plain, grouped = BinaryAUROC(), BinaryAUROC()
    plain.update(scores, labels)
    once = bootstrap(scores, labels, n_resamples=50)
    assert_same(intervals(plain.bootstrap(n_resamples=50)), intervals(once))
    grouped.update(scores, labels, groups=index // 7)
    expected = auroc_interval(scores, labels, groups=index // 7)
    torch.testing.assert_close(grouped.confidence_interval(), expected, rtol=1e-12, atol=0)


def test_ranks_change_no_result():
    run_ranks(_ranks_change_no_result, 3)
