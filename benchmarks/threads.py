"""How the time on the CPU falls with more threads."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

import roc_metric

from . import family
from .harness import BARE_SORT, Bench, heading, row, significant

TURN_SECONDS = 0.03


def _with_threads(count: int, function: Callable[[], Any]) -> Any:
    if torch.get_num_threads() != count:
        torch.set_num_threads(count)
    return function()


def threads(bench: Bench) -> None:
    bench = replace(bench, device=torch.device("cpu"), turn_seconds=TURN_SECONDS)
    counts = [count for count in (1, 2, 4, 8, 16) if count <= (os.cpu_count() or 1)]
    heading("Milliseconds by number of threads", ["Case", *map(str, counts), BARE_SORT])
    before, size = torch.get_num_threads(), min(10**7, bench.max_size)

    def race(title: str, function: Callable[..., Any], *arguments: Any) -> None:
        call = partial(function, *arguments)
        contenders = {str(count): partial(_with_threads, count, call) for count in counts}
        timed = bench.time(contenders | {BARE_SORT: partial(np.sort, arguments[0].numpy(), None)})
        results = [timed[name][1] for name in contenders]
        torch.testing.assert_close(results[1:], results[:-1], rtol=0, atol=0)
        row([title, *(significant(1000 * seconds) for seconds, _ in timed.values())])

    for rows in (10**6, 10**7, 10**8):
        if rows <= bench.max_size:
            race(f"`binary_auroc`, {rows:,}", roc_metric.binary_auroc, *bench.draw(rows))
    batch = bench.draw(size)
    race(f"`binary_roc`, {size:,}", roc_metric.binary_roc, *batch)
    race(f"`binary_average_precision`, {size:,}", roc_metric.binary_average_precision, *batch)
    ids = torch.from_numpy(np.random.default_rng(bench.seed).integers(size // 40, size=size))
    race(f"`grouped_auroc`, {size:,} in groups of 40", roc_metric.grouped_auroc, *batch, ids)
    for kind in ("probabilities", "logits"):
        batch = family.draw(bench, "multiclass", size // 100, 100, kind)
        title = f"`multiclass_auroc`, {size // 100:,} x 100 {kind}"
        race(title, roc_metric.multiclass_auroc, *batch, 100)
    torch.set_num_threads(before)
