"""Operating points, equal error rates and logarithmic areas, by trying every threshold."""

import math
from fractions import Fraction
from itertools import pairwise

import numpy as np
from oracles import as_numpy

# Each family's class name, with the argument that tests give it.
FAMILIES = {
    "specificity_at_sensitivity": ("SpecificityAtSensitivity", "min_sensitivity", 0.7),
    "sensitivity_at_specificity": ("SensitivityAtSpecificity", "min_specificity", 0.7),
    "precision_at_fixed_recall": ("PrecisionAtFixedRecall", "min_recall", 0.7),
    "recall_at_fixed_precision": ("RecallAtFixedPrecision", "min_precision", 0.4),
    "logauc": ("LogAUC", "fpr_range", (0.05, 0.6)),
    "eer": ("EER", None, None),
}
POINTS = list(FAMILIES)[:4]
ABOVE_ALL = "above all scores"


def confusion(scores, labels, weights, grid):
    """Rows of a threshold with its exact tp and fp, from high to low, and then the totals."""
    scores, labels = as_numpy(scores), as_numpy(labels)
    mass = np.ones(len(labels)) if weights is None else as_numpy(weights)
    kept = (labels >= 0) & (mass > 0)
    scores, labels = scores[kept], labels[kept]
    mass = np.array([Fraction(weight) for weight in mass[kept]], object)

    def flagged(mask):
        return [Fraction(mass[mask & (labels == label)].sum()) for label in (1, 0)]

    thresholds = sorted(set(scores) if grid is None else as_numpy(grid), reverse=True)
    rows = [(threshold, *flagged(scores >= threshold)) for threshold in thresholds]
    return [(ABOVE_ALL, 0, 0)] * (grid is None) + rows, *flagged(labels >= 0)


def search(family, argument, scores, labels, weights=None, grid=None):
    """A family's value, with its threshold if it has one. A label of -1 is left out."""
    rows, positives, negatives = confusion(scores, labels, weights, grid)
    if not positives or not (negatives or "recall" in family):
        return (math.nan, math.nan) if family in POINTS else math.nan
    if family in POINTS:
        return _best(family, Fraction(str(argument)), rows, positives, negatives)
    curve = [(0, 0), *((fp / negatives, tp / positives) for _, tp, fp in rows), (1, 1)]
    return _equal_error(curve) if family == "eer" else _log_area(curve, *argument)


def _best(family, limit, rows, positives, negatives):
    best, limited = family.split("_")[0], family.split("_")[-1]
    found = []
    for place, (threshold, tp, fp) in enumerate(rows):
        if "recall" in family:
            rates = {"recall": tp / positives, "precision": tp and tp / (tp + fp)}
            if tp and rates[limited] >= limit:
                found.append((rates[best], rates[limited], -place, threshold))
        else:
            rates = {"sensitivity": tp / positives, "specificity": 1 - fp / negatives}
            if rates[limited] >= limit:
                found.append((rates[best], -place, threshold))
    return (float(max(found)[0]), max(found)[-1]) if found else (0.0, math.nan)


def _equal_error(curve):
    for (x0, y0), (x1, y1) in pairwise(curve):
        before, after = 1 - x0 - y0, 1 - x1 - y1
        if before > 0 >= after:
            return float(x0 + (x1 - x0) * before / (before - after))


def _log_area(curve, low, high):
    area = 0
    for (x0, y0), (x1, y1) in pairwise(curve):
        if (start := max(x0, Fraction(low))) < (end := min(x1, Fraction(high))):
            height = y0 + (y1 - y0) * ((start + end) / 2 - x0) / (x1 - x0)
            area += height * math.log(end / start)
    return area / math.log(high / low)


def assert_found(result, expected, scores, tolerance=1e-12, score_tolerance=0):
    """Compare one curve's result with what `search` gave for these scores."""
    if not isinstance(expected, tuple):
        return np.testing.assert_allclose(as_numpy(result), expected, 0, tolerance)
    value, threshold = map(as_numpy, result)
    np.testing.assert_allclose(value, expected[0], 0, tolerance)
    if expected[1] == ABOVE_ALL:
        assert threshold > as_numpy(scores).max()
    else:
        np.testing.assert_allclose(threshold, expected[1], 0, score_tolerance)


def assert_columns(result, family, argument, scores, hot, weights=None, grid=None, **tolerances):
    """The same for each column. `hot` has a label for each score."""
    for k in range(hot.shape[1]):
        own = tuple(field[k] for field in result) if family in POINTS else result[k]
        mass = weights if weights is None or weights.ndim == 1 else weights[:, k]
        present = (hot[:, k] >= 0) & (True if mass is None else as_numpy(mass) > 0)
        expected = search(family, argument, scores[:, k], hot[:, k], mass, grid)
        assert_found(own, expected, as_numpy(scores)[present, k], **tolerances)
