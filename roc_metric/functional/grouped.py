"""The function for an AUROC within each group."""

from torch import Tensor

from .. import _results
from .._backend.conversion import Values
from .._backend.eager import eager
from .._docstrings import GROUP_AVERAGE, with_arguments
from .._options import GroupAverage, Label, OnUndefined, Options, Thresholds, check_group_average
from .._results import GroupAUROCs
from ._shared import pool_of


@eager
@with_arguments(average=GROUP_AVERAGE)
def grouped_auroc(
    preds: Values,
    target: Values,
    groups: Values,
    average: GroupAverage = "macro",
    *,
    thresholds: Thresholds = None,
    ignore_index: Label = None,
    validate_args: bool = True,
    sample_weight: Values | None = None,
    pos_label: Label = None,
    on_undefined: OnUndefined = "raise",
) -> Tensor | GroupAUROCs:
    """The AUROC within each group, such as a user or an image.

    Returns:
        The average as a 0-d tensor, or `GroupAUROCs`.

    >>> grouped_auroc([0.9, 0.2, 0.4, 0.7, 0.1], [1, 0, 1, 0, 0], ["ann", "ann", "bo", "bo", "bo"])
    tensor(0.7500, dtype=torch.float64)
    """
    how = check_group_average(average)
    options = Options(thresholds, ignore_index, validate_args, pos_label, on_undefined)
    options.for_groups()
    pool = pool_of(options, preds, target, sample_weight, groups)
    return _results.group_aucs(pool, how, on_undefined)
