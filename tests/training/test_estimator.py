"""NaiveBayesCV as an estimator: scikit-learn's checks, the laws, and its parameters."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

from tallybayes import (
    NaiveBayes,
    NaiveBayesCV,
    Numeric,
    Pair,
    TallybayesWarning,
    Text,
    load,
    merge,
)
from tallybayes.model import as_model
from tests.training.tables import mixed

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.TallybayesWarning")


@parametrize_with_checks([NaiveBayesCV()])
def test_scikit_learn_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # Without it the array API checks are skipped.
    check(estimator)


@pytest.fixture(scope="module")
def data():
    return mixed(900)


@pytest.fixture(scope="module")
def tuned(data):
    return NaiveBayesCV().fit(*data)


@pytest.mark.parametrize("options", [{}, {"max_samples": 300}, {"pairs": 0}])
def test_best_params_make_the_same_model(data, options):
    X, y = data
    tuned = NaiveBayesCV(**options).fit(X, y)
    again = NaiveBayes(**tuned.best_params_).fit(X, y)
    assert bool(tuned.best_params_["pairs"]) == ("pairs" not in options)
    assert as_model(again).tally == as_model(tuned).tally
    assert np.array_equal(again.predict_proba(X), tuned.predict_proba(X))


@pytest.mark.parametrize("max_samples", [200, 50_000])
def test_weight_two_is_the_row_twice_and_zero_is_no_row(data, max_samples):
    X, y = data
    times = np.random.default_rng(0).integers(0, 4, len(y))
    rows = np.random.default_rng(1).permutation(np.repeat(np.arange(len(y)), times))
    weighted = NaiveBayesCV(max_samples=max_samples).fit(X, y, times)
    repeated = NaiveBayesCV(max_samples=max_samples).fit(X.iloc[rows], y[rows])
    assert weighted.best_params_ == repeated.best_params_


def test_order_batches_storage_and_threads_change_nothing(data):
    X, y = data
    expected = NaiveBayesCV(max_samples=250).fit(X, y).best_params_
    ordered = X.assign(y=y).sort_values("y")
    stream = pa.Table.from_pandas(ordered, preserve_index=False).to_reader(70)
    assert NaiveBayesCV(max_samples=250, n_jobs=2).fit(stream, "y").best_params_ == expected
    chunks = (ordered[i : i + 333] for i in range(0, len(y), 333))
    assert NaiveBayesCV(max_samples=250).fit(chunks, "y").best_params_ == expected
    assert NaiveBayesCV(max_samples=250, random_state=1).fit(X, y).best_params_ != expected


def test_learning_unlearning_and_merging_keep_the_settings(data, tuned):
    X, y = mixed(100, seed=1)
    both = NaiveBayes(**tuned.best_params_).fit(pd.concat([data[0], X]), np.append(data[1], y))
    merged = merge(tuned, NaiveBayes(**tuned.best_params_).fit(X, y))
    learnt = pickle.loads(pickle.dumps(tuned)).partial_fit(X, y)
    for model in (merged, learnt):
        assert type(model) is NaiveBayesCV
        assert model.best_params_ == tuned.best_params_
        assert as_model(model).tally == as_model(both).tally
    assert learnt.unlearn(X, y).predict_proba(X) == pytest.approx(tuned.predict_proba(X), abs=1e-9)


def test_explanations_and_single_rows_agree_with_the_batch(data, tuned):
    rows = data[0][:20]
    for row, expected in zip(rows.to_dict("records"), tuned.predict_proba(rows), strict=True):
        assert list(tuned.predict_proba_one(row).values()) == pytest.approx(expected)
        assert list(tuned.explain(row).probabilities.values()) == pytest.approx(expected)


def test_a_saved_model_remembers_how_it_was_searched_for(data, tmp_path):
    X, y = data
    kinds = {"size": Numeric(bins=5), "note": "text"}
    model = NaiveBayesCV(m=2.0, kinds=kinds, pairs=1, max_samples=500, random_state=3).fit(X, y)
    model.save(tmp_path / "m.tally")
    loaded = load(tmp_path / "m.tally")
    assert type(loaded) is NaiveBayesCV
    assert loaded.get_params() == model.get_params()
    assert np.array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert clone(loaded).fit(X, y).best_params_ == model.best_params_


def test_what_is_given_is_held_fixed(data):
    kinds = {"size": Numeric(), "note": Text(min_count=2), "age": "numeric"}
    p = {"colour": {"red": 0.5}}
    model = NaiveBayesCV(m=None, p=p, missing="ignore", kinds=kinds, pairs=[("left", "age")])
    best = model.fit(*data).best_params_
    assert (best["m"], best["p"], best["missing"]) == (None, p, "ignore")
    assert (best["kinds"]["size"], best["kinds"]["note"]) == ("numeric", Text(min_count=2))
    assert best["kinds"]["age"].smoothing is not None
    assert [(pair.first, pair.second) for pair in best["pairs"]] == [("left", "age")]


def test_other_priors_apply_after_tuning(data, tuned):
    X, y = data
    even = NaiveBayesCV(priors="uniform").fit(X, y)
    assert even.best_params_ == {**tuned.best_params_, "priors": "uniform"}
    odds = tuned.predict_proba(X) / tuned.class_count_
    assert even.predict_proba(X) == pytest.approx(odds / odds.sum(axis=1, keepdims=True))


@pytest.mark.parametrize(
    ("labels", "reason"),
    [
        ("AB", "fewer than two classes"),
        ("A" * 30, "only one class"),
        ("A" * 30 + "B", "fewer than two classes"),
        ("AAABBC", "fewer than 20 rows"),
    ],
)
@pytest.mark.parametrize("pairs", ["auto", 0])
def test_too_little_data_gets_modest_settings_and_says_so(labels, reason, pairs):
    X = [[i % 7, "uv"[i % 2]] for i in range(len(labels))]
    with pytest.warns(TallybayesWarning, match=f"{reason}.*cautious"):
        model = NaiveBayesCV(pairs=pairs).fit(X, list(labels))
    if len(set(labels)) > 1:
        weights = model.best_params_["column_weights"]
        assert weights == pytest.approx({0: 2**-0.5, 1: 2**-0.5}, abs=1e-4)
    assert reason in str(model.tables())


def test_a_class_of_one_row_does_not_stop_the_others_being_tuned(data):
    X, y = data
    with pytest.warns(TallybayesWarning, match=r"class of one row.*'odd'"):
        model = NaiveBayesCV().fit(X, ["odd", *y[1:]])
    assert "odd" in model.classes_
    assert set(model.best_params_["class_bias"]) == set(y)


@pytest.mark.parametrize(
    "given",
    [
        {"m": -1},
        {"m": "best"},
        {"p": "flat"},
        {"missing": None},
        {"pairs": -1},
        {"pairs": "all"},
        {"pairs": [Pair("left", "nope")]},
        {"max_samples": 0},
        {"random_state": "x"},
    ],
)
def test_a_bad_parameter_is_named(data, given):
    with pytest.raises(ValueError, match=rf"\b{next(iter(given))}\b|nope|seed"):
        NaiveBayesCV(**given).fit(*data)


AWKWARD = {
    "constant": [5.0] * 40,
    "empty": [None] * 40,
    "one value": [1.5] + [None] * 39,
    "extremes": [np.inf, -np.inf, 1e308, -1e308, 0.0] * 8,
    "separating": [0.0, 1.0] * 20,
    "dates": pd.date_range("2020-01-01", periods=40),
    "no words": ["!!", ""] * 20,
}


@pytest.mark.parametrize("weight", [1e-12, 0.3, 1, 1e12])
@pytest.mark.parametrize("m", ["auto", 0])
def test_awkward_columns_and_weights_give_probabilities(weight, m):
    X, y = pd.DataFrame(AWKWARD), ["a", "b"] * 20
    gaussian = dict.fromkeys(["constant", "empty", "one value", "separating"], "gaussian")
    for kinds, pairs in itertools.product([{}, gaussian], ["auto", 0]):
        model = NaiveBayesCV(m=m, kinds={**kinds, "no words": "text"}, pairs=pairs)
        probabilities = model.fit(X, y, np.full(40, weight)).predict_proba(X)
        assert probabilities.sum(axis=1) == pytest.approx(1)
        assert weight < 1 or list(model.predict(X)) == y


def test_gaps_are_not_made_a_value_under_the_users_own_p():
    X, y = {"x": ["a", "b", None, "b"] * 10}, [0, 1] * 20
    tuned = NaiveBayesCV(p={"x": {"a": 0.5, "b": 0.5}}).fit(X, y)
    assert tuned.best_params_["missing"] == "ignore"
    assert (
        NaiveBayes(**tuned.best_params_).fit(X, y).predict_proba(X) == tuned.predict_proba(X)
    ).all()


def test_a_loaded_model_keeps_the_options_of_its_given_pairs(tmp_path):
    X = np.random.default_rng(0).normal(size=(200, 2))
    y, pair = X[:, 0] * X[:, 1] > 0, Pair(0, 1, (-1, 0, 1), (-1, 0, 1), smoothing=0.1, alpha=2)
    NaiveBayesCV(pairs=[pair]).fit(X, y).save(tmp_path / "pair.tally")
    assert load(tmp_path / "pair.tally").pairs == [pair]
