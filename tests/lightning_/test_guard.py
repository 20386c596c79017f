"""With only the import changed, and no callback given, the sampler's repeats are left out."""

import copy
import math
import os
import pickle
import subprocess
import sys
import warnings

import lightning as L
import pytest
import pytorch_lightning
import torch
from lightning.pytorch.strategies import SingleDeviceStrategy
from lightning.pytorch.utilities import CombinedLoader
from lightning_models import dataset, ddp, expected, loader, warns_of_repeats
from lightning_warnings import ignore_lightnings_warnings
from oracles import close, draw, sklearn_auc
from processes import run_ranks
from torch.utils.data import (
    BatchSampler,
    DataLoader,
    DistributedSampler,
    SequentialSampler,
    TensorDataset,
)
from torchmetrics import MetricCollection, MetricTracker, MultioutputWrapper
from tqdm import tqdm

from roc_metric import BinaryAUROC, BinaryROC, Unpadded
from roc_metric.lightning import ROCCallback

pytestmark = ignore_lightnings_warnings

DATA, OTHER, MAPS = dataset(37), dataset(23, seed=20), dataset(19, pixels=(2, 3))
QUIET = {
    "accelerator": "cpu",
    "logger": False,
    "enable_checkpointing": False,
    "enable_progress_bar": False,
    "enable_model_summary": False,
}


def distinct(size):
    scores, labels = draw(size)
    return TensorDataset(scores[:, None], labels)


def scored(batch):
    return batch[0][:, 0], batch[1]


def joined(outputs):
    return [torch.cat(column) for column in zip(*outputs, strict=True)]


def count(metric):
    counts = metric.confusion_counts()
    return int(counts.tp[-1] + counts.fp[-1])


def assert_holds(metric, *datasets):
    assert count(metric) == sum(data.tensors[1].numel() for data in datasets)
    close(metric.compute(), expected(0, *datasets))


def logging_model(package):
    class Logging(package.LightningModule):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.ones(1))
            self.train_auroc, self.auroc = BinaryAUROC(), BinaryAUROC()

        def training_step(self, batch):
            self.train_auroc.update(*scored(batch))
            self.log("train_auc", self.train_auroc, on_step=False, on_epoch=True)
            return self.weight.sum()

        def validation_step(self, batch):
            self.auroc(*scored(batch))
            self.log("auc", self.auroc)

        test_step = validation_step

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.01)

    return Logging()


class Base(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(1))
        self.auroc, self.outputs = BinaryAUROC(), []

    def validation_step(self, batch, batch_idx, dataloader_idx=0):
        self.step(*scored(batch))

    def training_step(self, batch):
        return self.weight.sum()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.01)

    def step(self, scores, labels):
        self.auroc.update(scores, labels)


class Batches(list):
    """Lightning would take a plain list for several loaders."""

    sampler = batch_sampler = None  # Lightning looks for these.


class Keeping(Base):
    def step(self, *tensors):
        self.outputs.append(tensors)


class AtTheEnd(Keeping):
    def on_validation_epoch_end(self):
        self.auroc.update(*(column.ravel() for column in joined(self.outputs)))


class Flattening(Base):
    def step(self, scores, labels):
        self.auroc.update(scores.ravel(), labels.ravel())


def updating_in(hook):
    """A module that updates its metric in this hook alone."""

    def update(self, *args, **kwargs):
        batch = args[1] if hook.endswith("batch_end") else args[0]
        self.auroc.update(*(tensor.ravel() for tensor in scored(batch)))
        return batch

    return type("Hooked", (Keeping,), {hook: update})()


def validate(model, loaders, world, **options):
    L.Trainer(**QUIET | ddp(world) | options).validate(model, loaders, verbose=False)
    return model


def _both_packages(rank, world):
    for package in (L.pytorch, pytorch_lightning):
        trainer = package.Trainer(
            max_epochs=2, num_sanity_val_steps=0, **QUIET | ddp(world, package)
        )
        model = logging_model(package)
        trainer.fit(model, DataLoader(OTHER, 4, shuffle=True), loader(DATA))
        close(trainer.callback_metrics["auc"], expected(0, DATA))
        close(trainer.callback_metrics["train_auc"], expected(0, OTHER))
        for run, data in ((trainer.validate, OTHER), (trainer.test, DATA)):
            close(run(model, loader(data, 5), verbose=False)[0]["auc"], expected(0, data))


