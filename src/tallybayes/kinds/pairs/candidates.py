"""The pairs that tuning chooses among, counted on its sample.

Every pair of the most telling columns is tried in one way. Those that show promise are then tried
with other smoothing.
"""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from tallybayes.data import vocabulary as words
from tallybayes.data.batches import Batch
from tallybayes.data.bins import bins_of
from tallybayes.data.columns import Floats, Ids
from tallybayes.data.frames import Name
from tallybayes.kernel import MISSING, loops
from tallybayes.kinds.base import Kind, Scoring
from tallybayes.kinds.leave_one_out import HeldOut, Margins
from tallybayes.kinds.pairs.edges import quantile_edges
from tallybayes.kinds.pairs.options import Pair
from tallybayes.kinds.pairs.terms import PairEstimate, side_kernel
from tallybayes.kinds.quantities import numbers_in
from tallybayes.threads import in_threads

_ROWS_A_CELL = 3
_LEAST_BINS, _MOST_BINS = 4, 24
_FIRST_SMOOTHING = 0.06
_OTHER_SMOOTHINGS = (0.0, 0.03, 0.12)
_MOST_CANDIDATES = 2000
_MOST_WORK = 30_000_000  # Candidates × rows.
_MOST_COUNTS = 200_000  # In one pair's table.
_ROWS_A_VALUE = 5  # A column whose values recur less often than this is not paired.


class _SampledSide:
    """A column of the sample as `size` indices, numbered as a pair's `Side` numbers them."""

    def __init__(self, name: Name, kind: Kind, sample: Batch, n_bins: int) -> None:
        self.name = name
        self.edges: tuple[float, ...] | None = None
        if kind.reads == "category":
            vocabulary = words.Vocabulary()
            ids, n_values = sample.columns[name].ids(vocabulary, add=True), len(vocabulary)
        else:
            values, _ = numbers_in(sample, name, None)
            edges = quantile_edges(values, sample.row_weights(), n_bins)
            ids, n_values = bins_of(values, edges), len(edges) + 1
            self.edges = tuple(edges.tolist())
        self.indices, self.size = ids - np.int32(MISSING), n_values + 1
        self._rows = np.bincount(self.indices, sample.weights, self.size).astype(np.float64)
        self._kernels: dict[float, Floats | None] = {}

    def kernel(self, smoothing: float) -> Floats | None:
        if self.edges is not None and smoothing not in self._kernels:
            self._kernels[smoothing] = side_kernel(self._rows, smoothing)
        return self._kernels.get(smoothing)


class PairCandidates:
    """Pairs of the `ranked` columns, each with its leave-one-out term.

    `classes` is the class of each row of the `sample`, and `scoring_of` gives a pair's settings.
    """

    def __init__(
        self,
        ranked: Sequence[Name],
        kinds: Mapping[Name, Kind],
        scoring_of: Callable[[Pair], Scoring],
        sample: Batch,
        classes: Ids,
        held: HeldOut,
    ) -> None:
        self._kinds, self._scoring_of = kinds, scoring_of
        self._sample, self._classes, self._held = sample, classes, held
        self._n_rows = float(sample.row_weights().sum()) / held.unit
        chosen = {side.name: side for side in self._pairable(ranked)}
        self._sides = {name: chosen[name] for name in kinds if name in chosen}

    def _pairable(self, ranked: Sequence[Name]) -> list[_SampledSide]:
        """Take columns while their pairs are affordable, but not constant ones or copies."""
        # An even number, so that one edge is the median.
        n_bins = 2 * round(math.sqrt(self._n_rows / _ROWS_A_CELL) / 2)
        n_bins = min(max(n_bins, _LEAST_BINS), _MOST_BINS)
        chosen: dict[bytes, _SampledSide] = {}
        n_classes, work = self._held.n_classes, 0

        def side_of(_: int, name: Name) -> _SampledSide:
            return _SampledSide(name, self._kinds[name], self._sample, n_bins)

        for side in in_threads(side_of, ranked, self._held.jobs):
            content = side.indices.tobytes()
            recurs = side.size <= 2 + self._n_rows / _ROWS_A_VALUE
            if not (recurs and np.ptp(side.indices)) or content in chosen:
                continue
            for other in chosen.values():
                n_groups = min(len(self._held), side.size * other.size * n_classes)
                work += max(len(self._sample), n_groups * n_classes)
            affordable = work <= _MOST_WORK and math.comb(len(chosen) + 1, 2) <= _MOST_CANDIDATES
            if len(chosen) >= 2 and not affordable:
                break
            chosen[content] = side
        return list(chosen.values())

    @property
    def combinations(self) -> list[tuple[Name, Name]]:
        return list(itertools.combinations(self._sides, 2))

    def first_try(self, columns: tuple[Name, Name]) -> dict[Pair, Margins]:
        """The pair of one of the `combinations`, unless its table would be too large."""
        return self._tried(*columns, [_FIRST_SMOOTHING])

    def variants(self, pair: Pair) -> dict[Pair, Margins]:
        """Other tries of the same two columns: smoothed less or more."""
        if not (pair.first_edges or pair.second_edges):
            return {}
        return self._tried(pair.first, pair.second, _OTHER_SMOOTHINGS)

    def _tried(self, first: Name, second: Name, smoothings: Sequence[float]) -> dict[Pair, Margins]:
        a, b, held = self._sides[first], self._sides[second], self._held
        if a.size * b.size * held.n_classes > _MOST_COUNTS:
            return {}
        joint = a.indices * np.int32(b.size) + b.indices
        counts = np.zeros((a.size, b.size, held.n_classes))
        flat = counts.reshape(-1, held.n_classes)
        loops.count_values(flat, joint, self._classes, self._sample.weights)
        groups = held.groups(joint.take(held.indices), len(flat))
        tries = {}
        for smoothing in smoothings:
            kernels = a.kernel(smoothing), b.kernel(smoothing)
            used = 0.0 if all(kernel is None for kernel in kernels) else smoothing
            pair = Pair(
                first, second, a.edges, b.edges, smoothing=used, alpha=Pair.alpha * held.unit
            )
            if pair not in tries:
                tries[pair] = PairEstimate(counts, kernels, self._scoring_of(pair)).margins(groups)
        return tries
