"""`evaluate`, against scikit-learn's metrics and against chance."""

import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from tallybayes import NaiveBayes, NaiveBayesCV, TallybayesWarning, evaluate
from tallybayes.data.folds import Folds
from tallybayes.evaluation.metrics import MetricTotals, calibration_error
from tests.support import WEATHER
from tests.training.tables import mixed, noise

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.TallybayesWarning")


def check(result, probabilities, y, weights=None, auc=None):
    classes, weighted = np.unique(y), {"sample_weight": weights}
    predicted = classes[probabilities.argmax(axis=1)]
    areas = [
        metrics.roc_auc_score(y == c, p, **weighted)
        for c, p in zip(classes, probabilities.T, strict=True)
    ]
    assert result.classes == classes.tolist()
    assert result.accuracy == pytest.approx(metrics.accuracy_score(y, predicted, **weighted))
    assert result.balanced_accuracy == pytest.approx(
        metrics.balanced_accuracy_score(y, predicted, **weighted)
    )
    assert result.log_loss == pytest.approx(metrics.log_loss(y, probabilities, **weighted))
    assert result.auc == pytest.approx(auc or np.mean(areas))
    assert np.allclose(result.confusion_matrix, metrics.confusion_matrix(y, predicted, **weighted))
    expected = metrics.precision_recall_fscore_support(y, predicted, zero_division=0, **weighted)
    for ours, theirs in zip((result.precision, result.recall, result.f1), expected, strict=False):
        assert ours == pytest.approx(dict(zip(classes, theirs, strict=True)))


@pytest.mark.parametrize("shares", [(0.55, 0.35, 0.1), (0.3, 0.7, 0)])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("columns", [["colour"], ["age", "size", "note"]], ids=["ties", "few"])
def test_a_fitted_model_and_its_baseline(shares, weighted, columns):
    (X, y), (test, truth) = mixed(300, 0, shares), mixed(400, 1, shares)
    weights = np.random.default_rng(0).exponential(size=400) if weighted else None
    model = NaiveBayes().fit(X[columns], y)
    result = evaluate(model, test, truth, weights)
    check(result, model.predict_proba(test), truth, weights)
    check(result.baseline, DummyClassifier().fit(X, y).predict_proba(test), truth, weights)
    assert (result.folds, result.held_out) == (None, None)


def test_calibration_error_by_hand():
    # Three rows at 0.65 with two right, and one at 0.95 that is wrong.
    error = calibration_error(np.array([0.6, 0.65, 0.699999, 0.95]), np.array([1, 1, 0, 0]))
    assert error == pytest.approx(3 / 4 * (2 / 3 - 0.65) + 1 / 4 * 0.95, abs=1e-5)


def test_the_auc_of_a_long_stream_is_rounded_only_slightly(monkeypatch):
    monkeypatch.setattr("tallybayes.evaluation.metrics._EXACT_CELLS", 1000)
    rng = np.random.default_rng(0)
    p = rng.beta(0.3, 0.3, 20_000)
    y, scorecard = (rng.random(len(p)) < p).astype(int), MetricTotals([0, 1])
    for rows in np.split(np.arange(len(p)), 20):
        scorecard.add(np.column_stack([1 - p, p])[rows], y[rows])
    assert scorecard.curve(1).auc() == pytest.approx(metrics.roc_auc_score(y, p), abs=1e-4)


def test_a_long_stream_holds_few_rows_to_rank(monkeypatch):
    monkeypatch.setattr("tallybayes.evaluation.metrics._EXACT_CELLS", 600_000)
    rng, totals, held = np.random.default_rng(0), MetricTotals([0, 1]), []
    tracemalloc.start()
    for _ in range(12):
        p = rng.random(50_000)
        totals.add(np.column_stack([1 - p, p]), (p > 0.5).astype(int))
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    # A row has a weight of 8 bytes, and 9 more in each of three rankings.
    assert held[5] < 300_000 * 40
    assert max(held[6:]) < held[5] / 2


@pytest.mark.parametrize("estimator", [NaiveBayes, NaiveBayesCV])
def test_cross_validation_equals_refitting_without_each_fold(estimator):
    X, y = mixed(240)
    folds = Folds(3, seed=7).deal_codes(*np.unique(y, return_inverse=True))
    probabilities = np.empty((len(y), 3))
    for out in folds == np.arange(3)[:, None]:
        probabilities[out] = estimator().fit(X[~out], y[~out]).predict_proba(X[out])
    model = estimator()
    result = evaluate(model, X, y, folds=3, random_state=7)
    tests = folds == np.arange(3)[:, None]
    areas = [metrics.roc_auc_score(y[t], probabilities[t], multi_class="ovr") for t in tests]
    check(result, probabilities, y, auc=np.average(areas, weights=tests.sum(axis=1)))
    assert [each.auc for each in result.fold_scores] == pytest.approx(areas)
    losses = [metrics.log_loss(y[t], probabilities[t]) for t in tests]
    assert result.fold_scores.to_arrow()["log_loss"].to_pylist() == pytest.approx(losses)
    assert (result.folds, result.held_out, result.baseline.auc) == (3, True, 0.5)
    assert not hasattr(model, "classes_")


