"""The text of the arguments that many public names share, so that `help()` shows it on each."""

import inspect
import textwrap
from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

ARGUMENTS = {
    "preds": "Scores, higher for positive: probabilities, logits or anything else that ranks. For "
    "classes or labels they are (N, C, ...), with the C columns in dimension 1.",
    "target": "Labels, shaped like `preds`: 0 and 1, unless `pos_label` is set. For a multiclass "
    "task, each sample's class, shaped (N, ...).",
    "groups": "Each sample's group, or each leading row's: integers, or strings.",
    "task": '"binary", "multiclass" or "multilabel".',
    "num_classes": "The number of classes in a multiclass task.",
    "num_labels": "The number of labels in a multilabel task.",
    "max_fpr": "In (0, 1]. Gives the McClish-standardised area up to this FPR.",
    "thresholds": "None for the exact result. An int gives an even grid on [0, 1], and a list or "
    "tensor gives those thresholds.",
    "ignore_index": "A label whose samples are left out. It may be NaN.",
    "validate_args": "False skips the checks on values. Bad values then give an arbitrary result.",
    "normalization": "Only None, since scores are never transformed.",
    "sample_weight": "Finite weights >= 0, shaped like `target` or one for each leading row.",
    "pos_label": "The positive label, a number or a string. Every other label is then negative.",
    "softmax": "True ranks by the softmax of each row, and False takes the columns as they are. "
    "With None, they get the softmax if a row that is no probability vector leaves [0, 1].",
    "multi_class": '"ovr" compares each class with the rest. "ovo" is Hand and Till\'s mean over '
    'all pairs of classes, for average="macro" only.',
    "on_undefined": 'Where a class has no samples: "raise", or "nan" to warn and give NaN.',
    "metric_kwargs": "torchmetrics' own, such as `sync_on_compute` and `compute_on_cpu`.",
    "options": "The keyword-only arguments of that task's own function or class.",
}
AVERAGE = (
    '"macro" is the mean over the columns that have a value, and "weighted" weighs them by their '
    'positives. "micro" pools all columns. "none" or None gives each column\'s value.'
)
CURVE_AVERAGE = (
    'None gives each column\'s curve. "micro" pools all columns, and "macro" is what `macro()` '
    "gives for their curves."
)
GROUP_AVERAGE = (
    '"macro" is the mean over the groups that have both classes, and "weighted" weighs them by '
    'their samples. "none" or None gives `GroupAUROCs`.'
)


def with_arguments(**own: str) -> Callable[[F], F]:
    """Put the text of each argument in the signature before the docstring's `Returns:`."""
    texts = ARGUMENTS | own

    def describe(target: F) -> F:
        if target.__doc__:  # It is None under `python -OO`.
            function: Any = target
            if isinstance(target, type):
                function = target.__init__ if "__init__" in vars(target) else target.__new__  # type: ignore[misc]
            lines = [
                textwrap.fill(
                    f"{name}: {texts[name]}", 92, initial_indent=" " * 4, subsequent_indent=" " * 8
                )
                for name in inspect.signature(function).parameters
                if name not in ("self", "cls")
            ]
            section = "\n".join(["Args:", *lines, "", "Returns:"])
            target.__doc__ = inspect.cleandoc(target.__doc__).replace("Returns:", section, 1)
        return target

    return describe
