import math

import pytest
import scipy.stats
from scipy.stats import t

from roc_metric._stats.student import both_tails, critical_value


@pytest.mark.parametrize("dof", [1, 1.3, 2, 5.5, 30, 130, 500, 999, 9999, 10**4, 10**9, math.inf])
def test_critical_values_are_scipys(dof):
    for level in (0.001, 0.5, 0.9, 0.95, 0.999, 1 - 1e-9):
        assert critical_value(level, dof) == pytest.approx(t.isf((1 - level) / 2, dof), rel=1e-10)


@pytest.mark.parametrize("dof", [1, 2.5, 30, 9999, 10_001, 1e9])
def test_tails_are_scipys(dof):
    for x in (0, 0.5, 2.99, 3.01, 8):
        assert both_tails(x, dof) == pytest.approx(2 * scipy.stats.t.sf(x, dof), rel=1e-6)