def _ways_to_update(rank, world):
    for data in (DATA, MAPS):
        for build in (Flattening, AtTheEnd):
            for batch_size in (1, 4, 5, 64):
                assert_holds(validate(build(), loader(data, batch_size), world).auroc, data)
    assert_holds(validate(AtTheEnd(), [loader(DATA), loader(OTHER)], world).auroc, DATA, OTHER)

    hooks = ["on_before_batch_transfer", "transfer_batch_to_device", "on_after_batch_transfer"]
    for hook in (*hooks, "on_validation_batch_start", "on_validation_batch_end"):
        assert_holds(validate(updating_in(hook), loader(DATA), world).auroc, DATA)
        assert_holds(validate(updating_in(hook), loader(MAPS), world).auroc, MAPS)
        both = [loader(DATA), loader(OTHER)]
        assert_holds(validate(updating_in(hook), both, world).auroc, DATA, OTHER)


def _places_for_a_metric(rank, world):
    class Wrapped(Base):
        def __init__(self):
            super().__init__()
            self.outputs = MultioutputWrapper(BinaryAUROC(), 2)
            self.tracker = MetricTracker(BinaryAUROC(), maximize=True)
            self.both = MetricCollection({"area": BinaryAUROC(), "roc": BinaryROC()})
            self.hidden = {"auroc": BinaryAUROC()}

        def on_validation_epoch_start(self):
            self.tracker.increment()

        def step(self, scores, labels):
            self.outputs.update(torch.stack([scores, -scores], 1), labels[:, None].repeat(1, 2))
            for metric in (self.tracker, self.both, self.hidden["auroc"]):
                metric.update(scores, labels)

    model, area = validate(Wrapped(), loader(DATA), world), expected(0, DATA)
    close(model.outputs.compute(), [area, 1 - area])
    close(model.tracker.compute(), area)
    close(model.both.compute()["roc"].auc(), area)
    assert_holds(model.hidden["auroc"], DATA)

    class Local(L.Callback):
        """Comes before the guard in the Trainer's list, and makes its metric on the spot."""

        def on_validation_epoch_end(self, trainer, pl_module):
            self.auroc = BinaryAUROC()
            self.auroc.update(*joined(pl_module.outputs))

    callback = Local()
    shared_list = [callback]
    for _ in range(2):
        validate(Keeping(), loader(DATA), world, callbacks=shared_list)
        assert_holds(callback.auroc, DATA)


def _kinds_of_loader(rank, world):
    def sampler():
        return DistributedSampler(DATA, shuffle=False)

    by_hand = {"use_distributed_sampler": False}
    whole_batches = BatchSampler(SequentialSampler(DATA), 6, drop_last=False)
    for batches, options in (
        (DataLoader(DATA, None, sampler=whole_batches), {}),
        (DataLoader(DATA, None, sampler=BatchSampler(sampler(), 4, drop_last=False)), by_hand),
        (DataLoader(DATA, 4, sampler=range(len(DATA))[::-1]), {}),
        (DataLoader(DATA, 4, sampler=range(rank, len(DATA), world)), by_hand),
        (tqdm(DataLoader(DATA, 4, sampler=sampler()), disable=True), {}),
    ):
        assert_holds(validate(Base(), batches, world, **options).auroc, DATA)

    model = Base()
    validate(model, Unpadded(DataLoader(DATA, 4, sampler=sampler()), model), world)
    assert_holds(model.auroc, DATA)

    class Predicting(Base):
        def predict_step(self, batch):
            self.step(*scored(batch))

    model = Predicting()
    L.Trainer(**QUIET | ddp(world)).predict(model, loader(DATA))
    assert_holds(model.auroc, DATA)


