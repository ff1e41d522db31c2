"""The ways to split rows for cross-validation: singly, by group, by time, or by both."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tallybayes.data.batches import Batch, Layout, check_names
from tallybayes.data.cells import key_of
from tallybayes.data.columns import Array, CellError, Column, Floats
from tallybayes.data.examples import DerivedExamples, Examples
from tallybayes.data.folds import Folds, GroupFolds, Periods
from tallybayes.data.frames import Name, column_of
from tallybayes.data.labels import labels_of
from tallybayes.data.periods import times_of
from tallybayes.display import counted, quoted
from tallybayes.errors import InputError
from tallybayes.notes import Notes
from tallybayes.training.groups import GroupedSample, Groups, find_groups
from tallybayes.training.sample import Sample

_SAMPLE_ROWS = 50_000
_MOST_GROUPS = 500_000  # That are tested as familiar. Of more, a random share is.


def find_groups_among(batches: Iterable[Batch]) -> "GroupedSample":
    """As `find_groups`, on a sample like tuning's, so that both usually give one answer."""
    sample = Sample(_SAMPLE_ROWS, 0)
    for batch in batches:
        sample.add(batch)
    return find_groups(sample)


@dataclass(frozen=True)
class RowValues:
    """Each row's time or segment: the `column` that holds them, or else the `values`."""

    argument: str
    column: Name | None
    values: Column | None

    @classmethod
    def parse(cls, argument: str, given: Any, examples: Examples) -> "RowValues":
        if isinstance(given, str):
            if given == examples.target:
                raise InputError(
                    f"The target {quoted(given)} cannot be given as {argument} too.",
                    "Name another column.",
                )
            check_names([given], examples.layout.names)
            return cls(argument, given, None)
        in_order = hasattr(given, "__len__") and not isinstance(given, Mapping | Set)
        if not in_order or len(getattr(given, "shape", [0])) != 1:
            raise InputError(
                f"{argument} is neither the name of a column nor a one-dimensional sequence.",
                "Give a column's name, or one value for each row.",
            )
        values = cls(argument, None, column_of(given))
        if examples.n_rows not in (None, len(given)):
            raise values._wrong_length()
        return values

    @property
    def columns(self) -> list[Name]:
        return [] if self.column is None else [self.column]

    @property
    def source(self) -> str:
        return f"the {self.argument} argument" if self.column is None else quoted(self.column)

    def of(self, batch: Batch) -> Column:
        if self.values is None:
            return batch.columns[self.column]
        if batch.numbers[-1] >= len(self.values):
            raise self._wrong_length()
        return self.values.take(np.asarray(batch.numbers))

    def _wrong_length(self) -> InputError:
        return InputError(f"X and {self.argument} differ in length.", "Give one for each row.")


class FoldSplit(ABC):
    """Puts each row in one of `n_folds` folds, after a first look at them all.

    `columns` are those that it must read to do so.
    """

    name: str
    n_folds: int
    columns: list[Name]

    @abstractmethod
    def dealer(self) -> Callable[[Batch], Array]:
        """Make a function that gives each row's fold, for one pass over the rows."""

    @property
    def tested(self) -> Sequence[int]:
        """The folds on which a model is tested."""
        return range(self.n_folds)

    def shown_as(self, fold: int) -> int:
        """The fold among whose scores this one's are counted."""
        return fold

    def for_testing(self, batch: Batch, folds: Array, fold: int) -> Array:
        return np.equal(folds, fold)

    def for_training(self, folds: Array, fold: int) -> Array:
        """Tell which rows the model that is tested on `fold` learns from."""
        return np.not_equal(folds, fold)


class RowSplit(FoldSplit):
    """Stratified folds of single rows."""

    name = "rows"

    def __init__(self, n_rows: int, k: int, seed: int) -> None:
        if n_rows < k:
            raise InputError(
                f"There are too few rows to cross-validate in {k:,} folds.",
                "Give at most as many folds as rows, which is leave-one-out.",
            )
        self.n_folds, self.columns, self._seed = k, [], seed

    def dealer(self) -> Callable[[Batch], Array]:
        return Folds(self.n_folds, self._seed).deal


