"""Guessing the classes of unlabelled texts, by expectation maximisation (EM).

Textbook EM lets a few classes swallow the rest: it took banking77 from 42% right to 15%. Here
unlabelled rows weigh little, and each round's posteriors are rescaled to the classes' shares.
"""

import math
from collections.abc import Sequence

import numpy as np

from tallybayes.data.bags import Bags
from tallybayes.data.batches import Batch
from tallybayes.data.columns import Array, Floats, Ids
from tallybayes.data.frames import Name
from tallybayes.data.matrix import CountsColumn
from tallybayes.data.vocabulary import Vocabulary
from tallybayes.kernel import loops
from tallybayes.kinds.text.family_search import useful_characters
from tallybayes.kinds.text.options import Text
from tallybayes.kinds.text.tokens import tokenise, weighed

GUESS_WEIGHT = 0.125  # Of an unlabelled row. A power of two keeps the counts exact.
NO_GUESS = -1
_ALPHA = 0.1
_SHARPNESS = 2.0  # Multiplies the scores of one family. Counts of unit length are too cautious.
_ROUNDS = _BALANCING_PASSES = 10
_MOST_CELLS = 2**22  # Tokens × classes.
_LEAST_POSTERIOR = 1e-100  # Keeps every class within reach of rescaling.


class Guesser:
    """Some text columns of labelled and unlabelled rows, split once for any number of guesses."""

    def __init__(
        self, names: Sequence[Name], labelled: Batch, unlabelled: Batch, shares: Floats
    ) -> None:
        self._columns = [_Column(name, labelled, unlabelled, len(shares)) for name in names]
        self._shares = shares / shares.sum()
        self._has_text = sum(column.unlabelled.sizes() for column in self._columns) > np.zeros(1)

    def guess(self, classes: Ids, weights: Floats) -> Array:
        """Each unlabelled row's class, given the labelled rows'; or NO_GUESS if it has no text."""
        n_classes = len(self._shares)
        known = [column.labelled_counts(classes, weights) for column in self._columns]
        posteriors = np.zeros((len(self._has_text), n_classes))
        for _ in range(_ROUNDS):
            scores = np.zeros_like(posteriors)
            for column, counts in zip(self._columns, known, strict=True):
                column.add_to(scores, counts + GUESS_WEIGHT * column.expected_counts(posteriors))
            loops.softmax(scores)
            posteriors[self._has_text] = _balanced(scores[self._has_text], self._shares)
        return np.where(self._has_text, posteriors.argmax(axis=1), NO_GUESS)


def _balanced(posteriors: Floats, shares: Floats) -> Floats:
    """Sinkhorn's rescaling: each row still sums to 1, and each class nearly to its share."""
    posteriors = np.maximum(posteriors, _LEAST_POSTERIOR)
    for _ in range(_BALANCING_PASSES if len(posteriors) else 0):
        posteriors *= shares / posteriors.mean(axis=0)
        posteriors /= posteriors.sum(axis=1, keepdims=True)
    return posteriors


class _Column:
    """One column's log counts of words and, if its texts are short, of character 4-grams."""

    def __init__(self, name: Name, labelled: Batch, unlabelled: Batch, n_classes: int) -> None:
        column, kind, vocabulary = unlabelled.columns[name], Text(), Vocabulary()
        if not isinstance(column, CountsColumn):
            short = 4 in useful_characters(name, unlabelled)
            kind = Text(symbols=True, digits=True, characters=(4,) if short else ())
        tokens = [tokenise(kind, rows, name, vocabulary, True) for rows in (labelled, unlabelled)]
        n_tokens = column.matrix.shape[1] if isinstance(column, CountsColumn) else len(vocabulary)
        bags = [weighed(each, n_tokens, "log").joined(kind.n_families) for each in tokens]

        # A token in one text alone could only confirm that text's guess.
        texts = sum(np.bincount(each.ids, minlength=n_tokens) for each in bags) + np.zeros(n_tokens)
        kept = np.argsort(-texts, kind="stable")[: min((texts > 1).sum(), _MOST_CELLS // n_classes)]
        ids = np.full(n_tokens, -1, np.int32)
        ids[kept] = np.arange(len(kept))
        self._labelled, self.unlabelled = (
            each._replace(ids=ids[each.ids]).where(ids[each.ids] >= 0) for each in bags
        )
        self._shape = len(kept), n_classes
        self._sharpness = _SHARPNESS / math.sqrt(kind.n_families)
        rows = np.arange(len(unlabelled), dtype=np.int32)
        self._by_token = Bags.wrap(
            loops.count_words(self.unlabelled, rows, None, len(kept), len(rows))
        )

    def labelled_counts(self, classes: Ids, weights: Floats) -> Floats:
        table = Bags.wrap(loops.count_words(self._labelled, classes, weights, *self._shape))
        return table.dense(self._shape[1])

    def expected_counts(self, posteriors: Floats) -> Floats:
        counts = np.zeros(self._shape)
        _add_product(counts, self._by_token, posteriors)
        return counts

    def add_to(self, scores: Floats, counts: Floats) -> None:
        counts += _ALPHA
        logs = np.log(counts / counts.sum(axis=0))
        _add_product(scores, self.unlabelled, self._sharpness * logs)


def _add_product(out: Floats, sparse: Bags, dense: Floats) -> None:
    every = np.arange(len(dense), dtype=np.int32)
    loops.add_words(out, sparse, Bags.empty(len(dense)), every, dense)
