import itertools
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from accelerate.data_loader import prepare_data_loader, skip_first_batches
from oracles import assert_result, draw, draw_weights
from torch.utils.data import BatchSampler, DataLoader, DistributedSampler, TensorDataset
from torchmetrics import MultioutputWrapper
from tqdm.auto import tqdm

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
    counts = metric.confusion_counts()
    return int(counts.tp[-1] + counts.fp[-1])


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


def shares(data, world=2, batch_size=4, **options):
    for rank in range(world):
        sampler = DistributedSampler(data, world, rank, shuffle=False)
        yield DataLoader(data, batch_size, sampler=sampler, **options)


def maps(size, *shape):
    scores, labels = draw(size * torch.Size(shape).numel())
    return TensorDataset(scores.view(size, *shape), labels.view(size, *shape))


def assert_holds(metric, data):
    assert count(metric) == data.tensors[1].numel()
    assert_result(metric.compute(), *(tensor.ravel() for tensor in data.tensors))


def joined(batches):
    return [torch.cat(column) for column in zip(*batches, strict=True)]


def flattened(loader, metric):
    for scores, labels in Unpadded(loader, metric):
        metric.update(scores.ravel(), labels.ravel())


def with_a_progress_bar(loader, metric):
    for batch in Unpadded(tqdm(loader, disable=True), metric):
        metric.update(*batch)


def all_at_the_end(loader, metric):
    metric.update(*joined(list(Unpadded(loader, metric))))


def all_at_the_end_flattened(loader, metric):
    batches = itertools.islice(Unpadded(loader, metric), len(loader))
    metric.update(*(column.ravel() for column in joined(list(batches))))


def every_other_step(loader, metric):
    kept = []
    for step, batch in enumerate(Unpadded(loader, metric), 1):
        kept.append(batch)
        if step % 2 == 0:
            metric.update(*joined(kept))
            kept.clear()
    if kept:
        metric.update(*joined(kept))


@pytest.mark.parametrize(
    "loop",
    [flattened, with_a_progress_bar, all_at_the_end, all_at_the_end_flattened, every_other_step],
)
@pytest.mark.parametrize("size", [3, 17, 19, 23, 31])
def test_loops_as_people_write_them(loop, size):
    data, metric = maps(size, 5, 7), BinaryROC()
    for loader in shares(data):
        loop(loader, metric)
    assert_holds(metric, data)


def test_images_of_any_size_one_at_a_time_may_even_be_filtered():
    scores, labels = draw(45)
    images = list(zip(scores.split([*range(1, 10)]), labels.split([*range(1, 10)]), strict=True))
    metric = evaluate(images, 2, lambda m, s, y: m.update(s[s > 0], y[s > 0]), batch_size=1)
    assert_result(metric.compute(), scores[scores > 0], labels[scores > 0])


def test_a_batch_sampler_as_the_sampler_and_a_metric_in_a_wrapper():
    data, wrapper = maps(13, 1), MultioutputWrapper(BinaryROC(), 1)
    for rank in range(2):
        batches = BatchSampler(DistributedSampler(data, 2, rank), 4, drop_last=False)
        for batch in Unpadded(DataLoader(data, None, sampler=batches), wrapper):
            wrapper.update(*batch)
    assert_holds(wrapper.metrics[0], data)


@pytest.mark.parametrize("options", [{}, {"split_batches": True}, {"even_batches": False}], ids=str)
@pytest.mark.parametrize("world", [1, 2, 3])
@pytest.mark.parametrize("size", [2, 36, 37, 101])
def test_a_loader_that_accelerate_prepared(size, world, options):
    data, metric = maps(size), BinaryROC()
    for rank in range(world):
        loader = prepare_data_loader(DataLoader(data, 6), None, world, rank, **options)
        for batch in Unpadded(loader, metric):
            if batch is not None:  # which Accelerate gives a rank that has no samples
                metric.update(*batch)
    assert_holds(metric, data)


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("sizes", [(17, 17), (19, 21), (21, 20)])
def test_two_zipped_loops_trim_once_and_only_while_they_run(sizes, shared):
    datasets, first = [maps(size) for size in sizes], BinaryROC()
    metrics, still_open = [first, first if shared else BinaryROC()], []
    for loaders in zip(*map(shares, datasets), strict=True):
        still_open.append(zip(*map(Unpadded, loaders, metrics), strict=False))
        for batches in still_open[-1]:
            for metric, batch in zip(metrics, batches, strict=True):
                metric.update(*batch)
    for metric, batch in zip(metrics, batches, strict=True):
        metric.update(*batch)
    totals = [size + len(batch[0]) for size, batch in zip(sizes, batches, strict=True)]
    assert [count(metric) for metric in metrics] == ([sum(totals)] * 2 if shared else totals)


