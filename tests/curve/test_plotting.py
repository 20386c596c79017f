import io

import numpy as np
import pytest
import torch
from curve_oracles import draw_columns, pr_curve, pr_curves, roc_curves
from matplotlib import pyplot
from oracles import draw, sklearn_auc
from scipy.stats import norm
from sklearn.metrics import average_precision_score, roc_auc_score

from roc_metric import BinaryAUROC, BinaryPrecisionRecallCurve, BinaryROC, binary_roc
from roc_metric.curve._plotting import detached_axes, draw_result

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


def shifted_curve(shift):
    """The curve of unit normal scores whose classes lie `shift` apart."""
    return binary_roc(SCORES + (shift - 1) * LABELS, LABELS)


def test_loglog_axes_reach_the_least_rates():
    curve = shifted_curve(0.3)
    ax = curve.plot(kind="loglog")[1]
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log")
    least = curve.fpr[curve.fpr > 0].min().item()
    assert least / 2 < ax.get_xlim()[0] == ax.get_ylim()[0] < least


def test_det_axes_fit_the_curves_and_show_their_eer():
    strong, weak = shifted_curve(4.65), shifted_curve(0.3)
    ax = strong.plot(kind="det")[1]
    (text,) = legend(ax)
    assert float(text.removeprefix("EER = ").rstrip("%")) == pytest.approx(1, abs=0.15)
    assert ax.get_xlim() == ax.get_ylim()
    assert ax.get_xlim()[0] < 1e-4 < 0.05 < ax.get_xlim()[1] < 0.5
    assert 0.01 in ax.get_xticks()
    weak.plot(ax, kind="det")
    assert ax.get_xlim()[0] < 1e-4 < 0.95 < ax.get_xlim()[1]
    assert weak.plot(kind="det")[1].get_xlim()[0] > 1e-3


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shifts", [[0.3], [4.65], [-3, -1, 0.2, 1, 3]])
def test_the_legend_covers_no_curve_and_stays_in_the_figure(kind, shifts):
    ax = None
    for shift in shifts:
        figure, ax = shifted_curve(shift).plot(ax, kind=kind, label="a model's name")
    figure.canvas.draw()
    box = ax.get_legend().get_window_extent()
    assert figure.bbox.count_contains(box.corners()) == 4
    for line in ax.lines[1:]:
        pixels = ax.transData.transform(line.get_xydata())
        assert not any(box.contains(*at) and ax.bbox.contains(*at) for at in pixels[::5])


def test_line_options_go_to_matplotlib():
    line = binary_roc(SCORES, LABELS).plot(c="red", lw=3, linestyle=":")[1].lines[1]
    assert (line.get_color(), line.get_linewidth(), line.get_linestyle()) == ("red", 3, ":")


def test_axes_take_one_kind_of_plot():
    ax = binary_roc(SCORES, LABELS).plot(kind="det")[1]
    with pytest.raises(ValueError, match="hold a 'det' plot, so they cannot take a 'roc' one"):
        binary_roc(SCORES, LABELS).plot(ax)


def test_a_precision_recall_plot_has_the_average_precision_as_its_area(device):
    scores, labels = draw(300, "tied")
    expected = average_precision_score(labels, scores)
    ax = pr_curve(scores, labels, device=device).plot(label="model")[1]
    assert legend(ax) == [f"model (AP = {expected:.3f})"]
    _, curve, chance = ax.lines
    assert np.trapezoid(curve.get_ydata(), curve.get_xdata()) == pytest.approx(expected)
    assert chance.get_ydata() == pytest.approx([labels.double().mean().item()] * 2)


@pytest.mark.filterwarnings("ignore:No positive samples")
@pytest.mark.parametrize("grid", [None, [-9.0, 0.0, 1.0]])
def test_a_few_columns_are_each_named(grid, device):
    scores, labels = draw_columns(90, 3, absent=[1])
    curves = roc_curves(scores, labels, grid, device)
    first, _, last = (f"{curves.column(i).auc().item():.3f}" for i in range(3))
    names = legend(curves.plot(label=["cat", "dog", "owl"])[1])
    assert names == [f"cat (AUC = {first})", "dog (AUC undefined)", f"owl (AUC = {last})"]
    ax = pr_curves(scores, labels, grid, device).plot(label="val")[1]
    assert legend(ax)[1] == "1 (AP undefined)"
    assert ax.get_legend().get_title().get_text() == "val"


@pytest.mark.filterwarnings("ignore:No positive samples")
@pytest.mark.parametrize(
    ("build", "measure", "oracle"),
    [(roc_curves, "AUC", roc_auc_score), (pr_curves, "AP", average_precision_score)],
)
def test_many_columns_show_their_median_and_the_worst(build, measure, oracle):
    scores, labels = draw_columns(400, 40, absent=[5, 6])
    values = {i: oracle(labels[i], scores[i]) for i in range(40) if i not in (5, 6)}
    worst = sorted(values, key=values.get)[:3]
    assert legend(build(scores, labels).plot()[1]) == [
        f"median of 38 (mean {measure} = {np.mean(list(values.values())):.3f})",
        *(f"worst: {i} ({measure} = {values[i]:.3f})" for i in worst),
        "2 undefined, not drawn",
    ]
    assert legend(build(scores, 0 * labels).plot()[1]) == ["40 undefined, not drawn"]


def test_a_thinned_result_is_drawn_with_its_exact_scores_and_a_title():
    thinned = roc_curves(*draw_columns(90, 2)).thin(4)
    _, ax = draw_result(thinned, detached_axes(), title="$x", score=torch.tensor([0.25, 0.5]))
    assert legend(ax) == ["0 (AUC = 0.250)", "1 (AUC = 0.500)"]
    assert ax.get_title() == r"\$x"
    assert not pyplot.get_fignums()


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
    with pytest.raises(AttributeError, match="colour"):
        binary_roc(SCORES, LABELS).plot(colour="red")
    with pytest.raises(ValueError, match="Only ROC curves have a kind"):
        BinaryPrecisionRecallCurve().plot(pr_curve(SCORES, LABELS), kind="det")
    with pytest.raises(ValueError, match="a name for each of the 3 columns"):
        roc_curves(*draw_columns(30, 3)).plot(label=["cat", "dog"])
    assert not pyplot.get_fignums()


@pytest.mark.filterwarnings("ignore:__array__")  # torchmetrics hands matplotlib a tensor.
def test_the_metrics_plot_with_torchmetrics_signatures():
    roc, auroc = BinaryROC(), BinaryAUROC()
    curve, area = roc(SCORES, LABELS), auroc(SCORES, LABELS)
    assert legend(roc.plot()[1]) == legend(roc.plot(tuple(curve), score=True)[1]) == [AUC]
    assert legend(roc.plot(score=torch.tensor(0.25))[1]) == ["AUC = 0.250"]
    assert roc.plot(score=False)[1].get_legend() is None
    ax = roc.plot(kind="det", label="new", color="red")[1]
    assert legend(ax) == [f"new (EER = {100 * curve.eer():.3g}%)"]
    assert ax.lines[1].get_color() == "red"
    figure, ax = auroc.plot()
    assert ax.lines[0].get_ydata() == [area]
    assert auroc.plot([area, area], ax) == (figure, ax)
