"""Multiclass and multilabel results."""

import functools
import inspect
import math
import tracemalloc

import numpy as np
import pytest
import torch
from oracles import (
    FLOATS,
    KINDS,
    as_numpy,
    assert_curve,
    assert_pr_curve,
    assert_same,
    close,
    draw_columns,
    draw_weights,
    one_hot,
    sklearn_columns,
    state_bytes,
)
from scipy.special import log_softmax
from sklearn.metrics import roc_auc_score
from torchmetrics import classification as their_classes
from torchmetrics.functional import classification as theirs

import roc_metric
from roc_metric import (
    MulticlassAUROC,
    MultilabelAUROC,
    multiclass_auroc,
    multiclass_roc,
    multilabel_auroc,
)
from roc_metric._backend import arrays

TASKS = ["multiclass", "multilabel"]
NAMES = ["auroc", "average_precision"]
some_are_undefined = pytest.mark.filterwarnings("ignore:.* of .* have no positive")


def call(task, name, scores, labels, **options):
    """Multiclass scores are ranked as they are, unless the options say otherwise."""
    options = {"softmax": False} | options if task == "multiclass" else options
    return getattr(roc_metric, f"{task}_{name}")(scores, labels, scores.shape[1], **options)


def assert_values(task, scores, labels, weights=None, ranked=None, **options):
    for name in NAMES:
        wanted = sklearn_columns(name, scores if ranked is None else ranked, labels, weights)
        for average, expected in wanted.items():
            actual = call(
                task, name, scores, labels, average=average, sample_weight=weights, **options
            )
            assert actual.device == scores.device
            close(actual, expected, 1e-12 if weights is None else 1e-10)


@some_are_undefined
@pytest.mark.usefixtures("tiny_blocks")
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("task", TASKS)
def test_values_match_sklearn_around_every_block_cut(task, kind, device, set_threads):
    shapes = [(5, 7), (8, 2), (16, 3), (17, 2), (65, 3)]
    for i, (rows, columns) in enumerate(shapes, len(kind)):
        set_threads(1 + i % 3)
        scores, labels = draw_columns(task, rows, columns, kind, FLOATS[i % 4], device=device)
        weights = draw_weights(labels.numel(), device=device).view(labels.shape) if i % 2 else None
        if i % 3 == 0:
            labels.view(-1)[-3::2] = -1
        assert_values(task, scores, labels, weights, ignore_index=-1)


@pytest.mark.parametrize(("rows", "columns"), [(140_000, 4), (9000, 70)])
@pytest.mark.parametrize("task", TASKS)
def test_values_match_sklearn_at_the_real_block_size(task, rows, columns):
    scores, labels = draw_columns(task, rows, columns)
    ranked = log_softmax(as_numpy(scores), 1) if task == "multiclass" else as_numpy(scores)
    actual = getattr(roc_metric, f"{task}_auroc")(scores, labels, columns, None)
    close(actual, roc_auc_score(one_hot(labels, columns), ranked, average=None))


@pytest.mark.usefixtures("tiny_blocks")
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("task", TASKS)
def test_many_16_bit_scores_have_every_average(task, dtype):
    assert_values(task, *draw_columns(task, 100, 3, dtype=dtype))


def test_nan_in_rows_that_an_accelerator_ignored_changes_no_softmax_on_the_host(accelerator):
    scores = torch.tensor([[0.0, 800], [0, 900], [1, 1], [1, 1.5], [math.nan, 0]])
    metric = MulticlassAUROC(2, None, ignore_index=-1, compute_on_cpu=True)
    metric.update(scores.to(accelerator), [0, 1, 0, 1, -1])
    assert metric.compute().tolist() == [0.75, 0.75]


@pytest.mark.parametrize("task", TASKS)
def test_an_empty_batch_of_weighted_maps_adds_nothing(task):
    scores = torch.zeros(0, 3, 4, 4)
    labels = scores if task == "multilabel" else scores[:, 0]
    metric = roc_metric.AUROC(task, num_classes=3, num_labels=3)
    metric.update(scores, labels, torch.ones_like(labels))
    assert not state_bytes(metric)


def test_weights_whose_sum_overflows_are_refused(device):
    if device.type == "mps":
        pytest.skip("MPS has no float64")
    scores, labels = torch.eye(2, device=device).repeat(2, 1), torch.tensor([0, 0, 1, 1])
    weights = torch.full((4,), 6e307, dtype=torch.float64)  # Each class's own sum fits.
    with pytest.raises(ValueError, match="overflows"):
        call("multiclass", "average_precision", scores, labels, sample_weight=weights)
    with pytest.raises(ValueError, match="overflows"):
        multiclass_auroc(scores, labels, 2, multi_class="ovo", sample_weight=2 * weights)


