"""Spellings of one value, which differ only in letter case, spacing or Unicode form.

Learning reads them as one, so that `Basic` and `BASIC ` make no second value or class.
"""

import dataclasses
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

import numpy as np

from tallybayes.data.batches import Batch, Layout
from tallybayes.data.columns import Array, Column, Floats, Ids
from tallybayes.data.examples import DerivedExamples, Examples
from tallybayes.data.frames import Name
from tallybayes.data.names import fold
from tallybayes.data.vocabulary import Spellings, Vocabulary, indices_of, keys_of, number
from tallybayes.display import quoted
from tallybayes.kernel import MISSING
from tallybayes.notes import Notes
from tallybayes.threads import map_in_threads

_MOST_VALUES = 50_000  # A column with more new ones than this is of identifiers, or of text.
_GLANCED_ROWS = 100
_SHORT_WORDS = ("no", "ok")


def _spaced(text: str) -> str:
    """Remove every difference that `fold` does but that of letter case."""
    if not text.isascii():
        visible = "".join(c for c in text if unicodedata.category(c) != "Cf")
        text = unicodedata.normalize("NFKC", visible)
    return " ".join(text.split())


def _is_short(form: str) -> bool:
    """Whether a value has so few letters that their case may tell two things apart: mW and MW."""
    return sum(map(str.islower, form)) <= 2 and form not in _SHORT_WORDS


def _are_codes(spellings: Collection[str]) -> bool:
    """Whether spellings mix their cases as no typist does: AaBb and aaBB, or 7Gv7qJ."""
    spaced = set(map(_spaced, spellings))
    mixed = [s for s in spaced if s not in (s.lower(), s.upper(), s.title(), s.capitalize())]
    if not mixed or " " in mixed[0]:
        return False
    # One such spelling of a word is a name, like eBay.
    return any(map(str.isdigit, mixed[0])) or (len(mixed) > 1 and len(mixed[0]) <= 4)


class Respeller:
    """Gives each value of one column a single spelling: a `known` one, or else the commonest.

    `name` is for notes. Unless the column is certainly `of_categories`, it is left alone if its
    first rows look like text or identifiers.
    """

    def __init__(
        self, name: Name, notes: Notes, known: Spellings | None = None, of_categories: bool = True
    ) -> None:
        self._name, self._notes = name, notes
        self._known = known or Spellings(Vocabulary())
        self._kept = Spellings(Vocabulary())  # The spellings that are new, and stay.
        self._seen = Vocabulary()
        self._changes: dict[int, str] = {}  # By a spelling's id in `_seen`.
        self._careless = False  # Whether words vary in case, so that short values may too.
        self._of_categories = of_categories
        self._stopped = False

    def applies_to(self, column: Column) -> bool:
        """Tell whether these cells may need respelling, from a glance at them."""
        if self._stopped:
            return False
        start = column if len(column) <= _GLANCED_ROWS else column.take(slice(_GLANCED_ROWS))
        if (its_type := start.type) == "empty":
            its_type = column.type
        holds_strings = its_type in ("string", "category")
        if its_type != "empty" and not self._of_categories:
            self._stopped = not holds_strings or _is_long_text(start)
        return holds_strings and not self._stopped

    def respelt(self, column: Column, weights: Floats | None = None) -> Column:
        """Respell cells that it `applies_to`."""
        values, codes = column.numbered()
        if not self._of_categories:
            self._of_categories = True
            self._stopped = _seldom_repeats(values, codes, weights)
        if self._stopped:
            return column
        n_seen, unknown = len(self._seen), indices_of(values, self._known.vocabulary, False) < 0
        places = indices_of(values, self._seen, add=False)
        new = np.flatnonzero(unknown & (places < 0))
        if 0 < len(new) <= _MOST_VALUES - n_seen:
            spellings = keys_of(values, new)
            places[new] = number(self._seen, spellings, add=True)
            self._choose(_by_form(spellings, lambda: _rows_of(codes, weights)[new]))
        changed = np.flatnonzero(np.isin(places, list(self._changes))) if self._changes else ()
        if not len(changed):
            return column
        keys = keys_of(values)
        for i in changed:
            keys[i] = self._changes[places[i]]
        return column.recoded(keys, codes)

    def _alike(self, form: str) -> list[str]:
        return self._known.alike(form) + self._kept.alike(form)

    def _holds_only(self, new: Collection[str], forms: set[str]) -> bool:
        """Whether the new forms and the earlier ones are, together, just these."""
        earlier = [self._known.vocabulary, self._kept.vocabulary]
        if sum(map(len, earlier)) > 2 * len(forms):
            return False
        return {*new, *(fold(key) for each in earlier for key in keys_of(each))} == forms

    def _choose(self, new: Mapping[str, list[str]]) -> None:
        """Keep or change each of some new spellings, which are listed by form, the best first."""
        has_earlier = len(self._known.vocabulary) or len(self._kept.vocabulary)
        earlier = {form: alike for form in new if has_earlier and (alike := self._alike(form))}
        rivals = {
            form: earlier.get(form, []) + values
            for form, values in new.items()
            if form in earlier or len(values) > 1
        }
        varied = {form: values for form, values in rivals.items() if _differ_in_case(values)}
        codes = {form for form, spellings in varied.items() if _are_codes(spellings)}
        self._careless |= not all(map(_is_short, varied.keys() - codes))
        self._careless |= self._holds_only(new, {"y", "n"})
        changes, apart = {}, []
        kept = [values[0] for form, values in new.items() if form not in rivals]
        for form in rivals:
            case_counts = form in codes or (
                form in varied and _is_short(form) and not self._careless
            )
            others = earlier.get(form, [])
            for value in new[form]:
                same = [other for other in others if _spaced(other) == _spaced(value)]
                if same or (len(others) == 1 and not case_counts):
                    changes[value] = (same or others)[0]
                    continue
                apart += [(other, value) for other in others[:1]]
                others.append(value)
                kept.append(value)
        number(self._kept.vocabulary, kept, add=True)
        places = number(self._seen, changes, add=False).tolist()
        self._changes.update(zip(places, changes.values(), strict=True))
        for form in new:
            if form.endswith("."):
                apart += [(other, new[form][0]) for other in self._alike(form[:-1])[:1]]
        self._note(list(changes.items()), apart)

    def _note(self, changes: list[tuple[str, str]], apart: list[tuple[str, str]]) -> None:
        whose = "The labels include" if self._name is None else f"Column {quoted(self._name)} has"
        if changes:
            self._notes.add(
                f"{whose} values that differ only in letter case, spacing or Unicode form, and "
                f"were read as one: {contrasted(changes, 'as')}.",
                topic=("respelt", self._name),
            )
        if apart:
            self._notes.add(
                f"{whose} values that differ only in letter case or a full stop, and count as "
                f"different: {contrasted(apart, 'and')}. If they are the same, write them alike.",
                topic=("spelt apart", self._name),
            )


