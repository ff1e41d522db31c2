"""A numeric column's term by its bins, with every row counted or with one left out."""

import dataclasses
import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.bins import bin_names, bins_of
from tallybayes.data.cells import format_number
from tallybayes.data.columns import Array, Floats, Ids
from tallybayes.data.cycles import CYCLES
from tallybayes.kernel import MISSING, loops
from tallybayes.kinds.base import Factor, Scoring, Skip, Summary, Terms, View
from tallybayes.kinds.count_arrays import missing_rows
from tallybayes.kinds.estimates import USUAL_M, LeaveOneOutFrequencies, MEstimate, counted_missing
from tallybayes.kinds.leave_one_out import FitTerms, HeldOut, LeaveOneOut, Margins
from tallybayes.kinds.monotone import monotone_probabilities
from tallybayes.kinds.numeric.bin_sharing import bin_positions, normal_logs, normal_scores, sharing
from tallybayes.kinds.numeric.grid_counts import NumericCounts, bounds
from tallybayes.kinds.numeric.options import FEW_ROWS, Numeric
from tallybayes.kinds.quantities import numbers_in
from tallybayes.terms import Intervals, Lookup

_LEAST_LOG = -600  # Its exponential is still above zero.

_LEAST_CYCLES = 1.1
_WIDTHS = (0.0, 0.005, 0.015, 0.03, 0.06, 0.1, 0.15)
_AMPLE_ROWS_A_COLUMN = 30
_TIMES_A_CODE, _TIMES_A_DECIMAL = 2, 8


