"""Drawing curves. This module is imported only when something is plotted."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np
import torch
from torch import Tensor

from .._options import check_choice
from ._text import literal, shortened

try:
    from matplotlib.axes import Axes
    from matplotlib.cbook import normalize_kwargs
    from matplotlib.collections import LineCollection
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    from . import _axes
    from ._axes import detached_axes as detached_axes
except ModuleNotFoundError as error:
    error.add_note("Plots need matplotlib: run `pip install matplotlib`.")
    raise

Curve: TypeAlias = Any  # one of the result types, which import this module

MAX_POINTS = 4000
KINDS = ("roc", "log", "loglog", "det")
MAX_COLOURS = 10  # matplotlib's cycle repeats after this many.
WORST_COLOURS = ("C3", "C1", "C4")
_MAX_FAINT_LINES = 300  # More would only paint over these.


class _Line(NamedTuple):
    """A thinned curve on the host: (FPR, TPR) or (recall, precision), with x rising."""

    x: np.ndarray
    y: np.ndarray


class Band(NamedTuple):
    """The ends of TPR's interval at each FPR, and those of the legend's score."""

    fpr: np.ndarray
    low: np.ndarray
    high: np.ndarray
    score: tuple[float, float]
    level: float


def check_options(kind: str, line_options: dict[str, Any]) -> dict[str, Any]:
    """The curve's style. A bad option fails here, before there is a figure to leak."""
    check_choice("kind", kind, KINDS)
    style: dict[str, Any] = {"linewidth": 1.8} | normalize_kwargs(line_options, Line2D)
    Line2D([], [], **style)
    return style


def draw_result(
    result: Curve,
    ax: Axes | None = None,
    *,
    kind: str = "roc",
    label: str | Sequence[str] | None = None,
    title: str | None = None,
    axis_labels: Sequence[str] = (),
    score: Tensor | float | Sequence[float] | bool | None = None,
    **line_options: Any,
) -> tuple[Figure, Axes]:
    """Draw any curve result, whole or thinned. Precision-recall curves have only one kind.

    The legend shows `score`, which has a value for each column, in place of the result's own
    AUC, EER or average precision. It shows none if `score` is False.
    """
    style = check_options(kind, line_options)
    if _is_precision_recall(result):
        if kind != "roc":
            raise ValueError(f"Only ROC curves have a kind of plot, but got {kind=}. Leave it out.")
        kind = "pr"
    if not hasattr(result, "column"):
        (value,) = _scores([result], kind, score)
        ax = _axes.prepare(ax, kind)
        line = _line(result, MAX_POINTS)
        _draw_line(ax, kind, line, _entry(kind, label, value), style, chance="0.55")
        heading = None
    else:
        curves = [result.column(i) for i in range(len(result[0]))]
        names, values = _names(label, result.names, len(curves)), _scores(curves, kind, score)
        ax = _axes.prepare(ax, kind)
        _draw_columns(ax, kind, curves, names, values, style)
        heading = literal(label) if isinstance(label, str) else None
    if title is not None:
        ax.set_title(literal(title), fontsize="medium")
    if axis_labels:
        ax.set(xlabel=literal(axis_labels[0]), ylabel=literal(axis_labels[1]))
    _axes.place_legend(ax, kind, heading)
    return cast(Figure, ax.figure), ax


def draw_band(
    curve: Curve,
    score: float,
    band: Band,
    ax: Axes | None,
    kind: str,
    label: str | None,
    style: dict[str, Any],
) -> tuple[Figure, Axes]:
    """Draw a curve inside its band. `style` is from `check_options`."""
    ax = _axes.prepare(ax, kind)
    low, high = (_number(kind, end) for end in band.score)
    entry = _entry(kind, label, score)
    if not math.isnan(score):  # On a line of its own, so that the legend fits into a corner.
        entry += f"\n{100 * band.level:g}% CI {low} to {high}"
    _draw_line(ax, kind, _line(curve, MAX_POINTS), entry, style)
    (x, lower), (_, upper) = (_axes.coordinates(kind, band.fpr, y) for y in (band.low, band.high))
    ax.fill_between(x, lower, upper, color=ax.lines[-1].get_color(), alpha=0.2, linewidth=0)
    _axes.place_legend(ax, kind)
    return cast(Figure, ax.figure), ax


def _is_precision_recall(curve: Curve) -> bool:
    return hasattr(curve, "recall")


def _scores(curves: Sequence[Curve], kind: str, given: Any) -> list[float | None]:
    if given is False:
        return [None] * len(curves)
    if given is None or given is True:
        method = {"pr": "average_precision", "det": "eer"}.get(kind, "auc")
        return torch.stack([getattr(curve, method)() for curve in curves]).tolist()
    values = np.ravel(given.tolist() if isinstance(given, Tensor) else given).tolist()
    if len(values) != len(curves):
        raise ValueError(
            f"score must have one value for each of the {len(curves)} curves, but has "
            f"{len(values)}. Leave it out to show the curves' own."
        )
    return values


def _names(label: str | Sequence[str] | None, own: Sequence[str] | None, count: int) -> list[str]:
    given = own or range(count) if label is None or isinstance(label, str) else label
    names = [shortened(str(name)) for name in given]
    if len(names) != count:
        raise ValueError(
            f"label must be one string, or a name for each of the {count} columns, but has "
            f"{len(names)} names."
        )
    return names


