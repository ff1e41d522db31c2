"""Bringing rows, or another model's counts, to the spellings that a model knows."""

import copy
from collections.abc import Collection, Mapping, Sequence

from tallybayes.data.columns import ObjectColumn
from tallybayes.data.frames import Name
from tallybayes.data.names import fold
from tallybayes.data.spellings import BatchRespeller, Respeller
from tallybayes.data.vocabulary import Spellings, Vocabulary, keys_of, number
from tallybayes.kinds.base import Key, Kind
from tallybayes.model.tally import Tally
from tallybayes.notes import Notes


def respeller_for(
    kinds: Mapping[Name, Kind],
    target: str | None,
    tally: Tally,
    notes: Notes,
    exact: Collection[Name] = (),
) -> BatchRespeller:
    """Spell labels and categories as the tally does or, where they are new, as most rows do.

    The `exact` columns are left as they are, and so are a new tally's labels if every column is.
    """
    columns = {}
    for name, kind in kinds.items():
        if kind.reads in ("category", "undecided") and name not in exact:
            counts = tally.parts.get(Key.of(name))
            known = None if counts is None else counts.spellings
            columns[name] = Respeller(name, notes, known, kind.reads == "category")
    as_given = not tally.classes and len(exact) == len(kinds)
    labels = None if as_given else Respeller(target, notes, _classes(tally))
    return BatchRespeller(columns, labels)


def spelt_alike(other: Tally, tally: Tally, notes: Notes, exact: Collection[Name]) -> Tally:
    """View another tally under this one's spellings, but in the `exact` columns."""
    names = {
        key.column: _changes(key.column, keys_of(theirs), known, notes)
        for key, part in tally.parts.items()
        if key.is_own and key.column not in exact and key in other.parts
        if (known := part.spellings) and (theirs := other.parts[key].categories)
    }
    result = copy.copy(other)
    result.parts = {key: part.renamed(names) for key, part in other.parts.items()}
    if tally.classes and all(isinstance(label, str) for label in other.classes):
        labels = _changes(None, other.classes, _classes(tally), notes)
        result.classes = [labels.get(label, label) for label in other.classes]
    return result


def _changes(name: Name, keys: Sequence[str], known: Spellings, notes: Notes) -> dict[str, str]:
    """Map keys to their new spellings, unless some of them were counted apart as spellings."""
    if len(set(map(fold, keys))) < len(keys):
        return {}
    spelt = Respeller(name, notes, known).respelt(ObjectColumn(list(keys))).cells()
    return {old: new for old, new in zip(keys, spelt, strict=True) if old != new}


def _classes(tally: Tally) -> Spellings:
    classes = Vocabulary()
    number(classes, [label for label in tally.classes if isinstance(label, str)], add=True)
    return Spellings(classes)
