import io
import math
import sys

import numpy as np
import pytest
import torch
from matplotlib import pyplot
from oracles import as_numpy, assert_same, close, draw, draw_weights
from scipy.stats import beta, norm
from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve

from roc_metric import BinaryAUROC, BinaryAveragePrecision, BinaryROC, binary_roc, bootstrap
from roc_metric._stats import resampling

THRESHOLD = 0.6


def read_all(resampled):
    """Every kind of interval, as rows of (estimate, low, high, std_error)."""
    intervals = [
        resampled.auc(),
        resampled.auc(fpr_range=(0, 0.3), standardize=True),
        resampled.average_precision(),
        resampled.eer(),
        resampled.tpr_at_fpr(0.25),
        resampled.fpr_at_tpr(0.7),
        *resampled.at_threshold(THRESHOLD),
    ]
    return np.array([[value.item() for value in interval] for interval in intervals])


def plain_statistics(scores, labels, weights):
    """The same statistics of one set of samples, by sorting it."""
    order = np.argsort(-scores)
    last = np.append(np.diff(scores[order]) != 0, True)
    tp, fp = (np.append(0, (weights * (labels == k))[order].cumsum()[last]) for k in (1, 0))
    tpr, fpr = tp / tp[-1], fp / fp[-1]
    x = np.append(fpr[fpr < 0.3], 0.3)
    partial = np.trapezoid(np.append(tpr[: len(x) - 1], np.interp(0.3, fpr, tpr)), x)
    flagged = scores >= THRESHOLD
    return [
        np.trapezoid(tpr, fpr),
        (1 + (partial - 0.045) / 0.255) / 2,
        np.diff(tpr) @ (tp[1:] / (tp[1:] + fp[1:])),
        np.interp(1, fpr + tpr, fpr),
        tpr[fpr <= 0.25 + 1e-15].max(),
        fpr[tpr >= 0.7 - 1e-15].min(),
        *(
            np.average(values[among], weights=weights[among])
            for values, among in [
                (flagged, labels == 1),
                (flagged, labels == 0),
                (labels, flagged),
                (1 - labels, ~flagged),
            ]
        ),
    ]


def clustered(size, kind, count):
    """Scores that share an effect within each of `count` groups."""
    scores, labels = draw(size, kind, torch.float64)
    groups = np.random.default_rng(1).integers(count, size=size)
    effects = np.random.default_rng(2).normal(size=count).round(1 if kind == "logits" else 0)
    return scores.numpy() + 0.5 * effects[groups], labels.numpy(), groups


@pytest.mark.parametrize(
    ("kind", "weighted", "group_count"),
    [
        ("logits", False, 0),
        ("tied", False, 0),
        ("logits", True, 0),
        ("logits", False, 60),
        ("tied", True, 12),
    ],
)
def test_intervals_agree_with_a_plain_resampling_loop(kind, weighted, group_count):
    scores, labels, groups = clustered(900, kind, group_count or 5)
    random = np.random.default_rng(0)
    weights = random.exponential(size=900) if weighted else np.ones(900)
    members = [np.flatnonzero(groups == i) for i in range(group_count)]
    draws = []
    for _ in range(1500):
        if group_count:
            rows = [members[i] for i in random.integers(group_count, size=group_count)]
        else:
            rows = [
                random.choice(np.flatnonzero(labels == k), sum_)
                for k, sum_ in enumerate(np.bincount(labels))
            ]
        rows = np.concatenate(rows)
        draws.append(plain_statistics(scores[rows], labels[rows], weights[rows]))

    options = {"sample_weight": weights if weighted else None, "n_resamples": 4000, "level": 0.9}
    estimate, low, high, std_error = read_all(
        bootstrap(scores, labels, groups=groups if group_count else None, **options)
    ).T
    close(estimate, plain_statistics(scores, labels, weights))
    # With this many samples, unseen ones add little, but few groups widen the interval.
    assert (abs(std_error / np.std(draws, 0) - 1) <= 0.17).all()
    for ends, tail, outward in ((low, 0.05, -1), (high, 0.95, 1)):
        beyond = outward * (ends - np.quantile(draws, tail, 0)) / std_error
        assert (beyond > -0.3).all()
        assert (beyond < (0.6 + 16 / (group_count or math.inf))).all()


