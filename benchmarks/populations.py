"""Populations of normal scores, whose statistics are known, and samples drawn from them."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from scipy.stats import norm

WITHIN_GROUP, BETWEEN_MODELS = 0.6, 0.6  # the correlations of scores
RATINGS = np.array([-1.5, -0.5, 0.5, 1.5])  # the cuts between five ratings, around the middle


@dataclass(frozen=True)
class Cell:
    """The negatives' scores are standard normal. The positives' have the deviation `spread`."""

    positives: int
    negatives: int
    auc: float  # before any rounding to ratings
    spread: float = 1
    ratings: bool = False
    weights: bool = False  # log-normal, and independent of the scores
    groups: int = 0
    mixed: bool = False  # whether a group may hold both classes

    def __str__(self) -> str:
        extras = [f"spread {self.spread}"] * (self.spread != 1) + ["ratings"] * self.ratings
        extras += ["weights"] * self.weights
        extras += [f"{self.groups} {'mixed' if self.mixed else 'pure'} groups"] * bool(self.groups)
        return ", ".join([f"{self.positives:,} to {self.negatives:,}", f"AUC {self.auc}", *extras])

    @cached_property
    def shift(self) -> float:
        return norm.ppf(self.auc) * math.hypot(1, self.spread)

    @property
    def middle(self) -> float:
        """The threshold at which both classes err equally often."""
        return self.shift / (1 + self.spread)

    def design(self, random: np.random.Generator) -> tuple[np.ndarray, dict[str, Any]]:
        """The labels, and the keyword arguments for any groups and weights."""
        labels, options = np.repeat([1, 0], [self.positives, self.negatives]), {}
        if self.groups:
            options["groups"] = np.arange(len(labels)) * self.groups // len(labels)
        if self.mixed:
            labels = random.permutation(labels)
        if self.weights:
            options["sample_weight"] = random.lognormal(0, 0.7, len(labels))
        return labels, options

    def noise(self, random: np.random.Generator, labels: np.ndarray, count: int) -> np.ndarray:
        """A row of standard normal values for each of `count` models or columns."""
        noise = random.normal(size=(count + 1, len(labels)))
        if self.groups:
            groups = np.arange(len(labels)) * self.groups // len(labels)
            shared = random.normal(size=(count + 1, self.groups, 2))[:, groups, labels]
            noise = math.sqrt(WITHIN_GROUP) * shared + math.sqrt(1 - WITHIN_GROUP) * noise
        return math.sqrt(BETWEEN_MODELS) * noise[0] + math.sqrt(1 - BETWEEN_MODELS) * noise[1:]

    def scores(self, noise: np.ndarray, labels: np.ndarray, skill: float = 1) -> np.ndarray:
        """Those of a model whose positives are shifted `skill` times as far."""
        scores = np.where(labels, self.spread * noise + skill * self.shift, noise)
        if not self.ratings:
            return scores
        cuts = self.middle + RATINGS
        return np.append(cuts[0] - 1, cuts)[cuts.searchsorted(scores)]

    @property
    def threshold(self) -> float:
        return self.middle + 0.5 * self.ratings

    def truth(self, skill: float = 1) -> dict[str, Any]:
        """The population's statistics, from its curve at a fine grid of thresholds."""
        cuts = self.middle + RATINGS[::-1] if self.ratings else np.linspace(30, -30, 600_001)

        def rates(cuts: Any) -> tuple[Any, Any]:
            return norm.sf(cuts), norm.sf(cuts, skill * self.shift, self.spread)

        fpr, tpr = (np.concatenate([[0], rate, [1]]) for rate in rates(cuts))
        tp, fp = self.positives * tpr[1:], self.negatives * fpr[1:]
        start = np.append(fpr[fpr < 0.2], 0.2)
        x, y = rates(self.threshold)
        fn, tn = self.positives * (1 - y), self.negatives * (1 - x)
        return {
            "auc": np.trapezoid(tpr, fpr),
            "partial": np.trapezoid(np.interp(start, fpr, tpr), start),
            "ap": np.diff(tpr) @ (tp / (tp + fp + 1e-300)),
            "eer": np.interp(1, fpr + tpr, fpr),
            "tpr_at_fpr": np.array([tpr[fpr <= limit].max() for limit in (0.01, 0.1, 0.5)]),
            "fpr_at_tpr": np.array([fpr[tpr >= limit].min() for limit in (0.5, 0.95)]),
            "at_threshold": np.array(
                [
                    y,
                    x,
                    self.positives * y / (self.positives * y + self.negatives * x),
                    tn / (tn + fn),
                ]
            ),
            "curve": (fpr[::20], tpr[::20]) if not self.ratings else (fpr, tpr),
        }


AREAS = 0.6, 0.9, 0.99
SIZES = (10, 10), (10, 100), (10, 2000), (30, 300), (50, 50), (1000, 10), (200, 200), (1000, 2000)
FEWER = (10, 100), (50, 50), (200, 200)
CELLS = [
    *(Cell(*n, auc, spread) for n, auc, spread in product(SIZES, AREAS, (0.5, 1, 2))),
    *(Cell(*n, auc, spread, ratings=True) for n, auc, spread in product(FEWER, AREAS, (1, 2))),
    *(Cell(*n, auc, spread, weights=True) for n, auc, spread in product(FEWER, AREAS, (1, 2))),
    *(
        Cell(3 * count, 7 * count, auc, spread, groups=count, mixed=mixed)
        for count, mixed, auc, spread in product((10, 30, 100), (False, True), AREAS, (1, 2))
    ),
]
