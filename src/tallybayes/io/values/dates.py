"""Dates, times and durations in their usual formats."""

import functools
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tallybayes.data import arrays
from tallybayes.data.times import DAY_SECONDS, parse_time

TIMESTAMP = pa.timestamp("us")
DURATION = pa.duration("us")
_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)
_LONGEST_DATE = 60
_BEFORE_TIME = "(?:T|,? +(?:at )?)"
_SPACE = "[ \u00a0\u202f]"
_TIME = (
    rf"{_BEFORE_TIME}(?P<clock>\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?{_SPACE}?(?:[ap]\.?m\.?)?)"
    r" ?(?:Z|UTC|GMT)?(?P<zone>[-+]\d\d(?::?\d\d)?)?"
)
# Any text, and the time that it may end in. Arrow would make a column of each named group in that.
_DAY_AND_TIME = rf"(?is)^(?P<day>.*?)(?P<time>{re.sub(r'[?]P<[a-z]+>', '?:', _TIME)}|)$"
_DAYS_IN_FIGURES = (
    r"(?P<year>\d{4})(?P<by>[-/.]) ?(?P<month>\d\d?)(?P=by) ?(?P<day>\d\d?)\.?",
    # With full stops and a short year, only padding tells 01.02.24 from version 1.2.24.
    r"(?!\d\.\d\d?\.\d\d\.?$|\d\d\.\d\.\d\d\.?$)"
    r"(?P<first>\d\d?)(?P<by>[-/.]) ?(?P<next>\d\d?)(?P=by) ?(?P<year>\d{4}|\d\d)\.?",
    r"(?P<year>\d{4})[年년] ?(?P<month>\d\d?)[月월] ?(?P<day>\d\d?)[日일]",
    r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
)
_MONTH_NAME = "(?i)jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_SPAN = (
    r"(?:(?P<days>-?\d{1,8}) days?,? ?)?"
    r"(?:(?P<sign>[-+]?)(?P<hours>\d{1,6}):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?)?"
)


def parse_date(text: str, order: str) -> datetime | None:
    """Read a date, in UTC if it names a zone. `order` matters only to one like 01/02/2024.

    >>> print(parse_date("2 Jan 2024 3:04 PM", "dmy"), parse_date("01/02/24", "mdy"))
    2024-01-02 15:04:00 2024-01-02 00:00:00
    """
    parts = re.match(_DAY_AND_TIME, text) if len(text) <= _LONGEST_DATE else None
    if parts is None:
        return None
    try:
        day = _day_in_figures(parts["day"], order) or _day_in_words(parts["day"])
        time = _time_of_day(parts["time"])
        return None if day is None or time is None else day + time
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
    if one != other:
        return None
    moment: datetime = one.astimezone(UTC) if one.tzinfo else one
    return moment.replace(tzinfo=None)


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
    if name and offset is None:
        raise ValueError(name)  # A name such as CST stands for several zones.
    return offset


def _time_of_day(text: str) -> timedelta | None:
    """Read the time that follows a day, as a span from that day's midnight in UTC.

    A column can hold 86,400 of these, which would take dateutil ten times as long.
    """
    if not text:
        return timedelta()
    found = re.fullmatch(_TIME, text, re.IGNORECASE)
    seconds = parse_time(found["clock"]) if found else None
    if found is None or seconds is None or seconds >= DAY_SECONDS + 3600:
        return None
    span = timedelta(seconds=seconds)
    if zone := (found["zone"] or "").replace(":", ""):
        offset = timedelta(hours=int(zone[1:3]), minutes=int(zone[3:] or 0))
        span += offset if zone[0] == "-" else -offset
    return span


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


def iso_dates(cells: pa.Array) -> pa.Array | None:
    """Read cells that are all in ISO 8601, or give None."""
    for kind in (TIMESTAMP, pa.timestamp("us", "UTC")):
        try:
            cells.slice(0, 64).cast(kind)
            return cells.cast(kind).view(TIMESTAMP)
        except pa.ArrowInvalid:
            continue
    return None


def days_and_times(cells: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Split dates from their times, since each part has far fewer distinct values to parse."""
    days, times = pc.extract_regex(cells, _DAY_AND_TIME).flatten()
    return days, times


def times_of_day(texts: Iterable[str]) -> pa.Array:
    """Read the times that `days_and_times` gives, as durations from midnight in UTC."""
    spans = map(_time_of_day, texts)
    ticks = [None if span is None else span // _MICROSECOND for span in spans]
    return arrays.integers(ticks).view(DURATION)


def timestamps(moments: Iterable[datetime | None]) -> pa.Array:
    since = [(moment - _EPOCH) // _MICROSECOND if moment else None for moment in moments]
    return arrays.integers(since).view(TIMESTAMP)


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
