import copy
import io
import pickle
import subprocess
import sys

import pytest
import torch
from oracles import (
    FLOATS,
    assert_result,
    assert_same,
    close,
    draw,
    draw_weights,
    sklearn_auc,
    state_tensors,
)
from torch.utils._pytree import tree_leaves
from torchmetrics import MetricCollection
from torchmetrics.classification import BinaryAccuracy
from torchmetrics.wrappers import (
    BootStrapper,
    MetricTracker,
    MinMaxMetric,
    MultioutputWrapper,
    Running,
)

from roc_metric import BinaryAUROC, BinaryROC, binary_auroc, confusion_counts
from roc_metric._kernel import sort as _sort

SCORES, LABELS = draw(120)
BATCHES = list(zip(SCORES.split(30), LABELS.split(30), strict=True))
some_batches_lack_a_class = pytest.mark.filterwarnings("ignore:Calling .* gave NaN")


@pytest.fixture(params=[BinaryROC, BinaryAUROC])
def cls(request):
    return request.param


def filled(metric, batches=BATCHES):
    for batch in batches:
        metric.update(*batch)
    return metric


@pytest.mark.usefixtures("tiny_blocks")
@pytest.mark.parametrize("kind", ["logits", "tied", "heavy tie"])
@pytest.mark.parametrize("seed", range(4))
@some_batches_lack_a_class
def test_any_batching_of_any_dtypes_matches_sklearn(cls, kind, seed, device):
    generator = torch.Generator().manual_seed(seed)
    dtypes = FLOATS[: 3 if device.type == "mps" else seed + 1]
    metric, seen = cls(ignore_index=-1), []
    for i, size in enumerate(torch.randint(40, (45,), generator=generator).tolist()):
        scores, labels = draw(size, kind, dtypes[i % len(dtypes)], seed=i, device=device)
        labels[3::5] = -1
        weights = draw_weights(size, i, device) if seed % 2 and i % 3 == 0 else None
        (metric if i % 4 == 0 else metric.update)(scores, labels, weights)
        mass = torch.ones(size) if weights is None else weights
        seen.append([t.cpu().double()[labels.cpu() != -1] for t in (scores, labels, mass)])
    scores, labels, weights = map(torch.cat, zip(*seen, strict=True))
    assert_result(metric.compute(), scores, labels, weights if seed % 2 else None)


def test_scores_are_not_squashed_batch_by_batch():
    assert filled(BinaryAUROC(), [([0.8, 0.9], [0, 0]), ([1.1, 1.3], [1, 1])]).compute() == 1


def test_a_call_returns_the_batch_value_and_accumulates(cls, device):
    metric = cls()
    for scores, labels in BATCHES:
        assert_result(metric(scores.to(device), labels), scores, labels)
    assert_result(metric.compute(), SCORES, LABELS)
    assert_same(metric.confusion_counts(), confusion_counts(SCORES.to(device), LABELS))
    assert metric.update_count == 4
    assert {tensor.device for tensor in state_tensors(metric)} == {device}


def test_reset_forgets_everything(cls):
    metric = filled(cls())
    metric.compute()
    metric.reset()
    assert not state_tensors(metric)
    assert_result(filled(metric, BATCHES[:1]).compute(), *BATCHES[0])


@pytest.mark.parametrize("size", [50, 40_000])
def test_overwriting_the_inputs_has_no_effect(cls, size, device):
    inputs = [*draw(size, device=device), draw_weights(size, device=device) + 1]
    metric, kept = cls(), copy.deepcopy(inputs)
    inputs[1] = inputs[1].byte()
    metric.update(*inputs)
    for tensor in inputs:
        tensor.fill_(1)
    assert_result(metric.compute(), *kept)


@some_batches_lack_a_class
def test_empty_and_wholly_ignored_batches_keep_the_state(device):
    metric = filled(BinaryAUROC(ignore_index=-1).to(device))
    assert metric(torch.ones(3, device=device), [-1, -1, -1]).isnan()
    assert metric([], []).isnan()
    assert_result(metric.compute(), SCORES, LABELS)


@pytest.mark.parametrize("options", [{}, {"thresholds": 5}, {"ignore_index": 9, "pos_label": 2}])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.int64])
def test_update_reads_no_value_on_the_host(cls, dtype, options):
    metric = cls(**options)
    for i, size in enumerate([8] * 40 + [1 << 23]):
        scores = torch.empty(size, dtype=dtype, device="meta")
        metric.update(scores, scores.long(), scores.float() if i % 2 else None)
    assert {tensor.device.type for tensor in state_tensors(metric)} == {"meta"}


