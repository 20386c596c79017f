import math
import pickle
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
import torch
from oracles import as_numpy, assert_same, close, draw, sklearn_auc

from roc_metric import (
    BinaryROC,
    auroc_interval,
    binary_auroc,
    binary_roc,
    bootstrap,
    compare_auroc,
    confusion_counts,
)


def exact_points(scores, labels, weights, thresholds):
    """(threshold, fpr, tpr) of `score >= threshold`, as fractions."""
    rows = list(zip(scores.tolist(), labels.tolist(), weights, strict=True))

    def rate(threshold, label):
        own = [(score, weight) for score, other, weight in rows if other == label]
        return Fraction(sum(w for s, w in own if s >= threshold), sum(w for _, w in own))

    return [(t, rate(t, 0), rate(t, 1)) for t in thresholds]


def cases(device):
    """Curves beside their exact points: tied, weighted, binned, separated, inverted, infinite."""
    for seed in range(24):
        kind = ["tied", "logits", "heavy tie", "constant"][seed % 4]
        scores, labels = draw(5 + seed, kind, seed=seed, device=device)
        if seed in (5, 9):
            scores = scores + labels * (100 if seed == 5 else -100)
        if seed in (12, 13):
            scores[seed % 2] = math.inf
        weights = [1 + i % 4 if seed % 3 == 1 else 1 for i in range(len(scores))]
        grid = [-0.5, 0.25, 1.0] if seed % 5 == 2 else None
        given = weights if seed % 3 == 1 else None
        curve = binary_roc(scores, labels, grid, sample_weight=given)
        yield curve, exact_points(scores, labels, weights, curve.thresholds.tolist())


def assert_point(actual, candidates, key):
    if not candidates:
        assert all(value.isnan() for value in actual)
        return
    threshold, fpr, tpr = min(candidates, key=lambda point: (*key(*point[1:]), -point[0]))
    assert actual.threshold.item() == threshold
    close(torch.stack(actual[1:]), [float(fpr), float(tpr)])


def test_operating_points_match_a_search_over_all_real_points(device):
    for curve, points in cases(device):
        for x in (0, 0.1, 0.25, 1 / 3, 0.5, 1):
            allowed = [p for p in points if float(p[1]) <= x]
            assert_point(curve.at_fpr(x), allowed, lambda fpr, tpr: (-tpr, fpr))
            allowed = [p for p in points if float(p[2]) >= x]
            assert_point(curve.at_tpr(x), allowed, lambda fpr, tpr: (fpr, -tpr))
        assert_point(curve.youden(), points, lambda fpr, tpr: (fpr - tpr,))
        for a, b, p in [(1, 1, Fraction(1, 10)), (1, 4, Fraction(1, 5)), (3, 0, 0.5), (2, 7, 1)]:
            assert_point(
                curve.min_cost(fp_cost=a, fn_cost=b, prevalence=float(p)),
                points,
                lambda fpr, tpr, a=a, b=b, p=p: (a * (1 - p) * fpr + b * p * (1 - tpr),),
            )


def test_at_eer_and_min_dcf_match_a_search_over_all_real_points(device):
    for curve, points in cases(device):
        assert_point(curve.at_eer(), points, lambda fpr, tpr: (abs(fpr + tpr - 1),))
        for a, b, p in [(1, 10, 0.01), (1, 1, 0.5), (2, 3, 0.9)]:
            least = min(a * (1 - p) * fpr + b * p * (1 - tpr) for fpr, tpr in closed(points))
            actual = curve.min_dcf(fp_cost=a, fn_cost=b, prevalence=p)
            close(actual, least / min(a * (1 - p), b * p))


def test_at_threshold_gives_the_next_real_point(device):
    for curve, points in cases(device):
        for t in (-math.inf, -0.5, 0, 0.25, 0.3, 1, 1e3, math.inf):
            reached = [p for p in points if p[0] >= t] or [(math.inf, 0, 0)]
            lowest = min(p[0] for p in reached)
            assert_point(curve.at_threshold(t), [p for p in reached if p[0] == lowest], max_rates)


def max_rates(fpr, tpr):
    return (-fpr - tpr,)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_at_threshold_rounds_as_the_comparison_does(dtype):
    scores = torch.tensor([0.1, 0.3, 0.7, 0.7, 0.9], dtype=dtype)
    curve = binary_roc(scores, [1, 0, 1, 1, 1])
    for t in (0.1, 0.7, np.float64(0.1), np.float64(0.7), np.float32(0.7), 1):
        expected = (scores.numpy()[[0, 2, 3, 4]] >= t).mean()
        assert curve.at_threshold(t).tpr == curve.at_threshold([t]).tpr == expected


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_at_threshold_rounds_as_half_precision_does(dtype):
    limits = [0.1, 0.3, 0.7, 0.9]
    scores, labels = torch.tensor(limits * 4, dtype=dtype), [1] * 8 + [0] * 8
    expected = [(scores >= t).double().mean().item() for t in limits]
    assert binary_roc(scores, labels).at_threshold(limits).tpr.tolist() == expected
    assert bootstrap(scores, labels).at_threshold(limits).tpr.estimate.tolist() == expected


