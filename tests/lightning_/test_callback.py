import copy
import math
import pickle
import warnings

import lightning as L
import pytest
import pytorch_lightning
import torch
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint, OnExceptionCheckpoint
from lightning_models import (
    ONE_CLASS_BATCH,
    Model,
    assert_logged,
    dataset,
    ddp,
    each_epoch,
    expected,
    loader,
    trainer_with,
)
from lightning_warnings import ignore_lightnings_warnings
from oracles import close, state_tensors
from processes import run_ranks
from sklearn.metrics import average_precision_score
from torch import nn
from torchmetrics import ClasswiseWrapper, MetricCollection
from torchmetrics.wrappers import Running

from roc_metric import (
    BinaryAUROC,
    BinaryAveragePrecision,
    BinaryROC,
    MultilabelAUROC,
    auroc_interval,
    binary_roc,
)
from roc_metric.lightning import ROCCallback

pytestmark = [ignore_lightnings_warnings, pytest.mark.filterwarnings(f"ignore:{ONE_CLASS_BATCH}")]

TRAIN, VAL, OTHER = dataset(29, seed=10), dataset(37), dataset(23, seed=20)


def fit(model, val=VAL, *callbacks, ckpt_path=None, **options):
    trainer = trainer_with(*callbacks, **options)
    loaders = [loader(data) for data in val] if isinstance(val, list) else loader(val)
    trainer.fit(model, loader(TRAIN), loaders, ckpt_path=ckpt_path)
    return trainer


class Conditional(Model):
    """Only rank 0 updates the metric."""

    def validation_step(self, batch, batch_idx):
        if self.global_rank == 0:
            self.val_roc.update(*self.scored(batch))


class Collected(Model):
    def __init__(self, call):
        super().__init__()
        self.call, self.val_roc = call, None
        self.val = MetricCollection({"area": BinaryAUROC(), "roc": BinaryROC()})

    def validation_step(self, batch, batch_idx):
        getattr(self.val, self.call)(*self.scored(batch))


class SelfLogging(Model):
    def __init__(self):
        super().__init__()
        self.val_auroc = BinaryAUROC(on_undefined="raise")

    def training_step(self, batch, batch_idx):
        self.train_auroc(*self.scored(batch))
        self.log("train_own", self.train_auroc, on_step=True, on_epoch=True)
        return self.weight.sum()

    def validation_step(self, batch, batch_idx):
        super().validation_step(batch, batch_idx)
        self.val_auroc.update(*self.scored(batch))
        self.log("own", self.val_auroc)

    def on_validation_epoch_end(self):
        self.log("by_hand", self.val_roc.compute().auc(), sync_dist=True, reduce_fx="max")
        self.val_roc.reset()


class AtTheEnd(Model):
    """Keeps its outputs, and gives them to the metric in one update."""

    def on_validation_epoch_start(self):
        self.outputs = []

    def validation_step(self, batch, batch_idx):
        self.outputs.append(self.scored(batch))

    def on_validation_epoch_end(self):
        self.val_roc.update(*map(torch.cat, zip(*self.outputs, strict=True)))


class InTransfer(Model):
    def on_after_batch_transfer(self, batch, dataloader_idx):
        (self.train_auroc if self.training else self.val_roc).update(*self.scored(batch))
        return batch

    def training_step(self, batch, batch_idx):
        return self.weight.sum()

    def validation_step(self, batch, batch_idx):
        pass


class Remade(InTransfer):
    def on_train_epoch_start(self):
        self.train_auroc = BinaryAUROC()

    def on_validation_epoch_start(self):
        self.val_roc = BinaryROC()


