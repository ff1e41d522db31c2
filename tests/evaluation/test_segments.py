"""Segments and decisions, against `decide` and scikit-learn's metrics."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn import metrics

from tallybayes import NaiveBayes, evaluate
from tests.training.tables import mixed

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.TallybayesWarning")

FEATURES = ["age", "size", "colour"]


def fitted(shares=(0.3, 0.7, 0)):
    (X, y), (test, truth) = mixed(300, 0, shares), mixed(600, 1, shares)
    test = test.assign(branch=np.array([10, 9, None], object)[np.arange(600) % 3])
    return NaiveBayes().fit(X[FEATURES], y), test, np.asarray(truth)


@pytest.mark.parametrize("by", ["branch", "colour"], ids=["not a feature", "a feature"])
def test_each_segment_is_scored_as_its_rows_alone_would_be(by):
    model, X, y = fitted()
    rare, weights = model.classes_[0], np.random.default_rng(0).exponential(size=600)
    result = evaluate(model, X, y, weights, by=by, threshold={rare: 0.2})
    p, flagged = model.predict_proba(X)[:, 0], model.decide(X, threshold={rare: 0.2}) == rare
    segments = result.segments.to_arrow().to_pylist()
    assert sum(row["rows"] for row in segments) == pytest.approx(weights.sum())
    for row in segments:
        inside = (X[by].isna() if row["segment"] is None else X[by] == row["segment"]).to_numpy()
        positive, w = y[inside] == rare, weights[inside]
        (_, false_flags), (missed, _) = metrics.confusion_matrix(
            positive, flagged[inside], sample_weight=w, normalize="true"
        )
        expected = {
            "observed": np.average(positive, weights=w),
            "expected": np.average(p[inside], weights=w),
            "auc": metrics.roc_auc_score(positive, p[inside], sample_weight=w),
            "flagged": np.average(flagged[inside], weights=w),
            "false_positive_rate": false_flags,
            "false_negative_rate": missed,
        }
        assert {name: row[name] for name in expected} == pytest.approx(expected)


def test_many_classes_have_accuracy_and_confidence():
    model, X, y = fitted((0.5, 0.3, 0.2))
    result = evaluate(model, X, y, by=X["branch"].tolist())
    right, top = model.predict(X) == y, model.predict_proba(X).max(axis=1)
    assert result.segments.to_arrow().to_pydict() == {
        "segment": [9, 10, None],
        "rows": [200] * 3,
        "accuracy": pytest.approx([right[i::3].mean() for i in (1, 0, 2)]),
        "confidence": pytest.approx([top[i::3].mean() for i in (1, 0, 2)]),
    }
    assert "(missing)" in str(result)


@pytest.mark.parametrize("kind", ["ignore", "categorical"])
def test_cross_validation_is_the_same_with_segments_and_from_a_stream(kind):
    _, X, y = fitted()
    X, model = X[[*FEATURES, "branch"]], NaiveBayes(kinds={"branch": kind})
    result = evaluate(model, pa.Table.from_pandas(X).to_reader(77), y, by="branch")
    assert result.log_loss == pytest.approx(evaluate(model, X, y).log_loss)
    observed = [(y[i::3] == result.positive).mean() for i in (1, 0, 2)]
    assert [each.observed for each in result.segments] == pytest.approx(observed)


def test_a_segment_of_one_class_has_no_auc_and_too_many_are_refused():
    model = NaiveBayes().fit([["u"], ["v"]], ["a", "b"])
    (only,) = evaluate(model, [["u"], ["v"]], ["a", "a"], by=["x", "x"], positive="b").segments
    assert (only.auc, only.false_positive_rate, only.false_negative_rate) == (None, 0.5, None)
    with pytest.raises(ValueError, match="over 1,000 different values in the by argument"):
        evaluate(model, [["u"]] * 1001, ["a"] * 1001, by=np.arange(1001))


@pytest.mark.parametrize("rule", ["threshold", "costs"])
def test_the_confusion_matrix_follows_the_decision(rule):
    model, X, y = fitted()
    rare, common = model.classes_
    given = {rule: {"threshold": {rare: 0.1}, "costs": {rare: {common: 9}}}[rule]}
    result, decided = evaluate(model, X, y, **given), model.decide(X, **given).astype(y.dtype)
    assert (decided != model.predict(X)).any()
    assert result.confusion_matrix == metrics.confusion_matrix(y, decided).tolist()
    assert result.recall[rare] == pytest.approx(metrics.recall_score(y, decided, pos_label=rare))
    assert result.accuracy == pytest.approx((decided == y).mean())
    assert (result.decided_by, result.calibration) == (rule, evaluate(model, X, y).calibration)


def test_a_row_that_reaches_no_threshold_counts_as_wrong():
    model = NaiveBayes(m=0).fit([["u"], ["v"], ["w"], ["w"]], list("abab"))
    result = evaluate(model, [["u"], ["v"], ["w"]], list("aba"), threshold={"a": 0.9, "b": 0.9})
    assert (result.confusion_matrix, result.accuracy) == ([[1, 0], [0, 1]], 2 / 3)
    assert (result.recall["a"], result.precision["a"]) == (0.5, 1)


def test_unlike_folds_are_not_ranked_against_each_other():
    random = np.random.default_rng(0)
    site = np.arange(5000) % 5
    y = random.random(5000) < 0.05 + 0.2 * site
    X = pd.DataFrame({"x": random.normal(0.43 * y), "site": site})  # Φ(0.43 / √2) is 0.62.
    result = evaluate(NaiveBayes(kinds={"x": "gaussian"}), X, y, groups="site")
    assert result.auc == pytest.approx(0.62, abs=0.03)


def test_the_auc_leaves_out_classes_that_could_not_be_learnt():
    y = [*np.repeat(list("abcde"), 40), *"vwxyz"]
    result = evaluate(NaiveBayes(), [[label] for label in y], y)
    assert result.auc > 0.99
    assert result.unlearnt == list("vwxyz")
    assert "The AUC leaves out 'v', 'w'" in str(result)


@pytest.mark.parametrize("classes", ["ab", "abc"])
@pytest.mark.parametrize("weight", [1, 100.5])
def test_only_a_segment_that_is_off_by_more_than_chance_is_marked(classes, weight):
    model = NaiveBayes(m=0).fit({"x": ["u"] * 10}, [*"aaaaaaabb", classes[-1]])
    # It expects 70% to be a. 6 of 10 is within chance of that, and 100 of 200 is not.
    y = [*"a" * 140, *"b" * 60, *"a" * 6, *"b" * 4, *"ab" * 100]
    X = pd.DataFrame({"x": "u", "area": np.repeat(["east", "north", "west"], [200, 10, 200])})
    result = evaluate(model, X, y, np.full(410, weight), by="area")
    assert [each.off for each in result.segments] == [False, False, True]
    assert str(result.segments).splitlines()[3].endswith("off")
    assert "Off by more than chance, and by enough to matter: 'west'." in str(result)
    assert "off" not in result.segments.to_arrow().column_names
    assert "No segment is off" in str(evaluate(model, X[:210], y[:210], by="area"))
