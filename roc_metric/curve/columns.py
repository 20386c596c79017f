"""The curves of a multiclass or multilabel metric, one for each column, and their mean."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias, TypeVar

import torch
from torch import Tensor

from .._backend.conversion import Values
from .._options import check_choice, check_integer
from .._stats.lookup import as_threshold
from . import _means, _thinning
from .intervals import place_of
from .precision_recall import PRCurve, PRPoint
from .roc import OperatingPoint, PlotKind, ROCCurve

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PerColumn: TypeAlias = list[Tensor] | Tensor
Curves = TypeVar("Curves", "ROCCurves", "PRCurves")


class _ROCFields(NamedTuple):
    fpr: PerColumn
    tpr: PerColumn
    thresholds: PerColumn


class _PRFields(NamedTuple):
    precision: PerColumn
    recall: PerColumn
    thresholds: PerColumn


class ROCCurves(_ROCFields):
    """An ROC curve for each class or label, laid out as in torchmetrics.

    Exact curves are three lists with a tensor for each column. Binned curves are two tensors of
    shape (columns, thresholds), and the thresholds that they share.

    Attributes:
        fpr: Each column's false positive rates.
        tpr: Each column's true positive rates.
        thresholds: Each column's thresholds, or those that all share.
        names: The `names` that the function or metric was given. It is no field of the tuple.

    >>> curves = ROCCurves(
    ...     fpr=torch.tensor([[0.0, 0.0, 1.0], [0.0, 0.5, 1.0]]),
    ...     tpr=torch.tensor([[0.0, 1.0, 1.0], [0.0, 0.5, 1.0]]),
    ...     thresholds=torch.tensor([1.0, 0.5, 0.0]),
    ... )
    >>> curves.column(1).auc().item()
    0.5
    """

    names: tuple[str, ...] | None = None

    def column(self, i: int | str) -> ROCCurve:
        """The curve of class or label `i`.

        Args:
            i: The column's name, or its index. A negative one counts from the end.

        Returns:
            An `ROCCurve`.

        >>> from roc_metric import multilabel_roc
        >>> preds, target = [[1, 1], [2, 3], [3, 2], [4, 4]], [[0, 0], [0, 0], [1, 1], [1, 1]]
        >>> curves = multilabel_roc(preds, target, num_labels=2)
        >>> curves.column(1).auc().item()
        0.75
        """
        return ROCCurve(*_column(self, i))

    def auc(
        self,
        *,
        fpr_range: tuple[float, float] | None = None,
        tpr_range: tuple[float, float] | None = None,
        standardize: bool = False,
    ) -> Tensor:
        """Each column's `ROCCurve.auc`, which explains the arguments.

        >>> from roc_metric import multilabel_roc
        >>> preds, target = [[1, 1], [2, 3], [3, 2], [4, 4]], [[0, 0], [0, 0], [1, 1], [1, 1]]
        >>> curves = multilabel_roc(preds, target, num_labels=2)
        >>> curves.auc().tolist()
        [1.0, 0.75]
        """
        return torch.stack(
            [
                curve.auc(fpr_range=fpr_range, tpr_range=tpr_range, standardize=standardize)
                for curve in _each(self)
            ]
        )

    def log_auc(self, fpr_range: tuple[float, float] = (0.001, 0.1)) -> Tensor:
        """Each column's mean TPR over `fpr_range`, on a logarithmic axis.

        >>> from roc_metric import multilabel_roc
        >>> preds, target = [[1, 1], [2, 3], [3, 2], [4, 4]], [[0, 0], [0, 0], [1, 1], [1, 1]]
        >>> curves = multilabel_roc(preds, target, num_labels=2)
        >>> curves.log_auc((0.25, 1)).tolist()
        [1.0, 0.75]
        """
        return torch.stack([curve.log_auc(fpr_range) for curve in _each(self)])

    def eer(self) -> Tensor:
        """Each column's equal error rate.

        >>> from roc_metric import multilabel_roc
        >>> preds, target = [[1, 1], [2, 3], [3, 2], [4, 4]], [[0, 0], [0, 0], [1, 1], [1, 1]]
        >>> curves = multilabel_roc(preds, target, num_labels=2)
        >>> curves.eer().tolist()
        [0.0, 0.5]
        """
        return torch.stack([curve.eer() for curve in _each(self)])

    def at_fpr(self, max_fpr: Values) -> OperatingPoint:
        """Each column's `ROCCurve.at_fpr`. Dimension 0 of each field is the column.

        >>> from roc_metric import multilabel_roc
        >>> preds, target = [[1, 1], [2, 3], [3, 2], [4, 4]], [[0, 0], [0, 0], [1, 1], [1, 1]]
        >>> curves = multilabel_roc(preds, target, num_labels=2)
        >>> curves.at_fpr(0.1).tpr.tolist()
        [1.0, 0.5]
        """
        return OperatingPoint(*_stacked([curve.at_fpr(max_fpr) for curve in _each(self)]))

    def at_tpr(self, min_tpr: Values) -> OperatingPoint:
        """Each column's `ROCCurve.at_tpr`. Dimension 0 of each field is the column.

        >>> from roc_metric import multilabel_roc
        >>> preds, target = [[1, 1], [2, 3], [3, 2], [4, 4]], [[0, 0], [0, 0], [1, 1], [1, 1]]
        >>> curves = multilabel_roc(preds, target, num_labels=2)
        >>> curves.at_tpr(0.9).fpr.tolist()
        [0.0, 0.5]
        """
        return OperatingPoint(*_stacked([curve.at_tpr(min_tpr) for curve in _each(self)]))

    def youden(self) -> OperatingPoint:
        """Each column's point with the greatest TPR - FPR.

        >>> from roc_metric import multilabel_roc
        >>> preds, target = [[1, 1], [2, 3], [3, 2], [4, 4]], [[0, 0], [0, 0], [1, 1], [1, 1]]
        >>> curves = multilabel_roc(preds, target, num_labels=2)
        >>> curves.youden().threshold.tolist()
        [3.0, 4.0]
        """
        return OperatingPoint(*_stacked([curve.youden() for curve in _each(self)]))

    def macro(self, by: Literal["fpr", "threshold"] = "fpr") -> ROCCurve:
        """The mean of the defined columns' curves.

        Args:
            by: "fpr" gives the mean TPR at each FPR, so that the area is the macro AUROC. The
                thresholds are then NaN. "threshold" gives the mean FPR and the mean TPR at each
                threshold, which is what one threshold for all columns would reach.

        Returns:
            An `ROCCurve`.

        >>> from roc_metric import multilabel_roc
        >>> preds, target = [[1, 1], [2, 3], [3, 2], [4, 4]], [[0, 0], [0, 0], [1, 1], [1, 1]]
        >>> curves = multilabel_roc(preds, target, num_labels=2)
        >>> curves.macro().auc().item()
        0.875
        >>> curves.macro(by="threshold").at_threshold(3).tpr.item()
        0.75
        """
        check_choice("by", by, ("fpr", "threshold"))
        if by == "fpr":
            fpr, tpr = _means.at_each_fpr(self.fpr, self.tpr)
            return ROCCurve(
                fpr, tpr, torch.full_like(fpr, math.nan, dtype=self.thresholds[0].dtype)
            )
        if isinstance(self.thresholds, Tensor):
            return ROCCurve(*_mean_rows(self), self.thresholds)
        fpr, tpr, thresholds = (torch.cat(list(field)) for field in self)
        # The first threshold of each column lies above its scores, and so the highest above all.
        top = thresholds.max().reshape(1)
        sizes = [len(column) for column in self.fpr]
        fpr, tpr, thresholds = _means.of_steps((fpr, tpr), (0, 0), thresholds, sizes)
        return ROCCurve(fpr, tpr, torch.cat([top, thresholds]))

    def thin(self, max_points: int) -> "ROCCurves":
        """At most `max_points` of each column's points. Binned columns keep shared thresholds.

        Args:
            max_points: An integer >= 2.

        Returns:
            `ROCCurves` in the same layout.

        >>> from roc_metric import multilabel_roc
        >>> preds, target = [[1, 1], [2, 3], [3, 2], [4, 4]], [[0, 0], [0, 0], [1, 1], [1, 1]]
        >>> curves = multilabel_roc(preds, target, num_labels=2)
        >>> [len(column) for column in curves.thin(2).fpr]
        [2, 2]
        """
        max_points = check_integer("max_points", max_points, least=2)
        fpr, tpr, thresholds = self
        if not isinstance(thresholds, Tensor):
            return _like(self, *_thin_each(self, max_points))
        if len(thresholds) <= max_points:
            return self
        index = _thinning.roc_index(*_mean_rows(self), max_points)
        return _like(self, _rows(fpr)[:, index], _rows(tpr)[:, index], thresholds[index])

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        kind: PlotKind = "roc",
        label: str | Sequence[str] | None = None,
        **line_options: Any,
    ) -> "tuple[Figure, Axes]":
        """Draw the curves as `ROCCurve.plot` does.

        Up to 10 curves each get a colour. More are drawn faintly, under their median and the three
        worst.

        Args:
            ax: The axes to draw on. None makes a new pyplot figure.
            kind: "roc" for linear axes, "log" for a logarithmic FPR, "loglog" for a logarithmic TPR
                too, or "det" for the miss rate against FPR on normal-deviate axes.
            label: A heading for the legend, or a name for each column in place of `names`.
            line_options: Options of matplotlib's `plot`, such as `color` and `linestyle`.

        Returns:
            The matplotlib figure and axes.

        >>> from roc_metric import multilabel_roc
        >>> preds, target = [[1, 1], [2, 3], [3, 2], [4, 4]], [[0, 0], [0, 0], [1, 1], [1, 1]]
        >>> curves = multilabel_roc(preds, target, num_labels=2)
        >>> from matplotlib.figure import Figure
        >>> figure, ax = curves.plot(Figure().subplots(), label=["cat", "dog"])
        """
        from ._plotting import draw_result

        return draw_result(self, ax, kind=kind, label=label, **line_options)


class PRCurves(_PRFields):
    """A precision-recall curve for each class or label, laid out as in torchmetrics.

    Exact curves are three lists with a tensor for each column. Binned curves are two tensors of
    shape (columns, thresholds + 1), and the thresholds that they share.

    Attributes:
        precision: Each column's precisions.
        recall: Each column's recalls.
        thresholds: Each column's thresholds, or those that all share.
        names: The `names` that the function or metric was given. It is no field of the tuple.

    >>> curves = PRCurves(
    ...     precision=torch.tensor([[0.5, 1.0, 1.0], [0.5, 0.5, 1.0]]),
    ...     recall=torch.tensor([[1.0, 1.0, 0.0], [1.0, 0.5, 0.0]]),
    ...     thresholds=torch.tensor([0.0, 0.5]),
    ... )
    >>> curves.column(1).average_precision().item()
    0.5
    """

    names: tuple[str, ...] | None = None

    def column(self, i: int | str) -> PRCurve:
        """The curve of class or label `i`.

        Args:
            i: The column's name, or its index. A negative one counts from the end.

        Returns:
            A `PRCurve`.

        >>> from roc_metric import multilabel_precision_recall_curve
        >>> preds, target = [[1, 1], [2, 3], [3, 2], [4, 4]], [[0, 0], [0, 0], [1, 1], [1, 1]]
        >>> curves = multilabel_precision_recall_curve(preds, target, num_labels=2)
        >>> curves.column(1).at_precision(1).recall.item()
        0.5
        """
        return PRCurve(*_column(self, i))

    def average_precision(self) -> Tensor:
        """Each column's average precision.

        >>> from roc_metric import multilabel_precision_recall_curve
        >>> preds, target = [[1, 1], [2, 3], [3, 2], [4, 4]], [[0, 0], [0, 0], [1, 1], [1, 1]]
        >>> curves = multilabel_precision_recall_curve(preds, target, num_labels=2)
        >>> curves.average_precision().round(decimals=2).tolist()
        [1.0, 0.83]
        """
        return torch.stack([curve.average_precision() for curve in _each(self)])

    def at_recall(self, min_recall: Values) -> PRPoint:
        """Each column's `PRCurve.at_recall`. Dimension 0 of each field is the column.

        >>> from roc_metric import multilabel_precision_recall_curve
        >>> preds, target = [[1, 1], [2, 3], [3, 2], [4, 4]], [[0, 0], [0, 0], [1, 1], [1, 1]]
        >>> curves = multilabel_precision_recall_curve(preds, target, num_labels=2)
        >>> curves.at_recall(0.9).threshold.tolist()
        [3.0, 2.0]
        """
        return PRPoint(*_stacked([curve.at_recall(min_recall) for curve in _each(self)]))

    def at_precision(self, min_precision: Values) -> PRPoint:
        """Each column's `PRCurve.at_precision`. Dimension 0 of each field is the column.

        >>> from roc_metric import multilabel_precision_recall_curve
        >>> preds, target = [[1, 1], [2, 3], [3, 2], [4, 4]], [[0, 0], [0, 0], [1, 1], [1, 1]]
        >>> curves = multilabel_precision_recall_curve(preds, target, num_labels=2)
        >>> curves.at_precision(0.9).recall.tolist()
        [1.0, 0.5]
        """
        return PRPoint(*_stacked([curve.at_precision(min_precision) for curve in _each(self)]))

    def max_f1(self) -> PRPoint:
        """Each column's point with the greatest F1.

        >>> from roc_metric import multilabel_precision_recall_curve
        >>> preds, target = [[1, 1], [2, 3], [3, 2], [4, 4]], [[0, 0], [0, 0], [1, 1], [1, 1]]
        >>> curves = multilabel_precision_recall_curve(preds, target, num_labels=2)
        >>> curves.max_f1().threshold.tolist()
        [3.0, 2.0]
        """
        return PRPoint(*_stacked([curve.max_f1() for curve in _each(self)]))

    def macro(self) -> PRCurve:
        """The mean precision and the mean recall of the defined columns, at each threshold.

        Its average precision is not the macro one, which is the mean of the columns'.

        Returns:
            A `PRCurve`.

        >>> from roc_metric import multilabel_precision_recall_curve
        >>> preds, target = [[1, 1], [2, 3], [3, 2], [4, 4]], [[0, 0], [0, 0], [1, 1], [1, 1]]
        >>> curves = multilabel_precision_recall_curve(preds, target, num_labels=2)
        >>> curves.macro().at_threshold(3).recall.item()
        0.75
        """
        if isinstance(self.thresholds, Tensor):
            return PRCurve(*_mean_rows(self), self.thresholds)
        # Reversed, with a placeholder for the missing threshold, these are laid out like ROCs.
        gap = self.thresholds[0].new_zeros(1)
        thresholds = torch.cat([part for column in self.thresholds for part in (column, gap)])
        precision, recall = (torch.cat(list(field)).flip(0) for field in self[:2])
        sizes = [len(column) for column in reversed(self.recall)]
        means = _means.of_steps((precision, recall), (1, 0), thresholds.flip(0), sizes)
        return PRCurve(*(field.flip(0) for field in means))

    def thin(self, max_points: int) -> "PRCurves":
        """At most `max_points` of each column's points. Binned columns keep shared thresholds.

        Args:
            max_points: An integer >= 2.

        Returns:
            `PRCurves` in the same layout.

        >>> from roc_metric import multilabel_precision_recall_curve
        >>> preds, target = [[1, 1], [2, 3], [3, 2], [4, 4]], [[0, 0], [0, 0], [1, 1], [1, 1]]
        >>> curves = multilabel_precision_recall_curve(preds, target, num_labels=2)
        >>> [len(column) for column in curves.thin(2).recall]
        [2, 2]
        """
        max_points = check_integer("max_points", max_points, least=2)
        precision, recall, thresholds = self
        if not isinstance(thresholds, Tensor):
            return _like(self, *_thin_each(self, max_points))
        if len(thresholds) < max_points:
            return self
        index = _thinning.pr_index(*_mean_rows(self), max_points)
        return _like(
            self, _rows(precision)[:, index], _rows(recall)[:, index], thresholds[index[:-1]]
        )

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        label: str | Sequence[str] | None = None,
        **line_options: Any,
    ) -> "tuple[Figure, Axes]":
        """Draw the curves as `PRCurve.plot` does.

        Up to 10 curves each get a colour. More are drawn faintly, under their median and the three
        worst.

        Args:
            ax: The axes to draw on. None makes a new pyplot figure.
            label: A heading for the legend, or a name for each column in place of `names`.
            line_options: Options of matplotlib's `plot`, such as `color` and `linestyle`.

        Returns:
            The matplotlib figure and axes.

        >>> from roc_metric import multilabel_precision_recall_curve
        >>> preds, target = [[1, 1], [2, 3], [3, 2], [4, 4]], [[0, 0], [0, 0], [1, 1], [1, 1]]
        >>> curves = multilabel_precision_recall_curve(preds, target, num_labels=2)
        >>> from matplotlib.figure import Figure
        >>> figure, ax = curves.plot(Figure().subplots(), label=["cat", "dog"])
        """
        from ._plotting import draw_result

        return draw_result(self, ax, label=label, **line_options)


def _like(curves: Curves, *fields: Any) -> Curves:
    """Other points of the same columns."""
    other = type(curves)(*fields)
    other.names = curves.names
    return other


def _each(curves: ROCCurves | PRCurves) -> list[Any]:
    return [curves.column(i) for i in range(len(curves[0]))]


def _stacked(points: Sequence[OperatingPoint | PRPoint]) -> list[Tensor]:
    threshold, *rates = (torch.stack(field) for field in zip(*points, strict=True))
    return [as_threshold(threshold, threshold.dtype), *rates]


def _column(curves: ROCCurves | PRCurves, i: int | str) -> list[Tensor]:
    first, second, thresholds = curves
    i = place_of(i, curves.names)
    if not -len(first) <= (i := check_integer("i", i)) < len(first):
        raise IndexError(f"There are {len(first)} columns, so there is no column {i}.")
    shared = isinstance(thresholds, Tensor)
    fields: list[Any] = [first[i], second[i], thresholds if shared else thresholds[i]]
    return [field.contiguous() for field in fields]


def _rows(field: PerColumn) -> Tensor:
    return field if isinstance(field, Tensor) else torch.stack(field)


def _thin_each(curves: ROCCurves | PRCurves, max_points: int) -> list[list[Tensor]]:
    thinned = [curve.thin(max_points) for curve in _each(curves)]
    return [list(field) for field in zip(*thinned, strict=True)]


def _mean_rows(curves: ROCCurves | PRCurves) -> tuple[Tensor, Tensor]:
    return _means.of_rows(_rows(curves[0]), _rows(curves[1]))