def _ddp(rank, world):
    warnings.filterwarnings("ignore", ONE_CLASS_BATCH)

    def ddp_fit(model, val=VAL, **options):
        return fit(model, val, **ddp(world), **options)

    for precision in ("32-true", "bf16-mixed"):
        model = SelfLogging()
        trainer = ddp_fit(model, precision=precision)
        for key in ("val_roc_auc", "val_auroc_auc", "own", "by_hand"):
            assert_logged(trainer, key, each_epoch(VAL))
        assert_logged(trainer, "train_auroc_auc", each_epoch(TRAIN))
        close(trainer.callback_metrics["val_roc_auc"], expected(1, VAL))
    close(trainer.test(model, loader(OTHER), verbose=False)[0]["test_roc_auc"], expected(2, OTHER))

    for build in (AtTheEnd, InTransfer, Remade):
        trainer = ddp_fit(build())
        assert_logged(trainer, "val_roc_auc", each_epoch(VAL))
        assert_logged(trainer, "train_auroc_auc", each_epoch(TRAIN))

    maps, pair = dataset(7, pixels=(2, 3)), dataset(2)
    assert_logged(ddp_fit(Model(), maps), "val_roc_auc", each_epoch(maps))
    assert_logged(ddp_fit(Model(), pair), "val_roc_auc", each_epoch(pair))
    assert_logged(ddp_fit(Model(), [VAL, OTHER]), "val_roc_auc", each_epoch(VAL, OTHER))
    assert_logged(ddp_fit(Collected("update")), "val_roc_auc", each_epoch(VAL))
    long = dataset(49)
    trainer = ddp_fit(Model(), long, limit_val_batches=12 // world)
    assert_logged(trainer, "val_roc_auc", each_epoch(long, rows=48))

    if world > 1:
        first_rank = torch.utils.data.TensorDataset(*(t[::world] for t in VAL.tensors))
        assert_logged(ddp_fit(Conditional()), "val_roc_auc", each_epoch(first_rank))
        _metrics_that_sync_with_fewer_ranks(rank, world)
        _intervals_of_equal_ranks(rank, world)


def _metrics_that_sync_with_fewer_ranks(rank, world):
    alone = [torch.distributed.new_group([member]) for member in range(world)][rank]
    for options in ({"sync_on_compute": False}, {"process_group": alone}):
        model = Model()
        model.val_roc, model.train_auroc = BinaryROC(**options), BinaryAUROC(**options)
        roc = ROCCallback(eer=True, confidence_level=0.95, plot_every_n_epochs=0)
        trainer = fit(model, roc=roc, **ddp(world))
        assert_logged(trainer, "val_roc_auc", each_epoch(VAL))
        assert_logged(trainer, "train_auroc_auc", each_epoch(TRAIN))
        scores, labels = VAL.tensors[0][:, 1], VAL.tensors[1]
        close(trainer.callback_metrics["val_roc_eer"], binary_roc(scores, labels).eer())
        close(trainer.callback_metrics["val_roc_auc_low"], auroc_interval(scores, labels).low)
        own = model.val_roc.confusion_counts()  # A repeat's twin is on another rank.
        assert own.tp[-1] + own.fp[-1] == math.ceil(len(VAL) / world)


class Constant(Model):
    def scored(self, batch):
        return torch.zeros(len(batch[1])), batch[1]


def _intervals_of_equal_ranks(rank, world):
    roc = ROCCallback(confidence_level=0.95, plot_every_n_epochs=0)
    balanced = torch.utils.data.TensorDataset(
        torch.zeros(8 * world), torch.arange(8 * world) >= 4 * world
    )
    for model, data, scores, options in (
        (Model(), VAL, VAL.tensors[0][:, 0], {"use_distributed_sampler": False}),
        (Constant(), balanced, balanced.tensors[0], {}),
    ):
        trainer = fit(model, data, roc=roc, max_epochs=1, **ddp(world), **options)
        assert_logged(trainer, "val_roc_auc_low", [auroc_interval(scores, data.tensors[1]).low])


@pytest.mark.parametrize("world", [1, 2, 3])
def test_each_epoch_equals_sklearn_on_any_number_of_processes(world):
    run_ranks(_ddp, world)


@pytest.mark.parametrize("precision", ["64-true", "bf16-true", "16-true", "bf16-mixed", "16-mixed"])
def test_every_precision_mode(precision):
    trainer = fit(SelfLogging(), precision=precision)
    for key in ("val_roc_auc", "own"):
        assert_logged(trainer, key, each_epoch(VAL))


def test_the_metrics_work_without_the_callback():
    model = SelfLogging()
    model.val_auroc = BinaryAUROC()
    with pytest.warns(UserWarning, match="No positive samples"):
        trainer = fit(model, roc=L.Callback())
    for key in ("own", "by_hand"):
        assert_logged(trainer, key, each_epoch(VAL))


@pytest.mark.parametrize("call", ["update", "forward"])
def test_it_finds_nested_metrics_and_leaves_wrapped_and_idle_ones(call):
    class Nested(Collected):
        def __init__(self):
            super().__init__(call)
            self.heads = nn.ModuleDict({"a": nn.ModuleList([BinaryAUROC()])})
            self.running, self.alias = Running(BinaryAUROC()), self.heads["a"][0]

        def validation_step(self, batch, batch_idx):
            super().validation_step(batch, batch_idx)
            self.alias.update(*self.scored(batch))
            self.running.update(*self.scored(batch))

    trainer = fit(Nested())
    keys = ["val_area_auc", "val_roc_auc", "heads_a_0_auc"]
    assert set(trainer.logger.values) == {"epoch", "train_auroc_auc", *keys}
    for key in keys:
        assert_logged(trainer, key, each_epoch(VAL))


def test_two_metrics_of_one_name_are_refused():
    model = Collected("update")
    model.val_roc = BinaryROC()
    with pytest.raises(ValueError, match="both be logged as val_roc"):
        fit(model)


def test_validation_in_mid_epoch_leaves_training_whole():
    trainer = fit(SelfLogging(), val_check_interval=3)
    assert_logged(trainer, "val_roc_auc", [expected(e, VAL) for e in (0, 0, 1, 1)])
    for key in ("train_auroc_auc", "train_own_epoch"):
        assert_logged(trainer, key, each_epoch(TRAIN))


def test_one_metric_may_serve_two_loops():
    class Shared(Model):
        def validation_step(self, batch, batch_idx):
            self.train_auroc.update(*self.scored(batch))

    trainer = fit(Shared(), val_check_interval=3, max_epochs=1)
    assert_logged(trainer, "train_auroc_auc", [expected(0, data) for data in (VAL, VAL, TRAIN)])


def test_samples_that_the_user_has_reset_are_not_logged():
    class Resetting(Model):
        def on_validation_batch_start(self, batch, batch_idx):
            if batch_idx == 2:
                self.val_roc.reset()

    rest = torch.utils.data.TensorDataset(*VAL[8:])
    assert_logged(fit(Resetting()), "val_roc_auc", each_epoch(rest))


@pytest.mark.parametrize("hook", ["on_validation_batch_end", "on_validation_epoch_end"])
def test_a_name_that_the_module_logs_is_left_to_it(hook):
    own = {hook: lambda self, *_: self.log("val_roc_auc", 7.0)}
    trainer = fit(type("Naming", (Model,), own)())
    assert_logged(trainer, "val_roc_auc", [7, 7])
    assert trainer.callback_metrics["val_roc_auc"] == 7
    assert_logged(trainer, "train_auroc_auc", each_epoch(TRAIN))


def test_a_subclasss_own_result_is_logged_under_its_own_name():
    class Seven(BinaryAveragePrecision):
        def compute(self):
            return torch.tensor(7.0)

    class Report(BinaryROC):
        def compute(self):
            curve = super().compute()
            return {"gini": 2 * curve.auc() - 1, "curve": curve}

    model = Model()
    model.train_auroc, model.val_roc = Seven(), Report()
    trainer = fit(model, roc=ROCCallback(eer=True, plot_every_n_epochs=0), max_epochs=1)
    assert_logged(trainer, "train_auroc", [7])
    precision = average_precision_score(TRAIN.tensors[1], TRAIN.tensors[0][:, 0])
    assert_logged(trainer, "train_auroc_ap", [precision])
    assert_logged(trainer, "val_roc_auc", [expected(0, VAL)])
    assert_logged(trainer, "val_roc_gini", [2 * expected(0, VAL) - 1])


def test_a_collections_prefix_and_a_classwise_wrappers_labels_name_the_values():
    class Named(Model):
        def __init__(self):
            super().__init__()
            self.metrics = MetricCollection({"area": BinaryAUROC()}, prefix="val/", postfix="@1")
            self.each = ClasswiseWrapper(MultilabelAUROC(2, None), labels=["cat", "dog"])

        def validation_step(self, batch, batch_idx):
            scores, labels = self.scored(batch)
            self.metrics.update(scores, labels)
            self.each.update(torch.stack([scores, -scores], 1), labels[:, None].expand(-1, 2))

    trainer = fit(Named())
    for key in ("val/area@1_auc", "each_auc_cat"):
        assert_logged(trainer, key, each_epoch(VAL))
    assert_logged(trainer, "each_auc_dog", [1 - area for area in each_epoch(VAL)])


def test_fit_then_validate_then_test():
    model = Model()
    trainer = fit(model)
    for data in (OTHER, VAL):
        (result,) = trainer.validate(model, loader(data), verbose=False)
        assert result == {"val_roc_auc": pytest.approx(expected(2, data), abs=1e-12)}
    close(model.val_roc.compute().auc(), expected(2, VAL))
    (result,) = trainer.test(model, loader(OTHER), verbose=False)
    assert result == {"test_roc_auc": pytest.approx(expected(2, OTHER), abs=1e-12)}
    model.val_roc.update([9.0], [0])
    assert model.val_roc.confusion_counts().tn[0] == (VAL.tensors[1] == 0).sum() + 1


def persistent_model():
    model = Model()
    for metric in model.children():
        metric.persistent(True)
    return model


@pytest.mark.parametrize("build", [Model, persistent_model])
def test_a_resumed_run(build, tmp_path):
    checkpoints = ModelCheckpoint(tmp_path)
    fit(build(), VAL, checkpoints, max_epochs=1)
    trainer = fit(build(), ckpt_path=checkpoints.best_model_path)
    assert_logged(trainer, "val_roc_auc", [expected(1, VAL)])
    assert_logged(trainer, "train_auroc_auc", [expected(1, TRAIN)])


class Interrupted(L.Callback):
    def on_train_batch_start(self, trainer, pl_module, batch, batch_idx):
        if batch_idx == 6:
            raise TimeoutError


@pytest.mark.parametrize("saved_by", ["step", "exception", "validation"])
def test_a_run_resumed_in_mid_epoch_goes_on_from_its_persistent_states(saved_by, tmp_path):
    class Training(Model):
        def __init__(self):
            super().__init__()
            self.both = MetricCollection({"first": BinaryAUROC(), "second": BinaryROC()})
            self.both.persistent(True)
            self.train_auroc.persistent(True)

        def training_step(self, batch, batch_idx):
            self.both.update(*self.scored(batch))
            return super().training_step(batch, batch_idx)

    saver, options = {
        "step": (ModelCheckpoint(tmp_path, every_n_train_steps=6), {}),
        "exception": (OnExceptionCheckpoint(tmp_path), {}),
        "validation": (ModelCheckpoint(tmp_path), {"val_check_interval": 6}),
    }[saved_by]
    options["default_root_dir"] = tmp_path
    with pytest.raises(TimeoutError):
        fit(Training(), VAL, Interrupted(), saver, **options)
    (path,) = tmp_path.glob("*.ckpt")
    trainer = fit(Training(), ckpt_path=path, **options)
    # Lightning starts the loader over for the two steps that are left.
    rows = [*range(24), *range(8)]
    seen = torch.utils.data.TensorDataset(*(tensor[rows] for tensor in TRAIN.tensors))
    for name in ("train_auroc", "both_first", "both_second"):
        assert_logged(trainer, f"{name}_auc", [expected(0, seen), expected(1, TRAIN)])


def test_a_checkpoint_from_an_epochs_last_batch_adds_nothing_to_the_next_epoch(tmp_path):
    checkpoints = ModelCheckpoint(tmp_path, every_n_train_steps=8)
    fit(persistent_model(), VAL, checkpoints, max_epochs=1)
    trainer = fit(persistent_model(), ckpt_path=checkpoints.best_model_path)
    close(trainer.logger.values["train_auroc_auc"][-1], expected(1, TRAIN))


def test_the_value_is_in_time_for_whatever_monitors_it(tmp_path):
    class Scheduled(Model):
        def configure_optimizers(self):
            optimizer = super().configure_optimizers()
            self.plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, "max", threshold=0)
            scheduler = {"scheduler": self.plateau, "monitor": "val_roc_auc"}
            return {"optimizer": optimizer, "lr_scheduler": scheduler}

    model, stopping = Scheduled(), EarlyStopping("train_auroc_auc", mode="max", patience=9)
    checkpoints = ModelCheckpoint(tmp_path, monitor="val_roc_auc", mode="max")
    fit(model, VAL, checkpoints, stopping)
    close(checkpoints.best_model_score, max(each_epoch(VAL)))
    close(model.plateau.best, max(each_epoch(VAL)))
    close(stopping.best_score, max(each_epoch(TRAIN)))


