"""Frames, arrays, records, texts and streams of them, as named columns."""

import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tallybayes.data.cells import is_missing, key_of, type_of
from tallybayes.data.columns import ArrayColumn, Column, ObjectColumn, OmittedColumn
from tallybayes.data.matrix import Block, CountsColumn, MatrixColumn, is_row_major
from tallybayes.display import counted, listing
from tallybayes.errors import InputError

Name = Hashable
TEXT_NAME, COUNTS_NAME = "text", "words"
_SCANNED_ROWS = 65_536
_LISTED_ROWS = 10_000  # Of rows that come as Python objects.
_ACCEPTED = "a data frame, a 2-D array, a list of dicts, a list of strings or a sparse matrix"


@dataclass(frozen=True)
class Frame:
    """Rows in memory. A column is converted only when asked for.

    `form` is "frame" or "records" where the user named the columns; "array" where they are
    numbered; and "texts" or "counts" for a single column of strings or of word counts.
    """

    form: str
    names: list[Name]
    n_rows: int
    column: Callable[[Name], Column]

    @property
    def named(self) -> bool:
        return self.form in ("frame", "records")


def frames_of(data: Any, form: str | None = None) -> Iterator[Frame]:
    """Read anything that `fit` or `predict` accepts, as one frame or a stream of them.

    `form` is that of the training data, and settles what a list of lists or an array means.
    """
    if (pieces := _pieces_of_source(data)) is not None:
        for piece in pieces:
            yield _frame(piece, form)
    elif not _is_stream(data):
        yield _frame(data, form)
    else:
        items = iter(data)
        head = list(itertools.islice(items, 1))
        items = itertools.chain(head, items)
        if head and _is_chunk(head[0]):
            for item in items:
                yield from frames_of(item, form)
        else:
            while rows := list(itertools.islice(items, _LISTED_ROWS)):
                yield _frame(rows, form)


def _pieces_of_source(data: Any) -> Any:
    """Give an iterable of the pieces of a lazy frame, dataset, query or cursor, or else None."""
    library = _library(data)
    if library == "polars" and hasattr(data, "collect"):
        streams = hasattr(data, "collect_batches")
        return data.collect_batches(chunk_size=_SCANNED_ROWS) if streams else [data.collect()]
    if library == "pyarrow" and hasattr(data, "scanner"):
        return _scanned(data)
    if library == "pyarrow" and hasattr(data, "projected_schema"):
        return data.to_batches()
    if hasattr(type(data), "to_arrow_reader") and hasattr(data, "shape"):  # A DuckDB relation.
        return data.to_arrow_reader(_SCANNED_ROWS)
    in_memory = library and hasattr(data, "__len__")
    if hasattr(type(data), "__arrow_c_stream__") and not in_memory:
        import pyarrow as pa

        return pa.RecordBatchReader.from_stream(data)
    return _fetched(data) if hasattr(type(data), "fetchmany") else None


def _scanned(dataset: Any) -> Any:
    """Scan a pyarrow dataset, which by default reads ahead of its consumer by whole files."""
    options: dict[str, Any] = {"batch_readahead": 0, "fragment_readahead": 0, "use_threads": False}
    if getattr(getattr(dataset, "format", None), "default_extname", None) == "parquet":
        from pyarrow.dataset import ParquetFragmentScanOptions

        options["fragment_scan_options"] = ParquetFragmentScanOptions(
            pre_buffer=False, use_buffered_stream=True, buffer_size=2**18
        )
    return dataset.to_batches(batch_size=_SCANNED_ROWS, **options)


def _fetched(cursor: Any) -> Iterator[Any]:
    """Read the result that a database cursor holds, or one of SQLAlchemy's."""
    # Some drivers describe the columns only once rows have been fetched.
    while rows := cursor.fetchmany(_LISTED_ROWS):
        if isinstance(rows[0], Mapping):
            yield rows
            continue
        described = getattr(cursor, "description", None)
        names = [column[0] for column in described] if described else list(cursor.keys())
        columns = dict(zip(names, zip(*rows, strict=True), strict=True))
        yield _named(names, len(rows), partial(_column_in, columns))