@some_are_undefined
def test_twenty_thousand_columns():
    scores, labels = draw_columns("multiclass", 40, 20_000, "softmax")
    areas = multiclass_auroc(scores, labels, 20_000, None)
    assert areas[40:].isnan().all()
    close(areas[:40], sklearn_columns("auroc", scores[:, :40], labels)["none"])


@pytest.mark.usefixtures("tiny_blocks")
@pytest.mark.parametrize("kind", ["logits", "tied", "negative"])
@pytest.mark.parametrize("task", TASKS)
def test_curves_match_sklearn(task, kind, device):
    for i, (rows, columns) in enumerate([(8, 4), (16, 2), (70, 3)], len(kind)):
        scores, labels = draw_columns(task, rows, columns, kind, FLOATS[i % 4], device=device)
        weights = draw_weights(rows, device=device) + 0.5 if i % 2 else None
        hot = one_hot(labels, columns)
        for name, check in (("roc", assert_curve), ("precision_recall_curve", assert_pr_curve)):
            curves = call(task, name, scores, labels, sample_weight=weights)
            for k in range(columns):
                check(curves.column(k), scores[:, k], hot[:, k], weights)
                binary = getattr(roc_metric, f"binary_{name}")
                assert_same(curves[2][k], binary(scores[:, k], hot[:, k]).thresholds)
            if task == "multiclass":
                pooled = call(task, name, scores, labels, sample_weight=weights, average="micro")
                mass = None if weights is None else weights.repeat_interleave(columns)
                check(pooled, scores.ravel(), hot.ravel(), mass)
                macro = call(task, name, scores, labels, sample_weight=weights, average="macro")
                assert_same(macro, curves.macro())


@some_are_undefined
@pytest.mark.filterwarnings("ignore:No positive samples")
@pytest.mark.parametrize("name", ["roc", "precision_recall_curve"])
def test_the_curve_of_a_wholly_ignored_label_is_the_empty_one(name, device):
    scores, labels = draw_columns("multilabel", 9, 3, device=device)
    for ignored in range(3):
        masked = labels.index_fill(1, torch.tensor([ignored], device=device), -1)
        curves = call("multilabel", name, scores, masked, ignore_index=-1)
        binary = getattr(roc_metric, f"binary_{name}")
        for k in range(3):
            alone = binary(scores[:, k], masked[:, k], ignore_index=-1, on_undefined="nan")
            assert_same(tuple(curves.column(k)), tuple(alone))


@pytest.mark.parametrize("name", [*NAMES, "roc", "precision_recall_curve"])
@pytest.mark.parametrize(
    ("task", "kind"),
    [("multiclass", "softmax"), ("multiclass", "logits"), ("multilabel", "probabilities")],
)
def test_binned_results_match_torchmetrics(task, kind, name, device):
    scores, labels = draw_columns(task, 300, 4, kind)
    expected = getattr(theirs, f"{task}_{name}")(scores, labels, 4, thresholds=21)
    actual = getattr(roc_metric, f"{task}_{name}")(scores.to(device), labels, 4, thresholds=21)
    for a, b in zip(actual, expected, strict=True) if name not in NAMES else [(actual, expected)]:
        if name == "precision_recall_curve":  # torchmetrics has 0 or NaN for an empty prediction.
            b = b.where((b > 0) | (a.cpu() != 1), 1)
        close(a, b, 1e-6)


@pytest.mark.parametrize("task", TASKS)
def test_binned_values_are_those_of_scores_rounded_down(task, device):
    scores, labels = draw_columns(task, 90, 3, "probabilities", device=device)
    ranked = torch.bucketize(scores.cpu(), torch.linspace(0, 1, 7), right=True)
    for weights in (None, draw_weights(90, device=device)):
        assert_values(task, scores, labels, weights, ranked, thresholds=7)


def test_binning_many_columns_takes_a_few_mib():
    scores, labels = draw_columns("multilabel", 256, 500, "probabilities")
    metric = MultilabelAUROC(500, thresholds=200)
    tracemalloc.start()
    metric.update(scores, labels)
    metric.compute()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 << 20


