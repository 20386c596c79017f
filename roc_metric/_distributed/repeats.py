"""Which rows at the end of a pass are repeats.

A row is left out only if its label and score equal its twin's. Counting a repeat is a small error
that can be reported. Leaving out a real sample is never acceptable.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from .._backend.arrays import to_array
from .._inputs.samples import Samples, absent_label
from .._state.edges import HIDDEN, Edge, Place

# The same sample can round differently in another batch: not at all, in float32, or in 16 bits.
ROUNDINGS = (0.0, 2.0**-18, 2.0**-7)
# A tail of unknown width that ends as its twin begins is a repeat if scores seldom tie, or else if
# it is too long for ties to explain.
MAX_TIE_RATE = 0.05
MAX_CHANCE = 1e-6
MAX_MATCHES = 32  # More tails than this can only begin like the twin if scores are tied.
_FIRST_LOOK = 16  # rows of the twin that all possible tails are compared with at once

UNMATCHED = (
    "the last rows that it got do not equal the first samples, which are the ones repeated. Update "
    "it once for each batch, with the batch dimension first and the rows in the sampler's order, "
    "and from a model that gives a sample the same score each time. If scores tie, mask with "
    "ignore_index instead of filtering, and give zipped loaders a metric each"
)
UNTRACED = (
    "the loop does not show which samples those are. Pass a DataLoader with a DistributedSampler "
    "and a batch_size, and take one batch a step. In a plain loop, wrap from outside, as in "
    "enumerate(Unpadded(loader, metric))"
)


class Rows(NamedTuple):
    """Samples on the host, with two dimensions. Whatever is absent has the score 0."""

    scores: np.ndarray
    labels: np.ndarray
    present: np.ndarray  # one for each row

    @classmethod
    def of(cls, samples: Samples) -> "Rows":
        scores, labels = (to_array(field.cpu()) for field in samples[:2])
        scores, labels = (c if c.ndim > 1 else c[:, None] for c in (scores, labels))
        present = labels != absent_label(samples.labels)
        return cls(np.where(present, scores, 0), labels, present.any(1))

    def take(self, rows: slice | np.ndarray) -> "Rows":
        return Rows(*(field[rows] for field in self))

    def equals(self, other: "Rows", rounding: float = ROUNDINGS[-1], scale: float = 0) -> bool:
        """Whether the present rows are alike. A twin's padding need not be as long."""
        a, b = self.take(self.present), other.take(other.present)
        return np.array_equal(a.labels, b.labels) and bool(
            _near(a.scores, b.scores, rounding * max(scale, _scale(b.scores))).all()
        )


class Head(NamedTuple):
    """An edge at the start of a pass, as it is sent to the other ranks."""

    place: Place
    rows: Rows
    key: tuple[int, ...]


Cuts: TypeAlias = dict[int, int]  # how many rows to leave out at the end of each tail, by origin


def heads_of(edges: Sequence[Edge]) -> list[Head]:
    keys = _keys(edges)
    return [Head(p, Rows.of(samples), keys[p.token]) for p, samples in edges if not p.is_tail]


def _keys(edges: Sequence[Edge]) -> dict[int, tuple[int, ...]]:
    """A key for each pass that is equal on all ranks, but for its last item, which is the shard.

    Passes over equal loaders are told apart by how many came after them.
    """
    keys: dict[int, tuple[int, ...]] = {}
    later = Counter[tuple[int, ...]]()
    for place, _ in reversed(edges):
        if place.token not in keys:
            size, shards, shard = dealt = place.deal[:3]
            keys[place.token] = size, shards, later[dealt], shard
            later[dealt] += 1
    return keys


def find_repeats(edges: Sequence[Edge], heads_by_rank: Iterable[list[Head]]) -> Cuts | str:
    """The repeats among one rank's `edges`, or else why they cannot be told, and the remedy."""
    heads: dict[tuple[int, ...], dict[int, list[Head]]] = defaultdict(lambda: defaultdict(list))
    for rank, own in enumerate(heads_by_rank):
        for head in own:
            heads[head.key][rank].append(head)

    cuts: Cuts = {}
    for token, key in _keys(edges).items():
        tails = [edge for edge in edges if edge.place.is_tail and edge.place.token == token]
        if not tails:
            continue
        place = tails[-1].place
        twins = [(0, 0)] if place.deal.size == HIDDEN else place.deal.twins()
        # Several ranks may have one shard, and each a part of its rows. If none has, as when the
        # metric does not sync, then nothing is there twice.
        holders = zip(*(heads[(*key[:-1], shard)].values() for shard, _ in twins), strict=False)
        indices = [index for _, index in twins]
        shards = (of for other, of in heads.items() if other[:-1] == key[:-1] and of)
        every_head = [head for of in shards for head in of[min(of)]]
        found = [_cut_pass(tails, holder, indices, every_head) for holder in holders]
        best = next((one for one in found if one is not None), None)
        if place.origin and best is not None:
            cuts |= best
        elif found and not place.training:
            if place.origin:
                return UNMATCHED
            if place.deal.size != HIDDEN or any((best or {}).values()):
                return UNTRACED
    return cuts


