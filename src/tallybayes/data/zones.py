"""Time zones: how far a zone's clock is from UTC, and which zone some dates were written in."""

import bisect
import datetime as dt
import functools
import zoneinfo
from collections.abc import Mapping
from importlib import resources

import numpy as np
from numpy.typing import NDArray

from tallybayes.data.times import DAY_SECONDS
from tallybayes.display import quoted
from tallybayes.errors import InputError

Seconds = NDArray[np.float64]

# Seconds from 1970 to 1900 and to 2100. Before and after, a clock is taken not to change.
_FIRST, _LAST = -2_208_988_800, 4_102_444_800
_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_NOWHERE = ("UTC", "GMT", "Etc")
# Under one season's fixed offset, their other season's +00:00 would be taken for UTC, and moved.
_SEASONALLY_UTC = ("Europe/London", "Atlantic/Azores")
_SPAN = 400 * DAY_SECONDS  # A zone's changes are looked up for so long at a time.


def fixed_zone(offset: int) -> str:
    """Name the zone that is always so many seconds ahead of UTC.

    >>> fixed_zone(19_800), fixed_zone(-3600)
    ('+05:30', '-01:00')
    """
    hours, minutes = divmod(abs(offset) // 60, 60)
    return f"{'-' if offset < 0 else '+'}{hours:02}:{minutes:02}"


def is_fixed(zone: str) -> bool:
    return zone.startswith(("+", "-"))


def may_be_one_season(zone: str) -> bool:
    """Tell whether `zone_of` may have named a zone from a single offset."""
    return is_fixed(zone) or zone in _SEASONALLY_UTC


def place_name(zone: str | None) -> str | None:
    """Give a zone's name if it is that of a place. UTC and +10:00 are not."""
    return None if zone is None or is_fixed(zone) or zone.split("/")[0] in _NOWHERE else zone


@functools.cache
def rules_of(zone: str) -> dt.tzinfo | None:
    try:
        return (
            dt.datetime.strptime(zone, "%z").tzinfo if is_fixed(zone) else zoneinfo.ZoneInfo(zone)
        )
    except (ValueError, LookupError, OSError):
        raise InputError(
            f"The time zone {quoted(zone)} is not known on this machine.",
            "Name one such as 'Europe/Paris', or bring the list up to date: pip install -U tzdata.",
        ) from None


def _offset_at(zone: str, instant: float) -> int:
    moment = _EPOCH + dt.timedelta(seconds=min(max(instant, _FIRST), _LAST))
    return int((moment.astimezone(rules_of(zone)).utcoffset() or dt.timedelta()).total_seconds())


@functools.cache
def _changes_in_span(zone: str, start: int) -> list[int]:
    """The instants at which a zone's clock changes. zoneinfo does not list them."""
    days = range(start, start + _SPAN + 1, DAY_SECONDS)
    offsets = [_offset_at(zone, day) for day in days]
    changes = []
    for day, before, after in zip(days, offsets, offsets[1:], strict=False):
        if before != after:
            seconds = range(day, day + DAY_SECONDS)
            is_changed = functools.partial(_differs, zone, before)
            changes.append(day + bisect.bisect_left(seconds, True, key=is_changed))
    return changes


def _differs(zone: str, offset: int, instant: float) -> bool:
    return _offset_at(zone, instant) != offset


def changes(zone: str, first: float = _FIRST, last: float = _LAST) -> tuple[list[int], list[int]]:
    """Give the instants at which a zone's clock changes, and its offsets before, between and after.

    They cover at least the time from `first` to `last`.
    """
    start, end = (int(min(max(x, _FIRST), _LAST)) // _SPAN * _SPAN for x in (first, last))
    spans = () if is_fixed(zone) else range(start, end + 1, _SPAN)
    instants = [instant for span in spans for instant in _changes_in_span(zone, span)]
    return instants, [_offset_at(zone, instant) for instant in (start, *instants)]


def offsets_in(zone: str, instants: Seconds) -> Seconds:
    """Give the seconds by which a zone is ahead of UTC at each instant, or NaN for NaN."""
    known = instants[~np.isnan(instants)]
    if not len(known):
        return instants
    starts, offsets = changes(zone, known.min(), known.max())
    found = np.array(offsets, np.float64)[np.searchsorted(starts, instants, "right")]
    return np.where(np.isnan(instants), np.nan, found)


def daily_offsets(instants: Seconds, offsets: Seconds) -> dict[tuple[int, int], float]:
    """Thin out some dates to one instant for each day and offset, which is enough for `zone_of`."""
    known = ~np.isnan(offsets)
    instants, offsets = instants[known], offsets[known]
    days = np.floor(instants / DAY_SECONDS)
    _, rows = np.unique(days * 2 * DAY_SECONDS + offsets, return_index=True)
    return {(int(days[row]), int(offsets[row])): float(instants[row]) for row in rows.tolist()}


def fits(zone: str, seen: Mapping[tuple[int, int], float]) -> bool:
    """Tell whether a zone's clock had every one of these `daily_offsets`."""
    return all(_offset_at(zone, instant) == offset for (_, offset), instant in seen.items())


def zone_of(seen: Mapping[tuple[int, int], float]) -> str | None:
    """Name a zone that fits these `daily_offsets`, or give None if they are of several places."""
    offsets = {offset for _, offset in seen}
    if len(offsets) == 1:
        seasonal = (zone for zone in _SEASONALLY_UTC if offsets != {0} and fits(zone, seen))
        return next(seasonal, fixed_zone(*offsets))
    return next((zone for zone in _places() if fits(zone, seen)), None)


@functools.cache
def _places() -> list[str]:
    """The zones under their present names. Of those that fit, the first is the likeliest meant."""
    regions = ("Europe/", "Australia/", "America/", "Asia/", "Pacific/", "Atlantic/", "Africa/")
    table = resources.files("tzdata.zoneinfo").joinpath("zone1970.tab").read_text("utf-8")
    zones = [line.split("\t")[2] for line in table.splitlines() if not line.startswith("#")]
    return [zone for region in regions for zone in zones if zone.startswith(region)]
