"""Drawing a curve. This module is imported only when something is plotted."""

import math
from typing import cast

import numpy as np
import torch
from torch import Tensor

from .._options import check_choice

try:
    from matplotlib.axes import Axes
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure
    from matplotlib.ticker import FuncFormatter, NullLocator
except ModuleNotFoundError as error:
    error.add_note("Plots need matplotlib: run `pip install matplotlib`.")
    raise

MAX_POINTS = 4000
KINDS = ("roc", "log", "det")
_CHANCE = "_roc_metric_chance"
_DET_TICKS = np.array([1e-8, 1e-6, 1e-4, 1e-3, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95, 0.99])
_EDGE = 1e-15  # Log and DET axes put the rates 0 and 1 at infinity; this is far enough off them.
_FIGURE = {"figsize": (4.8, 4.8), "layout": "constrained"}


def detached_axes() -> Axes:
    """Axes that pyplot does not know of, so that their figure needs no closing."""
    return FigureCanvasAgg(Figure(dpi=150, **_FIGURE)).figure.subplots()  # type: ignore[arg-type]


def draw(
    fpr: Tensor, tpr: Tensor, auc: float | None, ax: Axes | None, kind: str, label: str | None
) -> tuple[Figure, Axes]:
    check_choice("kind", kind, KINDS)
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(**_FIGURE).subplots()  # type: ignore[arg-type]
    if not any(line.get_label() == _CHANCE for line in ax.lines):
        _set_up(ax, kind)

    x, y = (rates.cpu().double().numpy() for rates in (fpr, tpr))
    if kind != "roc":
        _show_least_rate(ax, kind, x, 1 - y)
        x, y = _subdivided(x, y)
    (line,) = ax.plot(*_coordinates(kind, x, y), linewidth=1.8)
    score = None if auc is None else "AUC undefined" if math.isnan(auc) else f"AUC = {auc:.3f}"
    text = f"{label} ({score})" if label is not None and score else label or score
    if text:
        line.set_label(_literal(str(text)))
        ax.legend(loc="upper right" if kind == "det" else "lower right")
    return cast(Figure, ax.figure), ax


def _literal(text: str) -> str:
    """Matplotlib reads `$` as mathematics, and hides a label that starts with `_`."""
    return ("\N{ZERO WIDTH SPACE}" if text.startswith("_") else "") + text.replace("$", r"\$")


def _coordinates(kind: str, fpr: np.ndarray, tpr: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if kind == "det":
        return fpr.clip(_EDGE, 1 - _EDGE), (1 - tpr).clip(_EDGE, 1 - _EDGE)
    return fpr.clip(_EDGE) if kind == "log" else fpr, tpr


def _subdivided(fpr: np.ndarray, tpr: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Add points along the diagonal segments that ties make, which bend on these axes."""
    diagonal = np.flatnonzero((np.diff(fpr) > 0) & (np.diff(tpr) > 0))
    count = min(64, MAX_POINTS // max(len(diagonal), 1))
    shares = 1 / (1 + np.exp(-np.linspace(-7, 7, count + 2)[1:-1]))
    index = np.arange(len(fpr))
    along = np.union1d(index, diagonal[:, None] + shares)
    return np.interp(along, index, fpr), np.interp(along, index, tpr)


def _set_up(ax: Axes, kind: str) -> None:
    chance = np.geomspace(_EDGE, 1, 400) if kind == "log" else np.array([0.0, 1.0])
    style = {"color": "0.55", "linestyle": "--", "linewidth": 1, "label": _CHANCE}
    ax.plot(*_coordinates(kind, chance, chance), **style)  # type: ignore[arg-type]
    ax.set_xlabel("False positive rate")
    ax.set_ylabel("False negative rate" if kind == "det" else "True positive rate")
    ax.set_box_aspect(1)
    ax.grid(alpha=0.3)
    if kind == "roc":
        ax.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
    elif kind == "log":
        ax.set(xscale="log", xlim=(0.1, 1), ylim=(-0.01, 1.01))
    else:
        ax.set_xscale("function", functions=(_probit, _normal_cdf))
        ax.set_yscale("function", functions=(_probit, _normal_cdf))
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_ticks(_DET_TICKS)
            axis.set_major_formatter(FuncFormatter(lambda rate, _: f"{100 * rate:g}%"))
            axis.set_minor_locator(NullLocator())
        ax.set(xlim=(0.05, 0.9), ylim=(0.05, 0.9))


def _show_least_rate(ax: Axes, kind: str, fpr: np.ndarray, fnr: np.ndarray) -> None:
    """Widen the axes to the least error rate above 0."""
    rates = np.concatenate([fpr, fnr]) if kind == "det" else fpr
    low = min(ax.get_xlim()[0], 0.8 * rates.min(where=rates > 10 * _EDGE, initial=1))
    ax.set_xlim(left=low)
    if kind == "det":
        ax.set_ylim(bottom=low)


def _probit(rates: np.ndarray) -> np.ndarray:
    return torch.special.ndtri(
        torch.from_numpy(np.array(rates, float).clip(_EDGE, 1 - _EDGE))
    ).numpy()


def _normal_cdf(deviates: np.ndarray) -> np.ndarray:
    return torch.special.ndtr(torch.from_numpy(np.array(deviates, float))).numpy()
