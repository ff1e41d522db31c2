"""A kind that the package has never heard of works everywhere, once it is registered."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.special import softmax
from scipy.stats import poisson

import tallybayes
from tallybayes import NaiveBayes, NaiveBayesCV, plot, report
from tallybayes.kinds import registry
from tests.kinds.poisson import Poisson, PoissonCounts, PoissonTerms

DEFINITION = registry.Definition(Poisson, PoissonCounts, PoissonTerms)


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setattr(registry, "DEFINITIONS", [*registry.DEFINITIONS, DEFINITION])


@pytest.fixture
def calls():
    """Customers who leave call twice as often. Their visits say nothing."""
    rng = np.random.default_rng(0)
    y = rng.choice(["leaves", "stays"], 600)
    X = pd.DataFrame({"calls": rng.poisson(np.where(y == "leaves", 6, 3)).astype(float)})
    X["visits"] = rng.poisson(4, len(y))
    X.loc[::25, "calls"] = np.nan
    return X, y


def fit(X, y):
    return NaiveBayes(kinds="poisson").fit(X, y)


def test_it_learns_the_poisson_distribution(calls):
    X, y = calls
    groups = X.groupby(y)
    rates = ((groups.sum() + 1) / (groups.count() + 1)).to_numpy()
    logs = np.nansum(poisson.logpmf(X.to_numpy()[:, None], rates), axis=2)
    expected = softmax(logs + np.log(groups.size().to_numpy()), axis=1)
    assert fit(X, y).predict_proba(X) == pytest.approx(expected)


def test_it_unlearns_merges_and_saves(calls, tmp_path):
    X, y = calls
    first, rest = (X[:200], y[:200]), (X[200:], y[200:])
    tallybayes.merge(fit(*first), fit(*rest)).save(tmp_path / "calls.tally")
    model = tallybayes.load(tmp_path / "calls.tally")
    assert (model.predict_proba(X) == fit(X, y).predict_proba(X)).all()
    assert (model.unlearn(*rest).predict_proba(X) == fit(*first).predict_proba(X)).all()
    with pytest.raises(ValueError, match="has not learnt so many events"):
        model.unlearn([{"calls": 10_000, "visits": 1}], ["stays"])


def test_tuning_and_importance_find_the_column_that_matters(calls):
    X, y = calls
    X["calls again"] = X["calls"]
    model = NaiveBayesCV(kinds="poisson", pairs=0).fit(X, y)
    weights = model.best_params_["column_weights"]
    assert weights["calls"] + weights["calls again"] == pytest.approx(1, abs=0.15)
    assert model.feature_importances_[1] < 0.1 < model.feature_importances_[0]


def test_it_explains(calls):
    model = fit(*calls)
    explanation = model.explain({"calls": 9})
    (term,) = explanation.terms
    rate = model.tables()["calls"].statistics["mean"]["leaves"]
    assert term.label == "calls = 9"
    assert term.factors["leaves"] == pytest.approx(poisson.pmf(9, rate))
    assert explanation.prediction == "leaves"


def test_it_is_drawn(calls, tmp_path):
    model = fit(*calls)
    curve = plot.evidence_curve(model, "calls", label="leaves", ax=Figure().subplots())
    evidence = curve.lines[0].get_ydata()
    assert (np.diff(evidence) >= 0).all()
    assert evidence[0] < 0 < evidence[-1]
    nomogram = plot.nomogram(model, ax=Figure().subplots())
    assert [label.get_text() for label in nomogram.get_yticklabels()] == ["calls", "visits"]
    report.write(model, tmp_path / "calls.html")
    assert "visits" in (tmp_path / "calls.html").read_text("utf-8")


def test_it_runs_as_sql(calls):
    X, y = calls
    model = fit(X, y)
    with duckdb.connect() as database:
        database.register("customers", X.reset_index())
        result = database.sql(model.to_sql("customers", keep="index")).df().sort_values("index")
    assert result[["p_leaves", "p_stays"]].to_numpy() == pytest.approx(model.predict_proba(X))
