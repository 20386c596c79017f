"""Inputs that come from other libraries, and ones that would give a misleading number."""

import io
import math
import subprocess
import sys
import warnings

import numpy as np
import pytest
import torch
from oracles import assert_result, assert_same, close, draw, sklearn_auc, state_tensors

from roc_metric import (
    BinaryAUROC,
    BinaryAveragePrecision,
    BinaryPrecisionRecallCurve,
    BinaryROC,
    binary_auroc,
    binary_roc,
)
from roc_metric._backend import arrays

SCORES, LABELS = draw(40)
NAMES = np.array(["benign", "malignant"])[LABELS]


@pytest.mark.parametrize(
    "form", [np.array, list, lambda n: n.astype(object), lambda n: n.astype("S")]
)
def test_string_labels_with_pos_label(form, device):
    metric = BinaryAUROC(pos_label="malignant")
    assert_result(metric(SCORES.to(device), form(NAMES)), SCORES, LABELS)
    with pytest.raises(TypeError, match="Set pos_label"):
        binary_auroc(SCORES, form(NAMES))
    with pytest.raises(TypeError, match="target holds numbers"):
        metric.update(SCORES, LABELS)


@pytest.mark.parametrize(
    ("missing", "ignore_index"), [("?", "?"), (None, math.nan), (math.nan, math.nan)]
)
def test_missing_string_labels(missing, ignore_index):
    names = NAMES.astype(object)
    names[30:] = missing
    area = binary_auroc(SCORES, names, ignore_index=ignore_index, pos_label="malignant")
    assert_result(area, SCORES[:30], LABELS[:30])
    if missing != "?":
        with pytest.raises(ValueError, match="To leave out missing labels"):
            binary_auroc(SCORES, names, pos_label="malignant")


def test_float_options_and_object_arrays(device):
    scores = SCORES.to(device)
    assert_result(binary_auroc(scores, LABELS.float(), pos_label=1.0), SCORES, LABELS)
    assert_result(binary_auroc(scores, LABELS.bool().numpy().astype(object)), SCORES, LABELS)
    labels = LABELS.float().index_fill(0, torch.arange(30, 40), math.nan)
    for pos_label in (None, 1):
        metric = BinaryAUROC(ignore_index=float("nan"), pos_label=pos_label)
        metric.update(scores, labels)
        assert_result(metric.compute(), SCORES[:30], LABELS[:30])


@pytest.mark.parametrize("cls", [BinaryROC, BinaryAveragePrecision, BinaryPrecisionRecallCurve])
def test_torchmetrics_normalization_argument(cls):
    expected = cls()(SCORES, LABELS)
    assert_same(cls(None, None, True, None)(SCORES, LABELS), expected)
    assert_same(cls(normalization=None)(SCORES, LABELS), expected)
    with pytest.raises(ValueError, match=r"normalization must be None.*sigmoid\(\) yourself"):
        cls(normalization="sigmoid")


@pytest.mark.parametrize("gap", [float("nan"), None])
@pytest.mark.parametrize("form", [list, lambda items: np.array(items, object)])
def test_a_gap_among_strings_is_never_taken_for_a_name(form, gap):
    scores, names = [0.4, 0.2, 0.9], form(["ill", "well", gap])
    with pytest.raises(ValueError, match="holds strings, but also"):
        binary_auroc(scores, names, pos_label="ill")
    with pytest.raises(ValueError, match="Give every sample a group"):
        BinaryAUROC().update(scores, [1, 0, 0], groups=names)
    metric = BinaryAUROC(pos_label="ill", ignore_index=float("nan"))
    metric.update(scores, names)
    metric.update(scores, form([gap] * 3))
    assert metric.compute() == 1


def test_ignored_rows_do_not_make_a_few_one_hot_ones_many(device):
    labels = torch.cat([torch.eye(2), torch.full((98, 2), -1)]).to(device)
    assert binary_auroc(labels, labels, ignore_index=-1) == 1


@pytest.mark.usefixtures("tiny_blocks")
def test_one_hot_rows_are_refused_after_their_weights_were_summed():
    metric, labels = BinaryAUROC(), torch.eye(2).repeat(200, 1)
    metric.update(labels, labels, torch.ones(400))
    with pytest.raises(ValueError, match="one-hot"):
        metric.compute()


def test_a_negated_view():
    negated = torch.complex(SCORES, -SCORES).conj().imag
    assert negated.is_neg()
    assert_result(binary_auroc(negated, LABELS), SCORES, LABELS)


def test_scikit_learns_order_is_named():
    with pytest.raises(ValueError, match=r"swapped.*scikit-learn"):
        binary_auroc(LABELS, SCORES.sigmoid())
    with pytest.raises(ValueError, match="labels 0 and 1") as caught:
        binary_auroc(SCORES, SCORES.sigmoid())
    assert "swapped" not in str(caught.value)


@pytest.mark.parametrize(
    "scores", [torch.tensor([0.0, torch.inf]), torch.tensor([0, 9], dtype=torch.uint16)]
)
def test_a_bad_label_is_named_whatever_the_scores_are(scores, device):
    with pytest.raises(ValueError, match="labels 0 and 1"):
        binary_auroc(scores.to(device), [0, 0.5])


