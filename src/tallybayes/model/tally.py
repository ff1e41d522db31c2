"""The tally: everything counted, by class. Tallies add and subtract."""

import contextlib
import copy
import dataclasses
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.codes import renumbered
from tallybayes.data.columns import Floats, Ids
from tallybayes.data.frames import Name
from tallybayes.data.labels import Label, indices_in, labels_of, union
from tallybayes.display import quoted
from tallybayes.errors import InputError
from tallybayes.kinds.base import Counts, Key, Overdrawn, State
from tallybayes.kinds.count_arrays import checked, first_negative, moved, remainder, unfaded
from tallybayes.kinds.registry import Parts, definition_of


class Tally:
    """The sorted `classes`, the weight of rows in each, and the counts of each column and pair.

    Missing values are not stored. They are a class's rows less the values that a column counted.

    Once rows have had weights, `unweighted` counts each of them once. It takes no part in scoring:
    drift compares new rows with it, and the report finds there how many rows had a value.
    """

    def __init__(self) -> None:
        self.classes: list[Label] = []
        self.class_counts: Floats = np.zeros(0)
        self.parts: dict[Key, Counts] = {}
        self.unweighted: Tally | None = None

    def of(self, column: Name) -> Counts:
        """The counts of a column's own term."""
        return self.parts[Key.of(column)]

    @property
    def dates(self) -> list[Name]:
        """The columns that have counted dates."""
        return [
            key.column for key, part in self.parts.items() if key.is_own and part.unit == "date"
        ]

    def prepare(self, parts: Parts) -> None:
        """Start blank counts for whichever of these parts is new."""
        for key, kind in parts.items():
            if key not in self.parts:
                self.parts[key] = definition_of(kind).counts(key.column, kind, len(self.classes))
        if self.unweighted:
            self.unweighted.prepare(parts)

    def keep(self, parts: Parts) -> None:
        """Drop the counts of any other parts."""
        self.parts = {key: part for key, part in self.parts.items() if key in parts}
        if self.unweighted:
            self.unweighted.keep(parts)

    def _unweighted(self, parts: Parts) -> "Tally":
        if self.unweighted is None:
            so_far = Tally()
            so_far.add(self, parts)
            self.unweighted = so_far
        return self.unweighted

    def learn(self, batch: Batch, parts: Parts) -> None:
        """Count a batch in, both with its weights and without."""
        if self.unweighted or (batch.weights is not None and (batch.weights != 1).any()):
            self._unweighted(parts).count(dataclasses.replace(batch, weights=None), parts)
        self.count(batch, parts)

    def count(self, batch: Batch, parts: Parts) -> None:
        """Count a batch in. A failure leaves this tally half counted, so count into a new one."""
        labels, codes = labels_of(batch)
        self.relabel(union(self.classes, labels))
        self.prepare(parts)
        classes = renumbered(codes, indices_in(self.classes, labels))
        self.class_counts += np.bincount(classes, batch.weights, len(self.classes))
        for part in self.parts.values():
            part.count(batch, classes)

    def relabel(self, classes: Sequence[Label]) -> None:
        """Change to these classes, matching the present ones by value."""
        indices = indices_in(classes, self.classes)
        if len(classes) != len(indices) or (indices != np.arange(len(indices))).any():
            self._move_classes(indices, len(classes))
        self.classes = list(classes)

    def _move_classes(self, indices: Ids, n_classes: int) -> None:
        parts = {key: copy.copy(part) for key, part in self.parts.items()}
        for part in parts.values():
            part.move_classes(indices, n_classes)
        self.parts, self.class_counts = parts, moved(self.class_counts, indices, n_classes)

    def _aligned(self, classes: Sequence[Label]) -> "Tally":
        """A view for reading under other classes."""
        view = copy.copy(self)
        view.relabel(classes)
        return view

    def _check(self, other: "Tally") -> None:
        for key in self.parts.keys() & other.parts.keys():
            self.parts[key].check(other.parts[key])

    def add(self, other: "Tally", parts: Parts) -> None:
        """Add in place."""
        classes = union(self.classes, other.classes)
        self._check(other)
        if self.unweighted or other.unweighted:
            self._unweighted(parts).add(other.unweighted or other, parts)
        other = other._aligned(classes)
        self.relabel(classes)
        self.prepare(parts)
        for key, part in other.parts.items():
            self.parts[key].add(part)
        self.class_counts += other.class_counts

    def minus(self, other: "Tally") -> "Tally":
        """Give what is left, without whatever fell to zero. This tally is not changed."""
        result = self._less(other)
        for key, part in result.parts.items():
            stranded = (result.class_counts == 0) & part.has_words()
            if stranded.any():
                raise _refusal(
                    f"class {quoted(self.classes[stranded.argmax()])} would have no rows, but "
                    f"still words in column {quoted(str(key))}, from other texts or unlabelled rows"
                )
        result.relabel([c for c, n in zip(self.classes, result.class_counts, strict=True) if n])
        result.unweighted = None
        # Rows may go with other weights than they came with, and then their number is unknown.
        with contextlib.suppress(InputError):
            left = self.unweighted and self.unweighted.minus(other.unweighted or other)
            result.unweighted = left if left and left.classes == result.classes else None
        return result

    def includes(self, other: "Tally") -> bool:
        """Whether the other's rows may be among those counted here."""
        try:
            self._less(other)
        except InputError:
            return False
        return True

    def _less(self, other: "Tally") -> "Tally":
        """Subtract, keeping every class. One with no rows left may still have guessed words."""
        indices = indices_in(self.classes, other.classes)
        for label, index in zip(other.classes, indices, strict=True):
            if index < 0:
                raise _refusal(f"the model has no class {quoted(label)}")
        self._check(other)
        other = other._aligned(self.classes)
        result = copy.copy(self)
        result.parts = dict(self.parts)
        result.class_counts = remainder(self.class_counts, other.class_counts)
        if overdrawn := first_negative(result.class_counts):
            raise _refusal(f"class {quoted(self.classes[overdrawn[0]])} has fewer rows than that")
        for key, part in self.parts.items():
            if key in other.parts:
                with self._refusing(key):
                    result.parts[key] = part.minus(other.parts[key])
        # Checked last, since too few missing values is often only the result of a wrong value.
        for key, part in result.parts.items():
            with self._refusing(key):
                part.check_rows(result.class_counts, other.class_counts)
        return result

    @contextlib.contextmanager
    def _refusing(self, key: Key) -> Iterator[None]:
        try:
            yield
        except Overdrawn as error:
            raise _refusal(
                f"in column {quoted(str(key))}, class {quoted(self.classes[error.c])} has "
                f"not learnt {error.what} that often"
            ) from None

    def decayed(self, factor: float) -> "Tally":
        """Give every count times `factor`, without what has faded. This tally is not changed."""
        result = copy.copy(self)
        kept = unfaded(self.class_counts)
        result.relabel([label for label, keep in zip(self.classes, kept, strict=True) if keep])
        result.class_counts = result.class_counts * factor
        result.parts = {key: part.decayed(factor) for key, part in result.parts.items()}
        result.unweighted = self.unweighted and self.unweighted.decayed(factor)
        return result

    def has_rows_of(self, other: "Tally") -> bool:
        """Whether the two have the same classes, with the same weight of rows in each."""
        same_weights = np.array_equal(self.class_counts, other.class_counts)
        return self.classes == other.classes and same_weights

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Tally)
            and self.has_rows_of(other)
            and self.parts.keys() == other.parts.keys()
            and all(part.content() == other.parts[n].content() for n, part in self.parts.items())
        )

    def states(self, parts: Parts) -> list[State]:
        return [self.parts[key].state() for key in parts]

    @classmethod
    def restored(
        cls, classes: list[Label], class_counts: Floats, parts: Parts, states: Iterable[State]
    ) -> "Tally":
        tally = cls()
        tally.classes, tally.class_counts = classes, checked(class_counts, len(classes))
        if union([], classes) != classes or not tally.class_counts.all():
            raise ValueError("its classes are inconsistent")
        tally.prepare(parts)
        for key, state in zip(parts, states, strict=True):
            tally.parts[key].restore(state)
        return tally


def _refusal(reason: str) -> InputError:
    return InputError(
        f"Cannot unlearn these rows: {reason}. Nothing was changed.",
        "Unlearn only rows that were learnt, with the same labels and weights.",
    )
