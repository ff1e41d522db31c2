"""Scoring text from sparse counts.

A token's term in class c is its weight times three parts, of which only the last needs a table,
and that is zero wherever the count n is. Within the token's family, let N be the class's count, V
the vocabulary's size, and W and T the token's and all tokens' counts over every class:

                  by token        by class              by both
    multinomial   0               log α − log(N + αV)   log(1 + n/α)
    complement    −log(W + α)     log(T − N + αV)       −log(1 − n/(W + α))
"""

import re
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from tallybayes.data import vocabulary as words
from tallybayes.data.bags import Bags
from tallybayes.data.batches import Batch
from tallybayes.data.codes import factorise
from tallybayes.data.columns import Array, Floats, Ids
from tallybayes.display import quoted
from tallybayes.formulas import m_estimate
from tallybayes.kernel import loops
from tallybayes.kinds.base import Factor, Scoring, Skip, Summary, Terms
from tallybayes.kinds.count_arrays import commonest
from tallybayes.kinds.estimates import fractions
from tallybayes.kinds.text.credits import word_shares
from tallybayes.kinds.text.options import BIGRAMS, OPENINGS, Text
from tallybayes.kinds.text.token_counts import TextCounts, Totals
from tallybayes.kinds.text.token_weights import ClassSums, channels, combined
from tallybayes.kinds.text.tokens import pieces, tokenise, weighed
from tallybayes.kinds.text.typicality import text_typicality
from tallybayes.kinds.word_evidence import evidence_ranks
from tallybayes.terms import Credits, Tokenising, Tokens, TokenTable

_DIGITS = re.compile(r"#(\d+)")
_TOKENS_AT_ONCE = 2**20
# Tabulating only the tokens asked for costs about as much as this many tokens of a whole table,
# for each call and for each token.
_COST_OF_CALL, _COST_OF_TOKEN = 2000, 10


