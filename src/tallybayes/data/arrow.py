"""Arrow arrays as the columns that the kinds read."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tallybayes.data import arrays
from tallybayes.data.columns import (
    ArrayColumn,
    CellError,
    Column,
    Floats,
    Ids,
    ObjectColumn,
    Rows,
    Strings,
    are_times,
    factorise,
)
from tallybayes.kernel import MISSING

_NARROW = (pa.string(), pa.binary())
_WIDE = (pa.large_string(), pa.large_binary())


class ArrowColumn(Column):
    """An Arrow array or chunked array."""

    def __init__(self, data: Any) -> None:
        self._data = data

    def __len__(self) -> int:
        return len(self._data)

    def take(self, rows: Rows) -> Column:
        if isinstance(self._data, pa.DoubleArray) and self._plain is not None:
            return self._plain.take(rows)  # Wide tables spend much of their time unwrapping these.
        if isinstance(rows, slice):
            return ArrowColumn(self._data[rows])
        return ArrowColumn(self._array.take(arrays.from_numpy(rows.astype(np.int64))))

    @cached_property
    def _array(self) -> Any:
        array = arrays.joined(self._data) if isinstance(self._data, pa.ChunkedArray) else self._data
        if pa.types.is_time64(array.type):  # Python's times stop at microseconds.
            return array.cast(pa.time64("us"), safe=False)
        return arrays.without_views(array)

    @cached_property
    def _plain(self) -> ArrayColumn | None:
        return _as_numpy(self._array)

    @cached_property
    def _coded(self) -> tuple[Column, Ids]:
        """A dictionary's levels that are in use, and each row's index among them."""
        indices = self._array.indices
        codes = arrays.numbers_of(indices, _dtype(indices.type)).astype(np.int32)
        if indices.null_count:
            codes[~arrays.present(indices)] = MISSING
        used, codes = factorise(codes)
        if indices.null_count:  # MISSING is -1, so it sorted first.
            used, codes = used[1:], codes - np.int32(1)
        return ArrowColumn(self._array.dictionary).take(used), codes

    @property
    def _is_coded(self) -> bool:
        return bool(pa.types.is_dictionary(self._array.type))

    @property
    def _is_strings(self) -> bool:
        return self._array.type in _NARROW + _WIDE

    @cached_property
    def _holds_times(self) -> bool:
        """Whether the strings are all times of day. The first one rules most columns out."""
        first = self._array[arrays.first(arrays.present(self._array))].as_py()
        if first and not are_times([first]):
            return False
        return are_times(cell.as_py() for cell in self._array.unique())

    def _has_a_time(self) -> bool:
        if self._is_strings:  # Most columns have no colon, and so need no Python strings.
            offsets, data, *_ = _strings(self._array)
            if ord(":") not in np.frombuffer(data, np.uint8)[offsets[0] : offsets[-1]]:
                return False
        return super()._has_a_time()

    def cells(self) -> list[Any]:
        if self._is_coded:
            levels, codes = self._coded
            cells = [*levels.cells(), None]
            return [cells[code] for code in codes.tolist()]
        return arrays.python_values(self._array) if self._plain is None else self._plain.cells()

    @property
    def type(self) -> str:
        if self._array.null_count == len(self):
            return "empty"
        if self._is_coded:
            return "category"
        if self._is_strings:
            return "time" if self._holds_times else "string"
        return super().type if self._plain is None else self._plain.type

    def present(self) -> NDArray[np.bool_]:
        if self._array.null_count == len(self):
            return np.zeros(len(self), bool)
        return arrays.present(self._array) if self._plain is None else self._plain.present()

    def numbers(self) -> tuple[Floats, str | None]:
        if self._plain is not None:
            return self._plain.numbers()
        if self._is_strings or pa.types.is_time(self._array.type):
            return self._numbers_by_value()
        return super().numbers()

    def _numbers_by_value(self) -> tuple[Floats, str | None]:
        """Convert each distinct value once."""
        encoded = self._array.dictionary_encode(null_encoding="encode")
        codes = arrays.numbers_of(encoded.indices, np.int32)
        try:
            values, unit = ObjectColumn(ArrowColumn(encoded.dictionary).cells()).numbers()
        except CellError as error:
            raise CellError(arrays.first(codes == error.row), error.cell) from None
        return values[codes], unit

    def keys(self) -> tuple[Strings, int, Ids | None]:
        if self._is_strings:
            return _strings(self._array), len(self), None
        if self._is_coded:
            levels, codes = self._coded
            strings, n, inner = levels.keys()
            if inner is not None:
                codes = np.append(inner, np.int32(MISSING))[codes]
            return strings, n, codes
        return super().keys() if self._plain is None else self._plain.keys()

    def texts(self) -> tuple[Strings, NDArray[np.int64] | None]:
        array = self._array
        if self._is_strings:
            return _strings(array), None
        listed = pa.types.is_list(array.type) or pa.types.is_large_list(array.type)
        if listed and array.type.value_type in _NARROW + _WIDE and not array.null_count:
            bounds = arrays.numbers_of(array.offsets, _dtype(array.offsets.type))
            return _strings(array.values), bounds.astype(np.int64)
        return super().texts()

    def recoded(self, keys: Sequence[str], codes: Ids) -> Column:
        cells = arrays.strings(keys).take(arrays.from_numpy(codes, codes != MISSING))
        return ArrowColumn(cells.dictionary_encode() if self._is_coded else cells)

    @property
    def values(self) -> Any:
        """The cells as one Arrow array."""
        return self._array

    def joined(self, others: Sequence[Self]) -> Column:
        parts = [column._array for column in (self, *others)]
        types = {part.type for part in parts} - {pa.null()}
        if len(types) != 1:
            return super().joined(others)
        (shared,) = types
        parts = [part if part.type == shared else pa.nulls(len(part), shared) for part in parts]
        return ArrowColumn(pa.concat_arrays(parts))


def _dtype(arrow: Any) -> str:
    """Name the NumPy type that views an Arrow type's values, or give "" if none does."""
    types = pa.types
    if types.is_timestamp(arrow) or types.is_duration(arrow):
        return f"{'M' if types.is_timestamp(arrow) else 'm'}8[{arrow.unit}]"
    if types.is_date(arrow):
        return "i4" if types.is_date32(arrow) else "M8[ms]"
    if types.is_integer(arrow) or types.is_floating(arrow):
        letter = "f" if types.is_floating(arrow) else "i" if types.is_signed_integer(arrow) else "u"
        return f"{letter}{arrow.byte_width}"
    return ""


def _as_numpy(array: Any) -> ArrayColumn | None:
    if pa.types.is_null(array.type):
        return ArrayColumn(np.full(len(array), np.nan))
    if pa.types.is_boolean(array.type):
        values = arrays.truths(array)
    elif pa.types.is_interval(array.type):  # Databases take a month to be 30 days.
        parts = arrays.numbers_of(array, "i4,i4,i8")
        days = 30 * parts["f0"].astype(np.int64) + parts["f1"]
        values = (days * 86_400_000_000 + parts["f2"] // 1000).view("m8[us]")
    elif dtype := _dtype(array.type):
        values = arrays.numbers_of(array, dtype)
    else:
        return None
    if pa.types.is_date32(array.type):
        values = values.astype("M8[D]")
    return ArrayColumn(values, arrays.present(array) if array.null_count else None)


def _strings(array: Any) -> Strings:
    valid, _, data = array.buffers()
    offsets = arrays.numbers_of(array, "i8" if array.type in _WIDE else "i4", extra=1)
    return offsets, data or b"", valid if array.null_count else None, array.offset
