"""The results that say how sure a number is."""

from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from .._backend.arrays import move

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class _WithEnds:
    """A named tuple that starts with a number and its interval's ends, or with several of each."""

    names: tuple[str, ...] | None = None
    level: float | None = None
    _measure = ""

    @classmethod
    def _of(
        cls, fields: Any, level: float, device: torch.device, names: tuple[str, ...] | None = None
    ) -> Self:
        arrays = (np.array(field, np.float64) for field in fields)
        result = cls(*(move(torch.from_numpy(array), device) for array in arrays))
        result.level, result.names = level, names
        return result

    def column(self, i: int | str) -> Self:
        """The result of one class, label or group, by its name or its place.

        >>> from roc_metric import auroc_interval
        >>> preds, target = [[1, 1], [2, 3], [3, 2], [4, 4]], [[0, 0], [0, 0], [1, 1], [1, 1]]
        >>> each = auroc_interval(preds, target, task="multilabel", average=None, names=["a", "b"])
        >>> each.column("b").auc.item()
        0.75
        """
        fields: Any = self
        place = place_of(i, self.names)
        result = type(self)(*(field[place] for field in fields))
        result.level = self.level
        return result

    def plot(self, ax: "Axes | None" = None) -> "tuple[Figure, Axes]":
        """Draw the intervals side by side, on `ax` or on a new pyplot figure.

        Up to 40 get a named row each. More are ranked, and the three lowest are named.

        Returns:
            The matplotlib figure and axes.

        >>> from roc_metric import auroc_interval
        >>> from matplotlib.figure import Figure
        >>> figure, ax = auroc_interval([1, 3, 2, 4], [0, 0, 1, 1]).plot(Figure().subplots())
        """
        from ._values import draw_values

        fields: Any = self
        values, *ends = (torch.as_tensor(f).cpu().double().ravel().numpy() for f in fields[:3])
        names = self.names or [str(i) if len(values) > 1 else "" for i in range(len(values))]
        measure = self._measure + (f", with {100 * self.level:g}% intervals" if self.level else "")
        return draw_values(values, names, measure, True, ax, np.stack(ends))


def place_of(column: int | str, names: tuple[str, ...] | None) -> int:
    if not isinstance(column, str):
        return column
    if not names or column not in names:
        raise KeyError(
            f"No column is called {column!r}. Pass its index, or one of the given names."
        )
    return names.index(column)


class _AUROCFields(NamedTuple):
    auc: Tensor
    low: Tensor
    high: Tensor
    std_error: Tensor


class _Fields(NamedTuple):
    estimate: Tensor
    low: Tensor
    high: Tensor
    std_error: Tensor


class _ComparisonFields(NamedTuple):
    difference: Tensor
    low: Tensor
    high: Tensor
    z: Tensor
    p_value: Tensor


class AUROCInterval(_WithEnds, _AUROCFields):
    """An AUROC, the ends of its confidence interval, and its standard error.

    Attributes:
        auc: The AUROC. Each field is a 0-d tensor, or has an entry for each column or group.
        low: The interval's lower end.
        high: Its upper end.
        std_error: DeLong's standard error, Obuchowski's with groups, or the jackknife's for a mean.
        names: The columns' or groups' names, if they have any. It is no field of the tuple.
        level: The confidence level, which is no field either.

    >>> from roc_metric import auroc_interval
    >>> auc, low, high, std_error = auroc_interval([1, 2, 4, 3, 5, 6], [0, 0, 0, 1, 1, 1])
    >>> bool(0 < low < auc < high < 1)
    True
    """

    _measure = "AUROC"


class Interval(_WithEnds, _Fields):
    """A statistic, the ends of its confidence interval, and its standard error.

    Attributes:
        estimate: The statistic of all samples. Each field is a 0-d tensor, or has an entry for each
            column, or for each item of the sequence that a bootstrap's method was given.
        low: The interval's lower end.
        high: Its upper end.
        std_error: The jackknife's standard error, or the spread of a bootstrap's resamples.
        names: The columns' names, if they have any. It is no field of the tuple.
        level: The confidence level, which is no field either.

    >>> from roc_metric import bootstrap
    >>> estimate, low, high, std_error = bootstrap(range(40), [0, 0, 1, 0, 1] * 8).eer()
    >>> bool(low < estimate < high)
    True
    """

    _measure = "Estimate"


class AUROCComparison(_WithEnds, _ComparisonFields):
    """A difference of two AUROCs or average precisions, its interval, and its two-sided test.

    Attributes:
        difference: a minus b. Each field is a 0-d tensor, or has an entry for each column.
        low: The lower end of the difference's interval.
        high: Its upper end.
        z: The difference over its standard error on the side that faces 0.
        p_value: One minus the level at which the interval would just reach 0.
        names: The columns' names, if they have any. It is no field of the tuple.
        level: The confidence level, which is no field either.

    >>> from roc_metric import compare_auroc
    >>> difference, low, high, z, p_value = compare_auroc([4, 3, 2, 1], [4, 2, 3, 1], [1, 1, 0, 0])
    >>> difference.item(), bool(low < 0 < high)
    (0.25, True)
    """

    _measure = "Difference"
