"""The m-estimate over a table of counts by value, with every row in it or with one left out."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from tallybayes.data.columns import Array, Floats
from tallybayes.formulas import m_estimate
from tallybayes.kernel import loops
from tallybayes.kinds.base import Fractions, Scoring
from tallybayes.kinds.count_arrays import missing_rows, remainder
from tallybayes.kinds.leave_one_out import LEAST_PROBABILITY, HeldOut, Margins

USUAL_M = 4.0  # For `lift`. Tuning starts from it.
_MISSING_SHARE, _MOST_MISSING_ROWS = 0.005, 30
_FEW_ROUNDINGS = 1e-13  # How far m · p may stray from the fraction that was meant.


def rounded(setting: float) -> float:
    """Round a fitted setting to figures that a person can read."""
    return float(f"{setting:.4g}")


def counted_missing(scoring: Scoring, observed: Floats) -> Floats | None:
    """Each class's rows with no value, if there are any and missing counts as a value."""
    if not scoring.missing_is_value:
        return None
    missing = missing_rows(scoring.class_counts, observed)
    return missing if missing.any() else None


def lift(counts: Floats, shares: Floats, m: Any) -> Floats:
    """P(class | value) / P(class), from each value's counts by class and the classes' `shares`.

    This m-estimate imagines m more rows for each value, not for each class, so a value says only
    as much as its own count supports. Below, one seen once and one seen 100 times:

    >>> lift(np.array([[1.0, 0.0], [100.0, 0.0]]), np.array([0.5, 0.5]), m=4).round(2).tolist()
    [[1.2, 0.8], [1.96, 0.04]]
    """
    n = counts.sum(axis=-1, keepdims=True)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = m_estimate(counts, n, m, shares) / shares
    return np.where((n > 0) & (shares > 0), ratios, 1)


def extra_rows_for_missing(n_rows: Any) -> Any:
    """How many more rows `lift` imagines for a missing value than for any other.

    Cells go blank for new reasons once a model is in use, so a handful of blanks in a large table
    should say little, however well they agree.
    """
    return np.minimum(_MISSING_SHARE * n_rows, _MOST_MISSING_ROWS)


@dataclass(frozen=True)
class MEstimate:
    """The m-estimate for a column of `k` values, whose classes have counted `totals`.

    Where bins share their counts, `rows` gives the totals as they were before sharing.
    """

    scoring: Scoring
    totals: Floats
    k: int
    rows: Floats | None = None

    @property
    def m(self) -> float:
        return self.k if self.scoring.m is None else self.scoring.m

    def prior(self, counts: Floats) -> Floats:
        if self.scoring.p in ("pooled", "classes"):
            shares: Floats = counts.sum(axis=1) / self.totals.sum()
            return shares
        return np.full(len(counts), 1 / max(self.k, 1))

    def probabilities(
        self, counts: Floats, prior: Floats | None = None, missing: Array | bool = False
    ) -> Floats:
        """P(value | class) for rows of counts. A class that has counted nothing takes p.

        `missing` marks the row, if any, that counts missing values.
        """
        p = (self.prior(counts) if prior is None else prior)[:, None]
        if self.scoring.p == "classes":
            rows = self.totals if self.rows is None else self.rows
            m = np.where(missing, self.m + extra_rows_for_missing(rows.sum()), self.m)
            return p * lift(counts, rows / (rows.sum() or 1), m[..., None])
        seen = self.totals > 0
        estimates = m_estimate(counts, np.where(seen, self.totals, 1), self.m, p)
        return np.where(seen, estimates, p)

    def logs(
        self, counts: Floats, prior: Floats | None = None, missing: Array | bool = False
    ) -> Floats:
        """The weighted logarithms of `probabilities`."""
        with np.errstate(divide="ignore"):
            return self.scoring.weight * np.log(self.probabilities(counts, prior, missing))

    def fractions(self, counts: Floats, prior: float | None = None) -> Fractions | None:
        if self.scoring.weight != 1 or self.scoring.p == "classes":
            return None
        p = float(self.prior(counts[None])[0]) if prior is None else prior
        is_add_one = self.scoring.m is None and self.scoring.p == "uniform"
        return fractions(counts, self.totals, self.m, p, shows_product=not is_add_one)


def fractions(
    counts: Floats, totals: Floats, m: float, p: float, shows_product: bool = False
) -> Fractions | None:
    """Write m-estimates as a textbook would, uncancelled; None unless the counts are whole.

    >>> fractions(np.array([4.0]), np.array([5.0]), m=3, p=1 / 2, shows_product=True)
    Fractions(estimates=['(4 + 3·½)/(5 + 3)'], ratios=['11/16'])
    """
    if (counts % 1).any() or (totals % 1).any():
        return None
    ratios = _ratios(counts, totals, m, p)
    if not m:
        return Fractions(None, ratios)
    imagined = f"{m:.10g}·{_format_share(p)}" if shows_product else f"{m * p:.10g}"
    pairs = zip(counts, totals, strict=True)
    return Fractions([f"({n_c:.0f} + {imagined})/({n:.0f} + {m:.10g})" for n_c, n in pairs], ratios)


