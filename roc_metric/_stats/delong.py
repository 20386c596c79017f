"""DeLong's variance of the AUROC (DeLong, DeLong and Clarke-Pearson 1988, Biometrics 44:837).

A sample's *placement* is the share of the other class that ranks above it, with ties as halves.
The variance is that of the mean placement, summed over the two classes. Placements are kept as
whole numbers of half samples, so their sums are exact and nothing cancels.
"""

import math
import warnings
from fractions import Fraction
from functools import reduce
from itertools import accumulate
from statistics import NormalDist
from typing import NamedTuple

import torch
from torch import Tensor

from .._backend import arrays as _arrays
from .._backend.arrays import Array, namespace, to_array
from .._backend.sums import exact_dot, running_sum
from .._backend.threads import map_threads, thread_count
from .._inputs.samples import Dtypes, Samples
from .._kernel import keys as _keys
from .._kernel import runs, sort
from .._kernel.counts import Block, count
from .._kernel.ordering import pack_samples
from .._kernel.segments import Whole
from .._kernel.sort import Run
from .._kernel.table import Table
from .area import Exact, Pairs, pairs_of_counts
from .undefined import Undefined, check_defined


class AUROCInterval(NamedTuple):
    """An AUROC, its normal confidence interval clipped to [0, 1], and its standard error."""

    auc: Tensor
    low: Tensor
    high: Tensor
    std_error: Tensor


class AUROCComparison(NamedTuple):
    """AUROC a minus AUROC b, its confidence interval, and the two-sided paired test of it."""

    difference: Tensor
    low: Tensor
    high: Tensor
    z: Tensor
    p_value: Tensor


class NotCoveredError(ValueError):
    """The samples are of a kind that DeLong's method does not cover."""


def not_covered(what: str) -> NotCoveredError:
    return NotCoveredError(
        f"DeLong's method needs the whole, exact curve of unweighted samples, but got {what}. "
        "Leave that out, or resample with torchmetrics' BootStrapper."
    )


class _Moments(NamedTuple):
    """A fold, with each class's sum of squared placements."""

    fold: Pairs = Pairs()
    positive_squares: Exact = 0
    negative_squares: Exact = 0

    def then(self, below: "_Moments") -> "_Moments":
        # Each placement below grows by all of the other class here: (x + c)² = x² + 2cx + c².
        positives, negatives, of_negatives = below.fold
        of_positives = 2 * positives * negatives - of_negatives
        up, un = 2 * self.fold.positives, 2 * self.fold.negatives
        return _Moments(
            self.fold.then(below.fold),
            self.positive_squares
            + below.positive_squares
            + un * (2 * of_positives + un * positives),
            self.negative_squares
            + below.negative_squares
            + up * (2 * of_negatives + up * negatives),
        )


def _moments(block: Block) -> _Moments:
    tp, fp, *_ = block.counts()
    return _Moments(pairs_of_counts(tp, fp), _squares(tp, fp), _squares(fp, tp))


def _squares(own: Array, other: Array) -> int:
    placements = other[1:] + other[:-1]
    bound = own[-1].item() * (2 * other[-1].item()) ** 2
    return exact_dot(own[1:] - own[:-1], placements, placements, bound=bound)


def _std_error(moments: _Moments, sums: tuple[Exact, Exact]) -> float:
    """From each class's sum of placements, and of their squares."""
    sizes = moments.fold[:2]
    if min(sizes) < 2:
        raise NotCoveredError(
            f"DeLong's variance needs at least two samples of each class, but got {sizes[0]} "
            f"positive and {sizes[1]} negative. Evaluate more samples."
        )
    variance = sum(
        Fraction(size * squares - total * total, size * size * (size - 1) * (2 * other) ** 2)
        for size, other, total, squares in zip(sizes, sizes[::-1], sums, moments[1:], strict=True)
    )
    if not variance:
        warnings.warn(
            "DeLong's variance is zero, as it is for separated classes, constant scores or two "
            "models that rank alike. The interval has no width, and does not show the uncertainty.",
            stacklevel=4,
        )
    return math.sqrt(variance)


def _margin(level: float, std_error: float) -> float:
    return -NormalDist().inv_cdf((1 - level) / 2) * std_error


