"""Leaving out the repeats in a loop that the user writes."""

import weakref
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from torch import nn

from .._inputs.batch import Batch
from .._watcher import Watcher
from ._passes import Pass, Trimmer
from ._shares import share_of

if TYPE_CHECKING:
    from ..metrics._base import StateMetric

_PART_OF_A_PASS = (
    "the loader gave fewer batches than its sampler has, as one does that resumes or skips. "
    "Evaluate in whole passes"
)


class Unpadded:
    """A loader's batches, during which `metrics` leave out the samples that it repeats.

    `DistributedSampler` and Accelerate repeat samples so that every rank takes the same number of
    steps. The batches come out unchanged: only the metrics' updates lose those rows. Update once
    for each batch, or once with all of them after the loop. Where the repeats cannot be found,
    every row counts, with one warning.

    Args:
        loader: A `DataLoader`, which may have been prepared by Accelerate or Fabric, or wrapped
            in `tqdm`.
        *metrics: Metrics of this package, or modules, collections or wrappers that hold some.

    >>> from torch.utils.data import DataLoader, DistributedSampler
    >>> from roc_metric import BinaryAUROC
    >>> data = [(0.9, 0), (0.5, 1), (0.4, 0), (0.1, 0), (0.7, 1)]
    >>> sampler = DistributedSampler(data, num_replicas=2, rank=1, shuffle=False)
    >>> list(sampler)  # Rank 0 has row 0 too.
    [1, 3, 0]
    >>> auroc = BinaryAUROC()
    >>> for scores, labels in Unpadded(DataLoader(data, 2, sampler=sampler), auroc):
    ...     auroc.update(scores, labels)
    >>> auroc.compute().item()
    1.0
    """

    def __init__(self, loader: Iterable[Any], *metrics: nn.Module) -> None:
        self.loader = loader
        self._holders = metrics
        self._trimmer = Trimmer()
        if not self._metrics():
            raise ValueError(
                "Unpadded needs the metrics that the loop updates, but got none from roc_metric. "
                "Write Unpadded(loader, roc)."
            )

    def __len__(self) -> int:
        return len(self.loader)  # type: ignore[arg-type]

    def __iter__(self) -> Iterator[Any]:
        current = Pass(share_of(self.loader))
        followers = [_Follower.of(metric) for metric in self._metrics()]
        for follower in followers:
            follower.follow(current, self)
        try:
            for index, batch in enumerate(self.loader):
                current.move_to(index, batch)
                yield batch
            if current.share.repeats and not current.has_repeated():
                self._trimmer.warn(_PART_OF_A_PASS)
            _end_with_zipped(current)
        finally:
            if not current.over:
                for follower in followers:
                    follower.break_off(current)

    def _metrics(self) -> list["StateMetric"]:
        from ..metrics._base import StateMetric  # It imports torchmetrics.

        modules = nn.ModuleList(self._holders).modules()
        unique = {id(module): module for module in modules if isinstance(module, StateMetric)}
        return list(unique.values())


def is_followed(metric: nn.Module) -> bool:
    """Whether an `Unpadded` takes care of this metric's next update."""
    follower = _FOLLOWERS.get(id(metric))
    return follower is not None and bool(follower.passes)


class _Follower(Watcher):
    """Trims one metric's updates for all the `Unpadded` loops that it is in, once each."""

    def __init__(self, metric: "StateMetric") -> None:
        self.passes: dict[Pass, Unpadded] = {}
        self._metric = metric

    @staticmethod
    def of(metric: "StateMetric") -> "_Follower":
        return _FOLLOWERS.setdefault(id(metric), _Follower(metric))

    def follow(self, new: Pass, loop: Unpadded) -> None:
        self._drop([one for one in self.passes if one.over or self._has_seen_repeats(one)])
        if not self.passes:
            self._metric.watch(self)
        self.passes[new] = loop

    def end(self, ended: Pass) -> None:
        """Wait for one more update if the loop may have kept its outputs for it."""
        if self._has_seen_repeats(ended) or not (ended.has_repeated() or ended.share.doubt):
            self._drop([ended])

    def break_off(self, ended: Pass) -> None:
        """After a `break`, a metric that was updated all along is owed nothing."""
        ended.over = True
        if ended.latest_update(self._metric) < 0:
            self.end(ended)
        else:
            self._drop([ended])

    def before_reset(self, metric: "StateMetric") -> None:
        # Whoever calls `next` just often enough leaves the iterator open at its last batch.
        self._drop([one for one in self.passes if self._has_seen_repeats(one)])

    def trim(self, metric: "StateMetric", batch: Batch) -> Batch:
        passes = list(self.passes)
        if not passes:  # An earlier watcher's reset ended them.
            return batch
        loop = self.passes[passes[-1]]
        self._drop([one for one in passes if one.over])
        return loop._trimmer.trim(passes, metric, batch, loop._holders)

    def _has_seen_repeats(self, one: Pass) -> bool:
        return one.has_repeated() and one.latest_update(self._metric) == one.index

    def _drop(self, passes: list[Pass]) -> None:
        for one in passes:
            self.passes.pop(one, None)
        if not self.passes:
            self._metric.unwatch(self)


# By the id of their metric, which keeps them alive for as long as they watch it.
_FOLLOWERS: "weakref.WeakValueDictionary[int, _Follower]" = weakref.WeakValueDictionary()


def _end_with_zipped(ended: Pass) -> None:
    """`zip` stops at its first exhausted loader, and never asks the others for their end."""
    for follower in list(_FOLLOWERS.values()):
        for one in list(follower.passes):
            if one is ended or (one.index == ended.index and one.has_repeated()):
                one.over = True
                follower.end(one)
    ended.over = True
