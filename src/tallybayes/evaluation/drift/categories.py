"""Comparing a column's new categories with its training counts."""

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.columns import Array, ArrayColumn, Floats
from tallybayes.data.vocabulary import keys_of, look_up
from tallybayes.evaluation.drift import stability
from tallybayes.evaluation.drift.comparisons import Change, Comparison, change_of_rows, equal_runs
from tallybayes.kernel import MISSING, UNSEEN
from tallybayes.kinds.quantities import numbers_in
from tallybayes.terms import Categories, Lookup

_FREQUENT_COUNT = 20  # Rarer values are pooled: their training counts are mostly luck.
_FREQUENT_SHARE = 0.05  # In a small training set, this is frequent too.
_CATEGORY_GROUPS = 20  # Or more, if each would still have so many rows:
_ROWS_IN_A_GROUP = 10


class CategoryComparison(Comparison):
    """Groups rows by each frequent value, all rare ones, unseen ones and missing ones."""

    def __init__(self, shape: Lookup, axis: Categories) -> None:
        self._axis = axis
        self._training = shape.value_counts.sum(axis=1)
        self._in_one_class = np.count_nonzero(shape.value_counts, axis=1) == 1
        self._training_missing = float(shape.missing_counts.sum())
        self._new = np.zeros(len(self._training) + 2)  # The last two are UNSEEN and MISSING.

    def add(self, batch: Batch) -> None:
        column = batch.columns[self._axis.column]
        if self._axis.of_numbers:
            column = ArrayColumn(numbers_in(batch, self._axis.column, "number")[0])
        ids, _ = look_up(self._axis.vocabulary, column)
        self._new += np.bincount(ids % len(self._new), minlength=len(self._new))

    def change(self) -> Change:
        frequent = np.flatnonzero(is_frequent(self._training))
        training, new = with_rare_and_unseen(
            self._training, self._new[:MISSING], frequent, self._in_one_class
        )
        training = np.append(training, self._training_missing)
        new = np.append(new, self._new[MISSING])
        names = [*keys_of(self._axis.vocabulary, frequent), "(rare values)", "(unseen values)"]

        # The test needs several rows in each group, so many values are compared in runs.
        n_groups = max(_CATEGORY_GROUPS, min(training.sum(), new.sum()) / _ROWS_IN_A_GROUP)
        starts = np.arange(len(training))
        if len(frequent) > n_groups:
            runs = equal_runs(training[: len(frequent)], n_groups)
            starts = np.append(runs, starts[len(frequent) :])
        shift = stability.shift_of_counts(
            np.add.reduceat(training, starts), np.add.reduceat(new, starts)
        )
        return change_of_rows(shift, names, training, new, self._new[UNSEEN])


def is_frequent(counts: Floats) -> Array:
    frequent: Array = (counts > 1) & (
        counts >= min(_FREQUENT_COUNT, _FREQUENT_SHARE * counts.sum())
    )
    return frequent


def with_rare_and_unseen(
    training: Floats, new: Floats, frequent: Array, in_one_class: Array
) -> tuple[Floats, Floats]:
    """Give both sides' counts of the frequent values, of all rare ones, and of unseen ones.

    `new` ends with its count of unseen values. Fresh rows bring those about as often as training
    had values that only one row has (Good and Turing), so up to that many count as unseen there
    too. A text may repeat its word, so such values are known by being in one class.
    """
    rare = np.ones(len(training), bool)
    rare[frequent] = False
    seen_once = training[rare & in_one_class].sum()
    unseen = min(seen_once, new[-1] / max(new.sum(), 1) * training.sum())
    return (
        np.append(training[frequent], [max(training[rare].sum() - unseen, 0), unseen]),
        np.append(new[frequent], [new[:-1][rare].sum(), new[-1]]),
    )
