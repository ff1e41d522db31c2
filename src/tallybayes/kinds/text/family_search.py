"""Choosing a text column's families and token weights, by leave-one-out.

The constants were settled on validation rows split from the training rows of eight data sets.
"""

import dataclasses

import numpy as np

from tallybayes.data.batches import Batch, batch_rows
from tallybayes.data.columns import Array, Floats, Ids
from tallybayes.data.folds import deal
from tallybayes.data.frames import Name
from tallybayes.data.matrix import CountsColumn
from tallybayes.data.vocabulary import Vocabulary
from tallybayes.kinds.base import Scoring
from tallybayes.kinds.estimates import rounded
from tallybayes.kinds.leave_one_out import FitTerms, HeldOut, LeaveOneOut, Margins, TermWeights
from tallybayes.kinds.text.held_out_terms import LeaveOneOutTokens
from tallybayes.kinds.text.options import BIGRAMS, EQUAL_WEIGHTS, OPENINGS, Text
from tallybayes.kinds.text.token_counts import TextCounts
from tallybayes.kinds.text.tokens import tokenise
from tallybayes.threads import map_in_threads

# With token weights, 0.03 and 0.1 differ by 0.1 points of accuracy, so alpha is not searched.
ALPHA = 0.05
_RAW_ALPHA = 0.3  # The same for raw counts, which are several times larger.
# The usual sizes of a, b, c and e. A ridge penalty in these units holds the weights near twice
# these, shared among the families, unless the rows say otherwise.
USUAL_WEIGHTS = np.array([0.6, 1.0, 0.15, 0.06])
_LONG_TEXT = 400  # Characters in the median text, above which character n-grams add only size.
_UNSPACED = 0.6  # Words for each character: about 1 in Chinese, and under 0.3 in English.
_PROBED_ROWS = 200

# Limits on the rows that fit the token weights, and on those that are scored with them.
_MOST_FITTED_TOKENS, _MOST_SCORED_TOKENS = 2_000_000, 8_000_000
_LEAST_ROWS = 2000
_MOST_CHANNEL_SCORES = 8_000_000  # Rows × classes × channels.
_FEW_ROWS, _FOLDS = 1000, 5

# A family is dropped if that raises the loss by under this share, times its share of the counts.
_PRICE = 0.01
_SMALL_FAMILY = 20_000  # Counts. A smaller family is kept if it has any weight.


