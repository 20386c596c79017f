"""Each kind of plot's axes: their scales, ranges and chance line, and a place for the legend."""

from typing import Any

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.path import Path
from matplotlib.ticker import FuncFormatter, Locator, NullLocator
from matplotlib.transforms import ScaledTranslation

EDGE = 1e-15  # Log and DET axes put the rates 0 and 1 at infinity; this is far enough off them.
_CHANCE = "_roc_metric_chance_"
_FIGURE: dict[str, Any] = {"figsize": (4.8, 4.8), "layout": "constrained"}
_DET_TOP = 0.99  # Error rates above this are of no interest, and would take up half of the axes.
_DET_MARGINS = np.array([-0.2, 0.2])  # in normal deviates
# Ticks that come first win where there is no room for all.
_DET_TICKS = (0.5, 0.01, 0.1, 0.9, 0.99, *(10.0**-k for k in range(3, 13)), 0.05, 0.2, 0.8, 0.95)
_DET_TICKS += (0.02, 0.3, 0.7, 0.4, 0.6, 0.005, 0.002, 0.0005, 0.0002)
_CORNERS: dict[str, tuple[Any, ...]] = {
    "det": ("upper right", "lower left"),
    "pr": ("lower left", "upper right", "lower right"),
}


def detached_axes() -> Axes:
    """Axes that pyplot does not know of, so that their figure needs no closing."""
    return FigureCanvasAgg(Figure(dpi=150, **_FIGURE)).figure.subplots()


def new_axes(**figure_options: Any) -> Axes:
    from matplotlib import pyplot

    return pyplot.figure(**_FIGURE | figure_options).subplots()


def prepare(ax: Axes | None, kind: str) -> Axes:
    """`ax`, or the axes of a new pyplot figure, set up for `kind` unless they already are."""
    ax = ax or new_axes()
    labels = (str(line.get_label()) for line in ax.lines)
    present = {label.removeprefix(_CHANCE) for label in labels if label.startswith(_CHANCE)}
    if not present:
        _set_up(ax, kind)
    elif present != {kind}:
        raise ValueError(
            f"These axes hold a {present.pop()!r} plot, so they cannot take a {kind!r} one. "
            "Pass the same kind of plot, or other axes."
        )
    return ax


