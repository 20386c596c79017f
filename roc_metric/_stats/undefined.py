"""What happens where a class has no samples: an error, a warning, or a quiet NaN."""

import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias

# A function is called with the message, in place of a warning.
Undefined: TypeAlias = Literal["nan", "raise", "quiet"] | Callable[[str], None]

ROC = "the ROC curve and its area are"
PRECISION = "recall and average precision are"
_OUR_FRAMES = ("roc_metric.", "torch._dynamo.", "torch.nn.modules.module")
_NAMED = 10  # the most columns that a message lists


def warn(message: str) -> None:
    """Warn at the first line outside this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_OUR_FRAMES):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


def report(message: str, mode: Undefined) -> None:
    if mode == "raise":
        raise ValueError(f'{message} To get NaN instead, set on_undefined="nan".')
    if mode == "nan":
        warn(message)
    elif callable(mode):
        mode(message)


def check_defined(positives: Any, negatives: Any, mode: Undefined, subject: str = ROC) -> bool:
    if positives and (negatives or subject == PRECISION):
        return True
    report(
        f"No {'negative' if positives else 'positive'} samples in targets, so {subject} undefined. "
        "Pass samples of both classes; check pos_label and ignore_index.",
        mode,
    )
    return False


def check_columns(
    undefined: Sequence[int], count: int, noun: str, mode: Undefined, subject: str
) -> None:
    if len(undefined):
        named = ", ".join(map(str, undefined[:_NAMED])) + " and others" * (len(undefined) > _NAMED)
        lack = (
            "no positive samples" if subject == PRECISION else "no positive or no negative samples"
        )
        report(
            f"{len(undefined)} of {count} {noun} have {lack}: {named}. For those, {subject} "
            "undefined, and averages leave them out.",
            mode,
        )


def check_weight_total(total: Any) -> None:
    if not total <= sys.float_info.max:
        raise ValueError("The sum of sample_weight overflows float64. Scale the weights down.")
