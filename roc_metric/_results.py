"""The results that have no methods. Saved results name this module."""

from typing import Any, NamedTuple

from torch import Tensor


class ConfusionCounts(NamedTuple):
    """The confusion matrix of `score >= thresholds[i]`, one row per point of the ROC curve.

    The counts are int64, or float64 sums where there are sample weights.

    >>> from roc_metric import confusion_counts
    >>> counts = confusion_counts([0.9, 0.6, 0.2], [1, 0, 1])
    >>> counts.tp.tolist(), counts.fp.tolist()
    ([0, 1, 1, 2], [0, 0, 1, 1])
    """

    thresholds: Tensor
    tp: Tensor
    fp: Tensor
    tn: Tensor
    fn: Tensor


class ValueAtThreshold(NamedTuple):
    """The best value of one rate while another reaches its limit, and the threshold that gives it.

    Each field has an entry for each class or label, if there are any. Where no threshold reaches
    the limit, the value is 0 and the threshold NaN. Where a class is missing, both are NaN.

    >>> from roc_metric import binary_specificity_at_sensitivity
    >>> value, threshold = binary_specificity_at_sensitivity([20, 21, 22, 23], [0, 0, 1, 1], 1.0)
    >>> value.item(), threshold.item()
    (1.0, 22.0)
    """

    value: Tensor
    threshold: Tensor


class GroupAUROCs(NamedTuple):
    """Each group's id, AUROC and class sizes, by ascending id.

    Ids that came as strings are a list of strings. The AUROC is NaN for a group without both
    classes. The sizes are int64, or float64 sums where there are sample weights.

    >>> from roc_metric import grouped_auroc
    >>> result = grouped_auroc([0.9, 0.2, 0.4, 0.7, 0.5], [1, 0, 1, 0, 1], [7, 7, 3, 3, 5], "none")
    >>> result.groups.tolist(), result.auc.tolist()
    ([3, 5, 7], [0.0, nan, 1.0])
    """

    groups: Any  # a Tensor or a list[str], as the ids were given
    auc: Tensor
    positives: Tensor
    negatives: Tensor
