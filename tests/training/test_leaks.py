"""A column that gives the label by itself gets a note, whatever its kind."""

import warnings

import numpy as np
import pandas as pd
import pytest

from tallybayes import NaiveBayes, NaiveBayesCV, TallybayesWarning, evaluate
from tests.support import run

N = 600
RNG = np.random.default_rng(0)
LEFT = RNG.random(N) < 0.3
AGE = RNG.normal(40 - 5 * LEFT, 10)
DAYS = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.integers(0, 2000, N), "D"))
PHRASES = pd.Series([f"moved to town {a} for job {b}" for a, b in RNG.integers(0, 99, (N, 2))])

LEAKS = {
    "date-if-left": (DAYS.where(LEFT), "numeric"),
    "number-if-stayed": (pd.Series(RNG.random(N)).where(~LEFT), "gaussian"),
    "code-if-left": (pd.Series(RNG.integers(0, 900, N)).where(LEFT), "categorical"),
    "text-if-left": (PHRASES.where(LEFT), "text"),
    "status": (np.where(LEFT, "closed", "open"), "categorical"),
    "status-word": (PHRASES + np.where(LEFT, " closed", ""), "text"),
    "threshold": (RNG.random(N) + LEFT, "numeric"),
    "curves-apart": (RNG.normal(10 * LEFT), "gaussian"),
}


def leak_notes(function, *arguments):
    with warnings.catch_warnings(record=True, action="always") as caught:
        function(*arguments)
    return [str(each.message) for each in caught if "label can be read" in str(each.message)]


@pytest.mark.parametrize("estimator", [NaiveBayes, NaiveBayesCV])
@pytest.mark.parametrize("case", LEAKS)
def test_a_leak_is_named(case, estimator):
    cells, kind = LEAKS[case]
    X = pd.DataFrame({"age": AGE, "after": cells})
    with pytest.warns(TallybayesWarning, match="read from 'after' alone.*kinds="):
        estimator(kinds={"after": kind}).fit(X, LEFT)


@pytest.mark.parametrize("weight", [1, 1000])
@pytest.mark.parametrize("case", LEAKS)
def test_the_same_column_shuffled_is_no_leak(case, weight):
    cells, kind = LEAKS[case]
    X = pd.DataFrame({"age": AGE, "after": np.roll(cells, 1)})
    assert not leak_notes(NaiveBayes(kinds={"after": kind}).fit, X, LEFT, weight)


def test_a_leak_of_a_rare_class_or_of_one_class_among_three_is_named():
    X = pd.DataFrame({"age": AGE, "refunded_on": DAYS.where(DAYS.index < 10)})
    assert leak_notes(NaiveBayes().fit, X, X.index < 10)
    assert leak_notes(NaiveBayes().fit, X, np.where(X.index < 10, 2, LEFT))


def test_tuning_evaluating_and_the_command_each_say_it_once(tmp_path):
    X = pd.DataFrame({"age": AGE, "closed_on": DAYS.where(LEFT)})
    assert len(leak_notes(NaiveBayesCV().fit, X, LEFT)) == 1
    assert len(leak_notes(evaluate, NaiveBayes(), X, LEFT)) == 1
    X.assign(left=LEFT).to_csv(tmp_path / "churn.csv", index=False)
    printed = run("train", tmp_path / "churn.csv", "-t", "left", "-o", tmp_path / "m.tally").stderr
    assert printed.count("--kind 'closed_on=ignore'") == 1


def test_a_word_in_most_rows_of_a_class_is_no_leak_in_a_tuned_model():
    X = pd.DataFrame({"age": AGE, "note": PHRASES + np.where(LEFT & (AGE < 45), " closed", "")})
    assert not leak_notes(NaiveBayesCV(kinds={"note": "text"}).fit, X, LEFT)


def test_a_patient_s_number_is_no_leak():
    patients = np.arange(N) // 6
    X = {"patient": [f"P{i}" for i in patients], "age": AGE}
    assert not leak_notes(NaiveBayesCV().fit, X, LEFT[patients])


def test_a_leak_is_named_though_its_values_have_no_more_rows_than_a_group():
    sites, status = np.arange(N) % 2, np.where(LEFT, "closed", "open")
    X = {"status": status, "age": AGE}
    (note,) = leak_notes(lambda: NaiveBayesCV().fit(X, LEFT, groups=sites))
    assert "from 'status' alone" in note
