"""Periods as people write them, such as 2024Q1 or Mar 2024, read as the day on which they begin."""

import datetime as dt
import re

from tallybayes.data.cells import key_of
from tallybayes.data.columns import CellError, Column, Floats, ObjectColumn

_MONTHS = (  # Not the calendar module's, which follow the locale.
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_MONTHS_IN = {"m": 1, "q": 3, "h": 6}
_GAP = r"[-_/.,' ]*"
_YEAR = r"(?:fy ?)?(?P<year>\d{4}|\d\d)"
_PART = r"(?P<part>[mqhw] ?\d\d?|\d[qh]|[a-z]{3,9})"
_FORMS = (
    rf"{_YEAR}{_GAP}{_PART}",
    rf"{_PART}{_GAP}{_YEAR}",
    r"(?P<year>\d{4})[-/](?P<part>\d\d?)",
    r"(?P<part>\d\d?)[-/](?P<year>\d{4})",
    r"fy ?(?P<year>\d{4}|\d\d)(?P<part>)",
)


def start_of(text: str) -> dt.date | None:
    """Give the first day of a month, quarter, half, ISO week or financial year, if it is one.

    >>> [str(start_of(text)) for text in ("2024Q2", "Mar-24", "2024-W05", "11/2023", "Q5 2024")]
    ['2024-04-01', '2024-03-01', '2024-01-29', '2023-11-01', 'None']
    """
    for form in _FORMS:
        if found := re.fullmatch(form, text.strip().lower(), re.ASCII):
            year = int(found["year"])
            if len(found["year"]) == 2:
                year += 2000 if year < 69 else 1900  # As strptime does.
            try:
                return _start(year, found["part"] or "1")
            except ValueError:
                return None
    return None


def _start(year: int, part: str) -> dt.date:
    if part.isalpha():
        (month,) = [i for i, name in enumerate(_MONTHS, 1) if name.startswith(part)]
        return dt.date(year, month, 1)
    unit, number = part.strip("0123456789 ") or "m", int(part.strip("mqhw"))
    if unit == "w":
        # Some calendars number a week 0 or 53 in any year.
        return dt.date.fromisocalendar(year, 1, 1) + dt.timedelta(weeks=number - 1)
    return dt.date(year, 1 + (number - 1) * _MONTHS_IN[unit], 1)


def times_of(column: Column) -> tuple[Floats, str | None]:
    """Read numbers, dates or periods, as `Column.numbers` does."""
    try:
        return column.numbers()
    except CellError as error:
        if start_of(str(error.cell)) is None:
            raise
    keys = list(map(key_of, column.cells()))
    starts = {key: start_of(key) for key in set(keys) if key}
    return ObjectColumn([key and (starts[key] or key) for key in keys]).numbers()
