"""The samples that a result is about: one state's, or those of all ranks."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from operator import or_
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch

from .._backend import arrays
from .._inputs import flags
from .._inputs.samples import Dtypes, Samples
from .._kernel import bins, groups
from .._kernel.bins import Bins
from .._kernel.columns import Columns, balanced, class_sizes
from .._kernel.table import ALONE, Peers, Table, Tables, table_of, table_without_waiting
from .._state.kinds import BinState, SampleState
from .._state.state import State, new_origin
from .._stats.reading import Reader, Reading, as_rows
from .._stats.undefined import check_weight_total
from . import copies, repeats, shard, transport
from .ranks import Ranks

T = TypeVar("T")


class Pool:
    """One state's samples. Results ask a pool for tables, and never ask where the samples are."""

    peers: Peers = ALONE
    doubt: str | None = None  # why a loader's repeats are still among the samples, and the remedy

    def __init__(
        self, state: State, device: torch.device, keep_sorted: bool = False, of_batch: bool = False
    ) -> None:
        """A batch's value includes its repeats, and does not fail for what all samples decide."""
        self.of_batch = of_batch
        if state.edges and not of_batch:
            state = self._without_repeats(state, [repeats.heads_of(state.edges)], ALONE)
        self.state, self.options = state, state.options
        self.device = device  # where results belong
        # An empty state stays the same object when its metric moves to another device.
        self._keep_sorted = keep_sorted and state.device is not None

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
        return self.state.read_flags()

    @property
    def grouped(self) -> bool:
        return bool(self.state.grouped)

    def fault(self) -> str | None:
        """The message of a fault that an update could not wait for."""
        return flags.message(self.flags) if self.flags & flags.FAULTS else None

    def size(self) -> float:
        return self.state.present_size()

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

    def _kept(self, name: str, make: Callable[[], T], keep: Callable[[T], T | None]) -> T:
        """What `make` gave for this state before, if `keep` chose to keep it."""
        kept = self.state._kept
        if kept is not None and kept[0] == name:
            return kept[1]
        value = make()
        if self._keep_sorted and (to_keep := keep(value)) is not None:
            self.state._kept, value = (name, to_keep), to_keep
        return value

    def table(self, for_areas: bool = False) -> Table:
        """The counts of one curve, over all columns if there are any.

        A table `for_areas` may repeat points, and may be spread over the ranks.
        """
        state = self.state
        if isinstance(state, BinState):
            return bins.table_of_bins(self._pooled_bins(state), self.device)
        if self.options.columns:
            columns = self._columns()
            return table_of(self._pooled(columns), self.device, columns.dtypes, columns.transform)
        # Within a step the device is still busy, so launches are free until the first wait.
        in_step = for_areas and self.of_batch
        if in_step and (table := table_without_waiting(state.chunks, self.device)):
            return table
        # An accelerator's memory is dearer than its sort, unless several metrics need that.
        if self._keep_sorted and (
            state.shared or arrays.on_host(arrays.counting_device(self.device))
        ):
            return self._kept("table", partial(table_of, state.chunks, self.device), lambda t: t)
        return table_of(state.chunks, self.device)

    def _ignored_class(self) -> int | None:
        index, options = self.options.ignore_index, self.options
        if options.task == "multiclass" and isinstance(index, int) and 0 <= index < options.columns:
            return index
        return None

    def counted_columns(self) -> np.ndarray:
        """A mask that leaves out the class that is `ignore_index`."""
        return np.arange(self.options.columns) != self._ignored_class()

    def _pooled(self, columns: Columns) -> list[Samples]:
        ignored = self._ignored_class()
        if ignored is None:
            return columns.binary(slice(0, columns.count))
        return columns.binary(slice(0, ignored)) + columns.binary(slice(ignored + 1, columns.count))

    def _bins(self, state: BinState) -> Bins:
        thresholds, tp, fp = total = state.total(self.device)
        if self.options.task != "multiclass":
            return total
        if not self.of_batch:
            flags.refuse_mixed_bins(self.flags)
        count, softmax = self.options.columns, self._softmax()
        if softmax and self.options.grid is not None:
            self.options.grid.refuse_logits()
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
        columns = Columns(chunks, softmax)
        columns.device = self.device
        return columns

    def tables(self) -> Tables:
        """The counts of each column."""
        state = self.state
        if isinstance(state, BinState):
            return bins.tables_of_bins(self._bins(state), self.device)
        return self._kept(
            "columns",
            lambda: self._columns().tables(),
            lambda t: t.kept() if state.shared else None,
        )

    def read_columns(self, reader: Reader, one_vs_one: bool = False) -> np.ndarray:
        """Rows of each column's value, positives and negatives."""
        if one_vs_one:
            return reader.of_tables(self._columns(class_sizes(self._samples())).tables())
        return reader.of_tables(self.tables())

    def group_tables(self) -> tuple[Tables, Callable[[], np.ndarray]]:
        """The counts of some groups, and their ids. The `peers` have those of the higher ids."""
        return self._kept(
            "groups",
            lambda: self._tabulate_groups(self.state.chunks),
            lambda value: value if self.state.shared else None,
        )

    def _tabulate_groups(
        self, chunks: Sequence[Samples]
    ) -> tuple[Tables, Callable[[], np.ndarray]]:
        if self.options.grid is not None:
            chunks = [bins.at_thresholds(chunk, self.options.grid) for chunk in chunks]
        return groups.tabulate(chunks, self.device)


