"""Finding the table among the first rows of a sheet or text file: its header and columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from tallybayes.display import counted, quoted
from tallybayes.errors import InputError
from tallybayes.io import limits
from tallybayes.io.formats.rows import Row, filled, holds_figures, trimmed, usual_width
from tallybayes.io.formats.titles import find_header
from tallybayes.io.names import distinct_names
from tallybayes.io.options import ReadOptions
from tallybayes.io.source import empty_file
from tallybayes.io.values.cells import MISSING_MARKERS
from tallybayes.notes import Notes

LAYOUT_ROWS = 1000  # How many rows are looked at to find the table.


@dataclass(frozen=True)
class TablePosition:
    """Where a table is.

    Attributes
    ----------
    start : int
        How many rows come before the data.
    positions : dict
        Each column's name, and its index in a row. Every other cell must be empty.
    header : list of str
        The header's cells, trimmed, by which to know it if it is repeated; or else empty.
    """

    start: int
    positions: dict[str, int]
    header: list[str]

    @property
    def keeps_blank_rows(self) -> bool:
        """Whether an empty row is a record, as it well may be when there are few columns."""
        return len(self.positions) <= 2


def find_layout(
    rows: Sequence[Row], label: str, options: ReadOptions, unit: str, notes: Notes
) -> TablePosition:
    """Find the header among the first rows, and name the columns."""
    start = next((i for i, row in enumerate(rows) if filled(row.cells)), None)
    if start is None and options.skip_lines:
        raise InputError(
            f"{label} has nothing after its first {counted(options.skip_lines, unit)}.",
            "Give a smaller skip_lines.",
            "Give a smaller --skip-lines.",
        )
    if start is None:
        raise empty_file(label)
    limits.check_columns(label, max(len(row.cells) for row in rows[: start + 2]))
    if not options.header:
        return _without_header(rows, start)
    if options.skip_lines is None:
        start = find_header(rows) or start
        _note_doubts(rows, start, label, unit, notes)
    cells, body = rows[start].cells, rows[start + 1 :]
    if _has_row_names(cells, body):
        cells = ["", *cells]
        notes.add(f"The header of {label} is a name short, so the first column must number rows.")
    # Blank names become what pandas makes them, so that a model fits either reading.
    named = {
        i: cell.strip() or f"Unnamed: {i}"
        for i, cell in enumerate(cells)
        if cell.strip() or _is_used(body, i)
    }
    names = distinct_names(list(named.values()), label, notes)
    # In a single column, nothing tells either of these from a value.
    if len(names) > 1 and body and _is_rule(body[0]):
        start += 1
    elif len(names) > 1 and _has_units(body):
        start += 1
        notes.add(f"Skipped {unit} {rows[start].line} of {label}, which gives the columns' units.")
    # Names as short as a and b could well be a row of values too.
    header = trimmed(cells) if any(len(cell.strip()) > 2 for cell in cells) else []
    return TablePosition(start + 1, dict(zip(names, named, strict=True)), header)


def _without_header(rows: Sequence[Row], start: int) -> TablePosition:
    width = usual_width(rows)
    if not _is_used(rows, width - 1):
        width -= 1
    return TablePosition(start, {f"column{i + 1}": i for i in range(max(width, 1))}, [])


def _is_used(rows: Sequence[Row], position: int) -> bool:
    return any(position < len(row.cells) and row.cells[position].strip() for row in rows)


def _has_row_names(header: list[str], body: Sequence[Row]) -> bool:
    """Recognise R's tables, which number their rows in a column that the header leaves out."""
    rows = [row.cells for row in body if row.cells]
    return (
        len(rows) > 1
        and all(len(cells) == len(header) + 1 for cells in rows)
        and all(cells[0] == str(i) for i, cells in enumerate(rows, 1))
        and _is_used(body, len(header))
    )


def _is_rule(row: Row) -> bool:
    """Recognise the line of dashes that Markdown and database shells put under a header."""
    cells = [cell.strip() for cell in row.cells if cell.strip()]
    if len(cells) == 1 and len(row.cells) > 1:
        return False
    return all(re.fullmatch(r"[-+:]{2,}", cell) for cell in cells) and "---" in "|".join(cells)


def _has_units(body: Sequence[Row]) -> bool:
    """Recognise a row with nothing but words like kg or (EUR), all above columns of numbers."""
    if len(body) < 4 or body[0].fault:
        return False
    units = {i: cell.strip() for i, cell in enumerate(body[0].cells) if cell.strip()}
    # A dash marks a number with no unit, if the row has several and leaves other columns blank.
    only_dashes = set(units.values()) == {"-"} and 1 < len(units) < len(body[0].cells)
    if not only_dashes:
        units = {i: cell for i, cell in units.items() if cell not in MISSING_MARKERS}
    if any(re.match(r"\W*\d|\W*inf", cell, re.IGNORECASE) for cell in units.values()):
        return False
    unbracketed = {i for i, cell in units.items() if cell[0] + cell[-1] not in ("()", "[]")}
    if not units or (len(units) == 1 and unbracketed and len(body[0].cells) < 3):
        return False
    over_figures = {i for i in units if holds_figures(body[1:20], i)}
    return bool(over_figures) and unbracketed <= over_figures


def _note_doubts(rows: Sequence[Row], start: int, label: str, unit: str, notes: Notes) -> None:
    header = rows[start]
    if titles := [row for row in rows[:start] if filled(row.cells)]:
        title = next(cell for cell in titles[0].cells if cell.strip())
        notes.add(
            f"Took {unit} {header.line} of {label} as the header, and skipped "
            f"{counted(len(titles), 'title row')} above it ({quoted(title)}). "
            "If that is wrong, say how many lines to skip (--skip-lines)."
        )
    elif any(re.fullmatch(r"\s*-?\d+[.,]\d+\s*", cell) for cell in header.cells):
        notes.add(
            f"The first row of {label} was taken as its header, but has numbers in it. "
            "If it is data, say that there is no header (--no-header)."
        )
