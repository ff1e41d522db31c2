"""The readers of a column as text or as one type, and what all column readers share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tallybayes.data import arrays
from tallybayes.data.conventions import FileConventions
from tallybayes.data.times import parse_time
from tallybayes.display import counted, listing, quoted
from tallybayes.errors import InputError
from tallybayes.io import limits
from tallybayes.io.options import ReadOptions
from tallybayes.io.readers.column_conventions import ColumnConventions
from tallybayes.io.table_file import Chunk, TableFile
from tallybayes.io.values import dates
from tallybayes.io.values.categories import typed_key
from tallybayes.io.values.cell_text import (
    as_strings,
    format_cell,
    is_word_list,
    rewritten,
    simplified,
    tidy,
    without_missing,
)
from tallybayes.io.values.column_types import booleans, infer_quantity, infer_type
from tallybayes.io.values.vectors import holds_vectors, read_vectors
from tallybayes.notes import Notes

_TYPES = {
    "boolean": pa.bool_(),
    "duration": dates.DURATION,
    "words": pa.list_(pa.string()),
    "string": pa.string(),
}


def _type_of(cells: pa.Array) -> str:
    """Name the type of simplified cells."""
    if dates.is_dates(cells.type):
        return "date"
    return next((name for name, kind in _TYPES.items() if kind == cells.type), "number")


class UpcomingCells(Protocol):
    """Cells that a reader has not come to yet."""

    def ahead(self, name: str) -> Iterator[pa.Array]:
        """Yield a column from the present chunk on, as far as memory allows."""

    def whole_column(self, name: str) -> Iterator[pa.Array]:
        """Yield a column from its start if the file can be read again, and else `ahead`."""


class Reader(ABC):
    """Reads one column throughout a stream.

    `needs_text` and `undecided` say what to request of a file: see `Request`.
    """

    def __init__(
        self, name: str, options: ReadOptions, notes: Notes, lookahead: UpcomingCells
    ) -> None:
        self.name = name
        self._notes = notes
        self._na_values = options.na_values
        self._lookahead = lookahead
        self._current: ColumnConventions | None = None
        self._earlier = FileConventions()

    @abstractmethod
    def read(self, cells: pa.Array, chunk: Chunk) -> pa.Array: ...

    @property
    def needs_text(self) -> bool:
        return False

    @property
    def undecided(self) -> bool:
        return False

    def mark(self, file: TableFile) -> str | None:
        """Give the decimal mark of this column in a file, once it is settled."""
        return self._current.mark if self._current and self._current.file is file else None

    def plain_type(self, file: TableFile, name: str, mark: str) -> pa.DataType | None:
        """Give the type that a file may parse its column `name` as with `mark`, if any."""
        return None

    def found(self) -> FileConventions:
        """Give this column's decimal mark and date order, as far as its files have shown them."""
        return self._earlier.merged(self._current.found) if self._current else self._earlier

    def report(self) -> None:  # noqa: B027
        """Say what could not be read."""

    def _conventions(self, chunk: Chunk) -> ColumnConventions:
        if self._current is None or self._current.file is not chunk.file:
            self._earlier = self.found()
            self._current = ColumnConventions(
                self.name, chunk.file, lambda: self._lookahead.whole_column(self.name)
            )
        return self._current

    def _sample(self) -> pa.Array:
        """Take a fixed number of rows from the first value on, wherever the chunks end."""
        parts: list[pa.Array] = []
        wanted = limits.SAMPLE_ROWS
        for cells in self._lookahead.ahead(self.name):
            cells = tidy(as_strings(simplified(cells)), self._na_values)
            if not parts:
                cells = cells.slice(arrays.first(arrays.present(cells)))
            parts.append(cells.slice(0, wanted))
            wanted -= len(parts[-1])
            if not wanted:
                break
        return pa.concat_arrays(parts)

    def _without_sentinels(self, values: pa.Array) -> pa.Array:
        """Make null each NaN, and each number that the user has named as missing."""
        floating = pa.types.is_float64(values.type)
        if not floating and not (self._na_values and pa.types.is_int64(values.type)):
            return values
        plain = arrays.numbers_of(values, np.float64 if floating else np.int64)
        keep = ~np.isnan(plain)
        for key in map(typed_key, self._na_values or ()):
            if key and key not in ("true", "false"):
                keep &= plain != float(key)
        return arrays.only(values, keep)


class TextReader(Reader):
    """Reads a column as strings, or as lists of words if it is split already."""

    @property
    def needs_text(self) -> bool:
        return True

    def read(self, cells: pa.Array, chunk: Chunk) -> pa.Array:
        cells = simplified(cells)
        return cells if is_word_list(cells.type) else tidy(as_strings(cells), self._na_values)