def test_the_state_follows_the_metric_and_the_inputs(cls):
    assert all(t.is_meta for t in state_tensors(filled(cls()).to("meta")))
    assert all(t.is_meta for t in state_tensors(filled(cls().to("meta"), [([0.1], [0])])))
    assert all(
        t.is_meta for t in state_tensors(filled(filled(cls()), [(SCORES.to("meta"), LABELS)]))
    )


@pytest.mark.parametrize(
    "cast",
    [
        lambda metric: metric.to(torch.bfloat16),
        lambda metric: metric.set_dtype(torch.float16),
        lambda metric: metric.bfloat16(),
        lambda metric: torch.nn.Sequential(metric).half(),
    ],
)
def test_casts_leave_the_state_and_the_result_alone(cls, cast):
    metric = filled(cls(), BATCHES[:2])
    before = metric.compute()
    cast(metric)
    assert_same(metric.compute(), before)
    assert_result(filled(metric, BATCHES[2:]).compute(), SCORES, LABELS)


@pytest.mark.usefixtures("tiny_blocks")
@pytest.mark.parametrize("thresholds", [None, [0.0, 1.0]])
def test_updates_under_inference_mode_and_autocast_mix_with_others(thresholds, device):
    metric, scores = BinaryAUROC(thresholds=thresholds), SCORES.half().to(device)
    for i in range(120):
        with torch.inference_mode(i % 2 == 0), torch.autocast(device.type, torch.bfloat16):
            metric.update(scores[i], LABELS[i])
    assert_same(metric.compute(), binary_auroc(scores, LABELS, thresholds=thresholds))


def test_a_subclass_may_override_update_and_compute():
    class Gini(BinaryAUROC):
        def update(self, logits, target):
            super().update(logits[:, 1], target)

        def compute(self):
            return 2 * super().compute() - 1

    metric = Gini()
    for scores, labels in BATCHES:
        value = metric(torch.stack([-scores, scores], 1), labels)
        close(value, 2 * sklearn_auc(scores, labels) - 1)
    close(metric.compute(), 2 * sklearn_auc(SCORES, LABELS) - 1)


@pytest.mark.filterwarnings("ignore:No positive samples")
def test_an_empty_metrics_result_follows_it_to_another_device(cls, accelerator):
    metric = cls()
    metric.compute()
    metric.to(accelerator).reset()
    assert {tensor.device for tensor in tree_leaves(metric.compute())} == {accelerator}


def test_a_collection_shares_one_state_and_one_sort(monkeypatch):
    sorts, real_sort = [], _sort.sort
    monkeypatch.setattr(_sort, "sort", lambda *args: sorts.append(args) or real_sort(*args))
    metrics = {"roc": BinaryROC(), "auc": BinaryAUROC(), "part": BinaryAUROC(max_fpr=0.2)}
    collection = filled(MetricCollection({**metrics, "accuracy": BinaryAccuracy()}))
    results = collection.compute()
    assert sorted(map(len, collection.compute_groups.values())) == [1, 3]
    assert len(sorts) == 1
    assert_result(results["roc"], SCORES, LABELS)
    close(results["part"], sklearn_auc(SCORES, LABELS, max_fpr=0.2))


@pytest.mark.usefixtures("tiny_blocks")
@pytest.mark.parametrize("peek", [False, True])
@some_batches_lack_a_class
def test_a_collection_mixes_update_forward_and_reset(peek, device):
    collection = MetricCollection([BinaryROC(), BinaryAUROC()])
    scores, labels = draw(600, "tied", device=device)
    for _ in range(2):
        for i, batch in enumerate(zip(scores.split(10), labels.split(10), strict=True)):
            (collection if i % 3 else collection.update)(*batch)
            if peek and i % 7 == 0:
                collection["BinaryROC"].compute()
        for result in collection.compute().values():
            assert_result(result, scores, labels)
        collection.reset()


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ({"ignore_index": 2, "pos_label": 1}, {"ignore_index": 3, "pos_label": 1}),
        ({"pos_label": 2}, {"pos_label": 3}),
        ({"pos_label": 1, "thresholds": [0.5]}, {"pos_label": 1, "thresholds": [0.5 + 1e-6]}),
        ({"pos_label": 1, "validate_args": False}, {"pos_label": 1}),
    ],
)
def test_a_collection_never_shares_between_different_options(a, b):
    batches = [([0.1, 0.9], [0, 1]), (SCORES, torch.arange(120) % 4)]
    collection = filled(MetricCollection({"a": BinaryAUROC(**a), "b": BinaryAUROC(**b)}), batches)
    assert len(collection.compute_groups) == 2
    expected = [filled(BinaryAUROC(**options), batches).compute() for options in (a, b)]
    assert_same(list(collection.compute().values()), expected)