class TextTerms(Terms, Tokens):
    """log P(token | class), times the token's amount and weight, summed over a text's tokens."""

    def __init__(self, counts: TextCounts, scoring: Scoring) -> None:
        self.name = self.column = counts.name
        self.vocabulary = counts.vocabulary
        self.kind: Text = scoring.kind
        self._counts, self._weight = counts, scoring.weight
        self._n_classes = len(counts.observed)
        self._scored = ScoredTokens(counts, self.kind)
        self._totals, self._sizes = self._scored.totals
        self._cost_so_far = 0

        alpha, totals = self.kind.alpha, self._totals
        imagined = alpha * np.maximum(self._sizes, 1)[:, None]
        if self.kind.complement:
            self._by_class = np.log(totals.sum(axis=1, keepdims=True) - totals + imagined)
        else:
            self._by_class = np.log(alpha) - np.log(totals + imagined)
        self._by_class *= self._weight

    # Scoring ----------------------------------------------------------------------------------

    def _tabulate(self, ids: Array, counts: Bags) -> TokenTable:
        """The terms of some tokens, given their rows of the table."""
        alpha, by_token = self.kind.alpha, None
        if self.kind.complement:
            outside = counts.sums() + alpha
            by_token = -self._weight * np.log(outside)
            outside = np.repeat(outside, counts.sizes())
            logs = np.log(outside / np.maximum(outside - counts.values, alpha))
        else:
            logs = np.log1p(counts.values / alpha)
        by_both = counts._replace(amounts=np.multiply(logs, self._weight, out=logs))
        grouped = self.kind.positional or self.kind.n_families > 1
        groups = self._scored.groups(ids) if grouped else None
        weights = self._token_weights(ids, counts)
        return TokenTable(self._by_class, by_both, by_token, groups, weights)

    def _token_weights(self, ids: Array, counts: Bags) -> Floats | None:
        if self.kind.token_weights is None:
            return None
        families = self._counts.families_of(ids)
        sums = ClassSums.of(counts, families, self._totals)
        family_totals = self._totals.sum(axis=1)[families]
        texts = self._counts.texts[ids]
        found = channels(sums, texts, family_totals, self._n_classes, self.kind.unit)
        return combined(found, np.array(self.kind.token_weights), families)

    @cached_property
    def table(self) -> TokenTable:
        return self._tabulate(np.arange(self._counts.n_tokens), self._counts.table)

    def _add(self, scores: Floats, bags: Bags) -> None:
        # A model that learns between predictions would never repay a whole table. So make one
        # only when doing without it has cost as much.
        self._cost_so_far += _COST_OF_CALL + _COST_OF_TOKEN * len(bags.ids)
        if self._cost_so_far >= self._counts.n_tokens:
            self.table.add_to(scores, bags)
        else:
            present, indices = factorise(bags.ids)
            table = self._tabulate(present, self._counts.rows(present))
            table.add_to(scores, bags._replace(ids=indices))

    def bag_logs(self, bags: Bags) -> Floats:
        logs = np.zeros((bags.n, self._n_classes))
        self._add(logs, bags)
        return logs

    def _amounts(self, tokens: Bags, n_families: int) -> Bags:
        if self.kind.prunes:
            tokens = tokens.where(self._scored.has(tokens.ids))
        return self._counts.amounts(tokens).joined(n_families)

    def bags_of(self, batch: Batch) -> Bags:
        return self._amounts(self._counts.tokens(batch), self.kind.n_families)

    def add_to(self, scores: Floats, batch: Batch) -> list[str]:
        if not self.kind.families or len(batch) == 1:
            self._add(scores, self.bags_of(batch))
        else:
            for rows in pieces(self.kind, batch, self.name, _TOKENS_AT_ONCE):
                self._add(scores[rows], self.bags_of(batch.take(rows)))
        return []

    # Explaining -------------------------------------------------------------------------------

    def word_logs_of(self, ids: Array) -> Floats:
        if not self.kind.characters:
            return self.logs_of(ids)
        vocabulary = self._counts.vocabulary
        families = self.kind.families.replace(BIGRAMS, "").replace(OPENINGS, "").encode()
        spellings = [vocabulary.key(i)[1:] for i in ids.tolist()]
        one_each = np.arange(len(ids) + 1, dtype=np.int64)
        found = loops.encode_families(
            vocabulary, spellings, one_each, False, families, True, False, False
        )
        return self.bag_logs(self._amounts(Bags.wrap(found[:2]), len(families)))

    def word_ids(self) -> Array:
        return np.flatnonzero(self._counts.families_of(np.arange(self._counts.n_tokens)) == 0)

    def credits_of(self, batch: Batch) -> Credits:
        if self.kind.families:
            return word_shares(self._counts, batch, self._scored.has)
        bags = weighed(self.bags_of(batch), self._counts.n_tokens, "raw")
        own = bags._replace(starts=np.arange(len(bags.ids) + 1, dtype=np.int64))
        return Credits(bags.owners(), bags.values, bags.ids, own)

    def explain(self, row: Batch) -> Iterator[Factor | Skip]:
        items = list(self._explain_words(row) if self.kind.families else self._explain_tokens(row))
        yield from items or [Skip(None, "no words")]

    def _explain_words(self, row: Batch) -> Iterator[Factor | Skip]:
        credits = self.credits_of(row)
        every = np.arange(len(credits.rows))
        for word, logs, times in zip(
            self.credited_words(credits, every),
            self.credited_logs(credits, every),
            credits.times.tolist(),
            strict=True,
        ):
            if logs.any() or not self._weight:
                yield Factor(word, logs, None, times)
            else:
                yield Skip(word, "not in the vocabulary")

    def _explain_tokens(self, row: Batch) -> Iterator[Factor | Skip]:
        kind, counts = self.kind, self._counts
        bags = weighed(self.bags_of(row), counts.n_tokens, "raw")
        weighted = self._weight != 1 or kind.token_weights is not None
        textbook = not (weighted or kind.complement or kind.counts == "log")
        for word, times, logs, n, group in zip(
            counts.formatted(bags.ids),
            bags.values.tolist(),
            self.logs_of(bags.ids),
            counts.rows(bags.ids).dense(self._n_classes),
            self._scored.groups(bags.ids),
            strict=True,
        ):
            size = self._sizes[group]
            shown = fractions(n, self._totals[group], kind.alpha * size, 1 / size)
            yield Factor(word, times * logs, shown if textbook else None, times)

        everything = words.Vocabulary()
        tokenise(kind, row, self.name, everything, add=True)
        ids = words.indices_of(everything, counts.vocabulary, add=False)
        scored = ids >= 0
        scored[scored] = self._scored.has(ids[scored])
        for word, index, is_scored in zip(words.keys_of(everything), ids, scored, strict=True):
            if index < 0:
                yield Skip(word, "not in the vocabulary")
            elif not is_scored:
                yield Skip(word, "pruned as too rare or too common")

    def summary(self, limit: int | None) -> Summary:
        every = self.word_ids()
        every = every[self._scored.mask[every]]
        ids = every[commonest(-evidence_ranks(self, every), limit)]
        counts, groups = self._counts.rows(ids).dense(self._n_classes), self._scored.groups(ids)
        size = self._sizes[groups][:, None]
        probabilities = m_estimate(counts, self._totals[groups], self.kind.alpha * size, 1 / size)
        values = self._counts.formatted(ids)
        return Summary([*values], counts, probabilities, len(every), notes=self._summary_notes())

    def _summary_notes(self) -> list[str]:
        kind = self.kind
        if kind.positional:
            return ["each position's words add up to 1"]
        used = {"bigrams": kind.bigrams, "openings": kind.openings, "characters": kind.characters}
        further = [name for name, is_used in used.items() if is_used]
        return [f"its {', '.join(further)} are scored too"] if further else []

    def words_of(self, ids: Array) -> list[str]:
        """Write tokens for people, to whom #11 would mean nothing."""
        tokens = self._counts.formatted(ids)
        if not self.kind.digits:
            return tokens
        return [_DIGITS.sub(r"(\1-digit number)", token) for token in tokens]

    def notes(self) -> list[str]:
        if self.kind.prunes and not self._sizes.sum():
            return [f"min_count and drop_top leave no word of column {quoted(self.name)}."]
        return []

    def all_bags_of(self, batch: Batch) -> Bags:
        counts, found = self._counts, words.Vocabulary()
        if counts.width is not None:
            return counts.amounts(counts.tokens(batch))
        tokens = tokenise(self.kind, batch, self.name, found, add=True, words_only=True)
        bags = weighed(tokens, len(found), self.kind.counts)
        return bags._replace(ids=words.indices_of(found, counts.vocabulary, add=False)[bags.ids])

    def typicality(self, batch: Batch, classes: Ids | None = None) -> Floats:
        if self._counts.width is not None:  # A matrix has no place for the words that are new.
            return super().typicality(batch, classes)
        return text_typicality(self._counts, batch, self.all_bags_of(batch), classes)

    # As a shape -------------------------------------------------------------------------------

    def describe(self) -> Tokens:
        return self

    @property
    def tokenising(self) -> Tokenising | None:
        kind = self.kind
        options = (
            kind.families,
            kind.symbols,
            kind.digits,
            kind.ngrams,
            kind.positional,
            kind.counts,
        )
        return Tokenising(*options) if self._counts.width is None else None

    @cached_property
    def ids(self) -> Array:
        return np.flatnonzero(self._scored.mask)

    @property
    def counts(self) -> Bags:
        return self._counts.table

    @property
    def totals(self) -> Floats:
        return np.asarray(self._totals[0] if self.kind.families else self._totals.sum(axis=0))

    @property
    def texts(self) -> Floats | None:
        return self._counts.texts if self._counts.counts_texts else None


