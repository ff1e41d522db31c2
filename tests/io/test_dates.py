"""Dates in files: their zones, their centuries, and days written as numbers."""

import datetime as dt
import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from tallybayes import NaiveBayes, Numeric, TallybayesWarning, load, read_table
from tests.released.recordings import RELEASED

SYDNEY = pd.date_range("2023-01-01", periods=120, freq="4397min", tz="Australia/Sydney")
LABELS = ["ab"[moment.hour < 12] for moment in SYDNEY]
FORMS = {
    "iso.csv": lambda moment: moment.isoformat(),
    "iso.jsonl": lambda moment: moment.isoformat(),
    "forms.csv": lambda moment: f"{moment:%Y/%m/%d %I:%M:%S %p} GMT+{f'{moment:%z}'[1:3]}",
    "mail.csv": lambda moment: f"{moment:%a %d %b %Y %T %z}",
    "script.csv": lambda moment: f"{moment:%a %b %d %Y %T GMT%z (%Z)}",
    "typed.parquet": None,
}


def saved(save, name, moments=SYDNEY):
    if name.endswith("parquet"):
        pyarrow.parquet.write_table(pa.table({"at": moments, "y": LABELS}), path := save("", name))
        return path
    rows = list(zip(map(FORMS[name], moments), LABELS, strict=True))
    if name.endswith("jsonl"):
        return save("\n".join(json.dumps({"at": at, "y": y}) for at, y in rows), name)
    return save("at,y\n" + "\n".join(map(",".join, rows)), name)


@pytest.mark.parametrize("name", FORMS)
def test_a_file_keeps_each_dates_clock(save, predict, small_blocks, tmp_path, name):
    path = saved(save, name)
    found = read_table(path)["at"].to_pylist()
    assert [moment.isoformat() for moment in found] == [moment.isoformat() for moment in SYDNEY]
    local = {"at": SYDNEY.tz_localize(None)}
    model = NaiveBayes(kinds=Numeric(time_of_day=True)).fit(local, LABELS)
    model.save(tmp_path / "m.tally")
    assert predict(tmp_path / "m.tally", path) == pytest.approx(model.predict_proba(local)[:, 0])


def test_a_model_trained_on_offsets_reads_a_file_in_utc(save, train, predict):
    path = saved(save, "iso.csv")
    model = train(path)
    expected = predict(model, path)
    assert predict(model, saved(save, "iso.csv", SYDNEY.tz_convert("UTC"))) == expected


def test_a_released_model_still_reads_a_files_offsets_as_utc(save, predict):
    path = RELEASED / "format_2" / "models" / "time-of-day.tally"
    names = list(load(path).feature_names_in_)
    moments = pd.date_range("2021-03-01", periods=40, freq="h", tz="Australia/Sydney")
    lines = [names, *([moment.isoformat()] * len(names) for moment in moments)]
    file = save("\n".join(map(",".join, lines)))
    expected = load(path).predict_proba(dict.fromkeys(names, moments.tz_convert(None)))[:, 0]
    assert predict(path, file) == pytest.approx(expected)
    assert load(path).predict_proba(read_table(file))[:, 0] == pytest.approx(expected)


def test_the_type_of_a_column_with_offsets(read):
    assert read("at,y\n2024-01-31T02:00Z,a\n,b")["at"] == [dt.datetime(2024, 1, 31, 2), None]
    (moment,) = read("at,y\n2023/01/05 3:14:07 PM GMT+1,a")["at"]
    assert moment.isoformat() == "2023-01-05T15:14:07+01:00"
    places = ["2024-01-31T02:00:00+11:00", "2024-01-31T02:00:00-05:00", "2024-01-31T02:00:00"]
    assert read("at\n" + "\n".join(places))["at"] == places


@pytest.mark.parametrize("name", ["rows.csv", "rows.jsonl"])
def test_eight_digits_are_days_only_if_all_are(read, name):
    def column(*numbers):
        lines = [f'{{"x": {n}}}' for n in numbers] if "json" in name else ["x", *map(str, numbers)]
        return read("\n".join(lines), name)["x"]

    assert column(20230101, 19991231) == [dt.datetime(2023, 1, 1), dt.datetime(1999, 12, 31)]
    assert column(20230101.0) == [dt.datetime(2023, 1, 1)]
    assert column(20230131, 20230132) == [20230131, 20230132]
    assert column(10010101, 10010102) == [10010101, 10010102]


@pytest.mark.parametrize("form", ["1/20/{:02}", "20-Jan-{:02}"])
@pytest.mark.parametrize("years", [range(1935, 2004), range(2003, 1934, -1), range(1938, 1970)])
def test_births_with_two_digit_years_are_in_one_run(column, small_blocks, form, years):
    with pytest.warns(TallybayesWarning, match=f"from {min(years)} to {max(years)}"):
        found = column([form.format(year % 100) for year in years])
    assert found == [dt.datetime(year, 1, 20) for year in years]


def test_due_dates_with_two_digit_years_stay_in_the_future(column):
    with pytest.warns(TallybayesWarning, match="from 2024 to 2060"):
        found = column([f"1/20/{year}" for year in range(24, 61)])
    assert [day.year for day in found] == list(range(2024, 2061))
    assert [day.year for day in column(["1/20/98", "1/20/24"])] == [1998, 2024]


def test_a_model_remembers_the_century(save, train, predict):
    rows = [f"1/20/{year % 100:02},{'ab'[year > 1960]}" for year in range(1935, 2004)]
    with pytest.warns(TallybayesWarning, match="two digits"):
        model = train(save("born,y\n" + "\n".join(rows * 2)))
    assert predict(model, save("born\n1/20/36")) == predict(model, save("born\n1936-01-20"))
