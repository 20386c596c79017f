"""Seeded inputs, and answers that owe nothing to the code under test."""

import numpy as np
import pytest
import torch
from sklearn.metrics import (
    average_precision_score,
    precision_recall_curve,
    roc_auc_score,
    roc_curve,
)

FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
KINDS = ["probabilities", "logits", "negative", "tied", "heavy tie", "constant", "close"]

# Hanley and McNeil 1982, Radiology 143:29, table 1: ratings 1 to 5 of 58 normal and 51 abnormal.
HANLEY_SCORES = np.repeat([1, 2, 3, 4, 5] * 2, [33, 6, 6, 11, 2, 3, 2, 2, 11, 33])
HANLEY_LABELS = np.repeat([0, 1], [58, 51])


def draw(size, kind="logits", dtype=torch.float32, seed=0, device="cpu"):
    """Scores and labels, with both classes wherever there is room for them."""
    if torch.device(device).type == "mps" and dtype == torch.float64:
        pytest.skip("MPS has no float64")
    random = np.random.default_rng([seed, size])
    labels = (random.random(size) < 0.35).astype(np.int64)
    labels[:2] = [0, 1][:size]
    logits = random.normal(size=size) + labels
    scores = {
        "probabilities": 1 / (1 + np.exp(-logits)),
        "logits": logits,
        "negative": -np.exp(-logits),
        "tied": logits.round(),
        "heavy tie": np.where(random.random(size) < 0.8, 0.25, logits),
        "constant": np.full(size, 0.5),
        "close": 1 + (8 * logits).round() * torch.finfo(dtype).eps,
    }[kind]
    return torch.from_numpy(scores).to(device, dtype), torch.from_numpy(labels).to(device)


def draw_weights(size, seed=0, device="cpu"):
    weights = np.random.default_rng(seed).exponential(size=size)
    weights[2::7] = 0
    return torch.from_numpy(weights).to(device, torch.float32)


def as_numpy(values):
    if isinstance(values, torch.Tensor):
        return values.cpu().double().numpy()
    return None if values is None else np.asarray(values, float)


def sklearn_auc(scores, labels, weights=None, max_fpr=None):
    return roc_auc_score(
        as_numpy(labels), as_numpy(scores), sample_weight=as_numpy(weights), max_fpr=max_fpr
    )


def close(actual, expected, tolerance=1e-12):
    if getattr(getattr(actual, "device", None), "type", None) == "mps":
        tolerance = 1e-6
    np.testing.assert_allclose(as_numpy(actual), expected, rtol=0, atol=tolerance)


def assert_curve(curve, scores, labels, weights=None):
    fpr, tpr, thresholds = roc_curve(
        as_numpy(labels), as_numpy(scores), sample_weight=as_numpy(weights), drop_intermediate=False
    )
    tolerance = 1e-12 if weights is None else 1e-10
    close(curve.fpr, fpr, tolerance)
    close(curve.tpr, tpr, tolerance)
    np.testing.assert_array_equal(as_numpy(curve.thresholds)[1:], thresholds[1:])
    assert curve.thresholds[0] > curve.thresholds[1]


def assert_result(result, scores, labels, weights=None):
    if isinstance(result, tuple):
        assert_curve(result, scores, labels, weights)
    else:
        close(result, sklearn_auc(scores, labels, weights), 1e-12 if weights is None else 1e-10)


def assert_same(a, b):
    torch.testing.assert_close(a, b, rtol=0, atol=0, equal_nan=True)


def pair_credits(scores, labels):
    """Positives by negatives: 1 where the positive is higher, and 1/2 for a tie."""
    scores, labels = as_numpy(scores), as_numpy(labels)
    positives, negatives = scores[labels == 1][:, None], scores[labels == 0]
    return (positives > negatives) + 0.5 * (positives == negatives)


def delong_std_error(credits):
    by_positive, by_negative = credits.mean(1), credits.mean(0)
    return np.sqrt(sum(v.var(ddof=1) / len(v) for v in (by_positive, by_negative)))


def state_tensors(metric):
    return [tensor for column in metric.metric_state.values() for tensor in column]


