"""Moving objects and bytes between the ranks of a process group, in few collectives."""

import pickle
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

from .._backend import arrays
from .._backend.arrays import CPU

T = TypeVar("T")
Gather = Callable[..., Sequence[Tensor]]  # torchmetrics' `dist_sync_fn(tensor, group=...)`

ROUND_BYTES = 32 << 20  # what one round of a gather may hold, over all ranks
MESSAGE_BYTES = 4096  # A longer message takes a second round.


def _all_gather(tensor: Tensor, group: Any) -> Tensor:
    gathered = tensor.new_empty((dist.get_world_size(group), len(tensor)))
    dist.all_gather(list(gathered), tensor, group)
    return gathered


def _backends(group: Any) -> dict[str, str]:
    """The group's backend for each device type that it serves."""
    return dict(pair.split(":") for pair in dist.get_backend_config(group).split(","))


def rank_and_world(group: Any = None) -> tuple[int, int]:
    running = dist.is_available() and dist.is_initialized()
    return (dist.get_rank(group), dist.get_world_size(group)) if running else (0, 1)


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
        self._gather = gather
        self._failure: Exception | None = None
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
            # A group that is bound to one device refuses tensors from any other of its type.
            if bound := getattr(group or dist.group.WORLD, "bound_device_id", None):
                self._own_devices[bound.type] = bound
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

    def attempt(self, work: Callable[[], T], fallback: T) -> T:
        """What `work` returns. If it raises, this gives `fallback`, and the next `share` raises."""
        return fallback if self.failed else self.defer_error(work, fallback)

    def defer_error(self, work: Callable[[], T], fallback: T) -> T:
        """Like `attempt`, but `work` runs even after a failure, as it must to make collectives."""
        try:
            return work()
        except Exception as error:
            self._failure = error
            return fallback

    @property
    def failed(self) -> bool:
        return self._failure is not None

    def share(self, work: Callable[[], T], room: int = 0) -> list[T]:
        """What `work` returns on each rank. If it raises on any rank, this raises on all.

        `room`, which must be equal on all ranks, adds to the bytes that fit in one collective.
        """
        message: tuple[Any, Any] = None, self.attempt(work, None)
        failure, self._failure = self._failure, None
        if failure is not None:
            kind = next(
                (k for k in (ValueError, TypeError) if isinstance(failure, k)), RuntimeError
            )
            message = kind, str(failure) or repr(failure)
        messages = list(map(pickle.loads, self._share_bytes(pickle.dumps(message), room)))
        for rank, (raised, text) in enumerate(messages):
            if raised is not None:
                raise raised(f"On rank {rank}: {text}") from failure
        return [value for _, value in messages]

    def _share_bytes(self, data: bytes, room: int) -> list[bytes]:
        room += MESSAGE_BYTES
        first = len(data).to_bytes(8, "little") + data[:room].ljust(room, b"\0")
        rows = self._all_gather(_tensor_of(first).to(self.wire)).cpu().numpy()
        sizes = [int.from_bytes(row[:8].tobytes(), "little") for row in rows]
        rests = self.gather(_tensor_of(data[room:]), [max(n - room, 0) for n in sizes], CPU)
        return [
            row[8 : 8 + size].tobytes() + rest.numpy().tobytes()
            for row, size, rest in zip(rows, sizes, rests, strict=True)
        ]

    @torch.inference_mode(False)
    def _all_gather(self, tensor: Tensor) -> Tensor:
        """A row from each rank."""
        if self._gather is None:
            return _all_gather(tensor, self.group)
        return torch.stack(list(self._gather(tensor, group=self.group)))

    @torch.inference_mode(False)
    def gather(self, data: Tensor, sizes: list[int], device: torch.device) -> list[Tensor]:
        """Every rank's `sizes[rank]` bytes, on `device`. Rounds bound uneven ranks' padding."""
        gathered = [arrays.empty(size, torch.uint8, device) for size in sizes]
        step = max(ROUND_BYTES // len(sizes), 1)
        for start in range(0, max(sizes), step):
            padded = torch.zeros(min(step, max(sizes) - start), dtype=torch.uint8, device=self.wire)
            own = data[start : start + step]
            padded[: len(own)] = own
            for whole, part in zip(gathered, self._all_gather(padded).to(device), strict=True):
                place = whole[start : start + step]
                place.copy_(part[: len(place)])
        return gathered

    @torch.inference_mode(False)
    def all_to_all(self, data: Tensor, sent: list[int], received: list[int]) -> Tensor:
        """Send rank i the next `sent[i]` items of `data`, and return the items that arrive."""
        output = arrays.empty(sum(received), data.dtype, self.wire)
        dist.all_to_all_single(output, data.to(self.wire), received, sent, group=self.group)
        return output.to(data.device)


def _tensor_of(data: bytes) -> Tensor:
    return torch.from_numpy(np.frombuffer(data, np.uint8).copy())
