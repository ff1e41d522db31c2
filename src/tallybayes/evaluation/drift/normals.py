"""Comparing new numbers with a term that is a normal curve for each class."""

import math

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.columns import Floats
from tallybayes.evaluation.drift.changes import MOST_MOVES, Change, Rates, Repeats, largest_moves
from tallybayes.evaluation.drift.results import MISSING_VALUES, Move
from tallybayes.evaluation.drift.stability import Shift, chi_square_tail, shift_of_counts
from tallybayes.kinds.quantities import numbers_in
from tallybayes.terms import Normal

_DEVIATIONS = 3
_SINGLE_PRECISION = 1e-6  # Relative. Storing a number in 32 bits moves it by less.
_LARGEST_NUMBER = 1e100  # Squares of anything less can be summed.
_LARGEST_PSI = 18.4  # That of two samples with no group in common.


class NormalComparison:
    """A normal curve keeps only moments, and the values behind them may be far from normal.

    So only what holds for any distribution is tested: the mean, and Chebyshev's bound of 1/k²
    on the share that lies k deviations from it.
    """

    def __init__(self, shape: Normal) -> None:
        self._shape = shape
        self._n_training = float(shape.counts.sum())
        self._shares = shape.counts / (self._n_training or 1)
        self._mean = float(self._shares @ shape.means)
        variance = float(self._shares @ (shape.deviations**2 + (shape.means - self._mean) ** 2))
        self._variance = max(variance, (_SINGLE_PRECISION * self._mean) ** 2, 1 / _LARGEST_NUMBER)
        self._rows = self._present = self._far = 0
        self._sum = self._squares = 0.0

    def add(self, batch: Batch) -> None:
        values, _ = numbers_in(batch, self._shape.column, self._shape.unit)
        offsets = (values[~np.isnan(values)] - self._mean).clip(-_LARGEST_NUMBER, _LARGEST_NUMBER)
        distances = -offsets if self._shape.unit == "date" else np.abs(offsets)
        self._rows += len(values)
        self._present += len(offsets)
        self._far += int((distances > _DEVIATIONS * math.sqrt(self._variance)).sum())
        self._sum += float(offsets.sum())
        self._squares += float(offsets @ offsets)

    def change(self, repeats: Repeats) -> Change:
        far_share = min(self._far / max(self._present, 1), 1 / _DEVIATIONS**2)
        training = np.array([1 - far_share, far_share]) * self._n_training
        training = np.append(training, self._shape.missing_counts.sum())
        new = np.array([self._present - self._far, self._far, self._rows - self._present], float)
        shift, rates = shift_of_counts(training / repeats.training, new / repeats.new), None
        names = [f"{side} {_DEVIATIONS} deviations of the mean" for side in ("within", "beyond")]
        moves = largest_moves([*names, MISSING_VALUES], training, new)
        if self._present and self._n_training and self._shape.unit != "date":
            difference = self._sum / self._present
            variance = max(self._variance, self._squares / self._present - difference**2)
            # Between normal curves of one variance, the index is d² / variance.
            psi = min(difference**2 / variance, _LARGEST_PSI)
            chance = repeats.training / self._n_training + repeats.new / self._present
            of_means = Shift(psi, chance, chi_square_tail(psi / chance, 1))
            mean = Move("(mean)", self._mean, self._mean + difference, is_share=False)
            moves.insert(0 if psi > shift.psi else len(moves), mean)
            p_values = np.full(len(self._shares), of_means.p_value)
            rates = Rates(self._shares, self._shares_after(difference), p_values)
            shift += of_means
        missing, training_missing = (float(each[-1] / each.sum()) for each in (new, training))
        return Change(shift, moves[:MOST_MOVES], rates, missing, training_missing)

    def _shares_after(self, difference: float) -> Floats:
        """The class shares if the mean moves so far, as a logistic regression would have them."""
        logs = (self._shape.means - self._mean) * difference / self._variance
        odds = self._shares * np.exp(np.maximum(logs - logs.max(), -700))
        return np.asarray(odds / odds.sum())
