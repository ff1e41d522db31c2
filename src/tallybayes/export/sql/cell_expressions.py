"""Reading a cell in SQL as Python does: as a category, or as a number with its bin or code."""

import contextlib
import datetime as dt
import math
import sys
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from tallybayes.data import zones
from tallybayes.data.cells import key_of
from tallybayes.data.clocks import Clock
from tallybayes.data.cycles import Cycle
from tallybayes.data.vocabulary import Vocabulary, keys_of, synonyms
from tallybayes.export.exportable import with_widened
from tallybayes.export.sql.query import Step, Writer, number

_BIGINT_LIMIT = 9e18  # Anything less fits in a BIGINT.

_BRANCHES = 8  # Branches in each CASE of a search, so that 256 bins take about 11 comparisons.
_LARGEST = sys.float_info.max
_LATEST = 1e18  # Seconds from 1970, beyond any finite date.


def category(step: Step, cell: str, vocabulary: Vocabulary) -> tuple[str, dict[str, int]]:
    """The cell as a string, or NULL if missing; and the id of each literal that it may equal."""
    writer = step.query.writer
    dialect = writer.dialect
    ids = {key: i for i, key in enumerate(keys_of(vocabulary))}
    truth_words = synonyms(vocabulary)
    if truth_words and not dialect.casts_booleans:
        return _truth_value(cell, ids, truth_words)
    # A database may turn a value into another string than Python's.
    ids |= {key: i for key, i in (truth_words or _timestamps(ids)).items() if key not in ids}
    ids = {key: i for key, i in ids.items() if writer.can_hold(key)}

    text = _by_value(step, cell, ids)
    if dialect.ignores_trailing_spaces:
        text, ids = _mark_trailing_spaces(text, ids)
    if len({key.casefold() for key in ids}) < len(ids) and not truth_words:
        # Under a case-blind collation, a row would join with several of these.
        text = writer.fill(dialect.case_sensitive, text)
    return text, {writer.string(key): i for key, i in ids.items()}


def _truth_value(
    cell: str, ids: Mapping[str, int], truth_words: Mapping[str, int]
) -> tuple[str, dict[str, int]]:
    """Read a truth value with no cast, by literals that take the type of the column.

    An integer column would reject the literal 'true', so a model of 0 and 1 uses digits alone.
    """
    words = ids if all(key.isdigit() for key in ids) else truth_words
    branches = []
    for key, i in ids.items():
        literals = ", ".join(f"'{word}'" for word in words if words[word] == i)
        branches.append(f"WHEN {cell} IN ({literals}) THEN '{key}'")
    text = f"CASE {' '.join(branches)} WHEN {cell} IS NOT NULL THEN '?' END"
    return text, {f"'{key}'": i for key, i in ids.items()}


def _mark_trailing_spaces(text: str, ids: Mapping[str, int]) -> tuple[str, dict[str, int]]:
    """Add ~ after a trailing space, so that it counts; and after a ~, so that no two collide."""
    marked = f"CASE WHEN {text} LIKE '% ' OR {text} LIKE '%~' THEN {text} || '~' ELSE {text} END"
    return marked, {f"{key}~" if key.endswith((" ", "~")) else key: i for key, i in ids.items()}


def _timestamps(ids: dict[str, int]) -> dict[str, int]:
    """If every value is a date or a time, format them as SQL does: with a space for the T."""
    found: dict[str, int] = {}
    for key, i in ids.items():
        try:
            moment = dt.datetime.fromisoformat(key)
        except ValueError:
            return {}
        if key_of(moment) != key:
            return {}
        full = moment.isoformat(" ", "microseconds")
        short = full.rstrip("0").removesuffix(".")
        found |= dict.fromkeys([full, short, f"{short}+00", full.removesuffix("000")], i)
    return found


def _by_value(step: Step, cell: str, keys: Collection[str]) -> str:
    """The cell as a string to find among `keys`, or NULL for a missing value.

    The number 7.0 is the value "7", but the string "7.0" is not, so the cell's type decides.
    """
    writer = step.query.writer
    dialect, numbers = writer.dialect, _numbers(keys)
    text = writer.fill(dialect.text, cell)
    if not numbers or dialect.is_real is None:
        return text
    x = writer.fill(dialect.real, cell)
    whole = writer.fill("CAST(CAST({x} AS {integer}) AS {string})", x)
    # No two databases format a fraction alike, so those are matched as numbers.
    is_real = writer.fill(dialect.is_real, cell)
    rest = {
        writer.exact(n): [writer.string(key)] for n, key in numbers.items() if _is_not_bigint(n)
    }
    unseen = "?"
    while unseen in keys:
        unseen += "?"
    (other,) = step.look_up(f"CASE WHEN {is_real} THEN {x} END", rest, [writer.string(unseen)])
    return (
        f"CASE WHEN NOT ({is_real}) THEN {text} "
        f"WHEN {writer.fill(dialect.number, x)} IS NULL THEN NULL "
        f"WHEN ABS({x}) < {writer.exact(_BIGINT_LIMIT)} AND {x} = ROUND({x}) THEN {whole} "
        f"ELSE {other} END"
    )


def _numbers(keys: Collection[str]) -> dict[float, str]:
    """The finite numbers that Python would match with a key, and those keys."""
    found = {}
    for key in keys:
        with contextlib.suppress(ValueError):
            if math.isfinite(x := float(key)) and key_of(x) == key:
                found[x] = key
    return with_widened(found)


