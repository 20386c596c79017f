"""The mean of several columns' curves: at each FPR, or at each threshold."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from .._backend.arrays import counting_device, move

_STEEPEST = 2.0**30  # Steeper pieces count as vertical, so that all slopes sum to less than 2^53.


def at_each_fpr(fpr: Iterable[Tensor], tpr: Iterable[Tensor]) -> tuple[Tensor, Tensor]:
    """The corners of the defined ROC curves' mean TPR, as a function of the FPR.

    A curve is the sum of its rising pieces: jumps, and ramps where classes tie. One running sum
    adds up those of all columns, so the work does not grow with the number of columns.
    """
    x, y = _closed(fpr), _closed(tpr)
    # This leaves out the way back from one column's end, and the NaN of undefined columns.
    rising = ((y[1:] > y[:-1]) & (x[1:] >= x[:-1])).nonzero()[:, 0]
    pieces = torch.stack([x[rising], x[rising + 1], y[rising], y[rising + 1]])
    left, right, low, high = pieces.cpu().double().numpy()
    rise = high - low
    is_ramp = rise < (right - left) * _STEEPEST
    slope = rise[is_ramp] / (right - left)[is_ramp]
    places = [left[is_ramp], right[is_ramp], (left + right)[~is_ramp] / 2, [0.0, 1.0]]
    corners, index = np.unique(np.concatenate(places), return_inverse=True)
    starts, ends, jumps = np.split(index[:-2], [len(slope), 2 * len(slope)])

    def running(slopes: np.ndarray) -> np.ndarray:
        begun, ended = (np.bincount(at, slopes, len(corners)) for at in (starts, ends))
        return (begun - ended).cumsum()[:-1]

    # Whole numbers cancel exactly, so a steep ramp leaves no rounding error behind it.
    slopes = sum(map(running, np.modf(slope)))
    steps = np.zeros((len(corners), 2))  # up to each corner, and then straight up from it
    steps[1:, 0] = np.maximum(slopes, 0) * np.diff(corners)
    steps[:, 1] = np.bincount(jumps, rise[~is_ramp], len(corners))
    is_point = (steps > [-1, 0]).ravel()
    heights = steps.cumsum()[is_point]
    with np.errstate(invalid="ignore"):
        means = corners.repeat(2)[is_point], heights / heights[-1]
    return move(torch.from_numpy(means[0]), x.device), move(torch.from_numpy(means[1]), x.device)


def _closed(rates: Iterable[Tensor]) -> Tensor:
    """The columns end to end, each from 0 to 1, which a binned curve need not reach."""
    columns = list(rates)
    zero, one = columns[0].new_zeros(1), columns[0].new_ones(1)
    return torch.cat([part for column in columns for part in (zero, column, one)])


def of_rows(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """The mean of both rates over the defined columns of binned curves."""
    undefined = (first[:, :1] + second[:, :1]).isnan()
    device, count = first.device, (~undefined).sum()
    means = []
    for rates in (first, second):
        unit, units = _as_integers(rates.masked_fill(undefined, 0), len(rates))
        means.append(move(units.sum(0).double() / (count.to(units.device) * unit), device))
    return means[0], means[1]


def _as_integers(rates: Tensor, columns: int) -> tuple[int, Tensor]:
    """A unit, and the rates as whole numbers of it, whose sum over the columns fits int64.

    Integer sums are exact in any order, so a mean of rising rates rises, and ends at exactly 1.
    """
    unit = 1 << (62 - columns.bit_length())
    return unit, (move(rates, counting_device(rates.device)).double() * unit).round_().long()


def of_steps(
    both_rates: tuple[Tensor, Tensor], origin: tuple[int, int], thresholds: Tensor, sizes: list[int]
) -> list[Tensor]:
    """Both mean rates at the origin and at each distinct threshold, then those thresholds.

    The columns lie end to end, with these `sizes`. Each starts at `origin` and goes on from its
    highest threshold down. One running sum adds up the steps that the columns take at their own
    thresholds, so the work does not grow with the number of columns.
    """
    device, counting = thresholds.device, counting_device(thresholds.device)
    ends = torch.tensor(sizes, device=counting).cumsum(0)
    is_step = ~move(both_rates[0] + both_rates[1], counting).isnan()
    columns = is_step[ends - 1].sum()
    is_step[:1] = False
    steps = is_step.index_fill_(0, ends[:-1], False).nonzero()[:, 0]
    falling, order = move(thresholds, counting)[steps].sort(descending=True)
    steps = steps[order]
    distinct, ties = falling.unique_consecutive(return_counts=True)
    rows = torch.cat([ties.new_zeros(1), ties.cumsum(0)])

    means = []
    for rates, start in zip(both_rates, origin, strict=True):
        unit, units = _as_integers(rates.nan_to_num(), len(sizes))
        total = columns * unit
        sums = torch.cat([start * total.reshape(1), units[steps] - units[steps - 1]]).cumsum(0)
        means.append(sums[rows].double() / total)
    return [move(field, device) for field in (*means, distinct)]
