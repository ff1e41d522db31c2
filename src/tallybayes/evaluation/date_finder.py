"""Finding the date that runs through some rows: the one that says when each of them happened."""

from collections.abc import Iterable

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.columns import CellError, Column, Floats
from tallybayes.data.frames import Name
from tallybayes.data.periods import times_of

_KEPT = 2000  # Evenly spaced rows.
_LEAST_PRESENT = 0.9  # A date that many rows lack, such as of a cancellation, is an outcome.
_IN_ORDER = 0.9  # The correlation with a row's position.
_LONGEST_UNORDERED = 20 * 365.25 * 86_400  # Dates of birth span more.


class DateFinder:
    """Looks at evenly spaced rows of every column that holds dates or periods."""

    def __init__(self, names: Iterable[Name]) -> None:
        self._times: dict[Name, Floats] = {name: np.zeros(0) for name in names}
        self._positions = np.zeros(0, np.intp)
        self._n_rows, self._step = 0, 1

    def add(self, batch: Batch) -> None:
        positions = np.arange(self._n_rows, self._n_rows + len(batch))
        self._n_rows += len(batch)
        while self._n_rows > _KEPT * self._step:
            self._step *= 2
        kept, rows = self._positions % self._step == 0, np.flatnonzero(positions % self._step == 0)
        self._positions = np.append(self._positions[kept], positions[rows])
        for name in list(self._times):
            times = _dates_in(batch.columns[name].take(rows))
            if times is None:
                del self._times[name]
            else:
                self._times[name] = np.append(self._times[name][kept], times)

    def best(self) -> Name | None:
        """The date that the rows are in the order of, or else the one of the shortest span."""
        ranked: dict[Name, tuple[float, float]] = {}
        for name, times in self._times.items():
            present = np.isfinite(times)
            if present.mean() < _LEAST_PRESENT or not np.ptp(times[present]):
                continue
            ranks = np.unique(times[present], return_inverse=True)[1]
            order = abs(float(np.corrcoef(ranks, self._positions[present])[0, 1]))
            span = float(np.ptp(np.quantile(times[present], [0.01, 0.99])))
            if order >= _IN_ORDER or span <= _LONGEST_UNORDERED:
                ranked[name] = -order if order >= _IN_ORDER else 0, span
        return min(ranked, key=ranked.__getitem__, default=None)


def _dates_in(column: Column) -> Floats | None:
    if column.type == "empty":
        return np.full(len(column), np.nan)
    if column.type not in ("date", "string", "category"):
        return None
    try:
        times, unit = times_of(column)
    except CellError:
        return None
    return times if unit == "date" else None
