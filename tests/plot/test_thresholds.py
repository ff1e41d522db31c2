import io

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib import pyplot

from tallybayes import NaiveBayes, evaluate, plot

mpl.use("Agg")
RARE = "$\\rare{$"  # Not valid TeX, so drawing fails if it is typeset.
# u has 2 rare rows in 3, v has 1 in 3, and w none in 4.
X = [[value] for value in "uuuvvvwwww"]
Y = [RARE, RARE, "common", RARE, *["common"] * 6]


@pytest.fixture
def model():
    yield NaiveBayes().fit(X * 2, Y * 2)
    pyplot.close("all")


def drawn(ax):
    ax.figure.savefig(io.BytesIO())
    return ax.lines[0].get_xydata()


def test_gains(model):
    ax = plot.gains(model, X, Y)
    assert drawn(ax) == pytest.approx(np.array([[0, 0], [0.3, 2 / 3], [0.6, 1], [1, 1]]))
    assert ax.get_title() == f"The top 30% of rows hold 67% of class {RARE}"


def test_the_area_under_the_precision_steps_is_the_average_precision(model):
    ax = plot.precision_recall(evaluate(model, X, Y))
    recall, precision = drawn(ax).T
    assert np.diff(recall) @ precision[1:] == pytest.approx(2 / 3 * 2 / 3 + 1 / 3 * 3 / 6)
    assert ax.get_title().endswith("0.61")


def test_coverage(model):
    points = drawn(plot.coverage(model, X, Y))
    assert points == pytest.approx(np.array([[1, 8 / 10], [0.7, 6 / 7], [0.4, 1]]))


def test_the_positive_class_is_never_guessed_or_swapped(model):
    assert "class common" in plot.gains(model, X, Y, positive="common").get_title()
    with pytest.raises(ValueError, match="Pass positive='common' to evaluate"):
        plot.gains(evaluate(model, X, Y), positive="common")
    with pytest.raises(ValueError, match="none was named"):
        plot.gains(NaiveBayes().fit(X[:3], list("abc")), X[:2], list("ab"))


@pytest.mark.parametrize("figure", [plot.gains, plot.precision_recall, plot.coverage])
def test_a_baseline_has_no_thresholds_to_draw(model, figure):
    with pytest.raises(ValueError, match="not a fitted"):
        figure(evaluate(model, X, Y).baseline)