@pytest.mark.parametrize("kind", ["logits", "tied", "heavy tie"])
@pytest.mark.parametrize("weighted", [False, True])
def test_estimates_are_scikit_learns(kind, weighted, device):
    scores, labels = draw(300, kind, device=device)
    weights = draw_weights(300, device=device) if weighted else None
    resampled = bootstrap(scores, labels, sample_weight=weights, n_resamples=40)
    batch, options = (as_numpy(labels), as_numpy(scores)), {"sample_weight": as_numpy(weights)}
    close(resampled.auc().estimate, roc_auc_score(*batch, **options))
    close(resampled.average_precision().estimate, average_precision_score(*batch, **options))
    fpr, tpr, _ = roc_curve(*batch, **options, drop_intermediate=False)
    close(resampled.tpr_at_fpr([0.1, 0.6]).estimate, [tpr[fpr <= x].max() for x in (0.1, 0.6)])
    expected = binary_roc(scores, labels, sample_weight=weights).auc(tpr_range=(0.8, 1))
    close(resampled.auc(tpr_range=(0.8, 1)).estimate, expected.item())
    assert {value.device for value in resampled.eer()} == {device}


@pytest.mark.parametrize(("hits", "misses"), [(7, 3), (20, 0), (0, 20), (150, 50)])
@pytest.mark.parametrize("options", [{}, {"sample_weight": 0.01}])
def test_a_fixed_thresholds_rate_has_half_an_unseen_sample_on_either_side(hits, misses, options):
    scores, labels = np.repeat([[2, 0, 1], [1, 1, 0]], [hits, misses, 9], 1)
    options = {key: np.full(len(scores), value) for key, value in options.items()}
    tpr = bootstrap(scores, labels, n_resamples=50_000, **options).at_threshold(2).tpr
    low = beta.ppf(0.025, hits, misses + 0.5) if hits else 0
    high = beta.ppf(0.975, hits + 0.5, misses) if misses else 1
    close(torch.stack(tpr[1:3]), [low, high], 0.006)


