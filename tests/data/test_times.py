import datetime as dt
import itertools

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from tallybayes import NaiveBayes, read_table
from tallybayes.data.frames import column_of

TIMES = [dt.time(14, 35), None, dt.time(0, 0, 10)]
TEXTS = ["2:35 PM", None, "12:00:10 am"]
FORMS = {
    "times": TIMES,
    "strings": TEXTS,
    "both": ["14:35", "", dt.time(0, 0, 10)],
    "pandas times": pd.Series(TIMES),
    "pandas strings": pd.Series(TEXTS),
    "polars times": pl.Series(TIMES),
    "polars strings": pl.Series(TEXTS),
    "time32": pa.array(TIMES, pa.time32("s")),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_time_of_day_is_seconds_since_midnight(form):
    column = column_of(FORMS[form])
    values, unit = column.numbers()
    assert column.type == unit == "time"
    np.testing.assert_array_equal(values, [14 * 3600 + 35 * 60, np.nan, 10])


@pytest.mark.parametrize("other", ["45:10", "1:2", "noon"])
@pytest.mark.parametrize("storage", [list, pa.array])
def test_strings_are_times_only_if_all_are(storage, other):
    assert column_of(storage(["14:35", other])).type == "string"


@pytest.mark.parametrize("storage", [list, pa.array, pd.Series, pl.Series])
def test_a_cell_has_one_hash_whatever_cells_are_beside_it(storage):
    cells = ["unknown", "9:30", "", None, "2:35 PM", "45:10", "14:35"]
    alone = [column_of([cell]).hashes()[0] for cell in cells]
    column = column_of(storage(cells))
    for start, stop in itertools.combinations(range(len(cells) + 1), 2):
        assert column.take(slice(start, stop)).hashes().tolist() == alone[start:stop]
    assert len(set(alone)) == len(cells) - 1  # 2:35 PM is 14:35.


def test_a_time_among_objects_hashes_as_it_does_among_times():
    mixed = column_of(["14:35", dt.time(14, 35), 7, "unknown"]).hashes()
    assert mixed[0] == mixed[1] == column_of(TIMES).hashes()[0]


def test_a_file_and_a_frame_of_times_give_one_numeric_model(tmp_path):
    minutes = range(0, 1440, 7)
    times = [dt.time(*divmod(minute, 60)) for minute in minutes]
    y = ["late" if minute > 720 else "early" for minute in minutes]
    lines = [f"{time:%I:%M %p},k" for time in times]
    (tmp_path / "rows.csv").write_text("\n".join(["at,k", *lines, "NA,k"]), "utf-8")
    from_file = NaiveBayes().fit(read_table(tmp_path / "rows.csv").select(["at"]), [*y, "late"])
    from_frame = NaiveBayes().fit({"at": [*times, None]}, [*y, "late"])
    asked = {"at": ["09:01", "20:01"]}
    assert list(from_file.predict(asked)) == ["early", "late"]
    np.testing.assert_array_equal(from_file.predict_proba(asked), from_frame.predict_proba(asked))
    assert "09:01" in str(from_file.explain({"at": dt.time(9, 1)}))
