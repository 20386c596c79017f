"""The metric classes over whole epochs: by hand, in a collection and under Lightning."""

import logging
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import lightning as L
import numpy as np
import torch
from lightning.pytorch.loggers import CSVLogger
from torch import Tensor
from torcheval import metrics as torcheval
from torchmetrics import Metric, MetricCollection

import roc_metric
from roc_metric.lightning import ROCCallback

from .harness import LIBRARIES, OURS, Bench, PeakMemory, heading, row, significant

Batches = list[tuple[Tensor, Tensor]]


def batches(bench: Bench, steps: int, size: int) -> Batches:
    return list(zip(*(tensor.split(size) for tensor in bench.draw(steps * size)), strict=True))


def run_epoch(build: Callable[[], Any], data: Batches, call: str) -> Any:
    metric = build().to(data[0][0].device)
    step = getattr(metric, call)
    for batch in data:
        step(*batch)
    return metric.compute()


def epochs(bench: Bench) -> None:
    heading("An epoch of steps and one `compute()`")
    builders = {name: library.BinaryAUROC for name, library in LIBRARIES.items()}

    def race(case: str, builders: dict[str, Any], data: Batches, call: str, **options: Any) -> None:
        contenders = {n: partial(run_epoch, build, data, call) for n, build in builders.items()}
        bench.race(case, contenders, **options)

    small, large = batches(bench, 2000, 256), batches(bench, 1000, 8192)
    with_torcheval = builders | {"torcheval": torcheval.BinaryAUROC}
    race("`update`, 2,000 x 256", with_torcheval, small, "update", least="torcheval 2x")
    race("`update`, 1,000 x 8,192", with_torcheval, large, "update", least="10x")
    race("`forward`, 2,000 x 256", builders, small, "__call__", least="20x")
    binned = {name: partial(build, thresholds=200) for name, build in builders.items()}
    race("`update`, `thresholds=200`, 2,000 x 256", binned, small, "update", least="3x")
    both = {
        name: lambda library=library: MetricCollection([library.BinaryROC(), library.BinaryAUROC()])
        for name, library in LIBRARIES.items()
    }
    case = "collection of both, 1,000 x 8,192"
    race(case, both, large, "update", answer=lambda results: float(results["BinaryAUROC"]))

    def validate(build: Callable[[], Metric], data: Batches, callback: bool) -> float:
        ours = callback and build is roc_metric.BinaryAUROC
        trainer = _trainer(bench, [ROCCallback()] if ours else [])
        return trainer.validate(Module(build(), log=not ours), _loader(data), verbose=False)[0][
            "m_auc"
        ]

    for case, data, callback in (
        ("`self.log`, 2,000 x 256", small, False),
        ("`ROCCallback`, 2,000 x 256", small, True),
        ("`ROCCallback`, 1,000 x 8,192", large, True),
    ):
        contenders = {n: partial(validate, build, data, callback) for n, build in builders.items()}
        bench.race(f"Lightning `validate` with {case}", contenders)

    statements = {
        OURS: "from roc_metric import binary_auroc",
        "torchmetrics": "from torchmetrics.functional.classification import binary_auroc",
        "torcheval": "from torcheval.metrics.functional import binary_auroc",
    }
    for case, first in (
        ("functions", statements[OURS]),
        ("classes", "from roc_metric import BinaryROC"),
    ):
        contenders = {
            name: partial(subprocess.check_call, [sys.executable, "-c", statement])
            for name, statement in (statements | {OURS: first}).items()
        }
        bench.race(f"start Python and import the {case}", contenders, answer=None)


class Module(L.LightningModule):
    def __init__(self, metric: Metric, log: bool = False) -> None:
        super().__init__()
        self.m, self.logs = metric, log
        self.times: list[float] = []
        self.weight = torch.nn.Parameter(torch.zeros(()))

    def training_step(self, batch: list[Tensor]) -> Tensor:
        return self.weight * 1

    def validation_step(self, batch: list[Tensor]) -> None:
        self.times.append(time.perf_counter())
        self.m.update(*batch)
        if self.logs:
            self.log("m_auc", self.m)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters())


def _loader(data: Batches) -> torch.utils.data.DataLoader:
    return torch.utils.data.DataLoader(data, batch_size=None)


def _trainer(bench: Bench, callbacks: list[L.Callback], **options: Any) -> L.Trainer:
    for name in ("lightning", "lightning.pytorch", "lightning.fabric", "pytorch_lightning"):
        logging.getLogger(name).setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="lightning")
    return L.Trainer(
        accelerator=bench.device.type,
        devices=1,
        callbacks=callbacks,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        **{"logger": False} | options,
    )


def flatness(bench: Bench) -> None:
    heading("Cost early and late", ["Case", "First tenth", "Last tenth"])

    data = batches(bench, 5000, 256)

    def by_hand() -> list[float]:
        metric, times = roc_metric.BinaryAUROC(), []
        for batch in data[:2000]:
            metric(*batch)
            times.append(time.perf_counter())
        return times

    def under_lightning(*callbacks: L.Callback) -> list[float]:
        module = Module(roc_metric.BinaryROC())
        _trainer(bench, list(callbacks)).validate(module, _loader(data), verbose=False)
        return module.times

    for case, run in {
        "`forward`, 2,000 x 256": by_hand,
        "Lightning with `ROCCallback`, 5,000 x 256": lambda: under_lightning(ROCCallback()),
        "Lightning without it": under_lightning,
    }.items():
        steps = 1e6 * np.diff([run() for _ in range(7)])
        tenths = np.array_split(steps, 10, axis=1)
        cells = (significant(np.median(tenths[i].mean(1))) for i in (0, -1))
        row([f"{case}, µs a step", *cells])

    peaks: list[float] = []
    memory = PeakMemory(bench.device)

    class Probe(L.Callback):
        def on_train_epoch_end(self, *_: Any) -> None:
            peaks.append(memory.growth() / 2**20)

    with tempfile.TemporaryDirectory() as folder:
        trainer = _trainer(
            bench, [ROCCallback(), Probe()], max_epochs=200, logger=CSVLogger(folder)
        )
        trainer.fit(
            Module(roc_metric.BinaryROC()), _loader(data[:1]), _loader(batches(bench, 10, 8192))
        )
    row(["200 epochs with plots, peak growth in MiB", f"{peaks[19]:.0f}", f"{peaks[-1]:.0f}"])
