"""Files through train and predict: the same rows give the same answers in any form."""

import datetime as dt
import json
import warnings

import numpy as np
import openpyxl
import pandas as pd
import pytest

from tallybayes import NaiveBayes, TallybayesWarning, load
from tallybayes.errors import InputError

T = "colour,size,y\nred,S,A\nred,L,A\nblue,S,A\nblue,L,B\ngreen,L,B\n"


@pytest.mark.parametrize(
    ("u", "v", "flags"),
    [
        ("NA", "None", []),
        ("007", "07", []),
        ("True", "FALSE", []),
        ("7.0", "9", ["--kind", "x=categorical"]),
    ],
)
def test_values_that_look_like_gaps_or_numbers(save, train, predict, u, v, flags):
    model = train(save(f"x,y\n{u},A\n{u},A\n{v},A\n{v},B\n{v},B\n"), *flags)
    assert predict(model, save(f"x\n{u}\n{v}\n")) == pytest.approx([18 / 23, 4 / 9])


def test_a_row_with_no_label_is_skipped_and_counted(save, train, predict):
    with pytest.warns(TallybayesWarning, match="Skipped 2 rows with no label"):
        model = train(save(T + "red,S,\nred,S,?\n"))
    assert predict(model, save("SIZE;Colour\nS;red\n")) == pytest.approx([9 / 10])


def test_a_value_that_is_matched_in_another_letter_case_is_noted(save, train, predict):
    model = train(save(T))
    with pytest.warns(TallybayesWarning, match="'colour' .* letter case.* 'RED' as 'red'"):
        assert predict(model, save("colour,size\nRED,S\n")) == pytest.approx([9 / 10])


def test_a_renamed_column(save, train, predict, command):
    model, path = train(save(T)), save("hue,size\nred,S\n", "new.csv")
    flags = ["--rename", "Hue", "colour"]
    assert predict(model, path, save("colour,size\nred,S\n"), *flags) == pytest.approx([9 / 10] * 2)
    assert command("predict", model, path, *flags, "--keep=hue").startswith("hue,prediction")
    with pytest.raises(InputError, match="no column 'hew'"):
        predict(model, path, "--rename", "hew", "colour")
    with pytest.raises(InputError, match="two columns called 'size'"):
        predict(model, path, "--rename", "hue", "size")


def test_labels_that_are_equal_only_as_numbers(save, train, command, small_blocks):
    with pytest.warns(TallybayesWarning, match="both '1.1' and '1.10'"):
        model = train(save("x,y\n" + "a,1.1\nb,1.2\n" * 30 + "c,1.10\n"))
    assert list(load(model).classes_) == ["1.1", "1.10", "1.2"]
    with pytest.warns(TallybayesWarning, match="New to the model"):
        command("learn", model, save("x,y\nd,1.20\n"))
    assert list(load(model).classes_) == ["1.1", "1.10", "1.2", "1.20"]


def test_what_is_amiss_far_down_is_reported(save, train):
    rows = ["1.5,red,A"] * 600_010
    rows[600_000] = "oops,RED,a"
    with pytest.warns(TallybayesWarning) as notes:
        model = train(save("\n".join(["x,colour,y", *rows])))
    alike, stray, labels = sorted(str(note.message).removeprefix("Note: ") for note in notes)
    assert "Column 'x' holds numbers" in stray
    assert stray.endswith("line 600,002.")
    assert "'RED' as 'red'" in alike
    assert "'A' and 'a'" in labels
    assert load(model).kinds_["x"] == "numeric"


def test_a_column_declared_numeric_reads_codes_and_gaps(save, train, predict, command):
    model = train(save("x,y\n01,A\n03,A\nNA,A\n05,B\n07,B\nNA,B\n"), "--kind", "X=gaussian")
    # Means 2 and 6 and variances 1 give log odds of (9 - 1) / 2 at 3.
    expected = 1 / (1 + np.exp(-4))
    assert predict(model, save("x\n3\n")) == pytest.approx([expected])
    assert f"{expected:.4f}" in command("explain", model, "x= 3,0", "--decimal", "comma")


