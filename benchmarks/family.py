"""Average precision, multiclass, multilabel and grouped metrics, through functions and classes."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor
from torcheval import metrics as torcheval
from torcheval.metrics import functional as torcheval_functions
from torchmetrics.functional import classification as torchmetrics
from torchmetrics.retrieval import RetrievalAUROC

import roc_metric

from .epochs import run_epoch
from .harness import BARE_SORT, LIBRARIES, OURS, Bench, PeakMemory, heading, row
from .scale import in_processes

NAMES = {"auroc": "AUROC", "average_precision": "AveragePrecision"}
TORCHEVAL = {"auroc": "AUROC", "average_precision": "AUPRC"}


def draw(bench: Bench, task: str, rows: int, columns: int, kind: str) -> tuple[Tensor, Tensor]:
    """Every column has both classes, since the peers count one that has not as 0."""
    random = np.random.default_rng([bench.seed, rows, columns])
    scores = torch.from_numpy(random.standard_normal((rows, columns), np.float32))
    if task == "multiclass":
        labels = torch.from_numpy(random.permutation(rows) % columns)
        scores[torch.arange(rows), labels] += 1
        scores = scores if kind == "logits" else scores.softmax(1)
    else:
        labels = torch.from_numpy(random.random((rows, columns), np.float32) < 0.1).long()
        labels[0], labels[1] = 0, 1
        scores = scores + labels if kind == "logits" else (scores + labels).sigmoid()
    return scores.to(bench.device), labels.to(bench.device)


def _torcheval_has(task: str, name: str, kind: str) -> bool:
    """It has no multilabel AUROC, and ranks multiclass logits without a softmax."""
    return (task, name) != ("multilabel", "auroc") and (task, kind) != ("multiclass", "logits")


def function_contenders(
    task: str, name: str, kind: str, batch: Any
) -> dict[str, Callable[[], Any]]:
    columns = batch[0].shape[1]
    contenders = {
        owner: partial(getattr(library, f"{task}_{name}"), *batch, columns)
        for owner, library in ((OURS, roc_metric), ("torchmetrics", torchmetrics))
    }
    if _torcheval_has(task, name, kind):
        size = {"num_classes" if task == "multiclass" else "num_labels": columns}
        function = getattr(torcheval_functions, f"{task}_{TORCHEVAL[name].lower()}")
        contenders["torcheval"] = partial(function, *batch, **size)
    return contenders


def _classes(task: str, name: str, kind: str, batch: Any) -> dict[str, Callable[[], Any]]:
    columns = batch[0].shape[1]
    builders = {
        owner: partial(getattr(library, task.capitalize() + NAMES[name]), columns)
        for owner, library in LIBRARIES.items()
    }
    if _torcheval_has(task, name, kind):
        size = {"num_classes" if task == "multiclass" else "num_labels": columns}
        builders["torcheval"] = partial(
            getattr(torcheval, task.capitalize() + TORCHEVAL[name]), **size
        )
    steps = list(zip(*(tensor.chunk(20) for tensor in batch), strict=True))
    return {owner: partial(run_epoch, build, steps, "update") for owner, build in builders.items()}


def columns(bench: Bench) -> None:
    heading("Multiclass and multilabel, macro average")
    cases = [
        ("multiclass", 2000, 100, "probabilities"),
        ("multiclass", 2000, 100, "logits"),
        ("multiclass", 300_000, 10, "probabilities"),
        ("multiclass", 300_000, 10, "logits"),
        ("multiclass", 10_000, 1000, "probabilities"),
        ("multiclass", 10_000, 1000, "logits"),
        ("multilabel", 2000, 100, "probabilities"),
        ("multilabel", 200_000, 14, "logits"),
        ("multilabel", 20_000, 527, "probabilities"),
        ("multilabel", 2000, 5000, "logits"),
    ]
    for task, rows, count, kind in cases:
        if rows * count > bench.max_size:
            continue
        batch, least = draw(bench, task, rows, count, kind), "12x" if rows * count > 10**6 else "4x"
        for name, contenders in (("auroc", function_contenders), ("average_precision", _classes)):
            called = (
                f"{task}_{name}"
                if contenders is function_contenders
                else task.capitalize() + NAMES[name]
            )
            case = f"`{called}`, {rows:,} x {count:,} {kind}"
            bench.race(case, contenders(task, name, kind, batch), f"best peer {least}")


def first_area(curves: Any) -> float:
    return torch.trapezoid(curves[1][0].double(), curves[0][0].double()).item()


def column_steps(bench: Bench) -> None:
    heading("Multiclass and multilabel, other calls")
    scores, labels = draw(bench, "multiclass", 128_000, 10, "logits")
    steps = list(zip(scores.split(128), labels.split(128), strict=True))
    for case, call, data, options in (
        ("`update`, 1,000 x 128", "update", steps, {}),
        ("`forward`, 300 x 128", "__call__", steps[:300], {}),
        ("`update`, `thresholds=100`, 1,000 x 128", "update", steps, {"thresholds": 100}),
    ):
        contenders = {
            owner: partial(run_epoch, partial(library.MulticlassAUROC, 10, **options), data, call)
            for owner, library in LIBRARIES.items()
        }
        bench.race(f"`MulticlassAUROC(10)`, {case}", contenders)

    for task, rows, count in (("multiclass", 20_000, 100), ("multilabel", 200_000, 14)):
        batch = draw(bench, task, rows, count, "probabilities")
        contenders = {
            owner: partial(getattr(library, f"{task}_roc"), *batch, count)
            for owner, library in ((OURS, roc_metric), ("torchmetrics", torchmetrics))
        }
        bench.race(f"`{task}_roc`, {rows:,} x {count}", contenders, answer=first_area)


def precision_contenders(*batch: Tensor) -> dict[str, Callable[[], Any]]:
    return {
        OURS: partial(roc_metric.binary_average_precision, *batch),
        "torchmetrics": partial(torchmetrics.binary_average_precision, *batch),
        "torcheval": partial(torcheval_functions.binary_auprc, *batch),
    }


def precision(bench: Bench) -> None:
    heading("Binary average precision")
    for size in (1000, 10**5, min(10**7, bench.max_size)):
        batch = bench.draw(size)
        contenders = precision_contenders(*batch)
        if batch[0].is_cpu:
            contenders[BARE_SORT] = partial(np.sort, batch[0].numpy())
        bench.race(f"{size:,} scores", contenders)
    timed = bench.time({OURS: contenders[OURS], "area": partial(roc_metric.binary_auroc, *batch)})
    ratio = timed[OURS][0] / timed["area"][0]
    print(f"\nThe last takes {ratio:.2f}x the time of our AUROC (at most 1.33x).")


def _polars(frame: pl.DataFrame) -> float:
    """The Mann-Whitney form of each group's AUROC."""
    positives, rank = pl.col("label").sum(), pl.col("score").rank().over("group")
    above = (pl.col("rank") * pl.col("label")).sum() - positives * (positives + 1) / 2
    area = (above / (positives * (pl.len() - positives))).alias("area")
    areas = frame.with_columns(rank=rank).group_by("group").agg(area)
    return areas["area"].drop_nans().mean()


