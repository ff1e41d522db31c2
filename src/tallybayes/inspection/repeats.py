"""What a model shows of rows that were not independent: exact repeats, or one customer's."""

import numpy as np

from tallybayes.data.columns import Array
from tallybayes.data.frames import Name
from tallybayes.model.scorer import Scorer
from tallybayes.terms import Combinations, Lookup, Tokens

# A designed table, with every value equally often, has a common factor though no row repeats.
_FEWEST_DISTINCT_COUNTS = 6


def times_learnt(scorer: Scorer) -> int:
    """How many times over the rows were learnt: the greatest factor common to all counts."""
    counts = [scorer.tally.class_counts]
    for shape in map(scorer.describe, scorer.parts):
        if isinstance(shape, Lookup):
            counts.append(shape.counts.ravel())
        elif isinstance(shape, Tokens) and shape.texts is not None:
            counts.append(shape.texts)
    distinct = np.unique(np.concatenate(counts))
    if len(distinct) <= _FEWEST_DISTINCT_COUNTS or (distinct % 1).any() or distinct[-1] > 2**53:
        return 1
    return int(np.gcd.reduce(distinct.astype(np.int64)))


def group_size(sizes: Array) -> float:
    """The size of the average row's group, by which groups multiply the variance of a share."""
    return float(sizes @ sizes / sizes.sum())


def rows_in_a_group(scorer: Scorer) -> tuple[tuple[Name, ...], float]:
    """The columns in which groups of rows agree, and their `group_size`."""
    for shape in map(scorer.describe, scorer.parts):
        if isinstance(shape, Combinations):
            return shape.columns, max(group_size(shape.counts.sum(axis=1)), 1)
    times = times_learnt(scorer)
    return tuple(scorer.settings.scored) if times > 1 else (), times
