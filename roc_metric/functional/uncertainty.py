"""How sure a result is, and whether two results differ."""

from collections.abc import Sequence

from .._backend.conversion import Values, as_tensor
from .._backend.eager import eager
from .._evaluate import resamples, uncertainty
from .._evaluate.pool import Pool
from .._evaluate.uncertainty import Request
from .._options import (
    Average,
    Ignored,
    Label,
    Names,
    OnUndefined,
    Options,
    Task,
    check_average,
    check_choice,
    check_number,
    check_task,
)
from .._stats.area import AREA
from .._stats.confidence import METHODS, Method
from .._stats.shares import AVERAGE_PRECISION
from .._stats.statistic import Statistic
from ..curve.bootstrap import Bootstrap, check_settings
from ..curve.intervals import AUROCComparison, AUROCInterval, Interval
from ._shared import pool_of


@eager
def auroc_interval(
    preds: Values,
    target: Values,
    *,
    task: Task | None = None,
    average: Average = "macro",
    groups: Values | None = None,
    level: float = 0.95,
    method: Method = "logit",
    ignore_index: Ignored = None,
    validate_args: bool = True,
    sample_weight: Values | None = None,
    pos_label: Label = None,
    softmax: bool | None = None,
    names: Names = None,
    on_undefined: OnUndefined | None = None,
) -> AUROCInterval:
    """The AUROC with a confidence interval.

    Args:
        preds: Scores, higher for positive. For classes or labels they are (N, C, ...).
        target: Labels, shaped like the scores: 0 and 1, unless `pos_label` is set. For a multiclass
            task, each sample's class.
        task: "binary", "multiclass" or "multilabel". None is binary, but refuses (N, C) input.
        average: For classes or labels: "macro", "weighted" or "micro". "none" or None gives a
            result for each column.
        groups: The id of each sample's independent unit, such as its patient, or one id for each
            leading row: integers, or strings. None takes every sample as independent.
        level: The confidence level, in (0, 1).
        method: "logit" works on the logit scale, and also suits small samples. "wald" uses the
            plain normal distribution, as pROC does.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        sample_weight: Finite weights >= 0, shaped like `target` or one for each leading row. A
            sample is one observation, whatever its weight.
        pos_label: The positive label of a binary task. Every other label is then negative.
        softmax: For a multiclass task, whether to rank by the softmax of each row. None applies it
            if the scores look like logits.
        names: A name for each class or label. A multiclass `target` may then hold them.
        on_undefined: Where a class has no samples: "raise", or "nan" to warn and give NaN. None
            means "raise" for a binary task and "nan" for the others.

    Returns:
        An `AUROCInterval(auc, low, high, std_error)`. Its fields are 0-d tensors, or have an entry
        for each column.

    >>> preds, target = [1, 2, 3, 6, 4, 5, 7, 8], [0, 0, 0, 0, 1, 1, 1, 1]
    >>> [round(value.item(), 3) for value in auroc_interval(preds, target)]
    [0.875, 0.184, 0.995, 0.144]
    """
    options = _options(
        task, preds, ignore_index, validate_args, pos_label, softmax, names, on_undefined
    )
    request = _request(AREA, options, average, level, method)
    (pool,) = _pools(options, task, [preds], target, sample_weight, groups)
    return uncertainty.interval(pool, request)


@eager
def average_precision_interval(
    preds: Values,
    target: Values,
    *,
    task: Task | None = None,
    average: Average = "macro",
    groups: Values | None = None,
    level: float = 0.95,
    method: Method = "logit",
    ignore_index: Ignored = None,
    validate_args: bool = True,
    sample_weight: Values | None = None,
    pos_label: Label = None,
    softmax: bool | None = None,
    names: Names = None,
    on_undefined: OnUndefined | None = None,
) -> Interval:
    """The average precision with a confidence interval, from the jackknife.

    Args:
        preds: Scores, higher for positive. For classes or labels they are (N, C, ...).
        target: Labels, shaped like the scores: 0 and 1, unless `pos_label` is set. For a multiclass
            task, each sample's class.
        task: "binary", "multiclass" or "multilabel". None is binary, but refuses (N, C) input.
        average: For classes or labels: "macro", "weighted" or "micro". "none" or None gives a
            result for each column.
        groups: The id of each sample's independent unit, such as its patient, or one id for each
            leading row: integers, or strings. None takes every sample as independent.
        level: The confidence level, in (0, 1).
        method: "logit" works on the logit scale, and also suits small samples. "wald" uses the
            plain normal distribution, as pROC does.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        sample_weight: Finite weights >= 0, shaped like `target` or one for each leading row. A
            sample is one observation, whatever its weight.
        pos_label: The positive label of a binary task. Every other label is then negative.
        softmax: For a multiclass task, whether to rank by the softmax of each row. None applies it
            if the scores look like logits.
        names: A name for each class or label. A multiclass `target` may then hold them.
        on_undefined: Where a class has no samples: "raise", or "nan" to warn and give NaN. None
            means "raise" for a binary task and "nan" for the others.

    Returns:
        An `Interval(estimate, low, high, std_error)`. Its fields are 0-d tensors, or have an entry
        for each column.

    >>> preds, target = [1, 2, 3, 6, 4, 5, 7, 8], [0, 0, 0, 0, 1, 1, 1, 1]
    >>> estimate, low, high, std_error = average_precision_interval(preds, target)
    >>> round(estimate.item(), 2), bool(low < estimate < high)
    (0.89, True)
    """
    options = _options(
        task, preds, ignore_index, validate_args, pos_label, softmax, names, on_undefined
    )
    request = _request(AVERAGE_PRECISION, options, average, level, method)
    (pool,) = _pools(options, task, [preds], target, sample_weight, groups)
    return uncertainty.interval(pool, request)


