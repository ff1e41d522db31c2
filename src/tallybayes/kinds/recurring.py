"""A term for rows that recur, such as a known payee at a known price. It is zero for any other.

The values of a few columns are looked up together. Each combination is kept only as a hash, so the
model does not list who had which values.
"""

import copy
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from tallybayes.data import vocabulary as words
from tallybayes.data.batches import Batch
from tallybayes.data.cells import key_of
from tallybayes.data.codes import factorise
from tallybayes.data.columns import Array, ArrayColumn, Column, Floats, Ids
from tallybayes.data.frames import Name
from tallybayes.display import counted, quoted
from tallybayes.errors import InputError
from tallybayes.kernel import MISSING, loops
from tallybayes.kinds.base import (
    Counts,
    Factor,
    Key,
    Overdrawn,
    Scoring,
    Skip,
    State,
    Summary,
    Terms,
)
from tallybayes.kinds.categorical import Categorical, CategoricalCounts
from tallybayes.kinds.count_arrays import remainder
from tallybayes.kinds.estimates import lift
from tallybayes.kinds.leave_one_out import HeldOut, LeaveOneOut, Margins
from tallybayes.kinds.quantities import numbers_in
from tallybayes.terms import Categories, Combinations, value_hashes
from tallybayes.validation import check_number

_MOST_COLUMNS = 200  # The sum of so many hashes is still exact in a double.


@dataclass(frozen=True)
class Recurring:
    """A term for rows that agree with learnt ones in some columns. For any other row it is zero.

    Parameters
    ----------
    columns : tuple of names
        The columns that must all agree.
    weight : float
        What the term is multiplied by.
    m : float
        How many rows to imagine beside those that agree, in the classes' usual shares; positive.
    """

    columns: tuple[Hashable, ...]
    weight: float = 1.0
    m: float = 1.0
    # How each column's kind reads it, which a model's settings fill in.
    reads: tuple[str, ...] = field(default=(), repr=False, compare=False)

    def __post_init__(self) -> None:
        check_number("Recurring's weight", self.weight)
        check_number("Recurring's m", self.m, 1e-100)
        given = self.columns
        if not isinstance(given, list | tuple) or not 0 < len(given) <= _MOST_COLUMNS:
            raise InputError(
                f"Recurring's columns are {quoted(given)}.",
                f"Give a list of names, from 1 to {_MOST_COLUMNS} of them.",
            )
        object.__setattr__(self, "columns", tuple(given))

    @property
    def key(self) -> Key:
        return Key(self.columns, "recurring")


class _Values(CategoricalCounts):
    """The values that one of the columns has had, with no classes. The exports need them."""

    def __init__(self, name: Name, of_numbers: bool) -> None:
        super().__init__(name, Categorical(), 1)
        self.of_numbers = of_numbers

    def cells(self, batch: Batch) -> Column:
        if self.of_numbers:
            return ArrayColumn(numbers_in(batch, self.name, self.unit)[0])
        return super().cells(batch)

    def count(self, batch: Batch, classes: Ids) -> None:
        if self.of_numbers:
            self.unit = numbers_in(batch, self.name, self.unit)[1]
        super().count(batch, np.zeros_like(classes))

    def add(self, other: Self) -> None:
        super().add(other)
        self.unit = self.unit or other.unit

    def state(self) -> State:
        return super().state() | {"unit": self.unit}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.unit = state["unit"]

    def hashes(self, batch: Batch, position: int) -> Array:
        ids, rows = factorise(words.look_up(self.vocabulary, self.cells(batch))[0])
        keys = [None if i == MISSING else "" for i in ids[ids < 0].tolist()]
        hashes = value_hashes([*keys, *words.keys_of(self.vocabulary, ids[ids >= 0])], position)
        return np.where(ids < MISSING, 0, hashes).take(rows)