@pytest.mark.parametrize("task", TASKS)
def test_maps_are_read_pixel_by_pixel(task, device):
    scores, labels = draw_columns(task, 2 * 4 * 5, 3, device=device)
    weights = torch.tensor([1.0, 3], device=device)
    maps = scores.view(2, 4, 5, 3).movedim(-1, 1)
    masks = labels.view(2, 4, 5) if task == "multiclass" else labels.view(2, 4, 5, 3).movedim(-1, 1)
    expected = sklearn_columns("auroc", scores, labels, weights.repeat_interleave(20))["none"]
    close(call(task, "auroc", maps, masks, average=None, sample_weight=weights), expected, 1e-10)


@pytest.mark.usefixtures("tiny_blocks")
@pytest.mark.parametrize("dtype", FLOATS)
def test_logits_rank_by_their_softmax(dtype, device):
    for rows, columns in ((9, 2), (70, 4)):
        scores, labels = draw_columns("multiclass", rows, columns, "logits", dtype, device=device)
        ranked = log_softmax(as_numpy(scores), 1)
        assert_values("multiclass", scores, labels, None, ranked, softmax=None)
    thresholds = multiclass_roc(scores, labels, 4).column(1).thresholds
    close(thresholds[1:], np.unique(np.exp(ranked[:, 1]))[::-1])


@pytest.mark.parametrize("gaps", [(20, 25), (800, 801), (1e4, 3e4), (50, math.inf)])
def test_confident_logits_keep_their_order(gaps, device):
    scores = torch.tensor([[0.0, gaps[0]], [0.0, gaps[1]]], device=device)
    assert multiclass_auroc(scores, [0, 1], 2, None).tolist()[1] == 1
    assert multiclass_auroc(-scores, [1, 0], 2, None).tolist()[0] == 1


def test_rows_with_equal_probabilities_tie(device):
    row = torch.tensor([0.25, -1.5, 2.75, 0.5, -3.0, 2.75], device=device)
    scores = torch.stack([row, row[[0, 5, 3, 4, 1, 2]], row + 8, row[[0, 2, 4, 5, 3, 1]] - 2])
    with pytest.warns(UserWarning, match="4 of 6 classes"):
        assert multiclass_auroc(scores, [0, 1, 1, 1], 6, None)[0] == 0.5


@pytest.mark.parametrize("call_name", ["update", "forward"])
@pytest.mark.parametrize("thresholds", [None, 9])
def test_a_batch_of_logits_that_lies_in_the_unit_range_changes_nothing(
    thresholds, call_name, device
):
    scores, labels = draw_columns("multiclass", 30, 3, device=device)
    scores[:10] = scores[:10].sigmoid()
    metric = MulticlassAUROC(3, thresholds=thresholds)
    for batch in zip(scores.split(10), labels.split(10), strict=True):
        getattr(metric, call_name)(*batch)
    assert_same(
        metric.compute(), multiclass_auroc(scores, labels, 3, "macro", thresholds, softmax=True)
    )


@pytest.mark.parametrize("dtype", FLOATS)
def test_probabilities_are_taken_as_they_are(dtype, device):
    scores, labels = draw_columns("multiclass", 60, 5, "softmax", dtype, device=device)
    scores[3], labels[3] = math.nan, -1
    close(
        multiclass_auroc(scores, labels, 5, ignore_index=-1),
        sklearn_columns("auroc", scores, labels)["macro"],
    )


NOT_LOGITS = {
    "sigmoids": lambda logits: logits.sigmoid(),
    "a softmax plus 1e-7": lambda logits: (8 * logits).softmax(1) + 1e-7,
    "a softmax less 1e-7": lambda logits: (8 * logits).softmax(1) - 1e-7,
    "a widened half-precision softmax": lambda logits: logits.softmax(1).bfloat16().float(),
    "a softmax with 3 decimals": lambda logits: logits.softmax(1).round(decimals=3),
}


@pytest.mark.parametrize("thresholds", [None, 9])
@pytest.mark.parametrize("kind", NOT_LOGITS)
def test_scores_that_do_not_show_logits_are_ranked_as_they_are(kind, thresholds, device):
    logits, labels = draw_columns("multiclass", 90, 4)
    scores = ranked = NOT_LOGITS[kind](logits)
    if thresholds:
        ranked = torch.bucketize(scores, torch.linspace(0, 1, 9), right=True)
    metric = MulticlassAUROC(4, thresholds=thresholds)
    for batch in zip(scores.to(device).split(30), labels.split(30), strict=True):
        metric.update(*batch)
    close(metric.compute(), sklearn_columns("auroc", ranked, labels)["macro"])


@pytest.mark.parametrize("row", [[1.02, -0.02, 0], [1.001, 0.5, 0], [-0.001, 0.2, 0.2]], ids=str)
def test_one_row_that_leaves_the_unit_range_and_is_no_probability_vector_shows_logits(row, device):
    scores, labels = draw_columns("multiclass", 30, 3, "probabilities")
    scores[7] = torch.tensor(row)
    expected = sklearn_columns("auroc", log_softmax(as_numpy(scores), 1), labels)["macro"]
    close(multiclass_auroc(scores.to(device), labels, 3), expected)