def test_a_break_ends_the_trimming():
    metric = BinaryROC()
    _, loader = shares(maps(15))
    for step, batch in enumerate(Unpadded(loader, metric)):
        if step:
            break
        metric.update(*batch)
    metric.update(*batch)
    assert count(metric) == 8


class Backwards(DistributedSampler):
    def __iter__(self):
        return reversed(list(super().__iter__()))


class Reversing(DataLoader):
    def __iter__(self):
        return reversed(list(super().__iter__()))


def updating(update):
    def loop(loader, metric):
        for batch in Unpadded(loader, metric):
            update(metric, *batch)

    return loop


def over(wrap):
    return lambda loader, metric: updating(BinaryROC.update)(wrap(loader), metric)


def enumerated(loader, metric):
    for _, batch in Unpadded(enumerate(loader), metric):
        metric.update(*batch)


def prefetched(loader, metric):
    for batch, _ in itertools.pairwise(itertools.chain(Unpadded(loader, metric), [None])):
        metric.update(*batch)


def fetched_by_a_thread(loader, metric):
    batches = iter(Unpadded(loader, metric))
    with ThreadPoolExecutor(1) as pool:
        while batch := pool.submit(next, batches, None).result():
            metric.update(*batch)


def listed_first(loader, metric):
    for batch in list(Unpadded(loader, metric)):
        metric.update(*batch)


def sample_by_sample(metric, scores, labels):
    for sample in zip(scores, labels, strict=True):
        metric.update(*sample)


def end_to_end(metric, *columns):
    metric.update(*(torch.cat(column.chunk(2, dim=1)) for column in columns))


UNTRACEABLE = {
    "time first": (
        updating(lambda m, *b: m.update(*(t.ravel().view(8, -1) for t in b))),
        "dimension first",
    ),
    "two halves end to end": (updating(end_to_end), "dimension first"),
    "samples as high as the batch is long": (updating(sample_by_sample), "once for each batch"),
    "a prefetcher": (prefetched, "prefetcher"),
    "a prefetching thread": (fetched_by_a_thread, "prefetcher"),
    "a list of batches": (listed_first, "as it comes"),
    "enumerate": (enumerated, "enumerate(Unpadded("),
    "a generator": (over(lambda loader: (batch for batch in loader)), "DataLoader itself"),
    "a loader's own order": (
        over(lambda x: Reversing(x.dataset, 4, sampler=x.sampler)),
        "DataLoader itself",
    ),
    "a sampler's own order": (
        over(lambda x: DataLoader(x.dataset, 4, sampler=Backwards(x.dataset, 2, 1))),
        "plain DistributedSampler",
    ),
    "a list as batch sampler": (
        over(lambda x: DataLoader(x.dataset, batch_sampler=list(x.batch_sampler))),
        "plain DistributedSampler",
    ),
}


@pytest.mark.parametrize("case", UNTRACEABLE)
@pytest.mark.parametrize("size", [19, 23], ids=["short last batch", "full last batch"])
def test_where_the_repeat_cannot_be_traced_it_warns_once_and_drops_nothing(case, size):
    (loop, remedy), metric = UNTRACEABLE[case], BinaryROC()
    _, loader = shares(maps(size, 4, 6))
    with warnings.catch_warnings(record=True, action="always") as caught:
        loop(loader, metric)
    assert [remedy in str(warning.message) for warning in caught] == [True]
    assert count(metric) == len(loader.sampler) * 24


def test_zipped_batches_of_one_size_are_not_told_apart():
    metric = BinaryROC()
    (_, padded), (_, even) = shares(maps(15)), shares(maps(16))

    def loop():
        for one, other in zip(Unpadded(padded, metric), Unpadded(even, metric), strict=True):
            metric.update(*one)
            metric.update(*other)

    with pytest.warns(UserWarning, match="a metric of its own"):
        loop()
    assert count(metric) == 16


def test_a_loader_that_skips_batches_is_reported():
    metric = BinaryROC()
    loader = skip_first_batches(prepare_data_loader(DataLoader(maps(23), 4), None, 2, 1), 1)
    with pytest.warns(UserWarning, match="may count some twice"):
        updating(BinaryROC.update)(loader, metric)
    assert count(metric) == 8


def test_it_needs_a_metric():
    with pytest.raises(ValueError, match=r"Unpadded\(loader, roc\)"):
        Unpadded([], torch.nn.Linear(1, 1))
