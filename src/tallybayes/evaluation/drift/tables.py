"""Comparing new rows with the counts of a term that is a table: categories, bins or a pair."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.bins import bin_names
from tallybayes.data.cells import format_number
from tallybayes.data.columns import Array, Floats
from tallybayes.data.periods import start_of
from tallybayes.data.vocabulary import Vocabulary, keys_of
from tallybayes.evaluation.drift import changes
from tallybayes.evaluation.drift.changes import Change, DesignEffects, Rates
from tallybayes.evaluation.drift.stability import Shift, rate_p_values
from tallybayes.inspection.counts_behind import indices_on
from tallybayes.kinds.quantities import numbers_in
from tallybayes.terms import Axis, Categories, Intervals, Lookup

_DECILES = 10
_MOST_GROUPS = 20  # For the index. There are more if each would still have so many rows:
_ROWS_IN_A_GROUP = 10
# Three weeks and a part have some weekdays once more than others, which is an index of 0.02.
_FEWEST_TURNS = 3
_MOST_ISOLATED = 0.1  # The share of rows in a turn that has no neighbour.


class TableComparison:
    """Counts the new rows in each cell of a table. Alone, it gives only the class rates."""

    def __init__(self, shape: Lookup) -> None:
        self._shape = shape
        self._counts = shape.counts.reshape(-1, shape.counts.shape[-1])
        self._training = self._counts.sum(axis=1)
        self._new = np.zeros(len(self._training))

    def cells(self, batch: Batch) -> Array:
        indices = [indices_on(axis, batch) for axis in self._shape.axes]
        return np.asarray(np.ravel_multi_index(indices, self._shape.counts.shape[:-1], mode="wrap"))

    def add(self, batch: Batch) -> None:
        self._new += np.bincount(self.cells(batch), minlength=len(self._new))

    def change(self, design: DesignEffects) -> Change:
        return Change(Shift(), [], self._rates(design))

    def _rates(self, design: DesignEffects) -> Rates:
        """The class shares to expect if each cell keeps those that it had in training.

        The term's own probabilities would not do: being smoothed, they differ between the rows
        that it learnt and fresh ones, even where nothing has changed.
        """
        counts, totals = self._counts, self._training[:, None]
        # A cell with no count gets the shares of those seen once, which it most resembles.
        once = counts[self._seen_once(design)]
        alike = (once if once.any() else counts).sum(axis=0)
        rates = np.tile(alike / (alike.sum() or 1), (len(counts), 1))
        np.divide(counts, totals, out=rates, where=totals > 0)
        if self._shape.skips_missing and len(self._shape.axes) == 1:
            rates[0] = counts.sum(axis=0) / totals.sum()
        rows = np.array([self._training / design.training, self._new / design.new])
        sizes, pooled = rows.sum(axis=1), rows.sum(axis=0) / rows.sum()
        means = rows @ rates / sizes[:, None]
        variances = pooled @ (rates - pooled @ rates) ** 2
        return Rates(means[0], means[1], rate_p_values(means, sizes, variances), rates, variances)

    def _seen_once(self, design: DesignEffects) -> Array:
        """Groups vary in size, so a value of one class is allowed nearly two of them."""
        in_one_class = np.count_nonzero(self._counts, axis=1) == 1
        return np.asarray(in_one_class & (self._training < 2 * design.training))

    def _grouped(
        self, names: list[str], training: Floats, new: Floats, starts: Array, design: DesignEffects
    ) -> Change:
        """As `Change.of_groups`, for groups that cover all but the missing values."""
        counts = np.column_stack([[training, new], [self._training[0], self._new[0]]])
        change = Change.of_groups(names, counts, design, np.append(starts, len(names)))
        unseen = float(self._new[-1] / self._new.sum())
        return replace(change, rates=self._rates(design), unseen=unseen)


def _equal_runs(counts: Floats, n_runs: float) -> Array:
    """Where to cut some counts into at most `n_runs` of about equal sum: each run's first index."""
    if len(counts) <= n_runs or not counts.any():
        return np.arange(len(counts))
    middles = (np.cumsum(counts) - counts / 2) / counts.sum()
    runs = np.minimum(np.floor(middles * n_runs), n_runs - 1)
    return np.flatnonzero(np.diff(runs, prepend=-1))


def moves_on(axis: Axis) -> bool:
    """Whether an axis is of dates, or of periods such as 2024-03, whose later values are normal."""
    if isinstance(axis, Intervals):
        return axis.unit == "date" and axis.cycle is None
    keys = (keys_of(axis.vocabulary, [i])[0] for i in range(len(axis)))
    return len(axis) > 0 and not axis.of_numbers and all(map(start_of, keys))


class CategoryComparison(TableComparison):
    """Groups rows by each frequent value, all rare ones and unseen ones."""

    def __init__(self, shape: Lookup, axis: Categories) -> None:
        super().__init__(shape)
        self._axis = axis

    def change(self, design: DesignEffects) -> Change:
        frequent = changes.frequent_values(self._training[1:] / design.training)
        training, new = changes.with_rare_and_unseen(
            self._training[1:], self._new[1:], frequent, self._seen_once(design)[1:]
        )
        names = [*keys_of(self._axis.vocabulary, frequent), "(rare values)", "(unseen values)"]
        fewest = min(training.sum() / design.training, new.sum() / design.new)
        runs = _equal_runs(training[:-2], max(_MOST_GROUPS, fewest / _ROWS_IN_A_GROUP))
        starts = np.append(runs, [len(frequent), len(frequent) + 1])
        return self._grouped(names, training, new, starts, design)


