"""Spreading the host's blocks over threads. NumPy releases the GIL while it works on one."""

import contextlib
import contextvars
import math
import threading
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch

from . import arrays

T = TypeVar("T")
R = TypeVar("R")

MAX_THREADS = 8  # Each NumPy call takes the GIL for a moment, so 16 are slower than 8.
SHARED_BLOCKS = 4  # the most cache-sized blocks that a thread takes at a time

_in_team = contextvars.ContextVar("in_team", default=False)  # whether this thread shares a job


def thread_count(rows: int, device: torch.device) -> int:
    """How many threads `rows` samples keep busy, within what the user allows torch."""
    if rows < 4 * arrays.HOST_BLOCK or not arrays.on_host(device):
        return 1
    if _in_team.get():
        return 1
    return min(torch.get_num_threads(), rows // (2 * arrays.HOST_BLOCK), MAX_THREADS)


def shared_block_size(rows: int, device: torch.device) -> int:
    """The size of the blocks in which threads are to share `rows` samples.

    Threads hand the GIL over at each NumPy call, which takes longer than a quick pass over a
    cache-sized block. So they get larger blocks, and equally many each.
    """
    threads = thread_count(rows, device)
    if threads == 1 and not (rows and _in_team.get()):
        return arrays.block_size(device)
    turns = math.ceil(rows / (threads * SHARED_BLOCKS * arrays.HOST_BLOCK))
    return math.ceil(rows / (threads * turns))


def map_blocks(
    function: Callable[[slice], R], rows: int, device: torch.device = arrays.CPU, width: int = 1
) -> list[R]:
    """What `function` gives for each cache-sized block of rows that have `width` values each."""
    blocks = arrays.slices(rows, max(arrays.block_size(device) // width, 1))
    return map_threads(function, blocks, thread_count(rows * width, device))


def map_threads(function: Callable[[T], R], items: Sequence[T], threads: int) -> list[R]:
    """`list(map(function, items))` on so many threads, of which the caller is one."""
    if threads == 1 or len(items) <= 1:
        return list(map(function, items))
    results: list[Any] = [None] * len(items)
    errors: list[BaseException] = []
    queue = deque([*range(len(items)), *[None] * threads])

    def work() -> None:
        try:
            _in_team.set(True)
            while not errors and (i := queue.popleft()) is not None:
                results[i] = function(items[i])
        except BaseException as error:
            errors.append(error)

    helpers = []
    with contextlib.suppress(RuntimeError):  # Python starts no thread while it shuts down.
        for _ in range(threads - 1):
            helper = threading.Thread(target=work)
            helper.start()
            helpers.append(helper)
    contextvars.copy_context().run(work)  # No interrupt can then leave the caller in the team.
    for helper in helpers:
        helper.join()
    if errors:
        raise errors[0]
    return results
