"""One column of cells, in whatever storage it came, and the views that the kinds need."""

import datetime as dt
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tallybayes.data.cells import (
    float32_key,
    is_blank,
    is_missing,
    is_number_list,
    key_of,
    number_of,
    offset_of,
    type_as_written,
    type_of,
    written_type,
)
from tallybayes.data.codes import factorise, indices_of, mix, renumbered
from tallybayes.data.zones import place_name
from tallybayes.kernel import MISSING, UNSEEN, loops

Floats = NDArray[np.float64]
Ids = NDArray[np.int32]
Array = NDArray[Any]
Rows = slice | NDArray[np.intp]
Strings = Any  # As the kernel takes them: see `kernel.twin.Strings`.

BATCH_ROWS = 2**18
EXACT_INTEGERS = 2**53  # From here on, neighbouring integers share a float.
_LONGEST_DATE = 64
_VECTORS_AT_ONCE = 1024
QUANTITIES = ("number", "date", "time", "duration")


class CellError(Exception):
    """A cell that cannot be read as its column's kind. The kind adds the place and the fix."""

    def __init__(self, row: int, cell: object) -> None:
        self.row = row
        self.cell = cell


class Column(ABC):
    """Cells of one attribute. The defaults work cell by cell; subclasses add the fast ways."""

    _numbered: tuple[loops.Vocabulary, Ids] | None = None

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, rows: Rows) -> "Column": ...

    @abstractmethod
    def cells(self) -> list[Any]:
        """The cells as Python values."""

    @property
    def type(self) -> str:
        """What the cells are.

        One of empty, number, date, time, duration, boolean, category, string, words, vector,
        counts and object. Strings that are all times of day, or all ISO dates, are of that type.
        """
        cells = [cell for cell in self.cells() if not is_missing(cell)]
        found = set(map(type_of, cells))
        if not found:
            return "empty"
        if "string" in found and (written := written_type(cells)):
            return written
        return found.pop() if len(found) == 1 else "object"

    @property
    def may_mix_types(self) -> bool:
        """Whether its storage lets one cell be a number, say, and another a string."""
        return False

    def present(self) -> NDArray[np.bool_]:
        return np.array([not is_missing(cell) for cell in self.cells()], dtype=bool)

    def absent(self) -> NDArray[np.bool_] | None:
        """Which missing cells are keys that a dict left out, or None if no dict did."""
        return None

    def numbers(self) -> tuple[Floats, str | None]:
        """The cells as floats, with NaN where missing, and their unit (see `number_of`)."""
        values, unit = [], None
        for row, cell in enumerate(self.cells()):
            try:
                value, its_unit = number_of(cell)
            except (ValueError, OverflowError):
                raise CellError(row, cell) from None
            unit = unit or its_unit
            if its_unit not in (None, unit):
                raise CellError(row, cell)
            values.append(value)
        return np.array(values, dtype=np.float64), unit

    def zoned(self) -> "ZonedColumn | None":
        """The cells as dates with their offsets from UTC, if they are dates and any has one."""
        cells = self.cells()
        first = next((cell for cell in cells if not is_blank(cell)), None)
        if type_as_written(first) != "date":
            return None
        offsets = np.array(list(map(offset_of, cells)))
        if np.isnan(offsets).all():
            return None
        try:
            seconds, _ = self.numbers()
        except CellError:  # The kind will meet it too, and can say where.
            return None
        names = {getattr(getattr(cell, "tzinfo", None), "key", None) for cell in cells} - {None}
        zone = place_name(names.pop()) if len(names) == 1 else None
        return ZonedColumn((seconds * 1e6).round().astype("M8[us]"), offsets, zone)

    def keys(self) -> tuple[Strings, int, Ids | None]:
        """The cells as categories: strings, how many, and each row's index among them.

        The indices are None when there is a string for each row, and MISSING for a missing cell.
        """
        return [key_of(cell) for cell in self.cells()], len(self), None

    def texts(self) -> tuple[Strings, NDArray[np.int64] | None]:
        """The cells as text: a string for each row, or words and the bounds of each row's."""
        cells = self.cells()
        if not any(type_of(cell) == "words" for cell in cells):
            return [cell if isinstance(cell, bytes) else key_of(cell) for cell in cells], None
        for row, cell in enumerate(cells):
            if type_of(cell) != "words" and not is_missing(cell):
                raise CellError(row, cell)
        lists = [() if is_missing(cell) else cell for cell in cells]
        bounds = np.cumsum([0, *map(len, lists)], dtype=np.int64)
        return [word for words in lists for word in words], bounds

    def number_lists(self) -> tuple[Array, Array, Floats]:
        """The rows that are not missing, the length of each one's list, and all their numbers."""
        rows, cells = np.flatnonzero(self.present()), self.cells()
        lists = [np.zeros(0)]
        for row in rows.tolist():
            try:
                if not is_number_list(cells[row]):
                    raise CellError(row, cells[row])
                lists.append(np.asarray(cells[row], np.float64))
            except OverflowError:
                raise CellError(row, cells[row]) from None
        return rows, np.array(list(map(len, lists[1:])), np.intp), np.concatenate(lists)

    def ids(self, vocabulary: loops.Vocabulary, add: bool) -> Ids:
        """Number the cells as categories."""
        if self._numbered is not None and add:
            values, codes = self._numbered
            places = np.append(indices_of(values, vocabulary, add), np.int32(MISSING))
            return renumbered(codes, places)
        strings, n, indices = self.keys()
        ids = np.empty(n + 1, np.int32)
        ids[n] = MISSING
        vocabulary.ids(strings, ids[:n], add)
        if not add and isinstance(strings, list):
            _match_widened_floats(strings, ids[:n], vocabulary)
        return ids[:n] if indices is None else renumbered(indices, ids)

    def numbered(self) -> tuple[loops.Vocabulary, Ids]:
        """The distinct categories, and each row's id among them. They are kept for `ids`."""
        if self._numbered is None:
            values = loops.Vocabulary()
            codes = self.ids(values, add=True)
            codes.flags.writeable = False  # Every caller is given this same array.
            self._numbered = values, codes
        return self._numbered

    def recoded(self, keys: Sequence[str], codes: Ids) -> "Column":
        """A column like this one, whose cells are the keys at these indices, or MISSING."""
        return ObjectColumn(np.array([*keys, None], object)[codes])

    def hashes(self) -> NDArray[np.uint64]:
        """A hash of each cell, whatever its storage and the other cells; 0 if it is missing."""
        column_type = self.type
        if column_type == "vector":
            starts = range(0, len(self), _VECTORS_AT_ONCE)
            parts = [self.take(slice(start, start + _VECTORS_AT_ONCE)) for start in starts]
            return np.concatenate([part._vector_hashes() for part in parts])
        if column_type in QUANTITIES:
            values = self.numbers()[0]
            hashes = np.where(np.isnan(values), np.uint64(0), ~(values + 0.0).view(np.uint64))
            # Floats lose the difference between large integers, and between "" and a missing cell.
            written = column_type in ("time", "date")
            lossy = np.isnan(values) if written else np.abs(values) >= EXACT_INTEGERS
            if len(rows := np.flatnonzero(lossy)):
                hashes[rows] = self.take(rows).key_hashes()
            return hashes
        hashes = self.key_hashes()
        if column_type == "object" or (column_type == "string" and self._has_a_quantity()):
            # A quantity among strings hashes as it would in a batch that has only its like.
            types = np.array(list(map(type_as_written, self.cells())))
            for quantity in QUANTITIES:
                if len(rows := np.flatnonzero(types == quantity)):
                    hashes[rows] = self.take(rows).hashes()
        return hashes

    def _vector_hashes(self) -> NDArray[np.uint64]:
        rows, lengths, values = self.number_lists()
        bounds = np.append(0, np.cumsum(lengths))
        positions = np.arange(len(values)) - np.repeat(bounds[:-1], lengths)
        entries = mix(mix(~(values + 0.0).view(np.uint64)) + positions.astype(np.uint64))
        hashes = np.zeros(len(self), np.uint64)
        hashes[rows] = np.diff(np.append(np.uint64(0), np.cumsum(entries))[bounds])
        return hashes

    def _has_a_quantity(self) -> bool:
        """Tell whether any string is a time of day or a date."""
        strings = (
            cell for cell in self.cells() if isinstance(cell, str) and len(cell) < _LONGEST_DATE
        )
        return any(type_as_written(s) != "string" for s in strings if ":" in s or "-" in s)

    def key_hashes(self) -> NDArray[np.uint64]:
        strings, n, indices = self.keys()
        hashes = np.zeros(n + 1, np.int64)
        loops.hash_strings(strings, hashes[:n])
        return (hashes[:n] if indices is None else hashes[indices]).view(np.uint64)

    def joined(self, others: Sequence[Self]) -> "Column":
        """This column with others of its class beneath it."""
        return ObjectColumn([cell for column in (self, *others) for cell in column.cells()])