class WithFileName(torch.Tensor):
    """Like MONAI's `MetaTensor`, it hands its metadata on to the result of every operation."""

    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        result = super().__torch_function__(func, types, args, kwargs)
        if isinstance(result, cls):
            result.file_name = "patient_1234.nii"
        return result


@pytest.mark.parametrize("size", [40, arrays.HOST_BLOCK + 1])
def test_a_tensor_subclass_stays_out_of_the_state(size):
    plain = *draw(size), torch.ones(size)
    metric = BinaryAUROC()
    metric.persistent(True)
    metric.update(
        *(t.as_subclass(WithFileName) for t in plain), groups=plain[1].as_subclass(WithFileName)
    )
    assert {type(t) for t in (*state_tensors(metric), metric.compute())} == {torch.Tensor}
    torch.save(metric.state_dict(), file := io.BytesIO())
    assert b"patient" not in file.getvalue()
    assert_result(metric.compute(), *plain)


@pytest.mark.filterwarnings("ignore:The PyTorch API of")
def test_nested_and_masked_tensors_get_a_remedy():
    for layout in (torch.strided, torch.jagged):
        nested = torch.nested.nested_tensor([SCORES[:3], SCORES[3:]], layout=layout)
        with pytest.raises(TypeError, match=r"nested tensor.*torch.cat\(preds.unbind"):
            binary_auroc(nested, LABELS)
    with pytest.raises(TypeError, match="mask would be lost"):
        binary_auroc(torch.masked.masked_tensor(SCORES, LABELS.bool()), LABELS)


def one_hot_batch(shape, axis, device="cpu"):
    scores, labels = (t.view(shape) for t in draw(math.prod(shape), "probabilities", device=device))
    return torch.stack([1 - scores, scores], axis), torch.stack([1 - labels, labels], axis)


@pytest.mark.parametrize("thresholds", [None, 5])
@pytest.mark.parametrize(("shape", "axis"), [((60,), 1), ((3, 4, 5), 1), ((3, 20), -1)])
def test_one_hot_targets_are_refused(shape, axis, thresholds, device):
    batch = one_hot_batch(shape, axis, device)
    with pytest.raises(ValueError, match=r"one-hot.*target\[:, 1\].*MulticlassAUROC"):
        binary_auroc(*batch, thresholds=thresholds)
    metric = BinaryROC(thresholds)
    for rows in zip(*(tensor.chunk(3) for tensor in batch), strict=True):
        metric.update(*rows)
    for holder in (metric, metric.clone()):
        with pytest.raises(ValueError, match="one-hot"):
            holder.compute()
    metric.update(batch[0][:1], torch.ones_like(batch[1][:1]))  # Two labels that are not exclusive.
    assert metric.compute().tpr[-1] == 1


def test_a_call_refuses_one_hot_targets_once_there_are_enough():
    metric, batch = BinaryAUROC(), one_hot_batch((20,), 1)
    assert_result(metric(*batch), *(tensor.ravel() for tensor in batch))
    with pytest.raises(ValueError, match="one-hot"):
        metric(*batch)


def test_pairs_whose_positive_is_always_first_are_not_one_hot_labels():
    scores, labels = draw(200)[0], torch.tensor([1, 0]).repeat(100)
    assert_result(binary_auroc(scores.view(100, 2), labels.view(100, 2)), scores, labels)


@pytest.mark.parametrize("grid", [torch.linspace(0, 1, 101), [0.25, 0.5, 0.75]])
def test_a_grid_of_probabilities_refuses_logits(grid):
    with pytest.raises(ValueError, match=r"grid on \[0, 1\].*sigmoid"):
        binary_auroc(SCORES, LABELS, thresholds=grid)
    close(binary_auroc(SCORES, LABELS, thresholds=[0.0]), sklearn_auc(SCORES >= 0, LABELS))
    assert len(binary_roc(SCORES, LABELS, [*grid, math.inf]).fpr) == len(grid) + 1


@pytest.mark.parametrize("cls", [BinaryAUROC, BinaryAveragePrecision])
def test_a_one_class_batch_value_warns_once_for_each_metric(cls, device):
    metric = cls().to(device)
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert all(metric([0.1, 0.2], [0, 0]).isnan() for _ in range(3))
    assert ["log the metric object" in str(warning.message) for warning in caught] == [True]
    metric.update([0.3], [1])
    assert metric.compute() == 1


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("copies", [1, 3000])
def test_flushing_denormals_changes_no_rank(copies, dtype):
    tiny = torch.finfo(dtype).tiny / 8
    scores = torch.tensor([-2 * tiny, -tiny, 0, tiny], dtype=dtype).repeat(copies)
    labels, metric = torch.tensor([0, 1, 0, 1]).repeat(copies), BinaryAUROC()
    torch.set_flush_denormal(True)
    try:
        for batch in zip(scores.chunk(2), labels.chunk(2), strict=True):
            metric.update(*batch)
        areas = binary_auroc(scores, labels), metric.compute()
    finally:
        torch.set_flush_denormal(False)
    assert areas == (0.75, 0.75)


def test_a_large_call_while_python_exits():
    code = (
        "import atexit, torch, roc_metric; torch.set_num_threads(2); y = torch.arange(2**20) % 2;"
        "atexit.register(lambda: print(roc_metric.binary_auroc(torch.rand(2**20) + y, y).item()))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True, timeout=120) == "1.0\n"
