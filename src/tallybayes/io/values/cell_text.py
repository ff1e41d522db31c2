"""Cells as text: trimming them, finding missing values, and formatting typed values."""

import json
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tallybayes.data import arrays
from tallybayes.data.arrow import ZONED
from tallybayes.data.cells import key_of

_MISSING_WORDS = ("NA", "N/A", "N.A.", "NaN", "NaT", "NULL", "None", "nil", "missing", "unknown")
_SHEET_ERRORS = ("#N/A", "#NA", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")
_PROGRAM_NULLS = ("<NA>", "\\N", "(null)", "-nan", "-NaN", "1.#QNAN", "-1.#IND", "0000-00-00")
_CASES: list[Callable[[str], str]] = [str, str.lower, str.upper, str.title, str.capitalize]
# What marks a missing number, date or boolean. Among strings most of these are values.
MISSING_MARKERS = frozenset(
    {form(word) for word in _MISSING_WORDS for form in _CASES}
    | {*_SHEET_ERRORS, *_PROGRAM_NULLS, "?", "-", "--", "–", "—", "."}
)
_MISSING_MARKERS = arrays.strings(list(MISSING_MARKERS))
_SIMPLE = frozenset([pa.string(), pa.float64(), pa.int64(), pa.bool_(), pa.null(), ZONED])

# The first and last bytes of every space, in UTF-8.
_OPENS_SPACE = np.array([byte <= 32 or byte in b"\xc2\xe1\xe2\xe3" for byte in range(256)])
_CLOSES_SPACE = np.array([byte <= 32 or 0x80 <= byte < 0xB0 for byte in range(256)])


def tidy(cells: pa.Array, na_values: Sequence[str] | None) -> pa.Array:
    """Trim strings, and make null those that are empty or in `na_values` (by default ?)."""
    offsets, data = arrays.bytes_of(cells)
    # As signed bytes, spaces, controls and all that is not ASCII are below 33.
    if len(data) and data.view(np.int8).min() <= ord(" "):
        opens = _OPENS_SPACE.take(data.take(offsets[:-1], mode="clip"))
        closes = _CLOSES_SPACE.take(data.take(offsets[1:] - 1, mode="clip"))
        if ((opens | closes) & (offsets[1:] > offsets[:-1])).any():
            cells = pc.utf8_trim_whitespace(cells)
            offsets, data = arrays.bytes_of(cells)
    keep = offsets[1:] > offsets[:-1]
    if na_values is None:
        na_values = ["?"] if (data == ord("?")).any() else []
    if na_values:
        keep &= ~arrays.among(cells, na_values)
    return arrays.only(cells, keep)


def without_missing(cells: pa.Array) -> pa.Array:
    return arrays.only(cells, ~arrays.truths(pc.is_in(cells, value_set=_MISSING_MARKERS)))


def format_cell(value: object) -> str | None:
    """Write a value as the key that a model gives it.

    >>> [format_cell(value) for value in (7.0, 0.5, True, [1, 2])]
    ['7', '0.5', 'true', '[1, 2]']
    """
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=format_cell)
    return key_of(value)


def simplified(cells: pa.Array) -> pa.Array:
    """Bring Arrow's many types down to one for each sort of value."""
    if cells.type in _SIMPLE:
        return cells
    cells = arrays.without_views(cells)
    kind, types = cells.type, pa.types
    if types.is_dictionary(kind):
        return simplified(cells.dictionary).take(cells.indices)
    if types.is_large_string(kind):
        return cells.cast(pa.string())
    if types.is_integer(kind):
        too_large = types.is_uint64(kind) and (pc.max(cells).as_py() or 0) >= 2**63
        return cells.cast(pa.string() if too_large else pa.int64())
    if types.is_decimal(kind):
        # Arrow's direct cast does not always give the nearest float.
        return cells.cast(pa.string()).cast(pa.float64())
    if types.is_floating(kind):
        return cells.cast(pa.float64())
    if types.is_timestamp(kind) or types.is_date(kind):
        return cells.cast(pa.timestamp("us", getattr(kind, "tz", None)), safe=False)
    if types.is_duration(kind):
        return cells.cast(pa.duration("us"), safe=False)
    if is_word_list(kind):
        return cells.cast(pa.list_(pa.string()))
    if types.is_time(kind):
        cells = cells.cast(pa.time64("us"), safe=False)
    return arrays.strings([format_cell(value) for value in arrays.python_values(cells)])


def is_word_list(kind: pa.DataType) -> bool:
    if not arrays.is_list(kind):
        return False
    item = kind.value_type
    if pa.types.is_dictionary(item):
        item = item.value_type
    return item in (pa.string(), pa.large_string())


def as_strings(cells: pa.Array) -> pa.Array:
    """Format the values of a simplified array."""
    kind = cells.type
    if pa.types.is_string(kind):
        return cells
    if pa.types.is_int64(kind) or pa.types.is_boolean(kind) or pa.types.is_null(kind):
        return cells.cast(pa.string())
    if kind == ZONED or pa.types.is_timestamp(kind):  # A category's key is in UTC.
        cells = (cells.flatten()[0] if kind == ZONED else cells).view(pa.timestamp("us"))
    if is_word_list(kind):
        return arrays.strings([" ".join(filter(None, words or ())) for words in cells.to_pylist()])
    return arrays.by_value(cells, lambda values: arrays.strings([format_cell(v) for v in values]))


def rewritten(cells: pa.Array, rewrite: Callable[[str], str | None]) -> pa.Array:
    """Apply a function to each distinct string."""
    return arrays.by_value(cells, lambda values: arrays.strings(list(map(rewrite, values))))
