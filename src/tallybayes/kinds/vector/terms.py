"""A vector column's term, for new rows and for rows that are left out of its counts."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.columns import Floats, Ids
from tallybayes.display import counted
from tallybayes.kinds.base import Factor, Scoring, Skip, Summary, Terms
from tallybayes.kinds.leave_one_out import FitTerms, HeldOut, LeaveOneOut, Margins, TermWeights
from tallybayes.kinds.number_lists import ROWS_AT_ONCE
from tallybayes.kinds.vector.counts import VectorCounts
from tallybayes.kinds.vector.discriminant import Discriminant, best_m
from tallybayes.kinds.vector.options import Vector
from tallybayes.terms import Linear


class VectorTerms(Terms):
    """A missing vector adds nothing."""

    def __init__(self, counts: VectorCounts, scoring: Scoring) -> None:
        self._counts = counts
        self._discriminant = Discriminant(counts.moments, scoring.kind.m, scoring.kind.unit)
        self._shape = self._discriminant.shape(counts.name, scoring.weight)

    def _vectors(self, batch: Batch) -> Iterator[tuple[Ids, Floats]]:
        return self._counts.vectors(batch) if self._counts.moments.width else iter(())

    def add_to(self, scores: Floats, batch: Batch) -> list[str]:
        for rows, vectors in self._vectors(batch):
            scores[rows] += self._shape.logs_at(vectors)
        return []

    def explain(self, row: Batch) -> Iterator[Factor | Skip]:
        found = [vectors for _, vectors in self._vectors(row)]
        if found:
            yield Factor(counted(found[0].size, "number"), self._shape.logs_at(found[0])[0])
        else:
            yield Skip(None, "missing")

    def typicality(self, batch: Batch, classes: Ids | None = None) -> Floats:
        """Minus the distance to the nearest class's mean."""
        found, weights = np.full(len(batch), np.nan), batch.row_weights()
        for rows, vectors in self._vectors(batch):
            if classes is None:
                distances = self._discriminant.distances(vectors)
            else:
                distances = self._discriminant.left_out_distances(
                    vectors, classes[rows], weights[rows]
                )
            found[rows] = -distances.min(axis=1)
        return found

    def summary(self, limit: int | None) -> Summary:
        moments = self._counts.moments
        nothing = np.zeros((0, len(moments.counts)))
        note = f"vectors of {counted(moments.width, 'number')}, with a mean for each class"
        return Summary([], nothing, nothing, 0, {"count": moments.counts}, [note])

    def describe(self) -> Linear:
        return self._shape


def left_out_margins(counts: VectorCounts, kind: Vector, held: HeldOut) -> Margins:
    discriminant = Discriminant(counts.moments, kind.m, kind.unit)
    logs = np.zeros((len(held), held.n_classes))
    for rows, vectors in counts.vectors(held.batch):
        distances = discriminant.left_out_distances(vectors, held.classes[rows], held.amounts[rows])
        logs[rows] = -distances / 2
    return Margins.of(logs, held.classes)


class VectorLeaveOneOut(LeaveOneOut):
    def __init__(self, counts: VectorCounts, scoring: Scoring, held: HeldOut) -> None:
        super().__init__(scoring.kind, held)
        self._counts = counts

    def margins(self, scoring: Scoring) -> Margins:
        return left_out_margins(self._counts, self.kind, self.held)

    def choose_options(self, fit_terms: FitTerms) -> None:
        held, start = self.held.first(ROWS_AT_ONCE), np.full(1, 0.2)

        def fit_at(m: float) -> TermWeights:
            term = left_out_margins(self._counts, Vector(m, held.unit), held).dense()
            return fit_terms(held, [term], start, np.ones(1), start)

        m, _ = best_m(fit_at, held.unit, held.weights)
        self.kind = dataclasses.replace(self.kind, m=m, unit=held.unit)
