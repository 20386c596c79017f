"""Following a loop that the user writes."""

import weakref
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from torch import nn
from torch.optim.optimizer import register_optimizer_step_post_hook

from .._distributed.ranks import rank_and_world
from .._watcher import Located, Size, Watcher
from ._passes import Pass, locate
from ._shares import share_of

if TYPE_CHECKING:
    from ..metrics._base import StateMetric

_OPEN = weakref.WeakSet[Pass]()


class Unpadded:
    """A loader's batches, of which `metrics` leave out the samples that it repeats.

    `DistributedSampler` and Accelerate repeat samples so that every rank takes the same number of
    steps. The batches come out unchanged. Update once for each batch, or once with all of them
    after the loop. `compute` then leaves out each repeat whose label and score equal those of its
    first copy. Where they do not, every row counts, with one warning.

    Args:
        loader: A `DataLoader`, which may have been prepared by Accelerate or Fabric, or wrapped
            in `tqdm`.
        *metrics: Metrics of this package, or modules, collections or wrappers that hold some.

    >>> from torch.utils.data import DataLoader, DistributedSampler
    >>> from roc_metric import BinaryAUROC
    >>> data = [(0.9, 1), (0.5, 0), (0.4, 1)]
    >>> auroc = BinaryAUROC()
    >>> for rank in range(2):  # One process stands in for two. Both get sample 0.
    ...     sampler = DistributedSampler(data, num_replicas=2, rank=rank, shuffle=False)
    ...     for scores, labels in Unpadded(DataLoader(data, 2, sampler=sampler), auroc):
    ...         auroc.update(scores, labels)
    >>> auroc.compute().item()
    0.5
    """

    def __init__(self, loader: Iterable[Any], *metrics: nn.Module) -> None:
        self.loader = loader
        self._holders = metrics
        if not self._metrics():
            raise ValueError(
                "Unpadded needs the metrics that the loop updates, but got none from roc_metric. "
                "Write Unpadded(loader, roc)."
            )

    def __len__(self) -> int:
        return len(self.loader)  # type: ignore[arg-type]

    def __iter__(self) -> Iterator[Any]:
        rank, world = rank_and_world()
        current = Pass(share_of(self.loader, world, rank))
        if world > 1 or current.share.deal.shards > 1:
            _OPEN.add(current)
            for metric in self._metrics():
                _Follower.of(metric).follow(current, metric)
        try:
            with register_optimizer_step_post_hook(lambda *_: setattr(current, "training", True)):
                for current.index, batch in enumerate(self.loader):
                    yield batch
            # `zip` stops at its first exhausted loader, and never asks the others for their end.
            for other in _OPEN:
                other.over |= (
                    other.index == current.index and other.share.batches == other.index + 1
                )
        finally:
            current.over = True

    def _metrics(self) -> list["StateMetric"]:
        from ..metrics._base import StateMetric  # It imports torchmetrics.

        modules = nn.ModuleList(self._holders).modules()
        return [module for module in modules if isinstance(module, StateMetric)]


class _Follower(Watcher):
    """Locates one metric's updates in all the `Unpadded` loops that it is in."""

    def __init__(self) -> None:
        self._passes: list[Pass] = []

    @staticmethod
    def of(metric: "StateMetric") -> "_Follower":
        if not metric._watchers:
            metric._watchers = (_Follower(),)
        return next(watcher for watcher in metric._watchers if isinstance(watcher, _Follower))

    def follow(self, new: Pass, metric: nn.Module) -> None:
        self.before_reset(metric)
        self._passes = [*(one for one in self._passes if not one.over), new]

    def before_reset(self, metric: nn.Module) -> None:
        # Whoever calls `next` just often enough leaves the iterator open at its last batch.
        self._passes = [
            one
            for one in self._passes
            if not (one.share.batches and one.at_end and one.has_served(metric))
        ]

    def locate(self, metric: nn.Module, size: Size) -> Located | None:
        self._passes = [one for one in self._passes if one.awaits(metric)]
        return locate([self._passes], metric, size) if self._passes else None
