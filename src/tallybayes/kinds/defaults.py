"""The kind that a column gets by default, from its values in a sample of distinct rows."""

import itertools
import re

import numpy as np

from tallybayes.data import vocabulary as words
from tallybayes.data.batches import Batch
from tallybayes.data.columns import Column
from tallybayes.data.frames import Name
from tallybayes.data.labels import labels_of
from tallybayes.display import quoted
from tallybayes.kernel import loops
from tallybayes.kernel.alphabet import ROLES, UNSPACED
from tallybayes.kinds import identifiers
from tallybayes.kinds.base import Kind
from tallybayes.kinds.categorical import Categorical
from tallybayes.kinds.leave_one_out import FitTerms
from tallybayes.kinds.numeric.options import Numeric
from tallybayes.kinds.text.options import Text
from tallybayes.kinds.text.short_strings import SENTENCE_WORDS, tells_as_text
from tallybayes.kinds.unused import Ignore, Undecided
from tallybayes.kinds.vector.options import Vector, holds_vectors
from tallybayes.notes import Notes

HOLDS_NUMBERS = "it holds numbers"
OPENING_LENGTH = 200  # No more of a string is read, except to tell it from others.
_MANY_PHRASES = 100
_PROBED_VALUES = 2000
_TESTED_ROWS = 20  # Fewer phrases cannot show whether they tell the class. Sentences need more.
_MOSTLY_SINGLE = 0.9
_SUSPECT_ROWS = 10  # Too few to overrule the user, but enough to ask.
_QUANTITY = re.compile(
    r"[-+(]?[$€£¥]? ?\d[\d.,]* ?[%€)]?"
    r"|\d{1,4}[-/.]\d\d?[-/.]\d{1,4}(?:[T ]\d\d?:[\d:.+ A-Z-]+)?"
)
_CODE = re.compile(r"0\d+")

_BY_TYPE: dict[str, tuple[Kind, str]] = {
    "empty": (Undecided(), "it has had no value yet"),
    "number": (Numeric(), HOLDS_NUMBERS),
    "date": (Numeric(), "it holds dates"),
    "time": (Numeric(), "it holds times of day"),
    "duration": (Numeric(), "it holds durations"),
    "boolean": (Categorical(), "it holds true and false"),
    "category": (Categorical(), "it is declared as categories"),
    "object": (Categorical(), "it holds objects, or values of mixed types"),
    "words": (Text(), "it holds lists of words"),
    "vector": (Vector(), "it holds lists of numbers"),
    "counts": (Text(), "it is a sparse matrix of word counts"),
}


def kind_of_form(form: str) -> Kind:
    """The kind that a column starts with, in data of this form."""
    return Text() if form in ("texts", "counts") else Undecided()


def default_kind(sample: Batch, name: Name, notes: Notes) -> tuple[Kind, str]:
    """Give a column's kind and the reason for it, from distinct rows with their total weights."""
    column = sample.columns[name]
    its_type = column.type
    if its_type in ("vector", "object"):
        its_type = "vector" if holds_vectors(column) else "object"
    if its_type in ("string", "object"):
        _note_quantities(column, name, notes)
    if its_type == "string":
        strings = _Strings(sample, name)
        return strings.as_text() or strings.as_categories(notes)
    if its_type == "category" and _holds_sentences(sample, name):
        return Text(), "its categories are sentences that seldom repeat"
    if its_type == "number" and (counts := identifiers.rounded_together(sample, name)):
        n_integers, n_floats = counts
        n_rows = int(column.present().sum())
        if not identifiers.strings_identify(sample, name, n_rows, n_integers):
            return Categorical(), "its whole numbers are too large for floats to tell apart"
        if 2 * n_floats <= n_integers:
            return Ignore(), "its very large whole numbers almost never repeat, like identifiers"
    if its_type in ("number", "date") and (reason := identifiers.identifier_reason(sample, name)):
        return Ignore(), reason
    if (
        its_type == "number"
        and len(sample) >= _SUSPECT_ROWS
        and identifiers.may_identify(sample, name)
    ):
        notes.add(_all_different(name, len(sample)), topic=("all different", name))
    return _BY_TYPE[its_type]


def _all_different(name: Name, n_rows: int) -> str:
    return (
        f"Column {quoted(name)} has a different value in each of its {n_rows} rows. If it only "
        "names them, give it the kind 'ignore'."
    )


def _note_quantities(column: Column, name: Name, notes: Notes) -> None:
    """Point out numbers or dates that are written as strings, or have stray words among them."""
    vocabulary = words.Vocabulary()
    column.take(slice(500)).ids(vocabulary, add=True)
    values = words.keys_of(vocabulary)
    others = [value for value in values if len(value) > 40 or not _QUANTITY.fullmatch(value)]
    mostly = len(values) >= max(_SUSPECT_ROWS, 5 * len(others))
    if mostly and not any(map(_CODE.fullmatch, values)):
        notes.add(
            f"Column {quoted(name)} looks like numbers or dates, but holds strings such as "
            f"{quoted((others or values)[0])}, so it is not numeric. If it should be, convert it, "
            "as read_table does for files.",
            topic=("quantities as strings", name),
        )


