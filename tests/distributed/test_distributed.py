import functools
import itertools
import math
import os
import types
import warnings

import pytest
import strict_device
import torch
import torch.distributed as dist
from conftest import needs_cuda, needs_strict, use_tiny_blocks
from family import CASES, Case
from oracles import FLOATS, assert_result, close, draw, draw_weights, sklearn_auc
from processes import always_shard, run_ranks
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset
from torchmetrics import MetricCollection
from torchmetrics.utilities.distributed import gather_all_tensors
from torchmetrics.utilities.exceptions import TorchMetricsUserError

import roc_metric
from roc_metric import BinaryAUROC, BinaryROC, Unpadded
from roc_metric._backend import arrays
from roc_metric._distributed import ranks as _ranks
from roc_metric._distributed import shard, transport
from roc_metric._kernel import sort as _sort

SIZE = 1203
DEVICES = {"host": torch.device("cpu"), "one GPU": torch.device("cuda", 0)}


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True, check_device=False)


def use_path(path):
    """Small blocks and rounds, and the device for `path`."""
    use_tiny_blocks(rows=100)
    _ranks.ROUND_BYTES = 4000
    return strict_device.serve_only_this_device() if path == "accelerator" else DEVICES[path]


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


def _every_layout(rank, world, device):
    for i, layout in enumerate(LAYOUTS):
        kinds = ["logits", "heavy tie", "constant"]
        for kind in kinds if device.type == "cpu" else [kinds[i % 3]]:
            scores, labels = draw(SIZE, kind)
            own = owners(layout, scores, labels, world) == rank
            auroc, part, roc = BinaryAUROC(), BinaryAUROC(0.23), BinaryROC()
            binned = BinaryROC([-1.0, 0.25, 2.0])
            precision = roc_metric.BinaryAveragePrecision()
            for metric in (auroc, part, roc, binned, precision):
                metric.to(device)
                if own.any():
                    metric.update(scores[own].to(device), labels[own])
            assert_same(precision.compute(), roc_metric.binary_average_precision(scores, labels))
            assert_same(auroc.compute(), roc_metric.binary_auroc(scores, labels))
            assert_same(part.compute(), roc_metric.binary_auroc(scores, labels, 0.23))
            assert_same(roc.compute(), roc_metric.binary_roc(scores, labels))
            assert_same(binned.compute(), roc_metric.binary_roc(scores, labels, [-1.0, 0.25, 2.0]))
            if kind == "heavy tie":
                assert_same(auroc.confidence_interval(), roc_metric.auroc_interval(scores, labels))
                assert_same(auroc.confusion_counts(), roc_metric.confusion_counts(scores, labels))
                assert_result(auroc.compute(), scores, labels)


def _mixed_dtypes_and_weights(rank, world, device):
    for kind in ("logits", "heavy tie"):
        parts = [
            draw(200 + r, kind, FLOATS[(r + 1) % 4], seed=r, device=device) for r in range(world)
        ]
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


def _every_dtype_on_each_rank(rank, world, device):
    parts = [draw(90, "heavy tie", dtype, seed=i) for i, dtype in enumerate(2 * [*FLOATS])]
    weights, metric = draw_weights(90), BinaryAUROC()
    for i, (scores, labels) in enumerate(parts):
        own = slice(rank, None, world)
        metric.update(scores[own].to(device), labels[own], weights[own] if i % 5 < 2 else None)
    scores, labels = (torch.cat([t.double() for t in c]) for c in zip(*parts, strict=True))
    weights = torch.cat([weights if i % 5 < 2 else torch.ones(90) for i in range(len(parts))])
    assert_result(metric.compute(), scores, labels, weights)


def _folded_counts_in_a_tie_at_a_ranges_edge(rank, world, device):
    """A rank's tie has two folded rows from each of its five parts."""
    scores, labels = draw(world * 5 * 300, "tied")
    scores, metric = scores.clip(0, 1), BinaryAUROC().to(device)
    for rows in torch.arange(len(scores))[rank::world].chunk(5):
        part = BinaryAUROC().to(device)
        part.update(scores[rows].to(device), labels[rows])
        part.persistent(True)
        part.load_state_dict(part.state_dict())  # What a checkpoint holds is not folded again.
        assert part.weights[0].dtype == torch.int64
        metric.merge_state(part)
    assert_same(metric.compute(), roc_metric.binary_auroc(scores, labels))


def _every_class(rank, world, device):
    """With more than two ranks, the first has no samples."""
    for case in CASES:
        data = case.draw(61, "heavy tie")
        own = torch.arange(61) % min(world, 2) + max(world - 2, 0) == rank
        metric, alone = case.build().to(device), case.build(sync_on_compute=False)
        if own.any():
            metric.update(*(tensor[own].to(device) for tensor in data))
        alone.update(*data)
        case.check(result := metric.compute(), *data)
        if device.type == "cpu" and "ovo" not in str(case):
            assert_same(result, alone.compute())
            assert_same(metric.summary(), alone.summary())


