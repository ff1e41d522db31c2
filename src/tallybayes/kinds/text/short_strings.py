"""Whether strings that seldom repeat, such as names and bank lines, tell anything as text."""

import re
from collections import Counter

import numpy as np

from tallybayes.data import vocabulary as words
from tallybayes.data.batches import Batch
from tallybayes.data.columns import Column, Ids, ObjectColumn
from tallybayes.kinds.leave_one_out import FitTerms, HeldOut, Margins
from tallybayes.kinds.text.family_search import ALPHA, USUAL_WEIGHTS
from tallybayes.kinds.text.held_out_terms import LeaveOneOutTokens
from tallybayes.kinds.text.options import Text
from tallybayes.kinds.text.token_counts import TextCounts

_DIGITS = re.compile(r"\d+")
_MOST_ROWS = 2000
_LEAST_REPEATS = 3  # A number that recurs less often than this may be a serial number.
# The fall in summed log-loss that counts as evidence. Of 1,720 columns of random strings, 1 passed.
_LEAST_GAIN = 10.0
# Phrases are likelier to be meant as text, so a few rows of them pass on less, for a like loss.
_GAIN_A_ROW = 0.01
_PHRASE_WORDS, SENTENCE_WORDS, _MOST_CHARACTERS = 1.5, 5, 1000

_USUAL = tuple(USUAL_WEIGHTS.tolist())
_WORDS = Text(ALPHA, counts="log", symbols=True, token_weights=(_USUAL,))
_WORDS_AND_PARTS = Text(
    ALPHA, counts="log", symbols=True, characters=(2, 3), token_weights=(_USUAL,) * 3
)


def tells_as_text(column: Column, classes: Ids, n_words: float, fit_terms: FitTerms) -> bool:
    """Whether the parts of the strings that occur only once predict their rows' classes.

    The strings that do repeat would tell as much as categories. `n_words` is their mean length.
    """
    vocabulary = words.Vocabulary()
    ids = column.ids(vocabulary, add=True)
    rows = np.flatnonzero(ids >= 0)
    rows = rows[np.bincount(ids[rows])[ids[rows]] == 1][:_MOST_ROWS]
    rows = rows[np.bincount(classes[rows])[classes[rows]] > 1]  # So that one can be left out.
    strings = [string[:_MOST_CHARACTERS] for string in words.keys_of(vocabulary, ids[rows])]
    strings = _without_serial_numbers(strings)
    _, present, totals = np.unique(classes[rows], return_inverse=True, return_counts=True)
    if len(totals) < 2 or len(set(strings)) < 2:
        return False

    batch = Batch({0: ObjectColumn(strings)}, range(len(strings)))
    held = HeldOut(batch, present.astype(np.int32), np.arange(len(batch)), totals.astype(float))
    kind = _WORDS if n_words > SENTENCE_WORDS else _WORDS_AND_PARTS
    counts = TextCounts(0, kind, held.n_classes)
    counts.count(batch, held.classes)
    logs = LeaveOneOutTokens(counts, kind, held.jobs).logs(held, np.array(kind.token_weights))
    margins = Margins.of(logs, held.classes).dense()
    fit = fit_terms(held, [margins], np.zeros(1), np.ones(1), np.full(1, 0.5))
    prior_loss = -held.log_priors[held.classes].mean()
    least = (
        _LEAST_GAIN if n_words < _PHRASE_WORDS else np.clip(_GAIN_A_ROW * len(held), 2, _LEAST_GAIN)
    )
    return bool(len(held) * (prior_loss - fit.loss) > least)


def _without_serial_numbers(strings: list[str]) -> list[str]:
    """In a file sorted by class, the digits of a serial number would seem to give the class."""
    repeats = Counter(number for string in strings for number in _DIGITS.findall(string))

    def masked(number: re.Match[str]) -> str:
        return number[0] if repeats[number[0]] >= _LEAST_REPEATS else "0"

    return [_DIGITS.sub(masked, string) for string in strings]
