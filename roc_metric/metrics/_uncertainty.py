"""The methods of the binary ROC metrics that say how sure a result is."""

from .._options import check_number
from .._stats import delong
from .._stats.delong import AUROCInterval
from ._base import StateMetric


class Uncertainty(StateMetric):
    max_fpr: float | None = None

    def confidence_interval(self, level: float = 0.95) -> AUROCInterval:
        """The AUROC with DeLong's confidence interval. Every rank must call it.

        The samples must be independent and unweighted.
        """
        level = check_number("level", level, "()")
        # Before any refusal, so that ranks whose options differ are not left waiting.
        pool = self._pool(f"confidence_interval({level})", counts_matter=True)
        if self._options.grid is not None or self.max_fpr not in (None, 1):
            raise delong.not_covered("max_fpr" if self._options.grid is None else "thresholds")
        pool.refuse_replicated()
        return delong.interval(pool.table(for_areas=True), level, self._undefined())
