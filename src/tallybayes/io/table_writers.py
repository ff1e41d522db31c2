"""Writing batches of results as CSV, TSV, JSON Lines, JSON, Parquet, Arrow or xlsx."""

import contextlib
import json
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, Any, Protocol, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tallybayes import atomic
from tallybayes.data import arrays
from tallybayes.data.cells import key_of
from tallybayes.data.labels import Label, class_array
from tallybayes.display import printable, quoted
from tallybayes.errors import InputError
from tallybayes.io.formats.byte_stream import suffixes
from tallybayes.io.formats.registry import EXTENSIONS
from tallybayes.io.values.cell_text import as_strings, format_cell, simplified

_FORMULA = r"(?s)[\t\r].*|\s*[-+=@＝＋－＠].*"
_HARMLESS = r"\s*[-+](?:[\d.,]*\d[\d.,]*(?:[eE][-+]?\d+)?%?)?\s*"
_json = json.JSONEncoder(ensure_ascii=False, default=format_cell).encode


class TableWriter(Protocol):
    def write(self, batch: pa.RecordBatch) -> None:
        """Add rows. The first batch, which may be empty, gives the columns."""

    def finish(self) -> None: ...


def label_array(labels: Sequence[Label]) -> pa.Array:
    """Make an Arrow array of class labels: numbers and booleans as such, the rest as strings."""
    values = class_array(labels)
    if values.dtype.kind == "O":
        return arrays.strings([key_of(label) for label in labels])
    return arrays.from_numpy(values)


class _DelimitedWriter:
    """Arrow's own writer quotes every string, and so would not do for shell pipelines."""

    def __init__(self, file: IO[bytes], delimiter: str, raw: bool, terminal: bool) -> None:
        self._file = file
        self._delimiter = delimiter
        self._raw = raw
        self._terminal = terminal
        self._started = False

    def write(self, batch: pa.RecordBatch) -> None:
        if not self._started:
            self._write_rows([arrays.strings([name]) for name in batch.schema.names])
            self._started = True
        if batch.num_rows:
            self._write_rows(batch.columns)

    def finish(self) -> None:
        self._file.flush()

    def _write_rows(self, columns: list[pa.Array]) -> None:
        cells = [self._cells(column) for column in columns]
        nothing, newline, delimiter, quotes = arrays.strings(["", "\n", self._delimiter, '""'])
        if len(cells) == 1:
            # An empty line would be skipped by whatever reads this.
            cells[0] = cells[0].fill_null(nothing)
            cells[0] = pc.if_else(pc.equal(cells[0], nothing), quotes, cells[0])
        cells[-1] = pc.binary_join_element_wise(
            cells[-1], newline, nothing, null_handling="replace"
        )
        lines = pc.binary_join_element_wise(*cells, delimiter, null_handling="replace")
        self._file.write(arrays.bytes_of(lines)[1].data)

    def _cells(self, column: pa.Array) -> pa.Array:
        if pa.types.is_dictionary(column.type):
            return self._cells(column.dictionary).take(column.indices)
        if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
            return column.cast(pa.string())
        cells = as_strings(simplified(column))
        if self._terminal:
            cells = arrays.by_value(cells, lambda old: arrays.strings(list(map(printable, old))))
        if not self._raw:
            cells = _without_formulas(cells)
        return _quoted_if_needed(cells)


def _has_any(cells: pa.Array, characters: bytes) -> bool:
    """Search a whole column's bytes at once, which mostly spares it a pattern for each cell."""
    data = arrays.bytes_of(cells)[1].tobytes()
    return any(byte in data for byte in characters)


def _without_formulas(cells: pa.Array) -> pa.Array:
    """Put an apostrophe before each cell that a spreadsheet would run."""
    if not _has_any(cells, b"=+-@\t\r\xef"):  # The last starts each full-width sign.
        return cells
    nothing, apostrophe = arrays.strings(["", "'"])
    risky = arrays.matches(cells, _FORMULA) & ~arrays.matches(cells, _HARMLESS)
    escaped = pc.binary_join_element_wise(apostrophe, cells, nothing)
    return pc.if_else(arrays.from_numpy(risky), escaped, cells)


