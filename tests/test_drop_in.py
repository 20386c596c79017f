"""Replacing `torchmetrics` by `roc_metric` in an import is enough."""

import functools
import importlib
import inspect
import re
import subprocess
import sys

import numpy as np
import pytest
import torch
import torchmetrics
from by_search import FAMILIES, POINTS
from oracles import as_numpy, close, draw, draw_columns
from torchmetrics import Metric
from torchmetrics.utilities.enums import ClassificationTask

import roc_metric

pytestmark = pytest.mark.filterwarnings("ignore:::torchmetrics")


@pytest.fixture(autouse=True)
def _stable_argsort(monkeypatch):
    """Their LogAUC sorts a curve's points by FPR, which otherwise shuffles those that share one."""
    monkeypatch.setattr(torch, "argsort", functools.partial(torch.argsort, stable=True))


PATHS = ["", ".classification", ".functional", ".functional.classification"]
OF_A_CURVE = re.compile(
    "(binary|multiclass|multilabel)?(auroc|roc|averageprecision|precisionrecallcurve|eer|logauc|"
    "(sensitivity|specificity|precision|recall)at.*)"
)
COLUMNS = 3
GIVEN = {name: value for _, name, value in FAMILIES.values()} | {
    "num_classes": COLUMNS,
    "num_labels": COLUMNS,
    "ignore_index": -1,
    "validate_args": True,
    "normalization": None,
    "min_sensitivity": 0.71,  # No rate lies at this limit, where float32 would decide.
    "min_specificity": 0.71,
}


def exports(path, of_a_curve=True):
    names = importlib.import_module(f"torchmetrics{path}").__all__
    return [
        n for n in names if bool(OF_A_CURVE.fullmatch(n.lower().replace("_", ""))) == of_a_curve
    ]


def both(path, name):
    modules = (
        importlib.import_module(package + path) for package in ("torchmetrics", "roc_metric")
    )
    return [getattr(module, name) for module in modules]


def parameters(callable_):
    if isinstance(callable_, type):
        callable_ = callable_.__new__ if "__new__" in vars(callable_) else callable_.__init__
    given = inspect.signature(callable_).parameters.values()
    return [p for p in given if p.kind == p.POSITIONAL_OR_KEYWORD and p.name not in ("self", "cls")]


def probabilities(task, seed=0, size=200):
    if task == "binary":
        return draw(size, "probabilities", seed=seed)
    kind = "softmax" if task == "multiclass" else "probabilities"
    return draw_columns(task, size, COLUMNS, kind, seed=seed)


def assert_like(ours, theirs, name):
    if isinstance(theirs, tuple | list):
        assert isinstance(ours, type(theirs))
        is_roc = len(theirs) == 3 and re.search("(?i)roc$", name) and isinstance(theirs, tuple)
        for i, pair in enumerate(zip(ours, theirs, strict=True)):
            assert_like(*pair, "first differs" if is_roc and i == 2 else name)
        return
    assert ours.shape == theirs.shape
    theirs = theirs.masked_fill(theirs == 1e6, torch.nan)  # They mark no threshold in both ways.
    skip = name == "first differs"  # The threshold above all scores.
    # They take the nearest point for the equal error rate, and we interpolate.
    tolerance = 0.02 if name.lower().endswith("eer") else 2e-6
    close(ours.ravel()[skip:], as_numpy(theirs).ravel()[skip:], tolerance)


@pytest.mark.parametrize(("path", "name"), [(p, n) for p in PATHS for n in exports(p)])
def test_the_same_call_gives_the_same_result(path, name):
    theirs, ours = both(path, name)
    wanted = parameters(theirs)
    assert [p.name for p in parameters(ours)][: len(wanted)] == [p.name for p in wanted]
    for their, own in zip(wanted, parameters(ours), strict=False):
        if their.name not in ("normalization", "validate_args"):
            assert own.default == their.default

    own_task = re.match("binary|multiclass|multilabel", name.lower())
    for task in [own_task[0]] if own_task else ["binary", "multiclass", "multilabel"]:
        preds, target = probabilities(task)
        target[5::17] = -1
        values = GIVEN | {"preds": preds, "target": target, "task": task}
        named = {p.name: values.get(p.name, p.default) for p in wanted}
        for args, kwargs in ((named.values(), {}), ((), named)):
            results = [function(*args, **kwargs) for function in (ours, theirs)]
            if isinstance(ours, type):
                assert issubclass(ours, Metric)
                assert type(results[0]).__name__ == type(results[1]).__name__
                assert_attributes(*results)
                for metric in results:
                    metric.update(preds=preds, target=target)
                results = [metric.compute() for metric in results]
            assert_like(*results, name)


def assert_attributes(ours, theirs):
    assert ours.validate_args is True  # Their BinaryAUROC says False, whatever it was given.
    states = {*theirs._defaults, "normalization", "average2", "validate_args"}
    for key, value in vars(theirs).items():
        if not (key.startswith("_") or key in states or callable(value)):
            assert getattr(ours, key) == value, key


@pytest.mark.parametrize("thresholds", [None, 20])
@pytest.mark.parametrize("family", [*POINTS, "logauc"])
def test_on_tied_probabilities_values_and_thresholds_are_torchmetrics(family, thresholds):
    theirs, ours = both(".functional.classification", f"binary_{family}")
    random = np.random.default_rng(0)
    for seed in range(40):
        preds, target = probabilities("binary", seed, 60)
        preds = (preds * 0.9).round(decimals=1 + seed % 2)
        argument = float(random.random())
        if family == "logauc":
            argument = argument / 2, argument
        result, expected = (f(preds, target, argument, thresholds) for f in (ours, theirs))
        if family == "sensitivity_at_specificity" and not (thresholds or result.value):
            result, expected = result.value, expected[0]  # The threshold above all scores differs.
        assert_like(result, expected, family)


@pytest.mark.parametrize("path", PATHS)
def test_another_name_of_theirs_says_where_it_lives(path):
    module = importlib.import_module(f"roc_metric{path}")
    others = [n for n in exports(path, of_a_curve=False) if n != "functional"]
    assert len(others) > 20
    for name in others:
        with pytest.raises(ImportError, match=f"`from torchmetrics{path} import {name}`"):
            exec(f"from roc_metric{path} import {name}", {})
    assert not hasattr(module, "no_such_name")


def test_both_paths_are_attributes_and_the_functions_do_not_import_torchmetrics():
    code = """
import sys, roc_metric
from roc_metric.functional.classification import binary_eer
assert roc_metric.functional.classification.eer and "torchmetrics" not in sys.modules
assert roc_metric.classification.EER is roc_metric.EER
"""
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)


@pytest.mark.parametrize("task", ["Multiclass", "MULTICLASS", ClassificationTask.MULTICLASS])
def test_a_task_may_be_written_in_any_case(task):
    data = probabilities("multiclass")
    assert type(roc_metric.AUROC(task, num_classes=3)) is roc_metric.MulticlassAUROC
    curve = roc_metric.roc(*data, task, num_classes=3, average="micro")
    assert isinstance(curve, roc_metric.ROCCurve)


def test_thresholds_are_an_attribute_as_theirs_are():
    ours, theirs = (p.classification.BinaryROC(thresholds=5) for p in (roc_metric, torchmetrics))
    assert ours.thresholds.equal(theirs.thresholds)


def test_a_subclass_may_set_attributes_of_those_names():
    metric = roc_metric.MulticlassAUROC(3)
    metric.thresholds = metric.num_classes = "mine"
    assert metric.clone().thresholds == "mine"
