"""A date is read on the clock where it happened, however it arrives."""

import datetime as dt
import pickle
import re
import warnings
import zoneinfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from tallybayes import NaiveBayes, NaiveBayesCV, Numeric, TallybayesWarning, load, merge, suspects
from tallybayes.data import zones
from tallybayes.data.cycles import CYCLES
from tallybayes.data.frames import column_of
from tallybayes.errors import InputError
from tests.released.recordings import RELEASED

VIEWS = Numeric(weekday=True, time_of_day=True, day_of_month=True, time_of_year=True)
SYDNEY = pd.Series(pd.date_range("2023-01-01", periods=700, freq="797min", tz="Australia/Sydney"))
LOCAL = SYDNEY.dt.tz_localize(None)
IN_OFFICE = (LOCAL.dt.hour.between(9, 16) & (LOCAL.dt.day_of_week < 5)).to_numpy()
WRITTEN = [moment.isoformat() for moment in SYDNEY]
FORMS = {
    "pandas": SYDNEY,
    "polars": pl.from_pandas(SYDNEY),
    "datetimes": [moment.to_pydatetime() for moment in SYDNEY],
    "strings": WRITTEN,
    "arrow strings": pa.array(WRITTEN),
    "local strings": pa.array(LOCAL.astype(str)),
}


def fitted(dates, rows=slice(None)):
    return NaiveBayes(kinds=VIEWS).fit({"at": dates[rows]}, IN_OFFICE[rows])


@pytest.fixture(scope="module")
def expected():
    return fitted(LOCAL).predict_proba({"at": LOCAL})


@pytest.mark.parametrize("form", FORMS)
def test_a_date_with_a_zone_is_what_its_clock_showed(form, expected):
    np.testing.assert_array_equal(fitted(FORMS[form]).predict_proba({"at": LOCAL}), expected)
    np.testing.assert_array_equal(fitted(LOCAL).predict_proba({"at": FORMS[form]}), expected)


@pytest.mark.parametrize("form", ["pandas", "datetimes", "strings"])
def test_a_date_in_utc_is_read_on_the_clock_of_training(form, expected):
    model, in_utc = pickle.loads(pickle.dumps(fitted(FORMS[form]))), SYDNEY.dt.tz_convert("UTC")
    np.testing.assert_array_equal(model.predict_proba({"at": in_utc}), expected)
    one = model.predict_proba_one({"at": in_utc[5].isoformat()})
    assert list(one.values()) == pytest.approx(expected[5])
    model.unlearn({"at": in_utc[:50]}, IN_OFFICE[:50]).partial_fit(
        {"at": LOCAL[:50]}, IN_OFFICE[:50]
    )
    np.testing.assert_array_equal(model.predict_proba({"at": in_utc}), expected)


@pytest.mark.parametrize("zone", ["America/Lima", "Africa/Abidjan"])
def test_a_date_from_another_place_keeps_its_own_clock(zone, expected):
    elsewhere = {"at": LOCAL.dt.tz_localize(zone)}
    np.testing.assert_array_equal(fitted(SYDNEY).predict_proba(elsewhere), expected)


def test_the_zone_is_found_when_the_clocks_change_in_a_later_batch(expected):
    model = fitted(WRITTEN, slice(100)).partial_fit({"at": WRITTEN[100:]}, IN_OFFICE[100:])
    in_utc = {"at": SYDNEY.dt.tz_convert("UTC")}
    np.testing.assert_array_equal(model.predict_proba(in_utc), expected)


def test_a_released_model_still_reads_dates_in_utc(tmp_path):
    old = load(RELEASED / "format_2" / "models" / "time-of-day.tally")
    old.save(tmp_path / "again.tally")

    def rows(dates):
        return dict.fromkeys(old.feature_names_in_, dates)

    in_utc = old.predict_proba(rows(SYDNEY.dt.tz_convert(None)))
    assert not np.allclose(old.predict_proba(rows(LOCAL)), in_utc)
    for model in (old, load(tmp_path / "again.tally")):
        for dates in (SYDNEY, WRITTEN):
            np.testing.assert_array_equal(model.predict_proba(rows(dates)), in_utc)
    new = NaiveBayes(kinds=old.kinds_).fit(rows(SYDNEY), ["basic"] * len(SYDNEY))
    with pytest.raises(InputError, match="in UTC, and the other"):
        merge(old, new)


