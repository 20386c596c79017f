"""Numbers that are read off an ROC curve's rates.

The rates rise from (0, 0) to (1, 1). They are one curve's arrays, or 2-d tensors with a curve in
each row, such as a bootstrap's resamples. No function here waits for an accelerator.
"""

import math
import sys
from bisect import bisect_left
from typing import Any, NamedTuple

import numpy as np
import torch

from .._backend.arrays import Array, namespace, to_array
from .._options import check_number
from .lookup import as_result, search, take, where
from .reading import or_one

PIECE_POINTS = 1 << 15  # The trapezoids of this many points are summed within a core's cache.


class Extent(NamedTuple):
    """The part of a curve that an area covers."""

    low: float = 0.0
    high: float = 1.0
    of_tpr: bool = False


WHOLE = Extent()


def check_extent(
    fpr_range: tuple[float, float] | None, tpr_range: tuple[float, float] | None
) -> Extent:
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
    return Extent(low, high, tpr_range is not None)


def check_log_extent(fpr_range: tuple[float, float]) -> Extent:
    extent = check_extent(fpr_range, None)
    if extent.low < sys.float_info.min:
        raise ValueError(
            f"fpr_range must start above 0, which no logarithmic axis reaches, but got {fpr_range}."
        )
    return extent


def _step(x: Array, y: Array, after: Array) -> tuple[Array, Array, Array, Array]:
    """x0, x1, y0 and y1 of the line that ends at the point `after`."""
    before = after - 1
    return take(x, before), take(x, after), take(y, before), take(y, after)


def interpolate(x: Array, y: Array, at: Any) -> Array:
    """y at the number `at`, or at each of its values. On a vertical line, this is the top."""
    x0, x1, y0, y1 = _step(x, y, search(x, at, right=True))
    return y0 + (y1 - y0) * ((at - x0) / where(x0 < x1, x1 - x0, 1))


def row_dot(a: Array, b: Array) -> Array:
    """Sums of products along the last dimension. On the host, no thread count changes them."""
    a *= b
    return a.sum(-1)


def _twice_under(x: Array, y: Array, extent: Extent = WHOLE) -> Array:
    """Twice the area of the trapezoids, as far as they lie within the extent of x."""
    low, high, _ = extent
    ends = [] if (low, high) == (0, 1) else [interpolate(x, y, end) for end in (low, high)]
    if batched := x.ndim == 2:
        x, y, *ends = map(to_array, (x, y, *(end[:, None] for end in ends)))
    if ends:  # Both rates rise, so clipping them moves each point outside to the nearer end.
        x, y = x.clip(low, high), y.clip(*ends)
    total = row_dot(x[..., 1:] - x[..., :-1], y[..., 1:] + y[..., :-1])
    return as_result(total) if batched else total


def _twice_under_in_pieces(x: np.ndarray, y: np.ndarray, extent: Extent) -> Array:
    """`_twice_under` for a long curve on the host, which reads only the points in the extent."""
    first, last = x.searchsorted(extent[:2], side="right").clip(1, len(x) - 1).tolist()
    outer = [slice(i - 1, i + 1) for i in sorted({first, last})]
    inner = [slice(i, min(i + PIECE_POINTS + 1, last)) for i in range(first, last, PIECE_POINTS)]
    areas = [_twice_under(x[rows], y[rows], extent) for rows in outer]
    return np.float64(math.fsum(areas + [_twice_under(x[rows], y[rows]) for rows in inner]))


def area(fpr: Array, tpr: Array, extent: Extent = WHOLE, standardize: bool = False) -> Array:
    """The trapezoids under TPR over an extent of FPR, or under specificity over one of TPR."""
    low, high, of_tpr = extent
    x, y = (tpr, fpr) if of_tpr else (fpr, tpr)
    is_long = isinstance(x, np.ndarray) and len(x) > PIECE_POINTS // 4
    under = (_twice_under_in_pieces if is_long else _twice_under)(x, y, extent) / 2
    perfect = high - low
    under = where(under > perfect, perfect, under)
    value, missing = (perfect - under, under) if of_tpr else (under, perfect - under)
    if not standardize:
        return value
    # McClish's scale, from the mean gaps that the curve and the diagonal leave to a perfect curve.
    twice_gap_by_chance = low + high if of_tpr else (1 - low) + (1 - high)
    return 1 - missing / perfect / twice_gap_by_chance


def log_share(fpr: Array, extent: Extent) -> Array:
    """The part of the extent that lies above each FPR, on a logarithmic axis."""
    low, high, _ = extent
    shares = namespace(fpr).log(high / fpr.clip(low, high))
    shares /= float(np.log(high / low))
    return shares.clip(0, 1)


def log_share_of_step(start: Array, end: Array, extent: Extent) -> Array:
    """The mean `log_share` along a step between two FPRs, as a trapezoid within the extent."""
    width = end - start
    before = where(width > 0, ((extent.low - start) / or_one(width)).clip(0, 1), 0.0)
    until = where(width > 0, ((extent.high - start) / or_one(width)).clip(0, 1), 1.0)
    return before + (until - before) * (log_share(start, extent) + log_share(end, extent)) / 2


def log_area(fpr: Array, tpr: Array, extent: Extent) -> Array:
    """The mean TPR over an extent of FPR, on a logarithmic axis."""
    shares = log_share_of_step(fpr[:-1], fpr[1:], extent)
    return row_dot(shares, tpr[1:] - tpr[:-1]).clip(max=1)


def count_before_eer(fpr: Array, tpr: Array) -> Array:
    """How many points have FPR < 1 - TPR."""
    if isinstance(fpr, np.ndarray):
        return bisect_left(range(len(fpr)), 1, key=lambda i: fpr.item(i) + tpr.item(i))
    # A bisection would wait at each turn. Look at every `step`-th point, and then within one step.
    size = fpr.shape[-1]
    step = math.isqrt(size)
    steps = (fpr[..., ::step] + tpr[..., ::step] < 1).sum(-1)
    start = (steps - 1).clamp(min=0) * step
    window = start[..., None] + torch.arange(step, device=fpr.device)
    return (start + (take(fpr, window) + take(tpr, window) < 1).sum(-1)).clamp(max=size)


def eer(fpr: Array, tpr: Array) -> Array:
    """The FPR at which the curve crosses FPR = 1 - TPR."""
    return crossing(*_step(fpr, tpr, count_before_eer(fpr, tpr)))


def crossing(x0: Array, x1: Array, y0: Array, y1: Array) -> Array:
    """The x at which the line through two points has x = 1 - y."""
    return x0 + (x1 - x0) * (1 - x0 - y0) / or_one((x1 - x0) + (y1 - y0))