def _column_in(columns: Mapping[Name, Any], name: Name) -> Column:
    return column_of(columns[name])


def column_of(values: Any) -> Column:
    """Read a one-dimensional series, array or list."""
    library = _library(values)
    if library == "pandas":
        values = _without_spans(values)
    if library == "pandas" and isinstance(values.dtype, np.dtype):
        values = values.to_numpy()
    elif library in ("pandas", "polars", "pyarrow"):
        import pyarrow as pa

        from tallybayes.data.arrow import ArrowColumn

        try:
            if library == "polars":
                return ArrowColumn(values.to_arrow())
            return ArrowColumn(pa.array(values) if library == "pandas" else values)
        except (pa.ArrowException, TypeError, ValueError, OverflowError):
            return ObjectColumn(list(values))
    if isinstance(values, list | tuple) or not hasattr(values, "__array__"):
        return ObjectColumn(list(values))
    array = np.asarray(values)
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported.", "Give the real and imaginary parts apart.")
    if array.ndim == 2 and array.shape[1] > 1 and array.dtype.kind in "iuf":  # A vector a row.
        return ObjectColumn(list(array))
    masked = isinstance(values, np.ma.MaskedArray)
    if array.dtype.kind == "U" and not masked:  # Among strings, NumPy turns NaN into "nan".
        return ObjectColumn([None if cell == "nan" else cell for cell in array.tolist()])
    if array.dtype.kind in "biufMm":
        return ArrayColumn(array, ~np.ma.getmaskarray(values) if masked else None)
    return ObjectColumn(values.tolist() if masked else array.astype(object, copy=False))


def _without_spans(values: Any) -> Any:
    """Format pandas' intervals and periods as single cells are. Arrow would give their fields."""
    levels = getattr(values.dtype, "categories", None)
    dtype = values.dtype if levels is None else levels.dtype
    if type(dtype).__name__ not in ("IntervalDtype", "PeriodDtype"):
        return values
    if levels is not None:
        return getattr(values, "array", values).rename_categories(key_of)
    return values.astype(object)


def _library(data: Any) -> str:
    """Name the library that made the data. Importing narwhals to ask would take 29 ms."""
    packages = (base.__module__.partition(".")[0] for base in type(data).__mro__)
    return next((name for name in packages if name in ("pandas", "polars", "pyarrow", "scipy")), "")


def _is_stream(data: Any) -> bool:
    if isinstance(data, list | tuple):
        return bool(data) and _is_chunk(data[0])
    table = any(hasattr(data, name) for name in ("shape", "__array__", "__arrow_c_stream__"))
    return isinstance(data, Iterable) and not (table or isinstance(data, Mapping | str | bytes))


def _is_chunk(item: Any) -> bool:
    """Tell a piece of a stream from one row of a list."""
    if isinstance(item, list):
        return bool(item) and isinstance(item[0], Mapping)
    return isinstance(item, Frame) or len(getattr(item, "shape", ())) == 2


def _frame(data: Any, form: str | None) -> Frame:
    library = _library(data)
    if isinstance(data, Frame):
        return data
    if library == "scipy":
        return _array_frame(data.toarray(), form) if form in ("array", "frame") else _counts(data)
    if library == "pyarrow" and hasattr(data, "schema"):
        return _arrow_frame(data)
    if library and hasattr(data, "columns"):
        return _named(list(data.columns), len(data), lambda name: column_of(data[name]))
    if library:
        return _texts(column_of(data))
    if isinstance(data, Mapping):
        return _dict_frame(data)
    if isinstance(data, list | tuple):
        return _list_frame(data, form)
    if hasattr(data, "__arrow_c_stream__"):
        import pyarrow as pa

        return _arrow_frame(pa.table(data))
    if hasattr(data, "__array__"):
        return _array_frame(data if isinstance(data, np.ma.MaskedArray) else np.asarray(data), form)
    fix = f"Pass {_ACCEPTED}."
    if isinstance(data, str):
        fix += " For one text, put it in a list; for a file, use read_table."
    raise InputError(f"X is a {type(data).__name__}.", fix)