def test_metric_tracker():
    tracker = MetricTracker(BinaryAUROC(), maximize=None)
    for batch in BATCHES:
        tracker.increment()
        tracker.update(*batch)
    expected = [sklearn_auc(*batch) for batch in BATCHES]
    close(tracker.compute_all(), expected)
    assert tracker.best_metric() == pytest.approx(max(expected))


def test_multioutput_wrapper():
    wrapper = MultioutputWrapper(BinaryAUROC(), 4)
    expected = [sklearn_auc(*batch) for batch in BATCHES]
    close(wrapper(SCORES.view(4, 30).T, LABELS.view(4, 30).T), expected)
    close(wrapper.compute(), expected)


@pytest.mark.parametrize("call", ["update", "forward"])
def test_bootstrapper(call):
    torch.manual_seed(0)
    wrapper = BootStrapper(BinaryAUROC(), 40)
    getattr(wrapper, call)(SCORES, LABELS)
    result = wrapper.compute()
    assert result["mean"].item() == pytest.approx(sklearn_auc(SCORES, LABELS), abs=0.03)
    assert 0.02 < result["std"] < 0.08


def test_min_max_wrapper():
    wrapper, areas = MinMaxMetric(BinaryAUROC()), []
    for i, batch in enumerate(BATCHES):
        wrapper.update(*batch)
        areas.append(sklearn_auc(SCORES[: (i + 1) * 30], LABELS[: (i + 1) * 30]))
        result = {key: value.item() for key, value in wrapper.compute().items()}
        assert result == pytest.approx({"raw": areas[-1], "min": min(areas), "max": max(areas)})


@pytest.mark.parametrize("call", ["update", "forward"])
def test_running_window(cls, call, device):
    running = Running(cls(), window=2)
    for i, (scores, labels) in enumerate(BATCHES):
        getattr(running, call)(scores.to(device), labels)
        window = slice(max(i - 1, 0) * 30, (i + 1) * 30)
        assert_result(running.compute(), SCORES[window], LABELS[window])
    running.reset()
    running.update(*BATCHES[0])
    assert_result(running.compute(), *BATCHES[0])


@pytest.mark.parametrize("as_dict", [False, True])
def test_merge_state_neither_aliases_nor_keeps_a_stale_result(cls, as_dict):
    metric, other = filled(cls(), BATCHES[:1]), filled(cls(), BATCHES[1:])
    metric.compute()
    state = copy.deepcopy(other.metric_state)
    metric.merge_state(state if as_dict else other)
    state["scores"][0].zero_()
    other.update(*BATCHES[0])
    assert_result(other.compute(), SCORES, LABELS)
    other.reset()
    assert_result(metric.compute(), SCORES, LABELS)


def test_merge_state_refuses_other_options_and_other_metrics():
    with pytest.raises(ValueError, match="same options"):
        BinaryROC(pos_label=0).merge_state(filled(BinaryROC()))
    with pytest.raises(TypeError, match="got a BinaryAccuracy"):
        BinaryROC().merge_state(BinaryAccuracy())


@pytest.mark.parametrize(
    "duplicate", [lambda m: pickle.loads(pickle.dumps(m)), lambda m: m.clone()]
)
def test_a_copy_goes_on_by_itself(cls, duplicate):
    metric = filled(cls(), BATCHES[:1])
    metric.compute()
    assert_result(filled(duplicate(metric), BATCHES[1:]).compute(), SCORES, LABELS)
    assert_result(metric.compute(), *BATCHES[0])


@pytest.mark.filterwarnings("ignore:`torch.jit.script", "ignore:This property will be removed")
def test_a_module_that_holds_one_can_be_scripted(cls):
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.empty, self.full = cls(thresholds=5), filled(cls())

        def forward(self, x):
            return x + 1

    assert torch.jit.script(Model())(torch.zeros(1)) == 1


