"""One sheet of an xlsx workbook."""

import contextlib
import zipfile
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import IO

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from tallybayes.display import listing, printable, quoted
from tallybayes.errors import InputError, note
from tallybayes.reading.files import source
from tallybayes.reading.files.cells import spell
from tallybayes.reading.files.grid import Grid
from tallybayes.reading.files.layout import LAYOUT_ROWS, find_layout
from tallybayes.reading.files.names import match_names
from tallybayes.reading.files.options import ReadOptions
from tallybayes.reading.files.source import Chunk, empty_file
from tallybayes.reading.files.splitting import Row
from tallybayes.reading.files.unpacking import Bytes
from tallybayes.reading.files.workbook_size import check_workbook


def _text(cell: object) -> str:
    """Spell a cell as a CSV would, so that one set of rules reads both."""
    if isinstance(cell, float) and abs(cell) >= 2**63:
        return repr(cell)
    return spell(cell) or ""


class Sheet(Grid):
    unit = "row"

    def __init__(self, data: Bytes, options: ReadOptions) -> None:
        super().__init__(data.label, options)
        if data.head.startswith(b"\xd0\xcf"):
            raise InputError(
                f"{self.label} is an old .xls workbook, or is protected by a password.",
                "Save it as xlsx or CSV, without a password.",
            )
        with self._reading():
            sheet = self._choose(self._open(data.seekable()))
            if sheet.end is None:
                raise empty_file(f"Sheet {quoted(sheet.name)} of {self.label}")
            self._last_row = sheet.end[0] + 1
            cells = enumerate(sheet.iter_rows(), 1)
            rows: Iterator[Row] = (Row(line, list(map(_text, row))) for line, row in cells)
            rows = islice(rows, max(options.skip_lines or 0, self._last_row - sheet.height), None)
            head = list(islice(rows, LAYOUT_ROWS))
        self.adopt(find_layout(head, self.label, options, self.unit))
        self._rows = chain(head[self.layout.start :], rows)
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
                "Open it in a spreadsheet and save it again, as xlsx or CSV.",
            ) from error

    def _open(self, file: IO[bytes]) -> CalamineWorkbook:
        with zipfile.ZipFile(file) as archive:
            if not any(name.lower().endswith("workbook.xml") for name in archive.namelist()):
                raise InputError(
                    f"{self.label} is a zip archive, but not an xlsx workbook.",
                    "Unpack it, or if it is a spreadsheet of another kind save it as xlsx or CSV.",
                )
            if check_workbook(archive, self.label):
                note(
                    f"{self.label} has formulas that were never calculated, which read as "
                    "missing. To calculate them, open it in a spreadsheet and save it."
                )
        file.seek(0)
        return CalamineWorkbook.from_filelike(file)

    def _choose(self, book: CalamineWorkbook) -> CalamineSheet:
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        if self.options.sheet is not None:
            return book.get_sheet_by_name(self._named([sheet.name for sheet in sheets]))
        names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        loaded = map(book.get_sheet_by_name, names)
        # A cover sheet of notes often comes before the table.
        chosen = next((sheet for sheet in loaded if min(sheet.width, sheet.height) > 1), None)
        if chosen is None:
            chosen = max(map(book.get_sheet_by_name, names), key=lambda sheet: sheet.height)
        if others := [name for name in names if name != chosen.name]:
            note(
                f"Read sheet {quoted(chosen.name)} of {self.label}, which also has "
                f"{listing(others)}. To read another, name it (--sheet)."
            )
        return chosen

    def _named(self, names: list[str]) -> str:
        wanted = str(self.options.sheet)
        by_number = {str(number): name for number, name in enumerate(names, 1)}
        found = (
            by_number
            if isinstance(self.options.sheet, int)
            else by_number | match_names([wanted], names)
        )
        if wanted not in found:
            raise InputError(
                f"{self.label} has no sheet {quoted(self.options.sheet)}.",
                f"Its sheets are {listing(names, 20)}, numbered from 1.",
            )
        return found[wanted]

    def progress(self) -> float | None:
        return self._line / self._last_row

    def chunks(self, names: Sequence[str]) -> Iterator[Chunk]:
        while True:
            with self._reading():
                rows = list(islice(self._rows, source.CHUNK_CELLS // (self.width + 4) + 1))
            if not rows:
                return
            self._line = rows[-1].line
            yield self.gather(rows, names)
