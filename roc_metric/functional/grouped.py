"""The function for an AUROC within each group."""

from typing import Literal, overload

from torch import Tensor

from .._backend.conversion import Values
from .._backend.eager import eager
from .._evaluate import results
from .._options import (
    GroupAverage,
    Ignored,
    Label,
    OnUndefined,
    Options,
    Thresholds,
    check_group_average,
)
from .._results import GroupAUROCs
from ._shared import pool_of


@overload
def grouped_auroc(
    preds: Values,
    target: Values,
    groups: Values,
    average: Literal["macro", "weighted"] = "macro",
    *,
    thresholds: Thresholds = None,
    ignore_index: Ignored = None,
    validate_args: bool = True,
    sample_weight: Values | None = None,
    pos_label: Label = None,
    on_undefined: OnUndefined = "raise",
) -> Tensor: ...
@overload
def grouped_auroc(
    preds: Values,
    target: Values,
    groups: Values,
    average: Literal["none"] | None,
    *,
    thresholds: Thresholds = None,
    ignore_index: Ignored = None,
    validate_args: bool = True,
    sample_weight: Values | None = None,
    pos_label: Label = None,
    on_undefined: OnUndefined = "raise",
) -> GroupAUROCs: ...
@eager
def grouped_auroc(
    preds: Values,
    target: Values,
    groups: Values,
    average: GroupAverage = "macro",
    *,
    thresholds: Thresholds = None,
    ignore_index: Ignored = None,
    validate_args: bool = True,
    sample_weight: Values | None = None,
    pos_label: Label = None,
    on_undefined: OnUndefined = "raise",
) -> Tensor | GroupAUROCs:
    """The AUROC within each group, such as a user or an image.

    Args:
        preds: Scores, higher for positive: probabilities, logits or anything else that ranks.
        target: Labels, shaped like `preds`: 0 and 1, unless `pos_label` is set.
        groups: Each sample's group, or each leading row's: integers, or strings.
        average: "macro" is the mean over the groups that have both classes, and "weighted" weighs
            them by their samples. "none" or None gives `GroupAUROCs`.
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        sample_weight: Finite weights >= 0, shaped like `target` or one for each leading row.
        pos_label: The positive label, a number or a string. Every other label is then negative.
        on_undefined: Where a class has no samples: "raise", or "nan" to warn and give NaN.

    Returns:
        The average as a 0-d tensor, or `GroupAUROCs`.

    >>> grouped_auroc([0.9, 0.2, 0.4, 0.7, 0.1], [1, 0, 1, 0, 0], ["ann", "ann", "bo", "bo", "bo"])
    tensor(0.7500, dtype=torch.float64)
    """
    how = check_group_average(average)
    options = Options(thresholds, ignore_index, validate_args, pos_label, on_undefined)
    options.for_groups()
    return results.group_aucs(pool_of(options, preds, target, sample_weight, groups), how)
