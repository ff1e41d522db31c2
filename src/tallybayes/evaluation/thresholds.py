"""The tables from which to choose a threshold for one class, or a least probability for all."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from tallybayes.evaluation.ranking import Curve, first_reaching
from tallybayes.evaluation.records import Records, Row
from tallybayes.inspection.blocks import Cells

_FLAGGED = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1)
_ANSWERED = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1)
_EVERY_PERCENT = np.arange(1, 101) / 100


@dataclass(frozen=True)
class Threshold:
    """The result of flagging the rows that give the positive class at least `threshold`.

    Attributes
    ----------
    threshold : float
    flagged : float
        The share of all rows that are flagged.
    precision : float
        The share of flagged rows that are positive.
    recall : float
        The share of positive rows that are flagged.
    lift : float
        Precision over the positive class's share of all rows.
    """

    threshold: float
    flagged: float
    precision: float
    recall: float
    lift: float


@dataclass(frozen=True)
class Coverage:
    """The share of rows `answered` at a `min_probability`, and the `accuracy` of those answers."""

    min_probability: float
    answered: float
    accuracy: float


class _CutTable(Records[Row]):
    """A cut is written in full, to be typed back."""

    formats: ClassVar[tuple[str, ...]]

    def cells(self) -> Cells:
        headings = [name.replace("_", " ") for name in self.names]
        rows = ([getattr(row, name) for name in self.names] for row in self)
        return [headings, *(list(map(format, row, self.formats)) for row in rows)]


class Thresholds(_CutTable[Threshold]):
    """A list of `Threshold`, from the fewest rows flagged to all."""

    row_type = Threshold
    formats = ("", ".1%", ".1%", ".1%", ".2f")


class Coverages(_CutTable[Coverage]):
    """A list of `Coverage`, from all rows answered to the fewest."""

    row_type = Coverage
    formats = ("", ".1%", ".2%")


def threshold_table(curve: Curve) -> Thresholds:
    """Cuts at round shares of the rows. Rows of equal probability are flagged together."""
    return _cut_at(curve, first_reaching(curve.flagged, _FLAGGED))


def gains_curve(curve: Curve) -> Thresholds:
    """Cuts at each percent of the rows, at each percent of the positive rows, and at one half."""
    levels = {
        *first_reaching(curve.flagged, _EVERY_PERCENT),
        *first_reaching(curve.recall, _EVERY_PERCENT),
    }
    if curve.lows[0] >= 0.5:
        levels.add(int(np.flatnonzero(curve.lows >= 0.5)[-1]))
    return _cut_at(curve, sorted(levels))


def _cut_at(curve: Curve, levels: list[int]) -> Thresholds:
    prevalence = curve.precision[-1]
    return Thresholds(
        Threshold(
            threshold=curve.threshold(level),
            flagged=float(curve.flagged[level]),
            precision=float(curve.precision[level]),
            recall=float(curve.recall[level]),
            lift=float(curve.precision[level] / prevalence),
        )
        for level in levels
    )


def coverage_table(curve: Curve) -> Coverages:
    """Cuts of a ranking by each row's top probability, in which a right answer is positive."""
    return Coverages(
        Coverage(curve.threshold(level), float(curve.flagged[level]), float(curve.precision[level]))
        for level in reversed(first_reaching(curve.flagged, _ANSWERED))
    )
