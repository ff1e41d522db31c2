"""The estimators as scikit-learn's tools meet them, and accuracy on real tables."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from tallybayes import NaiveBayes, ProductClassifier, Text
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
