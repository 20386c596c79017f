"""From an estimate and its variance to a confidence interval or a test."""

import math
from typing import Literal, NamedTuple, TypeAlias

import torch
from torch import Tensor

from .._backend.arrays import CPU, scalar
from .student import critical_value
from .undefined import warn
from .variance import Variance

Method: TypeAlias = Literal["logit", "wald"]
METHODS = ("logit", "wald")


class AUROCInterval(NamedTuple):
    """An AUROC, the ends of its confidence interval, and its standard error.

    Attributes:
        auc: The AUROC of all samples. Each field is a 0-d tensor.
        low: The interval's lower end.
        high: Its upper end.
        std_error: DeLong's standard error or, with groups, Obuchowski's.

    >>> from roc_metric import auroc_interval
    >>> auc, low, high, std_error = auroc_interval([1, 2, 4, 3, 5, 6], [0, 0, 0, 1, 1, 1])
    >>> bool(0 < low < auc < high < 1)
    True
    """

    auc: Tensor
    low: Tensor
    high: Tensor
    std_error: Tensor


class AUROCComparison(NamedTuple):
    """AUROC a minus AUROC b, the ends of its confidence interval, and the two-sided z test of it.

    Attributes:
        difference: AUROC a minus AUROC b. Each field is a 0-d tensor.
        low: The lower end of the difference's interval.
        high: Its upper end.
        z: The difference over its standard error.
        p_value: The chance of a `z` at least as far from 0, were the two AUROCs equal.

    >>> from roc_metric import compare_auroc
    >>> difference, low, high, z, p_value = compare_auroc([4, 3, 2, 1], [4, 2, 3, 1], [1, 1, 0, 0])
    >>> round(p_value.item(), 2)
    0.48
    """

    difference: Tensor
    low: Tensor
    high: Tensor
    z: Tensor
    p_value: Tensor


def auroc_interval(
    auc: float, variance: Variance, level: float, method: Method, device: torch.device
) -> AUROCInterval:
    std_error = math.sqrt(variance.value)
    if method == "wald":
        _warn_if_zero(std_error)
        margin = critical_value(level) * std_error
        low, high = max(auc - margin, 0), min(auc + margin, 1)
    elif std_error and 0 < auc < 1:
        # On the logit scale the estimate is nearly symmetric, and the ends stay inside (0, 1).
        margin = critical_value(level, variance.dof) * std_error / (auc * (1 - auc))
        shrink = math.exp(-min(margin, 700))
        low, high = auc * shrink / (auc * shrink + (1 - auc)), auc / (auc + (1 - auc) * shrink)
    else:
        low, high = (_score_limit(auc, end, variance.units, level) for end in (0, 1))
    return AUROCInterval(*(scalar(value, device) for value in (auc, low, high, std_error)))


def _score_limit(auc: float, end: float, units: tuple[int, int], level: float) -> float:
    """The AUROC nearest to `end` that is within z of its own standard errors of `auc`.

    This is Newcombe's method 5 (Statistics in Medicine 2006, 25:559). Its variance depends only on
    the sample sizes and the candidate, so it serves where the samples show no variance.
    """
    z, others = critical_value(level), sum(units) / 2 - 1
    inside, outside = auc, end
    while (x := (inside + outside) / 2) not in (inside, outside):
        spread = 1 + others * ((1 - x) / (2 - x) + x / (1 + x))
        if (x - auc) ** 2 <= z * z * x * (1 - x) * spread / math.prod(units):
            inside = x
        else:
            outside = x
    return inside


def z_test(
    difference: float, std_error: float, level: float, device: torch.device
) -> AUROCComparison:
    _warn_if_zero(std_error)
    margin = critical_value(level) * std_error
    z = difference / std_error if std_error else difference and difference * math.inf
    p_value = math.erfc(abs(z) / math.sqrt(2))
    values = difference, difference - margin, difference + margin, z, p_value
    return AUROCComparison(*(scalar(value, device) for value in values))


def compare_independent(a: AUROCInterval, b: AUROCInterval, level: float) -> AUROCComparison:
    aucs, errors = [], []
    for interval in (a, b):
        auc, low, high, std_error = map(float, interval)
        aucs.append(auc)
        # Separated classes have a standard error of 0, and only their interval shows the doubt.
        errors.append(std_error or max(auc - low, high - auc) / critical_value(level))
    device = a.auc.device if isinstance(a.auc, Tensor) else CPU  # A paper's figures are floats.
    return z_test(aucs[0] - aucs[1], math.hypot(*errors), level, device)


def _warn_if_zero(std_error: float) -> None:
    if not std_error:
        warn(
            "The estimated variance is zero, as it is for separated classes, constant scores or "
            "two models that rank alike. The interval has no width, and does not show the "
            "uncertainty.",
        )
