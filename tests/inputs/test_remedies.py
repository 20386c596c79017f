"""An error's remedy fits the input: each test follows it, and gets the right value."""

import math

import numpy as np
import pandas as pd
import pytest
import torch
from oracles import close, draw, draw_columns, sklearn_auc, sklearn_columns

from roc_metric import (
    BinaryAUROC,
    GroupedAUROC,
    MulticlassAUROC,
    binary_auroc,
    multiclass_auroc,
    multilabel_auroc,
)

SCORES, LABELS = draw(120)
AREA, REST = sklearn_auc(SCORES, LABELS), sklearn_auc(SCORES[6:], LABELS[6:])
CLASS_SCORES, CLASSES = draw_columns("multiclass", 120, 3, "softmax")
MACRO = sklearn_columns("auroc", CLASS_SCORES, CLASSES)["macro"]


def remedy(function, *args, **options):
    with pytest.raises((ValueError, TypeError)) as caught:
        function(*args, **options)
    return str(caught.value)


def test_classes_in_the_last_dimension():
    preds, target = CLASS_SCORES.view(6, 20, 3), CLASSES.view(6, 20)
    assert remedy(multiclass_auroc, preds, target, 3).endswith("Pass preds.movedim(-1, 1).")
    assert "num_classes=3) or another multiclass metric with preds.movedim(-1, 1)" in remedy(
        binary_auroc, preds, target
    )
    close(multiclass_auroc(preds.movedim(-1, 1), target, 3), MACRO)

    target = torch.nn.functional.one_hot(target)
    assert "and target.movedim(-1, 1)" in remedy(multilabel_auroc, preds, target, 3)
    close(multilabel_auroc(preds.movedim(-1, 1), target.movedim(-1, 1), 3), MACRO)


def test_two_classes_in_the_last_dimension():
    logits, target = torch.stack([0 * SCORES, SCORES], 1).view(6, 20, 2), LABELS.view(6, 20)
    assert "logits[..., 1] - logits[..., 0]" in remedy(binary_auroc, logits, target)
    close(binary_auroc(logits[..., 1] - logits[..., 0], target), AREA)


def test_another_number_of_classes_or_a_single_sample():
    assert "Check num_classes" in remedy(multiclass_auroc, CLASS_SCORES, CLASSES, 4)
    metric = MulticlassAUROC(3)
    assert "preds[None] and target[None]" in remedy(metric.update, CLASS_SCORES[0], CLASSES[0])
    for preds, target in zip(CLASS_SCORES, CLASSES, strict=True):
        metric.update(preds[None], target[None])
    close(metric.compute(), MACRO)


def test_classes_counted_from_one():
    target = CLASSES + 1
    assert "pass target - 1" in remedy(multiclass_auroc, CLASS_SCORES, target, 3)
    close(multiclass_auroc(CLASS_SCORES, target - 1, 3), MACRO)
    assert "target - 1" not in remedy(multiclass_auroc, CLASS_SCORES, [3, *CLASSES[1:]], 3)


def test_soft_labels():
    target = 0.9 * LABELS + 0.05
    assert remedy(binary_auroc, SCORES, target).endswith("pass target >= 0.5.")
    close(binary_auroc(SCORES, target >= 0.5), AREA)


@pytest.mark.usefixtures("tiny_blocks")
def test_a_mask_with_blurred_edges():
    target = (255 * LABELS).byte()
    assert "pos_label" in remedy(binary_auroc, SCORES, target)
    close(binary_auroc(SCORES, target, pos_label=255), AREA)
    target[-20:] ^= torch.arange(20).byte()  # Only the last blocks show it.
    assert remedy(binary_auroc, SCORES, target).endswith("pass target > 127.")
    close(binary_auroc(SCORES, target > 127), AREA)


def test_multilabel_masks_of_0_and_255():
    target = 255 * torch.nn.functional.one_hot(CLASSES)
    assert "pass target == 255" in remedy(multilabel_auroc, CLASS_SCORES, target, 3)
    close(multilabel_auroc(CLASS_SCORES, target == 255, 3), MACRO)


@pytest.mark.parametrize("ignore_index", [None, -1, math.nan])
def test_minus_one_beside_nan(ignore_index):
    target = LABELS.float()
    target[:3], target[3:6] = -1, math.nan
    message = remedy(binary_auroc, SCORES, target, None, None, ignore_index)
    assert 'ignore_index=(-1, float("nan"))' in message
    close(binary_auroc(SCORES, target, ignore_index=(-1, math.nan)), REST)


def test_minus_one_as_the_negative_class_beside_nan():
    target = 2.0 * LABELS - 1
    target[:6] = math.nan
    assert "(target + 1) / 2" in remedy(binary_auroc, SCORES, target)
    close(binary_auroc(SCORES, (target + 1) / 2, ignore_index=math.nan), REST)


@pytest.mark.parametrize(
    "container",
    [
        list,
        lambda items: np.array(items, object),
        lambda items: pd.Series(items, dtype="boolean"),
        lambda items: pd.Series(items, dtype="boolean").astype("Int64"),
        lambda items: pd.DataFrame({"label": pd.array(items, "boolean")}),
    ],
)
def test_missing_labels(container):
    target = container([None] * 6 + LABELS[6:].bool().tolist())
    assert 'ignore_index=float("nan")' in remedy(binary_auroc, SCORES, target)
    close(binary_auroc(SCORES, target, ignore_index=math.nan), REST)


@pytest.mark.parametrize("call", ["update", "forward"])
def test_an_unknown_keyword(call):
    message = remedy(getattr(BinaryAUROC(), call), SCORES, LABELS, weights=1)
    assert message.startswith("BinaryAUROC.update(preds, target, sample_weight, groups) got an")
    assert "'weights'" in message
    assert remedy(getattr(GroupedAUROC(), call), SCORES, LABELS).startswith("GroupedAUROC.update(")
