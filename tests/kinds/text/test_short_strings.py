"""Strings that seldom repeat are text if their parts tell the class, and otherwise are not."""

import uuid
import warnings

import numpy as np
import pandas as pd
import pytest

from tallybayes import NaiveBayes, NaiveBayesCV, TallybayesWarning

pytestmark = pytest.mark.filterwarnings("error")

SHOPS = {"GROCO": "food", "BAKEHOUSE": "food", "RAILCO": "travel", "CABS": "travel", "GYM": "sport"}


def bank_lines(n, seed, names=tuple(SHOPS)):
    rng = np.random.default_rng(seed)
    shops = rng.integers(len(SHOPS), size=n)
    lines = [f"PAY/{rng.integers(10**7, 10**8)}/{names[shop]}/card" for shop in shops]
    return pd.DataFrame({"line": lines}), np.array(list(SHOPS.values()))[shops]


@pytest.mark.parametrize("n_rows", [60, 600])
@pytest.mark.parametrize("names", [tuple(SHOPS), ("5411", "5462", "4112", "4121", "7997")])
def test_the_shop_in_a_bank_line_gives_its_class(n_rows, names):
    X, y = bank_lines(n_rows, 0, names)
    model = NaiveBayesCV().fit(X, y)
    assert model.kinds_["line"].name == "text"
    assert model.score(*bank_lines(200, 1, names)) >= 0.95
    assert NaiveBayes(**model.best_params_).fit(X, y)._model.tally == model._model.tally


def test_evidence_is_found_in_a_long_file_sorted_by_class():
    lines = [f"{shop}-{i * 7919 % 10**6}" for shop in ("GROCO", "CABS") for i in range(10_600)]
    model = NaiveBayesCV(max_samples=400).fit({"line": lines}, np.repeat([0, 1], 10_600))
    assert model.predict({"line": ["GROCO-1", "CABS-1"]}).tolist() == [0, 1]


IDENTIFIERS = {
    "serial": lambda i, rng: f"CUST-{i:05}",
    "uuid": lambda i, rng: str(uuid.UUID(bytes=rng.bytes(16))),
    "random": lambda i, rng: "".join(rng.choice(list("ABCDEFGH"), 9)),
}


@pytest.mark.parametrize("style", IDENTIFIERS)
def test_identifiers_stay_ignored_even_when_sorted_by_class(style):
    rng, y = np.random.default_rng(0), np.repeat(["a", "b", "c"], [300, 80, 20])
    X = {"id": [IDENTIFIERS[style](i, rng) for i in range(400)], "x": rng.normal(size=400)}
    with pytest.warns(TallybayesWarning, match="'id' is ignored"):
        assert NaiveBayesCV().fit(X, y).kinds_["id"] == "ignore"


def test_codes_that_tell_only_where_they_repeat_stay_categorical():
    rng = np.random.default_rng(0)
    common, rare = rng.integers(40, size=300), rng.permutation(9000)[:300] + 1000
    X = {"code": [f"P{code}" for code in (*common, *rare)], "x": rng.normal(size=600)}
    y = np.append(common % 2, rng.integers(2, size=300))
    with pytest.warns(TallybayesWarning, match="agree in 'code'"):
        assert NaiveBayesCV().fit(X, y).kinds_["code"] == "categorical"


def test_the_plain_model_still_ignores_them():
    with pytest.warns(TallybayesWarning, match="'line' is ignored"):
        NaiveBayes().fit(*bank_lines(200, 0))


def test_a_category_column_of_sentences_is_text():
    sentences = [f"order {i} has not arrived" for i in range(300)]
    X = pd.DataFrame({"note": sentences, "status": sentences[:12] * 25}).astype("category")
    kinds = NaiveBayes().fit(X, np.arange(300) % 5 % 2).kinds_
    assert (kinds["note"], kinds["status"]) == ("text", "categorical")


@pytest.mark.parametrize("estimator", [NaiveBayes, NaiveBayesCV])
@pytest.mark.parametrize("label", ["greeting", "card"])
def test_a_first_row_of_one_word_brings_a_note_once_text_follows(estimator, label):
    with warnings.catch_warnings(action="ignore"):
        model = estimator().learn_one({"note": "hello", "plan": "basic"}, "greeting")
    model.predict_proba_one({"note": "hello", "plan": "basic"})
    with pytest.warns(TallybayesWarning, match=r"kinds=\{'note': 'text'\}"):
        model.learn_one({"note": "my card has not come yet", "plan": "gold"}, label)
    model.learn_one({"note": "where is my new card", "plan": "gold"}, label)


def test_labels_that_combine_tags_bring_a_note():
    labels = ["card", "refund", "app", "card;refund", "card;app", "refund;app"]
    with pytest.warns(TallybayesWarning, match="6 classes look like combinations of 3 tags"):
        NaiveBayes().fit(["some text"] * 6, labels)
    NaiveBayes().fit(["some text"] * 3, ["Smith, Ann", "Smith, Bo", "Li, Cy"])
