"""The default interval, groups, and the test of two cohorts."""

import functools
import math

import numpy as np
import pytest
import torch
from oracles import (
    FLOATS,
    as_numpy,
    assert_same,
    close,
    delong_std_error,
    draw,
    pair_credits,
    sklearn_auc,
)
from scipy.optimize import brentq
from scipy.special import expit, logit
from scipy.stats import norm, rankdata, t

from roc_metric import (
    BinaryAUROC,
    BinaryROC,
    auroc_interval,
    binary_auroc,
    bootstrap,
    compare_auroc,
    compare_independent,
)


def paired(scores, labels, **options):
    return compare_auroc(scores, -scores, labels, **options)


def obuchowski_std_error(credits, labels, groups):
    """The paper's S10, S01 and S11, from the table of all pairs."""
    labels, groups = as_numpy(labels), groups.cpu().numpy()
    of_rows, of_columns = groups[labels == 1], groups[labels == 0]
    ids, (m, n), auc = np.union1d(of_rows, of_columns), credits.shape, credits.mean()
    a = np.array([(credits[of_rows == i].mean(1) - auc).sum() for i in ids])
    b = np.array([(credits[:, of_columns == i].mean(0) - auc).sum() for i in ids])
    i1, i0, i = len(set(of_rows)), len(set(of_columns)), len(ids)
    s10, s01, s11 = i1 / (i1 - 1) / m * a @ a, i0 / (i0 - 1) / n * b @ b, i / (i - 1) * a @ b
    return math.sqrt(s10 / m + s01 / n + 2 * s11 / (m * n))


def newcombe(x, auc, positives, negatives, level=0.95):
    """This is 0 at the ends of his interval."""
    star = (positives + negatives) / 2 - 1
    variance = x * (1 - x) * (1 + star * (1 - x) / (2 - x) + star * x / (1 + x))
    return abs(auc - x) - norm.interval(level)[1] * math.sqrt(variance / (positives * negatives))


@pytest.mark.parametrize("kind", ["logits", "tied"])
@pytest.mark.parametrize("size", [12, 60, 300])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_default_is_a_logit_interval_that_leans_to_newcombes(kind, size, sign, device):
    scores, labels = draw(size, kind, device=device)
    scores = sign * (scores + (size > 12) * labels)
    credits = pair_credits(scores, labels)
    parts = [(v.var(ddof=1) / len(v), len(v) - 1) for v in (credits.mean(1), credits.mean(0))]
    auc, error = credits.mean(), delong_std_error(credits)
    dof = error**4 / sum(part**2 / count for part, count in parts)
    ends = expit(t.interval(0.9, dof, logit(auc), error / (auc * (1 - auc))))
    side = int(auc < 0.5)
    limit = brentq(lambda x: newcombe(x, auc, *credits.shape, 0.9), auc, side or 1e-9)
    reach = ends[side] + np.array([side - 1, side]) / min(credits.shape)
    ends[side] = np.clip(limit, *reach)
    close(torch.stack(auroc_interval(scores, labels, level=0.9)), [auc, *ends, error], 1e-10)


@pytest.mark.parametrize(("positives", "negatives"), [(2, 2), (10, 100), (5000, 5000)])
@pytest.mark.filterwarnings("ignore:There are only 4 groups")
def test_separated_classes_get_newcombes_interval(positives, negatives):
    labels = np.repeat([1, 0], [positives, negatives])
    low = brentq(lambda x: newcombe(x, 1, positives, negatives), 0.01, 1 - 1e-9)
    close(torch.stack(auroc_interval(labels, labels)), [1, low, 1, 0], 1e-10)
    close(torch.stack(auroc_interval(-labels, labels)), [0, 0, 1 - low, 0], 1e-10)
    thrice, groups = labels.repeat(3), np.arange(len(labels)).repeat(3)
    close(auroc_interval(thrice, thrice, groups=groups).low, low, 1e-10)
    constant = auroc_interval(0 * labels, labels)
    assert 0.5 - constant.low == pytest.approx(constant.high - 0.5)
    assert constant.low < 0.5


@pytest.mark.parametrize(
    ("positives", "negatives", "truth"),
    [(10, 100, 0.95), (10, 10, 0.9), (50, 50, 0.99), (10, 100, 0.99)],
)
def test_the_default_covers_with_few_samples(positives, negatives, truth):
    random, labels = np.random.default_rng(0), np.repeat([1, 0], [positives, negatives])
    noise = random.normal(size=(600, len(labels))) * (1 + labels)  # The positives spread widely.
    trials = noise + math.sqrt(5) * norm.ppf(truth) * labels
    intervals = [auroc_interval(scores, labels) for scores in trials]
    assert np.mean([low <= truth <= high for _, low, high, _ in intervals]) > 0.9


IDS = {
    "small": lambda group: group,
    "offset": lambda group: 3 * group - 2**62,
    "hashed": lambda group: group * -7046029254386353131,
}


