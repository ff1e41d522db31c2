"""Finding the columns on which related rows agree, such as a customer's age, income and city.

The search starts from a column whose equal values tend to have equal labels. Among the rows that
agree so far, it adds the column on which they agree most, until agreeing on so much is beyond
chance. Agreement is Cohen's kappa: 0 for what any two rows of a class would show, and 1 for all.
"""

import math
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.columns import QUANTITIES, Array, Floats, mix
from tallybayes.data.frames import Name
from tallybayes.data.labels import labels_of
from tallybayes.training.chance import Cells, repeats_exceed_chance

LEAST_GROUPS = 10  # Fewer distinct rows are a list of cases, however varied they look.
LEAST_SHARE = 0.05  # Of the rows, that must repeat others for it to matter.
_LEAST_PAIRS, _ENOUGH_PAIRS = 10, 1000
_LARGE_GROUP, _LARGE_SHARE = 20, 0.1
_STARTS, _MOST_STEPS = 3, 30
# Kappas. A column that reaches the first is evidence of groups, and one that reaches the last is
# constant within them.
_MOSTLY, _NEARLY_ALWAYS, _ALWAYS = 0.5, 0.9, 0.99
# By how much the labels must agree more within groups than between groups of similar values.
_LABEL_GAIN = 0.3
# A few columns may only restate each other, so their labels must agree beyond chance too.
_MANY_COLUMNS, _LEAST_Z = 5, 3.0
# One column alone has no others to confirm it, so many rows must repeat, and beyond chance.
# A decimal is seldom a name for anything, so it needs a greater gain too.
_LONE_SHARE, _LONE_Z, _MEASURED_GAIN = 0.25, 5.0, 0.6
_EXCESS = 20  # Over chance. It is high because so many sets of columns could have been tried.


def commonplace(hashes: Array) -> Array:
    """The values that too many rows have to be a group's, such as 0, or "guest"."""
    values, n_rows = np.unique(hashes, return_counts=True)
    return np.asarray(values[n_rows > max(_LARGE_GROUP, _LARGE_SHARE * len(hashes))])


class _Partition:
    """The rows that share a hash with another, in order, and the pairs of neighbours that do."""

    def __init__(self, rows: Array, hashes: Array) -> None:
        order = np.argsort(hashes)
        equal = hashes[order[1:]] == hashes[order[:-1]]
        self.first, self.second = rows[order[:-1][equal]], rows[order[1:][equal]]
        shared = order[(np.append(equal, False) | np.append(False, equal))[: len(order)]]
        self._rows, self._hashes = rows[shared], hashes[shared]
        self.n_groups = len(rows) - len(self.first)

    def __len__(self) -> int:
        return len(self.first)

    def split_by(self, cells: Array) -> "_Partition":
        return _Partition(self._rows, self._hashes + cells[self._rows])


