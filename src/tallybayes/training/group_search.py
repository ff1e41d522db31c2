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
from tallybayes.data.codes import factorise, mix
from tallybayes.data.columns import QUANTITIES, Array, Floats
from tallybayes.data.frames import Name
from tallybayes.data.labels import labels_of
from tallybayes.training.chance import Cells, repeats_exceed_chance
from tallybayes.training.equal_hashes import first_equal, in_runs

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


def are_commonplace(codes: Array) -> Array:
    """Which rows have a value that too many have for it to be a group's, such as 0, or "guest"."""
    return np.asarray(np.bincount(codes)[codes] > max(_LARGE_GROUP, _LARGE_SHARE * len(codes)))


class _Partition:
    """The rows that share a hash with another, in order, and the pairs of neighbours that do."""

    def __init__(self, rows: Array, hashes: Array) -> None:
        order, equal = in_runs(hashes)
        pairs = np.flatnonzero(equal)
        self.first, self.second = rows[order[pairs]], rows[order[pairs + 1]]
        is_shared = np.zeros(len(order), bool)
        is_shared[pairs] = is_shared[pairs + 1] = True
        shared = order[is_shared]
        self._rows, self._hashes = rows[shared], hashes[shared]
        self.n_groups = len(rows) - len(self.first)

    def __len__(self) -> int:
        return len(self.first)

    def split_by(self, cells: Array) -> "_Partition":
        return _Partition(self._rows, self._hashes + cells[self._rows])