def _quoted_if_needed(cells: pa.Array) -> pa.Array:
    # A spreadsheet may split at any of these, and so find a formula inside a cell.
    special = '",;\t\r\n'
    if not _has_any(cells, special.encode()):
        return cells
    nothing, quote = arrays.strings(["", '"'])
    doubled = pc.replace_substring(cells, '"', '""')
    enclosed = pc.binary_join_element_wise(quote, doubled, quote, nothing)
    return pc.if_else(pc.match_substring_regex(cells, f"[{special}]"), enclosed, cells)


class _JsonWriter:
    def __init__(self, file: IO[bytes], as_array: bool, terminal: bool = False) -> None:
        self._file = file
        self._terminal = terminal
        self._as_array = as_array
        self._started = False

    def write(self, batch: pa.RecordBatch) -> None:
        if not batch.num_rows:
            return
        opening, closing = (",\n{", "}") if self._as_array else ("{", "}\n")
        parts: list[pa.Array | pa.Scalar] = []
        for name, column in zip(batch.schema.names, batch.columns, strict=True):
            key = f"{', ' if parts else opening}{_json(name)}: "
            parts += [*arrays.strings([key]), _json_cells(column)]
        lines = pc.binary_join_element_wise(
            *parts, *arrays.strings([closing, ""]), null_handling="replace", null_replacement="null"
        )
        text = arrays.bytes_of(lines)[1].data
        if self._as_array and not self._started:
            self._file.write(b"[")
            text = text[1:]  # No comma comes before the first record.
        if self._terminal:
            text = memoryview(_for_terminal(bytes(text).decode()).encode())
        self._file.write(text)
        self._started = True

    def finish(self) -> None:
        if self._as_array:
            self._file.write(b"\n]\n" if self._started else b"[]\n")


def _for_terminal(json_text: str) -> str:
    """Escape the controls beyond ASCII's, which JSON allows as they are."""
    return "".join(c if c < "\x7f" or printable(c) == c else f"\\u{ord(c):04x}" for c in json_text)


def _json_cells(column: pa.Array) -> pa.Array:
    if pa.types.is_nested(column.type):
        return arrays.strings(list(map(_json, arrays.python_values(column))))
    cells = simplified(column)
    if pa.types.is_floating(cells.type):
        cells = arrays.only(cells, np.isfinite(arrays.numbers_of(cells, np.float64)))
    if cells.type in (pa.float64(), pa.int64(), pa.bool_(), pa.null()):
        return cells.cast(pa.string())
    return arrays.by_value(cells, lambda values: arrays.strings(list(map(_json, values))))


class _ColumnarWriter:
    def __init__(self, file: IO[bytes], parquet: bool) -> None:
        self._file = file
        self._parquet = parquet
        self._writer: Any = None

    def write(self, batch: pa.RecordBatch) -> None:
        if self._writer is None:
            self._open(pa.schema([(f.name, _stored_type(f.type)) for f in batch.schema]))
        columns = [_as_stored(*pair) for pair in zip(batch.columns, self._schema, strict=True)]
        self._writer.write_batch(pa.RecordBatch.from_arrays(columns, schema=self._schema))

    def _open(self, schema: pa.Schema) -> None:
        self._schema = schema
        if self._parquet:
            import pyarrow.parquet

            self._writer = pyarrow.parquet.ParquetWriter(self._file, schema)
        else:
            self._writer = pa.ipc.new_file(self._file, schema)

    def finish(self) -> None:
        if self._writer is None:
            self._open(pa.schema([]))
        self._writer.close()