def _retrieval(scores: Tensor, labels: Tensor, groups: Tensor) -> Tensor:
    metric = RetrievalAUROC(empty_target_action="skip").to(scores.device)
    metric.update(scores, labels, groups)
    with warnings.catch_warnings(action="ignore"):
        return metric.compute()


def groups(bench: Bench) -> None:
    heading("Grouped AUROC", ["Case", "ms", "torchmetrics", "polars", "Least"])
    cases = [(2000, 50, "function"), (400_000, 10_000, "function"), (400_000, 10_000, "class")]
    cases += [(10**7, 250_000, form) for form in ("function", "class", "hashed ids", "float64")]
    for size, count, form in cases:
        if size > bench.max_size:
            continue
        scores, labels = bench.draw(
            size, dtype=torch.float64 if form == "float64" else torch.float32
        )
        ids = torch.from_numpy(np.random.default_rng(bench.seed).integers(count, size=size))
        batch = (
            scores,
            labels,
            (ids * 0x5851F42D4C957F2D if form == "hashed ids" else ids).to(bench.device),
        )
        contenders = {OURS: partial(roc_metric.grouped_auroc, *batch)}
        if form == "class":
            steps = list(zip(*(tensor.split(8192) for tensor in batch), strict=True))
            contenders[OURS] = partial(run_epoch, roc_metric.GroupedAUROC, steps, "update")
        if size < 10**6:
            contenders["torchmetrics"] = partial(_retrieval, *batch)
        if scores.is_cpu:
            arrays = (tensor.numpy() for tensor in batch)
            frame = pl.DataFrame(dict(zip(("score", "label", "group"), arrays, strict=True)))
            contenders["polars"] = partial(_polars, frame)
        least = "polars 6x" if size > 10**6 else "200x" if size > 10**5 else ""
        case = f"{size:,} rows in {count:,} groups, {form}"
        bench.race(case, contenders, least, peers=["torchmetrics", "polars"])


