"""What one Python value means as a category, as a number, or as missing."""

import datetime as dt
import decimal
import math
import numbers
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from tallybayes.data.times import format_time, is_time, parse_time, seconds_of

_EPOCH = dt.datetime(1970, 1, 1)
_SECOND = np.timedelta64(1, "s")
ISO_DATE = r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)? ?(?:Z|[-+]\d\d(?::?\d\d)?)?)?"
_ISO_DATE = re.compile(ISO_DATE, re.ASCII)
_FLOAT32_DIGITS = 6
_MOST_TYPED = 12  # Characters of a number.
_FRACTION = re.compile(r"-?\d{1,8}\.\d+(?:e-\d+)?", re.ASCII)


def is_missing(cell: Any) -> bool:
    """Recognise None, NaN, NaT and pandas' NA."""
    cell = _scalar(cell)
    if cell is None or type(cell).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return True
    scalar = isinstance(cell, float | np.generic | decimal.Decimal)
    return scalar and bool(cell != cell)


def _scalar(cell: Any) -> Any:
    """Take the value out of an array that has no dimensions."""
    return cell[()] if isinstance(cell, np.ndarray) and not cell.ndim else cell


def type_of(cell: Any) -> str:
    """Name a cell's type, in the words of `Column.type`."""
    cell = _scalar(cell)
    if isinstance(cell, str | bytes):
        return "string"
    if isinstance(cell, bool | np.bool_):
        return "boolean"
    if isinstance(cell, dt.date | np.datetime64) or type(cell).__name__ == "Period":
        return "date"
    if isinstance(cell, dt.time):
        return "time"
    if isinstance(cell, dt.timedelta | np.timedelta64):
        return "duration"
    if isinstance(cell, numbers.Real | decimal.Decimal):
        return "number"
    is_list = isinstance(cell, list | tuple) or (isinstance(cell, np.ndarray) and cell.ndim)
    if is_list and all(word is None or isinstance(word, str | bytes) for word in cell):
        return "words"
    return "vector" if is_number_list(cell) else "object"


def is_number_list(cell: Any) -> bool:
    """Recognise a list, tuple or one-dimensional array of numbers, some of which may be None."""
    if isinstance(cell, np.ndarray) and cell.dtype != object:
        return cell.ndim == 1 and cell.dtype.kind in "iuf"
    return isinstance(cell, list | tuple | np.ndarray) and all(
        each is not bool and issubclass(each, numbers.Real | type(None))
        for each in set(map(type, cell))
    )


def iso_date(text: str) -> dt.datetime | None:
    """Read a date as ISO 8601 and databases write it, with or without a time and an offset.

    >>> iso_date("2024-01-31 06:00"), iso_date("2024-02-31"), iso_date("2024-01")
    (datetime.datetime(2024, 1, 31, 6, 0), None, None)
    """
    try:
        return dt.datetime.fromisoformat(text) if _ISO_DATE.fullmatch(text) else None
    except ValueError:
        return None


def type_as_written(cell: Any) -> str:
    """Like `type_of`, but a string that is a time of day or an ISO date is of that type."""
    if isinstance(cell, str):
        return "date" if iso_date(cell) else "time" if is_time(cell) else "string"
    return type_of(cell)


def written_type(cells: Iterable[Any]) -> str | None:
    """Give "time" or "date" if that is what all the cells are, apart from blank ones."""
    types = (type_as_written(cell) for cell in cells if not is_blank(cell))
    first = next(types, None)
    return first if first in ("time", "date") and all(each == first for each in types) else None


def is_blank(cell: Any) -> bool:
    return not cell if isinstance(cell, str) else is_missing(cell)


def key_of(cell: Any) -> str | None:
    """Format a category so that equal values of different types are one.

    >>> [key_of(cell) for cell in (7, 7.0, "7", "007", True, dt.date(2024, 1, 31), math.nan)]
    ['7', '7', '7', '007', 'true', '2024-01-31', None]
    """
    if type(cell) is int:  # The usual label, which the tests below take ten times as long to find.
        return str(cell)
    cell = _scalar(cell)
    if isinstance(cell, str):
        return str.__str__(cell)
    if is_missing(cell):
        return None
    match type_of(cell):
        case "string":
            return decoded(cell)
        case "boolean":
            return "true" if cell else "false"
        case "date":
            return _utc(cell).isoformat().removesuffix("T00:00:00")
        case "duration":
            return str(dt.timedelta(seconds=number_of(cell)[0]))
        case "number" if isinstance(cell, numbers.Integral) or (
            abs(cell) < 2.0**64 and cell == int(cell)
        ):
            return str(int(cell))
        case "number":
            # By way of str, a float32 keeps its short form: 1.2, not 1.2000000476837158.
            return repr(float(str(cell) if isinstance(cell, np.floating) else cell))
    return str(cell)