def _stored_type(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return kind.value_type
    return pa.string() if pa.types.is_null(kind) else kind


def _as_stored(cells: pa.Array, field: pa.Field) -> pa.Array:
    """Give a column the type that it had in the first batch, which another file may have set."""
    if field.type == pa.string():
        return as_strings(simplified(cells))
    with contextlib.suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        # Arrow would turn the string 007 into the number 7.
        if cells.type != pa.string() or pa.types.is_large_string(field.type):
            return cells.cast(field.type)
    raise InputError(
        f"Column {quoted(field.name)} starts as {field.type} and goes on as {cells.type}, "
        "but the output can give it only one type.",
        "Write CSV or JSON Lines, or take the files one at a time.",
    )


def _compressing(
    file: IO[bytes], compression: str | None
) -> contextlib.AbstractContextManager[Any]:
    if compression is None:
        return contextlib.nullcontext(file)
    if compression == "xz":
        import lzma

        return lzma.LZMAFile(file, "wb")
    stream = pa.CompressedOutputStream(pa.PythonFile(_KeptOpen(file), "w"), compression)
    return cast(contextlib.AbstractContextManager[Any], stream)


class _KeptOpen:
    """Keeps Arrow from closing a file that has yet to be synced and renamed."""

    closed = False

    def __init__(self, file: IO[bytes]) -> None:
        self.write = file.write
        self.flush = self.close = file.flush


def _file_writer(file: IO[bytes], format: str, raw: bool, terminal: bool) -> TableWriter:
    if format in ("parquet", "arrow"):
        return _ColumnarWriter(file, parquet=format == "parquet")
    if format in ("json", "jsonl"):
        return _JsonWriter(file, as_array=format == "json")
    return _DelimitedWriter(file, "\t" if format == "tsv" else ",", raw, terminal)


@contextlib.contextmanager
def table_writer(
    path: str | os.PathLike[str] | None,
    raw: bool = False,
    as_json: bool = False,
    untyped: Mapping[str, str] | None = None,
) -> Iterator[TableWriter]:
    """Write batches to a file that appears only if the block succeeds.

    Parameters
    ----------
    path : path or None
        Its extension gives the format, by default CSV. None or "-" is CSV on standard output.
    raw : bool
        Leave as they are the cells of a CSV that a spreadsheet would run as formulas.
    as_json : bool
        Write a JSON array to standard output, in place of CSV.
    untyped : mapping of str to str, optional
        The columns whose text a workbook should hold as numbers or dates where it is such, each
        with its decimal mark.
    """
    writer: TableWriter
    if path is None or path == "-":
        sys.stdout.flush()
        if as_json:
            writer = _JsonWriter(sys.stdout.buffer, as_array=True, terminal=sys.stdout.isatty())
        else:
            writer = _DelimitedWriter(sys.stdout.buffer, ",", raw, sys.stdout.isatty())
        yield writer
        writer.finish()
        return
    extension, compression = suffixes(os.fspath(path))
    if extension in (".arff", ".xls", ".xlsb", ".xlsm", ".ods", ".zip"):
        raise InputError(
            f"Cannot write {printable(os.fspath(path))}: {extension} is not an output format.",
            "End the name in .csv, .xlsx, .tsv, .jsonl or .parquet.",
        )
    with contextlib.ExitStack() as stack:
        target = stack.enter_context(atomic.replacing(path))
        file = stack.enter_context(_compressing(target, compression))
        if extension == ".xlsx":
            from tallybayes.io.xlsx_writer import WorkbookWriter

            scratch = stack.enter_context(atomic.scratch_folder(path))
            writer = WorkbookWriter(file, scratch, untyped or {})
        else:
            writer = _file_writer(file, EXTENSIONS.get(extension, "csv"), raw, target.isatty())
        try:
            yield writer
        except BaseException:
            # Left open, Arrow's writers complain when they are collected.
            with contextlib.suppress(Exception):
                writer.finish()
            raise
        writer.finish()
