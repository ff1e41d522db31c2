"""The names of the columns that scoring writes, for `predict`, SQL and Spark alike."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from tallybayes.data.cells import key_of
from tallybayes.data.labels import Label
from tallybayes.display import quoted
from tallybayes.notes import Notes

_MOST_SHOWN = 5  # Changes of name that a note lists.


def lower_case(name: str) -> str:
    """Lower each letter by itself, as databases do, so that İ becomes i."""
    return "".join(letter.lower()[0] for letter in name)


def lower_ascii(name: str) -> str:
    return "".join(letter.lower() if letter.isascii() else letter for letter in name)


@dataclass(frozen=True)
class NameRules:
    """What a database demands of the names of a table's columns.

    Attributes
    ----------
    fold
        Names are one if this makes them equal. `str` keeps all apart.
    longest, in_bytes
        The greatest length, and whether that counts bytes of UTF-8 rather than characters.
    allows
        Whether a name may hold a character. None allows all.
    ends_in_space
        Whether a name may end in white space.
    """

    fold: Callable[[str], str] = lower_case
    longest: int | None = None
    in_bytes: bool = False
    allows: Callable[[str], bool] | None = None
    ends_in_space: bool = True

    def legal(self, name: str, suffix: str = "") -> str:
        """The nearest legal name that ends in `suffix`.

        >>> NameRules(longest=8, allows=str.isalnum).legal("rec.autos", "_2")
        'rec_au_2'
        """
        if self.allows is not None:
            name = "".join(character if self.allows(character) else "_" for character in name)
        if self.longest is not None:
            room = self.longest - len(suffix)
            name = name[:room]
            while self.in_bytes and len(name.encode(errors="surrogatepass")) > room:
                name = name[:-1]
        if not self.ends_in_space:
            name = name.rstrip(" \t\n\r\f\v")
        return name + suffix


def output_names(
    kept: Iterable[str], classes: Sequence[Label], extra: Sequence[str] = ()
) -> list[str]:
    """Name the input columns that are kept, the prediction, each probability, and the `extra`.

    A kept column that has the name of a result gets the prefix ``input_``. A file takes any name,
    and tells ``Prediction`` from ``prediction``.

    >>> output_names(["Prediction", "reason_1"], [False, True], ["reason_1"])
    ['Prediction', 'input_reason_1', 'prediction', 'p_false', 'p_true', 'reason_1']
    """
    results = ["prediction", *(f"p_{key_of(label)}" for label in classes), *extra]
    return [*_prefixed(list(kept), results, str), *results]


def database_names(
    kept: Iterable[str], classes: Sequence[Label], rules: NameRules, notes: Notes
) -> list[str]:
    """The same, under a database's rules for names.

    >>> database_names(["Prediction"], ["a"], NameRules(), Notes())
    ['input_Prediction', 'prediction', 'p_a']
    """
    results = _legal_and_distinct(output_names([], classes), rules, notes)
    return [*map(rules.legal, _prefixed(list(kept), results, lower_case)), *results]


def _prefixed(kept: list[str], results: list[str], fold: Callable[[str], str]) -> list[str]:
    """Add ``input_`` to each kept name that clashes with a result, until it is distinct."""
    reserved = set(map(fold, results))
    taken = reserved.union(map(fold, kept))
    names = []
    for name in kept:
        if fold(name) in reserved:
            while fold(name) in taken:
                name = f"input_{name}"
            taken.add(fold(name))
        names.append(name)
    return names


def _legal_and_distinct(names: list[str], rules: NameRules, notes: Notes) -> list[str]:
    """Make the names legal and distinct, changing as few as will do, and say which changed."""
    owners: dict[str, int] = {}  # A name that is legal already has the first claim.
    for i, name in enumerate(names):
        if rules.legal(name) == name:
            owners.setdefault(rules.fold(name), i)
    legal_names, changes = [], []
    for i, name in enumerate(names):
        suffixes = itertools.chain([""], (f"_{n}" for n in itertools.count(2)))
        for suffix in suffixes:
            legal = rules.legal(name, suffix)
            if owners.setdefault(rules.fold(legal), i) == i:
                break
        legal_names.append(legal)
        if legal != name:
            changes.append(f"{quoted(name)} is {quoted(legal)}")
    if changes:
        if len(changes) > _MOST_SHOWN:
            changes[_MOST_SHOWN:] = [f"and {len(changes) - _MOST_SHOWN} more"]
        notes.add(f"To keep the columns' names legal and distinct, {'; '.join(changes)}.")
    return legal_names
