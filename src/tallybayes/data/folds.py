"""Dealing rows into folds: singly, by group or by period. All cross-validation uses these."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.cells import key_of
from tallybayes.data.codes import mix
from tallybayes.data.columns import Array, Floats
from tallybayes.data.labels import labels_of

# With more groups than this, chance alone balances the folds, and no list of them is kept.
_MOST_LISTED = 10_000
_MOST_TIMES = 2**17  # Beyond this many different times, neighbours are counted at their mean.


@dataclass
class _ClassState:
    """A class's seed, the folds that its first round has yet to fill, and its rows so far."""

    salt: Array
    unfilled: Array
    dealt: int = 0


class Folds:
    """Deals a stream's rows into `k` folds, the same way however it is cut into batches.

    Each round of k rows of a class is shuffled among the folds. Dealing in strict turn would
    follow any cycle in the file, such as the days of the week. A class's first round goes to the
    emptiest folds, so that as many folds as rows is leave-one-out.
    """

    def __init__(self, k: int, seed: int = 0) -> None:
        self._k, self._seed = k, seed
        self._classes: dict[Hashable, _ClassState] = {}
        self._first_round_rows = np.zeros(k, np.intp)

    def deal(self, batch: Batch) -> Array:
        """Give each row's fold."""
        labels, codes = labels_of(batch)
        return self.deal_codes([key_of(label) for label in labels], codes)

    def deal_codes(self, keys: Sequence[Hashable], codes: Array) -> Array:
        """Give each row's fold, from the index in `keys` of its class."""
        order = np.argsort(codes, kind="stable")
        members = np.split(order, np.cumsum(np.bincount(codes, minlength=len(keys)))[:-1])
        folds = np.empty(len(codes), np.intp)
        first_round = []
        # Classes are seeded in the order in which they appear, which no batching changes.
        for key, rows in sorted(zip(keys, members, strict=True), key=lambda item: item[1][0]):
            state = self._state(key)
            folds[rows] = self._shuffled(state.salt, state.dealt, len(rows))
            if state.dealt < self._k:
                first_round += rows[: self._k - state.dealt].tolist()
            state.dealt += len(rows)
        for row in sorted(first_round):
            folds[row] = self._fill_emptiest(self._classes[keys[codes[row]]])
        return folds

    def _state(self, key: Hashable) -> _ClassState:
        if key not in self._classes:
            salt = mix(np.array([self._seed << 16 ^ len(self._classes)], np.uint64))
            self._classes[key] = _ClassState(salt, self._shuffled(salt, 0, self._k))
        return self._classes[key]

    def _shuffled(self, salt: Array, start: int, n_rows: int) -> Array:
        """The folds of `n_rows` rows of a class, from its row number `start` on."""
        first_round, skipped = divmod(start, self._k)
        end_round = math.ceil((start + n_rows) / self._k)
        positions = np.arange(first_round * self._k, end_round * self._k, dtype=np.uint64)
        rounds: Array = mix(positions + salt).reshape(-1, self._k).argsort(axis=1)
        return rounds.ravel()[skipped : skipped + n_rows]

    def _fill_emptiest(self, state: _ClassState) -> int:
        fold = int(state.unfilled[self._first_round_rows[state.unfilled].argmin()])
        state.unfilled = state.unfilled[state.unfilled != fold]
        self._first_round_rows[fold] += 1
        return fold


def deal(strata: Array, k: int) -> Array:
    """Deal rows that are in random order already, in turn, spreading every stratum evenly.

    >>> deal(np.array([0, 7, 0, 0, 7, 0]), 2).tolist()
    [0, 0, 1, 0, 1, 1]
    """
    folds = np.empty(len(strata), np.intp)
    folds[np.argsort(strata, kind="stable")] = np.arange(len(strata)) % k
    return folds