@pytest.mark.parametrize(("check_finite", "epochs"), [(True, 1), (False, 2)])
def test_a_one_class_epoch_logs_nan_which_early_stopping_stops_on(check_finite, epochs):
    stopping = EarlyStopping("val_roc_auc", mode="max", check_finite=check_finite)
    with pytest.warns(UserWarning, match="No positive samples"):
        trainer = fit(Model(), VAL, stopping, limit_val_batches=2)
    assert_logged(trainer, "val_roc_auc", [math.nan] * epochs)


def test_optional_scalars():
    roc = ROCCallback(tpr_at_fpr=[0.1], eer=True, youden=True, confidence_level=0.9)
    trainer = fit(Model(), roc=roc, max_epochs=1)
    batch = VAL.tensors[0][:, 0], VAL.tensors[1]
    curve, interval = binary_roc(*batch), auroc_interval(*batch, level=0.9)
    wanted = {
        "tpr_at_fpr_0.1": curve.at_fpr(0.1).tpr,
        "eer": curve.eer(),
        "youden_threshold": curve.youden().threshold,
        "auc_low": interval.low,
        "auc_high": interval.high,
    }
    for key, value in wanted.items():
        assert_logged(trainer, f"val_roc_{key}", [value])
    assert "train_auroc_auc_low" in trainer.logger.values


