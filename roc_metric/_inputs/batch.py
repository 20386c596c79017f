"""From a user's arguments to a `Batch` of flat rows, with every check on types and shapes."""

import math
from collections.abc import Collection
from typing import NamedTuple

import torch
from torch import Tensor

from .._backend.arrays import CPU, move
from .._backend.conversion import Values, as_array, as_tensor, is_text
from .._options import Options
from . import flags, text


class Batch(NamedTuple):
    """The user's tensors in the layout of `Samples`. Their values have not been checked."""

    preds: Tensor
    target: Tensor
    weights: Tensor | None
    groups: Tensor | None
    shape: tuple[int, ...] = ()  # of the labels as they were given
    flags: int = flags.UNPAIRED  # what the types and shapes have shown
    group_names: Collection[str] = ()  # the distinct strings that became `groups`

    @property
    def length(self) -> int:
        """The size of the leading dimension that was given."""
        return self.shape[0] if self.shape else 1

    def part(self, indices: range) -> "Batch":
        """These indices of the leading dimension that was given."""
        each = len(self.preds) // max(self.length, 1)
        part = self.take(slice(indices.start * each, indices.stop * each))
        return part._replace(shape=(len(indices), *self.shape[1:]), flags=self.flags)

    def take(self, rows: slice) -> "Batch":
        """These flat rows."""
        return Batch(*(tensor if tensor is None else tensor[rows] for tensor in self[:4]))  # type: ignore[arg-type]


def align(
    options: Options,
    preds: Values,
    target: Values,
    sample_weight: Values | None = None,
    groups: Values | None = None,
    device: torch.device = CPU,
) -> Batch:
    """Check types and shapes. Lists and arrays follow the tensors given, or go to `device`."""
    scores, labels = as_tensor("preds", preds), _labels(target, options)
    if isinstance(preds, Tensor):
        device = scores.device
    else:
        device = target.device if isinstance(target, Tensor) else device
        scores = move(scores, device)
    labels = move(labels, device)
    if options.columns:
        scores, labels = _align_columns(scores, labels, options)
    shape, flatten = labels.shape, _by_column if options.task == "multilabel" else _flat
    if not options.columns and scores.shape != shape and _squeezed(scores) != _squeezed(labels):
        raise ValueError(_binary_shape_message(scores, labels))
    found = flags.UNPAIRED if len(shape) < 2 else _flags_of_shape(shape, options)

    weights = ids = None
    names: Collection[str] = ()
    if sample_weight is not None:
        weights = flatten(_like(labels, "sample_weight", as_tensor("sample_weight", sample_weight)))
    if groups is not None:
        given = groups if isinstance(groups, Tensor) else as_array("groups", groups)
        if is_text(given):
            given, names = text.group_ids(given)  # type: ignore[arg-type]
            found |= flags.NAMED_GROUPS
        rows = labels[:, 0] if options.task == "multilabel" else labels
        ids = _flat(_like(rows, "groups", as_tensor("groups", given)))
    elif options.by_group:
        raise TypeError("groups must hold each sample's group id, but got None.")
    scores = _by_column(scores) if options.columns else _flat(scores)
    labels = labels if len(shape) == 1 else flatten(labels)
    return Batch(scores, labels, weights, ids, shape, found, names)


def _flat(tensor: Tensor) -> Tensor:
    return tensor if tensor.ndim == 1 and tensor.is_contiguous() else tensor.ravel()


def _by_column(tensor: Tensor) -> Tensor:
    if tensor.ndim == 2:
        return tensor.contiguous()
    return tensor.movedim(1, -1).contiguous().view(-1, tensor.shape[1])


def _flags_of_shape(shape: tuple[int, ...], options: Options) -> int:
    """Without `UNPAIRED`, `read` goes on to look whether the labels are one-hot over two columns.

    A metric by group does not look, since a group's two samples are often one of each class.
    """
    pools_columns = options.validate_args and not options.columns and not options.by_group
    unpaired = not (pools_columns and 2 in (shape[1], shape[-1]))
    each = options.columns if options.task == "multilabel" else 1
    return flags.UNPAIRED * unpaired | flags.MAPS * (math.prod(shape) > shape[0] * each)


