"""Views of a numeric column: a date's cycles, and whole numbers as codes."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest

import tallybayes
from tallybayes import NaiveBayes, NaiveBayesCV, Numeric
from tallybayes.data.cycles import CYCLES
from tallybayes.model import as_model
from tallybayes.terms import Intervals

ALL_VIEWS = {
    "at": Numeric(weekday=0.9, time_of_day=True, time_of_year=0.5),
    "postcode": Numeric(codes=0.7),
}


def moments(n, seed=0, years=3):
    seconds = np.random.default_rng(seed).integers(0, years * 365 * 86400, n)
    return pd.Series(pd.Timestamp("2021-03-01") + pd.to_timedelta(seconds, "s"))


def visits(n):
    rng = np.random.default_rng(1)
    X = pd.DataFrame({"at": moments(n), "postcode": rng.integers(100, 130, n).astype(float)})
    X.loc[::7, "at"] = X.loc[::9, "postcode"] = None
    return X, rng.choice(list("abc"), n)


def views_of(model):
    return {(view.column, view.name) for view in as_model(model).settings.views}


def labels(name, dates):
    axis = Intervals("at", "date", CYCLES[name].edges, CYCLES[name])
    seconds = (dates - pd.Timestamp(0)).dt.total_seconds().to_numpy()
    return np.array(axis.labels())[axis.bins(seconds)]


def test_the_cycles_agree_with_the_calendar_before_and_after_1970():
    dates = moments(500, years=150) - pd.Timedelta(days=36500)
    assert labels("weekday", dates).tolist() == dates.dt.day_name().tolist()
    starts = [label[:5] for label in labels("time_of_day", dates)]
    assert starts == dates.dt.floor("30min").dt.strftime("%H:%M").tolist()
    named = pd.to_datetime([f"{day} 2001" for day in labels("time_of_year", dates)]).day_of_year
    apart = np.abs(named - dates.dt.day_of_year.to_numpy())
    assert np.minimum(apart, 365 - apart).max() <= 5


def test_a_weekday_scores_as_a_column_of_its_names_would():
    X, y = visits(200)
    viewed = NaiveBayes(kinds={"at": Numeric(weekday=True)}).fit(X[["at"]], y)
    both = X[["at"]].assign(day=X["at"].dt.day_name())
    expected = NaiveBayes().fit(both, y).predict_proba(both)
    assert viewed.predict_proba(X[["at"]]) == pytest.approx(expected)


def test_codes_score_as_a_categorical_copy_would():
    X, y = visits(200)
    viewed = NaiveBayes(kinds={"postcode": Numeric(codes=0.5)}).fit(X[["postcode"]], y)
    both = X[["postcode"]].assign(code=X["postcode"])
    copied = NaiveBayes(kinds={"code": "categorical"}, column_weights={"code": 0.5}).fit(both, y)
    assert viewed.predict_proba(X[["postcode"]]) == pytest.approx(copied.predict_proba(both))


def test_a_new_code_adds_nothing_and_is_no_surprise(recwarn):
    X, y = visits(200)
    viewed = NaiveBayes(kinds={"postcode": Numeric(codes=True)}).fit(X[["postcode"]], y)
    plain = NaiveBayes().fit(X[["postcode"]], y)
    row = {"postcode": 110.5}
    assert viewed.predict_proba_one(row) == pytest.approx(plain.predict_proba_one(row))
    assert not recwarn


def test_the_time_of_day_shares_counts_across_midnight():
    days = pd.date_range("2024-01-01", periods=30)
    times = [day + pd.Timedelta(hours=hours) for hours in (23.9, 12) for day in days]
    X = pd.DataFrame({"at": [*times, days[0] + pd.Timedelta(minutes=5)]})
    kinds = {"at": Numeric(time_of_day=True)}
    model = NaiveBayes(kinds=kinds, column_weights={"at": 0})
    model.fit(X, ["night"] * 30 + ["day"] * 31)
    assert model.predict([{"at": dt.datetime(2024, 3, 1, 0, 5)}]).tolist() == ["night"]


@pytest.mark.parametrize("p", ["uniform", "classes"])
def test_views_obey_the_laws(p, tmp_path):
    X, y = visits(300)

    def fit(rows, weights=None):
        model = NaiveBayes(kinds=ALL_VIEWS, m=2, p=p, missing="value")
        return model.fit(X.iloc[rows], y[rows], weights)

    def same(a, b):
        assert as_model(a).tally == as_model(b).tally
        assert a.predict_proba(X) == pytest.approx(b.predict_proba(X), rel=1e-12)

    first, rest, every = np.arange(40), np.arange(40, 300), np.arange(300)
    same(fit(first).partial_fit(X.iloc[rest], y[rest]), fit(every))
    same(tallybayes.merge(fit(rest), fit(first)), fit(every))
    same(fit(every).unlearn(X.iloc[rest], y[rest]), fit(first))
    same(fit(first, np.full(40, 2)), fit(np.tile(first, 2)))
    fit(every).save(tmp_path / "visits.tally")
    same(tallybayes.load(tmp_path / "visits.tally"), fit(every))


def test_a_row_scores_the_same_alone_and_its_explanation_adds_up():
    X, y = visits(300)
    model = NaiveBayes(kinds=ALL_VIEWS).fit(X, y)
    row = {"at": dt.datetime(2024, 12, 27, 14, 10), "postcode": 110}
    (expected,) = model.predict_proba(pd.DataFrame([row]))
    assert list(model.predict_proba_one(row).values()) == pytest.approx(expected)
    explanation = model.explain(row)
    values = {term.value for term in explanation.terms}
    assert {"a Friday", "at 14:00–14:29", "the code 110"} <= values
    total = sum(term.log_factors["a"] for term in [explanation.prior, *explanation.terms])
    assert total == pytest.approx(explanation.log_scores["a"])


def test_models_with_other_views_do_not_merge():
    X, y = visits(50)
    with pytest.raises(ValueError, match=r"count differently.*weekday"):
        tallybayes.merge(NaiveBayes().fit(X, y), NaiveBayes(kinds=ALL_VIEWS).fit(X, y))


@pytest.mark.parametrize(
    ("view", "cell", "message"),
    [
        ("weekday", 1, "holds numbers, but weekday is read from dates"),
        ("time_of_day", dt.time(9), "holds times, but time_of_day is read from dates"),
        ("codes", dt.date(2024, 3, 1), "holds dates, but codes is read from numbers"),
    ],
)
def test_a_view_needs_its_own_sort_of_quantity(view, cell, message):
    with pytest.raises(ValueError, match=f"'at' {message}"):
        NaiveBayes(kinds=Numeric(**{view: True})).fit({"at": [cell]}, ["a"])


def test_tuning_finds_that_postcodes_are_codes():
    rng = np.random.default_rng(0)
    codes, classes = rng.choice(np.arange(10_000, 99_999), 150), rng.choice(["a", "b"], 150)
    drawn = rng.integers(0, 150, 1800)
    X, y = pd.DataFrame({"postcode": codes[drawn]}), classes[drawn]
    model = NaiveBayesCV().fit(X[:1200], y[:1200])
    assert model.score(X[1200:], y[1200:]) >= 0.95
    again = NaiveBayes(**model.best_params_).fit(X[:1200], y[:1200])
    assert np.array_equal(again.predict_proba(X), model.predict_proba(X))


def test_tuning_finds_that_a_shop_is_shut_at_weekends():
    X = pd.DataFrame({"day": pd.date_range("2022-01-01", periods=700)})
    y = np.where(X["day"].dt.day_of_week >= 5, "shut", "open")
    model = NaiveBayesCV().fit(X[:560], y[:560])
    assert views_of(model) == {("day", "weekday")}
    assert model.score(X[560:], y[560:]) == 1


@pytest.mark.parametrize(
    ("view", "rule"),
    [("time_of_day", lambda at: at.hour >= 12), ("time_of_year", lambda at: at.month <= 4)],
)
def test_tuning_finds_the_other_cycles(view, rule):
    X = pd.DataFrame({"at": moments(3000, years=5).sort_values()})
    y = rule(X["at"].dt).to_numpy()
    model = NaiveBayesCV().fit(X[:2400], y[:2400])
    assert ("at", view) in views_of(model)
    assert model.score(X[2400:], y[2400:]) >= 0.95


def test_tuning_admits_no_view_without_evidence():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"at": moments(2000), "age": rng.integers(18, 90, 2000)})
    y = rng.random(2000) < X["age"] / 100
    assert not views_of(NaiveBayesCV().fit(X, y))


def test_a_view_that_new_settings_lack_takes_its_counts_with_it():
    X, y = visits(50)
    model, without = NaiveBayes(kinds=ALL_VIEWS).fit(X, y), NaiveBayes().fit(X, y)
    as_model(model).adopt(as_model(without).plan)
    assert as_model(model).tally == as_model(without).tally
