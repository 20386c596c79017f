import numpy as np
import pytest
import torch
from oracles import FLOATS, KINDS, assert_same, close, draw, draw_weights, groups_by_hand

from roc_metric import GroupedAUROC, grouped_auroc
from roc_metric._kernel.groups import MAX_SPAN


def draw_groups(size, count, spread=1, device="cpu"):
    """Ids of both signs, of which the first has a third of the samples."""
    random = np.random.default_rng(size)
    ids = np.where(random.random(size) < 1 / 3, 0, random.integers(count, size=size))
    ids[:2] = 0
    return torch.from_numpy((ids - count // 2) * spread).to(device)


def assert_groups(scores, labels, groups, weights=None, ranked=None, **options):
    wanted = groups_by_hand(scores if ranked is None else ranked, labels, groups, weights)
    for average, expected in wanted.items():
        actual = grouped_auroc(scores, labels, groups, average, sample_weight=weights, **options)
        if average == "none":
            assert actual.groups.tolist() == expected[0].tolist()
            assert actual.positives.is_floating_point() == (weights is not None)
            actual, expected = torch.stack([c.double() for c in actual[1:]]), expected[1:]
        close(actual, expected, 1e-12 if weights is None else 1e-10)


def test_worked_example():
    scores = [2, 1, 4, 3, 2, 1, 0, 5, 1, 2, 7, 7]
    labels = [1, 0, 0, 0, 1, 1, 0, 0, 0, 0, 0, 1]
    groups = [0] * 2 + [1] * 6 + [2] * 2 + [3] * 2
    close(grouped_auroc(scores, labels, groups, None).auc, [1, 0.25, np.nan, 0.5])
    close(grouped_auroc(scores, labels, groups), 1.75 / 3)
    close(grouped_auroc(scores, labels, groups, "weighted"), 0.45)


@pytest.mark.usefixtures("tiny_blocks")
@pytest.mark.parametrize("kind", KINDS)
def test_matches_the_pairs_around_every_block_cut(kind, device, set_threads):
    for i, (size, count) in enumerate([(2, 1), (16, 3), (17, 9), (65, 2), (450, 60)], len(kind)):
        set_threads(1 + i % 3)
        scores, labels = draw(size, kind, FLOATS[i % 4], device=device)
        labels[5::7] = -1
        groups = draw_groups(size, count, [1, 2**57 + 1, 1000][i % 3], device)
        assert_groups(scores, labels, groups, ignore_index=-1)
        assert_groups(scores, labels, groups, draw_weights(size, device=device), ignore_index=-1)


@pytest.mark.parametrize("span", range(MAX_SPAN - 1, MAX_SPAN + 3))
def test_ids_that_only_just_fit_in_a_key_or_do_not(span, device, tiny_blocks):
    scores, labels = draw(400, device=device)
    groups = torch.arange(400, device=device) // 200 * span - 7
    assert_groups(scores, labels, groups)
    metric = GroupedAUROC(None)
    for rows in torch.arange(400).chunk(7):
        metric.update(scores[rows], labels[rows], groups[rows])
    assert_same(metric.compute(), grouped_auroc(scores, labels, groups, None))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_hashed_ids_over_several_real_blocks(dtype):
    scores, labels = (t.view(-1, 4) for t in draw(600_000, "logits", dtype))
    labels[:] = torch.tensor([0, 1, 0, 0])
    # Neighbouring ids differ only in the bits that the sort gives up at first.
    ids = torch.randint(-(2**62), 2**62, (75_000, 1), generator=torch.Generator().manual_seed(0))
    ids = (ids + torch.tensor([1000, 0])).ravel()
    result = grouped_auroc(scores, labels, ids, None)
    expected = (scores[:, 1:2] > scores[:, [0, 2, 3]]).double().mean(1)
    assert_same(result.groups, ids.sort().values)
    close(result.auc, expected[ids.argsort()])

    order, metric = (
        torch.from_numpy(np.random.default_rng(0).permutation(600_000)),
        GroupedAUROC(None),
    )
    columns = scores.ravel(), labels.ravel(), ids.repeat_interleave(4)
    for rows in order.chunk(5):
        metric.update(*(column[rows] for column in columns))
    assert_same(metric.compute(), result)


def test_a_light_group_keeps_its_digits_beside_a_heavy_one(device):
    scores, labels = draw(60, device=device)
    groups = torch.arange(60, device=device) % 3
    scale = torch.tensor([1e30, 1e-30, 1.0], device=device)[groups]
    weights = draw_weights(60, device=device).double()
    actual = grouped_auroc(scores, labels, groups, None, sample_weight=weights * scale).auc
    close(actual, groups_by_hand(scores, labels, groups, weights)["none"][1], 1e-10)


def test_thresholds_tie_the_scores_between_them(device):
    scores, labels = draw(80, "probabilities", device=device)
    ranked = torch.bucketize(scores.cpu(), torch.linspace(0, 1, 5), right=True)
    assert_groups(scores, labels, draw_groups(80, 4, device=device), None, ranked, thresholds=5)


@pytest.mark.parametrize("form", [list, np.array, lambda names: np.array(names, object)])
def test_strings_serve_as_ids(form):
    scores, labels = draw(90)
    groups = draw_groups(90, 5)
    names, metric = [f"user {i}" for i in groups.tolist()], GroupedAUROC("weighted")
    for rows in (slice(0, 40), slice(40, None)):
        metric.update(scores[rows], labels[rows], form(names[rows]))
    assert_same(metric.compute(), grouped_auroc(scores, labels, groups, "weighted"))
    assert grouped_auroc(scores, labels, form(names), "none").groups == sorted(set(names))


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ([0.5, 1], "whole numbers"),
        (torch.tensor([2.0**24, 0]), "tells apart"),
        ([1, 2, 3], "groups has shape"),
        (np.array(["a", None], object), "Give every sample a group"),
        (None, "group id"),
    ],
)
def test_bad_groups_are_named_and_lose_nothing(groups, message, device):
    metric = GroupedAUROC().to(device)
    metric.update([0.1, 0.9], [0, 1], [4.0, 4.0])

    def add_and_compute():
        metric.update([0.9, 0.1], [0, 1], groups)
        metric.compute()

    with pytest.raises((TypeError, ValueError), match=message):
        add_and_compute()
    assert metric.compute() == 1


@pytest.mark.parametrize("rows", [0, 2])
def test_without_a_group_of_both_classes_it_is_undefined(rows, device):
    batch = [torch.arange(rows, device=device)] * 3
    with pytest.raises(ValueError, match="No group has both"):
        grouped_auroc(*batch)
    assert grouped_auroc(*batch, None).auc.isnan().sum() == rows
