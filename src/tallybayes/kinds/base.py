"""What every kind provides: its options, counts that add, and terms that are read from them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.columns import Array, Floats, Ids
from tallybayes.data.frames import Name
from tallybayes.data.vocabulary import Spellings, Vocabulary
from tallybayes.display import counted
from tallybayes.kernel import loops
from tallybayes.kinds.count_arrays import ROUNDING
from tallybayes.terms import Shape

State = dict[str, Any]  # Arrays and JSON values, for the model file.


class Key(NamedTuple):
    """Names one term of the score, and the counts that it is read from.

    A column's own term has just that one of `columns`. A view has its option's name too. A pair has
    two columns, and the `edges` of their bins. The term for recurring rows is a view of any number.
    """

    columns: tuple[Name, ...]
    view: str | None = None
    edges: tuple[tuple[float, ...] | None, ...] = ()

    @classmethod
    def of(cls, column: Name) -> "Key":
        """The key of a column's own term."""
        return cls((column,))

    @property
    def column(self) -> Name:
        """The column, or the first of several."""
        return self.columns[0]

    @property
    def is_pair(self) -> bool:
        return bool(self.edges)

    @property
    def is_own(self) -> bool:
        return not (self.view or self.is_pair)

    @property
    def subject(self) -> Name:
        """What results call its columns: a name, or a tuple of several."""
        return self.columns if len(self.columns) > 1 else self.column

    @property
    def title(self) -> str | None:
        """Its view in words, if it is one."""
        return self.view.replace("_", " ") if self.view else None

    def __str__(self) -> str:
        names = " × ".join(map(str, self.columns))
        return f"{names} ({self.title})" if self.view else names


@dataclass(frozen=True)
class View:
    """A further term for a column, seen in another way. `name` is the option that asks for it."""

    column: Name
    name: str
    weight: float = 1.0

    @property
    def key(self) -> Key:
        return Key((self.column,), self.name)


