"""Parquet and Arrow files, whose columns come typed."""

import contextlib
from collections.abc import Iterator, Sequence

import pyarrow as pa

from tallybayes.display import printable
from tallybayes.errors import InputError
from tallybayes.reading.files import limits
from tallybayes.reading.files.names import distinct_names
from tallybayes.reading.files.options import ReadOptions
from tallybayes.reading.files.source import BLOCK_BYTES, CHUNK_ROWS, Chunk, Source, numbered
from tallybayes.reading.files.unpacking import Bytes


class _Columnar(Source):
    typed = True
    _format: str
    _total = 0
    _done = 0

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
        names = distinct_names(schema.names, self.label)
        # pandas stores a frame's unnamed index as a column, which it is not.
        self._positions = {
            name: i for i, name in enumerate(names) if not name.startswith("__index_level_")
        }
        self.names = list(self._positions)

    def _cut(self, batch: pa.RecordBatch, positions: dict[str, int]) -> Iterator[Chunk]:
        whole = {name: batch.column(position) for name, position in positions.items()}
        for cells in whole.values():
            cells.validate(full=True)
        for start in range(0, batch.num_rows, CHUNK_ROWS):
            rows = min(CHUNK_ROWS, batch.num_rows - start)
            columns = {name: cells.slice(start, rows) for name, cells in whole.items()}
            locate = numbered("row", range(self._done + 1, self._done + rows + 1))
            self._done += rows
            yield Chunk(self, columns, rows, locate)


class Parquet(_Columnar):
    _format = "Parquet"

    def __init__(self, data: Bytes, options: ReadOptions) -> None:
        import pyarrow.parquet

        super().__init__(data.label, options)
        file = data.seekable()
        with self._reading():
            self._file = pyarrow.parquet.ParquetFile(file, buffer_size=2**18, pre_buffer=False)
            self._adopt(self._file.schema_arrow)
            self._total = self._file.metadata.num_rows

    def chunks(self, names: Sequence[str]) -> Iterator[Chunk]:
        with self._reading():
            stored = self._file.schema_arrow.names
            # Arrow selects by name, which repeats and full stops make ambiguous.
            by_name = len(set(stored)) == len(stored) and not any("." in name for name in names)
            positions = {n: i if by_name else self._positions[n] for i, n in enumerate(names)}
            for batch in self._file.iter_batches(
                self._batch_rows(),
                columns=list(names) if by_name else None,
                use_threads=self.options.jobs > 1,
            ):
                yield from self._cut(batch, positions)

    def _batch_rows(self) -> int:
        metadata = self._file.metadata
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        row_bytes = max((g.total_byte_size // max(g.num_rows, 1) for g in groups), default=0)
        if row_bytes > limits.ROW_BYTES:
            raise limits.row_too_long(self.label)
        return max(1, min(CHUNK_ROWS, 4 * BLOCK_BYTES // max(row_bytes, 8 * len(self.names), 1)))


class Arrow(_Columnar):
    """An Arrow file (Feather) or stream."""

    _format = "Arrow"

    def __init__(self, data: Bytes, options: ReadOptions) -> None:
        super().__init__(data.label, options)
        file = data.seekable()
        with self._reading():
            if data.head.startswith(b"ARROW1"):
                reader = pa.ipc.open_file(file)
                self._batches = map(reader.get_batch, range(reader.num_record_batches))
            else:
                self._batches = reader = pa.ipc.open_stream(file)
            self._adopt(reader.schema)

    def chunks(self, names: Sequence[str]) -> Iterator[Chunk]:
        with self._reading():
            for batch in self._batches:
                yield from self._cut(batch, {name: self._positions[name] for name in names})
