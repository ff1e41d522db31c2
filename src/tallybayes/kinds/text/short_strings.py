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

_WEIGHTS = np.tile(USUAL_WEIGHTS, (3, 1))
_KIND = Text(ALPHA, counts="log", symbols=True, characters=(2, 3), token_weights=_WEIGHTS.tolist())


def tells_as_text(column: Column, classes: Ids, fit_terms: FitTerms) -> bool:
    """Whether the parts of the strings that occur only once predict their rows' classes.

    The strings that do repeat would tell as much as categories.
    """
    vocabulary = words.Vocabulary()
    ids = column.ids(vocabulary, add=True)
    rows = np.flatnonzero(ids >= 0)
    rows = rows[np.bincount(ids[rows])[ids[rows]] == 1][:_MOST_ROWS]
    rows = rows[np.bincount(classes[rows])[classes[rows]] > 1]  # So that one can be left out.
    strings = _without_serial_numbers(words.keys_of(vocabulary, ids[rows]))
    _, present, totals = np.unique(classes[rows], return_inverse=True, return_counts=True)
    if len(totals) < 2 or len(set(strings)) < 2:
        return False

    batch = Batch({0: ObjectColumn(strings)}, range(len(strings)))
    held = HeldOut(batch, present.astype(np.int32), np.arange(len(batch)), totals.astype(float))
    counts = TextCounts(0, _KIND, held.n_classes)
    counts.count(batch, held.classes)
    margins = Margins.of(
        LeaveOneOutTokens(counts, _KIND).logs(held, _WEIGHTS), held.classes
    ).dense()
    fit = fit_terms(held, [margins], np.zeros(1), np.ones(1), np.full(1, 0.5))
    prior_loss = -held.log_priors[held.classes].mean()
    return bool(len(held) * (prior_loss - fit.loss) > _LEAST_GAIN)


def _without_serial_numbers(strings: list[str]) -> list[str]:
    """In a file sorted by class, the digits of a serial number would seem to give the class."""
    repeats = Counter(number for string in strings for number in _DIGITS.findall(string))

    def masked(number: re.Match[str]) -> str:
        return number[0] if repeats[number[0]] >= _LEAST_REPEATS else "0"

    return [_DIGITS.sub(masked, string) for string in strings]