class TextLeaveOneOut(LeaveOneOut):
    kind: Text

    def __init__(self, counts: TextCounts, kind: Text, held: HeldOut) -> None:
        super().__init__(kind, held)
        self._counts = counts
        self._text = LeaveOneOutTokens(counts, kind, held.jobs)
        self._weights = None if kind.token_weights is None else np.array(kind.token_weights)
        self._first_logs: Array = np.zeros((0, held.n_classes))  # For the rows that fitted them.

    def margins(self, scoring: Scoring) -> Margins:
        held, logs = self.held, self._first_logs[: len(self.held)]
        if len(logs) < len(held):
            rest = held.take(np.arange(len(logs), len(held)))
            logs = np.vstack([logs, self._text.logs(rest, self._weights)])
        return Margins.of(logs, held.classes)

    @property
    def affordable_rows(self) -> int:
        # More rows than fitted the token weights pay only if there are other columns to weigh.
        if len(self._first_logs) and len(self.held.batch.columns) == 1:
            return max(len(self._first_logs), _LEAST_ROWS)
        return self._rows_with(_MOST_SCORED_TOKENS)

    def own_counts(self) -> TextCounts | None:
        if self.kind.families != self._counts.kind.families:
            return None
        self._counts.kind = self.kind
        return self._counts

    def _rows_with(self, n_tokens: int) -> int:
        probed = self.held.first(_PROBED_ROWS).batch
        tokens_in_row = len(self._counts.tokens(probed).ids) / len(probed)
        return max(_LEAST_ROWS, int(n_tokens / max(tokens_in_row, 1)))

    def choose_options(self, fit_terms: FitTerms) -> None:
        """Fit the token weights, if the counts have what they need."""
        if self._weights is not None:
            regression, every = self._regression(fit_terms), list(range(self.kind.n_families))
            self._adopt(regression, every, regression.fit(every).weights)

    def choose_families(self, fit_terms: FitTerms) -> float:
        """Fit the token weights, drop families that do not earn their size, and give the loss."""
        regression, table = self._regression(fit_terms), self._counts.table
        families = self._counts.families_of(np.arange(table.n))
        sizes = np.bincount(families, table.sizes(), self.kind.n_families)
        kept = list(range(self.kind.n_families))
        best = regression.fit(kept)
        for family in sorted(kept[1:], key=lambda family: -sizes[family]):  # Words always stay.
            fewer = [other for other in kept if other != family]
            if not best.weights[family].any():
                kept = fewer
            elif sizes[family] >= _SMALL_FAMILY:
                tried = regression.fit(fewer, start=best.weights)
                if tried.loss < best.loss * (1 + _PRICE * sizes[family] / sizes.sum()):
                    kept, best = fewer, tried
        self._adopt(regression, kept, best.weights)
        return best.loss

    def _regression(self, fit_terms: FitTerms) -> "_Regression":
        scores_in_row = self.held.n_classes * self.kind.n_families * len(USUAL_WEIGHTS)
        most_rows = max(_PROBED_ROWS, _MOST_CHANNEL_SCORES // scores_in_row)
        held = self.held.first(min(self._rows_with(_MOST_FITTED_TOKENS), most_rows))
        return _Regression(self._text.channel_logs(held), held, fit_terms)

    def _adopt(self, regression: "_Regression", kept: list[int], weights: Floats) -> None:
        weights = self._weights = np.vectorize(rounded)(weights)
        self._first_logs = regression.honest_logs(kept, weights, self._counts.name)
        names = "".join(self.kind.families[family : family + 1] for family in kept)
        self.kind = dataclasses.replace(
            self.kind,
            bigrams=BIGRAMS in names,
            openings=OPENINGS in names,
            characters=tuple(int(name) for name in names if name.isdigit()),
            token_weights=weights[kept].tolist(),
        )


@dataclasses.dataclass(frozen=True)
class _Regression:
    """Fits weights (families × 4) to the channels' logs, shaped (families, 4, rows, classes)."""

    logs: Array
    held: HeldOut
    fit_terms: FitTerms

    def fit(self, families: list[int], start: Floats | None = None) -> TermWeights:
        """Fit the weights of some families. The others' are zero."""
        usual = np.tile(USUAL_WEIGHTS, len(families))
        centres = 2 * usual / len(self.logs)
        terms = [channel for family in families for channel in self.logs[family]]
        first = centres if start is None else start[families].ravel()
        fitted = self.fit_terms(self.held, terms, centres, 1 / np.square(usual), first)
        weights = np.zeros(self.logs.shape[:2])
        weights[families] = fitted.weights.reshape(len(families), -1)
        return TermWeights(weights, fitted.loss)

    def honest_logs(self, families: list[int], weights: Floats, name: Name) -> Array:
        """The rows' term. A few rows would fit their own weights too well, so they cross-fit."""
        logs = np.tensordot(weights.astype(np.float32), self.logs)
        if len(self.held) < _FEW_ROWS:
            # Folds go by the texts, so that other columns do not change this one's term.
            texts, ranks = np.unique(self.held.batch.columns[name].hashes(), return_inverse=True)
            folds = deal(np.zeros(len(texts)), _FOLDS)[ranks]
            for fold in np.unique(folds):
                rest = np.flatnonzero(folds != fold)
                others = _Regression(self.logs[:, :, rest], self.held.take(rest), self.fit_terms)
                fitted = others.fit(families, weights).weights if len(rest) else weights
                logs[folds == fold] = np.tensordot(fitted, self.logs[:, :, folds == fold])
        return logs


def leave_one_out(counts: TextCounts, scoring: Scoring, held: HeldOut) -> LeaveOneOut | None:
    """The formula, which does not cover positions, pruning or the complement."""
    kind = scoring.kind
    if kind.positional or kind.prunes or kind.complement:
        return None
    return TextLeaveOneOut(counts, kind, held)


def choose_counting(
    name: Name, sample: Batch, classes: Ids, held: HeldOut, fit_terms: FitTerms
) -> LeaveOneOut:
    """Count every family that might suit the column, and keep those that do."""
    tried = []
    for candidate in _candidates(name, sample):
        equal = (EQUAL_WEIGHTS,) * candidate.n_families
        kind = dataclasses.replace(
            candidate,
            alpha=rounded(candidate.alpha * held.unit),
            unit=held.unit,
            token_weights=equal,
        )
        column = TextLeaveOneOut(_counted(name, kind, sample, classes, held), kind, held)
        tried.append((column.choose_families(fit_terms), column))
    _, best = min(tried, key=lambda each: each[0])
    return best


def _counted(name: Name, kind: Text, sample: Batch, classes: Ids, held: HeldOut) -> TextCounts:
    def count(rows: slice) -> TextCounts:
        counts = TextCounts(name, kind, held.n_classes)
        counts.count(sample.take(rows), classes[rows])
        return counts

    size = batch_rows(len(sample), held.jobs, most=len(sample))
    shares = [slice(start, start + size) for start in range(0, len(sample), size)]
    total, *others = map_in_threads(count, shares, held.jobs)
    for counts in others:
        total.add(counts)
    return total


def _candidates(name: Name, rows: Batch) -> list[Text]:
    kind = Text(ALPHA, counts="log")
    if isinstance(rows.columns[name], CountsColumn):
        # A matrix may count things other than words, whose logarithms would lose much.
        return [kind, Text(_RAW_ALPHA)]
    kind = dataclasses.replace(kind, digits=True, symbols=True, bigrams=True, openings=True)
    return [dataclasses.replace(kind, characters=useful_characters(name, rows))]


def useful_characters(name: Name, rows: Batch) -> tuple[int, ...]:
    """The lengths of character n-grams that might suit texts like the first of these."""
    probe, first = Text(symbols=True, characters=(1,)), rows.take(slice(_PROBED_ROWS))
    sizes = tokenise(probe, first, name, Vocabulary(), add=True).sizes()
    n_words, n_characters = sizes.reshape(-1, 2).T
    if not n_characters.any() or np.median(n_characters[n_characters > 0]) <= _LONG_TEXT:
        return 1, 2, 3, 4, 5
    # Without spaces a word is two characters, and single ones are still worth having.
    return (1,) if n_words.sum() > _UNSPACED * n_characters.sum() else ()
