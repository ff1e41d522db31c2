"""Categories: matching a value as a file writes it to the key that a model has for it."""

import re
from array import array
from collections.abc import Iterable
from functools import cached_property

import pyarrow as pa

from tallybayes.data import arrays
from tallybayes.data.arrow import ArrowColumn
from tallybayes.data.names import fold
from tallybayes.data.vocabulary import keys_of
from tallybayes.io.values import dates
from tallybayes.io.values.cell_text import MISSING_MARKERS, format_cell
from tallybayes.kernel import loops

_NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9]\d{0,30})(\.\d*)?|(\.\d+))([eE][-+]?\d{1,2})?", re.ASCII)
_GROUPED = r"[-+]?[1-9]\d{0,2}(?:[%s '’\u00a0\u202f]\d{3})+(?:[%s]\d+)?"
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def typed_key(text: str, mark: str | None = ".") -> str | None:
    """Give the key of a number or boolean, or None for any other text.

    >>> [typed_key(text) for text in ("7.0", "1.50", "TRUE", "007", "NA")]
    ['7', '1.5', 'true', None, None]
    """
    if mark == ",":
        text = text.replace(",", ".")
    if found := _NUMBER.fullmatch(text):
        return format_cell(float(text) if found.lastindex else int(text))
    return text.lower() if text.lower() in ("true", "false") else None


def is_fraction(text: str, mark: str | None) -> bool:
    """Tell whether text is a number that is not whole."""
    return "." in (typed_key(text, mark) or "")


def equal_fractions(values: Iterable[str], mark: str | None) -> tuple[str, str] | None:
    """Find two fractions that differ only in trailing zeros, as section numbers do.

    >>> equal_fractions(["1.10", "1.2", "1.1"], "."), equal_fractions(["7", "7.0", "7.00"], ".")
    (('1.1', '1.10'), None)
    """
    shortest: dict[str, str] = {}
    for value in sorted(values):
        if is_fraction(value, mark):
            first = shortest.setdefault(value.rstrip("0"), value)
            if first != value:
                return first, value
    return None


def _normal_form(text: str) -> str:
    """Reduce a value to what all the ways to write it share."""
    if text.isascii() and text.isidentifier():  # The usual value, at a tenth of the cost.
        return text.lower()
    if _ISO_DATE.match(text) and (moment := dates.parse_date(text, "dmy")):
        return str(format_cell(moment))
    if text.count(":") == 2 and (span := dates.parse_duration(text)) is not None:
        return f"{span} µs"
    folded = fold(text)
    return typed_key(folded) or folded


class KnownValues:
    """The keys of one column of a model, and the other ways to write them."""

    def __init__(self, vocabulary: loops.Vocabulary) -> None:
        self._vocabulary = vocabulary

    def __contains__(self, key: str) -> bool:
        found = array("i", [0])
        self._vocabulary.ids([key], found, False)
        return found[0] >= 0

    def holds(self, cells: pa.Array) -> arrays.Mask:
        """Tell which cells are keys, just as they are written."""
        return ArrowColumn(cells).ids(self._vocabulary, add=False) >= 0

    @cached_property
    def has_codes(self) -> bool:
        """Whether there are keys such as 1.1 and 1.10, so that 1.20 is not 1.2."""
        return equal_fractions(keys_of(self._vocabulary), ".") is not None

    @cached_property
    def _alike(self) -> dict[str, str | None]:
        """Map each normal form to its key, or to None if several keys share it."""
        alike: dict[str, str | None] = {}
        for key in keys_of(self._vocabulary):
            form = _normal_form(key)
            alike[form] = None if form in alike else key
        return alike

    @cached_property
    def typed(self) -> bool:
        """Whether every key is a number or a boolean, so that NA is a missing value."""
        return bool(self._alike) and all(
            key and typed_key(key) == key for key in self._alike.values()
        )

    @cached_property
    def dated(self) -> bool:
        return bool(self._alike) and all(map(_ISO_DATE.match, self._alike))

    def match(self, text: str, mark: str | None) -> str | None:
        """Give the known key that `text` stands for, if there is just one."""
        if text in self:
            return text
        if (key := typed_key(text)) and key in self and mark != ",":
            return key
        if text[:1] in "+-0123456789" and self.typed:
            readings = {_ungrouped(text, each) for each in mark or ".,"}
            found = [key for key in readings if key and key in self]
            if len(found) == 1:
                return found[0]
        form = _normal_form(text)
        if form in ("0", "1") and self._alike.keys() <= {"true", "false"}:
            form = "true" if form == "1" else "false"
        return self._alike.get(form)


def _ungrouped(text: str, mark: str) -> str | None:
    """Give the key of a number that may have separators of thousands."""
    if re.fullmatch(_GROUPED % ("," if mark == "." else ".", mark), text):
        text = re.sub(rf"[^-\d{mark}]", "", text)
    return typed_key(text, mark)


def new_key(text: str, typed: bool, mark: str | None) -> str | None:
    """Give the key of an unknown value. In a `typed` column 7.0 is 7, and NA is missing."""
    if not typed:
        return text
    return None if text in MISSING_MARKERS else typed_key(text, mark) or text
