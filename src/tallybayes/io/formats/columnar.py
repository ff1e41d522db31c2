"""Parquet and Arrow files, whose columns come typed."""

import contextlib
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tallybayes.data import arrays
from tallybayes.display import printable
from tallybayes.errors import InputError
from tallybayes.io import limits
from tallybayes.io.formats.byte_stream import Bytes
from tallybayes.io.names import distinct_names
from tallybayes.io.options import ReadOptions
from tallybayes.io.table_file import Chunk, FileDialect, Request, TableFile, locator
from tallybayes.io.values.cell_text import simplified
from tallybayes.notes import Notes

_BATCH_BYTES = 32 * limits.MIB
_STREAMING = {"buffer_size": 2**18, "pre_buffer": False}


def _longest_level(cells: pa.Array) -> int:
    """Give the most bytes that a cell of a dictionary can take once it is decoded."""
    if not pa.types.is_dictionary(cells.type):
        return 0
    levels = simplified(cells.dictionary)
    return (pc.max(pc.binary_length(levels)).as_py() or 0) if levels.type == pa.string() else 0


class _Columnar(TableFile):
    _format: str
    _total = 0
    _done = 0
    _chunks: Iterator[Chunk] | None = None

    def read(self, request: Request) -> Chunk | None:
        self._chunks = self._chunks or self._all_chunks(request.names)
        return next(self._chunks, None)

    @abstractmethod
    def _all_chunks(self, names: Sequence[str]) -> Iterator[Chunk]: ...

    def progress(self) -> float | None:
        return self._done / self._total if self._total else None

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise InputError(
                f"{self.label} cannot be read as {self._format}: {printable(error, 200)}",
                "If it is damaged or incomplete, copy or write it again.",
            ) from error

    def _adopt(self, schema: pa.Schema) -> None:
        limits.check_columns(self.label, len(schema))
        names = distinct_names(schema.names, self.label, self.notes)
        # pandas stores a frame's unnamed index as a column, which it is not.
        self._positions = {
            name: i for i, name in enumerate(names) if not name.startswith("__index_level_")
        }
        self.names = list(self._positions)
        self.dialect = FileDialect(typed=True, mark=self.options.decimal)

    def _rows_at_once(self, row_bytes: int) -> int:
        if row_bytes > limits.ROW_BYTES:
            raise limits.row_too_long(self.label)
        return max(
            1, min(limits.CHUNK_ROWS, _BATCH_BYTES // max(row_bytes, 8 * len(self.names), 1))
        )

    def _cut(self, batch: pa.RecordBatch, positions: dict[str, int]) -> Iterator[Chunk]:
        whole = {name: batch.column(position) for name, position in positions.items()}
        for cells in whole.values():
            # Databases allow the time 24:00, which Arrow's full check would refuse.
            cells.validate(full=not pa.types.is_time(cells.type))
        whole = {name: arrays.without_views(cells) for name, cells in whole.items()}
        most = self._rows_at_once(sum(map(_longest_level, whole.values())))
        for start in range(0, batch.num_rows, most):
            rows = min(most, batch.num_rows - start)
            columns = {name: cells.slice(start, rows) for name, cells in whole.items()}
            locate = locator("row", range(self._done + 1, self._done + rows + 1))
            self._done += rows
            yield Chunk(self, columns, rows, locate)


class Parquet(_Columnar):
    _format = "Parquet"

    def __init__(self, data: Bytes, options: ReadOptions, notes: Notes) -> None:
        import pyarrow.parquet

        super().__init__(data.label, options, notes)
        self._bytes = data.seekable()
        with self._reading():
            self._file = pyarrow.parquet.ParquetFile(self._bytes, **_STREAMING)
            self._adopt(self._file.schema_arrow)
            self._total = self._file.metadata.num_rows

    def _all_chunks(self, names: Sequence[str]) -> Iterator[Chunk]:
        with self._reading():
            stored = self._file.schema_arrow.names
            # Arrow selects by name, which repeats and full stops make ambiguous.
            by_name = len(set(stored)) == len(stored) and not any("." in name for name in names)
            positions = {n: i if by_name else self._positions[n] for i, n in enumerate(names)}
            for batch in self._file.iter_batches(
                self._rows_at_once(self._row_bytes()),
                columns=list(names) if by_name else None,
                use_threads=self.options.jobs > 1,
            ):
                yield from self._cut(batch, positions)

    def _row_bytes(self) -> int:
        """Estimate the size of a row in memory, which repeated strings make more than on disk."""
        import pyarrow.parquet

        metadata = self._file.metadata
        groups = list(map(metadata.row_group, range(metadata.num_row_groups)))
        texts = [
            metadata.schema.column(i).path
            for i in range(metadata.num_columns)
            if metadata.schema.column(i).physical_type == "BYTE_ARRAY"
            and not any(_is_delta_encoded(group.column(i)) for group in groups)
        ]
        coded = pyarrow.parquet.ParquetFile(
            self._bytes, metadata=metadata, read_dictionary=texts, **_STREAMING
        )
        most = 0
        for index, group in enumerate(groups):
            if group.num_rows:
                first = next(coded.iter_batches(1, [index], texts, use_threads=False), None)
                levels = sum(map(_longest_level, first.columns)) if first else 0
                most = max(most, group.total_byte_size // group.num_rows, levels)
        return most


def _is_delta_encoded(column: Any) -> bool:
    """Recognise the strings that Arrow can read plainly, but not as a dictionary."""
    return any(encoding.startswith("DELTA") for encoding in column.encodings)


class Arrow(_Columnar):
    """An Arrow file (Feather) or stream."""

    _format = "Arrow"

    def __init__(self, data: Bytes, options: ReadOptions, notes: Notes) -> None:
        super().__init__(data.label, options, notes)
        file = data.seekable()
        with self._reading():
            if data.head.startswith(b"ARROW1"):
                reader = pa.ipc.open_file(file)
                self._batches = map(reader.get_batch, range(reader.num_record_batches))
            else:
                self._batches = reader = pa.ipc.open_stream(file)
            self._adopt(reader.schema)

    def _all_chunks(self, names: Sequence[str]) -> Iterator[Chunk]:
        with self._reading():
            for batch in self._batches:
                yield from self._cut(batch, {name: self._positions[name] for name in names})
