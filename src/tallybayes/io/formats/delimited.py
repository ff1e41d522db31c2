"""CSV, TSV and other delimited text, a block at a time.

Arrow's own streaming reader runs ahead without bound and cannot recover from one bad cell.
Cutting the blocks here keeps memory flat, and lets one untidy block take a slower path alone.
"""

import codecs
import re
from collections.abc import Iterator
from itertools import islice, takewhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tallybayes.data import arrays
from tallybayes.io import limits
from tallybayes.io.formats.byte_stream import Bytes
from tallybayes.io.formats.grid import Grid
from tallybayes.io.formats.header import HEAD_ROWS, usual_width
from tallybayes.io.formats.splitter import (
    Splitter,
    find_delimiter,
    note_unsplit_rows,
    quotes_strings,
    regular_rows_end,
)
from tallybayes.io.formats.text_blocks import TextBlocks, count_lines
from tallybayes.io.options import NO_DELIMITER, ReadOptions
from tallybayes.io.table_file import Chunk, FileDialect, Request
from tallybayes.io.values.cell_text import MISSING_MARKERS
from tallybayes.io.values.column_types import plain_type
from tallybayes.notes import Notes

_HEAD_BYTES = 256 * 1024
_PIECE_BYTES = 640 * 1024
_FOOTER_LINES = 20
_GLANCED_ROWS = 20  # These suggest which columns to try as numbers.
_EXCEL_HINT = re.compile(rb'"?sep=([^\w"\n])"?[,;\t]*\n', re.IGNORECASE)


