"""Choosing the points of a long curve that are worth keeping.

Marks are spread along the curve. Both ends stay, and so do the points on both sides of each mark.
"""

import torch
from torch import Tensor

from .._backend.arrays import to_array, to_tensor
from .._stats.lookup import take


def roc_index(fpr: Tensor, tpr: Tensor, max_points: int) -> Tensor:
    """Half of the marks are even, and the rest crowd towards FPR 0 and TPR 1.

    Between two points that stay, either nothing was dropped or fpr + tpr rises by no more than
    the step between even marks, which bounds the change in area.
    """
    marks = (max_points - 2) // 2
    even, at_high_tpr = (marks + 1) // 2, marks // 8
    at_low_fpr = marks - even - at_high_tpr
    least_fpr = take(fpr, torch.searchsorted(fpr, 0.0, right=True))
    least_fnr = 1 - take(tpr, torch.searchsorted(tpr, 1.0) - 1)
    after = [
        torch.searchsorted(to_tensor(to_array(fpr) + to_array(tpr)), 2 * _steps(even, fpr)),
        torch.searchsorted(fpr, least_fpr ** _up_to_one(at_low_fpr, fpr)),
        torch.searchsorted(tpr, 1 - least_fnr ** _up_to_one(at_high_tpr, fpr), right=True),
    ]
    return _around(torch.cat(after), len(fpr))


def pr_index(precision: Tensor, recall: Tensor, max_points: int) -> Tensor:
    """Half of the marks are even in recall, and half in the distance that precision travels."""
    marks = (max_points - 2) // 2
    by_precision = marks // 2
    heights = to_array(precision)
    travelled = to_tensor(abs(heights[1:] - heights[:-1]).cumsum(0))
    after = [
        torch.searchsorted(to_tensor(-to_array(recall)), -_steps(marks - by_precision, recall)),
        torch.searchsorted(travelled, travelled[-1] * _steps(by_precision, recall)) + 1,
    ]
    return _around(torch.cat(after), len(recall))


def _steps(count: int, like: Tensor) -> Tensor:
    """`count` even steps strictly between 0 and 1."""
    return torch.arange(1, count + 1, dtype=like.dtype, device=like.device) / (count + 1)


def _up_to_one(count: int, like: Tensor) -> Tensor:
    """Even steps that end at 1, so that the last mark is the least rate itself."""
    return torch.arange(1, count + 1, dtype=like.dtype, device=like.device) / count


def _around(after: Tensor, size: int) -> Tensor:
    ends = torch.arange(2, device=after.device) * size
    return torch.cat([ends, after - 1, after]).clamp(0, size - 1).unique()
