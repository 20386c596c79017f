import math
import subprocess
import sys

import numpy as np
import pytest
import torch
from oracles import assert_result, assert_same, close, draw, draw_weights, sklearn_auc

from roc_metric import BinaryAUROC, BinaryROC, binary_auroc, binary_roc, confusion_counts

SCORES, LABELS = draw(24)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


FORMS = {
    "maps": lambda s, y: (s.view(2, 3, 4), y.view(2, 3, 4)),
    "column beside flat": lambda s, y: (s[:, None], y),
    "flat beside column": lambda s, y: (s, y[:, None]),
    "channel dimension": lambda s, y: (s.view(2, 1, 3, 4), y.view(2, 3, 4)),
    "transposed": lambda s, y: (s.view(4, 6).T, y.view(4, 6).T.contiguous()),
    "strided": lambda s, y: (torch.stack([-s, s], 1)[:, 1], torch.stack([y, y], 1)[:, 0]),
    "requires grad": lambda s, y: (s.clone().requires_grad_() * 1, y.float().requires_grad_()),
    "bool labels": lambda s, y: (s, y.bool()),
    "uint8 labels": lambda s, y: (s, y.byte()),
    "bfloat16 labels": lambda s, y: (s, y.bfloat16()),
    "lists": lambda s, y: (s.tolist(), y.tolist()),
    "tuples of tensors": lambda s, y: (tuple(s.clone().requires_grad_()), tuple(y)),
    "tensor beside list": lambda s, y: (s, y.tolist()),
    "read-only arrays": lambda s, y: (read_only(s.cpu().numpy()), read_only(y.cpu().numpy())),
    "reversed arrays": lambda s, y: (s.cpu().numpy()[::-1], y.cpu().numpy()[::-1]),
    "big-endian arrays": lambda s, y: (
        s.cpu().numpy().astype(">f4"),
        y.cpu().numpy().astype(">u2"),
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_result(form, device):
    args = FORMS[form](SCORES.to(device), LABELS.to(device))
    metric = BinaryROC()
    metric.update(*args)
    for result in (binary_auroc(*args), metric.compute()):
        assert_result(result, SCORES, LABELS)
    assert not metric.compute().thresholds.requires_grad


def test_single_samples_of_any_stride():
    metric = BinaryAUROC()
    for i in range(24):
        scores = torch.stack([SCORES, SCORES], 1)[i : i + 1, 0] if i % 5 else SCORES[i]
        metric.update(scores, LABELS[i].item(), torch.ones(()).expand(1))
    assert_result(metric.compute(), SCORES, LABELS)


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.int16, torch.int64])
def test_integer_scores_are_read_as_float64(dtype, device):
    scores = (SCORES + 1).clamp(min=0).to(device, dtype)
    curve = binary_roc(scores, LABELS)
    assert_result(curve, scores, LABELS)
    assert curve.thresholds.dtype == _widest(device)


def _widest(device):
    return torch.float32 if device.type == "mps" else torch.float64


def test_lists_keep_float64_precision():
    assert binary_auroc([0.1, 0.1 + 1e-12], [0, 1]) == 1
    assert binary_auroc([2**60, 2**61], [0, 1]) == 1


def test_pos_label_makes_every_other_label_negative(device):
    classes = torch.arange(24, device=device) % 4 - 1
    kept = (classes != -1).cpu()
    expected = sklearn_auc(SCORES[kept], classes.cpu()[kept] == 2)
    for target in (classes, classes.float()):
        close(binary_auroc(SCORES.to(device), target, ignore_index=-1, pos_label=2), expected)
    close(binary_auroc(SCORES, LABELS.bool(), pos_label=0), sklearn_auc(SCORES, 1 - LABELS))


@pytest.mark.parametrize("thresholds", [None, 5])
def test_whatever_sits_under_an_ignored_label_or_zero_weight_is_ignored(thresholds, device):
    scores = torch.tensor([0.1, math.nan, 0.9, -7, 0.6, math.nan, 0.4], device=device)
    labels = torch.tensor([0, 255, 1, 255, 0, 9, 1], device=device)
    weights = torch.tensor([1, math.nan, 1, -1, 1, 0, 1], device=device)
    metric = BinaryAUROC(thresholds=thresholds, ignore_index=255)
    assert metric(scores, labels, weights) == 0.75
    assert binary_auroc(scores, labels, None, thresholds, 255, sample_weight=weights) == 0.75