class NumericTerms(Terms):
    """log P(bin | class), from `table`: a row for each bin between `edges`, then MISSING."""

    def __init__(self, counts: NumericCounts, scoring: Scoring) -> None:
        self.name, self.unit = counts.name, counts.unit
        self._grid = counts
        kind: Numeric = scoring.kind
        self.edges, self._counts = counts.binned(kind)
        self._shared = self._counts
        n = self._counts.sum()
        if kind.is_soft and n:
            self._shared = kind.kernel(self._counts.sum(axis=1)) @ self._counts
        missing = counted_missing(scoring, counts.observed) if n else None
        self._counts_missing = missing is not None
        if missing is not None:
            self._counts = np.vstack([self._counts, missing])
            self._shared = np.vstack([self._shared, missing])
        self._estimate = MEstimate(
            scoring, self._shared.sum(axis=0), len(self._shared), self._counts.sum(axis=0)
        )
        self.table = np.zeros((len(self.edges) + 2, len(scoring.class_counts)))
        self._normal = self._normal_curves() if n and kind.gaussian else None
        if n and scoring.weight:
            # An empty bin of equal width is impossible in every class if m or its p is zero.
            # That is no evidence, so it is skipped like an unseen value.
            with np.errstate(divide="ignore"):
                logs = scoring.weight * np.log(self._probabilities())
            empty = np.isneginf(logs).all(axis=1, keepdims=True)
            self.table[: len(logs)] = np.where(empty, 0, logs)

    def _normal_curves(self) -> Floats:
        """P(bin | class) when each bin's rows are shared among the classes by their curves."""
        counts = self._counts[: len(self.edges) + 1]
        weights, sizes = counts.sum(axis=1), counts.sum(axis=0)
        x = normal_scores(weights)
        logs = normal_logs(x[:, None], sizes, x @ counts, weights @ x**2)
        odds = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), _LEAST_LOG))
        ratios = np.ones_like(self._counts)
        ratios[: len(counts)] = odds / (odds @ (sizes + 1) / (sizes + 1).sum())[:, None]
        ratios *= self._counts.sum(axis=1, keepdims=True) / self._counts.sum()
        return ratios

    def _probabilities(self) -> Floats:
        missing = np.arange(len(self._shared)) > len(self.edges)
        probabilities = self._estimate.probabilities(self._shared, missing=missing)
        kind: Numeric = self._estimate.scoring.kind
        if self._normal is not None:
            probabilities = probabilities ** (1 - kind.gaussian) * self._normal**kind.gaussian
        rows = self._counts.sum(axis=0)
        if kind.direction and len(rows) == 2:
            bins = probabilities[~missing]
            probabilities[~missing] = monotone_probabilities(bins, rows, kind.direction)
        return probabilities

    def _bins(self, batch: Batch) -> tuple[Floats, Ids]:
        values, _ = numbers_in(batch, self.name, self.unit)
        return values, bins_of(values, self.edges)

    def add_to(self, scores: Floats, batch: Batch) -> list[str]:
        loops.add_rows(scores, self._bins(batch)[1], self.table)
        return []

    def explain(self, row: Batch) -> Iterator[Factor | Skip]:
        (x,), (index,) = self._bins(row)
        value = None if index == MISSING else format_number(float(x), self.unit, 12)
        if value is None and not self._counts_missing:
            yield Skip(None, "missing")
        elif not self._counts.any():
            yield Skip(value, "the column had no values in training")
        elif not self.table[index].any() and not self._shared[index].any():
            yield Skip(value, "its bin was empty in training")
        else:
            if value is not None and not self._estimate.scoring.kind.is_soft:
                value += f" ({bin_names(self.edges, self.unit)[index]})"
            fractions = None
            if self._normal is None and not self._estimate.scoring.kind.direction:
                fractions = self._estimate.fractions(self._shared[index])
            yield Factor(value, self.table[index], fractions)

    def summary(self, limit: int | None) -> Summary:
        if not self._counts.any():
            return Summary([], self._counts[:0], self._counts[:0], 0)
        notes = []
        if self._estimate.scoring.kind.direction:
            notes.append("bins that were out of order are pooled")
        if not np.array_equal(self._shared, self._counts):
            notes.append("each bin borrows counts from its neighbours")
        # Neighbouring bins are joined to fit, so that the whole range is always shown.
        n_bins = len(self.edges) + 1
        return Summary.of_bins(
            self._counts,
            self._probabilities(),
            n_bins,
            n_bins if limit is None else limit,
            lambda firsts: bin_names(self.edges[firsts[1:] - 1], self.unit),
            notes,
        )

    def describe(self) -> Lookup:
        low, high = bounds(self._grid.cells, self._grid.shift)
        # A round number in a cell is the end of it that is nearer zero.
        points = np.where(low < 0, high, low)
        # Two bins are as good as two categories, however they were drawn.
        soft = self._estimate.scoring.kind.is_soft and len(self.edges) > 1
        return Lookup.of_column(
            Intervals(self.name, self.unit, self.edges, None, points, self._grid.counts, soft),
            logs=self.table[:MISSING],
            counts=self._counts[: len(self.edges) + 1],
            missing_logs=self.table[MISSING],
            missing_counts=missing_rows(self._estimate.scoring.class_counts, self._grid.observed),
        )

    @classmethod
    def join_counts(cls, counts: NumericCounts, scoring: Scoring, plan: loops.RowPlan) -> bool:
        kind: Numeric = scoring.kind
        if counts.unit != "number" or not kind.is_soft or kind.direction:
            return False
        if scoring.missing_is_value or 0 in (scoring.m, scoring.weight):
            return False
        n_rows = float(counts.counts.sum())
        return plan.soft_bins(
            counts.name,
            counts.cells,
            counts.counts,
            counts.shift,
            kind.bin_count(n_rows),
            FEW_ROWS if n_rows <= FEW_ROWS else math.inf,
            (
                -1 if kind.smoothing is None else kind.smoothing,
                kind.strategy == "probit",
                kind.gaussian,
            ),
            -1 if scoring.m is None else scoring.m,
            {"uniform": 1, "pooled": 0, "classes": -1}[str(scoring.p)],
            scoring.weight,
        )

    def join(self, plan: loops.RowPlan) -> bool:
        if self.unit == "number":
            plan.bins(self.name, not self._counts_missing, self.table, self.edges)
        return self.unit == "number"


