"""From an estimate and its variance to a confidence interval, and from two of those to a test."""

import math
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from .student import both_tails, critical_value
from .undefined import warn

Method: TypeAlias = Literal["logit", "wald"]
METHODS = ("logit", "wald")
USUAL_LEVEL = 0.95


class Prior(NamedTuple):
    """What the sample sizes alone say of an estimate's variance, whatever the scores are."""

    units: float  # One unseen sample or group can move the estimate by one over this.
    pairs: float
    others: float = 0

    @classmethod
    def of_area(cls, positives: float, negatives: float) -> "Prior":
        """Newcombe's method 5 (Statistics in Medicine 2006, 25:559)."""
        others = (positives + negatives) / 2 - 1
        return cls(min(positives, negatives), positives * negatives, others)

    @classmethod
    def of_precision(cls, positives: float, negatives: float) -> "Prior":
        """The binomial variance, as in Wilson's interval.

        A negative above all scores costs as much as missing about log(positives) positives, which
        matters where there are too few negatives to rule one out.
        """
        units = max(min(positives, negatives), positives / (1 + math.log(positives)))
        return cls(units, units)

    def variance(self, x: float) -> float:
        return x * (1 - x) * (1 + self.others * ((1 - x) / (2 - x) + x / (1 + x))) / self.pairs


class Estimate(NamedTuple):
    """A number in [0, 1], or the difference of two."""

    value: float
    variance: float = math.nan  # NaN where there are too few samples or groups
    dof: float = math.nan  # the degrees of freedom of `variance`
    prior: Prior = Prior(1, 1)
    bias: float = 0  # by how much the jackknife finds `value` too high


def ends(estimate: Estimate, level: float, method: Method = "logit") -> tuple[float, float]:
    value, variance, dof, prior, bias = estimate
    if math.isnan(value + variance):
        return math.nan, math.nan
    std_error, z = math.sqrt(variance), critical_value(level)
    if method == "wald":
        _warn_if_zero(std_error)
        return max(value - z * std_error, 0), min(value + z * std_error, 1)
    if not (std_error and 0 < value < 1):
        return _score_limit(estimate, value, 0, z), _score_limit(estimate, value, 1, z)
    # On the logit scale the estimate is nearly symmetric, and the ends stay inside (0, 1).
    margin, bias = critical_value(level, dof) * std_error, max(bias, 0)
    # The true bias of an average precision lies between 0 and about twice the jackknife's.
    low, high = _shifted(value, -margin - 2 * bias), _shifted(value, margin)
    # Few samples often miss a model's rare, large errors, and then their variance misses them too.
    if value >= 0.5:
        low = _score_limit(estimate, low, max(low - 1 / prior.units, 0), z)
    if value <= 0.5:
        high = _score_limit(estimate, high, min(high + 1 / prior.units, 1), z)
    return low, high


def _shifted(value: float, by: float) -> float:
    """`value`, moved by the step on the logit scale that starts out like this one."""
    odds = value * math.exp(max(-700, min(by / (value * (1 - value)), 700)))
    return odds / (odds + (1 - value))


def _score_limit(estimate: Estimate, inside: float, outside: float, z: float) -> float:
    """The furthest point from `inside` to `outside` that has the estimate within `z` of its prior
    standard errors, or `inside` if none has."""

    def is_near(x: float) -> bool:
        return (x - estimate.value) ** 2 <= z * z * estimate.prior.variance(x)

    if is_near(outside):
        return outside
    if is_near(inside):
        while (x := (inside + outside) / 2) not in (inside, outside):
            inside, outside = (x, outside) if is_near(x) else (inside, x)
    return inside


def margins_of_difference(a: Any, b: Any, unshared: Any = 1) -> tuple[Any, Any]:
    """How far the interval of a - b reaches down and up, from each one's (value, low, high).

    For independent estimates this is MOVER (Zou and Donner, Statistics in Medicine 2008, 27:1693).
    For others, `unshared` is the variance of their difference over the sum of their variances.
    """
    scale = np.sqrt(unshared)
    return scale * np.hypot(a[0] - a[1], b[2] - b[0]), scale * np.hypot(a[2] - a[0], b[0] - b[1])


def paired_test(
    a: Estimate, b: Estimate, difference: Estimate, level: float, method: Method
) -> tuple[float, ...]:
    """The fields of a comparison of two models on the same samples."""
    value, variance, dof, _, _ = difference
    if math.isnan(value + variance):
        return value, *[math.nan] * 4
    if method == "wald":
        return of_difference(value, math.sqrt(variance), math.sqrt(variance), level)
    both = a.variance + b.variance
    # Models that agree on every unit seen may still differ on the next one.
    unshared = max(variance / both, 1 / a.prior.units) if both else 1
    first, second = ((e.value, *ends(e, USUAL_LEVEL)) for e in (a, b))
    margins = margins_of_difference(first, second, unshared)
    below, above = (float(margin) / critical_value(USUAL_LEVEL, dof) for margin in margins)
    return of_difference(value, below, above, level, dof)


def of_difference(
    difference: float, below: float, above: float, level: float, dof: float = math.inf
) -> tuple[float, ...]:
    """The difference, its interval's ends, z and p, from its standard error on either side."""
    toward_zero = below if difference > 0 else above
    _warn_if_zero(toward_zero)
    z = difference / toward_zero if toward_zero else difference and difference * math.inf
    t = critical_value(level, dof)
    return difference, difference - t * below, difference + t * above, z, both_tails(abs(z), dof)


def _warn_if_zero(std_error: float) -> None:
    if not std_error:
        warn(
            "The estimated variance is zero, as it is for separated classes, constant scores or "
            'two models that rank alike. With method="wald" the interval then has no width, and '
            "does not show the uncertainty. Leave method at its default.",
        )
