"""Dates, times and durations in their usual formats."""

import functools
import re
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta, timezone
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tallybayes.data import arrays, zones
from tallybayes.data.arrow import ZONED, ArrowColumn, zoned_dates
from tallybayes.data.columns import concatenate
from tallybayes.data.times import DAY_SECONDS, parse_offset, parse_time

TIMESTAMP = pa.timestamp("us")
DURATION = pa.duration("us")
_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)
_LONGEST_DATE = 60
_BEFORE_TIME = "(?:T|,? +(?:at )?)"
_SPACE = "[ \u00a0\u202f]"
_TIME = (
    rf"{_BEFORE_TIME}(?P<clock>\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?{_SPACE}?(?:[ap]\.?m\.?)?)"
    # A name such as CST stands for several zones, so a time that has one is taken as written.
    r" ?(?:(?P<zone>(?:Z|UTC|GMT)?(?:[-+]\d\d?(?::?[0-5]\d)?)?)|(?-i:[A-Z]{1,4}T|MSK|WIB))"
)
# Any text, and the time that it may end in. Arrow would make a column of each named group in that.
_DAY_AND_TIME = rf"(?is)^(?P<day>.*?)(?P<time>{re.sub(r'[?]P<[a-z]+>', '?:', _TIME)}|)$"
_DAYS_IN_FIGURES = (
    r"(?P<year>\d{4})(?P<by>[-/.]) ?(?P<month>\d\d?)(?P=by) ?(?P<day>\d\d?)\.?",
    # With full stops and a short year, only padding tells 01.02.24 from version 1.2.24.
    r"(?!\d\.\d\d?\.\d\d\.?$|\d\d\.\d\.\d\d\.?$)"
    r"(?P<first>\d\d?)(?P<by>[-/.]) ?(?P<next>\d\d?)(?P=by) ?(?P<year>\d{4}|\d\d)\.?",
    r"(?P<year>\d{4})[年년] ?(?P<month>\d\d?)[月월] ?(?P<day>\d\d?)[日일]",
    r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)(?:\.0)?",  # pandas adds .0 beside blanks.
)
_COMPACT_DAY = re.compile(r"(?:(?:19|20)\d{6}|99991231)(?:\.0)?", re.ASCII)
_MONTH_NAME = "(?i)jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_SPAN = (
    r"(?:(?P<days>-?\d{1,8}) days?,? ?)?"
    r"(?:(?P<sign>[-+]?)(?P<hours>\d{1,6}):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?)?"
)


def parse_date(text: str, order: str) -> datetime | None:
    """Read a date, with any offset that it has. `order` matters only to one like 01/02/2024.

    >>> print(parse_date("2 Jan 2024 3:04 PM", "dmy"), parse_date("01/02/24", "mdy"))
    2024-01-02 15:04:00 2024-01-02 00:00:00
    """
    parts = re.match(_DAY_AND_TIME, text) if len(text) <= _LONGEST_DATE else None
    if parts is None:
        return None
    try:
        day = _day_in_figures(parts["day"], order) or _day_in_words(parts["day"])
        time, offset = _time_of_day(parts["time"])
        if day is None or time is None:
            return None
        zone = day.tzinfo if offset is None else timezone(timedelta(seconds=offset))
        return (day + time).replace(tzinfo=zone)
    except (ValueError, OverflowError):
        return None


def _day_in_figures(text: str, order: str) -> datetime | None:
    """Read a day strictly in the given order.

    Asked for the day first, dateutil reads 01/13/2024 month first in silence, so it could not
    show which order a column proves.
    """
    found = next(filter(None, (re.fullmatch(form, text) for form in _DAYS_IN_FIGURES)), None)
    if found is None:
        return None
    parts = found.groupdict()
    if "first" in parts:
        fields = dict(zip(order, (parts["first"], parts["next"], parts["year"]), strict=True))
        parts = {"year": fields["y"], "month": fields["m"], "day": fields["d"]}
    year = int(parts["year"])
    if len(parts["year"]) <= 2:
        year = _full_year(year)
    return datetime(year, int(parts["month"]), int(parts["day"]))


def _full_year(year: int) -> int:
    return year + (2000 if year < 50 else 1900)  # 65 is far more often a birth than a due date.


