"""Choosing the delimiter of a text file.

`csv.Sniffer` expects the table to start on the first line, and to have more than one column.
"""

import re
from collections.abc import Sequence
from itertools import islice

from tallybayes.display import quoted
from tallybayes.io.formats.rows import Row, in_figures, trimmed
from tallybayes.io.formats.splitting import Splitter
from tallybayes.io.formats.titles import TITLE_ROWS, find_header
from tallybayes.io.options import NO_DELIMITER
from tallybayes.notes import Notes

_DELIMITERS = "\t;|,"  # A comma is the likeliest to be part of the cells, so it loses a tie.
_SHORT_ROW_FIT = 0.9  # Enough to make a table, and to lose to a delimiter that fits exactly.
_LEAST_FIT_UNDER_TITLES = 0.8


def find_delimiter(text: str, likely: str, titled: bool) -> str:
    """Choose the delimiter that fits the most rows. `titled` allows rows above the header."""
    best, best_score = NO_DELIMITER, (0.0, False)
    for delimiter in _DELIMITERS:
        if delimiter in text:
            rows = list(islice(Splitter(text, delimiter), 2 * TITLE_ROWS))
            score = (_fit(rows, titled), delimiter == likely)
            if score[0] and score > best_score:
                best, best_score = delimiter, score
    return best


def _fit(rows: Sequence[Row], titled: bool) -> float:
    """Give the share of rows that are as wide as their header."""
    start = find_header(rows) if titled else 0
    table = [row for row in rows[start:] if any(row.cells)]
    if not table or len(header := table[0].cells) < 2:
        return 0.0
    width = len(trimmed(header))
    fitting = 0.0
    for _, cells, fault in table:
        if fault:
            continue
        if len(cells) == len(header) or len(trimmed(cells)) <= width <= len(cells):
            fitting += 1
        elif 1 < len(cells) < width and not _is_prose(cells):
            fitting += _SHORT_ROW_FIT
    titles = sum(any(row.cells) for row in rows[:start])
    under_a_name = titles == start == 1 and header[1].startswith(" ")
    if titles and (fitting < _LEAST_FIT_UNDER_TITLES * len(table) or under_a_name):
        return 0.0  # More likely one column of prose, under its name.
    return fitting / (len(table) + titles)


def _is_prose(cells: Sequence[str]) -> bool:
    return cells[1].startswith(" ") and not any(map(in_figures, cells))


def note_unsplit_rows(rows: Sequence[Row], label: str, notes: Notes) -> None:
    """Point out a single column whose rows seem to have cells. Prose has a space after a comma."""
    lines = [row.cells[0] for row in rows if row.cells and not in_figures(row.cells[0])]
    for delimiter in _DELIMITERS:
        separator = re.compile(re.escape(delimiter) + r"(?! |\d{3}\b)")
        split = sum(len(separator.findall(line)) > 1 for line in lines)
        if len(lines) > 2 and split > len(lines) / 2 and split > 0.4 * len(rows):
            notes.add(
                f"{label} was read as one column, since no line serves as a header for its rows "
                f"split at {quoted(delimiter)}. If it has more, say how many lines come before the "
                "header (--skip-lines) and name the delimiter (--delimiter)."
            )
            return
