"""Groups of related rows, such as a customer's orders, or a message and the reply that quotes it.

Leaving out one row of a group rewards a model for memorising the others. So tuning and
cross-validation leave out whole groups, and are then right about a row that is unlike any learnt.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from tallybayes.data import vocabulary as words
from tallybayes.data.batches import Batch, salted
from tallybayes.data.cells import key_of
from tallybayes.data.codes import factorise, first_rows, mix
from tallybayes.data.columns import Array, Column
from tallybayes.data.frames import Name
from tallybayes.data.labels import labels_of
from tallybayes.display import counted, listing
from tallybayes.kinds.defaults import is_prose
from tallybayes.kinds.identifiers import number_the_rows
from tallybayes.kinds.near_copies import NearCopies, find_near_copies
from tallybayes.training.chance import Cells, repeats_exceed_chance
from tallybayes.training.equal_hashes import first_equal
from tallybayes.training.group_search import LEAST_GROUPS, LEAST_SHARE, GroupSearch, are_commonplace
from tallybayes.training.sample import Sample

# The search looks at so many rows and cells, or else at the fewest rows.
_MOST_ROWS, _MOST_CELLS, _FEWEST_ROWS = 10_000, 1_000_000, 1000
_EXCESS = 2  # Equal rows are one observation if they repeat so many times more than by chance.
_MOSTLY_DISTINCT = 0.9
_MOST_REPEATED = 50_000
_PROBED_ROWS = 200
_MOST_REMEMBERED = 200_000  # Each group takes memory, which must not grow with the rows.


@dataclass(frozen=True)
class Groups:
    """How to tell a row's group: by its cells in `columns` or, with none, by `Batch.groups`.

    Attributes
    ----------
    near_copies : dict
        For a column of texts, those that count as equal.
    of_equal_rows : bool
        Whether a group is only a row and its exact repeats, or a row with a weight.
    commonplace : tuple of int
        Hashes that too many rows have to be a group's. Each of those rows is on its own.
    given_in : str or None
        The column by which the user named the groups, if it was one.
    """

    columns: tuple[Name, ...] = ()
    near_copies: Mapping[Name, NearCopies] = field(default_factory=dict)
    of_equal_rows: bool = False
    commonplace: tuple[int, ...] = ()
    given_in: str | None = None

    def of(self, batch: Batch) -> Array:
        """A hash of each row's group. A row that is blank in all that tells it is on its own."""
        hashes = batch.groups
        if self.columns:
            cells = [_hashes(batch, name, self.near_copies) for name in self.columns]
            summed = np.sum(list(map(salted, cells, self.columns)), axis=0)
            hashes = np.where(np.any(cells, axis=0) | self.of_equal_rows, summed, np.uint64(0))
            hashes[np.isin(hashes, np.array(self.commonplace, np.uint64))] = 0
        assert hashes is not None
        return np.where(hashes, hashes, mix(np.asarray(batch.numbers).astype(np.uint64)))


def find_groups(sample: Sample, column: str | None = None) -> "GroupedSample":
    """Take the groups that the user gave, perhaps as a `column`, or else look for some."""
    rows = sample.batch
    if rows is None:
        return GroupedSample(sample, None)
    return GroupedSample(
        sample, Groups(given_in=column) if rows.groups is not None else _search(sample, rows)
    )


