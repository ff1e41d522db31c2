"""Telling rows that repeat because they are related from rows that are equal by chance.

In a table of few combinations, equal rows are separate observations. Rows that are too varied to
repeat by chance have one source: a customer, a second export, oversampling or a survey weight.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tallybayes.data.columns import Array, Floats, first_rows


class Cells(NamedTuple):
    """A hash of each row's cell in one column, salted so that a sum over columns hashes the row.

    With `recur`, a value that only one row has may well come again, as categories and codes do.
    """

    hashes: Array
    recur: bool


def repeats_exceed_chance(
    columns: Sequence[Cells], labels: Array, weights: Floats, expansion: Floats, factor: float
) -> bool:
    """Whether some distinct rows, seen `weights` times, repeat `factor` times more than by chance.

    `labels` are hashes too, or zeros if related rows may differ in their labels. Each row
    stands for `expansion` distinct rows, if they are a sample.
    """
    # The share of each row's weight that is repeats. A weight below 1 is no count of rows either.
    repeats = float(np.minimum(np.abs(1 - 1 / weights), 1).mean())
    estimates = _equal_by_chance(_without_copies(columns), labels, weights, weights * expansion)
    shares = (np.minimum(expected / weights, expansion).mean() for expected in estimates)
    return repeats > 0 and all(repeats > factor * share for share in shares)


def _without_copies(columns: Sequence[Cells]) -> list[Cells]:
    """Keep one of the columns that sort the rows alike, such as a code and its name.

    Two that each tell most rows apart both stay, since that is what a customer's details do.
    """
    kept: dict[bytes | int, Cells] = {}
    for j, column in enumerate(columns):
        distinct, codes = np.unique(column.hashes, return_inverse=True)
        is_varied = 2 * len(distinct) > len(codes)
        kept.setdefault(
            j if is_varied else first_rows(codes, len(distinct))[codes].tobytes(), column
        )
    return list(kept.values())


def _equal_by_chance(
    columns: Sequence[Cells], labels: Array, weights: Floats, expanded: Floats
) -> Iterator[Floats]:
    """Give several estimates of how many rows would equal each of these by chance.

    Independent columns give one, which is too low if the columns are related. But where rows are
    equal by chance, others differ in just one cell, so each column gives a further estimate from
    those near misses.
    """

    def others_with(keys: Array) -> Floats:
        _, groups = np.unique(keys, return_inverse=True)
        return np.asarray(np.bincount(groups, expanded)[groups] - expanded)

    def by_near_misses(cells: Array, chances: Floats) -> Floats:
        odds = np.divide(chances, 1 - chances, out=np.zeros(len(weights)), where=chances < 1)
        return others_with(whole_rows - cells) * odds

    whole_rows = sum((column.hashes for column in columns), labels)
    class_totals = others_with(labels) + expanded
    if_independent = class_totals.copy()
    for cells, recur in columns:
        chances = (others_with(cells + labels) + recur * weights) / class_totals
        if_independent *= chances
        yield by_near_misses(cells, chances)
    yield if_independent
    yield by_near_misses(labels, class_totals / expanded.sum())