def _untraceable(rank, world):
    class Zipped(Base):
        def validation_step(self, batch):
            self.step(*scored(batch[0]))

    class Fetching(Base):
        def validation_step(self, dataloader_iter):
            self.step(*scored(next(dataloader_iter)[0]))

    class Replaying(Keeping):
        def on_validation_epoch_end(self):
            for output in self.outputs:
                self.auroc.update(*output)

    class Hiding:
        sampler = batch_sampler = None

        def __init__(self, batches):
            self.batches = batches

        def __iter__(self):
            return iter(self.batches)

        def __len__(self):
            return len(self.batches)

    class Sorting(Base):
        def step(self, scores, labels):
            order = scores.argsort(descending=True)
            self.auroc.update(scores[order], labels[order])

        def on_validation_epoch_end(self):
            self.auroc.compute()

    data = distinct(world * 12 + 1)
    sampler = DistributedSampler(data, shuffle=False)
    hidden_sampler = DataLoader(data, batch_sampler=Hiding(BatchSampler(sampler, 4, False)))
    by_hand = {"use_distributed_sampler": False}
    for model, batches, options, remedy in (
        (Fetching(), loader(data), {}, "one batch a step"),
        (Base(), Hiding(DataLoader(data, 4, sampler=sampler)), {}, "a DistributedSampler"),
        (Base(), Batches(DataLoader(data, 4, sampler=sampler)), {}, "a DistributedSampler"),
        (Base(), hidden_sampler, by_hand, "a DistributedSampler"),
        (Base(), DataLoader(data, 4, sampler=list(sampler)), by_hand, "a DistributedSampler"),
        (Sorting(), loader(data, 16), {}, "BinaryAUROC 'auroc' counts those twice"),
    ):
        with warns_of_repeats(remedy, rank == 0):
            total = count(validate(model, batches, world, **options).auroc)
        assert total == len(sampler) * world, (model, batches)

    zipped = CombinedLoader([loader(data), loader(OTHER)], "max_size")
    assert_holds(validate(Zipped(), zipped, world).auroc, data)
    with warnings.catch_warnings(record=True, action="always") as caught:
        total = count(validate(Replaying(), loader(data), world).auroc)
    warned = any("counts those twice" in str(warning.message) for warning in caught)
    assert total == len(data) or (total == len(sampler) * world and warned == (rank == 0))


def _nothing_is_repeated(rank, world):
    """A warning would be an error here."""

    class Zipped(Base):
        def validation_step(self, batch):
            self.step(*scored(batch[0]))

    class Unfed(Base):
        def step(self, scores, labels):
            pass

    data, by_hand = distinct(world * 12 + 1), {"use_distributed_sampler": False}
    own = range(rank, len(data), world)
    for batches in (
        Batches(DataLoader(data, 4, sampler=own)),
        DataLoader(data, batch_sampler=Batches(BatchSampler(own, 4, drop_last=False))),
    ):
        assert_holds(validate(Base(), batches, world, **by_hand).auroc, data)
    shortest = CombinedLoader([loader(data), loader(distinct(world * 8))], "min_size")
    assert count(validate(Zipped(), shortest, world).auroc) == world * 8
    model = Unfed()
    model.auroc.update(*scored(data[rank::world]))
    assert_holds(validate(model, loader(data), world).auroc, data)


def _masked_as_in_chemprop(rank, world):
    class Masking(Base):
        def validation_step(self, batch):
            scores, labels, mask = batch
            self.auroc.update(scores[mask], labels[mask])
            self.log("auc", self.auroc, batch_size=len(mask))

    scores, labels = (column.view(-1, 12) for column in draw(12 * 151, "probabilities"))
    mask = torch.rand(scores.shape, generator=torch.Generator().manual_seed(0)) < 0.7
    batches = DataLoader(TensorDataset(scores, labels, mask), 16)
    (logged,) = L.Trainer(**QUIET | ddp(world)).validate(Masking(), batches, verbose=False)
    close(logged["auc"], sklearn_auc(scores[mask], labels[mask]))


def _training(rank, world):
    class Skipping(Base):
        """Lightning announces no batch that is None."""

        def on_before_batch_transfer(self, batch, dataloader_idx):
            self.outputs.append(batch)
            return None if len(self.outputs) == 2 else batch

        def training_step(self, batch):
            self.step(*scored(batch))
            return self.weight.sum()

    model = Skipping()
    L.Trainer(max_epochs=1, limit_val_batches=0, **QUIET | ddp(world)).fit(model, loader(DATA))
    assert count(model.auroc) == len(DATA) - 4 * world

    class Late(Keeping):
        def on_train_epoch_end(self):
            self.auroc.update(*joined(self.outputs))

    model = Late()
    trainer = L.Trainer(max_epochs=1, num_sanity_val_steps=0, **QUIET | ddp(world))
    trainer.fit(model, loader(OTHER), loader(DATA))
    assert_holds(model.auroc, DATA)
    model.auroc.update(*scored(DATA[:1]))  # The run is over, and so is the trimming.
    assert count(model.auroc) == len(DATA) + world


