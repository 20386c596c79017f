"""From a user's batch to `Samples`, with every check on its shapes and values."""

import math
from enum import Enum
from typing import NamedTuple

import torch
from torch import Tensor

from .._backend import arrays as _arrays
from .._backend.arrays import CPU, Array, is_float, move, namespace, to_array, to_tensor
from .._backend.conversion import Values, as_tensor
from .._inputs.samples import ABSENT, Samples, no_weights
from .._options import Options


class Fault(Enum):
    """An error in a batch's values. Checkpoints store flags in this order."""

    NAN_SCORE = (
        "preds must not hold NaN, but got {}. Check the model's output for an overflow, or give "
        "those samples the label ignore_index."
    )
    ROUNDED_SCORE = (
        "Integer preds are read as float64, but got {}, which that would round. Subtract an "
        "offset, or convert them yourself if rounding is acceptable."
    )
    OFF_GRID_SCORE = (
        "An int for thresholds is a grid on [0, 1], but preds holds {}. Pass probabilities, "
        "such as logits.sigmoid(), list the thresholds in the scores' units, or leave thresholds "
        "at None for the exact curve."
    )
    LABEL = (
        "target must hold only the labels 0 and 1, but got {}. Set pos_label to name the positive "
        "class, or ignore_index to leave a label out."
    )
    FRACTIONAL_LABEL = "target must hold whole numbers, but got {}. Turn soft labels into classes."
    WEIGHT = "sample_weight must be finite and >= 0, but got {}. Weight 0 leaves a sample out."

    def message(self, value: object = "an invalid value") -> str:
        return self.value.format(value)


class Batch(NamedTuple):
    """Tensors of one shape, on one device, whose values nobody has looked at yet."""

    preds: Tensor
    target: Tensor
    weights: Tensor | None

    @property
    def rows(self) -> int:
        return len(self.target) if self.target.ndim else 1

    def take(self, rows: slice | list[int]) -> "Batch":
        preds, target, weights = (t if t is None else t.reshape(self.rows, -1)[rows] for t in self)
        return Batch(preds, target, weights)  # type: ignore[arg-type]


def align(
    preds: Values, target: Values, sample_weight: Values | None, device: torch.device = CPU
) -> Batch:
    """Check types and shapes. Lists and arrays follow the tensors given, or go to `device`."""
    scores, labels = as_tensor("preds", preds), as_tensor("target", target)
    if isinstance(preds, Tensor):
        device = preds.device
    else:
        device = target.device if isinstance(target, Tensor) else device
        scores = move(scores, device)
    labels = move(labels, device)
    if scores.shape != labels.shape:
        if _squeezed(scores) != _squeezed(labels):
            raise ValueError(_shape_message(scores, labels))
        scores = scores.reshape(labels.shape)
    if sample_weight is None:
        return Batch(scores, labels, None)

    weights = move(as_tensor("sample_weight", sample_weight), device)
    if _squeezed(weights) == _squeezed(labels):
        return Batch(scores, labels, weights.reshape(labels.shape))
    if labels.ndim and _squeezed(weights) == [n for n in labels.shape[:1] if n != 1]:
        per_row = weights.reshape(len(labels), *[1] * (labels.ndim - 1))
        return Batch(scores, labels, per_row.expand(labels.shape))
    raise ValueError(
        f"sample_weight has shape {tuple(weights.shape)} but target has shape "
        f"{tuple(labels.shape)}. Pass one weight per sample, or one per leading row."
    )


def _squeezed(tensor: Tensor) -> list[int]:
    return [n for n in tensor.shape if n != 1]


def _shape_message(preds: Tensor, target: Tensor) -> str:
    shapes = f"preds has shape {tuple(preds.shape)} but target has shape {tuple(target.shape)}."
    if 2 in preds.shape[1:] and preds.numel() == 2 * target.numel():
        return (
            f"{shapes} For a two-class head, pass the positive class's score, such as the "
            "positive column probs[:, 1], or logits[:, 1] - logits[:, 0]."
        )
    return f"{shapes} Pass one score per label, in the same layout."


def read(batch: Batch, options: Options) -> Samples:
    """The batch's samples, which may share its memory. A bad value raises `ValueError`."""
    flat = _flatten(batch)
    device, rows = flat.scores.device, flat.scores.numel()
    size = _arrays.block_size(device)
    if rows <= size:
        return Samples(flat.scores, to_tensor(_checked_labels(flat, options)), flat.weights)

    labels = _arrays.empty(rows, torch.uint8, device)
    out = to_array(labels)

    def read_piece(start: int) -> None:
        piece = _Flat(*(column[start : start + size] for column in flat))
        out[start : start + size] = _checked_labels(piece, options)

    _arrays.map_threads(read_piece, range(0, rows, size), _arrays.thread_count(rows, device))
    return Samples(flat.scores, labels, flat.weights)


