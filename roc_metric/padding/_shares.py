"""Reading from a loader how many samples it gives this rank, and how many of them are repeats.

`DistributedSampler` deals indices out in turn, Accelerate deals out whole batches, and both start
over when they run out. Either way, a rank's repeats are the last rows of its last batch.
"""

from collections.abc import Sized
from typing import Any, NamedTuple

import torch.distributed as dist
from torch.utils.data import BatchSampler, DistributedSampler, IterableDataset

_WRAPPED = (
    "the loader is wrapped in an object or generator that hides its order. Pass the DataLoader "
    "itself. In a plain loop, wrap from outside, as in enumerate(Unpadded(loader, metric))"
)
_OWN_ORDER = (
    "the order of the loader's samples is not known. Use a plain DistributedSampler and "
    "batch_size, with in_order left on, or a sampler that does not pad"
)
_DISPATCHED = (
    "Accelerate does not show how it pads this loader. Drop Unpadded, update with the result of "
    "gather_for_metrics, and build the metric with sync_on_compute=False"
)

# The loaders and samplers of these libraries keep the order that the module's docstring describes.
_KNOWN_ORDER = {
    "accelerate",
    "lightning",
    "lightning_fabric",
    "pytorch_lightning",
    "torch",
    "torchdata",
}
# Wrappers that hand each batch on at once, by library, with the attribute that holds the loader.
_TRANSPARENT = {"tqdm": "iterable", "roc_metric": "loader"}


class Share(NamedTuple):
    """What one rank draws in one pass over a loader. The default has no repeats."""

    samples: int | None = None  # with the repeats, or None if the batches' sizes are not known
    repeats: int = 0
    batch_size: int | None = None  # None if samples come one by one, with no batch dimension
    doubt: str | None = None  # why there may be repeats that cannot be found, and the remedy

    @property
    def padded(self) -> bool:
        """Whether there are, or may be, any repeats."""
        return self.repeats > 0 or self.doubt is not None

    def untraceable(self, doubt: str) -> "Share":
        """This share, in a loop that does not show which batch an update is for."""
        return Share(doubt=self.doubt or doubt) if self.padded else Share()

    def before(self, batch_index: int) -> int:
        """The number of samples in the batches before this one."""
        return min(batch_index * (self.batch_size or 1), self.samples or 0)


def share_of(loader: Any) -> Share:
    """This rank's share of a `DataLoader`, or of any other iterable of batches."""
    while _library(loader) in _TRANSPARENT:
        loader = getattr(loader, _TRANSPARENT[_library(loader)])
    if not all(hasattr(loader, name) for name in ("dataset", "sampler", "batch_sampler")):
        return Share(doubt=_WRAPPED)
    share = _sampled_share(loader)
    if _library(loader) not in _KNOWN_ORDER:
        return share.untraceable(_WRAPPED)
    return share if getattr(loader, "in_order", True) else share.untraceable(_OWN_ORDER)


def _library(iterable: Any) -> str:
    """The library whose code decides the order. A subclass with its own `__iter__` is its own."""
    method = getattr(type(iterable), "__iter__", None)
    return (getattr(method, "__module__", None) or "").partition(".")[0]


def _is_plain(batches: Any) -> bool:
    return isinstance(batches, BatchSampler) and _library(batches) in _KNOWN_ORDER


def _rank_and_world() -> tuple[int, int]:
    running = dist.is_available() and dist.is_initialized()
    return (dist.get_rank(), dist.get_world_size()) if running else (0, 1)


def _sampled_share(loader: Any) -> Share:
    # With batch_size=None the loader has no batch sampler, though its sampler may be one.
    outermost = loader.sampler if loader.batch_sampler is None else loader.batch_sampler
    for batches in (outermost, loader.sampler):
        if _library(batches) == "accelerate" and hasattr(batches, "even_batches"):
            share = _accelerate_share(batches)
            return share if batches is outermost else share.untraceable(_DISPATCHED)
    if _library(loader) == "accelerate" and _rank_and_world()[1] > 1:
        return Share(doubt=_DISPATCHED)
    if isinstance(loader.dataset, IterableDataset):
        return Share()

    chain = [outermost]
    while not isinstance(chain[-1], DistributedSampler):
        if (inner := getattr(chain[-1], "sampler", None)) is None:
            break
        chain.append(inner)
    *wrappers, sampler = chain
    if not wrappers and loader.batch_sampler is not None:
        return Share(doubt=_OWN_ORDER)  # a batch sampler that does not show where it draws from
    share = _unbatched_share(sampler, loader.dataset)
    if not wrappers or share.samples is None:
        return share
    if len(wrappers) > 1 or not _is_plain(outermost):
        return share.untraceable(_OWN_ORDER)
    dropped = share.samples % outermost.batch_size if outermost.drop_last else 0
    return Share(share.samples - dropped, max(share.repeats - dropped, 0), outermost.batch_size)


def _unbatched_share(sampler: Any, dataset: Any) -> Share:
    if isinstance(sampler, DistributedSampler):
        size = len(sampler.dataset)  # type: ignore[arg-type]
        real = len(range(sampler.rank, size, sampler.num_replicas))
        share = Share(len(sampler), max(len(sampler) - real, 0))
        return share if _library(sampler) in _KNOWN_ORDER else share.untraceable(_OWN_ORDER)
    if not (isinstance(sampler, Sized) and isinstance(dataset, Sized)):
        return Share()
    # Another library's sampler pads too if it rounds this rank's part of the data set up.
    rank, world = _rank_and_world()
    rounded_up = len(range(rank, len(dataset), world)) < len(sampler) == -(-len(dataset) // world)
    return Share(doubt=_OWN_ORDER) if rounded_up else Share(len(sampler))


def _accelerate_share(shard: Any) -> Share:
    """The share of a `BatchSamplerShard`, which fills the last batch of every rank."""
    if shard.drop_last or not shard.even_batches:
        return Share()
    if not _is_plain(shard.batch_sampler):
        return Share(doubt=_DISPATCHED)
    size = shard.batch_size // shard.num_processes if shard.split_batches else shard.batch_size
    steps, rest = divmod(len(shard.batch_sampler.sampler), size * shard.num_processes)
    if not rest:
        return Share(steps * size, 0, size)
    real = min(max(rest - shard.process_index * size, 0), size)
    return Share((steps + 1) * size, size - real, size)
