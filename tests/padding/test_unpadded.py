import copy
import itertools
import math
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from accelerate.data_loader import prepare_data_loader, skip_first_batches
from oracles import assert_result, assert_same, draw, draw_columns, draw_weights
from torch.utils.data import BatchSampler, DataLoader, DistributedSampler, TensorDataset
from torchmetrics import BootStrapper, MultioutputWrapper
from tqdm.auto import tqdm

from roc_metric import BinaryAUROC, BinaryROC, MulticlassAUROC, Unpadded, multiclass_auroc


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
    for rank in range(2):
        batches = BatchSampler(DistributedSampler(data, 2, rank), 2, drop_last=False)
        loop = Unpadded(DataLoader(data, batch_sampler=batches), torch.nn.Sequential(metric))
        for batch in loop:
            metric.update(*batch)
    metric.update([0.5], [1])
    assert (len(loop), count(metric)) == (2, 6)


def shares(data, world=2, batch_size=4, **options):
    for rank in range(world):
        sampler = DistributedSampler(data, world, rank, shuffle=False)
        yield DataLoader(data, batch_size, sampler=sampler, **options)


def maps(size, *shape, seed=0):
    scores, labels = draw(size * torch.Size(shape).numel(), seed=seed)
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
    datasets, first = [maps(size, seed=i) for i, size in enumerate(sizes)], BinaryROC()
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


def sorting(metric, scores, labels):
    order = scores[:, 0, 0].argsort()
    metric.update(scores[order], labels[order])


def positives_first(metric, scores, labels):
    metric.update(*(torch.cat([t[labels == 1], t[labels == 0]]) for t in (scores, labels)))


def sorting_collate(samples):
    return torch.utils.data.default_collate(sorted(samples, key=lambda s: -s[0].sum()))


def like(loader, kind=DataLoader, **options):
    return kind(loader.dataset, **{"batch_size": 4, "sampler": loader.sampler} | options)


class Buffered(DataLoader):
    """It has an `__iter__` of its own that reads ahead, as MONAI's `ThreadDataLoader` has."""

    def __iter__(self):
        yield from list(super().__iter__())


def evaluated(loop, data):
    """The metric after both ranks' loops, its number of samples, and the warnings."""
    metric = BinaryROC()
    with warnings.catch_warnings(record=True, action="always") as caught:
        for loader in shares(data):
            loop(loader, metric)
        total = count(metric)
        metric.compute()
    return metric, total, [str(warning.message) for warning in caught]


TRACED = {
    "a prefetching thread": fetched_by_a_thread,
    "a loader that reads ahead": over(lambda x: like(x, Buffered)),
    "a mask": updating(lambda m, s, y: m.update(s[s > -math.inf], y[s > -math.inf])),
}
REORDERED = {
    "sorted rows": updating(sorting),
    "a collate_fn that sorts": over(lambda x: like(x, collate_fn=sorting_collate)),
    "time first": updating(lambda m, *b: m.update(*(t.flatten(1).T.ravel() for t in b))),
    "positives, then negatives": updating(positives_first),
    "two halves end to end": updating(end_to_end),
    "a loader's own order": over(lambda x: like(x, Reversing)),
    "a sampler's own order": over(
        lambda x: like(x, sampler=Backwards(x.dataset, 2, x.sampler.rank))
    ),
    "other scores each time": updating(lambda m, s, y: m.update(s + torch.randn_like(s), y)),
}
OUT_OF_STEP = {
    "a prefetcher": prefetched,
    "a list of batches": listed_first,
    "samples one by one": updating(sample_by_sample),
}
SIZES = pytest.mark.parametrize("size", [21, 23], ids=["short last batch", "full last batch"])


@SIZES
@pytest.mark.parametrize("case", TRACED)
def test_a_repeat_is_found_by_its_twin_wherever_the_order_is_kept(case, size):
    metric, _, caught = evaluated(TRACED[case], data := maps(size, 4, 6))
    assert not caught
    assert_holds(metric, data)


@SIZES
@pytest.mark.parametrize("case", REORDERED)
def test_where_the_last_rows_are_not_the_twins_every_row_counts_with_one_warning(case, size):
    _, total, caught = evaluated(REORDERED[case], maps(size, 4, 6))
    assert total == (size + 1) * 24
    assert ["BinaryROC counts those twice" in message for message in caught] == [True]


@SIZES
@pytest.mark.parametrize("case", OUT_OF_STEP)
def test_updates_that_are_out_of_step_lose_no_real_sample(case, size):
    _, total, caught = evaluated(OUT_OF_STEP[case], maps(size, 4, 6))
    assert (total, len(caught)) in [(size * 24, 0), ((size + 1) * 24, 1)]


@pytest.mark.parametrize("case", [*TRACED, *REORDERED, *OUT_OF_STEP])
def test_a_pass_without_repeats_never_warns(case):
    assert evaluated((TRACED | REORDERED | OUT_OF_STEP)[case], maps(22, 4, 6))[1:] == (22 * 24, [])


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("tasks", [1, 12])
def test_rows_that_a_mask_filters(tasks, seed):
    scores, labels = (t.view(-1, tasks) for t in draw(101 * tasks, "probabilities", seed=seed))
    mask = torch.rand(scores.shape, generator=torch.Generator().manual_seed(seed)) < 0.6
    data = TensorDataset(scores, labels, mask)
    metric = evaluate(data, 3, lambda m, s, y, keep: m.update(s[keep], y[keep]), batch_size=16)
    assert count(metric) == mask.sum()
    assert_result(metric.compute(), scores[mask], labels[mask])


