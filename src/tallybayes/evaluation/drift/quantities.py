"""Comparing a column's new numbers or dates with its training counts."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.bins import bin_names, bins_of
from tallybayes.data.cells import format_number
from tallybayes.data.columns import Floats
from tallybayes.data.cycles import Cycle
from tallybayes.evaluation.drift import stability
from tallybayes.evaluation.drift.comparisons import (
    MOST_MOVES,
    Change,
    Comparison,
    change_of_rows,
    equal_runs,
    largest_moves,
)
from tallybayes.evaluation.drift.results import MISSING_VALUES, Move
from tallybayes.evaluation.drift.stability import Shift
from tallybayes.kinds.quantities import numbers_in
from tallybayes.terms import Intervals, Lookup, Normal

_DECILES = 10
# Three weeks and a part have some weekdays once more than others, which is an index of 0.02.
_FEWEST_TURNS = 3
_MOST_ISOLATED = 0.1  # The share of rows in a turn that has no neighbour.
_DEVIATIONS = 3
_SINGLE_PRECISION = 1e-6  # Relative. Storing a number in 32 bits moves it by less.
_LARGEST_NUMBER = 1e100  # Squares of anything less can be summed.


class BinComparison(Comparison):
    """Groups numbers by the deciles of training, as nearly as the term's bins allow.

    There is one more group on each side of the training range.
    """

    def __init__(self, shape: Lookup, axis: Intervals) -> None:
        self._axis = axis
        counts = shape.value_counts.sum(axis=1)
        self._low, self._high = _training_range(axis.points)
        starts = equal_runs(counts, _DECILES)
        if axis.unit == "date":  # Dates move on, so only those before training are a change.
            starts = np.zeros(1, np.intp)
        self._edges = axis.edges[starts[1:] - 1]
        inside = np.add.reduceat(counts, starts)
        # The deciles are followed by the values below the range, above it, and missing.
        self._training = np.append(inside, [0, 0, shape.missing_counts.sum()])
        self._new = np.zeros(len(self._training))

    def add(self, batch: Batch) -> None:
        values, _ = numbers_in(batch, self._axis.column, self._axis.unit)
        n_groups = len(self._new)
        below, above = n_groups - 3, n_groups - 2
        groups = bins_of(values, self._edges) % n_groups
        groups[values < self._low] = below
        if self._axis.unit != "date":
            groups[values > self._high] = above
        self._new += np.bincount(groups, minlength=n_groups)

    def change(self) -> Change:
        unit, points = self._axis.unit, self._axis.points
        shift = stability.shift_of_counts(self._training, self._new)
        if not len(points):
            return change_of_rows(shift, ["(any value)", "", ""], self._training, self._new, 0)
        low, high = (format_number(float(points[end]), unit, 3) for end in (0, -1))
        names = bin_names(self._edges, unit) if len(self._edges) else ["(within the range)"]
        names += [f"below {low}, the least in training", f"above {high}, the most in training"]
        outside = self._new[-3:-1].sum()
        change = change_of_rows(shift, names, self._training, self._new, outside)
        return replace(change, training_range=(low, high))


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
        low -= _SINGLE_PRECISION * abs(finite[0])
        high += _SINGLE_PRECISION * abs(finite[-1])
    return low, high


class CycleComparison(Comparison):
    """Compares dates by a cycle, such as the week. `dates` is the axis of their column's own term.

    One day's rows are all on one weekday, and that is no drift. So the dates of both sides must go
    round the cycle several times.
    """

    def __init__(self, shape: Lookup, axis: Intervals, cycle: Cycle, dates: Intervals) -> None:
        self._axis, self._cycle = axis, cycle
        self._training = shape.value_counts.sum(axis=1)
        self._new = np.zeros(len(self._training))
        self._training_turns = _rows_by_turn(cycle, dates.points, dates.point_counts.sum(axis=1))
        self._new_turns: Counter[float] = Counter()

    def add(self, batch: Batch) -> None:
        dates, _ = numbers_in(batch, self._axis.column, "date")
        dates = dates[np.isfinite(dates)]
        self._new += np.bincount(self._axis.bins(dates), minlength=len(self._new))
        self._new_turns.update(_rows_by_turn(self._cycle, dates, np.ones(len(dates))))

    def change(self) -> Change:
        if not (_goes_round(self._training_turns) and _goes_round(self._new_turns)):
            return Change(Shift(), moves=[])
        starts = equal_runs(self._training, _DECILES)
        shift = stability.shift_of_counts(
            np.add.reduceat(self._training, starts), np.add.reduceat(self._new, starts)
        )
        return Change(shift, largest_moves(self._axis.labels(), self._training, self._new))


def _rows_by_turn(cycle: Cycle, dates: Floats, rows: Floats) -> dict[float, float]:
    """Add up the rows in each turn of a cycle, such as each week, by the turn's number."""
    turns, indices = np.unique(np.floor((dates + cycle.offset) / cycle.period), return_inverse=True)
    return dict(zip(turns.tolist(), np.bincount(indices, rows).tolist(), strict=True))


