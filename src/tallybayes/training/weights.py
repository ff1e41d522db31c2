"""Fitting a weight for each term, to the log-loss of the held-out rows.

This is multinomial logistic regression whose features are the terms. A row's loss is
log(1 + Σ exp(margin)) over its competing classes. The margins are linear in the weights, so the
loss is convex, and Newton's method needs only a few steps.

A `design` has a `matrix` for each shard, shaped (weights, competitors), in single precision for
speed.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tallybayes.data.columns import Array, Floats
from tallybayes.kinds.leave_one_out import Margins
from tallybayes.training.competitors import Competitors, Design, Shard

_MOST_STEPS = 30
_MOST_HALVINGS = 30
_SUFFICIENT_DECREASE = 1e-4  # Armijo's rule: the share of its promised fall that a step must give.
# Newton's method squares its error, so the step after one that promised this little is tiny.
_RELATIVE_CONVERGENCE, _ABSOLUTE_CONVERGENCE = 1e-3, 1e-7
_MARGIN_RANGE = -60, 600  # Below it a class is hopeless, and above it the odds overflow.
_STRENGTH_RANGE = 1e-9, 1e9  # Of a penalty for each row, however light or heavy the rows are.
_JITTER = 1e-5  # Single precision must not leave collinear terms with negative curvature.
_MOST_RELEASES = 10
_USUAL_MARGIN, _NO_MARGIN = 3, 1e-6


class Penalty(NamedTuple):
    """A ridge penalty: Σ strength · (weight − centre)² / 2, added to the summed loss."""

    centres: Floats
    strengths: Floats

    def at(self, weights: Floats) -> float:
        return float(self.strengths @ np.square(weights - self.centres) / 2)

    def gradient(self, weights: Floats) -> Floats:
        return self.strengths * (weights - self.centres)

    def per_row(self, competitors: Competitors) -> "Penalty":
        """The same penalty for the mean loss."""
        strengths = np.clip(self.strengths / competitors.total_weight, *_STRENGTH_RANGE)
        return Penalty(self.centres, strengths)


class ShardFit(NamedTuple):
    """Each competitor's margin and probability in one shard, and its part of the mean log-loss."""

    margins: Floats
    probabilities: Floats
    loss: float

    @classmethod
    def at(cls, shard: Shard, margins: Floats) -> "ShardFit":
        odds = np.exp(np.clip(margins, *_MARGIN_RANGE))
        against = shard.sum_by_row(odds)
        loss = float(shard.row_shares @ np.log1p(against))
        return cls(margins, odds / (1 + against)[shard.owners], loss)


class Fit(NamedTuple):
    """Some weights, and what they give in each shard."""

    weights: Floats
    shards: list[ShardFit]

    @classmethod
    def at(cls, competitors: Competitors, design: Design, weights: Floats) -> "Fit":
        def fit(shard: Shard, matrix: Array) -> ShardFit:
            return ShardFit.at(shard, shard.offsets + _single(weights) @ matrix)

        return cls(weights, competitors.map(fit, design))

    def moved(self, competitors: Competitors, design: Design, step: Floats) -> "Fit":
        """The fit after a step. Adding to the margins keeps rounding as small as the step is."""

        def move(shard: Shard, matrix: Array, fit: ShardFit) -> ShardFit:
            return ShardFit.at(shard, fit.margins + _single(step) @ matrix)

        return Fit(self.weights + step, competitors.map(move, design, self.shards))

    @property
    def loss(self) -> float:
        return sum(shard.loss for shard in self.shards)


def fit_weights(
    competitors: Competitors, design: Design, penalty: Penalty, start: Floats, n_signed: int = 0
) -> Fit:
    """Minimise the penalised loss. No weight may be negative, except the last `n_signed`."""
    penalty = penalty.per_row(competitors)
    bounded = np.arange(len(start)) < len(start) - n_signed
    fit = Fit.at(competitors, design, start)
    if not len(start):
        return fit
    hessian = None
    for _ in range(_MOST_STEPS):
        derivatives = competitors.map(_Derivatives, fit.shards)
        gradient = np.sum(competitors.map(_gradient, design, derivatives), axis=0)
        gradient += penalty.gradient(fit.weights)
        objective = fit.loss + penalty.at(fit.weights)
        negligible = _RELATIVE_CONVERGENCE * objective + _ABSOLUTE_CONVERGENCE
        # The Hessian is most of a step's work, and the last one will do for a final, small step.
        if hessian is not None:
            step = _bounded_step(hessian, gradient, fit.weights, bounded)
        if hessian is None or -gradient @ step >= negligible:
            hessian = _hessian(competitors, design, derivatives) + np.diag(penalty.strengths)
            step = _bounded_step(hessian, gradient, fit.weights, bounded)
        promised = -gradient @ step

        # Take the longest of the step, its half, its quarter and so on that lowers the objective.
        for size in 0.5 ** np.arange(_MOST_HALVINGS):
            tried = fit.moved(competitors, design, size * step)
            enough = objective - _SUFFICIENT_DECREASE * size * promised
            if tried.loss + penalty.at(tried.weights) <= enough:
                break
        else:
            return fit
        fit = tried
        if promised < negligible:
            break
    return fit


