"""Intervals and paired tests of average precision, of columns, and of groups' own areas."""

import math
import tracemalloc

import numpy as np
import pytest
import torch
from matplotlib import pyplot
from oracles import as_numpy, assert_same, close, draw, draw_columns, one_hot, pair_credits
from processes import always_shard, run_ranks
from scipy.special import softmax
from scipy.stats import norm, t

import roc_metric as rm

INTERVAL = {"auroc": rm.auroc_interval, "average_precision": rm.average_precision_interval}
COMPARE = {"auroc": rm.compare_auroc, "average_precision": rm.compare_average_precision}
BOTH = pytest.mark.parametrize("name", INTERVAL)


def value_of(name, scores, labels, weights):
    """One curve's value, from all pairs of samples. A label of -1 is left out."""
    positives, negatives = weights[labels == 1], weights[labels == 0]
    if not positives.sum() or (name == "auroc" and not negatives.sum()):
        return math.nan
    if name == "auroc":
        return (
            positives @ pair_credits(scores, labels) @ negatives / positives.sum() / negatives.sum()
        )
    reached = (scores >= scores[labels == 1, None]) * weights * (labels >= 0)
    return positives @ (reached @ (labels == 1) / reached.sum(1)) / positives.sum()


def average_of(name, scores, hot, weights, average):
    each = np.array([value_of(name, *pair, weights) for pair in zip(scores.T, hot.T, strict=True)])
    support = weights @ (hot == 1) if average == "weighted" else np.ones(len(each))
    return np.average(each[~np.isnan(each)], weights=support[~np.isnan(each)])


def jackknife(function, rows):
    values = np.array([function(np.arange(rows) != i) for i in range(rows)])
    return math.sqrt((rows - 1) * values.var())


@pytest.mark.parametrize("small_blocks", [False, True])
@pytest.mark.parametrize("average", ["macro", "weighted"])
@pytest.mark.parametrize("task", ["multiclass", "multilabel"])
@BOTH
def test_an_averages_jackknife_is_leaving_out_each_row(name, task, average, small_blocks, request):
    if small_blocks:
        request.getfixturevalue("tiny_blocks")
    for seed, kind in enumerate(["logits", "tied", "heavy tie"]):
        (a, labels), (b, _) = (draw_columns(task, 37, 4, kind, seed=seed + i) for i in (0, 9))
        if task == "multilabel":
            labels[2:][::3, 1] = -1
            labels[2:, 3] = 0  # Without the second row, this label has no value.
        hot, weights = one_hot(labels, 4), np.ones(37)
        options = {"task": task, "average": average, "ignore_index": -1}
        if seed == 2 and name == "auroc":
            options["sample_weight"] = weights = np.random.default_rng(0).exponential(size=37)
        if task == "multiclass":
            options["softmax"] = kind == "logits"
        first, second = (
            softmax(as_numpy(s), 1) if options.get("softmax") else as_numpy(s) for s in (a, b)
        )

        def value(kept, scores=first, hot=hot, weights=weights):
            return average_of(name, scores[kept], hot[kept], weights[kept], average)

        estimate, low, high, std_error = INTERVAL[name](a, labels, **options)
        close(estimate, value(slice(None)))
        close(std_error, jackknife(value, 37), 1e-10)
        assert 0 < low < estimate < high < 1
        test = COMPARE[name](a, b, labels, method="wald", **options)
        error = jackknife(lambda kept, f=value, second=second: f(kept) - f(kept, second), 37)
        close(test.difference / test.z, error, 1e-10)


@pytest.mark.parametrize("kind", ["logits", "tied", "heavy tie", "constant"])
def test_a_binary_average_precisions_jackknife_is_leaving_out_each_row(kind, device):
    data = draw(50, kind, device=device)
    scores, labels = map(as_numpy, data)
    expected = jackknife(
        lambda k: value_of("average_precision", scores[k], labels[k], np.ones(49)), 50
    )
    interval = rm.average_precision_interval(*data)
    close(interval.std_error, expected, 1e-10)
    assert_same(interval.estimate, rm.binary_average_precision(*data))
    for options in ({"groups": range(50)}, {"sample_weight": [0.1] * 50}):
        close(
            torch.stack(rm.average_precision_interval(*data, **options)),
            as_numpy(torch.stack(interval)),
        )


