"""Copies of a row are one observation, and rows that are equal by chance are several."""

import numpy as np
import pandas as pd
import pytest

from tallybayes import NaiveBayesCV, evaluate
from tallybayes.data.examples import FrameExamples
from tallybayes.notes import Notes
from tallybayes.training import LocalSource
from tallybayes.training.copies import copied_columns
from tests.training.tables import mixed

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.TallybayesWarning")


def answers(n, seed=0):
    """Four questions of three answers each, which tend to agree."""
    rng = np.random.default_rng(seed)
    mood = rng.integers(0, 3, n)
    cells = np.where(rng.random((n, 4)) < 0.5, mood[:, None], rng.integers(0, 3, (n, 4)))
    return pd.DataFrame(cells, columns=list("abcd")).astype(str), mood + rng.integers(0, 2, n) > 1


def has_copies(X, y, weights=None):
    return copied_columns(LocalSource(FrameExamples(X, y, weights, Notes()))) is not None


@pytest.mark.parametrize("columns", [["age", "size", "colour"], ["note"]], ids="+".join)
def test_varied_rows_are_copies_however_they_came_to_repeat(columns):
    X, y = mixed(400)
    X = X[columns]
    assert not has_copies(X, y)
    rows = np.random.default_rng(0).integers(0, 400, 400)
    assert has_copies(X.iloc[rows], y[rows])
    assert has_copies(X, y, np.where(y == "top", 6, 1))
    assert has_copies(X, y, np.linspace(300, 2000, 400))
    assert has_copies(X, y, np.full(400, 1 / 400))


def test_few_combinations_and_their_aggregated_counts_repeat_by_chance():
    X, y = answers(3000)
    assert not has_copies(X, y)
    assert not has_copies(pd.get_dummies(X), y)
    counts = X.assign(y=y).value_counts().reset_index()
    assert not has_copies(counts, "y", "count")
    by_counts, by_rows = NaiveBayesCV().fit(counts, "y", "count"), NaiveBayesCV().fit(X, y)
    assert by_counts.best_params_ == by_rows.best_params_


def test_codes_that_give_the_label_repeat_by_chance():
    codes = np.random.default_rng(0).integers(0, 150, 1200)
    assert not has_copies({"postcode": 10_000 + 37 * codes}, codes % 4)


def test_rows_that_differ_only_in_an_identifier_are_copies():
    X, y = mixed(200)
    X, y = pd.concat([X, X]).drop(columns="note"), np.tile(y, 2)
    numbered = X.assign(row=range(400))
    assert copied_columns(LocalSource(FrameExamples(numbered, y, None, Notes()))) == list(X)
    with_numbers, without = NaiveBayesCV().fit(numbered, y), NaiveBayesCV().fit(X, y)
    assert np.array_equal(with_numbers.predict_proba(X), without.predict_proba(X))


def test_a_weight_of_three_tunes_as_the_row_three_times_does():
    X, y = mixed(300)
    weights = 1 + np.arange(300) % 3
    rows = np.repeat(np.arange(300), weights)
    weighted, repeated = (
        NaiveBayesCV().fit(X, y, weights),
        NaiveBayesCV().fit(X.iloc[rows], y[rows]),
    )
    assert weighted.best_params_ == repeated.best_params_
    assert "with its copies" in str(weighted.tables())


@pytest.mark.parametrize("weight", [5, 1000, 0.001])
def test_weighting_every_row_alike_makes_the_model_no_surer(weight):
    X, y = mixed(300)
    test = mixed(3000, seed=1)
    once = evaluate(NaiveBayesCV().fit(X, y), *test)
    weighted = evaluate(NaiveBayesCV().fit(X, y, np.full(300, weight)), *test)
    assert weighted.log_loss < 1.05 * once.log_loss
