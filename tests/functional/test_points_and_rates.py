"""The best value at a limit, the equal error rate and the logarithmic area."""

import math

import numpy as np
import pytest
import torch
from by_search import FAMILIES, POINTS, assert_columns, assert_found, search
from oracles import FLOATS, KINDS, as_numpy, assert_same, close, draw, draw_columns, one_hot
from processes import always_shard, run_ranks
from scipy.special import softmax

import roc_metric as rm
from roc_metric._distributed import transport

LIMITS = [0, 0.1, 0.25, 0.5, 0.6, 0.9, 1]
RANGES = [(0.001, 0.1), (0.25, 0.5), (0.1, 1), (1e-300, 1)]


def arguments(family):
    return {"eer": [None], "logauc": RANGES}.get(family, LIMITS)


def call(task, family, argument, *data, **options):
    own = {} if argument is None else {FAMILIES[family][1]: argument}
    if task != "binary" and family not in POINTS:
        options = {"average": None} | options
    return getattr(rm, f"{task}_{family}")(*data, **own, **options)


def draw_quarters(shape, seed):
    """Weights whose sums are exact, so that a rate that just reaches a limit is no toss-up."""
    return torch.from_numpy(np.random.default_rng(seed).integers(0, 9, shape) / 4).float()


@pytest.fixture(params=["one block", "many blocks"])
def blocks(request):
    if request.param == "many blocks":
        request.getfixturevalue("tiny_blocks")


@pytest.mark.usefixtures("blocks")
@pytest.mark.parametrize("family", FAMILIES)
def test_a_binary_result_is_what_trying_every_threshold_finds(family, device):
    for seed, kind in enumerate(KINDS * 2):
        size, dtype = [3, 20, 90, 150][seed % 4], FLOATS[seed % 3]
        scores, labels = draw(size, kind, dtype, seed, device)
        labels = 1 - labels if seed % 5 == 1 else labels
        weights = draw_quarters(size, seed).to(device) if seed >= len(KINDS) else None
        if weights is not None:
            weights[:2] = 1
        for argument in arguments(family):
            result = call("binary", family, argument, scores, labels, sample_weight=weights)
            present = scores if weights is None else scores.cpu()[weights.cpu() > 0]
            assert_found(result, search(family, argument, scores, labels, weights), present)
            assert family not in POINTS or result.threshold.dtype == dtype


