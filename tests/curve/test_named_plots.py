"""Names in legends and on axes, and the pictures of a value for each column."""

import pytest
import torch
from matplotlib import pyplot
from oracles import close, draw_columns

import roc_metric as rm

NAMES = ["_owl", "$5 to $9", "a very long name " * 5 + "type 2"]


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


def filled(cls, count=3, **options):
    metric = cls(count, **options)
    metric.update(*draw_columns("multiclass", 4 * count, count))
    return metric


def texts(artists):
    return [
        text.get_text().replace("\N{ZERO WIDTH SPACE}", "").replace("\\", "") for text in artists
    ]


def assert_named(figure, artists):
    figure.canvas.draw()
    first, second, third = (text.partition(" (A")[0] for text in texts(artists))
    assert (first, second) == tuple(NAMES[:2])
    assert (third[:11], third[-6:], len(third)) == ("a very long", "type 2", 36)


@pytest.mark.parametrize("cls", [rm.MulticlassROC, rm.MulticlassPrecisionRecallCurve])
def test_a_legend_has_the_names_or_the_labels(cls):
    named = filled(cls, names=NAMES)
    for figure, ax in (
        named.plot(),
        named.compute().plot(),
        filled(cls).plot(None, None, None, NAMES),
    ):
        assert_named(figure, ax.get_legend().get_texts())


def test_any_other_pair_of_labels_is_for_the_axes():
    binary = rm.BinaryROC()
    binary.update([1, 2], [0, 1])
    for metric in (binary, filled(rm.MulticlassROC)):
        _, ax = metric.plot(labels=("1 - specificity", "sensitivity"))
        assert (ax.get_xlabel(), ax.get_ylabel()) == ("1 - specificity", "sensitivity")
    with pytest.raises(ValueError, match="a name for each of the 3 columns"):
        filled(rm.MulticlassROC).plot(labels=["a", "b"])


def test_a_few_values_get_a_row_each_and_a_series_gets_a_line_each():
    metric = filled(rm.MulticlassSensitivityAtSpecificity, min_specificity=0.5, names=NAMES)
    result = metric.compute()
    figure, ax = metric.plot()
    assert_named(figure, ax.get_yticklabels())
    close(ax.lines[0].get_xdata(), result.value)
    figure, ax = metric.plot([result, result])
    assert_named(figure, ax.get_legend().get_texts())
    close(ax.lines[2].get_ydata(), [result.value[2]] * 2)


@pytest.mark.parametrize(("cls", "worst"), [(rm.MulticlassEER, 999), (rm.MulticlassLogAUC, 1)])
def test_of_many_values_only_the_worst_are_named(cls, worst):
    values = torch.linspace(0, 1, 1000).index_fill(0, torch.tensor(0), torch.nan)
    metric = cls(1000, names=[f"n{i}" for i in range(1000)])
    for val in (values, [values, values]):
        entries = texts(metric.plot(val)[1].get_legend().get_texts())
        assert len(entries) == 4
        assert next(e for e in entries if "worst" in e).split()[1] == f"n{worst}"


@pytest.mark.parametrize("count", [3, 10])
def test_a_legend_of_long_names_stays_in_the_figure_and_off_the_axis_label(count):
    figure, ax = filled(
        rm.MulticlassROC, count, names=[NAMES[2] + str(i) for i in range(count)]
    ).plot()
    figure.canvas.draw()
    legend = ax.get_legend().get_window_extent()
    assert all(figure.bbox.contains(*corner) for corner in legend.corners())
    assert not legend.overlaps(ax.xaxis.label.get_window_extent())
    assert ax.bbox.width > 0.4 * figure.bbox.width
