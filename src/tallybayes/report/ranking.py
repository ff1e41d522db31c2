"""A model's columns in order of importance, and users' names and values as the page shows them."""

from collections.abc import Iterable

from tallybayes.data.frames import Name
from tallybayes.display import distinct_labels
from tallybayes.inspection.importance import column_importances, term_importances
from tallybayes.inspection.tables import why_unused
from tallybayes.kinds.base import Key
from tallybayes.model import Model

_LONGEST = 120

_ALMOST_NOTHING = 0.1  # The share of a column's importance that it has without its pairs.


def shown_apart(values: Iterable[object], limit: int = _LONGEST) -> list[str]:
    """Shorten values so that they stay distinct, quoting any whose end spaces would be lost."""
    texts = [str(value) for value in values]
    visible = [text if text and text == text.strip() else f"“{text}”" for text in texts]
    return distinct_labels(visible, limit)


class ColumnRanking:
    """`columns` are those that have a term, most important first, and `pairs` those in use.

    `names` holds every column's name as the page shows it.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        self._by_term = term_importances(model.scorer)
        self._by_column = column_importances(model, self._by_term)
        self.names = dict(zip(model.layout.names, shown_apart(model.layout.names), strict=True))
        self.columns = sorted(model.settings.scored, key=lambda name: -self._by_column[name])
        self.pairs: list[Key] = []
        self._own_terms: dict[Name, list[Key]] = {name: [] for name in self.columns}
        self._partners: dict[Name, list[Name]] = {name: [] for name in self.columns}
        for key in sorted(self._by_term, key=lambda key: -self._by_term[key]):
            if not model.scorer.weight(key):
                continue
            first, *others = key.columns
            if others:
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
        if self._by_column[name] or self._partners[name]:
            return None
        return "it never changes the chances" if self._own_terms[name] else "its weight is zero"

    def note(self, name: Name) -> str | None:
        """Say if a column that can be entered does nothing, or nothing by itself."""
        if self.why_ignored(name):
            return "The model does not use this."
        alone = sum(self._by_term[key] for key in self._own_terms[name])
        if alone > _ALMOST_NOTHING * self._by_column[name]:
            return None
        *others, last = (self.names[partner] for partner in self._partners[name])
        pairs = f"pairs with {', '.join(others)} and {last}" if others else f"pair with {last}"
        return f"Acts {'almost only' if alone else 'only'} through its {pairs}."