def written_form(cell: Any) -> str | None:
    """Write a cell for people: as its key, except that a date keeps its clock and offset."""
    is_zoned = isinstance(cell, dt.datetime) and cell.tzinfo is not None
    return cell.isoformat() if is_zoned else key_of(cell)


def float32_key(key: str) -> str:
    """Give the key that a float had before it was widened from float32, if it can have been.

    >>> float32_key("0.10000000149011612"), float32_key("0.10000000149")
    ('0.1', '0.10000000149')
    """
    if not _FRACTION.fullmatch(key):
        return key
    narrow = np.float32(key)
    return str(key_of(narrow)) if float(narrow) == float(key) else key


def as_typed(key: str) -> str:
    """Drop the digits that widening a float32 gave a number, but none that someone wrote.

    >>> as_typed("4.300000190734863"), as_typed("100000.125")
    ('4.3', '100000.125')
    """
    return float32_key(key) if len(key) > _MOST_TYPED else key


def decoded(key: bytes) -> str:
    """Turn the kernel's bytes back into text, whatever they hold."""
    try:
        return key.decode(errors="surrogatepass")
    except UnicodeDecodeError:
        return key.decode(errors="backslashreplace")


def number_of(cell: Any) -> tuple[float, str | None]:
    """Give a cell's numeric value and its unit: "number", "date", "time" or "duration".

    Dates count seconds from 1970 in UTC, times seconds from midnight, and durations seconds.
    A missing value is NaN with no unit. Anything else raises ValueError.
    """
    if is_missing(cell):
        return math.nan, None
    cell = _scalar(cell)
    if isinstance(cell, str):
        cell = iso_date(cell) or cell
    match type_of(cell):
        case "number" | "boolean":
            return float(cell), "number"
        case "date":
            return (_utc(cell) - _EPOCH).total_seconds(), "date"
        case "time":
            return seconds_of(cell), "time"
        case "duration" if isinstance(cell, np.timedelta64):
            return float(cell.astype("m8[us]") / _SECOND), "duration"
        case "duration":
            return cell.total_seconds(), "duration"
        case "string" if isinstance(cell, str):
            if (seconds := parse_time(cell)) is not None:
                return seconds, "time"
            try:
                return number_of(float(cell) if cell.strip() else None)
            except ValueError:
                return number_of(dt.datetime.fromisoformat(cell))
    raise ValueError(cell)


def offset_of(cell: Any) -> float:
    """Give the seconds by which a date's clock is ahead of UTC, or NaN if it has no zone."""
    moment = iso_date(cell) if isinstance(cell, str) else cell
    if not isinstance(moment, dt.datetime) or moment.tzinfo is None:
        return math.nan
    return (moment.utcoffset() or dt.timedelta()).total_seconds()


def format_number(x: float, unit: str | None, digits: int = 6) -> str:
    """Format what `number_of` gives, for people.

    >>> format_number(86400.0, "date"), format_number(1234567.0, "number")
    ('1970-01-02', '1234567')
    """
    if unit == "time" and math.isfinite(x):
        return format_time(round(x, digits - 6))
    if unit in ("date", "duration") and -6e10 < x < 2.5e11:
        span = dt.timedelta(seconds=round(x, digits - 6))
        return str(span) if unit == "duration" else str(key_of(_EPOCH + span))
    if digits > _FLOAT32_DIGITS:
        x = float(as_typed(repr(float(x))))
    return f"{x:.0f}" if 10.0**digits <= abs(x) < 1e15 else f"{x:.{digits}g}"


def _utc(moment: Any) -> dt.datetime:
    moment = getattr(moment, "start_time", moment)  # pandas' Period
    if isinstance(moment, np.datetime64):
        moment = moment.astype("datetime64[us]").item()
    if not isinstance(moment, dt.datetime):
        return dt.datetime.combine(moment, dt.time())
    written = dt.datetime.combine(moment.date(), moment.time())
    return written - (moment.utcoffset() or dt.timedelta())
