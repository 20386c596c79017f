"""DeLong's placements, summed by class or by group, from which `variance` works.

A sample's *placement* is twice the number of samples of the other class that rank above it, plus
the number that tie with it. The negatives' placements add up to twice the area in pairs.
"""

import operator
from collections.abc import Callable, Iterator
from functools import reduce
from itertools import accumulate
from typing import NamedTuple, TypeVar

import numpy as np

from .._backend import arrays
from .._backend.arrays import Array, cast, namespace, nonzero, to_array, to_tensor
from .._backend.sums import exact_dot, running_sum
from .._backend.threads import map_threads, thread_count
from .._inputs.samples import Dtypes, Samples
from .._kernel import runs, sort
from .._kernel.counts import Block, Counts, count
from .._kernel.keys import labels_of, without_labels
from .._kernel.numbering import number
from .._kernel.ordering import pack_samples
from .._kernel.segments import Whole
from .._kernel.sort import Run
from .._kernel.table import Table, unchanged
from .variance import ClassSums, GroupSums, Sums

T = TypeVar("T")

CACHED_GROUPS = 1 << 14  # The sums of this many groups fit in a core's cache.


def of_table(table: Table) -> Sums:
    """The sums of independent samples, which need only their counts. Ranks keep their shares."""
    return _joined(table.peers.share(lambda: _joined(table.map(_of_block))))


def _of_block(block: Block) -> Sums:
    if block.plain_keys is None or (rows := len(block.plain_keys)) <= arrays.HOST_BLOCK:
        return _of_counts(block.counts())
    # Threads get blocks larger than a cache. With this many passes, it pays to cut them.
    pieces = runs.blocks([block.run], arrays.HOST_BLOCK, longest_tie=rows)
    return _joined(
        [_of_counts(count(run, Whole(len(run.keys)), block.decode)) for (run,) in pieces]
    )


def _of_counts(counts: Counts) -> Sums:
    tp, fp, _, _ = counts
    positives, negatives = arrays.numbers(tp[-1], fp[-1])
    twice_pairs = 2 * positives * negatives

    def sums(own: Array, other: Array, size: int, other_size: int, total: int | None) -> ClassSums:
        repeats, placements = own[1:] - own[:-1], other[1:] + other[:-1]
        if total is None:
            total = exact_dot(repeats, placements, bound=twice_pairs)
        bound = twice_pairs * 2 * other_size
        return ClassSums(size, total, exact_dot(repeats, placements, placements, bound=bound))

    of_negatives = sums(fp, tp, negatives, positives, None)
    return Sums(sums(tp, fp, positives, negatives, twice_pairs - of_negatives.total), of_negatives)


def _joined(ranges: list[Sums]) -> Sums:
    return reduce(_then, ranges) if ranges else Sums()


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


def of_difference(a: Samples, b: Samples) -> list[Sums]:
    """The sums of independent samples' placements under `a`, under `b`, and of `a` minus `b`."""
    if not a.rows:
        return [Sums()] * 3
    a, b = _for_counting(a), _for_counting(b)
    # Each sort carries along what the next step needs, so no sample is ever looked up by position.
    by_a = _Placer(_keys(a), tags=_keys(b))
    keys, xp = by_a.tags, namespace(by_a.tags)
    under_a = xp.empty(
        len(keys), dtype=xp.int32 if a.rows < 2**30 else xp.int64, device=keys.device
    )

    def note(block: _Placed) -> None:
        under_a[block.rows] = block.placements

    def sums(block: _Placed) -> list[ClassSums]:
        bound, found = len(block.tags) * (2 * a.rows) ** 2, []
        for rows in (nonzero(block.labels == label) for label in (1, 0)):
            first, second = cast(block.tags.take(rows), xp.int64), block.placements.take(rows)
            found += [
                ClassSums(len(rows), own.sum().item(), exact_dot(own, own, bound=bound))
                for own in (first, second, first - second)
            ]
        return found

    by_a.map(note)
    del by_a  # The second sort can use its memory.
    by_kind = zip(*_Placer(keys, tags=under_a).map(sums), strict=True)
    totals = [ClassSums(*map(sum, zip(*own, strict=True))) for own in by_kind]
    return [Sums(*classes) for classes in zip(totals[:3], totals[3:], strict=True)]


def of_groups(samples: Samples, other: Samples | None = None) -> list[GroupSums]:
    """Each group's sums. With `other` scores, also their sums and those of the difference."""
    if not samples.rows:
        return [GroupSums(*np.zeros((2, 2, 0), np.int64))] * (1 if other is None else 3)
    samples = _for_counting(samples)
    numbering = number(to_array(samples.groups), samples.rows)
    numbers, groups = numbering.numbers(), numbering.span
    first = _by_group(samples, numbers, groups)
    if other is None:
        return [first]
    second = _by_group(_for_counting(other), numbers, groups)
    return [first, second, GroupSums(first.sizes, first.totals - second.totals)]


