"""What a kind gives tuning: its term for each held-out row, as if that row had not been learnt.

A kind that has a formula for this keeps it beside its terms. Any other gets `ByFolds`.
"""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.codes import factorise
from tallybayes.data.columns import Array, Floats, Ids
from tallybayes.data.folds import deal
from tallybayes.kernel import loops
from tallybayes.kinds.base import Counts, Scoring, Terms, View
from tallybayes.kinds.count_arrays import remainder

# With m = 0 a probability may be zero, and no weight could be fitted to its logarithm.
LEAST_PROBABILITY = 1e-12
_FOLDS = 10
_TRIMMING = 10  # The most that an observation weighs in the loss, over the mean of its class.


class Margins(NamedTuple):
    """One column's term in each row's score, with that row left out of the counts.

    Row i's term in class c, less that in its own class, is table[rows[i], c].
    """

    table: Array
    rows: Array

    @classmethod
    def of(cls, logs: Floats, classes: Array, rows: Array | None = None) -> "Margins":
        """Make one from logs (groups × classes), each group's class, and each row's group."""
        groups = np.arange(len(logs), dtype=np.int32)
        table = logs - logs[groups, classes][:, None]
        return cls(table.astype(np.float32), groups if rows is None else rows)

    def dense(self) -> Array:
        return self.table.take(self.rows, axis=0)

    def times(self, factor: float) -> "Margins":
        return Margins(self.table * np.float32(factor), self.rows)


class RowGroups(NamedTuple):
    """Groups of rows with the same value, class and amount left out, which score alike."""

    values: Array
    classes: Array
    amounts: Floats
    rows: Array

    def own(self, n_classes: int) -> Floats:
        """What is left out of each class, shaped (groups, classes)."""
        return np.where(self.classes[:, None] == np.arange(n_classes), self.amounts[:, None], 0.0)


@dataclass(frozen=True)
class HeldOut:
    """Distinct rows of the sample, each to be scored as if it had not been learnt.

    `indices` says where each stands in the sample, and `totals` is each class's weight in all
    the data, sampled or not. With `whole`, a row's whole weight is one observation.
    Otherwise a row of weight 3 is three observations, of which one is left out.
    Tuning shares the scoring of these rows among `jobs` threads, which changes no result.

    With `folds`, a row is left out with all of its fold, and `dependence` rows are one observation.
    """

    batch: Batch
    classes: Ids
    indices: Array
    totals: Floats
    whole: bool = False
    jobs: int = 1
    folds: Array | None = None
    dependence: float = 1.0

    def __len__(self) -> int:
        return len(self.classes)

    @property
    def n_classes(self) -> int:
        return len(self.totals)

    @cached_property
    def amounts(self) -> Floats:
        """How much of each row is left out."""
        weights = self.batch.row_weights()
        return weights if self.whole else np.minimum(weights, 1.0)

    @cached_property
    def unit(self) -> float:
        """The weight of one observation, by which pseudo-counts are to be multiplied.

        For whole rows it is Σw² / Σw, so that the weight in units is Kish's effective sample size.
        """
        if not self.whole:
            return 1.0
        return float(f"{self.dependence * np.average(self._trimmed, weights=self._balanced):.2g}")

    @cached_property
    def weights(self) -> Floats:
        """Each row's weight in the loss, in observations."""
        return self._balanced / self.unit

    @cached_property
    def _trimmed(self) -> Floats:
        """The rows' weights, with no one observation heavy enough to rule its class."""
        weights = self.batch.row_weights()
        if not self.whole:
            return weights
        sizes = np.bincount(self.classes)[self.classes]
        means = np.bincount(self.classes, weights)[self.classes] / sizes
        trimmed: Floats = np.minimum(weights, _TRIMMING * means)
        return trimmed

    @cached_property
    def _balanced(self) -> Floats:
        """The trimmed weights, scaled to restore the classes' shares in all the data."""
        own = self._trimmed
        held = np.bincount(self.classes, own, self.n_classes)
        scale = held.sum() / self.totals[held > 0].sum()
        weights: Floats = own / held[self.classes] * (self.totals * scale)[self.classes]
        return weights

    @cached_property
    def log_priors(self) -> Floats:
        return np.log(self.totals) - np.log(self.totals.sum())  # type: ignore[no-any-return]

    @cached_property
    def _strata(self) -> tuple[Ids, int]:
        """A number for each row's class and amount together, and how many there may be."""
        amounts, levels = factorise(self.amounts)
        return self.classes * np.int32(len(amounts)) + levels, self.n_classes * len(amounts)

    def first(self, n: int) -> "HeldOut":
        return self if n >= len(self) else self.take(slice(n))

    def take(self, rows: Array | slice) -> "HeldOut":
        batch, classes, indices = self.batch.take(rows), self.classes[rows], self.indices[rows]
        folds = None if self.folds is None else self.folds[rows]
        return dataclasses.replace(self, batch=batch, classes=classes, indices=indices, folds=folds)

    def groups(self, values: Array, n_values: int) -> RowGroups:
        """Group the rows by a value that is at least 0 and below `n_values`."""
        strata, n_strata = self._strata
        values, n = values.astype(np.int32, copy=False), len(self)
        if n_values * n_strata > 16 * n + 1000:
            return RowGroups(values, self.classes, self.amounts, np.arange(n, dtype=np.int32))
        rows, members = np.empty(n, np.int32), np.empty(n, np.int32)
        n_groups = loops.group_rows(values, n_values, strata, n_strata, rows, members)
        members = members[:n_groups].astype(np.intp)
        return RowGroups(values[members], self.classes[members], self.amounts[members], rows)


