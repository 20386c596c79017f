"""From a pool of samples to an interval, a test or a bootstrap, or to the reason for none."""

import math

import torch

from .._backend.arrays import CPU, download, scalar, to_array
from .._inputs import flags
from .._inputs.samples import Dtypes, Samples, as_one
from .._stats import delong, intervals, points, resampling
from .._stats.area import AREA
from .._stats.intervals import AUROCComparison, AUROCInterval, Method
from .._stats.resampling import Population
from .._stats.variance import GroupSums, NotCoveredError, Sums
from ..curve.bootstrap import Bootstrap, Settings
from .pool import Pool
from .results import check_defined


def interval(pool: Pool, level: float, method: Method) -> AUROCInterval:
    _check_independent(pool)
    sums: Sums | GroupSums
    if pool.grouped:
        sums = delong.of_groups(pool.samples())
    else:
        sums = delong.of_table(pool.table(in_parts=True))
    if not check_defined(pool, AREA, *sums.class_sizes()):
        return AUROCInterval(*(scalar(math.nan, pool.device) for _ in AUROCInterval._fields))
    return intervals.auroc_interval(sums.area(), sums.variance(), level, method, pool.device)


def compare(a: Pool, b: Pool, level: float) -> AUROCComparison:
    """The paired test of two pools that differ only in their scores."""
    _check_independent(a)
    sum_differences = delong.of_groups if a.grouped else delong.of_difference
    sums = sum_differences(a.samples(), b.samples().to(a.device))
    if not check_defined(a, AREA, *sums.class_sizes()):
        return AUROCComparison(*(scalar(math.nan, a.device) for _ in AUROCComparison._fields))
    return intervals.z_test(sums.area(), math.sqrt(sums.variance().value), level, a.device)


def bootstrap(pool: Pool, settings: Settings) -> Bootstrap:
    if pool.options.grid is not None:
        raise NotCoveredError(
            "The bootstrap needs the samples, but a binned metric keeps only their counts in each "
            "bin. Leave thresholds at None."
        )
    _check_independent(pool)
    if pool.flags & flags.FOLDED_WEIGHTS:
        raise NotCoveredError(
            "The bootstrap draws single samples, but to save memory this metric has summed the "
            "weights of those with equal scores. Pass groups to update, with an id for each "
            "independent sample, which keeps them apart. Or call bootstrap(preds, target, ...)."
        )
    pool = pool.gathered()
    population, dtype = _population(pool), Dtypes.of(pool.state.chunks).scores or torch.float32
    check_defined(pool, AREA, population.positives.reached[-1], population.negatives.reached[-1])
    return Bootstrap(population, settings, dtype, pool.device)


def _check_independent(pool: Pool) -> None:
    """Refuse samples whose number would overstate what is known."""
    if pool.grouped:  # Copies of a sample share its group, where they add no certainty.
        return
    pool.refuse_replicated()
    if pool.flags & flags.MAPS:
        raise NotCoveredError(
            "The input has several values for each leading row, such as an image's pixels, and "
            "treating those as independent would give far too narrow an interval. Pass groups, "
            "with an id for each row, or flatten the input if its values really are independent."
        )


def _population(pool: Pool) -> Population:
    chunks = pool.state.chunks
    if not (chunks and (pool.grouped or Dtypes.of(chunks).weights.is_floating_point)):
        tp, fp, thresholds, *_ = points.of_table(pool.table(), points.COUNTS)
        return resampling.from_counts(*(download(to_array(c)) for c in (tp, fp, thresholds[1:])))
    samples = as_one([_unfolded(chunk.to(CPU)) for chunk in chunks])
    scores, labels, weights, groups = (download(to_array(field)) for field in samples)
    return resampling.from_samples(
        scores, labels, weights if samples.weighted else None, groups if samples.grouped else None
    )


def _unfolded(chunk: Samples) -> Samples:
    """A row for each sample, where a chunk's rows have repeat counts."""
    if not chunk.weighted or chunk.weights.is_floating_point():
        return chunk
    return Samples.of(*(field.repeat_interleave(chunk.weights) for field in chunk[:2]))
