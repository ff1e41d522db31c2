"""A kind for counts of events, which shows all that a new kind has to provide."""

import copy
import math

import numpy as np

from tallybayes.data.bins import bins_of
from tallybayes.kinds.base import Counts, Factor, Kind, Overdrawn, Skip, Summary, Terms
from tallybayes.kinds.count_arrays import checked, first_negative, missing_rows, moved, remainder
from tallybayes.kinds.quantities import numbers_in
from tallybayes.terms import Intervals, Lookup

MOST_EVENTS = 50  # More are scored as this many.


class Poisson(Kind):
    name = "poisson"
    reads = "quantity"


class PoissonCounts(Counts):
    """`sums` holds each class's rows that have a value, and then its events."""

    unit = "number"

    def __init__(self, name, kind, n_classes):
        self.name = name
        self.sums = np.zeros((2, n_classes))

    @property
    def observed(self):
        return self.sums[0]

    def count(self, batch, classes):
        events, _ = numbers_in(batch, self.name, self.unit)
        weights = np.where(np.isnan(events), 0, batch.row_weights())
        np.add.at(self.sums[0], classes, weights)
        np.add.at(self.sums[1], classes, weights * np.nan_to_num(events))

    def add(self, other):
        self.sums = self.sums + other.sums

    def minus(self, other):
        result = copy.copy(self)
        result.sums = remainder(self.sums, other.sums)
        if overdrawn := first_negative(result.sums):
            raise Overdrawn("so many events", overdrawn[1])
        return result

    def decayed(self, factor):
        result = copy.copy(self)
        result.sums = self.sums * factor
        return result

    def move_classes(self, indices, n_classes):
        self.sums = moved(self.sums, indices, n_classes)

    def content(self):
        return self.sums.tolist()

    def state(self):
        return {"sums": self.sums}

    def restore(self, state):
        self.sums = checked(state["sums"], *self.sums.shape)


class PoissonTerms(Terms):
    """log P(k events | class) = k · log(rate) − rate − log(k!), with a bin for each k."""

    def __init__(self, counts, scoring):
        self.name = counts.name
        rows, events = counts.sums
        self._rates = (events + 1) / (rows + 1)  # One imagined row, with one event.
        k = np.arange(MOST_EVENTS + 1.0)
        log_factorials = np.array([math.lgamma(n + 1) for n in k])
        logs = k[:, None] * np.log(self._rates) - self._rates - log_factorials[:, None]
        expected_rows = rows * np.exp(logs)
        self._shape = Lookup.of_column(
            Intervals(self.name, counts.unit, k[1:] - 0.5, points=k, point_counts=expected_rows),
            logs=scoring.weight * logs,
            counts=expected_rows,
            missing_logs=np.zeros(len(rows)),
            missing_counts=missing_rows(scoring.class_counts, rows),
        )

    def describe(self):
        return self._shape

    def add_to(self, scores, batch):
        events, _ = numbers_in(batch, self.name, "number")
        scores += self._shape.logs_at(events)
        return []

    def explain(self, row):
        events, _ = numbers_in(row, self.name, "number")
        if np.isnan(events[0]):
            yield Skip(None, "missing")
        else:
            (k,) = bins_of(events, self._shape.axes[0].edges)
            yield Factor(str(k), self._shape.value_logs[k])

    def summary(self, limit):
        nothing = np.zeros((0, len(self._rates)))
        return Summary([], nothing, nothing, 0, {"mean": self._rates})