def test_with_unequal_weights_an_average_precisions_jackknife_is_near_the_true_one():
    scores, labels = map(as_numpy, draw(150))
    weights = np.random.default_rng(0).exponential(size=150)
    expected = jackknife(
        lambda k: value_of("average_precision", scores[k], labels[k], weights[k]), 150
    )
    error = rm.average_precision_interval(scores, labels, sample_weight=weights).std_error
    assert error.item() == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("average", ["macro", "micro"])
@BOTH
def test_with_groups_the_variance_is_near_that_of_leaving_out_each_group(name, average):
    scores, hot = map(as_numpy, draw_columns("multilabel", 240, 3))
    groups = np.arange(240) // 6
    scores += np.random.default_rng(0).normal(size=(40, 1))[groups] * (2 * hot - 1)

    def value(kept):
        own, labels = scores[kept[groups]], hot[kept[groups]]
        if average == "micro":
            own, labels = own.reshape(-1, 1), labels.reshape(-1, 1)
        return average_of(name, own, labels, np.ones(len(own)), "macro")

    interval = INTERVAL[name](scores, hot, task="multilabel", average=average, groups=groups)
    assert interval.std_error.item() == pytest.approx(jackknife(value, 40), rel=0.05)


@pytest.mark.parametrize("extra", [None, "groups", "sample_weight"])
@pytest.mark.parametrize("rows", [60, 5000])
@BOTH
def test_each_column_gets_the_binary_result(name, rows, extra, device):
    (a, labels), (b, _) = (draw_columns("multilabel", rows, 3, "tied", seed=i) for i in (0, 1))
    options = {extra: torch.arange(rows) % 11 + 1} if extra else {}
    several = {"task": "multilabel", "average": None, "names": ["x", "y", "z"]} | options
    a, b = a.to(device), b.to(device)
    pairs = [
        (INTERVAL[name](a, labels, **several), INTERVAL[name](a[:, 1], labels[:, 1], **options)),
        (
            COMPARE[name](a, b, labels, **several),
            COMPARE[name](a[:, 1], b[:, 1], labels[:, 1], **options),
        ),
    ]
    for each, alone in pairs:
        assert each.low.device == device
        np.testing.assert_allclose(
            *(as_numpy(torch.stack(r)) for r in (each.column("y"), alone)), 1e-8
        )


