"""Categorical columns: a count for each value and class, and the m-estimate."""

import copy
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np

from tallybayes.data import vocabulary as words
from tallybayes.data.batches import Batch
from tallybayes.data.columns import Array, Column, Floats, Ids, ObjectColumn
from tallybayes.data.frames import Name
from tallybayes.display import listing, quoted
from tallybayes.errors import InputError
from tallybayes.kernel import MISSING, UNSEEN, loops
from tallybayes.kinds.base import (
    Counts,
    Factor,
    Kind,
    Overdrawn,
    Scoring,
    Skip,
    State,
    Summary,
    Terms,
)
from tallybayes.kinds.count_arrays import (
    MAX_COUNTS,
    checked,
    commonest,
    first_negative,
    missing_rows,
    moved,
    remainder,
    unfaded,
)
from tallybayes.kinds.estimates import LeaveOneOutFrequencies, MEstimate, counted_missing
from tallybayes.kinds.leave_one_out import HeldOut, LeaveOneOut, Margins
from tallybayes.terms import Categories, Lookup
from tallybayes.validation import TOTAL_TOLERANCE, check_total


class Categorical(Kind):
    name = "categorical"
    reads = "category"


class CategoricalCounts(Counts):
    def __init__(self, name: Name, kind: Categorical, n_classes: int) -> None:
        self.name = name
        self.vocabulary = words.Vocabulary()
        self._spellings = words.Spellings(self.vocabulary)
        self._room = np.zeros((0, n_classes))
        self._totals: Floats | None = None

    @property
    def spellings(self) -> words.Spellings:
        if self._spellings.vocabulary is not self.vocabulary:  # Subtracting makes a new one.
            self._spellings = words.Spellings(self.vocabulary)
        return self._spellings

    @property
    def counts(self) -> Floats:
        """Shape (n_values, n_classes)."""
        return self._room[: len(self.vocabulary)]

    @property
    def by_value(self) -> Floats:
        return self.counts

    @property
    def categories(self) -> words.Vocabulary:
        return self.vocabulary

    @property
    def observed(self) -> Floats:
        if self._totals is None:
            self._totals = self.counts.sum(axis=0)
        return self._totals

    def _make_room(self) -> None:
        n, (capacity, n_classes) = len(self.vocabulary), self._room.shape
        if n > capacity:
            room = np.zeros((max(n, capacity * 3 // 2), n_classes))
            room[:capacity] = self._room
            self._room = room

    def cells(self, batch: Batch) -> Column:
        return batch.columns[self.name]

    def count(self, batch: Batch, classes: Ids) -> None:
        # Respelling has numbered the cells already, and renumbering each would add a tenth.
        values, codes = self.cells(batch).numbered()
        ids = words.indices_of(values, self.vocabulary, add=True)
        if len(self.vocabulary) * self._room.shape[1] > MAX_COUNTS:
            raise InputError(
                f"Column {quoted(self.name)} has too many values for so many classes: "
                f"over {MAX_COUNTS:,} counts.",
                f"Pass kinds={{{self.name!r}: 'text'}}, which is counted sparsely, or 'ignore'.",
                f"Use --kind {self.name}=text, which is counted sparsely, or ignore.",
            )
        self._make_room()
        counts = self._room[ids]
        loops.count_values(counts, codes, classes, batch.weights)
        self._room[ids] = counts
        self._totals = None

    @property
    def can_count_one(self) -> bool:
        return True

    def count_one(self, cell: Any, c: int) -> None:
        totals = self.observed
        (value,) = ObjectColumn([cell]).ids(self.vocabulary, add=True).tolist()
        if value != MISSING:
            self._make_room()
            self._room[value, c] += 1
            totals[c] += 1

    def check_scoring(self, scoring: Scoring) -> None:
        if isinstance(scoring.p, Mapping) and not self._unnamed(scoring):
            check_total(f"p[{self.name!r}]", sum(scoring.p.values()))

    def check_values(self, scoring: Scoring) -> None:
        if not isinstance(scoring.p, Mapping) or sum(scoring.p.values()) <= 1 - TOTAL_TOLERANCE:
            return
        if unnamed := self._unnamed(scoring):
            raise InputError(
                f"p[{self.name!r}] leaves no probability for {listing(unnamed)}.",
                "Name every value, or leave the others a share to split evenly.",
            )

    def _unnamed(self, scoring: Scoring) -> list[str]:
        """The values that have been counted, and that the user's p does not name."""
        unnamed = [value for value in words.keys_of(self.vocabulary) if value not in scoring.p]
        if counted_missing(scoring, self.observed) is not None:
            unnamed.append("a missing value")
        return unnamed

    def add(self, other: Self) -> None:
        totals = self.observed + other.observed
        indices = words.indices_of(other.vocabulary, self.vocabulary, add=True)
        self._make_room()
        self._room[indices] += other.counts
        self._totals = totals

    def minus(self, other: Self) -> Self:
        indices = words.indices_of(other.vocabulary, self.vocabulary, add=False)
        # Two rows of zeros stand at the indices UNSEEN and MISSING.
        counts = np.vstack([self.counts, np.zeros((2, len(self.observed)))])
        left = remainder(counts[indices], other.counts)
        if overdrawn := first_negative(left):
            value, c = overdrawn
            raise Overdrawn(quoted(words.keys_of(other.vocabulary, [value])[0]), c)
        counts[indices] = left
        kept = counts[:-2].sum(axis=1) > 0
        result = copy.copy(self)
        result.vocabulary = words.subset(self.vocabulary, kept)
        result._room, result._totals = counts[:-2][kept], None
        return result

    def decayed(self, factor: float) -> Self:
        kept = unfaded(self.counts.sum(axis=1))
        result = copy.copy(self)
        result.vocabulary = words.subset(self.vocabulary, kept)
        result._room, result._totals = self.counts[kept] * factor, self.observed * factor
        return result

    def renamed(self, names: Mapping[Name, Mapping[str, str]]) -> Self:
        result = copy.copy(self)
        result.vocabulary = words.renamed(self.vocabulary, names.get(self.name, {}))
        return result

    def move_classes(self, indices: Ids, n_classes: int) -> None:
        self._totals = moved(self.observed, indices, n_classes)
        self._room = moved(self.counts, indices, n_classes)

    def content(self) -> Any:
        return dict(zip(words.keys_of(self.vocabulary), self.counts.tolist(), strict=True))

    def state(self) -> State:
        values = words.vocabulary_state(self.vocabulary)
        return {"values": values, "counts": self.counts, "totals": self.observed}

    def restore(self, state: State) -> None:
        n_classes = self._room.shape[1]
        self.vocabulary = words.restore_vocabulary(state["values"])
        self._room = checked(state["counts"], len(self.vocabulary), n_classes)
        self._totals = checked(state["totals"], n_classes)


class CategoricalTerms(Terms):
    """log P(value | class), from `table`: a row for each value, then UNSEEN, then MISSING."""

    def __init__(self, counts: CategoricalCounts, scoring: Scoring) -> None:
        self.name = counts.name
        self.vocabulary, self._cells = counts.vocabulary, counts.cells
        self._spellings = counts.spellings
        self._counts, self._observed = counts.counts, counts.observed
        self._missing = counted_missing(scoring, counts.observed)
        self._given: Floats | None = None
        if isinstance(scoring.p, Mapping):
            self._adopt(scoring.p)
        totals = scoring.class_counts if scoring.missing_is_value else counts.observed
        k = len(self._counts) if self._missing is None else len(self._counts) + 1
        self._estimate = MEstimate(scoring, totals, k)

    def _adopt(self, p: Mapping[str, float]) -> None:
        """Take the user's p. Values that it does not name share whatever it leaves."""
        self.vocabulary = words.subset(self.vocabulary, np.ones(len(self._counts), bool))
        self._spellings = words.Spellings(self.vocabulary)
        named = words.number(self.vocabulary, p, add=True)
        n = len(self.vocabulary)
        self._counts = np.pad(self._counts, [(0, n - len(self._counts)), (0, 0)])
        unnamed = n - len(p)
        if self._missing is not None:
            unnamed += 1
        self._given = np.full(n + 2, max(0.0, 1 - sum(p.values())) / max(unnamed, 1))
        self._given[named] = list(p.values())

    def _counted(self, ids: Array) -> Array:
        return ids >= (0 if self._missing is None else MISSING)

    def _rows(self, ids: Array) -> tuple[Floats, Floats | None]:
        """The counts, and any given p, of values that are counted."""
        counts = np.empty((len(ids), len(self._estimate.totals)))
        counts[ids >= 0] = self._counts[ids[ids >= 0]]
        counts[ids < 0] = self._missing
        return counts, None if self._given is None else self._given[ids]

    def _logs(self, ids: Array) -> Floats:
        """The weighted log of each value's m-estimate, or zero where the value is skipped."""
        logs = np.zeros((len(ids), len(self._estimate.totals)))
        counted = self._counted(ids)
        if self._estimate.scoring.weight and counted.any():
            logs[counted] = self._estimate.logs(*self._rows(ids[counted]), ids[counted] == MISSING)
        return logs

    @cached_property
    def table(self) -> Floats:
        return self._logs(np.append(np.arange(len(self._counts)), [UNSEEN, MISSING]))

    def add_to(self, scores: Floats, batch: Batch) -> list[str]:
        ids, unseen = words.look_up(self.vocabulary, self._cells(batch), self._spellings)
        if "table" in vars(self) or 20 * len(ids) > len(self._counts):
            loops.add_rows(scores, ids, self.table)
        else:  # A few rows do not repay building the table of a million values.
            scores += self._logs(ids)
        return unseen

    def explain(self, row: Batch) -> Iterator[Factor | Skip]:
        ids, unseen = words.look_up(self.vocabulary, self._cells(row), self._spellings)
        if not self._counted(ids)[0]:
            yield Skip(unseen[0], "never seen in training") if unseen else Skip(None, "missing")
            return
        counts, given = self._rows(ids)
        fractions = self._estimate.fractions(counts[0], None if given is None else given[0])
        yield Factor(self._formatted(ids)[0], self._logs(ids)[0], fractions)

    def _formatted(self, ids: Array) -> list[str | None]:
        return [None if i < 0 else words.keys_of(self.vocabulary, [i])[0] for i in ids]

    def summary(self, limit: int | None) -> Summary:
        ids = commonest(self._counts.sum(axis=1), limit)
        if self._missing is not None:
            ids = np.append(ids, MISSING)
        counts, given = self._rows(ids)
        probabilities = self._estimate.probabilities(counts, given, ids == MISSING)
        return Summary(self._formatted(ids), counts, probabilities, self._estimate.k)

    def describe(self) -> Lookup:
        return Lookup.of_column(
            Categories(self.name, self.vocabulary),
            logs=self.table[:UNSEEN],
            counts=self._counts,
            missing_logs=self.table[MISSING],
            missing_counts=missing_rows(self._estimate.scoring.class_counts, self._observed),
        )

    @classmethod
    def join_counts(cls, counts: CategoricalCounts, scoring: Scoring, plan: loops.RowPlan) -> bool:
        if not isinstance(scoring.p, str) or not scoring.weight:
            return False
        estimate = cls(counts, scoring)._estimate
        if not estimate.k:
            return False
        plan.values(
            counts.name,
            not scoring.missing_is_value,
            counts.vocabulary,
            counts.counts,
            counts.observed,
            estimate.totals,
            estimate.m,
            {"uniform": estimate.k, "pooled": 0, "classes": -1}[scoring.p],
            scoring.weight,
        )
        return True


class CategoricalLeaveOneOut(LeaveOneOut):
    def __init__(self, counts: CategoricalCounts, scoring: Scoring, held: HeldOut) -> None:
        super().__init__(scoring.kind, held)
        ids = counts.cells(held.batch).ids(counts.vocabulary, add=False)
        self._frequencies = LeaveOneOutFrequencies(counts.counts, ids, scoring.class_counts, held)

    def margins(self, scoring: Scoring) -> Margins:
        return self._frequencies.margins(scoring)


def leave_one_out(counts: CategoricalCounts, scoring: Scoring, held: HeldOut) -> LeaveOneOut | None:
    """The formula, which does not cover a p that the user gave value by value."""
    return CategoricalLeaveOneOut(counts, scoring, held) if isinstance(scoring.p, str) else None
