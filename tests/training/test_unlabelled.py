"""Unlabelled texts add words that the labelled ones lack."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from tallybayes import NaiveBayes, NaiveBayesCV, TallybayesWarning, evaluate, load, suspects
from tallybayes.kinds.text_em import _balanced
from tests.support import run

LETTERS = np.array(list("abcdefghijklmnopqrstuvwxyz"))
WORDS = np.array(["".join(w) for w in np.random.default_rng(0).choice(LETTERS, (1200, 7))])


def topics(n, seed):
    """Each of three topics has 400 words of its own, so a few rows meet few of them."""
    rng, y = np.random.default_rng(seed), np.arange(n) % 3
    texts = [" ".join(WORDS[400 * topic + rng.integers(400, size=6)]) for topic in y]
    return pd.DataFrame({"text": texts, "size": rng.normal(size=n)}), y


@pytest.mark.parametrize("estimator", [NaiveBayes, NaiveBayesCV])
def test_few_labels_reach_the_words_that_they_lack(estimator):
    (X, y), rest, test = topics(24, 0), topics(600, 1)[0][["text"]], topics(300, 2)
    assert estimator().fit(X, y).score(*test) < 0.8
    model = estimator().fit(X, y, unlabelled=rest)
    assert model.score(*test) > 0.9
    assert model.class_count_.tolist() == [8, 8, 8]
    assert "600 unlabelled rows" in model.kind_reasons_["text"]


def test_the_chosen_settings_give_the_same_model_from_a_stream():
    (X, y), (rest, _), (test, _) = topics(24, 0), topics(300, 1), topics(30, 2)
    tuned = NaiveBayesCV().fit(X, y, unlabelled=rest)
    stream = (rest[start : start + 70] for start in range(280, -1, -70))
    again = NaiveBayes(**tuned.best_params_).fit(X, y, unlabelled=stream)
    assert again._model.tally == tuned._model.tally
    np.testing.assert_allclose(again.predict_proba(test), tuned.predict_proba(test))


def test_labelled_rows_can_still_be_learnt_and_unlearnt():
    (X, y), (rest, _), more = topics(9, 0), topics(90, 1), topics(6, 2)
    model, before = (NaiveBayes().fit(X, y, unlabelled=rest) for _ in range(2))
    assert model.partial_fit(*more).unlearn(*more)._model.tally == before._model.tally


def test_a_model_with_guesses_knows_its_labelled_rows():
    (X, y), (rest, _) = topics(60, 0), topics(300, 1)
    model = NaiveBayesCV().fit(X, y, unlabelled=rest)
    assert suspects(model, X, y).n_rows == len(y)
    with pytest.warns(TallybayesWarning, match="scores are optimistic"):
        evaluate(model, X, y)
    with pytest.raises(ValueError, match=r"class 0 would have no rows.* unlabelled rows"):
        model.unlearn(X[y == 0], y[y == 0])
    assert model.retune(X, y).score(*topics(300, 2)) > 0.9


def test_guesses_that_do_harm_are_not_used():
    # One word gives the class. The unlabelled rows have all three, so their topics take over.
    (X, _), (rest, _) = topics(90, 0), topics(2000, 1)
    y = np.arange(90) // 3 % 3
    texts = (X.text + np.array([" red", " green", " blue"])[y]).tolist()
    others = (rest.text + " red green blue").tolist()
    with pytest.warns(TallybayesWarning, match="unlabelled rows were not used"):
        model = NaiveBayesCV().fit(texts, y, unlabelled=others)
    assert model._model.tally == NaiveBayesCV().fit(texts, y)._model.tally


def test_a_sparse_matrix():
    rows = [[2, 0, 0, 0], [0, 2, 0, 0], [1, 0, 1, 0], [1, 0, 1, 0], [0, 1, 0, 1], [0, 1, 0, 1]]
    X = scipy.sparse.csr_array(rows)
    model = NaiveBayes().fit(X[:2], ["a", "b"], unlabelled=X[2:])
    assert model.predict(scipy.sparse.csr_array(np.eye(4)[2:])).tolist() == ["a", "b"]


def test_balancing_gives_each_class_its_share():
    posteriors = np.random.default_rng(0).dirichlet([9, 1, 1], 200)
    balanced = _balanced(posteriors, np.array([0.2, 0.3, 0.5]))
    assert balanced.sum(axis=1) == pytest.approx(1)
    assert balanced.mean(axis=0) == pytest.approx([0.2, 0.3, 0.5], abs=0.005)


def test_rows_without_text_change_nothing():
    texts, y = ["cheap pills", "team lunch"], ["spam", "ham"]
    plain = NaiveBayes().fit(texts, y)._model.tally
    assert NaiveBayes().fit(texts, y, unlabelled=["", None])._model.tally == plain
    with pytest.warns(TallybayesWarning, match="no unlabelled rows"):
        assert NaiveBayes().fit(texts, y, unlabelled=[])._model.tally == plain


def test_a_model_without_text_refuses_them():
    with pytest.raises(ValueError, match="only add to text columns"):
        NaiveBayes().fit({"x": [1.0, 2.0]}, ["a", "b"], unlabelled={"x": [1.5]})


def test_the_command_line_makes_the_same_model(tmp_path):
    (X, y), (rest, _) = topics(24, 0), topics(200, 1)
    X.assign(label=y).to_csv(tmp_path / "few.csv", index=False)
    rest[["text"]].to_csv(tmp_path / "rest.csv", index=False)
    arguments = "few.csv", "-t", "label", "--unlabelled", "rest.csv", "-o", "m"
    assert "200 unlabelled rows" in run("train", *arguments, cwd=tmp_path).stderr
    expected = NaiveBayesCV().fit(X, y, unlabelled=rest).predict_proba(X)
    np.testing.assert_allclose(load(tmp_path / "m").predict_proba(X), expected, atol=1e-9)