class TypedReader(Reader):
    """Reads a column as one type, which its first values settle if it is "auto" or "quantity".

    The types are those of `infer_type`, and also "words" and "vector" for lists, and "declared" for
    the categories of a typed file. Cells that do not fit are strays, and are read as missing.
    """

    def __init__(
        self,
        name: str,
        options: ReadOptions,
        notes: Notes,
        lookahead: UpcomingCells,
        type: str,
    ) -> None:
        super().__init__(name, options, notes, lookahead)
        self._type = type
        self._floating = type == "number"
        self._strays = 0
        self._first_stray = ""

    @property
    def needs_text(self) -> bool:
        return not self.undecided and self._type not in ("number", "boolean")

    @property
    def undecided(self) -> bool:
        return self._type in ("auto", "quantity")

    def read(self, cells: pa.Array, chunk: Chunk) -> pa.Array:
        if self._type == "vector" or (self._type == "auto" and holds_vectors(cells)):
            self._type = "vector"
            return read_vectors(cells, self.name, chunk.place, self._na_values)
        declared = pa.types.is_dictionary(cells.type)
        cells = simplified(cells)
        if pa.types.is_string(cells.type):
            cells = tidy(cells, self._na_values)
        if self.undecided:
            if cells.null_count == len(cells):
                return pa.nulls(len(cells))
            if self._type == "quantity":
                self._type = self._infer_quantity(cells, chunk)
            else:
                self._type = "declared" if declared else self._infer(cells, chunk)
        if self._type == "number":
            return self._numbers(cells, chunk)
        if self._type == "time":
            return self._parse(cells, chunk)
        if self._type in ("string", "declared"):
            cells = as_strings(self._without_sentinels(cells))
            return cells.dictionary_encode() if self._type == "declared" else cells
        return cells if _type_of(cells) == self._type else self._parse(cells, chunk)

    def _infer(self, cells: pa.Array, chunk: Chunk) -> str:
        if chunk.file.dialect.typed or not self._needs_judging(cells):
            return _type_of(cells)
        kind, stray = infer_type(self._sample())
        if stray is not None:
            found = arrays.among(as_strings(cells), [stray])
            place = chunk.place(arrays.first(found)) if found.any() else chunk.file.label
            self._notes.add(
                f"Column {quoted(self.name)} is mostly numbers or dates, but was read as strings "
                f"because of values like {quoted(stray)} in {place}. "
                "If that marks a missing value, say so (--na-values)."
            )
        return kind

    @staticmethod
    def _needs_judging(cells: pa.Array) -> bool:
        """Tell strings, and numbers that may be days such as 20240131, from all other cells."""
        if _type_of(cells) != "number":
            return bool(pa.types.is_string(cells.type))
        first = cells[arrays.first(arrays.present(cells))].as_py()
        return dates.are_compact_days([str(format_cell(first))])

    def _infer_quantity(self, cells: pa.Array, chunk: Chunk) -> str:
        settled = chunk.file.dialect.typed or not self._needs_judging(cells)
        if settled and _type_of(cells) in ("number", "date", "duration"):
            return _type_of(cells)
        sample = self._sample()
        if kind := infer_quantity(sample):
            return kind
        values = sample.unique().drop_null().to_pylist()
        raise InputError(
            f"Column {quoted(self.name)} of {chunk.file.label} is to be numeric, but most of its "
            f"values are not numbers or dates: it holds {listing(values, 4)}.",
            "Give it another kind, or name its missing values with na_values=.",
            "Give it another --kind, or name its missing values with --na-values.",
        )

    def _numbers(self, cells: pa.Array, chunk: Chunk) -> pa.Array:
        if pa.types.is_boolean(cells.type):
            cells = cells.cast(pa.int64())
        elif cells.type not in (pa.int64(), pa.float64()):
            cells = self._parse(cells, chunk)
        elif chunk.mark:
            self._conventions(chunk).take_parsed(cells, chunk.mark)
        self._floating |= pa.types.is_float64(cells.type)
        if self._floating and pa.types.is_int64(cells.type):
            cells = cells.cast(pa.float64(), safe=False)
        return self._without_sentinels(cells)

    def _parse(self, cells: pa.Array, chunk: Chunk) -> pa.Array:
        """Read cells as the column's type from their text, and count the strays."""
        cells = as_strings(cells)
        if self._type == "words":
            return pc.utf8_split_whitespace(cells)
        cells = without_missing(cells)
        if self._type == "number":
            values = self._conventions(chunk).read_numbers(cells, chunk)
            if values.null_count > cells.null_count:
                values = pc.coalesce(values, booleans(cells).cast(values.type))
        elif self._type == "date":
            values = self._conventions(chunk).read_dates(cells, chunk)
        elif self._type == "time":
            values = rewritten(cells, lambda text: None if parse_time(text) is None else text)
        elif self._type == "duration":
            values = arrays.by_value(cells, dates.durations)
        else:
            values = booleans(cells)
        if strays := values.null_count - cells.null_count:
            if not self._strays:
                row = arrays.first(arrays.present(cells) & ~arrays.present(values))
                self._first_stray = f"{quoted(cells[row].as_py())} in {chunk.place(row)}"
            self._strays += strays
        return values

    def plain_type(self, file: TableFile, name: str, mark: str) -> pa.DataType | None:
        if self._type != "number" and not self.undecided:
            return None
        if self._current is None or self._current.file is not file:
            return file.plain_type(name) if mark == "." else None
        if self._current.mark not in (None, mark):
            return None
        # A mark that would need settling fails as int64.
        return pa.float64() if self._current.mark and self._floating else pa.int64()

    def report(self) -> None:
        if self._strays:
            which = "the first is " if self._strays > 1 else ""
            self._notes.add(
                f"Column {quoted(self.name)} holds {self._type}s, so "
                f"{counted(self._strays, 'other value was', 'other values were')} "
                f"read as missing: {which}{self._first_stray}."
            )