class GroupSplit(FoldSplit):
    """Folds of whole groups; fewer than `k` if the groups are.

    Attributes
    ----------
    n_blank : int
        The rows that have no value where groups were named. Each is a group of its own.
    """

    def __init__(self, batches: Iterable[Batch], groups: Groups, k: int, seed: int) -> None:
        self.name = "copies" if groups.of_equal_rows else "groups"
        self.columns, self._groups = list(groups.columns), groups
        self._folds, self.n_blank = GroupFolds(k, seed), 0
        class_numbers: dict[str | None, int] = {}
        for batch in batches:
            labels, codes = labels_of(batch)
            numbers = [class_numbers.setdefault(key_of(c), len(class_numbers)) for c in labels]
            self._folds.count(groups.of(batch), np.array(numbers)[codes])
            if batch.groups is not None:
                self.n_blank += int((batch.groups == 0).sum())
        self.n_folds = min(k, self._folds.n_groups)

    def dealer(self) -> Callable[[Batch], Array]:
        return lambda batch: self._folds.folds_of(self._groups.of(batch))


class TimeSplit(FoldSplit):
    """Consecutive periods. The first is only learnt from, and each later one is a fold."""

    name = "time"

    def __init__(self, batches: Iterable[Batch], time: RowValues, k: int, notes: Notes) -> None:
        self.columns, self._values = time.columns, time
        periods, undated = Periods(), 0
        for batch in batches:
            times = self._times(batch)
            periods.count(times)
            undated += int(np.isnan(times).sum())
        self._starts = periods.starts(k)
        self.n_folds = len(self._starts)
        if not self.n_folds:
            raise InputError(
                f"The rows have fewer than two different times in {time.source}.",
                "Give times that tell the past from what follows.",
            )
        if self.n_folds < k:
            notes.add(
                f"Rows of one time stay together, so {time.source} gives "
                f"{counted(self.n_folds, 'fold')}, not {k:,}."
            )
        if undated:
            notes.add(f"Left out {counted(undated, 'row')} with no time in {time.source}.")

    def _times(self, batch: Batch) -> Floats:
        try:
            return times_of(self._values.of(batch))[0]
        except CellError as error:
            raise InputError(
                f"Row {batch.numbers[error.row]} has the time {quoted(error.cell)} "
                f"in {self._values.source}.",
                "Give dates, numbers, or periods such as 2024Q1, which can be put in order.",
            ) from None

    def dealer(self) -> Callable[[Batch], Array]:
        return self._deal

    def _deal(self, batch: Batch) -> Array:
        times = self._times(batch)
        folds = np.searchsorted(self._starts, times, side="right") - 1
        # A fold after the last is neither tested nor learnt from.
        return np.where(np.isnan(times), self.n_folds, folds)

    def for_training(self, folds: Array, fold: int) -> Array:
        return folds < fold


class LatestSplit(TimeSplit):
    """Consecutive periods, of which only the last is tested."""

    @property
    def tested(self) -> Sequence[int]:
        return [self.n_folds - 1]

    def shown_as(self, fold: int) -> int:
        return 0


class GroupTimeSplit(FoldSplit):
    """A fold for each period and fold of groups, tested on a model of the other groups' past.

    Testing only the groups that are new in a period would test none, if all are there throughout.
    """

    name = "groups and time"

    def __init__(self, batches: Iterable[Batch], by_group: FoldSplit, by_time: TimeSplit) -> None:
        self._by_group, self._by_time, self._parts = by_group, by_time, by_group.n_folds
        self.n_folds = by_time.n_folds * self._parts
        self.columns = [*by_group.columns, *by_time.columns]
        deal = self.dealer()
        filled = np.unique(np.concatenate([np.unique(deal(batch)) for batch in batches]))
        self._tested = [
            fold
            for fold in filled.tolist()
            if 0 <= fold < self.n_folds and self.for_training(filled, fold).any()
        ]

    @property
    def tested(self) -> Sequence[int]:
        return self._tested

    def shown_as(self, fold: int) -> int:
        return fold // self._parts

    def dealer(self) -> Callable[[Batch], Array]:
        part, period = self._by_group.dealer(), self._by_time.dealer()
        return lambda batch: period(batch) * self._parts + part(batch)

    def for_training(self, folds: Array, fold: int) -> Array:
        earlier: Array = folds // self._parts < fold // self._parts
        return np.asarray(earlier & (folds % self._parts != fold % self._parts))


