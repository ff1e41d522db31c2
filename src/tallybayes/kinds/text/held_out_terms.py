"""A text column's terms for rows that are left out of its counts.

A row changes only its own class's counts, so each term is the usual one with that class put
right. The token's weight is read without the row too: with it left in the entropy, log-loss on
short texts rose from 0.35 to 0.39.
"""

import numpy as np

from tallybayes.data.bags import Bags
from tallybayes.data.columns import Array, Floats
from tallybayes.kinds.count_arrays import ROUNDING, remainder
from tallybayes.kinds.leave_one_out import HeldOut
from tallybayes.kinds.text.options import Text
from tallybayes.kinds.text.token_counts import TextCounts
from tallybayes.kinds.text.token_weights import ClassSums, channels, combined
from tallybayes.kinds.text.tokens import pieces, weighed
from tallybayes.terms import TokenTable
from tallybayes.threads import map_in_threads

_TOKENS_AT_ONCE = 2**17  # Few enough that the arrays for them stay in the cache.
_SCORES_AT_ONCE = 2**18  # Rows × families × classes.


class LeaveOneOutTokens:
    """The multinomial terms of a column that has learnt every row that it is asked about."""

    def __init__(self, counts: TextCounts, kind: Text, jobs: int) -> None:
        self.counts, self.alpha, self.unit = counts, kind.alpha, kind.unit
        table = counts.table
        self.totals = counts.totals()
        self.frequencies = table.sums()
        by_both = table._replace(amounts=np.log1p(table.values / self.alpha))
        self.terms = TokenTable(np.zeros((1, len(counts.observed))), by_both)
        if kind.token_weights is not None:
            families = counts.families_of(np.arange(table.n, dtype=np.int32))
            self.class_sums = ClassSums.of(table, families, self.totals.counts, jobs)

    def logs(self, held: HeldOut, token_weights: Floats | None) -> Floats:
        """The whole term, shaped (rows, classes), given a, b, c and e for each family."""
        logs = np.empty((len(held), held.n_classes))

        def fill(rows: slice) -> None:
            piece = _Piece(self, held, rows)
            weights: Floats | float = 1.0
            if token_weights is not None:
                weights = combined(piece.channels(), token_weights, piece.families)
            logs[rows] = piece.logs(weights).sum(axis=1)

        map_in_threads(fill, self._runs(held), held.jobs)
        return logs

    def channel_logs(self, held: HeldOut) -> Array:
        """The term that each channel would give alone, shaped (families, 4, rows, classes).

        They are measured from each row's own class, so that single precision is enough.
        """
        logs = np.empty((self.counts.kind.n_families, 4, len(held), held.n_classes), np.float32)

        def fill(rows: slice) -> None:
            piece = _Piece(self, held, rows)
            for i, channel in enumerate(piece.channels()):
                found = piece.logs(channel)
                own = np.take_along_axis(found, held.classes[rows, None, None], axis=2)
                logs[:, i, rows] = (found - own).swapaxes(0, 1)

        map_in_threads(fill, self._runs(held), held.jobs)
        return logs

    def _runs(self, held: HeldOut) -> list[slice]:
        """Cut the rows into runs that are short enough to score at once."""
        kind = self.counts.kind
        most_rows = max(1, _SCORES_AT_ONCE // (kind.n_families * held.n_classes))
        return [
            slice(start, min(start + most_rows, run.stop))
            for run in pieces(kind, held.batch, self.counts.name, _TOKENS_AT_ONCE)
            for start in range(run.start, run.stop, most_rows)
        ]


class _Piece:
    """Some rows' tokens, and the counts that each would meet if its row had not been learnt.

    There is a bag for each row and family. Tokens that only their own row has are unknown without
    it, and are dropped, except in a sparse matrix, whose whole width is always known.
    """

    def __init__(self, text: LeaveOneOutTokens, held: HeldOut, rows: slice) -> None:
        counts, (totals, sizes) = text.counts, text.totals
        self._text = text
        n_families, mode = counts.kind.n_families, counts.kind.counts
        tokens = weighed(counts.tokens(held.batch.take(rows)), counts.n_tokens, "raw")
        bags = np.arange(tokens.n)
        families = (bags % n_families).astype(np.int32)
        self._classes = classes = np.repeat(held.classes[rows], n_families)
        amounts = np.repeat(held.amounts[rows], n_families)

        taken = weighed(tokens, counts.n_tokens, mode).values * np.repeat(amounts, tokens.sizes())
        known = text.frequencies.take(tokens.ids) > taken * (1 + ROUNDING)
        known |= counts.width is not None
        self._used = used = weighed(tokens.where(known), counts.n_tokens, mode)

        totals_left = totals[families]
        self._old_totals = totals_left[bags, classes]
        taken_totals = tokens._replace(amounts=taken).sums()
        self._new_totals = remainder(self._old_totals, taken_totals).clip(0)
        totals_left[bags, classes] = self._new_totals
        sizes_left = np.maximum(sizes[families] - tokens.sizes() + used.sizes(), 1)
        self._by_class = -np.log(totals_left + text.alpha * sizes_left[:, None])
        self._family_totals = totals_left.sum(axis=1)
        self._amounts = amounts

        self.families = self._by_token(families)
        entries = counts.table.find(used.ids, self._by_token(classes))
        self._old = np.where(entries >= 0, counts.table.values.take(entries), 0)
        taken = taken[known]
        self._new = np.where(self._old > taken * (1 + ROUNDING), self._old - taken, 0)
        self._change = np.log((self._new + text.alpha) / (self._old + text.alpha))

    def _by_token(self, by_bag: Array) -> Array:
        return np.repeat(by_bag, self._used.sizes())

    def channels(self) -> list[Floats]:
        ids = self._used.ids
        old = ClassSums.of_one_class(self._old, self._by_token(self._old_totals))
        new = ClassSums.of_one_class(self._new, self._by_token(self._new_totals))
        return channels(
            self._text.class_sums.replaced(ids, old, new),
            self._text.counts.texts.take(ids) - self._by_token(self._amounts),
            self._by_token(self._family_totals),
            n_classes=self._by_class.shape[1],
            unit=self._text.unit,
        )

    def logs(self, weights: Floats | float) -> Floats:
        """The terms (rows × families × classes), less a part that is the same in every class."""
        amounts = self._used.values * weights
        bags = Bags(self._used.starts, self._used.ids, amounts)
        logs: Floats = bags.sums()[:, None] * self._by_class
        self._text.terms.add_by_both(logs, bags)
        changes = bags._replace(amounts=amounts * self._change).sums()
        logs[np.arange(bags.n), self._classes] += changes
        return logs.reshape(-1, self._text.counts.kind.n_families, logs.shape[1])