class TimeComparison(TableComparison):
    """Time moves on, so only a date before training is a change, or a value that is no period."""

    def __init__(self, shape: Lookup, axis: Axis) -> None:
        counts = np.array([shape.missing_counts, shape.value_counts.sum(axis=0), shape.counts[-1]])
        super().__init__(replace(shape, counts=counts))
        self._axis = axis

    def cells(self, batch: Batch) -> Array:
        if isinstance(self._axis, Intervals):
            dates, _ = numbers_in(batch, self._axis.column, "date")
            return np.where(np.isnan(dates), 0, 1 + (dates < _training_range(self._axis.points)[0]))
        found = Vocabulary()
        ids = batch.columns[self._axis.column].ids(found, add=True)
        cells = [1 if start_of(key) else 2 for key in keys_of(found)]
        return np.asarray(np.array([*cells, 0])[ids])

    def change(self, design: DesignEffects) -> Change:
        names = ["(periods)", "(unseen values)"]
        if isinstance(self._axis, Intervals):
            names = ["(as in training, or later)", "(before training)"]
        return self._grouped(names, self._training[1:], self._new[1:], np.arange(2), design)


class BinComparison(TableComparison):
    """Groups numbers by the deciles of training, and by each side of its range."""

    def __init__(self, shape: Lookup, axis: Intervals) -> None:
        super().__init__(shape)
        self._axis = axis
        self._outside = np.zeros((2, len(self._new)))  # The cells of those below, and above.

    def add(self, batch: Batch) -> None:
        values, _ = numbers_in(batch, self._axis.column, self._axis.unit)
        cells = self._axis.bins(values) + 1
        low, high = _training_range(self._axis.points)
        self._new += np.bincount(cells, minlength=len(self._new))
        for side, rows in zip(self._outside, (values < low, values > high), strict=True):
            side += np.bincount(cells[rows], minlength=len(side))

    def change(self, design: DesignEffects) -> Change:
        unit, points = self._axis.unit, self._axis.points
        starts = _equal_runs(self._training[1:-1], _DECILES)
        edges = self._axis.edges[starts[1:] - 1]
        names = bin_names(edges, unit) if len(edges) else ["(within the range)"]
        low, high = (
            (format_number(float(x), unit, 3) for x in points[[0, -1]]) if len(points) else "??"
        )
        names += [f"below {low}, the least in training", f"above {high}, the most in training"]
        inside = (self._new - self._outside.sum(axis=0))[1:-1]
        training = np.append(np.add.reduceat(self._training[1:-1], starts), [0, 0])
        new = np.append(np.add.reduceat(inside, starts), self._outside.sum(axis=1))
        change = self._grouped(names, training, new, np.arange(len(names)), design)
        return replace(change, unseen=float(self._outside.sum() / self._new.sum()))


def _training_range(points: Floats) -> tuple[float, float]:
    """Limits that surely hold every training value, though `points` are rounded."""
    if not len(points):
        return -math.inf, math.inf
    low, high = float(points[0]), float(points[-1])
    finite = points[np.isfinite(points)].tolist()
    # Rounding moved an end by less than twice the distance to its neighbour.
    if len(finite) > 1:
        low -= 2 * (finite[1] - finite[0])
        high += 2 * (finite[-1] - finite[-2])
    if finite:
        low -= changes.SINGLE_PRECISION * abs(finite[0])
        high += changes.SINGLE_PRECISION * abs(finite[-1])
    return low, high


class CycleComparison(TableComparison):
    """Compares dates by a cycle, such as the week. `dates` is the axis of their column's own term.

    One day's rows are all on one weekday, and that is no drift. So the dates of both sides must go
    round the cycle several times.
    """

    def __init__(self, shape: Lookup, axis: Intervals, dates: Intervals) -> None:
        super().__init__(shape)
        self._axis = axis
        self._training_turns = self._rows_by_turn(dates.points, dates.point_counts.sum(axis=1))
        self._new_turns: Counter[float] = Counter()

    def _rows_by_turn(self, dates: Floats, rows: Floats) -> dict[float, float]:
        """Add up the rows in each turn of the cycle, such as each week, by the turn's number."""
        cycle, finite = self._axis.cycle, np.isfinite(dates)
        assert cycle is not None
        turns, indices = np.unique(
            (dates[finite] + cycle.offset) // cycle.period, return_inverse=True
        )
        return dict(zip(turns.tolist(), np.bincount(indices, rows[finite]).tolist(), strict=True))

    def add(self, batch: Batch) -> None:
        super().add(batch)
        dates, _ = numbers_in(batch, self._axis.column, "date")
        self._new_turns.update(self._rows_by_turn(dates, np.ones(len(dates))))

    def change(self, design: DesignEffects) -> Change:
        if not (_goes_round(self._training_turns) and _goes_round(self._new_turns)):
            return Change(Shift(), [])
        training, new = self._training[1:-1], self._new[1:-1]
        starts = _equal_runs(training, _DECILES)
        return self._grouped(self._axis.labels(), training, new, starts, design)


def _goes_round(rows: Mapping[float, float]) -> bool:
    """Whether rows are spread over several turns, and nearly all in consecutive ones.

    The first days of some months are in several weeks, but their weekdays are an accident.
    """
    total = sum(rows.values())
    isolated = sum(n for turn, n in rows.items() if turn - 1 not in rows and turn + 1 not in rows)
    return isolated < _MOST_ISOLATED * total and _FEWEST_TURNS * max(rows.values()) <= total
