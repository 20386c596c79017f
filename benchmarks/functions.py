"""The one-shot functions, over sizes, inputs, options and machine loads."""

import subprocess
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import scors
import torch
from sklearn import metrics as sklearn
from torch import Tensor
from torcheval.metrics import functional as torcheval
from torchmetrics.functional import classification as torchmetrics

import roc_metric

from .harness import BARE_SORT, OURS, Bench, heading

MEDIUM = 4_000_000
NEAR_THE_SORT = "18x or np.sort 0.91x"


def auroc_contenders(
    scores: Tensor, labels: Tensor, weights: Tensor | None = None, **options: Any
) -> dict[str, Callable[[], Any]]:
    """Each peer that has these options. Those that take arrays get them ready-made."""
    contenders = {
        OURS: lambda: roc_metric.binary_auroc(scores, labels, sample_weight=weights, **options)
    }
    if weights is None and scores.is_floating_point():
        contenders["torchmetrics"] = lambda: torchmetrics.binary_auroc(scores, labels, **options)
    if not options:
        contenders["torcheval"] = lambda: torcheval.binary_auroc(scores, labels, weight=weights)
    if not scores.is_cpu or set(options) - {"max_fpr"}:
        return contenders

    values = (scores if scores.dtype == torch.float64 else scores.float()).numpy()
    classes = labels.numpy().astype(np.uint8)
    mass = None if weights is None else weights.numpy()
    contenders["scors"] = lambda: scors.roc_auc(classes, values, weights=mass, **options)
    if len(values) <= 10**7:
        contenders["scikit-learn"] = lambda: sklearn.roc_auc_score(
            classes, values, sample_weight=mass, **options
        )
    contenders[BARE_SORT] = lambda: np.sort(values)
    return contenders


def sizes(bench: Bench) -> None:
    heading("`binary_auroc` on float32 probabilities")
    least = {
        10**3: "torcheval 2x",
        10**5: "15x or np.sort 0.63x",
        10**6: "22x or np.sort 0.91x",
        10**7: "35x or np.sort 1.11x",
    }
    for size in (10**power for power in range(2, 9)):
        if size <= bench.max_size:
            bench.race(f"{size:,}", auroc_contenders(*bench.draw(size)), least.get(size, ""))


def inputs(bench: Bench) -> None:
    size = min(MEDIUM, bench.max_size)
    heading(f"`binary_auroc` on other inputs and options, at {size:,} unless stated")
    cases: list[tuple[str, dict[str, Any], str]] = [
        ("logits", {"kind": "logits"}, NEAR_THE_SORT),
        ("0.1% positive", {"positive": 0.001}, NEAR_THE_SORT),
        ("50% positive", {"positive": 0.5}, ""),
        *[
            (kind, {"kind": kind}, "")
            for kind in ("sorted", "reversed", "all equal", "two decimals", "half zeros")
        ],
        ("float64", {"dtype": torch.float64}, "12x"),
        ("bfloat16", {"dtype": torch.bfloat16}, "35x"),
        ("float16", {"dtype": torch.float16}, ""),
        ("int64 scores", {"dtype": torch.int64}, ""),
    ]
    for case, form, least in cases:
        bench.race(case, auroc_contenders(*bench.draw(size, **form)), least)

    scores, labels = bench.draw(size)
    weights = bench.draw(size + 1)[0][1:]
    bench.race("`max_fpr=0.1`", auroc_contenders(scores, labels, max_fpr=0.1), NEAR_THE_SORT)
    bench.race("weights", auroc_contenders(scores, labels, weights), "scikit-learn 12x")
    doubles = bench.draw(size, dtype=torch.float64)
    bench.race("weights, float64", auroc_contenders(*doubles, weights.double()))
    ignoring = labels.masked_fill(weights < 0.3, -1)
    bench.race("`ignore_index`", auroc_contenders(scores, ignoring, ignore_index=-1))
    for bins, small, least in [
        (10, 1000, "2x"),
        (10, 10**6, ""),
        (200, 1000, ""),
        (200, 10**6, "10x"),
    ]:
        contenders = auroc_contenders(*bench.draw(small), thresholds=bins)
        bench.race(f"`thresholds={bins}`, {small:,}", contenders, least)
    bench.race("logits, 1,000", auroc_contenders(*bench.draw(1000, "logits")))
    bench.race(
        "weights, 1,000", auroc_contenders(*bench.draw(1000), weights[:1000]), "torcheval 2x"
    )


def load(bench: Bench) -> None:
    size = min(6_000_000, bench.max_size)
    heading(f"`binary_auroc` with less of the machine, at {size:,}")
    contenders, threads = auroc_contenders(*bench.draw(size)), torch.get_num_threads()
    torch.set_num_threads(1)
    bench.race("1 thread", contenders)
    torch.set_num_threads(threads)
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            bench.race("another process on one core", contenders)
        finally:
            busy.kill()


def curve_area(curve: tuple[Any, ...]) -> float:
    fpr, tpr = (torch.as_tensor(rates).cpu().double() for rates in curve[:2])
    return torch.trapezoid(tpr, fpr).item()


def curves(bench: Bench) -> None:
    heading("`binary_roc`")
    for size, least in (
        (10**3, ""),
        (10**5, ""),
        (min(10**7, bench.max_size), "25x or np.sort 0.77x"),
    ):
        batch = bench.draw(size)
        contenders = {
            OURS: lambda batch=batch: roc_metric.binary_roc(*batch),
            "torchmetrics": lambda batch=batch: torchmetrics.binary_roc(*batch),
        }
        if bench.device.type == "cpu":
            scores, labels = (tensor.numpy() for tensor in batch)
            contenders["scikit-learn"] = lambda scores=scores, labels=labels: sklearn.roc_curve(
                labels, scores, drop_intermediate=False
            )
            contenders[BARE_SORT] = lambda scores=scores: np.sort(scores)
        bench.race(f"curve of {size:,}", contenders, least, curve_area)
