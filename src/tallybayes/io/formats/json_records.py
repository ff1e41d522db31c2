"""JSON Lines, and a JSON array of records, streamed."""

import functools
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from operator import attrgetter
from typing import Any, NamedTuple

import pyarrow as pa

from tallybayes.data import arrays
from tallybayes.data.names import fold
from tallybayes.display import listing
from tallybayes.io import limits, source
from tallybayes.io.formats.decoding import text_blocks
from tallybayes.io.formats.json_lines import Lines, LinesParser, starts_json_lines, whole_lines
from tallybayes.io.formats.json_scanner import JsonNumber, JsonScanner, JsonValue, too_deep
from tallybayes.io.formats.json_wrappers import rows_within
from tallybayes.io.formats.unpacking import Bytes
from tallybayes.io.options import ReadOptions
from tallybayes.io.source import Chunk, Source, empty_file, locator
from tallybayes.io.values import numbers
from tallybayes.io.values.cells import as_strings, format_cell
from tallybayes.notes import Notes

_FLAT = {str, JsonNumber, bool, type(None)}
_SCANNED_ROWS = 2500  # Records that have left the cache are slow to pick from, so a chunk has few.
_PREVIEWED_ROWS = 200  # These show Arrow the types of the keys.
_size_of = attrgetter("size")


class _Parsed(NamedTuple):
    """Lines that Arrow has read."""

    lines: Lines
    columns: dict[str, pa.Array]
    rows: int


_Part = _Parsed | list[JsonValue]  # Consecutive records, from Arrow or from the scanner.


