"""Rows of cells under a header, as delimited text and sheets both have."""

import re
from collections.abc import Iterable, Sequence

from tallybayes.display import counted
from tallybayes.reading import arrays
from tallybayes.reading.files.layout import Layout, find_layout, trimmed
from tallybayes.reading.files.source import Chunk, Source, numbered
from tallybayes.reading.files.splitting import Row

_TOTALS = {"total", "totals", "grand total", "sum"}
_AMOUNT = re.compile(r"\W*\d[\d\W]*")


class Grid(Source):
    """A source whose rows may be blank, ragged, or the header over again."""

    layout: Layout
    unit = "line"

    def lay_out(self, head: Sequence[Row]) -> None:
        """Find the table among the first rows."""
        self.layout = layout = find_layout(head, self.label, self.options, self.unit)
        self.names = list(layout.positions)
        used = set(layout.positions.values())
        self.width = max(used) + 1
        self.gaps = [i for i in range(self.width) if i not in used]
        whole = (row.cells for row in head[layout.start :] if len(row.cells) >= self.width)
        self.sample = list(zip(*whole, strict=False))

    def is_total(self, last: Row) -> bool:
        """Tell whether the last row is a sum of the others, and if so count it as left out."""
        cells = [cell.strip() for cell in last.cells[: self.width]]
        word, *figures = [cell for cell in cells if cell] or [""]
        if word.lower().rstrip(":") not in _TOTALS or not figures or not self.sample:
            return False
        above = self.sample[cells.index(word)][:-1]
        if len(above) < 2 or word in above or not all(map(_AMOUNT.fullmatch, figures)):
            return False
        self.leave_out("row of totals", f"{self.unit} {last.line:,}")
        return True

    def gather(self, rows: Iterable[Row], names: Sequence[str]) -> Chunk:
        """Make a chunk of the rows that are records."""
        kept: list[list[str]] = []
        lines: list[int] = []
        skipped: list[int] = []
        for line, cells, fault in rows:
            if self._is_filler(line, cells):
                continue
            if fault := fault or self._misfit(cells):
                self.bad_row(f"{self.unit} {line:,}", fault)
                skipped.append(len(kept))
            else:
                kept.append(cells or [""] * self.width)
                lines.append(line)
        columns = {}
        for name in names:
            position = self.layout.positions[name]
            columns[name] = arrays.strings([cells[position] for cells in kept])
        return Chunk(self, columns, len(kept), numbered(self.unit, lines), skipped)

    def _is_filler(self, line: int, cells: list[str]) -> bool:
        if len(self.names) == 1:
            return False
        lead = cells[0].strip().lstrip("\ufeff") if cells else ""
        if not lead and not "".join(cells).strip():
            if len(cells) < self.width:
                return True
            if not self.layout.keeps_blank_rows:
                self.leave_out("blank row", f"{self.unit} {line:,}")
                return True
        header = self.layout.header
        if header and lead == header[0] and trimmed(cells) == header:
            self.leave_out("repeated header", f"{self.unit} {line:,}")
            return True
        return False

    def _misfit(self, cells: list[str]) -> str | None:
        if not cells or (len(cells) == self.width and not self.gaps):
            return None
        if len(cells) < self.width or "".join(cells[self.width :]).strip():
            size = len(cells) if len(cells) < self.width else len(trimmed(cells))
            return f"has {counted(size, 'cell')} where the table has {self.width:,}"
        if any(cells[i].strip() for i in self.gaps):
            return "has a value in a column that has no name"
        return None
