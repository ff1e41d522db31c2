"""The population stability index (PSI), and tests of whether it is beyond chance."""

import math
from dataclasses import dataclass

import numpy as np

from tallybayes.data.columns import Floats

_LEAST_SHARE = 1e-4  # Without a floor, one empty group makes the index infinite.
_LARGEST = -2 * math.log(_LEAST_SHARE)  # The index of two samples with no group in common.


@dataclass(frozen=True)
class Shift:
    """A change in a distribution.

    `chance` is the `psi` to expect between two samples of these sizes from one source, and
    `p_value` is the probability that they would differ so much.
    """

    psi: float = 0.0
    chance: float = 0.0
    p_value: float = 1.0

    def among(self, n_tests: int) -> "Shift":
        """Allow for this being one of several tests of a column, by Bonferroni's correction."""
        return Shift(self.psi, self.chance, min(1.0, n_tests * self.p_value))

    def __add__(self, other: "Shift") -> "Shift":
        """Join two separate aspects of one column."""
        p_value = min(self.p_value, other.p_value)
        return Shift(self.psi + other.psi, self.chance + other.chance, p_value).among(2)


def psi_terms(before: Floats, after: Floats, n: float) -> Floats:
    """Each group's part of the index, (after − before) · ln(after / before), from its shares.

    A share counts as at least half of a case in `n`, the size of the smaller sample.

    >>> psi_terms(np.array([0.5, 0.5]), np.array([0.25, 0.75]), n=100).round(3)
    array([0.173, 0.101])
    """
    floor = max(_LEAST_SHARE, 0.5 / max(n, 1))
    before, after = np.maximum(before, floor), np.maximum(after, floor)
    terms: Floats = (after - before) * np.log(after / before)
    return terms


def shift_of_counts(training: Floats, new: Floats) -> Shift:
    """Compare two samples of independent rows, counted in the same groups, by a G test."""
    table = np.array([training, new])[:, training + new > 0]
    sizes = table.sum(axis=1)
    degrees = table.shape[1] - 1
    if degrees < 1 or not sizes.all():
        return Shift()
    expected = np.outer(sizes, table.sum(axis=0)) / sizes.sum()
    filled = table > 0
    g = 2 * float(table[filled] @ np.log(table[filled] / expected[filled]))
    before, after = table / sizes[:, None]
    return Shift(
        psi=float(psi_terms(before, after, sizes.min()).sum()),
        chance=float(degrees * (1 / sizes).sum()),
        p_value=chi_square_tail(g, degrees),
    )


def shift_of_tokens(training: Floats, new: Floats, texts: Floats, n_tokens: float) -> Shift:
    """Compare two samples of tokens, counted in the same groups.

    The tokens of one text are not independent, so the chi-square test takes Rao and Scott's
    second-order correction, from `texts`: some of the new ones, as (texts × groups).
    """
    used = training + new > 0
    training, new, texts = training[used], new[used], texts[:, used]
    if len(new) < 2 or not training.any() or not new.any():
        return Shift()
    before, after = training / training.sum(), new / new.sum()
    middle = (before + after) / 2
    distance = float(((after - before) ** 2 / middle).sum())

    residuals = (texts - np.outer(texts.sum(axis=1), before)) / np.sqrt(middle)
    covariance = residuals.T @ residuals / texts.sum()
    variance = float(covariance.trace())
    if not variance:  # Every text has exactly the shares of training.
        return Shift()
    chance = variance * float(1 / new.sum() + 1 / training.sum())
    degrees = variance**2 / float((covariance**2).sum())
    return Shift(
        psi=float(psi_terms(before, after, n_tokens).sum()),
        chance=chance,
        p_value=chi_square_tail(degrees * distance / chance, degrees),
    )


def shift_of_means(difference: float, variance: float, n_training: float, n_new: float) -> Shift:
    """Compare two means. Between normal curves of one variance, the index is d² / variance."""
    psi = min(difference**2 / variance, _LARGEST)
    chance = 1 / n_training + 1 / n_new
    return Shift(psi, chance, chi_square_tail(psi / chance, 1))


def chi_square_tail(statistic: float, degrees: float) -> float:
    """P(χ² ≥ statistic), by Wilson and Hilferty's cube root, since SciPy is slow to import.

    >>> round(chi_square_tail(18.307, 10), 3)
    0.05
    """
    variance = 2 / (9 * degrees)
    z = ((max(statistic, 0) / degrees) ** (1 / 3) - (1 - variance)) / math.sqrt(variance)
    return math.erfc(z / math.sqrt(2)) / 2