def _cut_pass(
    tails: list[Edge], heads: Sequence[list[Head]], indices: list[int], every_head: list[Head]
) -> Cuts | None:
    """The cuts of one pass's tails, or None if its repeats are not where they should be.

    For each repeat, `heads` has the first updates of its twin's shard, and `indices` has the twin's
    place in them.
    """
    # If both ends had as many updates, each has its partner. Otherwise the outermost two have.
    pairs = len(tails) if all(len(updates) == len(tails) for updates in heads) else 1
    cuts = {}
    for i, tail in enumerate(tails, pairs - len(tails)):
        partners = [updates[i] for updates in heads] if i >= 0 else []
        cut = _cut(tail, partners, indices, every_head) if partners else None
        if cut is None:
            first = {id(head): head.rows for updates in heads for head in updates}
            must_have_it = bool(partners) and not tail.place.filtered
            if must_have_it or _share_a_score(Rows.of(tail.samples), first.values()):
                return None
        cuts[tail.place.origin] = cut or 0
    return cuts


def _cut(tail: Edge, heads: list[Head], indices: list[int], every_head: list[Head]) -> int | None:
    """How many of the tail's last rows are shown to equal their twins."""
    place, samples = tail
    roundings = ROUNDINGS[:1] if place.training else ROUNDINGS
    usual = np.concatenate([one.rows.scores[one.rows.present, 0] for one in every_head])
    if place.width and all(head.place.width for head in heads):
        cut = place.width * len(heads)
        twins = [
            head.rows.take(slice(i * head.place.width, (i + 1) * head.place.width))
            for head, i in zip(heads, indices, strict=True)
        ]
        last = Rows.of(samples.slice(samples.rows - cut, samples.rows))
        first = Rows(*map(np.concatenate, zip(*twins, strict=True)))
        # One row can come close by chance. Then an exact copy elsewhere shows a changed order.
        is_loose = cut == 1 and not (_in_16_bits(usual) or last.equals(first, ROUNDINGS[1]))
        if is_loose and _share_a_score(Rows.of(samples), [heads[0].rows]):
            return None
        return cut if _is_twin(last, first, roundings[-1], usual) else None
    if indices != [0]:
        return None
    rows, head = Rows.of(samples), heads[0].rows
    present = np.flatnonzero(rows.present)
    overlap = _overlap(rows.take(present), head.take(head.present), roundings, usual)
    return samples.rows - int(present[-overlap]) if overlap else None


def _is_twin(last: Rows, first: Rows, rounding: float, usual: np.ndarray) -> bool:
    """Whether the rows are equal but for rounding.

    In 16 bits, a score near 0 can be off by as much as the model's larger, `usual` scores are. That
    much is allowed only if few of those come as close to the twin as this row does.
    """
    if last.equals(first, rounding):
        return True
    if not (_in_16_bits(usual) and last.equals(first, rounding, _scale(usual))):
        return False
    own, twin = (float(rows.scores[rows.present, 0][0]) for rows in (last, first))
    return bool(_near(usual, twin, abs(own - twin)).sum() - 1 <= MAX_TIE_RATE * len(usual))


def _overlap(tail: Rows, head: Rows, roundings: Sequence[float], usual: np.ndarray) -> int:
    """The length of the longest end of `tail` that `head` begins with.

    It is 0 if ties could explain that, at the rate at which the `usual` scores have them.
    """
    size = len(tail.present)
    for rounding in roundings:
        starts = np.arange(max(size - len(head.present), 0), size)
        margin = rounding * _scale(head.scores)
        for i in range(min(_FIRST_LOOK, len(head.present))):
            rows = tail.take(np.minimum(starts + i, size - 1))
            alike = _near(rows.scores, head.scores[i], margin) & (rows.labels == head.labels[i])
            starts = starts[alike.all(1) | (starts + i >= size)]
        if len(starts) > MAX_MATCHES:
            return 0
        matches = [
            size - start
            for start in starts.tolist()
            if tail.take(slice(start, size)).equals(head.take(slice(size - start)), rounding)
        ]
        if matches:
            longest, rate = matches[0], _tie_rate(usual, rounding)
            chance = rate ** len(np.unique(head.scores[:longest]))
            is_sure = chance <= MAX_CHANCE or (rate <= MAX_TIE_RATE and len(matches) == 1)
            return longest if is_sure else 0
    return 0


def _in_16_bits(scores: np.ndarray) -> bool:
    """Whether the scores came from 16-bit floats, even if they were cast to float32 since."""
    return bool((np.frexp(scores[np.isfinite(scores)])[0] * 2**11 % 1 == 0).all())


def _scale(scores: np.ndarray) -> float:
    return float(abs(scores[np.isfinite(scores)]).max(initial=0))


def _near(a: np.ndarray, b: np.ndarray | float, margin: float) -> np.ndarray:
    with np.errstate(invalid="ignore", over="ignore"):
        return (a == b) | (abs(a - b) <= margin)


def _tie_rate(scores: np.ndarray, rounding: float) -> float:
    """The share of all pairs of scores that are equal but for `rounding`, and one pair at least."""
    scores, count = np.sort(scores), len(scores)
    with np.errstate(over="ignore"):
        reach = scores.searchsorted(scores * (1 + rounding * np.sign(scores)), "right")
    return max(float((reach - np.arange(count) - 1).sum()), 1) / max(count * (count - 1) // 2, 1)


def _share_a_score(tail: Rows, heads: Iterable[Rows]) -> bool:
    """Whether a twin may lie anywhere in `tail`."""
    own, *others = (rows.scores[rows.present, 0] for rows in (tail, *heads))
    return bool(np.isin(own, np.concatenate(others)).any())
