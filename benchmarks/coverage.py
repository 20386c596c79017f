"""How often each 95% interval holds the truth, and how often each test rejects a true null.

Every method is tried in every cell. The least of so many noisy figures is too low, so each method's
worst cells are then tried again, with fresh samples and more trials.
"""

import functools
import multiprocessing
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch

import roc_metric as rm
from roc_metric._stats import rates

from .harness import Bench, heading, row
from .populations import CELLS, Cell

TRIALS, MORE_TRIALS, RETRIED = 150, 2000, 3
RESAMPLES = 400
WORSE = 0.6  # the skill of a second model that differs from the first
truth_of = functools.cache(Cell.truth)


class Trial:
    """One sample of a cell. `same` is as good a model as `scores`, and `worse` is not."""

    def __init__(self, cell: Cell, random: np.random.Generator) -> None:
        self.cell, self.random, self.truth = cell, random, truth_of(cell)
        self.labels, self.options = cell.design(random)
        first, second = cell.noise(random, self.labels, 2)
        self.scores, self.same = (cell.scores(noise, self.labels) for noise in (first, second))
        self.worse = cell.scores(second, self.labels, WORSE)

    def gain(self, key: str) -> Any:
        return self.truth[key] - truth_of(self.cell, WORSE)[key]

    def call(self, function: Callable, *scores: np.ndarray, **options: Any) -> Any:
        return function(*scores or [self.scores], self.labels, **self.options, **options)

    def bootstrap(self, **options: Any) -> rm.Bootstrap:
        seed = int(self.random.integers(2**31))
        return self.call(rm.bootstrap, n_resamples=RESAMPLES, seed=seed, **options)

    def columns(self, function: Callable, count: int, models: int = 1, **options: Any) -> Any:
        """A few labels that go together, or many that do not."""
        cell, rows = self.cell, len(self.labels)
        noise = cell.noise(self.random, self.labels, models * count).reshape(models, count, rows)
        scores, labels = cell.scores(noise, self.labels), np.tile(self.labels, (count, 1))
        for k in range(count) if count > 3 else ():
            step = rows // (cell.groups or rows)  # Groups stay whole.
            order = self.random.permutation(np.arange(rows).reshape(-1, step)).ravel()
            own = cell.scores(cell.noise(self.random, self.labels, models), self.labels)
            scores[:, k], labels[k] = own[:, order], self.labels[order]
        options |= self.options | {"task": "multilabel"}
        return function(*scores.swapaxes(1, 2), labels.T, **options)

    def cohorts(self, skill: float) -> rm.AUROCComparison:
        """The other cohort has 200 independent samples of each class."""
        other = replace(self.cell, positives=200, negatives=200, groups=0, mixed=False)
        labels, _ = other.design(self.random)
        scores = other.scores(self.random.normal(size=400), labels, skill)
        return rm.compare_independent(
            self.call(rm.auroc_interval), rm.auroc_interval(scores, labels)
        )

    def mean_over_groups(self) -> Any:
        if not self.cell.mixed:
            return np.nan
        metric = rm.GroupedAUROC()
        metric.update(self.scores, self.labels, **self.options)
        return holds(metric.confidence_interval(), self.truth["auc"])

    def band(self) -> Any:
        """Some points of the band, read as `plot` reads all of them."""
        at = torch.tensor([0.0025, 0.01, 0.1, 0.5, 0.9, 0.9975], dtype=torch.float64)
        band = self.bootstrap()._of_rates(functools.partial(rates.interpolate, at=at), at.shape)
        return holds(band, np.interp(at, *self.truth["curve"]))


def holds(interval: Any, truth: Any) -> np.ndarray:
    """Rates within 1e-6 of 0 or 1 lie past what 400 resamples can tell from them."""
    return (np.asarray(interval[1]) - 1e-6 <= truth) & (truth <= np.asarray(interval[2]) + 1e-6)


def _stacked(intervals: rm.ThresholdIntervals) -> list[torch.Tensor]:
    return [torch.stack(field) for field in zip(*intervals, strict=True)]