@pytest.mark.parametrize("zone", ["Australia/Lord_Howe", "America/St_Johns", "Africa/Casablanca"])
def test_offsets_are_those_of_the_standard_library(zone):
    instants = np.arange(1.7e9 - 200, 1.74e9, 1800 * 7)
    moments = (dt.datetime.fromtimestamp(x, zoneinfo.ZoneInfo(zone)) for x in instants)
    assert zones.offsets_in(zone, instants).tolist() == [
        moment.utcoffset().total_seconds() for moment in moments
    ]


def test_the_day_of_the_month_is_that_of_the_calendar():
    days = np.arange("1583", "2500", dtype="M8[D]")
    expected = (days - days.astype("M8[M]")).astype(int) * 86_400
    for second in (0, 86_399.9):
        found = CYCLES["day_of_month"].positions(days.astype(int) * 86_400.0 + second)
        np.testing.assert_array_equal(found, expected)


def test_tuning_finds_bills_that_fall_around_the_turn_of_the_month():
    offsets = np.sort(np.random.default_rng(0).integers(730, size=1500))
    days = pd.Series(pd.Timestamp("2022-01-01") + pd.to_timedelta(offsets, "D"))
    due = ~days.dt.day.between(4, 24)
    model = NaiveBayesCV().fit({"day": days[:1100]}, due[:1100])
    assert model.score({"day": days[1100:]}, due[1100:]) > 0.95


@pytest.mark.parametrize("storage", [list, pa.array, pd.Series])
def test_iso_strings_are_dates_only_if_all_are(storage):
    dates = ["2024-01-01 06:00:42", "2024-01-02T06:00:42.5+01:00", "2024-01-03", "", None]
    assert column_of(storage(dates)).type == "date"
    for other in ("2024-02-30", "2024-03", "2024-01-01 was cold", "12:30"):
        assert column_of(storage([*dates, other])).type == "string"
    # Rows are sampled by their hashes, which must not depend on the rows beside them.
    alone, among = column_of(storage(dates)), column_of(storage([*dates, "never"]))
    assert alone.hashes().tolist() == among.hashes()[:-1].tolist()


def test_a_model_of_dates_reads_days_that_pandas_took_for_numbers():
    model, days = fitted(LOCAL), {"at": [dt.date(2023, 3, 4), None]}
    found = model.predict_proba({"at": [20230304, None]})
    np.testing.assert_array_equal(found, model.predict_proba(days))
    with pytest.raises(InputError, match="should hold dates"):
        model.predict_proba({"at": [20231304]})


def test_a_suspect_row_is_shown_on_its_own_clock():
    model = fitted(SYDNEY)
    assert re.search(r"T[\d:]{8}\+1[01]:00", str(suspects(model, {"at": SYDNEY}, IN_OFFICE)))


def test_dates_with_times_in_another_format_are_pointed_out():
    rows = {"at": LOCAL.dt.strftime("%d/%m/%Y %I:%M %p")}
    with pytest.warns(TallybayesWarning, match="looks like numbers or dates"):
        NaiveBayes().fit(rows, IN_OFFICE)


@pytest.mark.parametrize("zone", ["Europe/London", "Atlantic/Azores", "Australia/Sydney"])
@pytest.mark.parametrize("months", [(1, 2), (7, 8)])
def test_a_model_of_one_season_reads_the_other_on_its_own_clock(zone, months):
    moments = pd.Series(pd.date_range("2023-01-01", periods=700, freq="797min", tz=zone))
    written, local = moments.map(pd.Timestamp.isoformat), moments.dt.tz_localize(None)
    season, y = moments.dt.month.isin(months) & (moments.dt.year == 2023), local.dt.hour < 12
    kind = Numeric(time_of_day=True, bins=1)
    model = NaiveBayes(kinds=kind).fit({"at": written[season]}, y[season])
    with warnings.catch_warnings(action="ignore", category=TallybayesWarning):
        found, expected = (model.predict_proba({"at": dates}) for dates in (written, local))
    np.testing.assert_allclose(found, expected)
