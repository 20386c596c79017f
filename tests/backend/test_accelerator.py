"""What the accelerator's path costs, and the rules that it keeps, on the strict device."""

import gc
import math

import pytest
import strict_device
import torch
from family import CASES
from oracles import (
    FLOATS,
    assert_result,
    assert_same,
    close,
    draw,
    draw_columns,
    draw_weights,
)
from strict_device import counting
from torch.utils._pytree import tree_leaves

import roc_metric
from roc_metric import BinaryAUROC, binary_auroc, binary_roc, multilabel_roc
from roc_metric._backend import arrays

both_kinds = pytest.mark.parametrize("kind", ["probabilities", "logits"])


def batches(data, size):
    return list(zip(*(tensor.split(size) for tensor in data), strict=True))


@pytest.mark.parametrize(
    ("kind", "thresholds", "launches"),
    [
        ("probabilities", None, 6),
        ("logits", None, 6),
        ("probabilities", 200, 12),
        ("logits", [-1.0, 2.0], 12),
    ],
)
@pytest.mark.parametrize(("count", "size"), [(150, 256), (40, 65_536)])
def test_an_update_launches_little_and_never_waits(kind, thresholds, launches, count, size, strict):
    metric = BinaryAUROC(thresholds=thresholds)
    steps = batches(draw(count * size, kind, device=strict), size)
    with counting() as counts:
        for batch in steps:
            metric.update(*batch)
    assert counts["launch"] <= launches * len(steps)
    assert not counts["wait"]


@both_kinds
def test_a_call_waits_once(kind, strict):
    metric = BinaryAUROC()
    for batch in batches(draw(40 * 256, kind, device=strict), 256):
        with counting() as counts:
            value = metric(*batch)
        assert counts["launch"] <= 30
        assert counts["wait"] == 1
    assert_result(value, *batch)


@both_kinds
@pytest.mark.parametrize("size", [256, 9000, 100_000, 10**6])
def test_compute_costs_the_same_however_the_samples_came(kind, size, strict):
    metric, data = BinaryAUROC(), draw(10**6, kind)
    for batch in batches([tensor.to(strict) for tensor in data], size):
        metric.update(*batch)
    with counting() as counts:
        area = metric.compute()
    assert counts["launch"] <= 35
    assert counts["wait"] <= 6
    assert area == binary_auroc(*data).item()


@pytest.mark.parametrize(
    ("name", "kind", "most"),
    [
        ("BinaryAUROC", "probabilities", 160),
        ("BinaryAUROC", "logits", 160),
        ("BinaryAveragePrecision", "logits", 200),
        ("BinaryROC", "logits", 300),
        ("MulticlassAUROC", "softmax", 200),
        ("MultilabelAUROC", "logits", 250),
    ],
)
def test_compute_moves_few_bytes_for_each_score(name, kind, most, strict):
    if name.startswith("Binary"):
        metric = getattr(roc_metric, name)()
        scores, _ = draw(10**6, kind)
        data = scores, torch.arange(10**6) % 10 < 3
    else:
        metric = getattr(roc_metric, name)(10)
        data = draw_columns(name[:10].lower(), 10**5, 10, kind)
    metric.update(*(tensor.to(strict) for tensor in data))
    with counting() as counts:
        metric.compute()
    assert 50 < counts["bytes"] / 10**6 <= most


@pytest.mark.parametrize("thresholds", [None, 5])
@pytest.mark.parametrize("name", ["AUROC", "ROC", "AveragePrecision", "PrecisionRecallCurve"])
@pytest.mark.parametrize("task", ["multiclass", "multilabel"])
def test_costs_do_not_grow_with_the_columns(task, name, thresholds, strict):
    costs = []
    for columns in (3, 150):
        metric = getattr(roc_metric, task.capitalize() + name)(columns, thresholds=thresholds)
        batch = draw_columns(task, 300, columns, "softmax", device=strict)
        metric.clone()(*batch)
        with counting() as counts:
            metric.update(*batch)
            metric.compute()
        costs.append(counts)
    assert all(costs[1][kind] <= costs[0][kind] for kind in ("launch", "wait"))


@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_call_leaves_earlier_samples_on_the_host(case, strict):
    metric, batch, costs = case.build(compute_on_cpu=True), case.draw(40, device=strict), []
    for _ in range(4):
        with counting() as counts:
            metric(*batch)
        costs.append(counts)
    assert costs[3] == costs[1]


def test_costs_do_not_grow_with_the_groups(strict):
    costs, batch = [], draw(5000, device=strict)
    for count in (2, 1000):
        groups = torch.arange(5000, device=strict) % count
        with counting() as counts:
            roc_metric.grouped_auroc(*batch, groups)
        costs.append(counts)
    assert all(costs[1][kind] == costs[0][kind] for kind in ("launch", "wait"))


