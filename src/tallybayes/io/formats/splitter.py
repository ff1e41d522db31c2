"""Splitting delimited text into rows and cells, and choosing the delimiter that does it best.

Arrow parses text whose quoting is regular. The `Splitter` takes whatever else people write,
and knows the line that each row began on. `csv.Sniffer` cannot choose the delimiter, since it
expects the table to start on the first line and to have more than one column.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from tallybayes.display import quoted
from tallybayes.io import limits
from tallybayes.io.formats.header import (
    BARE_MISSING,
    TITLE_ROWS,
    Row,
    find_header,
    in_figures,
    trimmed,
)
from tallybayes.io.options import NO_DELIMITER
from tallybayes.io.values.cell_text import MISSING_MARKERS
from tallybayes.notes import Notes

_QUOTE, _NEWLINE = ord('"'), ord("\n")
_DELIMITERS = "\t;|,"  # A comma is the likeliest to be part of the cells, so it loses a tie.
_WORD = re.compile(r"\s*(?!(?i:true|false|inf)$)[^\W\d]")
_SHORT_ROW_FIT = 0.9  # Enough to make a table, and to lose to a delimiter that fits exactly.
_LEAST_FIT_UNDER_TITLES = 0.8


def regular_rows_end(block: bytes, delimiter: str) -> int | None:
    """Find where the last whole row ends, or give None if some quote is out of place."""
    end = block.rfind(b"\n") + 1
    if b'"' not in block:
        return end
    data = np.frombuffer(block, np.uint8, end)
    quotes = np.flatnonzero(data == _QUOTE)
    # Index -1 is the last line feed, which serves as the byte before the block.
    for beside in (data[quotes[::2] - 1], data[quotes[1::2] + 1]):
        if not ((beside == ord(delimiter)) | (beside == _NEWLINE) | (beside == _QUOTE)).all():
            return _rows_end_past_inches(block, delimiter, end)
    while (before := int(np.searchsorted(quotes, end))) % 2:
        end = block.rfind(b"\n", 0, quotes[before - 1]) + 1
    return end


def _rows_end_past_inches(block: bytes, delimiter: str, end: int) -> int | None:
    """Do the same more slowly, allowing quotes within an unquoted cell, as in 5" disk."""
    edge = re.escape(delimiter.encode()) + b"\\n"
    enclosed = rb'(?<![^%s])"(?:[^"]++|"")*+"(?=[%s])' % (edge, edge)
    within = rb'(?:(?<=[^%s \t])|(?<=[^%s \t] )(?<![%s]))"' % (edge, edge, edge)
    rows = re.compile(rb'(?:(?:[^"\n]++|%s|%s)*+\n)*+' % (enclosed, within)).match(block, 0, end)
    # What is left over waits for the next block, which is worth it only if it is little.
    return rows.end() if rows and rows.end() > 0.9 * end else None


def quotes_strings(header: str, body: str, delimiter: str) -> bool:
    """Tell whether the header has names in quotes, and no word below it is without them."""
    if not header.rstrip().endswith('"'):
        return False
    # The odd pieces are inside quotes.
    bare = set(re.split(f"[{re.escape(delimiter)}\n]", "".join(body.split('"')[::2])))
    if bare == {""} and f'{delimiter}""{delimiter}' in body:
        return False  # Every cell is in quotes, the missing ones too.
    return not any(map(_WORD.match, bare - MISSING_MARKERS))


class Splitter:
    """Splits whole lines of text, the first of which has the number `line`.

    Iteration stops before a row whose quotes may close in text yet to come, unless this text
    is `final`. `position` and `line` then say where to resume. If the text `quotes_strings`,
    each bare marker of a missing value becomes BARE_MISSING.
    """

    def __init__(
        self,
        text: str,
        delimiter: str,
        line: int = 1,
        final: bool = True,
        quotes_strings: bool = False,
    ) -> None:
        self._missing = MISSING_MARKERS if quotes_strings else frozenset()
        self.position = 0
        self.line = line
        self._text = text
        self._delimiter = delimiter
        self._final = final
        mark = re.escape(delimiter)
        pad = "[" + " \t".replace(delimiter, "") + "]*+"
        # Each pattern for a cell has two groups: its text, and the delimiter or line feed after it.
        self._opening = re.compile(f'{pad}"')
        self._closed = re.compile(rf'((?:[^"]++|"")*+)"{pad}(?:([{mark}\n]))?')
        self._backslashed = re.compile(rf'((?:[^"\\\n]++|\\.)*+)"{pad}([{mark}\n])')
        self._bare = re.compile(rf"([^{mark}\n]*+)([{mark}\n])")

    def __iter__(self) -> Iterator[Row]:
        text = self._text
        while end := text.find("\n", self.position) + 1:
            line = text[self.position : end - 1]
            if '"' not in line:
                cells = line.split(self._delimiter, limits.COLUMNS) if line else []
                if self._missing:
                    cells = [BARE_MISSING if cell in self._missing else cell for cell in cells]
                row = Row(self.line, cells)
                self.line += 1
            elif found := self._row_with_quotes():
                row, end = found
                self.line += text.count("\n", self.position, end)
            else:
                return
            self.position = end
            yield row

    def _row_with_quotes(self) -> tuple[Row, int] | None:
        text, at = self._text, self.position
        cells: list[str] = []
        fault = None
        while True:
            found = None
            if opening := self._opening.match(text, at):
                found = self._closed.match(text, opening.end())
                if not found and not self._final:
                    return None
                if found and found[2]:
                    cell = found[1].replace('""', '"')
                elif found := self._backslashed.match(text, opening.end()):
                    cell = re.sub(r'\\(["\\])', r"\1", found[1])
            if not found:
                found = self._bare.match(text, at)
                assert found  # A line feed is still to come.
                cell = BARE_MISSING if found[1] in self._missing else found[1]
                # Text between tabs is seldom quoted, so there a quote is just a character.
                if opening and cell.count('"') == 1 and self._delimiter != "\t":
                    fault = "has a quote that is never closed"
            if len(cells) <= limits.COLUMNS:
                cells.append(cell)
            at = found.end()
            if found[2] == "\n":
                return Row(self.line, cells, fault), at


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
