import math
import os

import pytest
import torch
import torch.distributed as dist
from oracles import FLOATS, assert_result, assert_same, close, draw, draw_weights, sklearn_auc
from processes import run_ranks
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset
from torchmetrics import MetricCollection
from torchmetrics.utilities.distributed import gather_all_tensors
from torchmetrics.utilities.exceptions import TorchMetricsUserError

import roc_metric
from roc_metric import BinaryAUROC, BinaryROC, Unpadded
from roc_metric._backend import arrays as _arrays
from roc_metric._distributed import ranks as _ranks
from roc_metric._kernel import sort as _sort
from roc_metric._state import state as _state

SIZE = 1203


def use_path(path):
    _arrays.HOST_BLOCK = _arrays.DEVICE_BLOCK = 100
    _state.MIN_FOLD_BYTES = 1024
    _ranks.ROUND_BYTES = 4000
    if path == "accelerator":
        _arrays.HOSTS = ()


def owners(layout, scores, labels, world):
    """The rank of each sample."""
    index = torch.arange(len(scores))
    return {
        "even": index % world,
        "uneven": (index**2 * world) // len(scores) ** 2,
        "only the last rank": torch.full_like(index, world - 1),
        "one class per rank": labels % world,
        "disjoint scores": scores.argsort().argsort() * world // len(scores),
    }[layout]


LAYOUTS = ["even", "uneven", "only the last rank", "one class per rank", "disjoint scores"]


def _every_layout(rank, world, path):
    use_path(path)
    for layout in LAYOUTS:
        for kind in ("logits", "heavy tie", "constant"):
            scores, labels = draw(SIZE, kind)
            own = owners(layout, scores, labels, world) == rank
            auroc, part, roc = BinaryAUROC(), BinaryAUROC(0.23), BinaryROC()
            binned = BinaryROC([-1.0, 0.25, 2.0])
            for metric in (auroc, part, roc, binned) if own.any() else ():
                metric.update(scores[own], labels[own])
            assert_same(auroc.compute(), roc_metric.binary_auroc(scores, labels))
            assert_same(part.compute(), roc_metric.binary_auroc(scores, labels, 0.23))
            assert_same(roc.compute(), roc_metric.binary_roc(scores, labels))
            assert_same(binned.compute(), roc_metric.binary_roc(scores, labels, [-1.0, 0.25, 2.0]))
            if kind == "heavy tie":
                assert_same(auroc.confidence_interval(), roc_metric.auroc_interval(scores, labels))
                assert_same(auroc.confusion_counts(), roc_metric.confusion_counts(scores, labels))
                assert_result(auroc.compute(), scores, labels)


def _mixed_dtypes_and_weights(rank, world):
    for kind in ("logits", "heavy tie"):
        parts = [draw(200 + r, kind, FLOATS[(r + 1) % 4], seed=r) for r in range(world)]
        weights = [draw_weights(200)] + [torch.ones(200 + r) for r in range(1, world)]
        scores, labels = (torch.cat([t.double() for t in c]) for c in zip(*parts, strict=True))
        for weighted in (False, True):
            all_weights = torch.cat(weights) if weighted else None
            metrics = BinaryROC(), BinaryAUROC(), BinaryAUROC(0.4)
            for metric in metrics:
                metric.update(*parts[rank], weights[0] if weighted and rank == 0 else None)
            for metric in metrics[:2]:
                assert_result(metric.compute(), scores, labels, all_weights)
            close(metrics[2].compute(), sklearn_auc(scores, labels, all_weights, 0.4), 1e-10)


def _results(rank, world, path):
    _every_layout(rank, world, path)
    _mixed_dtypes_and_weights(rank, world)


@pytest.mark.parametrize(
    ("world", "path"), [(1, "host"), (2, "host"), (3, "host"), (4, "host"), (3, "accelerator")]
)
def test_every_rank_gets_the_single_process_result_to_the_last_bit(world, path):
    run_ranks(_results, world, path)


def _balance(rank, world):
    for kind in ("logits", "heavy tie", "constant"):
        for layout in ("even", "only the last rank", "disjoint scores"):
            scores, labels = draw(60_000, kind)
            own = owners(layout, scores, labels, world) == rank
            metric = BinaryAUROC()
            metric.update(scores[own], labels[own])
            table, _ = metric._table("compute()", whole=False)
            held = sum(len(run.keys) for block in table.blocks for run in block.args[0])
            assert held <= 1.03 * 60_000 / world, (kind, layout, held)


def test_no_rank_is_overloaded():
    run_ranks(_balance, 4)


def _semantics(rank, world):
    scores, labels = draw(SIZE)
    own = scores[rank::world], labels[rank::world]

    for cls in (BinaryROC, BinaryAUROC):
        # compute() is a collective even on a rank whose state has not changed.
        metric = cls()
        metric.update(*own)
        with torch.inference_mode():
            assert_result(metric.compute(), scores, labels)
        if rank == 0:
            metric.update([9.0], [0])
        assert_result(metric.compute(), [*scores, 9.0], [*labels, 0])
        if rank == 0:
            assert metric.plot()[1].lines

        metric = cls(sync_on_compute=False)
        assert_result(metric(*own), *own)
        assert_result(metric.compute(), *own)
        with metric.sync_context():
            assert_result(metric.compute(), scores, labels)
            with pytest.raises(TorchMetricsUserError, match="unsync"):
                metric.update(*own)
        assert_result(metric.compute(), *own)

        metric = cls(dist_sync_on_step=True, compute_on_cpu=True)
        assert_result(metric(*own), scores, labels)
        assert_result(metric.compute(), scores, labels)
        metric.sync()
        assert_result(metric.compute(), scores, labels)
        assert sum(map(len, metric.scores)) == SIZE
        metric.unsync()
        assert sum(map(len, metric.scores)) == len(own[0])

        calls = []

        def gather(tensor, group, calls=calls):
            calls.append(tensor)
            return torch.stack(gather_all_tensors(tensor, group))

        metric = cls(dist_sync_fn=gather)
        metric.update(*own)
        assert_result(metric.compute(), scores, labels)
        assert calls

        with pytest.warns(UserWarning, match="No positive samples"):
            cls().compute()

        group = dist.new_group([1, 2])
        metric = cls(process_group=group)
        metric.update(*own)
        if rank == 0:
            with pytest.raises(ValueError, match="not in the metric's process_group"):
                metric.compute()
        else:
            members = torch.arange(SIZE) % world > 0
            assert_result(metric.compute(), scores[members], labels[members])

    collection = MetricCollection([BinaryROC(), BinaryAUROC()])
    data = TensorDataset(scores[:100], labels[:100])
    for batch in Unpadded(DataLoader(data, 8, sampler=DistributedSampler(data)), collection):
        collection.update(*batch)
    for result in collection.compute().values():
        assert_result(result, scores[:100], labels[:100])


