"""A `task=` function or class is the task's own, with every argument passed on."""

import pytest
from family import KINDS
from oracles import assert_same, draw, draw_columns

import roc_metric

FUNCTIONS = ["auroc", "roc", "average_precision", "precision_recall_curve"]


@pytest.mark.parametrize("task", ["binary", "multiclass", "multilabel"])
@pytest.mark.parametrize(("name", "kind"), list(zip(FUNCTIONS, KINDS[:4], strict=True)))
def test_it_gives_what_the_tasks_own_form_gives(name, kind, task):
    scores, labels = draw(40) if task == "binary" else draw_columns(task, 40, 3)
    labels[-3:] = -1
    options = {"thresholds": 6, "ignore_index": -1}
    options |= {"multiclass": {"num_classes": 3}, "multilabel": {"num_labels": 3}}.get(task, {})
    if task == "multiclass" or (task == "multilabel" and name in FUNCTIONS[::2]):
        options["average"] = "micro"
    if (task, name) == ("binary", "auroc"):
        options["max_fpr"] = 0.4
    batch = scores.sigmoid(), labels
    expected = getattr(roc_metric, f"{task}_{name}")(*batch, **options)
    assert_same(getattr(roc_metric, name)(*batch, task, **options), expected)
    assert_same(getattr(roc_metric, kind)(task, **options)(*batch), expected)


def test_an_argument_that_the_task_lacks_is_refused():
    batch = draw_columns("multilabel", 10, 3)
    with pytest.raises(ValueError, match="have no average"):
        roc_metric.roc(*batch, "multilabel", num_labels=3, average="macro")
    with pytest.raises(ValueError, match="max_fpr is for binary tasks"):
        roc_metric.auroc(*batch, "multilabel", num_labels=3, max_fpr=0.5)
