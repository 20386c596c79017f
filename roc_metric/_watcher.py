"""How the loop that feeds a metric is told of its updates, and says where they lie."""

import sys
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from ._state.edges import Place

if TYPE_CHECKING:
    from torchmetrics import Metric

# The parts of an update. Each has its indices in the leading dimension, and the ends of the passes
# that it lies at.
Located: TypeAlias = list[tuple[range, list[Place]]]


class Size(NamedTuple):
    """How large an update is."""

    length: int  # of its leading dimension
    rows: int  # once it is flattened
    columns: int  # how many scores a row has


class Watcher:
    """A metric calls these methods of each of its watchers. A subclass overrides those it needs."""

    @property
    def quiet(self) -> bool:
        """Whether an undefined result is NaN with no warning or error."""
        return False

    def before_update(self, metric: "Metric") -> None:
        """Called before samples are added, and perhaps twice for one batch."""

    def before_reset(self, metric: "Metric") -> None:
        """Called while the metric still holds its samples."""

    def locate(self, metric: "Metric", size: Size) -> Located | None:
        """Where an update lies in this watcher's passes. The first one to answer is heeded."""
        return None

    def name_of(self, metric: "Metric") -> str | None:
        """What the user calls the metric."""
        return None

    def defer(self, warning: str) -> bool:
        """Whether this watcher will give the warning about a NaN batch value, if it matters."""
        return False


# These watch every metric, after its own watchers. A running Trainer needs that, since its
# metrics may be made at any moment and kept anywhere.
EVERYWHERE: list[Watcher] = []


def on_new_metric() -> None:
    """Give the guard to each Lightning `Trainer` that was built before our classes were loaded."""
    entry_points = sys.modules.get("_roc_metric_guard")
    if entry_points is not None:
        entry_points.guard_earlier_trainers()
