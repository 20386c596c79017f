"""What every metric class must do."""

import io
import pickle

import pytest
import torch
from family import CASES, KINDS, Case
from matplotlib import pyplot
from oracles import assert_same, close, draw_columns, sklearn_columns
from torchmetrics import MetricCollection
from torchmetrics.wrappers import ClasswiseWrapper

import roc_metric
from roc_metric._kernel import columns


def halves(data):
    return list(zip(*(tensor.chunk(2) for tensor in data), strict=True))


def test_every_class_has_a_case():
    exported = {name for name in roc_metric.metrics.__all__ if name not in KINDS}
    exported.remove("StatisticMetric")  # It has tests of its own.
    assert {case.name for case in CASES} == exported


@pytest.mark.parametrize("case", CASES, ids=str)
def test_forward_reset_merge_pickle_checkpoint_and_collection(case, device):
    data = case.draw(80, "heavy tie", device)
    first, second = halves(data)
    metric = case.build()
    metric.update(*second)
    metric.reset()
    case.check(metric(*first), *first)
    metric.persistent(True)
    file = io.BytesIO()
    torch.save(metric.state_dict(), file)

    loaded = case.build().to(device)
    loaded.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    merged = case.build()
    merged.merge_state(metric)
    copies = [loaded, merged, pickle.loads(pickle.dumps(metric)), metric.clone()]
    metric.update(*second)
    case.check(result := metric.compute(), *data)
    for copy in copies:
        copy.update(*second)
        assert_same(copy.compute(), result)
    assert all(value.ndim == 0 for value in metric.summary().values())

    collection = MetricCollection({"a": case.build(), "b": case.build()})
    collection.update(*first)
    collection(*second)
    assert len(collection.compute_groups) == 1
    assert_same(collection.compute(), {"a": result, "b": result})

    torch.save(result, file := io.BytesIO())
    assert_same(torch.load(io.BytesIO(file.getvalue()), weights_only=True), result)


@pytest.mark.parametrize("thresholds", [None, [0.25, 0.5]])
@pytest.mark.parametrize("case", [case for case in CASES if not case.options], ids=str)
def test_nothing_is_made_on_the_default_device(case, thresholds):
    data, results = case.draw(40), []
    for default in ("cpu", "meta"):
        metric = case.build(
            thresholds=thresholds,
            dist_sync_fn=lambda tensor, group: [tensor, tensor],
            distributed_available_fn=lambda: True,
        )
        with torch.device(default):
            results.append((metric(*data), metric.compute()))
    assert_same(*results)


@pytest.mark.filterwarnings("ignore:__array__")  # torchmetrics hands matplotlib a tensor.
@pytest.mark.parametrize("case", CASES, ids=str)
def test_it_plots_its_last_result(case):
    metric = case.build()
    metric.update(*case.draw(40))
    figure, ax = metric.plot()
    pyplot.close(figure)
    assert ax.lines


@pytest.mark.parametrize("thresholds", [None, 5])
@pytest.mark.parametrize("case", [case for case in CASES if not case.options], ids=str)
def test_an_empty_metric_is_undefined(case, thresholds, device):
    metric = case.build(thresholds=thresholds).to(device)
    with pytest.warns(UserWarning, match="undefined"):
        result, summary = metric.compute(), metric.summary()
    fields = result if isinstance(result, tuple) else [result]
    assert len(fields) == 3 if metric.is_curve else all(field.isnan().all() for field in fields)
    assert all(value.isnan() for value in summary.values())


@pytest.mark.parametrize("task", ["multiclass", "multilabel"])
def test_metrics_over_the_same_columns_share_one_state_and_one_sort(task, device, monkeypatch):
    sorts, sort = [], columns.Columns._sort
    monkeypatch.setattr(columns.Columns, "_sort", lambda *args: sorts.append(args) or sort(*args))
    collection = MetricCollection([Case(task.capitalize() + kind, 3).build() for kind in KINDS])
    for batch in halves(draw_columns(task, 60, 3, device=device)):
        collection.update(*batch)
    assert len(collection.compute()) == len(KINDS)
    assert len(collection.compute_groups) == len(sorts) == 1


@pytest.mark.parametrize("names", [None, ["x", "y", "z"]])
@pytest.mark.parametrize("task", ["multiclass", "multilabel"])
def test_classwise_wrappers_in_a_collection_name_each_columns_latest_value(task, names):
    kinds = {"auroc": roc_metric.AUROC, "average_precision": roc_metric.AveragePrecision}
    options = {"num_classes": 3, "num_labels": 3, "average": None}
    collection = MetricCollection(
        {key: ClasswiseWrapper(cls(task, **options), names, key) for key, cls in kinds.items()}
    )
    scores, labels = draw_columns(task, 90, 3)
    for stop in (30, 60, 90):
        collection.update(scores[stop - 30 : stop], labels[stop - 30 : stop])
        results = collection.compute()
        for key in kinds:
            values = torch.stack([results[f"{key}{name}"] for name in names or range(3)])
            ranked = scores.double().softmax(1) if task == "multiclass" else scores
            close(values, sklearn_columns(key, ranked[:stop], labels[:stop])["none"])


def test_metrics_name_their_scalars():
    data = draw_columns("multiclass", 60, 2)
    each, mean = (roc_metric.multiclass_average_precision(*data, 2, a) for a in (None, "macro"))
    expected = {"ap": mean, "ap_0": each[0], "ap_1": each[1]}
    for cls in (roc_metric.MulticlassAveragePrecision, roc_metric.MulticlassPrecisionRecallCurve):
        metric = cls(2, average=None)
        metric.update(*data)
        assert_same(metric.summary(), expected)