@pytest.mark.parametrize("method", ["at_fpr", "at_tpr", "at_threshold"])
@pytest.mark.parametrize("container", [list, tuple, np.array, torch.tensor])
def test_a_sequence_gives_a_point_for_each_item(method, container, device):
    items = [0.5, 0.0, 0.125, 1.0]
    for curve, _ in list(cases(device))[::3]:
        read = getattr(curve, method)
        expected = [torch.stack(field) for field in zip(*map(read, items), strict=True)]
        assert_same(list(read(container(items))), expected)
        assert [field.shape for field in read(container([]))] == [(0,)] * 3


@pytest.mark.parametrize("one", [1.0, np.float32(1), torch.tensor(1.0)])
@pytest.mark.parametrize("size", [10, 100, 1000])
def test_limits_tolerate_their_own_rounding(one, size):
    curve = binary_roc(-torch.arange(2.0 * size), [0, 1] * size)
    for k in (1, 2, 3, 7, size - 3, size - 1):
        for limit in (one - one * (size - k) / size, one / size * k):
            assert curve.at_fpr(limit).tpr == curve.at_tpr(limit).tpr == k / size
    assert curve.at_fpr(1 / size - 1e-12).tpr == 0
    assert curve.at_tpr(1 / size + 1e-12).tpr == 2 / size


def test_the_limits_0_and_1_are_exact():
    curve = binary_roc([4, 3, 2, 1], [0, 1, 0, 1], sample_weight=[1e-20, 1, 1, 3e-16])
    assert curve.at_fpr(0).tpr == curve.at_fpr(1e-21).tpr == 0
    assert curve.at_tpr(1).threshold == 1


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_a_threshold_compares_with_numpy_scores(dtype):
    scores, labels = (column.numpy() for column in draw(200))
    scores = scores.astype(dtype)
    curve = binary_roc(scores, labels)
    for point in (curve.youden(), curve.at_fpr(0.1), pickle.loads(pickle.dumps(curve.at_eer()))):
        for flagged in (scores >= point.threshold, point.threshold <= scores):
            assert flagged.dtype == bool
            assert flagged[labels == 1].mean() == point.tpr.item()
    points = curve.at_tpr([0.5, 0.9])
    assert (scores[labels == 1, None] >= points.threshold).mean(0).tolist() == points.tpr.tolist()


def closed(points):
    return [(0, 0), *(point[1:] for point in points), (1, 1)]


def integral(path, low, high):
    area = 0
    for (x0, y0), (x1, y1) in pairwise(path):
        a, b = max(x0, low), min(x1, high)
        if a < b:
            area += (b - a) * (y0 + (y1 - y0) * ((a + b) / 2 - x0) / (x1 - x0))
    return float(area)


@pytest.mark.parametrize(("low", "high"), [(0, 1), (0, 0.1), (0.25, 0.5), (0.8, 1)])
def test_areas_match_the_integral(low, high, device):
    def mcclish(area, chance):
        return (1 + (area - chance) / (high - low - chance)) / 2

    for curve, points in cases(device):
        area = integral(closed(points), low, high)
        close(curve.auc(fpr_range=(low, high)), area)
        chance = integral([(0, 0), (1, 1)], low, high)
        close(curve.auc(fpr_range=(low, high), standardize=True), mcclish(area, chance))
        area = integral([(tpr, 1 - fpr) for fpr, tpr in closed(points)], low, high)
        close(curve.auc(tpr_range=(low, high)), area)
        chance = integral([(0, 1), (1, 0)], low, high)
        close(curve.auc(tpr_range=(low, high), standardize=True), mcclish(area, chance))


def test_areas_agree_with_max_fpr_and_sklearn_on_a_long_curve():
    scores, labels = draw(400_000)
    curve = binary_roc(scores, labels)
    close(curve.auc(), sklearn_auc(scores, labels))
    close(curve.auc(fpr_range=(0, 0.7), standardize=True), binary_auroc(scores, labels, 0.7))


