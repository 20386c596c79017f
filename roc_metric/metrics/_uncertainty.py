"""The methods that say how sure a result is."""

from typing import Any, Generic, TypeVar

from .._evaluate import resamples, uncertainty
from .._evaluate.uncertainty import Request
from .._options import check_choice, check_number
from .._stats.confidence import METHODS, Method
from .._stats.variance import NotCoveredError
from ..curve.bootstrap import Bootstrap, check_settings
from ._base import StateMetric
from ._kinds import CountsMetric

Ends = TypeVar("Ends", covariant=True)


class Bootstrappable(StateMetric):
    """A binary metric."""

    def bootstrap(
        self, *, n_resamples: int = 2000, level: float = 0.95, seed: int = 0
    ) -> Bootstrap:
        """Resample all samples, with the groups and weights that `update` was given.

        Under torch.distributed every rank must call it, and each gets all samples.

        Args:
            n_resamples: How many resamples each interval is taken from.
            level: The confidence level, in (0, 1).
            seed: An integer >= 0. The same seed and samples give the same intervals.

        Returns:
            A `Bootstrap`, as from the function `bootstrap`. Its methods do not communicate.

        >>> from roc_metric import BinaryAUROC
        >>> metric = BinaryAUROC()
        >>> metric.update(range(40), [0] * 10 + [0, 1] * 10 + [1] * 10)
        >>> metric.bootstrap().tpr_at_fpr(0.1).estimate.item()
        0.65
        """
        settings = check_settings(n_resamples, level, seed)
        pool = self._pool(f"bootstrap{tuple(settings)}")
        return resamples.bootstrap([pool], settings)


class Uncertainty(CountsMetric, Generic[Ends]):
    """A metric whose number, or whose curve's, is an AUROC or an average precision."""

    max_fpr: float | None = None

    def confidence_interval(self, level: float = 0.95, *, method: Method = "logit") -> Ends:
        """The AUROC or average precision, for this metric's `average`, with a confidence interval.

        It heeds the weights and groups that `update` was given. Under torch.distributed every rank
        must call it. `max_fpr` and `thresholds` are refused.

        Args:
            level: The confidence level, in (0, 1).
            method: "logit" is an interval on the logit scale, which also suits small samples.
                "wald" is the plain normal interval, clipped to [0, 1], as in pROC.

        Returns:
            What `auroc_interval` or `average_precision_interval` gives for all samples. A
            `GroupedAUROC(average=None)` gives each group's interval, with the ids as `names`.

        >>> from roc_metric import BinaryAUROC
        >>> metric = BinaryAUROC()
        >>> metric.update([1, 2, 3, 6, 4, 5, 7, 8], [0, 0, 0, 0, 1, 1, 1, 1])
        >>> round(metric.confidence_interval().std_error.item(), 3)
        0.144
        """
        level = check_number("level", level, "()")
        check_choice("method", method, METHODS)
        return self._interval(level, method, self._average())

    def _interval(self, level: float, method: Method, average: str) -> Any:
        # Before any refusal, so that ranks whose options differ are not left waiting.
        pool = self._pool(f"confidence_interval({level}, {method=}) with {average=}")
        if self._options.grid is not None or self.max_fpr not in (None, 1):
            raise NotCoveredError(
                "This interval needs the whole, exact curve, but got "
                f"{'max_fpr' if self._options.grid is None else 'thresholds'}. Leave that out. For "
                "the interval of a partial area, use bootstrap."
            )
        request = Request(self._reader(), average, level, method, self.multi_class == "ovo")
        return uncertainty.interval(pool, request)