class Delimited(Grid):
    """Delimited text. `likely` is the delimiter that its name suggests, if any."""

    def __init__(self, data: Bytes, options: ReadOptions, notes: Notes, likely: str = "") -> None:
        super().__init__(data.label, options, notes)
        self._data = data
        self._text_blocks = TextBlocks(data, options, notes)
        self._blocks = iter(self._text_blocks)
        self._next_block = next(self._blocks, None)
        self._text = b""  # What is read but not yet parsed, from the start of `_line`.
        self._line = 1
        self._ended = False  # Whether `_text` runs to the end of the file.
        self._finished = False
        self._pending: Iterator[Chunk] = iter(())
        self._rows_read = 0
        self.dialect = self._read_head(likely)

    def progress(self) -> float | None:
        return self._data.progress()

    def found(self) -> dict[str, str]:
        return {"delimiter": self._delimiter, **self._text_blocks.found}

    def _read_more(self) -> None:
        if len(self._text) > limits.ROW_BYTES:
            raise limits.row_too_long(f"{self.label}, line {self._line:,}")
        self._text += self._next_block or b""
        self._next_block = next(self._blocks, None)
        self._ended = self._next_block is None
        if self._ended and self._text and not self._text.endswith(b"\n"):
            self.unended_line = self._line + count_lines(self._text)
            self._text += b"\n"

    def _skip_lines(self, count: int) -> None:
        while count and (self._text or not self._ended):
            *skipped, self._text = self._text.split(b"\n", count)
            count -= len(skipped)
            self._line += len(skipped)
            if count and not self._ended:
                self._read_more()

    def _head(self, size: int) -> tuple[str, bool]:
        """Give the whole lines within the first `size` bytes, and whether they are all."""
        while len(self._text) <= size and not self._ended:
            self._read_more()
        end = self._text.rfind(b"\n", 0, size) + 1
        return self._text[:end].decode(), self._ended and end == len(self._text)

    def _skip_start(self) -> str | None:
        """Skip the lines asked for, blank ones, and Excel's sep= line, whose delimiter is given."""
        self._skip_lines(self.options.skip_lines or 0)
        self._head(100)
        self._skip_lines(len(self._text) - len(self._text.lstrip(b"\n")))
        hint = _EXCEL_HINT.match(self._text)
        if not hint or not hint[1].isascii():
            return None
        self._skip_lines(1)
        return hint[1].decode()

    def _read_head(self, likely: str) -> FileDialect:
        """Settle the delimiter and the header, and move on to the first row of data."""
        hinted = self._skip_start()
        given = self.options.delimiter or hinted
        titled = self.options.header and self.options.skip_lines is None
        size = _HEAD_BYTES
        while True:
            text, whole = self._head(size)
            self._delimiter = given or find_delimiter(text, likely, titled)
            rows = list(islice(Splitter(text, self._delimiter, self._line, whole), HEAD_ROWS))
            # Very long rows leave fewer to judge by.
            if whole or len(rows) >= (20 if size < 4 * limits.MIB else 1):
                break
            if size > limits.ROW_BYTES:
                raise limits.row_too_long(f"{self.label}, line {self._line:,}")
            size = min(size * 4, limits.ROW_BYTES + 1)
        sample = self.find_table(rows)
        if not given and self._delimiter == NO_DELIMITER:
            note_unsplit_rows(rows, self.label, self.notes)
        self._parsed_width = max(self.width, usual_width(rows[self.header.start :]))
        above = Splitter(text, self._delimiter, self._line, whole)
        list(islice(above, self.header.start))  # Those rows may take more lines than one each.
        self._skip_lines(above.line - self._line)
        return FileDialect(
            headerless=not self.options.header,
            quotes_strings=quotes_strings(
                text[: above.position], text[above.position :], self._delimiter
            ),
            delimiter=self._delimiter,
            mark=self.options.decimal,
            sample=sample,
        )

    def plain_type(self, name: str) -> pa.DataType | None:
        if self.dialect.mark == "," or not self.dialect.sample:
            return None
        return plain_type(self.dialect.sample[self.header.positions[name]][:_GLANCED_ROWS])

    def read(self, request: Request) -> Chunk | None:
        while (chunk := next(self._pending, None)) is None and not self._finished:
            self._pending = self._block_chunks(request)
        return chunk

    def _block_chunks(self, request: Request) -> Iterator[Chunk]:
        """Yield the whole rows of the next block: as one chunk, unless they are untidy."""
        # Each column of each chunk has a fixed cost, so a wide table takes more at once.
        enough = min(self.width // 128, 4) * limits.BLOCK_BYTES
        while len(self._text) < enough and not self._ended:
            self._read_more()
        # Typing a wide table's columns from their text takes four times as long as parsing it.
        # If all the rows that settle a type parse as numbers, there is no need.
        if _has_undecided_numbers(request):
            while not (self._ended or self._settles_types(count_lines(self._text))):
                self._read_more()
        if self._ended:
            self._drop_footer()
        end = regular_rows_end(self._text, self._delimiter)
        if end is None or (self._ended and end < len(self._text)):
            yield from self._split(request, self._text.rfind(b"\n") + 1, self._ended)
        elif end := self._before_blank_tail(end):
            if chunk := self._parse(request, end):
                yield chunk
            else:
                yield from self._split(request, end, final=True)
        self._finished = self._ended
        if not self._ended:
            self._read_more()

    def _settles_types(self, rows: int) -> bool:
        """Tell whether the present text, if it has this many rows, is a whole sample."""
        enough_rows = rows >= limits.SAMPLE_ROWS + _GLANCED_ROWS
        return enough_rows or len(self._text) > limits.SAMPLE_BYTES // 2

    def _drop_footer(self) -> None:
        """Cut totals, footnotes and the end of a Markdown block from the file's last text."""
        if len(self.names) > 1 and self._text.rstrip(b"\n").endswith(b"\n```"):
            self._text = self._text.rstrip(b"\n")[:-3]
        lines = self._text.rsplit(b"\n", _FOOTER_LINES)[:-1]
        # Whatever is too far up, or may be part of a quoted cell, is no footer.
        lines = lines[1:] if len(lines) == _FOOTER_LINES else lines
        tail = list(takewhile(lambda line: line.count(b'"') % 2 == 0, reversed(lines)))[::-1]
        text = b"".join(line + b"\n" for line in tail).decode()
        first = self._line + count_lines(self._text) - len(tail)
        rows = list(Splitter(text, self._delimiter, first))
        if dropped := rows[len(self.without_footer(rows)) :]:
            size = sum(len(line) + 1 for line in tail[dropped[0].line - first :])
            self._text = self._text[:-size]

    def _before_blank_tail(self, end: int) -> int:
        """Hold back blank lines, which in a single column are rows unless nothing follows."""
        if len(self.names) > 1 or not end:
            return end
        filled_end = len(self._text[:end].rstrip(b"\n"))
        return filled_end + 1 if filled_end else 0

    def _split(self, request: Request, end: int, final: bool) -> Iterator[Chunk]:
        """Read the text up to `end` in Python."""
        text = self._text[: self._before_blank_tail(end)].decode()
        splitter = Splitter(text, self._delimiter, self._line, final, self.dialect.quotes_strings)
        rows = iter(splitter)
        while some := list(islice(rows, self.rows_at_once)):
            chunk = self.gather(some, request)
            self._rows_read += chunk.rows
            yield chunk
        self._text = self._text[len(text[: splitter.position].encode()) :]
        self._line = splitter.line

    def _parse(self, request: Request, end: int) -> Chunk | None:
        """Read the text up to `end` with Arrow, unless some row needs a closer look."""
        text, line = self._text, self._line
        if self.held_blanks or text.startswith(codecs.BOM_UTF8):  # Arrow would drop that mark.
            return None
        wanted = {self.header.positions[name]: name for name in request.names}
        spare = [*self.unused, *range(self.width, self._parsed_width)]  # These must be empty.
        types = dict.fromkeys([*wanted, *spare] or [0], pa.string())
        columns = self._with_numbers(request, end, types) or self._arrow(end, types)
        if not columns or any(len(arrays.bytes_of(columns[i])[1]) for i in spare):
            return None
        if self._may_repeat_header(columns) or self._may_have_blank_row(
            columns, end, request.aligned
        ):
            return None
        self._text = text[end:]
        lines = count_lines(text) - self._text.count(b"\n")
        self._line += lines
        rows = len(next(iter(columns.values())))
        self._rows_read += rows

        def locate(row: int) -> str:
            if rows == lines:
                return f"line {line + row:,}"
            split = Splitter(text[:end].decode(), self._delimiter, line)
            records = (found for found in split if found.cells or len(self.names) == 1)
            return f"line {next(islice(records, row, None)).line:,}"

        cells = {name: columns[i] for i, name in wanted.items()}
        return Chunk(self, cells, rows, locate, mark=request.mark)

    def _with_numbers(
        self, request: Request, end: int, types: dict[int, pa.DataType]
    ) -> dict[int, pa.Array] | None:
        """Parse the text with the numbers that the request allows, if that is safe and works."""
        numeric = {self.header.positions[name]: kind for name, kind in request.numbers.items()}
        # The first rows settle the types, and as numbers they would hide a code such as 007.
        is_sampled = self._rows_read < limits.SAMPLE_ROWS + _GLANCED_ROWS
        if not numeric or (is_sampled and _has_leading_zeros(self._text, self._delimiter)):
            return None
        columns = self._arrow(end, types | numeric, request.mark)
        if columns and _has_undecided_numbers(request) and not (self._ended and request.last):
            return columns if self._settles_types(len(next(iter(columns.values())))) else None
        return columns

    def _arrow(
        self, end: int, types: dict[int, pa.DataType], mark: str = "."
    ) -> dict[int, pa.Array] | None:
        text = self._text
        jobs = self.options.jobs
        bare_is_missing = self.dialect.quotes_strings
        quoting = b'"' in text  # Arrow is about 8% faster when it need not look for quotes.
        # Pieces that stay in the cache parse an eighth faster, unless quotes make them hard to cut.
        piece = end if quoting else max(_PIECE_BYTES, 2**14 * self.width)
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(pa.py_buffer(text).slice(0, end)),
                pyarrow.csv.ReadOptions(
                    use_threads=jobs > 1,
                    block_size=min(piece, end // jobs) + 65536,
                    column_names=[str(i) for i in range(self._parsed_width)],
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self._delimiter,
                    quote_char='"' if quoting else False,
                    newlines_in_values=quoting,
                    ignore_empty_lines=len(self.names) > 1,
                ),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False,
                    column_types={str(i): kind for i, kind in types.items()},
                    include_columns=[str(i) for i in types],
                    null_values=["", *MISSING_MARKERS],
                    strings_can_be_null=bare_is_missing,
                    quoted_strings_can_be_null=not bare_is_missing,
                    decimal_point=mark,
                ),
            )
        except pa.ArrowInvalid:
            return None
        return {i: arrays.joined(column) for i, column in zip(types, table.columns, strict=True)}

    def _may_repeat_header(self, columns: dict[int, pa.Array]) -> bool:
        """Tell whether every column has its own name among its cells."""
        header = self.header.cells
        if len(self.names) == 1 or not header:
            return False
        named = [i for i in columns if i < len(header)]
        # Numbers first, since a name that is no number rules such a column out with no search.
        named.sort(key=lambda i: pa.types.is_string(columns[i].type))
        return all(_may_hold(columns[i], header[i]) for i in named)

    def _may_have_blank_row(self, columns: dict[int, pa.Array], end: int, aligned: bool) -> bool:
        """Look for a row of bare separators: in the columns first, as that is much faster."""
        if self.header.keeps_blank_rows:
            return False
        rows = len(next(iter(columns.values())))
        # When they count as records, only those that may end the file need a closer look.
        start = max(rows - 1, 0) if aligned else 0
        blank = np.ones(rows - start, bool)
        for cells in columns.values():
            blank &= _may_be_blank(cells.slice(start))
            if not blank.any():
                return False
        pattern = rb'(?m)^[ \t"%s]++$' % re.escape(self._delimiter.encode())
        return bool(re.compile(pattern).search(self._text, 0, end))


