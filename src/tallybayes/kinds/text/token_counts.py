"""A text column's counts, in a sparse table to which one text adds without a rewrite."""

from typing import Any, NamedTuple, Self

import numpy as np

from tallybayes.data import vocabulary as words
from tallybayes.data.bags import Bags
from tallybayes.data.batches import Batch, WidthError, wrong_width
from tallybayes.data.columns import Array, Floats, Ids
from tallybayes.data.frames import Name
from tallybayes.data.matrix import CountsColumn
from tallybayes.display import quoted
from tallybayes.kernel import UNSEEN, loops
from tallybayes.kinds.base import Counts, Overdrawn, State
from tallybayes.kinds.count_arrays import checked, first_negative, moved, remainder
from tallybayes.kinds.text.options import WORDS, Text
from tallybayes.kinds.text.tokens import pieces, tokenise, weighed

NewEntries = dict[int, dict[int, float]]

_SMALL_ADDITION = 0.005  # As a share of the table's entries. A larger one rewrites the table.
_MOST_WAITING = 0.1  # As a share of the table's tokens.

_TOKENS_AT_ONCE = 2**22
# Decay drops a token at a hundredth of one occurrence. In a text of 100 words, counts="log" makes
# an occurrence about 0.1.
_FADED_COUNT = 0.01
_FADED_LOG_COUNT = 0.001
_EXACT_STEP = 2**-20  # Multiples of this, as log counts are, add up alike in any order.


class SparseTable:
    """A bag of classes for each token.

    A small addition changes entries in place. Those that the table has no room for wait in a dict.
    """

    def __init__(self, table: Bags) -> None:
        # The two are one attribute, so that a thread that folds them changes both at once.
        self._held: tuple[Bags, NewEntries] = table, {}

    @property
    def is_empty(self) -> bool:
        table, waiting = self._held
        return not (len(table.ids) or waiting)

    def whole(self, n_tokens: int = 0) -> Bags:
        """The table, with a row for each token that it holds and at least `n_tokens`."""
        table, waiting = self._held
        if waiting or table.n < n_tokens:
            ids = np.array(list(waiting), np.int32)
            n_tokens = max(n_tokens, table.n, ids.max(initial=-1) + 1)
            table = added(table, _as_rows(waiting, ids), ids, n_tokens)
            self._held = table, {}
        return table

    def rows(self, ids: Array) -> Bags:
        table, waiting = self._held
        old = np.flatnonzero(ids < table.n).astype(np.int32)
        return added(_as_rows(waiting, ids), table.take(ids[old]), old, len(ids))

    def add(self, rows: Bags, ids: Ids, n_tokens: int) -> None:
        """Add a row to that of each of some tokens."""
        table, waiting = self._held
        small = len(rows.ids) < _SMALL_ADDITION * len(table.ids)
        if not small or len(waiting) > _MOST_WAITING * table.n:
            self._held = added(self.whole(), rows, ids, n_tokens), {}
            return
        tokens = ids[rows.owners()]
        entries = table.find(np.where(tokens < table.n, tokens, UNSEEN), rows.ids)
        found = entries >= 0
        table.values[entries[found]] += rows.values[found]
        new = tokens[~found].tolist(), rows.ids[~found].tolist(), rows.values[~found].tolist()
        for token, c, amount in zip(*new, strict=True):
            row = waiting.setdefault(token, {})
            row[c] = row.get(c, 0.0) + amount


def added(a: Bags, b: Bags, ids: Ids, n_tokens: int) -> Bags:
    """The sum of two tables, where b's row i is that of the token ids[i]."""
    return Bags.wrap(loops.add_sparse(a, b, ids, n_tokens))


def _as_rows(waiting: NewEntries, ids: Array) -> Bags:
    sizes = np.zeros(len(ids) + 1, np.int64)
    entries: list[tuple[int, float]] = []
    for i, token in enumerate(ids.tolist(), 1):
        if row := waiting.get(token):
            sizes[i] = len(row)
            entries += sorted(row.items())
    classes = np.array([c for c, _ in entries], np.int32)
    return Bags(np.cumsum(sizes), classes, np.array([amount for _, amount in entries], np.float64))


