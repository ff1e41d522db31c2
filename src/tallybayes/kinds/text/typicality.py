"""How typical a text's words are of the class that they suit best.

Bayes' rule divides P(text) away, though it says whether the text is like any that was learnt. The
measure here is the mean of log P(word | class), with the words that were never learnt included.
"""

import numpy as np

from tallybayes.data import vocabulary
from tallybayes.data.bags import Bags
from tallybayes.data.batches import Batch
from tallybayes.data.columns import Floats, Ids
from tallybayes.kernel import loops
from tallybayes.kinds.count_arrays import remainder
from tallybayes.kinds.text.token_counts import TextCounts
from tallybayes.kinds.text.tokens import texts_in, weighed

_POOLED = 0.5  # The share of P(word | class) that is the word's rate over all classes.
_UNSEEN = 0.05  # Every word's rate is raised by this share of the mean rate.
_MOST_WORDS = 64  # Distinct ones, from the start of a text. Each is weighed in every class.


def text_typicality(counts: TextCounts, batch: Batch, words: Bags, classes: Ids | None) -> Floats:
    """Measure rows, given their bags of `words`, in which new ones have negative ids.

    With `classes`, the rows have been learnt, and each is left out in turn. A blank gives NaN.
    """
    found = _typicality(counts, 0, words, classes, batch.row_weights())
    # Names have no word that was learnt, and would all tie. Their spelling ranks them, below zero.
    rows = np.flatnonzero(found == 0)
    if len(rows) and (lengths := counts.kind.for_typicality.characters):
        batch, family = batch.take(rows), str(lengths[0])
        by_spelling = _typicality(
            counts,
            counts.kind.families.index(family),
            _bags_of(counts, batch, family),
            None if classes is None else classes[rows],
            batch.row_weights(),
        )
        found[rows] = -1 / (1 + np.nan_to_num(by_spelling))
    return found


def _bags_of(counts: TextCounts, batch: Batch, family: str) -> Bags:
    kind, met = counts.kind, vocabulary.Vocabulary()
    options = family.encode(), kind.symbols, kind.digits
    strings, lists = texts_in(batch, counts.name)
    starts, ids, _ = loops.encode_families(met, strings, lists, True, *options, False)
    bags = weighed(Bags.wrap((starts, ids)), len(met), kind.counts)
    return bags._replace(ids=vocabulary.indices_of(met, counts.vocabulary, add=False)[bags.ids])


def _typicality(
    counts: TextCounts, family: int, words: Bags, classes: Ids | None, weights: Floats
) -> Floats:
    totals, size = (each[family] for each in counts.totals())
    totals = np.tile(totals, (words.n, 1))
    if classes is not None:
        totals[np.arange(words.n), classes] -= words.where(words.ids >= 0).sums() * weights
    words = words.where(np.arange(len(words.ids)) - words.starts[words.owners()] < _MOST_WORDS)
    known = words.where(words.ids >= 0)
    table = counts.table.take(known.ids)
    entries, seen = table.owners(), table.values
    rows = known.owners()[entries]
    if classes is not None:
        own = table.ids == classes[rows]
        seen = remainder(seen, own * known.values[entries] * weights[rows]).clip(0)
    totals = np.where(totals > 0, totals, np.inf)
    everything = np.where(np.isinf(totals), 0, totals).sum(axis=1)

    floor = _UNSEEN / max(size, 1)
    divisors = np.where(everything > 0, everything, 1)[known.owners()]
    in_all = np.bincount(entries, seen, table.n) / divisors
    # Each probability is measured from that of a new word, which then adds nothing.
    pooled = known._replace(amounts=known.values * np.log1p(in_all / floor)).sums()
    ratios = seen / totals[rows, table.ids] / (in_all + floor)[entries]
    gains = known.values[entries] * np.log1p(ratios * (1 - _POOLED) / _POOLED)
    by_class = np.bincount(rows * totals.shape[1] + table.ids, gains, totals.size)
    lengths = words.sums()
    best = pooled + by_class.reshape(totals.shape).max(axis=1)
    return np.asarray(best / np.where(lengths > 0, lengths, np.nan))
