"""The population stability index (PSI), and tests of whether a change is beyond chance."""

import math
from dataclasses import dataclass

import numpy as np

from tallybayes.data.columns import Floats

_LEAST_SHARE = 1e-4  # Without a floor, one empty group makes the index infinite.


@dataclass(frozen=True)
class Shift:
    """A change in a distribution.

    `chance` is the `psi` to expect between two samples of these sizes from one source, and
    `p_value` is the probability that they would differ so much.
    """

    psi: float = 0.0
    chance: float = 0.0
    p_value: float = 1.0

    @property
    def excess(self) -> float:
        return self.psi - self.chance

    def __add__(self, other: "Shift") -> "Shift":
        """Join two separate aspects of one column."""
        p_value = min(1.0, 2 * self.p_value, 2 * other.p_value)
        return Shift(self.psi + other.psi, self.chance + other.chance, p_value)


def stability_index(before: Floats, after: Floats, n: float) -> float:
    """Σ (after − before) · ln(after / before), over the shares of some groups.

    A share counts as at least half of a case in `n`, the size of the smaller sample.

    >>> round(stability_index(np.array([0.5, 0.5]), np.array([0.25, 0.75]), n=100), 3)
    0.275
    """
    floor = max(_LEAST_SHARE, 0.5 / max(n, 1))
    before, after = np.maximum(before, floor), np.maximum(after, floor)
    return float((after - before) @ np.log(after / before))


def g_statistic(table: Floats) -> Floats:
    """The likelihood-ratio statistic of counts shaped (samples, groups, ...)."""
    expected = table.sum(axis=1, keepdims=True) * table.sum(axis=0) / table.sum(axis=(0, 1))
    ratios = np.divide(table, expected, out=np.ones(table.shape), where=table > 0)
    return np.asarray(2 * (table * np.log(ratios)).sum(axis=(0, 1)))


def shift_of_counts(training: Floats, new: Floats) -> Shift:
    """Compare two samples of independent rows, counted in the same groups, by a G test."""
    table = np.array([training, new])[:, training + new > 0]
    sizes, degrees = table.sum(axis=1), table.shape[1] - 1
    if degrees < 1 or not sizes.all():
        return Shift()
    before, after = table / sizes[:, None]
    return Shift(
        psi=stability_index(before, after, sizes.min()),
        chance=float(degrees * (1 / sizes).sum()),
        p_value=chi_square_tail(float(g_statistic(table)), degrees),
    )


def rate_p_values(rates: Floats, sizes: Floats, variances: Floats) -> Floats:
    """Test each class's mean probability in two samples, given as (2 × classes), for a change.

    This is a quasi-binomial G test, since a normal curve raises false alarms for a rare class.
    `variances` are those of one row's probability.
    """
    pooled = sizes @ rates / sizes.sum()
    g = g_statistic(np.stack([rates, 1 - rates], axis=1) * sizes[:, None, None])
    statistics = g * pooled * (1 - pooled) / np.maximum(variances, 1e-12)
    return np.array([math.erfc(math.sqrt(max(each, 0) / 2)) for each in statistics])


def chi_square_tail(statistic: float, degrees: float) -> float:
    """P(χ² ≥ statistic), by Wilson and Hilferty's cube root, since SciPy is slow to import.

    >>> round(chi_square_tail(18.307, 10), 3)
    0.05
    """
    variance = 2 / (9 * degrees)
    z = ((max(statistic, 0) / degrees) ** (1 / 3) - (1 - variance)) / math.sqrt(variance)
    return math.erfc(z / math.sqrt(2)) / 2
