"""The variance of each group's own AUROC, and that of the mean over the groups."""

import numpy as np

from .._backend.arrays import to_array
from .._inputs.samples import Dtypes, Samples
from .._kernel import sort
from .._kernel.ordering import pack_samples
from .._kernel.segments import Segments
from . import influence
from .confidence import Estimate, Prior
from .influence import Ranked
from .reading import or_one
from .variance import ROUNDING, of_squares


def of_each(samples: Samples) -> list[Estimate]:
    """By ascending id, for host samples that are all present. The variances are DeLong's."""
    if not samples.rows:
        return []
    keys = pack_samples([samples], Dtypes.of([samples])).keys
    keys, rows = sort.sort(keys, np.arange(samples.rows))
    assert rows is not None
    _, numbers = sort.dense_ranks(to_array(samples.groups))
    order = numbers.take(rows).astype(np.min_scalar_type(numbers.max())).argsort(kind="stable")
    layout = Segments(np.append(0, np.bincount(numbers).cumsum()), samples.rows)
    weights = to_array(samples.weights).take(rows.take(order)) if samples.weighted else None
    ranked = Ranked.of(keys.take(order), weights, layout)
    values, each = influence.of_area(ranked)
    slots = 2 * layout.spread(np.arange(len(values))) + 1 - ranked.labels

    def by_class(terms: np.ndarray | None) -> np.ndarray:
        return np.bincount(slots, terms, 2 * len(values)).reshape(-1, 2)

    counts = by_class(None)
    sizes = counts if weights is None else 1 / or_one(by_class(ranked.shares() ** 2))
    fields = values, counts, by_class(each**2), sizes
    return [
        of_squares(value, squares, sum(squares), units, sum(n)) if min(n) > 1 else Estimate(value)
        for value, n, squares, units in zip(*(f.tolist() for f in fields), strict=True)
    ]


def of_mean(value: float, areas: np.ndarray, weights: np.ndarray) -> Estimate:
    """The weighted mean `value` of at least two groups' areas. Each group is one observation."""
    shares = weights / weights.sum()
    variance = float((shares**2 * (areas - value) ** 2 / influence.rest_of(shares)).sum())
    units = 1 / float((shares**2).sum())
    prior = Prior.of_area(units, units)
    return Estimate(value, variance if variance > ROUNDING else 0, max(units - 1, 1), prior)
