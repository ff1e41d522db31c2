"""A bounded sample of labelled rows that depends on their content, never on their order."""

import copy
import dataclasses
import numbers
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from tallybayes.data.batches import Batch, batch_rows
from tallybayes.data.cells import key_of
from tallybayes.data.codes import first_rows, mix
from tallybayes.data.columns import Array, Column, Floats, concatenate
from tallybayes.data.frames import Name
from tallybayes.data.labels import MAX_CLASSES, labels_of, union
from tallybayes.display import quoted
from tallybayes.errors import InputError
from tallybayes.threads import map_in_threads

_ROWS_HASHED_AT_ONCE = 2**16
_NO_LIMIT = 2**64 - 1


def seed_of(random_state: Any) -> int:
    """Read `random_state` as scikit-learn does: a whole number, a generator, or None for any."""
    if random_state is None:
        random_state = np.random.default_rng()
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(4))
    if not isinstance(random_state, numbers.Integral) or not 0 <= int(random_state) < 2**32:
        raise InputError(
            f"The random seed is {quoted(random_state)}.",
            "Give a whole number from 0 to 4,294,967,295.",
        )
    return int(random_state)


@dataclasses.dataclass
class _Class:
    """A class's `total` weight, and the hash from which its rows are no longer wanted."""

    number: int
    total: float = 0.0
    limit: int = _NO_LIMIT


class _Piece(NamedTuple):
    """Some rows, with each one's hash, its class's number, and the times that it was seen."""

    batch: Batch
    hashes: Array
    classes: Array
    times: Floats

    def take(self, rows: Array) -> "_Piece":
        return _Piece(
            self.batch.take(rows), self.hashes[rows], self.classes[rows], self.times[rows]
        )


