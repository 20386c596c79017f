"""The callback's `extra`, `include` and `exclude`, and the names of columns."""

import lightning as L
import pytest
import torch
from by_search import search
from lightning_models import ddp, trainer_with
from lightning_warnings import ignore_lightnings_warnings
from oracles import draw_columns, sklearn_auc
from processes import run_ranks
from torch.utils.data import DataLoader, TensorDataset
from torchmetrics import MetricCollection

import roc_metric as rm
from roc_metric.lightning import ROCCallback

pytestmark = ignore_lightnings_warnings

SCORES, LABELS = draw_columns("multilabel", 61, 2)
FPR95 = {"fpr95": lambda curve: curve.at_tpr(0.95).fpr}


class Model(L.LightningModule):
    def __init__(self, names=("edema", "mass")):
        super().__init__()
        self.roc, self.pr = rm.BinaryROC(), rm.BinaryPrecisionRecallCurve()
        self.findings = rm.MultilabelROC(2, names=names)
        self.pair = MetricCollection(
            {"a": rm.BinaryEER(), "b": rm.BinarySpecificityAtSensitivity(0.9)}
        )

    def validation_step(self, batch):
        self.findings.update(*batch)
        for metric in (self.roc, self.pr, self.pair):
            metric.update(batch[0][:, 0], batch[1][:, 0])


def validate(model=None, strategy=(), **options):
    trainer = trainer_with(roc=ROCCallback(plot_every_n_epochs=0, **options), **dict(strategy))
    loader = DataLoader(TensorDataset(SCORES, LABELS), 8)
    return trainer.validate(model or Model(), loader, verbose=False)[0]


def found(family, argument, column=0):
    return search(family, argument, SCORES[:, column], LABELS[:, column])


def _extras(rank, world):
    extra = FPR95 | {"f1": lambda curve: curve.max_f1().f1}
    logged = validate(strategy=ddp(world), extra=extra, eer=True)
    edema, mass = (1 - found("specificity_at_sensitivity", 0.95, k)[0] for k in (0, 1))
    specificity, threshold = found("specificity_at_sensitivity", 0.9)
    expected = {
        "roc_fpr95": edema,
        "findings_fpr95": (edema + mass) / 2,
        "findings_fpr95_mass": mass,
        "findings_eer_mass": found("eer", None, 1),
        "findings_auc_mass": sklearn_auc(SCORES[:, 1], LABELS[:, 1]),
        "pair_a_eer": found("eer", None),
        "pair_b_specificity": specificity,
        "pair_b_threshold": threshold,
    }
    assert {key: logged[key] for key in expected} == pytest.approx(expected, abs=1e-12)
    assert [key for key in logged if key.startswith("pr_") or "f1" in key] == ["pr_ap", "pr_f1"]

    for failing in (range(world), [world - 1]):
        broken = {"mine": lambda curve, failing=failing: 1 / (rank not in failing)}
        with pytest.raises(RuntimeError, match=r"extra 'mine' failed .* of roc, with ZeroDivision"):
            validate(strategy=ddp(world), extra=broken)


def test_extras_are_logged_for_the_curves_that_they_suit_and_fail_on_every_rank():
    run_ranks(_extras, 2)


@pytest.mark.parametrize(
    ("read", "message"),
    [
        (lambda curve: curve.at_tprr(0.9), "no attribute 'at_tprr'"),
        (lambda curve: curve.at_tpr(0.9).precision, "no attribute 'precision'"),
        (lambda curve: curve.at_tpr(0.9), "a whole OperatingPoint"),
        (lambda curve: curve.at_tpr([0.8, 0.9]).fpr, "must give one number"),
        (lambda curve: None, "NoneType"),
    ],
)
def test_an_extra_that_gives_no_number_is_named(read, message):
    with pytest.raises(RuntimeError, match=f"extra 'mine' failed.*{message}"):
        validate(extra={"mine": read})


def test_an_extra_that_suits_no_curve_is_warned_of():
    with pytest.warns(UserWarning, match="nothing for extra 'fpr95'"):
        assert list(validate(extra=FPR95, include="pr")) == ["pr_ap"]


def test_two_values_never_share_a_name():
    with pytest.raises(ValueError, match="both be logged as roc_auc"):
        validate(extra={"auc": lambda curve: 0})


@pytest.mark.parametrize(
    ("options", "metrics"),
    [
        ({"include": "roc"}, {"roc"}),
        ({"include": ["p*"], "exclude": "pr"}, {"pair"}),
        ({"exclude": ["findings", "pair_*"]}, {"roc", "pr"}),
    ],
)
def test_include_and_exclude_choose_metrics_by_name(options, metrics):
    assert {key.partition("_")[0] for key in validate(**options)} == metrics


def test_a_metric_that_is_left_out_is_not_reset_unless_it_shares_a_collection():
    model = Model()
    for _ in range(2):
        logged = validate(model, include="pair_b")
    assert set(logged) == {"pair_b_specificity", "pair_b_threshold"}
    assert model.roc.confusion_counts().tp[-1] == 2 * LABELS[:, 0].sum()
    assert model.pair["b"].confusion_counts().tp[-1] == LABELS[:, 0].sum()


def test_a_pattern_that_matches_no_metric_is_warned_of():
    with pytest.warns(UserWarning, match="no metric for 'roc_auc'.* are called roc, pr, "):
        validate(exclude="roc_auc")


@pytest.mark.parametrize(
    "options", [{"extra": FPR95["fpr95"]}, {"extra": {"a": 1}}, {"include": [torch.nn.Identity()]}]
)
def test_bad_options_are_refused_at_once(options):
    with pytest.raises(TypeError, match=f"{next(iter(options))} must"):
        ROCCallback(**options)


def _intervals(rank, world):
    model = Model()
    model.pair["a"] = rm.BinaryAveragePrecision()
    logged = validate(model, ddp(world), confidence_level=0.9)
    options = {"task": "multilabel", "level": 0.9}
    precision = rm.average_precision_interval(SCORES[:, 0], LABELS[:, 0], level=0.9)
    expected = {
        "findings_auc": rm.auroc_interval(SCORES, LABELS, **options),
        "findings_auc_mass": rm.auroc_interval(SCORES, LABELS, average=None, **options).column(1),
        "pr_ap": precision,
        "pair_a_ap": precision,
    }
    for key, interval in expected.items():
        assert [logged[key + end] for end in ("", "_low", "_high")] == list(interval[:3])
    assert "pair_b_specificity_low" not in logged


def test_every_area_and_average_precision_gets_its_interval():
    run_ranks(_intervals, 2)
