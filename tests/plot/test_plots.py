import datetime as dt
import io
import math
import sys

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.text import Text

import tallybayes
from tallybayes import NaiveBayes, plot
from tallybayes.optimality import audit
from tests.samples import HOSTILE, hostile

mpl.use("Agg")
DAY = ["sunny", "cool", "high", "true"]


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


def texts(ax):
    return [text.get_text() for text in ax.figure.findobj(Text) if text.get_visible()]


def names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def test_the_waterfall_runs_from_the_prior_to_the_probability(weather):
    ax = plot.waterfall(NaiveBayes(m=0).fit(*weather), DAY)
    ratios = [(3 / 5) / (2 / 9), (4 / 5) / (3 / 9), (3 / 5) / (3 / 9), (1 / 5) / (3 / 9)]
    assert [bar.get_width() for bar in ax.patches] == pytest.approx(np.log(ratios))
    assert ax.patches[0].get_x() == pytest.approx(math.log(5 / 9))
    assert names(ax)[1] == "outlook: sunny"
    assert ax.get_title() == "Why the chance of no is 79.5%"


def test_a_shortened_waterfall_still_ends_at_the_probability(mixed):
    model, X, _ = mixed
    last = plot.waterfall(model.explain(X.iloc[0]), label="gold", limit=3).patches[2]
    chance = 1 / (1 + math.exp(-last.get_x() - last.get_width()))
    assert chance == pytest.approx(model.predict_proba(X[:1])[0, 1])


def test_among_many_classes_each_step_is_the_longest_left():
    # The first clue all but removes C. The second says more than the third only about C.
    rows = ["uuu"] * 6 + ["uuv"] * 2 + ["uuu", "uuv"] * 4 + ["vvu"] * 6 + ["vvv", "vuv"]
    model = NaiveBayes().fit(list(map(list, rows)), np.repeat(list("ABC"), 8))
    assert names(plot.waterfall(model, list("uuu"), label="A"))[1:] == ["0: u", "2: u", "1: u"]


def test_the_nomogram_shows_what_a_mostly_zero_column_says():
    X = [[0]] * 960 + [[1]] * 10 + [[2]] * 10 + [[3]] * 20
    y = ["A", "B"] * 480 + ["A"] * 10 + ["B"] * 10 + ["A", "B"] * 10
    model = NaiveBayes(kinds=tallybayes.Numeric(bins=4, strategy="width")).fit(X, y)
    positions = {text.get_text(): text.xy[0] for text in plot.nomogram(model, label="A").texts}
    assert (positions["1"], positions["2"]) == pytest.approx((math.log(11), -math.log(11)))


def test_zero_counts_are_drawn(weather):
    model = NaiveBayes(m=0).fit(*weather)
    assert "×∞" in texts(plot.waterfall(model, ["overcast", *DAY[1:]]))
    ax = plot.nomogram(model, label="no")
    assert "overcast (×0)" in texts(ax)
    positions = {text.get_text(): text.xy[0] for text in ax.texts}
    assert positions["sunny"] == pytest.approx(math.log((3 / 5) / (2 / 9)))


def test_a_gaussian_curve_is_the_log_ratio_of_densities():
    model = NaiveBayes(kinds="gaussian").fit([[1], [3], [5], [7]], list("AABB"))
    x, y = plot.evidence_curve(model, label="A").lines[0].get_data()
    assert y == pytest.approx(((x - 6) ** 2 - (x - 2) ** 2) / 2)


def test_a_binned_curve_is_what_the_model_scores(mixed):
    model, X, _ = mixed
    x, y = plot.evidence_curve(model, "age", label="gold").lines[0].get_data()
    parts = model.contributions(X.iloc[[0] * len(x)].assign(age=x))
    before, after = np.exp(parts.baseline), np.exp(parts.baseline + parts["age"]).T
    odds = [scores[1] / (scores[0] + scores[2]) for scores in (before, after)]
    assert y == pytest.approx(np.log(odds[1] / odds[0]))


def test_top_words_show_their_factors():
    model = NaiveBayes().fit(["cheap pills", "cheap cheap offer", "team offer"], list("ssh"))
    ax = plot.top_words(model, "s")
    assert names(ax) == ["cheap", "pills"]
    assert [bar.get_width() for bar in ax.patches] == pytest.approx(np.log([24 / 9, 12 / 9]))


def test_words_are_ranked_by_evidence_with_their_counts():
    texts = ["prize the"] * 30 + ["zebra " * 90] + ["prize the"] * 3 + ["the the team"] * 60
    model = NaiveBayes(kinds="text").fit(texts, ["s"] * 31 + ["h"] * 63)
    ax = plot.top_words(model, "s")
    assert names(ax) == ["prize", "zebra"]
    assert [text.get_text().split(", ")[1] for text in ax.texts] == ["33 rows", "1 row"]
    assert set(model.tables(limit=2)["text"].counts) == {"prize", "team"}


