"""The shapes of a fitted term.

A row's score in a class is the log prior plus one term for each column and pair. Whatever kind
made a term, `Terms.describe` gives it one of the shapes here, and inspection, plots, the
report and the exports work from those alone.

`logs` are what a term adds to the scores, with its weight included, and `counts` are training
rows. Classes are on the last axis of both. A value never seen in training adds nothing.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from tallybayes.data.bags import Bags
from tallybayes.data.batches import Batch
from tallybayes.data.bins import bin_names, bins_of
from tallybayes.data.columns import Array, Floats, Ids, mix
from tallybayes.data.cycles import Cycle
from tallybayes.data.frames import Name
from tallybayes.data.vocabulary import Vocabulary, keys_of
from tallybayes.display import listing
from tallybayes.errors import InputError
from tallybayes.kernel import loops

_BLOCK_SIZE = 2**21  # Tokens × classes that are tabulated at once.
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

    def ending_at(self, column: Name, last: float) -> "Lookup":
        """The same table with one more bin for a column, above `last`, which adds nothing."""
        dimension = self.columns.index(column)
        axis = self.axes[dimension]
        assert isinstance(axis, Intervals)
        edges = np.append(axis.edges[axis.edges <= last], np.nextafter(last, np.inf))
        indices = [*range(len(edges) + 1), -1, -1]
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


@dataclass(frozen=True, eq=False)
class Normal:
    """A normal curve for each class: peak − ((x − mean) · steepness)², for x held in a range.

    Attributes
    ----------
    curves : ndarray of shape (3, n_classes)
        The means, steepnesses and peaks.
    low, high : float
        The range.
    counts, deviations : ndarray of shape (n_classes,)
        The rows with a value, and their standard deviation.
    missing_logs, missing_counts : ndarray of shape (n_classes,)
        The term for a missing value, which is zero if that is skipped, and the rows with one.
    """

    column: Name
    unit: str | None
    curves: Floats
    low: float
    high: float
    counts: Floats
    deviations: Floats
    missing_logs: Floats
    missing_counts: Floats

    @property
    def columns(self) -> tuple[Name, ...]:
        return (self.column,)

    @property
    def means(self) -> Floats:
        return np.asarray(self.curves[0])

    def add_to(self, scores: Floats, values: Floats) -> None:
        """Add the terms of some numbers, with NaN for a missing one, to their rows of scores."""
        loops.add_gaussian(scores, values, self.curves, self.low, self.high)
        if self.missing_logs.any():
            scores[np.isnan(values)] += self.missing_logs

    def logs_at(self, values: Floats) -> Floats:
        logs = np.zeros((len(values), len(self.counts)))
        self.add_to(logs, values)
        return logs


@dataclass(frozen=True, eq=False)
class Linear:
    """A term for a vector x: (x − centre) @ slopes + intercepts. A missing one adds nothing.

    Attributes
    ----------
    centre : ndarray of shape (width,)
        The mean of the training vectors.
    slopes : ndarray of shape (width, n_classes)
    intercepts, counts : ndarray of shape (n_classes,)
    means : ndarray of shape (n_classes, width)
    scatter : ndarray of shape (width, width)
        The sum over the training rows of (x − mean)(x − mean)ᵀ, each with its own class's mean.
    """

    column: Name
    centre: Floats
    slopes: Floats
    intercepts: Floats
    counts: Floats
    means: Floats
    scatter: Floats

    @property
    def columns(self) -> tuple[Name, ...]:
        return (self.column,)

    def logs_at(self, vectors: Floats) -> Floats:
        return (vectors - self.centre) @ self.slopes + self.intercepts


class Tokenising(NamedTuple):
    """How texts are split and counted: options of the kernel's `encode` and `encode_families`.

    `families` is empty for a plain bag of words. Counts are made "raw", "binary" or "log" within
    each family, once the tokens that are not scored have been dropped.
    """

    families: str
    symbols: bool
    digits: bool
    ngrams: int
    positional: bool
    counts: str


@dataclass(frozen=True, eq=False)
class TokenTable:
    """The terms of tokens. That of token t in class c is

        weights[t] · (by_class[groups[t], c] + by_both[t, c] + by_token[t])

    `by_both` is sparse. Where they are None, `by_token` and `groups` are 0, and `weights` are 1.
    """

    by_class: Floats
    by_both: Bags
    by_token: Floats | None = None
    groups: Ids | None = None
    weights: Floats | None = None

    def add_to(self, scores: Floats, bags: Bags) -> None:
        """Add the terms of each bag's tokens, times their amounts, to its row of scores."""
        if self.weights is not None:
            bags = Bags(bags.starts, bags.ids, bags.values * self.weights.take(bags.ids))
        if self.groups is None:
            scores += bags.sums()[:, None] * self.by_class
        else:
            by_group = Bags(bags.starts, self.groups.take(bags.ids), bags.amounts)
            loops.add_words(scores, by_group, *self._by_class_rows, self.by_class)
        self.add_by_both(scores, bags)
        if self.by_token is not None:
            scores += bags.sums(self.by_token)[:, None]

    def add_by_both(self, scores: Floats, bags: Bags) -> None:
        loops.add_words(scores, bags, self.by_both, *self._dense_rows)

    @cached_property
    def _by_class_rows(self) -> tuple[Bags, Ids]:
        return Bags.empty(len(self.by_class)), np.arange(len(self.by_class), dtype=np.int32)

    @cached_property
    def _dense_rows(self) -> tuple[Ids, Floats]:
        """Tokens seen in many classes are added faster from a dense table: its indices, and it."""
        n_classes = self.by_class.shape[1]
        frequent = np.flatnonzero(4 * self.by_both.sizes() >= n_classes)
        indices = np.full(self.by_both.n, -1, np.int32)
        indices[frequent] = np.arange(len(frequent))
        return indices, self.by_both.take(frequent).dense(n_classes)


