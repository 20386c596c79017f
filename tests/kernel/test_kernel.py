import math
import platform
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
import torch
from oracles import (
    FLOATS,
    HANLEY_LABELS,
    HANLEY_SCORES,
    KINDS,
    as_numpy,
    assert_curve,
    assert_same,
    close,
    draw,
    draw_weights,
    pair_credits,
    sklearn_auc,
)

from roc_metric import binary_auroc, binary_average_precision, binary_roc, confusion_counts
from roc_metric._backend import arrays as _arrays
from roc_metric._backend.sums import exact_dot
from roc_metric._kernel import ordering, pack
from roc_metric._kernel import sort as _sort

FEW_ROWS = _arrays.HOST_BLOCK // ordering.FEW_PER_BLOCK


def test_worked_example(device):
    scores = torch.tensor([0.8, 0.7, 0.5, 0.5, 0.5, 0.5, 0.3], device=device)
    labels = torch.tensor([1, 1, 0, 0, 1, 1, 0], device=device)
    fpr, tpr, thresholds = binary_roc(scores, labels)
    close(fpr, [0, 0, 0, 2 / 3, 1])
    close(tpr, [0, 0.25, 0.5, 1, 1])
    close(thresholds, [1.8, 0.8, 0.7, 0.5, 0.3], 1e-7)
    close(binary_auroc(scores, labels), 5 / 6)
    assert fpr.device == thresholds.device == binary_auroc(scores, labels).device == device


def test_hanley_and_mcneil():
    assert binary_auroc(HANLEY_SCORES, HANLEY_LABELS).item() == pytest.approx(
        0.8931710615280595, abs=1e-15
    )


@pytest.mark.usefixtures("tiny_blocks")
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("kind", KINDS)
def test_matches_sklearn_around_every_block_and_thread_cut(kind, dtype, device, set_threads):
    for i, size in enumerate([2, 15, 16, 17, 33, 63, 64, 65, 96, 255, 256, 401]):
        set_threads(1 + i % 5)
        scores, labels = draw(size, kind, dtype, device=device)
        for weights, tolerance in ((None, 1e-12), (draw_weights(size, device=device), 1e-10)):
            curve = binary_roc(scores, labels, sample_weight=weights)
            assert_curve(curve, scores, labels, weights)
            assert curve.thresholds.dtype == dtype
            assert curve.fpr[-1] == curve.tpr[-1] == 1
            max_fpr = [None, 0.3, None, 0.01, 1][(i + len(kind)) % 5]
            area = binary_auroc(scores, labels, max_fpr, sample_weight=weights)
            close(area, sklearn_auc(scores, labels, weights, max_fpr), tolerance)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("kind", KINDS)
def test_matches_sklearn_on_both_sides_of_the_cut_for_few_samples(kind, dtype):
    for size in (2, 37, FEW_ROWS, FEW_ROWS + 1):
        scores, labels = draw(size, kind, dtype)
        for weights, tolerance in ((None, 1e-12), (draw_weights(size), 1e-10)):
            assert_curve(binary_roc(scores, labels, sample_weight=weights), scores, labels, weights)
            area = binary_auroc(scores, labels, sample_weight=weights)
            close(area, sklearn_auc(scores, labels, weights), tolerance)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("kind", KINDS)
def test_ignored_rows_change_no_bit_even_where_they_change_the_sort(kind, dtype):
    scores, labels = draw(300, kind, dtype)
    for ignored in (5, FEW_ROWS):
        padded = (
            torch.cat([scores.new_full((ignored,), math.nan), scores]),
            torch.cat([labels.new_full((ignored,), 7), labels]),
        )
        assert_same(binary_auroc(*padded, ignore_index=7), binary_auroc(scores, labels))
        assert_same(binary_roc(*padded, ignore_index=7), binary_roc(scores, labels))


@pytest.mark.parametrize(
    ("blocks", "extra", "kind", "dtype"),
    [
        (1, 0, "logits", torch.float32),
        (1, 1, "probabilities", torch.float32),
        (2, -1, "logits", torch.bfloat16),
        (2, 0, "logits", torch.float16),
        (4, -1, "heavy tie", torch.float32),
        (4, 0, "probabilities", torch.float32),
        (4, 1, "logits", torch.float64),
    ],
)
def test_matches_sklearn_at_the_real_block_size(blocks, extra, kind, dtype):
    size = blocks * _arrays.HOST_BLOCK + extra
    scores, labels = draw(size, kind, dtype)
    weights = draw_weights(size)
    assert_curve(binary_roc(scores, labels), scores, labels)
    close(binary_auroc(scores, labels), sklearn_auc(scores, labels))
    area = binary_auroc(scores, labels, sample_weight=weights)
    close(area, sklearn_auc(scores, labels, weights), 1e-10)


