"""Comparing new vectors with the training vectors' mean and covariance."""

import math

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.columns import Floats
from tallybayes.evaluation.drift.changes import MOST_MOVES, Change, Rates, Repeats, largest_moves
from tallybayes.evaluation.drift.results import MISSING_VALUES, Move
from tallybayes.evaluation.drift.stability import Shift, chi_square_tail, shift_of_counts
from tallybayes.kinds.number_lists import ROWS_AT_ONCE, vectors_in
from tallybayes.terms import Linear

_LARGEST_PSI = 18.4  # That of two samples with no group in common.
_TINY = 1e-100  # Stands in for a variance of zero.


class VectorComparison:
    """Tests how many vectors are missing, where their centre is, and how far they are from it.

    Another encoder moves the centre, and another scale changes the distances.
    """

    def __init__(self, shape: Linear, class_counts: Floats) -> None:
        self._shape, self._n_training = shape, float(shape.counts.sum())
        self._training_missing = max(float(class_counts.sum()) - self._n_training, 0)
        self._shares, self._means = (
            shape.counts / (self._n_training or 1),
            shape.means - shape.centre,
        )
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
                distances = np.square(offsets).sum(axis=1).clip(max=1 / _TINY)
                self._sum += offsets.sum(axis=0)
                self._distances += distances.sum(), distances @ distances
                self._squared_scores += np.square(offsets @ shape.slopes).sum(axis=0)

    def change(self, repeats: Repeats) -> Change:
        training = np.array([self._n_training, self._training_missing])
        new = np.array([self._present, self._rows - self._present], float)
        shift, rates = shift_of_counts(training / repeats.training, new / repeats.new), None
        moves = [move for move in largest_moves(["", MISSING_VALUES], training, new) if move.value]
        if self._present and self._n_training > 1:
            chance = repeats.training / self._n_training + repeats.new / self._present
            found = [self._moved_centre(chance), self._changed_spread(chance)]
            found += [(shift, move) for move in moves]
            moves = [move for _, move in sorted(found, key=lambda x: x[0].chance - x[0].psi)]
            shift, rates = shift + found[0][0] + found[1][0], self._rates(chance)
        missing, training_missing = (float(each[-1] / each.sum()) for each in (new, training))
        return Change(shift, moves[:MOST_MOVES], rates, missing, training_missing)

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