class RecurringCounts(Counts):
    """`hashes` counts each combination's rows by class, and `values` has the columns but texts."""

    def __init__(self, name: Name, kind: Recurring, n_classes: int) -> None:
        self.name, self.columns = name, kind.columns
        self.hashes = CategoricalCounts(name, Categorical(), n_classes)
        self.values = {
            column: _Values(column, reads == "quantity")
            for column, reads in zip(kind.columns, kind.reads, strict=True)
            if reads != "text"
        }

    @property
    def observed(self) -> Floats:
        return self.hashes.observed

    def _hashed(self, batch: Batch) -> Column:
        sums = np.zeros(len(batch), np.int64)
        for position, name in enumerate(self.columns):
            if name in self.values:
                sums += self.values[name].hashes(batch, position)
            else:
                sums += value_hashes(list(map(key_of, batch.columns[name].cells())), position)
        return ArrayColumn(sums)

    def ids(self, batch: Batch) -> Ids:
        """Each row's index in the counts, or UNSEEN."""
        return self._hashed(batch).ids(self.hashes.vocabulary, add=False)

    def count(self, batch: Batch, classes: Ids) -> None:
        for values in self.values.values():
            values.count(batch, classes)
        hashed = Batch({self.name: self._hashed(batch)}, batch.numbers, weights=batch.weights)
        self.hashes.count(hashed, classes)

    def add(self, other: Self) -> None:
        self.hashes.add(other.hashes)
        for name, values in self.values.items():
            values.add(other.values[name])

    def minus(self, other: Self) -> Self:
        try:
            hashes = self.hashes.minus(other.hashes)
        except Overdrawn as error:
            raise Overdrawn("these values together", error.c) from None
        return self._holding(hashes, lambda values: values.minus(other.values[values.name]))

    def decayed(self, factor: float) -> Self:
        return self._holding(self.hashes.decayed(factor), lambda values: values.decayed(factor))

    def _holding(self, hashes: CategoricalCounts, change: Callable[[_Values], _Values]) -> Self:
        result = copy.copy(self)
        result.hashes = hashes
        result.values = {name: change(values) for name, values in self.values.items()}
        return result

    def move_classes(self, indices: Ids, n_classes: int) -> None:
        self.hashes = copy.copy(self.hashes)
        self.hashes.move_classes(indices, n_classes)

    def content(self) -> Any:
        return self.hashes.content(), [values.content() for values in self.values.values()]

    def state(self) -> State:
        return {"hashes": self.hashes.state(), "values": [v.state() for v in self.values.values()]}

    def restore(self, state: State) -> None:
        self.hashes.restore(state["hashes"])
        for values, saved in zip(self.values.values(), state["values"], strict=True):
            values.restore(saved)


def _logs(counts: Floats, scoring: Scoring) -> Floats:
    shares = scoring.class_counts / scoring.class_counts.sum()
    return np.log(lift(counts, shares, scoring.kind.m))


class RecurringTerms(Terms):
    """log(P(class | combination) / P(class)), from `table`: a row for each, then two of zeros."""

    def __init__(self, counts: RecurringCounts, scoring: Scoring) -> None:
        self._counts = counts
        logs = scoring.weight * _logs(counts.hashes.counts, scoring)
        self.table = np.pad(logs, [(0, 2), (0, 0)])

    def add_to(self, scores: Floats, batch: Batch) -> list[str]:
        loops.add_rows(scores, self._counts.ids(batch), self.table)
        return []

    def explain(self, row: Batch) -> Iterator[Factor | Skip]:
        (index,) = self._counts.ids(row)
        if index >= 0:
            rows = counted(self._counts.hashes.counts[index].sum(), "row")
            yield Factor(f"as in {rows} learnt", self.table[index])

    def summary(self, limit: int | None) -> Summary:
        counts = self._counts.hashes.counts
        note = f"{counted(len(counts), 'combination')}, kept as hashes; a new one adds nothing"
        return Summary([], counts[:0], counts[:0], 0, notes=[note])

    def describe(self) -> Combinations:
        counts = self._counts
        axes = {
            name: Categories(name, values.vocabulary, values.of_numbers, values.unit)
            for name, values in counts.values.items()
        }
        hashes = np.array(words.keys_of(counts.hashes.vocabulary), np.int64)
        return Combinations(
            counts.columns, axes, hashes, self.table[:-2], counts.hashes.counts, counts.ids
        )


class RecurringLeaveOneOut(LeaveOneOut):
    def __init__(self, counts: RecurringCounts, scoring: Scoring, held: HeldOut) -> None:
        super().__init__(scoring.kind, held)
        own = (held.classes[:, None] == np.arange(held.n_classes)) * held.amounts[:, None]
        self._others = remainder(counts.hashes.counts[counts.ids(held.batch)], own).clip(0)

    def margins(self, scoring: Scoring) -> Margins:
        return Margins.of(_logs(self._others, scoring), self.held.classes)
