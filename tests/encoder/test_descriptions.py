"""Classes that are described in words."""

import pickle

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

from tallybayes import NaiveBayes, NaiveBayesCV, TallybayesWarning, merge
from tallybayes.io.descriptions import read_descriptions, typed_like
from tallybayes.notes import Notes
from tests.encoder.toy import tickets


def test_a_description_is_one_more_row():
    # Each class then has two rows and four words, of five. "lunch" is (1 + 1)/9 against (0 + 1)/9.
    described = {"ham": "team lunch", "spam": "cheap pills"}
    model = NaiveBayes().fit(["cheap offer", "team offer"], ["spam", "ham"], descriptions=described)
    assert model.predict_proba_one("lunch")["ham"] == approx(2 / 3)


def test_shards_that_share_descriptions_count_them_once():
    (texts, y), described = tickets(12), {"b": "bak bal", "new": "help"}
    a = NaiveBayes().fit(texts[:5], y[:5], descriptions=described)
    b = pickle.loads(pickle.dumps(NaiveBayes().fit(texts[5:], y[5:], descriptions=described)))
    whole = NaiveBayes().fit(texts, y, descriptions=described).predict_proba(texts)
    assert merge(a, b).predict_proba(texts) == approx(whole)
    assert a.partial_fit(texts[5:], y[5:]).predict_proba(texts) == approx(whole)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_class_with_no_rows_is_predicted_until_rows_take_over(toy):
    model = NaiveBayesCV(encoder=toy)
    model.fit(*tickets(100, topics="bd"), descriptions={"t": "tuk tul tum"})
    new, truth = tickets(90, 1)
    right = model.predict(new) == np.array(truth)
    assert right[2::3].mean() > 0.7
    assert np.delete(right, np.s_[2::3]).mean() > 0.95
    model.partial_fit(*tickets(50, 2, topics="t"))
    assert model._model.scorer.bias[2] == approx(0, abs=1e-3)


@pytest.mark.parametrize(
    ("described", "problem"),
    [
        (["spam"], "Give {label: text}"),
        ({"spam": " "}, "The description of 'spam'"),
        ({None: "pills"}, "a label and some words"),
        ({7: "pills"}, "7"),
    ],
)
def test_bad_descriptions(D, described, problem):
    with pytest.raises(ValueError, match=problem):
        NaiveBayes().fit(*D, descriptions=described)


def test_descriptions_need_text_and_a_misspelt_label_is_pointed_out(T, D):
    with pytest.raises(ValueError, match="no text column"):
        NaiveBayes().fit(*T, descriptions={"A": "red things"})
    with pytest.warns(TallybayesWarning, match="'Spam' makes a new class"):
        NaiveBayes().fit(*D, descriptions={"Spam": "pills"})


@pytest.mark.parametrize(
    "content",
    [
        "label,text\n1,Card lost\n2,\n",
        "Text;Label\r\nCard lost;1\r\n",
        "owner,description,team\nAnn,Card lost,1\n",
        "queue,meaning\n1,Card lost\n",
    ],
)
def test_a_file_of_descriptions(content, tmp_path):
    (path := tmp_path / "d.csv").write_text(content)
    assert typed_like(read_descriptions(str(path), "team", Notes()), [2, 3]) == {1: "Card lost"}


@pytest.mark.parametrize(
    ("content", "problem"),
    [("label\na\n", "has 1 column"), ("label,text\na,one\na,two\n", "'a' for a second time")],
)
def test_a_bad_file_of_descriptions(content, problem, tmp_path):
    (path := tmp_path / "d.csv").write_text(content)
    with pytest.raises(ValueError, match=problem):
        read_descriptions(str(path), "team", Notes())
