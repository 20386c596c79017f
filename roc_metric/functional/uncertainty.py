"""How sure an AUROC is, and whether two differ."""

from .._backend.conversion import Values
from .._backend.eager import eager
from .._inputs.batch import align
from .._inputs.checks import flatten, read
from .._options import Label, OnUndefined, Options, check_number
from .._stats import delong
from .._stats.delong import AUROCComparison, AUROCInterval
from ._shared import pool_of


@eager
def auroc_interval(
    preds: Values,
    target: Values,
    *,
    level: float = 0.95,
    ignore_index: Label = None,
    validate_args: bool = True,
    sample_weight: None = None,
    pos_label: Label = None,
    on_undefined: OnUndefined = "raise",
) -> AUROCInterval:
    """The AUROC with DeLong's confidence interval. Samples must be independent and unweighted.

    >>> round(auroc_interval([3.0, -1.0, 2.0, 2.0], [1, 0, 1, 0]).std_error.item(), 4)
    0.1768
    """
    level = _check_delong(level, sample_weight)
    options = Options(None, ignore_index, validate_args, pos_label, on_undefined)
    return delong.interval(
        pool_of(options, preds, target).table(for_areas=True), level, on_undefined
    )


@eager
def compare_auroc(
    preds_a: Values,
    preds_b: Values,
    target: Values,
    *,
    level: float = 0.95,
    ignore_index: Label = None,
    validate_args: bool = True,
    sample_weight: None = None,
    pos_label: Label = None,
    on_undefined: OnUndefined = "raise",
) -> AUROCComparison:
    """DeLong's paired test of two models' scores for the same independent, unweighted samples.

    >>> compare_auroc([4, 3, 2, 1], [4, 2, 3, 1], [1, 1, 0, 0]).difference.item()
    0.25
    """
    level = _check_delong(level, sample_weight)
    options = Options(None, ignore_index, validate_args, pos_label, on_undefined)
    a = align(options, preds_a, target)
    b = align(options, preds_b, target)
    device = a.target.device
    b = b._replace(preds=b.preds.to(device), target=a.target)
    first, second = (read(flatten(x, options), options)[0] for x in (a, b))
    return delong.compare(first, second, level, on_undefined)


def _check_delong(level: float, sample_weight: None) -> float:
    if sample_weight is not None:
        raise delong.not_covered("sample_weight")
    return check_number("level", level, "()")
