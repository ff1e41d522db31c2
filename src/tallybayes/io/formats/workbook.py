"""One sheet of a workbook: xlsx, xlsb, xls or ods."""

import contextlib
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from functools import partial
from itertools import chain, islice
from typing import Any

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from tallybayes.display import listing, printable, quoted
from tallybayes.errors import InputError
from tallybayes.io import limits
from tallybayes.io.formats.byte_stream import Bytes
from tallybayes.io.formats.grid import Grid
from tallybayes.io.formats.header import HEAD_ROWS, Row
from tallybayes.io.formats.workbook_size import check_workbook
from tallybayes.io.names import match_names
from tallybayes.io.options import ReadOptions
from tallybayes.io.table_file import Chunk, FileDialect, Request, empty_file
from tallybayes.io.values import numbers
from tallybayes.io.values.cell_text import format_cell
from tallybayes.notes import Notes

_MAIN_PARTS = ("workbook.xml", "workbook.bin", "content.xml")  # Of xlsx, xlsb and ods.
_Range = tuple[tuple[int, int], tuple[int, int]]


def _formatted(line: int, cells: Sequence[object], mark: str) -> Row:
    texts = []
    for cell in cells:
        if isinstance(cell, float):
            whole = cell.is_integer() and abs(cell) < 2**63
            texts.append(str(int(cell)) if whole else repr(cell).replace(".", mark))
        elif isinstance(cell, timedelta):
            # The days, even if none, tell a duration from a time of day.
            texts.append(f"{cell.days} days {cell % timedelta(days=1)}")
        else:
            texts.append(format_cell(cell) or "")
    return Row(line, texts)


def _unmerged(sheet: CalamineSheet, merged: Iterable[_Range]) -> Iterator[Sequence[object]]:
    """Yield the rows, with a cell that is merged down a column in each row that it covers."""
    left = sheet.start[1] if sheet.start else 0
    starts: dict[int, dict[int, int]] = {}  # By first row, then by column: the last row.
    for (top, column), (bottom, right) in merged:
        if column == right and 0 <= column - left < sheet.width:
            starts.setdefault(top, {})[column - left] = bottom
    carried: dict[int, tuple[int, Any]] = {}  # By column: the merged cell's last row, and value.
    for index, row in enumerate(sheet.iter_rows()):
        carried = {at: span for at, span in carried.items() if span[0] >= index}
        for at, (_, value) in carried.items():
            row[at] = value
        carried |= {at: (bottom, row[at]) for at, bottom in starts.get(index, {}).items()}
        yield row


def _mark_in_text(rows: Iterable[Sequence[object]], remembered: str | None) -> str | None:
    """Find the decimal mark of the numbers that a sheet holds as text."""
    texts = [[c for c in column if isinstance(c, str)] for column in zip(*rows, strict=True)]
    if mark := numbers.common_mark(texts):
        return mark
    if remembered and any(map(numbers.is_ambiguous, chain.from_iterable(texts))):
        return remembered
    return None


class Sheet(Grid):
    """A sheet, whose cells are formatted as text and then read by the rules for a CSV."""

    unit = "row"
    _shows_merges = True  # The loader cannot give those of an ods file.

    def __init__(self, data: Bytes, options: ReadOptions, notes: Notes) -> None:
        super().__init__(data.label, options, notes)
        with self._reading():
            sheet = self._choose(self._open(data))
            if sheet.end is None:
                raise empty_file(f"Sheet {quoted(sheet.name)} of {self.label}")
            self._last_row = sheet.end[0] + 1
            above = max(options.skip_lines or 0, self._last_row - sheet.height)
            merged = sheet.merged_cell_ranges if self._shows_merges else ()
            cells = islice(enumerate(_unmerged(sheet, merged), 1), above, None)
            head = list(islice(cells, min(HEAD_ROWS, limits.CHUNK_CELLS // sheet.width + 2)))
        below_titles = (row for _, row in head[len(head) // 10 + 1 :])
        remembered = options.remembered.of_table("decimal")
        mark = options.decimal or _mark_in_text(below_titles, remembered)
        rows = (_formatted(line, row, mark or ".") for line, row in chain(head, cells))
        first = list(islice(rows, len(head)))
        sample = self.find_table(first)
        self.dialect = FileDialect(
            formats_numbers=True, headerless=not options.header, mark=mark, sample=sample
        )
        self._rows = chain(first[self.header.start :], rows)
        body = [row for _, row in head[self.header.start :]]
        self._strings = {
            name
            for name, i in self.header.positions.items()
            if all(isinstance(row[i], str) for row in body)
        }
        self._line = 0

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (InputError, KeyboardInterrupt, SystemExit, Warning):
            raise
        except BaseException as error:  # A panic in the loader is not an Exception.
            raise InputError(
                f"{self.label} cannot be read as a workbook: {printable(error, 200)}.",
                "Open it in a spreadsheet and save it again, as xlsx or CSV with no password.",
            ) from error

    def _open(self, data: Bytes) -> CalamineWorkbook:
        file = data.seekable()
        # An old .xls is not packed, and a sheet of it is too small to pass the limit on cells.
        if data.head.startswith(b"PK"):
            with zipfile.ZipFile(file) as archive:
                self._check_archive(archive)
                self._shows_merges = "content.xml" not in archive.namelist()
            file.seek(0)
        return CalamineWorkbook.from_filelike(file)

    def _check_archive(self, archive: zipfile.ZipFile) -> None:
        if not any(name.lower().endswith(_MAIN_PARTS) for name in archive.namelist()):
            raise InputError(
                f"{self.label} is a zip archive, but not a workbook.",
                "Unpack it, or if it is a spreadsheet of another kind save it as xlsx or CSV.",
            )
        if check_workbook(archive, self.label):
            self.notes.add(
                f"{self.label} has formulas that were never calculated, which read as "
                "missing. To calculate them, open it in a spreadsheet and save it."
            )

    def _choose(self, book: CalamineWorkbook) -> CalamineSheet:
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        load = partial(book.get_sheet_by_name, load_merged_cells=self._shows_merges)
        if self.options.sheet is not None:
            return load(self._named([sheet.name for sheet in sheets]))
        names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        loaded = map(load, names)
        # A cover sheet of notes often comes before the table.
        chosen = next((sheet for sheet in loaded if min(sheet.width, sheet.height) > 1), None)
        if chosen is None:
            chosen = max(map(load, names), key=lambda sheet: sheet.height)
        if others := [name for name in names if name != chosen.name]:
            self.notes.add(
                f"Read sheet {quoted(chosen.name)} of {self.label}, which also has "
                f"{listing(others)}. To read another, name it (--sheet)."
            )
        return chosen

    def _named(self, names: list[str]) -> str:
        wanted = str(self.options.sheet)
        found = {str(number): name for number, name in enumerate(names, 1)}
        if not isinstance(self.options.sheet, int):
            found |= match_names([wanted], names)
        if wanted not in found:
            raise InputError(
                f"{self.label} has no sheet {quoted(self.options.sheet)}.",
                f"Its sheets are {listing(names, 20)}, numbered from 1.",
            )
        return found[wanted]

    def holds_strings(self, name: str) -> bool:
        return name in self._strings

    def progress(self) -> float | None:
        return self._line / self._last_row

    def read(self, request: Request) -> Chunk | None:
        with self._reading():
            rows = list(islice(self._rows, self.rows_at_once))
        if not rows:
            return None
        self._line = rows[-1].line
        ended = self._line == self._last_row
        return self.gather(self.without_footer(rows) if ended else rows, request)
