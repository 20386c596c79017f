import math

import numpy as np
import pytest
import torch
from oracles import (
    FLOATS,
    KINDS,
    assert_pr_curve,
    assert_same,
    close,
    draw,
    draw_weights,
    sklearn_value,
)

from roc_metric import (
    BinaryAveragePrecision,
    binary_average_precision,
    binary_precision_recall_curve,
)
from roc_metric._backend import arrays


@pytest.mark.usefixtures("tiny_blocks")
@pytest.mark.parametrize("kind", KINDS)
def test_matches_sklearn_around_every_block_cut(kind, device, set_threads):
    for i, size in enumerate([2, 15, 16, 17, 63, 64, 65, 257]):
        set_threads(1 + i % 3)
        scores, labels = draw(size, kind, FLOATS[(i + len(kind)) % 4], device=device)
        for weights, tolerance in ((None, 1e-12), (draw_weights(size, device=device), 1e-10)):
            curve = binary_precision_recall_curve(scores, labels, sample_weight=weights)
            assert_pr_curve(curve, scores, labels, weights)
            value = binary_average_precision(scores, labels, sample_weight=weights)
            close(value, sklearn_value("average_precision", scores, labels, weights), tolerance)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_matches_sklearn_over_several_real_blocks(dtype):
    scores, labels = draw(4 * arrays.HOST_BLOCK + 1, dtype=dtype)
    close(
        binary_average_precision(scores, labels), sklearn_value("average_precision", scores, labels)
    )
    assert_pr_curve(binary_precision_recall_curve(scores, labels), scores, labels)


@pytest.mark.parametrize("kind", ["logits", "tied", "heavy tie"])
def test_blocks_folding_and_the_device_change_no_bit(kind, device, request):
    scores, labels = draw(1500, kind)
    expected = binary_average_precision(scores, labels)
    request.getfixturevalue("tiny_blocks")
    metric = BinaryAveragePrecision()
    for batch in zip(scores.flip(0).split(170), labels.flip(0).split(170), strict=True):
        metric.update(batch[0].to(device), batch[1])
    assert_same(metric.compute().cpu().double(), expected)


def test_large_logits_are_not_squashed():
    assert binary_average_precision([20.0, 21.0, 22.0, 23.0], [0, 0, 1, 1]) == 1


@pytest.mark.parametrize("thresholds", [None, 5])
def test_it_is_undefined_without_positives_and_1_without_negatives(thresholds, device):
    scores = torch.tensor([0.2, 0.7], device=device)
    assert binary_average_precision(scores, [1, 1], thresholds) == 1
    for function in (binary_average_precision, binary_precision_recall_curve):
        for rows in (2, 0):
            with pytest.raises(ValueError, match=r"No positive samples.*average precision"):
                function(scores[:rows], [0] * rows, thresholds)
    with pytest.warns(UserWarning, match="No positive samples"):
        assert binary_average_precision(scores, [0, 0], thresholds, on_undefined="nan").isnan()
    with pytest.warns(UserWarning, match="No positive samples"):
        curve = binary_precision_recall_curve(scores[:0], [], thresholds, on_undefined="nan")
    assert curve.recall.isnan().all()
    assert curve.precision[-1] == 1


def test_binned_points_are_those_of_each_threshold(device):
    scores, labels = draw(300, "probabilities", device=device)
    grid = [0.2, 0.5, 0.9, 1.0]
    precision, recall, thresholds = binary_precision_recall_curve(scores, labels, grid)
    close(thresholds, grid, 1e-7)
    said = scores.cpu().numpy() >= np.float32([*grid, math.inf])[:, None]
    hits = said @ labels.cpu().numpy()
    close(recall, hits / labels.sum().item())
    close(precision, np.where(said.any(1), hits / said.sum(1).clip(1), 1))
    binned = said.sum(0)
    close(binary_average_precision(scores, labels, grid), sklearn_value("ap", binned, labels))
