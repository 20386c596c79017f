import math
from fractions import Fraction

import numpy as np
import pytest
import torch
from curve_oracles import pr_curve
from oracles import as_numpy, close, draw
from sklearn.metrics import average_precision_score

from roc_metric import PRCurve


def cases(device):
    """Curves beside their exact points (threshold, precision, recall)."""
    for seed in range(20):
        scores, labels = draw(5 + seed, ["tied", "logits", "heavy tie", "constant"][seed % 4])
        if seed in (5, 9):
            scores = scores + labels * (100 if seed == 5 else -100)
        grid = [-0.5, 0.25, 0.26, 1.0, 200.0] if seed % 3 == 2 else None
        curve = pr_curve(scores, labels, grid, device)
        points = []
        for t in curve.thresholds.tolist():
            flagged = labels[scores >= t].tolist()
            precision = Fraction(sum(flagged), len(flagged)) if flagged else 1
            points.append((t, precision, Fraction(sum(flagged), int(labels.sum()))))
        yield curve, points


def assert_best(actual, candidates, key):
    candidates = [point for point in candidates if point[2] > 0]
    if not candidates:
        assert all(value.isnan() for value in actual)
        return
    best = max(candidates, key=lambda point: (*key(*point[1:]), point[0]))
    close(torch.stack([value.cpu().double() for value in actual]), list(map(float, best)), 1e-7)


def test_points_match_a_search_over_all_of_them(device):
    limits = [Fraction(k, 10) for k in range(11)]
    rounded = [1 - float(1 - limit) for limit in limits]
    for curve, points in cases(device):
        by_recall, by_precision = curve.at_recall(rounded), curve.at_precision(rounded)
        for i, x in enumerate(limits):
            allowed = [point for point in points if point[2] >= x]
            assert_best([field[i] for field in by_recall], allowed, lambda p, r: (p, r))
            allowed = [point for point in points if point[1] >= x]
            assert_best([field[i] for field in by_precision], allowed, lambda p, r: (r, p))
        assert_best(curve.at_recall(1), [p for p in points if p[2] == 1], lambda p, r: (p, r))
        assert_best(curve.max_f1(), points, lambda p, r: (p * r / (p + r),))


def test_at_threshold_gives_what_the_comparison_gives(device):
    scores, labels = draw(200, "tied")
    curve = pr_curve(scores, labels, device=device)
    for t in (-math.inf, -0.5, 0, 1, 1.5):
        point, flagged = curve.at_threshold(t), labels[scores >= t].double()
        close(torch.stack(point[1:]), [flagged.mean(), flagged.sum() / labels.sum()])
        close(point.f1, 2 * flagged.sum() / (len(flagged) + labels.sum()).item())
    assert [value.item() for value in curve.at_threshold(99)] == [math.inf, 1, 0]


@pytest.mark.parametrize("kind", ["logits", "tied", "constant"])
def test_average_precision_is_scikit_learns(kind, device):
    scores, labels = draw(500, kind)
    expected = average_precision_score(labels, scores)
    close(pr_curve(scores, labels, device=device).average_precision(), expected)


def test_a_binned_average_precision_sums_its_own_points():
    curve = pr_curve(torch.arange(4.0), torch.tensor([1, 1, 0, 1]), grid=[0.5, 2.5, 9])
    close(curve.average_precision(), (1 + 2 / 3) / 3)


@pytest.mark.parametrize("max_points", [2, 3, 9, 400])
def test_thin_keeps_real_points_and_both_ends(max_points, device):
    curve = pr_curve(*draw(5000), device=device)
    thin = curve.thin(max_points)
    assert len(thin.thresholds) + 1 == len(thin.recall) <= max_points
    index = [*np.searchsorted(as_numpy(curve.thresholds), as_numpy(thin.thresholds)), -1]
    assert index[0] == 0
    close(torch.stack(thin[:2]), as_numpy(torch.stack(curve[:2]))[:, index])
    assert abs(thin.average_precision() - curve.average_precision()) <= 2 / max_points


@pytest.mark.parametrize("size", [0, 9])
def test_an_undefined_curve_gives_nan(size):
    nan = torch.full((size + 1,), math.nan)
    curve = PRCurve(torch.eye(size + 1)[-1], nan, torch.arange(size).float())
    points = [curve.at_recall(0), curve.at_precision(0), curve.max_f1(), curve.at_threshold(1)]
    values = [curve.average_precision(), curve.thin(4).average_precision()]
    assert all(value.isnan() for value in [*values, *(v for point in points for v in point)])
