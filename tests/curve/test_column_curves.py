import numpy as np
import oracles
import pytest
import torch
from curve_oracles import draw_columns, pr_curves, rates_at, roc_curves
from oracles import as_numpy, assert_same, close, sklearn_auc
from sklearn.metrics import average_precision_score, roc_curve
from torch.utils._pytree import tree_leaves

import roc_metric
from roc_metric import multilabel_roc

pytestmark = pytest.mark.filterwarnings("ignore:No positive samples")

SCORES, LABELS = draw_columns(120, 5, absent=[0, 3])
DEFINED = [1, 2, 4]
GRID = np.linspace(-2, 6, 33).tolist()


def test_a_column_is_a_curve(device):
    roc, pr = roc_curves(SCORES, LABELS, device=device), pr_curves(SCORES, LABELS, device=device)
    close(roc.column(-1).auc(), sklearn_auc(SCORES[4], LABELS[4]))
    close(pr.column(1).average_precision(), average_precision_score(LABELS[1], SCORES[1]))
    assert roc.column(0).auc().isnan()
    assert pr.column(3).average_precision().isnan()
    with pytest.raises(IndexError, match="5 columns, so there is no column 5"):
        roc.column(5)


@pytest.mark.parametrize("grid", [None, GRID])
def test_macro_is_the_mean_of_the_defined_columns_at_each_threshold(grid, device):
    def mean_rates(thresholds):
        return np.mean([rates_at(SCORES[i], LABELS[i], thresholds) for i in DEFINED], 0)

    roc = roc_curves(SCORES, LABELS, grid, device).macro(by="threshold")
    close(torch.stack(roc[:2]), mean_rates(roc.thresholds)[:2])
    pr = pr_curves(SCORES, LABELS, grid, device).macro()
    _, recall, precision = mean_rates(pr.thresholds)
    close(torch.stack(pr[:2]), [[*precision, 1], [*recall, 0]])
    expected = SCORES[DEFINED].unique().tolist() if grid is None else grid
    assert pr.thresholds.tolist() == expected
    assert roc.thresholds.tolist()[::-1][: len(expected)] == expected
    if grid is None:
        assert [roc.fpr[-1].item(), roc.tpr[-1].item(), pr.recall[0].item()] == [1, 1, 1]


@pytest.mark.parametrize("grid", [None, GRID[9:20]])
@pytest.mark.parametrize("decimals", [0, 2])
def test_the_macro_roc_is_the_mean_tpr_at_each_fpr_and_has_the_macro_area(decimals, grid, device):
    scores = SCORES.round(decimals=decimals) + torch.arange(5)[:, None] / 2
    curves = roc_curves(scores, LABELS, grid, device)
    macro = curves.macro()
    if grid:
        scores = torch.bucketize(scores, torch.tensor(grid), right=True)
    close(macro.auc(), np.mean([sklearn_auc(scores[i], LABELS[i]) for i in DEFINED]))
    fpr = np.random.default_rng(0).random(200)
    each = [np.interp(fpr, *roc_curve(LABELS[i], scores[i])[:2]) for i in DEFINED]
    close(
        np.interp(fpr, as_numpy(macro.fpr), as_numpy(macro.tpr)),
        np.mean(each, 0),
        1e-6 if device.type == "mps" else 1e-12,
    )
    assert [rates[end].item() for end in (0, -1) for rates in macro[:2]] == [0, 0, 1, 1]
    assert (macro.tpr.diff() >= 0).all()
    assert macro.thresholds.isnan().all()
    assert macro.at_threshold(0.5).tpr.isnan()


@pytest.mark.parametrize("weight", [1e-6, 1e-9, 1e-30])
def test_a_steep_ramp_leaves_the_macro_area_exact(weight):
    scores, labels = SCORES[DEFINED].T.round(), LABELS[DEFINED].T
    weights = torch.where((scores > 1) & (labels == 0), weight, 1.0)
    areas = [sklearn_auc(*(t[:, i] for t in (scores, labels, weights))) for i in range(3)]
    close(multilabel_roc(scores, labels, 3, sample_weight=weights).macro().auc(), np.mean(areas))


@pytest.mark.parametrize("grid", [None, GRID])
def test_macro_of_undefined_columns_is_undefined(grid):
    assert roc_curves(SCORES, 0 * LABELS, grid).macro().auc().isnan()
    assert pr_curves(SCORES, 0 * LABELS, grid).macro().average_precision().isnan()


@pytest.mark.parametrize("grid", [None, GRID])
@pytest.mark.parametrize("build", [roc_curves, pr_curves])
def test_thin_keeps_the_layout_and_real_points(build, grid, device):
    curves = build(SCORES, LABELS, grid, device)
    thin = curves.thin(12)
    assert [isinstance(field, list) for field in thin] == [grid is None] * 3
    assert all(len(column) <= 12 for column in thin[0])
    for i in DEFINED:
        *rates, thresholds = thin.column(i)
        expected = curves.column(i).at_threshold(thresholds)[1:]
        close(torch.stack(rates)[:, : len(thresholds)], as_numpy(torch.stack(expected)))


def test_they_come_back_from_torch_load(tmp_path):
    pr = pr_curves(SCORES, LABELS)
    results = [roc_curves(SCORES, LABELS, GRID), pr, pr.column(1), pr.column(1).max_f1()]
    torch.save(results, tmp_path / "results.pt")
    loaded = torch.load(tmp_path / "results.pt", weights_only=True)
    assert list(map(type, loaded)) == list(map(type, results))
    assert_same(loaded, results)


@pytest.mark.parametrize("thresholds", [None, 9])
def test_each_columns_areas_and_points_are_those_of_its_own_curve(thresholds, device):
    scores, labels = oracles.draw_columns("multilabel", 40, 3, "probabilities", device=device)
    calls = {
        "roc": {
            "auc": (),
            "log_auc": ((0.1, 0.5),),
            "eer": (),
            "at_fpr": ([0.1, 0.3],),
            "at_tpr": (0.8,),
            "youden": (),
        },
        "precision_recall_curve": {
            "average_precision": (),
            "at_recall": (0.8,),
            "at_precision": ([0.4, 0.99],),
            "max_f1": (),
        },
    }
    for kind, methods in calls.items():
        curves = getattr(roc_metric, f"multilabel_{kind}")(scores, labels, 3, thresholds)
        own = getattr(roc_metric, f"binary_{kind}")(scores[:, 2], labels[:, 2], thresholds)
        for method, args in methods.items():
            result, expected = getattr(curves, method)(*args), getattr(own, method)(*args)
            assert type(result) is type(expected)
            for field, wanted in zip(tree_leaves(result), tree_leaves(expected), strict=True):
                assert len(field) == 3
                close(field[2], as_numpy(wanted))


def test_the_options_of_an_area_reach_each_column():
    scores, labels = oracles.draw_columns("multilabel", 40, 2)
    areas = roc_metric.multilabel_roc(scores, labels, 2).auc(fpr_range=(0, 0.3), standardize=True)
    close(areas, [sklearn_auc(scores[:, k], labels[:, k], max_fpr=0.3) for k in (0, 1)])
