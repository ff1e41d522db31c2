"""Familiarity, and setting unfamiliar rows aside."""

import pickle

import numpy as np
import pandas as pd
import pytest
from pytest import approx  # noqa: PT013

from tallybayes import NaiveBayes, NaiveBayesCV, TallybayesWarning
from tallybayes.cli import app
from tallybayes.data.batches import Batch
from tallybayes.data.columns import ObjectColumn
from tallybayes.kinds.base import Key

# One word gives the class away, and the rest are on another subject.
STRANGE = "a1 out of office until monday please write to my colleague"


def texts(n, seed):
    """Each class has words of its own, and shares others, with a long tail of rare ones."""
    random = np.random.default_rng(seed)
    labels = random.choice(list("abc"), n, p=[0.7, 0.2, 0.1])
    made = [
        " ".join(f"{random.choice([label, 'w'])}{rank}" for rank in random.zipf(1.4, 10))
        for label in labels
    ]
    return made, labels


@pytest.fixture(scope="module")
def model():
    return NaiveBayesCV().fit(*texts(1000, 0))


def test_new_rows_of_the_same_kind_are_spread_evenly(model):
    found = model.familiarity(texts(2000, 1)[0])
    # Three standard errors, of 1,000 held-out rows and 2,000 new ones.
    assert np.mean(found < 0.05) == approx(0.05, abs=0.025)
    assert np.mean(found < 0.5) == approx(0.5, abs=0.06)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("suffixes", [["", "", ""], ["", " w1", " w2"]], ids=["equal", "near"])
def test_copied_rows_do_not_make_new_ones_unfamiliar(suffixes):
    X, y = texts(900, 0)
    X = [f"{text} id{i} ref{i} no{i}" for i, text in enumerate(X, 100)]
    X, y, new = X[:400], y[:400], X[400:]
    model = NaiveBayesCV().fit([text + end for text in X for end in suffixes], y.repeat(3))
    new = [text + end for text in new for end in suffixes]
    assert np.mean(model.familiarity(new) < 0.05) < 0.1


def test_names_are_ranked_by_their_spelling():
    random = np.random.default_rng(0)
    syllables = [a + b for a in "bdklmnrst" for b in "aeiou"]
    names = ["".join(random.choice(syllables, 4)) + ("ov", "ez")[i % 2] for i in range(1500)]
    model = NaiveBayesCV().fit(names[:500], [0, 1] * 250)
    assert np.mean(model.familiarity(names[500:]) < 0.1) == approx(0.1, abs=0.05)
    assert model.familiarity(["xq7w"]) == 0


def test_a_long_text_is_measured_alike_in_any_batch(model):
    long = " ".join(f"w{i}" for i in range(200))
    assert model.familiarity([" ".join(long.split()[::-1]), long])[1] == model.familiarity([long])


def test_a_row_left_out_is_measured_as_by_a_model_that_never_learnt_it():
    X, y = ["a b b", "a c", "b c d", "d d a", "c"], list("xxyyx")
    terms = NaiveBayes().fit(X, y)._model.scorer.terms(Key.of("text"))
    first = Batch({"text": ObjectColumn(X[:1])}, range(1))
    # Without the row there are 9 words, of 4 kinds. Class y suits it: a and b are 1 each of 6.
    floor, pooled = 0.05 / 4, np.array([2 / 9, 1 / 9, 1 / 9])
    best = np.log((pooled + floor + 1 / 6) / floor).mean()
    assert terms.typicality(first, np.zeros(1, np.int32))[0] == approx(best)


def test_min_probability_holds_back_the_unfamiliar_unless_told_otherwise(model):
    X = [STRANGE, "a1 a2 w1 a1"]
    assert model.predict_proba(X)[0, 0] > 0.8
    assert model.decide(X).tolist() == ["a", "a"]
    assert model.decide(iter(X), min_probability=0.8).tolist() == [None, "a"]
    assert model.decide(X, min_probability=0.8, min_familiarity=0).tolist() == ["a", "a"]
    assert model.predict_table(X, min_familiarity=0.05)["prediction"].to_pylist() == [None, "a"]
    assert pickle.loads(pickle.dumps(model)).familiarity(X).tolist() == [0, model.familiarity(X)[1]]


def test_blank_rows_are_as_familiar_as_they_were_common(model):
    assert model.familiarity([None, ""]).tolist() == [0, 0]
    X, y = texts(200, 0)
    blanks = {"text": [*X[:150], *[None] * 50], "size": np.arange(200) % 67 + 100 * (y == "a")}
    found = NaiveBayesCV().fit(blanks, y).familiarity({"text": [None, STRANGE], "size": [1, 1]})
    assert found[0] == approx(0.25, abs=0.05)
    assert found[1] < 0.01


def test_a_model_that_cannot_measure_it_says_so_only_if_asked(D):
    plain = NaiveBayes().fit(*D)
    assert plain.decide(["cheap zebra"], min_probability=0.8).tolist() == ["spam"]
    for call in (plain.familiarity, lambda X: plain.decide(X, min_familiarity=0.1)):
        with pytest.raises(ValueError, match="cannot measure familiarity"):
            call(["cheap"])
    X, y = texts(100, 0)
    assert NaiveBayes().fit(X, y).retune(X, y).familiarity([STRANGE]) < 0.05


def test_predict_notes_far_too_many_unfamiliar_rows(model, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    model.save("m.tally")
    usual = texts(100, 1)[0]
    pd.DataFrame({"text": usual}).to_csv("usual.csv", index=False)
    pd.DataFrame({"text": usual[:50] + [STRANGE] * 50}).to_csv("odd.csv", index=False)
    assert app.run(["predict", "m.tally", "usual.csv"]) == 0
    assert "unfamiliar" not in capfd.readouterr().err
    assert app.run(["predict", "m.tally", "odd.csv", "--min-familiarity", "0.001"]) == 0
    printed = capfd.readouterr()
    assert "of these rows are unfamiliar" in printed.err
    assert [line[0] for line in printed.out.splitlines()[51:]] == [","] * 50
    with pytest.warns(TallybayesWarning, match="About 100% of these rows are unfamiliar"):
        model.predict_table([STRANGE] * 10)
