import warnings

import pytest
import torch
from oracles import assert_result, draw, draw_weights
from torch.utils.data import BatchSampler, DataLoader, DistributedSampler, TensorDataset

from roc_metric import BinaryROC, Unpadded


def evaluate(data, world, update=BinaryROC.update, sampler=DistributedSampler, **loader_options):
    """What all ranks' loops see together. A sampler that is told its rank needs no process."""
    metric = BinaryROC()
    for rank in range(world):
        loader = DataLoader(data, sampler=sampler(data, world, rank), **loader_options)
        for batch in Unpadded(loader, metric):
            update(metric, *batch)
    return metric


def count(metric):
    return sum(map(len, metric.scores))


@pytest.mark.parametrize("size", [2, 7, 24, 25])
@pytest.mark.parametrize("world", [1, 2, 3, 8])
@pytest.mark.parametrize("batch_size", [None, 1, 4])
def test_every_sample_counts_once(size, world, batch_size):
    scores, labels = draw(size)
    metric = evaluate(TensorDataset(scores, labels), world, batch_size=batch_size)
    assert count(metric) == size
    assert_result(metric.compute(), scores, labels)


def test_maps_with_a_weight_per_row_through_forward():
    scores, labels = draw(11 * 6)
    weights = draw_weights(11)
    data = TensorDataset(scores.view(11, 1, 2, 3), labels.view(11, 2, 3), weights)
    metric = evaluate(data, 3, BinaryROC.__call__, batch_size=3)
    assert_result(metric.compute(), scores, labels, weights.repeat_interleave(6))


def test_drop_last_loses_no_more_than_it_drops():
    data = TensorDataset(*draw(13))
    assert count(evaluate(data, 2, batch_size=3, drop_last=True)) == 12
    assert count(evaluate(data, 2, batch_size=7, drop_last=True)) == 13
    dropping = lambda *args: DistributedSampler(*args, drop_last=True)  # noqa: E731
    assert count(evaluate(data, 2, sampler=dropping, batch_size=3)) == 12


def test_a_plain_batch_sampler_is_followed_and_updates_after_the_loop_are_whole():
    data, metric = TensorDataset(*draw(5)), BinaryROC()
    batches = BatchSampler(DistributedSampler(data, 2, 1), 2, drop_last=False)
    loop = Unpadded(DataLoader(data, batch_sampler=batches), torch.nn.Sequential(metric))
    for batch in loop:
        metric.update(*batch)
    metric.update([0.5], [1])
    assert (len(loop), count(metric)) == (2, 3)


class Backwards(DistributedSampler):
    def __iter__(self):
        return reversed(list(super().__iter__()))


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"update": lambda m, s, y: m.update(s.ravel(), y.ravel())}, "do not flatten"),
        ({"update": lambda m, s, y: m.update(s.T, y.T)}, "batch dimension first"),
        ({"sampler": Backwards}, "plain DistributedSampler"),
    ],
    ids=["flattened", "time first and as long as the last batch", "own order"],
)
def test_where_the_padding_cannot_be_told_it_warns_once_and_drops_nothing(options, remedy):
    scores, labels = draw(13 * 3)
    data = TensorDataset(scores.view(13, 3), labels.view(13, 3))
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert count(evaluate(data, 2, batch_size=4, **options)) == 14 * 3
    assert [remedy in str(warning.message) for warning in caught] == [True]


def test_it_needs_a_metric():
    with pytest.raises(ValueError, match=r"Unpadded\(loader, roc\)"):
        Unpadded([], torch.nn.Linear(1, 1))
