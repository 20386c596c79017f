"""Quantiles of Student's t distribution, which neither torch nor NumPy has."""

import math
from statistics import NormalDist

_NEARLY_NORMAL = 10**4  # From this many degrees of freedom, two correction terms are enough.


def critical_value(level: float, dof: float = math.inf) -> float:
    """The t for which P(|T| <= t) = `level`. With infinite `dof`, T is normal."""
    t = -NormalDist().inv_cdf((1 - level) / 2)
    if dof >= _NEARLY_NORMAL:  # Fisher's expansion in 1 / dof
        return t + (t**3 + t) / (4 * dof) + (5 * t**5 + 16 * t**3 + 3 * t) / (96 * dof * dof)
    log_scale = math.lgamma((dof + 1) / 2) - math.lgamma(dof / 2) - math.log(dof * math.pi) / 2
    # The tail is convex, so Newton's steps rise from the normal quantile and never overshoot.
    for _ in range(200):
        density = math.exp(log_scale - (dof + 1) / 2 * math.log1p(t * t / dof))
        step = (_both_tails(t, dof, density) - (1 - level)) / (2 * density)
        if step <= 1e-13 * t:
            break
        t += step
    return t


def _both_tails(t: float, dof: float, density: float) -> float:
    """P(|T| > t), by a series of the incomplete beta function: from the centre, or the tails."""
    if t * t < min(dof, 9):
        return 1 - 2 * t * density * _series((dof + 1) / 2, 1.5, t * t / (dof + t * t))
    return 2 * t * density / dof * _series((dof + 1) / 2, dof / 2 + 1, dof / (dof + t * t))


def _series(a: float, c: float, x: float) -> float:
    """The hypergeometric function F(a, 1; c; x), for x < 1."""
    total, term, n = 1.0, 1.0, 0
    while term > 1e-17 * total:
        term *= x * (a + n) / (c + n)
        total += term
        n += 1
    return total
