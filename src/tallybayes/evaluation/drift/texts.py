"""Comparing a text column's new words with its training counts."""

import math

import numpy as np

from tallybayes.data.bags import Bags
from tallybayes.data.batches import Batch
from tallybayes.data.columns import Array, Floats
from tallybayes.evaluation.drift import stability
from tallybayes.evaluation.drift.categories import is_frequent, with_rare_and_unseen
from tallybayes.evaluation.drift.comparisons import MOST_MOVES, Change, Comparison, largest_moves
from tallybayes.evaluation.drift.results import MISSING_VALUES, Move
from tallybayes.evaluation.drift.stability import Shift
from tallybayes.kernel import UNSEEN
from tallybayes.terms import Tokens

# Most words of any text are the same few, or rare. News on one topic of four scores 0.19.
_LARGE_FOR_TEXT = 0.1
_MOST_TOKENS = 500
_EXPECTED_TOKENS = 5  # A token is compared by itself if the new texts should have so many.
_KEPT_TEXTS = 2000  # Enough to tell how tokens cluster within texts.
_MOST_BURSTS = 3
_BURST_SHARE = 0.99  # Of a token's count, in one class.
_LONG_TEXT = 30  # Tokens assumed in a text, when there is none to measure.
_LENGTH_ERRORS = 5  # Standard errors by which training's texts may be longer than the new ones.


class TokenComparison(Comparison):
    """Groups words as categories are grouped, and counts the texts that have none."""

    def __init__(self, shape: Tokens, training_rows: float) -> None:
        self._shape = shape
        self._training_rows = training_rows
        self._training = np.zeros(shape.counts.n)  # Only words are compared, not other tokens.
        words = shape.word_ids()
        self._training[words] = shape.counts.sums()[words]
        self._new = np.zeros(len(self._training) + 1)  # The last is for unseen tokens.
        self._rows = self._texts = self._tokens = 0
        self._kept: list[Bags] = []

    def add(self, batch: Batch) -> None:
        bags = self._shape.all_bags_of(batch)
        bags = bags._replace(ids=np.where(bags.ids == UNSEEN, len(self._training), bags.ids))
        self._new += np.bincount(bags.ids, bags.values, len(self._new))
        texts = np.flatnonzero(bags.sums())
        if self._texts < _KEPT_TEXTS:
            self._kept.append(bags.take(texts[: _KEPT_TEXTS - self._texts]))
        self._rows += len(batch)
        self._texts += len(texts)
        self._tokens += len(bags.ids)

    def change(self) -> Change:
        missing = 1 - self._texts / self._rows
        of_missing, moves = self._missing_texts()
        if not self._texts or not self._training.any():
            return Change(of_missing, moves, missing)

        expected = self._training / self._training.sum() * self._tokens
        frequent = np.flatnonzero(is_frequent(self._training) & (expected >= _EXPECTED_TOKENS))
        frequent = frequent[np.argsort(-self._training[frequent], kind="stable")[:_MOST_TOKENS]]
        frequent = np.setdiff1d(frequent, self._bursts(frequent))
        in_one_class = self._shape.counts.sizes() == 1
        training, new = with_rare_and_unseen(self._training, self._new, frequent, in_one_class)
        of_tokens = stability.shift_of_tokens(training, new, self._grouped(frequent), self._tokens)
        names = [*self._shape.words_of(frequent), "(rare words)", "(unseen words)"]
        token_moves = largest_moves(names, training, new)
        moves = moves + token_moves if of_missing.psi > of_tokens.psi else token_moves
        unseen = float(self._new[-1] / self._new.sum())
        return Change(
            of_tokens + of_missing,
            moves[:MOST_MOVES],
            missing,
            unseen=unseen,
            large=_LARGE_FOR_TEXT,
        )

    def _bursts(self, frequent: Array) -> Array:
        """The few tokens of a single class that have fallen most, which are pooled as rare ones.

        A tally cannot tell them from the work of one huge text. In 20 Newsgroups, some encoded
        files make "ax" 1.7% of the training words.
        """
        counts = self._shape.counts.take(frequent).dense(len(self._shape.totals))
        concentrated = counts.max(axis=1) >= _BURST_SHARE * counts.sum(axis=1)
        before = self._training[frequent] / self._training.sum()
        falls = np.where(concentrated, before - self._new[frequent] / self._new.sum(), 0)
        largest = np.argsort(-falls, kind="stable")[:_MOST_BURSTS]
        return frequent[largest[falls[largest] > 0]]

    def _grouped(self, frequent: Array) -> Floats:
        """The kept texts' amounts of each frequent token, of rare ones and of unseen ones."""
        groups = np.full(len(self._new), len(frequent))
        groups[frequent] = np.arange(len(frequent))
        groups[-1] = len(frequent) + 1
        tables = []
        for bags in self._kept:
            tables.append(np.zeros((bags.n, len(frequent) + 2)))
            np.add.at(tables[-1], (bags.owners(), groups[bags.ids]), bags.values)
        return np.vstack(tables)

    def _missing_texts(self) -> tuple[Shift, list[Move]]:
        """Test for more empty texts than training can have had.

        A tally counts tokens and not texts. But its tokens would fill a certain number of texts,
        even if those were some standard errors longer than the new ones.
        """
        length = _LONG_TEXT
        if self._texts:
            length = self._new.sum() / self._texts * (1 + _LENGTH_ERRORS / math.sqrt(self._texts))
        filled = min(1.0, self._training.sum() / length / self._training_rows)
        if self._texts >= filled * self._rows:
            return Shift(), []
        training = np.array([filled, 1 - filled]) * self._training_rows
        new = np.array([self._texts, self._rows - self._texts], float)
        move = Move(MISSING_VALUES, float(1 - filled), 1 - self._texts / self._rows)
        return stability.shift_of_counts(training, new), [move]
