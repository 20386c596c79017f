"""The function of any `Statistic`."""

from torch import Tensor

from .._backend.conversion import Values
from .._backend.eager import eager
from .._evaluate import results
from .._options import (
    Average,
    Ignored,
    Label,
    Names,
    OnUndefined,
    Options,
    Task,
    Thresholds,
    check_average,
)
from .._stats.statistic import Statistic, check_statistic
from ._shared import pool_of


@eager
def evaluate(
    statistic: Statistic,
    preds: Values,
    target: Values,
    task: Task = "binary",
    *,
    num_classes: int | None = None,
    num_labels: int | None = None,
    average: Average = "macro",
    thresholds: Thresholds = None,
    ignore_index: Ignored = None,
    validate_args: bool = True,
    sample_weight: Values | None = None,
    pos_label: Label = None,
    softmax: bool | None = None,
    names: Names = None,
    on_undefined: OnUndefined | None = None,
) -> Tensor:
    """A `Statistic` of your own for any task.

    Args:
        statistic: An instance of a `Statistic` subclass.
        preds: Scores, higher for positive: probabilities, logits or anything else that ranks. For
            classes or labels they are (N, C, ...), with the C columns in dimension 1.
        target: 0 or 1 for each score. For a multiclass task, each sample's class, shaped (N, ...).
        task: "binary", "multiclass" or "multilabel".
        num_classes: The number of classes in a multiclass task.
        num_labels: The number of labels in a multilabel task.
        average: For classes or labels. "macro" is the mean over the columns that have a value, and
            "weighted" weighs them by their positives. "micro" pools all columns. "none" or None
            gives each column's value.
        thresholds: None for the exact result. An int gives an even grid on [0, 1], and a list or
            tensor gives those thresholds.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        sample_weight: Finite weights >= 0, shaped like `target` or one for each leading row.
        pos_label: The positive label of a binary task. Every other label is then negative.
        softmax: For a multiclass task. True ranks by the softmax of each row, and False takes the
            columns as they are. None applies the softmax if the scores look like logits.
        names: A name for each class or label. A multiclass `target` may then hold them.
        on_undefined: Where a class has no samples: "raise", or "nan" to warn and give NaN. None
            means "raise" for a binary task and "nan" for the others, as in the other functions.

    Returns:
        A 0-d tensor, or one value for each column, which is NaN where it is undefined.

    >>> class BestAccuracy(Statistic):
    ...     def read(self, counts):
    ...         _, tp, fp, tn, fn = counts
    ...         return ((tp + tn) / (tp + fp + tn + fn)).max()
    >>> preds = [[0.9, 0.2], [0.4, 0.6], [0.3, 0.7], [0.1, 0.5]]
    >>> target = [[1, 0], [0, 1], [1, 1], [0, 0]]
    >>> evaluate(BestAccuracy(), preds, target, "multilabel", num_labels=2, average=None).tolist()
    [0.75, 1.0]
    """
    check_statistic(statistic)
    on_undefined = on_undefined or ("raise" if task == "binary" else "nan")
    options = Options(thresholds, ignore_index, validate_args, pos_label, on_undefined)
    options.for_task(task, num_classes, num_labels, softmax, names)
    how = check_average(average) if options.columns else "micro"
    return results.values(pool_of(options, preds, target, sample_weight), statistic, how)
