"""DeLong's placements, summed by class or by group, from which `variance` works.

A sample's *placement* is twice the number of samples of the other class that rank above it, plus
the number that tie with it. The negatives' placements add up to twice the area in pairs.
"""

import threading
from collections.abc import Callable
from functools import reduce
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from .._backend import arrays
from .._backend.arrays import Array, cast, namespace, nonzero, to_array, to_tensor
from .._backend.sums import exact_dot, running_sum
from .._backend.threads import map_threads, thread_count
from .._inputs.samples import Dtypes, Samples
from .._kernel import runs, sort
from .._kernel.counts import Block, count
from .._kernel.keys import labels_of, without_labels
from .._kernel.numbering import number
from .._kernel.ordering import pack_samples
from .._kernel.segments import Whole
from .._kernel.sort import Run
from .._kernel.table import Table
from .area import pairs_of_counts
from .variance import ClassSums, GroupSums, NotCoveredError, Sums

CACHED_GROUPS = 1 << 14  # The sums of this many groups fit in a core's cache.


def not_covered(what: str) -> NotCoveredError:
    return NotCoveredError(
        f"DeLong's method needs the whole, exact curve of unweighted samples, but got {what}. "
        "Leave that out. For an interval with weights or of a partial area, use bootstrap."
    )


def of_table(table: Table) -> Sums:
    """The sums of independent samples, which need only their counts. Ranks keep their shares."""
    if table.dtypes.weights.is_floating_point:
        raise not_covered("sample_weight")
    by_rank = table.peers.share(lambda: reduce(_then, table.map(_of_block), Sums()))
    return reduce(_then, by_rank)


def _of_block(block: Block) -> Sums:
    tp, fp, *_ = block.counts()
    positives, negatives, twice_area = pairs_of_counts(tp, fp)

    def squares(own: Array, other: Array, size: int, other_size: int) -> int:
        placements = other[1:] + other[:-1]
        bound = size * (2 * other_size) ** 2
        return exact_dot(own[1:] - own[:-1], placements, placements, bound=bound)

    of_positives = 2 * positives * negatives - twice_area
    return Sums(
        ClassSums(positives, of_positives, squares(tp, fp, positives, negatives)),
        ClassSums(negatives, twice_area, squares(fp, tp, negatives, positives)),
    )


def _then(above: Sums, below: Sums) -> Sums:
    """Join two neighbouring score ranges. Each placement below grows by the other class above."""

    def join(first: ClassSums, second: ClassSums, shift: int) -> ClassSums:
        size, total, squares = second
        return ClassSums(
            first.size + size,
            first.total + total + shift * size,
            first.squares + squares + shift * (2 * total + shift * size),
        )

    return Sums(
        join(above.positives, below.positives, 2 * above.negatives.size),
        join(above.negatives, below.negatives, 2 * above.positives.size),
    )


def of_difference(a: Samples, b: Samples) -> Sums:
    """The sums of each independent sample's placement under `a`, minus that under `b`."""
    if not a.rows:
        return Sums()
    a, b = _for_counting(a), _for_counting(b)
    shifts, labels = _in_given_order(a), to_array(a.labels)
    shifts -= _in_given_order(b)
    size, largest = arrays.block_size(a.scores.device), 2 * a.rows

    def sum_block(start: int, label: int) -> ClassSums:
        rows = slice(start, start + size)
        own = shifts[rows].take(nonzero(labels[rows] == label))
        return ClassSums(len(own), own.sum().item(), exact_dot(own, own, bound=size * largest**2))

    starts, threads = range(0, a.rows, size), thread_count(a.rows, a.scores.device)
    blocks = map_threads(lambda start: [sum_block(start, 1), sum_block(start, 0)], starts, threads)
    by_class = zip(*blocks, strict=True)
    return Sums(*(ClassSums(*map(sum, zip(*sums, strict=True))) for sums in by_class))