def test_every_record_has_an_output_row(save, train, predict, small_blocks):
    model = train(save(T))
    rows = "1,red,S\n,,\n,,\n\n2,red,S,S\n" * 10 + "3,red,S\n" + ",,\n" * 50
    with pytest.warns(TallybayesWarning, match="10 bad rows|50 blank rows"):
        found = predict(model, save("id,colour,size\n" + rows), "--skip-bad-rows")
    assert found == pytest.approx([9 / 10, 3 / 5, 3 / 5, None] * 10 + [9 / 10])


def test_a_missing_header_is_pointed_out(save, train, predict):
    model = train(save(T))
    with pytest.raises(InputError) as error:
        predict(model, save("red,S\n"))
    assert "--no-header" in error.value.flags
    with pytest.raises(InputError, match="no header and 3 columns"):
        predict(model, save("1,red,S\n"), "--no-header")


def test_rows_without_a_header_or_label_go_by_the_order_of_training(save, train, predict, command):
    rows = [line.split(",") for line in T.split()[1:]]
    path = save("".join(f"{y},{colour},{size},k\n" for colour, size, y in rows), "all.csv")
    model = path.with_suffix(".tally")
    command("train", path, "--no-header", "-t1", "--plain", "--kind=column4=ignore", "-o", model)
    assert predict(model, path, "--no-header")[0] == pytest.approx(9 / 10)
    with pytest.warns(TallybayesWarning, match="taken as 'column2', 'column3'"):
        assert predict(model, save("red,S,k\n"), "--no-header") == pytest.approx([9 / 10])


def test_json_may_leave_a_key_out_but_not_misspell_it(save, train, predict, command):
    model = train(save(T))
    with pytest.warns(TallybayesWarning, match="lack 'colour'"):
        assert predict(model, save('{"size": "S"}')) == pytest.approx([18 / 23])
    with pytest.raises(InputError, match="Did you mean 'color'"):
        predict(model, save('{"color": "red", "size": "S"}'))
    with pytest.raises(InputError, match="no column 'y'"):
        command("learn", model, save('{"colour": "red", "size": "S"}'))


def test_a_kept_column_of_two_types(tmp_path, save, train, command):
    model, output = train(save(T)), tmp_path / "out.parquet"
    pd.DataFrame({"id": [1], "colour": "red", "size": "S"}).to_parquet(typed := tmp_path / "a")
    text = save("id,colour,size\n007,red,S\n")
    command("predict", model, text, typed, "--keep=id", "-o", output)
    assert list(pd.read_parquet(output)["id"]) == ["007", "1"]
    with pytest.raises(InputError, match="starts as int64 and goes on as string"):
        command("predict", model, typed, text, "--keep=id", "-o", output)


def test_kept_columns_have_their_types_in_a_workbook(tmp_path, save, train, command):
    kept = {
        "amount": [12.5, "n/a"],
        "day": [dt.datetime(2024, 1, 31), dt.datetime(2024, 2, 1, 9, 30)],
        "time": [dt.time(9, 30), None],
        "paid": [True, False],
        "code": ["007", "123"],
        "digits": ["12", "13"],
        "card": ["4" * 16, "5" * 16],
        "barcode": [4006381333931, 1],
    }
    model, book = train(save(T)), openpyxl.Workbook()
    for row in [["colour", "size", *kept], *zip(["red"] * 2, "SL", *kept.values(), strict=True)]:
        book.active.append(row)
    book.save(sheet := tmp_path / "in.xlsx")

    def kept_from(path, names):
        output = tmp_path / "out.xlsx"
        command("predict", model, path, *(f"--keep={name}" for name in names), "-o", output)
        columns = zip(*openpyxl.load_workbook(output).active.values, strict=True)
        return {name: cells for name, *cells in columns if name in names}

    assert kept_from(sheet, kept) == kept
    text = save("colour;size;amount;code;day\nred;S;12,5;007;2024-01-31\nred;S;3;123;2024-13-01\n")
    assert kept_from(text, ["amount", "code", "day"]) == {
        "amount": [12.5, 3],
        "code": ["007", "123"],
        "day": [dt.datetime(2024, 1, 31), "2024-13-01"],
    }


