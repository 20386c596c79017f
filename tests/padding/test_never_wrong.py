"""Over random loops, no real sample is lost, and no repeat is counted without a warning."""

import itertools
import random
import warnings

import pytest
import torch
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

from roc_metric import BinaryROC, Unpadded


def each_batch(batches, chance):
    yield from batches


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


@pytest.mark.parametrize(
    "updates", [each_batch, some_batches, some_samples, in_pieces, in_arrears, now_and_then]
)
def test_an_update_loses_its_repeat_and_nothing_else_or_else_warns(updates):
    for seed in range(200):
        chance = random.Random(seed)
        size, pixels = 2 * chance.randint(1, 12) + 1, chance.choice([1, 2, 3, 4, 7])
        scores = torch.arange(size * pixels).view(size, pixels).float()
        data, repeat = TensorDataset(scores), set(scores[0].tolist())
        sampler = DistributedSampler(data, 2, 1, shuffle=False)
        loader = DataLoader(data, chance.randint(1, 5), sampler=sampler)
        # Part of a batch, flattened, can have just as many rows as the whole batch unflattened.
        flattens = chance.random() < 0.5 and (
            pixels > 5 or updates not in (some_samples, in_pieces)
        )
        metric, given = BinaryROC(), set()
        with warnings.catch_warnings(record=True, action="always") as caught:
            for rows in updates((batch for (batch,) in Unpadded(loader, metric)), chance):
                given.update(rows.ravel().tolist())
                rows = rows.ravel() if flattens else rows
                metric.update(rows, torch.ones_like(rows))
        with warnings.catch_warnings(action="ignore"):  # All samples are positive.
            counted = set(metric.compute().thresholds[1:].tolist())
        assert counted - repeat == given - repeat, seed
        assert caught or not counted & repeat, seed
