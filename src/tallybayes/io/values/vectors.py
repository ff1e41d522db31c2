"""Vectors in files: lists of numbers, or such lists written out, as in [0.1, -0.2]."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tallybayes.data import arrays
from tallybayes.display import quoted
from tallybayes.errors import InputError
from tallybayes.io.values.cell_text import as_strings, simplified, tidy, without_missing

_VECTORS = pa.list_(pa.float64())
_PROBED_ROWS = 20
_LONGEST_INTERVAL = 2  # [0.5, 1.5] is more often a bin's name than a vector.
# JSON parts the numbers with commas, and NumPy with spaces. The JSON reader may have quoted them.
_SEPARATORS = r'[\s,"]+'
_NUMBER = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf|infinity)"


def holds_vectors(cells: pa.Array) -> bool:
    """Whether cells are lists of numbers, or the first is a list of decimals written out."""
    if arrays.is_list(cells.type):
        return arrays.is_number_list(cells.type)
    if cells.type not in (pa.string(), pa.large_string()):
        return False
    for cell in cells.drop_null()[:_PROBED_ROWS]:
        if len(text := cell.as_py().strip()) > len("None"):  # Anything shorter may mean missing.
            return _is_vector(text)
    return False


def _is_vector(text: str) -> bool:
    if not (text.startswith("[") and text.endswith("]") and "." in text):
        return False
    items = list(filter(None, re.split(_SEPARATORS, text[1:-1])))
    return len(items) > _LONGEST_INTERVAL and all(re.fullmatch(_NUMBER, x, re.I) for x in items)


def read_vectors(
    cells: pa.Array, name: str, place: Callable[[int], str], na_values: Sequence[str] | None
) -> pa.Array:
    if arrays.is_number_list(cells.type):
        return cells
    cells = without_missing(tidy(as_strings(simplified(cells)), na_values))
    lists = pc.split_pattern_regex(pc.utf8_trim(cells, '[] "\n'), _SEPARATORS)
    try:
        return lists.cast(_VECTORS)
    except pa.ArrowInvalid:
        items = lists.flatten()
        item = int(np.argmin(arrays.matches(items, f"(?i){_NUMBER}")))
        row = pc.list_parent_indices(lists)[item].as_py()
        raise InputError(
            f"Column {quoted(name)} holds vectors, but {place(row)} has "
            f"{quoted(items[item].as_py())} where a number should be.",
            "Write each vector in full, as in [0.1, -0.2, 0.3], or leave its cell empty.",
        ) from None
