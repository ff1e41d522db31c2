"""Which of a model's columns are read with one spelling for each value."""

from collections.abc import Collection, Mapping

from tallybayes.data.examples import Examples
from tallybayes.data.frames import Name
from tallybayes.data.spellings import Respeller, RespeltExamples
from tallybayes.data.vocabulary import Spellings, Vocabulary, number
from tallybayes.kinds.base import Key, Kind
from tallybayes.model.tally import Tally
from tallybayes.notes import Notes


def respelt(
    examples: Examples,
    kinds: Mapping[Name, Kind],
    tally: Tally,
    notes: Notes,
    exact: Collection[Name] = (),
) -> Examples:
    """Spell labels and categories as the tally does or, where they are new, as most rows do.

    The `exact` columns are left as they are, and so are a new tally's labels if every column is.
    """
    columns = {}
    for name, kind in kinds.items():
        if kind.reads in ("category", "undecided") and name not in exact:
            counts = tally.parts.get(Key.of(name))
            known = None if counts is None else counts.spellings
            columns[name] = Respeller(name, notes, known, kind.reads == "category")
    classes = Vocabulary()
    number(classes, [label for label in tally.classes if isinstance(label, str)], add=True)
    as_given = not tally.classes and len(exact) == len(kinds)
    labels = None if as_given else Respeller(examples.target, notes, Spellings(classes))
    return RespeltExamples(examples, columns, labels)
