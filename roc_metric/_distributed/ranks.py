"""Moving objects and tensors between the ranks of a process group."""

import pickle
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from .._backend import arrays as _arrays
from .._backend.arrays import CPU

T = TypeVar("T")
Gather = Callable[..., Sequence[Tensor]]  # torchmetrics' `dist_sync_fn(tensor, group=...)`

ROUND_BYTES = 32 << 20  # what one round of a gather may hold, over all ranks


def _all_gather(tensor: Tensor, group: Any) -> list[Tensor]:
    gathered = [torch.empty_like(tensor) for _ in range(dist.get_world_size(group))]
    dist.all_gather(gathered, tensor, group)
    return gathered


def _backends(group: Any) -> dict[str, str]:
    """The group's backend for each device type that it serves."""
    return dict(pair.split(":") for pair in dist.get_backend_config(group).split(","))


class Ranks:
    """The ranks of `group`, or those that the user's `gather` reaches.

    Collectives run outside inference mode, because gloo fills their outputs on a thread of its
    own, which may not write to inference tensors.
    """

    def __init__(
        self, group: Any, device: torch.device, metric_device: torch.device, gather: Gather | None
    ) -> None:
        self.group = group
        self.device = device  # of the state, and of what is gathered
        self._own_devices = {d.type: d for d in (metric_device, device)}
        self.can_exchange = gather is None
        self._gather = gather or _all_gather
        self.rank = 0
        self._backends = {device.type: "the user's"}
        if dist.is_available() and dist.is_initialized():
            self.rank = dist.get_rank(group)
            if self.rank < 0:
                raise ValueError(
                    f"Rank {dist.get_rank()} is not in the metric's process_group. Compute only "
                    "on the group's members."
                )
            self._backends = _backends(group)
        self.wire = self._on("cpu" if "cpu" in self._backends else next(iter(self._backends)))

    def _on(self, device_type: str) -> torch.device:
        # A device without an index is the current one, which the launcher sets for each rank.
        return self._own_devices.get(device_type, torch.device(device_type))

    def prefer(self, device_types: set[str]) -> None:
        """Send from the accelerator if all data is there and the group has a backend for it."""
        if len(device_types) == 1:
            (device_type,) = device_types
            if self._backends.get(device_type, "gloo") != "gloo":
                self.wire = self._on(device_type)

    def share(self, work: Callable[[], T]) -> list[T]:
        """What `work` returns on each rank. If it raises on any rank, this raises on all."""
        failure = None
        try:
            message: tuple[Any, Any] = None, work()
        except Exception as error:
            failure = error
            kind = next((k for k in (ValueError, TypeError) if isinstance(error, k)), RuntimeError)
            message = kind, str(error) or repr(error)
        data = torch.frombuffer(bytearray(pickle.dumps(message)), dtype=torch.uint8)
        messages = [pickle.loads(part.numpy().tobytes()) for part in self.gather(data, CPU)]
        for rank, (raised, text) in enumerate(messages):
            if raised is not None:
                raise raised(f"On rank {rank}: {text}") from failure
        return [value for _, value in messages]

    @torch.inference_mode(False)
    def gather(self, data: Tensor, device: torch.device) -> list[Tensor]:
        """Every rank's flat bytes, on `device`. Rounds bound the padding that uneven ranks need."""
        own_size = torch.tensor([len(data)], device=self.wire)
        sizes = torch.cat(list(self._gather(own_size, group=self.group))).tolist()
        gathered = [_arrays.empty(size, torch.uint8, device) for size in sizes]
        step = max(ROUND_BYTES // len(sizes), 1)
        for start in range(0, max(sizes), step):
            padded = torch.zeros(min(step, max(sizes) - start), dtype=torch.uint8, device=self.wire)
            own = data[start : start + step]
            padded[: len(own)] = own
            for whole, part in zip(gathered, self._gather(padded, group=self.group), strict=True):
                place = whole[start : start + step]
                place.copy_(part[: len(place)])
        return gathered

    @torch.inference_mode(False)
    def all_to_all(self, data: Tensor, sent: list[int], received: list[int]) -> Tensor:
        """Send rank i the next `sent[i]` items of `data`, and return the items that arrive."""
        output = _arrays.empty(sum(received), data.dtype, self.wire)
        dist.all_to_all_single(output, data.to(self.wire), received, sent, group=self.group)
        return output.to(data.device)