def _results(rank, world, path):
    always_shard()
    device = use_path(path)
    _every_layout(rank, world, device)
    _mixed_dtypes_and_weights(rank, world, device)
    _every_dtype_on_each_rank(rank, world, device)
    _folded_counts_in_a_tie_at_a_ranges_edge(rank, world, device)
    _every_class(rank, world, device)
    metric = BinaryROC().to(device)
    with torch.device("meta"):  # Nothing may be made on the default device.
        if rank == world - 1:
            metric.update([0.0, 1.0], [0, 1])
        assert metric.compute().auc() == metric.summary()["auc"] == 1


@pytest.mark.parametrize(
    ("world", "path"),
    [
        (1, "host"),
        (2, "host"),
        (3, "host"),
        (4, "host"),
        pytest.param(3, "accelerator", marks=needs_strict),
        pytest.param(3, "one GPU", marks=needs_cuda),
    ],
)
def test_every_rank_gets_the_single_process_result_to_the_last_bit(world, path):
    run_ranks(_results, world, path)


def _sorted_once(rank, world):
    always_shard()
    for kind, dtype in itertools.product(
        ["probabilities", "logits", "wide"], [torch.float32, torch.float64]
    ):
        scores, labels = draw(3000, "logits" if kind == "wide" else kind, dtype)
        # Every score is on every rank, with both labels, so each range starts with a tie.
        scores = scores.repeat(world) * (1e-30 if kind == "wide" else 1)
        labels = torch.cat([labels.roll(shift) for shift in range(world)])
        own = [tensor.chunk(world)[rank] for tensor in (scores, labels)]
        for name, options in ("auroc", {}), ("auroc", {"max_fpr": 0.4}), ("average_precision", {}):
            metric = (BinaryAUROC if name == "auroc" else roc_metric.BinaryAveragePrecision)(
                **options
            )
            metric.update(*own)
            with pytest.MonkeyPatch.context() as patch:
                patch.delattr(shard, "by_score")
                result = metric.compute()
            assert_same(result, getattr(roc_metric, f"binary_{name}")(scores, labels, **options))

    # Here the ranks' keys would mean different things.
    scores, labels = draw(900 * world)
    scores[:900] = scores[:900].abs()
    extreme = scores.double().index_fill(0, torch.arange(world) * 900, -math.inf)
    for values in (scores, extreme):
        metric = BinaryAUROC()
        metric.update(values.chunk(world)[rank], labels.chunk(world)[rank])
        assert_same(metric.compute(), roc_metric.binary_auroc(values, labels))


@pytest.mark.parametrize("world", [2, 5])
def test_host_ranks_send_keys_and_sort_once_where_their_keys_agree(world):
    run_ranks(_sorted_once, world)


def _balance(rank, world):
    always_shard()
    for kind in ("logits", "heavy tie", "constant"):
        for layout in ("even", "only the last rank", "disjoint scores"):
            scores, labels = draw(60_000, kind)
            own = owners(layout, scores, labels, world) == rank
            metric = BinaryAUROC()
            metric.update(scores[own], labels[own])
            table = metric._pool("compute()").table(in_parts=True)
            held = sum(len(run.keys) for block in table.blocks for run in [block().run])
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

        with warnings.catch_warnings(record=True, action="always") as caught:
            cls().compute()
        assert ["No positive samples" in str(w.message) for w in caught] == [True] * (rank == 0)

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


def out_of_memory(*_):
    raise MemoryError


def _faults(rank, world):
    always_shard()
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
    close(metric.confidence_interval().low, roc_metric.auroc_interval(scores, labels).low.item())
    assert_result(metric.compute(), scores, labels)

    metric = BinaryAUROC()
    metric.update(*own, groups=own[1] if rank else None)
    with pytest.raises(ValueError, match="Pass groups on all"):
        metric.compute()

    metric = roc_metric.MultilabelAUROC(2)  # Only the second label's ranks see its overflow.
    metric.update([[0.1 * rank] * 2], [[rank % 2] * 2], [[1, 1e308]])
    with pytest.raises(ValueError, match="Scale the weights down"):
        metric.compute()

    # Wherever one rank fails, no other is left waiting.
    steps = (shard, "in_order"), (shard, "_cut"), (transport, "_serialize"), (shard, "table_of")
    by_key = (shard, "pack_samples"), (_sort, "partition"), (shard, "table_of_runs")
    for module, name in (*steps, *by_key):
        metric = BinaryAUROC()
        metric.update(*own, None if (module, name) in by_key else torch.ones(len(own[0])))
        with pytest.MonkeyPatch.context() as patch:
            if rank == 1:
                patch.setattr(module, name, out_of_memory)
            with pytest.raises(RuntimeError, match="On rank 1: MemoryError"):
                metric.compute()
        assert_result(metric.compute(), scores, labels)

    if not strict_device.AVAILABLE:
        return
    device = use_path("accelerator")
    own = [tensor.to(device) for tensor in own]
    for metric in (BinaryROC(), BinaryAUROC(), BinaryAUROC(dist_sync_fn=gather_all_tensors)):
        metric.to(device)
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
    always_shard()
    batch = draw(100, seed=rank)
    metric = cls()
    metric.update(*batch)
    dist.barrier()
    if rank == 1:
        if not midway:
            os._exit(1)
        transport._serialize = _sort.partition = lambda *_: os._exit(1)
    with pytest.raises(RuntimeError, match=r"(?i)connection|timed out|gloo"):
        metric.compute()
    _kept = dist.group.WORLD  # Freeing a gloo group right after a collective can hang torch 2.6.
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


