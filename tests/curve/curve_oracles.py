"""Curve results that are built from scikit-learn and plain comparisons."""

import numpy as np
import torch
from sklearn.metrics import precision_recall_curve

from roc_metric import PRCurve, PRCurves, ROCCurves, binary_roc


def rates_at(scores, labels, thresholds):
    """FPR, TPR and precision of `scores >= t` for each threshold t."""
    flagged = scores.double()[None] >= torch.as_tensor(thresholds).cpu().double()[:, None]
    fp, tp = (flagged[:, labels == k].double().sum(1) for k in (0, 1))
    return fp / (labels == 0).sum(), tp / (labels == 1).sum(), (tp / (tp + fp)).nan_to_num(1)


def to_device(column, device):
    column = torch.as_tensor(np.asarray(column).copy())
    return column.to(device, torch.float32 if torch.device(device).type == "mps" else None)


def pr_curve(scores, labels, grid=None, device="cpu"):
    if grid is None and labels.any():
        columns = precision_recall_curve(labels, scores)
    else:
        thresholds = scores.unique() if grid is None else torch.tensor(grid)
        _, recall, precision = rates_at(scores, labels, thresholds)
        columns = np.append(precision, 1), np.append(recall, 0 * recall[0]), thresholds
    return PRCurve(*(to_device(column, device) for column in columns))


def draw_columns(rows, count, absent=(), seed=0):
    """Scores with ties and one-hot labels, as (columns, rows). `absent` classes never occur."""
    random = np.random.default_rng(seed)
    present = np.setdiff1d(np.arange(count), absent)
    labels = np.arange(count)[:, None] == random.permutation(np.resize(present, rows))
    scores = random.normal(size=labels.shape) + labels * random.uniform(0.3, 3, (count, 1))
    return torch.from_numpy(scores.round(2)).float(), torch.from_numpy(labels).long()


def _gather(kind, curves, binned):
    first, second, thresholds = map(list, zip(*curves, strict=True))
    if binned:
        return kind(torch.stack(first), torch.stack(second), thresholds[0])
    return kind(first, second, thresholds)


def roc_curves(scores, labels, grid=None, device="cpu"):
    """The caller must expect a warning for each undefined column."""
    pairs = zip(scores.to(device), labels.to(device), strict=True)
    return _gather(ROCCurves, [binary_roc(*p, grid, on_undefined="nan") for p in pairs], grid)


def pr_curves(scores, labels, grid=None, device="cpu"):
    pairs = zip(scores, labels, strict=True)
    return _gather(PRCurves, [pr_curve(*pair, grid, device) for pair in pairs], grid)
