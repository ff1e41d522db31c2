"""A weight for each token, read from its counts.

With d the number of texts that have the token, u = 1/√d; H the entropy of its rates in the
classes, from 0 to 1; and χ² the statistic for its being independent of the class:

    weight = a·u + b·(1 − u)(1 − H) + c·(1 − u)·H + e·log(1 + χ²)

So a is the weight of a rare token, b of a common one that keeps to few classes, and c of a common
one that is spread over all. The four quantities that a, b, c and e multiply are its channels.
"""

import math
from typing import NamedTuple

import numpy as np

from tallybayes.data.bags import Bags
from tallybayes.data.columns import Array, Floats
from tallybayes.threads import map_in_threads

_ROWS_AT_ONCE = 2**14  # Few enough that the arrays for them stay in the cache.
_TINY = 1e-300  # Stands in for a zero that would be divided by, or have its logarithm taken.


class ClassSums(NamedTuple):
    """Sums over the classes for each token, whose count n is a rate r of its class's total."""

    counts: Floats  # Σ n
    rates: Floats  # Σ r
    rate_logs: Floats  # Σ r·log r
    squares: Floats  # Σ r·n

    @classmethod
    def of_one_class(cls, counts: Floats, class_totals: Floats) -> "ClassSums":
        rates = counts / np.maximum(class_totals, np.maximum(counts, _TINY))
        return cls(counts, rates, rates * np.log(np.maximum(rates, _TINY)), rates * counts)

    @classmethod
    def of(cls, table: Bags, families: Array, totals: Floats, jobs: int = 1) -> "ClassSums":
        """For a table's rows, given each one's family and the totals (families × classes)."""
        sums = np.empty((len(cls._fields), table.n))

        def fill(start: int) -> None:
            rows = slice(start, start + _ROWS_AT_ONCE)
            part = table.run(rows)
            class_totals = totals[np.repeat(families[rows], part.sizes()), part.ids]
            entries = cls.of_one_class(part.values, class_totals)
            owners = part.owners()
            for total, each in zip(sums, entries, strict=True):
                total[rows] = np.bincount(owners, each, part.n)

        map_in_threads(fill, range(0, table.n, _ROWS_AT_ONCE), jobs)
        return cls(*sums)

    def replaced(self, ids: Array, old: "ClassSums", new: "ClassSums") -> "ClassSums":
        """The sums of some tokens, with one class's part in each changed."""
        parts = zip(self, old, new, strict=True)
        return ClassSums(*(sums.take(ids) - before + after for sums, before, after in parts))


def channels(
    sums: ClassSums, texts: Floats, family_totals: Floats, n_classes: int, unit: float
) -> list[Floats]:
    """Each token's four channels. `family_totals` is the count of all tokens in its family."""
    rarity = np.sqrt(unit / np.maximum(texts, unit))
    rates = np.maximum(sums.rates, _TINY)
    entropy = np.log(rates) - sums.rate_logs / rates
    spread = np.clip(entropy / math.log(max(n_classes, 2)), 0, 1)
    chi_square = family_totals * (sums.squares / np.maximum(sums.counts, _TINY)) - sums.counts
    dependence = np.log1p(np.maximum(chi_square, 0) / unit)
    common = 1 - rarity
    return [rarity, common * (1 - spread), common * spread, dependence]


def combined(channels: list[Floats], by_family: Floats, families: Array) -> Floats:
    """Each token's weight, given a, b, c and e for each family (families × 4)."""
    weights = np.zeros(len(families))
    for channel, factors in zip(channels, by_family.T, strict=True):
        weights += channel * factors.take(families)
    return weights
