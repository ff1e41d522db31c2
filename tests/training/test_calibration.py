"""Tuned probabilities, on rows that the model has not seen."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from tallybayes import NaiveBayes, NaiveBayesCV, Text, evaluate
from tests.training.tables import mixed, noise

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.TallybayesWarning")


def untidy(n, seed):
    """Text beside other columns, exact and rough copies, an identifier and a class of 2%."""
    X, y = mixed(n, seed, shares=(0.6, 0.38, 0.02))
    rng = np.random.default_rng(seed + 100)
    X["id"] = [f"c{seed}x{row}" for row in range(n)]
    X["note"] = X["note"] + " " + X["note"]
    for copy in range(4):
        X[f"colour {copy}"] = X["colour"]
        X[f"age {copy}"] = X["age"] + rng.normal(0, 1, n)
    return X, y


@pytest.mark.parametrize("options", [{}, {"pairs": 0}, {"max_samples": 1000}], ids=str)
def test_an_untidy_table_comes_out_calibrated(options):
    (X, y), (test, truth) = untidy(4000, 0), untidy(8000, 1)
    model = NaiveBayesCV(**options).fit(X, y)
    tuned, plain = evaluate(model, test, truth), evaluate(NaiveBayes().fit(X, y), test, truth)
    assert model.kinds_["id"] == "ignore"
    # On 8,000 rows, sampling alone leaves true probabilities an error of about 0.01.
    assert tuned.calibration_error < 0.025 < plain.calibration_error / 2
    assert tuned.log_loss < 0.7 * plain.log_loss
    assert model.predict_proba(test)[:, 2].mean() == pytest.approx(0.02, rel=0.25)


@pytest.mark.parametrize("pairs", ["auto", 0])
def test_copying_columns_makes_the_model_no_surer(pairs):
    X, y = mixed(900)
    copied = pd.concat([X, X.add_suffix(" 2"), X[["age", "note"]].add_suffix(" 3")], axis=1)
    copied["shouted"] = X["colour"].str.upper()
    once, often = (NaiveBayesCV(pairs=pairs).fit(t, y).predict_proba(t) for t in (X, copied))
    assert often == pytest.approx(once, abs=0.005)  # Weights are rounded to four figures.


@pytest.mark.parametrize(("n", "width", "n_classes"), [(100, 300, 2), (600, 20, 2), (600, 8, 6)])
def test_noise_leaves_the_model_near_its_priors(n, width, n_classes):
    model = NaiveBayesCV().fit(*noise(n, width, n_classes, seed=0))
    result = evaluate(model, *noise(2000, width, n_classes, seed=1))
    assert result.log_loss < 1.08 * np.log(n_classes)


@pytest.mark.parametrize("n_classes", [3, 60])
def test_it_comes_near_the_true_probabilities_where_those_are_known(n_classes):
    """With 60 classes, only a sample of each row's competing classes is scored."""
    rng = np.random.default_rng(0)
    means, y = rng.normal(0, 1, (n_classes, 5)), rng.integers(0, n_classes, 9000)
    X = rng.normal(means[y], 1)
    true = softmax(X[6000:] @ means.T - np.square(means).sum(axis=1) / 2, axis=1)
    least = -np.log(true[np.arange(3000), y[6000:]]).mean()
    result = evaluate(NaiveBayesCV().fit(X[:6000], y[:6000]), X[6000:], y[6000:])
    assert result.log_loss < 1.04 * least
    assert result.calibration_error < 0.035


def test_the_pair_that_matters_is_found_among_many_columns():
    X, y = noise(2000, 30, 2, seed=0)
    X["c7"], X["c21"] = X["n0"] > 0, (X["n0"] > 0) ^ (y == 1)
    (first, *_) = NaiveBayesCV().fit(X.drop(columns="n0"), y).best_params_["pairs"]
    assert {first.first, first.second} == {"c7", "c21"}


def test_a_pair_of_numbers_is_cut_where_it_matters():
    X = np.random.default_rng(0).random((3000, 4))
    y = (X[:, 0] > 0.5) ^ (X[:, 1] > 0.5)
    model = NaiveBayesCV().fit(X[:1000], y[:1000])
    assert model.score(X[1000:], y[1000:]) > 0.95
    assert [(pair.first, pair.second) for pair in model.best_params_["pairs"]].count((0, 1)) == 1


def test_bigrams_are_chosen_when_only_word_order_tells():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 300)
    X = [f"w{rng.integers(99)} {'dog bites man' if c else 'man bites dog'}" for c in y]
    model = NaiveBayesCV().fit(X, y)
    (kind,) = model.best_params_["kinds"].values()
    assert kind.bigrams
    assert model.predict(["so dog bites man", "so man bites dog"]).tolist() == [1, 0]


def test_digit_runs_are_chosen_when_only_their_length_tells():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 300)
    X = [f"please call {rng.integers(10**5, 10**6) * 10 ** (5 * c)} today" for c in y]
    model = NaiveBayesCV().fit(X, y)
    (kind,) = model.best_params_["kinds"].values()
    assert isinstance(kind, Text)
    assert (kind.digits, kind.ngrams) == (True, 1)
    assert model.predict(["call 07700900123", "call 123456"]).tolist() == [1, 0]
