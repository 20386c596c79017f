"""Write the files of a new format version. Those of earlier versions must never be written again.

From the repository's root: PYTHONPATH=tests python tests/golden/make.py
"""

import pickle
from pathlib import Path

import strict_device
import torch
import torch.distributed.checkpoint as dcp
from extension import BestF1
from processes import run_ranks
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset
from torchmetrics import MetricCollection
from torchmetrics.wrappers import Running

import roc_metric as rm
from roc_metric._state import checkpoint, kinds

FOLDER = Path(__file__).parent / f"version_{checkpoint.FORMAT_VERSION}"


def draw():
    generator = torch.Generator().manual_seed(2)
    labels = (torch.rand(60, generator=generator) < 0.4).long()
    classes = torch.randperm(60, generator=generator) % 3
    return {
        "scores": (torch.randn(60, generator=generator) + labels).sigmoid().round(decimals=2),
        "labels": labels,
        "weights": torch.rand(60, generator=generator) + 0.1,
        "groups": torch.arange(60) // 10,
        "logits": torch.randn(60, 3, generator=generator) + torch.eye(3)[classes],
        "classes": classes,
        "tags": (torch.rand(60, 3, generator=generator) < 0.4).long(),
    }


def filled(metric, *columns, **named):
    for rows in (slice(0, 25), slice(25, None)):
        metric.update(*(c[rows] for c in columns), **{k: c[rows] for k, c in named.items()})
    metric.persistent(True)
    return metric


def on_two_ranks(rank, world):
    samples = draw()
    data = samples["scores"], samples["labels"]
    own = [column[rank::world] for column in data]
    sharded, copied = filled(rm.BinaryAUROC(), *own), filled(rm.BinaryAUROC(), *data)
    binned = filled(rm.BinaryAUROC(thresholds=11), *own)
    states = {"own": sharded.state_dict(), "binned": binned.state_dict()}
    for name, metric in (("synced", sharded), ("replicated", copied)):
        with metric.sync_context():
            states[name] = metric.state_dict()
    torch.save(states, FOLDER / f"rank_{rank}.pt")
    save_distributed(sharded, "shards", rank)
    with sharded.sync_context():
        save_distributed(sharded, "distributed", rank)


def save_distributed(metric, name, rank):
    writer = dcp.FileSystemWriter(FOLDER / name, per_thread_copy_ahead=0)
    dcp.save({"auroc": metric}, storage_writer=writer)
    if rank == 0:  # It records where it was written.
        metadata = dcp.FileSystemReader(FOLDER / name).read_metadata()
        metadata.storage_meta.checkpoint_id = name
        (FOLDER / name / ".metadata").write_bytes(pickle.dumps(metadata))


def save_named():
    scores, labels, _, groups, logits, classes, _ = draw().values()
    names, sites = ["owl", "cat", "emu"], [f"site {group}" for group in groups]
    module = torch.nn.ModuleDict(
        {
            "sites": filled(rm.GroupedAUROC(None), scores, labels, sites),
            "curves": filled(
                rm.MulticlassROC(3, ignore_index=(-1, "void"), names=names), logits, classes
            ),
            "point": filled(rm.BinarySpecificityAtSensitivity(0.9), scores, labels),
            "eer": filled(rm.BinaryEER(), scores, labels),
            "logauc": filled(rm.BinaryLogAUC((0.1, 0.5)), scores, labels),
        }
    )
    results = {name: metric.compute() for name, metric in module.items()}
    torch.save({"states": module.state_dict(), "results": results}, FOLDER / "named.pt")
    (FOLDER / "named.pickle").write_bytes(pickle.dumps(module))


def save_intervals():
    scores, labels, weights, _, logits, _, tags = draw().values()
    options = {"task": "multilabel", "average": None, "names": ["a", "b", "c"], "level": 0.9}
    results = [
        rm.auroc_interval(logits, tags, **options),
        rm.average_precision_interval(logits, tags, **options),
        rm.compare_auroc(logits, -logits, tags, **options),
    ]
    torch.save(results, FOLDER / "intervals.pt")
    paired = rm.bootstrap(scores, labels, baseline=weights, n_resamples=100)
    (FOLDER / "intervals.pickle").write_bytes(pickle.dumps([*results, paired]))


