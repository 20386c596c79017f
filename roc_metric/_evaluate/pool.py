"""The samples that a result is about, and the tables of their counts."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np
import torch

from .._backend import arrays
from .._distributed import repeats
from .._inputs import flags
from .._inputs.samples import Dtypes, Samples
from .._kernel import bins, groups
from .._kernel.bins import Bins
from .._kernel.columns import Columns, balanced, class_sizes
from .._kernel.table import ALONE, Peers, Table, Tables, table_of, table_without_waiting
from .._state.buffer import SortCache
from .._state.kinds import BinState, SampleState
from .._state.state import State
from .._stats.statistic import Statistic
from .._stats.undefined import Undefined, check_weight_total

T = TypeVar("T")


class Pool:
    """The samples of one state. `RankPool` has the same methods for those of all ranks."""

    peers: Peers = ALONE
    doubt: str | None = None  # why a loader's repeats are still among the samples, and the remedy
    _flags: int | None = None

    def __init__(
        self,
        state: State,
        device: torch.device,  # where results belong
        undefined: Undefined,  # what happens if a class is missing
        of_batch: bool = False,
        cache: SortCache | None = None,
    ) -> None:
        """The pool `of_batch` gives the value of a call, which includes any repeats."""
        self.device, self.undefined, self.of_batch = device, undefined, of_batch
        if state.edges and not of_batch:
            state = self._without_repeats(state, [repeats.heads_of(state.edges)], ALONE)
        self.state, self.options, self._cache = state, state.options, cache

    def _without_repeats(
        self, state: State, heads: list[list[repeats.Head]], peers: Peers
    ) -> State:
        """If any rank is in doubt, every row counts on all of them."""
        found = peers.share(lambda: repeats.find_repeats(state.edges, heads))
        self.doubt = next((one for one in found if isinstance(one, str)), None)
        cuts = found[peers.rank]
        return state if self.doubt or isinstance(cuts, str) else state.without_repeats(cuts)

    @property
    def flags(self) -> int:
        """Those of all samples. This waits for an accelerator, but only once."""
        if self._flags is None:
            self._flags = self.state.read_flags()
        return self._flags

    @property
    def grouped(self) -> bool:
        return bool(self.state.grouped)

    def fault(self) -> str | None:
        """The message of a fault that an update could not wait for."""
        return flags.message(self.flags) if self.flags & flags.FAULTS else None

    def size(self) -> float:
        return self.state.present_size()

    def group_names(self) -> set[str]:
        """The strings that group ids were made from, if the state is of a metric by group."""
        return set().union(*self.state.group_names)

    def threshold_dtype(self) -> torch.dtype:
        return torch.float64 if self._softmax() else self.dtypes().scores or torch.float32

    def dtypes(self) -> Dtypes:
        return self.state.dtypes()

    def refuse_one_hot(self) -> None:
        if flags.all_one_hot(self.flags):
            flags.refuse_one_hot(self.size())

    def refuse_replicated(self) -> None:
        """For results that depend on how many samples there are."""
        flags.refuse_replicated(self.flags)

    def gathered(self, compact: bool = True) -> "Pool":
        """A pool whose own state has all samples."""
        return self

    def samples(self) -> Samples:
        """All samples in one chunk. Those on an accelerator may be absent."""
        return self.gathered(compact=False)._samples()

    def _samples(self) -> Samples:
        assert isinstance(self.state, SampleState)
        return self.state.as_one(self.device)

    def _cached(self, name: str, sort: Callable[[], T], even_alone: bool = False) -> T:
        """What `sort` gives. It is kept for the other metrics that hold this state, if any do."""
        cache = self._cache
        return cache.get(name, sort) if cache and (cache.shared or even_alone) else sort()

    def table(self, in_parts: bool = False, may_repeat: bool = False) -> Table:
        """The counts of one curve, over all columns if there are any.

        With `in_parts` it may span the ranks, and with `may_repeat` it may repeat points.
        """
        state = self.state
        if isinstance(state, BinState):
            return bins.table_of_bins(self._pooled_bins(state), self.device)
        if self.options.columns:
            columns = self._columns()
            return table_of(self._pooled(columns), self.device, columns.dtypes, columns.transform)
        # Within a step the device is still busy, so launches are free until the first wait.
        in_step = may_repeat and self.of_batch
        if in_step and (table := table_without_waiting(state.chunks, self.device)):
            return table
        if self._cache is None:
            return table_of(state.chunks, self.device)
        # A single metric keeps its sort only on the host: an accelerator's memory is too dear.
        on_host = arrays.on_host(arrays.counting_device(self.device))
        return self._cached("table", lambda: table_of(state.chunks, self.device), on_host)

    def counted_columns(self) -> np.ndarray:
        """A mask that leaves out the classes that `ignore_index` names."""
        options = self.options
        ignored = options.ignored_numbers if options.task == "multiclass" else ()
        counted = np.ones(options.columns, bool)
        counted[[i for i in ignored if 0 <= i < options.columns]] = False
        return counted

    def _pooled(self, columns: Columns) -> list[Samples]:
        edges = np.diff(self.counted_columns(), prepend=False, append=False).nonzero()[0]
        return [
            part for ends in edges.reshape(-1, 2).tolist() for part in columns.binary(slice(*ends))
        ]

    def _bins(self, state: BinState) -> Bins:
        thresholds, tp, fp = total = state.total(self.device)
        if self.options.task != "multiclass":
            return total
        if not self.of_batch:
            flags.refuse_mixed_bins(self.flags)
        count, softmax = self.options.columns, self._softmax()
        if softmax and self.options.grid is not None:
            self.options.grid.refuse_logits()
            thresholds = self.options.grid.values(torch.float64, tp.device)  # as the softmax is
        rows = slice(-count, None) if softmax else slice(count)
        return Bins(thresholds, tp[rows], fp[rows])

    def _pooled_bins(self, state: BinState) -> Bins:
        thresholds, tp, fp = total = self._bins(state)
        if not self.options.columns:
            return total
        counted = arrays.upload(self.counted_columns().nonzero()[0], tp)
        # A sum of floats in parallel could differ between two equal counts. This order cannot.
        return Bins(thresholds, *(t[counted].cpu().cumsum(0)[-1].to(t.device) for t in (tp, fp)))

    def _softmax(self) -> bool:
        chosen = self.options.softmax
        return bool(self.flags & flags.LOGITS) if chosen is None else chosen

    def _columns(self, sizes: np.ndarray | None = None) -> Columns:
        softmax, chunks = self._softmax(), self.state.chunks or [self._samples()]
        if sizes is not None:
            check_weight_total(sizes.max())
            chunks = [balanced(chunk, sizes) for chunk in chunks]
        return Columns(chunks, softmax, self.device)

    def columns_of(self, samples: Samples, one_vs_one: bool) -> Columns:
        """How this pool would rank these samples."""
        chunk = balanced(samples, class_sizes(samples)) if one_vs_one else samples
        return Columns([chunk], self._softmax())

    def tables(self) -> Tables:
        """The counts of each column."""
        state = self.state
        if isinstance(state, BinState):
            return bins.tables_of_bins(self._bins(state), self.device)
        if self._cache and self._cache.shared:
            return self._cache.get("columns", lambda: self._columns().tables().kept())
        return self._columns().tables()

    def read_columns(self, statistic: Statistic, one_vs_one: bool = False) -> np.ndarray:
        """Rows of each column's value, positives and negatives."""
        if one_vs_one:
            return statistic._of_tables(self._columns(class_sizes(self._samples())).tables())
        return statistic._of_tables(self.tables())

    def group_tables(self) -> tuple[Tables, Callable[[], np.ndarray]]:
        """The counts of some groups, and their ids. The `peers` have those of the higher ids."""
        return self._cached("groups", partial(self._tabulate_groups, self.state.chunks))

    def _tabulate_groups(
        self, chunks: Sequence[Samples]
    ) -> tuple[Tables, Callable[[], np.ndarray]]:
        if self.options.grid is not None:
            chunks = [bins.at_thresholds(chunk, self.options.grid) for chunk in chunks]
        return groups.tabulate(chunks, self.device)
