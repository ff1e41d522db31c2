"""Comparing new rows with a term that keeps only moments: normal curves, or a vector's."""

import math
from dataclasses import replace

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.columns import Floats
from tallybayes.evaluation.drift.changes import SINGLE_PRECISION, Change, DesignEffects, Rates
from tallybayes.evaluation.drift.results import MISSING_VALUES, Move
from tallybayes.evaluation.drift.stability import Shift, chi_square_tail
from tallybayes.kinds.number_lists import ROWS_AT_ONCE, vectors_in
from tallybayes.kinds.quantities import numbers_in
from tallybayes.terms import Linear, Normal

_DEVIATIONS = 3
_LARGEST_PSI = 18.4  # That of two samples with no group in common.
_HUGE = 1e100  # Squares of anything less can be summed.
_TINY = 1e-100  # Stands in for a variance of zero.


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
        self._variance = max(variance, (SINGLE_PRECISION * self._mean) ** 2, _TINY)
        self._rows = self._present = self._far = 0
        self._sum = self._squares = 0.0

    def add(self, batch: Batch) -> None:
        values, _ = numbers_in(batch, self._shape.column, self._shape.unit)
        offsets = (values[~np.isnan(values)] - self._mean).clip(-_HUGE, _HUGE)
        distances = -offsets if self._shape.unit == "date" else np.abs(offsets)
        self._rows += len(values)
        self._present += len(offsets)
        self._far += int((distances > _DEVIATIONS * math.sqrt(self._variance)).sum())
        self._sum += float(offsets.sum())
        self._squares += float(offsets @ offsets)

    def change(self, design: DesignEffects) -> Change:
        far_share = min(self._far / max(self._present, 1), 1 / _DEVIATIONS**2)
        near_and_far = np.array([1 - far_share, far_share]) * self._n_training
        training = [*near_and_far, self._shape.missing_counts.sum()]
        new = [self._present - self._far, self._far, self._rows - self._present]
        names = [f"{side} {_DEVIATIONS} deviations of the mean" for side in ("within", "beyond")]
        change = Change.of_groups(names, np.array([training, new]), design)
        if not (self._present and self._n_training) or self._shape.unit == "date":
            return change
        difference = self._sum / self._present
        variance = max(self._variance, self._squares / self._present - difference**2)
        # Between normal curves of one variance, the index is d² / variance.
        psi = min(difference**2 / variance, _LARGEST_PSI)
        chance = design.training / self._n_training + design.new / self._present
        of_means = Shift(psi, chance, chi_square_tail(psi / chance, 1))
        mean = Move("(mean)", self._mean, self._mean + difference, is_share=False)
        moves = [mean, *change.moves] if psi > change.shift.psi else [*change.moves, mean]
        p_values = np.full(len(self._shares), of_means.p_value)
        rates = Rates(self._shares, self._shares_after(difference), p_values)
        return replace(change, shift=change.shift + of_means, moves=moves, rates=rates)

    def _shares_after(self, difference: float) -> Floats:
        """The class shares if the mean moves so far, as a logistic regression would have them."""
        logs = (self._shape.means - self._mean) * difference / self._variance
        odds = self._shares * np.exp(np.maximum(logs - logs.max(), -700))
        return np.asarray(odds / odds.sum())


class VectorComparison:
    """Tests how many vectors are missing, where their centre is, and how far they are from it.

    Another encoder moves the centre, and another scale changes the distances.
    """

    def __init__(self, shape: Linear, class_counts: Floats) -> None:
        self._shape, self._n_training = shape, float(shape.counts.sum())
        self._training_missing = max(float(class_counts.sum()) - self._n_training, 0)
        self._shares = shape.counts / (self._n_training or 1)
        self._means = shape.means - shape.centre
        between = self._means.T @ (self._means * self._shares[:, None])
        self._covariance = shape.scatter / (self._n_training or 1) + between
        self._rows = self._present = 0
        self._sum = np.zeros(len(shape.centre))
        self._distances = np.zeros(2)  # The sums of squared distances, and of their squares.
        self._squared_scores = np.zeros(len(class_counts))

    def add(self, batch: Batch) -> None:
        shape = self._shape
        self._rows += len(batch)
        for piece in batch.split(ROWS_AT_ONCE):
            rows, vectors = vectors_in(piece, shape.column, len(shape.centre))
            self._present += len(rows)
            if len(rows) and self._n_training:
                offsets = vectors - shape.centre
                distances = np.square(offsets).sum(axis=1).clip(max=_HUGE)
                self._sum += offsets.sum(axis=0)
                self._distances += distances.sum(), distances @ distances
                self._squared_scores += np.square(offsets @ shape.slopes).sum(axis=0)

    def change(self, design: DesignEffects) -> Change:
        training = [self._n_training, self._training_missing]
        new = [self._present, self._rows - self._present]
        change = Change.of_groups(["(present)"], np.array([training, new]), design)
        moves = [move for move in change.moves if move.value == MISSING_VALUES]
        if not self._present or self._n_training <= 1:
            return replace(change, moves=moves)
        chance = design.training / self._n_training + design.new / self._present
        centre, spread = self._moved_centre(chance), self._changed_spread(chance)
        found = [centre, spread, *((change.shift, move) for move in moves)]
        moves = [move for _, move in sorted(found, key=lambda each: -each[0].excess)]
        shift = change.shift + centre[0] + spread[0]
        return replace(change, shift=shift, moves=moves, rates=self._rates(chance))

    def _moved_centre(self, chance: float) -> tuple[Shift, Move]:
        """Measured in the widest variance, which few rows estimate better than the rest."""
        widest = max(float(np.linalg.eigvalsh(self._covariance)[-1]), _TINY)
        dimensions = max(1, math.ceil(self._covariance.trace() / widest))
        squared = float(np.square(self._sum / self._present).sum())
        p_value = chi_square_tail(squared / widest / chance, dimensions)
        shift = Shift(min(squared / widest, _LARGEST_PSI), dimensions * chance, p_value)
        return shift, Move("(centre, from that of training)", 0, math.sqrt(squared), is_share=False)

    def _changed_spread(self, chance: float) -> tuple[Shift, Move]:
        n = self._n_training
        before = max(float(self._covariance.trace()) * (n + 1) / (n - 1), _TINY)
        after, squares = (self._distances / self._present).tolist()
        # The second is what normal vectors would give, for when the new rows are too few to say.
        variance = max(squares - after**2, 2 * float(np.square(self._covariance).sum()), _TINY)
        ratio = max(after, _TINY) / before
        psi = min((ratio + 1 / ratio) / 2 - 1, _LARGEST_PSI)
        p_value = chi_square_tail((after - before) ** 2 / variance / chance, 1)
        move = Move(
            "(distance from the centre)", math.sqrt(before), math.sqrt(after), is_share=False
        )
        return Shift(psi, 0, p_value), move

    def _rates(self, chance: float) -> Rates:
        """Each class's share, by a linear regression on its own score."""
        slopes = self._shape.slopes
        moved = self._sum / self._present @ slopes
        then = ((self._covariance @ slopes) * slopes).sum(axis=0)
        variances = np.maximum(then, self._squared_scores / self._present - moved**2).clip(_TINY)
        covariances = self._shares * (self._means * slopes.T).sum(axis=1)
        now = (self._shares + covariances / variances * moved).clip(_TINY)
        p_values = [chi_square_tail(x, 1) for x in (moved**2 / variances / chance).tolist()]
        return Rates(self._shares, now / now.sum(), np.array(p_values))