class ObjectColumn(Column):
    """A list or object array. The kernel reads plain strings straight from it."""

    def __init__(self, cells: list[Any] | Array) -> None:
        self._cells = cells

    def __len__(self) -> int:
        return len(self._cells)

    def take(self, rows: Rows) -> Column:
        cells = self._cells
        if isinstance(rows, slice) or isinstance(cells, np.ndarray):
            return ObjectColumn(cells[rows])
        return ObjectColumn([cells[row] for row in rows.tolist()])

    def cells(self) -> list[Any]:
        return self._cells if isinstance(self._cells, list) else self._cells.tolist()

    @cached_property
    def _types(self) -> set[Any]:
        """The types of the cells, less None and, among strings, NaN."""
        cells = self.cells()
        types = set(map(type, cells)) - {type(None)}
        if types == {str, float} and all(cell != cell for cell in cells if type(cell) is float):
            return {str}
        return types

    @property
    def type(self) -> str:
        if self._types != {str}:
            return super().type
        return written_type(self._cells) or "string"

    @property
    def may_mix_types(self) -> bool:
        return len(self._types) > 1

    def present(self) -> NDArray[np.bool_]:
        if set(map(type, self.cells())) <= {str, int, bool}:
            return np.ones(len(self), bool)
        return super().present()

    def numbers(self) -> tuple[Floats, str | None]:
        if self._types and self._types <= {float, int, np.float64}:
            try:
                return ArrayColumn(np.array(self._cells, dtype=np.float64)).numbers()
            except OverflowError:
                pass
        return self._numbers

    @cached_property
    def _numbers(self) -> tuple[Floats, str | None]:
        return super().numbers()  # Kept, since a date is read again for each of its views.

    def zoned(self) -> "ZonedColumn | None":
        return self._zoned

    @cached_property
    def _zoned(self) -> "ZonedColumn | None":
        return super().zoned()

    def texts(self) -> tuple[Strings, NDArray[np.int64] | None]:
        return (self.cells(), None) if self._types <= {str, bytes} else super().texts()

    def keys(self) -> tuple[Strings, int, Ids | None]:
        return (self.cells(), len(self), None) if self._types == {str} else super().keys()

    def ids(self, vocabulary: loops.Vocabulary, add: bool) -> Ids:
        if self._numbered is not None and add:
            return super().ids(vocabulary, add)
        ids = np.empty(len(self), np.int32)
        try:
            vocabulary.ids(self._cells, ids, add)
        except TypeError:  # The kernel checks every cell before it adds any.
            return super().ids(vocabulary, add)
        return ids


