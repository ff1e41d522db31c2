"""One or more files as a single stream of typed batches."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import reduce
from typing import Any, Self

import numpy as np
import pyarrow as pa

from tallybayes.data import arrays
from tallybayes.data.columns import Array
from tallybayes.data.conventions import FileConventions
from tallybayes.display import listing
from tallybayes.errors import InputError
from tallybayes.io.formats.detection import open_source
from tallybayes.io.formats.given import Given
from tallybayes.io.formats.unpacking import can_reread
from tallybayes.io.matching import find_columns, not_found, renamed
from tallybayes.io.names import match_names
from tallybayes.io.options import Expect, ReadOptions
from tallybayes.io.pieces import Piece, PieceQueue, prepare_source, typed_batches
from tallybayes.io.remembering import options_for_file
from tallybayes.io.source import Chunk, Source
from tallybayes.notes import Notes, warn

Path = str | os.PathLike[str]
# Passes batches through, and may ask after each for the fraction of the input that has been read.
Monitor = Callable[[Iterator[pa.RecordBatch], Callable[[], float | None]], Iterator[pa.RecordBatch]]


class TableStream:
    """Tables with the same columns, read in order as one. `open_tables` makes it.

    Attributes
    ----------
    names : list of str
        The columns of the first file.
    notes : Notes
        Takes what reading has to say.
    can_reread : bool
        Whether `batches` may be called again, as it cannot on standard input or a pipe.
    weight_column : str or None
        A further column, not among `names`, that holds the row weights of an ARFF file.
    bad_rows : list of int
        The index of each row skipped so far, among all the rows, good and bad.
    """

    def __init__(
        self, paths: Sequence[str], options: ReadOptions, notes: Notes, monitor: Monitor | None
    ) -> None:
        self.notes = notes
        self.can_reread = all(map(can_reread, paths))
        self.bad_rows: list[int] = []
        self._paths = paths
        self._options = options
        self._monitor = monitor
        self._stack = ExitStack()
        self._index = 0
        self._fresh = True
        self._latest: Chunk | None = None
        self._settled: list[FileConventions] = []
        try:
            self._source = self._open_source(paths[0])
            self.names = renamed(self._source.names, self._source)
        except BaseException:
            self._stack.close()
            raise
        self.weight_column = self._source.weight_column
        self._label = self._source.label

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    def match(self, name: str) -> str:
        """Give the column that a name means: itself, or one unlike it only in case or spacing."""
        found = match_names([name], [*self.names, *self._source.extras])
        if not found and self._source.headerless and f"column{name}" in self.names:
            return f"column{name}"
        if not found:
            raise not_found([name], self.names, self._source)
        return found[name]

    def conventions(self) -> FileConventions:
        """Give what was told, and what reading has settled, about how the files are written."""
        return reduce(FileConventions.merged, self._settled, FileConventions(self._options.told()))

    def progress(self) -> float | None:
        """Give the fraction of the input that has been read, where that can be known."""
        if self._index == len(self._paths):
            return 1.0
        done = self._source.progress()
        return None if done is None else (self._index + done) / len(self._paths)

    def batches(
        self, expect: Mapping[str, Expect] | None = None, keep: Sequence[str] = ()
    ) -> Iterator[pa.RecordBatch]:
        """Read every file from its start. Standard input and pipes can be read only once.

        Parameters
        ----------
        expect : mapping of str to Expect, optional
            The columns to read, and how. By default all of them, typed from the files.
        keep : sequence of str
            Columns to add after those, with their cells as written.

        Yields
        ------
        pyarrow.RecordBatch
            At least one, though it may have no rows.
        """
        batches = self._batches(expect, keep)
        return self._monitor(batches, self.progress) if self._monitor else batches

    def _batches(
        self, expect: Mapping[str, Expect] | None, keep: Sequence[str]
    ) -> Iterator[pa.RecordBatch]:
        aligned = expect is not None
        if expect is None:
            expect = dict.fromkeys(self.names, Expect("auto"))
            if self.weight_column:
                expect[self.weight_column] = Expect("auto")
        if not self._fresh:
            self._open(0)
        self._fresh = False
        queue = PieceQueue(self._pieces(expect, keep, aligned))
        self.bad_rows, n_rows = [], 0
        for chunk, batch in typed_batches(queue, expect, keep, self._options, self.notes):
            self.bad_rows += [n_rows + row + i for i, row in enumerate(chunk.skipped)]
            n_rows += batch.num_rows + len(chunk.skipped)
            self._latest = chunk
            yield batch

    def align(self, results: pa.RecordBatch, start: int = 0) -> pa.RecordBatch:
        """Put a row of nulls into the results of the latest batch for each bad row it skipped.

        The results may be for a slice of the batch, which begins at its row `start`.
        """
        assert self._latest is not None
        end = start + results.num_rows
        if end == self._latest.rows:
            end += 1  # Bad rows that follow the last good one belong to the last slice.
        skipped = [row - start for row in self._latest.skipped if start <= row < end]
        if not skipped:
            return results
        rows = np.insert(np.arange(results.num_rows), skipped, -1)
        return results.take(arrays.from_numpy(rows, rows >= 0))

    def with_bad_rows(self, indices: Array) -> Array:
        """Turn indices among the rows that were read into indices among all, good and bad."""
        good_rows_before = np.array(self.bad_rows, int) - np.arange(len(self.bad_rows))
        return indices + np.searchsorted(good_rows_before, indices, side="right")

    def _open(self, index: int) -> None:
        if index == 0 and not self.can_reread:
            raise InputError(
                "Standard input or a pipe can be read only once, and this needs it again.",
                "Save it to a file first.",
            )
        self._stack.close()
        self._index = index
        self._source = self._open_source(self._paths[index])

    def _open_source(self, path: str) -> Source:
        table = open_source(
            path, options_for_file(path, self._options, self.notes), self.notes, self._stack
        )
        self._settled.append(table.settled)
        return table

    def _pieces(
        self, expect: Mapping[str, Expect], keep: Sequence[str], aligned: bool
    ) -> Iterator[Piece]:
        """Yield the chunks of every file in turn, or one empty chunk if the last has no rows."""
        for index, path in enumerate(self._paths):
            if index:
                self._open(index)
            table = self._source
            table.aligned = aligned
            names = find_columns(table, expect, keep)
            self._note_unread_columns(table)
            prepare_source(table, names, expect, keep)
            wanted = list(dict.fromkeys(names.values()))
            chunk = None
            for chunk in table.chunks(wanted):
                yield Piece(chunk, path, names)
            table.report()
            if chunk is None and index == len(self._paths) - 1:
                nothing = dict.fromkeys(wanted, arrays.strings([]))
                yield Piece(Chunk(table, nothing, 0, str), path, names)
        self._index = len(self._paths)

    def _note_unread_columns(self, table: Source) -> None:
        if len(table.names) > len(self.names):
            own = renamed(table.names, table)
            shared = match_names(self.names, own).values()
            extra = [name for name in own if name not in shared]
            self.notes.add(f"{table.label} has columns that {self._label} lacks: {listing(extra)}.")
        if table.weight_column and not self.weight_column:
            self.notes.add(
                f"The row weights in {table.label} are unused, as {self._label} has none."
            )


def open_tables(
    paths: Path | Iterable[Path], options: ReadOptions, notes: Notes, monitor: Monitor | None = None
) -> TableStream:
    """Open files, folders or "-" for standard input, to be read as one table."""
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    names = [os.fspath(path) for path in given]
    if not names:
        raise InputError("There is no file to read.", "Name at least one.")
    if names.count("-") > 1:
        raise InputError("Standard input can be read only once.", "Give - just once.")
    return TableStream(names, options, notes, monitor)


def read_cells(
    cells: Mapping[str, str], expect: Mapping[str, Expect], options: ReadOptions, notes: Notes
) -> pa.RecordBatch:
    """Read one row of typed text by the rules for a file's cells, giving the expected columns."""
    (chunk,) = Given(cells, options, notes).chunks(list(expect))
    queue = PieceQueue(iter([Piece(chunk, "-", {name: name for name in expect})]))
    ((_, batch),) = typed_batches(queue, expect, (), options, notes)
    return batch