def _memory(bench: Bench, rows: int, count: int, kind: str) -> list[str]:
    step = max(10**5 // count, 1)
    scores, labels = draw(bench, "multiclass", 10 * step, count, kind)
    metric = roc_metric.MulticlassAUROC(count).to(bench.device)
    metric(scores, labels)
    metric.reset()
    memory = PeakMemory(bench.device)
    for start in range(0, rows, step):
        own = slice(start % len(scores), start % len(scores) + step)
        metric.update(scores[own], labels[own])
    state = sum(tensor.nbytes for column in metric.metric_state.values() for tensor in column)
    metric.compute()
    return [f"{size / rows / count:.2f}" for size in (state, memory.growth())]


def column_memory(bench: Bench) -> None:
    heading("Memory of `MulticlassAUROC`", ["Case", "State, B a score", "Peak, B a score"])
    for rows, count in ((4_000_000, 10), (50_000, 1000)):
        for kind in ("probabilities", "logits"):
            (cells,) = in_processes(_memory, [(bench, rows, count, kind)])
            row([f"{rows:,} x {count:,} {kind}", *cells])


def growth(bench: Bench) -> None:
    """Time for ten times the rows, columns or groups, as a multiple of the time before."""
    heading("Ten times the input", ["Case", "Our time", "np.sort's time"])

    def multiclass(rows: int, count: int) -> tuple[Callable[[], Any], Tensor]:
        batch = draw(bench, "multiclass", rows, count, "probabilities")
        return partial(roc_metric.multiclass_auroc, *batch, count), batch[0]

    def grouped(size: int, count: int) -> tuple[Callable[[], Any], Tensor]:
        batch = *bench.draw(size), torch.randint(count, (size,), device=bench.device)
        return partial(roc_metric.grouped_auroc, *batch), batch[0]

    cases = {
        "multiclass, from 50,000 x 100 to 500,000 rows": (
            multiclass,
            (50_000, 100),
            (500_000, 100),
        ),
        "multiclass, from 10,000 x 500 to 5,000 classes": (
            multiclass,
            (10_000, 500),
            (10_000, 5000),
        ),
        "from 4 million rows in 100,000 groups to ten times both": (
            grouped,
            (4 * 10**6, 10**5),
            (4 * 10**7, 10**6),
        ),
    }
    for case, (build, *sizes) in cases.items():
        seconds = []
        for size in sizes:
            ours, scores = build(*size)
            timed = bench.time(
                {OURS: ours, BARE_SORT: partial(np.sort, scores.cpu().numpy(), None)}
            )
            seconds.append(np.array([time for time, _ in timed.values()]))
        row([case, *(f"{ratio:.1f}x" for ratio in seconds[1] / seconds[0])])
