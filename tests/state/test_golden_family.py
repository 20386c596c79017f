"""What was stored in format version 2 or later still opens, whole."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.distributed.checkpoint as dcp
from by_search import assert_found, search
from extension import BestF1
from oracles import (
    assert_curve,
    assert_pr_curve,
    assert_result,
    assert_same,
    close,
    delong_std_error,
    groups_by_hand,
    pair_credits,
    sklearn_auc,
    sklearn_columns,
    sklearn_value,
)
from processes import run_ranks

import roc_metric
from roc_metric import BinaryAUROC, GroupedAUROC, MulticlassAUROC, MultilabelAUROC
from roc_metric._state.checkpoint import FORMAT_VERSION

GOLDEN = Path(__file__).parent.parent / "golden"
SCORES, LABELS, WEIGHTS, GROUPS, LOGITS, CLASSES, TAGS = torch.load(
    GOLDEN / "version_2/samples.pt"
).values()
DATA, SOFTMAX = (SCORES, LABELS), LOGITS.softmax(1)
EVERY_VERSION = pytest.mark.parametrize("version", range(2, FORMAT_VERSION + 1))


def binned(scores, grid=None):
    return torch.bucketize(
        scores, torch.tensor(grid) if grid else torch.linspace(0, 1, 11), right=True
    )


def macro(scores, labels):
    return sklearn_columns("auroc", scores, labels)["macro"]


AREA, WEIGHTED = sklearn_auc(*DATA), sklearn_auc(*DATA, WEIGHTS)
BY_GROUP = groups_by_hand(*DATA, GROUPS)["macro"]
# For each saved metric: how to build it, its value, and a batch of all its samples.
SAVED = {
    **dict.fromkeys(["raw", "faulty", "resumed", "folded"], (BinaryAUROC, AREA, DATA)),
    **dict.fromkeys(["weighted", "folded weights"], (BinaryAUROC, WEIGHTED, (*DATA, WEIGHTS))),
    "binned": (lambda: BinaryAUROC(thresholds=11), sklearn_auc(binned(SCORES), LABELS), DATA),
    "listed": (
        lambda: BinaryAUROC(thresholds=[0.3, 0.6], ignore_index=-1),
        sklearn_auc(binned(SCORES, [0.3, 0.6]), LABELS, WEIGHTS),
        (*DATA, WEIGHTS),
    ),
    "logits": (lambda: MulticlassAUROC(3), macro(SOFTMAX, CLASSES), (LOGITS, CLASSES)),
    "probabilities": (lambda: MulticlassAUROC(3), macro(SOFTMAX, CLASSES), (SOFTMAX, CLASSES)),
    "binned classes": (
        lambda: MulticlassAUROC(3, thresholds=11),
        macro(binned(SOFTMAX), CLASSES),
        (SOFTMAX, CLASSES),
    ),
    "multilabel": (lambda: MultilabelAUROC(3), macro(LOGITS, TAGS), (LOGITS, TAGS)),
    "grouped": (GroupedAUROC, BY_GROUP, (*DATA, GROUPS)),
    "named groups": (GroupedAUROC, BY_GROUP, (*DATA, [f"site {group}" for group in GROUPS])),
}


def stored(version, name):
    path = GOLDEN / f"version_{version}" / name
    return torch.load(path) if path.suffix == ".pt" else pickle.loads(path.read_bytes())


def loaded(state, build=BinaryAUROC):
    metric = build()
    metric.load_state_dict(state)
    return metric


def both_forms(version, name, build=BinaryAUROC):
    return loaded(stored(version, "states.pt")[name], build), stored(version, "module.pickle")[name]


@EVERY_VERSION
@pytest.mark.parametrize("name", SAVED)
def test_a_metric_has_its_samples_and_takes_more(version, name):
    build, value, batch = SAVED[name]
    for metric in both_forms(version, name, build):
        if name == "faulty":
            with pytest.raises(ValueError, match="labels 0 and 1"):
                metric.compute()
        close(metric.compute(), value, 1e-10)
        metric.update(*batch)
        metric.persistent(True)
        close(loaded(metric.state_dict(), build).compute(), value, 1e-10)
        if build is BinaryAUROC and len(batch) == 2:
            assert metric.confusion_counts().tp[-1] == LABELS.sum() * (
                51 if name == "folded" else 2
            )


@EVERY_VERSION
def test_a_metric_keeps_what_is_known_of_its_samples(version):
    for metric in both_forms(version, "clustered"):
        assert_same(metric.confidence_interval(), roc_metric.auroc_interval(*DATA, groups=GROUPS))
    for name, message in (("maps", "several values for each"), ("folded weights", "has summed")):
        for metric in both_forms(version, name):
            with pytest.raises(ValueError, match=message):
                metric.bootstrap()


@pytest.mark.parametrize("version", range(3, FORMAT_VERSION + 1))
def test_what_was_still_to_be_decided_is_decided_after_loading(version):
    for metric in both_forms(version, "padded"):
        assert_same(metric.confusion_counts(), roc_metric.confusion_counts(*DATA))
    for metric in both_forms(version, "either", lambda: MulticlassAUROC(3, thresholds=11)):
        close(metric.compute(), macro(binned(LOGITS.sigmoid()), CLASSES))
        metric.update(LOGITS, CLASSES)
        rows = torch.cat([LOGITS.sigmoid(), LOGITS]).softmax(1)
        close(metric.compute(), macro(binned(rows), CLASSES.repeat(2)))


@EVERY_VERSION
def test_a_pickled_module_keeps_its_options_collections_and_wrappers(version):
    held = stored(version, "module.pickle")
    for result in (
        held["roc"].compute(),
        held["running"].compute(),
        *held["both"].compute().values(),
    ):
        assert_result(result, *DATA)
    close(held["partial"].compute(), sklearn_auc(*DATA, max_fpr=0.3))
    close(held["precision"].compute(), sklearn_value("average_precision", *DATA))
    assert_result(held["empty"](*DATA), *DATA)
    held["macro curve"].update(LOGITS, CLASSES)
    close(held["macro curve"].compute().auc(), macro(SOFTMAX, CLASSES))


@EVERY_VERSION
def test_saved_results_keep_their_types_and_values(version):
    results = stored(version, "results.pt")
    assert len(results) == 12
    assert all(type(result) is getattr(roc_metric, name) for name, result in results.items())
    assert_curve(results["ROCCurve"], *DATA)
    assert_pr_curve(results["PRCurve"], *DATA)
    assert_curve(results["ROCCurves"].column(1), LOGITS[:, 1], TAGS[:, 1])
    assert_pr_curve(results["PRCurves"].column(1), LOGITS[:, 1], TAGS[:, 1])
    close(results["AUROCInterval"].std_error, delong_std_error(pair_credits(*DATA)))
    close(np.nanmean(results["GroupAUROCs"].auc), BY_GROUP)
    close(results["Interval"].estimate, AREA)
    close(stored(version, "bootstrap.pickle").auc().estimate, AREA)


def _on_two_ranks(rank, world, version):
    states, counts = stored(version, f"rank_{rank}.pt"), roc_metric.confusion_counts(*DATA)
    for name in ("own", "synced"):
        assert_same(loaded(states[name]).confusion_counts(), counts)
    metric = loaded(states["binned"], SAVED["binned"][0])
    assert_same(metric.confusion_counts(), roc_metric.confusion_counts(*DATA, 11))

    metric = loaded(states["replicated"])
    close(metric.compute(), AREA)
    if version == 2:
        with pytest.raises(ValueError, match="each of them several times"):
            metric.confusion_counts()
        with pytest.raises(ValueError, match="each of them several times"):
            loaded(states["replicated"], lambda: roc_metric.StatisticMetric(BestF1())).compute()
    else:
        assert_same(metric.confusion_counts(), counts)

    for name in ["distributed"] + ["shards"] * (version > 2):
        metric = BinaryAUROC()
        metric.persistent(True)
        planner = dcp.DefaultLoadPlanner(allow_partial_load=version == 2)
        dcp.load(
            {"auroc": metric}, checkpoint_id=GOLDEN / f"version_{version}" / name, planner=planner
        )
        assert_same(metric.confusion_counts(), counts)


@EVERY_VERSION
def test_what_two_ranks_saved_counts_once(version):
    run_ranks(_on_two_ranks, 2, version)


def test_version_2_shards_with_equal_samples_are_told_apart_by_their_ranks():
    def total(*ranks):
        shard, metric = stored(2, "states.pt")["raw"], BinaryAUROC()
        for rank in ranks:
            metric.merge_state(loaded(shard | {"saved_by": rank}))
        counts = metric.confusion_counts()
        return counts.tp[-1] + counts.fp[-1]

    assert total(0, 0) == len(SCORES)
    assert total(0, 1) == 2 * len(SCORES)


@pytest.mark.parametrize("version", range(3, FORMAT_VERSION + 1))
def test_names_and_the_metrics_of_one_point_open(version):
    folder = GOLDEN / f"version_{version}"
    saved, module = (
        torch.load(folder / "named.pt"),
        pickle.loads((folder / "named.pickle").read_bytes()),
    )
    all_results = [saved["results"], {name: metric.compute() for name, metric in module.items()}]
    module.load_state_dict(saved["states"])
    all_results.append({name: metric.compute() for name, metric in module.items()})
    for results in all_results:
        assert results["sites"].groups == [f"site {i}" for i in range(6)]
        close(results["sites"].auc, groups_by_hand(*DATA, GROUPS)["none"][1])
        close(results["curves"].column("cat").auc(), sklearn_auc(SOFTMAX[:, 1], CLASSES == 1))
        assert_found(results["point"], search("specificity_at_sensitivity", 0.9, *DATA), SCORES)
        close(results["eer"], search("eer", None, *DATA))
        close(results["logauc"], search("logauc", (0.1, 0.5), *DATA))


def test_string_ids_that_version_2_saved_give_only_averages():
    metric = GroupedAUROC(None)
    metric.load_state_dict(torch.load(GOLDEN / "version_2/states.pt")["named groups"])
    with pytest.raises(ValueError, match="lacks the strings"):
        metric.compute()
    close(metric.summary()["auc"], BY_GROUP)


@pytest.mark.parametrize("version", range(3, FORMAT_VERSION + 1))
def test_named_intervals_and_a_paired_bootstrap_open(version):
    *pickled, paired = stored(version, "intervals.pickle")
    close(paired.auc().estimate, AREA - sklearn_auc(WEIGHTS, LABELS))
    area, precision = (
        sklearn_value(n, LOGITS[:, 1], TAGS[:, 1]) for n in ("auroc", "average_precision")
    )
    for results in (pickled, torch.load(GOLDEN / f"version_{version}/intervals.pt")):
        close([result.column("b")[0] for result in results], [area, precision, 2 * area - 1])
        assert {result.level for result in results} == {0.9}


def test_intervals_that_version_2_pickled_open_as_todays_types():
    results = torch.load(GOLDEN / "version_2/results.pt", weights_only=False)
    for name in ("AUROCInterval", "AUROCComparison", "Interval"):
        assert type(results[name]) is getattr(roc_metric, name)