def coordinates(kind: str, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where the points (FPR, TPR), or (recall, precision), lie on axes of this kind."""
    if kind == "det":
        return x.clip(EDGE, 1 - EDGE), (1 - y).clip(EDGE, 1 - EDGE)
    return x.clip(EDGE) if "log" in kind else x, y.clip(EDGE) if kind == "loglog" else y


def draw_chance(ax: Axes, kind: str, x: Any, y: Any, color: Any = "0.55") -> None:
    ax.plot(x, y, color=color, linestyle="--", linewidth=1, label=_CHANCE + kind)


def _set_up(ax: Axes, kind: str) -> None:
    diagonal = np.geomspace(EDGE, 1, 400) if kind == "log" else np.array([0.0, 1.0])
    if kind == "pr":  # Chance depends on the curve, so this line only marks the axes as set up.
        diagonal = diagonal[:0]
    draw_chance(ax, kind, *coordinates(kind, diagonal, diagonal))
    ax.set_xlabel("Recall" if kind == "pr" else "False positive rate")
    ax.set_ylabel({"pr": "Precision", "det": "False negative rate"}.get(kind, "True positive rate"))
    ax.set_box_aspect(1)
    ax.grid(alpha=0.3)
    ax.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
    if "log" in kind:
        ax.set(xlim=(0.1, 1), xscale="log")
    if kind == "loglog":
        ax.set(ylim=(0.1, 1.1), yscale="log")
    if kind == "det":
        ax.set(xlim=(0.05, 0.5), ylim=(0.05, 0.5))
        ax.set_xscale("function", functions=(_probit, _normal_cdf))
        ax.set_yscale("function", functions=(_probit, _normal_cdf))
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_locator(_PercentLocator())
            axis.set_major_formatter(FuncFormatter(lambda rate, _: f"{100 * rate:g}%"))
            axis.set_minor_locator(NullLocator())


def fit(ax: Axes, kind: str, fpr: np.ndarray, tpr: np.ndarray) -> None:
    """Give axes that cannot show a rate of 0 the range of these points, which are not yet drawn."""
    if kind == "det":
        errors = np.stack([fpr, 1 - tpr])
        inside = (errors > 10 * EDGE) & (errors <= _DET_TOP)
        # Where one error rate is 0, a point lies off the axes, and the other rate needs no room.
        seen = errors[:, inside.all(0)] if inside.all(0).any() else errors[inside]
        if not seen.size:
            return
        low, high = _normal_cdf(_probit(np.array([seen.min(), seen.max()])) + _DET_MARGINS)
        if len(ax.lines) > 1:
            low, high = min(low, ax.get_xlim()[0]), max(high, ax.get_xlim()[1])
        ax.set(xlim=(low, high), ylim=(low, high))
    elif "log" in kind:
        seen = np.concatenate([fpr, tpr[fpr > 0]]) if kind == "loglog" else fpr
        low = min(ax.get_xlim()[0], 0.8 * seen.min(where=seen > 10 * EDGE, initial=1))
        ax.set_xlim(left=low)
        if kind == "loglog":
            ax.set_ylim(bottom=low)


def place_legend(ax: Axes, kind: str, title: str | None = None) -> None:
    """Put the legend in a corner that no curve or band touches, or else below the axes."""
    entries = len(ax.get_legend_handles_labels()[1])
    if not entries:
        return
    ax.apply_aspect()
    curves = [line for line in ax.lines if not str(line.get_label()).startswith(_CHANCE)]
    paths = [(line.get_path(), False) for line in curves]
    for collection in ax.collections:
        # Faint lines fill the axes, and a legend over a few of them hides nothing of note.
        if isinstance(collection, PolyCollection):
            paths += [(path, True) for path in collection.get_paths()]
    drawn = [(Path(ax.transData.transform(path.vertices)), filled) for path, filled in paths]
    style: dict[str, Any] = {"title": title, "fontsize": "small" if entries > 3 else None}
    for corner in _CORNERS.get(kind, ("lower right", "upper left")):
        box = ax.legend(loc=corner, **style).get_window_extent().padded(2)
        fits = box.width <= ax.bbox.width
        if fits and not any(path.intersects_bbox(box, filled) for path, filled in drawn):
            return
    below = ax.xaxis.get_tightbbox() or ax.bbox
    # The gap is in inches, so that it stays when the axes shrink to make room.
    gap = ScaledTranslation(0, (below.y0 - ax.bbox.y0) / ax.figure.dpi, ax.figure.dpi_scale_trans)
    two_fit = entries > 5 and 2 * box.width <= 1.1 * ax.bbox.width
    anchor = {"bbox_to_anchor": (0.5, 0), "bbox_transform": ax.transAxes + gap}
    ax.legend(loc="upper center", ncols=1 + two_fit, **anchor | style)


class _PercentLocator(Locator):
    """Round percentages, as many as have room on a normal-deviate axis."""

    def __call__(self) -> list[float]:
        assert self.axis is not None
        low, high = sorted(_probit(np.array(self.axis.get_view_interval())))
        chosen: dict[float, float] = {}
        for rate, at in zip(_DET_TICKS, _probit(np.array(_DET_TICKS)), strict=True):
            room = (high - low) / (6 if rate < 1e-3 else 9)  # Small rates have long labels.
            if low <= at <= high and all(abs(at - other) >= room for other in chosen.values()):
                chosen[rate] = at
        return sorted(chosen)


def _probit(rates: np.ndarray) -> np.ndarray:
    inside = np.array(np.clip(np.asarray(rates, float), EDGE, 1 - EDGE))
    return torch.special.ndtri(torch.from_numpy(inside)).numpy()


def _normal_cdf(deviates: np.ndarray) -> np.ndarray:
    return torch.special.ndtr(torch.from_numpy(np.array(deviates, float))).numpy()
