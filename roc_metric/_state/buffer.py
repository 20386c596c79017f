"""What changes while a metric runs: which state it holds, the pending batches, and a kept sort."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from .._backend import arrays
from .._inputs import flags
from .._inputs.batch import Batch
from .._inputs.checks import Checked, read
from .state import State

T = TypeVar("T")

MAX_PENDING = 128  # batches
SMALL_BATCH = 1 << 15  # A batch with more scores is never pending.
PENDING_SCORES = 1 << 20  # From here, a joined chunk gets huge pages, which fill faster.
# An accelerator copies this many scores sooner than it launches a batch's checks.
DEVICE_SMALL_BATCH, DEVICE_PENDING_SCORES = 1 << 19, 1 << 22


class SortCache:
    """The sorted samples of one state. The members of a collection share one of these."""

    shared = False
    _kept: tuple[str, Any] | None = None

    def get(self, name: str, sort: Callable[[], T]) -> T:
        kept = self._kept
        if kept is None or kept[0] != name:
            self._kept = kept = name, sort()
        return kept[1]


class Buffer:
    """A state, and small batches that are *pending*: they have been copied, but not yet added.

    Many are joined and added at once, which saves most of the cost of each. An accelerator also
    checks them only then. Each method changes the buffer in a single statement or not at all, so
    that no error or interrupt can lose a sample.
    """

    def __init__(self, state: State, cache: SortCache | None = None) -> None:
        self._state, self._cache = state, cache
        self._pending: tuple[tuple[Any, ...], ...] = ()  # scores, labels, weights and groups
        self._scores = 0  # in the pending batches

    @property
    def state(self) -> State:
        """All samples."""
        if self._pending:
            self._settle()
        return self._state

    @property
    def cache(self) -> SortCache:
        """It is dropped at the next change."""
        if self._cache is None:
            self._cache = SortCache()
        return self._cache

    def add(self, batch: Batch, at_once: bool = False) -> None:
        """Add a copy of a batch. With `at_once`, it does not become pending."""
        preds = batch.preds
        if not (scores := preds.numel()):
            return
        on_host, device = preds.is_cpu, preds.device
        state = self._state if self._state.device == device else self.state
        if on_host:
            small = scores <= SMALL_BATCH
        else:
            small = scores <= DEVICE_SMALL_BATCH and device.type in arrays.KNOWN
        # Whether labels are one-hot pairs shows only in a batch's own shape.
        defer = small and not at_once and bool(batch.flags & flags.UNPAIRED)
        fields: tuple[Any, ...]
        if defer and not on_host:
            fields = tuple(field if field is None else arrays.copy(field) for field in batch[:4])
        else:
            checked = read(batch, state.options).trimmed(copy=defer or state.keeps_samples)
            if not (defer and len(checked.labels)):
                self._state, self._cache = state.add(checked), None
                return
            fields = checked[:4]
        state = state.ready_for(device, batch.flags, batch.groups is not None)
        self._state, self._cache, self._pending = state, None, (*self._pending, fields)
        self._scores += scores
        most = PENDING_SCORES if on_host else DEVICE_PENDING_SCORES
        if len(self._pending) >= MAX_PENDING or self._scores >= most:
            self._settle()

    def name_groups(self, names: Iterable[str]) -> None:
        self._state = self._state.naming(names)

    def merged(self, other: State) -> "Buffer":
        """A new buffer with the samples of `other` too."""
        state = self._state if other.device in (None, self._state.device) else self.state
        buffer = Buffer(state.merge(other))
        buffer._pending, buffer._scores = self._pending, self._scores
        return buffer

    def _settle(self) -> None:
        """Add the pending batches to the state."""
        state, by_dtypes = self._state, defaultdict(list)
        for fields in self._pending:
            by_dtypes[tuple([f if f is None else f.dtype for f in fields])].append(fields)
        for batches in by_dtypes.values():
            joined: Any = [
                same[0] if len(same) == 1 or same[0] is None else arrays.join(same)
                for same in zip(*batches, strict=True)
            ]
            if state.device == arrays.CPU:
                checked = Checked(*joined)
            else:
                checked = read(Batch(*joined), state.options, sizes=[len(b[0]) for b in batches])
            state = state.add(checked)
        self._state, self._pending, self._scores = state, (), 0
