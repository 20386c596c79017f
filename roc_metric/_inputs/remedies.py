"""The message for a bad value, with the remedy that the rest of its batch points to."""

import math

import numpy as np
from torch import Tensor

from .._backend.arrays import to_array
from .._options import Options
from . import flags

_BLURRED = 8  # A mask with more distinct values than this has been resized or compressed.


def message(fault: int, value: float, preds: Tensor, target: Tensor, options: Options) -> str:
    remedy = None
    if fault in (flags.LABEL, flags.FRACTIONAL_LABEL, flags.CLASS):
        labels = np.unique(to_array(target.cpu())).astype(np.float64)
        remedy = _for_labels(labels, to_array(preds.cpu()), options)
    return flags.message(fault, value, remedy)


def _for_labels(labels: np.ndarray, preds: np.ndarray, options: Options) -> str | None:
    """`labels` are the distinct values of `target`, in rising order."""
    ignored = [label for label in options.ignored if label == label]
    has_nan, ignores_nan = bool(np.isnan(labels[-1])), len(ignored) < len(options.ignored)
    known = labels[~np.isnan(labels) & ~np.isin(labels, options.ignored_numbers)]
    is_multiclass, classes = options.task == "multiclass", options.columns
    others = known[(known < 0) | (known >= (classes if is_multiclass else 2))]
    if options.pos_label is not None:
        others = others[:0]

    if not is_multiclass and (np.floor(known) < known).any():
        if (np.floor(preds := preds.astype(np.float64)) == preds).all():
            return (
                "The arguments look swapped: scores come first and labels second, unlike in "
                "scikit-learn."
            )
        if known[0] >= 0 and known[-1] <= 1:
            return "For soft labels, pass target >= 0.5."
    if is_multiclass and len(others) == 1 and others[0] == classes and known[0] > 0:
        return (
            "If the classes are counted from 1, pass target - 1. To leave that label out, set "
            f"ignore_index={classes}."
        )
    if not is_multiclass and len(known) > _BLURRED and known[0] >= 0 and 127 < known[-1] <= 255:
        return "For a mask of 0 and 255 with blurred edges, pass target > 127."
    if not has_nan:
        if options.task != "multilabel" or not len(others):
            return None
        return (  # The usual remedy names pos_label, which this task lacks.
            f"If {known[-1]:g} marks the positives, pass target == {known[-1]:g}. To leave a label "
            "out, set ignore_index."
        )
    if len(others) == 1 and math.isfinite(marker := others[0]):
        both = _with_nan(*ignored, int(marker) if marker.is_integer() else float(marker))
        if marker == -1 and 0 not in known and not is_multiclass:
            return (
                "If -1 is the negative class, pass (target + 1) / 2 and set ignore_index="
                f'float("nan"). If it is a missing label too, set {both}.'
            )
        return f"To leave out both {marker:g} and NaN, set {both}."
    if len(others) or ignores_nan:
        return None
    if not ignored:
        return 'To leave out missing labels, set ignore_index=float("nan").'
    return f"To leave out NaN too, set {_with_nan(*ignored)}."


def _with_nan(*labels: object) -> str:
    return f'ignore_index=({", ".join(map(repr, labels))}, float("nan"))'