@pytest.mark.filterwarnings("ignore:.*undefined")
@pytest.mark.usefixtures("blocks")
@pytest.mark.parametrize("task", ["multiclass", "multilabel"])
@pytest.mark.parametrize("family", FAMILIES)
def test_each_column_is_what_trying_every_threshold_finds(family, task, device):
    for seed, kind in enumerate(["logits", "tied", "heavy tie", "constant"] * 2):
        rows, columns = [(5, 7), (40, 3), (70, 2)][seed % 3]
        scores, labels = draw_columns(task, rows, columns, kind, seed=seed)
        labels.view(-1)[3::11] = -1
        if task == "multilabel" and seed % 2:
            labels[:, seed % columns] = [-1, 0, 1, -1][seed // 2]
        weights = draw_quarters(labels.shape, seed) if seed >= 4 else None
        options = {"softmax": kind == "logits"} if task == "multiclass" else {}
        ranked = softmax(as_numpy(scores), 1) if options.get("softmax") else scores
        options |= {"ignore_index": -1, "sample_weight": weights}
        for argument in arguments(family)[seed % 2 :: 2]:
            result = call(task, family, argument, scores.to(device), labels, columns, **options)
            hot = one_hot(labels, columns)
            assert_columns(result, family, argument, ranked, hot, weights, score_tolerance=1e-14)


@pytest.mark.parametrize("grid", [[0.5], [0.3, 0.6], torch.linspace(0, 1, 41), [0.999, 1.0]])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_binned_result_uses_only_the_given_thresholds(family, grid, device):
    scores, labels = draw_columns("multilabel", 25, 2, "probabilities", device=device)
    exact, hot = torch.as_tensor(grid), one_hot(labels, 2)
    for weights in (None, draw_quarters(25, 0).to(device) + 1):
        for argument in arguments(family):
            options = {"thresholds": grid, "sample_weight": weights}
            result = call("multilabel", family, argument, scores, labels, 2, **options)
            assert_columns(result, family, argument, scores, hot, weights, exact)
            first = scores[:, 0], labels[:, 0]
            result = call("binary", family, argument, *first, **options)
            assert_found(result, search(family, argument, *first, weights, exact), scores)


@pytest.mark.usefixtures("blocks")
@pytest.mark.parametrize("kind", ["logits", "tied"])
def test_with_any_weights_the_values_are_those_of_the_curve(kind, device):
    data = draw(400, kind, device=device)
    weights = torch.from_numpy(np.random.default_rng(0).exponential(size=400)).float().to(device)
    options = {"sample_weight": weights}
    roc, pr = rm.binary_roc(*data, **options), rm.binary_precision_recall_curve(*data, **options)
    close(rm.binary_eer(*data, **options), roc.eer().item())
    for span in RANGES:
        close(rm.binary_logauc(*data, span, **options), search("logauc", span, *data, weights))
        close(roc.log_auc(span), search("logauc", span, *data, weights))
    for x in (0.6, 1):
        values = 1 - roc.at_tpr(x).fpr, roc.at_fpr(1 - x).tpr, pr.at_recall(x).precision
        for family, value in zip(POINTS, values, strict=False):
            close(call("binary", family, x, *data, **options).value, value.item())


@pytest.mark.usefixtures("tiny_blocks")
@pytest.mark.parametrize("family", FAMILIES)
def test_weights_may_come_with_only_the_lowest_scores(family, device):
    (scores, labels), (kind, name, argument) = draw(200), FAMILIES[family]
    low = scores < 0
    metric = getattr(rm, f"Binary{kind}")(**{name: argument} if name else {})
    metric.update(scores[~low].to(device), labels[~low])
    metric.update(scores[low].to(device), labels[low], torch.full((int(low.sum()),), 0.75))
    assert_found(metric.compute(), search(family, argument, scores, labels, 1 - low / 4), scores)


def test_logits_that_a_sigmoid_would_tie_keep_their_order_and_units():
    value, threshold = rm.binary_specificity_at_sensitivity([20, 21, 22, 23], [0, 0, 1, 1], 1.0)
    assert (value, threshold) == (1, 22)
    assert (np.array([20, 21, 22, 23]) >= threshold).tolist() == [False, False, True, True]


def test_no_threshold_lies_above_an_infinite_negative():
    value, threshold = rm.binary_sensitivity_at_specificity([math.inf, 1, 0], [0, 1, 0], 0.9)
    assert value == 0
    assert threshold.isnan()


@pytest.mark.parametrize("limit", [0.3, 1 - 0.7, np.float32(0.3), torch.tensor(0.3)])
def test_a_limit_tolerates_its_own_rounding(limit):
    data = range(20), [0] * 7 + [1] * 7 + [0] * 3 + [1] * 3
    assert rm.binary_specificity_at_sensitivity(*data, limit) == (1, 17)


@pytest.mark.parametrize("family", ["eer", "logauc"])
def test_the_averages_are_those_of_the_columns(family):
    scores, labels = draw_columns("multilabel", 50, 3)
    argument = FAMILIES[family][2]
    each = [search(family, argument, scores[:, k], labels[:, k]) for k in range(3)]
    expected = {
        "macro": np.mean(each),
        "weighted": np.average(each, weights=as_numpy(labels.sum(0))),
        "micro": search(family, argument, scores.ravel(), labels.ravel()),
    }
    for average, value in expected.items():
        close(call("multilabel", family, argument, scores, labels, 3, average=average), value)


@pytest.mark.parametrize("family", FAMILIES)
def test_one_class_is_undefined_unless_it_has_all_that_the_rates_need(family):
    argument = FAMILIES[family][2]
    with pytest.raises(ValueError, match="No positive samples"):
        call("binary", family, argument, [1, 2], [0, 0])
    if "recall" in family:
        assert call("binary", family, argument, [1, 2], [1, 1]) == (1, 1)
        return
    with pytest.warns(UserWarning, match="No negative samples"):
        result = call("binary", family, argument, [1, 2], [1, 1], on_undefined="nan")
    assert all(field.isnan() for field in (result if family in POINTS else [result]))


@pytest.mark.parametrize("limit", [-0.1, 95, math.nan, "0.9", None, [0.9], True])
@pytest.mark.parametrize("family", POINTS)
def test_a_bad_limit_is_refused_by_its_name(family, limit):
    kind, name, _ = FAMILIES[family]
    message = rf"{name} must be a number in \[0, 1\]"
    with pytest.raises((ValueError, TypeError), match=message):
        getattr(rm, family)([1, 2], [0, 1], "binary", limit)
    with pytest.raises((ValueError, TypeError), match=message):
        getattr(rm, kind)("multilabel", limit, num_labels=2)


@pytest.mark.parametrize("span", [(0, 0.1), (0.2, 0.1), (0.1, 2), 0.1, None])
def test_a_bad_range_is_refused(span):
    for make in (rm.BinaryLogAUC, rm.binary_roc([1, 2], [0, 1]).log_auc):
        with pytest.raises((ValueError, TypeError), match="fpr_range must"):
            make(span)


def _sharded(rank, world):
    always_shard()
    transport.gather = None  # Only a gather would bring all samples to one rank.
    for family, (kind, name, _) in FAMILIES.items():
        for seed, argument in enumerate(arguments(family)):
            own = {name: argument} if name else {}
            for task, columns in (("binary", 0), ("multiclass", 2), ("multiclass", 4)):
                size = [columns] * bool(columns)
                data = draw_columns(task, 80, columns, seed=seed) if columns else draw(80, "tied")
                weights = torch.ones(80)
                metric = getattr(rm, task.capitalize() + kind)(*size, **own)
                if seed % 2:  # Only the last rank has weights.
                    weights[world - 1 :: world] = 0.5
                mass = [weights[rank::world]] * (seed % 2 and rank == world - 1)
                metric.update(*(tensor[rank::world] for tensor in data), *mass)
                expected = call(task, family, argument, *data, *size, sample_weight=weights)
                torch.testing.assert_close(
                    metric.compute(), expected, rtol=0, atol=1e-12, equal_nan=True
                )
    with pytest.raises(ValueError, match="options or calls differ"):
        rm.BinaryRecallAtFixedPrecision(0.1 * rank).compute()


def test_no_rank_needs_all_samples():
    run_ranks(_sharded, 3)


def test_a_summary_has_each_value_and_threshold():
    data = draw_columns("multilabel", 40, 2)
    metric = rm.MultilabelSensitivityAtSpecificity(2, 0.5, names=["a", "b"])
    metric.update(*data)
    value, threshold = metric.compute()
    expected = {"sensitivity": value.mean(), "sensitivity_a": value[0], "sensitivity_b": value[1]}
    expected |= {"threshold_a": threshold[0], "threshold_b": threshold[1]}
    torch.testing.assert_close(metric.summary(), expected)
    binary = rm.BinaryPrecisionAtFixedRecall(1)
    binary.update([1, 2, 3], [1, 0, 1])
    assert_same([v.item() for v in binary.summary().values()], [2 / 3, 1.0])
    assert list(binary.summary()) == ["precision", "threshold"]
