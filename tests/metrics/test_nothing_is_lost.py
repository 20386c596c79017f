"""Interrupts, threads and refusals leave a metric's samples whole."""

import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
import torch
from oracles import assert_result, assert_same, draw
from processes import run_ranks

import roc_metric
from roc_metric import BinaryAUROC, confusion_counts
from roc_metric._backend.threads import thread_count


def interrupted(function, line):
    """Whether `function` got to run `line` lines of ours, at which it is interrupted."""
    lines = count(1)

    def trace(frame, event, _):
        if not frame.f_code.co_filename.startswith(roc_metric.__path__[0]):
            return None
        if event == "line" and next(lines) == line:
            raise KeyboardInterrupt
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        function()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(before)
    return False


@pytest.mark.usefixtures("tiny_blocks")
@pytest.mark.parametrize("call", ["update", "forward"])
def test_an_interrupt_at_any_line_leaves_the_batch_in_or_out_and_the_rest_whole(call, set_threads):
    set_threads(2)
    scores, labels = draw(110, "tied")
    outcomes = [confusion_counts(scores[:n], labels[:n]).tp.tolist() for n in (100, 110)]
    for line in count(1):
        metric = BinaryAUROC()
        for rows in (slice(0, 50), slice(50, 100)):  # The next batch makes the state fold.
            metric.update(scores[rows], labels[rows])
        stopped = interrupted(lambda m=metric: getattr(m, call)(scores[100:], labels[100:]), line)
        assert metric.confusion_counts().tp.tolist() in outcomes, line
        assert thread_count(10**6, scores.device) == 2, line
        if not stopped:
            break
    assert line > 100


@pytest.mark.parametrize("call", ["update", "forward"])
def test_four_threads_lose_no_sample(call):
    scores, labels = draw(40_000)
    metric, interval = BinaryAUROC(), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            values = list(pool.map(getattr(metric, call), scores.split(50), labels.split(50)))
    finally:
        sys.setswitchinterval(interval)
    assert_same(metric.confusion_counts(), confusion_counts(scores, labels))
    if call == "forward":
        assert_result(values[-1], scores[-50:], labels[-50:])


def _distributed_tensors(rank, world):
    from torch.distributed.tensor import DeviceMesh, DTensor, Shard

    batch = draw(50)
    spread = DTensor.from_local(batch[0], DeviceMesh("cpu", list(range(world))), [Shard(0)])
    with pytest.raises(TypeError, match=r"DTensor.*to_local"):
        BinaryAUROC().update(spread, batch[1])


def test_a_distributed_tensor_is_refused():
    run_ranks(_distributed_tensors, 2)


def test_a_call_that_is_refused_for_one_hot_labels_keeps_no_batch():
    metric, scores = BinaryAUROC(), draw(80)[0].view(40, 2)
    with pytest.raises(ValueError, match="one-hot"):
        metric(scores, torch.eye(2).repeat(20, 1))
    metric.update([0.1, 0.9], [0, 1])
    assert metric.confusion_counts().tp.tolist() == [0, 1, 1]


def test_groups_on_some_updates_only_are_refused_and_lose_nothing():
    for first, second in (({}, {"groups": [1, 2]}), ({"groups": [1, 2]}, {})):
        metric = BinaryAUROC()
        metric.update([0.1, 0.9], [0, 1], **first)
        with pytest.raises(ValueError, match="groups in every update"):
            metric.update([0.9, 0.1], [0, 1], **second)
        assert metric.compute() == 1
