"""The reader that makes typed batches of chunks, and the look-ahead that its columns share."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa

from tallybayes.data.conventions import FileConventions
from tallybayes.io import limits
from tallybayes.io.formats.byte_stream import can_reread
from tallybayes.io.formats.registry import open_file
from tallybayes.io.options import Expect, ReadOptions
from tallybayes.io.readers.category import CategoryReader, MatchingReader
from tallybayes.io.readers.column import (
    Reader,
    TextReader,
    TypedReader,
    UpcomingCells,
)
from tallybayes.io.table_file import Chunk, Request, TableFile
from tallybayes.io.values.categories import KnownValues
from tallybayes.io.values.cell_text import as_strings, simplified
from tallybayes.notes import Notes


@dataclass
class Piece:
    """A chunk, with its file's path and that file's name for each column asked for."""

    chunk: Chunk
    path: str
    names: Mapping[str, str]

    def cells(self, name: str) -> pa.Array:
        return self.chunk.columns[self.names[name]]

    @cached_property
    def nbytes(self) -> int:
        return sum(cells.nbytes for cells in self.chunk.columns.values())


class _Lookahead:
    """The pieces of a stream, of which readers may see some early, as `UpcomingCells`."""

    def __init__(self) -> None:
        self._pieces: Iterator[Piece] = iter(())
        self._held: deque[Piece] = deque()

    def follow(self, pieces: Iterator[Piece]) -> Iterator[Piece]:
        self._pieces = pieces
        while self._held or self._fetch():
            yield self._held[0]
            self._held.popleft()

    def _fetch(self) -> bool:
        piece = next(self._pieces, None)
        if piece is not None:
            self._held.append(piece)
        return piece is not None

    def ahead(self, name: str) -> Iterator[pa.Array]:
        index = size = 0
        while index < len(self._held) or (size < limits.SAMPLE_BYTES and self._fetch()):
            yield self._held[index].cells(name)
            size += self._held[index].nbytes
            index += 1

    def whole_column(self, name: str) -> Iterator[pa.Array]:
        now = self._held[0]
        if can_reread(now.path) and now.names[name] not in now.chunk.file.partition_keys:
            with ExitStack() as stack:
                again = open_file(now.path, now.chunk.file.options, Notes(), stack)
                while chunk := again.read(Request([now.names[name]])):
                    yield as_strings(simplified(chunk.columns[now.names[name]]))
        # A file that settles nothing itself may be one of a series that does.
        yield from (cells for cells in self.ahead(name) if pa.types.is_string(cells.type))


class BatchReader:
    """Reads one pass over a stream: the expected columns as typed, then those kept as written."""

    def __init__(
        self, expect: Mapping[str, Expect], keep: Sequence[str], options: ReadOptions, notes: Notes
    ) -> None:
        self.expect = expect
        self.keep = keep
        self._lookahead = _Lookahead()
        self._readers = [
            _make_reader(name, how, options, notes, self._lookahead) for name, how in expect.items()
        ]

    def request(
        self, file: TableFile, names: Mapping[str, str], *, first: bool, last: bool, aligned: bool
    ) -> Request:
        """Say what is wanted of a file's next rows. `names` gives its own name for each column."""
        own = [name for name in dict.fromkeys(names.values()) if name not in file.partition_keys]
        readers = [(names[reader.name], reader) for reader in self._readers]
        readers = [pair for pair in readers if pair[0] not in file.partition_keys]
        as_written = {names[name] for name in self.keep}
        as_written.update(name for name, reader in readers if reader.needs_text)
        mark = "," if any(reader.mark(file) == "," for reader in self._readers) else "."
        numbers = {}
        for name, reader in readers:
            may_parse = name not in as_written and (first or not reader.undecided)
            if may_parse and (number_type := reader.plain_type(file, name, mark)):
                numbers[name] = number_type
        return Request(
            own,
            as_written=as_written,
            numbers=numbers,
            mark=mark,
            undecided={name for name, reader in readers if reader.undecided},
            first=first,
            last=last,
            aligned=aligned,
        )

    def batches(self, pieces: Iterator[Piece]) -> Iterator[tuple[Chunk, pa.RecordBatch]]:
        """Yield each chunk with its batch."""
        for piece in self._lookahead.follow(pieces):
            columns = [each.read(piece.cells(each.name), piece.chunk) for each in self._readers]
            columns += map(piece.cells, self.keep)
            yield piece.chunk, _record_batch(columns, [*self.expect, *self.keep], piece.chunk.rows)
        for reader in self._readers:
            reader.report()

    def found(self) -> FileConventions:
        """Give the decimal marks and date orders that the columns have shown so far."""
        found = FileConventions()
        for column in (reader.found() for reader in self._readers):
            found.decimal.update(column.decimal)
            found.date_order.update(column.date_order)
            found.middle_year.update(column.middle_year)
        return found


def _record_batch(columns: list[pa.Array], names: list[str], rows: int) -> pa.RecordBatch:
    if columns:
        return pa.RecordBatch.from_arrays(columns, names=names)
    # Only by dropping a column can a batch of no columns keep its number of rows.
    return pa.RecordBatch.from_arrays([pa.nulls(rows)], names=[""]).select([])


def _make_reader(
    name: str, expect: Expect, options: ReadOptions, notes: Notes, lookahead: UpcomingCells
) -> Reader:
    if expect.type == "text":
        return TextReader(name, options, notes, lookahead)
    if expect.type == "category" and expect.known:
        return MatchingReader(
            name,
            options,
            notes,
            lookahead,
            KnownValues(expect.known),
            is_label=expect.position is None,
            any_spelling=expect.any_spelling,
        )
    if expect.type == "category":
        return CategoryReader(name, options, notes, lookahead)
    return TypedReader(name, options, notes, lookahead, expect.type)
