"""Gaussian columns: a normal curve for each class, from a count, a mean and squared deviations."""

import copy
import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.cells import format_number
from tallybayes.data.columns import Array, Floats, Ids
from tallybayes.data.frames import Name
from tallybayes.display import quoted
from tallybayes.errors import InputError
from tallybayes.kernel import MISSING, loops
from tallybayes.kinds.base import (
    Counts,
    Factor,
    Kind,
    Overdrawn,
    Scoring,
    Skip,
    State,
    Summary,
    Terms,
)
from tallybayes.kinds.count_arrays import checked, missing_rows, moved, remainder
from tallybayes.kinds.estimates import LeaveOneOutFrequencies, MEstimate, counted_missing
from tallybayes.kinds.leave_one_out import HeldOut, LeaveOneOut, Margins
from tallybayes.kinds.quantities import check_units, numbers_in
from tallybayes.terms import Normal

VARIANCE_FLOOR = 1e-4  # Of the whole column's variance.
_LARGEST = 1e100  # Squares of anything less, summed and weighted, cannot overflow.

# The error that many updates can leave, relative to the largest value held. It is as large as
# _ROUNDINGS single roundings, and TYPICAL_ERROR_RATIO times what is usually met.
_ROUNDING = 1e-13
_ROUNDINGS = 1000
TYPICAL_ERROR_RATIO = 10
_CERTAIN = 1e4  # A difference of this many such errors is real, so unlearning is refused.
_ZERO_MEAN_RATIO = 100  # A mean this many times smaller than its error is taken for zero.

_MOST_DEVIATIONS = 1e6  # Further out, the squares overflow or round until all classes look alike.
_LEAST_DEVIATION = 1e-145  # The square of anything less underflows.
_FLOAT_PRECISION = 1e-15  # A smaller deviation, as a share of the mean, is rounding.
_WORST_MARGIN = 100.0  # One far outlier should not decide its column's weight.


class Gaussian(Kind):
    name = "gaussian"
    reads = "quantity"


