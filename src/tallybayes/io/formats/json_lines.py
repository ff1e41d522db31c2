"""JSON Lines through Arrow's reader, a block at a time.

Arrow is told each key's type. Left to infer them, it makes times of some strings and floats of
long identifiers, and a file whose keys never repeat would fill memory.
"""

import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from tallybayes.data import arrays
from tallybayes.io import limits
from tallybayes.io.formats.json_scanner import JsonNumber
from tallybayes.io.formats.text_blocks import count_lines

_EXACT_FLOATS = 2**53  # Whole numbers from here on lose digits as floats.
_CELLS_PER_BYTE = 4  # Past this, the records leave most keys out, and their table would be huge.
_WORDS = pa.list_(pa.string())


class Lines(NamedTuple):
    """Whole lines of text, the first of which has the number `first`."""

    text: bytes
    first: int
    n_lines: int


def starts_json_lines(block: bytes) -> bool:
    """Tell whether the first line is a whole record, and another follows it."""
    end = block.find(b"\n{")
    try:
        return end > 0 and isinstance(json.loads(block[:end]), dict)
    except (ValueError, RecursionError):
        return False


def whole_lines(label: str, blocks: Iterator[bytes]) -> Iterator[Lines]:
    """Cut blocks again, each time before a line that starts a record."""
    text, first = b"", 1
    for block in blocks:
        if end := text.rfind(b"\n{") + 1 or text.rfind(b"\n") + 1:
            lines = Lines(text[:end], first, count_lines(text) - text.count(b"\n", end))
            text, first = text[end:], first + lines.n_lines
            yield lines
        if len(text) > limits.ROW_BYTES:
            raise limits.row_too_long(f"{label}, line {first:,}")
        text += block
    yield Lines(text, first, count_lines(text) + 1)


class _Irregular(Exception):
    """The values of some key fit no one type of Arrow's."""


class LinesParser:
    """Parses blocks whose records are like those that it has been shown."""

    def __init__(self) -> None:
        self._types: dict[str, Any] = {}  # Arrow's type for each key, or a dict like this one.
        self._schema: pa.Schema | None = None
        self._n_columns = 0

    def show(self, records: Iterable[dict[str, Any]]) -> None:
        """Take the types of keys from some records, as the scanner gives them."""
        try:
            self._types = _types_of(list(records), self._types)
            self._schema = pa.schema(_fields(self._types))
        except (_Irregular, UnicodeError):
            self._schema = None
        self._n_columns = _count_columns(self._types)

    def parse(self, lines: Lines, jobs: int) -> dict[str, pa.Array] | None:
        """Give a column for each key, or None if some record needs a closer look."""
        if not self._schema or lines.n_lines * self._n_columns > _CELLS_PER_BYTE * len(lines.text):
            return None
        try:
            table = pyarrow.json.read_json(
                pa.BufferReader(lines.text),
                pyarrow.json.ReadOptions(jobs > 1, block_size=len(lines.text) // jobs + 2**16),
                pyarrow.json.ParseOptions(self._schema, unexpected_field_behavior="error"),
            )
            return dict(_flattened(table.column_names, map(arrays.joined, table.columns)))
        except (pa.ArrowInvalid, _Irregular):
            return None


def _types_of(records: list[dict[str, Any]], known: dict[str, Any]) -> dict[str, Any]:
    columns: dict[str, list[Any]] = {}
    for record in records:
        for key, cell in record.items():
            columns.setdefault(key, []).append(cell)
    return known | {key: _type_of(cells, known.get(key)) for key, cells in columns.items()}


def _type_of(cells: list[Any], known: Any) -> Any:
    cells = [cell for cell in cells if cell is not None]
    found = set(map(type, cells))
    if not found:
        return pa.null() if known is None else known
    if found == {dict}:
        return _types_of(cells, known if isinstance(known, dict) else {})
    if found == {JsonNumber}:
        whole = all(cell.removeprefix("-").isdigit() for cell in cells)
        was_float = isinstance(known, pa.DataType) and known == pa.float64()
        return pa.int64() if whole and not was_float else pa.float64()
    if found == {list} and all(type(word) is str for words in cells for word in words):
        return _WORDS
    if found == {str}:
        return pa.string()
    if found == {bool}:
        return pa.bool_()
    raise _Irregular


def _fields(types: dict[str, Any]) -> list[pa.Field]:
    return [
        pa.field(key, pa.struct(_fields(kind)) if isinstance(kind, dict) else kind)
        for key, kind in types.items()
    ]


def _count_columns(types: dict[str, Any]) -> int:
    return sum(_count_columns(kind) if isinstance(kind, dict) else 1 for kind in types.values())


def _flattened(keys: list[str], columns: Iterable[pa.Array]) -> Iterator[tuple[str, pa.Array]]:
    for key, cells in zip(keys, columns, strict=True):
        if pa.types.is_struct(cells.type):
            yield from _flattened([f"{key}.{field.name}" for field in cells.type], cells.flatten())
        elif _differs_from_scanner(cells):
            raise _Irregular
        else:
            yield key, cells


def _differs_from_scanner(cells: pa.Array) -> bool:
    if cells.type == pa.float64():
        return bool((pc.max(pc.abs(cells)).as_py() or 0) >= _EXACT_FLOATS)
    return bool(cells.type == _WORDS and cells.values.null_count)
