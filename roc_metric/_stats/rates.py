"""Numbers that are read off an ROC curve's rates.

The rates rise along the last dimension, from (0, 0) to (1, 1). Any leading dimensions hold more
curves, such as a bootstrap's resamples. No function here waits for an accelerator.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from .._backend.arrays import Array, to_array
from .._options import check_number


class Span(NamedTuple):
    """The part of a curve that an area covers."""

    low: float = 0.0
    high: float = 1.0
    of_tpr: bool = False


WHOLE = Span()


def check_span(
    fpr_range: tuple[float, float] | None, tpr_range: tuple[float, float] | None
) -> Span:
    if fpr_range is not None and tpr_range is not None:
        raise ValueError("Pass fpr_range or tpr_range, but not both.")
    name, bounds = ("fpr_range", fpr_range) if tpr_range is None else ("tpr_range", tpr_range)
    if bounds is None:
        return WHOLE
    expected = f"{name} must be a pair (low, high) with low < high, but got {bounds!r}."
    try:
        first, second = bounds
    except (TypeError, ValueError) as error:
        raise type(error)(expected) from None
    low, high = (check_number(name, bound, "[]") for bound in (first, second))
    if low >= high:
        raise ValueError(expected)
    return Span(low, high, tpr_range is not None)


def search(rising: Tensor, values: Tensor, right: bool = False) -> Tensor:
    """`torch.searchsorted` of the same flat `values` in every curve."""
    values = values.expand(*rising.shape[:-1], -1).contiguous()
    return torch.searchsorted(rising, values, right=right)


def interpolate(x: Tensor, y: Tensor, at: Tensor) -> Tensor:
    """y at each x in `at`. Where the curve is vertical, this is its top."""
    after = search(x, at, right=True).clamp(1, x.shape[-1] - 1)
    x0, x1, y0, y1 = (rates.gather(-1, i) for rates in (x, y) for i in (after - 1, after))
    return torch.where(at < x1, y0 + (y1 - y0) * ((at - x0) / (x1 - x0)), y1)


def row_dot(a: Array, b: Array) -> Tensor:
    """Sums of products along the last dimension. On the host, no thread count changes them."""
    a *= b
    return torch.as_tensor(a.sum(-1), device=a.device)


def area(fpr: Tensor, tpr: Tensor, span: Span = WHOLE, standardize: bool = False) -> Tensor:
    """The trapezoids under TPR over a span of FPR, or under specificity over a span of TPR."""
    low, high, of_tpr = span
    along, across = (tpr, fpr) if of_tpr else (fpr, tpr)
    if along.ndim == 1 and along.is_cpu and (low, high) != (0, 1):  # Skip the points far outside.
        start, stop = along.numpy().searchsorted([low, high], side="right")
        rows = slice(max(start - 1, 0), stop + 2)  # at least two, even where all rates are NaN
        along, across = along[rows], across[rows]
    x, y = to_array(along), to_array(across)
    if (low, high) != (0, 1):
        # Both rates rise, so clipping them moves each point outside the span to its nearer end.
        ends = (interpolate(along, across, along.new_full((1,), end)) for end in (low, high))
        x, y = x.clip(low, high), y.clip(*map(to_array, ends))
    perfect, middle = high - low, (low + high) / 2
    under = (row_dot(x[..., 1:] - x[..., :-1], y[..., 1:] + y[..., :-1]) / 2).clamp(max=perfect)
    value, chance = (perfect - under, 1 - middle) if of_tpr else (under, middle)
    # McClish's scale, from the mean height of the curve and of the diagonal.
    return (1 + (value / perfect - chance) / (1 - chance)) / 2 if standardize else value


def count_before_eer(fpr: Tensor, tpr: Tensor) -> Tensor:
    """How many points have FPR < 1 - TPR, with a last dimension of size 1.

    It looks at every `step`-th point and then within one step, so it reads 2 sqrt(n) of n points.
    """
    size = fpr.shape[-1]
    step = math.isqrt(size)
    steps = (fpr[..., ::step] + tpr[..., ::step] < 1).sum(-1, keepdim=True)
    start = (steps - 1).clamp(min=0) * step
    window = (start + torch.arange(step, device=fpr.device)).clamp(max=size - 1)
    within = (fpr.gather(-1, window) + tpr.gather(-1, window) < 1).sum(-1, keepdim=True)
    return (start + within).clamp(max=size)


def eer(fpr: Tensor, tpr: Tensor) -> Tensor:
    """The FPR at which the curve crosses FPR = 1 - TPR."""
    after = count_before_eer(fpr, tpr).clamp(1, fpr.shape[-1] - 1)
    x0, x1, y0, y1 = (rates.gather(-1, i) for rates in (fpr, tpr) for i in (after - 1, after))
    return (x0 + (x1 - x0) * (1 - x0 - y0) / ((x1 - x0) + (y1 - y0))).squeeze(-1)
