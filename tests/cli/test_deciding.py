"""The flags of predict and evaluate that lead from probabilities to decisions."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tallybayes import NaiveBayes, evaluate, load
from tests.training.tables import mixed

pytestmark = pytest.mark.filterwarnings("ignore::tallybayes.TallybayesWarning")


def rows_of(printed):
    return list(csv.DictReader(io.StringIO(printed.out)))


@pytest.fixture
def table(command):
    X, y = mixed(200)
    X = X[["age", "colour", "left"]]
    X.assign(y=y).to_csv("t.csv", index=False)
    command("train t.csv -t y --plain -o t.tally")
    return X, y


def test_a_threshold_picks_its_class(command, trained):
    rows = rows_of(command("predict w.tally weather.csv --threshold no 0.3"))
    assert any(0.3 <= float(row["p_no"]) < 0.5 for row in rows)
    assert all((row["prediction"] == "no") == (float(row["p_no"]) >= 0.3) for row in rows)
    assert "0.8 for 80%" in command("predict w.tally weather.csv --threshold no 30", 1).err


@pytest.mark.parametrize(("top", "written"), [(1, 1), (2, 2), (9, 3)])
def test_top_gives_the_likeliest_classes_in_order(command, table, top, written):
    every = rows_of(command("predict t.tally t.csv"))
    rows = rows_of(command(f"predict t.tally t.csv --top {top} --keep y"))
    for row, full in zip(rows, every, strict=True):
        ranked = sorted(["low", "mid", "top"], key=lambda label: -float(full[f"p_{label}"]))
        expected = [full["prediction"]]
        for label in ranked[:written]:
            expected += [label, full[f"p_{label}"]]
        assert list(row.values())[1:] == expected
    assert list(rows[0])[:4] == ["y", "prediction", "class_1", "probability_1"]


def test_reasons_for_a_class_whatever_is_predicted(command, trained):
    first = rows_of(command("predict w.tally weather.csv --reasons-for yes"))[0]
    # Not windy: (7/11) / (3/7) = 1.48. Sunny: (3/12) / (4/8) = 1/2.
    assert first["prediction"] == "no"
    assert first["reason_1"] == "windy = false (×1.5 for yes)"
    assert first["reason_2"] == "outlook = sunny (×2.0 for no)"
    assert list(first)[-1] == "reason_3"


def test_python_gives_the_commands_table(command, table):
    flags = "--top 2 --threshold top 0.2 --min-probability 0.3 --reasons 2 --reasons-for mid"
    printed = json.loads(command(f"predict t.tally t.csv {flags} --json").out)
    options = {"top": 2, "reasons": 2, "reasons_for": "mid", "min_probability": 0.3}
    model, X = load("t.tally"), table[0]
    for rows in (X, iter([X[:50], X[50:]])):
        assert model.predict_table(rows, threshold={"top": 0.2}, **options).to_pylist() == printed
    assert model.predict_table(X[:0], **options).column_names == list(printed[0])
    assert model.predict_table(iter([]), **options).num_rows == 0


@pytest.mark.parametrize("cells", [2, 6, 8])
def test_small_slices_keep_bad_rows_in_their_places(command, trained, monkeypatch, cells):
    lines = Path("weather.csv").read_text("utf-8").splitlines()
    for position in (15, 7, 7, 4, 2):
        lines.insert(position, "a,b,c,d,e,f,g")
    Path("bad.csv").write_text("\n".join(lines) + "\n", "utf-8")
    line = "predict w.tally bad.csv --skip-bad-rows --keep temp"
    whole = command(line)
    monkeypatch.setattr("tallybayes.export.predictions._CELLS_AT_ONCE", cells)
    assert command(line).out == whole.out
    assert [not row["prediction"] for row in rows_of(whole)] == ["g" in x[-1] for x in lines[1:]]


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--positive top --cost top low 9", {"positive": "top", "costs": {"top": {"low": 9}}}),
        ("--group Shop", {"groups": "shop"}),
        ("--group shop --kind shop=ignore", {"groups": "shop"}),
        ("--time day --folds 3", {"time": "day", "folds": 3}),
        ("--time day --kind day=ignore", {"time": "day"}),
    ],
)
def test_evaluate_gives_the_librarys_answers(command, table, flags, options):
    X, y = table
    days = pd.date_range("2024-01-01", periods=200)[::-1]
    X = X.assign(shop=np.arange(200) % 17, day=days)
    X.assign(y=y, day=days.strftime("%d/%m/%Y")).to_csv("t.csv", index=False)
    printed = json.loads(command(f"evaluate t.csv -t y --plain {flags} --json").out)
    kinds = {"day": "ignore"} if "day=ignore" in flags else None
    result = evaluate(NaiveBayes(kinds=kinds), X, y, **options)
    for name in ("log_loss", "f1", "accuracy_interval", "average_precision", "cost", "split"):
        assert printed[name] == pytest.approx(getattr(result, name))
    assert printed["coverage"] == result.coverage.to_arrow().to_pylist()


def test_a_class_is_named_as_it_is_printed(command):
    Path("n.csv").write_text("x,y\n" + "u,0\nv,1\nv,0\n" * 5, "utf-8")
    line = "evaluate n.csv -t y --plain --positive 0 --cost 1 0 3 --json"
    printed = json.loads(command(line).out)
    # Every v is called 1, so a third of the rows cost 1.
    assert (printed["positive"], printed["cost"]) == (0, pytest.approx(1 / 3))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evaluate weather.csv --model w.tally --group temp", "--group clashes"),
        ("evaluate weather.csv -t play --group play", "'play' is the target"),
        ("evaluate weather.csv --model w.tally --by tmp", "no column 'tmp'"),
        ("evaluate weather.csv -t play --time outlook", "Row 1 has the time 'sunny'"),
        ("evaluate weather.csv -t play --positive Yes", "no class 'Yes'"),
        ("predict w.tally weather.csv --reasons-for maybe", "no class 'maybe'"),
        ("predict w.tally weather.csv --json -o x.csv", "for standard output"),
    ],
)
def test_mistakes_are_named(command, trained, line, message):
    assert message in command(line, 1).err


def test_json_sends_no_control_characters_to_a_terminal(command, monkeypatch):
    label = "é\x9b2J\u202e"
    NaiveBayes().fit([{"outlook": "sunny"}], [label]).save("odd.tally")
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    printed = command("predict odd.tally weather.csv --json").out
    assert "é\\u009b2J\\u202e" in printed
    assert json.loads(printed)[0]["prediction"] == label


def test_testing_a_model_needs_no_column_of_weight_zero(command):
    X = pd.read_csv("weather.csv", dtype=str)
    model = NaiveBayes(column_weights={"temp": 0}).fit(X, "play")
    model.save("m.tally")
    X.drop(columns="temp").to_csv("less.csv", index=False)
    accuracy = (model.predict(X) == X["play"]).mean()
    printed = command("evaluate less.csv --model m.tally --json")
    assert json.loads(printed.out)["accuracy"] == pytest.approx(accuracy)
    assert "the rows that the model learnt from" in printed.err
    assert evaluate(model, X.drop(columns="temp"), "play").accuracy == pytest.approx(accuracy)
    command("report m.tally less.csv --no-audit -o page.html")


def test_explain_takes_the_row_number_that_suspects_prints(command):
    Path("a.csv").write_text("x,y\nbad\n" + "u,A\nv,B\n" * 5, "utf-8")
    Path("b.csv").write_text("x,y\nu,A\nv,\nbad\nv,A\nbad\nv,B\n", "utf-8")
    files = "a.csv b.csv --skip-bad-rows"
    command(f"train {files} -t y --plain -o m.tally")
    # The v that is labelled A is the fourth row of b.csv, after the eleven of a.csv.
    assert command(f"suspects m.tally {files} --limit 1").out.splitlines()[-1].startswith("15 ")
    assert json.loads(command(f"suspects m.tally {files} --json").out)["rows"][0] == 14
    assert command(f"explain m.tally {files} --row 15").out == command("explain m.tally x=v").out
    assert "Row 14 is a bad row" in command(f"explain m.tally {files} --row 14", 1).err


@pytest.mark.parametrize("how", ["--model m.tally", "-t play --plain --kind windy=ignore"])
def test_segments_need_not_be_a_feature(command, how):
    pd.read_csv("weather.csv").drop(columns="windy").to_csv("calm.csv", index=False)
    command("train calm.csv -t play --plain -o m.tally")
    line = f"evaluate weather.csv {how} --by windy --threshold no 0"
    segments = json.loads(command(f"{line} --json").out)["segments"]
    # It says no on 2 of 8 calm days, and on 3 of 6 windy ones.
    rates = [(each["rows"], each["observed"], each["flagged"]) for each in segments]
    assert rates == [(8, 2 / 8, 1), (6, 3 / 6, 1)]
    assert "By 'windy', for the class 'no'" in command(line).out