class GroupSearch:
    """Searches some distinct `rows`, in random order, which are the share `rate` of all there are.

    `texts` are the columns that hold prose.
    """

    def __init__(
        self, rows: Batch, columns: Mapping[Name, Cells], texts: list[Name], rate: float
    ) -> None:
        self._rows, self._texts, self._rate = rows, texts, rate
        self._names, self._cells = list(columns), list(columns.values())
        self._codes = np.array([cells.firsts for cells in self._cells]).T.copy()
        self._classes = labels_of(rows)[1]
        self._labels = mix(self._classes.astype(np.uint64))
        self._shares = (np.bincount(self._classes) / len(rows))[self._classes]
        # A sample's classes take turns, so neighbours in its own order would seldom agree.
        self._every = in_runs(mix(np.arange(len(rows), dtype=np.uint64)))[0]
        self._next_higher: dict[int, Array] = {}
        self._tried: set[tuple[frozenset[int], bool]] = set()
        # A sample holds both rows of a pair less often than it holds either.
        self._least_pairs = max(_LEAST_PAIRS, LEAST_SHARE * len(rows) * rate)
        by_class = np.argsort(self._classes, kind="stable")
        self._usual = self._agreement(by_class[:-1], by_class[1:])

    @cached_property
    def _kappas(self) -> dict[int, float]:
        """How far, at the least, the labels agree within the values of each many-valued column."""
        kappas = {}
        for j, cells in enumerate(self._cells):
            if self._are_many_groups(cells.n_values, len(self._rows) - cells.n_values):
                pairs = _Partition(self._every, cells.hashes[self._every])
                kappa, error = self._label_kappa(pairs.first, pairs.second)
                kappas[j] = kappa - 2 * error
        return kappas

    @property
    def _starts(self) -> list[int]:
        return sorted(self._kappas, key=lambda j: -self._kappas[j])[:_STARTS]

    def columns(self) -> list[Name]:
        """The columns on which related rows agree, or none."""
        others = [j for j in range(len(self._cells)) if j not in self._kappas]
        for start in [*self._starts, *others][:_STARTS]:
            if found := self._grown_from(start):
                return [self._names[j] for j in sorted(found)]
        return self.lone_column()

    def lone_column(self) -> list[Name]:
        """The one column that tells the groups by itself, or none."""
        return [self._names[j] for j in self._starts if self._names_groups(j)][:1]

    def _hashes(self, columns: list[int]) -> Array:
        return np.asarray(sum(self._cells[j].hashes for j in columns))

    def _related(self, rows: Array, hashes: Array, codes: Array) -> _Partition:
        kept = rows[~are_commonplace(codes[rows])]
        return _Partition(kept, hashes[kept])

    def _agreement(self, first: Array, second: Array) -> Floats:
        """For each column, the share of some pairs of rows that agree in it."""
        step = 1 + len(first) // _ENOUGH_PAIRS
        equal = self._codes.take(first[::step], 0) == self._codes.take(second[::step], 0)
        return np.asarray(np.ones(len(equal)) @ equal / len(equal))

    def _label_kappa(self, first: Array, second: Array) -> tuple[float, float]:
        """How far the labels of some pairs of rows agree, and the standard error by chance."""
        usual = (self._shares[first] + self._shares[second]) / 2
        room = max(float((1 - usual).sum()), 1e-9)
        excess = float((self._classes[first] == self._classes[second]).sum() - usual.sum())
        return excess / room, math.sqrt(usual @ (1 - usual)) / room

    def _are_many_groups(self, n_groups: int, n_pairs: int) -> bool:
        """A few large groups are just categories, which later rows will have too."""
        enough = max(LEAST_GROUPS, math.sqrt(len(self._rows)))
        return n_pairs >= self._least_pairs and n_groups >= enough

    def _grown_from(self, start: int) -> list[int] | None:
        chosen, confirmed = [start], False
        pairs = _Partition(self._every, (self._labels + self._hashes([start]))[self._every])
        for _ in range(_MOST_STEPS):
            # Different starts often come to the same columns, and would then go on alike.
            if len(pairs) < self._least_pairs or (frozenset(chosen), confirmed) in self._tried:
                break
            self._tried.add((frozenset(chosen), confirmed))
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
            pairs = pairs.split_by(self._hashes(added))
            # The pairs just lost are near misses. Many of them spare the full test of chance.
            by_chance = (n_before - len(pairs)) * self._usual[best] / (1 - self._usual[best])
            confirmed = kappas[best] >= _MOSTLY and _EXCESS * by_chance < 2 * len(pairs)
        return None

    def _are_groups(self, chosen: list[int]) -> bool:
        keys = self._hashes(chosen)
        groups = first_equal(keys)
        pairs = self._related(self._every, keys, groups)
        if not self._are_many_groups(pairs.n_groups, len(pairs)):
            return False
        kappa, error = self._label_kappa(pairs.first, pairs.second)
        if len(chosen) < _MANY_COLUMNS and kappa < _LEAST_Z * error:
            return False
        if not self._beats_similar(pairs.first, chosen, kappa - _LABEL_GAIN):
            return False
        sizes = np.bincount(groups).astype(np.float64)
        rows, cells = np.flatnonzero(sizes), [self._cells[j] for j in chosen]
        no_labels, ones = np.zeros(len(rows), np.uint64), np.ones(len(rows))
        return repeats_exceed_chance(cells, rows, no_labels, sizes[rows], ones, _EXCESS)

    def _names_groups(self, j: int) -> bool:
        """Whether one column alone tells the groups, as a customer number does."""
        column = self._rows.columns[self._names[j]]
        rows = self._every[column.present()[self._every]]
        pairs = self._related(rows, self._cells[j].hashes, self._cells[j].firsts)
        kappa, error = self._label_kappa(pairs.first, pairs.second)
        if self._names[j] in self._texts:  # Prose does not repeat by chance.
            return kappa >= _MOSTLY and kappa > _LEAST_Z * error
        # A sample holds fewer of the pairs, but as great a share of rows with such values.
        often = min(len(pairs) / self._rate, len(pairs) + pairs.n_groups) >= _LONE_SHARE * len(rows)
        many = often and self._are_many_groups(pairs.n_groups, len(pairs))
        if not many or kappa < _LABEL_GAIN or column.type == "date":
            return False
        if 2 * self._log_likelihood_ratio(pairs, min(kappa, _ALWAYS)) < _LONE_Z**2:
            return False
        values = column.take(rows).numbers()[0] if column.type in QUANTITIES else np.zeros(0)
        gain = _MEASURED_GAIN if (values != np.floor(values)).any() else _LABEL_GAIN
        return self._beats_similar(pairs.first, [j], kappa - gain)

    def _log_likelihood_ratio(self, pairs: _Partition, kappa: float) -> float:
        """For labels that agree by `kappa`, against chance. A rare label says the most."""
        agree = self._classes[pairs.first] == self._classes[pairs.second]
        return float(np.log(1 - kappa + kappa * agree / self._shares[pairs.first]).sum())

    def _beats_similar(self, rows: Array, chosen: list[int], kappa: float) -> bool:
        """Equal quantities may have equal labels only because similar ones do."""
        quantities = (j for j in chosen if self._rows.columns[self._names[j]].type in QUANTITIES)
        return kappa >= 0 and all(kappa >= self._kappa_of_similar(rows, j) for j in quantities)

    def _kappa_of_similar(self, rows: Array, j: int) -> float:
        """How far, at the least, some rows' labels agree with those of the next higher value."""
        if j not in self._next_higher:
            self._next_higher[j] = _next_higher(self._rows.columns[self._names[j]].numbers()[0])
        others = self._next_higher[j][rows]
        kappa, error = self._label_kappa(rows[others >= 0], others[others >= 0])
        return kappa - error


def _next_higher(values: Floats) -> Array:
    """For each row, one of the rows that have the next higher value, or -1."""
    rows = np.flatnonzero(~np.isnan(values))
    distinct, ranks = factorise(values[rows])
    order = rows[np.argsort(ranks.astype(np.min_scalar_type(len(distinct))), kind="stable")]
    sizes = np.bincount(ranks)
    lower = ranks < len(distinct) - 1
    rows, ranks = rows[lower], ranks[lower]
    higher = np.full(len(values), -1)
    higher[rows] = order[np.cumsum(sizes)[ranks] + rows % sizes[ranks + 1]]
    return higher
