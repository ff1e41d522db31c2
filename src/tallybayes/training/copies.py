"""Telling copies of a row from rows that are equal by chance.

In a table of few combinations, equal rows are separate observations. Rows that are too varied to
repeat by chance are copies of one observation, whether duplicates, oversampling or weights made
them. A row of weight 2 cannot be told from the row twice, so both get the same answer.

Repeats are copies if there are at least 30 distinct rows, ignored columns aside, and they repeat
more than twice as often as chance explains. Chance is estimated from the columns' frequencies and
from the rows that differ in just one cell. Smoothing, penalties and tests then go by the effective
number of rows, (Σw)² / Σw², so the weights' scale makes almost no difference. In tuning's loss, no
row weighs more than ten times its class's mean.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.cells import key_of
from tallybayes.data.columns import Array, Column, Floats, mix
from tallybayes.data.frames import Name
from tallybayes.data.labels import labels_of
from tallybayes.kinds.base import Kind
from tallybayes.model.settings import Settings
from tallybayes.notes import Notes
from tallybayes.training.inference import infer
from tallybayes.training.parameters import PlainParameters
from tallybayes.training.sample import Sample
from tallybayes.training.sources import Source

_FEW_COMBINATIONS = 30  # So few distinct rows are a list of cases, however varied they look.
_SAMPLE_ROWS = 50_000  # As in tuning, so that both usually give one answer.
_MOST_ROWS = 10_000  # That are compared with each other.
_EXCESS = 2  # Copies repeat more than this many times as often as chance explains.


def are_copies(sample: Sample, settings: Settings) -> bool:
    """Whether the sampled rows repeat far more often than chance explains."""
    rows = sample.batch
    if rows is None or len(rows) < _FEW_COMBINATIONS:
        return False
    rows = rows.take(slice(_MOST_ROWS))
    weights = rows.row_weights()
    # The share of each row's weight that is repeats. A weight below 1 is no count of rows either.
    repeats = float(np.minimum(np.abs(1 - 1 / weights), 1).mean())
    return repeats > 0 and repeats > _EXCESS * _chance_repeats(rows, sample, settings)


def has_copies(batch: Batch, settings: Settings) -> bool:
    """Whether the equal rows of one batch are copies. Only columns with a term are compared."""
    sample = Sample(_SAMPLE_ROWS, 0)
    sample.add(scored_columns(batch, settings))
    return are_copies(sample, settings)


def scored_columns(batch: Batch, settings: Settings) -> Batch:
    columns = {name: batch.columns[name] for name in settings.scored if name in batch.columns}
    return replace(batch, columns=columns)


def copied_columns(source: Source, kinds: Any = None) -> list[Name] | None:
    """Read the rows once, and give the columns in which copies agree, or None if there are none.

    Rows that differ only in an identifier are copies too.
    """
    asked = PlainParameters(kinds=kinds).plan(source)
    settings, read = infer(asked, source.head(asked), Notes()).settings, asked.settings.learnt
    sample = source.sample(asked, _SAMPLE_ROWS, 0)
    # Tuning may yet use a column that inference ignores, so those are tried as well.
    for names in (settings.scored, read):
        if are_copies(sample.select(names), settings):
            return names
    return None


def _chance_repeats(rows: Batch, sample: Sample, settings: Settings) -> float:
    """The mean share of a row's weight that equal rows would make up by chance.

    Independent columns give one estimate, which is too low if the columns are related. But where
    rows are equal by chance, others differ in just one cell, so each column gives a further
    estimate from those near misses. The largest is taken.
    """
    labels, classes = labels_of(rows)
    totals = np.array([sample.totals[key_of(label)] for label in labels])
    weights = rows.row_weights()
    # A sampled row stands for this many distinct rows of its class.
    expansion = (totals / np.bincount(classes, weights))[classes]
    class_totals = totals[classes]

    def others_with(keys: Array) -> Floats:
        """The weight of the other rows that have each row's key."""
        _, groups = np.unique(keys, return_inverse=True)
        expanded = weights * expansion
        return np.asarray(np.bincount(groups, expanded)[groups] - expanded)

    def share_of_weight(expected: Floats) -> float:
        return float(np.minimum(expected / weights, expansion).mean())

    def by_near_misses(cells: Array, chances: Floats) -> float:
        odds = np.divide(chances, 1 - chances, out=np.zeros(len(rows)), where=chances < 1)
        return share_of_weight(others_with(whole_rows - cells) * odds)

    label_hashes = mix(classes.astype(np.uint64))
    hashes = {
        name: mix(column.hashes() ^ mix(np.array([index + 1], np.uint64)))
        for index, (name, column) in enumerate(rows.columns.items())
    }
    whole_rows = sum(hashes.values(), label_hashes)
    estimates = [by_near_misses(label_hashes, class_totals / totals.sum())]
    if_independent = class_totals.copy()
    for name, cells in hashes.items():
        sharing = others_with(cells + label_hashes)
        if _values_recur(settings.kinds[name], rows.columns[name]):
            sharing += weights
        chances = sharing / class_totals
        if_independent *= chances
        estimates.append(by_near_misses(cells, chances))
    return max(*estimates, share_of_weight(if_independent))


def _values_recur(kind: Kind, column: Column) -> bool:
    """Whether a value that one row has may well come again, as categories and codes do."""
    if kind.reads == "quantity":
        values = column.numbers()[0]
        return not (values != np.trunc(values))[np.isfinite(values)].any()
    return kind.reads == "category"