def test_bins_of_probabilities_cannot_become_logits():
    metric = MulticlassAUROC(3, thresholds=5)
    metric(*draw_columns("multiclass", 30, 3, "softmax"))
    metric(*draw_columns("multiclass", 30, 3, "logits"))
    with pytest.raises(ValueError, match=r"binned as probabilities.*softmax=True"):
        metric.compute()


@pytest.mark.parametrize("softmax", [None, True])
def test_thresholds_in_the_units_of_logits_need_softmax_false(softmax, device):
    scores, labels = draw_columns("multiclass", 90, 3)
    grid = [-4.0, -2.0, 2.0, 4.0]
    call = functools.partial(multiclass_auroc, scores.to(device), labels, 3, thresholds=grid)
    with pytest.raises(ValueError, match=r"thresholds holds 4\. .*softmax=False"):
        call(softmax=softmax)
    ranked = torch.bucketize(scores, torch.tensor(grid), right=True)
    close(call(softmax=False), sklearn_columns("auroc", ranked, labels)["macro"])
    assert call(thresholds=[0.2, 0.5, 1 + 1e-7, math.inf]) == call(thresholds=[0.2, 0.5])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: roc_metric.MultilabelAUROC(50_000, thresholds=600_000), "50000 times 600000"),
        (lambda: roc_metric.BinaryROC(range(10**9)), "at most 16777216 values"),
        (lambda: MulticlassAUROC(2**24), "at most 4194304"),
    ],
)
def test_sizes_past_a_limit_are_refused_before_any_work(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_one_vs_one_is_hand_and_tills_measure(device):
    scores, labels = draw_columns("multiclass", 90, 4, "softmax", torch.float64, device=device)
    labels[:30] = 2
    expected = roc_auc_score(as_numpy(labels), as_numpy(scores), multi_class="ovo")
    close(multiclass_auroc(scores, labels, 4, multi_class="ovo"), expected)
    twice = torch.arange(90, device=device) % 3 == 0
    repeated = (as_numpy(torch.cat([t, t[twice]])) for t in (labels, scores))
    weighted = multiclass_auroc(scores, labels, 4, multi_class="ovo", sample_weight=twice + 1)
    close(weighted, roc_auc_score(*repeated, multi_class="ovo"))


@pytest.mark.parametrize("name", NAMES)
def test_a_missing_class_is_left_out_with_one_warning(name, device):
    scores, labels = torch.eye(4, device=device)[:3], [0, 1, 2]
    with pytest.warns(UserWarning, match="1 of 4 classes have no positive.*: 3[.]") as caught:
        assert call("multiclass", name, scores, labels) == 1
    assert len(caught) == 1
    with pytest.raises(ValueError, match="1 of 4 classes"):
        call("multiclass", name, scores, labels, on_undefined="raise")
    for average in ("macro", "weighted", "micro"):
        assert call("multiclass", name, scores, labels, ignore_index=3, average=average) == 1


def test_micro_leaves_out_the_ignored_classs_column(device):
    scores, labels = draw_columns("multiclass", 60, 3, "softmax", device=device)
    kept = (labels != 1).cpu()
    hot = one_hot(labels, 3)[kept][:, ::2]
    for thresholds in (None, scores.ravel().cpu()):
        actual = multiclass_auroc(scores, labels, 3, "micro", thresholds, ignore_index=1)
        close(actual, roc_auc_score(hot.ravel(), as_numpy(scores)[kept][:, ::2].ravel()))


@pytest.mark.parametrize("label", [0, -1])
def test_a_label_that_is_never_positive_or_wholly_ignored_is_left_out(label, device):
    labels = torch.tensor([[1, 0, label], [0, 1, label]], device=device)
    with pytest.warns(UserWarning, match="1 of 3 labels"):
        assert multilabel_auroc(labels.clamp(min=0).float(), labels, 3, ignore_index=-1) == 1


@pytest.mark.parametrize(
    ("task", "scores", "labels", "message"),
    [
        ("multiclass", torch.eye(3), [0, 1, 3], "classes from 0 to num_classes - 1"),
        ("multiclass", torch.eye(3), [0, 1, -1], "ignore_index"),
        ("multiclass", torch.eye(3), [0, 1, 1.5], "classes from 0"),
        ("multiclass", torch.eye(3), [0, 1, 2**32], "classes from 0"),
        ("multiclass", torch.eye(3) / 0, [0, 1, 2], "NaN"),
        ("multiclass", torch.eye(4), [0, 1, 2, 2], r"num_classes=3, preds must be \(N, 3"),
        ("multiclass", torch.eye(3), torch.eye(3), r"target.argmax\(1\)"),
        ("multiclass", torch.ones(3), [0, 1, 1], "BinaryAUROC"),
        ("multilabel", torch.eye(3), [0, 1, 2], "MulticlassAUROC"),
        ("multilabel", torch.eye(3), 2 * torch.eye(3), "labels 0 and 1"),
    ],
)
def test_bad_input_is_named_and_loses_nothing(task, scores, labels, message, device):
    metric = roc_metric.AUROC(task, num_classes=3, num_labels=3)
    good = draw_columns(task, 12, 3, device=device)
    metric.update(*good)

    def add_and_compute():
        metric.update(scores.to(device), labels)
        metric.compute()

    with pytest.raises(ValueError, match=message):
        add_and_compute()
    assert_same(metric.compute(), roc_metric.auroc(*good, task, num_classes=3, num_labels=3))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_classes": 1}, "num_classes must be at least 2"),
        ({"num_classes": None}, "num_classes must be an integer"),
        ({"average": "samples"}, "average must be"),
        ({"softmax": "yes"}, "softmax must be"),
        ({"multi_class": "ovo", "average": "weighted"}, "Leave average at"),
        ({"max_fpr": 0.5}, "max_fpr is for binary"),
        ({"task": "ranking"}, "task must be"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        roc_metric.AUROC(**{"task": "multiclass", "num_classes": 3} | options)


@pytest.mark.usefixtures("tiny_blocks")
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
@pytest.mark.parametrize("columns", [3, 9, 300])
@pytest.mark.parametrize("task", TASKS)
def test_chunks_of_any_size_give_the_result_of_one(task, columns, dtype, monkeypatch):
    monkeypatch.setattr(arrays, "HOST_BLOCK", 50 * columns)
    data = *draw_columns(task, 330, columns, dtype=dtype), draw_weights(330) + 1
    sizes = {"num_classes": columns, "num_labels": columns, "average": None}
    for used in (data[:2], data):
        metric = roc_metric.AUROC(task, **sizes)
        for batch in zip(*(t.split([1, 49, 50, 7, 123, 100]) for t in used), strict=True):
            metric.update(*batch)
            assert metric.scores
        weights = data[2] if used is data else None
        assert_same(
            metric.compute(), roc_metric.auroc(*data[:2], task, **sizes, sample_weight=weights)
        )


def test_the_state_takes_4_bytes_a_score_and_4_a_row():
    metric = MulticlassAUROC(10)
    for seed in range(30):
        metric.update(*draw_columns("multiclass", 100, 10, seed=seed))
    assert state_bytes(metric) <= 3000 * 44 + 8


FAMILY = {
    "AUROC": "auroc",
    "ROC": "roc",
    "AveragePrecision": "average_precision",
    "PrecisionRecallCurve": "precision_recall_curve",
}


@pytest.mark.parametrize("task", ["", "binary", *TASKS])
@pytest.mark.parametrize("name", FAMILY)
def test_positional_arguments_are_torchmetrics_own(name, task):
    def positional(target):
        target = target.__new__ if isinstance(target, type) and not task else target
        parameters = inspect.signature(target).parameters.values()
        own = (p for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD)
        return [(p.name, p.default) for p in own if p.name != "normalization"]

    cls, function = task.capitalize() + name, f"{task}_{FAMILY[name]}".lstrip("_")
    assert positional(getattr(roc_metric, cls)) == positional(getattr(their_classes, cls))
    assert positional(getattr(roc_metric, function)) == positional(getattr(theirs, function))


@pytest.mark.parametrize("task", ["binary", *TASKS])
@pytest.mark.parametrize("name", FAMILY)
def test_a_task_wrapper_gives_that_tasks_result(name, task):
    scores, labels = draw_columns("multilabel" if task == "binary" else task, 20, 3)
    sizes = {"num_classes": 3, "num_labels": 3}
    own = getattr(roc_metric, f"{task}_{FAMILY[name]}")(scores, labels, *[3] * (task != "binary"))
    assert_same(getattr(roc_metric, FAMILY[name])(scores, labels, task, **sizes), own)
    metric = getattr(roc_metric, name)(task, **sizes, compute_with_cache=False)
    assert type(metric).__name__ == task.capitalize() + name
    assert_same(metric(scores, labels), own)
