"""The type of a column of text cells, told from a sample of it."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tallybayes.data import arrays
from tallybayes.data.arrays import Mask
from tallybayes.data.arrow import iso_dates
from tallybayes.data.times import is_time
from tallybayes.io.values import dates, numbers
from tallybayes.io.values.cell_text import MISSING_MARKERS, without_missing

# Words in a column of numbers are slips only if they are rare and few, and the numbers vary.
# Otherwise they are values, like 5more among 2, 3 and 4, or V27 among diagnosis codes.
_STRAY_SHARE = 0.05
_STRAY_WORDS = 3
_VARIED = 15
_MOST_OTHERS = 0.2  # With a larger share of other values, a column is plainly one of strings.
_PLAIN_LIST = re.compile(r"(?:-?\d++(?:\.\d++)?(?:[eE][-+]?\d++)? )++", re.ASCII)
_DAYS_AND_CLOCK = r"-?\d{1,8} days?,? \+?\d\d?:[0-5]\d:[0-5]\d(?:\.\d+)?"
_DIGIT = r"(?is).*\p{Nd}.*|[-+]?inf(?:inity)?"


def booleans(cells: pa.Array) -> pa.Array:
    """Read true and false in any letter case. Other cells are null."""
    lower = pc.ascii_lower(cells)
    true = arrays.among(lower, ["true"])
    return arrays.from_numpy(true, true | arrays.among(lower, ["false"]))


def plain_type(sample: Iterable[str]) -> pa.DataType | None:
    """Give the type of cells that are plain numbers or missing, with no doubt about the mark.

    This only suggests how to parse them. It is quick enough to ask of thousands of columns.
    """
    cells = set(sample).difference(MISSING_MARKERS, [""])
    if not cells or not _PLAIN_LIST.fullmatch(text := " ".join(cells) + " "):
        return None
    if dates.are_compact_days(cells):
        return None
    if "." not in text and "e" not in text.lower():
        return pa.int64()
    return pa.float64() if numbers.proves_point(cells) else None


def infer_type(sample: pa.Array) -> tuple[str, str | None]:
    """Choose among "number", "boolean", "date", "time", "duration" and "string".

    Also gives a word that kept a column mostly of numbers or dates from being read as such.
    """
    tally = without_missing(sample).drop_null().value_counts()
    values, counts = tally.field("values"), arrays.numbers_of(tally.field("counts"), np.int64)
    if not len(values):
        return "string", None
    if numbers.plain_numbers(values) is not None:
        return "string" if numbers.has_codes(values) else _number_or_date(values), None
    if not booleans(values).null_count:
        return "boolean", None
    if counts[_are_words(values)].sum() > _MOST_OTHERS * counts.sum():
        return "string", None  # The usual case, found without compiling a pattern.
    with_digits = arrays.matches(values, _DIGIT)
    if counts[~with_digits].sum() > _MOST_OTHERS * counts.sum():
        return "string", None
    for name, fits in _fits(values, asked=False):
        strays = counts[~fits]
        if not len(strays):
            return name, None
        rare = len(strays) <= _STRAY_WORDS and strays.sum() <= _STRAY_SHARE * counts.sum()
        if name == "time" and arrays.matches(values, r"\d+:\d\d.*")[~fits].any():
            continue  # With 45:10 among them, these are minutes and seconds.
        if rare and fits.sum() >= _VARIED:
            return name, None
        if fits.sum() >= 5 and strays.sum() <= _MOST_OTHERS * counts.sum():
            return "string", values[arrays.first(~fits)].as_py()
    return "string", None


def infer_quantity(sample: pa.Array) -> str | None:
    """Choose whichever type of quantity fits most cells, unless few fit any."""
    cells = without_missing(sample).drop_null()
    if numbers.plain_numbers(cells) is not None:
        return _number_or_date(cells.unique())
    fits = dict(_fits(cells, asked=True))
    best = max(fits, key=lambda name: fits[name].sum())
    if fits[best].mean() >= 0.5:
        return best
    return None if booleans(cells).null_count else "number"


def _number_or_date(values: pa.Array) -> str:
    texts = (value.as_py() for value in values)
    return "date" if len(values) and dates.are_compact_days(texts) else "number"


def _are_words(values: pa.Array) -> Mask:
    """Tell which values are a letter and then letters and digits, as no quantity is but inf."""
    offsets, data = arrays.bytes_of(values)
    initials = data.take(offsets[:-1]) | ord(" ")  # In lower case.
    letters: Mask = (initials >= ord("a")) & (initials <= ord("z")) & (initials != ord("i"))
    return letters & arrays.truths(pc.ascii_is_alnum(values))


def _fits(values: pa.Array, asked: bool) -> Iterator[tuple[str, Mask]]:
    """Yield each type of quantity, and which values are of it.

    Unless a quantity was `asked` for, 007 is a code and a bare 10:30 is never a duration.
    """
    are_codes = not asked and numbers.has_codes(values)
    yield (
        "number",
        np.zeros(len(values), bool) if are_codes else numbers.number_forms(values).numeric,
    )
    yield "date", _dates(values)
    yield "time", _times(values)
    if asked:
        yield "duration", arrays.present(arrays.by_value(values, dates.durations))
    else:
        yield "duration", arrays.matches(values, _DAYS_AND_CLOCK)


def _dates(values: pa.Array) -> Mask:
    fits = arrays.matches(values, r"(?i).*\d(?:[a-z]{2}|[-/., 年년]).*\d.*")
    if fits.sum() * 2 < len(values) or iso_dates(values) is not None:
        return fits
    misses = 0  # Parsing is slow, so give up on a column that has shown it is not of dates.
    for i, text in enumerate(values.to_pylist()):
        fits[i] = misses < 100 and dates.is_date(text)
        misses += not fits[i]
    return fits


def _times(values: pa.Array) -> Mask:
    if not arrays.matches(values, r"\d\d?:\d\d.*").any():
        return np.zeros(len(values), bool)
    return np.array([is_time(text) for text in values.to_pylist()], bool)
