"""Labelled rows to learn from, read as batches."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from typing import Any

import numpy as np

from tallybayes.data.batches import Batch, Layout, batch_rows, check_names
from tallybayes.data.columns import Array, CellError, Column, Floats
from tallybayes.data.frames import Frame, Name, column_of, frames_of
from tallybayes.data.labels import Label, check_one_type, labels_of
from tallybayes.display import counted, quoted
from tallybayes.errors import InputError
from tallybayes.notes import Notes

_LARGEST_WEIGHT = 1e100  # Sums and squares of weights below this cannot overflow.


class Examples(ABC):
    """Labelled rows, wherever they come from.

    Attributes
    ----------
    layout : Layout
        The columns on offer, without the label and the weight.
    target : str or None
        The label column's name, if it has one.
    group : str or None
        The column that names each row's group, if the user chose one.
    has_groups : bool
        Whether the user gave groups, by that column or otherwise.
    n_rows : int or None
        None for a stream.
    first_row : int
        The number by which messages call the first row.
    rereadable : bool
        Whether `batches` may be called more than once.
    """

    layout: Layout
    target: str | None
    n_rows: int | None
    group: str | None = None
    has_groups = False
    first_row = 0
    rereadable = False

    @abstractmethod
    def batches(self, layout: Layout, needed: Collection[Name], jobs: int = 1) -> Iterator[Batch]:
        """Yield the `needed` columns of a model's layout, for the rows of positive weight."""

    @abstractmethod
    def group_by(self, groups: Any) -> None:
        """Put the rows in groups, by the name of a column or by a value for each row.

        This must come before any row is read.
        """


class DerivedExamples(Examples):
    """Some or all of the rows of other examples, which can be read again and again."""

    rereadable = True

    def __init__(self, original: Examples) -> None:
        self.layout, self.target, self.group = original.layout, original.target, original.group
        self.n_rows, self.first_row = original.n_rows, original.first_row
        self._original, self.has_groups = original, original.has_groups

    def group_by(self, groups: Any) -> None:
        self._original.group_by(groups)
        self.group, self.has_groups = self._original.group, self._original.has_groups


