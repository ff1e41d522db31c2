"""A model's columns in order of importance, and users' names and values as the page shows them."""

import re
from collections import Counter
from collections.abc import Iterable

from tallybayes.data.frames import Name
from tallybayes.display import distinct_labels
from tallybayes.inspection.importance import column_importances, term_importances
from tallybayes.inspection.tables import why_unused
from tallybayes.kinds.base import Key
from tallybayes.model import Model
from tallybayes.terms import Combinations

_LONGEST = 120
WHOLE = 10_000  # A limit that no name reaches.

_ALMOST_NOTHING = 0.1  # The share of a column's importance that it has without its pairs.


def shown_apart(values: Iterable[object], limit: int = _LONGEST) -> list[str]:
    """Shorten values so that they stay distinct, and show any spaces that alone tell them apart.

    >>> shown_apart(["a b", "a  b", "a ", "c  d"])
    ['a b', 'a␣␣b', '“a ”', 'c  d']
    """
    texts = [str(value) for value in values]
    texts = [text if text and text == text.strip() else f"“{text}”" for text in texts]
    # A browser draws any run of spaces as one.
    looks = [" ".join(text.split()) for text in texts]
    alike = Counter(looks)
    for i, look in enumerate(looks):
        if alike[look] > 1:
            texts[i] = re.sub(r" {2,}|[^\S\0- ]", lambda run: "␣" * len(run[0]), texts[i])
    return distinct_labels(texts, limit)


class ColumnRanking:
    """`columns` are those that have a term, most important first, and `pairs` those in use.

    `names` holds every column's name as the page shows it, and `whole_names` uncut.
    `recurring` has the key of the term for recurring rows, if that is in use.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        self._by_term = term_importances(model.scorer)
        self._by_column = column_importances(model, self._by_term)
        self.names = dict(zip(model.layout.names, shown_apart(model.layout.names), strict=True))
        self.whole_names = dict(zip(self.names, shown_apart(self.names, WHOLE), strict=True))
        self.recurring: list[Key] = []
        self.columns = sorted(model.settings.scored, key=lambda name: -self._by_column[name])
        self.pairs: list[Key] = []
        self._own_terms: dict[Name, list[Key]] = {name: [] for name in self.columns}
        self._partners: dict[Name, list[Name]] = {name: [] for name in self.columns}
        for key in sorted(self._by_term, key=lambda key: -self._by_term[key]):
            if not model.scorer.weight(key):
                continue
            first, *others = key.columns
            if isinstance(model.scorer.describe(key), Combinations):
                self.recurring.append(key)
            elif others:
                self.pairs.append(key)
                self._partners[first].append(others[0])
                self._partners[others[0]].append(first)
            else:
                self._own_terms[first].append(key)

    @property
    def terms(self) -> list[Key]:
        """The keys of the terms in use: each column's own and its views, and then the pairs."""
        return [*(key for keys in self._own_terms.values() for key in keys), *self.pairs]

    def share(self, name: Name) -> float:
        return self._by_column[name] / (sum(self._by_column.values()) or 1)

    def why_ignored(self, name: Name) -> str | None:
        if name not in self._own_terms:
            return why_unused(self._model, name)
        if self._by_column[name] or self._partners[name] or self._recurs(name):
            return None
        if self._own_terms[name]:
            return "it never changes the chances"
        if self._model.tuning:
            return "the predictions were no better with it"
        return "it was set to have no say"

    def _recurs(self, name: Name) -> bool:
        return any(name in key.columns for key in self.recurring)

    def note(self, name: Name) -> str | None:
        """Say if a column that can be entered does nothing, or nothing by itself."""
        if self.why_ignored(name):
            return "The model does not use this."
        alone = sum(self._by_term[key] for key in self._own_terms[name])
        if alone > _ALMOST_NOTHING * self._by_column[name]:
            return None
        if not self._partners[name]:
            return "Helps to recognise a row that the model has seen before."
        *others, last = (self.names[partner] for partner in self._partners[name])
        pairs = f"pairs with {', '.join(others)} and {last}" if others else f"pair with {last}"
        return f"Acts {'almost only' if alone else 'only'} through its {pairs}."