class OmittedColumn(ObjectColumn):
    """The cells under a key that some dicts leave out. They are None where `absent`."""

    def __init__(self, cells: list[Any], absent: NDArray[np.bool_]) -> None:
        super().__init__(cells)
        self._absent = absent

    @classmethod
    def of(cls, records: Sequence[Mapping[Any, Any]], key: Any) -> ObjectColumn:
        """The records' cells under a key, as a plain column if they all have it."""
        cells, absent = [r.get(key) for r in records], [key not in r for r in records]
        return cls(cells, np.array(absent)) if any(absent) else ObjectColumn(cells)

    def take(self, rows: Rows) -> Column:
        return OmittedColumn(super().take(rows).cells(), self._absent[rows])

    def absent(self) -> NDArray[np.bool_] | None:
        return self._absent if self._absent.any() else None

    def recoded(self, keys: Sequence[str], codes: Ids) -> Column:
        return OmittedColumn(super().recoded(keys, codes).cells(), self._absent)


class ArrayColumn(Column):
    """A NumPy array of numbers, booleans, dates or durations, and perhaps a mask of valid cells."""

    def __init__(self, values: Array, valid: NDArray[np.bool_] | None = None) -> None:
        self._values = values
        self._valid = valid

    def __len__(self) -> int:
        return len(self._values)

    def take(self, rows: Rows) -> Column:
        return ArrayColumn(self._values[rows], None if self._valid is None else self._valid[rows])

    def cells(self) -> list[Any]:
        values = self._values
        if values.dtype.kind in "Mm":
            values = values.astype(f"{values.dtype.kind}8[us]")
        cells = list(values) if values.dtype in (np.float32, np.float16) else values.tolist()
        return [cell if valid else None for cell, valid in zip(cells, self.present(), strict=True)]

    @property
    def _type(self) -> str:
        return {"b": "boolean", "M": "date", "m": "duration"}.get(self._values.dtype.kind, "number")

    @property
    def type(self) -> str:
        valid = self.take(slice(16)).present().any() or self.present().any()
        return self._type if valid else "empty"

    def present(self) -> NDArray[np.bool_]:
        valid: NDArray[np.bool_] = self._values == self._values
        return valid if self._valid is None else valid & self._valid

    def numbers(self) -> tuple[Floats, str | None]:
        values = self._values
        unit = self._type.replace("boolean", "number")
        if unit != "number":
            # Through microseconds, like Python's own dates, so that both round alike.
            ticks = values.astype(f"{values.dtype.kind}8[us]")
            values = np.where(np.isnat(ticks), np.nan, ticks.view(np.int64) / 1e6)
        values = values.astype(np.float64, copy=not values.flags.aligned)
        if self._valid is not None:
            values = np.where(self._valid, values, np.nan)
        empty = not len(values) or (np.isnan(values[0]) and np.isnan(values).all())
        return values, None if empty else unit

    def zoned(self) -> "ZonedColumn | None":
        return None

    def keys(self) -> tuple[Strings, int, Ids | None]:
        valid = self.present()
        whole = valid.all()
        distinct, codes = factorise(self._values if whole else self._values[valid])
        indices = codes
        if not whole:
            indices = np.full(len(self), MISSING, np.int32)
            indices[valid] = codes
        return _keys_of(distinct), len(distinct), indices

    def joined(self, others: Sequence[Self]) -> Column:
        columns = [self, *others]
        if any(other._values.dtype != self._values.dtype for other in others):
            return super().joined(others)
        valid = np.concatenate([column.present() for column in columns])
        values = np.concatenate([column._values for column in columns])
        return ArrayColumn(values, None if valid.all() else valid)


