"""One-shot functions, for scores that are all at hand in one process.

They share these arguments with the metric classes:

- `preds`: scores of any shape and real dtype, higher for positive. They are never transformed.
- `target`: labels of that shape: 0 and 1, unless `pos_label` names the positive one.
- `thresholds`: None for the exact curve, an int for an even grid on [0, 1], or values to use.
- `ignore_index`: a label whose samples are left out.
- `validate_args`: False skips the checks on values.
- `sample_weight`: finite weights >= 0, shaped like `target` or one per leading row.
- `on_undefined`: "raise", or "nan" to warn and give NaN, where a class has no samples.
"""

from torch import Tensor

from .. import _results
from .._backend.conversion import Values
from .._backend.eager import eager
from .._inputs.batch import align, read
from .._kernel import bins as _bins
from .._kernel import counts as _counts
from .._options import OnUndefined, Options, Thresholds, check_max_fpr, check_number
from .._results import ConfusionCounts
from .._stats import delong as _delong
from .._stats.delong import AUROCComparison, AUROCInterval
from ..curve.roc import ROCCurve


def _table(
    preds: Values, target: Values, sample_weight: Values | None, options: Options
) -> _counts.Table:
    samples = read(align(preds, target, sample_weight), options)
    if options.grid is None:
        return _counts.table_of([samples], samples.scores.device)
    return _bins.tabulate(_bins.bin_samples(samples, options.grid))


@eager
def binary_roc(
    preds: Values,
    target: Values,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    *,
    sample_weight: Values | None = None,
    pos_label: int | None = None,
    on_undefined: OnUndefined = "raise",
) -> ROCCurve:
    """The ROC curve: (0, 0), then one point per distinct score from high to low.

    >>> fpr, tpr, thresholds = binary_roc([3.0, -1.0, 2.0, 2.0], [1, 0, 1, 0])
    >>> fpr.tolist(), tpr.tolist(), thresholds.tolist()
    ([0.0, 0.0, 0.5, 1.0], [0.0, 0.5, 1.0, 1.0], [4.0, 3.0, 2.0, -1.0])
    """
    options = Options(thresholds, ignore_index, validate_args, pos_label, on_undefined)
    return _results.curve(_table(preds, target, sample_weight, options), on_undefined)


@eager
def binary_auroc(
    preds: Values,
    target: Values,
    max_fpr: float | None = None,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    *,
    sample_weight: Values | None = None,
    pos_label: int | None = None,
    on_undefined: OnUndefined = "raise",
) -> Tensor:
    """The area under the ROC curve, or with `max_fpr` the McClish-standardised area up to it.

    >>> binary_auroc([3.0, -1.0, 2.0, 2.0], [1, 0, 1, 0])
    tensor(0.8750, dtype=torch.float64)
    """
    max_fpr = check_max_fpr(max_fpr)
    options = Options(thresholds, ignore_index, validate_args, pos_label, on_undefined)
    return _results.auroc(_table(preds, target, sample_weight, options), max_fpr, on_undefined)


@eager
def confusion_counts(
    preds: Values,
    target: Values,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    *,
    sample_weight: Values | None = None,
    pos_label: int | None = None,
    on_undefined: OnUndefined = "raise",
) -> ConfusionCounts:
    """The confusion matrix at each point of `binary_roc`.

    >>> confusion_counts([3.0, -1.0, 2.0, 2.0], [1, 0, 1, 0]).fn
    tensor([2, 1, 0, 0])
    """
    options = Options(thresholds, ignore_index, validate_args, pos_label, on_undefined)
    return _results.confusion_counts(_table(preds, target, sample_weight, options), on_undefined)


@eager
def auroc_interval(
    preds: Values,
    target: Values,
    *,
    level: float = 0.95,
    ignore_index: int | None = None,
    validate_args: bool = True,
    sample_weight: None = None,
    pos_label: int | None = None,
    on_undefined: OnUndefined = "raise",
) -> AUROCInterval:
    """The AUROC with DeLong's confidence interval. Samples must be independent and unweighted.

    >>> round(auroc_interval([3.0, -1.0, 2.0, 2.0], [1, 0, 1, 0]).std_error.item(), 4)
    0.1768
    """
    level = _check_delong(level, sample_weight)
    options = Options(None, ignore_index, validate_args, pos_label, on_undefined)
    return _delong.interval(_table(preds, target, None, options), level, on_undefined)


@eager
def compare_auroc(
    preds_a: Values,
    preds_b: Values,
    target: Values,
    *,
    level: float = 0.95,
    ignore_index: int | None = None,
    validate_args: bool = True,
    sample_weight: None = None,
    pos_label: int | None = None,
    on_undefined: OnUndefined = "raise",
) -> AUROCComparison:
    """DeLong's paired test of two models' scores for the same independent, unweighted samples.

    >>> compare_auroc([4, 3, 2, 1], [4, 2, 3, 1], [1, 1, 0, 0]).difference.item()
    0.25
    """
    level = _check_delong(level, sample_weight)
    options = Options(None, ignore_index, validate_args, pos_label, on_undefined)
    a = align(preds_a, target, None)
    b = align(preds_b, a.target, None)
    device = a.target.device
    b = b._replace(preds=b.preds.to(device), target=a.target)
    return _delong.compare(read(a, options), read(b, options), level, on_undefined)


def _check_delong(level: float, sample_weight: None) -> float:
    if sample_weight is not None:
        raise _delong.not_covered("sample_weight")
    return check_number("level", level, "()")