def of_groups(samples: Samples, minus: Samples | None = None) -> GroupSums:
    """Each group's sums. `minus` has other scores for the same samples, to be subtracted."""
    if samples.weighted:
        raise not_covered("sample_weight")
    if not samples.rows:
        return GroupSums(*np.zeros((2, 2, 0), np.int64))
    samples = _for_counting(samples)
    numbering = number(to_array(samples.groups), samples.rows)
    numbers, groups = numbering.numbers(), numbering.span
    sizes, totals = _by_group(samples, numbers, groups)
    if minus is not None:
        totals -= _by_group(_for_counting(minus), numbers, groups).totals
    return GroupSums(sizes, totals)


def _for_counting(samples: Samples) -> Samples:
    sort.check_size(samples.rows, samples.scores.device)
    return samples.to(arrays.counting_device(samples.scores.device))


class _Placed(NamedTuple):
    """The samples of one block. Each has a tag that rode through the sort."""

    tags: Array
    labels: Array
    placements: Array


class _Placer:
    """Sorted samples, whose placements are worked out for one block at a time."""

    def __init__(self, samples: Samples, tags: Array) -> None:
        device = samples.scores.device
        keys, self._codec, _ = pack_samples([samples], Dtypes.of([samples]))
        ordered = runs.without_absent(sort.sort(Run(keys, tags)))
        cut = runs.blocks([ordered], arrays.block_size(device), longest_tie=samples.rows)
        self._blocks = blocks = [block for (block,) in cut]
        self._threads = threads = thread_count(samples.rows, device)
        positives = map_threads(lambda block: int(labels_of(block.keys).sum()), blocks, threads)
        self._tp_above = [0, *accumulate(positives)]
        self._rows_above = [0, *accumulate(len(block.keys) for block in blocks)]

    def for_each(self, use: Callable[[_Placed], None]) -> None:
        map_threads(lambda i: use(self._place(i)), range(len(self._blocks)), self._threads)

    def _place(self, i: int) -> _Placed:
        keys, tags = self._blocks[i]
        tp, fp, *_ = count(Run(keys), Whole(len(keys)), self._codec.decode)
        tp, fp = tp + self._tp_above[i], fp + (self._rows_above[i] - self._tp_above[i])
        by_label = namespace(keys).stack([tp[1:] + tp[:-1], fp[1:] + fp[:-1]], 1)
        scores, labels = without_labels(keys), labels_of(keys)
        row = running_sum(scores[1:] != scores[:-1])
        return _Placed(tags, labels, by_label.take(2 * row + labels))


def _in_given_order(samples: Samples) -> Array:
    """Each sample's placement, or 0 if it is absent."""
    labels = to_array(samples.labels)
    xp, device = namespace(labels), labels.device
    dtype = xp.int32 if samples.rows < 2**31 else xp.int64
    result = xp.zeros(samples.rows, dtype=xp.int64, device=device)

    def put(block: _Placed) -> None:
        result[block.tags] = block.placements

    _Placer(samples, xp.arange(samples.rows, dtype=dtype, device=device)).for_each(put)
    return result


def _by_group(samples: Samples, numbers: Array, groups: int) -> GroupSums:
    placer, lock, xp = _Placer(samples, numbers), threading.Lock(), namespace(numbers)

    def add_up(*addends: Callable[[Array], Array]) -> np.ndarray:
        """For each function of the placements, its sums by label and group."""
        # Not a tensor on the host: one made in inference mode cannot be written by other threads.
        sums = xp.zeros((len(addends), 2 * groups), dtype=xp.int64, device=numbers.device)

        def add(block: _Placed) -> None:
            slots = cast(block.labels, xp.int64) * groups
            slots += block.tags
            for row, addend in zip(sums, addends, strict=True):
                values = to_tensor(addend(block.placements))
                with lock:
                    to_tensor(row).scatter_add_(0, to_tensor(slots), values)

        placer.for_each(add)
        return arrays.download(sums).reshape(len(addends), 2, groups)

    if groups > CACHED_GROUPS:
        # Each addition now misses the cache, so let one serve both sums, with the count in the low
        # bits. Those stay right whatever overflows, and so they show whether the high ones did.
        bits = samples.rows.bit_length()
        (both,) = add_up(lambda placements: (placements << bits) + 1)
        sizes = both & ((1 << bits) - 1)
        if (2 * samples.rows * int(sizes.max())) << bits < 2**63:
            return GroupSums(sizes, both >> bits)
    return GroupSums(*add_up(xp.ones_like, lambda placements: placements))
