"""One table of the main calls on an accelerator, with their peak memory."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torcheval import metrics as torcheval
from torchmetrics.functional import classification as torchmetrics

import roc_metric

from . import family
from .epochs import batches, run_epoch
from .functions import auroc_contenders, curve_area
from .harness import LIBRARIES, OURS, Bench, PeakMemory, check, heading, row, significant

PEERS = ["torchmetrics", "torcheval"]
TURN_SECONDS = 0.04
AUROC_CLASSES = {name: library.BinaryAUROC for name, library in LIBRARIES.items()}


class Case(NamedTuple):
    title: str
    contenders: dict[str, Callable[[], Any]]
    answer: Callable[[Any], float] = float


def _computes(name: str, batch: tuple[Tensor, Tensor]) -> dict[str, Callable[[], Any]]:
    """Each library's `compute`, after 100 updates. None of them keeps its result."""
    metrics = {
        owner: getattr(library, name)(compute_with_cache=False)
        for owner, library in LIBRARIES.items()
    }
    if name == "BinaryAUROC":
        metrics["torcheval"] = torcheval.BinaryAUROC()
    for metric in metrics.values():
        metric.to(batch[0].device)
        for step in zip(*(tensor.chunk(100) for tensor in batch), strict=True):
            metric.update(*step)
    return {owner: metric.compute for owner, metric in metrics.items()}


def _binary(bench: Bench) -> Iterator[Case]:
    for size in (10**3, 10**5, 10**6, 10**7, 10**8):
        if size > bench.max_size:
            return
        batch = bench.draw(size)
        yield Case(f"`binary_auroc`, {size:,}", auroc_contenders(*batch))
        yield Case(f"`BinaryAUROC.compute`, {size:,}", _computes("BinaryAUROC", batch))
        if size in (10**5, 10**7, 10**8):
            yield Case(f"`BinaryROC.compute`, {size:,}", _computes("BinaryROC", batch), curve_area)
            yield Case(f"`binary_average_precision`, {size:,}", family.precision_contenders(*batch))


def _inputs(bench: Bench) -> Iterator[Case]:
    size = min(30_000_000, bench.max_size)
    forms: dict[str, dict[str, Any]] = {
        "logits": {"kind": "logits"},
        "1% positive": {"positive": 0.01},
        "90% positive": {"positive": 0.9},
        "two decimals": {"kind": "two decimals"},
        "float16": {"dtype": torch.float16},
        "float64": {"dtype": torch.float64},
    }
    for title, form in forms.items():
        yield Case(
            f"`binary_auroc`, {size:,}, {title}", auroc_contenders(*bench.draw(size, **form))
        )
    scores, labels = bench.draw(size)
    weights = scores.flip(0)
    options = {
        "weights": auroc_contenders(scores, labels, weights),
        "`max_fpr=0.1`": auroc_contenders(scores, labels, max_fpr=0.1),
        "`ignore_index`": auroc_contenders(
            scores, labels.masked_fill(weights < 0.3, -1), ignore_index=-1
        ),
        "`thresholds=10`": auroc_contenders(scores, labels, thresholds=10),
        "`thresholds=200`": auroc_contenders(scores, labels, thresholds=200),
    }
    for title, contenders in options.items():
        yield Case(f"`binary_auroc`, {size:,}, {title}", contenders)


def _epochs(bench: Bench) -> Iterator[Case]:
    with_torcheval = AUROC_CLASSES | {"torcheval": torcheval.BinaryAUROC}
    binned = {name: partial(build, thresholds=200) for name, build in AUROC_CLASSES.items()}
    for title, builders, call, steps, size in (
        ("`update`", with_torcheval, "update", 1000, 256),
        ("`update`", with_torcheval, "update", 200, 65_536),
        ("`update` with `thresholds=200`", binned, "update", 1000, 256),
        ("`forward`", AUROC_CLASSES, "__call__", 200, 256),
    ):
        data = batches(bench, steps, size)
        contenders = {n: partial(run_epoch, build, data, call) for n, build in builders.items()}
        yield Case(f"`BinaryAUROC`, an epoch of {title}, {steps:,} x {size:,}", contenders)
    scores, labels = family.draw(bench, "multiclass", 200 * 512, 100, "logits")
    data = list(zip(scores.split(512), labels.split(512), strict=True))
    contenders = {
        name: partial(run_epoch, partial(library.MulticlassAUROC, 100), data, "update")
        for name, library in LIBRARIES.items()
    }
    yield Case("`MulticlassAUROC(100)`, an epoch of `update`, 200 x 512 logits", contenders)


def _columns(bench: Bench) -> Iterator[Case]:
    for task, name, rows, count, kind in (
        ("multiclass", "auroc", 10_000, 10, "logits"),
        ("multiclass", "auroc", 2_000_000, 10, "probabilities"),
        ("multiclass", "auroc", 2_000_000, 10, "logits"),
        ("multiclass", "auroc", 50_000, 1000, "probabilities"),
        ("multiclass", "auroc", 50_000, 1000, "logits"),
        ("multilabel", "auroc", 1_000_000, 14, "logits"),
        ("multilabel", "average_precision", 1_000_000, 14, "logits"),
        ("multilabel", "average_precision", 20_000, 527, "probabilities"),
    ):
        if rows * count <= bench.max_size:
            batch = family.draw(bench, task, rows, count, kind)
            title = f"`{task}_{name}`, {rows:,} x {count:,} {kind}"
            yield Case(title, family.function_contenders(task, name, kind, batch))
    batch = family.draw(bench, "multiclass", 20_000, 100, "probabilities")
    contenders = {
        owner: partial(library.multiclass_roc, *batch, 100)
        for owner, library in ((OURS, roc_metric), ("torchmetrics", torchmetrics))
    }
    yield Case("`multiclass_roc`, 20,000 x 100", contenders, family.first_area)


def cases(bench: Bench) -> Iterator[Case]:
    for group in (_binary, _inputs, _epochs, _columns):
        yield from group(bench)


def _peak(bench: Bench, function: Callable[[], Any] | None) -> str:
    if function is None or bench.device.type != "cuda":
        return ""
    memory = PeakMemory(bench.device)
    function()
    return significant(memory.growth() / 2**20)


def gpu(bench: Bench) -> None:
    bench = replace(bench, turn_seconds=TURN_SECONDS)
    name = torch.cuda.get_device_name(bench.device) if bench.device.type == "cuda" else bench.device
    heading(f"On {name}", ["Case", "ms", *PEERS, "Peak MiB", "torchmetrics' MiB"])
    for title, contenders, answer in cases(bench):
        contenders = {n: contenders[n] for n in (OURS, *PEERS) if n in contenders}
        timed = bench.time(contenders)
        check(title, {name: answer(result) for name, (_, result) in timed.items()})
        seconds = timed[OURS][0]
        ratios = [f"{significant(timed[n][0] / seconds)}x" if n in timed else "" for n in PEERS]
        peaks = [_peak(bench, contenders.get(n)) for n in (OURS, "torchmetrics")]
        row([title, significant(1000 * seconds), *ratios, *peaks])
