"""Drawing a number for each column or group. This is imported only when something is plotted."""

from collections.abc import Sequence
from typing import cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from . import _axes
from ._plotting import MAX_COLOURS, WORST_COLOURS
from ._text import literal, shortened

MAX_ROWS = 40  # More names than these cannot be read.


def draw_values(
    values: np.ndarray,
    names: Sequence[str],
    measure: str,
    higher_is_better: bool,
    ax: Axes | None,
    ends: np.ndarray | None = None,
) -> tuple[Figure, Axes]:
    """Draw a value for each name, or a series of such values with a row for each step.

    `ends` has a row of the values' lower ends, and one of their upper ends.
    """
    if values.ndim == 1 and len(values) <= MAX_ROWS:
        ax = ax or _axes.new_axes(figsize=(6.4, 1.2 + 0.22 * len(values)))
        _draw_rows(ax, values, names)
        if ends is not None:
            ax.hlines(np.arange(len(values)), *ends, color=ax.lines[-1].get_color())
        ax.set_xlabel(literal(measure))
    else:
        ax = ax or _axes.new_axes(figsize=(6.4 if values.ndim == 1 else 8.4, 4.8))
        last = np.atleast_2d(values)[-1]
        defined = np.flatnonzero(~np.isnan(last))
        worst_first = defined[np.argsort(last[defined] * (1 if higher_is_better else -1))]
        (_draw_ranking if values.ndim == 1 else _draw_series)(ax, values, names, worst_first)
        if ends is not None:
            ranks = np.arange(len(worst_first)) + 1
            ax.vlines(ranks, *ends[:, worst_first], linewidth=0.6, alpha=0.3, zorder=1)
        ax.set_ylabel(literal(measure))
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.grid(alpha=0.3)
    return cast(Figure, ax.figure), ax


def _draw_rows(ax: Axes, values: np.ndarray, names: Sequence[str]) -> None:
    rows = np.arange(len(values))
    ax.plot(values, rows, "o")
    notes = np.where(np.isnan(values), " (undefined)", "")
    labels = [literal(shortened(name) + note) for name, note in zip(names, notes, strict=True)]
    ax.set_yticks(rows, labels)
    ax.set_ylim(len(values) - 0.5, -0.5)


def _draw_ranking(ax: Axes, values: np.ndarray, names: Sequence[str], order: np.ndarray) -> None:
    ax.plot(np.arange(len(order)) + 1, values[order])
    for place, (i, color) in enumerate(zip(order, WORST_COLOURS, strict=False), 1):
        entry = literal(f"worst: {shortened(names[i])} ({values[i]:.3f})")
        ax.plot(place, values[i], "o", color=color, label=entry)
    if undefined := len(values) - len(order):
        ax.plot([], [], " ", label=f"{undefined:,} undefined, not drawn")
    ax.set_xlabel(f"Rank among {len(order):,}, from the worst")
    ax.legend(loc="best", fontsize="small")


def _draw_series(ax: Axes, values: np.ndarray, names: Sequence[str], order: np.ndarray) -> None:
    steps = np.arange(len(values))
    if len(names) <= MAX_COLOURS:
        for name, series in zip(names, values.T, strict=True):
            ax.plot(steps, series, "o-", label=literal(shortened(name)))
    elif len(order):
        paths = [np.stack([steps, values[:, i]], 1) for i in order[:: len(order) // 300 + 1]]
        alpha = min(0.5, 2 / len(paths) ** 0.5)
        ax.add_collection(LineCollection(paths, colors="C0", linewidths=0.6, alpha=alpha))
        median = np.ma.median(np.ma.masked_invalid(values), 1)
        ax.plot(steps, median, "o-", color="0.1", label=f"median of {len(names):,}")
        for i, color in zip(order, WORST_COLOURS, strict=False):
            entry = literal(f"worst: {shortened(names[i])}")
            ax.plot(steps, values[:, i], color=color, linewidth=1, label=entry)
    ax.set_xlabel("Step")
    if ax.lines:
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize="small")