class NumericLeaveOneOut(LeaveOneOut):
    """The bins, and how they share, stay put when a row is left out."""

    kind: Numeric

    def __init__(self, counts: NumericCounts, scoring: Scoring, held: HeldOut) -> None:
        super().__init__(scoring.kind, held)
        edges, self._counts = counts.binned(self.kind)
        values, _ = numbers_in(held.batch, counts.name, counts.unit)
        self._name, self._unit, self._values = counts.name, counts.unit, values[~np.isnan(values)]
        bins = bins_of(values, edges)
        self._frequencies = LeaveOneOutFrequencies(self._counts, bins, scoring.class_counts, held)
        self._is_smoothed = False

    def choose_options(self, fit_terms: FitTerms) -> None:
        if self.kind.edges is not None:
            return
        width = 0.0
        if len(self._counts) > 2:  # Two values are two categories.
            positions = bin_positions(self._counts.sum(axis=1), probit=True)
            losses = np.array([self._log_loss(sharing(positions, width)) for width in _WIDTHS])
            width = _WIDTHS[np.flatnonzero(losses <= losses.min() + self._least_gain())[-1]]
            self._frequencies.smooth(sharing(positions, width))
            self._is_smoothed = True
        strategy = "probit" if width else "soft"
        self.kind = dataclasses.replace(self.kind, strategy=strategy, smoothing=width, gaussian=0.0)

    def _least_gain(self) -> float:
        """How much a narrower width must lower the summed loss.

        The very best width fits chance a little. Added up over many columns and few rows, that
        would look like a signal.
        """
        rows_a_column = float(self.held.weights.sum()) / len(self.held.batch.columns)
        return math.log1p(_AMPLE_ROWS_A_COLUMN / rows_a_column)

    def _log_loss(self, kernel: Floats) -> float:
        """The log-loss of this column alone."""
        self._frequencies.smooth(kernel)
        groups = self._frequencies.groups
        logs = self._frequencies.logs(USUAL_M * self.held.unit, "classes", missing_is_value=False)
        logs += self.held.log_priors
        own = logs[np.arange(len(logs)), groups.classes]
        # NumPy is slow to sum short rows, and quick to multiply them.
        return float(self._group_weights @ (np.log(np.exp(logs) @ np.ones(logs.shape[1])) - own))

    @cached_property
    def _group_weights(self) -> Array:
        return np.bincount(self._frequencies.groups.rows, self.held.weights)

    def margins(self, scoring: Scoring) -> Margins:
        if not self._is_smoothed and self.kind.is_soft and self._counts.any():
            self._frequencies.smooth(self.kind.kernel(self._counts.sum(axis=1)))
            self._is_smoothed = True
        binned, share = self._frequencies.margins(scoring), self.kind.gaussian
        if not share:
            return binned
        return Margins((1 - share) * binned.table + share * self._normal().table, binned.rows)

    def candidate_views(self) -> list[View]:
        if self.kind.edges is not None:
            return []
        values = self._values
        options: dict[str, Any] = {}
        if self._unit == "date" and len(values):
            for name, cycle in CYCLES.items():
                # Unless the cycle has come round again, it says nothing that the date does not.
                recurs = np.ptp(values) > _LEAST_CYCLES * cycle.period
                options[name] = bool(recurs and np.ptp(cycle.positions(values)) > 0)
        elif self._unit == "number":
            n_values = len(np.unique(values))
            # A decimal such as the diagnosis 428.1 may be a code, but is more often a measurement.
            times = _TIMES_A_DECIMAL if (values != np.floor(values)).any() else _TIMES_A_CODE
            recur = float(self.held.weights.sum()) >= times * n_values
            already_codes = n_values <= len(self._counts) and not self.kind.smoothing
            options["codes"] = n_values > 2 and recur and not already_codes
        return dataclasses.replace(self.kind, **options).views_of(self._name)

    def _normal(self) -> Margins:
        """The term that `Numeric.gaussian` blends in."""
        groups, counts = self._frequencies.groups, self._counts
        scores = normal_scores(counts.sum(axis=1))
        present = (groups.values < len(counts))[:, None]
        x = np.append(scores, 0)[groups.values, None]
        own = groups.own(self.held.n_classes) * present
        sizes = (counts.sum(axis=0) - own).clip(0)
        sums = scores @ counts - own * x
        squares = counts.sum(axis=1) @ scores**2 - own.sum(axis=1, keepdims=True) * x * x
        logs = normal_logs(x, sizes, sums, squares)
        return Margins.of(logs * present, groups.classes, groups.rows)


def leave_one_out(counts: NumericCounts, scoring: Scoring, held: HeldOut) -> LeaveOneOut | None:
    """The formula, which does not cover the pooling of a monotone column's bins."""
    return None if scoring.kind.direction else NumericLeaveOneOut(counts, scoring, held)
