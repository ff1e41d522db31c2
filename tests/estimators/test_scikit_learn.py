"""The estimators as scikit-learn's tools meet them, and accuracy on real tables."""

import copy
import datetime as dt

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from tallybayes import NaiveBayes, ProductClassifier, Text, load
from tests.support import shared_data

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.TallybayesWarning")


@parametrize_with_checks(
    [
        NaiveBayes(),
        NaiveBayes(kinds="gaussian"),
        ProductClassifier([("a", NaiveBayes()), ("b", NaiveBayes(m=1))], shared_prior=True),
    ]
)
def test_estimator_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # Without it the array API checks are skipped.
    check(estimator)


def test_in_a_pipeline(D, T):
    model = make_pipeline(CountVectorizer(), NaiveBayes()).fit(*D)
    assert model.predict_proba(["cheap"])[0, 1] == pytest.approx(16 / 19)
    size = make_column_transformer(("passthrough", ["size"]))
    model = make_pipeline(size, NaiveBayes()).fit(*T)
    assert model.predict_proba(T[0])[0, 0] == pytest.approx(18 / 23)


def test_in_a_grid_search():
    X, y = ["dog bites man", "man bites dog"] * 6, ["usual", "news"] * 6
    search = GridSearchCV(NaiveBayes(), {"kinds": [Text(), Text(ngrams=2)]}, cv=3).fit(X, y)
    assert search.best_params_ == {"kinds": Text(ngrams=2)}
    assert search.cv_results_["mean_test_score"].tolist() == [0.5, 1]


def test_plain_defaults_on_the_four_tables():
    accuracies = []
    for name in ("adult", "bank-marketing", "letter", "mushroom"):
        table = pd.read_csv(shared_data(f"tables/{name}.csv.gz"))
        X, y = table.iloc[:, :-1], table.iloc[:, -1]
        for split in range(3):
            order = np.random.default_rng(split).permutation(len(y))
            train, test = np.split(order, [2 * len(y) // 3])
            model = NaiveBayes().fit(X.iloc[train], y.iloc[train])
            accuracies.append(model.score(X.iloc[test], y.iloc[test]))
    assert np.mean(accuracies) >= 0.85


def test_declared_classes_have_columns_before_they_have_rows(tmp_path):
    X, y = np.array([[2, 0], [0, 3], [1, 1]]), np.array(["a", "c", "b"])
    ours, peer = NaiveBayes(), MultinomialNB()
    for rows, classes in ((slice(2), ["c", "b", "a"]), (slice(2, 3), None)):
        ours.partial_fit(csr_array(X[rows]), y[rows], classes)
        with np.errstate(divide="ignore"):
            peer.partial_fit(X[rows], y[rows], classes)
        ours.save(tmp_path / "m.tally")
        for model in (ours, load(tmp_path / "m.tally")):
            assert model.classes_.tolist() == ["a", "b", "c"]
            assert model.class_count_.tolist() == peer.class_count_.tolist()
            for method in ("predict_proba", "predict_log_proba"):
                assert getattr(model, method)(X) == pytest.approx(getattr(peer, method)(X))
            assert model.decide(X, 1 - np.eye(3)).tolist() == peer.predict(X).tolist()
            assert list(model.predict_proba_one(X[:1])) == ["a", "b", "c"]
    assert ours.fit(csr_array(X[:2]), y[:2]).classes_.tolist() == ["a", "c"]


@pytest.mark.parametrize("classes", ["AB", [1, 2], ["A", None]])
def test_bad_classes_leave_the_model_as_it_was(T, classes):
    model = NaiveBayes().fit(*T)
    with pytest.raises(ValueError, match=r"classes is|mix types"):
        model.partial_fit(*T, classes)
    assert model.class_count_.tolist() == [3, 2]


def test_score_takes_the_names_of_columns():
    model = NaiveBayes().fit({"x": list("aabb")}, list("AABB"))
    rows = pd.DataFrame({"x": list("abba"), "y": list("ABAC"), "w": [1, 2, 3, 4]})
    assert model.score(rows, "y") == 2 / 4
    assert model.score(iter([rows[:1], rows[1:]]), "y", "w") == 3 / 10


def test_the_feature_names_of_a_copy_can_be_cleared_as_shap_does(T):
    model = NaiveBayes().fit(pd.DataFrame(T[0]), T[1])
    copied = copy.deepcopy(model.predict_proba)
    copied.__self__.feature_names_in_ = None
    assert copied(np.array([["red", "S"]], object))[0, 0] == pytest.approx(9 / 10)
    assert model.feature_names_in_.tolist() == ["colour", "size"]


@pytest.mark.parametrize(
    ("cell", "same"),
    [
        (np.ma.masked, None),
        (np.array("red"), "red"),
        (np.array(7), 7),
        (np.timedelta64(3, "M"), dt.timedelta(days=3 * 365.2425 / 12)),
    ],
)
def test_learn_one_reads_numpys_odd_cells(T, cell, same):
    one, other = NaiveBayes().fit(*T), NaiveBayes().fit(*T)
    one.predict_proba_one({"colour": "red", "size": "S"})
    one.learn_one({"colour": cell, "size": "S"}, "A")
    other.partial_fit([{"colour": same, "size": "S"}], ["A"])
    assert one._model.tally == other._model.tally


def test_a_cell_that_cannot_be_read_leaves_the_model_as_it_was(T):
    model = NaiveBayes().fit(*T)
    model.predict_proba_one({"colour": "red", "size": "S"})
    with pytest.raises(ValueError, match="digits"):
        model.learn_one({"colour": "red", "size": 10**5000}, "A")
    assert model._model.tally == NaiveBayes().fit(*T)._model.tally
