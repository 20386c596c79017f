import pytest
import torch
from oracles import assert_result, assert_same, close, draw, state_bytes, state_tensors

from roc_metric import BinaryAUROC, BinaryROC, auroc_interval, binary_auroc, binary_roc
from roc_metric._kernel import sort as _sort
from roc_metric._state import kinds as _state


@pytest.mark.parametrize(
    "repeat",
    [
        lambda s: s.bfloat16(),
        lambda s: s.round(decimals=2),
        lambda s: s.round(decimals=2).sort()[0],
    ],
    ids=["bfloat16", "rounded", "rounded and sorted"],
)
def test_repeated_scores_stay_bounded_and_change_no_result(repeat, device, monkeypatch):
    monkeypatch.setattr(_state, "MIN_FOLD_BYTES", 1 << 18)
    scores, labels = draw(600_000, "probabilities", device=device)
    scores, metric = repeat(scores), BinaryROC()
    for batch in zip(scores.split(5000), labels.split(5000), strict=True):
        metric.update(*batch)
        assert state_bytes(metric) < 1 << 18
    assert_same(metric.compute(), binary_roc(scores, labels))
    assert_same(metric.confidence_interval(), auroc_interval(scores, labels))


def test_the_real_bound_is_16_mib():
    metric, batch = BinaryAUROC(), draw(1_000_000, "probabilities", torch.bfloat16)
    for _ in range(13):
        metric.update(*batch)
        assert state_bytes(metric) <= 16 << 20
    assert_same(metric.compute(), binary_auroc(*batch))


def test_distinct_scores_stay_raw_in_few_tensors_and_are_never_sorted(monkeypatch):
    monkeypatch.setattr(_state, "MIN_FOLD_BYTES", 1 << 14)
    monkeypatch.setattr(_sort, "sort", lambda *_: pytest.fail("update sorted distinct scores"))
    metric, (scores, labels) = BinaryAUROC(), draw(500_000)
    for batch in zip(scores.split(100), labels.split(100), strict=True):
        metric.update(*batch)
        assert len(metric.scores) <= 64
    assert state_bytes(metric) == 5 * 500_000


def test_a_fold_keeps_tiny_weights(device, monkeypatch):
    monkeypatch.setattr(_state, "MIN_FOLD_BYTES", 1024)
    scores = torch.tensor([3.0, 2, 1], device=device).repeat(500)
    metric = BinaryROC()
    metric.update(scores, [0, 0, 1] * 500, torch.tensor([1e10, 1e-30, 1]).repeat(500))
    assert metric.compute().thresholds.tolist() == [4, 3, 2, 1]
    assert device.type == "mps" or state_bytes(metric) < 100


def test_ignored_samples_do_not_pile_up(device, monkeypatch):
    monkeypatch.setattr(_state, "MIN_FOLD_BYTES", 4096)
    metric, (scores, labels) = BinaryAUROC(ignore_index=-1), draw(50_000, device=device)
    labels[20:] = -1
    for batch in zip(scores.split(500), labels.split(500), strict=True):
        metric.update(*batch)
    assert state_bytes(metric) < 4096
    assert_result(metric.compute(), scores[:20], labels[:20])


@pytest.mark.parametrize("max_fpr", [None, 0.1])
def test_states_merged_to_a_trillion_samples_stay_exact(max_fpr, device, monkeypatch):
    monkeypatch.setattr(_state, "MIN_FOLD_BYTES", 1 << 16)
    scores, labels = draw(1001, "logits", torch.bfloat16, device=device)
    metric = BinaryAUROC(max_fpr)
    metric.update(scores, labels)
    counts = metric.confusion_counts()
    for _ in range(30):
        metric.merge_state(metric.clone())
    merged = metric.confusion_counts()
    assert merged.tp[-1] + merged.fp[-1] == 1001 * 2**30 > 10**12
    assert_same(merged[1:], tuple(column * 2**30 for column in counts[1:]))
    assert_same(metric.compute(), binary_auroc(scores, labels, max_fpr))
    assert len(state_tensors(metric)) < 100
    if max_fpr is None:  # k copies divide the variance by k, up to Bessel's correction.
        ratio = auroc_interval(scores, labels).std_error / metric.confidence_interval().std_error
        close(ratio / 2**15, 1, 0.002)


@pytest.mark.usefixtures("tiny_blocks")
@pytest.mark.parametrize("thresholds", [None, 3])
def test_more_samples_than_can_be_counted_are_refused(thresholds):
    metric = BinaryAUROC(thresholds=thresholds)
    metric.update([0.1, 0.9], [0, 1])

    def double_forever():
        for _ in range(70):
            metric.merge_state(metric)

    with pytest.raises(ValueError, match=r"at most 2\*\*53 samples"):
        double_forever()
    assert metric.compute() == 1


@pytest.mark.usefixtures("tiny_blocks")
def test_merging_is_associative_and_commutative_with_empty_as_identity():
    def merged(*parts):
        total = BinaryROC()
        for part in parts:
            total.merge_state(part)
        return total

    a, b, c = BinaryROC(), BinaryROC(), BinaryROC()
    for metric, kind in zip((a, b, c), ("tied", "logits", "heavy tie"), strict=True):
        metric.update(*draw(300, kind))
    expected = merged(merged(a, b), c).compute()
    assert_same(merged(a, merged(b, c)).compute(), expected)
    assert_same(merged(c, BinaryROC(), b, a).compute(), expected)
