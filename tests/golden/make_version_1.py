"""Write version_1/. Run it with the package as of commit e132abf, and never with a later one."""

import pickle
from pathlib import Path

import torch
from torchmetrics import MetricCollection
from torchmetrics.wrappers import Running

import roc_metric
from roc_metric import BinaryAUROC, BinaryROC, _arrays, _state

FOLDER = Path(__file__).parent / "version_1"


def filled(metric, scores, labels, weights=None):
    for rows in (slice(0, 25), slice(25, None)):
        metric.update(scores[rows], labels[rows], *([] if weights is None else [weights[rows]]))
    return metric


def main():
    generator = torch.Generator().manual_seed(1)
    labels = (torch.rand(60, generator=generator) < 0.4).long()
    scores = (torch.randn(60, generator=generator) + labels).sigmoid().round(decimals=2)
    weights = torch.rand(60, generator=generator) + 0.1
    data = scores, labels

    metrics = {
        "raw": filled(BinaryAUROC(), *data),
        "weighted": filled(BinaryAUROC(), *data, weights),
        "binned": filled(BinaryAUROC(thresholds=11), *data),
        "listed": filled(BinaryAUROC(thresholds=[0.3, 0.6], ignore_index=-1), *data, weights),
    }
    _state.MIN_FOLD_BYTES = 1024
    metrics["folded"] = filled(BinaryAUROC(), scores.repeat(50), labels.repeat(50))
    _arrays.HOSTS = ()  # Only an accelerator keeps a fault for later.
    metrics["faulty"] = filled(BinaryAUROC(), *data)
    metrics["faulty"].update(torch.tensor([0.5, 0.5]), torch.tensor([0, 7]))
    _arrays.HOSTS = (torch.device("cpu"),)
    for metric in metrics.values():
        metric.persistent(True)

    curve = roc_metric.binary_roc(*data)
    results = {
        "curve": curve,
        "point": curve.youden(),
        "counts": roc_metric.confusion_counts(*data),
        "interval": roc_metric.auroc_interval(*data),
        "comparison": roc_metric.compare_auroc(scores, weights, labels),
    }
    module = torch.nn.ModuleDict(metrics)
    module["roc"] = filled(BinaryROC(pos_label=1, on_undefined="raise"), *data)
    module["roc"].compute()
    module["partial"] = filled(BinaryAUROC(max_fpr=0.3), *data)
    module["empty"] = BinaryROC()
    module["both"] = filled(MetricCollection([BinaryROC(), BinaryAUROC()]), *data)
    module["running"] = filled(Running(BinaryAUROC(), window=2), *data)

    FOLDER.mkdir(exist_ok=True)
    torch.save((scores, labels, weights), FOLDER / "samples.pt")
    torch.save({name: m.state_dict() for name, m in metrics.items()}, FOLDER / "states.pt")
    torch.save(results, FOLDER / "results.pt")
    (FOLDER / "module.pickle").write_bytes(pickle.dumps(module))


if __name__ == "__main__":
    main()