def z_scores(competitors: Competitors, fit: Fit, terms: Sequence[Margins]) -> Floats:
    """Rao's score test: for each term that is not yet in the fit, the z-score of its helping."""

    def slopes_and_curvatures(shard: Shard, shard_fit: ShardFit) -> Array:
        derivatives, blocks = _Derivatives(shard, shard_fit), [np.empty((2, 0))]
        for matrix in shard.designs(terms):
            a, b = derivatives.factors(matrix)
            curvatures = np.vecdot(a, a) - np.vecdot(b, b)
            blocks.append(np.array([derivatives.gradient(matrix), curvatures]))
        return np.hstack(blocks)

    sums = np.sum(competitors.map(slopes_and_curvatures, fit.shards), axis=0)
    slopes, information = sums * competitors.total_weight
    scores: Floats = -slopes / np.sqrt(np.maximum(information, 0) + 1)
    return scores


def unit_of(margins: Array) -> float:
    """A weight that brings a term's margins to a usual size, whatever its own scale."""
    size = float(np.abs(margins).mean())
    return _USUAL_MARGIN / size if size > _NO_MARGIN else 0.0


def _single(values: Array) -> Array:
    return values.astype(np.float32)


class _Derivatives:
    """The derivatives of one shard's loss at a fit. The second are A·Aᵀ − B·Bᵀ.

    That is the covariance of the margins within each row, E[x²] − E[x]². With one competitor to
    a row it is p(1 − p)·x², and B is empty.
    """

    def __init__(self, shard: Shard, fit: ShardFit) -> None:
        self._shard, p = shard, fit.probabilities
        self._probabilities = _single(p)
        slopes = shard.shares * p
        self._slopes = _single(slopes)
        if len(shard.layers) == 1:
            self._scales = _single(np.sqrt(slopes * (1 - p)))
            self._row_scales = None
        else:
            self._scales = _single(np.sqrt(slopes))
            self._row_scales = _single(np.sqrt(shard.row_shares))

    def gradient(self, matrix: Array) -> Floats:
        return (matrix @ self._slopes).astype(np.float64)

    def factors(self, matrix: Array) -> tuple[Array, Array]:
        """Give A and B."""
        if self._row_scales is None:
            return matrix * self._scales, matrix[:, :0]
        products = matrix * self._probabilities
        b = self._shard.sum_by_row(products)
        b *= self._row_scales
        return np.multiply(matrix, self._scales, out=products), b


def _gradient(_: Shard, matrix: Array, derivatives: _Derivatives) -> Floats:
    return derivatives.gradient(matrix)


def _hessian(competitors: Competitors, design: Design, by_shard: list[_Derivatives]) -> Floats:
    def of_shard(_: Shard, matrix: Array, derivatives: _Derivatives) -> list[Array]:
        return [factor @ factor.T for factor in derivatives.factors(matrix)]

    squares, means = np.array(competitors.map(of_shard, design, by_shard), np.float64).sum(axis=0)
    return np.asarray(squares - means + np.diag(_JITTER * squares.diagonal()))


def _bounded_step(hessian: Floats, gradient: Floats, weights: Floats, bounded: Array) -> Floats:
    """Newton's step, by the active-set method: weights that it would make negative stop at zero."""
    stopped = bounded & (weights <= 0) & (gradient > 0)
    for turn in itertools.count():
        step, free = np.where(stopped, -weights, 0), ~stopped
        pull = gradient + hessian @ step
        step[free] = -np.linalg.solve(hessian[free][:, free], pull[free])
        negative = bounded & (weights + step < 0)
        released = stopped & (gradient + hessian @ step < 0)
        if turn >= _MOST_RELEASES:  # Releasing can cycle, so in the end weights only stop.
            released[:] = False
        if not (negative.any() or released.any()):
            break
        stopped = (stopped | negative) & ~released
    return step
