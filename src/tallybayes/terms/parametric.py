"""Terms that are worked out from a few parameters: normal curves, and slopes for a vector."""

from dataclasses import dataclass

import numpy as np

from tallybayes.data.columns import Floats
from tallybayes.data.frames import Name
from tallybayes.kernel import loops


@dataclass(frozen=True, eq=False)
class Normal:
    """A normal curve for each class: peak − ((x − mean) · steepness)², for x held in a range.

    Attributes
    ----------
    curves : ndarray of shape (3, n_classes)
        The means, steepnesses and peaks.
    low, high : float
        The range.
    counts, deviations : ndarray of shape (n_classes,)
        The rows with a value, and their standard deviation.
    missing_logs, missing_counts : ndarray of shape (n_classes,)
        The term for a missing value, which is zero if that is skipped, and the rows with one.
    """

    column: Name
    unit: str | None
    curves: Floats
    low: float
    high: float
    counts: Floats
    deviations: Floats
    missing_logs: Floats
    missing_counts: Floats

    @property
    def columns(self) -> tuple[Name, ...]:
        return (self.column,)

    @property
    def means(self) -> Floats:
        return np.asarray(self.curves[0])

    def add_to(self, scores: Floats, values: Floats) -> None:
        """Add the terms of some numbers, with NaN for a missing one, to their rows of scores."""
        loops.add_gaussian(scores, values, self.curves, self.low, self.high)
        if self.missing_logs.any():
            scores[np.isnan(values)] += self.missing_logs

    def logs_at(self, values: Floats) -> Floats:
        logs = np.zeros((len(values), len(self.counts)))
        self.add_to(logs, values)
        return logs


@dataclass(frozen=True, eq=False)
class Linear:
    """A term for a vector x: (x − centre) @ slopes + intercepts. A missing one adds nothing.

    Attributes
    ----------
    centre : ndarray of shape (width,)
        The mean of the training vectors.
    slopes : ndarray of shape (width, n_classes)
    intercepts, counts : ndarray of shape (n_classes,)
    means : ndarray of shape (n_classes, width)
    scatter : ndarray of shape (width, width)
        The sum over the training rows of (x − mean)(x − mean)ᵀ, each with its own class's mean.
    """

    column: Name
    centre: Floats
    slopes: Floats
    intercepts: Floats
    counts: Floats
    means: Floats
    scatter: Floats

    @property
    def columns(self) -> tuple[Name, ...]:
        return (self.column,)

    def logs_at(self, vectors: Floats) -> Floats:
        return (vectors - self.centre) @ self.slopes + self.intercepts