def test_torchmetrics_sync_options_keep_their_meanings():
    run_ranks(_semantics, 3)


def _faults(rank, world):
    scores, labels = draw(SIZE)
    own = scores[rank::world], labels[rank::world]

    for options in ({"max_fpr": 0.5}, {"ignore_index": 9}, {"thresholds": [0.5]}, {"pos_label": 0}):
        metric = BinaryAUROC(**(options if rank == 2 else {}))
        metric.update(*own)
        with pytest.raises(ValueError, match=f"options or calls differ.*rank 2.*{min(options)}"):
            metric.compute()
    with pytest.raises(ValueError, match="options or calls differ"):
        (metric.confidence_interval if rank else metric.compute)()

    metric = BinaryAUROC(dist_sync_on_step=True)
    with pytest.raises(ValueError, match="On rank 1: preds must not hold NaN"):
        metric([math.nan if rank == 1 else 0.5], [0])
    assert not metric.scores

    metric = BinaryAUROC(on_undefined="raise")
    metric.update(own[0], own[1] * 0)
    with pytest.raises(ValueError, match=r"^No positive samples"):
        metric.compute()
    metric.reset()
    metric.update(*own, None if rank else torch.ones(len(own[0])))
    with pytest.raises(ValueError, match="got sample_weight"):
        metric.confidence_interval()
    assert_result(metric.compute(), scores, labels)

    use_path("accelerator")
    for metric in (BinaryROC(), BinaryAUROC(), BinaryAUROC(dist_sync_fn=gather_all_tensors)):
        for collective in (metric.compute, metric.sync):
            metric.update(*own)
            if rank == 1:
                metric.update([0.5, 0.5], [0, 255])
            with pytest.raises(ValueError, match="On rank 1: target must hold only"):
                collective()
            assert_result(metric.compute(), scores, labels)
            metric.reset()

    metric = BinaryAUROC()
    metric.update(*(own if rank == 2 else (own[0][:5], own[1][:5])))
    _sort.MAX_DEVICE_SORT = 300
    with pytest.raises(ValueError, match=r"On rank 2: One sort.*at most 300"):
        metric.compute()


def test_a_fault_on_one_rank_is_raised_on_all():
    run_ranks(_faults, 3)


def _one_rank_dies(rank, world, cls, midway):
    batch = draw(100, seed=rank)
    metric = cls()
    metric.update(*batch)
    dist.barrier()
    if rank == 1:
        if not midway:
            os._exit(1)
        _sort.sort = _state.SampleState.compacted = lambda *_: os._exit(1)
    with pytest.raises(RuntimeError, match=r"(?i)connection|timed out|gloo"):
        metric.compute()
    dist.destroy_process_group()
    assert_result(metric.compute(), *batch)


@pytest.mark.parametrize("midway", [False, True])
@pytest.mark.parametrize("cls", [BinaryROC, BinaryAUROC])
def test_a_dead_rank_leaves_the_survivors_whole(cls, midway):
    run_ranks(_one_rank_dies, 2, cls, midway, may_die=[1])


@pytest.mark.parametrize(
    ("config", "state", "others", "wire"),
    [
        ("cuda:nccl", "cpu of a metric on cuda:1", {"cpu"}, "cuda:1"),
        ("cuda:nccl", "cpu", {"cpu"}, "cuda"),
        ("cuda:nccl", "cuda:1", {"cuda"}, "cuda:1"),
        ("cpu:gloo,cuda:gloo", "cuda:1", {"cuda"}, "cpu"),
        ("cpu:gloo,cuda:nccl", "cpu", {"cuda"}, "cuda"),
        ("cpu:gloo,cuda:nccl", "cuda:1", {"cpu", "cuda"}, "cpu"),
    ],
)
def test_data_travels_on_a_device_that_the_backend_serves(config, state, others, wire, monkeypatch):
    monkeypatch.setattr(dist, "is_initialized", lambda: True)
    monkeypatch.setattr(dist, "get_rank", lambda group: 0)
    monkeypatch.setattr(dist, "get_backend_config", lambda group: config)
    ranks = _ranks.Ranks(
        None, torch.device(state.split()[0]), torch.device(state.split()[-1]), None
    )
    ranks.prefer(others)
    assert ranks.wire == torch.device(wire)


def test_a_sync_function_needs_no_process_group():
    metric = BinaryROC(dist_sync_fn=lambda x, group: [x, x], distributed_available_fn=lambda: True)
    metric.update([0.1, 0.9], [0, 1])
    assert metric.confusion_counts().tp.tolist() == [0, 2, 2]
