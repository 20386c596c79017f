"""The methods of the binary metrics that say how sure a result is."""

from .._evaluate import uncertainty
from .._options import check_choice, check_number
from .._stats import delong
from .._stats.intervals import METHODS, AUROCInterval, Method
from ..curve.bootstrap import Bootstrap, check_settings
from ._base import StateMetric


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
        return uncertainty.bootstrap(pool, settings)


class Uncertainty(StateMetric):
    """A binary metric of the ROC curve."""

    max_fpr: float | None = None

    def confidence_interval(
        self, level: float = 0.95, *, method: Method = "logit"
    ) -> AUROCInterval:
        """The AUROC with a confidence interval, which heeds the groups that `update` was given.

        Under torch.distributed every rank must call it. Weights, `max_fpr` and `thresholds` are
        refused.

        Args:
            level: The confidence level, in (0, 1).
            method: "logit" is an interval on the logit scale with Student's t, which also suits
                small samples. "wald" is the plain normal interval, clipped to [0, 1], as in pROC.

        Returns:
            An `AUROCInterval(auc, low, high, std_error)`, as from `auroc_interval`.

        >>> from roc_metric import BinaryAUROC
        >>> metric = BinaryAUROC()
        >>> metric.update([1, 2, 3, 6, 4, 5, 7, 8], [0, 0, 0, 0, 1, 1, 1, 1])
        >>> round(metric.confidence_interval().std_error.item(), 3)
        0.144
        """
        level = check_number("level", level, "()")
        check_choice("method", method, METHODS)
        # Before any refusal, so that ranks whose options differ are not left waiting.
        pool = self._pool(f"confidence_interval({level}, {method=})")
        if self._options.grid is not None or self.max_fpr not in (None, 1):
            raise delong.not_covered("max_fpr" if self._options.grid is None else "thresholds")
        return uncertainty.interval(pool, level, method)
