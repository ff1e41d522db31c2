"""Telling a column that only names its rows from one that describes them.

Every function takes a sample of distinct rows, each with the total weight of its repeats.
"""

import dataclasses
import math
import re

import numpy as np

from tallybayes.data import vocabulary as words
from tallybayes.data.batches import Batch
from tallybayes.data.columns import EXACT_INTEGERS, Array, Floats
from tallybayes.data.frames import Name

LEAST_ROWS = 100  # In fewer, a measurement may well never repeat.
_MOSTLY_DISTINCT, _DISTINCT_STRINGS, _ALL_DISTINCT = 0.9, 0.95, 0.99
# Matches id, Customer ID, order_id, orderId, id_client and uuid, but not paid or GRID.
_NAME = re.compile(r"(?<![A-Za-z])(?i:(uu|gu)?id)(?![a-z]|[A-Z]{2})|[a-z](Id|ID)$")
# The birthday problem: chance gives one tie for every two pairs of consecutive numbers. With 30
# such pairs, it gives as few as one for every eight in about 1 column of 5,000.
_LEAST_NEIGHBOURS, _NEIGHBOURS_A_TIE = 30, 8
_LARGE = 100_000
_KOLMOGOROV_LIMIT = 1.95  # Of √n times the distance, which 1 uniform column in 1,000 exceeds.
_CHANCE_Z = 3.5  # Of chi-squared, which an unrelated column seldom exceeds.
_MANY_REPEATS = 5
_UNEVEN_SHARE = 0.2


def identifier_reason(sample: Batch, name: Name) -> str | None:
    """Say why a column of numbers or dates is an identifier, if it is one."""
    column = sample.columns[name]
    values = column.numbers()[0]
    rows = np.flatnonzero(np.isfinite(values))
    if len(rows) < LEAST_ROWS:
        return None
    values = values[rows]
    whole = column.type == "number" and bool((values == np.floor(values)).all())
    if not whole and not _NAME.search(str(name)):
        return None
    distinct = np.unique(values)
    if len(distinct) < _MOSTLY_DISTINCT * len(values):
        return None
    all_distinct = len(distinct) >= _ALL_DISTINCT * len(values)
    if whole and number_the_rows(values, len(values)):
        reason = "its whole numbers just number the rows, like an identifier"
        return None if rows_recur(sample) and _alone_varies(sample, name) else reason

    ties, neighbours = len(values) - len(distinct), int((np.diff(distinct) == 1).sum())
    ties_by_chance = 0 < ties <= 2 * neighbours
    if _NAME.search(str(name)):
        reason = "it is named as an identifier, and its values almost never repeat"
    elif neighbours >= max(_LEAST_NEIGHBOURS, _NEIGHBOURS_A_TIE * ties):
        reason = "its whole numbers repeat less than chance allows, like identifiers"
    elif all_distinct and not ties_by_chance and _look_random(sample, rows, values):
        reason = "its large whole numbers look random and never repeat, like identifiers"
    else:
        return None
    # Pooling the repeated rows has removed the ties, if no other column tells those rows apart.
    return None if sample.row_weights().max() > 1 and _alone_varies(sample, name) else reason


def number_the_rows(values: Floats, n_rows: float) -> bool:
    """Whether some finite numbers, drawn from `n_rows` rows, could be those rows' numbers."""
    # Half of the numbers may be gone, as after a random split.
    if not len(values) or values.max() / 2 - values.min() / 2 >= n_rows:
        return False
    return not (values % 1).any() and len(np.unique(values)) >= _ALL_DISTINCT * len(values)


def may_identify(sample: Batch, name: Name) -> bool:
    """Whether a column of numbers is named as an identifier, and differs in every row."""
    if not _NAME.search(str(name)) or sample.row_weights().max() > 1:
        return False
    return len(np.unique(sample.columns[name].numbers()[0])) == len(sample)


def strings_identify(sample: Batch, name: Name, n_rows: int, n_distinct: int) -> bool:
    """Whether a column's strings, `n_distinct` in `n_rows`, almost never repeat."""
    share = _MOSTLY_DISTINCT if _NAME.search(str(name)) else _DISTINCT_STRINGS
    return n_rows >= LEAST_ROWS and n_distinct >= share * n_rows and not rows_recur(sample)


def rounded_together(sample: Batch, name: Name) -> tuple[int, int] | None:
    """If integers are too large for floats to tell apart, count the distinct values of each."""
    column = sample.columns[name]
    values = column.numbers()[0]
    if not (np.abs(values) >= EXACT_INTEGERS).any():
        return None
    integers = words.Vocabulary()
    column.ids(integers, add=True)
    n_floats = len(np.unique(values[~np.isnan(values)]))
    return (len(integers), n_floats) if n_floats < len(integers) else None


def rows_recur(sample: Batch) -> bool:
    """Whether whole rows recur, so that a value in one distinct row may still be a common one.

    A table that is merely doubled has all its rows repeat alike. Payees are common or rare.
    """
    weights = sample.row_weights()
    amounts, n_rows = np.unique(weights, return_counts=True)
    unusual = weights[weights != amounts[n_rows.argmax()]].sum()
    uneven = unusual >= _UNEVEN_SHARE * weights.sum() and not (weights % 1).any()
    return bool(uneven or np.median(weights) >= _MANY_REPEATS)


def _alone_varies(sample: Batch, name: Name) -> bool:
    """Whether the other columns have too few combinations to tell the rows apart."""
    others = {other: column for other, column in sample.columns.items() if other != name}
    return 2 * len(np.unique(dataclasses.replace(sample, columns=others).hashes())) <= len(sample)


def _look_random(sample: Batch, rows: Array, values: Floats) -> bool:
    if values.max() < _LARGE:
        return False
    return _is_uniform(values) and _is_unrelated(sample, rows, values)


def _is_uniform(values: Floats) -> bool:
    """Kolmogorov's test, over the values' own range."""
    halves = np.sort(values) / 2  # So that the range cannot overflow.
    positions = (halves - halves[0]) / (halves[-1] - halves[0])
    distance = np.abs(positions - np.linspace(0, 1, len(values))).max()
    return bool(distance * math.sqrt(len(values)) < _KOLMOGOROV_LIMIT)


def _is_unrelated(sample: Batch, rows: Array, values: Floats) -> bool:
    """Pearson's chi-squared test of the labels against quantile bins, coarse and then fine."""
    if sample.labels is None:
        return False
    _, classes = np.unique(sample.labels.hashes()[rows], return_inverse=True)
    ranks, n_classes = np.argsort(np.argsort(values)), int(classes.max()) + 1
    if n_classes == 1:  # The first rows of a sorted table cannot tell.
        return False
    for n_bins in (3, math.isqrt(len(values))):
        cells = ranks * n_bins // len(values) * n_classes + classes
        counts = np.bincount(cells, minlength=n_bins * n_classes).reshape(n_bins, n_classes)
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(values)
        freedom = (n_bins - 1) * (n_classes - 1)
        chi_squared = (np.square(counts - expected) / expected).sum()
        # Fisher's approximation, by which this difference is a standard normal variable.
        if math.sqrt(2 * chi_squared) - math.sqrt(2 * freedom - 1) > _CHANCE_Z:
            return False
    return True
