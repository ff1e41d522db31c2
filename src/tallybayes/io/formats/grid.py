"""Rows of cells under a header, as delimited text and sheets both have."""

import re
from collections.abc import Iterable, Sequence

from tallybayes.data import arrays
from tallybayes.display import counted
from tallybayes.io import limits
from tallybayes.io.formats.header import (
    BARE_MISSING,
    TITLE_ROWS,
    Header,
    Row,
    filled,
    read_header,
    trimmed,
    usual_width,
)
from tallybayes.io.names import match_names
from tallybayes.io.table_file import Chunk, Request, TableFile, locator

_TOTALS = {"total", "totals", "grand total", "sum"}
_AMOUNT = re.compile(r"\W*\d[\d\W]*")


class Grid(TableFile):
    """A file whose rows may be blank, ragged, or the header over again.

    Attributes
    ----------
    unit : str
        What messages call a row.
    width, unused : int, list of int
        How many cells a row has, and which of those are in no column.
    held_blanks : int
        Rows of bare separators that were just met. They are records if another record follows.
    unended_line : int
        The number of the last line, if that has no line end.
    """

    header: Header
    unit = "line"
    held_blanks = 0
    unended_line = 0
    _first_blank = 0

    def find_table(self, head: Sequence[Row]) -> list[Sequence[str]]:
        """Find the table among the first rows, and give the first cells of each column."""
        self.header = header = read_header(head, self.label, self.options, self.unit, self.notes)
        self.names = list(header.positions)
        used = set(header.positions.values())
        self.width = max(used) + 1
        self.unused = [i for i in range(self.width) if i not in used]
        body = head[header.start :]
        self._usually_short = 1 < usual_width(body) < self.width
        self._shortest = self.width
        self._padded_rows = self._first_padded = 0
        records = (row.cells for row in body if len(row.cells) >= min(self.width, 2))
        self._last_sampled = head[-1].line
        self._top = body[:TITLE_ROWS]
        return list(zip(*map(self._padded, records), strict=False))

    @property
    def rows_at_once(self) -> int:
        """How many rows to gather into one chunk. Each row is charged four cells for itself."""
        return limits.CHUNK_CELLS // (self.width + 4) + 1

    def _padded(self, cells: list[str]) -> list[str]:
        return cells + [""] * (self.width - len(cells))

    def later_header(self, names: Sequence[str]) -> int | None:
        for row in self._top:
            # Under the wrong header, the delimiter may be wrong too.
            parts = [part.strip('" ') for cell in row.cells for part in re.split("[,;\t|]", cell)]
            if any(len(match_names(names, cells)) == len(names) for cells in (row.cells, parts)):
                return row.line
        return None

    def without_footer(self, rows: Sequence[Row]) -> Sequence[Row]:
        """Drop any totals and footnotes from a file's last rows, and count them as left out."""
        end = start = len(rows)
        while start and self._is_footnote(rows[start - 1]):
            start -= 1
            if not filled(rows[start].cells):
                end = start  # Only a blank row above tells a footnote from a ragged record.
        for row in rows[end:]:
            if filled(row.cells):
                self.leave_out("footnote", f"{self.unit} {row.line:,}")
        if end and self._is_total(rows[end - 1]):
            self.leave_out("row of totals", f"{self.unit} {rows[end - 1].line:,}")
            return rows[: end - 1]
        return rows[:end] if any(filled(row.cells) for row in rows[end:]) else rows

    def _is_footnote(self, row: Row) -> bool:
        """Tell whether a row is blank, or just some words at the left of a wider table."""
        if not filled(row.cells):
            return True
        left = row.cells[: self.header.positions[self.names[0]] + 1]
        alone = len(self.names) > 2 and filled(row.cells) == filled(left) == 1
        return (alone and " " in "".join(left).strip()) or self._is_summary(row.cells)

    def _is_summary(self, cells: list[str]) -> bool:
        """Recognise a short row such as Closing balance,120.00 under dates or numbers."""
        if len(cells) >= self.width or not self.dialect.sample or any(map(str.isdigit, cells[0])):
            return False
        figures = sum(bool(_AMOUNT.fullmatch(cell)) for cell in self.dialect.sample[0])
        return 2 * figures > len(self.dialect.sample[0])

    def _is_total(self, last: Row) -> bool:
        """Recognise a word like Total beside amounts, unless it is one of its column's values."""
        cells = [cell.strip() for cell in last.cells[: self.width]]
        word, *figures = [cell for cell in cells if cell] or [""]
        if word.lower().rstrip(":") not in _TOTALS or not figures or not self.dialect.sample:
            return False
        column = self.dialect.sample[cells.index(word)]
        in_sample = last.line <= self._last_sampled and len(last.cells) > 1
        alone = len(column) > 2 and column.count(word) <= (1 if in_sample else 0)
        return alone and all(map(_AMOUNT.fullmatch, figures))

    def gather(self, rows: Iterable[Row], request: Request) -> Chunk:
        """Make a chunk of the rows that are records."""
        kept: list[list[str]] = []
        lines: list[int] = []
        skipped: list[int] = []
        for line, cells, fault in rows:
            if self._set_aside(line, cells, request.aligned):
                continue
            if self.held_blanks:
                kept += [[""] * self.width] * self.held_blanks
                lines += [self._first_blank] * self.held_blanks
                self.held_blanks = 0
            if not fault and 1 < len(cells) < self.width:
                cells, fault = self._short_row(line, cells)
            if fault := fault or self._shape_fault(cells):
                self.bad_row(f"{self.unit} {line:,}", fault)
                skipped.append(len(kept))
            else:
                kept.append(cells or [""] * self.width)
                lines.append(line)
        columns = {}
        for name in request.names:
            position = self.header.positions[name]
            column = arrays.strings([cells[position] for cells in kept])
            if self.dialect.quotes_strings:
                column = arrays.only(column, ~arrays.among(column, [BARE_MISSING]))
            columns[name] = column
        return Chunk(self, columns, len(kept), locator(self.unit, lines), skipped)

    def _short_row(self, line: int, cells: list[str]) -> tuple[list[str], str | None]:
        """Pad a row that leaves out its empty last cells, as banks' statements do."""
        if self.options.skip_bad_rows and not self._usually_short:
            return cells, None
        if line == self.unended_line and len(cells) < self._shortest:
            return cells, f"{self._shape_fault(cells)}, and no line end, as if the file was cut off"
        self._shortest = min(self._shortest, len(cells))
        self._first_padded = self._first_padded or line
        self._padded_rows += 1
        return self._padded(cells), None

    def _set_aside(self, line: int, cells: list[str], aligned: bool) -> bool:
        """Leave out a blank row or a repeated header, and tell whether this row was one."""
        if len(self.names) == 1:
            return False
        lead = cells[0].strip().lstrip("\ufeff") if cells else ""
        if not lead and not "".join(cells).strip():
            if len(cells) < self.width:
                return True
            if not self.header.keeps_blank_rows:
                self._hold_blank(line, aligned)
                return True
        header = self.header.cells
        if header and lead == header[0] and trimmed(cells) == header:
            self.leave_out("repeated header", f"{self.unit} {line:,}")
            return True
        return False

    def _hold_blank(self, line: int, aligned: bool) -> None:
        # A sheet has no other way to leave a line blank, but text has.
        if aligned and self.dialect.delimiter:
            self._first_blank = self._first_blank if self.held_blanks else line
            self.held_blanks += 1
        else:
            self.leave_out("blank row", f"{self.unit} {line:,}")

    def report(self) -> None:
        if self.held_blanks:
            self.leave_out("blank row", f"{self.unit} {self._first_blank:,}", self.held_blanks)
        if self._padded_rows:
            at = "at" if self._padded_rows == 1 else "the first at"
            self.notes.add(
                f"Padded {counted(self._padded_rows, 'short row')} in {self.label} with missing "
                f"values, {at} {self.unit} {self._first_padded:,}. "
                "Check that the cells left out are the last ones."
            )
        super().report()

    def _shape_fault(self, cells: list[str]) -> str | None:
        """Say how a row's cells fail to fit the columns, if they do."""
        if not cells or (len(cells) == self.width and not self.unused):
            return None
        if len(cells) < self.width or "".join(cells[self.width :]).strip():
            size = len(cells) if len(cells) < self.width else len(trimmed(cells))
            return f"has {counted(size, 'cell')} where the table has {self.width:,}"
        if any(cells[i].strip() for i in self.unused):
            return "has a value in a column that has no name"
        return None