def _entry(kind: str, label: object, value: float | None, prefix: str = "") -> str:
    """A legend's text for one curve, which is empty where there is nothing to say."""
    name = "" if label is None else str(label)
    if value is None:
        return name
    measure = prefix + {"pr": "AP", "det": "EER"}.get(kind, "AUC")
    score = f"{measure} undefined" if math.isnan(value) else f"{measure} = {_number(kind, value)}"
    return f"{name} ({score})" if name else score


def _number(kind: str, score: float) -> str:
    return f"{100 * score:.3g}%" if kind == "det" else f"{score:.3f}"


def _line(curve: Curve, max_points: int) -> _Line:
    first, second = torch.stack(curve.thin(max_points)[:2]).cpu().double().numpy()
    return _Line(second[::-1], first[::-1]) if _is_precision_recall(curve) else _Line(first, second)


def _path(kind: str, line: _Line, max_points: int) -> tuple[np.ndarray, np.ndarray]:
    """The vertices that draw `line` on axes of this kind."""
    x, y = line
    if kind == "pr":  # Steps, whose area is the average precision.
        return x.repeat(2)[1:-1], y.repeat(2)[2:]
    if kind != "roc":  # The diagonal segments that ties make bend on these axes.
        diagonal = np.flatnonzero((np.diff(x) > 0) & (np.diff(y) > 0))
        count = min(64, max_points // max(len(diagonal), 1))
        shares = 1 / (1 + np.exp(-np.linspace(-7, 7, count + 2)[1:-1]))
        index = np.arange(len(x))
        along = np.union1d(index, diagonal[:, None] + shares)
        x, y = np.interp(along, index, x), np.interp(along, index, y)
    return _axes.coordinates(kind, x, y)


def _draw_line(
    ax: Axes, kind: str, line: _Line, entry: str, style: dict[str, Any], chance: str | None = None
) -> None:
    """`chance` colours a precision-recall curve's chance line: "own" for the curve's colour."""
    _axes.fit(ax, kind, *line)
    (drawn,) = ax.plot(*_path(kind, line, MAX_POINTS), **style)
    if entry:
        drawn.set_label(literal(entry))
    # Flagging every sample gives the prevalence as precision. A binned curve may stop short of it.
    if kind == "pr" and chance and line.x[-1] == 1:
        color = drawn.get_color() if chance == "own" else chance
        _axes.draw_chance(ax, kind, [0, 1], [line.y[-1]] * 2, color)


def _draw_columns(
    ax: Axes,
    kind: str,
    curves: Sequence[Curve],
    names: list[str],
    values: list[float | None],
    style: dict[str, Any],
) -> None:
    starts = torch.stack([curve[0][0] + curve[1][0] for curve in curves]).tolist()
    defined = [i for i, start in enumerate(starts) if not math.isnan(start)]
    if len(defined) <= MAX_COLOURS:
        for i in range(len(curves)) if len(curves) <= MAX_COLOURS else defined:
            line = _line(curves[i], MAX_POINTS)
            _draw_line(ax, kind, line, _entry(kind, names[i], values[i]), style, chance="own")
    else:
        known = {i: value for i in defined if (value := values[i]) is not None}
        worst_first = sorted(known, key=known.__getitem__, reverse=kind == "det")
        _draw_crowd(ax, kind, [curves[i] for i in worst_first or defined], [*known.values()], style)
        for i, color in zip(worst_first, WORST_COLOURS, strict=False):
            entry = _entry(kind, f"worst: {names[i]}", known[i])
            options = style | {"color": color, "linewidth": 1}
            _draw_line(ax, kind, _line(curves[i], MAX_POINTS), entry, options)
    if len(curves) > max(MAX_COLOURS, len(defined)):
        ax.plot([], [], " ", label=f"{len(curves) - len(defined):,} undefined, not drawn")


def _draw_crowd(
    ax: Axes,
    kind: str,
    curves: list[Curve],
    values: list[float],
    style: dict[str, Any],
) -> None:
    """Faint lines that are spread evenly over `curves`, under the median of all at each x."""
    lines = [_line(curve, 200) for curve in curves]
    least = min(x.min(where=x > 0, initial=1) for x, _ in lines)
    grid = np.union1d(np.linspace(0, 1, 201), np.geomspace(least, 1, 200))
    if kind == "pr":
        heights = [y[np.searchsorted(x, grid.clip(least)).clip(max=len(x) - 1)] for x, y in lines]
    else:
        heights = [np.interp(grid, x, y) for x, y in lines]
    mean = math.fsum(values) / len(values) if values else None
    entry = _entry(kind, f"median of {len(lines):,}", mean, prefix="mean ")
    _draw_line(ax, kind, _Line(grid, np.median(heights, 0)), entry, {"color": "0.1"} | style)

    shown = np.unique(np.linspace(0, len(lines) - 1, _MAX_FAINT_LINES).round().astype(int))
    paths = [np.stack(_path(kind, lines[i], 200), 1) for i in shown]
    alpha = min(0.5, 2 / math.sqrt(len(paths)))
    color = style.get("color", "C0")
    faint = LineCollection(paths, colors=color, linewidths=0.6, alpha=alpha, zorder=1.5)
    ax.add_collection(faint, autolim=False)