class _Header(NamedTuple):
    """All that the ranks need to know of one another before they send samples."""

    request: str
    flags: int
    device_type: str | None
    dtypes: tuple[Any, ...]
    grouped: bool | None
    origins: list[int]
    token: int  # tells this rank and this call from all others
    sizes: tuple[int, int]  # of the samples that came from no checkpoint
    heads: list[repeats.Head]
    has_tails: bool
    size: float


class RankPool(Pool):
    """The samples of all ranks. Making one is a collective, and so is each method."""

    def __init__(self, state: State, ranks: Ranks, request: str, of_batch: bool) -> None:
        """All ranks must make the same `request`."""
        token, fresh = new_origin(), state.without_origins(state.stored)

        def header() -> _Header:
            found = state.read_flags()
            dtypes = Dtypes.of(state.chunks) if isinstance(state, SampleState) else Dtypes()
            return _Header(
                request,
                found,
                None if state.device is None else state.device.type,
                tuple(dtypes),
                state.grouped,
                state.origins,
                token,
                copies.sizes_of(fresh),
                repeats.heads_of(state.edges),
                any(edge.place.is_tail for edge in state.edges),
                state.present_size() if flags.all_one_hot(found) else 0,
            )

        self._headers = headers = ranks.share(header)
        for rank, other in enumerate(headers):
            if other.request != headers[0].request:
                raise ValueError(
                    f"The ranks' options or calls differ: rank 0 has {headers[0].request}, but "
                    f"rank {rank} has {other.request}. Build the metric alike on every rank, and "
                    "make the same calls in the same order."
                )
        if {True, False} <= {other.grouped for other in headers}:
            raise ValueError(
                "Some ranks' samples have groups and others' none. Pass groups on all."
            )
        ranks.prefer({other.device_type for other in headers if other.device_type})
        # Without a process group, only this shows which of the gathered ranks is this one.
        ranks.rank = [other.token for other in headers].index(token)
        self.ranks, self.world, self.origin = ranks, len(headers), headers[0].token
        heads = [other.heads for other in headers]
        self._copies = copies.find_copies(fresh, [other.sizes for other in headers], heads, ranks)
        own = state.only_stored() if ranks.rank in self._copies else state
        own = own.without_origins({o for other in headers[: ranks.rank] for o in other.origins})
        if any(other.has_tails for other in headers) and not of_batch:
            own = self._without_repeats(own, heads, ranks)
        super().__init__(own.without_edges(), ranks.device, of_batch=of_batch)
        self._dtypes = reduce(Dtypes.promote, (Dtypes(*other.dtypes) for other in headers))
        self._flags = reduce(or_, (other.flags for other in headers))
        self._shards = ranks.can_exchange and isinstance(state, SampleState)

    @property
    def flags(self) -> int:
        return self._flags

    @property
    def grouped(self) -> bool:
        return any(header.grouped for header in self._headers)

    def fault(self) -> str | None:
        for rank, header in enumerate(self._headers):
            if header.flags & flags.FAULTS:
                return f"On rank {rank}: {flags.message(header.flags)}"
        return None

    def size(self) -> float:
        return sum(h.size for rank, h in enumerate(self._headers) if rank not in self._copies)

    def gathered(self, compact: bool = True) -> Pool:
        state, ranks = self.state, self.ranks
        # Summing weights here, unseen by the header's flags, would cost the bootstrap its samples.
        if compact and not self._dtypes.weights.is_floating_point:
            state = ranks.attempt(state.compacted, state)
        home = state._home(self.device)
        chunks = transport.gather(state.chunks, state.chunk_type, ranks, home)
        state = state.of_chunks(chunks, self.flags & ~flags.FAULTS, self.device)
        return Pool(state, self.device, of_batch=self.of_batch)

    def _score_dtypes(self) -> Dtypes:
        return self._dtypes._replace(scores=torch.float64) if self._softmax() else self._dtypes

    def table(self, for_areas: bool = False) -> Table:
        if not (for_areas and self._shards):
            return self.gathered().table()

        def own() -> Sequence[Samples]:
            return self._pooled(self._columns()) if self.options.columns else self.state.chunks

        return shard.by_score([own], self._score_dtypes(), self.ranks, self.world)

    def tables(self) -> Tables:
        return self.gathered().tables()

    def read_columns(self, reader: Reader, one_vs_one: bool = False) -> np.ndarray:
        if not self._shards:
            return self.gathered().read_columns(reader, one_vs_one)
        ranks, world, count, dtypes = (
            self.ranks,
            self.world,
            self.options.columns,
            self._score_dtypes(),
        )
        sizes = None
        if one_vs_one:
            sizes = np.sum(ranks.share(lambda: class_sizes(self._samples()), 8 * count), 0)
            dtypes = dtypes._replace(weights=torch.float64)

        if count >= world:
            arrived = shard.by_column(lambda: self._columns(sizes), count, ranks, world)

            def read() -> np.ndarray:
                if not arrived:
                    return np.zeros((3, shard.own_columns(count, ranks.rank, world)))
                columns = Columns(arrived)
                return reader.of_tables(columns.tables())

        else:  # Each column gets a team of ranks.
            own = ranks.attempt(lambda: self._columns(sizes), None)
            curves = [partial(Columns.binary, own, slice(i, i + 1)) for i in range(count)]  # type: ignore[arg-type]
            table = shard.by_score(curves, dtypes, ranks, world)
            reading = ranks.defer_error(lambda: reader.of_table(table), Reading(0, 0, 0))

            def read() -> np.ndarray:
                return as_rows([] if table.peers.rank else [reading])

        return np.concatenate(ranks.share(read, 24 * (count // world + 1)), 1)

    def group_tables(self) -> tuple[Tables, Callable[[], np.ndarray]]:
        if not self._shards:
            return self.gathered().group_tables()
        self.peers = self.ranks
        arrived = shard.by_group(self.state.chunks, self.ranks, self.world)
        nothing = Tables([], self._dtypes, self.device), lambda: np.empty(0, np.int64)
        return self.ranks.attempt(lambda: self._tabulate_groups(arrived), nothing)
