"""From moments to a term: linear discriminant analysis, with both of its estimates shrunk.

    μ_c    = (Σx + centre) / (n_c + 1)
    C      = (scatter + m·s²·I) / (n + m)          s² is the mean variance
    term_c = −½ (x − μ_c)ᵀ C⁻¹ (x − μ_c)

The part that is quadratic in x is the same in every class, so scores leave it out.
"""

from collections.abc import Callable

import numpy as np

from tallybayes.data.columns import Array, Floats, Ids
from tallybayes.data.frames import Name
from tallybayes.kinds.leave_one_out import TermWeights
from tallybayes.kinds.vector.moments import Moments
from tallybayes.terms import Linear

_TRIED_M = (1000, 100, 10_000, 10, 1)  # In observations, with the usual best first.
_LEAST_GAIN = 1.0  # In summed log-loss, for which an m replaces one that was tried before it.


class Discriminant:
    """`m` is None for the vectors' width, and `unit` is the weight of one row."""

    def __init__(self, moments: Moments, m: float | None, unit: float) -> None:
        self._moments, self._unit = moments, unit
        m = moments.width * unit if m is None else m
        self._total = moments.counts.sum() + m
        values, axes = moments.axes
        # Vectors times this have the identity for C. Constant ones all become zero.
        self._whitening = np.zeros_like(axes)
        if moments.variance:
            self._whitening = axes * np.sqrt(self._total / (values + m * moments.variance))
        self._means = self._whitened(moments.means)
        # The mean of a few rows is far from everything. Drawing it to the centre took banking77,
        # with 1 to 40 rows a class, from 68% right to 74%.
        self._shrunk = self._means * (moments.counts / (moments.counts + unit))[:, None]

    def _whitened(self, vectors: Floats) -> Floats:
        return (vectors - self._moments.centre) @ self._whitening

    def shape(self, column: Name, weight: float) -> Linear:
        moments = self._moments
        return Linear(
            column,
            moments.centre,
            slopes=weight * self._whitening @ self._shrunk.T,
            intercepts=-weight / 2 * np.square(self._shrunk).sum(axis=1),
            counts=moments.counts,
            means=moments.means,
            scatter=moments.scatter,
        )

    def distances(self, vectors: Floats) -> Floats:
        """Squared Mahalanobis distances to each class's mean, shaped (rows, classes)."""
        return self._squared_distances(self._whitened(vectors))

    def _squared_distances(self, z: Floats) -> Floats:
        lengths = np.square(z).sum(axis=1, keepdims=True) + np.square(self._shrunk).sum(axis=1)
        return np.asarray(lengths - 2 * z @ self._shrunk.T)

    def left_out_distances(self, vectors: Floats, classes: Ids, amounts: Floats) -> Floats:
        """The same for learnt rows, with an amount of each taken out of its mean and the scatter.

        The centre, s² and n stay. The scatter loses one outer product, so C⁻¹ follows by the
        formula of Sherman and Morrison.
        """
        z, rows = self._whitened(vectors), np.arange(len(vectors))
        counts, means = self._moments.counts[classes], self._means[classes]
        left = np.maximum(counts - amounts, 0)
        own = z - (counts[:, None] * means - amounts[:, None] * z) / (left + self._unit)[:, None]
        distances = self._squared_distances(z)
        distances[rows, classes] = np.square(own).sum(axis=1)

        lost = z - means
        along = (lost * z).sum(axis=1, keepdims=True) - lost @ self._shrunk.T
        along[rows, classes] = (lost * own).sum(axis=1)
        shares = amounts * counts / np.where(left > 0, left, np.inf) / self._total
        gains = shares / np.maximum(1 - shares * np.square(lost).sum(axis=1), np.finfo(float).eps)
        return np.asarray(distances + gains[:, None] * np.square(along))


def best_m(
    fit_at: Callable[[float], TermWeights], unit: float, weights: Array
) -> tuple[float, TermWeights]:
    """Choose m by the loss of held-out rows of these `weights`, and give its fit too."""
    tried = [(m * unit, fit_at(m * unit)) for m in _TRIED_M]
    best, fit = tried[0]
    for m, other in tried[1:]:
        if (fit.loss - other.loss) * weights.sum() > _LEAST_GAIN:
            best, fit = m, other
    return float(f"{best:.3g}"), fit
