"""Which clock a model reads a column's dates on.

A date is read on its own clock: 09:00+10:00 is nine in the morning. But one in UTC, as databases
and ONNX hold them, does not say where it happened. So a model notes the zone of the dates that it
learns, and reads those in UTC on that zone's clock.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from tallybayes.data import zones
from tallybayes.data.columns import ArrayColumn, Column, ZonedColumn
from tallybayes.data.frames import Name


@dataclass(frozen=True)
class Clock:
    """`zone` is that of a column's dates in training, or None if they were of several places.

    With `always_utc`, every date is read in UTC, as model files before format 3 counted them.
    """

    zone: str | None = None
    always_utc: bool = False

    def applied(self, column: Column) -> Column:
        """Give the column with each date set to the clock that it is to be read on."""
        dates = column.zoned() if self.zone or self.always_utc else None
        if dates is None:
            return column
        if self.zone is None:
            return ArrayColumn(dates.in_utc)
        if dates.zone:
            return dates
        ours = zones.offsets_in(self.zone, dates.numbers()[0])
        return ZonedColumn(dates.in_utc, np.where(dates.offsets == 0, ours, dates.offsets))


class ZoneWatch:
    """Finds the zones of some columns, from the rows that pass on their way to being counted."""

    def __init__(self) -> None:
        self._seen: dict[Name, dict[tuple[int, int], float]] = {}
        self._named: dict[Name, str] = {}

    def add(self, columns: Mapping[Name, Column]) -> None:
        for name, column in columns.items():
            if (dates := column.zoned()) is not None:
                offsets = zones.daily_offsets(dates.numbers()[0], dates.offsets)
                self._seen.setdefault(name, {}).update(offsets)
                if dates.zone:
                    self._named.setdefault(name, dates.zone)

    def clocks(self, earlier: Mapping[Name, Clock]) -> dict[Name, Clock]:
        """Give the clocks of a model that had the `earlier` ones, once it has learnt these rows."""
        return {**earlier, **dict(self._changed(earlier))}

    def _changed(self, earlier: Mapping[Name, Clock]) -> Iterator[tuple[Name, Clock]]:
        for name, seen in self._seen.items():
            clock, named = earlier.get(name), self._named.get(name)
            if clock and (clock.zone is None or zones.fits(clock.zone, seen)):
                continue
            if clock and clock.zone and not zones.may_be_one_season(clock.zone):
                yield name, Clock()
            elif named and zones.fits(named, seen):
                yield name, Clock(named)
            elif clock or any(offset for _, offset in seen):
                # A fixed offset that no longer fits was only one season's.
                yield name, Clock(zones.zone_of(seen))
