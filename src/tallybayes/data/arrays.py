"""Moving between Python, numpy and Arrow.

`pa.array`, `pa.scalar` and `to_numpy` import pandas wherever it is installed, which takes
longer than a small prediction does. These go through buffers instead.
"""

import datetime as dt
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike, NDArray

from tallybayes.data.zones import rules_of

Mask = NDArray[np.bool_]


def _bitmap(mask: Mask) -> pa.Buffer:
    return pa.py_buffer(np.packbits(mask, bitorder="little"))


def _bits(buffer: pa.Buffer, array: pa.Array) -> Mask:
    whole, skip = divmod(array.offset, 8)
    packed = np.frombuffer(buffer or b"", np.uint8)[whole:]
    return np.unpackbits(packed, count=skip + len(array), bitorder="little")[skip:].view(np.bool_)


def from_numpy(values: NDArray[Any], valid: Mask | None = None) -> pa.Array:
    """Wrap numbers or booleans, which are null wherever `valid` is false."""
    data = _bitmap(values) if values.dtype == bool else pa.py_buffer(np.ascontiguousarray(values))
    nulls = None if valid is None else _bitmap(valid)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [nulls, data])


def integers(values: Sequence[int | None]) -> pa.Array:
    valid = np.array([value is not None for value in values], bool)
    return from_numpy(np.array([value or 0 for value in values], np.int64), valid)


def strings(values: Sequence[str | None]) -> pa.Array:
    filled: Sequence[Any] = values
    nulls = None
    if None in values:
        nulls = _bitmap(np.array([value is not None for value in values], bool))
        filled = [value or "" for value in values]
    joined = "".join(filled)
    if joined.isascii():
        data = joined.encode()
    else:
        filled = [value.encode(errors="replace") for value in filled]
        data = b"".join(filled)
    offsets = np.zeros(len(values) + 1, np.int32)
    np.cumsum(np.fromiter(map(len, filled), np.int32, len(values)), out=offsets[1:])
    buffers = [nulls, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(values), buffers)


def word_lists(values: Sequence[Sequence[str] | None]) -> pa.Array:
    offsets = np.cumsum([0, *(len(words or ()) for words in values)], dtype=np.int32)
    words = strings([word for words in values for word in words or ()])
    nulls = from_numpy(np.array([words is None for words in values], bool))
    return pa.ListArray.from_arrays(from_numpy(offsets), words, mask=nulls)


def is_list(kind: pa.DataType) -> bool:
    """Recognise each of Arrow's five layouts of a list."""
    layouts = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
    views = (pa.ListViewType, pa.LargeListViewType)
    return isinstance(kind, layouts + views) and not pa.types.is_map(kind)


def is_number_list(kind: pa.DataType) -> bool:
    types = pa.types
    return is_list(kind) and (
        types.is_floating(kind.value_type) or types.is_integer(kind.value_type)
    )


def without_views(array: pa.Array) -> pa.Array:
    """Replace string views, which polars writes and most of Arrow's functions refuse."""
    if isinstance(array.type, pa.ListViewType | pa.LargeListViewType):
        # Arrow's cast from a list view gives a corrupt array.
        array = pa.array(array.to_pylist(), pa.large_list(array.type.value_type))
    plain = _plain_type(array.type)
    return array if plain == array.type else array.cast(plain)


def _plain_type(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_string_view(kind):
        return pa.large_string()
    if pa.types.is_binary_view(kind):
        return pa.large_binary()
    if pa.types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, _plain_type(kind.value_type), kind.ordered)
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_plain_type(field.type)) for field in kind])
    if is_list(kind) and (item := _plain_type(kind.value_type)) != kind.value_type:
        return pa.large_list(item)
    return kind


def python_values(array: pa.Array) -> list[Any]:
    """Convert to Python. A date past its year 9999, at any depth, becomes Arrow's count."""
    try:
        if pa.types.is_timestamp(array.type) and array.type.tz:  # Arrow would import pandas.
            zone, moments = rules_of(array.type.tz), array.cast(pa.timestamp(array.type.unit))
            return [m and m.replace(tzinfo=dt.UTC).astimezone(zone) for m in moments.to_pylist()]
        return list(array.to_pylist())
    except OverflowError:
        return [_python_value(cell) for cell in array]


def _python_value(cell: pa.Scalar) -> Any:
    try:
        return cell.as_py()
    except OverflowError:
        if pa.types.is_struct(cell.type):
            return {name: _python_value(part) for name, part in cell.items()}
        if pa.types.is_nested(cell.type) and hasattr(cell, "values"):
            return python_values(cell.values)
        return _python_value(cell.value) if isinstance(cell.value, pa.Scalar) else cell.value


def numbers_of(array: pa.Array, dtype: DTypeLike, extra: int = 0) -> NDArray[Any]:
    """View an array's values, or with one `extra` its offsets. Those under nulls are arbitrary."""
    if not len(array):
        return np.zeros(extra, dtype)
    size = array.offset + len(array) + extra
    values = np.frombuffer(array.buffers()[1], dtype, size)[array.offset :]
    return values if values.flags.aligned else values.copy()


def present(array: pa.Array) -> Mask:
    """Tell which cells are not null."""
    if array.null_count in (0, len(array)):
        return np.full(len(array), not array.null_count)
    return _bits(array.buffers()[0], array)


def truths(array: pa.Array) -> Mask:
    """Tell which cells of a boolean array are true."""
    return _bits(array.buffers()[1], array) & present(array)


def matches(cells: pa.Array, pattern: str) -> Mask:
    """Tell which strings fit a pattern from end to end."""
    return truths(pc.match_substring_regex(cells, f"^(?:{pattern})$"))


def among(cells: pa.Array, values: Iterable[str]) -> Mask:
    return truths(pc.is_in(cells, value_set=strings(list(values))))


def only(array: pa.Array, keep: Mask) -> pa.Array:
    """Make null the cells of a flat array that are not to be kept."""
    if keep.all():
        return array
    valid = keep & present(array) if array.null_count else keep
    if array.offset:
        valid = np.concatenate([np.zeros(array.offset, bool), valid])
    buffers = [_bitmap(valid), *array.buffers()[1:]]
    return pa.Array.from_buffers(array.type, len(array), buffers, offset=array.offset)


def bytes_of(cells: pa.Array) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    """View a string array as its n + 1 offsets, from zero, and the bytes that they index."""
    ends, data = numbers_of(cells, np.int32, extra=1), cells.buffers()[2] or b""
    return ends - ends[0] if ends[0] else ends, np.frombuffer(data, np.uint8)[ends[0] : ends[-1]]


def by_value(cells: pa.Array, convert: Callable[[list[Any]], pa.Array]) -> pa.Array:
    """Convert each distinct value once, in Python."""
    encoded = cells.dictionary_encode()
    return convert(python_values(encoded.dictionary)).take(encoded.indices)


def first(mask: Mask) -> int:
    """Give the position of the first true value."""
    return int(mask.argmax())


def joined(column: pa.ChunkedArray) -> pa.Array:
    """Make one array of a table's column, without a copy if it is one already."""
    if column.num_chunks <= 1:
        return column.chunk(0) if column.num_chunks else pa.nulls(0, column.type)
    return pa.concat_arrays(column.chunks)