class Totals(NamedTuple):
    """For each family, the count of some tokens in each class, and how many tokens they are."""

    counts: Floats
    sizes: Array

    @classmethod
    def of(cls, table: Bags, families: Array, kept: Array, shape: tuple[int, ...]) -> "Totals":
        """Add up the `kept` rows of a table, as (families × classes)."""
        n_families, n_classes = shape
        owners = table.owners()
        cells = families[owners].astype(np.intp) * n_classes + table.ids
        counts = np.bincount(cells, table.values * kept[owners], n_families * n_classes)
        sizes = np.bincount(families[kept], minlength=n_families)
        return cls(counts.astype(np.float64).reshape(shape), sizes)


class TextCounts(Counts):
    """`table` has a bag of classes for each token.

    The tokens are those of `vocabulary` or, if `width` is set, the columns of a sparse matrix.
    Where there are families, each key of the vocabulary starts with the name of its own.
    """

    def __init__(self, name: Name, kind: Text, n_classes: int) -> None:
        self.name = name
        self.kind = kind
        self.vocabulary = words.Vocabulary()
        self.width: int | None = None
        self._totals = np.zeros((kind.n_families, n_classes))
        # Each token's document frequency, and then room for more tokens.
        self._texts: Floats | None = np.zeros(0)
        self._table = SparseTable(Bags.empty())
        # These two are kept up as tokens arrive, so that scoring need not read the whole table.
        self._family_sizes = np.zeros(kind.n_families, np.int64)
        self._frequent: tuple[float, Totals] | None = None

    # Reading ----------------------------------------------------------------------------------

    @property
    def observed(self) -> Floats:
        return np.asarray(self._totals[0])

    @property
    def n_tokens(self) -> int:
        return len(self.vocabulary) if self.width is None else self.width

    @property
    def table(self) -> Bags:
        return self._table.whole(self.n_tokens)

    def rows(self, ids: Array) -> Bags:
        """The table's rows for some tokens, at a cost that does not grow with the vocabulary."""
        return self._table.rows(ids)

    @property
    def counts_texts(self) -> bool:
        """Without token weights, a sparse matrix and a model saved before format 3 do not."""
        return self._texts is not None

    @property
    def texts(self) -> Floats:
        """How many texts have each token."""
        assert self._texts is not None
        return self._texts[: self.n_tokens]

    def families_of(self, ids: Array) -> Ids:
        """Each token's family, as an index into the kind's families."""
        if self.kind.n_families == 1:
            return np.zeros(len(ids), np.int32)
        indices = np.zeros(256, np.int32)
        indices[list(self.kind.families.encode())] = np.arange(self.kind.n_families)
        return indices.take(self._initials(ids))

    def _initials(self, ids: Array) -> Array:
        return np.frombuffer(self.vocabulary.initials(ids.astype(np.int32, copy=False)), np.uint8)

    def totals(self, min_count: float = 1) -> Totals:
        """The totals of all tokens or, if `min_count` is above 1, of those counted that often."""
        if min_count <= 1:
            sizes = self._family_sizes
            new = self.families_of(np.arange(sizes.sum(), self.n_tokens))
            self._family_sizes = sizes = sizes + np.bincount(new, minlength=len(sizes))
            return Totals(self._totals, sizes)
        frequent = self._frequent
        if frequent is None or frequent[0] != min_count:
            totals = self._frequent_among(self.table, np.arange(self.n_tokens), min_count)
            frequent = self._frequent = min_count, totals
        return frequent[1]

    def _frequent_among(self, rows: Bags, ids: Array, min_count: float) -> Totals:
        return Totals.of(rows, self.families_of(ids), rows.sums() >= min_count, self._totals.shape)

    def formatted(self, ids: Array) -> list[str]:
        """The tokens, without the names of their families."""
        if self.width is not None:
            return [f"{i}" for i in ids]
        keys = words.keys_of(self.vocabulary, ids)
        return [key[1:] for key in keys] if self.kind.families else keys

    def tokens(self, batch: Batch) -> Bags:
        """The known tokens in each row and family."""
        self._check_columns(batch)
        return tokenise(self.kind, batch, self.name, self.vocabulary, add=False)

    def amounts(self, tokens: Bags) -> Bags:
        """Turn occurrences into the amounts that this column counts."""
        if self.kind.counts == "raw" and self.kind.token_weights is None:
            return tokens  # Nothing needs repeats merged, and that would take time.
        return weighed(tokens, self.n_tokens, self.kind.counts)

    def _check_columns(self, batch: Batch) -> None:
        column = batch.columns[self.name]
        if isinstance(column, CountsColumn):
            self._check_width(column.matrix.shape[1])

    def _check_width(self, width: int | None) -> None:
        if self.width is not None and width is not None and width != self.width:
            raise WidthError(
                wrong_width(width, self.width),
                "Count the words with the same vectoriser as in training.",
            )

    # Changing ---------------------------------------------------------------------------------

    def count(self, batch: Batch, classes: Ids) -> None:
        self._check_columns(batch)
        column = batch.columns[self.name]
        if isinstance(column, CountsColumn):
            self.width = column.matrix.shape[1]
            if self.kind.token_weights is None:
                self._texts = None
        if not self.kind.families:
            self._count_piece(batch, classes)
            return
        for rows in pieces(self.kind, batch, self.name, _TOKENS_AT_ONCE):
            self._count_piece(batch.take(rows), classes[rows])

    def _count_piece(self, batch: Batch, classes: Ids) -> None:
        n_families, n_classes = self._totals.shape
        by_family = self.amounts(tokenise(self.kind, batch, self.name, self.vocabulary, add=True))
        bags, n_tokens = by_family.joined(n_families), self.n_tokens
        table = Bags.wrap(loops.count_words(bags, classes, batch.weights, n_tokens, n_classes))
        if not self._table.is_empty:
            table = added(self._table.whole(), table, np.arange(n_tokens, dtype=np.int32), n_tokens)
        self._table, self._frequent = SparseTable(table), None

        lengths = by_family.sums().reshape(-1, n_families).T * batch.row_weights()
        self._totals = self._totals + [np.bincount(classes, each, n_classes) for each in lengths]
        if self._texts is not None:
            loops.count_texts(self._room_for_texts(), bags, batch.weights)

    def _room_for_texts(self) -> Floats:
        assert self._texts is not None
        if len(self._texts) < self.n_tokens:
            room = max(self.n_tokens - len(self._texts), len(self._texts) // 4)
            self._texts = np.append(self._texts, np.zeros(room))
        return self._texts

    def check(self, other: Self) -> None:
        self._check_width(other.width)

    def _indices(self, other: Self, add: bool) -> Ids:
        if other.width is not None:
            return np.arange(other.width, dtype=np.int32)
        return words.indices_of(other.vocabulary, self.vocabulary, add)

    def add(self, other: Self) -> None:
        theirs, indices = other.table, self._indices(other, add=True)
        self.width = self.width or other.width
        self._frequent = self._frequent_after(theirs, indices)
        self._table.add(theirs, indices, self.n_tokens)
        self._totals = self._totals + other._totals
        if self.counts_texts and other.counts_texts:
            self._room_for_texts()[indices] += other.texts
        else:
            self._texts = None

    def _frequent_after(self, theirs: Bags, indices: Ids) -> tuple[float, Totals] | None:
        """What `_frequent` becomes when some rows are added to the table."""
        # With fractional weights, running totals would round differently from a saved model's.
        if not (self._frequent and _adds_exactly(theirs.values) and _adds_exactly(self._totals)):
            return None
        min_count, totals = self._frequent
        old_rows = self.rows(indices)
        new_rows = added(old_rows, theirs, np.arange(len(indices), dtype=np.int32), len(indices))
        old, new = (self._frequent_among(rows, indices, min_count) for rows in (old_rows, new_rows))
        counts = totals.counts - old.counts + new.counts
        return min_count, Totals(counts, totals.sizes - old.sizes + new.sizes)

    def minus(self, other: Self) -> Self:
        ours, theirs, indices = self.table, other.table, self._indices(other, add=False)
        owners = theirs.owners()
        entries = ours.find(indices[owners], theirs.ids)
        amounts = np.append(ours.values, 0)  # An entry that is not found, at -1, holds nothing.
        left = remainder(amounts[entries], theirs.values)
        if overdrawn := first_negative(left):
            (entry,) = overdrawn
            raise other._overdrawn(owners[entry], theirs.ids[entry])
        amounts[entries] = left
        texts = None
        if self.counts_texts and other.counts_texts:
            texts = self.texts.copy()
            texts[indices] = remainder(texts[indices], other.texts)
            if overdrawn := first_negative(texts[indices]):
                (token,) = overdrawn
                raise other._overdrawn(token, theirs.ids[theirs.starts[token]])
        return self._remade(ours._replace(amounts=amounts[:-1]), texts)

    def decayed(self, factor: float) -> Self:
        table = self.table._replace(amounts=self.table.values * factor)
        kept = table.sums() >= (_FADED_LOG_COUNT if self.kind.counts == "log" else _FADED_COUNT)
        texts = None if self._texts is None else self.texts * factor
        return self._remade(table.where(kept[table.owners()]), texts)

    def _overdrawn(self, token: int, c: int) -> Overdrawn:
        ids = np.array([token])
        (text,), (family,) = self.formatted(ids), self.families_of(ids)
        is_word = not self.kind.families or self.kind.families[family] == WORDS
        return Overdrawn(f"the {'word' if is_word else 'phrase'} {quoted(text)}", c)

    def _remade(self, table: Bags, texts: Floats | None) -> Self:
        """New counts with this table, less the entries and the tokens that are at zero."""
        table = table.where(table.values > 0)
        kept = table.sizes() > 0
        result = type(self)(self.name, self.kind, len(self.observed))
        families = self.families_of(np.arange(table.n))
        result._totals = Totals.of(table, families, kept, self._totals.shape).counts
        result.width = self.width
        if self.width is None:
            result.vocabulary = words.subset(self.vocabulary, kept)
            table = table._replace(starts=table.starts[np.append(kept, True)])
        if texts is not None:
            texts = texts[kept] if self.width is None else texts * kept
        result._texts = texts
        result._table = SparseTable(table)
        return result

    def check_rows(self, class_counts: Floats, taken: Floats) -> None:
        """A row may have any number of words."""

    def has_words(self) -> Array:
        return np.asarray(self._totals.any(axis=0))

    def move_classes(self, indices: Ids, n_classes: int) -> None:
        table = self.table.where(indices[self.table.ids] >= 0)
        table = table._replace(ids=indices[table.ids])
        if (np.diff(indices[indices >= 0]) < 0).any():
            table = Bags.gather(table.owners(), table.ids, table.values, table.n)
        self._table, self._frequent = SparseTable(table), None
        self._totals = moved(self._totals, indices, n_classes)

    # Comparing and saving ---------------------------------------------------------------------

    def content(self) -> Any:
        table = self.table
        keys = words.keys_of(self.vocabulary) if self.width is None else range(self.width)
        entries = zip(table.owners().tolist(), table.ids.tolist(), table.values, strict=True)
        content: dict[Any, float] = {(keys[token], c): n for token, c, n in entries}
        if self.kind.token_weights is not None:
            content |= dict(zip(keys, self.texts, strict=True))
        return content

    def state(self) -> State:
        table = self.table
        state = {
            "words": words.vocabulary_state(self.vocabulary),
            "width": self.width,
            "sizes": table.sizes(),
            "classes": table.ids,
            "counts": table.values,
            "totals": self._totals.ravel(),
        }
        if self._texts is not None:
            state["texts"] = self.texts
        return state

    def restore(self, state: State) -> None:
        self.vocabulary, self.width = words.restore_vocabulary(state["words"]), state["width"]
        self._totals = checked(state["totals"], self._totals.size).reshape(self._totals.shape)
        starts = np.append(0, np.cumsum(state["sizes"])).astype(np.int64)
        classes = np.array(state["classes"], np.int32)
        table = Bags(starts, classes, checked(state["counts"], len(classes)))
        fits = (
            table.n == self.n_tokens and starts[-1] == len(classes) and (table.sizes() >= 0).all()
        )
        if not fits or ((classes < 0) | (classes >= len(self.observed))).any():
            raise ValueError("its word counts are inconsistent")
        if self.kind.families and not self._names_families():
            raise ValueError("its tokens are not those of its families")
        has_texts = "texts" in state or self.kind.token_weights is not None
        self._texts = checked(state["texts"], table.n) if has_texts else None
        self._table = SparseTable(table)

    def _names_families(self) -> bool:
        names = self._initials(np.arange(len(self.vocabulary)))
        return self.width is None and bool(np.isin(names, list(self.kind.families.encode())).all())


def _adds_exactly(amounts: Floats) -> bool:
    return not (amounts % _EXACT_STEP).any()