def _mean_words(values: list[str]) -> float:
    return float(np.mean([len(value[:OPENING_LENGTH].split()) for value in values]))


def is_prose(values: list[str]) -> bool:
    """Whether strings that seldom repeat are text for certain."""
    openings = [value[:OPENING_LENGTH] for value in values]
    return _mean_words(openings) > 2 or _is_unspaced_prose(openings)


def _holds_sentences(sample: Batch, name: Name) -> bool:
    """Whether a column declared as categories has a sentence of its own in most rows."""
    vocabulary = words.Vocabulary()
    n_rows = sample.row_weights()[sample.columns[name].ids(vocabulary, add=True) >= 0].sum()
    varied = len(vocabulary) >= _SUSPECT_ROWS and 2 * len(vocabulary) > n_rows
    return varied and is_prose(words.keys_of(vocabulary))


def tuned_kind_of_strings(
    sample: Batch, name: Name, is_alone: bool, fit_terms: FitTerms, notes: Notes
) -> tuple[Kind, str]:
    """The same for tuning, where strings are text only if their parts tell the class.

    A text that `is_alone` has no other column to fall back on, and needs no evidence.
    """
    _note_quantities(sample.columns[name], name, notes)
    strings = _Strings(sample, name)
    as_text = strings.as_text()
    untested = identifiers.LEAST_ROWS if strings.n_words > SENTENCE_WORDS else _TESTED_ROWS
    if as_text and (is_alone or strings.n_single < untested):
        return as_text
    # Prose may stand beside a placeholder, such as "none", in most of the rows.
    varied = strings.seldom_repeat or (strings.are_prose and 20 * strings.n_single > strings.n)
    if varied and len(strings.vocabulary) >= _SUSPECT_ROWS:
        classes = labels_of(sample)[1]
        if tells_as_text(sample.columns[name], classes, strings.n_words, fit_terms):
            return Text(), f"its strings vary ({strings.seen}), and their parts tell the class"
        if (
            as_text
            and strings.n_single >= _MOSTLY_SINGLE * strings.n
            and not identifiers.rows_recur(sample)
        ):
            return Ignore(), f"its strings seldom repeat ({strings.seen}), and tell nothing as text"
    return strings.as_categories(notes)


class _Strings:
    """A column of strings: `n` in the sample, of which `n_single` occur in one distinct row."""

    def __init__(self, sample: Batch, name: Name) -> None:
        self._sample, self._name = sample, name
        self.vocabulary = words.Vocabulary()
        ids = sample.columns[name].ids(self.vocabulary, add=True)
        self.n, distinct = int((ids >= 0).sum()), len(self.vocabulary)
        self.n_single = int((np.bincount(ids[ids >= 0]) == 1).sum())
        self.seen = f"{distinct:,} different in {self.n:,} distinct rows"
        self.seldom_repeat = 2 * distinct > self.n
        self._identify = identifiers.strings_identify(sample, name, self.n, distinct)
        probed = range(0, distinct, 1 + distinct // _PROBED_VALUES)
        self._openings = [key[:OPENING_LENGTH] for key in words.keys_of(self.vocabulary, probed)]
        self.n_words = _mean_words(self._openings)

    @property
    def are_prose(self) -> bool:
        return is_prose(self._openings)

    def as_text(self) -> tuple[Kind, str] | None:
        """The kind and reason, if they look like text."""
        if not self.seldom_repeat:
            return None
        if self.n_words > 2 or (self._identify and self.n_words > 1.5):
            return Text(), f"its strings have several words and seldom repeat ({self.seen})"
        if _is_unspaced_prose(self._openings):
            return Text(), f"its strings are long, unspaced and seldom repeat ({self.seen})"
        return None

    def as_categories(self, notes: Notes) -> tuple[Kind, str]:
        name, distinct = self._name, len(self.vocabulary)
        if self._identify:
            reason = f"its one-word strings almost never repeat, like identifiers ({self.seen})"
            return Ignore(), reason
        if distinct == self.n >= _SUSPECT_ROWS and self._sample.row_weights().max() <= 1:
            notes.add(_all_different(name, self.n), topic=("strings", name))
        elif distinct >= _MANY_PHRASES and self.n_words > 4:
            notes.add(
                f"Column {quoted(name)} has {distinct:,} different phrases, which repeat, so each "
                "is a category. To use their words, give it the kind 'text'.",
                topic=("strings", name),
            )
        return Categorical(), f"it holds short or repeated strings ({self.seen})"


def _is_unspaced_prose(values: list[str]) -> bool:
    characters = "".join(values)
    length = len(characters) / len(values)
    if not characters.isascii() and length >= 6:
        every = itertools.islice(characters, 0, None, 1 + len(characters) // 10_000)
        if np.mean([ROLES[character] == UNSPACED for character in every]) > 0.5:
            return True
    # Web addresses and paths have words too. A UUID, at 36 characters, is not meant.
    if length <= 40:
        return False
    _, tokens = loops.encode(words.Vocabulary(), values, None, True)
    return len(np.frombuffer(tokens, np.int32)) >= 4 * len(values)
