"""Numbers as people write them: 1,234.5 and 1.234,5 and 1 234,5 and $5 and 12%."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tallybayes.data import arrays
from tallybayes.data.arrays import Mask
from tallybayes.io.values.cell_text import tidy, without_missing

_SPACERS = " '’\u00a0\u202f\u2009"
_CURRENCY = r"(?:(?:R|US|AU?|CA?|NZ|HK)\$|[$€£¥₹₩₽₺₪])"
_CURRENCY_CODE = "(?:USD|EUR|GBP|CHF|CAD|AUD|NZD|JPY|INR|SEK|NOK|DKK|PLN|CZK|HUF|kr|zł|Kč|Ft)"
_SIGNS = str.maketrans("−–－＋．，％٫", "---+.,%.")
_SPACE = "[ \u00a0\u202f]?"
_DIGITS = rf"[\d.,{_SPACERS}]"  # With the marks that may come between them.


def _pattern(mark: str, separator: str) -> str:
    """Match a number with this decimal mark, and perhaps this separator of thousands."""
    grouped = rf"[1-9]\d{{0,2}}(?:[{separator}{_SPACERS}]\d{{3}})+"
    if separator == ",":
        grouped += r"|[1-9]\d?(?:,\d\d)+,\d{3}"  # Groups of two are Indian: 12,34,567.
    bare = rf"(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)"
    return rf"[-+]?(?:{bare}(?:[eE][-+]?\d+|%)?|(?:{grouped})(?:[{mark}]\d+)?%?|(?i:inf|infinity))"


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
# Arrow compiles a pattern at every call, which is slow for a table of thousands of columns.
_PROOF_OF_POINT = re.compile(r"[-+]?(?:(?:0?|\d{4,})\.\d.*|\d+\.(?:\d\d?|\d{4,}))")
_CODE = re.compile(r"0\d[\d.]*|-?\d{19,}", re.ASCII)
_AMBIGUOUS = re.compile(r"\D*[1-9]\d{0,2}[.,]\d{3}\D*")
_REWRITES = (
    (rf"^([-+]){_SPACE}", r"\1"),
    (rf"^([-+(]?)(?:{_CURRENCY}{_SPACE}|{_CURRENCY_CODE} )([-+(]?[\d.,])", r"\1\2"),
    (rf"(\d)(?:{_SPACE}{_CURRENCY}| {_CURRENCY_CODE})([-)]?)$", r"\1\2"),
    (rf"(\d){_SPACE}%$", r"\1%"),
    # Accounts put a negative number in brackets. Statements put its sign last, or mark a debit.
    (rf"^\(({_DIGITS}+%?)\)$", r"-\1"),
    (rf"^({_DIGITS}*[.,]\d+){_SPACE}(?:-|DR|Dr)$", r"-\1"),
    (rf"^({_DIGITS}*[.,]\d\d){_SPACE}(?:\+|CR|Cr)$", r"\1"),
)


class NumberForms(NamedTuple):
    """Cells less their currency signs, and which are numbers under each decimal mark."""

    cells: pa.Array
    point: Mask
    comma: Mask

    @property
    def numeric(self) -> Mask:
        return self.point | self.comma

    def doubtful(self, marks: str = ".,") -> Mask:
        """Tell which cells, such as 1,234, mean one number or another according to the mark."""
        return self.point & self.comma & arrays.matches(self.cells, f".*[{marks}].*")

    def mark(self) -> str | None:
        """Give the decimal mark that most cells prove, if any does."""
        points = np.count_nonzero(self.point & ~self.comma)
        commas = np.count_nonzero(self.comma & ~self.point)
        return None if points == commas else "." if points > commas else ","

    def values(self, mark: str) -> pa.Array:
        """Read the numbers, with `mark` deciding the doubtful ones. Other cells are null."""
        by_comma = self.comma if mark == "," else self.comma & ~self.point
        cells = arrays.only(self.cells, self.numeric)
        plain = pc.replace_substring(cells, ",", "")
        if by_comma.any():
            swapped = pc.replace_substring(pc.replace_substring(cells, ".", ""), ",", ".")
            plain = pc.if_else(arrays.from_numpy(by_comma), swapped, plain)
        if (numbers := plain_numbers(plain)) is None:
            plain = pc.replace_substring_regex(plain, f"[{_SPACERS}]|^\\+", "")
            numbers = plain_numbers(pc.replace_substring(plain, "%", "e-2"))
        return numbers


def number_forms(cells: pa.Array) -> NumberForms:
    found = _classified(cells)
    if (found.numeric == arrays.present(cells)).all():
        return found
    if arrays.bytes_of(cells)[1].max() > 127:
        cells = arrays.by_value(cells, lambda old: arrays.strings(list(map(_ascii_digits, old))))
    for pattern, replacement in _REWRITES:
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    return _classified(cells)


def _ascii_digits(text: str) -> str:
    """Bring the digits and signs of other scripts, such as １２ and −, down to ASCII."""
    return re.sub(r"(?![0-9])\d", lambda digit: str(int(digit[0])), text.translate(_SIGNS))


def is_ambiguous(text: str) -> bool:
    """Tell whether text, such as 1.234, is one number or another according to the mark."""
    return bool(_AMBIGUOUS.fullmatch(text))


def proves_point(plain: Iterable[str]) -> bool:
    """Tell whether some plain number has a point that cannot be separating thousands."""
    return any(map(_PROOF_OF_POINT.fullmatch, plain))


def common_mark(columns: Iterable[Sequence[str]]) -> str | None:
    """Give the decimal mark that the columns of numbers prove, if they agree."""
    marks = set()
    for column in islice(columns, 200):
        cells = without_missing(tidy(arrays.strings(column), None)).drop_null()
        if len(cells) and (found := number_forms(cells)).numeric.mean() > 0.9:
            marks.add(found.mark())
    marks.discard(None)
    return marks.pop() if len(marks) == 1 else None


def _classified(cells: pa.Array) -> NumberForms:
    return NumberForms(cells, *(arrays.matches(cells, _PATTERNS[mark]) for mark in ".,"))


def plain_numbers(cells: pa.Array) -> pa.Array | None:
    """Read cells that are all as a program writes numbers, or give None."""
    data = arrays.bytes_of(cells)[1]
    if ((data | 32) == ord("x")).any() and arrays.matches(cells, "(?is).*x.*").any():
        return None  # Arrow would read 0x1F as a number.
    for kind in (pa.int64(), pa.float64()):
        try:
            # A cast that fails costs far more than one that works, so try a few cells first.
            cells.slice(0, 64).cast(kind)
            return cells.cast(kind)
        except pa.ArrowInvalid:
            continue
    return None


def has_codes(cells: pa.Array) -> bool:
    """Tell whether values would lose digits as numbers: leading zeros, or too many for int64."""
    offsets, data = arrays.bytes_of(cells)
    first, second = (data.take(offsets[:-1] + i, mode="clip") for i in (0, 1))
    suspect = ((first == ord("0")) & (second != ord("."))) | (np.diff(offsets) >= 19)
    texts = list(filter(_CODE.fullmatch, cells.filter(arrays.from_numpy(suspect)).to_pylist()))
    if any(text[0] == "0" for text in texts):
        return True
    too_long = any(len(text) > 20 or abs(int(text)) >= 2**63 for text in texts)
    return too_long and not arrays.matches(cells, r".*[.,].*").any()