def test_an_interval_that_does_not_apply_ends_no_run():
    model = Model()
    model.val_roc = BinaryROC([0.0, 1.0])
    with pytest.warns(UserWarning, match="interval of val_roc is logged as NaN.*thresholds"):
        trainer = fit(model, roc=ROCCallback(confidence_level=0.95), max_epochs=1)
    assert_logged(trainer, "val_roc_auc_low", [math.nan])


def test_training_goes_on_without_validations_memory_and_copies_are_free():
    held = []

    class Copying(Model):
        def on_train_batch_end(self, *_):
            held.extend(state_tensors(self.val_roc))
            twin = copy.deepcopy(self.train_auroc)
            twin.reset()
            twin.update([0.0, 1.0], [1, 0])

    assert_logged(fit(Copying()), "train_auroc_auc", each_epoch(TRAIN))
    assert not held


def test_a_curves_area_is_the_area_metrics_to_the_bit():
    model = Collected("forward")
    values = fit(model, dataset(301), max_epochs=4).logger.values
    assert values["val_roc_auc"] == values["val_area_auc"]


def test_compiling_leaves_no_trace_in_a_name():
    class Compiled(Model):
        def validation_step(self, batch, batch_idx):
            self.head.roc.update(*self.scored(batch))

    model = Compiled()
    model.head = torch.compile(nn.ModuleDict({"roc": BinaryROC()}), backend="eager")
    assert_logged(fit(model), "head_roc_auc", each_epoch(VAL))


