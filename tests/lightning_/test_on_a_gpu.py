"""A Trainer on CUDA. Several ranks share the first GPU through gloo, since NCCL would refuse to."""

import lightning as L
import pytest
import torch
from conftest import needs_cuda
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning_models import Model, assert_logged, dataset, expected, loader, trainer_with
from lightning_warnings import ignore_lightnings_warnings
from processes import run_ranks

pytestmark = [*needs_cuda, ignore_lightnings_warnings]


def _validate(rank, world, precision):
    strategy = L.pytorch.strategies.DDPStrategy(
        parallel_devices=[torch.device("cuda", 0)] * world,
        cluster_environment=LightningEnvironment(),
    )
    trainer = trainer_with(accelerator="cuda", devices=1, strategy=strategy, precision=precision)
    data = dataset(101)  # The sampler has to repeat a sample for 3 ranks.
    trainer.validate(Model(), loader(data), verbose=False)
    assert trainer.world_size == world
    assert_logged(trainer, "val_roc_auc", [expected(0, data)])


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
@pytest.mark.parametrize(("world", "backend"), [(1, "nccl"), (3, "gloo")])
def test_a_trainer_logs_the_exact_area(world, backend, precision):
    run_ranks(_validate, world, precision, backend=backend)