@pytest.mark.usefixtures("tiny_blocks")
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    ("kind", "ids"), [("logits", "small"), ("tied", "hashed"), ("heavy tie", "offset")]
)
def test_the_clustered_variance_matches_the_pairwise_definition(kind, ids, dtype, device):
    a, labels = draw(300, kind, dtype, device=device)
    b = draw(300, seed=1, device=device)[0].round(decimals=1)
    groups = torch.from_numpy(np.random.default_rng(0).zipf(1.5, 300) % 40).to(device)
    labels = labels.masked_fill((groups == 3) | (b == 0), -1)
    groups, options = IDS[ids](groups), {"ignore_index": -1}

    credits = pair_credits(a, labels)
    interval = auroc_interval(a, labels, groups=groups, **options)
    close(interval.std_error, obuchowski_std_error(credits, labels, groups))
    assert_same(interval.auc, binary_auroc(a, labels, **options))

    metric = BinaryAUROC(**options)
    for rows in np.array_split(np.random.default_rng(0).permutation(300), 6):
        metric.update(a[rows], labels[rows], groups=groups[rows])
    assert_same(metric.confidence_interval(), interval)
    assert_same(metric.compute(), interval.auc)

    credits -= pair_credits(b, labels)
    error = obuchowski_std_error(credits, labels, groups)
    expected = [credits.mean(), *norm.interval(0.95, credits.mean(), error), credits.mean() / error]
    close(
        torch.stack(compare_auroc(a, b, labels, groups=groups, method="wald", **options)[:4]),
        expected,
    )


@pytest.mark.parametrize("function", [auroc_interval, paired])
@pytest.mark.parametrize("size", [30, 700_000])
def test_one_sample_a_group_is_delongs_method(function, size):
    scores, labels = draw(size)
    expected = as_numpy(torch.stack(function(scores, labels)))
    actual = torch.stack(function(scores, labels, groups=torch.randperm(size)))
    np.testing.assert_allclose(actual, expected, rtol=1e-12)


@pytest.mark.parametrize("shuffled", [False, True])
def test_one_huge_group_among_many_small_ones(shuffled):
    """The sum of its placements may not fit beside a count in 64 bits."""
    size = 2_200_000
    scores, labels = (column.numpy() for column in draw(size, "tied"))
    groups = np.maximum(np.arange(size) - 2_100_000, 0) // 3 * 10**12
    groups = np.random.default_rng(0).permutation(groups) if shuffled else groups
    ranks, (positive, negative) = rankdata(scores), (labels == 1, labels == 0)
    m, n = positive.sum(), negative.sum()
    shares = (
        (ranks[positive] - rankdata(scores[positive])) / n,
        1 - (ranks[negative] - rankdata(scores[negative])) / m,
    )
    index = np.unique(groups, return_inverse=True)[1]
    a, b = (
        np.bincount(index[own], share - share.mean(), index.max() + 1) / own.sum()
        for own, share in zip((positive, negative), shares, strict=True)
    )
    i1, i0, i = len(np.unique(index[positive])), len(np.unique(index[negative])), len(a)
    variance = i1 / (i1 - 1) * a @ a + i0 / (i0 - 1) * b @ b + 2 * i / (i - 1) * a @ b
    actual = auroc_interval(scores, labels, groups=groups).std_error.item()
    assert actual == pytest.approx(math.sqrt(variance), rel=1e-6)