def _goes_round(rows: Mapping[float, float]) -> bool:
    """Whether rows are spread over several turns, and nearly all in consecutive ones.

    The first days of some months are in several weeks, but their weekdays are an accident.
    """
    total = sum(rows.values())
    isolated = sum(n for turn, n in rows.items() if turn - 1 not in rows and turn + 1 not in rows)
    return isolated < _MOST_ISOLATED * total and _FEWEST_TURNS * max(rows.values()) <= total


class MomentComparison(Comparison):
    """A normal curve keeps only moments, and the values behind them may be far from normal.

    So only what holds for any distribution is tested: the mean, and Chebyshev's bound of 1/k²
    on the share that lies k deviations from it.
    """

    def __init__(self, shape: Normal) -> None:
        self._shape = shape
        self._n_training = float(shape.counts.sum())
        shares = shape.counts / (self._n_training or 1)
        self._mean = float(shares @ shape.means)
        variance = float(shares @ (shape.deviations**2 + (shape.means - self._mean) ** 2))
        self._variance = max(variance, (_SINGLE_PRECISION * self._mean) ** 2, 1 / _LARGEST_NUMBER)
        self._rows = self._present = self._far = 0
        self._sum = self._squares = 0.0

    def add(self, batch: Batch) -> None:
        values, _ = numbers_in(batch, self._shape.column, self._shape.unit)
        offsets = (values[~np.isnan(values)] - self._mean).clip(-_LARGEST_NUMBER, _LARGEST_NUMBER)
        distances = -offsets if self._shape.unit == "date" else np.abs(offsets)
        self._rows += len(values)
        self._present += len(offsets)
        self._far += int((distances > _DEVIATIONS * math.sqrt(self._variance)).sum())
        self._sum += float(offsets.sum())
        self._squares += float(offsets @ offsets)

    def change(self) -> Change:
        far_share = min(self._far / max(self._present, 1), 1 / _DEVIATIONS**2)
        training = np.array([1 - far_share, far_share]) * self._n_training
        training = np.append(training, self._shape.missing_counts.sum())
        new = np.array([self._present - self._far, self._far, self._rows - self._present], float)
        shift = stability.shift_of_counts(training, new)
        names = [f"{side} {_DEVIATIONS} deviations of the mean" for side in ("within", "beyond")]
        moves = largest_moves([*names, MISSING_VALUES], training, new)
        if self._present and self._n_training and self._shape.unit != "date":
            difference = self._sum / self._present
            variance = max(self._variance, self._squares / self._present - difference**2)
            of_means = stability.shift_of_means(
                difference, variance, self._n_training, self._present
            )
            mean = Move("(mean)", self._mean, self._mean + difference, is_share=False)
            moves.insert(0 if of_means.psi > shift.psi else len(moves), mean)
            shift += of_means
        return Change(
            shift,
            moves[:MOST_MOVES],
            missing=float(new[-1] / new.sum()),
            training_missing=float(training[-1] / training.sum()),
        )
