"""How typical a text's words are of the class that they suit best.

Bayes' rule divides P(text) away, though it says whether the text is like any that was learnt. The
measure here is the mean of log P(word | class), with the words that were never learnt included.
"""

import numpy as np

from tallybayes.data.bags import Bags
from tallybayes.data.columns import Floats, Ids
from tallybayes.kinds.count_arrays import remainder
from tallybayes.kinds.text.token_counts import TextCounts

_POOLED = 0.5  # The share of P(word | class) that is the word's rate over all classes.
_UNSEEN = 0.05  # Every word's rate is raised by this share of the mean rate.


def word_typicality(
    counts: TextCounts, words: Bags, classes: Ids | None, weights: Floats
) -> Floats:
    """Measure bags of words, in which new words have negative ids. An empty bag gives NaN.

    With `classes`, the bags have been learnt with these `weights`, and each is left out in turn.
    """
    (totals, *_), (size, *_) = counts.totals()
    totals = np.tile(totals, (words.n, 1))
    known = words.where(words.ids >= 0)
    table = counts.rows(known.ids)
    entries, seen = table.owners(), table.values
    rows = known.owners()[entries]
    if classes is not None:
        own = table.ids == classes[rows]
        seen = remainder(seen, own * known.values[entries] * weights[rows]).clip(0)
        totals[np.arange(words.n), classes] -= known.sums() * weights
    totals = np.where(totals > 0, totals, np.inf)
    everything = np.where(np.isinf(totals), 0, totals).sum(axis=1)

    floor = _UNSEEN / max(size, 1)
    in_all = (
        np.bincount(entries, seen, table.n)
        / np.where(everything > 0, everything, 1)[known.owners()]
    )
    # Each probability is measured from that of a new word, which then adds nothing.
    pooled = known._replace(amounts=known.values * np.log1p(in_all / floor)).sums()
    ratios = seen / totals[rows, table.ids] / (in_all + floor)[entries]
    gains = known.values[entries] * np.log1p(ratios * (1 - _POOLED) / _POOLED)
    by_class = np.bincount(rows * totals.shape[1] + table.ids, gains, totals.size)
    lengths = words.sums()
    best = pooled + by_class.reshape(totals.shape).max(axis=1)
    return np.asarray(best / np.where(lengths > 0, lengths, np.nan))
