"""Quantiles and tails of Student's t distribution, which neither torch nor NumPy has."""

import math
from statistics import NormalDist

_normal_quantile = NormalDist().inv_cdf


def critical_value(level: float, dof: float = math.inf) -> float:
    """The t for which P(|T| <= t) = `level`. With infinite `dof`, T is normal."""
    z = -_normal_quantile((1 - level) / 2)
    if dof == math.inf:
        return z
    t = _expansion(z, dof)
    if dof > 100 * (1 + z * z):  # The terms that it leaves out are below 1e-13 t.
        return t
    for _ in range(200):  # Newton's steps, each of which squares the error
        density = _density(t, dof)
        step = (_both_tails(t, dof, density) - (1 - level)) / (2 * density)
        t += step
        if abs(step) <= 1e-7 * t + 1e-15:
            break
    return t


def both_tails(t: float, dof: float = math.inf) -> float:
    """P(|T| > t), for t >= 0."""
    if dof == math.inf or not math.isfinite(t):
        return math.erfc(t / math.sqrt(2))
    if dof > 10**4:  # The series would be slow, and this normal deviate is within 1e-9 z^3.
        return math.erfc(math.sqrt((dof - 0.5) * math.log1p(t * t / dof) / 2))
    return _both_tails(t, dof, _density(t, dof))


def _density(t: float, dof: float) -> float:
    log_scale = math.lgamma((dof + 1) / 2) - math.lgamma(dof / 2) - math.log(dof * math.pi) / 2
    return math.exp(log_scale - (dof + 1) / 2 * math.log1p(t * t / dof))


def _expansion(z: float, dof: float) -> float:
    """Fisher's series in 1 / dof for the t that matches a normal quantile, to its fourth term."""
    s = z * z
    first = (s + 1) / 4
    second = ((5 * s + 16) * s + 3) / 96
    third = (((3 * s + 19) * s + 17) * s - 15) / 384
    fourth = ((((79 * s + 776) * s + 1482) * s - 1920) * s - 945) / 92160
    return z * (1 + (first + (second + (third + fourth / dof) / dof) / dof) / dof)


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