@pytest.mark.parametrize("call", ["update", "__call__"])
def test_a_compiled_step_does_not_recompile(cls, call):
    torch.compiler.reset()
    metric, graphs = cls(), []

    @torch.compile(backend=lambda graph, _: graphs.append(graph) or graph)
    def step(scores, labels):
        getattr(metric, call)(scores * 2, labels)
        return binary_auroc(scores + 1, labels) * 2

    for batch in BATCHES:
        step(*batch)
    compiled = len(graphs)
    with torch.compiler.set_stance("fail_on_recompile"):
        for batch in BATCHES * 10:
            close(step(*batch), 2 * sklearn_auc(*batch))
    assert compiled == 3
    assert_result(metric.compute(), SCORES * 2, LABELS)


def test_metrics_made_before_the_compiler_was_imported_stay_within_its_limits():
    code = """
import torch
from roc_metric import BinaryAUROC
metrics = [BinaryAUROC() for _ in range(10)]
limit = "cache" if torch.__version__ < "2.7" else "recompile"
setattr(torch._dynamo.config, f"fail_on_{limit}_limit_hit", True)
steps = "".join(f"; m[{i}].update(s, y); m[{i}](s, y)" for i in range(10))
exec(f"def step(m, s, y): s = s * 2{steps}")
step = torch.compile(step, backend="eager")
for size in (4, 4, 6, 8):
    step(metrics, torch.arange(size) / 1, torch.arange(size) >= 2)
print(metrics[9].update_count, metrics[9].compute().item())
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["8", "1.0"]


def saved_and_read(state_dict):
    file = io.BytesIO()
    torch.save(state_dict, file)
    file.seek(0)
    return torch.load(file, weights_only=True)


def test_state_dict_is_empty_by_default(cls):
    assert not filled(cls()).state_dict()


@pytest.mark.usefixtures("tiny_blocks")
@pytest.mark.parametrize("options", [{}, {"thresholds": [0.0, 1.0]}, {"ignore_index": 3}])
def test_a_persistent_state_comes_back_whole(cls, options, device):
    batches = [draw(300, "tied", device=device), (SCORES.to(device), LABELS, draw_weights(120))]
    metric, restored = filled(cls(**options), batches), filled(cls(**options))
    metric.persistent(True)
    restored.compute()
    checkpoint = saved_and_read(torch.nn.Sequential(metric).state_dict())
    torch.nn.Sequential(restored).to(device).load_state_dict(checkpoint)
    for value in checkpoint.values():
        for tensor in value if isinstance(value, tuple) else ():
            tensor.zero_()
    assert_same(restored.compute(), metric.compute())


def version_1(options="thresholds=None, ignore_index=None, pos_label=None", **columns):
    return {"format_version": torch.tensor(1), "options": options, "faults": [], **columns}


def test_format_version_1_stays_readable():
    metric = BinaryAUROC()
    metric.load_state_dict(
        version_1(
            scores=[torch.tensor([0.5, 0.1, 9]), torch.tensor([0.5, 0.75]).half(), torch.ones(1)],
            labels=[torch.tensor(labels).byte() for labels in ([1, 0, 2], [0, 1], [0])],
            weights=[torch.empty(0), torch.tensor([2, 3]), torch.tensor([0.5])],
        )
    )
    close(
        metric.compute(), sklearn_auc([0.5, 0.1, 0.5, 0.75, 1], [1, 0, 0, 1, 0], [1, 1, 2, 3, 0.5])
    )

    binned = BinaryROC([0.5], ignore_index=-1)
    binned.load_state_dict(
        version_1(
            "thresholds=<1 listed values 4cfa5b42ca669328>, ignore_index=-1, pos_label=None",
            bin_thresholds=[torch.tensor([0.5])],
            tp=[torch.tensor([3, 4])],
            fp=[torch.tensor([1, 2])],
        )
    )
    assert [column.item() for column in binned.compute()] == [0.5, 0.75, 0.5]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": torch.tensor(4)}, "has version 4. Upgrade"),
        ({"options": "x"}, "options"),
    ],
)
def test_a_foreign_checkpoint_is_refused_and_loses_nothing(change, message):
    metric = filled(BinaryAUROC())
    with pytest.raises(ValueError, match=message):
        metric.load_state_dict(version_1(scores=[], labels=[], weights=[]) | change)
    assert_result(metric.compute(), SCORES, LABELS)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_class_can_be_scripted_more_than_once():
    for _ in range(2):
        assert torch.jit.script(BinaryAUROC()).original_name == "BinaryAUROC"
