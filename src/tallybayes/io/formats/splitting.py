"""Splitting delimited text into rows and cells.

Arrow parses text whose quoting is regular. The `Splitter` takes whatever else people write,
and knows the line that each row began on.
"""

import re
from collections.abc import Iterator

import numpy as np

from tallybayes.io import limits
from tallybayes.io.formats.rows import Row

_QUOTE, _NEWLINE = ord('"'), ord("\n")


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


class Splitter:
    """Splits whole lines of text, the first of which has the number `line`.

    Iteration stops before a row whose quotes may close in text yet to come, unless this text
    is `final`. `position` and `line` then say where to resume.
    """

    def __init__(self, text: str, delimiter: str, line: int = 1, final: bool = True) -> None:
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
                cell = found[1]
                # Text between tabs is seldom quoted, so there a quote is just a character.
                if opening and cell.count('"') == 1 and self._delimiter != "\t":
                    fault = "has a quote that is never closed"
            if len(cells) <= limits.COLUMNS:
                cells.append(cell)
            at = found.end()
            if found[2] == "\n":
                return Row(self.line, cells, fault), at
