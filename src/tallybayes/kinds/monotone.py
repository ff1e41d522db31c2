"""Terms that only rise, or only fall, as a number grows. They are for two classes.

Isotonic regression pools neighbouring bins wherever they are out of order.
"""

from typing import Any

import numpy as np

from tallybayes.data.columns import Floats

_LEAST_WEIGHT = 1e-12  # Of the whole. An empty bin simply follows its neighbours.


def monotone_probabilities(probabilities: Floats, rows: Floats, direction: int) -> Floats:
    """Put P(bin | class), shaped (bins, 2), in order. `rows` are the two classes' totals."""
    rows = np.where(rows > 0, rows, 1)
    joint = probabilities * rows
    mass = joint.sum(axis=1)
    second = np.divide(joint[:, 1], mass, out=np.full(len(mass), 0.5), where=mass > 0)
    fit = _isotonic(second, mass, direction)
    # A pooled run of bins shares its rows evenly, so that all of them get the very same term.
    sizes = np.diff(fit.blocks)
    even = np.repeat(fit.weights / sizes, sizes)
    second = fit.x.clip(0, 1)
    return np.asarray(even[:, None] * np.column_stack([1 - second, second]) / rows)


def monotone_table(logs: Floats, counts: Floats, directions: tuple[int, ...]) -> Floats:
    """Put a pair's term in order along each side that has a direction.

    Both are shaped as a pair's counts, with missing values first. Every line of a side is given
    the same weights, since then ordering one side does not disorder the other.
    """
    odds = logs[..., 1] - logs[..., 0]
    for axis, direction in enumerate(directions):
        if direction:
            weights = counts.sum(axis=(1 - axis, 2))[1:]
            for line in odds.T if axis == 0 else odds:
                line[1:] = _isotonic(line[1:], weights, direction).x
    return np.stack([-odds / 2, odds / 2], axis=-1)


def rank_trend(counts: Floats) -> float:
    """How far the second class lies above the first, in standard errors of the rank-sum test.

    `counts` are shaped (rising values, 2).

    >>> rank_trend(np.array([[8.0, 0], [0, 8]]))
    4.0
    """
    rows, total = counts.sum(axis=1), counts.sum()
    ranks = np.cumsum(rows) - rows / 2 - total / 2
    variance = counts.sum(axis=0).prod() / total**2 * (rows @ ranks**2)
    return float(counts[:, 1] @ ranks / np.sqrt(variance)) if variance > 0 else 0.0


def _isotonic(values: Floats, weights: Floats, direction: int) -> Any:
    from scipy.optimize import isotonic_regression  # Slow to import, and seldom needed.

    positive = np.maximum(weights, _LEAST_WEIGHT * (weights.sum() or 1))
    return isotonic_regression(values, weights=positive, increasing=direction > 0)