@dataclass(frozen=True, repr=False)
class Kind:
    """How a column is counted and scored.

    `reads` says what its cells are read as: "category", "quantity", "text" or "vector". It is
    "nothing" for an ignored column, and "undecided" for one that has had no value yet.
    """

    name: ClassVar[str]
    reads: ClassVar[Literal["category", "quantity", "text", "vector", "nothing", "undecided"]]

    @property
    def counting(self) -> "Kind":
        """This kind without the options that only affect scoring."""
        return type(self)()

    @property
    def untuned(self) -> "Kind | str":
        """What a user gives `NaiveBayesCV` to have this kind, with its options chosen."""
        return self.name

    @property
    def for_typicality(self) -> "Kind":
        """This kind, counting no more than `Terms.typicality` reads."""
        return self

    def with_encoder(self, encoder: Any) -> "Kind":
        """This kind with a pretrained encoder, if it can use one and has none."""
        return self

    def views_of(self, column: Name) -> list[View]:
        """The further terms that these options give a column."""
        return []

    def for_rows(self, n_rows: float, unit: float) -> "Kind":
        """This kind with options that suit a few rows, each of which weighs about `unit`."""
        return self

    def for_length(self, length: float) -> "Kind":
        """This kind, untuned, in a column of weight 1/√`length`, the mean values in its cells."""
        return self

    @property
    def direction(self) -> int:
        """1 if the second class must grow likelier with the value, -1 if less likely, or else 0."""
        return 0

    @property
    def extrapolates(self) -> bool:
        """Whether a quantity above all that were learnt is scored, and not taken as unseen."""
        return True

    @property
    def options(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        return {
            option.name: getattr(self, option.name)
            for option in fields(self)
            if getattr(self, option.name) != option.default
        }

    @property
    def shorthand(self) -> "Kind | str":
        """The name alone, where that says everything."""
        return self if self.options else self.name

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={value!r}" for name, value in self.options.items())
        return f"{type(self).__name__}({options})"


@dataclass(frozen=True)
class Scoring:
    """The settings that turn one column's counts into its terms.

    For a pair, `directions` holds the `Kind.direction` of each of its columns.
    """

    kind: Any
    m: float | None
    p: str | Mapping[str, float]
    missing_is_value: bool
    weight: float
    class_counts: Floats
    directions: tuple[int, ...] = ()


@dataclass(frozen=True)
class Fractions:
    """Each class's m-estimate, written out as "(3 + 1)/(5 + 3)" and as a ratio, "4/8".

    There is nothing to write out if m is zero, and no ratio if m · p is not a simple fraction.
    """

    estimates: list[str] | None
    ratios: list[str] | None


@dataclass(frozen=True)
class Factor:
    """One item of a row's score, with its logarithm and perhaps its fraction for each class."""

    value: str | None
    logs: Floats
    fractions: Fractions | None = None
    times: float = 1


@dataclass(frozen=True)
class Skip:
    """Something in a row that took no part in its score."""

    value: str | None
    reason: str


@dataclass(frozen=True)
class Summary:
    """A column's table for people: a row for each value shown, and a column for each class."""

    values: list[str | None]
    counts: Floats
    probabilities: Floats
    n_values: int
    statistics: dict[str, Floats] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # What a reader of the table should know.

    @classmethod
    def of_bins(
        cls,
        counts: Floats,
        probabilities: Floats,
        n_bins: int,
        most: int,
        name_rows: Callable[[Array], list[str]],
        notes: list[str],
    ) -> "Summary":
        """Join neighbouring bins into at most `most` rows. A row after the bins is for missing.

        `name_rows` is given the index of each row's first bin.
        """
        n_rows = min(n_bins, max(most, 1))
        firsts = np.arange(n_rows) * n_bins // n_rows
        values: list[str | None] = [*name_rows(firsts)]
        if n_rows < n_bins:
            notes = [f"{n_bins:,} bins, joined into {counted(n_rows, 'row')}", *notes]
        if len(counts) > n_bins:
            values, firsts = [*values, None], np.append(firsts, n_bins)
        joined = np.add.reduceat(counts, firsts), np.add.reduceat(probabilities, firsts)
        return cls(values, *joined, len(counts), notes=notes)


class Overdrawn(Exception):
    """Subtracting would take the count of `what` below zero in the class at index `c`."""

    def __init__(self, what: str, c: int) -> None:
        self.what = what
        self.c = int(c)


class Counts(ABC):
    """What a tally holds for one column or pair. Both sides of a sum have the same classes.

    `unit` is that of a column of quantities, once it has had a value, and `width` is that of a
    sparse matrix.
    """

    name: Name
    unit: str | None = None
    width: int | None = None

    @abstractmethod
    def __init__(self, name: Name, kind: Any, n_classes: int) -> None:
        """Start with nothing counted. `name` is the column, or the first of a pair."""

    @property
    def categories(self) -> Vocabulary | None:
        """The values seen, in a column of categories."""
        return None

    @property
    def spellings(self) -> Spellings | None:
        """Those values, to be found in other spellings."""
        return None

    def renamed(self, names: Mapping[Name, Mapping[str, str]]) -> Self:
        """Give the same counts with some values of some columns under other names, none taken."""
        return self

    @property
    def by_value(self) -> Floats | None:
        """The counts (values × classes) that terms only ever pool, if they are at hand."""
        return None

    @property
    def extent(self) -> tuple[float, float]:
        """The least and the greatest quantity counted, where those are known."""
        return -math.inf, math.inf

    @abstractmethod
    def count(self, batch: Batch, classes: Ids) -> None:
        """Count a batch in. A failure may leave it half counted."""

    @property
    def can_count_one(self) -> bool:
        """Whether `count_one` takes any plain cell of the column."""
        return False

    def count_one(self, cell: Any, c: int) -> None:
        """Count one cell in the class at index `c`, in place."""
        raise NotImplementedError

    def check_scoring(self, scoring: Scoring) -> None:  # noqa: B027
        """Raise InputError if the user's settings do not suit what has been counted."""

    def check_values(self, scoring: Scoring) -> None:  # noqa: B027
        """Raise InputError if the user's settings rule out a value that has been counted."""

    def check(self, other: Self) -> None:  # noqa: B027
        """Raise InputError unless `other` can be added or subtracted."""

    @abstractmethod
    def add(self, other: Self) -> None:
        """Add in place, sharing nothing with `other`."""

    @abstractmethod
    def minus(self, other: Self) -> Self:
        """Give what is left, without the values that fell to zero, or raise Overdrawn."""

    @abstractmethod
    def decayed(self, factor: float) -> Self:
        """Give these counts times a factor below 1, without the values that have faded away."""

    @abstractmethod
    def move_classes(self, indices: Ids, n_classes: int) -> None:
        """Move class c to indices[c], or drop it if that is -1. Replace arrays, don't edit them."""

    def check_rows(self, class_counts: Floats, taken: Floats) -> None:
        """Raise Overdrawn if a class has more values than rows, once `taken` rows have gone."""
        excess = self.observed - class_counts > ROUNDING * (class_counts + taken)
        if excess.any():
            raise Overdrawn("a missing value", int(excess.argmax()))

    def has_words(self) -> Array:
        """Whether each class has words, whose number its rows do not limit."""
        return np.zeros(len(self.observed), bool)

    @property
    @abstractmethod
    def observed(self) -> Floats:
        """How much each class has counted."""

    @abstractmethod
    def content(self) -> Any:
        """Plain values that are equal for equal counts, in whatever order they arrived."""

    @abstractmethod
    def state(self) -> State: ...

    @abstractmethod
    def restore(self, state: State) -> None:
        """Fill blank counts from `state`, raising ValueError if it is inconsistent."""


class Terms(ABC):
    """One column's part in the score. Valid until its counts change."""

    @abstractmethod
    def __init__(self, counts: Any, scoring: Scoring) -> None:
        """Read the term from the counts."""

    @abstractmethod
    def add_to(self, scores: Floats, batch: Batch) -> list[str]:
        """Add each row's term to scores (rows × classes), and name any unseen values skipped."""

    @abstractmethod
    def explain(self, row: Batch) -> Iterator[Factor | Skip]:
        """Itemise the term of a one-row batch."""

    @abstractmethod
    def summary(self, limit: int | None) -> Summary:
        """Tabulate the commonest values, at most `limit` of them."""

    @abstractmethod
    def describe(self) -> Shape:
        """Give this term as plain data."""

    def typicality(self, batch: Batch, classes: Ids | None = None) -> Floats:
        """How like the learnt rows each is, on a scale of this term's own; NaN if it cannot say.

        With their `classes`, the rows have been learnt, and each is left out whole in turn.
        """
        return np.full(len(batch), np.nan)

    def notes(self) -> list[str]:
        """Warnings for a newly trained model, where its options defeat their purpose."""
        return []

    @classmethod
    def join_counts(cls, counts: Any, scoring: Scoring, plan: loops.RowPlan) -> bool:
        """Have the shortcut for single rows score from the counts, and add to them, if it can."""
        return False

    def join(self, plan: loops.RowPlan) -> bool:
        """Otherwise, register these terms with that shortcut, if it can read them."""
        return False
