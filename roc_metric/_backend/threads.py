"""Spreading the host's blocks over threads. NumPy releases the GIL while it works on one."""

import contextlib
import threading
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch

from . import arrays

T = TypeVar("T")
R = TypeVar("R")

MAX_THREADS = 8  # Each NumPy call takes the GIL for a moment, so more would mostly queue.

_team = threading.local()  # `_team.member` is true in a thread that already shares a job.


def thread_count(rows: int, device: torch.device) -> int:
    """How many threads `rows` samples keep busy, within what the user allows torch."""
    if rows < 4 * arrays.HOST_BLOCK or not arrays.on_host(device):
        return 1
    if getattr(_team, "member", False):
        return 1
    return min(torch.get_num_threads(), rows // (2 * arrays.HOST_BLOCK), MAX_THREADS)


def map_threads(function: Callable[[T], R], items: Sequence[T], threads: int) -> list[R]:
    """`list(map(function, items))`. The caller works too, so that it need not be woken."""
    if threads == 1 or len(items) <= 1:
        return list(map(function, items))
    results: list[Any] = [None] * len(items)
    errors: list[BaseException] = []
    queue = deque([*range(len(items)), *[None] * threads])

    def work() -> None:
        try:
            _team.member = True
            while not errors and (i := queue.popleft()) is not None:
                results[i] = function(items[i])
        except BaseException as error:
            errors.append(error)
        finally:
            _team.member = False

    helpers = []
    with contextlib.suppress(RuntimeError):  # Python starts no thread while it shuts down.
        for _ in range(threads - 1):
            helper = threading.Thread(target=work)
            helper.start()
            helpers.append(helper)
    work()
    for helper in helpers:
        helper.join()
    if errors:
        raise errors[0]
    return results
