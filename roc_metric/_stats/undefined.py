"""What happens where a class has no samples: an error, a warning, or a quiet NaN."""

import sys
import warnings
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

# A function is called with the message, in place of a warning.
Undefined: TypeAlias = Literal["nan", "raise", "quiet"] | Callable[[str], None]

_OUR_FRAMES = ("roc_metric.", "torch._dynamo.", "torch.nn.modules.module")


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


def check_weight_total(total: Any) -> None:
    if not total <= sys.float_info.max:
        raise ValueError("The sum of sample_weight overflows float64. Scale the weights down.")
