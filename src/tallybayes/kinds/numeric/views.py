"""The views of a numeric column: a date's place in a cycle, and a number as a code.

A cycle is the week, the day, the month or the year. A code, such as a postcode, is a category
that is unrelated to its neighbours.
"""

import copy
import dataclasses
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.bins import bins_of
from tallybayes.data.columns import ArrayColumn, Column, Floats, Ids
from tallybayes.data.cycles import CYCLES
from tallybayes.data.frames import Name
from tallybayes.kernel import MISSING, loops
from tallybayes.kinds.base import (
    Counts,
    Factor,
    Overdrawn,
    Scoring,
    Skip,
    State,
    Summary,
    Terms,
    View,
)
from tallybayes.kinds.categorical import CategoricalCounts, CategoricalTerms
from tallybayes.kinds.count_arrays import checked, first_negative, missing_rows, moved, remainder
from tallybayes.kinds.estimates import MEstimate
from tallybayes.kinds.leave_one_out import LEAST_PROBABILITY, HeldOut, LeaveOneOut, Margins
from tallybayes.kinds.quantities import numbers_for_view
from tallybayes.terms import Categories, Intervals, Lookup

# The kernel's width, as a share of the cycle, is this times n^(−1/5), as in Silverman's rule.
# With 5,000 rows that is 26 minutes of the day, or a week of the year.
_WIDTH = 0.1
_FOLDS = 5
_UNSMOOTHED = ("weekday", "day_of_month")  # Saturday is not like Friday, nor payday like its eve.


class CycleView(View):
    pass


class CycleCounts(Counts):
    wraps = True  # Whether the end of the cycle shares its counts with the start.

    def __init__(self, name: Name, kind: CycleView, n_classes: int) -> None:
        self.name, self._view = name, kind
        self.cycle = CYCLES[kind.name]
        self.counts = np.zeros((len(self.cycle.labels), n_classes))

    @property
    def observed(self) -> Floats:
        return np.asarray(self.counts.sum(axis=0))

    def bins(self, batch: Batch) -> Ids:
        seconds = numbers_for_view(batch, self._view, "date")
        return bins_of(self.cycle.positions(seconds), self.cycle.edges)

    def kernel(self) -> Floats:
        """How much of each bin's count goes to every other, round the circle."""
        n_bins, n_rows = len(self.counts), self.counts.sum()
        if self._view.name in _UNSMOOTHED or not n_rows:
            return np.eye(n_bins)
        steps = np.abs(np.arange(n_bins)[:, None] - np.arange(n_bins))
        distances = (np.minimum(steps, n_bins - steps) if self.wraps else steps) / n_bins
        return np.asarray(np.exp(-0.5 * np.square(distances / (_WIDTH * n_rows**-0.2))))

    def count(self, batch: Batch, classes: Ids) -> None:
        loops.count_values(self.counts, self.bins(batch), classes, batch.weights)

    def add(self, other: Self) -> None:
        self.counts = self.counts + other.counts

    def minus(self, other: Self) -> Self:
        result = copy.copy(self)
        result.counts = remainder(self.counts, other.counts)
        if overdrawn := first_negative(result.counts):
            index, c = overdrawn
            raise Overdrawn(self.cycle.labels[index], c)
        return result

    def decayed(self, factor: float) -> Self:
        result = copy.copy(self)
        result.counts = self.counts * factor
        return result

    def move_classes(self, indices: Ids, n_classes: int) -> None:
        self.counts = moved(self.counts, indices, n_classes)

    def content(self) -> Any:
        return self.counts.tolist()

    def state(self) -> State:
        return {"counts": self.counts}

    def restore(self, state: State) -> None:
        self.counts = checked(state["counts"], *self.counts.shape)