def _format_share(p: float) -> str:
    fraction = _simple_fraction(p)
    if fraction is None:
        return f"{p:.4g}"
    return {"1/2": "½", "1/3": "⅓", "1/4": "¼"}.get(str(fraction), str(fraction))


def _ratios(counts: Floats, totals: Floats, m: float, p: float) -> list[str] | None:
    extra, size = _simple_fraction(m * p), _simple_fraction(m)
    if extra is None or size is None:
        return None
    scale = math.lcm(extra.denominator, size.denominator)
    written = []
    for n_c, n in zip(counts, totals, strict=True):
        if n + m:
            written.append(f"{(int(n_c) + extra) * scale}/{(int(n) + size) * scale}")
        else:
            written.append(str(Fraction(p).limit_denominator(10**9)))
    return written


def _simple_fraction(x: float) -> Fraction | None:
    fraction = Fraction(x).limit_denominator(1000)
    return fraction if math.isclose(fraction, x, rel_tol=_FEW_ROUNDINGS) else None


class LeaveOneOutFrequencies:
    """The m-estimate that each held-out row's value would have had without that row.

    `values` gives each row's index in `counts`, or MISSING. Missing values become a last row.
    """

    def __init__(self, counts: Floats, values: Array, class_counts: Floats, held: HeldOut) -> None:
        missing = missing_rows(class_counts, counts.sum(axis=0))
        self.has_missing = bool(missing.any())
        self.groups = held.groups(np.where(values < 0, len(counts), values), len(counts) + 1)
        self._counts = np.ascontiguousarray(np.vstack([counts, missing]))
        self._smoothed = self._counts
        # How far its class's total falls when a row leaves each value.
        self._masses = np.ones(len(self._counts))

    def smooth(self, kernel: Floats) -> None:
        """Let each value's count go to the others too, in the shares that `kernel` gives."""
        self._smoothed = self._counts.copy()
        np.matmul(kernel, self._counts[:-1], out=self._smoothed[:-1])
        np.matmul(np.ones(len(kernel)), kernel, out=self._masses[:-1])

    def logs(self, m: float | None, p: str, missing_is_value: bool) -> Floats:
        """The term of each of the `groups`, up to a constant; zero where it would be skipped."""
        groups, n_values = self.groups, len(self._counts) - 1
        k = n_values + 1 if missing_is_value and self.has_missing else n_values
        m = k if m is None else m
        estimates = self._lifts(m, k) if p == "classes" else self._m_estimates(m, p, k)
        estimates[groups.values >= k] = 1
        logs: Floats = np.log(np.maximum(estimates, LEAST_PROBABILITY))
        return logs

    def _lifts(self, m: float, k: int) -> Floats:
        """Each group's `lift`, where the first `k` values count."""
        values, classes, amounts, _ = self.groups
        imagined = np.full(len(values), m, np.float64)
        if self.has_missing:
            missing = values == len(self._counts) - 1
            imagined[missing] += extra_rows_for_missing(self._counts.sum() - amounts[missing])
        lifts = np.empty((len(values), self._counts.shape[1]))
        class_rows = self._counts[:k].sum(axis=0)
        loops.left_out_lifts(
            lifts, self._smoothed, class_rows, (values, classes, amounts), imagined
        )
        return lifts

    def _m_estimates(self, m: float, p: str, k: int) -> Floats:
        groups = self.groups
        own = groups.own(self._counts.shape[1])
        counts = remainder(self._smoothed[groups.values], own).clip(0)
        in_all_classes = counts.sum(axis=1, keepdims=True)
        taken = own * self._masses[groups.values, None]
        totals = (self._smoothed[:k].sum(axis=0) - taken).clip(0)
        with np.errstate(divide="ignore", invalid="ignore"):
            shares = in_all_classes / totals.sum(axis=1, keepdims=True)
            prior = shares if p == "pooled" else 1 / max(k, 1)
            estimates = np.where(totals > 0, m_estimate(counts, totals, m, prior), prior)
        # A value that only this row has would be unseen, and so skipped.
        return np.where(in_all_classes > 0, estimates, 1)

    def margins(self, scoring: Scoring) -> Margins:
        logs = self.logs(scoring.m, str(scoring.p), scoring.missing_is_value)
        return Margins.of(logs, self.groups.classes, self.groups.rows)