def varied_rows():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=60)

    def pick(*values):
        return [values[i] for i in rng.integers(len(values) - 1, size=len(y)) + y]

    columns = {
        "words": pick("NA", "None", None, "Zürich"),
        "code": pick("007", "07", "7"),
        "level": pick(1, None, 2, 3),
        "share": pick(1.2, 1e-7, None, 1e22),
        "amount": rng.normal(y).round(6),
        "flag": pick(True, None, False),
        "day": pd.to_datetime(pick("2024-01-02", None, "2023-05-06")),
        "moment": pd.Timestamp("2024-01-01") + pd.to_timedelta(pick(61, 5000, 99999), "s"),
        "time": pick(dt.time(10), dt.time(11, 30), dt.time(0, 0, 5)),
        "text": [f'a "note", {i} on\nclass{c} rows' for i, c in enumerate(y)],
    }
    return pd.DataFrame(columns | {"y": y})


@pytest.mark.parametrize("source", ["frame", "csv", "xlsx", "parquet", "jsonl"])
def test_one_truth_in_every_direction(tmp_path, train, predict, source):
    rows, kinds = varied_rows(), {"level": "categorical", "share": "categorical"}
    X, path = rows.drop(columns="y"), tmp_path / "rows"
    rows.to_csv(path.with_suffix(".csv"), index=False)
    rows.to_excel(path.with_suffix(".xlsx"), index=False)
    rows.to_parquet(path.with_suffix(".parquet"))
    rows.to_json(path.with_suffix(".jsonl"), orient="records", lines=True, date_format="iso")
    from_frame = NaiveBayes(kinds=kinds).fit(X, rows["y"])
    expected = pytest.approx(from_frame.predict_proba(X)[:, 0], rel=1e-12)
    if source == "frame":
        from_frame.save(model := tmp_path / "m.tally")
    else:
        flags = [f"--kind={name}={kind}" for name, kind in kinds.items()]
        model = train(path.with_suffix(f".{source}"), *flags)
    assert load(model).predict_proba(X)[:, 0] == expected
    for extension in (".csv", ".xlsx", ".parquet", ".jsonl"):
        assert predict(model, path.with_suffix(extension)) == expected, extension


@pytest.mark.parametrize(
    "values",
    [np.array([1.2, 1.7], "f4"), np.array([90, 93_600], "m8[s]"), np.array(["", "a"], object)],
    ids=["float32", "durations", "empty strings"],
)
def test_parquet_categories_are_those_of_the_frame(tmp_path, predict, values):
    X = pd.DataFrame({"x": values[[0, 0, 1, 1, 1]]})
    NaiveBayes(kinds="categorical").fit(X, list("AAABB")).save(tmp_path / "m.tally")
    X[1:3].to_parquet(tmp_path / "rows.parquet")
    assert predict(tmp_path / "m.tally", tmp_path / "rows.parquet") == pytest.approx(
        [18 / 23, 4 / 9]
    )


def test_an_analysts_sheet(tmp_path, train, command):
    book = openpyxl.Workbook()
    records = [line.split(",") for line in T.split()[1:]]
    table = [[f" {colour}", size, 10, label] for colour, size, label in records]
    header, total = ["Colour ", "Size", "Unit\nprice", "Y"], ["Total", None, 50]
    for row in [["Sales in May"], [], header, *table, total, [], ["Source: the shop"]]:
        book.active.append([None, *row])
    book.save(sheet := tmp_path / "sales.xlsx")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*(title row|row of totals|footnote)")
        command("predict", train(sheet), sheet, "--keep", "size", "-o", tmp_path / "out.jsonl")
    rows = list(map(json.loads, (tmp_path / "out.jsonl").read_text("utf-8").splitlines()))
    assert [row["size"] for row in rows] == list("SLSLL")
    assert rows[0]["p_A"] == pytest.approx(9 / 10)
