"""The training counts behind each factor of a row's score, read from the terms' shapes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tallybayes.data import vocabulary as words
from tallybayes.data.batches import Batch
from tallybayes.data.columns import Array, ArrayColumn, Floats
from tallybayes.inspection.value_labels import axis_labels
from tallybayes.kinds.quantities import numbers_in
from tallybayes.model.scorer import Scorer
from tallybayes.terms import Axis, Combinations, Intervals, Lookup, Shape, Tokens


@dataclass(frozen=True)
class CountsBehind:
    """Each class's `counts` of a value, among its `totals`. A number is counted by its `span`."""

    counts: Floats
    totals: Floats
    span: str | None = None


def counts_behind(
    scorer: Scorer, shape: Shape, row: Batch
) -> Callable[[str | None], CountsBehind | None]:
    """Make a function that gives the counts behind a term's factor, by the factor's value."""
    match shape:
        case Tokens():
            return _of_words(shape, row)
        case Lookup():
            return lambda value: _of_cell(scorer, shape, row, value)
        case Combinations():
            counts = shape.counts[shape.indices_of(row)]
            return lambda _: CountsBehind(counts[0], shape.counts.sum(axis=0))
    return lambda _: None  # A normal curve has a mean and a deviation instead.


def _of_cell(scorer: Scorer, table: Lookup, row: Batch, value: str | None) -> CountsBehind:
    cell, span = [int(indices_on(axis, row)[0]) for axis in table.axes], None
    match table.axes:
        case [Intervals(soft=True, cycle=None) as axis] if value is not None:
            span = axis_labels(scorer, axis)[cell[0] - 1]
    counted = table.counts[(slice(int(table.skips_missing), None),) * len(cell)]
    totals = counted.reshape(-1, counted.shape[-1]).sum(axis=0)
    return CountsBehind(table.counts[tuple(cell)], totals, span)


def indices_on(axis: Axis, batch: Batch) -> Array:
    """Where each row lies on an axis of a `Lookup`: 0 if its value is missing, and -1 if unseen."""
    if isinstance(axis, Intervals):
        return axis.bins(numbers_in(batch, axis.column, axis.unit)[0]) + 1
    column = batch.columns[axis.column]
    if axis.of_numbers:
        column = ArrayColumn(numbers_in(batch, axis.column, None)[0])
    return words.look_up(axis.vocabulary, column)[0] + 1


def _of_words(text: Tokens, row: Batch) -> Callable[[str | None], CountsBehind | None]:
    credits = text.credits_of(row)
    ids = credits.words
    if credits.vocabulary is not None:
        ids = words.indices_of(credits.vocabulary, text.vocabulary, add=False)[ids]
    known = np.flatnonzero(ids >= 0)
    counts = text.counts.take(ids[known]).dense(len(text.totals))
    by_word = dict(zip(text.credited_words(credits, known), counts, strict=True))
    # A new word can have a factor too, from the characters in it.
    unseen = np.zeros(len(text.totals))
    return lambda word: CountsBehind(by_word.get(str(word), unseen), text.totals)