def _everything(rank, world):
    _both_packages(rank, world)
    if world > 1:
        for check in (
            _ways_to_update,
            _places_for_a_metric,
            _kinds_of_loader,
            _untraceable,
            _nothing_is_repeated,
            _masked_as_in_chemprop,
            _training,
        ):
            check(rank, world)


@pytest.mark.parametrize("world", [1, 2, 3])
def test_real_trainers_count_each_sample_once_or_say_why_not(world):
    run_ranks(_everything, world)


def test_logging_each_batchs_value_warns_once_that_the_epochs_is_nan():
    class PerBatch(Base):
        def step(self, scores, labels):
            self.log("mean", self.auroc(scores, labels))
            self.log("auc", self.auroc)

    trainer = L.Trainer(**QUIET)
    with pytest.warns(UserWarning, match="log the metric object") as caught:
        (logged,) = trainer.validate(PerBatch(), loader(DATA), verbose=False)
    assert sum("log the metric object" in str(warning.message) for warning in caught) == 1
    assert logged == pytest.approx({"mean": math.nan, "auc": expected(0, DATA)}, nan_ok=True)


def test_a_nan_batch_value_that_is_not_logged_gives_no_warning():
    (logged,) = L.Trainer(**QUIET).validate(logging_model(L), loader(DATA), verbose=False)
    close(logged["auc"], expected(0, DATA))


class Unreachable(SingleDeviceStrategy):
    """Like XLA's strategy, it has several devices and no torch.distributed process group."""

    def __init__(self):
        super().__init__()
        self.world_size = 8


def test_devices_that_cannot_sync_get_an_error_and_not_one_devices_value():
    def run(model, **options):
        trainer = L.Trainer(strategy=Unreachable(), **QUIET | options)
        trainer.validate(model, loader(DATA), verbose=False)

    model = Base()
    with pytest.raises(RuntimeError, match="Unreachable runs 8 devices without a torch"):
        run(model)
    model.auroc = BinaryAUROC(sync_on_compute=False)
    run(model)
    assert_holds(model.auroc, DATA)
    with pytest.raises(RuntimeError, match="one value for all devices, but auroc cannot"):
        run(model, callbacks=[ROCCallback()])


def test_a_trainer_can_be_pickled_for_spawned_processes():
    trainer = L.Trainer(**QUIET)
    for twin in (pickle.loads(pickle.dumps(trainer)), copy.deepcopy(trainer)):
        assert [type(callback).__name__ for callback in twin.callbacks] == ["RepeatGuard"]


IN_A_FRESH_PROGRAM = """
import importlib, sys
package, absent = sys.argv[1:]
sys.modules[absent] = None  # as if it were not installed
pl = importlib.import_module(package)
options = dict(accelerator="cpu", logger=False, enable_checkpointing=False,
               enable_progress_bar=False, enable_model_summary=False)
trainer = pl.Trainer(**options)
assert not trainer.callbacks and "roc_metric" not in sys.modules

from torch.utils.data import DataLoader, DistributedSampler
from roc_metric import BinaryAUROC

class Model(pl.LightningModule):
    def __init__(self):
        super().__init__()
        self.auroc = BinaryAUROC()

    def validation_step(self, batch, batch_idx, dataloader_idx):
        self.auroc.update(*batch)

    def on_validation_epoch_end(self):
        self.log("auc", self.auroc)

data = [(0.9, 0), (0.5, 1), (0.4, 0), (0.1, 0), (0.7, 1)]
loaders = [DataLoader(data, 2, sampler=DistributedSampler(data, 2, r, False)) for r in (0, 1)]
assert trainer.validate(Model(), loaders)[0]["auc"] == 2 / 3  # 0.5 with the repeat of row 0
assert "roc_metric.lightning._callback" not in sys.modules

from roc_metric.lightning import ROCCallback
trainer = pl.Trainer(callbacks=[ROCCallback()], **options)
assert trainer.validate(Model(), loaders)[0] == {"auc": 2 / 3, "auroc_auc": 2 / 3}
"""


@pytest.mark.parametrize(
    "packages", [("lightning.pytorch", "pytorch_lightning"), ("pytorch_lightning", "lightning")]
)
def test_one_package_alone_gets_nothing_until_it_makes_a_metric(packages, tmp_path):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", IN_A_FRESH_PROGRAM, *packages]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True, timeout=120)
