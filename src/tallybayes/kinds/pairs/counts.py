"""A pair's counts: a table of the two columns' values or bins, for each class."""

import copy
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np

from tallybayes.data import vocabulary as words
from tallybayes.data.batches import Batch
from tallybayes.data.bins import bins_of
from tallybayes.data.columns import (
    Array,
    Floats,
    Ids,
)
from tallybayes.data.frames import Name
from tallybayes.display import quoted
from tallybayes.errors import InputError
from tallybayes.kernel import MISSING, loops
from tallybayes.kinds.base import (
    Counts,
    Overdrawn,
    State,
)
from tallybayes.kinds.count_arrays import (
    MAX_COUNTS,
    checked,
    first_negative,
    moved,
    remainder,
    unfaded,
)
from tallybayes.kinds.pairs.options import Pair
from tallybayes.kinds.quantities import numbers_in
from tallybayes.terms import Axis, Categories, Intervals


class Side:
    """One column of a pair. Index 0 is for a missing value; bin or value i is at index i + 1."""

    def __init__(self, name: Name, edges: tuple[float, ...] | None) -> None:
        self.name = name
        self.edges = None if edges is None else np.array(edges, np.float64)
        self.unit: str | None = None
        self.vocabulary = words.Vocabulary()

    def __len__(self) -> int:
        return 1 + (len(self.vocabulary) if self.edges is None else len(self.edges) + 1)

    def indices(self, batch: Batch, add: bool) -> Ids:
        """Each row's index, or -1 for an unseen value."""
        if self.edges is not None:
            values, unit = numbers_in(batch, self.name, self.unit)
            self.unit = unit if add else self.unit
            return bins_of(values, self.edges) - MISSING
        column = batch.columns[self.name]
        ids = column.ids(self.vocabulary, add) if add else words.look_up(self.vocabulary, column)[0]
        return ids - MISSING

    def indices_of(self, other: "Side", add: bool) -> Array:
        if self.edges is not None:
            return np.arange(len(self))
        return np.append(0, words.indices_of(other.vocabulary, self.vocabulary, add) - MISSING)

    @property
    def axis(self) -> Axis:
        if self.edges is None:
            return Categories(self.name, self.vocabulary)
        return Intervals(self.name, self.unit, self.edges)

    def formatted(self) -> list[str]:
        return ["(missing)", *self.axis.labels()]

    def keys(self) -> list[Any]:
        """A name for each index that does not depend on the order of learning."""
        return [None, *(self.axis.labels() if self.edges is None else range(len(self) - 1))]


class PairCounts(Counts):
    """`counts` is shaped (first side's indices, second side's indices, classes)."""

    def __init__(self, name: Name, kind: Pair, n_classes: int) -> None:
        self.name, self.pair = name, kind
        self.sides = [Side(column, edges) for column, edges in kind.sides]
        self.counts = np.zeros((*map(len, self.sides), n_classes))

    @property
    def observed(self) -> Floats:
        return self.counts.sum(axis=(0, 1))  # type: ignore[no-any-return]

    def _make_room(self) -> None:
        a, b, n_classes = self.counts.shape
        if (a, b) != (shape := tuple(map(len, self.sides))):
            room = np.zeros((*shape, n_classes))
            room[:a, :b] = self.counts
            self.counts = room

    def count(self, batch: Batch, classes: Ids) -> None:
        first, second = (side.indices(batch, add=True) for side in self.sides)
        (a, b), n_classes = map(len, self.sides), self.counts.shape[2]
        if a * b * n_classes > MAX_COUNTS:
            raise InputError(
                f"The pair {quoted(str(self.pair))} has {a * b:,} combinations, too many to count.",
                "Pair columns that have fewer values.",
            )
        self._make_room()
        flat = self.counts.reshape(a * b, n_classes)
        loops.count_values(flat, first * np.int32(b) + second, classes, batch.weights)

    def _indices(self, other: Self, add: bool) -> tuple[Array, ...]:
        sides = zip(self.sides, other.sides, strict=True)
        return np.ix_(*(ours.indices_of(theirs, add) for ours, theirs in sides))

    def add(self, other: Self) -> None:
        indices = self._indices(other, add=True)
        self._make_room()
        self.counts[indices] += other.counts
        for side, theirs in zip(self.sides, other.sides, strict=True):
            side.unit = side.unit or theirs.unit

    def minus(self, other: Self) -> Self:
        indices = self._indices(other, add=False)
        counts = np.pad(self.counts, [(0, 1), (0, 1), (0, 0)])
        left = remainder(counts[indices], other.counts)
        if overdrawn := first_negative(left):
            a, b, c = overdrawn
            first, second = (side.formatted() for side in other.sides)
            raise Overdrawn(f"{quoted(first[a])} with {quoted(second[b])}", c)
        counts[indices] = left
        return self._holding(counts[:-1, :-1], lambda totals: totals > 0)

    def decayed(self, factor: float) -> Self:
        return self._holding(self.counts * factor, unfaded)

    def _holding(self, counts: Floats, is_kept: Callable[[Floats], Array]) -> Self:
        """A copy with other counts, and only those categories whose totals pass a test."""
        result = copy.copy(self)
        result.sides, result.counts = [copy.copy(side) for side in self.sides], counts
        for axis, side in enumerate(result.sides):
            if side.edges is None:
                kept = is_kept(result.counts.sum(axis=(1 - axis, 2)))[1:]
                side.vocabulary = words.subset(side.vocabulary, kept)
                result.counts = result.counts.compress(np.append(True, kept), axis)
        result.counts = np.ascontiguousarray(result.counts)
        return result

    def renamed(self, names: Mapping[Name, Mapping[str, str]]) -> Self:
        result = copy.copy(self)
        result.sides = list(map(copy.copy, self.sides))
        for side in result.sides:
            side.vocabulary = words.renamed(side.vocabulary, names.get(side.name, {}))
        return result

    def move_classes(self, indices: Ids, n_classes: int) -> None:
        self.counts = moved(self.counts, indices, n_classes)

    def content(self) -> Any:
        first, second = (side.keys() for side in self.sides)
        occupied = np.argwhere(self.counts.any(axis=2))
        return {(first[a], second[b]): self.counts[a, b].tolist() for a, b in occupied}

    def state(self) -> State:
        sides = [
            {"unit": s.unit, "values": words.vocabulary_state(s.vocabulary)} for s in self.sides
        ]
        return {"sides": sides, "counts": self.counts}

    def restore(self, state: State) -> None:
        for side, saved in zip(self.sides, state["sides"], strict=True):
            side.unit, side.vocabulary = saved["unit"], words.restore_vocabulary(saved["values"])
        self.counts = checked(state["counts"], *map(len, self.sides), self.counts.shape[2])
