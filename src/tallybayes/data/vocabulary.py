"""Whole-vocabulary operations, shared by the kinds that number their values or words."""

import copyreg
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from tallybayes.data.cells import decoded
from tallybayes.data.codes import indices_of as indices_of
from tallybayes.data.columns import Array, Column, Ids, ObjectColumn
from tallybayes.data.names import fold
from tallybayes.kernel import UNSEEN, loops

Vocabulary = loops.Vocabulary
_TRUTHS = (("true", "True", "TRUE", "1"), ("false", "False", "FALSE", "0"))


def keys_of(vocabulary: Vocabulary, ids: Iterable[int] | None = None) -> list[str]:
    """Give the keys with these ids, or all of them."""
    return [decoded(vocabulary.key(i)) for i in (range(len(vocabulary)) if ids is None else ids)]


def subset(vocabulary: Vocabulary, kept: Array) -> Vocabulary:
    """Make a new vocabulary of the keys where `kept` is true."""
    offsets, data = vocabulary.packed()
    bits = np.packbits(kept, bitorder="little")
    result = Vocabulary()
    strings = (np.frombuffer(offsets, np.int64), data, bits, 0)
    result.ids(strings, np.empty(len(kept), np.int32), True)
    return result


def renamed(vocabulary: Vocabulary, names: Mapping[str, str]) -> Vocabulary:
    """Give the vocabulary with some keys under other names, and with the same ids."""
    if not names:
        return vocabulary
    result = Vocabulary()
    number(result, (names.get(key, key) for key in keys_of(vocabulary)), add=True)
    return result


def synonyms(vocabulary: Vocabulary) -> dict[str, int]:
    """In a column of truth values, find the id for each way of spelling them."""
    if len(vocabulary) > 2:
        return {}
    known = keys_of(vocabulary)
    found = {word: i for i, key in enumerate(known) for g in _TRUTHS if key in g for word in g}
    return found if len(found) == 4 * len(known) else {}


class Spellings:
    """A vocabulary's keys, by what is left of them without letter case, spacing and Unicode form.

    The index is built only when it is asked, and then follows the vocabulary as that grows.
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self._first: dict[str, int] = {}
        self._later: dict[str, dict[int, None]] = {}
        self._n_indexed = 0

    def alike(self, form: str) -> list[str]:
        """Give the keys that `fold` makes into this form."""
        n_keys = len(self.vocabulary)
        if self._n_indexed < n_keys:
            # Threads that predict may each do this, which leaves the same index.
            ids = range(self._n_indexed, n_keys)
            for i, its_form in zip(ids, map(fold, keys_of(self.vocabulary, ids)), strict=True):
                if self._first.setdefault(its_form, i) != i:
                    self._later.setdefault(its_form, {})[i] = None
            self._n_indexed = n_keys
        if form not in self._first:
            return []
        return keys_of(self.vocabulary, [self._first[form], *self._later.get(form, ())])

    def match(self, value: str) -> str | None:
        """Give the one key that an unseen value is another spelling of, if there is just one."""
        keys = self.alike(fold(value))
        if len(keys) > 1:
            keys = [key for key in keys if key == value.strip()]
        return keys[0] if keys else None


def look_up(
    vocabulary: Vocabulary, column: Column, spellings: Spellings | None = None
) -> tuple[Ids, list[str]]:
    """Number a column's categories without adding any, and name the first few unseen ones.

    A value matches in another spelling too. Pass the vocabulary's `spellings` to reuse its index.
    """
    ids = column.ids(vocabulary, add=False)
    if not len(ids) or ids.min() != UNSEEN:
        return ids, []
    rows = np.flatnonzero(ids == UNSEEN)
    strange, places = column.take(rows).numbered()
    keys, truths = keys_of(strange), synonyms(vocabulary)
    matches = list(map((spellings or Spellings(vocabulary)).match, keys))
    if not truths and matches.count(None) == len(keys):
        return ids, keys[:4]
    found = number(vocabulary, matches, add=False).tolist()
    found = [i if i >= 0 else truths.get(key, UNSEEN) for key, i in zip(keys, found, strict=True)]
    ids[rows] = np.array(found)[places]
    return ids, [key for key, i in zip(keys, found, strict=True) if i == UNSEEN][:4]


def number(vocabulary: Vocabulary, keys: Iterable[str | None], add: bool) -> Ids:
    return ObjectColumn(list(keys)).ids(vocabulary, add)


def vocabulary_state(vocabulary: Vocabulary) -> dict[str, Any]:
    offsets, data = vocabulary.packed()
    return {
        "lengths": np.diff(np.frombuffer(offsets, np.int64)),
        "bytes": np.frombuffer(data, "u1"),
    }


def restore_vocabulary(state: dict[str, Any]) -> Vocabulary:
    offsets = np.concatenate([[0], np.cumsum(state["lengths"])]).astype(np.int64)
    vocabulary = Vocabulary()
    vocabulary.ids((offsets, state["bytes"], None, 0), np.empty(len(offsets) - 1, np.int32), True)
    if len(vocabulary) != len(offsets) - 1:
        raise ValueError("a value is listed twice")
    return vocabulary


copyreg.pickle(Vocabulary, lambda vocabulary: (restore_vocabulary, (vocabulary_state(vocabulary),)))