@pytest.mark.parametrize(
    ("options", "metric", "message"),
    [
        ({}, Running(BinaryAUROC()), "found no metric to log"),
        ({"eer": True, "youden": True}, BinaryAUROC(), "eer and youden without a metric of"),
    ],
)
def test_one_warning_where_there_is_nothing_to_log(options, metric, message):
    model = Model()
    model.train_auroc = model.val_roc = model.test_roc = metric
    with pytest.warns(UserWarning, match=message) as caught:
        fit(model, roc=ROCCallback(**options))
    assert sum("ROCCallback" in str(warning.message) for warning in caught) == 1


def test_another_callback_may_copy_the_module_at_an_epochs_end():
    copies = []

    class Copying(L.Callback):
        def on_validation_epoch_end(self, trainer, pl_module):
            copies.extend([copy.deepcopy(pl_module), pickle.loads(pickle.dumps(pl_module))])

    model = AtTheEnd()
    trainer = trainer_with(max_epochs=1, num_sanity_val_steps=0)
    trainer.callbacks.append(Copying())
    trainer.fit(model, loader(TRAIN), loader(VAL))
    assert_logged(trainer, "val_roc_auc", [expected(0, VAL)])
    assert "on_validation_epoch_end" not in vars(model)
    assert [twin.on_validation_epoch_end.__self__ for twin in copies] == copies


def test_it_serves_a_trainer_of_pytorch_lightning(tmp_path):
    class Plain(pytorch_lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.val_roc = BinaryROC()

        def validation_step(self, batch):
            self.val_roc.update(batch[0][:, 0], batch[1])

    trainer = pytorch_lightning.Trainer(
        accelerator="cpu",
        callbacks=ROCCallback(),
        logger=pytorch_lightning.loggers.TensorBoardLogger(tmp_path),
        enable_progress_bar=False,
    )
    close(trainer.validate(Plain(), loader(VAL), verbose=False)[0]["val_roc_auc"], expected(0, VAL))
    assert not list(tmp_path.rglob("*.png"))  # The curve went into TensorBoard's own file.
