"""Batches of rows, and picking a model's columns out of a frame."""

import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tallybayes.data.clocks import Clock
from tallybayes.data.codes import mix
from tallybayes.data.columns import BATCH_ROWS, Column, Floats, Rows, concatenate
from tallybayes.data.frames import Frame, Name
from tallybayes.data.names import similar_names
from tallybayes.display import listing, quoted
from tallybayes.errors import InputError
from tallybayes.notes import Notes


class WidthError(InputError):
    """Columns without names are too many or too few."""


def wrong_width(found: int, expected: int, who: str = "the model") -> str:
    """Word the problem as scikit-learn does."""
    return f"X has {found} features, but {who} is expecting {expected} features as input."


def salted(hashes: NDArray[np.uint64], name: Name) -> NDArray[np.uint64]:
    """Mix a column's name into its hashes, so that a sum over columns tells them apart."""
    return mix(hashes ^ np.uint64(zlib.crc32(ascii(name).encode()) << 32 | 1))


@dataclass(frozen=True)
class Batch:
    """Some rows. `numbers` says where each stood in the input, for messages.

    If the user named groups, `groups` holds a hash of each row's, or 0 where it has none.
    """

    columns: dict[Name, Column]
    numbers: range | NDArray[np.intp]
    labels: Column | None = None
    weights: Floats | None = None
    groups: NDArray[np.uint64] | None = None

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: Rows) -> "Batch":
        numbers: Any = self.numbers
        if isinstance(numbers, range) and not isinstance(rows, slice):
            # np.asarray would make a Python integer of every row's number.
            numbers = np.arange(numbers.start, numbers.stop, numbers.step)
        return Batch(
            {name: column.take(rows) for name, column in self.columns.items()},
            numbers[rows],
            None if self.labels is None else self.labels.take(rows),
            None if self.weights is None else self.weights[rows],
            None if self.groups is None else self.groups[rows],
        )

    def split(self, size: int) -> Iterator["Batch"]:
        if 0 < len(self) <= size:
            yield self
        else:
            yield from (self.take(slice(i, i + size)) for i in range(0, len(self), size))

    def row_weights(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    def hashes(self) -> NDArray[np.uint64]:
        """Hash each row's content and label, whatever the order of its columns."""
        total = np.zeros(len(self), np.uint64) if self.labels is None else mix(self.labels.hashes())
        for name, column in self.columns.items():
            total += salted(column.hashes(), name)
        return total if self.groups is None else total + self.groups

    @staticmethod
    def concatenate(batches: Sequence["Batch"]) -> "Batch":
        labels = [batch.labels for batch in batches if batch.labels is not None]
        groups = [batch.groups for batch in batches if batch.groups is not None]
        weighted = any(batch.weights is not None for batch in batches)
        return Batch(
            {n: concatenate([batch.columns[n] for batch in batches]) for n in batches[0].columns},
            np.concatenate([np.asarray(batch.numbers) for batch in batches]),
            concatenate(labels) if labels else None,
            np.concatenate([batch.row_weights() for batch in batches]) if weighted else None,
            np.concatenate(groups) if groups else None,
        )


@dataclass(frozen=True)
class Layout:
    """The columns that a model was trained on, and the form in which they came.

    `clocks` has those whose dates came with a zone.
    """

    form: str
    names: tuple[Name, ...]
    clocks: Mapping[Name, Clock] = field(default_factory=dict)

    @property
    def named(self) -> bool:
        return self.form in ("frame", "records")

    def pick(
        self, frame: Frame, needed: Collection[Name], notes: Notes, aside: Collection[Name] = ()
    ) -> dict[Name, Column]:
        """Find the needed columns: by name if both sides have names, and otherwise by position."""
        offered = [name for name in frame.names if name not in aside]
        by_name = self.named or frame.form == "records" or set(self.names) <= set(offered)
        if frame.named and by_name:
            if frame.form == "records":
                self.check_keys(needed, offered, notes)
            elif absent := _absent(needed, offered):
                raise _no_column(absent, offered, _nearest(absent, self._extra(offered), 0.6))
            return {name: self.on_clock(name, frame.column(name)) for name in needed}
        if len(offered) != len(self.names) or (frame.form == "counts") != (self.form == "counts"):
            if "counts" in (frame.form, self.form):
                raise InputError(
                    "Only one of X and the training data is a sparse matrix of word counts.",
                    "Give X in the same form as in training.",
                )
            fix = f"Give these columns, in this order: {listing(self.names)}."
            if frame.form == "texts":
                fix += " Reshape your data: put one row in a list."
            raise WidthError(wrong_width(len(offered), len(self.names)), fix)
        sources = dict(zip(self.names, offered, strict=True))
        return {name: self.on_clock(name, frame.column(sources[name])) for name in needed}

    def on_clock(self, name: Name, column: Column) -> Column:
        """Give a column with any dates set to the clock that the model reads them on."""
        return self.clocks[name].applied(column) if name in self.clocks else column

    def check_keys(self, needed: Iterable[Name], offered: Collection[Name], notes: Notes) -> None:
        """Let dicts leave keys out, but not misspell them."""
        absent = _absent(needed, offered)
        if not absent:
            return
        extra = self._extra(offered)
        near = _nearest(absent, extra, 0.9)
        if near or 0 < len(extra) == len(offered):
            raise _no_column(absent, offered, near)
        for name in absent:
            for match in similar_names(name, extra, cutoff=0.5):
                notes.add(f"{quoted(name)} is taken as missing, and {quoted(match)} is not used.")

    def _extra(self, offered: Collection[Name]) -> set[Name]:
        return set(offered).difference(self.names)


def check_names(needed: Iterable[Name], offered: Collection[Name]) -> None:
    """Refuse names that are not among the offered columns."""
    if absent := _absent(needed, offered):
        raise _no_column(absent, offered, _nearest(absent, offered, 0.6))


def _absent(needed: Iterable[Name], offered: Collection[Name]) -> list[Name]:
    there = set(offered)
    return [name for name in needed if name not in there]


def _nearest(names: list[Name], offered: Collection[Name], cutoff: float) -> list[Name]:
    return [match for name in names for match in similar_names(name, offered, cutoff)]


def _no_column(absent: list[Name], offered: Collection[Name], near: list[Name]) -> InputError:
    return InputError(
        f"The data has no column {listing(absent)}.",
        f"The nearest it has: {listing(near)}." if near else f"Its columns are {listing(offered)}.",
    )


def batch_rows(n_rows: int | None, jobs: int, most: int = BATCH_ROWS) -> int:
    """Choose a batch size that shares the rows evenly among threads."""
    if not n_rows:
        return most
    rounds = -(-n_rows // (most * jobs))
    return -(-n_rows // (rounds * jobs))
