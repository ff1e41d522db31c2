"""Arrow columns, read through their buffers: `to_numpy` and `pa.array` would import pandas."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tallybayes.kernel import MISSING
from tallybayes.reading.cells import key_of
from tallybayes.reading.columns import (
    Array,
    ArrayColumn,
    Column,
    Floats,
    Ids,
    Rows,
    Strings,
    factorise,
)
from tallybayes.reading.labels import class_array

_NARROW = (pa.string(), pa.binary())
_WIDE = (pa.large_string(), pa.large_binary())
_VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}


class ArrowColumn(Column):
    """An Arrow array or chunked array."""

    def __init__(self, data: Any) -> None:
        self._data = data

    def __len__(self) -> int:
        return len(self._data)

    def take(self, rows: Rows) -> Column:
        if isinstance(rows, slice):
            return ArrowColumn(self._data[rows])
        return ArrowColumn(self._array.take(from_numpy(rows.astype(np.int64))))

    @cached_property
    def _array(self) -> Any:
        array = self._data
        if isinstance(array, pa.ChunkedArray):
            array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
        return array.cast(_VIEWS[array.type]) if array.type in _VIEWS else array

    @cached_property
    def _plain(self) -> ArrayColumn | None:
        return _as_numpy(self._array)

    @cached_property
    def _coded(self) -> tuple[Column, Ids]:
        """A dictionary's levels that are in use, and each row's place among them."""
        indices = self._array.indices
        codes = _buffer(indices, _dtype(indices.type)).astype(np.int32)
        if indices.null_count:
            codes[~_valid(indices)] = MISSING
        used, places = factorise(codes)
        gaps = int(indices.null_count > 0)
        return ArrowColumn(self._array.dictionary).take(used[gaps:]), places - np.int32(gaps)

    @property
    def _is_coded(self) -> bool:
        return bool(pa.types.is_dictionary(self._array.type))

    @property
    def _is_strings(self) -> bool:
        return self._array.type in _NARROW + _WIDE

    def cells(self) -> list[Any]:
        if self._is_coded:
            levels, places = self._coded
            cells = [*levels.cells(), None]
            return [cells[place] for place in places.tolist()]
        return list(self._array.to_pylist()) if self._plain is None else self._plain.cells()

    @property
    def type(self) -> str:
        if self._array.null_count == len(self):
            return "empty"
        if self._is_coded or self._is_strings:
            return "category" if self._is_coded else "string"
        return super().type if self._plain is None else self._plain.type

    def present(self) -> NDArray[np.bool_]:
        if self._array.null_count == len(self):
            return np.zeros(len(self), bool)
        return _valid(self._array) if self._plain is None else self._plain.present()

    def numbers(self) -> tuple[Floats, str | None]:
        return super().numbers() if self._plain is None else self._plain.numbers()

    def keys(self) -> tuple[Strings, int, Ids | None]:
        if self._is_strings:
            return _strings(self._array), len(self), None
        if self._is_coded:
            levels, places = self._coded
            strings, n, inner = levels.keys()
            if inner is not None:
                places = np.append(inner, np.int32(MISSING))[places]
            return strings, n, places
        return super().keys() if self._plain is None else self._plain.keys()

    def texts(self) -> tuple[Strings, NDArray[np.int64] | None]:
        array = self._array
        if self._is_strings:
            return _strings(array), None
        listed = pa.types.is_list(array.type) or pa.types.is_large_list(array.type)
        if listed and array.type.value_type in _NARROW + _WIDE and not array.null_count:
            offsets = array.offsets
            return _strings(array.values), _buffer(offsets, _dtype(offsets.type)).astype(np.int64)
        return super().texts()

    def joined(self, others: Sequence[Self]) -> Column:
        arrays = [column._array for column in (self, *others)]
        types = {array.type for array in arrays} - {pa.null()}
        if len(types) != 1:
            return super().joined(others)
        (shared,) = types
        arrays = [a if a.type == shared else pa.nulls(len(a), shared) for a in arrays]
        return ArrowColumn(pa.concat_arrays(arrays))


def from_numpy(values: Array) -> Any:
    """Wrap a NumPy array of numbers for Arrow."""
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def from_labels(labels: Sequence[Any]) -> Any:
    """Make an Arrow array of class labels: numbers and booleans as such, the rest as strings."""
    values = class_array(labels)
    if values.dtype.kind == "b":
        return from_numpy(values.view(np.uint8)).cast(pa.bool_())
    if values.dtype.kind != "O":
        return from_numpy(values)
    encoded = [str(key_of(label)).encode(errors="replace") for label in labels]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(labels), buffers)


def _dtype(arrow: Any) -> str | None:
    types = pa.types
    if types.is_timestamp(arrow) or types.is_duration(arrow):
        return f"{'M' if types.is_timestamp(arrow) else 'm'}8[{arrow.unit}]"
    if types.is_date(arrow):
        return "i4" if types.is_date32(arrow) else "M8[ms]"
    if types.is_integer(arrow) or types.is_floating(arrow):
        letter = "f" if types.is_floating(arrow) else "i" if types.is_signed_integer(arrow) else "u"
        return f"{letter}{arrow.byte_width}"
    return None


def _as_numpy(array: Any) -> ArrayColumn | None:
    if pa.types.is_null(array.type):
        return ArrayColumn(np.full(len(array), np.nan))
    if pa.types.is_boolean(array.type):
        values = _bits(array, 1)
    elif dtype := _dtype(array.type):
        values = _buffer(array, dtype)
    else:
        return None
    if pa.types.is_date32(array.type):
        values = values.astype("M8[D]")
    return ArrayColumn(values, _valid(array) if array.null_count else None)


def _buffer(array: Any, dtype: Any, extra: int = 0) -> Array:
    if not len(array):
        return np.zeros(extra, dtype)
    whole = np.frombuffer(array.buffers()[1], dtype, array.offset + len(array) + extra)
    return whole[array.offset :] if whole.flags.aligned else whole[array.offset :].copy()


def _bits(array: Any, index: int) -> NDArray[np.bool_]:
    packed = np.frombuffer(array.buffers()[index] or b"", np.uint8)[array.offset // 8 :]
    skip = array.offset % 8
    return np.unpackbits(packed, count=skip + len(array), bitorder="little")[skip:].view(bool)


def _valid(array: Any) -> NDArray[np.bool_]:
    return _bits(array, 0) if array.null_count else np.ones(len(array), bool)


def _strings(array: Any) -> Strings:
    valid, _, data = array.buffers()
    offsets = _buffer(array, "i8" if array.type in _WIDE else "i4", extra=1)
    return offsets, data or b"", valid if array.null_count else None, array.offset
