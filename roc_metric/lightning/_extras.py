"""The numbers that the callback's options read off a metric's curve."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

import torch

from .._options import check_number
from ..curve import PRCurve, PRCurves, ROCCurve, ROCCurves
from ..metrics._kinds import CountsMetric

Extra: TypeAlias = Callable[[Any], Any]

_CURVES = ROCCurve, ROCCurves, PRCurve, PRCurves


def _tpr_at_fpr(limit: float, curve: ROCCurve | ROCCurves) -> torch.Tensor:
    return curve.at_fpr(limit).tpr


def _eer(curve: ROCCurve | ROCCurves) -> torch.Tensor:
    return curve.eer()


def _youden_threshold(curve: ROCCurve | ROCCurves) -> torch.Tensor:
    return curve.youden().threshold


class Extras:
    """Functions of a curve, by the names that they are logged under."""

    def __init__(
        self,
        tpr_at_fpr: float | Sequence[float],
        eer: bool,
        youden: bool,
        extra: Mapping[str, Extra] | None,
    ) -> None:
        given = [tpr_at_fpr] if isinstance(tpr_at_fpr, int | float) else tpr_at_fpr
        limits = dict.fromkeys(check_number("tpr_at_fpr", limit, "[]") for limit in given)
        # Each has the option that asked for it, its key and its function.
        self._all: list[tuple[str, str, Extra]] = [
            *(("tpr_at_fpr", f"tpr_at_fpr_{x}", partial(_tpr_at_fpr, x)) for x in limits),
            *[("eer", "eer", _eer)] * bool(eer),
            *[("youden", "youden_threshold", _youden_threshold)] * bool(youden),
            *((f"extra {key!r}", key, read) for key, read in _checked(extra or {}).items()),
        ]
        self.unused = dict.fromkeys(option for option, _, _ in self._all)

    def __bool__(self) -> bool:
        return bool(self._all)

    def read(self, name: str, metric: CountsMetric, curve: Any) -> list[tuple[str, float]]:
        """The keys and values of those that suit this kind of curve."""
        values: list[tuple[str, float]] = []
        for option, key, read in self._all:
            try:
                result = _one_or_one_each(read(curve), curve)
            except Exception as error:
                if _is_for_another_kind(error, curve):
                    continue
                raise RuntimeError(
                    f"ROCCallback's {option} failed on the {type(curve).__name__} of {name}, with "
                    f"{type(error).__name__}: {error}"
                ) from error
            self.unused.pop(option, None)
            values += ((k, float(v)) for k, v in metric._named(key, result).items())
        return values


def _checked(extra: Any) -> Mapping[str, Extra]:
    if isinstance(extra, Mapping) and all(isinstance(k, str) and callable(extra[k]) for k in extra):
        return extra
    raise TypeError(
        'extra must be a dict of names and functions, such as {"fpr95": lambda curve: '
        f"curve.at_tpr(0.95).fpr}}, but got {extra!r}."
    )


def _one_or_one_each(result: Any, curve: Any) -> torch.Tensor:
    count = len(curve[0]) if isinstance(curve, ROCCurves | PRCurves) else 0
    if hasattr(result, "_fields"):
        raise TypeError(f"It gave a whole {type(result).__name__}. Pick one of {result._fields}.")
    values = torch.as_tensor(result, dtype=torch.float64, device="cpu")
    if count and values.shape == (count,):
        return values
    if values.numel() != 1:
        each = f", or one for each of the {count} columns" * bool(count)
        raise ValueError(f"It must give one number{each}, but gave shape {tuple(values.shape)}.")
    return values.reshape(())


def _is_for_another_kind(error: Exception, curve: Any) -> bool:
    """Whether the curve lacks a method or field that another kind of curve has."""
    if not (isinstance(error, AttributeError) and error.obj is curve):
        return False
    return any(hasattr(kind, str(error.name)) for kind in _CURVES)