def _search(sample: Sample, every: Batch) -> Groups | None:
    if len(every) < LEAST_GROUPS or not every.columns:
        return None
    texts = [name for name, column in every.columns.items() if _holds_prose(column)]
    near_copies = {name: find_near_copies(every, name, sample.jobs) for name in texts}
    rows = every.take(slice(min(_MOST_ROWS, max(_MOST_CELLS // len(every.columns), _FEWEST_ROWS))))
    labels, classes = labels_of(rows)
    weights = rows.row_weights()
    totals = np.array([sample.totals[key_of(label)] for label in labels])

    cells = {
        name: Cells(salted(_hashes(rows, name, near_copies), name), name not in texts)
        for name in sorted(rows.columns, key=ascii)
    }
    if found := GroupSearch(rows, cells, texts, weights.sum() / totals.sum()).columns():
        columns = tuple(name for name in rows.columns if name in found)
        near_copies = {name: near_copies[name] for name in texts if name in found}
        keys = np.sum([cells[name].hashes for name in found], axis=0)
        common = np.unique(keys[are_commonplace(first_equal(keys))])
        return Groups(columns, near_copies, commonplace=tuple(common.tolist()))
    if (weights == 1).all():
        return None
    for name in cells.keys() - texts:
        cells[name].recur = _values_recur(rows, name)
    expansion = (totals / np.bincount(classes, weights))[classes]
    label_hashes = mix(classes.astype(np.uint64))
    each = np.arange(len(rows))
    if repeats_exceed_chance([*cells.values()], each, label_hashes, weights, expansion, _EXCESS):
        return Groups(tuple(rows.columns), of_equal_rows=True)
    # A file of only payee and category repeats as chance would have it, but payees are groups.
    times = sample.times[: len(rows)]
    if len(rows) ** 2 < times.sum() or times.sum() > _MOST_REPEATED:
        return None
    again = np.repeat(each, times.astype(np.intp))
    cells = {name: Cells(c.hashes[again], c.recur) for name, c in cells.items()}
    found = GroupSearch(rows.take(again), cells, texts, 1.0).lone_column()
    return Groups(tuple(found)) if found else None


def _hashes(batch: Batch, name: Name, near_copies: Mapping[Name, NearCopies]) -> Array:
    column = batch.columns[name]
    return near_copies[name].hashes(column) if name in near_copies else column.hashes()


def _holds_prose(column: Column) -> bool:
    first, vocabulary = column.take(slice(_PROBED_ROWS)), words.Vocabulary()
    if first.type not in ("string", "category"):
        return False
    first.ids(vocabulary, add=True)
    # A few phrases that most rows share are categories.
    return 10 * len(vocabulary) > len(first) and is_prose(words.keys_of(vocabulary))


def _values_recur(rows: Batch, name: Name) -> bool:
    """Whether a value that one row has may well come again, as categories and codes do."""
    column = rows.columns[name]
    if column.type != "number":
        return column.type not in ("words", "counts", "vector")
    values = column.numbers()[0]
    if len(rows.columns) == 1 and len(np.unique(values)) < _MOSTLY_DISTINCT * len(values):
        return True  # It is rounded, which a lone column has no near misses to show.
    return not (values != np.trunc(values))[np.isfinite(values)].any()


class GroupedSample:
    """A `sample` and its `groups`, if it has any.

    Attributes
    ----------
    ids : ndarray of shape (n_rows,)
        Each row's group, numbered from 0.
    """

    def __init__(self, sample: Sample, groups: Groups | None) -> None:
        self.sample, self.groups = sample, groups
        self.ids: Array = np.arange(len(sample.times))
        if groups is not None:
            assert sample.batch is not None
            hashes = groups.of(replace(sample.batch, numbers=self.ids))
            self.ids = np.unique(hashes, return_inverse=True)[1]

    @cached_property
    def n_groups(self) -> int:
        return int(self.ids.max(initial=-1)) + 1

    @property
    def joins_rows(self) -> bool:
        """Whether rows that differ can share a group."""
        return self.groups is not None and not self.groups.of_equal_rows

    @property
    def recur(self) -> bool:
        """Whether enough rows repeat others to tell the user, and to expect more of them."""
        repeats = 1 - self.n_groups / max(self.sample.times.sum(), 1)
        return self.groups is not None and repeats >= LEAST_SHARE * self.sample.rate

    @property
    def too_many_to_remember(self) -> bool:
        """Whether a term for each group in all the data would take too much memory.

        Only a group that was sampled once stands for others that were missed.
        """
        times = np.bincount(self.ids, self.sample.times)
        return bool((times > 1).sum() + (times == 1).sum() / self.sample.rate > _MOST_REMEMBERED)

    @cached_property
    def _by_group_and_class(self) -> tuple[Array, Array]:
        """The first row of each class in each group, and each row's index among those."""
        assert self.sample.batch is not None
        classes = labels_of(self.sample.batch)[1]
        pairs = self.ids * (int(classes.max()) + 1) + classes
        distinct, indices = factorise(pairs)
        firsts = first_rows(indices, len(distinct))[indices]
        is_first = firsts == np.arange(len(firsts))
        return np.flatnonzero(is_first), (np.cumsum(is_first) - 1)[firsts]

    @cached_property
    def n_observations(self) -> float:
        """How many independent rows these are worth.

        A group of one label is worth one. Each row that departs from its group's commonest label
        is a contrast with another that does not, which adds two.
        """
        firsts, indices = self._by_group_and_class
        sizes, commonest = np.bincount(self.ids), np.zeros(self.n_groups)
        np.maximum.at(commonest, self.ids[firsts], np.bincount(indices))
        return float(np.minimum(sizes, 1 + 2 * (sizes - commonest)).sum())

    @property
    def group_numbers(self) -> list[Name]:
        """The columns that only number the groups, so that a new group will have a higher one."""
        rows = self.sample.batch
        if rows is None or self.groups is None or not self.joins_rows:
            return []
        firsts = first_rows(self.ids, self.n_groups)
        columns = {name: rows.columns[name].take(firsts) for name in self.groups.columns}
        numbers = {name: c.numbers()[0] for name, c in columns.items() if c.type == "number"}
        n = self.n_groups / self.sample.rate
        return [name for name, x in numbers.items() if number_the_rows(x[np.isfinite(x)], n)]

    @property
    def large_group(self) -> float:
        """The mean weight of the two largest groups. A value with over twice that is in three."""
        rows = self.sample.batch
        if rows is None or self.groups is None:
            return 1.0
        sampled = float(np.sort(np.bincount(self.ids, rows.weights))[-2:].mean())
        # A sample has all of a row's repeats, but only some of a group's different rows.
        return sampled / self.sample.rate if self.joins_rows else sampled

    def one_of_each(self) -> Sample:
        """One row for each class in each group, which carries the weight of them all."""
        if self.groups is None:
            return self.sample
        return self.sample.pooled(*self._by_group_and_class)

    def description(self) -> str:
        assert self.groups is not None
        rows = counted(self.sample.times.sum(), "row" if self.sample.complete else "sampled row")
        sizes = f"{rows} make {counted(self.n_groups, 'group')}"
        if not self.groups.columns:
            return f"The groups were given: {sizes}."
        if self.groups.of_equal_rows:
            return f"Rows repeat far more often than by chance: {sizes} of equal rows."
        verb = (
            "nearly agree"
            if any(len(x.texts) for x in self.groups.near_copies.values())
            else "agree"
        )
        return (
            f"Rows that {verb} in {listing(self.groups.columns)} seem to belong together: {sizes}."
        )