@pytest.mark.usefixtures("tiny_blocks")
def test_threads_and_inference_mode_change_no_result(set_threads):
    scores, labels = draw(20_000)

    def results():
        options = {"groups": torch.arange(20_000) // 9}
        resampled = bootstrap(scores, labels, n_resamples=40, **options)
        tests = paired(scores, labels, **options), paired(scores, labels)
        return [auroc_interval(scores, labels, **options), *tests, resampled.tpr_at_fpr(0.1)]

    set_threads(1)
    expected = results()
    set_threads(3)
    with torch.inference_mode():
        assert_same(results(), expected)


def test_copies_of_a_sample_in_its_group_add_no_certainty():
    scores, labels = draw(80)
    copies = [column[:, None, None].expand(-1, 5, 10) for column in (scores, labels)]
    for groups in (torch.arange(80), [f"patient {i}" for i in range(80)]):
        close(torch.stack(auroc_interval(*copies, groups=groups)), auroc_interval(scores, labels))


@pytest.mark.parametrize("groups", [None, torch.arange(30)], ids=["alone", "with groups"])
def test_a_table_of_scores_is_not_pooled_unless_asked(groups):
    scores, labels = (column.view(30, 4) for column in draw(120))
    for call in (auroc_interval, bootstrap, functools.partial(compare_auroc, -scores)):
        with pytest.raises(ValueError, match=r"\(30, 4\).*task=.*preds\[:, None\]"):
            call(scores, labels, groups=groups)
    close(
        auroc_interval(scores[:, 1], labels[:, 1], groups=groups).auc,
        sklearn_auc(scores[:, 1], labels[:, 1]),
    )
    pooled = auroc_interval(scores[:, None], labels[:, None], groups=torch.arange(30))
    close(pooled.auc, sklearn_auc(scores.ravel(), labels.ravel()))


def test_with_groups_the_interval_and_the_test_hold_their_level():
    random, groups = np.random.default_rng(0), np.arange(40).repeat(10)
    labels, truth, covered, rejected = groups % 2, norm.cdf(1 / math.sqrt(2)), 0, 0
    for _ in range(500):
        a, b = labels + 0.8 * random.normal(size=(2, 40))[:, groups] + 0.6 * random.normal(size=400)
        _, low, high, _ = auroc_interval(a, labels, groups=groups)
        covered += bool(low <= truth <= high)
        rejected += bool(compare_auroc(a, b, labels, groups=groups).p_value < 0.05)
    assert covered / 500 == pytest.approx(0.95, abs=0.03)
    assert rejected / 500 == pytest.approx(0.05, abs=0.03)


@pytest.mark.parametrize("function", [auroc_interval, paired, bootstrap])
def test_maps_need_groups(function):
    maps = [column.reshape(10, 2, 3) for column in draw(60)]
    with pytest.raises(ValueError, match=r"Pass groups.*flatten"):
        function(*maps)
    function(*maps, groups=range(10))
    function(*(column.reshape(60, 1) for column in maps))


@pytest.mark.parametrize("method", ["confidence_interval", "bootstrap"])
def test_a_metric_remembers_that_it_saw_maps(method):
    scores, labels = draw(60)
    metric = BinaryROC()
    metric.update(scores.reshape(10, 6), labels.reshape(10, 6))
    metric.update(scores, labels)
    with pytest.raises(ValueError, match=r"Pass groups.*flatten"):
        getattr(metric, method)()
    metric.reset()
    metric.update(scores, labels)
    getattr(metric, method)()


@pytest.mark.parametrize("function", [auroc_interval, paired, bootstrap])
def test_too_few_groups_are_refused(function):
    scores, labels = draw(40)
    with pytest.raises(ValueError, match=r"at least two groups.* but got 1 and 1"):
        function(scores, labels, groups=[5] * 40)
    with pytest.raises(ValueError, match=r"at least two groups.* but got 1 and 2\d"):
        function(scores, labels, groups=torch.arange(40) * (1 - labels) - labels)


def test_two_cohorts_can_get_a_z_test(device):
    cohorts = draw(80, device=device), draw(200, "tied", device=device)
    a, b = (pair_credits(*cohort) for cohort in cohorts)
    difference, error = a.mean() - b.mean(), math.hypot(*map(delong_std_error, (a, b)))
    z = difference / error
    close(
        torch.stack(
            compare_independent(*(auroc_interval(*c) for c in cohorts), level=0.9, method="wald")
        ),
        [difference, *norm.interval(0.9, difference, error), z, 2 * norm.sf(abs(z))],
    )


def test_two_cohorts_intervals_are_combined_by_their_ends():
    a, b = (auroc_interval(*draw(size), level=0.8) for size in (25, 200))
    difference, low, high, _, p_value = compare_independent(a, b, level=0.8)
    close(low, difference - (a.auc - a.low).hypot(b.high - b.auc))
    close(high, difference + (a.high - a.auc).hypot(b.auc - b.low))
    touching = compare_independent(a, b, level=1 - p_value.item())
    close(min(abs(touching.low), abs(touching.high)), 0)


def test_a_tiny_separated_cohort_is_not_taken_as_certain():
    tiny, large = auroc_interval([0, 1, 2, 3], [0, 0, 1, 1]), auroc_interval(*draw(5000))
    assert compare_independent(tiny, large).p_value > 0.3


def test_bad_arguments():
    interval = auroc_interval(*draw(30))
    with pytest.raises(TypeError, match="b must be an AUROCInterval"):
        compare_independent(interval, interval.auc)
    with pytest.raises(ValueError, match="level"):
        compare_independent(interval, interval, level=1)
    with pytest.raises(ValueError, match="method must be 'logit' or 'wald'"):
        auroc_interval(*draw(30), method="exact")
    with pytest.raises(ValueError, match="method must be 'logit' or 'wald'"):
        BinaryAUROC().confidence_interval(method="exact")


def test_a_cohort_compares_with_published_figures():
    own = auroc_interval([1, 2, 3, 6, 4, 5, 7, 8], [0, 0, 0, 0, 1, 1, 1, 1])
    published = type(own)(auc=0.8, low=0.7, high=0.9, std_error=0.05)
    expected = (0.8 - 0.875) / math.hypot(0.1, 0.875 - own.low) * norm.ppf(0.975)
    assert compare_independent(published, own).z.item() == pytest.approx(expected)
