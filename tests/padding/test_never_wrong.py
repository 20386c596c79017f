"""Over random loops, each result is exact, or else has every row and comes with one warning."""

import itertools
import random
import warnings

import pytest
import torch
from oracles import draw
from torch.utils.data import DataLoader, DistributedSampler

from roc_metric import BinaryROC, Unpadded

# Each of these turns a rank's batches of row numbers into the updates that a loop makes.


def each_batch(batches, chance):
    yield from batches


def flattened(batches, chance):
    return (batch.ravel() for batch in batches)


def all_at_the_end(batches, chance):
    yield torch.cat(list(batches))


def shuffled(batches, chance):
    return (batch[chance.sample(range(len(batch)), len(batch))] for batch in batches)


def shuffled_and_flat(batches, chance):
    return shuffled(flattened(batches, chance), chance)


def sorted_by_sample(batches, chance):
    return (batch[batch[:, 0].argsort()] for batch in batches)


def time_first(batches, chance):
    return (batch.T.ravel() for batch in batches)


def masked(batches, chance):
    return (batch[batch * 7919 % 11 < 8] for batch in batches)


def some_batches(batches, chance):
    return (batch for batch in batches if chance.random() < 0.7)


def some_samples(batches, chance):
    return (batch[[chance.random() < 0.8 for _ in batch]] for batch in batches)


def in_pieces(batches, chance):
    size = chance.randint(1, 3)
    return (piece for batch in batches for piece in batch.split(size))


def in_arrears(batches, chance):
    ahead, behind = itertools.tee(batches)
    list(itertools.islice(ahead, chance.randint(1, 3)))
    return (
        batch for batch, _ in zip(behind, itertools.chain(ahead, itertools.count()), strict=False)
    )


def now_and_then(batches, chance):
    kept = []
    for batch in batches:
        kept.append(batch)
        if chance.random() < 0.4:
            yield torch.cat(kept)
            kept.clear()
    if kept:
        yield torch.cat(kept)


ALWAYS_EXACT = [each_batch, flattened, all_at_the_end]
OTHERS = [shuffled, shuffled_and_flat, sorted_by_sample, time_first, masked]
OTHERS += [some_batches, some_samples, in_pieces, in_arrears, now_and_then]


KINDS = {"logits": (), "tied": ("tied",), "16 bits": ("logits", torch.bfloat16)}


def counted_scores(metric):
    """The rising scores of the negatives, and then of the positives."""
    thresholds, tp, fp, _, _ = metric.confusion_counts()
    return [thresholds[1:].repeat_interleave(counts.diff()).flip(0) for counts in (fp, tp)]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("updates", ALWAYS_EXACT + OTHERS)
def test_a_result_is_exact_or_has_every_row_and_a_warning(updates, kind):
    swapped = set()
    for seed in range(150):
        chance = random.Random(seed)
        size, world = chance.randint(3, 40), chance.randint(2, 5)
        pixels = chance.choice([1, 1, 2, 7])
        scores, labels = draw(size * pixels, *KINDS[kind], seed=seed)
        data, batch_size = torch.arange(size * pixels).view(size, pixels), chance.randint(1, 9)
        metric, given = BinaryROC(), [torch.arange(0)]
        with warnings.catch_warnings(record=True, action="always") as caught:
            for rank in range(world):  # A sampler that is told its rank needs no process.
                sampler = DistributedSampler(data, world, rank, shuffle=seed % 2, seed=seed)
                loader = Unpadded(DataLoader(data, batch_size, sampler=sampler), metric)
                for rows in updates(iter(loader), chance):
                    given.append(rows.ravel())
                    metric.update(scores[rows], labels[rows])
            counted = counted_scores(metric)

        warned = [w for w in caught if "repeats samples" in str(w.message)]
        assert len(warned) <= (size % world > 0 and updates not in ALWAYS_EXACT), seed
        rows = torch.cat(given) if warned else torch.cat(given).unique()
        assert sum(map(len, counted)) == len(rows), seed
        for label, found in enumerate(counted):
            expected = scores[rows][labels[rows] == label].sort().values
            # A row may stand in for its twin if 16 bits could not tell their scores apart.
            margin = 0 if warned or updates in ALWAYS_EXACT else scores.abs().max().item() / 128
            if found.shape != expected.shape or ((found - expected).abs() > margin).any():
                swapped.add(seed)
    # If both ends are shuffled, two coarse scores can tie in the places of a repeat and its twin.
    by_chance = kind != "logits" and updates in (shuffled, shuffled_and_flat)
    assert len(swapped) <= by_chance, swapped
