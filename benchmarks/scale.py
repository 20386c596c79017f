"""A new program's speed, memory, and several ranks. Each measurement runs in fresh processes."""

import multiprocessing
import os
import statistics
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np
import torch
import torch.distributed as dist

from .functions import auroc_contenders
from .harness import BARE_SORT, LIBRARIES, OURS, Bench, PeakMemory, check, heading, row, significant

BATCH = 100_000


def in_processes(function: Callable[..., Any], calls: list[tuple[Any, ...]]) -> list[Any]:
    with ProcessPoolExecutor(len(calls), multiprocessing.get_context("spawn")) as pool:
        return [job.result() for job in [pool.submit(function, *args) for args in calls]]


def _fresh(bench: Bench, size: int) -> None:
    """Ours goes first and alone: the peers' large buffers would warm the allocator for it."""
    case, contenders = f"{size:,}, fresh", auroc_contenders(*bench.draw(size))
    timed = bench.time({OURS: contenders.pop(OURS)}) | bench.time(contenders)
    check(case, {name: float(value) for name, (_, value) in timed.items() if name != BARE_SORT})
    bench.report(case, {name: seconds for name, (seconds, _) in timed.items()})


def fresh(bench: Bench) -> None:
    heading("`binary_auroc` in a process that has run nothing else")
    for size in (70_000, 300_000, 900_000):
        in_processes(_fresh, [(bench, size)])


def _distinct(index: torch.Tensor) -> torch.Tensor:
    """A different float32 in (0, 1) for each index below 2**28, in no order."""
    return (0x3F7FFFFF - index * 2654435761 % 2**28).int().view(torch.float32)


def _memory(bench: Bench, library: str, name: str, size: int, kind: str) -> list[str]:
    dtype = torch.bfloat16 if kind == "bfloat16" else torch.float32
    scores, labels = bench.draw(BATCH, kind, dtype)
    index = torch.arange(BATCH, device=bench.device)
    metric = getattr(LIBRARIES[library], name)(compute_with_cache=False).to(bench.device)
    memory, state, peak, updates = PeakMemory(bench.device), 0, 0, [0.0] * 3
    for epoch in range(3):
        metric.reset()
        for start in range(0, size, BATCH):
            batch = _distinct(index + start) if kind == "distinct" else scores
            updates[epoch] += bench.time_once(lambda batch=batch: metric.update(batch, labels))[0]
            state = max(state, sum(t.nbytes for c in metric.metric_state.values() for t in c))
        if not epoch:
            metric.compute()
            peak = memory.growth()

    contenders = {"compute": metric.compute}
    if kind == "distinct" and library == OURS and bench.device.type == "cpu":
        values = _distinct(torch.arange(size)).numpy()
        contenders["sort"] = lambda: np.sort(values)
    seconds = [statistics.median(updates), *(s for s, _ in bench.time(contenders).values())]
    cells = [f"{state / 2**20:,.1f}", f"{state / size:.2f}", f"{peak / size:.2f}"]
    return cells + [*map(significant, seconds), ""][:3]


def memory(bench: Bench) -> None:
    columns = ["Largest state, MiB", "State, B a sample", "Peak, B a sample"]
    heading("Memory", ["Case", *columns, "Updates, s", "`compute()`, s", "np.sort, s"])
    for library, name, size, kind in [
        ("torchmetrics", "BinaryAUROC", 20_000_000, "distinct"),
        (OURS, "BinaryAUROC", 20_000_000, "distinct"),
        (OURS, "BinaryAUROC", 200_000_000, "distinct"),
        (OURS, "BinaryROC", 20_000_000, "distinct"),
        *[
            (OURS, "BinaryAUROC", size, kind)
            for kind in ("bfloat16", "two decimals")
            for size in (40_000_000, 10**9)
        ],
    ]:
        if size <= 10 * bench.max_size:
            (cells,) = in_processes(_memory, [(bench, library, name, size, kind)])
            owner = "" if library == OURS else f"{library}' "
            row([f"{owner}`{name}`, {size // 10**6:,} million, {kind}", *cells])


def _rank(
    bench: Bench, library: str, name: str, total: int, rank: int, world: int, store: str
) -> tuple[float, int, float]:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    torch.set_num_threads(max(torch.get_num_threads() // world, 1))
    cuda = bench.device.type == "cuda"
    if cuda:
        torch.cuda.set_device(rank)
    backend = "nccl" if cuda else "gloo"
    dist.init_process_group(backend, store, timedelta(minutes=3), world_size=world, rank=rank)
    metric = getattr(LIBRARIES[library], name)(compute_with_cache=False).to(bench.device)
    for step in range(total // world // BATCH):
        metric.update(*replace(bench, seed=bench.seed + step * world + rank).draw(BATCH))
    dist.barrier()
    memory, times, growth = PeakMemory(bench.device), [], 0
    for _ in range(5):
        dist.barrier()
        seconds, result = bench.time_once(metric.compute)
        answer = float(result if name == "BinaryAUROC" else result[1][len(result[1]) // 2])
        times.append(seconds)
        growth = growth or memory.growth()
    dist.barrier()
    dist.destroy_process_group()
    return statistics.median(times), growth, answer


def ranks(bench: Bench) -> None:
    total = min(12_000_000, 4 * bench.max_size)
    columns = ["Case", "Ranks", "ms", "Peak growth of a rank, MiB", "torchmetrics", "Its MiB"]
    heading(f"`compute()` over {total:,} samples in all", columns)
    for name, world in [*(("BinaryAUROC", world) for world in (2, 4, 8)), ("BinaryROC", 2)]:
        if bench.device.type == "cuda" and world > torch.cuda.device_count():
            continue
        results = {}
        for library in LIBRARIES if world == 2 else [OURS]:
            with tempfile.TemporaryDirectory() as folder:
                store = f"file://{folder}/store"
                calls = [(bench, library, name, total, r, world, store) for r in range(world)]
                results[library] = np.max(in_processes(_rank, calls), axis=0)
        check(name, {library: result[2] for library, result in results.items()})
        seconds, growth, _ = results[OURS]
        cells = [f"`{name}`", str(world), significant(1000 * seconds), f"{growth / 2**20:.0f}"]
        if (theirs := results.get("torchmetrics")) is None:
            row([*cells, "", ""])
        else:
            row([*cells, f"{significant(theirs[0] / seconds)}x", f"{theirs[1] / 2**20:.0f}"])
