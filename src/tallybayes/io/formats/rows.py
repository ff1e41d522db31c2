"""A row of delimited text or of a sheet, and the simple questions that are asked of rows."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from tallybayes.io.values.cells import MISSING_MARKERS

_FIGURES = re.compile(r"\s*[-+]?\d[\d.,/: -]*")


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
