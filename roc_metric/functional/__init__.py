"""One-shot functions, for scores that are all at hand in one process."""

from .binary import (
    binary_auroc,
    binary_average_precision,
    binary_precision_recall_curve,
    binary_roc,
    confusion_counts,
)
from .grouped import grouped_auroc
from .multiclass import (
    multiclass_auroc,
    multiclass_average_precision,
    multiclass_precision_recall_curve,
    multiclass_roc,
)
from .multilabel import (
    multilabel_auroc,
    multilabel_average_precision,
    multilabel_precision_recall_curve,
    multilabel_roc,
)
from .statistic import evaluate
from .tasks import auroc, average_precision, precision_recall_curve, roc
from .uncertainty import auroc_interval, bootstrap, compare_auroc, compare_independent

__all__ = [
    "auroc",
    "auroc_interval",
    "average_precision",
    "binary_auroc",
    "binary_average_precision",
    "binary_precision_recall_curve",
    "binary_roc",
    "bootstrap",
    "compare_auroc",
    "compare_independent",
    "confusion_counts",
    "evaluate",
    "grouped_auroc",
    "multiclass_auroc",
    "multiclass_average_precision",
    "multiclass_precision_recall_curve",
    "multiclass_roc",
    "multilabel_auroc",
    "multilabel_average_precision",
    "multilabel_precision_recall_curve",
    "multilabel_roc",
    "precision_recall_curve",
    "roc",
]
