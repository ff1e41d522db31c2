"""JSON Lines, and a JSON array of records, streamed."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from operator import attrgetter
from typing import Any, NamedTuple

import pyarrow as pa

from tallybayes.data import arrays
from tallybayes.data.names import fold
from tallybayes.display import listing
from tallybayes.io import limits
from tallybayes.io.formats.byte_stream import Bytes
from tallybayes.io.formats.json_lines import Lines, LinesParser, starts_json_lines, whole_lines
from tallybayes.io.formats.json_scanner import (
    JsonNumber,
    JsonScanner,
    JsonValue,
    rows_within,
    too_deep,
)
from tallybayes.io.formats.text_blocks import TextBlocks
from tallybayes.io.options import ReadOptions
from tallybayes.io.table_file import (
    Chunk,
    FileDialect,
    Request,
    TableFile,
    empty_file,
    locator,
    take,
)
from tallybayes.io.values import numbers
from tallybayes.io.values.cell_text import as_strings, format_cell
from tallybayes.notes import Notes

_FLAT = {str, JsonNumber, bool, type(None)}
_SCANNED_TYPES = {
    pa.int64(): JsonNumber,
    pa.float64(): JsonNumber,
    pa.bool_(): bool,
    pa.string(): str,
}
_SCANNED_ROWS = 2500  # Records that have left the cache are slow to pick from, so a chunk has few.
_PREVIEWED_ROWS = 200  # These show Arrow the types of the keys.
_size_of = attrgetter("size")


class _Parsed(NamedTuple):
    """Lines that Arrow has read."""

    lines: Lines
    columns: dict[str, pa.Array]
    rows: int


_Part = _Parsed | list[JsonValue]  # Consecutive records, from Arrow or from the scanner.


class JsonRecords(TableFile):
    """Each object is a row. The keys of nested objects are joined by full stops.

    Arrow reads the blocks of JSON Lines that are regular, and the scanner reads all else.
    """

    def __init__(
        self, data: Bytes, options: ReadOptions, notes: Notes, may_be_wrapped: bool
    ) -> None:
        super().__init__(data.label, options, notes)
        self._data = data
        self._text_blocks = TextBlocks(data, options, notes)
        self.dialect = FileDialect(sparse=True, mark=options.decimal)
        self._uniform: Collection[str] = ()  # Columns of one JSON type throughout the head.
        self._columns: dict[str, str] = {}  # Each key met, and the column that it feeds.
        self._folded: dict[str, str] = {}
        self._plain: set[str] = set()  # The keys that are their column's name.
        self._parts = self._read_parts(may_be_wrapped)
        self._head, self._has_more = self._read_head()
        self.names = list(dict.fromkeys(self._columns.values()))
        if not self.names:
            for part in self._head:
                if isinstance(part, list):
                    self._scanned_chunk(part, Request(()))  # A bad record would explain more.
            raise empty_file(self.label)

    def progress(self) -> float | None:
        return self._data.progress()

    def found(self) -> dict[str, str]:
        return self._text_blocks.found

    def read(self, request: Request) -> Chunk | None:
        if request.first and (self._has_more or request.last):
            self._uniform = {name for name in request.undecided if self._is_uniform(name)}
        part = self._head.popleft() if self._head else next(self._parts, None)
        if isinstance(part, _Parsed):
            return self._parsed_chunk(part, request)
        if part:
            return self._scanned_chunk(part, request)
        if late := sorted(set(self._columns.values()).difference(self.names, request.names)):
            self.notes.add(
                f"Left out keys that first appear far down {self.label}: {listing(late)}. "
                "To read them, give them in the first record, if only as null."
            )
        return None

    # Parsing ----------------------------------------------------------------------------------

    def _read_head(self) -> tuple[deque[_Part], bool]:
        """Read the records that name the columns, and tell whether more may follow."""
        head: deque[_Part] = deque()
        rows = size = 0
        for part in self._parts:
            head.append(part)
            if isinstance(part, list):
                rows, size = rows + len(part), size + sum(value.size for value in part)
            else:
                rows, size = rows + part.rows, size + len(part.lines.text)
            if rows >= limits.SAMPLE_ROWS or size > limits.SAMPLE_BYTES // 2:
                return head, True
        return head, False

    def _read_parts(self, may_be_wrapped: bool) -> Iterator[_Part]:
        blocks = iter(self._text_blocks)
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
                preview = list(islice(self._scan(lines), min(_PREVIEWED_ROWS, limits.SAMPLE_ROWS)))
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
            by_width = 10 * limits.CHUNK_CELLS // (len(self._columns) + 1) + 1
            most = min(_SCANNED_ROWS, limits.SAMPLE_ROWS, by_width)
            if not (taken := take(values, most, _size_of, 2 * limits.BLOCK_BYTES)):
                return
            yield taken

    def _unwrapped(self, values: Iterator[JsonValue]) -> Iterator[JsonValue]:
        """Open a lone object that holds the records, as in {"data": [...]}."""
        head = take(values, 2, _size_of, 2 * limits.ROW_BYTES)
        whole = head[0].content if len(head) == 1 else None
        if isinstance(whole, dict) and (found := rows_within(whole)):
            where, rows = found
            self.notes.add(f"Took the table from {where} of the one object in {self.label}.")
            head = [JsonValue(head[0].line, 0, row) for row in rows]
        return chain(head, values)

    # Keys -------------------------------------------------------------------------------------

    def _records(self, values: Iterable[JsonValue]) -> list[JsonValue]:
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

    def _is_uniform(self, name: str) -> bool:
        types: set[type] = set()
        for part in self._head:
            if isinstance(part, list):
                types.update(_json_type(record.get(name)) for record in _objects(part))
            elif (cells := part.columns.get(name)) and cells.null_count < part.rows:
                types.add(_SCANNED_TYPES.get(cells.type, list))
        return len(types - {type(None)}) == 1

    def _wants_text(self, name: str, request: Request) -> bool:
        return name in request.as_written or (
            name in request.undecided and name not in self._uniform
        )

    def _parsed_chunk(self, part: _Parsed, request: Request) -> Chunk:
        def locate(row: int) -> str:
            return f"line {next(islice(self._scan(part.lines), row, None)).line:,}"

        columns = {}
        for name in request.names:
            cells = part.columns.get(name)
            if cells is None or cells.null_count == part.rows:
                cells = pa.nulls(part.rows, pa.string())
            elif self._wants_text(name, request) and not pa.types.is_list(cells.type):
                if cells.type == pa.float64():  # Only the scanner keeps the 0 of 1.50.
                    return self._scanned_chunk(self._records(self._scan(part.lines)), request)
                cells = as_strings(cells)
            columns[name] = cells
        return Chunk(self, columns, part.rows, locate)

    def _scanned_chunk(self, values: list[JsonValue], request: Request) -> Chunk:
        records, skipped = [], []
        lines: list[int] = []
        for value in values:
            if value.fault:
                self.bad_row(f"line {value.line:,}", value.fault)
                skipped.append(len(lines))
            else:
                records.append(value.content)
                lines.append(value.line)
        columns = {
            name: self._column_of(name, [row.get(name) for row in records], request)
            for name in request.names
        }
        return Chunk(self, columns, len(records), locator("line", lines), skipped)

    def _column_of(self, name: str, values: list[Any], request: Request) -> pa.Array:
        """Make a column in which no decimal mark of the file's text can change a number."""
        types = set(map(type, values)) - {type(None)}
        if types == {list} and name not in request.as_written and _are_vectors(values):
            return arrays.word_lists(values).cast(pa.list_(pa.float64()))
        if JsonNumber not in types or name in request.as_written:
            return _as_written(values)
        may_parse = types == {JsonNumber} and not self._wants_text(name, request)
        if may_parse and any("." in (value or "") for value in values):
            floats = numbers.plain_numbers(arrays.strings(values))
            if floats is not None:
                return floats
        if (self.dialect.mark or self.options.remembered.of_column("decimal", name)) == ",":
            values = [v.replace(".", ",") if type(v) is JsonNumber else v for v in values]
        return _as_written(values)


def _json_type(value: Any) -> type:
    """Give a value's type. A whole number that may not fit in int64 is an identifier."""
    if type(value) is JsonNumber and len(value) >= 19 and value.removeprefix("-").isdigit():
        return str
    return type(value)


def _are_vectors(lists: list[Any]) -> bool:
    """Whether lists hold only numbers, and not all whole ones, which are ids and so words."""
    items = [item for cell in lists for item in cell or ()]
    return set(map(type, items)) == {JsonNumber} and any("." in item for item in items)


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
