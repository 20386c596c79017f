"""The options that say how a batch is read, and the checks on every option."""

import hashlib
import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, Literal, TypeAlias

import numpy as np
import torch
from torch import Tensor

from ._backend.arrays import CPU
from ._backend.conversion import Values, as_tensor

Thresholds: TypeAlias = int | Sequence[float] | np.ndarray | Tensor | None
OnUndefined: TypeAlias = Literal["nan", "raise"]

MAX_THRESHOLDS = 2**24  # A finer even grid has no distinct float32 values.


def _plain(value: Any) -> Any:
    """A 0-d tensor or NumPy scalar as a Python number; anything else as it is."""
    return value.item() if getattr(value, "ndim", None) == 0 else value


def check_number(name: str, value: Any, interval: str, high: float = 1.0) -> float:
    """`value` as a float in 0 to `high`, with the ends that `interval`, such as "(]", includes."""
    value = _plain(value)
    expected = f"{name} must be a number in {interval[0]}0, {high:g}{interval[1]}"
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{expected}, but got {value!r}.")
    number = float(value)
    above = number > 0 if interval[0] == "(" else number >= 0
    below = number < high if interval[1] == ")" else number <= high
    if not (above and below):
        raise ValueError(f"{expected}, but got {value!r}.")
    return number


def check_integer(name: str, value: Any, least: int = -(2**63)) -> int:
    value = _plain(value)
    if not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer, but got {value!r}.")
    if not least <= int(value) < 2**63:
        raise ValueError(f"{name} must be at least {least} and below 2**63, but got {value}.")
    return int(value)


def check_choice(name: str, value: Any, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be {' or '.join(map(repr, choices))}, but got {value!r}.")


def check_max_fpr(max_fpr: float | None) -> float | None:
    return None if max_fpr is None else check_number("max_fpr", max_fpr, "(]")


class Grid:
    """The thresholds of a binned curve, from high to low."""

    def __init__(self, thresholds: int | Values) -> None:
        thresholds = _plain(thresholds)
        self.even = isinstance(thresholds, Integral)
        # Python floats have no dtype of their own: as in `preds >= 0.7`, they take the scores'.
        self._untyped = isinstance(thresholds, Sequence)
        if self.even:
            size = check_integer("thresholds", thresholds, least=2)
            _check_grid_size(size)
            values = torch.linspace(0, 1, size, dtype=torch.float32, device=CPU)
        else:
            values = as_tensor("thresholds", thresholds).cpu()
            if values.ndim != 1 or not len(values) or values.isnan().any():
                raise ValueError(
                    "thresholds must be an int of at least 2, or a flat, non-empty list of scores "
                    f"without NaN, but got {thresholds!r}."
                )
            _check_grid_size(len(values))
        self._values = values.double().sort(descending=True).values + 0.0
        self._by_dtype: dict[torch.dtype, Tensor] = {}

    def values(self, dtype: torch.dtype) -> Tensor:
        """The thresholds in the scores' dtype, rounded up so that `>=` picks the same scores."""
        if dtype not in self._by_dtype:
            exact = self._values
            if self._untyped and dtype != torch.float64:
                exact = exact.float().double()
            near = exact.to(dtype)
            above = near.nextafter(torch.full_like(near, math.inf))
            self._by_dtype[dtype] = near.where(near.double() >= exact, above)
        return self._by_dtype[dtype]

    def __len__(self) -> int:
        return len(self._values)

    def __str__(self) -> str:
        if self.even:
            return str(len(self))
        digest = hashlib.sha256(self._values.numpy().astype("<f8").tobytes()).hexdigest()[:16]
        return f"<{len(self)} {'listed' if self._untyped else 'typed'} values {digest}>"


def _check_grid_size(size: int) -> None:
    if size > MAX_THRESHOLDS:
        raise ValueError(
            f"thresholds can hold at most {MAX_THRESHOLDS} values, but got {size}. "
            "Leave it at None for the exact curve."
        )


class Options:
    """The checked options that every function and metric takes."""

    def __init__(
        self,
        thresholds: Thresholds,
        ignore_index: int | None,
        validate_args: bool,
        pos_label: int | None,
        on_undefined: OnUndefined,
    ) -> None:
        if not isinstance(validate_args, bool):
            raise TypeError(f"validate_args must be True or False, but got {validate_args!r}.")
        check_choice("on_undefined", on_undefined, ("nan", "raise"))
        if ignore_index is not None:
            ignore_index = check_integer("ignore_index", ignore_index)
        if pos_label is not None:
            pos_label = check_integer("pos_label", pos_label)
            if pos_label == ignore_index:
                raise ValueError(
                    f"pos_label and ignore_index are both {pos_label}, which would ignore every "
                    "positive sample. Change one of them."
                )
        self.grid = None if thresholds is None else Grid(thresholds)
        self.ignore_index = ignore_index
        self.validate_args = validate_args
        self.pos_label = pos_label
        self.on_undefined = on_undefined

    def __str__(self) -> str:
        """The options that shape a state. Checkpoints store this text, so it must not change."""
        return (
            f"thresholds={self.grid}, ignore_index={self.ignore_index}, pos_label={self.pos_label}"
        )
