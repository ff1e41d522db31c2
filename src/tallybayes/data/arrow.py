"""Arrow arrays as the columns that the kinds read."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tallybayes.data import arrays, zones
from tallybayes.data.cells import ISO_DATE, written_type
from tallybayes.data.codes import factorise
from tallybayes.data.columns import (
    Array,
    ArrayColumn,
    CellError,
    Column,
    Floats,
    Ids,
    ObjectColumn,
    Rows,
    Strings,
    ZonedColumn,
)
from tallybayes.data.times import parse_offset
from tallybayes.kernel import MISSING

# Arrow's timestamps have one zone for a whole column, where a file's dates may each have their own.
ZONED = pa.struct([("in_utc", pa.timestamp("us")), ("seconds_ahead", pa.int32())])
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
    def _written_type(self) -> str | None:
        """Whether the strings are all times or all dates. The first one rules most columns out."""
        first = self._array[arrays.first(arrays.present(self._array))].as_py()
        if first and not written_type([first]):
            return None
        if self._iso_dates is not None:
            return "date"
        return written_type(cell.as_py() for cell in self._array.unique())

    @cached_property
    def _iso_dates(self) -> Column | None:
        """The strings as dates, if Arrow can read them, which is far quicker than one by one."""
        is_text = self._array.type in (pa.string(), pa.large_string())
        dates = iso_dates(self._array) if is_text else None
        return None if dates is None else _as_numpy(dates)

    def _has_a_quantity(self) -> bool:
        if self._is_strings:  # Most columns need no Python strings to show that they have none.
            offsets, data, *_ = _strings(self._array)
            text = np.frombuffer(data, np.uint8)[offsets[0] : offsets[-1]]
            after_digits = (text[1:] == ord("-")) & (text[:-1] <= ord("9"))
            if ord(":") not in text and not (
                after_digits.any() and arrays.matches(self._array, ISO_DATE).any()
            ):
                return False
        return super()._has_a_quantity()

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
        if arrays.is_number_list(self._array.type):
            return "vector"
        if self._is_strings:
            return self._written_type or "string"
        return super().type if self._plain is None else self._plain.type

    def present(self) -> NDArray[np.bool_]:
        if self._array.null_count == len(self):
            return np.zeros(len(self), bool)
        return arrays.present(self._array) if self._plain is None else self._plain.present()

    def numbers(self) -> tuple[Floats, str | None]:
        if self._plain is not None:
            return self._plain.numbers()
        if self._iso_dates is not None:
            return self._iso_dates.numbers()
        if self._is_strings or pa.types.is_time(self._array.type):
            return self._numbers_by_value()
        return super().numbers()

    def zoned(self) -> ZonedColumn | None:
        if self._plain is not None:
            return self._plain.zoned()
        if self._iso_dates is not None:
            return self._iso_dates.zoned()
        return super().zoned() if self.type in ("date", "category") else None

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

    def number_lists(self) -> tuple[Array, Array, Floats]:
        if not arrays.is_number_list(self._array.type):
            return super().number_lists()
        import pyarrow.compute as pc

        rows = np.flatnonzero(self.present())
        lengths, _ = ArrowColumn(pc.list_value_length(self._array)).numbers()
        values, _ = ArrowColumn(self._array.flatten()).numbers()
        return rows, lengths[rows].astype(np.intp), values

    def joined(self, others: Sequence[Self]) -> Column:
        parts = [column._array for column in (self, *others)]
        types = {part.type for part in parts} - {pa.null()}
        if len(types) != 1:
            return super().joined(others)
        (shared,) = types
        parts = [part if part.type == shared else pa.nulls(len(part), shared) for part in parts]
        return ArrowColumn(pa.concat_arrays(parts))


def iso_dates(cells: pa.Array) -> pa.Array | None:
    """Read strings that are all ISO dates, either all with an offset or all without.

    Gives timestamps or ZONED dates, or None for any other strings.
    """
    for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        try:
            cells.slice(0, 64).cast(kind)  # A cast that fails goes through every cell first.
            moments = cells.cast(kind)
        except pa.ArrowInvalid:
            continue
        if kind.tz is None:
            return moments
        endings = pc.utf8_slice_codeunits(cells, -len("+00:00"))
        return zoned_dates(moments, arrays.by_value(endings, _offsets_in_endings))
    return None


def _offsets_in_endings(endings: list[str]) -> pa.Array:
    return arrays.integers([parse_offset(ending) or 0 for ending in endings])


def zoned_dates(in_utc: pa.Array, offsets: pa.Array) -> pa.Array:
    """Make a ZONED array. An offset is null where a date has no zone."""
    fields = [in_utc.view(pa.timestamp("us")), offsets.cast(pa.int32())]
    return pa.StructArray.from_arrays(fields, fields=list(ZONED), mask=in_utc.is_null())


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
    if array.type == ZONED:
        in_utc, ahead = array.flatten()
        offsets = np.where(arrays.present(ahead), arrays.numbers_of(ahead, np.int32), np.nan)
        return ZonedColumn(_moments(in_utc), offsets)
    if pa.types.is_timestamp(array.type) and (zone := array.type.tz):
        in_utc = _moments(array)
        offsets = zones.offsets_in(zone, ArrayColumn(in_utc).numbers()[0])
        return ZonedColumn(in_utc, offsets, zones.place_name(zone))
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


def _moments(array: Any) -> Array:
    values = arrays.numbers_of(array, _dtype(array.type))
    return np.where(arrays.present(array), values, np.datetime64("NaT", array.type.unit))


def _strings(array: Any) -> Strings:
    valid, _, data = array.buffers()
    offsets = arrays.numbers_of(array, "i8" if array.type in _WIDE else "i4", extra=1)
    return offsets, data or b"", valid if array.null_count else None, array.offset
