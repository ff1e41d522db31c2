"""The audit of data, on distributions whose excess error is known."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from benchmarks.coverage import concept, copies, trial
from tallybayes import NaiveBayes, NaiveBayesCV, Numeric, TallybayesWarning
from tallybayes.errors import InputError
from tallybayes.optimality import audit, rows
from tests.support import WEATHER, shared_data

XOR = concept(lambda x: x[0] != x[1], 4)


def drawn(distribution, n_rows=20_000):
    X, y = distribution.draw(n_rows, np.random.default_rng(1))
    return pd.DataFrame(X, columns=list("abcde")[: X.shape[1]]), y


def covers(result, truth):
    low, high = result.excess_error_interval
    return 0 <= low <= result.excess_error <= high <= 1 and low <= truth <= high


@pytest.mark.parametrize(
    ("distribution", "truth", "verdict"),
    [
        (concept(lambda x: x[:3].all(), 5), 0, "optimal"),
        (concept(lambda x: x[:4].all(), 5), 0.05, "not optimal"),
        (XOR, 0.4, "not optimal"),
        (copies(0.9, 0.7), 0, "optimal"),
        (copies(0.8, 0.9), 0.1, "not optimal"),
    ],
)
def test_known_distributions(distribution, truth, verdict):
    X, y, _, interval, of_folds = trial(distribution, 20_000, seed=0)
    result = audit(X, y)
    assert result.excess_error_interval == interval
    assert (result.verdict, result.reason, result.challenger) == (verdict, None, "lookup table")
    assert covers(result, of_folds)
    # On XOR every score is a near tie that noise decides, so fitted models scatter about 0.4.
    assert of_folds == pytest.approx(truth, abs=0.1 if distribution is XOR else 1e-12)
    assert np.ptp(result.excess_error_interval) < 0.04
    assert (result.condition_2.fails == 0) == (not result.worst_combinations) == (truth == 0)
    assert sum(vars(result.condition_2).values()) == pytest.approx(1)


def test_weather_is_undecided():
    table = pd.read_csv(WEATHER)
    result = audit(table.drop(columns="play"), table["play"])
    assert (result.verdict, result.reason) == ("undecided", "too few rows")
    assert (result.condition_2, result.calibration) == (None, "undecided")
    assert result.recommendation == "more rows"
    assert "this does not prove optimality" in result.answers["Does it cost accuracy?"]


def test_dependence_and_poor_calibration_need_not_cost_accuracy():
    result = audit(*drawn(copies(0.9, 0.7)))
    dependent = {(d.first, d.second): d.bits for d in result.dependence if d.significant}
    entropy = -0.9 * np.log2(0.9) - 0.1 * np.log2(0.1)
    assert dependent == pytest.approx(dict.fromkeys(map(tuple, ["ab", "ac", "bc"]), entropy), 0.05)
    # The odds are 9³ where they should be 9, so the model is 99.8% sure and 90% right.
    assert result.calibration == "poor"
    assert result.calibration_error == pytest.approx(0.098, abs=0.01)
    assert [answer[:2] for answer in result.answers.values()] == ["Ye", "No", "No", "Us"]
    assert (result.recommendation, result.plain_agreement) == ("tuned", 1)
    assert "probabilities are off" in " ".join(str(result).split())


def test_independent_columns_get_a_clean_bill():
    X, y = drawn(copies(0.9, 0.7))
    result = audit(X[["a", "d"]], y)
    assert (result.verdict, result.calibration) == ("optimal", "good")
    assert result.recommendation == "plain"
    assert [each.significant for each in result.dependence] == [False]


def test_the_worst_combinations_are_where_the_copies_outvote_a_better_column():
    result = audit(*drawn(copies(0.8, 0.9)))
    # They disagree in 0.8 · 0.1 + 0.2 · 0.9 of rows, and d is right in 0.18 of those 0.26.
    assert result.condition_2.fails == pytest.approx(0.26, abs=0.01)
    assert len(result.worst_combinations) == 2
    for each in result.worst_combinations:
        assert each.predicted == each.values["a"] != each.values["d"] == each.best
        assert each.best_share == pytest.approx(0.18 / 0.26, abs=0.03)
        assert each.excess_error == pytest.approx(0.05, abs=0.01)


def test_xor_names_its_pair():
    result = audit(*drawn(XOR))
    assert [(d.first, d.second) for d in result.dependence if d.significant] == [("a", "b")]
    assert result.suggested_pairs == [("a", "b")]
    assert "add the pair a × b" in result.answers["What next?"]


@pytest.mark.parametrize(("distribution", "gain"), [(XOR, 0.4), (copies(0.8, 0.9), 0.1)])
def test_taking_the_advice_makes_the_model_optimal(distribution, gain):
    X, y = drawn(distribution, 5000)
    result = audit(X, y)
    assert result.suggested_pairs_gain == pytest.approx(gain, abs=0.04)
    paired = audit(X, y, NaiveBayes(pairs=result.suggested_pairs))
    assert paired.verdict == "optimal"
    assert paired.accuracy == pytest.approx(result.accuracy + result.suggested_pairs_gain)


def test_the_gain_of_a_numeric_pair_is_that_of_refitting_with_it():
    X = np.random.default_rng(0).normal(size=(300, 2))
    y = np.where(X.prod(axis=1) > 0, "same", "other")
    y[0] = "alone"  # One fold lacks the first class.
    result, paired = audit(X, y), audit(X, y, NaiveBayes(pairs=[(0, 1)]))
    assert paired.accuracy == pytest.approx(result.accuracy + result.suggested_pairs_gain)


def test_irrelevant_copies_do_not_hide_the_pair_that_matters():
    X, y = drawn(XOR, 3000)
    result = audit(X.assign(**{f"c{i}": X["c"] for i in range(7)}), y)
    assert result.dependence[0].first.startswith("c")
    assert result.suggested_pairs == [("a", "b")]


def test_parity_of_three_costs_accuracy_although_no_pair_is_dependent():
    result = audit(*drawn(concept(lambda x: x.sum() % 2, 3), 3000))
    assert (result.verdict, result.suggested_pairs) == ("not optimal", [])
    assert not any(each.significant for each in result.dependence)


def test_more_than_two_classes():
    random, names = np.random.default_rng(0), np.array(["red", "green", "blue"])
    X = random.integers(3, size=(9000, 2))
    slips = random.choice(3, len(X), p=[0.8, 0.1, 0.1])
    alone, together = (audit(X, names[(y + slips) % 3]) for y in (X[:, 0], X.sum(axis=1)))
    assert alone.verdict == "optimal"
    assert (together.verdict, together.suggested_pairs) == ("not optimal", [(0, 1)])
    assert together.challenger_accuracy == pytest.approx(0.8, abs=0.02)
    for each in together.worst_combinations:
        assert each.best == names[sum(each.values.values()) % 3]


def test_combinations_are_raw_values_and_not_the_models_bins():
    X = np.random.default_rng(0).integers(40, size=(4000, 1))
    result = audit(X, X[:, 0] % 2, NaiveBayes(kinds=Numeric(bins=2, strategy="width")))
    assert (result.verdict, result.n_combinations) == ("not optimal", 40)


def test_a_column_of_weight_zero_still_counts_towards_the_best_possible():
    X, y = drawn(copies(0.8, 0.9), 3000)
    result = audit(X, y, NaiveBayes(column_weights={"d": 0}).fit(X, y))
    assert result.verdict == "not optimal"
    assert covers(result, 0.1)


@pytest.mark.parametrize(("n_rows", "challenger"), [(500, "forest"), (1500, "boosted model")])
def test_numbers_that_never_repeat_can_only_be_found_wanting(n_rows, challenger):
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, 2))
    result = audit(X, X.prod(axis=1) > 0)
    assert (result.verdict, result.challenger) == ("not optimal", challenger)
    assert (result.suggested_pairs, result.condition_2) == ([(0, 1)], None)
    result = audit(X, X.sum(axis=1) + random.normal(size=n_rows) > 0)
    assert (result.verdict, result.reason) == ("undecided", "too few repeated combinations")


def test_the_tolerance_moves_the_verdict():
    X, y = drawn(copies(0.8, 0.9), 3000)
    verdicts = [audit(X, y, tolerance=tolerance).verdict for tolerance in (0.01, 0.1, 0.2)]
    assert verdicts == ["not optimal", "undecided", "optimal"]


def test_tuning_happens_in_each_fold_and_leaves_the_estimator_alone():
    X, y = drawn(XOR, 3000)
    estimator = NaiveBayesCV()
    result = audit(X, y, estimator)
    assert (result.verdict, result.caveats) == ("optimal", [])
    assert not hasattr(estimator, "classes_")

    before = pickle.dumps(estimator.fit(X, y))
    assert "tuned settings were kept" in audit(X, y, estimator).caveats[0]
    assert pickle.dumps(estimator) == before


def test_every_form_of_table_gives_the_same_audit():
    X, y = drawn(XOR, 600)
    X = X.replace({0: "off", 1: "on"}).astype(object)
    X.loc[::5, "c"] = None
    records, expected = X.to_dict("records"), audit(X, y)
    for table in (records, pl.DataFrame(records), pa.Table.from_pylist(records)):
        assert audit(table, list(y)) == expected
    assert audit(X, y, NaiveBayes()) == expected != audit(X, y, random_state=1)
    assert expected.n_combinations == 2 * 2 * 3 * 2


def test_a_weight_is_a_number_of_rows():
    X, y, weights = [[0, 0], [0, 1], [1, 0], [1, 1], [2, 2]], [0, 1, 1, 0, 1], [90, 80, 70, 60, 0]
    repeated = audit(np.repeat(X, weights, axis=0), np.repeat(y, weights))
    assert audit(X, y, sample_weight=weights) == repeated


def test_too_many_rows_are_sampled(monkeypatch):
    monkeypatch.setattr(rows, "MOST_ROWS", 2000)
    result = audit(*drawn(copies(0.8, 0.9)))
    assert 1000 < result.n_rows <= 2000
    assert covers(result, 0.1)
    assert "of the 20,000 rows" in result.caveats[0]


@pytest.mark.parametrize("model", [None, NaiveBayes()])
def test_an_identifier_is_left_out_and_mentioned(model):
    X, y = drawn(copies(0.9, 0.7), 2000)
    with pytest.warns(TallybayesWarning, match="'id'") as notes:
        result = audit(X.assign(id=[f"u{i}" for i in X.index]), y, model)
    assert (len(notes), result.verdict, result.columns) == (1, "optimal", list("abcd"))
    assert "does not read 'id'" in result.caveats[0]


@pytest.mark.parametrize("form", ["texts", "counts"])
def test_text(form):
    random = np.random.default_rng(0)
    bits = random.integers(2, size=(300, 2))
    counts = np.hstack([bits, 1 - bits, random.random((300, 10)) < 0.3])
    texts = [" ".join(f"word{j}" for j in np.flatnonzero(row)) for row in counts]
    result = audit(texts if form == "texts" else sparse.csr_matrix(counts), bits.sum(axis=1) == 1)
    assert (result.verdict, result.dependence) == ("not optimal", [])
    assert result.n_combinations == len(set(texts))


def test_a_class_may_be_absent_from_a_fold():
    result = audit([["u"], ["u"], ["v"], ["v"], ["w"]], list("aaaab"))
    assert (result.verdict, result.accuracy) == ("undecided", 0.8)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": [["u"], ["v"]], "y": [0, 1]}, "2 labelled rows, too few"),
        ({"y": [1] * 6}, "Every row has the label 1"),
        ({"y": [0, 1, 0, 1, 0, None]}, "label"),
        ({"X": [[None]] * 6}, "ignored or empty"),
        ({"tolerance": 5}, "tolerance is 5"),
        ({"tolerance": "1%"}, "tolerance is '1%'"),
        ({"random_state": -1}, "seed is -1"),
        ({"random_state": "a"}, "seed is 'a'"),
        ({"model": "forest"}, "Cannot audit"),
        ({"model": NaiveBayes}, "Cannot audit"),
        ({"sample_weight": [1, 1, 0.5, 1, 1, 1]}, "weight 0.5"),
    ],
)
def test_mistakes_are_named(change, message):
    with pytest.raises(InputError, match=message):
        audit(**{"X": [["u"], ["v"]] * 3, "y": [0, 1] * 3, **change})


def test_adult():
    table = pd.read_csv(shared_data("tables/adult.csv.gz"), nrows=10_000)
    result = audit(table.iloc[:, :-1], table.iloc[:, -1])
    assert (result.verdict, result.calibration) == ("not optimal", "poor")
    # One of these columns numbers the other's values.
    worst = result.dependence[0]
    assert (worst.first, worst.second) == ("education", "education-num")
