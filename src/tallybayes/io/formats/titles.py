"""Telling a table's header from the titles and other rows that people put above it."""

from collections.abc import Sequence

from tallybayes.io.formats.rows import Row, filled, holds_figures, in_figures, usual_width
from tallybayes.io.values.cells import MISSING_MARKERS

TITLE_ROWS = 50  # The most that may come above a header.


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