def test_filtered_rows_with_tied_scores_all_count_and_ignore_index_is_the_remedy():
    scores, labels = draw(101, "constant")
    data = TensorDataset(scores, labels, torch.arange(101) % 3 < 2)
    metric = BinaryROC(ignore_index=-1)
    for loader in shares(data, batch_size=16):
        updating(lambda m, s, y, keep: m.update(s[keep], y[keep]))(loader, metric)
    with pytest.warns(UserWarning, match="mask with ignore_index"):
        assert count(metric) == 68 + 1
    metric.reset()
    for loader in shares(data, batch_size=16):
        updating(lambda m, s, y, keep: m.update(s, y.where(keep, -1)))(loader, metric)
    assert count(metric) == 68


def test_a_twin_may_round_differently_but_must_have_the_same_label():
    data = maps(21)
    first, second = shares(data)
    for change, repeats in ((lambda s, y: (s.bfloat16(), y), 0), (lambda s, y: (s, 1 - y), 1)):
        metric = BinaryROC()
        updating(BinaryROC.update)(first, metric)
        updating(lambda m, *b, change=change: m.update(*change(*b)))(second, metric)
        with warnings.catch_warnings(record=True, action="always") as caught:
            assert (count(metric), len(caught)) == (21 + repeats, repeats)


@pytest.mark.parametrize(
    ("dtype", "crowded", "repeats"),
    [(torch.bfloat16, False, 0), (torch.bfloat16, True, 1), (torch.float32, False, 1)],
)
def test_a_16_bit_score_near_zero_may_round_as_much_as_the_others(dtype, crowded, repeats):
    scores, labels = draw(63, dtype=dtype)
    scores[0], metric = 0.01, BinaryROC()
    if crowded:  # Any of these would do as well as the twin.
        scores[1:20] = 0.012
    for loader in shares(TensorDataset(scores, labels), batch_size=16):
        updating(BinaryROC.update)(loader, metric)
        scores[0] = 0.02
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert (count(metric), len(caught)) == (63 + repeats, repeats)


def test_a_real_sample_that_comes_close_to_the_twin_is_not_mistaken_for_it():
    data = maps(23)
    scores, labels = data.tensors
    scores[21], labels[21] = scores[0] * 1.001, labels[0]

    def swapping(metric, *batch):
        metric.update(*(column[[0, 1, 3, 2]] for column in batch))

    _, total, caught = evaluated(updating(swapping), data)
    assert (total, len(caught)) == (24, 1)


def test_in_training_a_repeat_has_a_new_score_and_counts_with_no_warning():
    weight = torch.nn.Parameter(torch.ones(()))
    optimizer = torch.optim.SGD([weight], 1e-4)

    def step(metric, scores, labels):
        metric.update(scores * weight, labels)
        weight.backward()
        optimizer.step()

    assert evaluated(updating(step), maps(21))[1:] == (22, [])


def test_a_calls_value_includes_the_repeat():
    data, metric = maps(23), BinaryAUROC()
    data.tensors[1][::4] = 0
    data.tensors[1][1::4] = data.tensors[1][2::4] = 1
    for loader in shares(data):
        for batch in Unpadded(loader, metric):
            assert_result(metric(*batch), *batch)
    assert_holds(metric, data)


@pytest.mark.parametrize("thresholds", [None, 7])
def test_class_scores_on_any_device_and_through_copies_and_checkpoints(thresholds, device):
    scores, labels = draw_columns("multiclass", 23, 3)
    metric, restored = (MulticlassAUROC(3, thresholds=thresholds).to(device) for _ in range(2))
    for loader in shares(TensorDataset(scores, labels), 3):
        for batch in Unpadded(loader, metric):
            metric.update(*(tensor.to(device) for tensor in batch))
    metric.persistent(True)
    restored.load_state_dict(copy.deepcopy(metric).cpu().state_dict())
    pickled = pickle.loads(pickle.dumps(copy.deepcopy(metric).cpu()))
    expected = multiclass_auroc(scores, labels, 3, thresholds=thresholds)
    for holder in (metric, restored, pickled):
        assert_same(holder.compute().cpu().float(), expected.float())


def test_each_pass_of_a_metric_that_is_never_reset_loses_its_own_repeats():
    metric = BinaryROC()
    for size in (21, 23, 21):
        for loader in shares(maps(size)):
            updating(BinaryROC.update)(loader, metric)
    assert count(metric) == 65


def test_a_bootstrapper_loses_no_row():
    wrapper = BootStrapper(BinaryROC(), 2, sampling_strategy="multinomial")
    torch.manual_seed(0)
    for loader in shares(maps(63), batch_size=16):
        for batch in Unpadded(loader, wrapper):
            wrapper.update(*batch)
    with pytest.warns(UserWarning, match="counts those twice"):
        assert count(wrapper.metrics[0]) == 64


def test_zipped_batches_of_one_size_lose_no_real_sample():
    metric = BinaryROC()
    for loaders in zip(shares(maps(15)), shares(maps(16)), strict=True):
        for one, other in zip(*(Unpadded(loader, metric) for loader in loaders), strict=True):
            metric.update(*one)
            metric.update(*other)
    assert count(metric) == 31


def test_a_loader_that_skips_batches_loses_no_real_sample():
    metric = BinaryROC()
    for rank in range(2):
        loader = prepare_data_loader(DataLoader(maps(23), 4), None, 2, rank)
        updating(BinaryROC.update)(skip_first_batches(loader, 1), metric)
    assert count(metric) == 16


def test_it_needs_a_metric():
    with pytest.raises(ValueError, match=r"Unpadded\(loader, roc\)"):
        Unpadded([], torch.nn.Linear(1, 1))