AUC, AP = rm.auroc_interval, rm.average_precision_interval
INTERVALS: dict[str, Callable[[Trial], Any]] = {
    "AUROC": lambda t: holds(t.call(AUC), t.truth["auc"]),
    'AUROC, `method="wald"`': lambda t: holds(t.call(AUC, method="wald"), t.truth["auc"]),
    "Average precision": lambda t: holds(t.call(AP), t.truth["ap"]),
    "Macro AUROC": lambda t: [holds(t.columns(AUC, n), t.truth["auc"]) for n in (3, 12)],
    "Macro average precision": lambda t: [holds(t.columns(AP, n), t.truth["ap"]) for n in (3, 12)],
    "Macro average precision of 100 labels": lambda t: (
        holds(t.columns(AP, 100), t.truth["ap"]) if len(t.labels) <= 200 else np.nan
    ),
    "Micro AUROC and average precision": lambda t: [
        holds(t.columns(function, 3, average="micro"), t.truth[key])
        for function, key in ((AUC, "auc"), (AP, "ap"))
    ],
    "Mean over groups": Trial.mean_over_groups,
    "Paired difference of AUROCs": lambda t: holds(
        t.call(rm.compare_auroc, t.scores, t.worse), t.gain("auc")
    ),
    "Paired difference of average precisions": lambda t: holds(
        t.call(rm.compare_average_precision, t.scores, t.worse), t.gain("ap")
    ),
    "Difference of two cohorts": lambda t: holds(t.cohorts(WORSE), t.gain("auc")),
    "Bootstrap: AUROC": lambda t: holds(t.bootstrap().auc(), t.truth["auc"]),
    "Bootstrap: partial area": lambda t: holds(
        t.bootstrap().auc(fpr_range=(0, 0.2)), t.truth["partial"]
    ),
    "Bootstrap: average precision": lambda t: holds(
        t.bootstrap().average_precision(), t.truth["ap"]
    ),
    "Bootstrap: EER": lambda t: holds(t.bootstrap().eer(), t.truth["eer"]),
    "Bootstrap: TPR at an FPR": lambda t: holds(
        t.bootstrap().tpr_at_fpr([0.01, 0.1, 0.5]), t.truth["tpr_at_fpr"]
    ),
    "Bootstrap: FPR at a TPR": lambda t: holds(
        t.bootstrap().fpr_at_tpr([0.5, 0.95]), t.truth["fpr_at_tpr"]
    ),
    "Bootstrap: rates at a threshold": lambda t: holds(
        _stacked(t.bootstrap().at_threshold(t.cell.threshold)), t.truth["at_threshold"]
    ),
    "Bootstrap: band": Trial.band,
    "Bootstrap: paired difference of TPR at an FPR": lambda t: holds(
        t.bootstrap(baseline=t.worse).tpr_at_fpr([0.01, 0.1, 0.5]), t.gain("tpr_at_fpr")
    ),
}
TESTS: dict[str, Callable[[Trial], Any]] = {
    "`compare_auroc`": lambda t: t.call(rm.compare_auroc, t.scores, t.same),
    "`compare_average_precision`": lambda t: t.call(rm.compare_average_precision, t.scores, t.same),
    "`compare_auroc`, macro": lambda t: t.columns(rm.compare_auroc, 12, 2),
    "`compare_average_precision`, macro": lambda t: t.columns(rm.compare_average_precision, 12, 2),
    "`compare_independent`": lambda t: t.cohorts(1),
}


def share_right(job: tuple[str, Cell, int, int]) -> float:
    """For a method with several results, that of its worst. NaN where it does not apply."""
    name, cell, trials, seed = job
    torch.set_num_threads(1)
    random = np.random.default_rng([seed, CELLS.index(cell)])
    method = INTERVALS.get(name) or (lambda trial: TESTS[name](trial).p_value.item() >= 0.05)
    with warnings.catch_warnings(action="ignore"):
        return float(np.mean([method(Trial(cell, random)) for _ in range(trials)], 0).min())


def coverage(bench: Bench) -> None:
    with multiprocessing.get_context("spawn").Pool(torch.get_num_threads()) as pool:

        def worst(name: str) -> tuple[float, str, float]:
            first = pool.map(share_right, [(name, c, TRIALS, 2 * bench.seed) for c in CELLS], 4)
            cells = [CELLS[i] for i in np.argsort(first, kind="stable")[:RETRIED]]
            again = pool.map(
                share_right, [(name, c, MORE_TRIALS, 2 * bench.seed + 1) for c in cells], 1
            )
            return *min(zip(again, map(str, cells), strict=True)), float(np.nanmedian(first))

        heading(
            f"95% intervals in {len(CELLS)} cells",
            ["Interval", "Covers", "In the worst cell", "Median"],
        )
        for name in INTERVALS:
            share, cell, median = worst(name)
            row([name, f"{share:.1%}", cell, f"{median:.0%}"])
        heading(
            "Tests at the 5% level", ["Test", "Rejects a true null", "In the worst cell", "Median"]
        )
        for name in TESTS:
            share, cell, median = worst(name)
            row([name, f"{1 - share:.1%}", cell, f"{1 - median:.0%}"])
