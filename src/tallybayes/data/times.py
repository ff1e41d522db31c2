"""Times of day, as seconds since midnight."""

import datetime as dt
import re

DAY_SECONDS = 86_400
_CLOCK = re.compile(
    r"(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>(?:[0-5]\d|60)(?:[.,]\d+)?))?"
    r"\s?(?P<half>[ap]\.?m\.?)?",
    re.IGNORECASE,
)
_OFFSET = re.compile(r"(?P<sign>[-+])(?P<hours>\d\d?)(?::?(?P<minutes>[0-5]\d))?$")


def parse_offset(text: str) -> int | None:
    """Read the offset from UTC that text ends in, as seconds.

    >>> [parse_offset(text) for text in ("+05:30", "GMT-8", "+0100", "Z")]
    [19800, -28800, 3600, None]
    """
    found = _OFFSET.search(text)
    if not found:
        return None
    seconds = 3600 * int(found["hours"]) + 60 * int(found["minutes"] or 0)
    return -seconds if found["sign"] == "-" else seconds


def parse_time(text: str) -> float | None:
    """Read a time as seconds since midnight. Hours may pass 24, as they do in timetables.

    >>> [parse_time(text) for text in ("14:35", "2:35 PM", "00:00:01.5", "14:35 PM", "1:2")]
    [52500.0, 52500.0, 1.5, None, None]
    """
    found = _CLOCK.fullmatch(text.strip())
    if not found:
        return None
    hour = int(found["hour"])
    if found["half"]:
        if hour > 12:
            return None
        hour = hour % 12 + (12 if found["half"][0] in "pP" else 0)
    # Cut to microseconds, as Python's own times are.
    second = float((found["second"] or "0")[:9].replace(",", "."))
    return 3600 * hour + 60 * int(found["minute"]) + second


def is_time(text: str) -> bool:
    """Tell whether text is a time within one day."""
    seconds = parse_time(text)
    return seconds is not None and seconds <= DAY_SECONDS


def seconds_of(time: dt.time) -> float:
    """Give the seconds since midnight on the time's own clock, whatever its zone."""
    return 3600 * time.hour + 60 * time.minute + (time.second + time.microsecond / 1e6)


def format_time(seconds: float) -> str:
    """Write seconds since midnight as a clock shows them.

    >>> [format_time(seconds) for seconds in (52500, 3601, 1.25, -60)]
    ['14:35', '01:00:01', '00:00:01.25', '-00:01']
    """
    minutes, microseconds = divmod(round(abs(seconds) * 1e6), 60 * 10**6)
    sign = "-" if seconds < 0 else ""
    text = f"{sign}{minutes // 60:02}:{minutes % 60:02}"
    if microseconds:
        text += f":{microseconds / 1e6:09.6f}".rstrip("0").removesuffix(".")
    return text
