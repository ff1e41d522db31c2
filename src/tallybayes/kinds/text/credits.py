"""Crediting a text's tokens to its words, so that reasons are words that add up to the score.

Each occurrence of a token goes half to the first word that it covers, and half to the last.
"""

import unicodedata
from collections.abc import Callable, Iterable

import numpy as np

from tallybayes.data import vocabulary as words
from tallybayes.data.bags import Bags
from tallybayes.data.batches import Batch
from tallybayes.data.columns import Array, Floats, Ids, Strings
from tallybayes.kernel import loops
from tallybayes.kinds.text.options import WORDS
from tallybayes.kinds.text.token_counts import TextCounts, added
from tallybayes.kinds.text.tokens import texts_in, weighed
from tallybayes.terms import Credits

_MOST_SKIPPED = 24  # Characters in a run that an encoder has no tokens for.


def word_shares(counts: TextCounts, batch: Batch, is_scored: Callable[[Array], Array]) -> Credits:
    """Share out the amounts of a batch's scored tokens, in a column that has families."""
    kind, texts = counts.kind, texts_in(batch, counts.name)
    vocabulary = words.Vocabulary()
    in_order, _ = _locate(texts, vocabulary, WORDS, kind.symbols, digits=False)
    distinct = weighed(in_order, len(vocabulary), "raw")
    entry_of_word = _entries(distinct, in_order)

    # One family at a time, since a long text has millions of tokens in each.
    shares = Bags.empty(len(distinct.ids))
    for family in kind.families:
        found = words.Vocabulary()
        tokens, ends = _locate(texts, found, family, kind.symbols, kind.digits)
        learnt = words.indices_of(found, counts.vocabulary, add=False)
        scored = learnt >= 0
        scored[scored] = is_scored(learnt[scored])
        kept = scored[tokens.ids]
        tokens = tokens.where(kept)
        halves = _amount_of_each(tokens, len(found), kind.counts) / 2
        first_words = np.repeat(in_order.starts[:-1], tokens.sizes())
        for end in ends[kept].T:
            half = _summed(entry_of_word[first_words + end], tokens.ids, halves, shares.n)
            half = Bags.gather(half.owners(), learnt[half.ids], half.values, half.n)
            shares = added(shares, half, np.arange(shares.n, dtype=np.int32), shares.n)
    return Credits(distinct.owners(), distinct.values, distinct.ids, shares, vocabulary)


def embedding_shares(
    counts: TextCounts,
    batch: Batch,
    credits: Credits,
    by_token: Iterable[tuple[int, list[str], Floats]],
    whole: Floats,
) -> Floats:
    """Share each row's `whole` term among its words, as (the entries of `credits` × classes).

    `by_token` gives a row, its encoder's tokens as written, and each one's part of the term. What
    belongs to no word, such as the intercept, goes equally to the words that the encoder read.
    """
    vocabulary, texts = credits.vocabulary, texts_in(batch, counts.name)
    assert vocabulary is not None
    in_order, _ = _locate(texts, vocabulary, WORDS, counts.kind.symbols, digits=False)
    entry_of_word = _entries(weighed(in_order, len(vocabulary), "raw"), in_order)
    spellings = [_bare(key[1:]) for key in words.keys_of(vocabulary)]
    logs = np.zeros((len(credits.rows), whole.shape[1]))
    for row, tokens, parts in by_token:
        own = slice(*in_order.starts[row : row + 2])
        entries = entry_of_word[own]
        if not len(entries):
            continue
        positions = _positions(tokens, [spellings[i] for i in in_order.ids[own].tolist()])
        found = positions >= 0
        np.add.at(logs, entries[positions[found]], parts[found])
        read = entries[: positions.max() + 1] if found.any() else entries
        np.add.at(logs, read, (whole[row] - parts[found].sum(axis=0)) / len(read))
    return logs


def _bare(text: str) -> str:
    """Without case and accents, which an encoder may have dropped."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def _positions(tokens: list[str], spellings: list[str]) -> Array:
    """The position of the word that each of an encoder's tokens is part of, or -1."""
    letters, done = "".join(spellings), 0
    ends = np.cumsum(list(map(len, spellings)))
    positions = np.full(len(tokens), -1)
    for i, token in enumerate(tokens):
        part = _bare(token.strip().removeprefix("##"))
        start = letters.find(part, done, done + len(part) + _MOST_SKIPPED)
        if part and start >= 0:
            positions[i], done = np.searchsorted(ends, start, side="right"), start + len(part)
    return positions


def _locate(
    texts: tuple[Strings, Array | None],
    vocabulary: words.Vocabulary,
    family: str,
    symbols: bool,
    digits: bool,
) -> tuple[Bags, Array]:
    """One family's tokens, and the positions of the first and last words that each covers."""
    strings, lists = texts
    options = family.encode(), symbols, digits
    starts, ids, covered = loops.encode_families(vocabulary, strings, lists, True, *options, True)
    return Bags.wrap((starts, ids)), np.frombuffer(covered, np.int32).reshape(-1, 2)


def _amount_of_each(occurrences: Bags, n_tokens: int, counts: str) -> Floats:
    """Divide each token's amount in its bag equally among its occurrences."""
    times = weighed(occurrences, n_tokens, "raw")
    amounts = weighed(times, n_tokens, counts).values / times.values
    return np.asarray(amounts[_entries(times, occurrences)])


def _entries(merged: Bags, occurrences: Bags) -> Array:
    """Each occurrence's entry in the bags that list each id once."""
    order = np.lexsort((merged.ids, merged.owners()))
    rising = Bags(merged.starts, merged.ids[order])
    return np.asarray(order[rising.find(occurrences.owners().astype(np.int32), occurrences.ids)])


def _summed(owners: Array, ids: Ids, amounts: Floats, n: int) -> Bags:
    """Make `n` bags, adding up equal entries. It is counting, with the ids for classes."""
    singles = Bags(np.arange(len(ids) + 1, dtype=np.int64), owners.astype(np.int32), amounts)
    return Bags.wrap(loops.count_words(singles, ids, None, n, int(ids.max(initial=0)) + 1))
