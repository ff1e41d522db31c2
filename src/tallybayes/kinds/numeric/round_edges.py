"""A few bins that a person can read: round edges, no bin tiny, and the classes told apart."""

from dataclasses import replace

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.bins import bins_of, pooled, quantile_bins
from tallybayes.data.columns import Array, Floats, Ids
from tallybayes.data.frames import Name
from tallybayes.data.round_numbers import roundest
from tallybayes.kernel import MISSING, loops
from tallybayes.kinds.base import Kind, Scoring
from tallybayes.kinds.estimates import LeaveOneOutFrequencies
from tallybayes.kinds.leave_one_out import HeldOut, LeaveOneOut, Margins
from tallybayes.kinds.monotone import monotone_probabilities
from tallybayes.kinds.numeric.bin_sharing import bin_positions, default_smoothing, sharing
from tallybayes.kinds.numeric.options import Numeric
from tallybayes.kinds.quantities import numbers_in

_CANDIDATES = 40  # Fine bins, which are then joined.
_LEAST_SHARE = 0.05  # Of a column's values in each bin, as is usual for scorecards.
# Of log-likelihood. On eleven tables, 0.3 with counts smoothed as for soft bins had a log-loss
# 0.3% below that of six quantile bins. With a cost of 1 it was 0.3% above, and unsmoothed 1.7%.
_BIN_COST = 0.3
_FOLDS = 5


class EdgeSearch:
    """Joins one column's fine bins into at most `most`, or as many as the kind's own `bins`.

    Attributes
    ----------
    kind : Numeric
        The given kind, with the edges that all the rows choose.
    bins : ndarray of shape (n_rows,)
        Each row's fine bin, or MISSING.
    """

    def __init__(self, kind: Numeric, name: Name, rows: Batch, classes: Ids, most: int) -> None:
        self._n_bins, self._direction = kind.bins or most, kind.direction
        self._classes, self._weights = classes, rows.row_weights()
        values, unit = numbers_in(rows, name, None)
        edges = _candidates(values, self._weights, unit, max(_CANDIDATES, 2 * self._n_bins))
        self.bins, self._n_fine = bins_of(values, edges), len(edges) + 1
        chosen = edges[self.cuts(slice(None)) - 1].tolist()
        self.kind = replace(kind, edges=chosen, bins=None, strategy="soft", smoothing=None)

    def counts(self, rows: Array | slice) -> Floats:
        """Some rows' counts, shaped (fine bins, classes)."""
        counts = np.zeros((self._n_fine, self._classes.max() + 1))
        loops.count_values(counts, self.bins[rows], self._classes[rows], self._weights[rows])
        return counts

    def cuts(self, rows: Array | slice) -> Array:
        """The fine bins at which some rows would start a new bin."""
        # Weights may be on any scale, and the evidence is that of the rows.
        counts = self.counts(rows) / self._weights.mean()
        filled = np.flatnonzero(counts.any(axis=1))
        if len(filled) < 2:
            return filled[:0]
        return np.asarray(filled[_best_cuts(counts[filled], self._n_bins, self._direction)])


class CrossFittedBins(LeaveOneOut):
    """Scores each row by edges that were chosen without its fold.

    Edges fit chance a little. Scored by its own edges, a column of noise would earn a weight.
    """

    def __init__(self, kind: Kind, search: EdgeSearch, held: HeldOut) -> None:
        super().__init__(kind, held)
        self._search = search
        self._by_fold: list[LeaveOneOutFrequencies] = []

    def _frequencies(self, fold: int, class_counts: Floats) -> LeaveOneOutFrequencies:
        search, fine = self._search, self._search.bins[self.held.indices]
        cuts = search.cuts(np.arange(len(search.bins)) % _FOLDS != fold)
        counts = np.add.reduceat(search.counts(slice(None)), [0, *cuts])
        bins = np.where(fine == MISSING, MISSING, np.searchsorted(cuts, fine, "right"))
        return LeaveOneOutFrequencies(counts, bins, class_counts, self.held)

    def margins(self, scoring: Scoring) -> Margins:
        if not self._by_fold:
            self._by_fold = [self._frequencies(f, scoring.class_counts) for f in range(_FOLDS)]
        tables, rows = zip(*(each.margins(scoring) for each in self._by_fold), strict=True)
        starts, folds = np.cumsum([0, *map(len, tables)]), self.held.indices % _FOLDS
        return Margins(np.vstack(tables), (np.choose(folds, rows) + starts[folds]).astype(np.int32))


def _candidates(values: Floats, weights: Floats, unit: str | None, n_bins: int) -> Floats:
    """Quantiles, each moved to the roundest number within half a bin's rows of it."""
    finite = np.isfinite(values)
    distinct, totals = pooled(values[finite], weights[finite])
    _, bins = quantile_bins(distinct, distinct, totals, n_bins)
    below = np.cumsum(totals)[:-1] / totals.sum()  # The share under each gap between values.
    quantiles, slack = below[np.diff(bins) > 0], 0.49 / n_bins
    lows = distinct[np.searchsorted(below, quantiles - slack)]
    highs = distinct[np.searchsorted(below, quantiles + slack, "right")]
    edges = np.array([roundest(a, b, unit) for a, b in zip(lows, highs, strict=True)])
    # Two edges with no value between them would make an empty bin.
    return edges[np.unique(np.searchsorted(distinct, edges), return_index=True)[1]]


def _best_cuts(counts: Floats, n_bins: int, direction: int) -> Array:
    """Join fine bins into at most `n_bins`, and give where each but the first starts.

    Dynamic programming finds the bins under which the classes are likeliest.
    """
    gains = _gains(counts, n_bins, direction)
    best, starts = [gains[0]], []  # For each number of bins, and each place where they stop.
    for _ in range(min(n_bins, len(counts)) - 1):
        options = best[-1][:, None] + gains
        best.append(options.max(axis=0))
        starts.append(options.argmax(axis=0))
    n_cuts, cuts = int(np.argmax([each[-1] for each in best])), [len(counts)]
    for start_of in reversed(starts[:n_cuts]):
        cuts.append(start_of[cuts[-1]])
    return np.array(cuts[:0:-1], np.intp)


def _gains(counts: Floats, n_bins: int, direction: int) -> Floats:
    """The log-likelihood, less its cost, of each run of fine bins [start, stop) as one bin."""
    sizes = counts.sum(axis=1)
    is_monotone = direction and counts.shape[1] == 2
    if is_monotone:
        counts = monotone_probabilities(counts, np.ones(2), direction)
    else:
        counts = sharing(bin_positions(sizes), default_smoothing(sizes)) @ counts
    shares = counts / counts.sum(axis=1, keepdims=True)
    rows = _run_sums(sizes)
    likelihoods = sum(_x_log_x(_run_sums(sizes * each)) for each in shares.T) - _x_log_x(rows)
    allowed = rows >= min(_LEAST_SHARE, 0.5 / n_bins) * sizes.sum()
    if is_monotone:  # A cut among bins that were pooled could leave their rates out of order.
        allowed[1:-1][np.isclose(shares[1:, 0], shares[:-1, 0])] = False
    return np.where(allowed, likelihoods - _BIN_COST, -np.inf)


def _run_sums(values: Floats) -> Floats:
    """The sum of values[start:stop], for every start and stop."""
    before = np.append(0, np.cumsum(values))
    return np.asarray(np.maximum(before - before[:, None], 0))


def _x_log_x(x: Floats) -> Floats:
    return np.asarray(x * np.log(np.where(x > 0, x, 1)))