class CycleTerms(Terms):
    """log P(bin | class), from `table`: a row for each bin, then MISSING.

    A bin that training never met adds nothing, like an unseen value.
    """

    def __init__(self, counts: CycleCounts, scoring: Scoring) -> None:
        self._counts = counts
        self._missing_rows = missing_rows(scoring.class_counts, counts.observed)
        self._seen = np.flatnonzero(counts.counts.any(axis=1))
        self._shared = (counts.kernel() @ counts.counts)[self._seen]
        totals = self._shared.sum(axis=0)
        self._estimate = MEstimate(scoring, totals, len(self._seen), counts.observed)
        self.table = np.zeros((len(counts.counts) + 1, len(totals)))
        if scoring.weight:
            self.table[self._seen] = self._estimate.logs(self._shared)

    def add_to(self, scores: Floats, batch: Batch) -> list[str]:
        loops.add_rows(scores, self._counts.bins(batch), self.table)
        return []

    def explain(self, row: Batch) -> Iterator[Factor | Skip]:
        (index,), cycle = self._counts.bins(row), self._counts.cycle
        if index in self._seen:
            fractions = self._estimate.fractions(self._shared[np.searchsorted(self._seen, index)])
            yield Factor(cycle.phrase.format(cycle.labels[index]), self.table[index], fractions)

    def summary(self, limit: int | None) -> Summary:
        shown, labels = self._seen[:limit], self._counts.cycle.labels
        probabilities = self._estimate.probabilities(self._shared)[:limit]
        notes = []
        if len(shown) < len(self._seen):
            notes.append(f"the first {len(shown)} of {len(self._seen)}")
        values: list[str | None] = [labels[index] for index in shown]
        counts = self._counts.counts[shown]
        return Summary(values, counts, probabilities, len(self._seen), notes=notes)

    def describe(self) -> Lookup:
        cycle, counts = self._counts.cycle, self._counts.counts
        points = np.append(0, cycle.edges) - cycle.offset
        return Lookup.of_column(
            Intervals(self._counts.name, "date", cycle.edges, cycle, points, counts),
            logs=self.table[:MISSING],
            counts=counts,
            missing_logs=self.table[MISSING],
            missing_counts=self._missing_rows,
        )


class CycleLeaveOneOut(LeaveOneOut):
    """Scores each turn of the cycle by other turns: a year's rows by other years, for a season.

    Rows of one day share its weather and its events. Left out singly, they would pass those off
    as a pattern that recurs. Only the held rows are counted, since a tally cannot be cut by date.
    """

    def __init__(self, counts: CycleCounts, scoring: Scoring, held: HeldOut) -> None:
        super().__init__(scoring.kind, held)
        seconds = numbers_for_view(held.batch, scoring.kind, "date")
        starts = np.nan_to_num(seconds - counts.cycle.positions(seconds), nan=0)
        # The starts of one turn differ by up to a bin, since positions are those of bins.
        distinct, indices = np.unique(starts, return_inverse=True)
        turns = np.cumsum(np.diff(distinct, prepend=distinct[0]) > counts.cycle.period / 2)[indices]
        self._counts, bins = counts, counts.bins(held.batch)
        size = len(counts.counts) + 1  # The last is for a missing date.
        cells = (turns % _FOLDS * size + bins % size).astype(np.int32)
        by_cell = np.zeros((_FOLDS * size, held.n_classes))
        loops.count_values(by_cell, cells, held.classes, held.batch.weights)
        self._by_fold = by_cell.reshape(_FOLDS, size, -1)[:, :-1]
        self._groups = held.groups(cells, len(by_cell))

    def margins(self, scoring: Scoring) -> Margins:
        tables, others = [], copy.copy(self._counts)
        others.wraps = False  # One New Year's holiday lies in two years, and is no season for that.
        for fold in range(_FOLDS):
            others.counts = np.delete(self._by_fold, fold, axis=0).sum(axis=0)
            tables.append(CycleTerms(others, dataclasses.replace(scoring, weight=1.0)).table)
        logs = np.maximum(np.vstack(tables), np.log(LEAST_PROBABILITY))
        margins = Margins.of(logs[self._groups.values], self._groups.classes, self._groups.rows)
        # A class of one turn has never come round, so its absence from the others shows no pattern.
        once = self._by_fold.any(axis=1).sum(axis=0) < 2
        margins.table[:, once] = margins.table[once[self._groups.classes]] = 0
        return margins


class CodesView(View):
    pass


class CodesCounts(CategoricalCounts):
    def cells(self, batch: Batch) -> Column:
        return ArrayColumn(numbers_for_view(batch, CodesView(self.name, "codes"), "number"))


class CodesTerms(CategoricalTerms):
    """A new number is no surprise in a numeric column, so it is skipped without remark."""

    def add_to(self, scores: Floats, batch: Batch) -> list[str]:
        super().add_to(scores, batch)
        return []

    def explain(self, row: Batch) -> Iterator[Factor | Skip]:
        for item in super().explain(row):
            if isinstance(item, Factor):
                yield dataclasses.replace(item, value=f"the code {item.value}")

    def describe(self) -> Lookup:
        axis = Categories(self.name, self.vocabulary, of_numbers=True)
        return dataclasses.replace(super().describe(), axes=(axis,))

    @classmethod
    def join_counts(cls, counts: CategoricalCounts, scoring: Scoring, plan: loops.RowPlan) -> bool:
        return False