@dataclass(frozen=True, eq=False)
class Credits:
    """Some texts' terms, word by word. There is an entry for each distinct word of each row.

    Attributes
    ----------
    rows, times : ndarray of shape (n_entries,)
        Each entry's row, rising, and how much its word counts there.
    words : ndarray of shape (n_entries,)
        Each entry's id in `vocabulary`. `Tokens.credited_words` writes them for people.
    tokens : Bags
        For each entry, its shares of its row's tokens.
    vocabulary : Vocabulary or None
        Has words that were never learnt too. None if the ids are the term's own.
    embedding_logs : ndarray of shape (n_entries, n_classes) or None
        Each entry's share of the term of its row's embedding.
    """

    rows: Array
    times: Floats
    words: Ids
    tokens: Bags
    vocabulary: Vocabulary | None = None
    embedding_logs: Floats | None = None


class Tokens(ABC):
    """A term for each token of a text: its words, and perhaps others, such as bigrams.

    A vocabulary times the classes is too large to tabulate, so terms are given by token id.
    `vocabulary` numbers them. With several families of token, each key starts with its family's
    character.
    """

    column: Name
    vocabulary: Vocabulary

    @property
    @abstractmethod
    def tokenising(self) -> Tokenising | None:
        """None if the column is a sparse matrix."""

    @property
    @abstractmethod
    def ids(self) -> Array:
        """The tokens that are scored."""

    @property
    @abstractmethod
    def counts(self) -> Bags:
        """For each token of the vocabulary, its count in each class that has it."""

    @property
    @abstractmethod
    def totals(self) -> Floats:
        """Each class's count of all scored words."""

    @property
    @abstractmethod
    def texts(self) -> Floats | None:
        """For each token of the vocabulary, the rows that have it, if those are counted."""

    @property
    @abstractmethod
    def table(self) -> TokenTable:
        """The terms of every token of the vocabulary."""

    @abstractmethod
    def bags_of(self, batch: Batch) -> Bags:
        """Each row's tokens that are scored, and the amount of each."""

    @abstractmethod
    def all_bags_of(self, batch: Batch) -> Bags:
        """Each row's words as learning would count them. New ones have the id UNSEEN."""

    @abstractmethod
    def credits_of(self, batch: Batch) -> Credits:
        """Share each row's scored tokens among its words."""

    @abstractmethod
    def bag_logs(self, bags: Bags) -> Floats:
        """The term of each bag of tokens, shaped (bags, n_classes)."""

    @abstractmethod
    def word_ids(self) -> Array:
        """The tokens that are whole words, scored or not. People are shown only these."""

    @abstractmethod
    def word_logs_of(self, ids: Array) -> Floats:
        """The term for each word, together with the character n-grams that lie within it."""

    @abstractmethod
    def words_of(self, ids: Array) -> list[str]:
        """Write tokens for people."""

    def logs_of(self, ids: Array) -> Floats:
        """The term for an amount of 1 of each token, shaped (tokens, n_classes)."""
        return self.bag_logs(Bags(np.arange(len(ids) + 1, dtype=np.int64), ids.astype(np.int32)))

    @property
    def embedding(self) -> Linear | None:
        """The term of the text's embedding, if an encoder adds that to those of its tokens."""
        return None

    def credited_logs(self, credits: Credits, entries: Array) -> Floats:
        logs = self.bag_logs(credits.tokens.take(entries))
        return logs if credits.embedding_logs is None else logs + credits.embedding_logs[entries]

    def credited_words(self, credits: Credits, entries: Array) -> list[str]:
        if credits.vocabulary is None:
            return self.words_of(credits.words[entries])
        return [key[1:] for key in keys_of(credits.vocabulary, credits.words[entries])]

    @property
    def columns(self) -> tuple[Name, ...]:
        return (self.column,)

    def blocks(self) -> Iterator[tuple[Array, Floats, Floats]]:
        """The scored tokens, some at a time: their ids, logs and counts."""
        every = self.ids
        n_classes = len(self.totals)
        size = max(1, _BLOCK_SIZE // n_classes)
        for start in range(0, len(every), size):
            ids = every[start : start + size]
            yield ids, self.logs_of(ids), self.counts.take(ids).dense(n_classes)


Shape = Lookup | Combinations | Normal | Linear | Tokens


def intervals_of(shape: Shape) -> Intervals | None:
    """The axis of a term that is one column's bins, or None for any other term."""
    match shape:
        case Lookup(axes=[Intervals() as axis]):
            return axis
    return None


def unit_of(shape: Shape) -> str | None:
    """The unit of the one quantity that a term reads, if it reads one."""
    if isinstance(shape, Normal):
        return shape.unit
    axis = intervals_of(shape)
    return None if axis is None else axis.unit


def is_joint(shape: Shape) -> bool:
    """Whether a term reads several columns."""
    return len(shape.columns) > 1


def unsupported(shape: Shape, work: str) -> InputError:
    """The error for a term that some `work`, such as "scored in SQL", has no way to handle."""
    name = shape.columns[0]
    return InputError(
        f"The term of {listing(shape.columns)} cannot be {work}.",
        f"Fit with kinds={{{name!r}: 'ignore'}} to do without it.",
        f"Train with --kind {name}=ignore to do without it.",
    )
