"""The term of a text, which is a sum over its tokens."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tallybayes.data.bags import Bags
from tallybayes.data.batches import Batch
from tallybayes.data.columns import Array, Floats, Ids
from tallybayes.data.frames import Name
from tallybayes.data.vocabulary import Vocabulary, keys_of
from tallybayes.kernel import loops
from tallybayes.terms.parametric import Linear

_BLOCK_SIZE = 2**21  # Tokens × classes that are tabulated at once.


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