def test_quality_figures_show_the_counts():
    model = NaiveBayes(m=0).fit([["u"]] * 4 + [["v"]], list("AAABB"))
    X, y = [["u"], ["u"], ["v"]], list("ABB")
    assert [t.get_text() for t in plot.confusion_matrix(model, X, y).texts] == list("1011")
    curve = plot.reliability(tallybayes.evaluate(model, X, y)).lines[0].get_xydata()
    # The rarer class, A, gets no chance in one row, and 3/4 in two, of which one is A.
    assert curve == pytest.approx(np.array([[0, 0], [0.75, 0.5]]))


def test_the_dependence_map_marks_a_copy():
    a, b, y = np.random.default_rng(0).integers(2, size=(3, 400)).astype(str)
    ax = plot.dependence_map(
        audit([{"a": p, "b": q, "c": p} for p, q in zip(a, b, strict=True)], y)
    )
    (marked,) = ax.texts
    assert marked.get_position() == (0, 0)
    assert int(marked.get_text().removesuffix("%")) >= 99
    assert {names(ax)[0], ax.get_xticklabels()[0].get_text()} == {"a", "c"}


def every_figure(model, X, y, row):
    numeric = [name for name, kind in model.kinds_.items() if kind in ("numeric", "gaussian")]
    yield plot.waterfall(model, row)
    yield plot.nomogram(model)
    yield from (plot.evidence_curve(model, name) for name in numeric)
    yield plot.top_words(model)
    yield plot.reliability(model, X, y)
    yield plot.confusion_matrix(model, X, y)


@pytest.mark.parametrize("mixed", ["tuned"], indirect=True)
def test_nothing_is_clipped(mixed):
    model, X, y = mixed
    for ax in every_figure(model, X[:100], y[:100], X.iloc[0]):
        ax.figure.draw_without_rendering()
        drawn, page = ax.figure.get_tightbbox(), ax.figure.bbox_inches.padded(0.01)
        assert page.contains(*drawn.min), ax.get_title()
        assert page.contains(*drawn.max), ax.get_title()


def test_markup_and_mathematics_stay_text():
    model, X, y = hostile()
    X, y = X[:30], y[:30]
    for ax in [*every_figure(model, X, y, X[1]), plot.dependence_map(audit(X, y, model))]:
        svg = io.StringIO()
        with mpl.rc_context({"svg.fonttype": "none"}):
            ax.figure.savefig(svg, format="svg")  # Typeset, the third name would raise.
        assert "<img" not in svg.getvalue()
        ours = [text for text in ax.figure.findobj(Text) if "$" in text.get_text()]
        assert not any(text.get_parse_math() for text in ours)
    assert HOSTILE[1] in texts(plot.confusion_matrix(model, X, y))


def test_given_axes_are_used(weather):
    ax = Figure().subplots()
    assert plot.nomogram(NaiveBayes().fit(*weather), ax=ax) is ax
    assert not pyplot.get_fignums()


@pytest.mark.parametrize("kind", ["numeric", "gaussian"])
@pytest.mark.parametrize("y", ["AAA", "AAB"])
def test_constant_columns_and_single_classes_are_drawn(kind, y):
    model = NaiveBayes(kinds=kind).fit([[5], [5], [5]], list(y))
    assert not plot.evidence_curve(model).lines[0].get_ydata().any()
    assert not any(bar.get_width() for bar in plot.waterfall(model, [5]).patches)
    assert names(plot.nomogram(model)) == ["0"]


def test_mistakes_say_what_to_do(mixed, monkeypatch):
    model = mixed[0]
    with pytest.raises(ValueError, match=r"no numeric column 'plan'\. Give column= one of 'age'"):
        plot.evidence_curve(model, "plan")
    with pytest.raises(ValueError, match="no class 'tin'"):
        plot.top_words(model, "tin")
    with pytest.raises(ValueError, match="needs labelled rows"):
        plot.reliability(model)
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[plot\]"'):
        plot.nomogram(model)


def test_a_curve_over_times_of_day_is_marked_with_times():
    times = [[dt.time(hour)] for hour in range(24)]
    ax = plot.evidence_curve(NaiveBayes().fit(times, [hour >= 12 for hour in range(24)]))
    assert ax.xaxis.get_major_formatter()(14.5) == "14:30"


@pytest.mark.parametrize("kind", ["numeric", "gaussian"])
@pytest.mark.parametrize("stand_in", [dt.date.min, dt.date.max])
def test_a_curve_over_dates_stays_within_the_calendar(kind, stand_in):
    days = [[dt.date(2024, 1, day)] for day in range(1, 9)] + [[stand_in]] * 2
    ax = plot.evidence_curve(NaiveBayes(kinds=kind).fit(days, list("AB" * 5)))
    ax.figure.draw_without_rendering()
    years = ax.lines[0].get_xdata().astype("M8[Y]").astype(int) + 1970
    assert 1 <= years.min() <= 2024 <= years.max() <= 9999
