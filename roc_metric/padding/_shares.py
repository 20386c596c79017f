"""Reading from a loader how it deals its samples out to the ranks.

This only says where to look for repeats. No row is left out unless it equals its twin.
"""

from typing import Any, NamedTuple

from torch.utils.data import (
    BatchSampler,
    DistributedSampler,
    IterableDataset,
    RandomSampler,
    SequentialSampler,
)

from .._state.edges import HIDDEN, Deal

# The samplers of these libraries deal in the order that `Deal` describes.
_KNOWN_ORDER = {"lightning", "lightning_fabric", "pytorch_lightning", "torch"}
# Wrappers that hand each batch on at once, by library, with the attribute that holds the loader.
_TRANSPARENT = {"tqdm": "iterable", "roc_metric": "loader"}


class Share(NamedTuple):
    """What one rank draws in one pass over a loader."""

    deal: Deal
    batches: int | None = None  # None if it is not known which batch is the last
    batch_size: int = 0  # 0 if the batches' sizes or their order are not known


def share_of(loader: Any, shards: int, shard: int) -> Share:
    """This rank's share of any iterable of batches. It is that `shard`, unless the loader says."""
    while _library(loader) in _TRANSPARENT:
        loader = getattr(loader, _TRANSPARENT[_library(loader)])
    try:
        batches = len(loader)
    except (TypeError, NotImplementedError):
        batches = None
    # With batch_size=None the loader has no batch sampler, though its sampler may be one.
    batcher = getattr(loader, "batch_sampler", None)
    chain: list[Any] = [getattr(loader, "sampler", None) if batcher is None else batcher]
    while not isinstance(chain[-1], DistributedSampler) and hasattr(chain[-1], "sampler"):
        chain.append(chain[-1].sampler)
    *wrappers, sampler = chain

    if _library(chain[0]) == "accelerate" and hasattr(chain[0], "even_batches"):
        return _accelerate_share(chain[0], batches)
    if isinstance(sampler, DistributedSampler):
        size, drawn = len(sampler.dataset), len(sampler)  # type: ignore[arg-type]
        deal = Deal(size, sampler.num_replicas, sampler.rank, drawn)
        known = len(wrappers) <= 1 and all(_library(link) in _KNOWN_ORDER for link in chain)
        if not (known and getattr(loader, "in_order", True)):
            return Share(deal, batches)
        batch_size = wrappers[0].batch_size if wrappers else 1
        return Share(
            deal._replace(samples=min(drawn, (batches or 0) * batch_size)), batches, batch_size
        )
    # Accelerate may deal out the batches of rank 0's loader, whatever its sampler.
    undivided = _library(loader) != "accelerate" and (
        isinstance(sampler, SequentialSampler | RandomSampler)
        or isinstance(getattr(loader, "dataset", None), IterableDataset)
    )
    return Share(Deal(0 if undivided or shards == 1 else HIDDEN, shards, shard), batches)


def _library(iterable: Any) -> str:
    """The library whose code decides the order. A subclass with its own `__iter__` is its own."""
    method = getattr(type(iterable), "__iter__", None)
    return (getattr(method, "__module__", None) or "").partition(".")[0]


def _accelerate_share(dealer: Any, batches: int | None) -> Share:
    """The share of a `BatchSamplerShard`, which fills the last batch of every rank."""
    shards, shard, inner = dealer.num_processes, dealer.process_index, dealer.batch_sampler
    if dealer.drop_last or not dealer.even_batches:
        return Share(Deal(0, shards, shard), batches)
    if not isinstance(inner, BatchSampler) or batches is None:
        return Share(Deal(HIDDEN, shards, shard), batches)
    block = dealer.batch_size // shards if dealer.split_batches else dealer.batch_size
    size = len(inner.sampler)  # type: ignore[arg-type]
    return Share(Deal(size, shards, shard, batches * block, block), batches, block)