def _differ_in_case(spellings: Collection[str]) -> bool:
    return len(set(map(_spaced, spellings))) > 1


def _rows_of(codes: Ids, weights: Floats | None) -> Array:
    """The weight of each value's rows."""
    return np.bincount(codes - MISSING, weights)[1:]


def _by_form(spellings: list[str], count_rows: Callable[[], Array]) -> dict[str, list[str]]:
    """Group spellings by what `fold` makes of them. Clean rows never need to be counted."""
    forms: dict[str, list[str]] = {}
    for value in spellings:
        forms.setdefault(fold(value), []).append(value)
    if len(forms) == len(spellings):
        return forms
    rows = dict(zip(spellings, count_rows().tolist(), strict=True))
    return {form: _commonest_first(values, rows) for form, values in forms.items()}


def _commonest_first(values: list[str], rows: Mapping[str, int]) -> list[str]:
    """Order spellings by their letter case's share of the rows, and then tidy before untidy."""
    by_case: Counter[str] = Counter()
    for value in values:
        by_case[_spaced(value)] += rows[value]
    return sorted(values, key=lambda v: (-by_case[_spaced(v)], v != _spaced(v), -rows[v]))


def _is_long_text(start: Column) -> bool:
    """Recognise documents from a few of them, which spares hashing them all."""
    values, _ = start.numbered()
    return 2 * len(values) > len(start) and len(values.packed()[1]) > 60 * len(values)


def _seldom_repeats(values: Vocabulary, codes: Ids, weights: Floats | None) -> bool:
    """Recognise short texts, and identifiers."""
    present = codes >= 0
    n_rows = np.count_nonzero(present) if weights is None else weights[present].clip(1).sum()
    if 2 * len(values) <= n_rows or n_rows < 20:
        return False
    some = keys_of(values, range(min(len(values), _GLANCED_ROWS)))
    return bool(len(values) > 0.9 * n_rows or np.mean([len(text.split()) for text in some]) > 2)


def contrasted(pairs: Sequence[tuple[str, str]], word: str) -> str:
    """List the first few pairs of spellings, with escapes where they might look the same.

    >>> print(contrasted([("RED", "red"), ("a\\u00a0b", "a b")], "as"))
    'RED' as 'red'; 'a\\xa0b' as 'a b'
    """
    shown = []
    for one, other in pairs[:3]:
        if one.lower().strip(" .") == other.lower().strip(" ."):
            shown.append(f"{quoted(one)} {word} {quoted(other)}")
        else:
            shown.append(f"{one[:60]!a} {word} {other[:60]!a}")
    if len(pairs) > 3:
        shown.append(f"and {len(pairs) - 3:,} more")
    return "; ".join(shown)


@dataclasses.dataclass(frozen=True)
class BatchRespeller:
    """Gives one spelling to each label, and to each value of some columns.

    The first batch settles the spellings that it has, so it may be a preview of the others.
    """

    columns: Mapping[Name, Respeller]
    labels: Respeller | None

    def respelt(self, batch: Batch, jobs: int = 1) -> Batch:
        columns, labels = dict(batch.columns), batch.labels
        names = [
            name
            for name, column in columns.items()
            if name in self.columns and self.columns[name].applies_to(column)
        ]
        # Counting reuses these numbers, so this is its hashing, and not a second one.
        map_in_threads(Column.numbered, [columns[name] for name in names], jobs)
        for name in names:
            columns[name] = self.columns[name].respelt(columns[name], batch.weights)
        if self.labels and labels is not None and self.labels.applies_to(labels):
            labels = self.labels.respelt(labels, batch.weights)
        return dataclasses.replace(batch, columns=columns, labels=labels)


class RespeltExamples(DerivedExamples):
    """Other examples, with each batch respelt."""

    def __init__(self, original: Examples, respeller: BatchRespeller) -> None:
        super().__init__(original)
        self.rereadable = original.rereadable
        self._respeller = respeller

    def batches(self, layout: Layout, needed: Collection[Name], jobs: int = 1) -> Iterator[Batch]:
        for batch in self._original.batches(layout, needed, jobs):
            yield self._respeller.respelt(batch, jobs)
