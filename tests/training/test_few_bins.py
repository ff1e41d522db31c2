"""NaiveBayesCV(bins=): a few hard bins with round edges."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest

from tallybayes import NaiveBayes, NaiveBayesCV, Numeric, load
from tests.support import WEATHER, run

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.TallybayesWarning")


@pytest.fixture(scope="module")
def loans():
    random, n = np.random.default_rng(0), 4000
    X = pd.DataFrame(
        {
            "age": random.uniform(18, 80, n),
            "debt": np.where(random.random(n) < 0.7, 0, random.lognormal(8, 1, n)),
            "change": random.normal(0, 0.01, n),
            "flag": random.integers(2, size=n),
            "opened": pd.Timestamp("2015") + pd.to_timedelta(random.integers(0, 3000, n), "D"),
            "constant": 7.0,
        }
    )
    risk = 2.5 * (X.age < 30) + np.log1p(X.debt) / 6 + np.sin(X.change * 150) + X.flag - 3
    risk += 2 * (X.opened.dt.year >= 2020) + X.opened.dt.day_of_week / 3 - 1
    X.loc[::9, "age"], X.loc[1, "debt"] = None, np.inf
    return X, random.random(n) < 1 / (1 + np.exp(-risk))


@pytest.fixture(scope="module")
def model(loans):
    return NaiveBayesCV(bins=5, pairs=0).fit(*loans)


def test_bins_are_few_round_and_not_tiny(loans, model):
    edges = {name: kind.edges for name, kind in model.kinds_.items()}
    assert 30 in edges["age"]
    assert dt.datetime(2020, 1, 1, tzinfo=dt.UTC).timestamp() in edges["opened"]
    assert (edges["flag"], edges["constant"]) == ((1,), ())
    for name in ("age", "debt", "change"):
        assert 1 <= len(edges[name]) <= 4
        assert all(edge == float(f"{edge:.2g}") for edge in edges[name])
        values = loans[0][name].dropna()
        assert np.bincount(np.digitize(values, edges[name])).min() >= 0.05 * len(values)
    assert len(model.scorecard().columns) == 5  # So the weekday has no view.


def test_the_best_parameters_give_the_same_model(loans, model, tmp_path):
    again = NaiveBayes(**model.best_params_).fit(*loans)
    assert again.predict_proba(loans[0]).tolist() == model.predict_proba(loans[0]).tolist()
    model.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.bins == 5
    assert loaded.retune(*loans).kinds_ == model.kinds_


def test_a_column_s_own_options_hold(loans):
    kinds = {
        "age": Numeric(edges=[21.5]),
        "debt": Numeric(bins=2),
        "change": Numeric(monotone="increasing"),
    }
    model = NaiveBayesCV(bins=6, pairs=0, kinds=kinds).fit(*loans)
    assert (model.kinds_["age"], len(model.kinds_["debt"].edges)) == (kinds["age"], 1)
    lines = model.scorecard(positive=True).to_arrow().to_pandas().query("column == 'change'")
    assert 2 < len(lines) <= 6
    assert lines["rate"].is_monotonic_increasing
    assert lines["points"].is_monotonic_decreasing


def test_edges_do_not_make_evidence_of_noise():
    random = np.random.default_rng(1)
    X, y = random.normal(size=(4000, 40)), random.random(4000) < 0.3
    p = NaiveBayesCV(bins=6, pairs=0).fit(X[:1000], y[:1000]).predict_proba(X[1000:])
    loss = -np.log(np.where(y[1000:], p[:, 1], p[:, 0])).mean()
    assert loss < 1.02 * -(0.3 * np.log(0.3) + 0.7 * np.log(0.7))


@pytest.mark.parametrize("n_rows", [4, 12, 300])
def test_few_rows_and_rows_that_recur_still_give_a_card(loans, n_rows):
    X, y = loans[0][:n_rows], np.arange(n_rows) % 2
    X = pd.concat([X] * 8).assign(amount=np.random.default_rng(0).random(8 * n_rows))
    assert NaiveBayesCV(bins=3, pairs=0).fit(X, np.tile(y, 8)).scorecard().base
    assert NaiveBayesCV(bins=3, pairs=0).fit(X[:n_rows], y).scorecard().base


@pytest.mark.parametrize("bins", [1, 2.5, "6", 101])
def test_a_bad_number_of_bins_is_refused(loans, bins):
    with pytest.raises(ValueError, match="bins is"):
        NaiveBayesCV(bins=bins).fit(*loans)


def test_the_flag_clashes_with_plain(tmp_path):
    flags = ["--target", "play", "--plain", "--bins", 6, "-o", tmp_path / "model"]
    assert "--bins clashes" in run("train", WEATHER, *flags, status=1).stderr


@pytest.mark.parametrize(
    "estimator", [NaiveBayes, lambda **kw: NaiveBayesCV(bins=4, pairs=0, **kw)]
)
def test_a_direction_that_the_rows_contradict_gets_a_note(estimator, recwarn):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"income": random.random(400)})
    y = np.where(random.random(400) < X["income"], "good", "late")
    estimator(kinds={"income": Numeric(monotone="decreasing")}).fit(X, y)
    assert not [each for each in recwarn if "monotone" in str(each.message)]
    with pytest.warns(UserWarning, match="'income'.*'late'.*the opposite.*monotone='decreasing'"):
        estimator(kinds={"income": Numeric(monotone="increasing")}).fit(X, y)