@pytest.mark.parametrize("groups", [None, np.arange(110) // 5])
def test_few_widely_spread_positives_are_covered_to_the_curves_ends(groups):
    random, labels = np.random.default_rng(0), np.repeat([1, 0], [10, 100])
    shift, limits = math.sqrt(5) * norm.ppf(0.95), [0.005, 0.9]
    truth, covered = np.array([0.95, *norm.sf(norm.isf(limits), shift, 2)]), 0
    for seed in range(150):
        scores = random.normal(size=110) * (1 + labels) + shift * labels
        resampled = bootstrap(scores, labels, groups=groups, n_resamples=200, seed=seed)
        both = [torch.stack(resampled.auc())[:, None], torch.stack(resampled.tpr_at_fpr(limits))]
        _, low, high, _ = torch.cat(both, 1).numpy()
        covered += (low <= truth) & (truth <= high)
    assert (covered / 150 > 0.9).all()


@pytest.mark.parametrize("kind", ["plain", "weights", "groups"])
def test_a_baseline_gives_differences_with_the_spread_of_paired_resamples(kind):
    scores, labels, groups = clustered(600, "logits", 60)
    random = np.random.default_rng(0)
    baseline = (scores + random.normal(size=600)).round(1)
    weights = random.exponential(size=600) if kind == "weights" else np.ones(600)
    options = {"weights": {"sample_weight": weights}, "groups": {"groups": groups}}.get(kind, {})

    def difference(mass):
        return np.subtract(*(plain_statistics(s, labels, mass) for s in (scores, baseline)))

    def draw_mass():
        if kind == "groups":
            return random.exponential(size=60)[groups]
        times = random.exponential(size=600)
        return weights * times / (np.bincount(labels, times) / np.bincount(labels))[labels]

    found = read_all(bootstrap(scores, labels, baseline=baseline, **options))
    estimate, low, high, std_error = found.T
    close(estimate, difference(weights))
    assert (
        abs(std_error / np.std([difference(draw_mass()) for _ in range(800)], 0) - 1) < 0.15
    ).all()
    assert (abs((high - low) / (3.92 * std_error) - 1.1) < 0.2).all()
    order = random.permutation(600)
    options = {key: value[order] for key, value in options.items()}
    shuffled = bootstrap(scores[order], labels[order], baseline=baseline[order], **options)
    close(read_all(shuffled), found)


def test_two_flawless_models_may_still_differ():
    labels = np.tile([0, 1], 20)
    resampled = bootstrap(labels, labels, baseline=labels)
    estimate, low, high, _ = resampled.at_threshold(1).tpr
    assert low < -0.08 < estimate == 0 < 0.08 < high
    figure, ax = resampled.plot(label="new")
    assert len(ax.collections) == 2
    pyplot.close(figure)
    with pytest.raises(ValueError, match=r"shapes \(40,\) and \(39,\)"):
        bootstrap(labels, labels, baseline=labels[1:])


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("grouped", [False, True])
def test_only_the_seed_and_the_samples_matter(weighted, grouped, set_threads):
    scores, labels, groups = clustered(3000, "tied" if weighted else "logits", 50)
    weights = as_numpy(draw_weights(3000))

    def columns(rows):
        extra = {"groups": groups[rows] * 10**12} if grouped else {}
        return {"sample_weight": weights[rows] if weighted else None, **extra}

    def run(rows, seed=3):
        return bootstrap(scores[rows], labels[rows], seed=seed, n_resamples=400, **columns(rows))

    set_threads(1)
    expected = read_all(run(slice(None)))
    set_threads(3)
    order = np.random.default_rng(0).permutation(3000)
    np.testing.assert_array_equal(read_all(run(order)), expected)
    assert (read_all(run(order, seed=4))[:, 3] != expected[:, 3]).all()

    metric = BinaryROC()
    for rows in np.array_split(order, 7):
        metric.update(scores[rows], labels[rows], **columns(rows))
    np.testing.assert_array_equal(read_all(metric.bootstrap(n_resamples=400, seed=3)), expected)


@pytest.mark.parametrize("grouped", [False, True])
def test_a_sequence_gives_each_items_own_interval(grouped):
    scores, labels, groups = clustered(500, "logits", 40)
    resampled = bootstrap(scores, labels, groups=groups if grouped else None, n_resamples=100)
    for read in (
        resampled.tpr_at_fpr,
        resampled.fpr_at_tpr,
        lambda t: resampled.at_threshold(t).ppv,
    ):
        expected = torch.stack([torch.stack(read(x)) for x in (0.7, 0.2, 0.7)], 1)
        close(torch.stack(read([0.7, 0.2, 0.7])), expected)
        assert torch.stack(read([])).shape == (4, 0)


def test_ignored_and_weightless_samples_are_absent():
    scores, labels = draw(200)
    weights = draw_weights(200)
    labels[5::9] = -1
    kept = (weights > 0) & (labels >= 0)
    expected = bootstrap(scores[kept], labels[kept], sample_weight=weights[kept]).auc()
    assert_same(bootstrap(scores, labels, sample_weight=weights, ignore_index=-1).auc(), expected)


def test_two_groups_of_positives_leave_much_doubt():
    scores, labels = draw(60)
    groups = torch.where(labels == 1, torch.arange(60) % 2, 2 + torch.arange(60) % 8)
    _, low, high, _ = bootstrap(scores, labels, groups=groups).auc()
    assert high - low > 0.4


def test_where_nothing_is_flagged_the_precision_could_be_anything():
    tpr, _, ppv, _ = bootstrap(*draw(60)).at_threshold(math.inf)
    assert_same(torch.stack(ppv[:3]).tolist(), [math.nan, 0.0, 1.0])
    assert tpr.low == tpr.estimate == 0 < tpr.high


@pytest.mark.parametrize("labels", [[], [0, 0, 0], [1, 1, 1]])
@pytest.mark.parametrize("extra", [None, "groups", "sample_weight"])
def test_without_both_classes_everything_is_nan(labels, extra):
    batch = torch.arange(len(labels)), labels
    options = {extra: torch.arange(len(labels)) + 1} if extra else {}
    with pytest.raises(ValueError, match=r"No \w+ samples"):
        bootstrap(*batch, **options)
    with pytest.warns(UserWarning, match=r"No \w+ samples"):
        resampled = bootstrap(*batch, on_undefined="nan", **options)
    assert np.isnan(read_all(resampled)).all()
    figure, ax = resampled.plot(kind="log")
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["AUC undefined"]
    pyplot.close(figure)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_resamples": 39}, "needs at least 40 resamples"),
        ({"n_resamples": 1000, "level": 0.999}, "needs at least 2000 resamples"),
        ({"n_resamples": 10**9}, "at most 100000"),
        ({"level": 95}, "level must be"),
        ({"seed": -1}, "seed must be at least 0"),
        ({"groups": [7] * 20}, "at least two groups"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        bootstrap(*draw(20), **options)


def test_counts_that_a_metric_has_folded_are_still_single_samples(tiny_blocks):
    scores, labels = draw(2000, "tied")
    metric = BinaryAveragePrecision()
    metric.update(scores[:-3], labels[:-3])
    assert len(metric.metric_state["scores"][0]) < 50
    assert_same(metric.bootstrap().eer(), bootstrap(scores[:-3], labels[:-3]).eer())
    weights = torch.cat([torch.ones(1997), torch.full((3,), 2.5)])
    metric.update(scores[-3:], labels[-3:], weights[-3:])
    expected = bootstrap(scores, labels, sample_weight=weights, n_resamples=50).average_precision()
    assert_same(metric.bootstrap(n_resamples=50).average_precision(), expected)


def test_weights_that_a_metric_has_summed_are_refused_with_a_remedy(tiny_blocks):
    batch = *draw(2000, "tied"), draw_weights(2000)
    metric = BinaryAUROC()
    metric.update(*batch)
    with pytest.raises(ValueError, match=r"has summed the weights.*Pass groups"):
        metric.bootstrap()
    metric.reset()
    metric.update(*batch, groups=range(2000))
    close(metric.bootstrap(n_resamples=40).auc().estimate, metric.compute().item())


def test_intervals_come_back_from_torch_load(tmp_path):
    intervals = bootstrap(*draw(100)).at_threshold([0, 1])
    torch.save(intervals, tmp_path / "intervals.pt")
    loaded = torch.load(tmp_path / "intervals.pt", weights_only=True)
    assert_same(loaded.npv.low, intervals.npv.low)


def test_a_binned_metric_is_refused():
    metric = BinaryAUROC(thresholds=10)
    metric.update(*draw(20, "probabilities"))
    with pytest.raises(ValueError, match="Leave thresholds at None"):
        metric.bootstrap()


@pytest.mark.parametrize("terminal", [False, True])
def test_a_slow_run_shows_progress_only_on_a_terminal(terminal, monkeypatch):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    resampled = bootstrap(*draw(50), n_resamples=77)
    expected = resampled.auc()
    assert not stream.getvalue()
    monkeypatch.setattr(resampling, "QUIET_SECONDS", 0)
    assert_same(resampled.auc(), expected)
    assert ("/77" in stream.getvalue()) == terminal


@pytest.mark.parametrize("kind", ["roc", "log", "loglog", "det"])
def test_the_band_is_the_interval_of_tpr_at_each_fpr(kind):
    resampled = bootstrap(*draw(500), n_resamples=200, level=0.9)
    figure, ax = resampled.plot(kind=kind, label="model", color="red")
    (band,) = ax.collections
    x, y = band.get_paths()[0].vertices.T
    ends = np.unique(1 - y[x == 0.25] if kind == "det" else y[x == 0.25])
    close(torch.stack(resampled.tpr_at_fpr(0.25)[1:3]), ends)
    assert band.get_facecolor()[0, :3].tolist() == [1, 0, 0]
    estimate, low, high, _ = resampled.eer() if kind == "det" else resampled.auc()
    expected = f"model (AUC = {estimate:.3f})\n90% CI {low:.3f} to {high:.3f}"
    if kind == "det":
        estimate, low, high = (f"{100 * rate:.3g}%" for rate in (estimate, low, high))
        expected = f"model (EER = {estimate})\n90% CI {low} to {high}"
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [expected]
    pyplot.close(figure)
