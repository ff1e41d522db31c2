"""Terms that are looked up: by a row's categories or bins, or by a combination of its values."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.bins import bin_names, bins_of
from tallybayes.data.codes import mix
from tallybayes.data.columns import Array, Floats, Ids
from tallybayes.data.cycles import Cycle
from tallybayes.data.frames import Name
from tallybayes.data.vocabulary import Vocabulary, keys_of
from tallybayes.kernel import loops

_HASH_BITS = 45


@dataclass(frozen=True, eq=False)
class Categories:
    """A column read as categories, which `vocabulary` numbers.

    With `of_numbers`, it holds quantities in that `unit`, and each is taken as a code.
    """

    column: Name
    vocabulary: Vocabulary
    of_numbers: bool = False
    unit: str | None = "number"

    def __len__(self) -> int:
        return len(self.vocabulary)

    def labels(self) -> list[str]:
        return keys_of(self.vocabulary)


@dataclass(frozen=True, eq=False)
class Intervals:
    """A column read as numbers and cut at `edges`. A number on an edge is in the bin above.

    `unit` is as `data.cells.number_of` gives it, or None if the column has had no value.
    With a `cycle`, what is cut is each date's position in that cycle.

    `points` are where the training values lay, rising, in finer detail than the bins give, and
    `point_counts` are their rows in each class. Only a term of one column has them.
    `soft` bins are many narrow ones that trace a curve, and are not meant to be read one by one.
    """

    column: Name
    unit: str | None
    edges: Floats
    cycle: Cycle | None = None
    points: Floats = field(default_factory=lambda: np.empty(0))
    point_counts: Floats = field(default_factory=lambda: np.empty((0, 0)))
    soft: bool = False

    def __len__(self) -> int:
        return len(self.edges) + 1

    def labels(self) -> list[str]:
        return list(self.cycle.labels) if self.cycle else bin_names(self.edges, self.unit)

    def bins(self, values: Floats) -> Ids:
        """Find the bin of each of the column's numbers, or MISSING."""
        return bins_of(self.cycle.positions(values) if self.cycle else values, self.edges)


Axis = Categories | Intervals


@dataclass(frozen=True, eq=False)
class Lookup:
    """A table of terms, with an axis for each column that it reads.

    On every axis, index 0 is for a missing value, index i + 1 for category or bin i, and the last
    index for a value never seen in training.

    Attributes
    ----------
    logs, counts : ndarray of shape (len(axes[0]) + 2, len(axes[1]) + 2, ..., n_classes)
    skips_missing : bool
        Whether rows with a missing value take no part, so that their logs are zero.
    """

    axes: tuple[Axis, ...]
    logs: Floats
    counts: Floats
    skips_missing: bool

    @classmethod
    def of_column(
        cls, axis: Axis, logs: Floats, counts: Floats, missing_logs: Floats, missing_counts: Floats
    ) -> Self:
        """Make a table with one axis, from a row for each category or bin and one for missing."""
        unseen = np.zeros(len(missing_logs))
        return cls(
            (axis,),
            np.vstack([missing_logs, logs, unseen]),
            np.vstack([missing_counts, counts, unseen]),
            skips_missing=not missing_logs.any(),
        )

    @property
    def columns(self) -> tuple[Name, ...]:
        return tuple(axis.column for axis in self.axes)

    @property
    def strides(self) -> list[int]:
        """What each axis's index is multiplied by, so that their sum is a row of `flat_logs`."""
        sizes = self.logs.shape[:-1]
        return [math.prod(sizes[i + 1 :]) for i in range(len(sizes))]

    @property
    def flat_logs(self) -> Floats:
        return self.logs.reshape(-1, self.logs.shape[-1])

    # The rest is for a table with one axis.

    @property
    def value_logs(self) -> Floats:
        return self.logs[1:-1]

    @property
    def value_counts(self) -> Floats:
        return self.counts[1:-1]

    @property
    def missing_logs(self) -> Floats:
        return np.asarray(self.logs[0])

    @property
    def missing_counts(self) -> Floats:
        return np.asarray(self.counts[0])

    def logs_at(self, values: Floats) -> Floats:
        """The terms of some numbers, with NaN for a missing one."""
        (axis,) = self.axes
        assert isinstance(axis, Intervals)
        return self.logs[axis.bins(values) + 1]

    def within(self, column: Name, least: float, most: float) -> "Lookup":
        """The same table, but for a bin that adds nothing beyond each end of a column's range."""
        dimension = self.columns.index(column)
        axis = self.axes[dimension]
        assert isinstance(axis, Intervals)
        first, last = np.searchsorted(axis.edges, [least, most], side="right")
        below = [least] if least > -np.inf else []
        edges = np.concatenate([below, axis.edges[first:last], [np.nextafter(most, np.inf)]])
        indices = [0, *[-1] * len(below), *range(first + 1, last + 2), -1, -1]
        axes = tuple(replace(axis, edges=edges) if each is axis else each for each in self.axes)
        logs, counts = (table.take(indices, dimension) for table in (self.logs, self.counts))
        return Lookup(axes, logs, counts, self.skips_missing)


@dataclass(frozen=True, eq=False)
class Combinations:
    """A term for each learnt combination of some columns' values. Any other adds nothing.

    A combination is known by the sum of its `value_hashes`.

    Attributes
    ----------
    axes : dict of column to Categories
        The values of each column but the texts.
    hashes : ndarray of shape (n_combinations,)
    logs, counts : ndarray of shape (n_combinations, n_classes)
    indices_of : callable
        Gives the index of each row of a batch, which is negative if it is new.
    """

    columns: tuple[Name, ...]
    axes: Mapping[Name, Categories]
    hashes: Array
    logs: Floats
    counts: Floats
    indices_of: Callable[[Batch], Ids]

    def value_hashes(self, column: Name) -> Array:
        """What each index on a column's axis adds to the sum. They are numbered as in `Lookup`."""
        keys = [None, *self.axes[column].labels()]
        return np.append(value_hashes(keys, self.columns.index(column)), 0)


def value_hashes(keys: Sequence[str | None], position: int) -> Array:
    """Hash the values of the column at some position in a combination. None is a missing one."""
    hashes = np.zeros(len(keys), np.int64)
    loops.hash_strings(list(keys), hashes)
    salted = mix(mix(hashes.view(np.uint64)) + np.uint64(position + 1))
    return (salted >> np.uint64(64 - _HASH_BITS)).astype(np.int64)
