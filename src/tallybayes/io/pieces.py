"""Putting the chunks of a stream through the column readers, which may look ahead."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa

from tallybayes.io import source
from tallybayes.io.formats.detection import open_source
from tallybayes.io.formats.unpacking import can_reread
from tallybayes.io.options import Expect, ReadOptions
from tallybayes.io.source import Chunk, Source
from tallybayes.io.values.categories import KnownValues
from tallybayes.io.values.category_readers import CategoryReader, MatchingReader
from tallybayes.io.values.cells import as_strings, simplified
from tallybayes.io.values.readers import (
    QuantityReader,
    Reader,
    TextReader,
    TypedReader,
    UpcomingCells,
)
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


class PieceQueue:
    """The pieces of a stream, of which readers may see some early, as `UpcomingCells`."""

    def __init__(self, pieces: Iterator[Piece]) -> None:
        self._pieces = pieces
        self._held: deque[Piece] = deque()

    def __iter__(self) -> Iterator[Piece]:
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
        while index < len(self._held) or (size < source.SAMPLE_BYTES and self._fetch()):
            yield self._held[index].cells(name)
            size += self._held[index].nbytes
            index += 1

    def written(self, name: str) -> pa.Array:
        now = self._held[0]
        return now.chunk.reparse()[now.names[name]] if now.chunk.reparse else now.cells(name)

    def whole_column(self, name: str) -> Iterator[pa.Array]:
        now = self._held[0]
        if can_reread(now.path):
            with ExitStack() as stack:
                again = open_source(now.path, now.chunk.source.options, Notes(), stack)
                for chunk in again.chunks([now.names[name]]):
                    yield as_strings(simplified(chunk.columns[now.names[name]]))
        # A file that settles nothing itself may be one of a series that does.
        yield from (cells for cells in self.ahead(name) if pa.types.is_string(cells.type))


def typed_batches(
    queue: PieceQueue,
    expect: Mapping[str, Expect],
    keep: Sequence[str],
    options: ReadOptions,
    notes: Notes,
) -> Iterator[tuple[Chunk, pa.RecordBatch]]:
    """Yield each chunk with its batch: the expected columns as read, then those kept as written."""
    readers = [_make_reader(name, how, options, notes, queue) for name, how in expect.items()]
    for piece in queue:
        columns = [reader.read(piece.cells(reader.name), piece.chunk) for reader in readers]
        _allow_plain_numbers(piece, readers)
        columns += map(piece.cells, keep)
        yield piece.chunk, _record_batch(columns, [*expect, *keep], piece.chunk.rows)
    for reader in readers:
        reader.report()


def prepare_source(
    table: Source, names: Mapping[str, str], expect: Mapping[str, Expect], keep: Sequence[str]
) -> None:
    """Tell a source which columns it must leave as text, and which it may parse as numbers."""
    types = {names[name]: how.type for name, how in expect.items()}
    table.as_written = {names[name] for name in keep}
    table.as_written.update(name for name in types if types[name] == "text")
    numeric = [name for name in types if types[name] in ("auto", "number", "quantity")]
    table.propose_numbers([name for name in numeric if name not in table.as_written])


def _allow_plain_numbers(piece: Piece, readers: Sequence[Reader]) -> None:
    """Tell a source which columns it may parse as numbers in its next chunk."""
    table = piece.chunk.source
    table.plain_mark = "," if any(reader.mark == "," for reader in readers) else "."
    table.plain_numbers = {}
    for reader in readers:
        name, number_type = piece.names[reader.name], reader.plain_type(table.plain_mark)
        if number_type and name not in table.as_written:
            table.plain_numbers[name] = number_type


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
    if expect.type == "quantity":
        return QuantityReader(name, options, notes, lookahead, None)
    if expect.type == "category" and expect.known:
        return MatchingReader(
            name,
            options,
            notes,
            lookahead,
            KnownValues(expect.known),
            is_label=expect.position is None,
        )
    if expect.type == "category":
        return CategoryReader(name, options, notes, lookahead)
    return TypedReader(
        name, options, notes, lookahead, None if expect.type == "auto" else expect.type
    )
