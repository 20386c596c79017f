"""Names for classes and labels, strings as group ids, and several ignored labels."""

import io
import math
import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from oracles import (
    assert_same,
    close,
    draw,
    draw_columns,
    groups_by_hand,
    one_hot,
    sklearn_auc,
    sklearn_columns,
    state_bytes,
)
from processes import always_shard, run_ranks
from torchmetrics import MetricCollection
from torchmetrics.wrappers import Running

import roc_metric as rm

NAMES = ["owl", "cat", "émeu $1"]  # not in alphabetical order
SCORES, CLASSES = draw_columns("multiclass", 60, 3, "softmax")
STRINGS = [NAMES[i] for i in CLASSES]
EACH = sklearn_columns("auroc", SCORES, CLASSES)["none"]


@pytest.mark.parametrize(
    "form", [list, tuple, np.array, pd.Series, lambda s: pd.Series(s, dtype="category")]
)
def test_a_multiclass_target_may_hold_the_names(form, device):
    metric = rm.MulticlassAUROC(3, None, names=form(NAMES))
    metric.update(SCORES[:30].to(device), form(STRINGS[:30]))
    metric.update(SCORES[30:].to(device), CLASSES[30:])
    close(metric.compute(), EACH)
    assert list(metric.summary()) == ["auc", *(f"auc_{name}" for name in NAMES)]
    close(rm.auroc(SCORES, form(STRINGS), "multiclass", None, 3, average=None, names=NAMES), EACH)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a", "b"], "has 2. Check it against num_"),
        (["a", "b", "a"], "holds 'a' 2 times"),
        (["a", "b", 3], "holds 3"),
        ("abc", "got a str"),
        ({"a", "b", "c"}, "got a set"),
        ({"a": 2, "b": 1, "c": 0}, "got a dict"),
    ],
)
@pytest.mark.parametrize("cls", [rm.MulticlassROC, rm.MultilabelEER])
def test_bad_names_are_refused(cls, names, message):
    with pytest.raises((ValueError, TypeError), match=f"3 distinct strings.*{message}"):
        cls(3, names=names)


def test_a_string_that_is_no_name_is_refused_and_loses_nothing(device):
    metric = rm.MulticlassAUROC(3, None, names=NAMES)
    metric.update(SCORES.to(device), STRINGS)
    with pytest.raises(ValueError, match=r"'Owl', which is not among names\. Is it 'owl'"):
        metric.update(SCORES[:2].to(device), ["cat", "Owl"])
    with pytest.raises(ValueError, match="but also None"):
        metric.update(SCORES[:2].to(device), ["cat", None])
    close(metric.compute(), EACH)
    with pytest.raises(TypeError, match="names="):
        rm.multiclass_auroc(SCORES, STRINGS, 3)


@pytest.mark.parametrize("ignored", [("void", "cat", math.nan), ["void", 1, math.nan]])
def test_a_name_another_string_and_a_missing_label_can_be_ignored(ignored):
    metric = rm.MulticlassAUROC(3, None, ignore_index=ignored, names=NAMES)
    metric.update(SCORES[:30], ["void", None, *STRINGS[2:30]])
    metric.update(SCORES[30:], CLASSES[30:])
    metric.update(SCORES[:1], [None])
    kept = (CLASSES != 1) & (torch.arange(60) >= 2)
    close(metric.compute(), sklearn_columns("auroc", SCORES[kept], CLASSES[kept])["none"])