def test_a_one_shot_stream_is_cross_validated_like_a_frame():
    X, y = mixed(200)
    stream = pa.Table.from_pandas(X.assign(y=y)).to_reader(33)
    streamed, whole = evaluate(NaiveBayes(), stream, "y"), evaluate(NaiveBayes(), X, y)
    assert streamed.confusion_matrix == whole.confusion_matrix
    assert streamed.log_loss == pytest.approx(whole.log_loss)


def test_folds_share_out_every_class_of_a_sorted_file():
    y = np.repeat(["a", "b", "c"], [52, 31, 5])
    folds = Folds(5).deal_codes(*np.unique(y, return_inverse=True))
    assert all(np.ptp(np.bincount(folds[y == c], minlength=5)) <= 1 for c in "abc")


def test_pure_noise_scores_at_chance():
    X, y = noise(400, 60, 2, seed=0)
    result = evaluate(NaiveBayesCV(), X, y, folds=3)
    # Three standard errors of 400 coin tosses.
    assert result.accuracy == pytest.approx(0.5, abs=0.075)
    assert result.auc == pytest.approx(0.5, abs=0.09)
    assert result.log_loss == pytest.approx(np.log(2), abs=0.05)


def test_the_training_rows_are_not_passed_off_as_held_out():
    X, y = mixed(200)
    model = NaiveBayesCV().fit(X, y)
    with pytest.warns(TallybayesWarning, match="learnt from"):
        result = evaluate(model, X[::-1], y[::-1])
    assert result.held_out is False
    assert "not held out" in str(result)
    assert evaluate(model, *mixed(200, seed=1)).held_out is None


def test_a_class_that_the_model_lacks_counts_as_wrong():
    model = NaiveBayes().fit([["u"], ["v"]], ["b", "c"])
    with pytest.warns(TallybayesWarning, match="no class 'a'"):
        result = evaluate(model, [["u"], ["u"], ["v"]], ["a", "b", "c"])
    assert result.classes == ["a", "b", "c"]
    assert result.confusion_matrix == [[0, 1, 0], [0, 1, 0], [0, 0, 1]]
    assert result.log_loss == pytest.approx(-np.log(1e-15 * 2 / 3 * 2 / 3) / 3)


def test_the_folds_give_one_note_for_each_column():
    X, y = mixed(303)
    X = X.assign(id1=[f"a{i}" for i in range(303)], id2=[f"b{i}" for i in range(303)])
    with pytest.warns(TallybayesWarning) as notes:
        evaluate(NaiveBayes(), X, y)
    assert [str(n.message)[:12] for n in notes] == ["Column 'id1'", "Column 'id2'"]


def test_test_rows_of_one_class_have_no_auc():
    result = evaluate(NaiveBayes().fit([["u"], ["v"]], [0, 1]), [["u"]] * 3, [0] * 3)
    assert (result.accuracy, result.balanced_accuracy, result.auc) == (1, 1, None)
    assert "n/a" in str(result)


@pytest.mark.parametrize(
    ("model", "rows", "options", "message"),
    [
        (NaiveBayes, 4, {}, "Cannot evaluate"),
        (DummyClassifier(), 4, {}, "Cannot evaluate"),
        (NaiveBayes(), 4, {"folds": 1}, "folds"),
        (NaiveBayes(), 1, {}, "too few rows"),
    ],
)
def test_mistakes_are_named(model, rows, options, message):
    with pytest.raises(ValueError, match=message):
        evaluate(model, [["u"]] * rows, ["a"] * rows, **options)


@pytest.mark.parametrize("seed", range(3))
def test_as_many_folds_as_rows_is_leave_one_out(seed):
    X = pd.read_csv(WEATHER)
    y = X.pop("play")
    expected = cross_val_predict(NaiveBayes(), X, y, cv=LeaveOneOut(), method="predict_proba")
    result = evaluate(NaiveBayes(), X, y, folds=14, random_state=seed)
    assert result.log_loss == pytest.approx(-np.log(expected[range(14), 1 * (y == "yes")]).mean())
    with pytest.raises(ValueError, match="too few rows to cross-validate in 15 folds"):
        evaluate(NaiveBayes(), X, y, folds=15)


def test_dense_word_counts_are_cross_validated_as_they_are_fitted():
    y = np.arange(60) % 2
    X = np.random.default_rng(0).poisson(3 + y[:, None] * np.array([2, -2, 0]))
    expected = evaluate(NaiveBayes(), sparse.csr_matrix(X), y).log_loss
    assert evaluate(NaiveBayes(kinds="text"), X, y).log_loss == pytest.approx(expected)
