"""What mypy infers for results. `.ci/typecheck.py` checks this file, and nothing runs it."""

from typing import assert_type

from torch import Tensor
from torchmetrics import Metric

import roc_metric as rm
from roc_metric import PRCurve, PRCurves, ROCCurve, ROCCurves, ValueAtThreshold
from roc_metric.classification import BinaryROC, MulticlassROC
from roc_metric.functional.classification import binary_eer, multiclass_roc


def classes() -> None:
    assert_type(BinaryROC().compute(), ROCCurve)
    assert_type(MulticlassROC(3).compute(), ROCCurves)
    assert_type(MulticlassROC(3, average="macro").compute(), ROCCurve)
    assert_type(rm.MultilabelROC(3).compute(), ROCCurves)
    assert_type(rm.BinaryPrecisionRecallCurve().compute(), PRCurve)
    assert_type(rm.MulticlassPrecisionRecallCurve(3, 10, "micro").compute(), PRCurve)
    assert_type(rm.MultilabelPrecisionRecallCurve(3).compute(), PRCurves)
    assert_type(rm.MulticlassEER(3).compute(), Tensor)
    assert_type(rm.BinaryRecallAtFixedPrecision(0.5).compute(), ValueAtThreshold)
    assert_type(rm.GroupedAUROC().compute(), Tensor)
    assert_type(rm.GroupedAUROC(None).compute(), rm.GroupAUROCs)
    assert_type(rm.MultilabelAUROC(3).num_labels, int)


def by_task() -> Metric:
    assert_type(rm.ROC("binary").compute(), ROCCurve)
    assert_type(rm.ROC(task="multiclass", num_classes=3).compute(), ROCCurves)
    assert_type(rm.PrecisionRecallCurve("multiclass", average="macro").compute(), PRCurve)
    assert_type(rm.AUROC("binary").compute(), Tensor)
    assert_type(rm.SpecificityAtSensitivity("binary", 0.9).compute(), ValueAtThreshold)
    return rm.LogAUC("binary")


def functions(x: Tensor) -> None:
    assert_type(binary_eer(x, x), Tensor)
    assert_type(multiclass_roc(x, x, 3).column(2), ROCCurve)
    assert_type(multiclass_roc(x, x, 3, average="micro"), ROCCurve)
    assert_type(rm.multiclass_precision_recall_curve(x, x, 3), PRCurves)
    assert_type(rm.roc(x, x, "binary"), ROCCurve)
    assert_type(rm.roc(x, x, task="multilabel", num_labels=3), ROCCurves)
    assert_type(rm.precision_recall_curve(x, x, "multiclass", average="macro"), PRCurve)
    assert_type(rm.grouped_auroc(x, x, x), Tensor)
    assert_type(rm.grouped_auroc(x, x, x, "none"), rm.GroupAUROCs)
