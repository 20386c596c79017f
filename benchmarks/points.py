"""The best value at a limit, the equal error rate and the logarithmic area."""

from collections.abc import Callable
from functools import partial
from typing import Any

from torchmetrics.functional import classification as torchmetrics

import roc_metric

from .epochs import run_epoch
from .family import draw
from .harness import LIBRARIES, OURS, Bench, check, heading

AP = "our average precision"
FAMILIES: dict[str, tuple[str, dict[str, Any]]] = {
    "specificity_at_sensitivity": ("SpecificityAtSensitivity", {"min_sensitivity": 0.95}),
    "sensitivity_at_specificity": ("SensitivityAtSpecificity", {"min_specificity": 0.95}),
    "precision_at_fixed_recall": ("PrecisionAtFixedRecall", {"min_recall": 0.8}),
    "recall_at_fixed_precision": ("RecallAtFixedPrecision", {"min_precision": 0.5}),
    "eer": ("EER", {}),
    "logauc": ("LogAUC", {}),
}


def _functions(task: str, name: str, batch: Any) -> dict[str, Callable[[], Any]]:
    args, own = (*batch, *batch[0].shape[1:]), FAMILIES[name][1]
    return {
        OURS: partial(getattr(roc_metric, f"{task}_{name}"), *args, **own),
        "torchmetrics": partial(getattr(torchmetrics, f"{task}_{name}"), *args, **own),
        AP: partial(getattr(roc_metric, f"{task}_average_precision"), *args),
    }


def _classes(task: str, name: str, batch: Any) -> dict[str, Callable[[], Any]]:
    size, (kind, own), prefix = batch[0].shape[1:], FAMILIES[name], task.capitalize()
    builders = {
        owner: partial(getattr(library, prefix + kind), *size, **own)
        for owner, library in LIBRARIES.items()
    }
    builders[AP] = partial(getattr(roc_metric, f"{prefix}AveragePrecision"), *size)
    steps = list(zip(*(tensor.chunk(20) for tensor in batch), strict=True))
    return {owner: partial(run_epoch, build, steps, "update") for owner, build in builders.items()}


def points(bench: Bench) -> None:
    peers = ["torchmetrics", AP]
    heading("Values at a limit, EER and LogAUC", ["Case", "ms", *peers, "Least"])
    cases = [
        ("binary", _functions, bench.draw(1000)),
        ("binary", _functions, bench.draw(10**6)),
        ("binary", _classes, bench.draw(10**6, positive=0.05)),
        ("multiclass", _classes, draw(bench, "multiclass", 100_000, 10, "probabilities")),
        ("multilabel", _functions, draw(bench, "multilabel", 5000, 200, "probabilities")),
    ]
    for task, contenders, batch in cases:
        for name, (kind, _) in FAMILIES.items():
            called = f"{task}_{name}" if contenders is _functions else task.capitalize() + kind
            case = f"`{called}`, {' x '.join(f'{n:,}' for n in batch[0].shape)}"
            timed = bench.time(contenders(task, name, batch))
            if name != "eer":  # torchmetrics does not interpolate it.
                results = {owner: timed[owner][1] for owner in LIBRARIES}
                values = {k: v[0] if isinstance(v, tuple) else v for k, v in results.items()}
                check(case, {owner: value.mean().item() for owner, value in values.items()})
            seconds = {owner: time for owner, (time, _) in timed.items()}
            bench.report(case, seconds, "10x and 0.67x" * (batch[0].numel() >= 10**6), peers)
