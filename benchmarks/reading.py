"""The curve's methods, the statistics and the plots."""

import io

import matplotlib
from matplotlib import pyplot
from torchmetrics.functional import classification as torchmetrics

import roc_metric

from .harness import OURS, Bench, heading, row, significant


def reading(bench: Bench) -> None:
    size = min(10**7, bench.max_size)
    batch = scores, labels = bench.draw(size)
    other = scores + bench.draw(size + 1)[0][1:]
    curve = roc_metric.binary_roc(*batch)

    heading(f"Answers from {size:,} scores, the sort included")
    answers = {
        "`at_tpr(0.9)`": (
            lambda: 1 - roc_metric.binary_roc(*batch).at_tpr(0.9).fpr,
            lambda: torchmetrics.binary_specificity_at_sensitivity(*batch, 0.9)[0],
        ),
        "`eer()`": (
            lambda: roc_metric.binary_roc(*batch).eer(),
            lambda: torchmetrics.binary_eer(*batch),
        ),
    }
    for case, (ours, theirs) in answers.items():
        bench.race(case, {OURS: ours, "torchmetrics": theirs})

    def plot() -> None:
        figure, _ = curve.plot()
        figure.savefig(io.BytesIO())
        pyplot.close(figure)

    matplotlib.use("Agg")
    heading(f"Statistics of {size:,} scores, and methods of their curve", ["Case", "ms"])
    cases = {
        "`binary_auroc`": lambda: roc_metric.binary_auroc(*batch),
        "`auroc_interval`": lambda: roc_metric.auroc_interval(*batch),
        "torchmetrics' `binary_auroc`": lambda: torchmetrics.binary_auroc(*batch),
        "`compare_auroc`": lambda: roc_metric.compare_auroc(scores, other, labels),
        "`curve.auc()`": curve.auc,
        "`curve.at_fpr(0.001)`": lambda: curve.at_fpr(0.001),
        "`curve.at_threshold(0.5)`": lambda: curve.at_threshold(0.5),
        "`curve.eer()`": curve.eer,
        "`curve.youden()`": curve.youden,
        "`curve.thin(1000)`": lambda: curve.thin(1000),
        "`curve.plot()`, saved as a PNG": plot,
    }
    for case, (seconds, _) in bench.time(cases).items():
        row([case, significant(1000 * seconds)])