def test_a_uint8_255_is_not_the_ignore_index_minus_one(device):
    with pytest.raises(ValueError, match="got 255"):
        binary_auroc(torch.ones(3, device=device), np.uint8([0, 1, 255]), ignore_index=-1)


@pytest.mark.parametrize("shape", [(2, 3, 4), (2, 1, 3, 4), (2,), (2, 1, 1)])
def test_weights_per_sample_or_per_leading_row(shape, device):
    weights = draw_weights(math.prod(shape), device=device)
    area = binary_auroc(
        SCORES.view(2, 3, 4).to(device), LABELS.view(2, 3, 4), sample_weight=weights.view(shape)
    )
    close(area, sklearn_auc(SCORES, LABELS, weights.repeat_interleave(24 // len(weights))), 1e-10)


BAD_VALUES = {
    "NaN scores": (([math.nan] * 4, [0, 1, 0, 1]), {}, "must not hold NaN"),
    "label 255": (([0.1, 0.2], [0, 255]), {}, "labels 0 and 1.*ignore_index"),
    "label 256": (([0.1, 0.2], [1, 256]), {}, "labels 0 and 1"),
    "label -1": (([0.1, 0.2], [-1, 1]), {}, "labels 0 and 1.*ignore_index.*pos_label"),
    "label 0.5": (([0.1, 0.2], [0.5, 1]), {}, "labels 0 and 1"),
    "NaN label": (([0.1, 0.2], [math.nan, 1]), {"pos_label": 1}, "whole numbers"),
    "rounded score": (([2**53 + 1, 0], [0, 1]), {}, "would round"),
    "largest int64": (([2**63 - 1, 0], [0, 1]), {}, "would round"),
    "logits on a grid": (([-2.0, 0.5], [0, 1]), {"thresholds": 9}, "sigmoid.*list the thresholds"),
    "negative weight": (([0.1, 0.2], [0, 1], [1, -1]), {}, "finite and >= 0"),
    "infinite weight": (([0.1, 0.2], [0, 1], [1, math.inf]), {}, "finite and >= 0"),
    "NaN weight": (([0.1, 0.2], [0, 1], [math.nan, 1]), {"thresholds": 9}, "finite and >= 0"),
}


@pytest.mark.parametrize("call", ["update", "forward"])
@pytest.mark.parametrize("case", BAD_VALUES)
def test_a_bad_value_is_raised_and_loses_nothing(case, call, device):
    args, options, message = BAD_VALUES[case]
    metric = BinaryAUROC(**options).to(device)
    metric.update([0.1, 0.9, 0.5, 0.7], [0, 1, 1, 0])

    def add_and_compute():
        getattr(metric, call)(*args)
        metric.compute()

    with pytest.raises(ValueError, match=message):
        add_and_compute()
    assert metric.compute() == 0.75
    with pytest.raises(ValueError, match=message):
        binary_roc(*args[:2], sample_weight=args[2] if args[2:] else None, **options)


def test_the_host_raises_at_once_and_shows_the_value():
    metric = BinaryROC()
    with pytest.raises(ValueError, match="but got 7"):
        metric.update([0.1, 0.2], [0, 7])
    assert metric.update_count == 0


def test_an_accelerator_keeps_the_error_for_compute(accelerator):
    metric = BinaryAUROC().to(accelerator)
    metric.update([0.1, 0.2], [0, 7])
    assert metric([0.1, math.nan], [0, 1]).isnan()
    metric.update([0.1, 0.2], [0, 1])
    with pytest.raises(ValueError, match=r"NaN.*left out"):
        metric.compute()


@pytest.mark.usefixtures("tiny_blocks")
def test_the_error_outlives_a_batch_that_folds_to_nothing(accelerator):
    metric, merged = BinaryAUROC().to(accelerator), BinaryAUROC()
    metric([0.5] * 500, [7] * 500)
    merged.merge_state(metric)
    for holder in (metric, merged):
        with pytest.raises(ValueError, match="labels 0 and 1"):
            holder.compute()


@pytest.mark.usefixtures("tiny_blocks")
@pytest.mark.parametrize("position", [0, 100, 199])
def test_a_bad_value_is_found_in_any_block(position):
    scores, labels = draw(200)
    scores[position] = math.nan
    with pytest.raises(ValueError, match="NaN"):
        binary_auroc(scores, labels)


@pytest.mark.parametrize("thresholds", [None, 5])
def test_validate_args_false_skips_the_value_checks(thresholds, device):
    metric = BinaryAUROC(thresholds=thresholds, validate_args=False).to(device)
    metric.update([0.1, 1.5, math.nan], [7, 1, 0])
    assert 0 <= metric.compute() <= 1


@pytest.mark.parametrize(
    ("args", "error", "message"),
    [
        (([0.1, 0.2], [0, 1, 0, 1]), ValueError, r"shape \(2,\) but target has shape \(4,\)"),
        ((torch.ones(3, 2), [0, 1, 0]), ValueError, "positive column"),
        ((torch.ones(3, 2), torch.ones(2, 3)), ValueError, "same layout"),
        (([0.1, 0.2], [0, 1], [1, 1, 1]), ValueError, "one per leading row"),
        (([[0.1], [0.2, 0.3]], [0, 1]), ValueError, "equally shaped"),
        (([0.1, 0.2], ["no", "yes"]), TypeError, "target must hold real numbers"),
        ((None, [0, 1]), TypeError, "preds must hold real numbers"),
        ((torch.ones(2, dtype=torch.complex64), [0, 1]), TypeError, "real numbers"),
        ((np.ma.array([0.1, 0.2], mask=[0, 1]), [0, 1]), TypeError, "mask would be lost"),
    ],
)
def test_bad_shapes_and_types(args, error, message):
    with pytest.raises(error, match=message):
        BinaryROC(validate_args=False).update(*args)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        *[({"max_fpr": value}, ValueError) for value in (0, 1.5, math.nan)],
        *[({"thresholds": value}, ValueError) for value in (1, [], [[0.5]], [math.nan], 10**12)],
        ({"max_fpr": "0.1"}, TypeError),
        ({"thresholds": "ten"}, TypeError),
        ({"ignore_index": 0.5}, TypeError),
        ({"pos_label": 1.5}, TypeError),
        ({"validate_args": "no"}, TypeError),
        ({"pos_label": 2, "ignore_index": 2}, ValueError),
        ({"on_undefined": "zero"}, ValueError),
    ],
)
def test_bad_options_are_named(options, error):
    with pytest.raises(error, match=next(iter(options))):
        BinaryAUROC(**options)
    with pytest.raises(error, match=next(iter(options))):
        binary_auroc(SCORES, LABELS, **options)


@pytest.mark.parametrize("thresholds", [None, 3])
@pytest.mark.parametrize(
    ("labels", "missing"), [([0, 0], "positive"), ([1, 1], "negative"), ([], "positive")]
)
def test_one_class_is_undefined(labels, missing, thresholds, device):
    scores = torch.tensor([0.2, 0.7][: len(labels)], device=device)
    message = f"^No {missing} samples in targets"
    for function in (binary_roc, binary_auroc, confusion_counts):
        with pytest.raises(ValueError, match=message):
            function(scores, labels, thresholds=thresholds)
    with pytest.warns(UserWarning, match=message):
        assert binary_auroc(scores, labels, 0.5, thresholds, on_undefined="nan").isnan()

    metric, strict = BinaryROC(thresholds), BinaryROC(thresholds, on_undefined="raise")
    assert_same(metric(scores, labels), strict(scores, labels))
    with pytest.warns(UserWarning, match=message):
        fpr, tpr, _ = metric.compute()
    assert fpr.isnan().all() if 0 not in labels else fpr[-1] == 1
    assert tpr.isnan().all() if 1 not in labels else tpr[-1] == 1
    with pytest.raises(ValueError, match=message):
        strict.compute()


def test_the_functions_import_no_framework():
    code = (
        "import sys, roc_metric; roc_metric.binary_roc([0, 1], [0, 1]).youden();"
        "print([m for m in ('matplotlib', 'torchmetrics', 'lightning') if m in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