def interval(table: Table, level: float, mode: Undefined) -> AUROCInterval:
    if table.dtypes.weights.is_floating_point:
        raise not_covered("sample_weight")
    by_rank = table.peers.share(lambda: reduce(_Moments.then, table.map(_moments), _Moments()))
    moments = reduce(_Moments.then, by_rank)
    positives, negatives, twice_area = moments.fold
    values = [math.nan] * 4
    if check_defined(positives, negatives, mode):
        twice_pairs = 2 * positives * negatives
        auc = float(twice_area / twice_pairs)
        std_error = _std_error(moments, (twice_pairs - twice_area, twice_area))
        margin = _margin(level, std_error)
        values = [auc, max(auc - margin, 0), min(auc + margin, 1), std_error]
    return AUROCInterval(*(_arrays.scalar(value, table.device) for value in values))


def compare(a: Samples, b: Samples, level: float, mode: Undefined) -> AUROCComparison:
    """The paired test of two sets of scores for the same samples."""
    device = a.scores.device
    sort.check_size(a.rows, device)
    a, b = (samples.to(_arrays.counting_device(device)) for samples in (a, b))
    labels = to_array(a.labels)
    positives, negatives = (int(namespace(labels).count_nonzero(labels == k)) for k in (1, 0))
    values = [math.nan] * 5
    if check_defined(positives, negatives, mode):
        shifts = _placements(a)
        shifts -= _placements(b)
        gain, *squares = _sum_shifts(shifts, labels, a.scores.device)
        std_error = _std_error(_Moments(Pairs(positives, negatives), *squares), (-gain, gain))
        difference = gain / (2 * positives * negatives)
        margin = _margin(level, std_error)
        z = difference / std_error if std_error else difference and difference * math.inf
        p_value = math.erfc(abs(z) / math.sqrt(2))
        values = [difference, difference - margin, difference + margin, z, p_value]
    return AUROCComparison(*(_arrays.scalar(value, device) for value in values))


def _sum_shifts(shifts: Array, labels: Array, device: torch.device) -> list[int]:
    """The sum of the negatives' shifts, and each class's sum of their squares."""
    size, largest = _arrays.block_size(device), 2 * len(labels)

    def sum_block(start: int) -> list[int]:
        rows = slice(start, start + size)
        by_class = [shifts[rows].take(_arrays.nonzero(labels[rows] == k)) for k in (1, 0)]
        squares = [exact_dot(shift, shift, bound=size * largest**2) for shift in by_class]
        return [by_class[1].sum().item(), *squares]

    threads = thread_count(len(labels), device)
    sums = map_threads(sum_block, range(0, len(labels), size), threads)
    return [sum(column) for column in zip(*sums, strict=True)]


def _placements(samples: Samples) -> Array:
    """Each sample's placement, in the order given. Its position rides through the sort."""
    device = samples.scores.device
    size, labels = _arrays.block_size(device), to_array(samples.labels)
    xp = namespace(labels)
    index_dtype = xp.int32 if samples.rows < 2**31 else xp.int64
    positions = xp.arange(samples.rows, dtype=index_dtype, device=labels.device)
    packed = pack_samples([samples], Dtypes.of([samples]))
    ordered = runs.without_absent(sort.sort(Run(packed.keys, positions)))
    blocks = [block for (block,) in runs.blocks([ordered], size, longest_tie=samples.rows)]
    rows_above = [0, *accumulate(len(block.keys) for block in blocks)]
    tp_above = [0, *accumulate(int(_keys.labels_of(block.keys).sum()) for block in blocks)]
    placements = xp.zeros(samples.rows, dtype=xp.int64, device=labels.device)

    def place(i: int) -> None:
        keys, order = blocks[i]
        tp, fp, *_ = count(Run(keys), Whole(len(keys)), packed.codec.decode)
        tp, fp = tp + tp_above[i], fp + (rows_above[i] - tp_above[i])
        by_label = xp.stack([tp[1:] + tp[:-1], fp[1:] + fp[:-1]], 1)
        scores = _keys.without_labels(keys)
        row = running_sum(scores[1:] != scores[:-1])
        placements[order] = by_label.take(2 * row + _keys.labels_of(keys))

    map_threads(place, range(len(blocks)), thread_count(samples.rows, device))
    return placements
