"""One-shot functions, for scores that are all at hand in one process."""

from typing import TYPE_CHECKING, NoReturn

from .._missing import missing_name
from .binary import (
    binary_auroc,
    binary_average_precision,
    binary_precision_recall_curve,
    binary_roc,
    confusion_counts,
)
from .equal_error import binary_eer, eer, multiclass_eer, multilabel_eer
from .fixed_precision import (
    binary_recall_at_fixed_precision,
    multiclass_recall_at_fixed_precision,
    multilabel_recall_at_fixed_precision,
    recall_at_fixed_precision,
)
from .fixed_recall import (
    binary_precision_at_fixed_recall,
    multiclass_precision_at_fixed_recall,
    multilabel_precision_at_fixed_recall,
    precision_at_fixed_recall,
)
from .fixed_sensitivity import (
    binary_specificity_at_sensitivity,
    multiclass_specificity_at_sensitivity,
    multilabel_specificity_at_sensitivity,
    specificity_at_sensitivity,
)
from .fixed_specificity import (
    binary_sensitivity_at_specificity,
    multiclass_sensitivity_at_specificity,
    multilabel_sensitivity_at_specificity,
    sensitivity_at_specificity,
)
from .grouped import grouped_auroc
from .log_area import binary_logauc, logauc, multiclass_logauc, multilabel_logauc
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
from .uncertainty import (
    auroc_interval,
    average_precision_interval,
    bootstrap,
    compare_auroc,
    compare_average_precision,
    compare_independent,
)

__all__ = [
    "auroc",
    "auroc_interval",
    "average_precision",
    "average_precision_interval",
    "binary_auroc",
    "binary_average_precision",
    "binary_eer",
    "binary_logauc",
    "binary_precision_at_fixed_recall",
    "binary_precision_recall_curve",
    "binary_recall_at_fixed_precision",
    "binary_roc",
    "binary_sensitivity_at_specificity",
    "binary_specificity_at_sensitivity",
    "bootstrap",
    "compare_auroc",
    "compare_average_precision",
    "compare_independent",
    "confusion_counts",
    "eer",
    "evaluate",
    "grouped_auroc",
    "logauc",
    "multiclass_auroc",
    "multiclass_average_precision",
    "multiclass_eer",
    "multiclass_logauc",
    "multiclass_precision_at_fixed_recall",
    "multiclass_precision_recall_curve",
    "multiclass_recall_at_fixed_precision",
    "multiclass_roc",
    "multiclass_sensitivity_at_specificity",
    "multiclass_specificity_at_sensitivity",
    "multilabel_auroc",
    "multilabel_average_precision",
    "multilabel_eer",
    "multilabel_logauc",
    "multilabel_precision_at_fixed_recall",
    "multilabel_precision_recall_curve",
    "multilabel_recall_at_fixed_precision",
    "multilabel_roc",
    "multilabel_sensitivity_at_specificity",
    "multilabel_specificity_at_sensitivity",
    "precision_at_fixed_recall",
    "precision_recall_curve",
    "recall_at_fixed_precision",
    "roc",
    "sensitivity_at_specificity",
    "specificity_at_sensitivity",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> NoReturn:
        raise missing_name(__name__, name)
