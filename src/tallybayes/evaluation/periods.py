"""Cutting rows into consecutive periods, so that a model is tested on what follows its training."""

import re

import numpy as np

from tallybayes.data.cells import key_of
from tallybayes.data.columns import CellError, Column, Floats, ObjectColumn

_MOST_TIMES = 2**17  # Beyond this many different times, neighbours are counted at their mean.
_MONTH = re.compile(r"\d{4}-(0[1-9]|1[0-2])")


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


def times_of(column: Column) -> Floats:
    """Read numbers, dates, or months such as 2024-03, with NaN for a missing one."""
    try:
        return column.numbers()[0]
    except CellError as error:
        if not _MONTH.fullmatch(str(error.cell)):
            raise
    keys = map(key_of, column.cells())
    days = [f"{key}-01" if key and _MONTH.fullmatch(key) else key for key in keys]
    return ObjectColumn(days).numbers()[0]
