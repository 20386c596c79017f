"""How long the intervals take."""

from functools import partial

import numpy as np
import rapidstats
import torch

import roc_metric

from .family import draw
from .harness import Bench, heading, row, significant


def averages(bench: Bench) -> None:
    heading("Macro intervals and tests", ["Case", "ms", "Over the macro AUROC"])
    for task, rows, count, kind in [
        ("multilabel", 20_000, 500, "probabilities"),
        ("multiclass", 20_000, 500, "probabilities"),
        ("multiclass", 20_000, 500, "logits"),
        ("multilabel", 2000, 12, "logits"),
    ]:
        scores, labels = draw(bench, task, rows, count, kind)
        calls = {
            "`auroc_interval`": partial(roc_metric.auroc_interval, scores, labels, task=task),
            "with groups": partial(
                roc_metric.auroc_interval, scores, labels, task=task, groups=torch.arange(rows) // 4
            ),
            "`average_precision_interval`": partial(
                roc_metric.average_precision_interval, scores, labels, task=task
            ),
            "`compare_auroc`": partial(
                roc_metric.compare_auroc, scores, scores.flip(0), labels, task=task
            ),
        }
        plain = partial(getattr(roc_metric, f"{task}_auroc"), scores, labels, count)
        timed = bench.time(calls | {"plain": plain})
        for name in calls:
            seconds = timed[name][0]
            cells = significant(1000 * seconds), f"{seconds / timed['plain'][0]:.1f}x"
            case = f"{name}, {task}, {rows:,} x {count} {kind}"
            row([case, *cells])


def bootstraps(bench: Bench) -> None:
    columns = ["Rows", "ms", "rapidstats", "ms with weights", "ms with groups of 10"]
    heading("The AUC's bootstrap interval from 200 resamples, the sort included", columns)
    for size, positive in [(10_000, 0.3), (200_000, 0.01)]:
        scores, labels = bench.draw(size, positive=positive)
        rows = torch.arange(size, device=bench.device)

        def ours(scores: torch.Tensor = scores, labels: torch.Tensor = labels, **options) -> tuple:
            return roc_metric.bootstrap(scores, labels, n_resamples=200, **options).auc()

        peer = rapidstats.Bootstrap(200, seed=bench.seed)
        timed = bench.time(
            {
                "ours": ours,
                "peer": partial(peer.roc_auc, labels.bool().cpu().numpy(), scores.cpu().numpy()),
                "weights": partial(ours, sample_weight=1.0 + rows % 3),
                "groups": partial(ours, groups=rows // 10),
            }
        )
        (seconds, interval), (peer_seconds, (low, _, high)) = timed["ours"], timed["peer"]
        # Each end of an interval from 200 resamples is off by about a fifth of a standard error.
        if max(abs(interval.low - low), abs(interval.high - high)) > interval.std_error:
            raise SystemExit(f"rapidstats gives {low} to {high}, but roc_metric gives {interval}.")
        cells = [significant(1000 * seconds), f"{significant(peer_seconds / seconds)}x"]
        others = [significant(1000 * timed[name][0]) for name in ("weights", "groups")]
        row([f"{size:,}, {positive:.0%} positive", *cells, *others])


def clustered(bench: Bench) -> None:
    size = min(10**7, bench.max_size)
    batch = bench.draw(size)
    random = np.random.default_rng(bench.seed)
    shuffled = random.integers(size // 40, size=size)
    hashes = random.integers(-(2**63), 2**63, size // 40)
    layouts = {
        "100 groups, one after another": np.arange(size) * 100 // size,
        f"{size // 40:,} groups with 64-bit hashes as ids, one after another": hashes.repeat(40),
        f"{size // 40:,} groups, shuffled": shuffled,
        f"{size // 40:,} groups with 64-bit hashes as ids, shuffled": hashes[shuffled],
    }
    heading(
        f"`auroc_interval` of {size:,} scores with groups", ["Case", "ms", "Over `binary_auroc`"]
    )
    for case, ids in layouts.items():
        groups = torch.from_numpy(ids).to(bench.device)
        timed = bench.time(
            {
                "interval": partial(roc_metric.auroc_interval, *batch, groups=groups),
                "plain": partial(roc_metric.binary_auroc, *batch),
            }
        )
        (seconds, interval), (plain_seconds, auc) = timed.values()
        if interval.auc != auc:
            raise SystemExit(f"{case}: the interval is around {interval.auc}, not {auc}.")
        row([case, significant(1000 * seconds), f"{seconds / plain_seconds:.1f}x"])