def _for_counting(samples: Samples) -> Samples:
    sort.check_size(samples.rows, samples.scores.device)
    return samples.to(arrays.counting_device(samples.scores.device))


def _keys(samples: Samples) -> Array:
    return pack_samples([samples], Dtypes.of([samples])).keys


class _Placed(NamedTuple):
    """The samples of one block, and the tags that were sorted along with them."""

    rows: slice  # among all sorted samples
    tags: Array
    labels: Array
    placements: Array


class _Placer:
    """Sorted samples, whose placements are worked out for one block at a time."""

    def __init__(self, keys: Array, tags: Array) -> None:
        device = to_tensor(keys).device
        ordered = runs.without_absent(sort.sort(keys, tags))
        self.tags: Array = ordered.weights
        # Half the usual block, since twice the usual number of arrays must stay in the cache.
        cut = runs.blocks([ordered], arrays.block_size(device) // 2, longest_tie=len(keys))
        self._blocks = blocks = [block for (block,) in cut]
        self.threads = threads = thread_count(len(keys), device)
        count_ones = namespace(keys).count_nonzero
        positives = map_threads(lambda b: int(count_ones(labels_of(b.keys))), blocks[:-1], threads)
        self._tp_above = [0, *accumulate(positives)]
        self._rows_above = [0, *accumulate(len(block.keys) for block in blocks)]

    def map(self, read: Callable[[_Placed], T]) -> list[T]:
        return map_threads(lambda i: read(self._place(i)), range(len(self._blocks)), self.threads)

    def share(self, thread: int, threads: int) -> Iterator[_Placed]:
        """The blocks that fall to one of so many threads."""
        return map(self._place, range(thread, len(self._blocks), threads))

    def _place(self, i: int) -> _Placed:
        keys, tags = self._blocks[i]
        tp, fp, *_ = count(Run(keys), Whole(len(keys)), unchanged)
        if i:
            tp += self._tp_above[i]
            fp += self._rows_above[i] - self._tp_above[i]
        # The negatives' placement at each distinct score, and in a second row the positives'.
        xp, distinct = namespace(keys), len(tp) - 1
        by_label = xp.empty((2, distinct), dtype=xp.int64, device=keys.device)
        xp.add(tp[1:], tp[:-1], out=by_label[0])
        xp.add(fp[1:], fp[:-1], out=by_label[1])
        scores, labels = without_labels(keys), labels_of(keys)
        places = running_sum(scores[1:] != scores[:-1])
        places += labels * distinct
        return _Placed(slice(*self._rows_above[i : i + 2]), tags, labels, by_label.take(places))


def _by_group(samples: Samples, numbers: Array, groups: int) -> GroupSums:
    placer, xp = _Placer(_keys(samples), numbers), namespace(numbers)
    # Each thread adds into sums of its own, which must not take much more memory than the samples.
    threads = min(placer.threads, 2 * samples.rows // groups)

    def add_up(*addends: Callable[[Array], Array]) -> np.ndarray:
        """For each function of the placements, its sums by label and group."""

        def add_share(thread: int) -> np.ndarray:
            sums = xp.zeros((len(addends), 2 * groups), dtype=xp.int64, device=numbers.device)
            for block in placer.share(thread, threads):
                slots = cast(block.labels, xp.int64)
                slots *= groups
                slots += block.tags
                for row, addend in zip(sums, addends, strict=True):
                    values = to_tensor(addend(block.placements))
                    to_tensor(row).scatter_add_(0, to_tensor(slots), values)
            return arrays.download(sums)

        shares = map_threads(add_share, range(threads), threads)
        return reduce(operator.iadd, shares).reshape(len(addends), 2, groups)

    if groups > CACHED_GROUPS:
        # Each addition now misses the cache, so let one serve both sums, with the count in the low
        # bits. Those stay right whatever overflows, and so they show whether the high ones did.
        bits = samples.rows.bit_length()

        def with_count(placements: Array) -> Array:
            placements <<= bits
            placements += 1
            return placements

        (both,) = add_up(with_count)
        sizes = both & ((1 << bits) - 1)
        if (2 * samples.rows * int(sizes.max())) << bits < 2**63:
            return GroupSums(sizes, both >> bits)
    return GroupSums(*add_up(xp.ones_like, lambda placements: placements))