def _labels(target: Values, options: Options) -> Tensor:
    named = isinstance(options.pos_label, str)
    if isinstance(target, Tensor) and not named:
        return as_tensor("target", target)
    given = target if isinstance(target, Tensor) else as_array("target", target)
    return as_tensor("target", text.labels(given, options) if named or is_text(given) else given)


def _like(labels: Tensor, name: str, values: Tensor) -> Tensor:
    """A value for each label, from that or from one for each leading row."""
    values = move(values, labels.device)
    if values.shape == labels.shape:
        return values
    if _squeezed(values) == _squeezed(labels):
        return values.reshape(labels.shape)
    if labels.ndim and _squeezed(values) == [n for n in labels.shape[:1] if n != 1]:
        return values.reshape(len(labels), *[1] * (labels.ndim - 1)).expand(labels.shape)
    raise ValueError(
        f"{name} has shape {tuple(values.shape)} but target has shape {tuple(labels.shape)}. Pass "
        "one value per sample, or one per leading row."
    )


def _align_columns(scores: Tensor, labels: Tensor, options: Options) -> tuple[Tensor, Tensor]:
    classes, columns = options.task == "multiclass", options.columns
    if not scores.numel() and not labels.numel() and scores.shape[1:2] != (columns,):
        return scores.reshape(0, columns), labels.reshape((0,) if classes else (0, columns))
    if scores.ndim < 2 or scores.shape[1] != columns:
        name = "num_classes" if classes else "num_labels"
        raise ValueError(
            f"{_shapes(scores, labels)} With {name}={columns}, preds must be (N, {columns}, ...): "
            f"a score for each column in dimension 1. {_column_remedy(scores, labels, options)}"
        )
    shape = (scores.shape[0], *scores.shape[2:]) if classes else tuple(scores.shape)
    if labels.shape == shape:
        return scores, labels
    if _squeezed(labels) == [n for n in shape if n != 1]:
        return scores, labels.reshape(shape)
    if not classes:
        remedy = "For one class index per sample, use MulticlassAUROC or another multiclass metric."
    elif labels.shape == scores.shape:
        remedy = "Pass target.argmax(1) for one-hot labels, or use MultilabelAUROC or its like."
    else:
        remedy = "Pass one class index per sample."
    raise ValueError(f"{_shapes(scores, labels)} target must have shape {shape}. {remedy}")


def _column_remedy(scores: Tensor, labels: Tensor, options: Options) -> str:
    """For scores whose dimension 1 is not the columns."""
    classes = options.task == "multiclass"
    if scores.ndim > 2 and scores.shape[-1] == options.columns:
        return "Pass preds.movedim(-1, 1)" + ("." if classes else " and target.movedim(-1, 1).")
    if scores.shape == (options.columns,) and labels.numel() == (1 if classes else len(scores)):
        return "For a single sample, pass preds[None] and target[None]."
    if scores.ndim > 1 and scores.shape[1] > 1 and not (classes and scores.shape == labels.shape):
        return f"Check {'num_classes' if classes else 'num_labels'} against the model's output."
    return "For one score per sample, use BinaryAUROC or another binary metric."


def _squeezed(tensor: Tensor) -> list[int]:
    return [n for n in tensor.shape if n != 1]


def _shapes(preds: Tensor, target: Tensor) -> str:
    return f"preds has shape {tuple(preds.shape)} but target has shape {tuple(target.shape)}."


def _binary_shape_message(preds: Tensor, target: Tensor) -> str:
    shapes = _shapes(preds, target)
    last = preds.ndim > 2 and preds.shape[:-1] == target.shape
    classes = preds.shape[-1 if last else 1] if preds.ndim > 1 else 0
    if classes < 2 or preds.numel() != classes * target.numel():
        return f"{shapes} Pass one score per label, in the same layout."
    rows, moved = ("...", " with preds.movedim(-1, 1)") if last else (":", "")
    if classes == 2:
        return (
            f"{shapes} For a two-class head, pass the positive class's score, such as the "
            f"positive column probs[{rows}, 1], or logits[{rows}, 1] - logits[{rows}, 0]. Or use "
            f"MulticlassAUROC(num_classes=2){moved}."
        )
    return (
        f"{shapes} For a score per class, use MulticlassAUROC(num_classes={classes}) or another "
        f"multiclass metric{moved}."
    )
