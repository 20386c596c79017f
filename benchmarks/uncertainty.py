"""How often the intervals cover the truth, and how long they take."""

import math
import warnings
from collections.abc import Callable
from functools import partial
from statistics import NormalDist

import numpy as np
import rapidstats
import torch

import roc_metric

from .harness import Bench, heading, row, significant

TRIALS, BOOTSTRAP_TRIALS, RESAMPLES = 3000, 1000, 1000
Draw = Callable[[np.random.Generator], tuple[np.ndarray, np.ndarray, np.ndarray | None]]


def independent(positives: int, negatives: int, auc: float, spread: float = 1) -> Draw:
    """Normal scores, where the positives' standard deviation is `spread` times the negatives'."""
    labels = np.repeat([1, 0], [positives, negatives])
    shift = NormalDist().inv_cdf(auc) * math.hypot(1, spread)
    scale = np.where(labels, spread, 1)
    return lambda random: (scale * random.normal(size=len(labels)) + shift * labels, labels, None)


def patients(count: int, samples: int, auc: float, mixed: bool) -> Draw:
    """Normal scores, correlated by 0.6 among one patient's samples of one class.

    Half of the patients are positive or, if `mixed`, each sample is positive with chance 0.3.
    """
    groups = np.arange(count).repeat(samples)
    shift = NormalDist().inv_cdf(auc) * math.sqrt(2)

    def draw(random: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        labels = (random.random(len(groups)) < 0.3).astype(int) if mixed else groups % 2
        shared, own = (
            random.normal(size=(count, 2))[groups, labels],
            random.normal(size=len(groups)),
        )
        return math.sqrt(0.6) * shared + math.sqrt(0.4) * own + shift * labels, labels, groups

    return draw


def share_covered(draw: Draw, truth: float, interval: Callable, trials: int, seed: int) -> str:
    random, covered = np.random.default_rng(seed), 0
    for _ in range(trials):
        scores, labels, groups = draw(random)
        with warnings.catch_warnings(action="ignore"):  # Some trials separate the classes.
            _, low, high, _ = interval(scores, labels, groups=groups)
        covered += bool(low <= truth <= high)
    return f"{covered / trials:.1%}"


def coverage(bench: Bench) -> None:
    def resampled(*batch: np.ndarray, groups: np.ndarray | None) -> roc_metric.Interval:
        return roc_metric.bootstrap(*batch, groups=groups, n_resamples=RESAMPLES).auc()

    def ungrouped(*batch: np.ndarray, groups: np.ndarray | None) -> roc_metric.AUROCInterval:
        return roc_metric.auroc_interval(*batch)

    def cells(draw: Draw, auc: float, second: Callable) -> list[str]:
        methods = [
            (roc_metric.auroc_interval, TRIALS),
            (second, TRIALS),
            (resampled, BOOTSTRAP_TRIALS),
        ]
        return [share_covered(draw, auc, *method, bench.seed) for method in methods]

    title = "Coverage of 95% intervals for the AUC"
    heading(title, ["Positives, negatives, AUC", "Default", '`"wald"`', "Bootstrap"])
    wald = partial(roc_metric.auroc_interval, method="wald")
    for *sizes, auc, spread in [
        (10, 100, 0.95, 1),
        (20, 200, 0.95, 1),
        (10, 10, 0.9, 1),
        (50, 50, 0.99, 1),
        (20, 200, 0.95, 2),
        (200, 200, 0.75, 1),
        (200, 200, 0.95, 1),
    ]:
        case = f"{sizes[0]}, {sizes[1]}, {auc}" + ", positives twice as spread" * (spread == 2)
        row([case, *cells(independent(*sizes, auc, spread), auc, wald)])

    columns = [
        "Patients of 10 samples, AUC 0.8",
        "Default",
        "Default without `groups`",
        "Bootstrap",
    ]
    heading(f"{title}, with groups", columns)
    for count, mixed in [(40, False), (40, True), (10, False)]:
        case = f"{count}, each with {'both classes' if mixed else 'one class'}"
        row([case, *cells(patients(count, 10, 0.8, mixed), 0.8, ungrouped)])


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