class ScoredTokens:
    """The tokens that `min_count` and `drop_top` leave, in a group for each family or position.

    Without `drop_top` and `positional`, asking about a few tokens does not read the whole table.
    """

    def __init__(self, counts: TextCounts, kind: Text) -> None:
        self._counts, self._kind = counts, kind
        self._ranks_all = kind.positional or kind.drop_top > 0
        if self._ranks_all:
            groups = self.groups(np.arange(counts.n_tokens))
            n_groups = max(kind.n_families, int(groups.max(initial=0)) + 1)
            shape = n_groups, len(counts.observed)
            self.totals = Totals.of(counts.table, groups, self.mask, shape)
        else:
            self.totals = counts.totals(kind.min_count)

    def groups(self, ids: Array) -> Ids:
        if self._kind.positional:
            positions, _ = self._positions_and_words
            return positions[ids]
        return self._counts.families_of(ids)

    def has(self, ids: Array) -> Array:
        """Whether each of some tokens is scored."""
        if not self._kind.prunes:
            return np.ones(len(ids), bool)
        if self._ranks_all or "mask" in vars(self) or 50 * len(ids) > self._counts.n_tokens:
            return np.asarray(self.mask[ids])
        distinct, indices = factorise(ids)
        return np.asarray(self._counts.rows(distinct).sums()[indices] >= self._kind.min_count)

    @cached_property
    def mask(self) -> Array:
        """Whether each token of the vocabulary is scored."""
        if not self._kind.prunes:
            return np.ones(self._counts.n_tokens, bool)
        frequencies = self._counts.table.sums()
        if not self._kind.positional:
            return self._unpruned(frequencies, self._counts.vocabulary)
        # A word is pruned by its count over all positions.
        vocabulary = words.Vocabulary()
        word_ids = words.number(vocabulary, self._positions_and_words[1], add=True)
        by_word = np.bincount(word_ids, frequencies).astype(np.float64)
        return np.asarray(self._unpruned(by_word, vocabulary)[word_ids])

    def _unpruned(self, frequencies: Floats, vocabulary: words.Vocabulary) -> Array:
        kind = self._kind
        kept = frequencies >= (kind.min_count if kind.min_count > 1 else 0)
        if top := min(kind.drop_top, len(frequencies)):
            least = np.partition(frequencies, -top)[-top]
            commonest = np.flatnonzero(frequencies >= least).tolist()
            # Ties go by spelling, since ids depend on the order of learning.
            spelling = vocabulary.key if self._counts.width is None else int
            commonest.sort(key=lambda word: (-frequencies[word], spelling(word)))
            kept[commonest[:top]] = False
        return kept

    @cached_property
    def _positions_and_words(self) -> tuple[Ids, list[str]]:
        parts = [key.partition(":") for key in words.keys_of(self._counts.vocabulary)]
        positions = np.array([int(position) - 1 for position, _, _ in parts], np.int32)
        return positions, [word for _, _, word in parts]
