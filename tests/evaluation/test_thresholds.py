"""Thresholds, coverage and costs, against scikit-learn and against `decide`."""

import tracemalloc

import numpy as np
import pytest
from sklearn import metrics

from tallybayes import NaiveBayes, TallybayesWarning, evaluate
from tallybayes.evaluation.metrics import MetricTotals
from tallybayes.evaluation.thresholds import threshold_table
from tests.training.tables import mixed

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.TallybayesWarning")

TWO, THREE = (0.3, 0.7, 0), (0.55, 0.35, 0.1)


@pytest.fixture(scope="module", params=["ties", "few ties"])
def columns(request):
    return ["colour"] if request.param == "ties" else ["age", "size", "note"]


@pytest.fixture(params=["even", "weighted"])
def weights(request):
    return np.random.default_rng(0).exponential(size=400) if request.param == "weighted" else None


def fitted(columns, shares):
    X, y = mixed(300, 0, shares)
    test, truth = mixed(400, 1, shares)
    return NaiveBayes().fit(X[columns], y), test, np.asarray(truth)


@pytest.mark.parametrize("shares", [TWO, THREE])
def test_each_threshold_does_what_its_row_says(columns, weights, shares):
    model, X, y = fitted(columns, shares)
    label = model.classes_[1]
    result = evaluate(model, X, y, weights, positive=label)
    positive, weighted = y == label, {"sample_weight": weights}
    prevalence = np.average(positive, weights=weights)
    expected = metrics.average_precision_score(positive, model.predict_proba(X)[:, 1], **weighted)
    assert result.average_precision == pytest.approx(expected)
    assert result.baseline.average_precision == pytest.approx(prevalence)
    for row in [*result.thresholds, *result.gains[::20]]:
        flagged = model.decide(X, threshold={label: row.threshold}) == label
        found = np.average(flagged & positive, weights=weights)
        assert row.flagged == pytest.approx(np.average(flagged, weights=weights))
        assert row.precision == pytest.approx(found / row.flagged)
        assert row.recall == pytest.approx(found / prevalence)
        assert row.lift == pytest.approx(row.precision / prevalence)


def test_the_table_by_hand():
    scorecard = MetricTotals(["no", "yes"])
    p = np.array([0.91, 0.62, 0.62, 0.617, 0.13])
    scorecard.add(np.column_stack([1 - p, p]), np.array([1, 1, 0, 0, 0]))
    table = threshold_table(scorecard.curve(1)).to_arrow().to_pydict()
    assert table["threshold"] == [0.9, 0.62, 0.6, 0]
    assert table["flagged"] == [1 / 5, 3 / 5, 4 / 5, 1]
    assert table["precision"] == [1, 2 / 3, 2 / 4, 2 / 5]
    assert table["recall"] == [1 / 2, 1, 1, 1]
    assert table["lift"] == pytest.approx([5 / 2, 5 / 3, 5 / 4, 1])


def test_the_table_has_the_top_tenth():
    model, X, y = fitted(["age", "size", "note"], TWO)
    result = evaluate(model, X, y)
    rarer = model.classes_[0]
    top = np.argsort(-model.predict_proba(X)[:, 0])[:40]
    (row,) = [row for row in result.thresholds if row.flagged == 0.1]
    assert result.positive == rarer
    assert row.recall == pytest.approx((y[top] == rarer).sum() / (y == rarer).sum())


def test_a_long_stream_keeps_exact_thresholds_in_flat_memory(monkeypatch):
    monkeypatch.setattr("tallybayes.evaluation.metrics._EXACT_CELLS", 20_000)
    rng = np.random.default_rng(0)
    p = rng.beta(0.5, 2, 800_000)
    y, scorecard = (rng.random(len(p)) < p).astype(int), MetricTotals([0, 1])
    probabilities = np.column_stack([1 - p, p])
    tracemalloc.start()
    for start in range(0, len(p), 5000):
        scorecard.add(probabilities[start : start + 5000], y[start : start + 5000])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < probabilities.nbytes / 2
    curve = scorecard.curve(1)
    # Rows within 1/256 in log odds are tied.
    expected = metrics.average_precision_score(y, p)
    assert curve.average_precision() == pytest.approx(expected, abs=1e-3)
    for row in threshold_table(curve):
        assert row.flagged == pytest.approx((p >= row.threshold).mean())
        assert row.precision == pytest.approx(y[p >= row.threshold].mean())


def test_each_least_probability_does_what_its_row_says(columns, weights):
    model, X, y = fitted(columns, THREE)
    result = evaluate(model, X, y, weights)
    assert (result.positive, result.average_precision, result.thresholds) == (None, None, None)
    assert result.coverage[0].answered == 1
    assert "min probability" in str(result)
    for row in result.coverage:
        answers = model.decide(X, min_probability=row.min_probability)
        answered = np.average(np.not_equal(answers, None), weights=weights)
        assert row.answered == pytest.approx(answered)
        assert row.accuracy == pytest.approx(np.average(answers == y, weights=weights) / answered)


def test_cost_is_that_of_deciding_beside_the_best_constant(columns, weights):
    model, X, y = fitted(columns, THREE)
    costs = np.array([[0, 1, 2], [3, -1, 1], [20, 9, 0]])
    result = evaluate(model, X, y, weights, costs=costs)
    true, decided = (np.searchsorted(model.classes_, c) for c in (y, model.decide(X, costs)))
    constants = np.average(costs[true], axis=0, weights=weights)
    assert result.cost == pytest.approx(np.average(costs[true, decided], weights=weights))
    assert result.baseline.cost == pytest.approx(constants.min())
    assert result.constant_answer == model.classes_[constants.argmin()]


def test_a_class_that_the_model_lacks_costs_one_and_is_never_found():
    model = NaiveBayes().fit([["u"], ["v"]], ["b", "c"])
    result = evaluate(model, [["u"], ["u"], ["v"], ["v"]], list("abcb"), costs={"b": {"c": 1.5}})
    assert result.cost == (1 + 0 + 0 + 1.5) / 4
    assert (result.constant_answer, result.baseline.cost) == ("b", 2 / 4)
    assert result.recall == {"a": 0, "b": 1 / 2, "c": 1}


def test_a_positive_class_with_no_rows_has_no_thresholds():
    model = NaiveBayes().fit([["u"], ["v"]], [0, 1])
    with pytest.warns(TallybayesWarning, match="No row is of the class 1"):
        result = evaluate(model, [["u"]] * 3, [0] * 3, positive=1)
    assert (result.average_precision, result.thresholds) == (None, None)
    with pytest.raises(ValueError, match="no class 2"):
        evaluate(model, [["u"]], [0], positive=2)


def test_results_show_in_a_notebook_and_as_arrow():
    labels = ["<b>", "<b>", "<b>", "$x$", "$x$"]
    model = NaiveBayes().fit([["u"], ["v"]], ["<b>", "$x$"])
    result = evaluate(model, [["u"], ["u"], ["v"], ["v"], ["v"]], labels, costs={})
    assert "<b>" not in result._repr_html_()
    assert result._repr_html_().count("<table") == 5
    assert "<table" in result.thresholds._repr_html_()
    assert result.to_arrow().to_pylist() == [
        {"class": "$x$", "rows": 2, "precision": 2 / 3, "recall": 1, "f1": 4 / 5},
        {"class": "<b>", "rows": 3, "precision": 1, "recall": 2 / 3, "f1": 4 / 5},
    ]
    assert result.coverage.to_arrow().column_names == ["min_probability", "answered", "accuracy"]
