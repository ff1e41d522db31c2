"""Writing batches of results as a workbook, in which text stays text."""

import datetime as dt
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


class WorkbookWriter:
    """Writes one sheet, holding only the present row in memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self._book = xlsxwriter.Workbook(file, {"constant_memory": True})
        self._sheet = self._book.add_worksheet()
        self._day = self._book.add_format({"num_format": "yyyy-mm-dd"})
        self._moment = self._book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
        self._names: list[str] = []
        self._row = 0

    def write(self, batch: pa.RecordBatch) -> None:
        if batch.num_columns > _MOST_COLUMNS:
            raise _too_large(f"The output has more than {_MOST_COLUMNS:,} columns")
        columns = [simplified(column) for column in batch.columns]
        if not self._row:
            self._write_header(batch.schema.names, columns)
        if self._row + batch.num_rows > MOST_ROWS:
            raise _too_large(f"The output has more than {MOST_ROWS:,} rows")
        flat = (as_strings(cells) if is_word_list(cells.type) else cells for cells in columns)
        for cells in zip(*map(arrays.python_values, flat), strict=True):
            self._write_row(cells)

    def finish(self) -> None:
        try:
            self._book.close()
        except FileCreateError as error:
            raise error.args[0] from None  # The OSError, such as a full disk, that it wraps.

    def _write_header(self, names: list[str], columns: list[pa.Array]) -> None:
        self._names = names
        self._sheet.freeze_panes(1, 0)
        for i, cells in enumerate(columns):
            if pa.types.is_timestamp(cells.type):
                self._sheet.set_column(i, i, _DATE_WIDTH)
        self._write_row(names)

    def _write_row(self, cells: Any) -> None:
        for column, cell in enumerate(cells):
            if isinstance(cell, bool):
                self._sheet.write_boolean(self._row, column, cell)
            elif isinstance(cell, int | float) and abs(cell) < _LARGEST_WHOLE_NUMBER:
                self._sheet.write_number(self._row, column, cell)
            elif isinstance(cell, dt.datetime) and cell >= _FIRST_DATE:
                style = self._day if cell.time() == dt.time() else self._moment
                self._sheet.write_datetime(self._row, column, cell, style)
            elif text := format_cell(cell):
                self._write_text(column, text)
        self._row += 1

    def _write_text(self, column: int, text: str) -> None:
        if len(text) > _LONGEST_TEXT:
            raise _too_large(
                f"Row {self._row:,} of column {quoted(self._names[column])} has more than "
                f"{_LONGEST_TEXT:,} characters"
            )
        if text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter takes such a string for its own markup, and would not escape it.
            self._sheet.write_rich_string(self._row, column, text[0], text[1], text[2:])
        else:
            self._sheet.write_string(self._row, column, text)


def _too_large(problem: str) -> InputError:
    return InputError(f"{problem}, which a workbook cannot hold.", "Write CSV or Parquet instead.")
