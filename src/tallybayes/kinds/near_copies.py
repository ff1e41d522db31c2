"""Texts that nearly repeat one another, as a reply does the message that it quotes."""

import math
from typing import NamedTuple

import numpy as np

from tallybayes.data.bags import Bags
from tallybayes.data.batches import Batch
from tallybayes.data.columns import Array, Column, mix
from tallybayes.data.frames import Name
from tallybayes.data.vocabulary import Vocabulary
from tallybayes.kinds.text.options import Text
from tallybayes.kinds.text.tokens import tokenise, weighed

_RAREST = 4  # A text is compared with the others that have one of so many of its rarest words.
_LEAST_SHARE = 0.8  # Of the shorter text's words, weighed by their inverse document frequency.
# Two of n texts share words of summed idf 2 ln n by chance, as the lines of one shop do on a bank
# statement. Those are a topic, and not copies.
_LEAST_LOGS = 3
_ENOUGH_WORDS = 25  # Long texts are compared on a sample of the vocabulary that leaves so many.


class NearCopies(NamedTuple):
    """The rising hashes of the `texts` that have a near copy, and a hash for each one's `sets`."""

    texts: Array
    sets: Array

    def hashes(self, column: Column) -> Array:
        """Hash texts such that near copies hash alike."""
        hashes = column.hashes()
        if not len(self.texts):
            return hashes
        places = np.searchsorted(self.texts, hashes).clip(max=len(self.texts) - 1)
        return np.where(self.texts[places] == hashes, self.sets[places], hashes)


def find_near_copies(rows: Batch, name: Name) -> NearCopies:
    hashes, firsts = np.unique(rows.columns[name].hashes(), return_index=True)
    texts = Batch({name: rows.columns[name].take(firsts)}, np.asarray(rows.numbers)[firsts])
    sets = _connected(len(texts), *_close_pairs(_words(texts, name)))
    shared = np.bincount(sets)[sets] > 1
    return NearCopies(hashes[shared], hashes[sets[shared]])


def _words(texts: Batch, name: Name) -> Bags:
    """Each text's distinct words, in rising order, with their inverse document frequencies."""
    vocabulary = Vocabulary()
    words = weighed(
        tokenise(Text(digits=True), texts, name, vocabulary, True), len(vocabulary), "raw"
    )
    step = max(1, int(np.median(words.sizes())) // _ENOUGH_WORDS)
    kept = mix(np.arange(len(vocabulary), dtype=np.uint64)) % np.uint64(step) == 0
    words = words.where(kept[words.ids])
    ids = np.sort(words.owners().astype(np.int64) << 32 | words.ids).astype(np.int32)
    return Bags(words.starts, ids, np.log(len(texts) / np.bincount(ids)[ids]))


def _close_pairs(words: Bags) -> tuple[Array, Array]:
    """Give the shorter and the longer text of each pair that are near copies."""
    owners, n_texts = words.owners(), np.bincount(words.ids)[words.ids]
    entries = np.flatnonzero(n_texts > 1)
    entries = entries[
        np.argsort(owners[entries].astype(np.int64) << 32 | n_texts[entries], kind="stable")
    ]
    ranks = np.arange(len(entries)) - np.searchsorted(owners[entries], owners[entries])
    entries = entries[ranks < _RAREST]
    entries = entries[np.argsort(words.ids[entries], kind="stable")]
    alike = words.ids[entries[1:]] == words.ids[entries[:-1]]
    pairs = np.unique(
        owners[entries[:-1][alike]].astype(np.int64) * words.n + owners[entries[1:][alike]]
    )
    first, second = np.divmod(pairs, words.n)

    sizes = words.sums()
    shorter = np.where(sizes[first] <= sizes[second], first, second)
    longer, own = first + second - shorter, words.take(shorter)
    found = words.find(np.repeat(longer, own.sizes()).astype(np.int32), own.ids) >= 0
    shared = own._replace(amounts=own.values * found).sums()
    close = shared >= np.maximum(_LEAST_SHARE * sizes[shorter], _LEAST_LOGS * math.log(words.n))
    return shorter[close], longer[close]


def _connected(n: int, first: Array, second: Array) -> Array:
    """For each of n items, the least item that some pairs link it to."""
    roots = np.arange(n)
    while (roots[first] != roots[second]).any():
        least = np.minimum(roots[first], roots[second])
        np.minimum.at(roots, np.concatenate([roots[first], roots[second]]), np.tile(least, 2))
        while (roots != roots[roots]).any():
            roots = roots[roots]
    return roots
