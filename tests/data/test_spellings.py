"""Letter case and stray spaces make no new class or value, in the library or in a command."""

import csv
import io
import unicodedata
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from tallybayes import (
    NaiveBayes,
    NaiveBayesCV,
    TallybayesWarning,
    evaluate,
    load,
    merge,
    read_table,
)
from tallybayes.cli import app

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.TallybayesWarning")

CLEAN = pd.DataFrame(
    {
        "plan": ["Basic", "Basic", "Pro Plus", "Basic", "Pro Plus", "Pro Plus"] * 10,
        "town": ["Zürich", "Bern", "Bern", "Zürich", None] * 12,
        "y": ["Left", "Left", "Stayed", "Stayed"] * 15,
    }
)
UNTIDY = CLEAN.copy()
UNTIDY.iloc[0] = ["BASIC", unicodedata.normalize("NFD", "Zürich"), "LEFT"]
UNTIDY.iloc[2] = ["pro  plus ", " Bern", "stayed "]
FORMS = [
    pd.DataFrame,
    lambda rows: rows.astype("category"),
    lambda rows: rows.to_dict("records"),
    pl.from_pandas,
    lambda rows: pa.table(rows).to_reader(25),
]


def tally(model):
    return model._model.tally


def values_learnt(*batches):
    model = NaiveBayes()
    for cells in batches:
        model.partial_fit({"x": cells * 2}, ["A"] * len(cells) + ["B"] * len(cells))
    return sorted(tally(model).of("x").content())


@pytest.fixture
def command(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def command(line):
        assert app.run(line.split()) == 0
        return capfd.readouterr()

    return command


@pytest.mark.parametrize("form", FORMS)
def test_an_untidy_frame_gives_the_model_of_the_clean_one(form):
    with pytest.warns(TallybayesWarning, match="read as one") as notes:
        model = NaiveBayes().fit(form(UNTIDY), "y")
    assert any("'LEFT' as 'Left'" in str(note.message) for note in notes)
    assert tally(model) == tally(NaiveBayes().fit(CLEAN, "y"))


def test_so_it_does_in_tuning_and_in_cross_validation():
    tuned, clean = (NaiveBayesCV().fit(rows, "y") for rows in (UNTIDY, CLEAN))
    assert tuned.best_params_ == clean.best_params_
    assert tally(NaiveBayes(**tuned.best_params_).fit(UNTIDY, "y")) == tally(clean)
    for model in (NaiveBayes(), clean):
        assert evaluate(model, UNTIDY, "y").log_loss == evaluate(model, CLEAN, "y").log_loss


@pytest.mark.parametrize("flags", ["", "--plain", "--plain --kind categorical"])
def test_an_untidy_file_gives_the_model_of_the_clean_one(command, flags):
    for name, rows in {"untidy": UNTIDY, "clean": CLEAN}.items():
        rows.to_csv(f"{name}.csv", index=False)
        command(f"train {name}.csv -t y -o {name}.tally {flags}")
    assert tally(load("untidy.tally")) == tally(load("clean.tally"))
    assert read_table("untidy.csv") == read_table("clean.csv")


def test_the_textbook_classifier_takes_a_frame_exactly():
    model = NaiveBayes(kinds="categorical").fit(UNTIDY, "y")
    assert list(model.classes_) == ["LEFT", "Left", "Stayed", "stayed "]
    model.partial_fit([{"plan": "basic", "town": "Bern"}], ["Left"])
    assert {"Basic", "BASIC", "basic"} < tally(model).of("plan").content().keys()


def test_updates_take_the_spellings_that_the_model_knows(command):
    before = NaiveBayes().fit({"x": ["Uber", "Lidl"]}, ["yes", "no"])
    before.save("m.tally")
    rows = [{"x": "UBER", "y": "Yes"}, {"x": " lidl", "y": "No"}, {"x": "uber", "y": "yes"}]
    in_batch, by_row = load("m.tally").partial_fit(rows, "y"), load("m.tally")
    for row in rows:
        by_row.predict_proba_one({"x": "Uber"})  # This readies the shortcut for single rows.
        by_row.learn_one({"x": row["x"]}, row["y"])
    pd.DataFrame(rows).to_csv("more.csv", index=False)
    command("learn m.tally more.csv -t y")
    for model in (in_batch, by_row, load("m.tally")):
        assert list(model.classes_) == ["no", "yes"]
        assert tally(model).of("x").content() == {"Uber": [0, 3], "Lidl": [2, 0]}
    assert tally(in_batch.unlearn(rows, "y")) == tally(before)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["AA", "Aa", "aa", "aa ", "unknown"], ["AA", "Aa", "aa", "unknown"]),
        (["mW", "MW", "kWh"], ["MW", "kWh", "mW"]),
        (["AaBb", "aaBB", "aabb"], ["AaBb", "aaBB", "aabb"]),
        (["001Gv7qJ", "001Gv7qj"], ["001Gv7qJ", "001Gv7qj"]),
        (["over", "over."], ["over", "over."]),
    ],
)
def test_codes_in_which_case_may_mean_something_stay_apart(cells, values):
    with pytest.warns(TallybayesWarning, match="count as different"):
        assert values_learnt(cells) == values
    assert values_learnt(*([cell] for cell in cells)) == values


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["yes", "no", "No"], ["no", "yes"]),
        (["Y", "N", "y", "n"], ["N", "Y"]),
        (["UK", "Spain", "SPAIN", "uk"], ["Spain", "UK"]),
        (["eBay", "EBAY", "ebay"], ["eBay"]),
        (["SKU1234", "sku1234"], ["SKU1234"]),
    ],
)
def test_words_are_one_however_short(cells, values):
    assert values_learnt(cells) == values
    assert values_learnt(cells[:1], cells[1:]) == values