@eager
def compare_auroc(
    preds_a: Values,
    preds_b: Values,
    target: Values,
    *,
    task: Task | None = None,
    average: Average = "macro",
    groups: Values | None = None,
    level: float = 0.95,
    method: Method = "logit",
    ignore_index: Ignored = None,
    validate_args: bool = True,
    sample_weight: Values | None = None,
    pos_label: Label = None,
    softmax: bool | None = None,
    names: Names = None,
    on_undefined: OnUndefined | None = None,
) -> AUROCComparison:
    """The paired test of two models' AUROCs on the same samples.

    Args:
        preds_a: One model's scores, higher for positive. For classes or labels they are (N, C,
            ...).
        preds_b: Another model's scores for the same samples.
        target: Labels, shaped like the scores: 0 and 1, unless `pos_label` is set. For a multiclass
            task, each sample's class.
        task: "binary", "multiclass" or "multilabel". None is binary, but refuses (N, C) input.
        average: For classes or labels: "macro", "weighted" or "micro". "none" or None gives a
            result for each column.
        groups: The id of each sample's independent unit, such as its patient, or one id for each
            leading row: integers, or strings. None takes every sample as independent.
        level: The confidence level, in (0, 1).
        method: "logit" works on the logit scale, and also suits small samples. "wald" uses the
            plain normal distribution, as pROC does.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        sample_weight: Finite weights >= 0, shaped like `target` or one for each leading row. A
            sample is one observation, whatever its weight.
        pos_label: The positive label of a binary task. Every other label is then negative.
        softmax: For a multiclass task, whether to rank by the softmax of each row. None applies it
            if the scores look like logits.
        names: A name for each class or label. A multiclass `target` may then hold them.
        on_undefined: Where a class has no samples: "raise", or "nan" to warn and give NaN. None
            means "raise" for a binary task and "nan" for the others.

    Returns:
        An `AUROCComparison(difference, low, high, z, p_value)` of a minus b. Its fields are 0-d
        tensors, or have an entry for each column.

    >>> compare_auroc([4, 3, 2, 1], [4, 2, 3, 1], [1, 1, 0, 0]).difference.item()
    0.25
    """
    options = _options(
        task, preds_a, ignore_index, validate_args, pos_label, softmax, names, on_undefined
    )
    request = _request(AREA, options, average, level, method)
    a, b = _pools(options, task, [preds_a, preds_b], target, sample_weight, groups)
    return uncertainty.compare(a, b, request)


@eager
def compare_average_precision(
    preds_a: Values,
    preds_b: Values,
    target: Values,
    *,
    task: Task | None = None,
    average: Average = "macro",
    groups: Values | None = None,
    level: float = 0.95,
    method: Method = "logit",
    ignore_index: Ignored = None,
    validate_args: bool = True,
    sample_weight: Values | None = None,
    pos_label: Label = None,
    softmax: bool | None = None,
    names: Names = None,
    on_undefined: OnUndefined | None = None,
) -> AUROCComparison:
    """The paired test of two models' average precisions on the same samples.

    Args:
        preds_a: One model's scores, higher for positive. For classes or labels they are (N, C,
            ...).
        preds_b: Another model's scores for the same samples.
        target: Labels, shaped like the scores: 0 and 1, unless `pos_label` is set. For a multiclass
            task, each sample's class.
        task: "binary", "multiclass" or "multilabel". None is binary, but refuses (N, C) input.
        average: For classes or labels: "macro", "weighted" or "micro". "none" or None gives a
            result for each column.
        groups: The id of each sample's independent unit, such as its patient, or one id for each
            leading row: integers, or strings. None takes every sample as independent.
        level: The confidence level, in (0, 1).
        method: "logit" works on the logit scale, and also suits small samples. "wald" uses the
            plain normal distribution, as pROC does.
        ignore_index: A label whose samples are left out, or a tuple of them. One may be NaN.
        validate_args: False skips the checks on values, so a bad one gives an arbitrary result.
        sample_weight: Finite weights >= 0, shaped like `target` or one for each leading row. A
            sample is one observation, whatever its weight.
        pos_label: The positive label of a binary task. Every other label is then negative.
        softmax: For a multiclass task, whether to rank by the softmax of each row. None applies it
            if the scores look like logits.
        names: A name for each class or label. A multiclass `target` may then hold them.
        on_undefined: Where a class has no samples: "raise", or "nan" to warn and give NaN. None
            means "raise" for a binary task and "nan" for the others.

    Returns:
        An `AUROCComparison(difference, low, high, z, p_value)` of a minus b. Its fields are 0-d
        tensors, or have an entry for each column.

    >>> compare_average_precision([4, 3, 2, 1], [2, 1, 3, 0], [1, 1, 0, 0]).difference
    tensor(0.4167, dtype=torch.float64)
    """
    options = _options(
        task, preds_a, ignore_index, validate_args, pos_label, softmax, names, on_undefined
    )
    request = _request(AVERAGE_PRECISION, options, average, level, method)
    a, b = _pools(options, task, [preds_a, preds_b], target, sample_weight, groups)
    return uncertainty.compare(a, b, request)