def test_a_warning_names_the_column():
    with pytest.warns(UserWarning, match="samples: 'cat'"):
        rm.multiclass_auroc(SCORES, CLASSES // 2 * 2, 3, names=NAMES)


def test_curves_keep_their_names():
    metric = rm.MulticlassROC(3, names=NAMES)
    metric.update(SCORES, STRINGS)
    torch.save(curves := metric.compute(), file := io.BytesIO())
    loaded = torch.load(io.BytesIO(file.getvalue()))
    for kept in (
        loaded,
        pickle.loads(pickle.dumps(curves)),
        curves.thin(99),
        metric.cpu()._computed,
    ):
        close(kept.column("cat").auc(), EACH[1])
    with pytest.raises(KeyError, match="No column is called 'dog'"):
        curves.column("dog")


def test_metrics_whose_names_differ_in_order_share_no_state():
    orders = {"a": NAMES, "b": NAMES[::-1]}
    metrics = MetricCollection({k: rm.MulticlassAUROC(3, names=v) for k, v in orders.items()})
    metrics.update(SCORES[:0], [])
    metrics.update(SCORES, STRINGS)
    close(metrics.compute()["b"], sklearn_columns("auroc", SCORES, 2 - CLASSES)["macro"])


def test_names_may_be_added_to_a_metric_that_was_saved_without():
    saved, metric = rm.MulticlassAUROC(3), rm.MulticlassAUROC(3, None, names=NAMES)
    saved.update(SCORES, CLASSES)
    saved.persistent(True)
    metric.load_state_dict(saved.state_dict())
    close(metric.compute(), EACH)


@pytest.mark.parametrize("form", [tuple, list, set, np.array, torch.tensor])
@pytest.mark.parametrize("dtype", [torch.int64, torch.float32])
def test_several_labels_can_be_ignored(form, dtype, device):
    scores, labels = draw(90, device=device)
    marked = labels.cpu().to(dtype)
    marked[:5], marked[5:10] = -1, 255
    result = rm.binary_auroc(scores, marked, ignore_index=form([255, -1]))
    close(result, sklearn_auc(scores[10:], labels[10:]))


def test_several_classes_can_be_ignored_in_every_average():
    scores, classes = draw_columns("multiclass", 100, 5, "softmax")
    kept = (classes != 0) & (classes != 3)
    hot = one_hot(classes[kept], 5)[:, [1, 2, 4]]
    expected = sklearn_columns("auroc", scores[kept][:, [1, 2, 4]], hot)
    for average in ("macro", "micro", "weighted"):
        result = rm.multiclass_auroc(scores, classes, 5, average, ignore_index=(0, 3, 255))
        close(result, expected[average])


def test_several_strings_can_be_ignored_beside_a_positive_one():
    labels = ["no", "yes", "unsure", "n/a", None]
    ignored = "unsure", "n/a", math.nan
    assert rm.binary_auroc([1, 2, 3, 4, 5], labels, ignore_index=ignored, pos_label="yes") == 1
    with pytest.raises(ValueError, match="both 'yes'"):
        rm.BinaryROC(ignore_index=("yes", "n/a"), pos_label="yes")
    with pytest.raises(TypeError, match="must be an integer, but got 'n/a'"):
        rm.MultilabelROC(2, ignore_index=(-1, "n/a"), names=["n/a", "b"])


def test_the_same_ignored_labels_make_the_same_options():
    for a, b in (((255, -1), [-1, 255, -1.0]), ((7,), 7), ((), None)):
        metric, other = rm.BinaryAUROC(ignore_index=a), rm.BinaryAUROC(ignore_index=b)
        other.update([1, 2], [0, 1])
        metric.merge_state(other)
        assert metric.compute() == 1


DATA, CODES = draw(300), torch.arange(300) * 7 % 300 // 20
SITES = [f'site {code:02}\0"é' for code in CODES.tolist()]


def assert_report(report, rows=slice(None)):
    assert report.groups == sorted(set(SITES[rows]))
    expected = groups_by_hand(DATA[0][rows], DATA[1][rows], CODES[rows])["none"][1:]
    close(torch.stack([field.cpu().double() for field in report[1:]]), expected)


def batches(size, device="cpu"):
    for rows in (slice(start, start + size) for start in range(0, 300, size)):
        yield DATA[0][rows].to(device), DATA[1][rows], SITES[rows]


def test_string_ids_come_back_through_calls_copies_and_checkpoints(device):
    assert_report(rm.grouped_auroc(*DATA, SITES, None))
    metrics = MetricCollection({"mean": rm.GroupedAUROC(), "each": rm.GroupedAUROC(None)})
    first, *rest = batches(10, device)
    metrics["each"].update(*first)
    metrics.reset()
    for batch in (first, *rest):
        metrics.update(*batch)
    metric = metrics["each"]
    metric.persistent(True)
    torch.save(metric.state_dict(), file := io.BytesIO())
    loaded, merged, called = (rm.GroupedAUROC(None) for _ in range(3))
    loaded.load_state_dict(torch.load(io.BytesIO(file.getvalue())))
    merged.merge_state(metric)
    assert_report(called(*first), slice(10))
    for batch in rest:
        called(*batch)
    for other in (metric, loaded, merged, called, pickle.loads(pickle.dumps(metric))):
        assert_report(other.compute())


def test_a_running_window_has_the_names_of_its_batches():
    metric = Running(rm.GroupedAUROC(None), window=2)
    for batch in batches(10):
        metric.update(*batch)
    assert metric.compute().groups == sorted(set(SITES[-20:]))


def test_each_string_is_kept_once():
    named, numbered = rm.GroupedAUROC(), rm.GroupedAUROC()
    for batch in batches(2):
        named.update(*batch)
        numbered.update(*batch[:2], [0, 0])
    assert 0 < state_bytes(named) - state_bytes(numbered) < 15 * 30


def test_strings_beside_integers_give_only_averages():
    metric = rm.GroupedAUROC(None)
    metric.update([1, 2], [0, 1], ["a", "a"])
    metric.update([1, 2], [1, 0], [7, 7])
    with pytest.raises(ValueError, match="only some are known as strings"):
        metric.compute()
    assert metric.summary()["auc"] == 0.5


def _on_ranks(rank, world):
    for _ in range(2):
        metric = rm.GroupedAUROC(None)
        if own := (CODES % 2).eq(rank).nonzero()[:, 0].tolist():  # The last rank has none.
            metric.update(DATA[0][own], DATA[1][own], [SITES[i] for i in own])
        assert_report(metric.compute())
        with metric.sync_context():
            assert_report(metric.compute())
        always_shard()
    metric = rm.MulticlassAUROC(3, None, names=NAMES)
    metric.update(SCORES[rank::world], STRINGS[rank::world])
    assert_same(metric.compute(), rm.multiclass_auroc(SCORES, CLASSES, 3, None))
    with pytest.raises(ValueError, match="options or calls differ"):
        rm.MulticlassAUROC(3, names=NAMES[:: -1 if rank else 1]).compute()


def test_ranks_pool_their_strings_and_must_agree_on_names():
    run_ranks(_on_ranks, 3)