def device_bytes():
    gc.collect()
    tensors = [t.host for t in gc.get_objects() if type(t) is strict_device.Strict]
    return sum(
        {t.untyped_storage().data_ptr(): t.untyped_storage().nbytes() for t in tensors}.values()
    )


@pytest.mark.parametrize("form", ["float32", "float64", "weighted"])
def test_compute_leaves_nothing_behind(form, strict):
    batch = draw(50_000, dtype=torch.float64 if form == "float64" else torch.float32, device=strict)
    metric = BinaryAUROC()
    metric.update(*batch, draw_weights(50_000, device=strict) if form == "weighted" else None)
    before = device_bytes()
    metric.compute()
    assert device_bytes() - before <= 100


@pytest.mark.parametrize("thresholds", [None, 200])
def test_weighted_curves_are_monotone_and_end_at_1_in_a_parallel_scan(thresholds, strict):
    for seed in range(10):
        scores, labels = draw(300, "probabilities", seed=seed)
        weights = draw_weights(300, seed).double() / 3
        curve = binary_roc(scores.to(strict), labels, thresholds, sample_weight=weights)
        on_host = binary_roc(scores, labels, thresholds, sample_weight=weights)
        for rates, expected in zip(curve[:2], on_host[:2], strict=True):
            assert (rates.diff() >= 0).all()
            assert_same(rates.cpu() == 1, expected == 1)
            close(rates, expected)


def test_each_bad_batch_among_those_that_are_checked_together_is_left_out_whole(strict):
    metric, good = BinaryAUROC(), []
    for size in range(2, 100):
        scores, labels = draw(size)
        if size % 7:
            good.append((scores, labels))
        else:
            labels[[0, -1][size % 2]] = 5
        metric.update(scores.to(strict), labels)
    with pytest.raises(ValueError, match="labels 0 and 1"):
        metric.compute()
    assert_result(metric.compute(), *map(torch.cat, zip(*good, strict=True)))


@pytest.mark.parametrize("home", ["cpu", None])
def test_a_bad_value_that_was_not_yet_reported_is_reported_after_loading(home, accelerator):
    (scores, labels), saved, loaded = draw(50), BinaryAUROC(), BinaryAUROC()
    saved.persistent(True)
    saved.update(scores.to(accelerator), labels)
    saved.update(scores.to(accelerator), labels + 2)
    loaded.load_state_dict(saved.to(home or accelerator).state_dict())
    with pytest.raises(ValueError, match="labels 0 and 1"):
        loaded.compute()
    assert_result(loaded.compute(), scores, labels)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_an_unchecked_nan_reads_nothing_out_of_bounds(case, accelerator):
    """On CUDA, that would end the use of the GPU for the whole process."""
    scores, *rest = case.draw(200, device=accelerator)
    scores[::3], scores[1::7] = math.nan, -math.nan
    metric = case.build(validate_args=False)
    metric.update(scores, *rest)
    assert all(leaf.cpu().numel() for leaf in tree_leaves(metric.compute()))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("dtype", FLOATS)
def test_zeros_of_both_signs_tie_and_denormals_do_not(dtype, weighted, accelerator):
    tiny = torch.finfo(dtype).tiny / 4
    values = torch.tensor([-0.0, 0.0, tiny, -tiny, 2 * tiny, math.inf, -math.inf], dtype=dtype)
    scores, labels = values.repeat(3000)[:20_000], draw(20_000)[1]
    weights = torch.ones(20_000) if weighted else None
    if dtype == torch.float64 and accelerator.type == "mps":
        pytest.skip("MPS has no float64.")
    for function, shape, sizes in ((binary_roc, (-1,), ()), (multilabel_roc, (-1, 2), (2,))):
        batch = [t if t is None else t.view(shape) for t in (scores, labels, weights)]
        on_host = function(*batch[:2], *sizes, sample_weight=batch[2])
        curve = function(batch[0].to(accelerator), batch[1], *sizes, sample_weight=batch[2])
        for ours, expected in zip(tree_leaves(curve), tree_leaves(on_host), strict=True):
            close(ours, expected.double(), 1e-6)
            assert_same(ours.cpu().signbit(), expected.signbit())


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("case", [case for case in CASES if "Grouped" not in case.name], ids=str)
def test_samples_that_are_all_ignored_give_the_hosts_result(case, weighted, accelerator):
    scores, labels = case.draw(20)
    batch, results = (scores, labels * 0 - 1, draw_weights(20))[: 2 + weighted], []
    for device in (accelerator, "cpu"):
        metric = case.build(ignore_index=-1)
        metric.update(*(tensor.to(device) for tensor in batch))
        with pytest.warns(UserWarning, match="undefined"):
            results.append(metric.compute())
    torch.testing.assert_close(*results, equal_nan=True, check_device=False, check_dtype=False)