def _has_undecided_numbers(request: Request) -> bool:
    return any(name in request.undecided for name in request.numbers)


def _may_hold(cells: pa.Array, name: str) -> bool:
    """Tell whether a column's name is one of its cells, which may have been parsed as numbers."""
    if pa.types.is_string(cells.type):
        if not arrays.truths(pc.match_substring(cells, name)).any():
            return False
        # Files that were joined end to end may each start with a byte order mark.
        trimmed = pc.utf8_ltrim(pc.utf8_trim_whitespace(cells), "\ufeff")
        return bool(arrays.among(trimmed, [name]).any())
    if not name or name in MISSING_MARKERS:
        return bool(cells.null_count)
    try:
        number = float(name.replace(",", "."))
    except ValueError:
        return False
    return bool((arrays.numbers_of(cells.cast(pa.float64(), safe=False), float) == number).any())


def _has_leading_zeros(text: bytes, delimiter: str) -> bool:
    """Tell whether some cell may start like 007 or 0x1F. Bytes below "0" wrap past 9."""
    data, step = np.frombuffer(b"\n" + text, np.uint8), 2**17
    openers = np.frombuffer(f'{delimiter}\n\t "'.encode(), np.uint8)
    for start in range(0, len(data), step):
        piece = data[start : start + step + 2]
        before, zero, after = piece[:-2], piece[1:-1] == ord("0"), piece[2:]
        suspect = zero & (before - ord("0") > 9) & (after >= ord("0")) & (after != ord(delimiter))
        if np.isin(before[suspect], openers).any():
            return True
    return False


def _may_be_blank(cells: pa.Array) -> arrays.Mask:
    if not pa.types.is_string(cells.type):
        return ~arrays.present(cells)
    offsets, data = arrays.bytes_of(cells)
    empty: arrays.Mask = offsets[1:] == offsets[:-1]
    if len(data) and data.min() <= ord(" "):
        empty |= arrays.truths(pc.ascii_is_space(cells))
    return empty