class GaussianCounts(Counts):
    """`moments` holds each class's count, mean and sum of squared deviations."""

    def __init__(self, name: Name, kind: Gaussian, n_classes: int) -> None:
        self.name = name
        self.unit: str | None = None
        self.moments = np.zeros((3, n_classes))
        # The largest of each ever held, which bounds the rounding that unlearning uncovers.
        self._peaks = np.zeros((3, n_classes))

    @property
    def observed(self) -> Floats:
        return self.moments[0]  # type: ignore[no-any-return]

    def count(self, batch: Batch, classes: Ids) -> None:
        values, self.unit = numbers_in(batch, self.name, self.unit)
        sums = np.zeros((len(self.observed), 4))
        loops.count_moments(sums, values, classes, batch.weights)
        n, first, second, origin = sums.T
        if not ((np.abs(origin) < _LARGEST) & (second <= n * _LARGEST**2)).all():
            row = int(np.nanargmax(np.abs(values)))
            raise InputError(
                f"Column {quoted(self.name)} is Gaussian, but row {batch.numbers[row]} has "
                f"{values[row]}, which is too large to square.",
                "Make that cell missing, or make the column numeric.",
            )
        step = first / np.where(n > 0, n, 1)
        self._pool(np.array([n, origin + step, np.maximum(second - first * step, 0)]))

    def _pool(self, moments: Floats) -> None:
        """Chan's update, which joins two groups' moments without summing large squares."""
        (n_a, mean_a, squares_a), (n_b, mean_b, squares_b) = self.moments, moments
        n, delta = n_a + n_b, mean_b - mean_a
        divisor = np.where(n > 0, n, 1)
        share_a, share_b = n_a / divisor, n_b / divisor
        # Step from the larger group's mean, which loses least to rounding.
        mean = np.where(share_b > 0.5, mean_b - delta * share_a, mean_a + delta * share_b)
        squares = squares_a + squares_b + delta * delta * share_b * n_a
        self.moments = np.array([n, mean, squares])
        self._peaks = np.maximum(self._peaks, np.abs(self.moments))

    def check(self, other: Self) -> None:
        check_units(self.name, self.unit, other.unit)

    def add(self, other: Self) -> None:
        self._peaks = np.maximum(self._peaks, other._peaks)
        self._pool(other.moments)
        self.unit = self.unit or other.unit

    def mean_error(self, n: Floats) -> Floats:
        """How far rounding alone could have moved each class's mean, with `n` values left."""
        peak_n, peak_mean, peak_squares = self._peaks
        spread = np.sqrt(peak_squares / np.where(peak_n > 0, peak_n, 1))
        error: Floats = _ROUNDING * (peak_mean + spread) * peak_n / n
        return error

    def minus(self, other: Self) -> Self:
        """Undo Chan's update, and tell real differences from those that rounding has left."""
        (n, mean, squares), (n_b, mean_b, squares_b) = self.moments, other.moments
        n_a = remainder(n, n_b)
        left = n_a > 0
        divisor = np.where(left, n_a, 1)
        delta = mean - mean_b
        mean_a = mean + delta * n_b / divisor
        squares_a = squares - squares_b - np.where(left, delta * delta * n * n_b / divisor, 0)

        peak_n, _, peak_squares = self._peaks
        mean_error = self.mean_error(divisor)
        from_mean = mean_error * np.sqrt(peak_squares * divisor) / TYPICAL_ERROR_RATIO
        squares_error = _ROUNDING * peak_squares + from_mean

        slack = _CERTAIN * squares_error + mean_error**2 * peak_n
        emptied_wrongly = ~left & ((np.abs(delta) > _CERTAIN * mean_error) | (squares_a > slack))
        overdrawn = (n_b > 0) & ((n_a < 0) | (squares_a < -slack) | emptied_wrongly)
        if overdrawn.any():
            c = int(overdrawn.argmax())
            what = format_number(float(mean_b[c]), other.unit, 12)
            raise Overdrawn(f"numbers around {what}" if squares_b[c] else what, c)

        changed = (n_b > 0) & left
        constant = changed & (squares_a <= squares_error)
        mean_a[changed & (np.abs(mean_a) <= mean_error / _ZERO_MEAN_RATIO)] = 0
        moments = np.array([n_a, mean_a, np.where(constant, 0, squares_a)]) * left
        # What is taken for rounding may have been real, give or take one rounding.
        dropped = np.abs(squares_a) + squares_error / _ROUNDINGS
        doubt = np.where(constant & (n_a != 1), np.sqrt(dropped / divisor), mean_error)
        self._check_precision(moments, np.where(changed, doubt, 0), np.where(left, mean_error, 0))
        result = copy.copy(self)
        result.moments, result._peaks = moments, self._peaks * left
        result.unit = self.unit if left.any() else None
        return result

    def _check_precision(self, moments: Floats, doubt: Floats, mean_error: Floats) -> None:
        """Refuse if a class's mean or deviation is in more doubt than the variance floor hides."""
        n, mean, squares = moments
        if not n.any():
            return
        variance = squares.sum() / n.sum()
        between_classes = n @ np.square(mean - n @ mean / n.sum()) / n.sum()
        if math.sqrt(between_classes) > mean_error.max():
            variance += between_classes
        # What seems to be a constant must be known roughly, and a zero be told from a one.
        tolerance = math.sqrt(VARIANCE_FLOOR * variance) or np.abs(mean).max() or 1
        if doubt.max() > tolerance:
            raise InputError(
                f"Column {quoted(self.name)} is Gaussian, and these values are so much larger "
                "than the rest that unlearning them would lose all precision.",
                "Train again without them. Numeric columns have no such limit.",
            )

    def decayed(self, factor: float) -> Self:
        scale = np.array([[factor], [1], [factor]])  # The means stay.
        result = copy.copy(self)
        result.moments, result._peaks = self.moments * scale, self._peaks * scale
        return result

    def move_classes(self, indices: Ids, n_classes: int) -> None:
        self.moments = moved(self.moments, indices, n_classes)
        self._peaks = moved(self._peaks, indices, n_classes)

    def content(self) -> Any:
        return self.unit, self.moments.tolist()

    def state(self) -> State:
        return {"unit": self.unit, "moments": self.moments, "peaks": self._peaks}

    def restore(self, state: State) -> None:
        self.unit = state["unit"]
        self.moments = checked(state["moments"], 3, len(self.observed), signed=True)
        self._peaks = checked(state["peaks"], 3, len(self.observed))
        checked(self.moments[::2], 2, None)


def _whole_column(counts: GaussianCounts) -> tuple[float, float]:
    """The mean and variance over all classes."""
    n, means, squares = counts.moments
    if not n.any():
        return 0.0, 0.0
    shares, origin = n / n.sum(), means[n > 0][0]
    mean = origin + shares @ (means - origin)
    return float(mean), float(squares.sum() / n.sum() + shares @ np.square(means - mean))