@pytest.fixture
def without_float64(strict, monkeypatch):
    """The strict device, as limited as MPS is."""
    monkeypatch.setattr(arrays, "WITHOUT_FLOAT64", ("strict",))
    monkeypatch.setitem(strict_device.settings, "float64", False)
    return strict


def test_mps_is_a_device_without_float64():
    assert arrays.widest_float(torch.device("mps")) == torch.float32
    assert arrays.counting_device(torch.device("mps")) == torch.device("cpu")


@pytest.mark.usefixtures("tiny_blocks")
@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_device_without_float64_gives_the_hosts_results_in_float32(case, without_float64):
    data = case.draw(150, "tied")
    metric, on_host = case.build().to(without_float64), case.build()
    for i, batch in enumerate(batches(data, 30)):
        given = [*batch, draw_weights(30)] if i == 3 else batch
        (metric.update if i else metric)(*(tensor.to(without_float64) for tensor in given))
        on_host.update(*given)
    result = metric.compute()
    assert {tensor.device for tensor in tree_leaves(result)} == {without_float64}
    torch.testing.assert_close(result, on_host.compute(), check_device=False, check_dtype=False)


def test_a_device_without_float64_sums_weighted_bins_on_the_host(without_float64):
    metric = BinaryAUROC(thresholds=[0.5]).to(without_float64)
    metric.update([0.9, 0.1], [1, 0], [2.0**24, 2.0**24])
    for _ in range(3):
        metric([0.9, 0.1], [1, 0], [1.0, 1.0])
    assert metric.tp[0].tolist() == [2**24 + 3] * 2
    assert metric.compute().device == without_float64


def answers(roc, pr, rocs, prs):
    """What every method of these curves gives."""
    found = [roc.auc(), roc.auc(fpr_range=(0.1, 0.6)), roc.eer(), roc.min_dcf(prevalence=0.1)]
    found += [roc.at_fpr([0.1, 0.3]), roc.at_tpr(0.9), roc.at_threshold(0.3), roc.at_eer()]
    found += [roc.youden(), roc.min_cost(prevalence=0.2), roc.thin(2), pr.thin(2)]
    found += [pr.average_precision(), pr.max_f1(), pr.at_threshold([0.3]), pr.at_recall(0.45)]
    found += [pr.at_precision(0.55), rocs.macro().auc(), rocs.macro(by="threshold"), prs.macro()]
    return [*found, rocs.thin(2), prs.thin(2)]


@pytest.mark.parametrize("thresholds", [None, 9])
def test_a_curves_methods_use_only_operators_that_mps_has(thresholds, without_float64):
    results = []
    for device in (without_float64, "cpu"):
        one = draw(70, "probabilities", device=device)
        several = *draw_columns("multilabel", 70, 2, "probabilities", device=device), 2
        curves = [
            getattr(roc_metric, f"{task}_{kind}")(*batch, thresholds)
            for task, batch in (("binary", one), ("multilabel", several))
            for kind in ("roc", "precision_recall_curve")
        ]
        results.append(answers(*curves))
    assert {tensor.device for tensor in tree_leaves(results[0])} == {without_float64}
    torch.testing.assert_close(*results, check_device=False, check_dtype=False, atol=1e-6, rtol=0)


@pytest.mark.parametrize("thresholds", [None, [0.25, 0.5]])
@pytest.mark.parametrize("case", [case for case in CASES if not case.options], ids=str)
def test_an_unknown_device_only_copies(case, thresholds, strict, monkeypatch):
    monkeypatch.setattr(arrays, "KNOWN", ("cuda",))
    data = case.draw(90, "tied")
    metric, on_host = (case.build(thresholds=thresholds) for _ in range(2))
    steps = batches([tensor.to(strict) for tensor in data], 30)
    with counting():
        metric(*steps[0])
        metric.cpu().to(strict).update(*steps[1])
        metric.update(*steps[2])
        result = metric.compute()
    assert {name for _, name, _ in strict_device.events} <= {"_to_copy", "copy_", "fill_"}
    assert {tensor.device for tensor in tree_leaves(result)} == {strict}
    on_host.update(*data)
    torch.testing.assert_close(
        result, on_host.compute(), check_device=False, atol=0, rtol=0, equal_nan=True
    )


@pytest.mark.parametrize("kind", ["logits", "softmax"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_binned_multiclass_curve_has_the_hosts_thresholds(kind, dtype, strict):
    scores, labels = draw_columns("multiclass", 50, 3, kind, dtype)
    on_host = roc_metric.multiclass_roc(scores, labels, 3, 7)
    curves = roc_metric.multiclass_roc(scores.to(strict), labels, 3, 7)
    assert_same([field.cpu() for field in curves], list(on_host))
