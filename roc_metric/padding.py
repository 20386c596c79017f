"""Leaving out the samples that `DistributedSampler` repeats to even out the ranks.

The sampler deals indices out in turn and starts over when they run out. So a rank has at most one
repeated sample, and it is the last row of the rank's last batch.
"""

import warnings
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from torch import nn
from torch.utils.data import BatchSampler, DistributedSampler

from ._inputs.batch import Batch

if TYPE_CHECKING:
    from .metrics._base import StateMetric

_SHAPE_REMEDY = (
    "an update's leading dimension did not match the batch size. Pass scores and labels with the "
    "batch dimension first: do not flatten them, and mask with ignore_index instead of filtering"
)
_ORDER_REMEDY = (
    "the order of the loader's samples is not known. Use one DataLoader at a time, with a plain "
    "DistributedSampler and batch_size, or a sampler that does not pad"
)


def _iterates_like(sampler: Any, *libraries: str) -> bool:
    """Whether the order comes from one of these libraries, and not from a subclass's own code."""
    return type(sampler).__iter__.__module__.partition(".")[0] in libraries


class Padding:
    """Follows one pass over a loader, and trims the updates made for its padded batch."""

    quiet = False

    def __init__(self, loader: Any, in_step: bool = True) -> None:
        """`in_step` says that `next_batch` is called once for each of the loader's batches."""
        self.warned = False
        self._index = -1
        self._padded_index: int | None = None
        self._misshapen: set[int] = set()

        batches = getattr(loader, "batch_sampler", None)
        sampler = getattr(loader if batches is None else batches, "sampler", None)
        self.untraceable = False
        if not isinstance(sampler, DistributedSampler):
            return
        size, drawn = len(sampler.dataset), len(sampler)  # type: ignore[arg-type]
        if drawn <= len(range(sampler.rank, size, sampler.num_replicas)):
            return
        plain_batches = isinstance(batches, BatchSampler) and _iterates_like(batches, "torch")
        self.untraceable = not (
            in_step
            and getattr(loader, "in_order", True)
            and (batches is None or plain_batches)
            and _iterates_like(sampler, "torch", "lightning")
        )
        if not self.untraceable:
            self._batch_size = 1 if batches is None else batches.batch_size
            # With drop_last, a short last batch never comes, and neither does its index.
            self._padded_index, row = divmod(drawn - 1, self._batch_size)
            self._padded_rows = row + 1

    def next_batch(self) -> None:
        self._index += 1

    def before_update(self, metric: "StateMetric") -> None:
        """A plain loop keeps its own epochs apart."""

    def before_reset(self, metric: "StateMetric") -> None:
        """A plain loop keeps its own epochs apart."""

    def trim(self, metric: "StateMetric", batch: Batch) -> Batch:
        if self.untraceable:
            self._warn(_ORDER_REMEDY)
        if self._padded_index is None or self._index > self._padded_index:
            return batch
        last = self._index == self._padded_index
        rows = len(batch.target) if batch.target.ndim else 1
        # A metric that saw another shape earlier may match the last batch's size only by chance.
        if rows != (self._padded_rows if last else self._batch_size):
            self._misshapen.add(id(metric))
        if not last:
            return batch
        if id(metric) in self._misshapen:
            self._warn(_SHAPE_REMEDY)
            return batch
        preds, target, weights = (t if t is None else t.reshape(rows, -1)[:-1] for t in batch)
        return Batch(preds, target, weights)  # type: ignore[arg-type]

    def _warn(self, remedy: str) -> None:
        if not self.warned:
            self.warned = True
            warnings.warn(
                "DistributedSampler repeats a sample on this rank to even out the ranks, and the "
                f"ROC counts it twice, because {remedy}.",
                stacklevel=2,
            )


class Unpadded:
    """A loader's batches, during which `metrics` leave out the sample that its sampler repeated.

    The batches themselves are unchanged, so every rank takes the same number of steps. Each of
    `metrics` is a `BinaryROC`, a `BinaryAUROC`, or a module or collection that holds some.

    >>> from torch.utils.data import DataLoader
    >>> from roc_metric import BinaryROC
    >>> data = [(0.1, 0), (0.9, 1), (0.4, 0)]
    >>> sampler = DistributedSampler(data, num_replicas=2, rank=1, shuffle=False)  # rows 1 and 0
    >>> roc = BinaryROC()
    >>> for scores, labels in Unpadded(DataLoader(data, 2, sampler=sampler), roc):
    ...     roc.update(scores, labels)
    >>> [scores.tolist() for scores in roc.scores]
    [[0.9]]
    """

    def __init__(self, loader: Iterable[Any], *metrics: nn.Module) -> None:
        from .metrics.binary import find_metrics  # It imports torchmetrics.

        self.loader = loader
        self._metrics = [metric for module in metrics for _, metric in find_metrics(module)]
        self._warned = False
        if not self._metrics:
            raise ValueError(
                "Unpadded needs the metrics that the loop updates, but got no BinaryROC or "
                "BinaryAUROC. Write Unpadded(loader, roc)."
            )

    def __len__(self) -> int:
        return len(self.loader)  # type: ignore[arg-type]

    def __iter__(self) -> Iterator[Any]:
        padding = Padding(self.loader)
        padding.warned = self._warned
        outer = [metric._watcher for metric in self._metrics]
        try:
            for metric in self._metrics:
                metric._watcher = padding
            for batch in self.loader:
                padding.next_batch()
                yield batch
        finally:
            self._warned = padding.warned
            for metric, watcher in zip(self._metrics, outer, strict=True):
                metric._watcher = watcher
