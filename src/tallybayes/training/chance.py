"""Telling rows that repeat because they are related from rows that are equal by chance.

In a table of few combinations, equal rows are separate observations. Rows that are too varied to
repeat by chance have one source: a customer, a second export, oversampling or a survey weight.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from tallybayes.data.columns import Array, Floats
from tallybayes.training.equal_hashes import first_equal


class Cells:
    """A hash of each row's cell in one column, salted so that a sum over columns hashes the row.

    `firsts` gives for each row the first that has its value, and `pattern` is the same as bytes.
    With `recur`, a value that only one row has may well come again, as categories and codes do.
    """

    def __init__(self, hashes: Array, recur: bool) -> None:
        self.hashes, self.recur, self.firsts = hashes, recur, first_equal(hashes)
        self.pattern = self.firsts.tobytes()
        self.n_values = int(np.count_nonzero(self.firsts == np.arange(len(hashes))))


def repeats_exceed_chance(
    columns: Sequence[Cells],
    rows: Array,
    labels: Array,
    weights: Floats,
    expansion: Floats,
    factor: float,
) -> bool:
    """Whether distinct `rows`, seen `weights` times, repeat `factor` times more than by chance.

    `labels` are hashes too, or zeros if related rows may differ in their labels. Each row
    stands for `expansion` distinct rows, if they are a sample.
    """
    # The share of each row's weight that is repeats. A weight below 1 is no count of rows either.
    repeats = float(np.minimum(np.abs(1 - 1 / weights), 1).mean())
    columns = _without_copies(columns, len(rows))
    estimates = _equal_by_chance(columns, rows, labels, weights, weights * expansion)
    shares = (np.minimum(expected / weights, expansion).mean() for expected in estimates)
    return repeats > 0 and all(repeats > factor * share for share in shares)


def _without_copies(columns: Sequence[Cells], n_rows: int) -> list[Cells]:
    """Keep one of the columns that sort the rows alike, such as a code and its name.

    Two that each tell most rows apart both stay, since that is what a customer's details do.
    """
    kept: dict[bytes | int, Cells] = {}
    for j, column in enumerate(columns):
        kept.setdefault(j if 2 * column.n_values > n_rows else column.pattern, column)
    return list(kept.values())


def _equal_by_chance(
    columns: Sequence[Cells], rows: Array, labels: Array, weights: Floats, expanded: Floats
) -> Iterator[Floats]:
    """Give several estimates of how many rows would equal each of these by chance.

    Independent columns give one, which is too low if the columns are related. But where rows are
    equal by chance, others differ in just one cell, so each column gives a further estimate from
    those near misses.
    """

    def others_with(keys: Array) -> Floats:
        groups = first_equal(keys).astype(np.intp)
        return np.asarray(np.bincount(groups, expanded)[groups] - expanded)

    def by_near_misses(cells: Array, chances: Floats) -> Floats:
        odds = np.divide(chances, 1 - chances, out=np.zeros(len(weights)), where=chances < 1)
        return others_with(whole_rows - cells) * odds

    whole_rows = np.asarray(sum(column.hashes for column in columns))[rows] + labels
    class_totals = others_with(labels) + expanded
    if_independent = class_totals.copy()
    for column in columns:
        cells = column.hashes[rows]
        chances = (others_with(cells + labels) + column.recur * weights) / class_totals
        if_independent *= chances
        yield by_near_misses(cells, chances)
    yield if_independent
    yield by_near_misses(labels, class_totals / expanded.sum())
