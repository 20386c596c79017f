"""Telling which of a metric's updates lie at either end of a pass over a loader."""

import dataclasses
import weakref
from collections.abc import Sequence

from torch import nn

from .._state.edges import HIDDEN, Place
from .._state.state import new_origin
from .._watcher import Located, Size
from ._shares import Share

MIN_HEAD_SCORES = 4096
HEAD_MARGIN = 4  # A filtered sample may have this many times the mean number of rows.
COPY_HEAD_SCORES = 64  # A head with no twins in it only serves to tell which ranks are copies.


@dataclasses.dataclass
class _Progress:
    """How one metric has kept up with one pass."""

    first: int  # the index of the batch at its first update
    latest: int = -1  # the same for its latest one
    updates: int = 0
    regular: bool = True  # whether each update had the same number of rows for each sample


class Pass:
    """One pass over a loader. Whoever runs the loop keeps `index` and `over` up to date."""

    def __init__(self, share: Share, training: bool = False) -> None:
        self.share, self.training = share, training
        self.index = 0  # of the present batch
        self.over = False
        self._token = new_origin()
        self._padded = share.deal.size == HIDDEN or bool(share.deal.twins())
        self._progress: dict[int, tuple[weakref.ref[nn.Module], _Progress]] = {}

    @property
    def at_end(self) -> bool:
        """Whether the present batch is, or may be, the last."""
        return self.share.batches is None or self.index >= self.share.batches - 1

    @property
    def has_repeated(self) -> bool:
        """Whether this rank has, or may have, drawn a repeat."""
        return self._padded and self.at_end

    def has_served(self, metric: nn.Module) -> bool:
        """Whether the metric has had all that the pass has given so far."""
        progress = self._of(metric)
        if progress is None or progress.latest < self.index:
            return False
        return progress.regular or progress.updates > self.index

    def awaits(self, metric: nn.Module) -> bool:
        """Whether an update may be for this pass. Outputs are often kept until it is over."""
        return not self.over or (self.at_end and not self.has_served(metric))

    def pending(self, metric: nn.Module) -> int:
        """The number of samples drawn since the metric's latest update."""
        progress = self._of(metric)
        return self._drawn(self.index) - (self._drawn(progress.latest) if progress else 0)

    def places(self, metric: nn.Module, size: Size, sole: bool, tail: bool) -> list[Place]:
        """Record an update, and tell which ends of this pass it lies at.

        `sole` says that it cannot be for another pass, and `tail` that it may hold this one's end.
        """
        (_, rows, columns), pending = size, self.pending(metric)
        if (progress := self._of(metric)) is None:
            progress = _Progress(self.index)
            self._progress[id(metric)] = weakref.ref(metric), progress
        is_head = progress.first == self.index and not (self.over and progress.updates)
        # It is for all batches since the metric's last update, or else for the present one alone.
        # A first update that is not for all may as well lag behind a prefetcher.
        present = self._drawn(self.index) - self._drawn(self.index - 1)
        present *= progress.updates > 0 and not self.over
        samples = next((n for n in (pending, present) if n and rows % n == 0), 0)
        progress.regular &= sole and samples > 0
        progress.latest, progress.updates = self.index, progress.updates + 1

        deal, batches, batch_size = self.share
        # With a hidden deal, rank 0's first batch is no tail: it would match its own head.
        is_tail = (
            tail and self.has_repeated and not (deal.size == HIDDEN and is_head and not deal.shard)
        )
        if not (is_head or is_tail):
            return []
        width = rows // samples if progress.regular else 0
        filtered = batch_size > 0 and not width
        place = Place(deal, self._token, False, width, filtered, self.training)
        kept = COPY_HEAD_SCORES // columns + 1
        if deal.may_pad:
            needed = HEAD_MARGIN * deal.block * rows // max(samples or pending, 1)
            kept = max(MIN_HEAD_SCORES // columns, needed, 1)
        origin = new_origin() if batches is not None and deal.size != HIDDEN else 0
        ends = [place._replace(kept=kept)] * is_head
        return ends + [place._replace(is_tail=True, origin=origin)] * is_tail

    def _drawn(self, index: int) -> int:
        return min((index + 1) * self.share.batch_size, self.share.deal.samples)

    def _of(self, metric: nn.Module) -> _Progress | None:
        """By id, since a metric's `==` builds another metric."""
        owner, progress = self._progress.get(id(metric), (None, None))
        return progress if owner is not None and owner() is metric else None


def locate(loops: Sequence[Sequence[Pass]], metric: nn.Module, size: Size) -> Located:
    """The parts of an update, each with its places. It may be for any pass of these `loops`."""
    loops = [[one for one in passes if one.awaits(metric)] for passes in loops]
    passes = [one for passes in loops for one in passes]
    whole = range(size.length)
    if len(passes) == 1:
        return [(whole, passes[0].places(metric, size, sole=True, tail=True))]
    if all(one.over for one in passes):  # It may join the outputs of a loop, or of one loader.
        readings = [*filter(None, loops), *([one] for one in passes)]
        sizes = [[one.pending(metric) for one in reading] for reading in readings]
        fits = [i for i, own in enumerate(sizes) if all(own) and size.length % sum(own) == 0]
        if fits:
            best = min(fits, key=lambda i: sum(sizes[i]) != size.length)
            parts, start = [], 0
            for one, samples in zip(readings[best], sizes[best], strict=True):
                stop = start + samples * size.length // sum(sizes[best])
                part = Size(
                    stop - start, size.rows * (stop - start) // (size.length or 1), size.columns
                )
                parts.append((range(start, stop), one.places(metric, part, sole=True, tail=True)))
                start = stop
            return parts
    ending = next((one for one in passes if one.has_repeated), None)
    places = (one.places(metric, size, sole=False, tail=one is ending) for one in passes)
    return [(whole, [place for own in places for place in own])]
