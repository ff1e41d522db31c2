"""Scoring a pair, with every row counted or with one left out."""

from collections.abc import Iterator, Sequence

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.columns import Floats
from tallybayes.kernel import loops
from tallybayes.kinds.base import Factor, Scoring, Skip, Summary, Terms
from tallybayes.kinds.count_arrays import commonest
from tallybayes.kinds.leave_one_out import HeldOut, LeaveOneOut, Margins, RowGroups
from tallybayes.kinds.monotone import monotone_table
from tallybayes.kinds.numeric.bin_sharing import bin_positions, sharing
from tallybayes.kinds.pairs.counts import PairCounts
from tallybayes.terms import Lookup


def side_kernel(rows: Floats, smoothing: float) -> Floats | None:
    """How a numeric side's bins share, given the rows at each index, or None if they do not.

    Missing values keep their own count, and two bins are two categories.
    """
    if not smoothing or len(rows) <= 3 or not rows[1:].any():
        return None
    kernel = np.eye(len(rows))
    kernel[1:, 1:] = sharing(bin_positions(rows[1:]), smoothing)
    return kernel


class PairEstimate:
    """A pair's `logs` at weight 1, from counts shaped as in PairCounts and each side's kernel."""

    def __init__(self, counts: Floats, kernels: Sequence[Floats | None], scoring: Scoring) -> None:
        self._alpha = scoring.kind.alpha
        self.counts = counts
        if not scoring.missing_is_value:
            self.counts = counts.copy()
            self.counts[0] = self.counts[:, 0] = 0
        both = np.ascontiguousarray(self.counts)
        firsts, seconds = np.ones(both.shape[1]) @ both, both.sum(axis=0)
        self.totals = firsts.sum(axis=0)
        if kernels[0] is not None:
            both = (kernels[0] @ both.reshape(len(both), -1)).reshape(both.shape)
            firsts = kernels[0] @ firsts
        if kernels[1] is not None:
            both, seconds = kernels[1] @ both, kernels[1] @ seconds
        flat = both.reshape(-1, len(self.totals))
        self._sums = flat, firsts, seconds, self.totals
        self.logs: Floats = np.empty(both.shape)
        self._unordered = self.logs
        loops.pair_logs(self.logs.reshape(flat.shape), self._sums, self._alpha)
        if any(scoring.directions) and len(self.totals) == 2:
            self.logs = monotone_table(self.logs, self.counts, scoring.directions)

    @classmethod
    def of(cls, counts: PairCounts, scoring: Scoring) -> "PairEstimate":
        kernels = []
        for axis, side in enumerate(counts.sides):
            smoothing = 0 if side.edges is None else scoring.kind.smoothing
            kernels.append(side_kernel(counts.counts.sum(axis=(1 - axis, 2)), smoothing))
        return cls(counts.counts, kernels, scoring)

    def margins(self, groups: RowGroups) -> Margins:
        """Leave out rows that are grouped by their flat index in the two sides."""
        n_classes = len(self.totals)
        values, classes, amounts, _ = groups
        # Leaving a row out changes nothing in the other classes, nor where its value is skipped.
        logs = np.ascontiguousarray(self.logs).reshape(-1, n_classes)
        margins = np.empty((len(values), n_classes), np.float32)
        loops.pair_margins(margins, logs, self._sums, (values, classes, amounts), self._alpha)
        if self.logs is not self._unordered:
            # Pooled bins hang less on one row, so this errs towards too little weight.
            pooling = (self.logs - self._unordered).reshape(-1, n_classes)[values, classes]
            margins[np.arange(len(values)), 1 - classes] -= pooling
        return Margins(margins, groups.rows)


class PairTerms(Terms):
    """log((observed + α) / (expected + α)), from `table`.

    It is shaped like the counts, with a last row and column of zeros for unseen values.
    """

    def __init__(self, counts: PairCounts, scoring: Scoring) -> None:
        self.sides = counts.sides
        estimate = PairEstimate.of(counts, scoring)
        self._all_counts, self._counts = counts.counts, estimate.counts
        self._skips_missing = not scoring.missing_is_value
        self._totals = np.where(estimate.totals > 0, estimate.totals, 1)
        a, b, n_classes = estimate.logs.shape
        self.table = np.zeros((a + 1, b + 1, n_classes))
        self.table[:a, :b] = scoring.weight * estimate.logs

    def add_to(self, scores: Floats, batch: Batch) -> list[str]:
        first, second = (side.indices(batch, add=False) for side in self.sides)
        a, b, n_classes = self.table.shape
        # An index of -1 wraps round to the zeros at the end of a row, or of the table.
        loops.add_rows(scores, first * np.int32(b) + second, self.table.reshape(a * b, n_classes))
        return []

    def explain(self, row: Batch) -> Iterator[Factor | Skip]:
        # Each column reports its own missing or unseen value.
        a, b = (int(side.indices(row, add=False)[0]) for side in self.sides)
        if min(a, b) >= (1 if self._skips_missing else 0):
            first, second = (side.formatted() for side in self.sides)
            yield Factor(f"{first[a]} × {second[b]}", self.table[a, b])

    def summary(self, limit: int | None) -> Summary:
        occupied = np.argwhere(self._counts.any(axis=2))
        shown = occupied[commonest(self._counts.sum(axis=2)[tuple(occupied.T)], limit)]
        first, second = (side.formatted() for side in self.sides)
        counts = self._counts[tuple(shown.T)]
        values: list[str | None] = [f"{first[a]} × {second[b]}" for a, b in shown]
        return Summary(values, counts, counts / self._totals, len(occupied))

    def describe(self) -> Lookup:
        axes = tuple(side.axis for side in self.sides)
        counts = np.pad(self._all_counts, [(0, 1), (0, 1), (0, 0)])
        return Lookup(axes, self.table, counts, self._skips_missing)

    @classmethod
    def join_counts(cls, counts: PairCounts, scoring: Scoring, plan: loops.RowPlan) -> bool:
        sides, pair = counts.sides, scoring.kind
        if any(scoring.directions) or any(
            s.edges is not None and s.unit != "number" for s in sides
        ):
            return False
        first, second = ((s.name, s.vocabulary if s.edges is None else s.edges) for s in sides)
        return plan.pair(
            pair.key,
            not scoring.missing_is_value,
            *first,
            *second,
            counts.counts.reshape(-1, counts.counts.shape[2]),
            pair.smoothing,
            pair.alpha,
            scoring.weight,
        )


class PairLeaveOneOut(LeaveOneOut):
    def __init__(self, counts: PairCounts, scoring: Scoring, held: HeldOut) -> None:
        super().__init__(scoring.kind, held)
        first, second = (side.indices(held.batch, add=False) for side in counts.sides)
        a, b, _ = counts.counts.shape
        self._counts, self._groups = counts, held.groups(first * b + second, a * b)

    def margins(self, scoring: Scoring) -> Margins:
        return PairEstimate.of(self._counts, scoring).margins(self._groups)