@pytest.mark.parametrize("max_fpr", [None, 0.137])
@pytest.mark.parametrize("kind", ["logits", "tied", "heavy tie"])
def test_order_blocks_and_threads_change_no_bit(kind, max_fpr, monkeypatch, set_threads):
    scores, labels = draw(3001, kind)
    area, curve = binary_auroc(scores, labels, max_fpr), binary_roc(scores, labels)
    for block, threads in [(7, 1), (50, 3), (333, 2), (64, 8)]:
        monkeypatch.setattr(_arrays, "HOST_BLOCK", block)
        set_threads(threads)
        order = torch.randperm(3001, generator=torch.Generator().manual_seed(block))
        assert_same(binary_auroc(scores[order], labels[order], max_fpr), area)
        assert_same(binary_roc(scores[order], labels[order]), curve)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("copies", [5, FEW_ROWS // 12 + 1])
def test_extreme_scores_rank_like_any_other(copies, dtype, device):
    _, labels = draw(12 * copies, dtype=dtype, device=device)
    info = torch.finfo(dtype)
    values = [math.inf, info.max, 1, info.tiny, info.tiny / 4, 0.0]
    scores = torch.tensor((values + [-v for v in values]) * copies, dtype=dtype, device=device)
    close(binary_auroc(scores, labels), pair_credits(scores, labels).mean())
    thresholds = binary_roc(scores, labels).thresholds
    assert thresholds.tolist() == [math.inf, *sorted(set(scores.tolist()), reverse=True)]
    assert not thresholds[thresholds == 0].signbit().any()


@pytest.mark.parametrize(
    ("top", "dtype", "first"),
    [
        (512, torch.bfloat16, 516),
        (2.0**24, torch.float32, 2.0**24 + 2),
        (65504, torch.float16, math.inf),
        (-3, torch.float32, -2),
        (-math.inf, torch.float32, torch.finfo(torch.float32).min),
    ],
)
def test_first_threshold_is_above_every_score(top, dtype, first):
    assert binary_roc(torch.tensor([top, top], dtype=dtype), [0, 1]).thresholds[0].item() == first


def test_large_logits_are_not_squashed():
    assert binary_auroc([20.0, 21.0, 22.0, 23.0], [0, 0, 1, 1]) == 1


def test_counts_stay_exact_past_two_to_the_24():
    scores, labels = torch.ones(2**24 + 2), torch.ones(2**24 + 2, dtype=torch.bool)
    scores[0], labels[0] = 0, False
    assert binary_auroc(scores, labels) == 1
    assert confusion_counts(scores, labels).tp.tolist() == [0, 2**24 + 1, 2**24 + 1]


@pytest.mark.parametrize("bits", [10, 33, 45, 60])
@pytest.mark.parametrize("as_array", [np.array, torch.tensor])
def test_exact_dot_never_overflows(bits, as_array):
    a, b = np.random.default_rng(bits).integers(-(2**bits), 2**bits, (2, 500)).tolist()
    terms = [x * y for x, y in zip(a, b, strict=True)]
    assert exact_dot(as_array(a), as_array(b), bound=sum(map(abs, terms))) == sum(terms)


def test_area_is_the_correctly_rounded_fraction():
    for seed in range(20):
        scores, labels = draw(97, "tied", seed=seed)
        credits = pair_credits(scores, labels)
        assert binary_auroc(scores, labels).item() == float(Fraction(credits.sum()) / credits.size)


@pytest.mark.usefixtures("tiny_blocks")
@pytest.mark.parametrize("weighted", [False, True])
def test_confusion_counts_are_those_of_each_threshold(weighted, device):
    scores, labels = draw(150, "heavy tie", device=device)
    weights = draw_weights(150, device=device) if weighted else None
    counts = confusion_counts(scores, labels, sample_weight=weights)
    assert_same(counts.thresholds, binary_roc(scores, labels, sample_weight=weights).thresholds)
    assert counts.tp.is_floating_point() == weighted
    said = as_numpy(scores) >= as_numpy(counts.thresholds)[:, None]
    true, mass = as_numpy(labels) == 1, as_numpy(weights) if weighted else np.ones(150)
    cells = [said & true, said & ~true, ~said & ~true, ~said & true]
    for column, cell in zip(counts[1:], cells, strict=True):
        close(column / 150, cell @ mass / 150, 1e-7 if not weighted else 1e-12)
        assert weighted or column.tolist() == cell.sum(1).tolist()


@pytest.mark.usefixtures("tiny_blocks")
@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_the_scale_of_the_weights_does_not_matter(scale):
    scores, labels = draw(100)
    weights = draw_weights(100).double()
    for max_fpr in (None, 0.2):
        area = binary_auroc(scores, labels, max_fpr, sample_weight=weights * scale)
        close(area, sklearn_auc(scores, labels, weights, max_fpr), 1e-10)


@pytest.mark.parametrize("function", [binary_auroc, binary_roc])
def test_weights_whose_sum_overflows_are_refused(function):
    with pytest.raises(ValueError, match="Scale the weights down"):
        function([1.0, 2, 3], [0, 0, 1], sample_weight=[1.7e308] * 3)


@pytest.mark.parametrize("default", [torch.bfloat16, torch.float64])
def test_autocast_and_default_dtype_change_nothing(default, device):
    scores, labels = draw(500, "probabilities", torch.float16, device=device)
    weights = draw_weights(500, device=device)

    def results():
        curve = binary_roc(scores, labels)
        binned = binary_roc(scores, labels, 11, sample_weight=weights.round())
        return curve, binned, binary_auroc(scores, labels), curve.thin(20), curve.youden()

    expected = results()
    torch.set_default_dtype(default)
    try:
        with torch.autocast(device.type, torch.bfloat16):
            actual = results()
    finally:
        torch.set_default_dtype(torch.float32)
    assert_same(actual, expected)


@pytest.mark.usefixtures("tiny_blocks")
def test_more_than_one_device_sort_takes_is_refused(accelerator, monkeypatch):
    if accelerator.type == "mps":
        pytest.skip("MPS samples are counted on the host")
    monkeypatch.setattr(_sort, "MAX_DEVICE_SORT", 99)
    with pytest.raises(ValueError, match=r"at most 99 samples, but got 100.*compute_on_cpu"):
        binary_auroc(*draw(100, device=accelerator))


COUNT_FAULTS_OF_REPEATED_CALLS = """
import resource, torch
from roc_metric import binary_auroc
scores, labels = torch.rand(200_000), torch.rand(200_000) < 0.3
for _ in range(9):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    binary_auroc(scores, labels)
    print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="other allocators have other rules")
def test_a_fresh_process_reuses_the_memory_of_its_blocks():
    command = [sys.executable, "-c", COUNT_FAULTS_OF_REPEATED_CALLS]
    page_faults = list(map(int, subprocess.check_output(command, timeout=120).split()))
    assert np.median(page_faults) < 100  # A call touches about 1,800 pages.


@pytest.mark.usefixtures("tiny_blocks")
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("kind", ["tied", "logits"])
def test_threads_change_no_bit_of_a_weighted_result(kind, dtype, set_threads, monkeypatch):
    scores, labels = draw(900, kind, dtype)
    weights, results = draw_weights(900).double() / 3, []
    for threads in (1, 4):
        set_threads(threads)
        results.append(
            [
                function(scores, labels, thresholds=thresholds, sample_weight=weights)
                for function in (binary_roc, binary_auroc, binary_average_precision)
                for thresholds in (None, [-1.0, 0.0, 1.0])
            ]
        )
        # Threads may take the pieces in any order.
        monkeypatch.setattr(pack, "map_threads", lambda f, items, _: [*map(f, items[::-1])][::-1])
    assert_same(*results)


@pytest.mark.usefixtures("tiny_blocks")
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("kind", ["probabilities", "logits", "negative"])
def test_a_late_score_that_needs_another_codec(kind, dtype, device):
    edge = 64 if dtype == torch.float32 else 512
    bounds = torch.tensor([2.0**-edge, 2.0**edge], dtype=dtype)
    odd = torch.cat([bounds, *(bounds.nextafter(bounds * k) for k in (0, 2)), bounds[:1] * 0])
    for value in [*odd, *-odd]:
        scores, labels = draw(70, kind, dtype)
        scores[-2:] = value
        assert_curve(binary_roc(scores.to(device), labels), scores, labels)


@pytest.mark.parametrize("seed", range(5))
def test_weighted_scores_that_differ_only_in_their_last_bits_are_told_apart(seed):
    """Beside 1e300, the sort has no room for those bits, and must put the rows in order later."""
    random = np.random.default_rng(seed)
    size = _arrays.HOST_BLOCK // 16
    scores = torch.from_numpy(1 + random.integers(size << 12, size=size) * 2.0**-52)
    scores[:2] = torch.tensor([0, 1e300], dtype=torch.float64)
    labels, weights = draw(size, seed=seed)[1], draw_weights(size, seed) + 1
    assert_curve(binary_roc(scores, labels, sample_weight=weights), scores, labels, weights)