class TermWeights(NamedTuple):
    """Fitted weights, and the held-out rows' mean log-loss under them."""

    weights: Floats
    loss: float


class FitTerms(Protocol):
    """Tuning's regression, which it passes to a kind that weighs several terms of its own."""

    def __call__(
        self,
        held: HeldOut,
        terms: Sequence[Array],
        centres: Floats,
        strengths: Floats,
        start: Floats,
    ) -> TermWeights:
        """Fit a weight of at least 0 to each term, given as margins (rows × classes).

        A ridge penalty of these `strengths` draws the weights towards their `centres`.
        """


class LeaveOneOut(ABC):
    """One column's or pair's terms for the `held` rows, under the options in `kind`."""

    def __init__(self, kind: Any, held: HeldOut) -> None:
        self.kind = kind
        self.held = held

    @abstractmethod
    def margins(self, scoring: Scoring) -> Margins:
        """The term at weight 1, under the m, p and missing of `scoring`."""

    def choose_options(self, fit_terms: FitTerms) -> None:  # noqa: B027
        """Set `kind` to the options with which this column alone predicts best."""

    @property
    def affordable_rows(self) -> int:
        """How many of the held rows it can score in reasonable time."""
        return len(self.held)

    def own_counts(self) -> Counts | None:
        """Counts that it made of the sample, if they are what its `kind` counts.

        The model goes on from them, so they must take a negative weight as less of a known row.
        """
        return None

    def candidate_views(self) -> list[View]:
        """The views of this column that are worth trying."""
        return []


class ByFolds(LeaveOneOut):
    """Really subtracts a fold of the rows at a time, which any kind's counts can do."""

    def __init__(self, counts: Counts, terms: type[Terms], kind: Any, held: HeldOut) -> None:
        super().__init__(kind, held)
        self._counts = counts
        self._terms = terms

    def margins(self, scoring: Scoring) -> Margins:
        held = self.held
        folds = deal(held.classes, _FOLDS) if held.folds is None else held.folds
        logs = np.zeros((len(held), held.n_classes))
        for fold in np.unique(folds):
            rows = np.flatnonzero(folds == fold)
            logs[rows] = self._logs_without(rows, scoring)
        logs[np.isneginf(logs)] = np.log(LEAST_PROBABILITY)
        return Margins.of(logs, held.classes)

    def _logs_without(self, rows: Array, scoring: Scoring) -> Floats:
        held = self.held
        classes, amounts = held.classes[rows], held.amounts[rows]
        batch = dataclasses.replace(held.batch.take(rows), weights=amounts)
        taken = type(self._counts)(self._counts.name, self.kind, held.n_classes)
        taken.count(batch, classes)
        taken_rows = np.bincount(classes, amounts, held.n_classes).astype(np.float64)
        rest = dataclasses.replace(
            scoring, weight=1.0, class_counts=remainder(scoring.class_counts, taken_rows)
        )
        logs = np.zeros((len(rows), held.n_classes))
        self._terms(self._counts.minus(taken), rest).add_to(logs, batch)
        return logs
