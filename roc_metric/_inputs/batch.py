"""From a user's arguments to tensors that fit together, with every check on types and shapes."""

from typing import NamedTuple

import torch
from torch import Tensor

from .._backend.arrays import CPU, move
from .._backend.conversion import Values, as_array, as_tensor, is_text
from .._options import Options
from . import flags, text


class Batch(NamedTuple):
    """Tensors on one device, whose values nobody has looked at yet.

    All have the shape of `target`, except that multiclass `preds` has the classes in dimension 1.
    """

    preds: Tensor
    target: Tensor
    weights: Tensor | None = None
    groups: Tensor | None = None
    facts: int = 0

    @property
    def rows(self) -> int:
        """The size of the leading dimension."""
        return len(self.target) if self.target.ndim else 1

    def take(self, rows: slice) -> "Batch":
        """These rows of the leading dimension."""
        tensors = (t if t is None else torch.atleast_1d(t)[rows] for t in self[:4])
        return Batch(*tensors, self.facts)  # type: ignore[arg-type, call-arg]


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
    elif scores.shape != labels.shape:
        if _squeezed(scores) != _squeezed(labels):
            raise ValueError(_binary_shape_message(scores, labels))
        scores = scores.reshape(labels.shape)
    facts = flags.MAPS if labels.ndim > 1 and labels.numel() > len(labels) else 0

    weights = ids = None
    if sample_weight is not None:
        weights = _like(labels, "sample_weight", as_tensor("sample_weight", sample_weight))
    if groups is not None:
        given = groups if isinstance(groups, Tensor) else as_array("groups", groups)
        if is_text(given):
            given, facts = text.group_ids(given), facts | flags.NAMED_GROUPS  # type: ignore[arg-type]
        ids = _like(labels, "groups", as_tensor("groups", given))
    elif options.by_group:
        raise TypeError("groups must hold each sample's group id, but got None.")
    return Batch(scores, labels, weights, ids, facts)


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