class JsonRecords(Source):
    """Each object is a row. The keys of nested objects are joined by full stops.

    Arrow reads the blocks of JSON Lines that are regular, and the scanner reads all else.
    """

    sparse = True

    def __init__(
        self, data: Bytes, options: ReadOptions, notes: Notes, may_be_wrapped: bool
    ) -> None:
        super().__init__(data.label, options, notes)
        self._data = data
        self._columns: dict[str, str] = {}  # Each key met, and the column that it feeds.
        self._folded: dict[str, str] = {}
        self._plain: set[str] = set()  # The keys that are their column's name.
        self._parts = self._read_parts(may_be_wrapped)
        self._head = self._read_head()
        self.names = list(dict.fromkeys(self._columns.values()))
        if not self.names:
            for part in self._head:
                if isinstance(part, list):
                    self._scanned_chunk(part, ())  # A bad record explains more than this would.
            raise empty_file(self.label)

    def progress(self) -> float | None:
        return self._data.progress()

    def chunks(self, names: Sequence[str]) -> Iterator[Chunk]:
        while part := (self._head.popleft() if self._head else next(self._parts, None)):
            if isinstance(part, list):
                yield self._scanned_chunk(part, names)
            else:
                yield self._parsed_chunk(part, names)
        if late := sorted(set(self._columns.values()).difference(self.names, names)):
            self.notes.add(
                f"Left out keys that first appear far down {self.label}: {listing(late)}. "
                "To read them, give them in the first record, if only as null."
            )

    # Parsing ----------------------------------------------------------------------------------

    def _read_head(self) -> deque[_Part]:
        """Read the records that name the columns."""
        head: deque[_Part] = deque()
        rows = size = 0
        for part in self._parts:
            head.append(part)
            if isinstance(part, list):
                rows, size = rows + len(part), size + sum(value.size for value in part)
            else:
                rows, size = rows + part.rows, size + len(part.lines.text)
            if rows >= source.SAMPLE_ROWS or size > source.SAMPLE_BYTES // 2:
                break
        return head

    def _read_parts(self, may_be_wrapped: bool) -> Iterator[_Part]:
        blocks = text_blocks(self._data, self.options, self.note_encoding)
        first = next(blocks, b"")
        blocks = chain([first], blocks)
        if starts_json_lines(first):
            yield from self._parts_of_lines(blocks)
        else:
            values = iter(JsonScanner(self.label, blocks))
            if may_be_wrapped:
                values = self._unwrapped(values)
            yield from map(self._records, self._grouped(values))

    def _parts_of_lines(self, blocks: Iterator[bytes]) -> Iterator[_Part]:
        parser = LinesParser()
        for lines in whole_lines(self.label, blocks):
            if lines.first == 1:
                preview = list(islice(self._scan(lines), min(_PREVIEWED_ROWS, source.SAMPLE_ROWS)))
                self._records(preview)
                parser.show(_objects(preview))
            columns = parser.parse(lines, self.options.jobs)
            if columns and columns.keys() <= self._plain:
                yield _Parsed(lines, columns, len(next(iter(columns.values()))))
                continue
            for values in self._grouped(self._scan(lines)):
                records = self._records(values)
                parser.show(_objects(values))
                yield records

    def _scan(self, lines: Lines) -> Iterator[JsonValue]:
        return iter(JsonScanner(self.label, iter([lines.text]), lines.first))

    def _grouped(self, values: Iterator[JsonValue]) -> Iterator[list[JsonValue]]:
        while True:
            # Keys that a record leaves out cost little, so a chunk may have more cells than usual.
            by_width = 10 * source.CHUNK_CELLS // (len(self._columns) + 1) + 1
            most = min(_SCANNED_ROWS, source.SAMPLE_ROWS, by_width)
            if not (taken := source.take(values, most, _size_of, 2 * source.BLOCK_BYTES)):
                return
            yield taken

    def _unwrapped(self, values: Iterator[JsonValue]) -> Iterator[JsonValue]:
        """Open a lone object that holds the records, as in {"data": [...]}."""
        head = source.take(values, 2, _size_of, 2 * limits.ROW_BYTES)
        whole = head[0].content if len(head) == 1 else None
        if isinstance(whole, dict) and (found := rows_within(whole)):
            where, rows = found
            self.notes.add(f"Took the table from {where} of the one object in {self.label}.")
            head = [JsonValue(head[0].line, 0, row) for row in rows]
        return chain(head, values)

    # Keys -------------------------------------------------------------------------------------

    def _records(self, values: list[JsonValue]) -> list[JsonValue]:
        """Flatten the records, and put them under their columns' names."""
        return list(map(self._record, values))

    def _record(self, value: JsonValue) -> JsonValue:
        record = value.content
        if not isinstance(record, dict):
            fault = value.fault or 'is not a record such as {"name": "value"}'
            return value._replace(fault=fault)
        if not _FLAT.issuperset(map(type, record.values())):
            record = dict(self._flattened(record, "", 1, value.line))
        if not record.keys() <= self._plain:
            record = {self._column(key, record): cell for key, cell in record.items()}
        return value if record is value.content else value._replace(content=record)

    def _flattened(
        self, record: dict[str, Any], prefix: str, depth: int, line: int
    ) -> Iterator[tuple[str, Any]]:
        for key, cell in record.items():
            if isinstance(cell, dict | list) and _deeper_than(cell, limits.NESTING - depth):
                raise too_deep(self.label, line)
            if isinstance(cell, dict):
                yield from self._flattened(cell, f"{prefix}{key}.", depth + 1, line)
            else:
                yield prefix + key, cell

    def _column(self, key: str, record: dict[str, Any]) -> str:
        """Name a key's column. Records that write a key differently share one."""
        if key not in self._columns:
            limits.check_columns(self.label, len(self._columns) + 1)
            own = key.encode(errors="replace").decode()
            name = self._folded.setdefault(fold(key), own)
            self._columns[key] = own if name in record else name
            if self._columns[key] == key:
                self._plain.add(key)
        name = self._columns[key]
        return key if name != key and name in record else name

    # Chunks -----------------------------------------------------------------------------------

    def _parsed_chunk(self, part: _Parsed, names: Sequence[str]) -> Chunk:
        @functools.cache
        def reparse() -> dict[str, pa.Array]:
            records = [self._record(value).content for value in self._scan(part.lines)]
            return {name: _as_written([row.get(name) for row in records]) for name in names}

        def locate(row: int) -> str:
            return f"line {next(islice(self._scan(part.lines), row, None)).line:,}"

        columns = {}
        for name in names:
            cells = part.columns.get(name)
            if cells is None or cells.null_count == part.rows:
                cells = pa.nulls(part.rows, pa.string())
            elif name in self.as_written and not pa.types.is_list(cells.type):
                cells = reparse()[name] if cells.type == pa.float64() else as_strings(cells)
            columns[name] = cells
        has_floats = any(cells.type == pa.float64() for cells in columns.values())
        return Chunk(self, columns, part.rows, locate, reparse=reparse if has_floats else None)

    def _scanned_chunk(self, values: list[JsonValue], names: Sequence[str]) -> Chunk:
        records, skipped = [], []
        lines: list[int] = []
        for value in values:
            if value.fault:
                self.bad_row(f"line {value.line:,}", value.fault)
                skipped.append(len(lines))
            else:
                records.append(value.content)
                lines.append(value.line)
        cells = {name: [row.get(name) for row in records] for name in names}

        @functools.cache
        def reparse() -> dict[str, pa.Array]:
            return {name: _as_written(cells[name]) for name in names}

        columns = {name: self._column_of(name, cells[name]) for name in names}
        return Chunk(self, columns, len(records), locator("line", lines), skipped, reparse)

    def _column_of(self, name: str, values: list[Any]) -> pa.Array:
        """Make a column in which no decimal mark of the file's text can change a number."""
        types = set(map(type, values)) - {type(None)}
        if JsonNumber not in types or name in self.as_written:
            return _as_written(values)
        if types == {JsonNumber} and any("." in (value or "") for value in values):
            floats = numbers.plain_numbers(arrays.strings(values))
            if floats is not None:
                return floats
        if (self.mark or self.options.remembered.of_column("decimal", name)) == ",":
            values = [v.replace(".", ",") if type(v) is JsonNumber else v for v in values]
        return _as_written(values)


def _as_written(values: list[Any]) -> pa.Array:
    types = set(map(type, values)) - {type(None)}
    if types <= {str, JsonNumber}:
        return arrays.strings(values)
    if types == {list} and all(isinstance(word, str) for words in values for word in words or ()):
        return arrays.word_lists(values)
    return arrays.strings([format_cell(value) for value in values])


def _objects(values: Iterable[JsonValue]) -> Iterator[dict[str, Any]]:
    return (value.content for value in values if isinstance(value.content, dict))


def _deeper_than(cell: Any, depth: int) -> bool:
    if not isinstance(cell, dict | list):
        return False
    parts = cell.values() if isinstance(cell, dict) else cell
    return depth <= 0 or any(_deeper_than(part, depth - 1) for part in parts)