@pytest.mark.parametrize("options", [{}, {"groups": torch.arange(90) // 3}])
def test_equal_weights_give_the_unweighted_results(options):
    (a, labels), (b, _) = draw(90, "tied"), draw(90, seed=1)
    for call in (rm.auroc_interval, lambda *args, **kw: rm.compare_auroc(b, *args, **kw)):
        weighted = call(a, labels, sample_weight=[1e-30] * 90, **options)
        close(torch.stack(weighted), as_numpy(torch.stack(call(a, labels, **options))), 1e-10)


def test_a_few_heavy_samples_leave_as_much_doubt_as_they_would_alone():
    labels = np.tile([0, 1], 500)
    weights = np.where(np.arange(1000) < 20, 1, 1e-9)
    close(
        rm.auroc_interval(labels, labels, sample_weight=weights).low,
        rm.auroc_interval(labels[:20], labels[:20]).low,
        1e-6,
    )


@pytest.mark.parametrize("average", ["macro", "micro", None])
@BOTH
def test_order_batching_and_threads_change_no_bit(name, average, set_threads, tiny_blocks):
    scores, classes = draw_columns("multiclass", 200, 5, "tied")
    kind = rm.MulticlassAUROC if name == "auroc" else rm.MulticlassAveragePrecision
    for options in ({}, {"groups": torch.arange(200) % 17 * 10**15}):
        set_threads(1)
        expected = INTERVAL[name](scores, classes, task="multiclass", average=average, **options)
        set_threads(3)
        metric = kind(5, average)
        for rows in torch.randperm(200).split(33):
            metric.update(scores[rows], classes[rows], **{k: v[rows] for k, v in options.items()})
        assert_same(metric.confidence_interval(), expected)
        assert_same(expected[0], metric.compute())


def test_memory_does_not_grow_with_the_columns(set_threads):
    set_threads(1)
    peaks = []
    for count in (200, 800):
        data = draw_columns("multiclass", 4000, count, "softmax")
        tracemalloc.start()
        rm.auroc_interval(*data, task="multiclass")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


def test_one_against_one_has_an_interval_near_its_jackknife():
    scores, classes = draw_columns("multiclass", 90, 3, "softmax")
    classes[:30] = 0
    metric = rm.MulticlassAUROC(3, multi_class="ovo")
    metric.update(scores, classes)
    expected = jackknife(
        lambda k: rm.multiclass_auroc(scores[k], classes[k], 3, multi_class="ovo"), 90
    )
    auc, _, _, std_error = metric.confidence_interval()
    assert auc == metric.compute()
    assert std_error.item() == pytest.approx(expected, rel=0.05)


@BOTH
def test_a_column_with_one_positive_is_nan_with_one_warning_that_names_it(name):
    scores, labels = draw_columns("multilabel", 40, 3)
    labels[2:, 1] = 0
    options = {"task": "multilabel", "names": ["edema", "hernia", "mass"]}
    with pytest.warns(UserWarning, match="1 of 3 labels have fewer than two.*'hernia'") as caught:
        each = INTERVAL[name](scores, labels, average=None, **options)
    assert len(caught) == 1
    assert each.low.isnan().tolist() == [False, True, False]
    assert each[0].isfinite().all()
    assert INTERVAL[name](scores, labels, **options).low > 0
    with pytest.raises(ValueError, match="at least two samples of each class"):
        INTERVAL[name](scores[:, 1:2], labels[:, 1:2], task="multilabel")
    with pytest.raises(ValueError, match="at least two samples of each class, but got 1 positive"):
        INTERVAL[name](scores[:, 1], labels[:, 1])


@BOTH
def test_bad_input_for_columns(name):
    scores, labels = draw_columns("multilabel", 40, 3)
    with pytest.raises(ValueError, match=r"shapes \(40, 3\) and \(40, 2\)"):
        COMPARE[name](scores, scores[:, :2], labels, task="multilabel")
    with pytest.raises(ValueError, match=r"needs scores of shape \(N, C"):
        INTERVAL[name](scores[:, 0], labels[:, 0], task="multiclass")
    with pytest.raises(ValueError, match="at least two groups"):
        INTERVAL[name](scores, labels, task="multilabel", groups=[3] * 40)
    maps = scores.view(10, 4, 3).movedim(-1, 1), labels.view(10, 4, 3).movedim(-1, 1)
    with pytest.raises(ValueError, match="several values for each leading row"):
        INTERVAL[name](*maps, task="multilabel")
    flat = INTERVAL[name](scores, labels, task="multilabel", groups=np.arange(40) // 4)
    assert_same(INTERVAL[name](*maps, task="multilabel", groups=range(10)), flat)
    with pytest.warns(UserWarning, match="undefined"):
        assert torch.stack(INTERVAL[name](scores[:0], labels[:0], task="multilabel")).isnan().all()


def test_a_multilabel_metric_checks_its_groups(device):
    scores, labels = draw_columns("multilabel", 40, 3, device=device)
    with pytest.raises(ValueError, match="groups must hold whole numbers"):
        rm.auroc_interval(scores, labels, task="multilabel", groups=[0.5] * 40, ignore_index=-1)


@pytest.mark.parametrize("call", [*INTERVAL.values(), rm.bootstrap])
def test_a_handful_of_groups_points_to_the_subgroup_report(call):
    with pytest.warns(UserWarning, match=r"only 2 groups.*GroupedAUROC\(average=None\)"):
        call(*draw(60), groups=["f", "m"] * 30)
    call(*draw(60), groups=np.arange(60) % 5)


SITES = np.array(["west", "east", "north", "south", "mid", "isle"])


def by_site(average, weights=None, rows=slice(None)):
    metric = rm.GroupedAUROC(average)
    columns = *draw(300, "tied"), SITES[np.arange(300) ** 2 // 7 % 6], weights
    metric.update(*(c if c is None else c[rows] for c in columns))
    return metric, columns


@pytest.mark.parametrize("weights", [None, np.arange(300) % 4 / 2])
def test_the_subgroup_report_has_each_groups_own_interval(weights):
    metric, (scores, labels, sites, _) = by_site(None, weights)
    report = metric.confidence_interval(0.9)
    assert report.names == tuple(sorted(set(sites)))
    for site in report.names:
        own = sites == site
        mass = None if weights is None else weights[own]
        expected = rm.auroc_interval(scores[own], labels[own], level=0.9, sample_weight=mass)
        close(torch.stack(report.column(site)), as_numpy(torch.stack(expected)), 1e-10)
    figure, ax = report.plot()
    assert [text.get_text() for text in ax.get_yticklabels()] == list(report.names)
    close(np.array(ax.collections[0].get_segments())[..., 0].T, torch.stack(report[1:3]))
    assert ax.get_xlabel() == "AUROC, with 90% intervals"
    pyplot.close(figure)


def test_a_subgroup_that_is_too_small_is_nan_and_named():
    metric, _ = by_site(None)
    metric.update([1, 2, 3, 4], [0, 0, 1, 1], ["camp", "camp", "camp", "ship"])
    with pytest.warns(UserWarning, match="2 of .* groups have fewer than two.*'camp', 'ship'"):
        report = metric.confidence_interval()
    assert report.column("camp").auc == 1
    assert report.low.isnan().sum() == 2
    metric.update(torch.rand(2, 4), torch.eye(2, 4), ["camp", "ship"])
    with pytest.raises(ValueError, match="several values for each leading row"):
        metric.confidence_interval()


@pytest.mark.parametrize("average", ["macro", "weighted"])
def test_the_mean_over_groups_takes_each_as_one_observation(average):
    metric, (scores, labels, sites, _) = by_site(average)
    areas = np.array(
        [pair_credits(scores[sites == s], labels[sites == s]).mean() for s in set(sites)]
    )
    sizes = np.array([(sites == s).sum() if average == "weighted" else 1 for s in set(sites)])
    shares = sizes / sizes.sum()
    error = math.sqrt(shares**2 @ ((areas - shares @ areas) ** 2 / (1 - shares)))
    auc, low, high, std_error = metric.confidence_interval()
    close(torch.stack([auc, std_error]), [shares @ areas, error])
    assert low < auc < high
    if average == "macro":
        close(std_error, areas.std(ddof=1) / math.sqrt(len(areas)))


@BOTH
def test_a_tests_interval_reaches_zero_at_one_minus_its_p_value(name):
    (a, labels), (noise, _) = draw(40), draw(40, seed=1)
    for first, second, side in ((a, noise, 1), (noise, a, 2)):
        p_value = COMPARE[name](first, second, labels).p_value.item()
        close(COMPARE[name](first, second, labels, level=1 - p_value)[side], 0, 1e-9)


def test_the_paired_test_combines_both_intervals_ends():
    (a, labels), (noise, _) = draw(40), draw(40, seed=1)
    first, second = (rm.auroc_interval(s, labels) for s in (a, a + noise))
    plain = rm.compare_auroc(a, a + noise, labels, method="wald")
    scale = plain.difference / plain.z / first.std_error.hypot(second.std_error)
    below = scale * (first.auc - first.low).hypot(second.high - second.auc)
    test = rm.compare_auroc(a, a + noise, labels)
    close(test.low, plain.difference - below)
    assert 2 * norm.sf(abs(test.z.item())) < test.p_value < 2 * t.sf(abs(test.z.item()), 10)


@BOTH
def test_no_interval_lacks_a_width(name):
    labels = np.tile([0, 1], 20)
    estimate, low, high, _ = INTERVAL[name](labels, labels)
    assert 0.8 < low < estimate == high == 1
    perfect = np.stack([labels, 1 - labels], 1)
    assert 0.8 < INTERVAL[name](perfect, perfect, task="multilabel").low < 1
    for scores in (labels, draw(40)[0]):
        difference, low, high, z, p_value = COMPARE[name](scores, scores, labels)
        assert low < difference == z == 0 < high
        assert p_value == 1


def _on_ranks(rank, world):
    always_shard()
    scores, labels = draw_columns("multilabel", 120, 3, "tied")
    rows = torch.arange(120) % (world - 1) == rank  # The last rank has none.
    for name, kind in (
        ("auroc", rm.MultilabelAUROC),
        ("average_precision", rm.MultilabelAveragePrecision),
    ):
        for average in ("weighted", None):
            for options in ({}, {"groups": torch.arange(120) // 5}):
                metric = kind(3, average)
                if rows.any():
                    metric.update(
                        scores[rows], labels[rows], **{k: v[rows] for k, v in options.items()}
                    )
                expected = INTERVAL[name](
                    scores, labels, task="multilabel", average=average, **options
                )
                assert_same(metric.confidence_interval(), expected)
                assert_same(metric.compute(), expected[0])
    metric = rm.BinaryAveragePrecision()
    metric.update(scores[rows, 0], labels[rows, 0])
    assert_same(
        metric.confidence_interval(), rm.average_precision_interval(scores[:, 0], labels[:, 0])
    )
    for average in ("macro", None):
        (metric, _), (alone, _) = by_site(average, rows=slice(rank, None, world)), by_site(average)
        alone._to_sync = False
        assert_same(report := metric.confidence_interval(), expected := alone.confidence_interval())
        assert report.names == expected.names


def test_ranks_change_no_bit():
    run_ranks(_on_ranks, 3)
