"""From a pool of samples, or from two models' pools, to a bootstrap."""

from collections.abc import Sequence

import numpy as np
import torch

from .._backend.arrays import download, to_array, to_tensor
from .._stats import points, resampling
from .._stats.area import AREA
from .._stats.resampling import Population
from .._stats.variance import NotCoveredError
from ..curve.bootstrap import Bootstrap, Model, Settings
from . import units
from .pool import Pool
from .results import check_defined


def bootstrap(pools: Sequence[Pool], settings: Settings) -> Bootstrap:
    """A second pool is the baseline, and differs from the first only in its scores."""
    if pools[0].options.grid is not None:
        raise NotCoveredError(
            "The bootstrap needs the samples, but a binned metric keeps only their counts in each "
            "bin. Leave thresholds at None."
        )
    units.check(pools[0])
    pools = [pool.gathered() for pool in pools]
    populations = _populations(pools)
    _, positives, negatives, *_ = first = populations[0]
    if check_defined(pools[0], AREA, positives.reached[-1], negatives.reached[-1]):
        first.check_enough_units()
        if pools[0].grouped:
            units.warn_if_few(to_tensor(np.arange(first.group_count)), pools[0])
    dtypes = (pool.dtypes().scores or torch.float32 for pool in pools)
    return Bootstrap(list(map(Model, populations, dtypes)), settings, pools[0].device)


def _populations(pools: Sequence[Pool]) -> list[Population]:
    pool = pools[0]
    if len(pools) == 1 and not (pool.grouped or pool.dtypes().weights.is_floating_point):
        tp, fp, thresholds, *_ = points.of_table(pool.table(), points.COUNTS)
        return [resampling.from_counts(*(download(to_array(c)) for c in (tp, fp, thresholds[1:])))]
    samples = [units.on_host(own).present() for own in pools]
    scores = [to_array(own.scores) for own in samples]
    weights, groups = (to_array(field) if field.numel() else None for field in samples[0][2:])
    labels = to_array(samples[0].labels)
    if one_each := len(pools) > 1 and groups is None:
        # Both models must get the same draw for a sample, whatever the order of the samples.
        groups = np.lexsort([*scores, labels, *([] if weights is None else [weights])]).argsort()
    populations = (resampling.from_samples(own, labels, weights, groups) for own in scores)
    return [population._replace(one_each=one_each) for population in populations]
