"""What is counted of vectors: each class's count and mean, and the scatter about those means."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tallybayes.data.columns import Floats, Ids
from tallybayes.errors import InputError
from tallybayes.kinds.base import Overdrawn, State
from tallybayes.kinds.count_arrays import checked, first_negative, moved, remainder

_ROUNDING = 1e-13  # What subtraction leaves behind, as a share of what was there.
_LEAST_LEFT = 1e-11  # A smaller share of the squares is too near that rounding to be used.
# An encoder's output differs a little between machines, so its rows never subtract exactly.
_SLACK = 1e-5


@dataclass(frozen=True, eq=False)
class Moments:
    """They add by Chan's update, since plain sums of squares lose vectors that are far from zero.

    Attributes
    ----------
    counts : ndarray of shape (n_classes,)
    means : ndarray of shape (n_classes, width)
    scatter : ndarray of shape (width, width)
        The sum over the rows of (x − mean)(x − mean)ᵀ. The width is 0 until there is a row.
    """

    counts: Floats
    means: Floats
    scatter: Floats

    @classmethod
    def empty(cls, n_classes: int) -> "Moments":
        return cls(np.zeros(n_classes), np.zeros((n_classes, 0)), np.zeros((0, 0)))

    @classmethod
    def of(cls, vectors: Floats, classes: Ids, weights: Floats, n_classes: int) -> "Moments":
        counts = np.bincount(classes, weights, n_classes).astype(np.float64)
        means = np.zeros((n_classes, vectors.shape[1]))
        for c in np.flatnonzero(counts):
            means[c] = np.average(vectors[classes == c], axis=0, weights=weights[classes == c])
        return cls(counts, means, _outer_sum(vectors - means[classes], weights))

    @property
    def width(self) -> int:
        return len(self.scatter)

    @cached_property
    def centre(self) -> Floats:
        """The mean over all classes."""
        return self.counts @ self.means / (self.counts.sum() or 1)

    @cached_property
    def variance(self) -> float:
        """The mean variance of the vectors' numbers, over all classes; 0 if they are constant."""
        between = self.counts @ np.square(self.means - self.centre).sum(axis=1)
        squares = self.scatter.trace() + between
        if squares <= _ROUNDING**2 * self._squares:
            return 0.0
        return float(squares / self.counts.sum() / self.width)

    @cached_property
    def axes(self) -> tuple[Floats, Floats]:
        """The scatter's eigenvalues, and its eigenvectors as columns."""
        values, vectors = np.linalg.eigh(self.scatter)
        return values.clip(0), vectors

    @property
    def _squares(self) -> float:
        """The sum of the vectors' squared lengths."""
        return float(self.scatter.trace() + self.counts @ np.square(self.means).sum(axis=1))

    def plus(self, other: "Moments") -> "Moments":
        if not (self.width and other.width):
            return self if self.width else other
        counts, steps = self.counts + other.counts, other.means - self.means
        shares = other.counts / np.where(counts > 0, counts, 1)
        scatter = self.scatter + other.scatter + _outer_sum(steps, self.counts * shares)
        return Moments(counts, self.means + steps * shares[:, None], scatter)

    def minus(self, other: "Moments") -> "Moments":
        """Undo `plus`, or raise Overdrawn if no rows could have the moments that are left."""
        if not other.width:
            return self
        counts = remainder(self.counts, other.counts)
        if overdrawn := first_negative(counts):
            raise Overdrawn("such vectors", overdrawn[0])
        steps, slack = self.means - other.means, _SLACK * self._squares
        ratios = other.counts / np.where(counts > 0, counts, np.inf)
        means = (self.means + steps * ratios[:, None]) * (counts > 0)[:, None]
        scatter = self.scatter - other.scatter - _outer_sum(steps, self.counts * ratios)
        distances = other.counts * np.square(steps).sum(axis=1)
        if distances[counts == 0].sum() > slack or np.linalg.eigvalsh(scatter)[0] < -slack:
            raise Overdrawn("such vectors", int(distances.argmax()))
        if not counts.any():
            return Moments.empty(len(counts))
        means[np.abs(means) <= _ROUNDING * np.abs(self.means).max()] = 0
        is_real = scatter.trace() > _ROUNDING * self.scatter.trace()
        left = Moments(counts, means, scatter * is_real)
        if 0 < left._squares / counts.sum() < _LEAST_LEFT * self._squares / self.counts.sum():
            raise InputError(
                "These vectors are so much larger than the rest that unlearning them would lose "
                "all precision.",
                "Train again without them.",
            )
        return left

    def decayed(self, factor: float) -> "Moments":
        return Moments(self.counts * factor, self.means, self.scatter * factor)

    def moved(self, indices: Ids, n_classes: int) -> "Moments":
        """As for `Counts.move_classes`."""
        means = np.ascontiguousarray(moved(self.means.T, indices, n_classes).T)
        return Moments(moved(self.counts, indices, n_classes), means, self.scatter)

    def content(self) -> tuple[bytes, ...]:
        return self.counts.tobytes(), self.means.tobytes(), self.scatter.tobytes()

    def state(self) -> State:
        upper = self.scatter[np.triu_indices(self.width)]
        return {"counts": self.counts, "means": self.means, "scatter": upper}

    @classmethod
    def restored(cls, state: State, n_classes: int) -> "Moments":
        means = checked(state["means"], n_classes, None, signed=True)
        width = means.shape[1]
        upper = checked(state["scatter"], width * (width + 1) // 2, signed=True)
        scatter, (rows, columns) = np.empty((width, width)), np.triu_indices(width)
        scatter[rows, columns] = scatter[columns, rows] = upper
        return cls(checked(state["counts"], n_classes), means, scatter)


def _outer_sum(vectors: Floats, weights: Floats) -> Floats:
    """Σ weight · x xᵀ. NumPy makes the product of an array with itself exactly symmetric."""
    scaled = vectors * np.sqrt(weights)[:, None]
    return scaled.T @ scaled
