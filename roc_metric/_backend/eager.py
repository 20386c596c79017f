"""Keeping `torch.compile` out of code whose shapes depend on the data."""

import functools
import sys
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import torch

P = ParamSpec("P")
R = TypeVar("R")


def eager(function: Callable[P, R]) -> Callable[P, R]:
    """`torch.compiler.disable`, without the second that importing the compiler takes."""
    if "torch._dynamo" in sys.modules:
        return torch.compiler.disable(function)
    disabled: Callable[P, R] | None = None

    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        nonlocal disabled
        if disabled is None:
            if "torch._dynamo" not in sys.modules:
                return function(*args, **kwargs)
            disabled = torch.compiler.disable(function)
        return disabled(*args, **kwargs)

    # The compiler counts recompilations per code object, so each wrapper needs one of its own.
    wrapper.__code__ = wrapper.__code__.replace()  # type: ignore[attr-defined]
    return wrapper