@pytest.mark.parametrize("kind", ["logits", "heavy tie"])
def test_partial_areas_of_a_long_curve_match_the_midpoint_rule(kind):
    curve = binary_roc(*draw(150_000, kind))
    fpr, tpr = curve.fpr.numpy(), curve.tpr.numpy()
    on_points = fpr[len(fpr) // 9], fpr[-9]
    for low, high in [(0, 1e-9), (0.3, 0.3 + 1e-9), (0.01, 0.9), (0.5, 1), on_points]:
        x = fpr.clip(low, high)
        expected = (np.diff(x) * np.interp((x[1:] + x[:-1]) / 2, fpr, tpr)).sum()
        close(curve.auc(fpr_range=(low, high)), expected)


def test_a_perfect_curve_has_a_standardised_area_of_1_over_the_narrowest_ranges():
    curve = binary_roc([0, 1], [0, 1])
    assert curve.auc(fpr_range=(1 - 2**-53, 1), standardize=True) == 1
    assert curve.auc(tpr_range=(0, 1e-300), standardize=True) == 1


def test_only_the_ratio_of_the_costs_matters():
    curve = binary_roc(*draw(200))
    expected = curve.min_cost(fp_cost=2, fn_cost=3, prevalence=0.7)
    for unit in (1e-300, 5e307):
        assert curve.min_cost(fp_cost=2 * unit, fn_cost=3 * unit, prevalence=0.7) == expected


def test_a_whole_point_is_not_taken_for_a_sequence():
    curve = binary_roc([0.2, 0.7], [0, 1])
    for read in (curve.at_threshold, curve.at_fpr):
        with pytest.raises(TypeError, match=r"point\.threshold"):
            read(curve.youden())


def test_eer_lies_on_the_curve_and_on_the_antidiagonal(device):
    for curve, points in cases(device):
        fpr, tpr = np.array(closed(points), float).T
        close(curve.eer(), np.interp(1, fpr + tpr, fpr))


@pytest.mark.parametrize("max_points", [2, 3, 4, 9, 50, 400])
def test_thin_keeps_a_subset_with_both_ends_and_nearly_the_area(max_points, device):
    long = [binary_roc(*draw(3000, kind, device=device)) for kind in ("logits", "heavy tie")]
    for curve in [*long, *(curve for curve, _ in cases(device))]:
        thin = curve.thin(max_points)
        rows, all_rows = (np.stack([*map(as_numpy, c)], 1).tolist() for c in (thin, curve))
        assert len(rows) <= max_points
        assert rows == [row for row in all_rows if row in rows]
        assert [rows[0], rows[-1]] == [all_rows[0], all_rows[-1]]
        assert abs(thin.auc() - curve.auc()) <= 2 / max_points


def test_thin_keeps_the_detail_at_low_fpr():
    curve = binary_roc(*draw(300_000))
    thin = curve.thin(400)
    for fpr in (1e-4, 1e-3, 1e-2):
        assert thin.at_fpr(fpr).tpr >= curve.at_fpr(0.8 * fpr).tpr
    assert thin.at_fpr(0).tpr == curve.at_fpr(0).tpr


@pytest.mark.parametrize("labels", [[0] * 9, [1] * 9, []])
def test_an_undefined_curve_gives_nan(labels):
    curve = BinaryROC()(torch.arange(len(labels)), labels)
    points = [curve.at_fpr(1), curve.at_tpr(0), curve.youden(), curve.min_cost(prevalence=0.1)]
    points += [curve.at_eer(), curve.at_threshold(3)]
    values = [curve.auc(), curve.auc(tpr_range=(0, 0.5)), curve.eer(), curve.thin(4).auc()]
    values.append(curve.min_dcf(prevalence=0.1))
    assert all(value.isnan() for value in [*values, *(v for point in points for v in point)])
    assert_same(curve.thin(4).thresholds[-1], curve.thresholds[-1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda curve: curve.at_fpr(5), r"max_fpr must be a number in \[0, 1\]"),
        (lambda curve: curve.at_tpr(math.nan), "min_tpr"),
        (lambda curve: curve.min_cost(prevalence=2), "prevalence"),
        (lambda curve: curve.min_cost(fp_cost=-1, prevalence=0.5), "fp_cost"),
        (lambda curve: curve.auc(fpr_range=(0.5, 0.5)), "low < high"),
        (lambda curve: curve.auc(tpr_range=(0, 0.5, 1)), "tpr_range must be a pair"),
        (lambda curve: curve.auc(fpr_range=(0, 1), tpr_range=(0, 1)), "not both"),
        (lambda curve: curve.at_fpr([0.1, 5]), r"max_fpr must be a number in \[0, 1\]"),
        (lambda curve: curve.at_tpr([[0.1]]), "flat sequence"),
        (lambda curve: curve.at_threshold([0, math.nan]), "threshold is NaN"),
        (lambda curve: curve.min_dcf(prevalence=0), r"prevalence must be a number in \(0, 1\)"),
        (lambda curve: curve.thin(1), "at least 2"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call(binary_roc([0, 1], [0, 1]))


def test_every_kind_of_result_comes_back_from_torch_load(tmp_path):
    scores, labels = draw(50)
    curve = binary_roc(scores, labels)
    results = [
        curve,
        curve.youden(),
        confusion_counts(scores, labels),
        auroc_interval(scores, labels),
        compare_auroc(scores, -scores, labels),
    ]
    torch.save(results, tmp_path / "results.pt")
    loaded = torch.load(tmp_path / "results.pt", weights_only=True)
    assert list(map(type, loaded)) == list(map(type, results))
    torch.testing.assert_close(loaded, results, rtol=0, atol=0)
