"""Making inputs, timing contenders in turn, checking that they agree, and printing tables."""

import math
import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchmetrics import classification as torchmetrics

import roc_metric

OURS = "roc_metric"
LIBRARIES = {OURS: roc_metric, "torchmetrics": torchmetrics}
BARE_SORT = "np.sort"
PEERS = ["torchmetrics", "torcheval", "scikit-learn", "scors"]
# The first two divide and sum in float32.
TOLERANCE = {
    "torchmetrics": 1e-4,
    "torcheval": 1e-4,
    "scikit-learn": 1e-10,
    "scors": 1e-8,
    "polars": 1e-10,
}
TURNS = 5  # for each contender, until it has used `MAX_SECONDS`
MAX_SECONDS = 4


@dataclass
class Bench:
    device: torch.device
    seed: int
    max_size: int
    turn_seconds: float = 0.2
    results: dict[str, dict[str, float]] = field(default_factory=dict)

    def draw(
        self,
        size: int,
        kind: str = "probabilities",
        dtype: torch.dtype = torch.float32,
        positive: float = 0.3,
    ) -> tuple[Tensor, Tensor]:
        """Scores of a classifier whose AUROC is about 0.76, and int64 labels."""
        random = np.random.default_rng([self.seed, size])
        labels = torch.from_numpy(random.random(size, np.float32) < positive).long()
        scores = torch.from_numpy(random.standard_normal(size)).add_(labels)
        if kind != "logits":
            scores.sigmoid_()
        if kind in ("sorted", "reversed"):
            scores, order = scores.sort(descending=kind == "reversed")
            labels = labels[order]
        elif kind == "two decimals":
            scores.round_(decimals=2)
        elif kind == "all equal":
            scores.fill_(0.5)
        elif kind == "half zeros":
            scores[scores < 0.57] = 0
        if not dtype.is_floating_point:
            scores *= 100
        return scores.to(self.device, dtype), labels.to(self.device)

    def time_once(self, function: Callable[[], Any]) -> tuple[float, Any]:
        start = time.perf_counter()
        result = function()
        if self.device.type != "cpu":
            torch.accelerator.synchronize()
        return time.perf_counter() - start, result

    def time(self, functions: dict[str, Callable[[], Any]]) -> dict[str, tuple[float, Any]]:
        """Each one's median seconds per call, and its last result.

        They take turns, so that a slow spell of the machine falls on all of them.
        """
        times: dict[str, list[float]] = {name: [] for name in functions}
        results = {}
        for _ in range(TURNS):
            for name, function in functions.items():
                turn_ends = time.perf_counter() + self.turn_seconds
                while sum(times[name][:TURNS]) < MAX_SECONDS and time.perf_counter() < turn_ends:
                    seconds, results[name] = self.time_once(function)
                    times[name].append(seconds)
        return {name: (statistics.median(times[name]), results[name]) for name in functions}

    def race(
        self,
        case: str,
        contenders: dict[str, Callable[[], Any]],
        least: str = "",
        answer: Callable[[Any], float] | None = float,
        peers: Sequence[str] = (*PEERS, BARE_SORT),
    ) -> None:
        """Time each contender, and stop if a peer's `answer` is not ours."""
        timed = self.time(contenders)
        if answer is not None:
            check(case, {n: answer(result) for n, (_, result) in timed.items() if n != BARE_SORT})
        self.report(case, {name: seconds for name, (seconds, _) in timed.items()}, least, peers)

    def report(
        self,
        case: str,
        seconds: dict[str, float],
        least: str = "",
        peers: Sequence[str] = (*PEERS, BARE_SORT),
    ) -> None:
        self.results[case] = seconds
        ratios = [
            f"{significant(seconds[name] / seconds[OURS])}x" if name in seconds else ""
            for name in peers
        ]
        row([case, significant(1000 * seconds[OURS]), *ratios, least])


def check(case: str, answers: dict[str, float]) -> None:
    for name, value in answers.items():
        if not abs(value - answers[OURS]) <= TOLERANCE.get(name, 0):
            raise SystemExit(f"{case}: {name} gives {value}, but {OURS} gives {answers[OURS]}.")


def significant(value: float) -> str:
    return f"{value:,.{max(0, 1 - math.floor(math.log10(value)) + (1 <= value < 1.995))}f}"


def row(cells: Iterable[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def heading(title: str, columns: list[str] | None = None) -> None:
    columns = columns or ["Case", "ms", *PEERS, BARE_SORT, "Least"]
    print(f"\n### {title}\n")
    row(columns)
    row(["---", *["--:"] * (len(columns) - 1)])


class PeakMemory:
    """The most bytes in use since this was made, above those in use then. On CPU, Linux only."""

    def __init__(self, device: torch.device) -> None:
        self.cuda = device.type == "cuda"
        if self.cuda:
            torch.cuda.reset_peak_memory_stats()
        else:
            Path("/proc/self/clear_refs").write_text("5")
        self.start = self._peak()

    def _peak(self) -> int:
        if self.cuda:
            return torch.cuda.max_memory_allocated()
        return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])

    def growth(self) -> int:
        return self._peak() - self.start