class GaussianTerms(Terms):
    """The log density. Where missing is a value, the peak includes the chance of being present."""

    def __init__(self, counts: GaussianCounts, scoring: Scoring) -> None:
        self.name, self.unit = counts.name, counts.unit
        n, means, squares = counts.moments
        seen = n > 0
        centre, variance = _whole_column(counts)
        # A class with no values takes the whole column's curve.
        own = np.where(seen, squares / np.where(seen, n, 1), variance)
        variances = np.maximum(own, VARIANCE_FLOOR * variance)
        # Unlearning can leave the means of a constant column a few roundings apart.
        noise = counts.mean_error(np.where(seen, n, np.inf)).max(initial=_LEAST_DEVIATION)
        self._constant = math.sqrt(variance) <= noise / TYPICAL_ERROR_RATIO

        steepness, peaks, missing_logs = np.zeros((3, len(n)))
        if not self._constant:
            steepness = math.sqrt(scoring.weight / 2) / np.sqrt(variances)
            peaks = -scoring.weight / 2 * np.log(2 * np.pi * variances)
        missing = counted_missing(scoring, n)
        self._scores_missing = bool(missing is not None and seen.any() and scoring.weight)
        if self._scores_missing:
            presence = MEstimate(scoring, scoring.class_counts, k=2)
            present_logs, missing_logs = presence.logs(
                np.array([n, missing]), missing=np.array([False, True])
            )
            peaks = peaks + present_logs

        reach = _MOST_DEVIATIONS * math.sqrt(variance)
        self._shape = Normal(
            self.name,
            self.unit,
            curves=np.array([np.where(seen, means, centre), steepness, peaks]),
            low=centre - reach,
            high=centre + reach,
            counts=n,
            deviations=np.sqrt(variances),
            missing_logs=missing_logs,
            missing_counts=missing_rows(scoring.class_counts, n),
        )

    def add_to(self, scores: Floats, batch: Batch) -> list[str]:
        values, _ = numbers_in(batch, self.name, self.unit)
        self._shape.add_to(scores, values)
        return []

    def explain(self, row: Batch) -> Iterator[Factor | Skip]:
        values, _ = numbers_in(row, self.name, self.unit)
        value = None if math.isnan(values[0]) else format_number(float(values[0]), self.unit, 12)
        if not self._scores_missing and value is None:
            yield Skip(None, "missing")
        elif not self._scores_missing and self._constant:
            yield Skip(value, "the column was constant in training")
        else:
            yield Factor(value, self._shape.logs_at(values)[0])

    def summary(self, limit: int | None) -> Summary:
        shape = self._shape
        nothing = np.zeros((0, len(shape.counts)))
        statistics = {"count": shape.counts, "mean": shape.means, "std": shape.deviations}
        return Summary([], nothing, nothing, 0, statistics, ["the variance divides by n"])

    def describe(self) -> Normal:
        return self._shape

    def join(self, plan: loops.RowPlan) -> bool:
        if self.unit != "number":
            return False
        shape = self._shape
        plan.gaussian(self.name, not self._scores_missing, shape.curves, shape.low, shape.high)
        return True


class GaussianLeaveOneOut(LeaveOneOut):
    """Undoes each row's step of Chan's update. The whole column's mean and variance stay put."""

    def __init__(self, counts: GaussianCounts, scoring: Scoring, held: HeldOut) -> None:
        super().__init__(scoring.kind, held)
        values, _ = numbers_in(held.batch, counts.name, counts.unit)
        present = ~np.isnan(values)
        self._presence = LeaveOneOutFrequencies(
            counts.observed[None], np.where(present, 0, MISSING), scoring.class_counts, held
        )
        self._margins = Margins.of(self._left_out_logs(counts, values), held.classes)

    def _left_out_logs(self, counts: GaussianCounts, values: Floats) -> Array:
        held, present = self.held, ~np.isnan(values)
        result = np.zeros((len(held), held.n_classes), np.float32)
        centre, variance = _whole_column(counts)
        if math.sqrt(variance) <= max(_LEAST_DEVIATION, _FLOAT_PRECISION * abs(centre)):
            return result
        n, means, squares = counts.moments
        x = values[present, None]
        own = held.amounts[present, None] * (held.classes[present, None] == np.arange(len(n)))
        left = remainder(np.tile(n, (len(own), 1)), own)
        seen = left > 0
        divisor = np.where(seen, left, 1)
        delta = x - means
        left_means = np.where(seen, means - delta * own / divisor, centre)
        left_squares = squares - delta * delta * own * (n / divisor)
        variances = np.where(seen, left_squares / divisor, variance)
        variances = np.maximum(variances, VARIANCE_FLOOR * variance)
        logs = -0.5 * (np.log(variances) + np.square(x - left_means) / variances)
        result[present] = np.maximum(logs - logs.max(axis=1, keepdims=True), -_WORST_MARGIN)
        return result

    def margins(self, scoring: Scoring) -> Margins:
        table, rows = self._margins  # Shared by every trial of m, which changes nothing here.
        if scoring.missing_is_value and self._presence.has_missing:
            table = table + self._presence.margins(scoring).dense()
        return Margins(table, rows)