def main():
    samples = draw()
    scores, labels, weights, groups, logits, classes, tags = samples.values()
    data, names = (scores, labels), [f"site {group}" for group in groups]
    metrics = {
        "raw": filled(rm.BinaryAUROC(), *data),
        "weighted": filled(rm.BinaryAUROC(), *data, weights),
        "binned": filled(rm.BinaryAUROC(thresholds=11), *data),
        "listed": filled(rm.BinaryAUROC(thresholds=[0.3, 0.6], ignore_index=-1), *data, weights),
        "clustered": filled(rm.BinaryAUROC(), *data, groups=groups),
        "maps": filled(rm.BinaryAUROC(), scores.view(6, 10), labels.view(6, 10)),
        "faulty": filled(rm.BinaryAUROC(), *data),
        "resumed": rm.BinaryAUROC(),
        "logits": filled(rm.MulticlassAUROC(3), logits, classes),
        "probabilities": filled(rm.MulticlassAUROC(3), logits.softmax(1), classes),
        "binned classes": filled(rm.MulticlassAUROC(3, thresholds=11), logits.softmax(1), classes),
        "multilabel": filled(rm.MultilabelAUROC(3), logits, tags),
        "grouped": filled(rm.GroupedAUROC(), *data, groups),
        "named groups": filled(rm.GroupedAUROC(), *data, names),
    }
    metrics["either"] = filled(rm.MulticlassAUROC(3, thresholds=11), logits.sigmoid(), classes)
    metrics["padded"] = rm.BinaryAUROC()
    metrics["padded"].persistent(True)
    for rank in range(7):
        sampler = DistributedSampler(scores, 7, rank, shuffle=False)
        for batch in rm.Unpadded(
            DataLoader(TensorDataset(*data), 4, sampler=sampler), metrics["padded"]
        ):
            metrics["padded"].update(*batch)
    # Only an accelerator keeps a fault for later.
    metrics["faulty"].update(torch.tensor([0.5, 0.5]).to(strict_device.DEVICE), [0, 7])
    metrics["faulty"].to("cpu")
    metrics["resumed"].load_state_dict(
        filled(rm.BinaryAUROC(), *(c[:20] for c in data)).state_dict()
    )
    filled(metrics["resumed"], *(column[20:] for column in data))
    kinds.MIN_FOLD_BYTES = 1024
    metrics["folded"] = filled(rm.BinaryAUROC(), scores.repeat(50), labels.repeat(50))
    metrics["folded weights"] = filled(rm.BinaryAUROC(), *(c.repeat(50) for c in (*data, weights)))

    curve, pr = rm.binary_roc(*data), rm.binary_precision_recall_curve(*data)
    resampled = rm.bootstrap(*data, n_resamples=100)
    results = [
        *(curve, curve.youden(), pr, pr.max_f1(), rm.confusion_counts(*data)),
        *(rm.auroc_interval(*data), rm.compare_auroc(scores, weights, labels)),
        *(
            rm.multilabel_roc(logits, tags, 3),
            rm.multilabel_precision_recall_curve(logits, tags, 3),
        ),
        *(rm.grouped_auroc(*data, groups, "none"), resampled.auc(), resampled.at_threshold(0.5)),
    ]
    module = torch.nn.ModuleDict(metrics)
    module["roc"] = filled(rm.BinaryROC(pos_label=1, on_undefined="raise"), *data)
    module["roc"].compute()
    module["partial"] = filled(rm.BinaryAUROC(max_fpr=0.3), *data)
    module["empty"] = rm.BinaryROC()
    module["both"] = filled(MetricCollection([rm.BinaryROC(), rm.BinaryAUROC()]), *data)
    module["running"] = filled(Running(rm.BinaryAUROC(), window=2), *data)
    module["precision"] = filled(rm.BinaryAveragePrecision(), *data)
    module["macro curve"] = filled(rm.MulticlassROC(3, average="macro"), logits, classes)
    module["macro curve"].compute()

    FOLDER.mkdir()
    torch.save(samples, FOLDER / "samples.pt")
    torch.save({name: m.state_dict() for name, m in metrics.items()}, FOLDER / "states.pt")
    torch.save({type(result).__name__: result for result in results}, FOLDER / "results.pt")
    (FOLDER / "module.pickle").write_bytes(pickle.dumps(module))
    (FOLDER / "bootstrap.pickle").write_bytes(pickle.dumps(resampled))
    own = rm.StatisticMetric(BestF1(), "multilabel", num_labels=3)
    (FOLDER / "statistic.pickle").write_bytes(pickle.dumps(filled(own, logits, tags)))
    save_named()
    save_intervals()
    run_ranks(on_two_ranks, 2)


if __name__ == "__main__":
    main()
