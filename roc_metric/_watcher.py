"""How the loop that feeds a metric takes part in its updates."""

import sys
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from ._inputs.batch import Batch
    from ._state.edges import Place
    from .metrics._base import StateMetric

# The parts of an update, each with the ends of the passes that it lies at.
Located: TypeAlias = "list[tuple[Batch, list[Place]]]"


class Watcher:
    """A metric calls these methods of each of its watchers. A subclass overrides those it needs."""

    @property
    def quiet(self) -> bool:
        """Whether an undefined result is NaN with no warning or error."""
        return False

    def before_update(self, metric: "StateMetric") -> None:
        """Called before samples are added, and perhaps twice for one batch."""

    def before_reset(self, metric: "StateMetric") -> None:
        """Called while the metric still holds its samples."""

    def locate(self, metric: "StateMetric", batch: "Batch") -> "Located | None":
        """Where an update lies in this watcher's passes. The first one to answer is heeded."""
        return None

    def name_of(self, metric: "StateMetric") -> str | None:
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