def read_table(path: Path | Iterable[Path], **options: Any) -> pa.Table:
    """Read a file into memory, just as the command line would read it.

    Parameters
    ----------
    path : path or list of paths
        CSV, TSV, JSON, JSON Lines, Parquet, Arrow, ARFF or a workbook, compressed or not; a
        folder with a subfolder of text files for each class; or "-" for standard input.
    format : str, optional
        One of "csv", "tsv", "json", "jsonl", "parquet", "arrow", "xlsx" and "arff".
    delimiter : str, optional
        The character between cells.
    encoding : str, optional
        The encoding of text, such as "windows-1250".
    decimal : {".", ","}, optional
        The decimal mark.
    date_order : {"dmy", "mdy", "ymd"}, optional
        How to read a date like 01/02/03.
    sheet : str or int, optional
        The sheet of a workbook, by name or by number from 1.
    header : bool, default True
        If false, the columns are called column1, column2 and so on.
    skip_lines : int, optional
        How many lines come before the header.
    na_values : list of str, optional
        What marks a missing value in any column, in place of a lone "?".
    skip_bad_rows : bool, default False
        Leave out rows that cannot be read, with a warning that counts them.
    rename : dict, optional
        New names for columns, as {old: new}.
    jobs : int, default 1
        Threads to parse with.

    Returns
    -------
    pyarrow.Table
        Missing values are null.

    Raises
    ------
    ValueError
        If the file is damaged, or ambiguous in a way that an option must settle.
    """
    with open_tables(path, ReadOptions(**options), Notes(warn)) as stream:
        batches = list(stream.batches())
    # Types only widen as a stream goes on, so the last batch has those that fit all.
    schema = batches[-1].schema
    return pa.Table.from_batches([batch.cast(schema, safe=False) for batch in batches])
