"""The cycles of the calendar, by which a date can be seen: the week, day, month and year.

Each needs only arithmetic, so SQL, ONNX and the report find the same bins as Python.
"""

import datetime as dt
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tallybayes.data.columns import Floats

_DAY = 86_400
_YEAR = 31_556_952  # 365.2425 days, which never strays more than two days from the calendar.
_WEEKDAYS = "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"
_MONTHS = "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"


class Remainder(NamedTuple):
    """The step from x to (x + offset) mod period, rounded down to a multiple of `unit`."""

    offset: int
    period: int
    unit: int


@dataclass(frozen=True)
class Cycle:
    """A `period` in seconds, which began `offset` seconds before 1970, cut into equal bins.

    Each bin has one of the `labels`, and `phrase` turns a label into the end of a sentence.
    `steps` lead from a date, in seconds from 1970, to the start of its bin.
    """

    period: int
    offset: int
    labels: tuple[str, ...]
    phrase: str
    steps: tuple[Remainder, ...]

    @classmethod
    def even(cls, period: int, offset: int, labels: tuple[str, ...], phrase: str) -> "Cycle":
        """A cycle whose turns are all equally long."""
        step = Remainder(offset, period, period // len(labels))
        return cls(period, offset, labels, phrase, (step,))

    @property
    def edges(self) -> Floats:
        return np.arange(1.0, len(self.labels)) * (self.period // len(self.labels))

    def positions(self, seconds: Floats) -> Floats:
        """How far into the cycle some dates' bins start; NaN for a missing or infinite date."""
        x = seconds
        with np.errstate(invalid="ignore"):
            for offset, period, unit in self.steps:
                x = x + offset
                x = np.floor((x - np.floor(x / period) * period) / unit) * unit
        return x


# Count from 1 March of the year 0, so that a leap day ends its year. Then centuries, years and
# months begin as if each had its average length, cut to whole days: 36,524.25, 365.25 and 30.6.
_DAY_OF_MONTH = (
    Remainder(0, 146_097 * _DAY, _DAY),  # Drops the time of day. Every 400 years are alike.
    Remainder(719_468 * _DAY + 3 * _DAY // 4, 146_097 * _DAY // 4, _DAY),
    Remainder(3 * _DAY // 4, 1461 * _DAY // 4, _DAY),
    Remainder(2 * _DAY // 5, 153 * _DAY // 5, _DAY),
)


def _ordinal(day: int) -> str:
    ending = "th" if 11 <= day <= 13 else {1: "st", 2: "nd", 3: "rd"}.get(day % 10, "th")
    return f"{day}{ending}"


def _half_hour(i: int) -> str:
    hour, start = divmod(30 * i, 60)
    return f"{hour:02}:{start:02}–{hour:02}:{start + 29}"


def _middle_day(i: int, n_bins: int) -> str:
    day = dt.date(1970, 1, 1) + dt.timedelta(seconds=(i + 0.5) * _YEAR / n_bins)
    return f"{day.day} {_MONTHS[day.month - 1]}"


CYCLES = {
    "weekday": Cycle.even(7 * _DAY, 3 * _DAY, _WEEKDAYS, "a {}"),  # 1970 began on a Thursday.
    "time_of_day": Cycle.even(_DAY, 0, tuple(_half_hour(i) for i in range(48)), "at {}"),
    "time_of_year": Cycle.even(_YEAR, 0, tuple(_middle_day(i, 72) for i in range(72)), "around {}"),
    "day_of_month": Cycle(
        31 * _DAY, 0, tuple(map(_ordinal, range(1, 32))), "on the {}", _DAY_OF_MONTH
    ),
}