class FamiliarSplit(FoldSplit):
    """Another split's folds, tested only on the rows whose group is among those learnt."""

    def __init__(self, batches: Iterable[Batch], split: FoldSplit, groups: Groups) -> None:
        self._split, self._group_of = split, groups.of
        self.name, self.n_folds = split.name, split.n_folds
        self.columns = [*split.columns, *groups.columns]
        # Each group's first and last fold. If any of its folds is learnt from, one of those is.
        self._groups = np.zeros(0, np.uint64)
        self._first = self._last = np.zeros(0, np.intp)
        deal = split.dealer()
        for batch in batches:
            self._count(groups.of(batch), deal(batch))
        self._tested = [
            fold
            for fold in split.tested
            if ((self._first <= fold) & (fold <= self._last) & self._learnt(fold)).any()
        ]

    def _count(self, groups: Array, folds: Array) -> None:
        groups = np.append(self._groups, groups)
        order = np.argsort(groups, kind="stable")
        listed, starts = np.unique(groups[order], return_index=True)
        # The lowest hashes are a random sample, and none of them has ever been dropped.
        self._groups = listed[:_MOST_GROUPS]
        first, last = (np.append(each, folds)[order] for each in (self._first, self._last))
        self._first = np.minimum.reduceat(first, starts)[:_MOST_GROUPS]
        self._last = np.maximum.reduceat(last, starts)[:_MOST_GROUPS]

    def _learnt(self, fold: int) -> Array:
        return np.logical_or(*(self.for_training(each, fold) for each in (self._first, self._last)))

    @property
    def tested(self) -> Sequence[int]:
        return self._tested

    def dealer(self) -> Callable[[Batch], Array]:
        return self._split.dealer()

    def for_training(self, folds: Array, fold: int) -> Array:
        return self._split.for_training(folds, fold)

    def for_testing(self, batch: Batch, folds: Array, fold: int) -> Array:
        groups = self._group_of(batch)
        nearest = np.searchsorted(self._groups[:-1], groups)  # `isin` would sort them every time.
        familiar = (self._groups[nearest] == groups) & self._learnt(fold)[nearest]
        return np.asarray((folds == fold) & familiar)


class FoldRows(DerivedExamples):
    """The examples that one fold's model learns from. `held_out` gives those that test it."""

    def __init__(self, original: Examples, split: FoldSplit, fold: int) -> None:
        super().__init__(original)
        self._split, self._fold = split, fold
        self.has_groups = False  # Their size is only for the report, which no fold's model gets.

    def batches(self, layout: Layout, needed: Collection[Name], jobs: int = 1) -> Iterator[Batch]:
        for batch, folds in self._dealt(layout, needed, jobs):
            rows = np.flatnonzero(self._split.for_training(folds, self._fold))
            if len(rows):
                columns = {name: batch.columns[name] for name in needed}
                yield replace(batch, columns=columns).take(rows)

    def held_out(self, layout: Layout, needed: Collection[Name], jobs: int) -> Iterator[Batch]:
        """Yield the fold's own rows, with the split's columns as well as the needed."""
        for batch, folds in self._dealt(layout, needed, jobs):
            rows = np.flatnonzero(self._split.for_testing(batch, folds, self._fold))
            if len(rows):
                yield batch.take(rows)

    def _dealt(
        self, layout: Layout, needed: Collection[Name], jobs: int
    ) -> Iterator[tuple[Batch, Array]]:
        deal = self._split.dealer()
        columns = list(dict.fromkeys([*needed, *self._split.columns]))
        for batch in self._original.batches(layout, columns, jobs):
            yield batch, deal(batch)