def test_data_travels_on_the_device_that_the_group_is_bound_to(monkeypatch):
    monkeypatch.setattr(dist, "is_initialized", lambda: True)
    monkeypatch.setattr(dist, "get_rank", lambda group: 0)
    monkeypatch.setattr(dist, "get_backend_config", lambda group: "cuda:nccl")
    group = types.SimpleNamespace(bound_device_id=torch.device("cuda:3"))
    assert _ranks.Ranks(group, *[torch.device("cpu")] * 2, None).wire == group.bound_device_id


def test_a_sync_function_needs_no_process_group():
    metric = BinaryROC(dist_sync_fn=lambda x, group: [x, x], distributed_available_fn=lambda: True)
    metric.update([0.1, 0.9], [0, 1])
    with metric.sync_context():
        assert sum(map(len, metric.scores)) == 4
        assert metric.compute().tpr.tolist() == [0, 1, 1]


@pytest.mark.usefixtures("tiny_blocks")
def test_gathering_sums_no_weights_that_the_bootstrap_needs_apart():
    scores, labels, weights = *draw(50, "tied"), draw_weights(50)  # Too few for one rank to fold.
    metric = BinaryAUROC(
        dist_sync_fn=lambda x, group: [x] * 4, distributed_available_fn=lambda: True
    )
    metric.update(scores, labels, weights)
    with metric.sync_context():
        assert sum(map(len, metric.weights)) == 4 * weights.count_nonzero()


def _told_by_all(rank, world):
    scores, _ = draw(SIZE, "probabilities")
    pairs = BinaryAUROC()  # No rank has enough rows to tell.
    pairs.update(scores[rank * 40 :][:40].view(20, 2), torch.eye(2).repeat(10, 1))
    with pytest.raises(ValueError, match="one-hot"):
        pairs.compute()
    if rank == 0:
        pairs.update([0.5], [1])
    assert 0 < pairs.compute() < 1

    logits = roc_metric.MulticlassAUROC(2)  # Only rank 0 can see that these are logits.
    rows = torch.tensor([[0.2, 0.1], [0.3, 0.9]]) * torch.tensor([[[9.0]], [[1]], [[0.5]]])
    binned = roc_metric.MulticlassAUROC(2, thresholds=9)
    for metric, thresholds in ((logits, None), (binned, 9)):
        metric.update(rows[rank], [rank % 2, 1 - rank % 2])
        whole = rows.view(6, 2), [0, 1, 1, 0, 0, 1], 2, "macro", thresholds
        assert_same(metric.compute(), roc_metric.multiclass_auroc(*whole, softmax=True))


def test_what_only_all_ranks_together_can_tell():
    run_ranks(_told_by_all, 3)


def _costs(rank, world):
    always_shard()
    device, collectives = strict_device.serve_only_this_device(), strict_device.collectives
    for case in [Case("BinaryAUROC", 0, (("max_fpr", 0.5),)), *CASES]:
        metric = case.build()
        if metric.is_curve:
            continue
        metric.update(*(tensor[rank::world].to(device) for tensor in case.draw(2000)))
        waits = []
        for size in (2, world):
            metric.process_group = groups(size)
            if rank < size:
                collectives.clear()
                with strict_device.counting() as counts:
                    metric.compute()
                assert len(collectives) <= 8, (case, collectives)
                waits.append(counts["wait"])
        assert case.columns or waits[-1] <= waits[0], (case, waits)


@functools.cache
def groups(size):
    return dist.new_group(list(range(size)))


@needs_strict
def test_a_sharded_compute_makes_few_collectives_and_no_more_waits_on_more_ranks():
    run_ranks(_costs, 4)


def _small_states(rank, world):
    device = strict_device.serve_only_this_device()
    for case in CASES:
        data, metric = case.draw(60), case.build()
        metric.update(*(tensor[rank::world].to(device) for tensor in data))
        case.check(metric.compute(), *data)
    assert set(strict_device.collectives) == {"all_gather"}

    arrays.DEVICE_BLOCK = 59
    metric = BinaryAUROC()
    metric.update(*(tensor[rank::world].to(device) for tensor in draw(60)))
    assert_result(metric.compute(), *draw(60))
    assert "all_to_all_single" in strict_device.collectives


@needs_strict
def test_small_states_open_no_connection_between_each_pair_of_ranks():
    run_ranks(_small_states, 3)
