"""The tally: everything counted, by class. Tallies add and subtract."""

import contextlib
import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.columns import Floats, Ids
from tallybayes.data.frames import Name
from tallybayes.data.labels import Label, indices_in, labels_of, union
from tallybayes.display import quoted
from tallybayes.errors import InputError
from tallybayes.kinds.base import Counts, Kind, Overdrawn, State, View
from tallybayes.kinds.count_arrays import checked, first_negative, moved, remainder, unfaded
from tallybayes.kinds.pairs.options import Pair
from tallybayes.kinds.registry import definition_of

# What to count: each column's kind by its name, and each view or pair by its `counting` form.
Parts = Mapping[Name, Kind | View | Pair]


def columns_of(key: Name) -> tuple[Name, ...]:
    """The columns that one entry of a plan reads."""
    if isinstance(key, View):
        return (key.column,)
    return (key.first, key.second) if isinstance(key, Pair) else (key,)


class Tally:
    """The sorted `classes`, the weight of rows in each, and the counts of each column and pair.

    Missing values are not stored. They are a class's rows less the values that a column counted.
    """

    def __init__(self) -> None:
        self.classes: list[Label] = []
        self.class_counts: Floats = np.zeros(0)
        self.parts: dict[Name, Counts] = {}

    def prepare(self, plan: Parts) -> None:
        """Start blank counts for whatever the plan has gained."""
        for name, kind in plan.items():
            if name not in self.parts:
                self.parts[name] = definition_of(kind).counts(name, kind, len(self.classes))

    def count(self, batch: Batch, plan: Parts) -> None:
        """Count a batch in. A failure leaves this tally half counted, so count into a new one."""
        labels, codes = labels_of(batch)
        self.relabel(union(self.classes, labels))
        self.prepare(plan)
        classes = indices_in(self.classes, labels).take(codes)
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
        parts = {name: copy.copy(part) for name, part in self.parts.items()}
        for part in parts.values():
            part.move_classes(indices, n_classes)
        self.parts, self.class_counts = parts, moved(self.class_counts, indices, n_classes)

    def _aligned(self, classes: Sequence[Label]) -> "Tally":
        """A view for reading under other classes."""
        view = copy.copy(self)
        view.relabel(classes)
        return view

    def _check(self, other: "Tally") -> None:
        for name in self.parts.keys() & other.parts.keys():
            self.parts[name].check(other.parts[name])

    def add(self, other: "Tally", plan: Parts) -> None:
        """Add in place."""
        classes = union(self.classes, other.classes)
        self._check(other)
        other = other._aligned(classes)
        self.relabel(classes)
        self.prepare(plan)
        for name, part in other.parts.items():
            self.parts[name].add(part)
        self.class_counts += other.class_counts

    def minus(self, other: "Tally") -> "Tally":
        """Give what is left, without whatever fell to zero. This tally is not changed."""
        result = self._less(other)
        for name, part in result.parts.items():
            stranded = (result.class_counts == 0) & part.has_words()
            if stranded.any():
                raise _refusal(
                    f"class {quoted(self.classes[stranded.argmax()])} would have no rows, but "
                    f"still words in column {quoted(name)}, from other texts or unlabelled rows"
                )
        result.relabel([c for c, n in zip(self.classes, result.class_counts, strict=True) if n])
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
        for name, part in self.parts.items():
            if name in other.parts:
                with self._refusing(name):
                    result.parts[name] = part.minus(other.parts[name])
        # Checked last, since too few missing values is often only the result of a wrong value.
        for name, part in result.parts.items():
            with self._refusing(name):
                part.check_rows(result.class_counts, other.class_counts)
        return result

    @contextlib.contextmanager
    def _refusing(self, name: Name) -> Iterator[None]:
        try:
            yield
        except Overdrawn as error:
            raise _refusal(
                f"in column {quoted(name)}, class {quoted(self.classes[error.c])} has "
                f"not learnt {error.what} that often"
            ) from None

    def decayed(self, factor: float) -> "Tally":
        """Give every count times `factor`, without what has faded. This tally is not changed."""
        result = copy.copy(self)
        kept = unfaded(self.class_counts)
        result.relabel([label for label, keep in zip(self.classes, kept, strict=True) if keep])
        result.class_counts = result.class_counts * factor
        result.parts = {name: part.decayed(factor) for name, part in result.parts.items()}
        return result

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Tally)
            and self.classes == other.classes
            and np.array_equal(self.class_counts, other.class_counts)
            and self.parts.keys() == other.parts.keys()
            and all(part.content() == other.parts[n].content() for n, part in self.parts.items())
        )

    def states(self, plan: Parts) -> list[State]:
        return [self.parts[name].state() for name in plan]

    @classmethod
    def restored(
        cls, classes: list[Label], class_counts: Floats, plan: Parts, states: Iterable[State]
    ) -> "Tally":
        tally = cls()
        tally.classes, tally.class_counts = classes, checked(class_counts, len(classes))
        if union([], classes) != classes or not tally.class_counts.all():
            raise ValueError("its classes are inconsistent")
        tally.prepare(plan)
        for name, state in zip(plan, states, strict=True):
            tally.parts[name].restore(state)
        return tally


def _refusal(reason: str) -> InputError:
    return InputError(
        f"Cannot unlearn these rows: {reason}. Nothing was changed.",
        "Unlearn only rows that were learnt, with the same labels and weights.",
    )
