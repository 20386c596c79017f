"""How sure a result is, and whether two AUROCs differ."""

from .._backend.conversion import Values
from .._backend.eager import eager
from .._evaluate import uncertainty
from .._evaluate.pool import Pool
from .._inputs.batch import align
from .._options import Ignored, Label, OnUndefined, Options, check_choice, check_number
from .._stats import delong, intervals
from .._stats.intervals import AUROCComparison, AUROCInterval, Method
from ..curve.bootstrap import Bootstrap, check_settings
from ._shared import pool_of, pool_of_batch


@eager
def auroc_interval(
    preds: Values,
    target: Values,
    *,
    groups: Values | None = None,
    level: float = 0.95,
    method: Method = "logit",
    ignore_index: Ignored = None,
    validate_args: bool = True,
    sample_weight: None = None,
    pos_label: Label = None,
    on_undefined: OnUndefined = "raise",
) -> AUROCInterval:
    """The AUROC with a confidence interval, from DeLong's variance or, with groups, Obuchowski's.

    Args:
        preds: Scores, higher for positive: probabilities, logits or anything else that ranks.
        target: Labels, shaped like the scores: 0 and 1, unless `pos_label` is set.
        groups: The id of each sample's independent unit, such as its patient, or one id for each
            leading row: integers, or strings. None takes every sample as independent.
        level: The confidence level, in (0, 1).
        method: "logit" is an interval on the logit scale with Student's t, which also suits small
            samples. "wald" is the plain normal interval, clipped to [0, 1], as in pROC.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        sample_weight: Only None. For an interval with weights, use `bootstrap`.
        pos_label: The positive label, a number or a string. Every other label is then negative.
        on_undefined: Where a class has no samples: "raise", or "nan" to warn and give NaN.

    Returns:
        An `AUROCInterval(auc, low, high, std_error)` of 0-d tensors.

    >>> preds, target = [1, 2, 3, 6, 4, 5, 7, 8], [0, 0, 0, 0, 1, 1, 1, 1]
    >>> [round(value.item(), 3) for value in auroc_interval(preds, target)]
    [0.875, 0.184, 0.995, 0.144]
    """
    level = _check_delong(level, sample_weight)
    check_choice("method", method, intervals.METHODS)
    options = Options(None, ignore_index, validate_args, pos_label, on_undefined)
    pool = _binary_pool(options, preds, target, None, groups)
    return uncertainty.interval(pool, level, method)


@eager
def compare_auroc(
    preds_a: Values,
    preds_b: Values,
    target: Values,
    *,
    groups: Values | None = None,
    level: float = 0.95,
    ignore_index: Ignored = None,
    validate_args: bool = True,
    sample_weight: None = None,
    pos_label: Label = None,
    on_undefined: OnUndefined = "raise",
) -> AUROCComparison:
    """The paired test of two models on the same samples: DeLong's or, with groups, Obuchowski's.

    Args:
        preds_a: One model's scores, higher for positive.
        preds_b: Another model's scores for the same samples.
        target: Labels, shaped like the scores: 0 and 1, unless `pos_label` is set.
        groups: The id of each sample's independent unit, such as its patient, or one id for each
            leading row: integers, or strings. None takes every sample as independent.
        level: The confidence level, in (0, 1).
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        sample_weight: Only None.
        pos_label: The positive label, a number or a string. Every other label is then negative.
        on_undefined: Where a class has no samples: "raise", or "nan" to warn and give NaN.

    Returns:
        An `AUROCComparison(difference, low, high, z, p_value)` of a minus b, as 0-d tensors.

    >>> compare_auroc([4, 3, 2, 1], [4, 2, 3, 1], [1, 1, 0, 0]).difference.item()
    0.25
    """
    level = _check_delong(level, sample_weight)
    options = Options(None, ignore_index, validate_args, pos_label, on_undefined)
    a = _binary_pool(options, preds_a, target, None, groups)
    return uncertainty.compare(a, pool_of(options, preds_b, target), level)


