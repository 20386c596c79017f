"""Each sample counts once: on ranks that are copies of others, and through checkpoints."""

import io

import pytest
import strict_device
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from conftest import needs_strict, use_tiny_blocks
from oracles import assert_same, close, delong_std_error, draw, draw_columns, pair_credits
from processes import always_shard, run_ranks
from torch.distributed.checkpoint.format_utils import dcp_to_torch_save
from torch.distributed.checkpoint.state_dict import get_model_state_dict, set_model_state_dict
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

from roc_metric import BinaryAUROC, MulticlassAUROC, Unpadded, confusion_counts, multiclass_auroc

SCORES, LABELS = draw(301, "probabilities")
ALL = torch.arange(301)


def holding(rows, thresholds=None):
    metric = BinaryAUROC(thresholds=thresholds)
    metric.persistent(True)
    metric.update(SCORES[rows], LABELS[rows])
    return metric


def assert_counts(metric, *rows, thresholds=None):
    rows = torch.cat(rows)
    assert_same(metric.confusion_counts(), confusion_counts(SCORES[rows], LABELS[rows], thresholds))


def total(metric):
    counts = metric.confusion_counts()
    return int(counts.tp[-1] + counts.fp[-1])


def _copies(rank, world):
    own_order = torch.randperm(301, generator=torch.Generator().manual_seed(rank))
    for thresholds in (None, 50):
        for rows in (ALL, own_order, ALL[rank // 2 :: 2], own_order[own_order % 2 == rank % 2]):
            metric = holding(rows, thresholds)
            assert_counts(metric, ALL, thresholds=thresholds)
            with metric.sync_context():
                assert_counts(metric, ALL, thresholds=thresholds)
    std_error = holding(ALL[rank % 2 :: 2]).confidence_interval().std_error
    close(std_error, delong_std_error(pair_credits(SCORES, LABELS)))
    assert_counts(holding(ALL[: 100 + (rank == 3)]), ALL[:100], ALL[:101])

    logits, classes = draw_columns("multiclass", 90, 3)
    metric, rows = MulticlassAUROC(3), slice(0, 60) if rank else slice(60, 90)
    metric.update(logits[rows], classes[rows])
    assert_same(metric.compute(), multiclass_auroc(logits, classes, 3))

    # Scores as plain as these can be equal by chance. Only a sampler shows which are copies.
    data = TensorDataset(torch.zeros(41), torch.arange(41) % 4 < 2)
    metric = BinaryAUROC()
    metric.update(*data.tensors)
    assert total(metric) == 41 * world
    metric.reset()
    sampler = DistributedSampler(data, 2, rank // 2, shuffle=False)
    for batch in Unpadded(DataLoader(data, 4, sampler=sampler), metric):
        metric.update(*batch)
    assert total(metric) == 41


def test_ranks_that_are_copies_count_once_and_others_never_do():
    run_ranks(_copies, 4)


def _copies_in_other_forms(rank, world, on_accelerator):
    always_shard()
    if rank:  # Only this rank folds its state.
        use_tiny_blocks()
    device = strict_device.serve_only_this_device() if on_accelerator else "cpu"
    scores, labels = SCORES.round(decimals=1).repeat(4), LABELS.repeat(4)
    metric = BinaryAUROC()
    for batch in zip(scores.split(200 + rank), labels.split(200 + rank), strict=True):
        metric.update(*(column.to(device) for column in batch))
    assert total(metric) == len(scores)
    assert any(map(len, metric.weights)) == bool(rank)


@pytest.mark.parametrize("on_accelerator", [False, pytest.param(True, marks=needs_strict)])
def test_a_copy_may_be_batched_and_stored_differently(on_accelerator):
    run_ranks(_copies_in_other_forms, 2, on_accelerator)


def saved(metric):
    metric.persistent(True)
    torch.save(metric.state_dict(), file := io.BytesIO())
    return file.getvalue()


def _checkpoints(rank, world, thresholds):
    always_shard()

    def restored(data):
        metric = BinaryAUROC(thresholds=thresholds)
        metric.load_state_dict(torch.load(io.BytesIO(data), weights_only=True))
        return metric

    def from_first_rank(metric):
        dist.broadcast_object_list(files := [saved(metric)])
        return restored(files[0])

    def check(metric, *rows):
        assert_counts(metric, *rows, thresholds=thresholds)

    # Rank 0 saves, all load and go on, and then each saves and loads its own.
    metric, own = from_first_rank(holding(ALL[:100], thresholds)), ALL[rank::world]
    check(metric, ALL[:100])
    metric.update(SCORES[own], LABELS[own])
    for holder in (metric, metric.clone(), restored(saved(metric))):
        check(holder, ALL[:100], ALL)
    with metric.sync_context():
        check(restored(saved(metric)), ALL[:100], ALL)

    # A run is resumed twice, and goes on with the same samples each time.
    for again in (lambda m: restored(saved(m)), from_first_rank):
        metric, first = holding(own, thresholds), ALL[::world] if again is from_first_rank else ALL
        for _ in range(2):
            metric = again(metric)
            metric.update(SCORES[own], LABELS[own])
        check(metric, first, first, ALL)

    check(restored(saved(holding(ALL[:2], thresholds))), *[ALL[:2]] * world)  # equal shards


@pytest.mark.parametrize("thresholds", [None, 50])
def test_a_shard_is_known_by_who_saved_it_and_when(thresholds):
    run_ranks(_checkpoints, 3, thresholds)


def model_of(rows):
    return torch.nn.ModuleDict({"net": torch.nn.Linear(1, 1), "auroc": holding(rows)})


def save(model, folder):
    writer = dcp.FileSystemWriter(
        folder, per_thread_copy_ahead=0
    )  # The strict device has no streams.
    dcp.save(get_model_state_dict(model), storage_writer=writer)


def loaded(folder, **options):
    model = model_of(ALL[:0])
    dcp.load(state := get_model_state_dict(model), checkpoint_id=folder, **options)
    set_model_state_dict(model, state)
    return model["auroc"]


def _save_with_dcp(rank, world, folder):
    model = model_of(ALL[rank::world])
    save(model, folder / "shards")
    with model["auroc"].sync_context():
        save(model, folder / "synced")
    for name in ("shards", "synced"):
        assert_counts(loaded(folder / name), ALL)


def _load_on_other_ranks(rank, world, folder):
    def partial():
        return dcp.DefaultLoadPlanner(allow_partial_load=True)

    if world > 1:
        with pytest.raises(dcp.CheckpointException, match=f"rank . of {world}"):
            loaded(folder / "shards")
    with pytest.raises(ValueError, match=r"2 ranks each saved a shard.*dcp_to_torch_save"):
        loaded(folder / "shards", planner=partial())
    model = model_of(ALL[:0])
    model.load_state_dict(torch.load(folder / "joined.pt"))
    assert_counts(model["auroc"], ALL)
    assert_counts(loaded(folder / "synced", planner=partial()), ALL)


def test_torchs_distributed_checkpoint_keeps_every_ranks_samples(tmp_path):
    run_ranks(_save_with_dcp, 2, tmp_path)
    dcp_to_torch_save(tmp_path / "shards", tmp_path / "joined.pt")
    for world in (1, 3):
        run_ranks(_load_on_other_ranks, world, tmp_path)


def test_merging_metrics_that_loaded_one_checkpoint_counts_it_once():
    state, (first, second) = holding(ALL[:100]).state_dict(), (BinaryAUROC(), BinaryAUROC())
    for metric, rows in ((first, ALL[100:200]), (second, ALL[200:])):
        metric.load_state_dict(state)
        metric.update(SCORES[rows], LABELS[rows])
    first.merge_state(second)
    assert_counts(first, ALL)
