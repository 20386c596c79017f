"""The samples of all ranks, of which each rank counts a share where it can."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from operator import or_
from typing import Any, NamedTuple

import numpy as np
import torch

from .._backend.arrays import HALF_FLOATS, block_size, even_slices
from .._distributed import copies, repeats, shard, transport
from .._distributed.ranks import Ranks
from .._inputs import flags
from .._inputs.samples import Dtypes, Samples
from .._kernel.columns import Columns, class_sizes
from .._kernel.softmax import probabilities
from .._kernel.table import Table, Tables
from .._state.kinds import empty_state
from .._state.state import State, new_origin
from .._stats.reading import as_rows
from .._stats.statistic import BlockStatistic, Statistic
from .._stats.undefined import Undefined
from .pool import Pool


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
    scores: int  # how many the state holds


class RankPool(Pool):
    """The samples of all ranks. Making one is a collective, and so is each method."""

    def __init__(
        self, state: State, ranks: Ranks, request: str, undefined: Undefined, of_batch: bool
    ) -> None:
        """All ranks must make the same `request`."""
        token, fresh = new_origin(), state.without_origins(state.stored)

        def header() -> _Header:
            found = state.read_flags()
            return _Header(
                request,
                found,
                None if state.device is None else state.device.type,
                tuple(state.dtypes()),
                state.grouped,
                state.origins,
                token,
                copies.sizes_of(fresh),
                repeats.heads_of(state.edges),
                any(edge.place.is_tail for edge in state.edges),
                state.present_size() if flags.all_one_hot(found) else 0,
                sum(chunk[0].numel() for chunk in state.chunks),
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
        super().__init__(own.replace(edges=()), ranks.device, undefined, of_batch)
        self._dtypes = reduce(Dtypes.promote, (Dtypes(*other.dtypes) for other in headers))
        self._flags = reduce(or_, (other.flags for other in headers))
        # Gathering takes fewer collectives, and spares NCCL a connection for each pair of GPUs.
        is_large = sum(other.scores for other in headers) > block_size(ranks.wire)
        self._shards = ranks.can_exchange and state.keeps_samples and is_large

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

    def group_names(self) -> set[str]:
        if not (self.options.by_group and self.flags & flags.NAMED_GROUPS):
            return set()
        return set().union(*self.ranks.share(super().group_names))

    def dtypes(self) -> Dtypes:
        return self._dtypes

    def gathered(self, compact: bool = True) -> Pool:
        state, ranks = self.state, self.ranks
        # Summing weights here, unseen by the header's flags, would cost the bootstrap its samples.
        if compact and not self._dtypes.weights.is_floating_point:
            state = ranks.attempt(state.compacted, state)
        chunks = transport.gather(state.chunks, state.chunk_type, ranks, state.home(self.device))
        grouped = self.grouped if chunks else None
        whole = empty_state(self.options).ready_for(
            self.device, self.flags & ~flags.FAULTS, grouped
        )
        return Pool(whole.with_loose(chunks), self.device, self.undefined, self.of_batch)

    def _ranked_dtypes(self) -> Dtypes:
        return self._dtypes._replace(scores=torch.float64) if self._softmax() else self._dtypes

    def table(self, in_parts: bool = False, may_repeat: bool = False) -> Table:
        if not (in_parts and self._shards):
            return self.gathered().table()

        def own() -> Sequence[Samples]:
            return self._pooled(self._columns()) if self.options.columns else self.state.chunks

        dtypes, ranks = self._ranked_dtypes(), self.ranks
        # 16-bit scores tie a lot, and pooled columns would be laid out twice if keys do not serve.
        may_send_keys = not self.options.columns and dtypes.scores not in HALF_FLOATS
        if may_send_keys and all(header.device_type == "cpu" for header in self._headers):
            table = shard.by_key(self.state.chunks, dtypes, ranks, self.world)
            if table is not None:
                return table
        return shard.by_score([own], dtypes, ranks, self.world)

    def tables(self) -> Tables:
        return self.gathered().tables()

    def read_columns(self, statistic: Statistic, one_vs_one: bool = False) -> np.ndarray:
        ranks, world, count = self.ranks, self.world, self.options.columns
        if not (self._shards and (count >= world or isinstance(statistic, BlockStatistic))):
            return self.gathered().read_columns(statistic, one_vs_one)
        dtypes, kind = self._ranked_dtypes(), statistic._reading
        fields = kind._fields
        sizes = None
        if one_vs_one:
            sizes = np.sum(ranks.share(lambda: class_sizes(self._samples()), 8 * count), 0)
            dtypes = dtypes._replace(weights=torch.float64)

        if count >= world:
            arrived = shard.by_column(lambda: self._columns(sizes), count, ranks, world)

            def read() -> np.ndarray:
                if not arrived:
                    return np.zeros((len(fields), count))[:, even_slices(count, world)[ranks.rank]]
                return statistic._of_tables(Columns(arrived).tables())

        else:  # Each column gets a team of ranks.
            own = ranks.attempt(lambda: self._columns(sizes), None)
            curves = [partial(Columns.binary, own, slice(i, i + 1)) for i in range(count)]  # type: ignore[arg-type]
            table = shard.by_score(curves, dtypes, ranks, world)
            reading = ranks.defer_error(lambda: statistic._of_table(table), None)

            def read() -> np.ndarray:
                return as_rows([] if table.peers.rank else [reading], kind)

        rows = np.concatenate(ranks.share(read, 8 * len(fields) * (count // world + 1)), 1)
        if "score" in fields and self._softmax():  # The ranks were sent its logarithm.
            rows[fields.index("score")] = probabilities(rows[fields.index("score")])
        return rows

    def group_tables(self) -> tuple[Tables, Callable[[], np.ndarray]]:
        if not self._shards:
            return self.gathered().group_tables()
        self.peers = self.ranks
        arrived = shard.by_group(self.state.chunks, self.ranks, self.world)
        nothing = Tables([], self._dtypes, self.device), lambda: np.empty(0, np.int64)
        return self.ranks.attempt(lambda: self._tabulate_groups(arrived), nothing)