class Sample:
    """At most `size` distinct rows, each with the total weight of its repeats.

    The classes take turns to give their row of least hash, so a rare class is kept whole. More
    data can only push a row out, never bring it back, which is why samples merge exactly.

    If it is `whole`, each row's whole weight is one observation, as for a group.
    """

    whole = False

    def __init__(self, size: int, seed: int, jobs: int = 1) -> None:
        self._size, self._salt = size, mix(np.array([seed], np.uint64))
        self.jobs = jobs
        self._classes: dict[str | None, _Class] = {}
        self._pieces: list[_Piece] = []
        self._settled = True
        self.omits_keys = False  # Whether any row offered was a dict that left a column out.

    def _class(self, key: str | None) -> _Class:
        if len(self._classes) > MAX_CLASSES:
            union([], list(self._classes))  # Refuses so many.
        return self._classes.setdefault(key, _Class(len(self._classes)))

    def add(self, batch: Batch) -> None:
        labels, codes = labels_of(batch)
        classes = [self._class(key_of(label)) for label in labels]
        for each, total in zip(classes, np.bincount(codes, batch.weights).tolist(), strict=True):
            each.total += total
        self.omits_keys |= any(column.absent() is not None for column in batch.columns.values())
        # A whole weight is so many rows. Any other was given to one.
        times = np.where(batch.row_weights() % 1, 1, batch.row_weights())
        self._offer(_Piece(batch, self._hashes(batch), codes, times), classes)

    def _hashes(self, batch: Batch) -> Array:
        parts = batch.split(batch_rows(len(batch), self.jobs, _ROWS_HASHED_AT_ONCE))
        hashes = np.concatenate(map_in_threads(Batch.hashes, list(parts), self.jobs))
        return mix(hashes ^ self._salt)

    def merge(self, other: "Sample") -> None:
        """Add in place a sample of other rows, drawn with the same size and seed."""
        classes = [self._class(key) for key in other._classes]
        for ours, theirs in zip(classes, other._classes.values(), strict=True):
            ours.total, ours.limit = ours.total + theirs.total, min(ours.limit, theirs.limit)
        self.omits_keys |= other.omits_keys
        for piece in other._pieces:
            self._offer(piece, classes)

    def select(self, names: Collection[Name]) -> "Sample":
        """The same rows with only these columns. Any that are then equal pool, unless `whole`."""
        rows = self.batch
        if rows is None or (rows.columns.keys() == set(names) and rows.groups is None):
            return self
        columns = {name: rows.columns[name] for name in names}
        batch = dataclasses.replace(rows, columns=columns, groups=None)
        piece = self._pieces[0]._replace(batch=batch)
        selected = copy.copy(self)
        selected._pieces = [piece if self.whole else piece._replace(hashes=self._hashes(batch))]
        selected._settled = self.whole
        return selected

    def pooled(self, rows: Array, indices: Array) -> "Sample":
        """A `whole` sample of some `rows`. Every row's weight goes to the one at its index."""
        self._settle()
        every, pooled = self._pieces[0], copy.copy(self)
        piece = every if len(rows) == len(indices) else every.take(rows)
        weights = np.bincount(indices, every.batch.weights).astype(np.float64)
        batch = dataclasses.replace(piece.batch, weights=weights)
        times = np.bincount(indices, every.times).astype(np.float64)
        pooled._pieces = [piece._replace(batch=batch, times=times)]
        pooled.whole = True
        return pooled

    def less(self, pooled: "Sample") -> Batch:
        """The rows whose weight is different in a `pooled` sample of them, each with the excess."""
        ours, theirs = self._pieces[0], pooled._pieces[0]
        order = np.argsort(ours.hashes)
        rows = order[np.searchsorted(ours.hashes, theirs.hashes, sorter=order)]
        excess = ours.batch.row_weights().copy()
        excess[rows] -= theirs.batch.row_weights()
        return dataclasses.replace(ours.batch, weights=excess).take(np.flatnonzero(excess))

    def _offer(self, piece: _Piece, classes: list[_Class]) -> None:
        """Offer rows whose class numbers are indices into `classes`."""
        limits = np.array([each.limit for each in classes], np.uint64)
        wanted = np.flatnonzero(piece.hashes <= limits[piece.classes])
        class_numbers = np.array([each.number for each in classes], np.int32)
        piece = piece._replace(classes=class_numbers[piece.classes])
        if len(wanted):
            self._pieces.append(piece if len(wanted) == len(piece.batch) else piece.take(wanted))
            self._settled = False
        if sum(len(piece[0]) for piece in self._pieces) > 2 * self._size or len(self._pieces) > 256:
            self._settle()

    def _settle(self) -> None:
        """Pool the pieces into one, in the order in which the classes give their rows."""
        if self._settled:
            return
        batches, all_hashes, all_classes, all_times = zip(*self._pieces, strict=True)
        hashes, row_of = np.unique(np.concatenate(all_hashes), return_inverse=True)
        firsts = first_rows(row_of, len(hashes))  # `return_index` would need a far slower sort.
        classes = np.concatenate(all_classes)[firsts]
        by_class = np.argsort(classes.astype(np.uint16), kind="stable")
        sizes = np.bincount(classes)
        turns = np.empty(len(hashes), np.int64)
        turns[by_class] = np.arange(len(hashes)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        order = np.argsort(turns * len(hashes) + np.arange(len(hashes)))
        kept, dropped = order[: self._size], order[self._size :]

        limits = np.array([each.limit for each in self._classes.values()], np.uint64)
        np.minimum.at(limits, classes[dropped], hashes[dropped] - np.uint64(1))
        for each, limit in zip(self._classes.values(), limits.tolist(), strict=True):
            each.limit = limit
        offered = np.concatenate([each.row_weights() for each in batches])
        weights = np.bincount(row_of, offered)[kept].astype(np.float64)
        batch = dataclasses.replace(self._take(batches, firsts[kept]), weights=weights)
        times = np.bincount(row_of, np.concatenate(all_times))[kept].astype(np.float64)
        self._pieces, self._settled = [_Piece(batch, hashes[kept], classes[kept], times)], True

    def _take(self, batches: Sequence[Batch], rows: Array) -> Batch:
        """Take some rows from the batches laid end to end, sharing the columns among threads."""

        def column(name: Name) -> tuple[Name, Column]:
            return name, concatenate([batch.columns[name] for batch in batches]).take(rows)

        columns = dict(map_in_threads(column, list(batches[0].columns), self.jobs))
        rest = Batch.concatenate([dataclasses.replace(batch, columns={}) for batch in batches])
        return dataclasses.replace(rest.take(rows), columns=columns)

    @property
    def batch(self) -> Batch | None:
        """The rows, if there are any. Their first few are a smaller sample of the same kind."""
        self._settle()
        return self._pieces[0][0] if self._pieces else None

    @property
    def times(self) -> Floats:
        """How often each row was seen."""
        self._settle()
        return self._pieces[0].times if self._pieces else np.zeros(0)

    @property
    def rate(self) -> float:
        """The share that it holds of the weight that was offered."""
        rows = self.batch
        return 1.0 if rows is None else float(rows.row_weights().sum()) / sum(self.totals.values())

    @property
    def complete(self) -> bool:
        """Whether it holds every row that was offered."""
        self._settle()
        return all(each.limit == _NO_LIMIT for each in self._classes.values())

    @property
    def totals(self) -> dict[str | None, float]:
        """The weight offered in each class, sampled or not, by its label's key."""
        return {key: each.total for key, each in self._classes.items()}

    def __getstate__(self) -> dict[str, Any]:
        self._settle()
        return vars(self)
