"""The two ways in which a numeric column's bins borrow from each other."""

from typing import Any

import numpy as np

from tallybayes.data.columns import Floats
from tallybayes.kernel import loops

_NARROWEST = 1e-9  # A smaller width would overflow when squared.
_PROBIT_MARGIN = 0.01  # Keeps the outermost bins within reach of their neighbours.
_PROBIT_SCALE = 3.3  # So that a width shares about as much, overall, on either scale.
_EXTREME_RANK = 1e-12  # Ranks of 0 and 1 would have infinite normal scores.
_LEAST_SPREAD = 1e-9  # Normal scores with less differ only by rounding.
_LEAST_VARIANCE = 0.01  # Of the whole column's, so that no class is infinitely sure.


def bin_positions(weights: Floats, probit: bool = False) -> Floats:
    """Where soft bins with so many rows lie, from about 0 to about 1 in all.

    A bin's position is the mean of its rank and its index, as fractions. By rank alone, the
    rare values beside a very common one would all run together. The `probit` of that stretches
    both ends, where a few extreme values often behave unlike the rest.
    """
    n = len(weights)
    ranks = (np.cumsum(weights) - weights / 2) / weights.sum()
    positions: Floats = (ranks + (np.arange(n) + 0.5) / n) / 2
    if probit:
        return _probit(_PROBIT_MARGIN + (1 - 2 * _PROBIT_MARGIN) * positions) / _PROBIT_SCALE
    return positions


def default_smoothing(weights: Floats) -> float:
    # Two values, such as 0 and 1, are two categories, and no scale.
    return float(weights.sum() ** -0.5) if len(weights) > 2 else 0.0


def sharing(positions: Floats, smoothing: float) -> Floats:
    """How much of each soft bin's count goes to every other: a Gaussian kernel with peak 1."""
    n = len(positions)
    if not smoothing:
        return np.eye(n)
    kernel = np.empty((n, n))
    loops.fill_sharing(kernel, positions / max(smoothing, _NARROWEST))
    return kernel


def _probit(ranks: Floats) -> Floats:
    from statistics import NormalDist

    return np.array([*map(NormalDist().inv_cdf, ranks.tolist())])


def normal_scores(weights: Floats) -> Floats:
    """Put bins where their ranks would fall on a standard normal curve, so skew does no harm."""
    ranks = (np.cumsum(weights) - weights / 2) / weights.sum()
    ranks = ranks.clip(_EXTREME_RANK, 1 - _EXTREME_RANK)
    scores = _probit(ranks)
    scores -= weights @ scores / weights.sum()
    spread = float(np.sqrt(weights @ scores**2 / weights.sum()))
    return scores / spread if spread > _LEAST_SPREAD else np.zeros(len(scores))


def normal_logs(x: Floats, sizes: Floats, sums: Floats, squares: Any) -> Floats:
    """Score x under each class's normal curve, up to a constant. Classes are on the last axis.

    `sums` is each class's Σx, and `squares` is Σx² over them all. One imagined row in each class
    keeps its mean near zero until it has rows of its own, and the shared variance positive.
    """
    means = sums / (sizes + 1)
    within = squares - (sums * means).sum(axis=-1, keepdims=True)
    variance = np.maximum((within + 1) / (sizes.sum(axis=-1, keepdims=True) + 1), _LEAST_VARIANCE)
    logs: Floats = means * (x - means / 2) / variance
    return logs
