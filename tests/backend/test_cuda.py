"""What only a GPU can show. Run with `pytest -m cuda`, which adds each test's CUDA case."""

import pytest
import torch
from conftest import needs_cuda
from oracles import assert_result, assert_same, draw, draw_weights, state_tensors
from processes import always_shard, run_ranks
from torch.utils._pytree import tree_leaves

from roc_metric import (
    BinaryAUROC,
    BinaryROC,
    auroc_interval,
    binary_auroc,
    binary_average_precision,
    binary_roc,
)
from roc_metric._backend.arrays import DEVICE_BLOCK

pytestmark = needs_cuda


@pytest.mark.parametrize("thresholds", [None, 50])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
def test_deterministic_mode_gives_the_hosts_results(dtype, thresholds):
    batch = draw(300_000, "probabilities", dtype)
    weights = draw_weights(300_000)
    on_gpu = [tensor.cuda() for tensor in batch]
    torch.use_deterministic_algorithms(True)
    try:
        curve = binary_roc(*on_gpu, thresholds)
        interval = auroc_interval(*on_gpu)
        weighted = binary_auroc(*on_gpu, None, thresholds, sample_weight=weights)
    finally:
        torch.use_deterministic_algorithms(False)
    assert_same([column.cpu() for column in curve], [*binary_roc(*batch, thresholds)])
    assert_same([value.cpu() for value in interval], [*auroc_interval(*batch)])
    expected = binary_auroc(*batch, None, thresholds, sample_weight=weights)
    torch.testing.assert_close(weighted.cpu(), expected, rtol=0, atol=1e-10)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
def test_more_than_a_block_gives_the_hosts_results_to_the_bit(dtype):
    scores, labels = draw(DEVICE_BLOCK + 1001, dtype=dtype)
    labels[::7] = -1
    for function in (binary_auroc, binary_average_precision, binary_roc, auroc_interval):
        on_gpu = function(scores.cuda(), labels.cuda(), ignore_index=-1)
        on_host = function(scores, labels, ignore_index=-1)
        assert_same([tensor.cpu() for tensor in tree_leaves(on_gpu)], tree_leaves(on_host))


@pytest.mark.filterwarnings("ignore:Synchronization debug mode")
@pytest.mark.parametrize("options", [{}, {"thresholds": 50}, {"ignore_index": 9, "pos_label": 1}])
def test_update_never_waits_for_the_device(options):
    batch = (*draw(1000, "probabilities", device="cuda"), draw_weights(1000, device="cuda"))
    metric = BinaryAUROC(**options)
    torch.cuda.set_sync_debug_mode("error")
    try:
        for i in range(100):
            metric.update(*batch[: 2 + i % 2])
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert 0.5 < metric.compute() < 1


def _nccl(rank, world, compute_on_cpu):
    always_shard()
    scores, labels = draw(10_000, "heavy tie")
    for cls in (BinaryAUROC, BinaryROC):
        metric = cls(compute_on_cpu=compute_on_cpu).cuda()
        metric.update(scores[rank::world].cuda(), labels[rank::world].cuda())
        assert all(tensor.is_cpu == compute_on_cpu for tensor in state_tensors(metric))
        assert_result(metric.compute(), scores, labels)


@pytest.mark.parametrize("compute_on_cpu", [False, True])
@pytest.mark.parametrize("world", [1, 2])
def test_nccl(world, compute_on_cpu):
    if torch.cuda.device_count() < world:
        pytest.skip(f"needs {world} GPUs")
    run_ranks(_nccl, world, compute_on_cpu, backend="nccl")