def read_without_waiting(batch: Batch, options: Options) -> tuple[Samples, Tensor | None]:
    """The batch's samples and a flag per `Fault`. A batch with a fault comes back all absent."""
    flat = _flatten(batch)
    labels, checks = _label(flat, options)
    if not checks:
        return Samples(flat.scores, labels, flat.weights), None
    found = {fault: wrong.any() for fault, _, wrong in checks}
    clear = labels.new_zeros((), dtype=torch.bool)
    flags = torch.stack([found.get(fault, clear) for fault in Fault])
    return Samples(flat.scores, labels.masked_fill(flags.any(), ABSENT), flat.weights), flags


class _Flat(NamedTuple):
    preds: Tensor
    scores: Tensor  # `preds` as floats
    target: Tensor
    weights: Tensor


def _flatten(batch: Batch) -> _Flat:
    preds, target, weights = batch
    if not (preds.ndim == target.ndim == 1 and preds.is_contiguous()):
        preds, target = preds.ravel(), target.ravel()
    scores = preds if preds.is_floating_point() else preds.to(_arrays.widest_float(preds.device))
    if weights is None:
        return _Flat(preds, scores, target, no_weights(preds.device))
    if weights.dtype != torch.float32:
        narrow = weights.element_size() <= 2
        weights = weights.to(torch.float32 if narrow else _arrays.widest_float(preds.device))
    return _Flat(preds, scores, target, weights.ravel())


def _checked_labels(flat: _Flat, options: Options) -> Array:
    labels, checks = _label(flat, options)
    count = namespace(labels).count_nonzero
    for fault, values, wrong in checks:
        if count(wrong):
            raise ValueError(fault.message(values[wrong][0].item()))
    return labels


def _label(flat: _Flat, options: Options) -> tuple[Array, list[tuple[Fault, Array, Array]]]:
    """The labels, and for each check its fault, the values it looks at and where they fail."""
    classes = to_array(flat.target)
    weights = to_array(flat.weights) if flat.weights.numel() else None
    positive = classes == 1 if options.pos_label is None else _equals(classes, options.pos_label)
    absent = None if options.ignore_index is None else _equals(classes, options.ignore_index)
    if weights is not None:
        absent = weights == 0 if absent is None else absent | (weights == 0)

    xp = namespace(classes)
    if absent is None:
        labels = positive.view(xp.uint8)
    else:
        labels = (positive & ~absent).view(xp.uint8) + absent.view(xp.uint8) * ABSENT
    if not options.validate_args:
        return labels, []

    scores = to_array(flat.scores)
    if flat.preds.is_floating_point():
        checks = [(Fault.NAN_SCORE, scores, scores != scores)]
    else:
        checks = [(Fault.ROUNDED_SCORE, to_array(flat.preds), _rounded(flat.preds, flat.scores))]
    if options.grid is not None and options.grid.even:
        checks.append((Fault.OFF_GRID_SCORE, scores, (scores < 0) | (scores > 1)))
    if options.pos_label is None:
        checks.append((Fault.LABEL, classes, (classes != 0) ^ positive))
    elif is_float(classes):
        whole = xp.isfinite(classes) & (xp.floor(classes) == classes)
        checks.append((Fault.FRACTIONAL_LABEL, classes, ~whole))
    if weights is not None:
        checks.append((Fault.WEIGHT, weights, ~((weights >= 0) & (weights < math.inf))))
    if absent is not None:
        checks = [(fault, values, wrong & ~absent) for fault, values, wrong in checks]
    return labels, checks


def _equals(classes: Array, label: int) -> Array:
    if namespace(classes) is torch and not is_float(classes) and classes.dtype != torch.bool:
        # torch would wrap the label around, so that a uint8 255 equals -1.
        limits = torch.iinfo(classes.dtype)
        if not limits.min <= label <= limits.max:
            return torch.zeros_like(classes, dtype=torch.bool)
    return classes == label


def _rounded(integers: Tensor, floats: Tensor) -> Array:
    """Where converting changed the value. Only those past the last gapless integer can."""
    whole, converted = to_array(integers), to_array(floats)
    suspect = abs(converted) >= 2 / torch.finfo(floats.dtype).eps
    if integers.element_size() <= 2 or (namespace(whole) is not torch and not suspect.any()):
        return suspect
    # Some hardware saturates on the way back, which would hide a change at the very top.
    too_high = converted >= float(torch.iinfo(integers.dtype).max + 1)
    return too_high | (to_array(floats.to(integers.dtype)) != whole)