class ZonedColumn(ArrayColumn):
    """Dates in UTC, and the seconds by which each one's clock is ahead of it.

    A date with no zone is as written, and its offset is NaN. `zone` names the place that they
    are all of, if the data did.
    """

    def __init__(self, in_utc: Array, offsets: Floats, zone: str | None = None) -> None:
        super().__init__(in_utc)
        self.in_utc, self.offsets, self.zone = in_utc, offsets, zone

    def take(self, rows: Rows) -> Column:
        return ZonedColumn(self.in_utc[rows], self.offsets[rows], self.zone)

    def cells(self) -> list[Any]:
        return list(map(_on_clock, super().cells(), self.offsets.tolist()))

    def zoned(self) -> "ZonedColumn":
        return self

    def joined(self, others: Sequence[Self]) -> Column:
        columns = [self, *others]
        return ZonedColumn(
            np.concatenate([column.in_utc.astype("M8[us]") for column in columns]),
            np.concatenate([column.offsets for column in columns]),
            self.zone if all(other.zone == self.zone for other in others) else None,
        )


def _on_clock(moment: Any, offset: float) -> Any:
    if not isinstance(moment, dt.datetime) or offset != offset:
        return moment
    ahead = dt.timedelta(seconds=offset)
    return (moment + min(ahead, dt.datetime.max - moment)).replace(tzinfo=dt.timezone(ahead))


def _keys_of(values: Array) -> list[Any]:
    """Give `key_of` each value. Codes are whole numbers, which can be formatted together."""
    if values.dtype.kind in "iuf":
        wide = values.astype(np.float64)
        if ((np.abs(wide) < EXACT_INTEGERS) & (wide == np.rint(wide))).all():
            return list(map(str, values.astype(np.int64).tolist()))
    if values.dtype == np.float64:
        return [key_of(x) if x.is_integer() else repr(x) for x in values.tolist()]
    return [key_of(cell) for cell in ArrayColumn(values).cells()]


def _match_widened_floats(keys: list[Any], ids: Ids, vocabulary: loops.Vocabulary) -> None:
    """Look unseen keys up again as float32, since a frame's `to_dict` widens its floats."""
    unseen = np.flatnonzero(ids == UNSEEN)
    if len(unseen):
        again = np.empty(len(unseen), np.int32)
        vocabulary.ids([float32_key(keys[i]) for i in unseen.tolist()], again, False)
        ids[unseen] = again


def concatenate(columns: Sequence[Column]) -> Column:
    first, *others = columns
    if not others:
        return first
    if all(type(other).joined is type(first).joined for other in others):
        return first.joined(others)
    return Column.joined(first, others)
