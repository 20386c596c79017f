"""Working out which rows of an update are repeats.

A metric sees tensors, not sample indices. So an update is matched by its number of rows with the
batches that it could be for: the present one, or all since the metric's last update. Rows are left
out only if every match points to the same ones. Otherwise all count, and the user is told.
"""

import dataclasses
import math
import threading
import warnings
import weakref
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor, nn

from .._inputs.batch import Batch
from ._shares import Share

_NO_MATCH = (
    "an update's rows did not match the loader's batches. Update once for each batch as it comes, "
    "or once with all of them at the end. Keep the batch dimension first, mask with ignore_index "
    "instead of filtering, and put a prefetcher's work into the DataLoader's workers"
)
_SEVERAL_MATCHES = (
    "an update could be for more than one loader or batch. Give each loader a metric of its own, "
    "and update it once for each batch"
)
_RESAMPLED = "BootStrapper draws its rows at random. Bootstrap on one process"

Cut = tuple[range, ...]  # the rows to leave out of an update


class Span(NamedTuple):
    """Consecutive samples of one loader, of which the last `repeats` are repeats."""

    samples: int
    repeats: int


@dataclasses.dataclass
class _History:
    """One metric's updates in one pass."""

    metric: "weakref.ref[nn.Module]"
    index: int = -1  # of the batch at its latest update
    updates: int = 0  # at that batch
    most_updates: int = 1  # at any earlier batch
    start: int = 0  # the first batch after its update for an earlier one
    on_time: bool = False  # whether it was updated for the first batch
    flattens: Collection[bool] = (False, True)  # what its updates so far leave possible
    lost: bool = False  # whether an update matched nothing, so that a later match may be chance


class Pass:
    """One pass over a loader: where it stands, and how each metric has kept up with it."""

    def __init__(self, share: Share) -> None:
        self.share = share
        self.index = -1  # of the present batch
        self.over = False
        self.widths = {1}  # the numbers of rows that one sample may have become
        self._seen_batch = False
        self._thread = threading.get_ident()
        self._histories: dict[int, _History] = {}  # A metric's hash follows its state, so by id.

    def move_to(self, index: int, batch: Any = None) -> None:
        """Make this batch the present one. Without `batch`, it is taken to be like the last."""
        self.index, self._thread = index, threading.get_ident()
        if batch is not None and self.share.samples is not None:
            rows = None if self.share.batch_size is None else self.span(index).samples
            self.widths, self._seen_batch = {1, *_widths(batch, rows)}, True

    def span(self, start: int) -> Span:
        """The samples from batch `start` to the end of the present batch."""
        stop = self.share.before(self.index + 1)
        repeats = self.share.repeats if stop == self.share.samples else 0
        return Span(stop - self.share.before(start), repeats)

    def has_repeated(self) -> bool:
        return self.span(0).repeats > 0

    def latest_update(self, metric: nn.Module) -> int:
        """The index of the batch at the metric's latest update, or -1."""
        return self.history(metric).index

    def history(self, metric: nn.Module) -> _History:
        history = self._histories.get(id(metric))
        if history is None or history.metric() is not metric:
            history = self._histories[id(metric)] = _History(weakref.ref(metric))
        return history

    def match(self, metric: nn.Module, rows: int) -> set[Cut]:
        """Record an update of this many rows, and return the cut for each way to read it."""
        if self.share.samples is None:
            return {()}
        history = self._record(metric)
        if history.lost:
            return set()
        pending = self.span(history.start)
        if self.over:
            if history.updates > 1:
                return self._fit(history, [self.span(0)], rows)
            cuts = self._fit(history, [self.span(0), pending], rows)
            # It may also be the first of several updates, one for each batch that was kept.
            first = Span(self.share.batch_size or 1, 0)
            if cuts and pending.samples > first.samples:
                cuts.update(_cuts([first], self.widths, rows))
            return cuts
        if self._thread != threading.get_ident():
            return set()  # A thread that fetches batches runs ahead by an unknown number.
        if history.updates > history.most_updates and self.has_repeated():
            return set()  # Earlier batches had no such update, so it may be for other data.
        if not self._seen_batch and not self.has_repeated():
            return {()}  # There is nothing to hold it against yet, and nothing to cut.
        if history.on_time and pending.samples == 1:
            return {(range(rows),) if pending.repeats else ()}  # Any shape is that one sample's.
        present = self.span(self.index)
        if history.on_time:  # It may have skipped batches since.
            return self._fit(history, [pending, present], rows)
        # One that began late may be lagging behind, so a match with this batch is only a doubt.
        cuts = self._fit(history, [pending], rows)
        return cuts and cuts.union(_cuts([present], self.widths, rows))

    def _fit(self, history: _History, spans: list[Span], rows: int) -> set[Cut]:
        """The cuts for those of `spans` that have this many rows, in the metric's usual layout."""
        fits = [
            (cut, flattened)
            for span in spans
            for cut in _cuts([span], self.widths, rows)
            if (flattened := rows > span.samples) in history.flattens
        ]
        history.flattens = {flattened for _, flattened in fits} or history.flattens
        return {cut for cut, _ in fits}

    def _record(self, metric: nn.Module) -> _History:
        history = self.history(metric)
        if history.index != self.index:
            # As many updates as samples: each may be one sample's, whose height is the batch size.
            history.lost |= 1 < history.updates == self.share.batch_size
            history.on_time |= self.index == 0
            history.start = history.index + 1
            history.most_updates = max(history.most_updates, history.updates)
            history.index, history.updates = self.index, 0
        history.updates += 1
        return history


