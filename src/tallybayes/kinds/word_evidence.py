"""Which words tell the classes apart. A ratio would favour those that were seen only once."""

import numpy as np

from tallybayes.data.columns import Array, Floats
from tallybayes.terms import Tokens

_LEADING, _LEADING_SYMBOLS = 50, 2


def texts_or_counts(shape: Tokens) -> Floats:
    """How many texts had each token or, where that is not counted, how often it occurred."""
    return shape.counts.sums() if shape.texts is None else shape.texts


def words_by_evidence(shape: Tokens, ids: Array) -> list[Array]:
    """For each class, those of some words that are commoner in it, the best attested first.

    The measure is the log-likelihood ratio of a word's rows in the class and outside it.
    """
    counts, shares = shape.counts.take(ids), shape.totals / (shape.totals.sum() or 1)
    words = counts.owners()
    rows = texts_or_counts(shape)[ids][words]
    inside, expected = counts.values / counts.sums()[words], shares[counts.ids]
    favoured = inside > expected * (1 + 1e-9)
    words, classes, rows = words[favoured], counts.ids[favoured], rows[favoured]
    inside, expected = inside[favoured], expected[favoured]
    outside = np.maximum(1 - inside, 1e-300)
    ratios = inside * np.log(inside / expected) + outside * np.log(outside / (1 - expected))
    order = np.lexsort((-rows * ratios, classes))
    starts = np.searchsorted(classes[order], np.arange(1, len(shares)))
    return [_words_first(shape, ranked) for ranked in np.split(ids[words[order]], starts)]


def _words_first(shape: Tokens, ranked: Array) -> Array:
    """Symbols and lengths of number are so common that they would fill a short list."""
    is_symbol = [not word[:1].isalnum() for word in shape.words_of(ranked[:_LEADING])]
    later = np.flatnonzero(is_symbol)[_LEADING_SYMBOLS:]
    leading = np.delete(ranked[:_LEADING], later)
    return np.concatenate([leading, ranked[later], ranked[_LEADING:]])


def evidence_ranks(shape: Tokens, ids: Array) -> Floats:
    """Each word's best place in any class's list, from 0; infinite if it favours no class."""
    ranks = np.full(shape.counts.n, np.inf)
    for ranked in words_by_evidence(shape, ids):
        ranks[ranked] = np.minimum(ranks[ranked], np.arange(len(ranked)))
    return np.asarray(ranks[ids])