def _is_not_bigint(x: float) -> bool:
    return not x.is_integer() or abs(x) >= _BIGINT_LIMIT


def quantity(writer: Writer, cell: str, unit: str | None, clock: Clock | None = None) -> str:
    """The cell as a double, or NULL for a missing value. Dates and durations become seconds."""
    dialect = writer.dialect
    match unit:
        case "number" | None:
            return writer.fill(dialect.number, cell)
        case "date":
            in_utc = dialect.date_in_utc if clock and clock.always_utc else None
            return writer.double(writer.fill(in_utc or dialect.date, cell))
        case "duration":
            return writer.double(writer.fill(dialect.duration, cell))
    raise TypeError(f"A quantity in the unit {unit!r} cannot be read in SQL.")


def in_zone(writer: Writer, seconds: str, is_utc: str, zone: str) -> str:
    """A date on a zone's clock if `is_utc` is 1, and otherwise as it is.

    The zone's changes are written out, since few databases are sure to know them.
    """
    instants, offsets = zones.changes(zone)
    offset = _search(writer, seconds, instants, offsets)
    return f"{seconds} + CASE WHEN {is_utc} = 1 THEN {offset} ELSE 0 END"


def clock_text(writer: Writer, cell: str) -> str:
    """A time of day as text such as 02:35 pm.

    Tables hold times both as text and as TIME, and some databases' casts to TIME ignore "pm".
    """
    text = writer.fill("LOWER(TRIM(CAST({x} AS {string})))", cell)
    padded = writer.concatenate(["'0'", text])
    return f"CASE WHEN {text} LIKE '_:%' THEN {padded} ELSE {text} END"


def clock_seconds(writer: Writer, text: str) -> str:
    """The seconds since midnight, from the result of `clock_text`."""
    hour = writer.double(f"SUBSTRING({text}, 1, 2)")
    hour = (
        f"CASE WHEN {text} LIKE '12%a%' THEN 0 WHEN {text} LIKE '12%' THEN 12 "
        f"WHEN {text} LIKE '%p%' THEN {hour} + 12 ELSE {hour} END"
    )
    minute = writer.double(f"SUBSTRING({text}, 4, 2)")
    rest = f"SUBSTRING({text}, 7)"
    for piece in (".m.", "a", "p", "m", " "):
        rest = f"REPLACE({rest}, '{piece}', '')"
    second = f"CASE WHEN {text} LIKE '__:__:%' THEN {writer.double(rest)} ELSE 0 END"
    return f"CASE WHEN {text} LIKE '__:__%' THEN 3600 * {hour} + 60 * {minute} + {second} END"


def position_in(cycle: Cycle, seconds: str) -> str:
    """What `Cycle.positions` gives. An infinite date has none."""
    position = seconds
    for offset, period, unit in cycle.steps:
        x = f"({position} + {offset})"
        position = f"FLOOR(({x} - FLOOR({x} / {period}) * {period}) / {unit}) * {unit}"
    return f"CASE WHEN ABS({seconds}) <= {number(_LATEST)} THEN {position} END"


def clipped(writer: Writer, x: str, low: float, high: float) -> str:
    least, most = writer.exact(low), writer.exact(high)
    return f"CASE WHEN {x} < {least} THEN {least} WHEN {x} > {most} THEN {most} ELSE {x} END"


def code(writer: Writer, x: str, vocabulary: Vocabulary) -> tuple[str, dict[str, int]]:
    """A double as the key of a lookup, and the id of each literal that it may equal."""
    codes = np.array([float(key) for key in keys_of(vocabulary)])
    if np.isinf(codes).any():
        # An infinity has no literal, so the largest double stands for it.
        codes = np.clip(codes, -_LARGEST, _LARGEST)
        x = clipped(writer, x, -_LARGEST, _LARGEST)
    ids = with_widened({each: i for i, each in enumerate(codes.tolist())})
    return x, {writer.exact(each): i for each, i in ids.items()}


def bin_index(writer: Writer, x: str, edges: Sequence[float]) -> str:
    """Search for x among the edges: 0 for a missing value, or one more than its bin."""
    search = _search(writer, x, edges, range(1, len(edges) + 2))
    return f"CASE WHEN {x} IS NULL THEN 0 ELSE {search} END"


def _search(writer: Writer, x: str, edges: Sequence[float], results: Sequence[int]) -> str:
    """Give the result for the bin that x is in."""

    def below(edge: float) -> str:
        if edge == math.inf:
            return f"{x} <= {writer.exact(_LARGEST)}"
        return f"{x} < {writer.exact(edge)}"

    def search(first: int, stop: int, indent: str) -> str:
        if stop - first == 1:
            return str(results[first])
        size = math.ceil((stop - first) / _BRANCHES)
        *starts, last = range(first, stop, size)
        separator = " " if size == 1 else f"\n{indent}"
        branches = [
            f"WHEN {below(edges[i + size - 1])} THEN {search(i, i + size, indent + '  ')}"
            for i in starts
        ]
        return separator.join(["CASE", *branches, f"ELSE {search(last, stop, indent + '  ')} END"])

    return search(0, len(edges) + 1, " " * 6)