class Trimmer:
    """Leaves the repeats out of updates, or warns, once, that it cannot."""

    def __init__(self) -> None:
        self._warned = False

    def trim(
        self, passes: Sequence[Pass], metric: nn.Module, batch: Batch, holders: Iterable[nn.Module]
    ) -> Batch:
        """`batch` without the repeats of `passes`. `holders` may have `metric` in a wrapper."""
        if not any(one.share.padded for one in passes):
            return batch
        for one in passes:
            if one.share.doubt is not None:
                self.warn(one.share.doubt)
                return batch
        at_risk = any(
            one.has_repeated() and not (one.over and one.latest_update(metric) == one.index)
            for one in passes
        )
        cuts = _match(passes, metric, batch.rows)
        if len(cuts) != 1:
            if at_risk:
                self.warn(_SEVERAL_MATCHES if cuts else _NO_MATCH)
            return batch
        (cut,) = cuts
        if not cut:
            return batch
        if _is_resampled(metric, holders):
            self.warn(_RESAMPLED)
            return batch
        if len(cut) == 1 and cut[0].stop == batch.rows:
            return batch.take(slice(cut[0].start))
        kept = np.delete(np.arange(batch.rows), [row for rows in cut for row in rows])
        return batch.take(kept.tolist())

    def warn(self, cause_and_remedy: str) -> None:
        if not self._warned:
            self._warned = True
            warnings.warn(
                "A distributed loader repeats samples to even out the ranks. On this rank, "
                f"roc_metric may count some twice, because {cause_and_remedy}.",
                stacklevel=2,
            )


def _match(passes: Sequence[Pass], metric: nn.Module, rows: int) -> set[Cut]:
    cuts = {cut for one in passes for cut in one.match(metric, rows)}
    if len(passes) > 1 and all(one.over for one in passes):  # Their outputs may come joined.
        widths = set.intersection(*(one.widths for one in passes))
        cuts.update(_cuts([one.span(0) for one in passes], widths, rows))
    if not cuts:
        for one in passes:
            one.history(metric).lost |= not one.over
    return cuts


def _cuts(spans: Sequence[Span], widths: set[int], rows: int) -> list[Cut]:
    """The cut for an update that holds just these spans, or none if its rows do not allow that."""
    samples = sum(span.samples for span in spans)
    if not samples or rows % samples or (width := rows // samples) not in widths:
        return []
    cut, stop = [], 0
    for span in spans:
        stop += span.samples * width
        if span.repeats:
            cut.append(range(stop - span.repeats * width, stop))
    return [tuple(cut)]


def _widths(batch: Any, rows: int | None) -> Iterator[int]:
    """The rows that one sample fills when a map in `batch` is flattened, with or without channels.

    Any other multiple of the batch size may be two batches end to end, such as the positive and
    then the negative pairs, in which a sample's rows are not neighbours.
    """
    if isinstance(batch, Tensor | np.ndarray):
        if not getattr(batch, "is_nested", False) and (rows is None or batch.shape[:1] == (rows,)):
            shape = tuple(batch.shape)[0 if rows is None else 1 :]
            yield from filter(None, map(math.prod, (shape, shape[1:], shape[:-1])))
    elif isinstance(batch, Mapping):
        yield from _widths(list(batch.values()), rows)
    elif dataclasses.is_dataclass(batch):
        yield from _widths([getattr(batch, f.name, None) for f in dataclasses.fields(batch)], rows)
    elif isinstance(batch, list | tuple):
        for part in batch:
            if not isinstance(part, str | int | float):
                yield from _widths(part, rows)


def _is_resampled(metric: nn.Module, holders: Iterable[nn.Module]) -> bool:
    from torchmetrics import BootStrapper  # `import roc_metric` does not import torchmetrics.

    wrappers = (m for holder in holders for m in holder.modules() if isinstance(m, BootStrapper))
    return any(inner is metric for wrapper in wrappers for inner in wrapper.modules())