class GroupSearch:
    """Searches some distinct `rows`, in random order, which are the share `rate` of all there are.

    `columns` holds a salted hash of each cell, and `texts` are the columns that hold prose.
    """

    def __init__(
        self, rows: Batch, columns: Mapping[Name, Array], texts: list[Name], rate: float
    ) -> None:
        self._rows, self._texts, self._rate = rows, texts, rate
        self._names, self._hashes = list(columns), np.array(list(columns.values()))
        self._classes = labels_of(rows)[1]
        self._labels = mix(self._classes.astype(np.uint64))
        self._shares = (np.bincount(self._classes) / len(rows))[self._classes]
        self._every = np.arange(len(rows))
        # A sample holds both rows of a pair less often than it holds either.
        self._least_pairs = max(_LEAST_PAIRS, LEAST_SHARE * len(rows) * rate)
        by_class = np.argsort(self._classes, kind="stable")
        self._usual = self._agreement(by_class[:-1], by_class[1:])

    @cached_property
    def _kappas(self) -> dict[int, float]:
        """How far, at the least, the labels agree within the values of each many-valued column."""
        kappas = {}
        for j, hashes in enumerate(self._hashes):
            pairs = _Partition(self._every, hashes)
            if self._are_many_groups(pairs):
                kappa, error = self._label_kappa(pairs.first, pairs.second)
                kappas[j] = kappa - 2 * error
        return kappas

    @property
    def _starts(self) -> list[int]:
        return sorted(self._kappas, key=lambda j: -self._kappas[j])[:_STARTS]

    def columns(self) -> list[Name]:
        """The columns on which related rows agree, or none."""
        others = [j for j in range(len(self._hashes)) if j not in self._kappas]
        for start in [*self._starts, *others][:_STARTS]:
            if found := self._grown_from(start):
                return [self._names[j] for j in sorted(found)]
        return self.lone_column()

    def lone_column(self) -> list[Name]:
        """The one column that tells the groups by itself, or none."""
        return [self._names[j] for j in self._starts if self._names_groups(j)][:1]

    def _related(self, rows: Array, hashes: Array) -> _Partition:
        kept = ~np.isin(hashes, commonplace(hashes))
        return _Partition(rows[kept], hashes[kept])

    def _agreement(self, first: Array, second: Array) -> Floats:
        """For each column, the share of some pairs of rows that agree in it."""
        step = 1 + len(first) // _ENOUGH_PAIRS
        equal = self._hashes.take(first[::step], 1) == self._hashes.take(second[::step], 1)
        return np.asarray(equal.mean(axis=1))

    def _label_kappa(self, first: Array, second: Array) -> tuple[float, float]:
        """How far the labels of some pairs of rows agree, and the standard error by chance."""
        usual = (self._shares[first] + self._shares[second]) / 2
        room = max(float((1 - usual).sum()), 1e-9)
        excess = float((self._classes[first] == self._classes[second]).sum() - usual.sum())
        return excess / room, math.sqrt(usual @ (1 - usual)) / room

    def _are_many_groups(self, pairs: _Partition) -> bool:
        """A few large groups are just categories, which later rows will have too."""
        enough = max(LEAST_GROUPS, math.sqrt(len(self._rows)))
        return len(pairs) >= self._least_pairs and pairs.n_groups >= enough

    def _grown_from(self, start: int) -> list[int] | None:
        chosen, confirmed = [start], False
        pairs = _Partition(self._every, self._labels + self._hashes[start])
        for _ in range(_MOST_STEPS):
            if len(pairs) < self._least_pairs:
                break
            gains = self._agreement(pairs.first, pairs.second) - self._usual
            kappas = np.divide(gains, 1 - self._usual, where=self._usual < 1, out=gains - np.inf)
            kappas[chosen] = -np.inf
            best = int(kappas.argmax())
            if confirmed and kappas[best] < _NEARLY_ALWAYS and self._are_groups(chosen):
                return chosen
            if kappas[best] == -np.inf:
                break
            added = sorted({best, *np.flatnonzero(kappas >= _ALWAYS).tolist()})
            chosen, n_before = chosen + added, len(pairs)
            pairs = pairs.split_by(self._hashes[added].sum(axis=0))
            # The pairs just lost are near misses. Many of them spare the full test of chance.
            by_chance = (n_before - len(pairs)) * self._usual[best] / (1 - self._usual[best])
            confirmed = kappas[best] >= _MOSTLY and _EXCESS * by_chance < 2 * len(pairs)
        return None

    def _are_groups(self, chosen: list[int]) -> bool:
        keys = self._hashes[chosen].sum(axis=0)
        pairs = self._related(self._every, keys)
        if not self._are_many_groups(pairs) or self._label_gain(pairs, chosen) < _LABEL_GAIN:
            return False
        kappa, error = self._label_kappa(pairs.first, pairs.second)
        if len(chosen) < _MANY_COLUMNS and kappa < _LEAST_Z * error:
            return False
        _, rows, sizes = np.unique(keys, return_index=True, return_counts=True)
        cells = [Cells(self._hashes[j, rows], self._names[j] not in self._texts) for j in chosen]
        weights, ones = sizes.astype(np.float64), np.ones(len(rows))
        return repeats_exceed_chance(cells, np.zeros(len(rows), np.uint64), weights, ones, _EXCESS)

    def _names_groups(self, j: int) -> bool:
        """Whether one column alone tells the groups, as a customer number does."""
        column = self._rows.columns[self._names[j]]
        rows = np.flatnonzero(column.present())
        pairs = self._related(rows, self._hashes[j, rows])
        kappa, error = self._label_kappa(pairs.first, pairs.second)
        if self._names[j] in self._texts:  # Prose does not repeat by chance.
            return kappa >= _MOSTLY and kappa > _LEAST_Z * error
        often = len(pairs) >= _LONE_SHARE * len(rows) * self._rate
        if (
            not (often and self._are_many_groups(pairs))
            or kappa <= _LONE_Z * error
            or column.type == "date"
        ):
            return False
        values = column.take(rows).numbers()[0] if column.type in QUANTITIES else np.zeros(0)
        is_measured = (values != np.floor(values)).any()
        return self._label_gain(pairs, [j]) >= (_MEASURED_GAIN if is_measured else _LABEL_GAIN)

    def _label_gain(self, pairs: _Partition, chosen: list[int]) -> float:
        """Equal quantities may have equal labels only because similar ones do."""
        kappa, between = self._label_kappa(pairs.first, pairs.second)[0], 0.0
        for j in chosen:
            column = self._rows.columns[self._names[j]]
            if kappa - between >= _LABEL_GAIN and column.type in QUANTITIES:
                between = max(between, self._kappa_of_similar(pairs.first, column.numbers()[0]))
        return kappa - between

    def _kappa_of_similar(self, rows: Array, values: Floats) -> float:
        """How far, at the least, some rows' labels agree with those of the next higher value."""
        order = np.flatnonzero(~np.isnan(values))
        order = order[np.argsort(values[order], kind="stable")]
        rising = values[order]
        starts = np.searchsorted(rising, values[rows], side="right")
        rows, starts = rows[starts < len(order)], starts[starts < len(order)]
        sizes = np.searchsorted(rising, rising[starts], side="right") - starts
        kappa, error = self._label_kappa(rows, order[starts + rows % sizes])
        return kappa - error
