"""A module whose scores are known for every epoch, and a Trainer that records what is logged.

The folder's name ends in an underscore so that it cannot hide the `lightning` package.
"""

import importlib
import warnings
from contextlib import contextmanager

import lightning as L
import torch
from oracles import close, draw, sklearn_auc
from torch.utils.data import DataLoader, TensorDataset

from roc_metric import BinaryAUROC, BinaryROC
from roc_metric.lightning import ROCCallback

EPOCHS = 4
ONE_CLASS_BATCH = "Calling .* gave NaN for a batch"  # as most batches of `dataset` do


def dataset(size, seed=0, pixels=()):
    """Sorted by class, with a column of scores for each epoch that every precision holds."""
    count = size * torch.Size(pixels).numel()
    labels = draw(count, seed=seed)[1].sort().values.view(size, *pixels)
    noise = [draw(count, seed=seed + 1 + e)[0].view(size, *pixels) for e in range(EPOCHS)]
    return TensorDataset(((torch.stack(noise, 1) + labels[:, None]) * 16).round() / 16, labels)


def expected(epoch, *datasets, rows=None):
    scores = torch.cat([data.tensors[0][:rows, epoch].ravel() for data in datasets])
    return sklearn_auc(scores, torch.cat([data.tensors[1][:rows].ravel() for data in datasets]))


def loader(data, batch_size=4):
    return DataLoader(data, batch_size)


class Model(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(1))
        self.train_auroc, self.val_roc, self.test_roc = BinaryAUROC(), BinaryROC(), BinaryROC()

    def scored(self, batch):
        return batch[0][:, self.current_epoch % EPOCHS], batch[1]

    def training_step(self, batch, batch_idx):
        self.train_auroc.update(*self.scored(batch))
        return self.weight.sum()

    def validation_step(self, batch, batch_idx, dataloader_idx=0):
        self.val_roc.update(*self.scored(batch))

    def test_step(self, batch, batch_idx):
        self.test_roc(*self.scored(batch))

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.01)


class Memory(L.pytorch.loggers.Logger):
    name, version = "memory", 0

    def __init__(self):
        self.values = {}

    def log_metrics(self, metrics, step=None):
        for key, value in metrics.items():
            self.values.setdefault(key, []).append(value)

    def log_hyperparams(self, params):
        pass


def trainer_with(*callbacks, roc=None, **options):
    defaults = {
        "accelerator": "cpu",
        "max_epochs": 2,
        "logger": Memory(),
        "enable_checkpointing": any(
            isinstance(c, L.pytorch.callbacks.Checkpoint) for c in callbacks
        ),
        "enable_progress_bar": False,
        "enable_model_summary": False,
    }
    roc = roc or ROCCallback(plot_every_n_epochs=0)
    return L.Trainer(callbacks=[*callbacks, roc], **defaults | options)


def ddp(world, package=L.pytorch):
    """The Trainer's options inside `run_ranks`, which has started the processes already."""
    environment = importlib.import_module(f"{package.__name__}.plugins.environments")
    return {
        "devices": world,
        "strategy": package.strategies.DDPStrategy(
            cluster_environment=environment.LightningEnvironment()
        ),
    }


def assert_logged(trainer, key, values, tolerance=1e-12):
    if trainer.is_global_zero:
        close(trainer.logger.values[key], values, tolerance)


def each_epoch(*datasets, **options):
    return [expected(epoch, *datasets, **options) for epoch in range(2)]


@contextmanager
def warns_of_repeats(remedy, times=1):
    """The warning comes when a result is read, and from the first rank alone."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        yield
    ours = [str(warning.message) for warning in caught if "roc_metric" in str(warning.message)]
    assert [remedy in message for message in ours] == [True] * times, ours
