import io

import numpy as np
import pytest
import torch
from matplotlib import pyplot
from oracles import draw, sklearn_auc
from scipy.stats import norm

from roc_metric import BinaryAUROC, BinaryROC, binary_roc

KINDS = ["roc", "log", "loglog", "det"]
SCORES, LABELS = draw(20_000)
AUC = f"AUC = {sklearn_auc(SCORES, LABELS):.3f}"


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


def legend(ax):
    ax.figure.savefig(io.BytesIO())
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("kind", ["roc", "log", "loglog"])
def test_curves_share_one_axis_and_one_chance_line(kind, device):
    figure, ax = binary_roc(SCORES.to(device), LABELS).plot(kind=kind)
    assert binary_roc([0, 1], [0, 1]).plot(ax, kind=kind, label="ideal") == (figure, ax)
    assert legend(ax) == [AUC, "ideal (AUC = 1.000)"]
    assert len(ax.lines) == 3
    assert len(ax.lines[1].get_xdata()) < 10_000
    assert pyplot.get_fignums() == [figure.number]


def test_log_and_det_axes():
    curve = binary_roc(SCORES, LABELS)
    ax = curve.plot(kind="log")[1]
    assert ax.get_xscale() == "log"
    assert ax.get_xlim()[0] == pytest.approx(1 / (LABELS == 0).sum().item(), rel=0.3)
    ax = curve.plot(kind="det")[1]
    assert ax.yaxis.get_transform().transform([0.01]) == pytest.approx(norm.ppf(0.01))
    fpr, fnr = ax.lines[1].get_data()
    assert np.interp(0.1, fpr, fnr) == pytest.approx(1 - curve.at_fpr(0.1).tpr.item(), abs=0.002)


@pytest.mark.parametrize("label", [r"cost $5 to $\bad", "_hidden"])
def test_a_label_stays_text(label):
    (text,) = legend(binary_roc(SCORES, LABELS).plot(label=label)[1])
    assert text.replace(r"\$", "$").lstrip("\N{ZERO WIDTH SPACE}") == f"{label} ({AUC})"


@pytest.mark.parametrize("kind", KINDS)
def test_an_undefined_curve_says_so(kind):
    expected = "EER undefined" if kind == "det" else "AUC undefined"
    assert legend(BinaryROC()([1, 2], [0, 0]).plot(kind=kind)[1]) == [expected]


def test_a_refused_plot_leaves_no_figure():
    with pytest.raises(ValueError, match="kind must be"):
        binary_roc(SCORES, LABELS).plot(kind="pr")
    assert not pyplot.get_fignums()


@pytest.mark.filterwarnings("ignore:__array__")  # torchmetrics hands matplotlib a tensor.
def test_the_metrics_plot_with_torchmetrics_signatures():
    roc, auroc = BinaryROC(), BinaryAUROC()
    curve, area = roc(SCORES, LABELS), auroc(SCORES, LABELS)
    assert legend(roc.plot()[1]) == legend(roc.plot(tuple(curve), score=True)[1]) == [AUC]
    assert legend(roc.plot(score=torch.tensor(0.25))[1]) == ["AUC = 0.250"]
    assert roc.plot(score=False)[1].get_legend() is None
    figure, ax = auroc.plot()
    assert ax.lines[0].get_ydata() == [area]
    assert auroc.plot([area, area], ax) == (figure, ax)
