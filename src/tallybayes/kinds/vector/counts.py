"""A vector column's counts."""

import copy
from collections.abc import Iterator
from typing import Any, Self

from tallybayes.data.batches import Batch
from tallybayes.data.columns import Array, Floats, Ids
from tallybayes.data.frames import Name
from tallybayes.display import counted, quoted
from tallybayes.errors import InputError
from tallybayes.kinds.base import Counts, Kind, State
from tallybayes.kinds.number_lists import ROWS_AT_ONCE, vectors_in
from tallybayes.kinds.vector.moments import Moments


class VectorCounts(Counts):
    def __init__(self, name: Name, kind: Kind, n_classes: int) -> None:
        self.name = name
        self.moments = Moments.empty(n_classes)

    def vectors(self, batch: Batch) -> Iterator[tuple[Array, Floats]]:
        """Yield some of the rows that have a vector, and those vectors, until all are given."""
        for start in range(0, len(batch), ROWS_AT_ONCE):
            rows, vectors = self._read(batch.take(slice(start, start + ROWS_AT_ONCE)))
            if len(rows):
                yield start + rows, vectors

    def _read(self, batch: Batch) -> tuple[Array, Floats]:
        return vectors_in(batch, self.name, self.moments.width)

    @property
    def observed(self) -> Floats:
        return self.moments.counts

    def count(self, batch: Batch, classes: Ids) -> None:
        weights, n_classes = batch.row_weights(), len(self.observed)
        for rows, vectors in self.vectors(batch):
            new = Moments.of(vectors, classes[rows], weights[rows], n_classes)
            self.moments = self.moments.plus(new)

    def check(self, other: Self) -> None:
        ours, theirs = self.moments.width, other.moments.width
        if ours and theirs and ours != theirs:
            raise InputError(
                f"Column {quoted(self.name)} holds vectors of {counted(ours, 'number')}, but in "
                f"these rows, from the first on, they have {theirs:,}.",
                "Make all the vectors in the same way.",
            )

    def add(self, other: Self) -> None:
        self.moments = self.moments.plus(other.moments)

    def _with(self, moments: Moments) -> Self:
        result = copy.copy(self)
        result.moments = moments
        return result

    def minus(self, other: Self) -> Self:
        return self._with(self.moments.minus(other.moments))

    def decayed(self, factor: float) -> Self:
        return self._with(self.moments.decayed(factor))

    def move_classes(self, indices: Ids, n_classes: int) -> None:
        self.moments = self.moments.moved(indices, n_classes)

    def content(self) -> Any:
        return self.moments.content()

    def state(self) -> State:
        return self.moments.state()

    def restore(self, state: State) -> None:
        self.moments = Moments.restored(state, len(self.observed))