def test_a_file_keeps_short_codes_apart_when_it_is_learnt_later(command):
    Path("a.csv").write_text("x,y\nAa,A\n", "utf-8")
    Path("b.csv").write_text("x,y\naa,a\n", "utf-8")
    command("train a.csv -t y --plain -o m.tally")
    assert "count as different" in command("learn m.tally b.csv").err
    assert tally(load("m.tally")).of("x").content() == {"Aa": [1, 0], "aa": [0, 1]}


def test_texts_and_identifiers_are_read_as_written(tmp_path):
    texts = ["Call me now", "CALL ME NOW", *(f"see you at {i}" for i in range(30))]
    rows = {"text": texts, "id": ["abcd", "ABCD", *(f"id{i}" for i in range(30))]}
    pd.DataFrame(rows).to_csv(tmp_path / "rows.csv", index=False)
    assert read_table(tmp_path / "rows.csv").to_pydict() == rows


@pytest.mark.parametrize("kinds", [None, "categorical"])
def test_an_unseen_spelling_gets_one_answer(command, kinds):
    X = {"x": ["Uber", "Uber", "Lidl", "Lidl", "Lidl"]}
    model = NaiveBayes(kinds=kinds).fit(X, list("AAABB"))
    model.save("m.tally")
    Path("new.csv").write_text("x\nUBER\n", "utf-8")
    (row,) = csv.DictReader(io.StringIO(command("predict m.tally new.csv").out))
    found = [
        float(row["p_A"]),
        *model.predict_proba(pd.DataFrame({"x": ["UBER", " uber "]}))[:, 0],
        model.predict_proba_one({"x": "UBER"})["A"],
    ]
    assert found == pytest.approx([(3 / 5 * 3 / 5) / (3 / 5 * 3 / 5 + 2 / 5 * 1 / 4)] * 4)
    assert "never seen" not in str(model.explain({"x": "UBER"}))


def test_merging_takes_the_spellings_of_the_first_model():
    def fit(rows):
        return NaiveBayes(pairs=[("plan", "town")]).fit(rows, "y")

    shouted = CLEAN.assign(plan=CLEAN["plan"].str.upper(), y=CLEAN["y"].map({"Left": "left"}))
    other = fit(shouted.fillna({"y": "STAYED"}))
    assert tally(merge(fit(CLEAN), other)) == tally(fit(pd.concat([CLEAN, CLEAN])))
    assert list(other.classes_) == ["STAYED", "left"]


def test_score_knows_a_label_in_another_spelling():
    assert NaiveBayes().fit({"x": ["a", "b"]}, ["yes", "no"]).score({"x": ["a"]}, ["YES"]) == 1


def test_a_pair_matches_it_too():
    model = NaiveBayes(pairs=[("plan", "town")]).fit(CLEAN, "y")
    assert (model.predict_proba(UNTIDY) == model.predict_proba(CLEAN)).all()


def test_a_spelling_of_two_known_values_matches_neither():
    model = NaiveBayes().fit({"x": ["AA", "AA", "Aa"]}, list("AAB"))
    with pytest.warns(TallybayesWarning, match="never seen in training: 'aa'"):
        assert model.predict_proba({"x": ["aa"]})[0] == pytest.approx([2 / 3, 1 / 3])
    assert model.predict_proba_one({"x": "Aa "}) == model.predict_proba_one({"x": "Aa"})
