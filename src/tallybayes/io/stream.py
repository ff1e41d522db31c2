"""One or more files as a single stream of typed batches."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
import pyarrow as pa

from tallybayes import progress
from tallybayes.data import arrays
from tallybayes.data.arrow import ArrowColumn
from tallybayes.data.columns import Array
from tallybayes.data.conventions import FileConventions
from tallybayes.data.spellings import Respeller
from tallybayes.display import listing, printable
from tallybayes.errors import InputError
from tallybayes.io.formats.byte_stream import can_reread
from tallybayes.io.formats.registry import open_file
from tallybayes.io.lake import Part, parts_of
from tallybayes.io.names import find_columns, match_names, not_found, renamed
from tallybayes.io.options import POSITION_OPTIONS, Expect, ReadOptions
from tallybayes.io.readers.batch import BatchReader, Piece
from tallybayes.io.table_file import Chunk, FileDialect, Request, TableFile
from tallybayes.io.values import dates
from tallybayes.notes import Notes, warn

Path = str | os.PathLike[str]


class TableStream:
    """Tables with the same columns, read in order as one. `open_tables` makes it.

    Attributes
    ----------
    names : list of str
        The columns of the first file.
    parts : sequence of Part
        The files, among them those that were found in folders.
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
        self, parts: Sequence[Part], options: ReadOptions, notes: Notes, shows_progress: bool
    ) -> None:
        self.notes = notes
        self.parts = parts
        self.can_reread = all(can_reread(part.path) for part in parts)
        self.bad_rows: list[int] = []
        self._options = options
        self._shows_progress = shows_progress
        self._stack = ExitStack()
        self._index = 0
        self._fresh = True
        self._latest: Chunk | None = None
        self._reader: BatchReader | None = None
        self._found = FileConventions(options.told())  # By earlier files and passes.
        try:
            self._file = self._open_file(parts[0])
            self.names = renamed(self._file.columns, self._file)
        except BaseException:
            self._stack.close()
            raise
        self.weight_column = self._file.weight_column
        self._label = self._file.label

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    def match(self, name: str) -> str:
        """Give the column that a name means: itself, or one unlike it only in case or spacing."""
        found = match_names([name], list(dict.fromkeys([*self.names, *self._file.extras])))
        if not found and self._file.dialect.headerless and f"column{name}" in self.names:
            return f"column{name}"
        if not found:
            raise not_found([name], self.names, self._file)
        return found[name]

    def untyped(self, names: Sequence[str]) -> dict[str, str]:
        """Give the decimal mark of those columns whose text may stand for numbers or dates."""
        file, dialect = self._file, self._file.dialect
        own = match_names(names, file.names)
        shown = None if dialect.formats_numbers else dialect.sample_mark
        mark = dialect.mark or shown or ("," if dialect.delimiter == ";" else ".")
        return {name: mark for name in names if not file.holds_strings(own.get(name, name))}

    def conventions(self) -> FileConventions:
        """Give what was told, and what reading has settled, about how the files are written."""
        found = self._found.merged(FileConventions(found=self._file.found()))
        return found.merged(self._reader.found()) if self._reader else found

    def progress(self) -> float | None:
        """Give the fraction of the input that has been read, where that can be known."""
        if self._index == len(self.parts):
            return 1.0
        done = self._file.progress()
        return None if done is None else (self._index + done) / len(self.parts)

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
        return self._with_progress(batches) if self._shows_progress else batches

    def _with_progress(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Report from the second batch on, so that a small file never waits for the bar."""
        with ExitStack() as stack:
            step, rows = None, 0
            for batch in batches:
                if rows and step is None:
                    step = stack.enter_context(progress.step("Reading"))
                rows += batch.num_rows
                if step is not None:
                    step.update(f"{rows:,} rows", self.progress())
                yield batch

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
        self._found = self.conventions()
        self._reader = reader = BatchReader(expect, keep, self._options, self.notes)
        self.bad_rows, n_rows = [], 0
        for chunk, batch in reader.batches(self._pieces(reader, aligned)):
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
        self._found.found.update(self._file.found())
        self._stack.close()
        self._index = index
        self._file = self._open_file(self.parts[index])

    def _open_file(self, part: Part) -> TableFile:
        options = _options_for_file(part.path, self._options, self.notes)
        file = open_file(part.path, options, self.notes, self._stack)
        file.add_partition(part.partition, part.optional)
        return file

    def _pieces(self, reader: BatchReader, aligned: bool) -> Iterator[Piece]:
        """Yield the chunks of every file in turn, or one empty chunk if the last has no rows."""
        first = True
        for index, part in enumerate(self.parts):
            if index:
                self._open(index)
            file, last, is_empty = self._file, index == len(self.parts) - 1, True
            names = find_columns(file, reader.expect, reader.keep)
            self._note_unread_columns(file)
            keys = [key for key in file.partition_keys if key in names.values()]
            if part.optional and not self._options.model_columns:
                self._note_unread_partition([key for key in file.partition_keys if key not in keys])
            while chunk := file.read(
                reader.request(file, names, first=first, last=last, aligned=aligned)
            ):
                first = is_empty = False
                chunk.columns.update({key: part.cells(key, chunk.rows) for key in keys})
                yield Piece(chunk, part.path, names)
            file.report()
            if is_empty and last:
                nothing = dict.fromkeys(names.values(), arrays.strings([]))
                yield Piece(Chunk(file, nothing, 0, str), part.path, names)
        self._index = len(self.parts)

    def _note_unread_partition(self, keys: Sequence[str]) -> None:
        if keys:
            self.notes.add(
                f"The folder of {self._label} gives every row the same {listing(keys)}, which is "
                "left out. To have it as a column, name a folder above it."
            )

    def _note_unread_columns(self, file: TableFile) -> None:
        if len(file.columns) > len(self.names):
            own = renamed(file.columns, file)
            shared = match_names(self.names, own).values()
            extra = [name for name in own if name not in shared]
            self.notes.add(f"{file.label} has columns that {self._label} lacks: {listing(extra)}.")
        if file.weight_column and not self.weight_column:
            self.notes.add(
                f"The row weights in {file.label} are unused, as {self._label} has none."
            )


def _options_for_file(path: str, options: ReadOptions, notes: Notes) -> ReadOptions:
    """Add training's delimiter, sheet, header and skipped lines, if they suit this file.

    They do unless more of the model's columns are found without them.
    """
    told, given = options.remembered.told, options.told()
    inherited = {name: told[name] for name in POSITION_OPTIONS if name in told.keys() - given}
    if not inherited or not can_reread(path):
        return options
    as_trained = replace(options, **inherited)
    found, found_as_trained = _columns_found(path, options), _columns_found(path, as_trained)
    if "header" not in inherited:
        return as_trained if found_as_trained >= max(found, 1) else options
    # Without a header any file has the columns column1 and so on, so that proves less.
    if found or not found_as_trained:
        return options
    notes.add(
        f"The first row of {printable(path)} was taken as data, as in training (--no-header)."
    )
    return as_trained


def _columns_found(path: str, options: ReadOptions) -> int:
    with ExitStack() as stack:
        try:
            file = open_file(path, options, Notes(), stack)
            return len(match_names(options.model_columns, renamed(file.names, file)))
        except InputError:
            return 0


def open_tables(
    paths: Path | Iterable[Path], options: ReadOptions, notes: Notes, shows_progress: bool = False
) -> TableStream:
    """Open files, folders or "-" for standard input, to be read as one table."""
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    parts = parts_of(given, notes)
    if not parts:
        raise InputError("There is no file to read.", "Name at least one.")
    if sum(part.path == "-" for part in parts) > 1:
        raise InputError("Standard input can be read only once.", "Give - just once.")
    return TableStream(parts, options, notes, shows_progress)


class _GivenRow(TableFile):
    """One row that was typed, whose cells are evidence of each other's conventions."""

    def __init__(self, cells: Mapping[str, str], options: ReadOptions, notes: Notes) -> None:
        super().__init__("the values given", options, notes)
        self.names = list(cells)
        self.dialect = FileDialect(mark=options.decimal, sample=[[cell] for cell in cells.values()])
        columns = {name: arrays.strings([cell]) for name, cell in cells.items()}
        self.chunk = Chunk(self, columns, 1, lambda _: "")

    def read(self, request: Request) -> Chunk | None:
        return None


def read_cells(
    cells: Mapping[str, str], expect: Mapping[str, Expect], options: ReadOptions, notes: Notes
) -> pa.RecordBatch:
    """Read one row of typed text by the rules for a file's cells, giving the expected columns."""
    piece = Piece(_GivenRow(cells, options, notes).chunk, "-", {name: name for name in expect})
    ((_, batch),) = BatchReader(expect, (), options, notes).batches(iter([piece]))
    return batch


def read_table(path: Path | Iterable[Path], **options: Any) -> pa.Table:
    """Read a file into memory, just as the command line would read it.

    Parameters
    ----------
    path : path or list of paths
        CSV, TSV, JSON, JSON Lines, Parquet, Arrow, ARFF or a workbook, compressed or not; a
        folder of those, in which a subfolder named key=value gives a column; a folder with a
        subfolder of text files for each class; or "-" for standard input.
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
    schema = batches[-1].schema
    columns = [_joined([batch[i] for batch in batches]) for i in range(len(schema))]
    columns = [_respelt(*named, stream.notes) for named in zip(schema.names, columns, strict=True)]
    return pa.Table.from_arrays(columns, schema.names)


def _joined(parts: list[pa.Array]) -> pa.ChunkedArray:
    if any(dates.is_dates(part.type) and part.type != dates.TIMESTAMP for part in parts):
        return pa.chunked_array([dates.in_one_type(parts)])
    # Types only widen as a stream goes on, so the last batch has one that fits all.
    return pa.chunked_array([part.cast(parts[-1].type, safe=False) for part in parts])


def _respelt(name: str, cells: pa.ChunkedArray, notes: Notes) -> pa.ChunkedArray:
    """Give each value one spelling, as training would."""
    respeller, chunks = Respeller(name, notes, of_categories=False), []
    for chunk in cells.chunks:
        column = ArrowColumn(chunk)
        if respeller.applies_to(column):
            chunk = cast(ArrowColumn, respeller.respelt(column)).values
        chunks.append(chunk)
    return pa.chunked_array(chunks, cells.type)
