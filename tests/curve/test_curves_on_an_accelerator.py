import pytest
import strict_device
from curve_oracles import pr_curve
from oracles import draw

from roc_metric import ROCCurve, binary_roc


@pytest.mark.parametrize("size", [50, 5000])
def test_reading_a_curve_neither_waits_nor_copies(size, strict):
    roc = ROCCurve(*(column.to(strict) for column in binary_roc(*draw(size))))
    pr = pr_curve(*draw(size), device=strict)
    with strict_device.counting() as counts:
        values = [roc.auc(), roc.auc(tpr_range=(0.2, 0.7)), roc.eer(), roc.min_dcf(prevalence=0.1)]
        values += [*roc.at_fpr(0.1), *roc.at_tpr(0.9), *roc.at_threshold(0.3), *roc.at_eer()]
        values += [pr.average_precision(), *pr.max_f1(), *pr.at_threshold(0.3)]
        values += [*pr.at_recall(0.5), *pr.at_precision(0.5)]
    assert set(counts) == {"launch", "bytes"}
    assert {value.device for value in values} == {strict}