@functools.lru_cache(maxsize=2**14)
def _day_in_words(text: str) -> datetime | None:
    """Read a date that names its month, if it has a day and a year as well."""
    if not re.search(_MONTH_NAME, text):
        return None
    text = re.sub("(?i)(?:GMT|UTC)(?=[-+])", "", text)  # dateutil would take GMT+2 for -02:00.
    # dateutil takes whatever the text leaves out from the default, so two defaults show that up.
    one, other = (
        _dateutil_parser().parse(text, datetime(year, day, day), tzinfos=_zone_offset)
        for year, day in ((2000, 1), (2004, 3))
    )
    return one if one == other else None


@functools.cache
def _dateutil_parser() -> Any:
    from dateutil import parser

    class Words(parser.parserinfo):  # type: ignore[misc]
        MONTHS = _abbreviated(parser.parserinfo.MONTHS)
        WEEKDAYS = _abbreviated(parser.parserinfo.WEEKDAYS)

        def convertyear(self, year: int, century_specified: bool = False) -> int:
            # By default a short year is the nearest to today, so a file's meaning would drift.
            return year if century_specified or year >= 100 else _full_year(year)

    return parser.parser(Words())


def _abbreviated(names: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """Allow a name to be cut anywhere after three letters, as in Thurs and Febr."""
    return [tuple(full[:end] for end in range(3, len(full) + 1)) for *_, full in names]


def _zone_offset(name: str | None, offset: int | None) -> int | None:
    return offset  # Left to itself, dateutil would read some names by this machine's zone.


def _time_of_day(text: str) -> tuple[timedelta | None, int | None]:
    """Read the time that follows a day, as a span from midnight, and its offset in seconds.

    A column can hold 86,400 of these, which would take dateutil ten times as long.
    """
    if not text:
        return timedelta(), None
    found = re.fullmatch(_TIME, text, re.IGNORECASE)
    seconds = parse_time(found["clock"]) if found else None
    if found is None or seconds is None or seconds >= DAY_SECONDS + 3600:
        return None, None
    offset = (parse_offset(found["zone"]) or 0) if found["zone"] else None
    return (timedelta(seconds=seconds), offset) if abs(offset or 0) < DAY_SECONDS else (None, None)


def has_short_year(day: str) -> bool:
    return not re.search(r"\d{4}", day)


def middle_year(years: Iterable[int]) -> int:
    """Give the middle of the shortest run of years that end in the same two digits as these.

    >>> middle_year([2035, 1961, 1988, 2003]), middle_year([2021, 2049])
    (1969, 2035)
    """
    ends = sorted({year % 100 for year in years})
    length, first = min(((ends[i - 1] - end) % 100, end) for i, end in enumerate(ends))
    return _full_year((first + length // 2) % 100)


def in_century_near(moment: datetime, year: int) -> datetime:
    """Move a date by whole centuries, to be as near as it can to that year."""
    nearest = year - 49 + (moment.year - year + 49) % 100
    return moment.replace(year=nearest, day=1) + timedelta(moment.day - 1)  # 1900 had no leap day.


def are_compact_days(values: Iterable[str]) -> bool:
    """Tell whether numbers are all days, such as 20240131."""
    return all(_COMPACT_DAY.fullmatch(text) and parse_date(text, "ymd") for text in values)


def parse_serial(text: str) -> datetime | None:
    """Read the count of days that a spreadsheet shows for a date that has lost its format."""
    if not re.fullmatch(r"[1-7]\d{4}(?:[.,]\d+)?", text):
        return None
    return datetime(1899, 12, 30) + timedelta(seconds=round(float(text.replace(",", ".")) * 86400))


def is_date(text: str) -> bool:
    """Tell whether text is a date in some order, and not merely a number like 20240131."""
    return not text.isdigit() and any(parse_date(text, order) for order in ("dmy", "mdy"))


def needs_order(text: str) -> bool:
    """Tell whether the order of day and month changes how text is read."""
    return parse_date(text, "dmy") != parse_date(text, "mdy")


def proofs_of_order(values: Iterable[str]) -> dict[str, str]:
    """Find, for each order of day and month, a value that can be read in no other."""
    proofs: dict[str, str] = {}
    for text in values:
        possible = [order for order in ("dmy", "mdy") if parse_date(text, order)]
        if len(possible) == 1:
            proofs.setdefault(possible[0], text)
    return proofs


def may_start_with_year(values: Sequence[str]) -> bool:
    """Tell whether dates like 24-01-31 lie much closer together if the year comes first."""
    if not all(re.fullmatch(r"\d\d[-/.]\d\d[-/.]\d\d", text) for text in values):
        return False
    firsts, lasts = ({text[part] for text in values} for part in (slice(2), slice(-2, None)))
    return 2 * len(firsts) < len(lasts) and all(parse_date(text, "ymd") for text in values)


def all_fit(values: Iterable[str], order: str) -> bool:
    """Tell whether every value that is a date in some order is one in this order."""
    return all(parse_date(text, order) or not is_date(text) for text in values)


def days_and_times(cells: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Split dates from their times, since each part has far fewer distinct values to parse."""
    days, times = pc.extract_regex(cells, _DAY_AND_TIME).flatten()
    return days, times


def at_times(days: pa.Array, times: pa.Array) -> pa.Array:
    """Add the texts of times, as `days_and_times` gives them, to the `timestamps` of their days."""
    offsets = pa.nulls(len(days), pa.int64())
    if days.type == ZONED:
        days, offsets = days.flatten()
    spans, own_offsets = arrays.by_value(times, _times_of_day).flatten()
    return _with_offsets(pc.add(days, spans), pc.coalesce(own_offsets, offsets.cast(pa.int64())))


def _times_of_day(texts: list[str]) -> pa.Array:
    """Read times as a pair of arrays: their spans from midnight in UTC, and their offsets."""
    times = list(map(_time_of_day, texts))
    ticks = [
        None if span is None else span // _MICROSECOND - (offset or 0) * 10**6
        for span, offset in times
    ]
    fields = [arrays.integers(ticks).view(DURATION), arrays.integers([each for _, each in times])]
    return pa.StructArray.from_arrays(fields, ["span", "offset"])


def timestamps(moments: Iterable[datetime | None]) -> pa.Array:
    """Give timestamps, or ZONED dates if any has an offset."""
    ticks: list[int | None] = []
    offsets: list[int | None] = []
    for moment in moments:
        ahead = moment.utcoffset() if moment else None
        since = moment.replace(tzinfo=None) - _EPOCH - (ahead or timedelta()) if moment else None
        ticks.append(None if since is None else since // _MICROSECOND)
        offsets.append(None if ahead is None else int(ahead.total_seconds()))
    return _with_offsets(arrays.integers(ticks).view(TIMESTAMP), arrays.integers(offsets))


def _with_offsets(in_utc: pa.Array, offsets: pa.Array) -> pa.Array:
    return in_utc if offsets.null_count == len(offsets) else zoned_dates(in_utc, offsets)


def is_dates(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) or kind == ZONED)


def in_one_type(parts: Sequence[pa.Array]) -> pa.Array:
    """Join the batches of a column whose dates have zones, in a type that any library can read.

    That is timestamps in the zone that fits them all, or without one if that is UTC. Dates of
    several places become ISO 8601 text, since Arrow has no other way to keep each one's clock.
    """
    column = concatenate([ArrowColumn(part) for part in parts])
    dates = column.zoned()
    if dates is None:
        return timestamps(column.cells())
    in_utc = arrays.from_numpy(dates.in_utc.astype("M8[us]").view(np.int64), dates.present())
    if not dates.zone and not np.nan_to_num(dates.offsets).any():
        return in_utc.view(TIMESTAMP)
    zone = dates.zone or zones.zone_of(zones.daily_offsets(dates.numbers()[0], dates.offsets))
    if zone and not np.isnan(dates.offsets[dates.present()]).any():
        return in_utc.view(pa.timestamp("us", zone))
    return arrays.strings([cell and cell.isoformat() for cell in dates.cells()])


def parse_duration(text: str) -> int | None:
    """Read "2 days 03:00:00" or "1:30" as microseconds."""
    found = re.fullmatch(_SPAN, text)
    if not found or not text:
        return None
    days, hours, minutes = (int(found[name] or 0) for name in ("days", "hours", "minutes"))
    clock = (hours * 60 + minutes) * 60 * 10**6 + round(float(found["seconds"] or 0) * 1e6)
    return days * 86_400 * 10**6 + (-clock if found["sign"] == "-" else clock)


def durations(values: Iterable[str]) -> pa.Array:
    return arrays.integers([parse_duration(text) for text in values]).view(DURATION)