@eager
def compare_independent(
    a: AUROCInterval | Interval,
    b: AUROCInterval | Interval,
    *,
    level: float = 0.95,
    method: Method = "logit",
) -> AUROCComparison:
    """The test of two independent cohorts, from their intervals.

    Args:
        a: One cohort's interval, from a function or from a metric's `confidence_interval`. One that
            is built from published figures is taken to be a 95% interval.
        b: That of another cohort, which shares no sample or group with the first.
        level: The confidence level, in (0, 1).
        method: "logit" combines the two intervals' ends, which also suits small samples. "wald" is
            the plain z test of their standard errors.

    Returns:
        An `AUROCComparison(difference, low, high, z, p_value)` of a minus b.

    >>> a = auroc_interval([1, 2, 3, 6, 4, 5, 7, 8], [0, 0, 0, 0, 1, 1, 1, 1])
    >>> b = auroc_interval([1, 4, 2, 3], [0, 0, 1, 1])
    >>> compare_independent(a, b).difference.item()
    0.375
    """
    level = check_number("level", level, "()")
    check_choice("method", method, METHODS)
    for name, interval in (("a", a), ("b", b)):
        if not isinstance(interval, AUROCInterval | Interval):
            raise TypeError(
                f"{name} must be an AUROCInterval or an Interval, but got {type(interval).__name__}"
                ". Pass the result of auroc_interval or of a metric's confidence_interval."
            )
    return uncertainty.compare_independent(a, b, level, method)


@eager
def bootstrap(
    preds: Values,
    target: Values,
    *,
    baseline: Values | None = None,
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
        baseline: Another model's scores for the same samples. Each interval is then that of the
            statistic of `preds` minus that of `baseline`.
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
        A `Bootstrap`, whose methods give intervals for areas, operating points, the
        EER and average precision, and draw the curve with a band.

    >>> resampled = bootstrap(range(40), [0] * 10 + [0, 1] * 10 + [1] * 10)
    >>> estimate, low, high, std_error = resampled.at_threshold(20).tpr
    >>> estimate.item(), bool(low < estimate < high)
    (0.75, True)
    """
    settings = check_settings(n_resamples, level, seed)
    options = Options(None, ignore_index, validate_args, pos_label, on_undefined)
    scores = [preds] if baseline is None else [preds, baseline]
    return resamples.bootstrap(
        _pools(options, None, scores, target, sample_weight, groups), settings
    )


def _options(
    task: Task | None,
    preds: Values,
    ignore_index: Ignored,
    validate_args: bool,
    pos_label: Label,
    softmax: bool | None,
    names: Names,
    on_undefined: OnUndefined | None,
) -> Options:
    task, columns = check_task("binary" if task is None else task), 0
    if task != "binary":
        shape = tuple(as_tensor("preds", preds).shape)
        if len(shape) < 2:
            raise ValueError(f"A {task} task needs scores of shape (N, C, ...), but got {shape}.")
        columns = shape[1]
    on_undefined = on_undefined or ("nan" if columns else "raise")
    options = Options(None, ignore_index, validate_args, pos_label, on_undefined)
    options.for_task(task, columns, columns, softmax, names)
    return options


def _request(
    statistic: Statistic, options: Options, average: Average, level: float, method: Method
) -> Request:
    check_choice("method", method, METHODS)
    how, level = check_average(average), check_number("level", level, "()")
    return Request(statistic, how if options.columns else "micro", level, method)


def _pools(
    options: Options,
    task: Task | None,
    models: Sequence[Values],
    target: Values,
    weights: Values | None,
    groups: Values | None,
) -> list[Pool]:
    """A pool for each model's scores."""
    scores = [as_tensor("preds", preds) for preds in models]
    shape, other = tuple(scores[0].shape), tuple(scores[-1].shape)
    if [n for n in shape if n != 1] != [n for n in other if n != 1]:
        raise ValueError(
            f"The two models' scores have the shapes {shape} and {other}. "
            "Pass both for the same samples, in the same order and layout."
        )
    if task is None and len(shape) == 2 and shape[1] > 1:
        raise ValueError(
            f"The scores have shape {shape}, which could be a column for each class or label, or "
            'several samples for each row. Pass task="multiclass" or task="multilabel" to an '
            "interval or a test, or one column at a time to bootstrap. To pool all values, pass "
            "preds[:, None] and target[:, None], and groups with an id for each row."
        )
    return [pool_of(options, preds, target, weights, groups) for preds in models]
