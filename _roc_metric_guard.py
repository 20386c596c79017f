"""The entry points through which each Lightning `Trainer` gets roc_metric's guard.

Lightning loads this module in every program that builds a `Trainer`. It lies outside the package
so that a program that does not use roc_metric imports none of it, and gets no callback.
"""

import sys
from typing import Any

_passed_over: set[str] = set()  # the packages that have built a Trainer with no guard


def for_lightning() -> list[Any]:
    return _callbacks("lightning.pytorch")


def for_pytorch_lightning() -> list[Any]:
    return _callbacks("pytorch_lightning")


def _callbacks(package: str) -> list[Any]:
    if "roc_metric.metrics" not in sys.modules:
        _passed_over.add(package)
        return []
    from roc_metric.lightning._guard import new_guard

    return [new_guard(package)]


def guard_earlier_trainers() -> None:
    """Called for each new metric, since a program may build its `Trainer` before it imports any."""
    while _passed_over:
        from roc_metric.lightning._guard import guard_every_trainer

        guard_every_trainer(_passed_over.pop())
