"""Familiarity: the share of held-out training rows that were less typical than a new row."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.columns import Floats, Ids
from tallybayes.data.frames import Name
from tallybayes.kinds.base import Key
from tallybayes.kinds.count_arrays import checked
from tallybayes.model.scorer import Scorer
from tallybayes.threads import map_in_threads

_ROWS_AT_ONCE = 500  # Each of their words is weighed in every class that has it.


@dataclass(frozen=True, eq=False)
class Familiarity:
    """How typical each held-out row was, in each column that can say.

    Attributes
    ----------
    typicality : ndarray of shape (n_rows, len(columns))
        NaN where a cell was blank.
    """

    columns: tuple[Name, ...]
    typicality: Floats

    @classmethod
    def measured(
        cls, scorer: Scorer, columns: Sequence[Name], rows: Batch, classes: Ids, jobs: int
    ) -> "Familiarity | None":
        """Leave out each of some learnt rows in turn. Give None if no column has a measure."""
        typicality = _typicality(scorer, columns, rows, classes, jobs)
        kept = np.flatnonzero(~np.isnan(typicality).all(axis=0)).tolist()
        return cls(tuple(columns[i] for i in kept), typicality[:, kept]) if kept else None

    def __len__(self) -> int:
        return len(self.typicality)

    def of(self, scorer: Scorer, batch: Batch) -> Floats:
        """Each row's familiarity. That of a blank row is the share of training rows that were."""
        combined = self._combined(_typicality(scorer, self.columns, batch, None))
        shares = _shares_below(self._held_out, combined)
        return np.where(np.isnan(shares), np.isnan(self._held_out).mean(), shares)

    @cached_property
    def _held_out(self) -> Floats:
        return self._combined(self.typicality)

    def _combined(self, typicality: Floats) -> Floats:
        """The geometric mean of a row's shares in its columns, whose own scales differ."""
        shares = np.array(list(map(_shares_below, self.typicality.T, typicality.T)))
        n_present = (~np.isnan(shares)).sum(axis=0)
        means = np.nanprod(shares, axis=0) ** (1 / np.maximum(n_present, 1))
        return np.where(n_present > 0, means, np.nan)

    def state(self) -> dict[str, Any]:
        blank = np.isnan(self.typicality)
        return {
            "columns": list(self.columns),
            "typicality": np.where(blank, 0, self.typicality),
            "blank": blank.astype(np.uint8),
        }

    @classmethod
    def restored(cls, state: dict[str, Any]) -> "Familiarity":
        typicality = checked(state["typicality"], None, len(state["columns"]), signed=True)
        typicality[state["blank"].astype(bool)] = np.nan
        return cls(tuple(state["columns"]), typicality)


def _typicality(
    scorer: Scorer, columns: Sequence[Name], batch: Batch, classes: Ids | None, jobs: int = 1
) -> Floats:
    found = np.empty((len(batch), len(columns)))
    terms = [scorer.terms(Key.of(name)) for name in columns]

    def fill(start: int) -> None:
        rows = slice(start, start + _ROWS_AT_ONCE)
        some, own = batch.take(rows), None if classes is None else classes[rows]
        for i, term in enumerate(terms):
            found[rows, i] = term.typicality(some, own)

    map_in_threads(fill, range(0, len(batch), _ROWS_AT_ONCE), jobs)
    return found


def _shares_below(held_out: Floats, values: Floats) -> Floats:
    """Ties count as below, or else rows that are all alike would all be unfamiliar."""
    known = np.sort(held_out[~np.isnan(held_out)])
    shares = np.searchsorted(known, values, side="right") / len(known)
    return np.where(np.isnan(values), np.nan, shares)