def state_bytes(metric):
    return sum(
        getattr(tensor, "host", tensor).untyped_storage().nbytes()
        for tensor in state_tensors(metric)
    )


def draw_columns(task, rows, columns, kind="logits", dtype=torch.float32, seed=0, device="cpu"):
    """(rows, columns) scores, and labels of which each column has both classes if there is room."""
    scores, labels = draw(rows * columns, "logits" if kind == "softmax" else kind, dtype, seed)
    scores, labels = scores.view(rows, columns), labels.view(rows, columns)
    if task == "multiclass":
        labels = torch.from_numpy(np.random.default_rng(seed).permutation(rows) % columns)
    elif rows > 1:
        labels[0], labels[1] = 0, 1
    if kind == "softmax":
        scores = scores.double().softmax(1).to(dtype)
    return scores.to(device), labels.to(device)


def one_hot(labels, columns):
    """Multilabel labels as they are, and classes as a column each. A label below 0 stays."""
    labels = as_numpy(labels)
    if labels.ndim == 2:
        return labels
    return np.where(labels[:, None] < 0, -1, labels[:, None] == np.arange(columns))


def sklearn_value(name, scores, labels, weights=None):
    """The "auroc" or "average_precision" of the labels that are not -1; NaN where undefined."""
    scores, labels = as_numpy(scores), as_numpy(labels)
    mass = np.ones(len(labels)) if weights is None else as_numpy(weights)
    kept = (labels >= 0) & (mass > 0)
    scores, labels, mass = scores[kept], labels[kept], mass[kept]
    if not (labels == 1).any() or (name == "auroc" and labels.all()):
        return np.nan
    function = roc_auc_score if name == "auroc" else average_precision_score
    return function(labels, scores, sample_weight=mass)


def sklearn_columns(name, scores, labels, weights=None):
    """Each average of the columns' values, by its name."""
    scores = as_numpy(scores)
    labels = one_hot(labels, scores.shape[1])
    mass = np.ones(len(labels)) if weights is None else as_numpy(weights)
    mass = np.broadcast_to(mass.reshape(len(labels), -1), labels.shape)
    values = np.array(
        [sklearn_value(name, *c) for c in zip(scores.T, labels.T, mass.T, strict=True)]
    )
    defined, support = ~np.isnan(values), (mass * (labels == 1)).sum(0)
    return {
        "none": values,
        "macro": values[defined].mean(),
        "weighted": np.average(values[defined], weights=support[defined]),
        "micro": sklearn_value(name, scores.ravel(), labels.ravel(), mass.ravel()),
    }


def assert_pr_curve(curve, scores, labels, weights=None):
    mass = np.ones(len(labels)) if weights is None else as_numpy(weights)
    kept = mass > 0
    precision, recall, thresholds = precision_recall_curve(
        as_numpy(labels)[kept], as_numpy(scores)[kept], sample_weight=mass[kept]
    )
    tolerance = 1e-12 if weights is None else 1e-10
    close(curve.precision, precision, tolerance)
    close(curve.recall, recall, tolerance)
    np.testing.assert_array_equal(as_numpy(curve.thresholds), thresholds)


def groups_by_hand(scores, labels, groups, weights=None):
    """Each average of the groups' AUROCs from their pairs, by its name."""
    scores, labels, groups = as_numpy(scores), as_numpy(labels), groups.cpu().numpy()
    mass = np.ones(len(labels)) if weights is None else as_numpy(weights)
    ids, rows = np.unique(groups[(labels >= 0) & (mass > 0)]), []
    for group in ids:
        own = groups == group
        positive, negative = (mass[own & (labels == label)] for label in (1, 0))
        pairs = positive.sum() * negative.sum()
        right = positive @ pair_credits(scores[own], labels[own]) @ negative
        rows.append((right / pairs if pairs else np.nan, positive.sum(), negative.sum()))
    auc, positives, negatives = np.array(rows).T
    defined = ~np.isnan(auc)
    return {
        "none": (ids, auc, positives, negatives),
        "macro": auc[defined].mean(),
        "weighted": np.average(auc[defined], weights=(positives + negatives)[defined]),
    }
