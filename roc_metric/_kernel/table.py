"""The counts of all samples, kept as blocks that are counted only while they are read.

A `Table` is one curve, cut by score range and never inside a tie. `Tables` is a curve for each
column or group.
"""

import functools
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple, Protocol, TypeVar

import torch
from torch import Tensor

from .._backend import arrays
from .._backend.arrays import Array
from .._backend.threads import map_threads, shared_block_size, thread_count
from .._inputs.samples import Dtypes, Samples, as_one
from . import runs, sort, ties
from .counts import Block, Counted
from .ordering import sort_few, sort_samples
from .segments import Whole
from .sort import Run
from .steps import Steps

T = TypeVar("T")
R = TypeVar("R")

FEW_ROWS = 1 << 15  # Up to here, launches and waits cost an accelerator more than the sort.


class Peers(Protocol):
    """The holders of one table's score ranges, from high scores to low."""

    @property
    def rank(self) -> int:
        """This holder's place among them."""

    def share(self, work: Callable[[], T]) -> list[T]:
        """What `work` returns for each of them."""


class _Alone:
    rank = 0

    def share(self, work: Callable[[], T]) -> list[T]:
        return [work()]


ALONE = _Alone()


class Table(NamedTuple):
    """One curve's blocks, from high scores to low. `peers` hold any others."""

    blocks: Sequence[Callable[[], Block]]
    dtypes: Dtypes
    device: torch.device  # where results belong
    threads: int = 1
    grid: Tensor | None = None  # a binned table's thresholds; its last point is the totals
    peers: Peers = ALONE

    def map(self, read: Callable[[Block], R]) -> list[R]:
        """What `read` gives for each block here. A block's own counts start at 0."""
        if len(self.blocks) == 1:
            return [read(self.blocks[0]())]
        return map_threads(lambda block: read(block()), self.blocks, self.threads)

    def scan(self, read: Callable[[Steps], R]) -> tuple[list[R], tuple[Any, Any]]:
        """What `read` gives for each block of each peer, and then the positives and negatives."""
        if len(self.blocks) == 1 and self.peers is ALONE:
            steps = Steps(self.blocks[0]())
            return [read(steps)], steps.totals
        by_peer = self.peers.share(lambda: self.map(lambda block: block.totals()))
        sizes = [block for blocks in by_peer for block in blocks]
        # If any block has weights, all are read as floats.
        zero = 0.0 if any(isinstance(size[0], float) for size in sizes) else 0
        tp, fp = (list(accumulate((size[i] for size in sizes), initial=zero)) for i in (0, 1))
        first, totals = sum(map(len, by_peer[: self.peers.rank])), (tp[-1], fp[-1])

        def read_block(i: int) -> R:
            return read(Steps(self.blocks[i](), (tp[first + i], fp[first + i]), totals))

        def read_own() -> list[R]:
            return map_threads(read_block, range(len(self.blocks)), self.threads)

        return [result for results in self.peers.share(read_own) for result in results], totals


def table_of_runs(
    ordered: list[Run], decode: Callable[[Array], Array], dtypes: Dtypes, device: torch.device
) -> Table:
    counting = arrays.counting_device(device)
    rows = sum(len(run.keys) for run in ordered)
    # A float sum's last bits depend on the cuts, so those must not depend on the thread count.
    fixed = dtypes.weights.is_floating_point
    size = arrays.block_size(counting) if fixed else shared_block_size(rows, counting)
    threads = thread_count(rows, counting)

    def block(pieces: list[Run]) -> Block:
        run = runs.merge(pieces)
        return Block(run, Whole(len(run.keys)), decode)

    blocks = [functools.partial(block, pieces) for pieces in runs.blocks(ordered, size)]
    return Table(blocks, dtypes, device, threads)


def unchanged(scores: Array) -> Array:
    return scores


def table_of(
    chunks: Sequence[Samples],
    device: torch.device,
    dtypes: Dtypes | None = None,
    transform: Callable[[Array], Array] = unchanged,
) -> Table:
    """The table of binary samples. `transform` turns its scores into the thresholds shown."""
    short = len(chunks) == 1 and dtypes is None and chunks[0].rows <= arrays.SHORT_ROWS
    if short and arrays.on_host(device) and (few := sort_few(chunks[0])):
        block = Block(few[0], Whole(len(few[0].keys)), few[1].decode)
        return Table([lambda: block], Dtypes.of(chunks), device)
    if not arrays.on_host(arrays.counting_device(device)):
        rows = sum(chunk.rows for chunk in chunks)
        # Summing weights takes so much memory that many of them are cut into blocks of keys.
        if 0 < rows <= arrays.DEVICE_BLOCK or (rows and not any(c.weighted for c in chunks)):
            sort.check_size(rows, device)
            samples = as_one([chunk for chunk in chunks if chunk.rows]).to(device)
            block = ties.of_curve(samples, transform)
            return Table([lambda: block], dtypes or Dtypes.of([samples]), device)
    ordered = sort_samples(chunks, dtypes or Dtypes.of(chunks), device)
    return table_of_runs(
        ordered.runs, then(ordered.codec.decode, transform), ordered.dtypes, device
    )


def then(
    decode: Callable[[Array], Array], transform: Callable[[Array], Array]
) -> Callable[[Array], Array]:
    return lambda keys: transform(decode(keys))


def table_without_waiting(chunks: Sequence[Samples], device: torch.device) -> Table | None:
    """For a few samples on an accelerator, a table that repeats points and so needs no wait."""
    if arrays.on_host(arrays.counting_device(device)):
        return None
    if not 0 < sum(chunk.rows for chunk in chunks) <= FEW_ROWS:
        return None
    block = Counted(ties.count_without_waiting(as_one(chunks)))
    return Table([lambda: block], Dtypes.of(chunks), device)


class Tables(NamedTuple):
    """A curve for each segment, in order. Short ones share a block, and a long one is a table."""

    parts: Sequence[Callable[[], Sequence[Block | Table]]]  # each sorts its samples when called
    dtypes: Dtypes
    device: torch.device
    threads: int = 1
    grid: Tensor | None = None

    def map(self, read_block: Callable[[Block], R], read_table: Callable[[Table], R]) -> list[R]:
        def read(part: Callable[[], Sequence[Block | Table]]) -> list[R]:
            return [
                read_block(item)
                if isinstance(item, Block)
                else read_table(item if threads == 1 else item._replace(threads=1))
                for item in part()
            ]

        # With too few parts for all threads, take one part at a time and let it use the threads.
        threads = self.threads if len(self.parts) >= 2 * self.threads else 1
        return [result for part in map_threads(read, self.parts, threads) for result in part]

    def kept(self) -> "Tables":
        """The same, but holding on to the sorted samples so that a second reader needs no sort."""
        return self._replace(parts=[functools.cache(part) for part in self.parts])