class FrameExamples(Examples):
    """The arguments of `fit`.

    Parameters
    ----------
    X
        Anything that `frames_of` reads.
    y, sample_weight
        A value for each row, or the name of a column of X.
    notes : Notes
    form, classes : optional
        The form of the data that the model first learnt from, and its labels so far.
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        notes: Notes,
        form: str | None = None,
        classes: Sequence[Label] = (),
    ) -> None:
        if y is None:
            raise InputError(
                "Learning requires y to be passed, but the target y is None.",
                "Give a label for each row, or the name of the label column.",
            )
        self._notes = notes
        self._a_label = list(classes[:1])  # Every other must have its type.
        self.target = y if isinstance(y, str) else None
        self._weight_name = sample_weight if isinstance(sample_weight, str) else None
        self._labels = None if isinstance(y, str) else _series(y, "y")
        self._constant = None
        self._groups: Column | None = None
        if isinstance(sample_weight, int | float | np.number):
            self._constant, sample_weight = float(sample_weight), None
        given = sample_weight is not None and self._weight_name is None
        self._weights = _series(sample_weight, "sample_weight") if given else None
        self._aside = [name for name in (self.target, self._weight_name) if name is not None]

        frames = frames_of(X, form)
        head = list(itertools.islice(frames, 2))
        first = head[0] if head else Frame("records", [], 0, column_of)
        if first.named and isinstance(getattr(y, "name", None), str) and y.name in first.names:
            notes.add(
                f"X has a column {quoted(y.name)}, as y is named. If it is the label, drop it."
            )
        self.layout = Layout(first.form, tuple(n for n in first.names if n not in self._aside))
        self.n_rows = first.n_rows if len(head) < 2 else None
        self._frames: Iterator[Frame] = itertools.chain(head, frames)

    def group_by(self, groups: Any) -> None:
        self.has_groups = groups is not None
        if isinstance(groups, str):
            if groups in self._aside:
                raise InputError(
                    f"{quoted(groups)} is the target or the weight, so it cannot name groups too.",
                    "Name another column.",
                )
            check_names([groups], self.layout.names)
            self.group = groups
        elif isinstance(groups, Mapping | Set):
            raise InputError("groups is not in the order of rows.", "Give one value for each row.")
        elif groups is not None:
            self._groups = _series(groups, "groups")
            # A series that was taken from X and left in it is that column too.
            name = getattr(groups, "name", None)
            self.group = name if self.layout.named and name in self.layout.names else None

    def batches(self, layout: Layout, needed: Collection[Name], jobs: int = 1) -> Iterator[Batch]:
        for batch in self._weighted_batches(self._frames, layout, needed, jobs):
            self._check_labels(batch)
            yield batch

    def _check_labels(self, batch: Batch) -> None:
        assert batch.labels is not None
        labelled = batch.labels.present()
        if not labelled.all():
            raise InputError(
                f"Row {batch.numbers[labelled.argmin()]} has no label: y is missing or NaN there.",
                "Label the row or leave it out.",
            )
        may_mix = batch.labels.may_mix_types
        labels, _ = labels_of(batch if may_mix else batch.take(slice(1)))
        check_one_type([*labels, *self._a_label])
        self._a_label = labels[:1]

    def _weighted_batches(
        self, frames: Iterable[Frame], layout: Layout, needed: Collection[Name], jobs: int
    ) -> Iterator[Batch]:
        """The rows of positive weight, whether or not they have a label."""
        done, size = 0, batch_rows(self.n_rows, jobs)
        self._check_lengths(self.n_rows)
        for frame in frames:
            if not frame.n_rows:
                continue
            for batch in self._labelled(frame, layout, needed, done).split(size):
                if batch.weights is not None and not batch.weights.all():
                    batch = batch.take(np.flatnonzero(batch.weights))
                if len(batch):
                    yield batch
            done += frame.n_rows
        self._check_lengths(done)

    def _labelled(self, frame: Frame, layout: Layout, needed: Collection[Name], done: int) -> Batch:
        if self.target is not None and not frame.named:
            raise InputError(
                f"y is the string {quoted(self.target)}, but X has no named columns.",
                "Give a list of rows and a list of labels, even for one row.",
            )
        check_names(self._aside, frame.names)
        rows = slice(done, done + frame.n_rows)
        self._check_lengths(rows.stop, at_least=True)
        numbers = range(self.first_row + rows.start, self.first_row + rows.stop)
        labels = frame.column(self.target) if self._labels is None else self._labels.take(rows)
        weights = None
        if self._weight_name is not None:
            weights = _weights(frame.column(self._weight_name), numbers)
        elif self._weights is not None:
            weights = _weights(self._weights.take(rows), numbers)
        elif self._constant is not None:
            weights = _weights(column_of(np.full(frame.n_rows, self._constant)), numbers)
        groups = None
        if self._groups is not None:
            groups = _group_hashes(self._groups.take(rows))
        elif self.group is not None:
            groups = _group_hashes(frame.column(self.group))
        columns = layout.pick(frame, needed, self._notes, self._aside)
        return Batch(columns, numbers, labels, weights, groups)

    def _check_lengths(self, n_rows: int | None, at_least: bool = False) -> None:
        given = {"y": self._labels, "sample_weight": self._weights, "groups": self._groups}
        for name, values in given.items():
            if values is None or n_rows is None or len(values) == n_rows:
                continue
            if len(values) < n_rows or not at_least:
                bound = "at least " if at_least else ""
                raise InputError(
                    f"X has {bound}{counted(n_rows, 'row')}, but {name} has {len(values):,}.",
                    "Give one for each row.",
                )


def _series(values: Any, name: str) -> Column:
    if isinstance(values, list | tuple) and values and isinstance(values[0], list):
        values = np.array(values, dtype=object)
    elif not hasattr(values, "__len__") and hasattr(values, "__array__"):
        values = np.asarray(values)
    shape = getattr(values, "shape", (0,))
    if shape[1:] == (1,) and name == "y":
        values = np.asarray(values)[:, 0]
    elif len(shape) != 1 or not isinstance(values, Iterable):
        raise InputError(f"{name} is not one-dimensional.", "Give one value for each row.")
    return column_of(values)


def _group_hashes(column: Column) -> Array:
    """Hash the values as categories, so that 7 is one group in a batch of numbers or of strings."""
    return np.where(column.present(), column.key_hashes(), np.uint64(0))


def _weights(column: Column, numbers: range) -> Floats:
    try:
        weights = np.ascontiguousarray(column.numbers()[0])
        usable = (weights >= 0) & (weights < _LARGEST_WEIGHT)
        if not usable.all():
            row = int(usable.argmin())
            raise CellError(row, weights[row])
    except CellError as error:
        raise InputError(
            f"Row {numbers[error.row]} has the weight {quoted(error.cell)}.",
            "Weights must be finite numbers, and not negative; 0 leaves a row out.",
        ) from None
    return weights
