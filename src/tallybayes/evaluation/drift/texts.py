"""Comparing a text column's new words with its training counts."""

import math

import numpy as np

from tallybayes.data.bags import Bags
from tallybayes.data.batches import Batch
from tallybayes.data.columns import Array, Floats
from tallybayes.evaluation.drift import changes, stability
from tallybayes.evaluation.drift.changes import Change, DesignEffects, Rates
from tallybayes.evaluation.drift.results import MISSING_VALUES, Move
from tallybayes.evaluation.drift.stability import Shift
from tallybayes.kernel import UNSEEN, loops
from tallybayes.terms import Tokens

# Most words of any text are the same few, or rare. News on one topic of four scores 0.19.
_LARGE_PSI = 0.1
_MOST_WORDS = 500
_EXPECTED_WORDS = 5  # A word is compared by itself if the new texts should have so many.
_KEPT_TEXTS = 2000  # Enough to tell how words cluster within texts.
_LEAST_SHOWN = 0.05  # Of a change in the class shares. Less would only magnify noise.
_LONG_TEXT = 30  # Words assumed in a text, when there is none to measure.
_LENGTH_ERRORS = 5  # Standard errors by which training's texts may be longer than the new ones.


class TextComparison:
    """Groups words as categories are grouped, and counts the texts that have none.

    Where the model knows how many texts had each word, a text counts its words once. Otherwise
    a few huge texts can swamp the rest: in 20 Newsgroups, "ax" is 1.7% of the training words.
    """

    def __init__(self, shape: Tokens, class_counts: Floats) -> None:
        self._shape, self._class_counts = shape, class_counts
        words = shape.word_ids()
        # Only words are compared, not other tokens. The last count is for unseen words.
        self._training, self._new = np.zeros((2, shape.counts.n + 1))
        self._training[words] = (shape.counts.sums() if shape.texts is None else shape.texts)[words]
        self._rows = self._texts = 0
        self._kept: list[Bags] = []

    def add(self, batch: Batch) -> None:
        bags = self._shape.all_bags_of(batch)
        ids = np.where(bags.ids == UNSEEN, len(self._new) - 1, bags.ids)
        bags = Bags(bags.starts, ids, bags.amounts if self._shape.texts is None else None)
        self._new += np.bincount(bags.ids, bags.values, len(self._new))
        texts = np.flatnonzero(bags.sums())
        if self._texts < _KEPT_TEXTS:
            self._kept.append(bags.take(texts[: _KEPT_TEXTS - self._texts]))
        self._rows += len(batch)
        self._texts += len(texts)

    def change(self, design: DesignEffects) -> Change:
        missing = 1 - self._texts / self._rows
        of_missing, moves = self._missing_texts()
        if not self._texts or not self._training.any():
            return Change(of_missing, moves, missing=missing)

        seen_once = np.append(self._shape.counts.sizes() == 1, False)
        if self._shape.texts is not None:
            seen_once &= self._training < 2 * design.training
        n_words = sum(len(bags.ids) for bags in self._kept) * max(1, self._texts / _KEPT_TEXTS)
        frequent = changes.frequent_values(self._training / design.training)
        frequent = frequent[np.argsort(-self._training[frequent], kind="stable")[:_MOST_WORDS]]
        shares = self._training[frequent] / self._training.sum()
        frequent = frequent[shares * n_words / design.new >= _EXPECTED_WORDS]
        training, new = changes.with_rare_and_unseen(self._training, self._new, frequent, seen_once)
        sizes = np.array([training.sum() / design.training, new.sum() / design.new])
        of_words = _shift(training, new, self._grouped(frequent), sizes, n_words)
        names = [*self._shape.words_of(frequent), "(rare words)", "(unseen words)"]
        word_moves = changes.largest_moves(names, training, new)
        moves = moves + word_moves if of_missing.psi > of_words.psi else word_moves
        return Change(
            of_words + of_missing,
            moves,
            self._rates(seen_once, sizes),
            missing,
            unseen=float(self._new[-1] / self._new.sum()),
            large_psi=_LARGE_PSI,
        )

    def _grouped(self, frequent: Array) -> Floats:
        """The kept texts' amounts of each frequent word, of rare ones and of unseen ones."""
        groups = np.full(len(self._new), len(frequent))
        groups[frequent] = np.arange(len(frequent))
        groups[-1] = len(frequent) + 1
        tables = []
        for bags in self._kept:
            tables.append(np.zeros((bags.n, len(frequent) + 2)))
            np.add.at(tables[-1], (bags.owners(), groups[bags.ids]), bags.values)
        return np.vstack(tables)

    def _rates(self, seen_once: Array, sizes: Floats) -> Rates:
        """The class shares that would bring these words, if each word keeps its own."""
        counts, n_classes = self._shape.counts, len(self._class_counts)
        owners = counts.owners()
        by_word = counts._replace(amounts=counts.values / counts.sums()[owners])
        rows = by_word.values * self._training[owners]
        then = np.bincount(counts.ids, rows, n_classes) / rows.sum()
        of_unseen = np.bincount(counts.ids, rows * seen_once[owners], n_classes) + then
        of_unseen /= of_unseen.sum()
        known = np.bincount(counts.ids, by_word.values * self._new[owners], n_classes)
        now = (known + self._new[-1] * of_unseen) / self._new.sum()

        squares = np.zeros(n_classes)  # Words come in texts, so it is texts that vary.
        for bags in self._kept:
            seen = bags.where(bags.ids < counts.n)
            sums = np.outer(bags.sums() - seen.sums(), of_unseen)
            loops.add_words(sums, seen, by_word, np.full(counts.n, -1, np.int32), sums[:0])
            squares += ((sums - np.outer(bags.sums(), then)) ** 2).sum(axis=0)
        variances = squares / sum(bags.values.sum() for bags in self._kept)
        # Few texts lack some classes altogether, and so would show those as hardly varying.
        of_words = np.bincount(counts.ids, rows * by_word.values, n_classes) / rows.sum() - then**2
        variances = np.maximum(variances, of_words * variances.sum() / (of_words.sum() or 1))
        p_values = stability.rate_p_values(np.array([then, now]), sizes, variances)

        # Words show only part of a change in the shares: as far as one text's words foretell the
        # class of other texts that have them.
        others = self._training[owners] - 1
        foretold = np.divide(rows - 1, others, out=of_unseen[counts.ids], where=others >= 1)
        in_own_class = np.bincount(counts.ids, rows * foretold.clip(0, 1), n_classes) / rows.sum()
        room = np.maximum(in_own_class - then**2, _LEAST_SHOWN * then * (1 - then)) * then + 1e-12
        shares = self._class_counts / self._class_counts.sum()
        moved = shares * np.maximum(1 + (now - then) * then * (1 - then) / room, 0)
        return Rates(shares, moved / (moved.sum() or 1), p_values)

    def _missing_texts(self) -> tuple[Shift, list[Move]]:
        """Test for more empty texts than training can have had.

        A tally counts words and not texts. But its words would fill a certain number of texts,
        even if those were some standard errors longer than the new ones.
        """
        length, training_rows = _LONG_TEXT, self._class_counts.sum()
        if self._texts:
            length = self._new.sum() / self._texts * (1 + _LENGTH_ERRORS / math.sqrt(self._texts))
        filled = min(1.0, self._training.sum() / length / training_rows)
        if self._texts >= filled * self._rows:
            return Shift(), []
        training = np.array([filled, 1 - filled]) * training_rows
        new = np.array([self._texts, self._rows - self._texts], float)
        move = Move(MISSING_VALUES, float(1 - filled), 1 - self._texts / self._rows)
        return stability.shift_of_counts(training, new), [move]


def _shift(training: Floats, new: Floats, texts: Floats, sizes: Floats, n_words: float) -> Shift:
    """Compare two samples of words, counted in the same groups.

    The words of one text are not independent, so the chi-square test takes Rao and Scott's
    second-order correction, from `texts`: some of the new ones, as (texts × groups).
    """
    used = training + new > 0
    before, after, texts = training[used] / training.sum(), new[used] / new.sum(), texts[:, used]
    middle = (before + after) / 2
    residuals = (texts - np.outer(texts.sum(axis=1), before)) / np.sqrt(middle)
    covariance = residuals.T @ residuals / texts.sum()
    variance = float(covariance.trace())
    if not variance:  # Every text has exactly the shares of training.
        return Shift()
    chance = variance * float((1 / sizes).sum())
    degrees = variance**2 / float((covariance**2).sum())
    distance = float(((after - before) ** 2 / middle).sum())
    p_value = stability.chi_square_tail(degrees * distance / chance, degrees)
    return Shift(stability.stability_index(before, after, n_words), chance, p_value)
