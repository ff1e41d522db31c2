"""Writing batches of results as a workbook, in which text stays text."""

import contextlib
import datetime as dt
import re
from collections.abc import Mapping
from typing import IO, Any

import pyarrow as pa
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from tallybayes.data import arrays
from tallybayes.display import quoted
from tallybayes.errors import InputError
from tallybayes.io.values.cell_text import as_strings, format_cell, is_word_list, simplified

# What Excel can hold.
MOST_ROWS = 2**20
_MOST_COLUMNS = 2**14
_LONGEST_TEXT = 2**15 - 1
_LARGEST_WHOLE_NUMBER = 10**15  # It shows fifteen digits, and rounds an identifier past them.
_FIRST_DATE = dt.datetime(1900, 3, 1)

_DATE_WIDTH = 19  # In a narrower column, Excel shows a date as ####.
_SHOWN_WITH_EXPONENT = 10**11  # Unless the cell is given a format.

_CODE = r"0\d+|\d{16,}"
_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,14})(?:([.,])\d+(?:e[-+]\d\d)?)?", re.ASCII)
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?)?", re.ASCII)
_TIME = re.compile(r"\d\d:\d\d:\d\d", re.ASCII)


class WorkbookWriter:
    """Writes one sheet, holding only the present row in memory and the others in `scratch`.

    `untyped` gives the decimal mark of each column whose text may stand for numbers or dates.
    """

    def __init__(self, file: IO[bytes], scratch: str, untyped: Mapping[str, str]) -> None:
        options = {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        self._book = xlsxwriter.Workbook(file, options)
        self._untyped = dict(untyped)
        self._sheet = self._book.add_worksheet()
        self._day = self._book.add_format({"num_format": "yyyy-mm-dd"})
        self._moment = self._book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
        self._time = self._book.add_format({"num_format": "hh:mm:ss"})
        self._digits = self._book.add_format({"num_format": "0"})
        self._wide: set[int] = set()
        self._names: list[str] = []
        self._row = 0

    def write(self, batch: pa.RecordBatch) -> None:
        if batch.num_columns > _MOST_COLUMNS:
            raise _too_large(f"The output has more than {_MOST_COLUMNS:,} columns")
        columns = [simplified(column) for column in batch.columns]
        if not self._row:
            self._write_header(batch.schema.names)
        if self._row + batch.num_rows > MOST_ROWS:
            raise _too_large(f"The output has more than {MOST_ROWS:,} rows")
        for cells in zip(*map(self._values, self._names, columns), strict=True):
            self._write_row(cells)

    def _values(self, name: str, cells: pa.Array) -> list[Any]:
        if name in self._untyped and pa.types.is_string(cells.type):
            # Beside 007, 123 is a code too.
            if not arrays.matches(cells, _CODE).any():
                return [text and _value_of(text, self._untyped[name]) for text in cells.to_pylist()]
            del self._untyped[name]
        return arrays.python_values(as_strings(cells) if is_word_list(cells.type) else cells)

    def finish(self) -> None:
        try:
            self._book.close()
        except FileCreateError as error:
            raise error.args[0] from None  # The OSError, such as a full disk, that it wraps.

    def _write_header(self, names: list[str]) -> None:
        self._names = names
        self._sheet.freeze_panes(1, 0)
        self._write_row(names)

    def _write_row(self, cells: Any) -> None:
        for column, cell in enumerate(cells):
            if isinstance(cell, bool):
                self._sheet.write_boolean(self._row, column, cell)
            elif isinstance(cell, int | float) and abs(cell) < _LARGEST_WHOLE_NUMBER:
                is_long = isinstance(cell, int) and abs(cell) >= _SHOWN_WITH_EXPONENT
                style = self._widened(column, self._digits) if is_long else None
                self._sheet.write_number(self._row, column, cell, style)
            elif isinstance(cell, dt.datetime) and cell >= _FIRST_DATE:
                style = self._day if cell.time() == dt.time() else self._moment
                self._sheet.write_datetime(self._row, column, cell, self._widened(column, style))
            elif isinstance(cell, dt.time):
                self._sheet.write_datetime(self._row, column, cell, self._time)
            elif text := format_cell(cell):
                write_text(self._sheet, self._row, column, text, self._names[column])
        self._row += 1

    def _widened(self, column: int, style: Any) -> Any:
        if column not in self._wide:
            self._wide.add(column)
            self._sheet.set_column(column, column, _DATE_WIDTH)
        return style


def write_text(sheet: Any, row: int, column: int, text: str, name: object) -> None:
    """Write a cell that stays text. `name` is its column's, for an error."""
    # Excel counts UTF-16 units, of which an emoji takes two.
    if 2 * len(text) > _LONGEST_TEXT and len(text.encode("utf-16-le")) > 2 * _LONGEST_TEXT:
        raise _too_large(
            f"Row {row:,} of column {quoted(name)} has more than "
            f"{_LONGEST_TEXT:,} characters, with an emoji as two"
        )
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter takes such a string for its own markup, and would not escape it.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text)


def _value_of(text: str, mark: str) -> Any:
    """Give the number, date, time or boolean that text plainly is, or else the text."""
    if found := _NUMBER.fullmatch(text):
        if not found[1]:
            return int(text)
        return float(text.replace(",", ".")) if found[1] == mark else text
    with contextlib.suppress(ValueError):
        if _MOMENT.fullmatch(text) and (moment := dt.datetime.fromisoformat(text)) >= _FIRST_DATE:
            return moment
        if _TIME.fullmatch(text):
            return dt.time.fromisoformat(text)
    return {"true": True, "false": False}.get(text.lower(), text)


def _too_large(problem: str) -> InputError:
    return InputError(f"{problem}, which a workbook cannot hold.", "Write CSV or Parquet instead.")