def _named(names: list[Name], n_rows: int, column: Callable[[Name], Column]) -> Frame:
    if len(set(names)) < len(names):
        repeated = {name: None for i, name in enumerate(names) if name in names[:i]}
        raise InputError(f"More than one column is named {listing(repeated)}.", "Rename them.")
    plain = [name.item() if isinstance(name, np.generic) else name for name in names]
    return Frame("frame", plain, n_rows, column)


def _arrow_frame(table: Any) -> Frame:
    return _named(table.schema.names, table.num_rows, lambda name: column_of(table.column(name)))


def _dict_frame(data: Mapping[Name, Any]) -> Frame:
    if any(isinstance(v, str | bytes) or not hasattr(v, "__len__") for v in data.values()):
        raise InputError("X is a single row.", "Put it in a list, or use predict_proba_one.")
    sizes = {len(values) for values in data.values()}
    if len(sizes) > 1:
        raise InputError(
            f"The columns' lengths differ: {listing(sorted(sizes))}.", "Fill them out."
        )
    return _named(list(data), max(sizes, default=0), lambda name: column_of(data[name]))


def _list_frame(rows: Sequence[Any], form: str | None) -> Frame:
    first = next((row for row in rows if not is_missing(row)), None)
    if not rows or isinstance(first, Mapping):
        return _records(rows)
    if form == "texts" or isinstance(first, str | bytes) or not hasattr(first, "__len__"):
        return _texts(ObjectColumn(list(rows)))
    width = len(first)  # type: ignore[arg-type]
    for number, row in enumerate(rows):
        if isinstance(row, str) or not hasattr(row, "__len__") or len(row) != width:
            raise InputError(
                f"Row {number} of X does not have {counted(width, 'cell')}, as the first does.",
                "Use None for a missing cell. Pass lists of words as a column: {'text': lists}.",
            )
    if form == "counts":
        return _array_frame(np.asarray(rows), form)
    columns = list(zip(*rows, strict=True))
    return Frame("array", list(range(width)), len(rows), lambda j: column_of(columns[j]))  # type: ignore[call-overload]


def _records(rows: Sequence[Any]) -> Frame:
    for number, row in enumerate(rows):
        if type(row) is not dict and not isinstance(row, Mapping):
            raise InputError(f"Row {number} of X is not a dict.", "Give every row as one.")
    names = list(dict.fromkeys(itertools.chain.from_iterable(rows)))
    complete = set(names) if sum(map(len, rows)) == len(rows) * len(names) else set()

    def column(key: Name) -> Column:
        if key in complete:
            return ObjectColumn([row[key] for row in rows])
        return OmittedColumn.of(rows, key)

    return Frame("records", names, len(rows), column)


def _array_frame(array: Any, form: str | None) -> Frame:
    if array.dtype.names:
        return _named(list(array.dtype.names), len(array), lambda name: column_of(array[name]))
    if array.ndim == 1:
        return _list_frame(array.tolist(), "texts") if len(array) else _records([])
    if array.ndim != 2:
        raise InputError(f"X has {array.ndim} dimensions.", f"Pass {_ACCEPTED}.")
    if form == "counts":
        from scipy.sparse import csr_array

        return _counts(csr_array(array))
    names: list[Any] = list(range(array.shape[1]))
    if is_row_major(array):
        return Frame("array", names, len(array), partial(MatrixColumn, Block(array)))
    return Frame("array", names, len(array), lambda j: column_of(array[:, j]))


def _texts(column: Column) -> Frame:
    cells = [cell for cell in column.take(slice(100)).cells() if not is_missing(cell)]
    if cells and not any(type_of(cell) in ("string", "words") for cell in cells):
        raise InputError(
            "X has one dimension and holds no text, so it could be a row or a column.",
            "Reshape your data with X.reshape(-1, 1) for one column, "
            "or X.reshape(1, -1) for one row.",
        )
    return Frame("texts", [TEXT_NAME], len(column), lambda _: column)


def _counts(matrix: Any) -> Frame:
    if matrix.ndim == 1:
        matrix = matrix.reshape(1, -1)
    column = CountsColumn(matrix.tocsr())
    return Frame("counts", [COUNTS_NAME], len(column), lambda _: column)