class GroupFolds:
    """Gives each group a fold, from a hash that identifies it. First `count` every row.

    Groups are placed largest first, each in the fold that has least of its classes so far.

    >>> groups, classes = np.array([7, 7, 8, 9], np.uint64), np.zeros(4, np.intp)
    >>> folds = GroupFolds(2)
    >>> folds.count(groups, classes)
    >>> folds.folds_of(groups).tolist()
    [0, 0, 1, 1]
    """

    def __init__(self, k: int, seed: int = 0) -> None:
        self._k = k
        self._salt = mix(np.array([seed], np.uint64))
        # Each combination of group and class that occurs, and its rows.
        self._groups = np.zeros(0, np.uint64)
        self._classes = np.zeros(0, np.intp)
        self._rows = np.zeros(0)
        self._is_listed = True
        self._placed: tuple[Array, Array] | None = None

    def count(self, groups: Array, classes: Array) -> None:
        """Count rows, given the hash of each one's group and the number of its class."""
        if not self._is_listed:
            return
        groups = np.concatenate([self._groups, self._shuffled(groups)])
        classes = np.concatenate([self._classes, classes])
        rows = np.append(self._rows, np.ones(len(groups) - len(self._rows)))
        order = np.lexsort((classes, groups))
        groups, classes = groups[order], classes[order]
        starts = np.flatnonzero(np.append(True, (np.diff(groups) != 0) | (np.diff(classes) != 0)))
        self._groups, self._classes = groups[starts], classes[starts]
        self._rows = np.add.reduceat(rows[order], starts)
        self._is_listed = self.n_groups <= max(_MOST_LISTED, 20 * self._k)

    @property
    def n_groups(self) -> int:
        """How many groups there are or, if they are too many to list, a lower bound."""
        return len(np.unique(self._groups))

    def folds_of(self, groups: Array) -> Array:
        """Give each row's fold."""
        groups = self._shuffled(groups)
        if not self._is_listed:
            return (groups % np.uint64(self._k)).astype(np.intp)
        if self._placed is None:
            self._placed = self._place()
        listed, folds = self._placed
        result: Array = folds[np.searchsorted(listed, groups)]
        return result

    def _shuffled(self, groups: Array) -> Array:
        return mix(groups ^ self._salt)

    def _place(self) -> tuple[Array, Array]:
        listed, starts = np.unique(self._groups, return_index=True)
        stops = np.append(starts[1:], len(self._groups))
        sizes = np.add.reduceat(self._rows, starts)
        shares = self._rows / np.bincount(self._classes, self._rows)[self._classes]
        held = np.zeros((self._k, self._classes.max() + 1))  # Each fold's share of each class.
        fold_sizes = np.zeros(self._k)
        folds = np.empty(len(listed), np.intp)
        for group in np.argsort(-sizes, kind="stable"):
            own = slice(starts[group], stops[group])
            overlaps = held[:, self._classes[own]] @ shares[own]
            fold = np.lexsort((fold_sizes, overlaps))[0]
            folds[group] = fold
            held[fold, self._classes[own]] += shares[own]
            fold_sizes[fold] += sizes[group]
        return listed, folds


class Periods:
    """Finds where to cut a stream into periods of about equal rows. First `count` every row."""

    def __init__(self) -> None:
        self._times, self._rows = np.zeros(0), np.zeros(0)

    def count(self, times: Floats) -> None:
        """Count rows by their times, leaving out those that are NaN."""
        times = times[~np.isnan(times)]
        rows = np.append(self._rows, np.ones(len(times)))
        self._times, indices = np.unique(np.append(self._times, times), return_inverse=True)
        self._rows = np.bincount(indices, rows).astype(np.float64)
        if len(self._times) > _MOST_TIMES:
            before = np.cumsum(self._rows) - self._rows
            cells = (before / self._rows.sum() * _MOST_TIMES / 2).astype(np.intp)
            starts = np.unique(cells, return_index=True)[1]
            sums = np.add.reduceat(self._times * self._rows, starts)
            self._rows = np.add.reduceat(self._rows, starts)
            self._times = sums / self._rows

    def starts(self, k: int) -> Floats:
        """The first time of each of up to `k` test periods, which follow one more for training.

        Rows of one time are never parted. Without ties this is scikit-learn's TimeSeriesSplit.
        """
        candidates = self._times[1:]
        if len(candidates) <= k:
            return candidates
        before, total = np.cumsum(self._rows)[:-1], self._rows.sum()
        wanted = total - total // (k + 1) * np.arange(1, k + 1)
        nearest = np.rint(np.interp(wanted, before, np.arange(len(before)))).astype(np.intp)
        return candidates.take(np.unique(nearest))