@eager
def compare_independent(
    a: AUROCInterval, b: AUROCInterval, *, level: float = 0.95
) -> AUROCComparison:
    """The z test of two independent cohorts' AUROCs.

    Where separated classes give a standard error of 0, the interval's width stands in for it, so
    compute both intervals at the test's `level`.

    Args:
        a: One cohort's interval, from `auroc_interval` or a metric's `confidence_interval`.
        b: That of another cohort, which shares no sample or group with the first.
        level: The confidence level, in (0, 1).

    Returns:
        An `AUROCComparison(difference, low, high, z, p_value)` of a minus b, as 0-d tensors.

    >>> a = auroc_interval([1, 2, 3, 6, 4, 5, 7, 8], [0, 0, 0, 0, 1, 1, 1, 1])
    >>> b = auroc_interval([1, 4, 2, 3], [0, 0, 1, 1])
    >>> compare_independent(a, b).difference.item()
    0.375
    """
    level = check_number("level", level, "()")
    for name, interval in (("a", a), ("b", b)):
        if not isinstance(interval, AUROCInterval):
            raise TypeError(
                f"{name} must be an AUROCInterval, but got {type(interval).__name__}. Pass the "
                "result of auroc_interval or of a metric's confidence_interval."
            )
    return intervals.compare_independent(a, b, level)


@eager
def bootstrap(
    preds: Values,
    target: Values,
    *,
    groups: Values | None = None,
    n_resamples: int = 2000,
    level: float = 0.95,
    seed: int = 0,
    sample_weight: Values | None = None,
    ignore_index: Ignored = None,
    validate_args: bool = True,
    pos_label: Label = None,
    on_undefined: OnUndefined = "raise",
) -> Bootstrap:
    """Sort the samples once, to resample them within each class or, with groups, by whole groups.

    Args:
        preds: Scores, higher for positive: probabilities, logits or anything else that ranks.
        target: Labels, shaped like the scores: 0 and 1, unless `pos_label` is set.
        groups: The id of each sample's independent unit, such as its patient, or one id for each
            leading row: integers, or strings. None takes every sample as independent.
        n_resamples: How many resamples each interval is taken from.
        level: The confidence level, in (0, 1).
        seed: An integer >= 0. The same seed and samples give the same intervals.
        sample_weight: Finite weights >= 0, shaped like `target` or one for each leading row.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        pos_label: The positive label, a number or a string. Every other label is then negative.
        on_undefined: Where a class has no samples: "raise", or "nan" to warn and give NaN.

    Returns:
        A `Bootstrap`, whose methods give percentile intervals for areas, operating points, the
        EER and average precision, and draw the curve with a band.

    >>> resampled = bootstrap(range(40), [0] * 10 + [0, 1] * 10 + [1] * 10)
    >>> estimate, low, high, std_error = resampled.at_threshold(20).tpr
    >>> estimate.item(), bool(low < estimate < high)
    (0.75, True)
    """
    settings = check_settings(n_resamples, level, seed)
    options = Options(None, ignore_index, validate_args, pos_label, on_undefined)
    pool = _binary_pool(options, preds, target, sample_weight, groups)
    return uncertainty.bootstrap(pool, settings)


def _binary_pool(
    options: Options, preds: Values, target: Values, weights: Values | None, groups: Values | None
) -> Pool:
    """Nothing in these functions' names says that the columns of a table would be pooled."""
    batch = align(options, preds, target, weights, groups)
    pool, shape = pool_of_batch(options, batch), tuple(batch.shape)
    if len(shape) == 2 and shape[1] > 1:
        raise ValueError(
            f"target has shape {shape}, which could be a column for each label, or several samples "
            "for each row. For labels, pass one column at a time. To pool all values, pass "
            "preds[:, None] and target[:, None], and groups with an id for each row."
        )
    return pool


def _check_delong(level: float, sample_weight: None) -> float:
    if sample_weight is not None:
        raise delong.not_covered("sample_weight")
    return check_number("level", level, "()")
