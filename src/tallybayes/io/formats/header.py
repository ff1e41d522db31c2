"""The header of a sheet or text file, told from the titles above it and the rows below."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tallybayes.display import counted, quoted
from tallybayes.errors import InputError
from tallybayes.io import limits
from tallybayes.io.names import distinct_names, squeezed
from tallybayes.io.options import ReadOptions
from tallybayes.io.table_file import empty_file
from tallybayes.io.values.cell_text import MISSING_MARKERS
from tallybayes.notes import Notes

_FIGURES = re.compile(r"\s*[-+]?\d[\d.,/: -]*")
_IMPORT_ID = re.compile(r"""\s*\{\s*["']ImportId["']\s*:""")
HEAD_ROWS = 1000  # How many rows are looked at to find the table.
TITLE_ROWS = 50  # The most that may come above a header.
# Stands for an NA that was not in quotes. An empty cell would make a row of them look blank.
BARE_MISSING = "\0NA"


class Row(NamedTuple):
    """The cells of a row that began on `line`, and what is wrong with it. A blank line has none."""

    line: int
    cells: list[str]
    fault: str | None = None


def filled(cells: Sequence[str]) -> int:
    """Count the cells that are not blank."""
    return len(cells) - list(map(str.strip, cells)).count("")


def trimmed(cells: Sequence[str]) -> list[str]:
    """Drop the spaces around cells, and the empty cells at the end."""
    kept = [cell.strip().lstrip("\ufeff") for cell in cells]
    while kept and not kept[-1]:
        kept.pop()
    return kept


def usual_width(rows: Sequence[Row]) -> int:
    """Give the commonest number of cells in a row, and in a tie the largest."""
    widths = Counter(len(row.cells) for row in rows if any(row.cells))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def in_figures(cell: str) -> bool:
    """Tell whether a cell is written in figures, as a number, a date or a time is."""
    return bool(_FIGURES.fullmatch(cell))


def holds_figures(rows: Sequence[Row], position: int) -> bool:
    """Tell whether a column has values, and all of them in figures."""
    cells = {row.cells[position].strip() for row in rows if position < len(row.cells)}
    values = cells - MISSING_MARKERS - {""}
    return bool(values) and all(map(in_figures, values))


@dataclass(frozen=True)
class Header:
    """Where a table starts, and what its columns are called.

    Attributes
    ----------
    start : int
        How many rows come before the data.
    positions : dict
        Each column's name, and its index in a row. Every other cell must be empty.
    cells : list of str
        The header's cells, trimmed, by which to know it if it is repeated; or else empty.
    """

    start: int
    positions: dict[str, int]
    cells: list[str]

    @property
    def keeps_blank_rows(self) -> bool:
        """Whether an empty row is a record, as it well may be when there are few columns."""
        return len(self.positions) <= 2


def read_header(
    rows: Sequence[Row], label: str, options: ReadOptions, unit: str, notes: Notes
) -> Header:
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
    elif len(names) > 1 and (n_rows := _describing_rows(cells, body)):
        notes.add(
            f"Skipped {counted(n_rows, 'row')} under the header of {label}, from {unit} "
            f"{body[0].line}, as descriptions of the columns."
        )
        start += n_rows
    elif len(names) > 1 and _has_units(body):
        start += 1
        notes.add(f"Skipped {unit} {rows[start].line} of {label}, which gives the columns' units.")
    # Names as short as a and b could well be a row of values too.
    header = trimmed(cells) if any(len(cell.strip()) > 2 for cell in cells) else []
    return Header(start + 1, dict(zip(names, named, strict=True)), header)


def _without_header(rows: Sequence[Row], start: int) -> Header:
    width = usual_width(rows)
    if not _is_used(rows, width - 1):
        width -= 1
    return Header(start, {f"column{i + 1}": i for i in range(max(width, 1))}, [])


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


def _describing_rows(header: list[str], body: Sequence[Row]) -> int:
    """Count the rows in which a survey's export gives each question's wording and its own id."""
    for i, row in enumerate(body[:2]):
        ids = [cell for cell in row.cells if cell.strip()]
        if ids and all(_IMPORT_ID.match(cell) for cell in ids):
            return i + 1
    # Without the ids, the wording shows in names that come again: Start Date under StartDate.
    pairs = enumerate(zip(header, body[0].cells if body else (), strict=False))
    again = [i for i, (name, cell) in pairs if name and squeezed(name) == squeezed(cell)]
    words = [i for i in again if not in_figures(header[i]) and holds_figures(body[1:20], i)]
    return int(len(words) > 1 and trimmed(body[0].cells) != trimmed(header))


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


def find_header(rows: Sequence[Row]) -> int:
    """Give the index of the first row that is not blank, nor a title above a fuller row."""
    top = _TopRows(rows)
    if not top.used:
        return 0
    first = top.used[0]
    found = next((i for i in top.used[:TITLE_ROWS] if not top.is_title(i)), first)
    if found == first or _could_be_header(rows, found):
        return found
    # That row is data, so the header is one of those taken for titles.
    return max((i for i in top.used if i < found), key=lambda i: top.counts[i])


class _TopRows:
    """A file's first rows, measured against the table that follows.

    `counts` has the number of filled cells in each row, and `used` the rows that have any.
    """

    def __init__(self, rows: Sequence[Row]) -> None:
        self._rows = rows
        self.counts = [filled(row.cells) for row in rows[: 2 * TITLE_ROWS]]
        self.used = [i for i, count in enumerate(self.counts) if count]
        self._width = usual_width(_below_preamble(rows))
        in_table = [self.counts[i] for i in self.used if len(rows[i].cells) == self._width]
        self._full = max(in_table, default=1)
        self._first_full = next((i for i in self.used if self.counts[i] == self._full), 0)

    def is_title(self, index: int) -> bool:
        cells, count = self._rows[index].cells, self.counts[index]
        set_apart = 0 in self.counts[index : self._first_full]
        if len(cells) != self._width and (set_apart or cells[0].startswith("#")):
            return True
        if len(cells) > self._width and _is_above_names(self._rows, index):
            return True
        if self._full == len(cells) == count + 1 and not cells[0] and not set_apart:
            return False  # pandas gives its index no name.
        if count >= self._full:
            return _is_labelled(cells) and self._is_in_preamble(index)
        mostly_empty = 2 * count <= self._full
        return mostly_empty or set_apart or _is_labelled(cells) or any(map(in_figures, cells))

    def _is_in_preamble(self, index: int) -> bool:
        """Tell "Author:,Jo" from a header as wide, by the blank row that ends such rows."""
        for row in self._rows[index + 1 : len(self.counts)]:
            if not _is_labelled(row.cells):
                return not filled(row.cells)
        return False


def _is_labelled(cells: Sequence[str]) -> bool:
    return bool(cells) and cells[0].rstrip().endswith(":")


def _below_preamble(rows: Sequence[Row]) -> Sequence[Row]:
    """Leave out a few narrow rows that a blank line sets apart, lest they outvote ragged ones."""
    blanks = [i for i, row in enumerate(rows[:TITLE_ROWS]) if not any(row.cells)]
    for blank in blanks:
        above, below = rows[:blank], rows[blank + 1 :]
        widest = max((len(row.cells) for row in above), default=0)
        wider = sum(len(row.cells) > widest for row in below[:TITLE_ROWS])
        if widest and wider > len(above):
            return below
    return rows


def _is_above_names(rows: Sequence[Row], index: int) -> bool:
    """Tell a title with commas from the header of short rows, by the row of words under it."""
    body = rows[index + 2 :]
    if len(body) < 2:
        return False
    names = rows[index + 1].cells
    if len(names) != len(body[0].cells):
        return False
    if any(in_figures(name) or name.strip() in ("", *MISSING_MARKERS) for name in names):
        return False
    return any(holds_figures(body, i) for i in range(len(names)))


def _could_be_header(rows: Sequence[Row], index: int) -> bool:
    """Tell whether a row's cells are more like names than like the values under them."""
    cells, below = rows[index].cells, rows[index + 1 : index + 100]
    figures = sum(map(in_figures, cells))
    under_names = filled(rows[index - 1].cells) > 1
    if not below or figures == filled(cells) or (figures and under_names):
        return False
    recurring = {
        i
        for row in below
        if row.cells != cells
        for i, (cell, other) in enumerate(zip(cells, row.cells, strict=False))
        if cell.strip() and cell == other
    }
    # A column may be named for one of its values, as smoker is.
    return not recurring or (not under_names and len(recurring) * 2 < filled(cells))
