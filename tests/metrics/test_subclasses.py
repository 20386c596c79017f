"""The states that a subclass adds behave as they do in a plain torchmetrics metric."""

import pickle

import pytest
import torch
from oracles import assert_same, draw
from torch.utils._pytree import tree_leaves
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from roc_metric import BinaryAUROC, binary_auroc

SCORES, LABELS = draw(90)
BATCHES = list(zip(SCORES.split(30), LABELS.split(30), strict=True))


class Tally:
    def add_states(self):
        self.add_state("count", torch.tensor(0), "sum")
        self.add_state("tops", [], "cat")

    def tally(self, preds):
        self.count += len(preds)
        self.tops.append(preds.max()[None])

    def tallied(self):
        return self.count.clone(), dim_zero_cat(self.tops)


class Ours(Tally, BinaryAUROC):
    def __init__(self, **options):
        super().__init__(**options)
        self.add_states()

    def update(self, preds, target):
        self.tally(preds)
        super().update(preds, target)

    def compute(self):
        return super().compute(), *self.tallied()


class Plain(Tally, Metric):
    full_state_update = False

    def __init__(self, **options):
        super().__init__(**options)
        self.add_states()
        self.add_state("preds", [], "cat")
        self.add_state("target", [], "cat")

    def update(self, preds, target):
        self.tally(preds)
        self.preds.append(preds)
        self.target.append(target)

    def compute(self):
        return binary_auroc(dim_zero_cat(self.preds), dim_zero_cat(self.target)), *self.tallied()


def called(cls):
    metric = cls()
    return [metric(*batch) for batch in BATCHES], metric.compute()


def merged(cls):
    metric, other = cls(), cls()
    metric.update(*BATCHES[0])
    other.update(*BATCHES[1])
    metric = pickle.loads(pickle.dumps(metric))
    metric.merge_state(other)
    return metric.compute()


def synced(cls):
    metric = cls(
        dist_sync_fn=lambda tensor, group: [tensor, tensor],
        distributed_available_fn=lambda: True,
    )
    metric.update(*BATCHES[0])
    results = [metric.compute()]
    with metric.sync_context(metric.dist_sync_fn):
        results.append(metric.count.clone())
    return results, metric.count


@pytest.mark.parametrize("use", [called, merged, synced])
def test_added_states_follow_torchmetrics_rules(use):
    ours, plain = (tree_leaves(use(cls)) for cls in (Ours, Plain))
    assert_same([value.squeeze() for value in ours], [value.squeeze() for value in plain])


def test_a_refused_call_leaves_added_states_as_they_were():
    metric = Ours()
    before = metric(*BATCHES[0])
    with pytest.raises(ValueError, match="labels 0 and 1"):
        metric(SCORES, LABELS + 1)
    assert_same(metric.compute(), before)


def test_a_subclass_cannot_take_the_name_of_one_of_our_states():
    with pytest.raises(ValueError, match="another name"):
        BinaryAUROC().labels = ["well", "ill"]
    with pytest.raises(ValueError, match="another name"):
        BinaryAUROC().add_state("groups", [], "cat")
