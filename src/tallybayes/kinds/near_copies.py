"""Texts that nearly repeat one another, as a reply does the message that it quotes."""

import math
from typing import NamedTuple

import numpy as np

from tallybayes.data.bags import Bags
from tallybayes.data.batches import Batch, batch_rows
from tallybayes.data.codes import mix
from tallybayes.data.columns import Array, Column, Floats
from tallybayes.data.frames import Name
from tallybayes.data.vocabulary import Vocabulary, indices_of
from tallybayes.kinds.count_arrays import ROUNDING
from tallybayes.kinds.text.options import Text
from tallybayes.kinds.text.tokens import tokenise, weighed
from tallybayes.threads import map_in_threads

# A text is compared with so many of the next longer ones that have each of its rarest words.
_RAREST, _COMPARED = 4, 5
_MOST_TEXTS = 50  # A word in more texts than this is not rare.
_LEAST_SHARE = 0.8  # Of the shorter text's words, weighed by their inverse document frequency.
# A shorter text than this must be quoted whole. Short ones that differ in a word are the lines of
# one template, such as a payee's on a bank statement, and later rows will be more of the same.
_FEW_WORDS = 15
# Among n texts, some two share words of summed idf 2 ln n by chance.
_LEAST_LOGS = 3
_ENOUGH_WORDS = 16  # Long texts are compared on a sample of the vocabulary that leaves so many.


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


def find_near_copies(rows: Batch, name: Name, jobs: int) -> NearCopies:
    hashes, firsts = np.unique(rows.columns[name].hashes(), return_index=True)
    texts = Batch({name: rows.columns[name].take(firsts)}, np.asarray(rows.numbers)[firsts])
    sets = _connected(len(texts), *_close_pairs(*_words(texts, name, jobs)))
    shared = np.bincount(sets)[sets] > 1
    return NearCopies(hashes[shared], hashes[sets[shared]])


def _words(texts: Batch, name: Name, jobs: int) -> tuple[Bags, int]:
    """Each text's distinct words, in rising order, with their inverse document frequencies.

    They are from one in so many words of the vocabulary, which is given too.
    """

    def read(share: Batch) -> tuple[Vocabulary, Bags]:
        own = Vocabulary()
        return own, tokenise(Text(digits=True), share, name, own, add=True)

    shares = map_in_threads(read, list(texts.split(batch_rows(len(texts), jobs, len(texts)))), jobs)
    sizes = np.concatenate([tokens.sizes() for _, tokens in shares])
    step = max(1, int(np.median(sizes)) // (2 * _ENOUGH_WORDS))  # Half are repeats.
    vocabulary = shares[0][0]
    places = [indices_of(own, vocabulary, add=True) for own, _ in shares]
    kept = mix(np.arange(len(vocabulary), dtype=np.uint64)) % np.uint64(step) == 0

    def sampled(i: int) -> tuple[Array, Array]:
        tokens = shares[i][1]
        words = weighed(tokens.where(kept[places[i]][tokens.ids]), len(places[i]), "raw")
        entries = words.owners().astype(np.int64) << 32 | places[i][words.ids]
        return words.sizes(), np.sort(entries).astype(np.int32)

    found = map_in_threads(sampled, range(len(shares)), jobs)
    sizes, ids = map(np.concatenate, zip(*found, strict=True))
    starts = np.append(0, np.cumsum(sizes))
    return Bags(starts, ids, np.log(len(texts) / np.bincount(ids)[ids])), step


def _close_pairs(words: Bags, step: int) -> tuple[Array, Array]:
    """Give the shorter and the longer text of each pair that are near copies."""
    sizes = words.sums()
    shorter, longer = _candidates(words, sizes)
    own = words.take(shorter)
    found = words.find(np.repeat(longer, own.sizes()).astype(np.int32), own.ids) >= 0
    shared = own._replace(amounts=own.values * found).sums()
    share = np.where(own.sizes() * step < _FEW_WORDS, 1 - ROUNDING, _LEAST_SHARE)
    close = shared >= np.maximum(share * sizes[shorter], _LEAST_LOGS * math.log(words.n))
    return shorter[close], longer[close]


def _candidates(words: Bags, sizes: Floats) -> tuple[Array, Array]:
    n_texts = np.bincount(words.ids)
    words = words.where(((n_texts > 1) & (n_texts <= _MOST_TEXTS))[words.ids])
    owners, ids = words.owners().astype(np.int64), words.ids.astype(np.int64)
    by_size = np.argsort(sizes, kind="stable")
    # Each word's texts, the shortest first, as sorted numbers.
    entries = ids * words.n + np.argsort(by_size)[owners]
    postings = np.append(np.sort(entries), np.full(_COMPARED, -1))
    rarest_first = np.argsort((owners * (words.n + 1) + n_texts[ids]) * len(n_texts) + ids)
    rarest = rarest_first[np.arange(len(ids)) - words.starts[owners] < _RAREST]
    places = np.searchsorted(postings[: len(ids)], entries[rarest])
    word, rank = np.divmod(postings[places[:, None] + np.arange(1, _COMPARED + 1)], words.n)
    pairs = (owners[rarest, None] * words.n + by_size[rank])[word == ids[rarest, None]]
    pairs.sort()
    return np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], words.n)


def _connected(n: int, first: Array, second: Array) -> Array:
    """For each of n items, the least item that some pairs link it to."""
    roots = np.arange(n)
    while (roots[first] != roots[second]).any():
        least = np.minimum(roots[first], roots[second])
        np.minimum.at(roots, np.concatenate([roots[first], roots[second]]), np.tile(least, 2))
        while (roots != roots[roots]).any():
            roots = roots[roots]
    return roots
