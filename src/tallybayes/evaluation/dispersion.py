"""How far groups and weights widen the play of chance in a count."""

import numpy as np

from tallybayes.data.columns import Array, Floats
from tallybayes.formulas import map_class

_BUCKETS = 1024  # Groups are added up by hash. Sums of independent groups are independent.
_FEWEST_WITH_CASES = 5  # Groups, to measure from them how cases cluster.


class Dispersion:
    """How much weight moves as one case: 1 for independent rows, 10 if each comes ten times.

    It is measured from the residuals, for right answers and then for each class.
    """

    def __init__(self) -> None:
        self._weight = self._squared_weights = self._squared_groups = 0.0
        self._whole_weights = True
        self._squares = np.zeros((2, 1))  # Σ w·r² and Σ w²·r².
        self._bucket_weights = np.zeros(_BUCKETS)
        self._bucket_sums = np.zeros((2, _BUCKETS, 1))  # Of the cases, and of the residuals.

    def add(
        self, probabilities: Floats, truth: Array, weights: Floats, groups: Array | None
    ) -> None:
        """Count scored rows. `groups` holds a hash of each one's group, if they have groups."""
        rows, best = np.arange(len(truth)), map_class(probabilities)
        cases = np.zeros((len(truth), 1 + probabilities.shape[1]))
        cases[:, 0], cases[rows, truth + 1] = best == truth, 1
        residuals = cases - np.column_stack([probabilities[rows, best], probabilities])
        if new := cases.shape[1] - self._squares.shape[1]:
            self._squares = np.pad(self._squares, ((0, 0), (0, new)))
            self._bucket_sums = np.pad(self._bucket_sums, ((0, 0), (0, 0), (0, new)))
        self._weight += float(weights.sum())
        self._squared_weights += float(weights @ weights)
        self._whole_weights &= not (weights % 1).any()
        self._squares += np.array([weights, weights**2]) @ residuals**2
        if groups is not None:
            sizes = np.bincount(np.unique(groups, return_inverse=True)[1], weights)
            self._squared_groups += float(sizes @ sizes)
            buckets = (groups % np.uint64(_BUCKETS)).astype(np.intp)
            self._bucket_weights += np.bincount(buckets, weights, _BUCKETS)
            for sums, values in zip(self._bucket_sums, (cases, residuals), strict=True):
                np.add.at(sums, buckets, weights[:, None] * values)

    @property
    def n_groups(self) -> int:
        """How many buckets hold a group; 0 if the rows have no groups."""
        return int(np.count_nonzero(self._bucket_weights))

    def units(self) -> Floats:
        if_independent, if_weighted = self._squares
        if_independent = np.where(if_independent > 0, if_independent, 1)
        units = np.ones(len(if_independent))
        # Whole weights count rows. Others only compare them, so their scale must not matter.
        if not self._whole_weights:
            units = np.maximum(if_weighted / if_independent, self._squared_weights / self._weight)
        if self.n_groups < 2:
            return units
        (cases, residuals), shares = self._bucket_sums, self._bucket_weights / self._weight
        centred = residuals - np.outer(shares, residuals.sum(axis=0))
        # Centring shrinks a large group's residual most.
        measured = (1 / (1 - shares)) @ centred**2 / if_independent
        # With no case in sight the residuals are all alike, so assume that groups go as one.
        others = ~np.isclose(cases, self._bucket_weights[:, None], atol=0)
        few = np.minimum((cases > 0).sum(axis=0), others.sum(axis=0)) < _FEWEST_WITH_CASES
        return np.asarray(np.max([units, measured, few * self._squared_groups / self._weight], 0))
