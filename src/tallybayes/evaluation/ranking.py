"""Rows ranked by a probability, and what follows from cutting that ranking at a threshold."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Decimal
from functools import cached_property

import numpy as np

from tallybayes.data.columns import Array, Floats

_STEPS = 256  # A coarse ranking ties log odds that agree to one part in this many.
_TAIL = 16  # Beyond these log odds, whole units are fine enough.
_ROUNDING = 1e-9  # A sum of weights may fall this far short of a share that it equals.


@dataclass(frozen=True)
class Curve:
    """Levels of probability, highest first, each with the weight of its rows.

    A level holds the rows from `lows` to `highs`, which are equal unless the ranking is coarse.
    To cut at a level is to flag its rows and all those above.
    """

    lows: Floats
    highs: Floats
    negatives: Floats
    positives: Floats

    @cached_property
    def flagged(self) -> Floats:
        """The share of all rows that a cut at each level flags."""
        rows: Floats = np.cumsum(self.negatives + self.positives)
        return rows / float(rows[-1])

    @cached_property
    def precision(self) -> Floats:
        return np.cumsum(self.positives) / np.cumsum(self.negatives + self.positives)

    @cached_property
    def recall(self) -> Floats:
        found: Floats = np.cumsum(self.positives)
        return found / float(found[-1])

    def auc(self) -> float | None:
        """The chance that a positive row ranks above a negative one, with ties counting half."""
        if not (self.negatives.any() and self.positives.any()):
            return None
        return float(_share_above(self.positives) @ self.negatives / self.negatives.sum())

    def placements(self, probabilities: Floats, positive: Array) -> Floats:
        """For each ranked row, the share of the other side that it is rightly ordered against."""
        levels = np.searchsorted(-self.lows, -probabilities)
        beaten = 1 - _share_above(self.negatives)
        return np.where(positive, beaten[levels], _share_above(self.positives)[levels])

    def average_precision(self) -> float:
        """The precision at each positive row's level, averaged over those rows."""
        return float(self.precision @ self.positives / self.positives.sum())

    def threshold(self, level: int) -> float:
        """The shortest decimal that cuts at this level, so that it can be typed as printed."""
        if level == len(self.lows) - 1:
            return 0.0
        lowest_in, highest_out = float(self.lows[level]), float(self.highs[level + 1])
        exact = Decimal(repr(lowest_in))
        for digits in range(len(exact.as_tuple().digits)):
            unit = Decimal(10) ** (exact.adjusted() - digits)
            rounded = float(exact.quantize(unit, ROUND_FLOOR))
            if rounded > highest_out:
                return rounded
        return lowest_in


def _share_above(rows: Floats) -> Floats:
    """The share of some rows that lie above each level, with those at it counting half."""
    shares: Floats = (np.cumsum(rows) - rows / 2) / rows.sum()
    return shares


def curve_of(probabilities: Floats, positive: Array) -> Curve:
    """The exact curve of some unweighted rows in memory."""
    ranking = Ranking()
    ranking.add(probabilities, positive, np.ones(len(positive)))
    return ranking.pool(coarse=False)


def first_reaching(rising: Floats, shares: Sequence[float] | Floats) -> list[int]:
    """The levels at which a rising share first reaches each of `shares`, without repeats."""
    levels: list[int] = np.unique(np.searchsorted(rising, np.array(shares) - _ROUNDING)).tolist()
    return levels


class Ranking:
    """The weight of positive and negative rows by probability, gathered batch by batch."""

    def __init__(self, earlier: float = 0) -> None:
        """Start with the weight of `earlier` rows, which are negative and had no chance."""
        self._pooled = (np.zeros(1), np.zeros(1), np.full(1, float(earlier)), np.zeros(1))
        self._added: list[tuple[Floats, Array, Floats]] = []

    def add(self, probabilities: Floats, positive: Array, weights: Floats) -> None:
        # A view of the probabilities would keep their whole matrix alive.
        self._added.append((probabilities.copy(), positive, weights))

    def pool(self, coarse: bool) -> Curve:
        """Add up the rows of equal probability or, to bound memory, of nearly equal."""
        added = ((p, p, w * ~positive, w * positive) for p, positive, w in self._added)
        lows, highs, negatives, positives = map(
            np.concatenate, zip(self._pooled, *added, strict=True)
        )
        self._added = []
        order = np.flatnonzero(negatives + positives > 0)
        order = order[np.argsort(-lows[order], kind="stable")]
        keys = _rounded_log_odds(lows[order]) if coarse else lows[order]
        starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
        self._pooled = (
            np.minimum.reduceat(lows[order], starts),
            np.maximum.reduceat(highs[order], starts),
            np.add.reduceat(negatives[order], starts),
            np.add.reduceat(positives[order], starts),
        )
        return Curve(*self._pooled)


def _rounded_log_odds(probabilities: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        odds = np.log(probabilities) - np.log1p(-probabilities)
    steps = np.where(np.abs(odds) < _TAIL, _STEPS, 1)
    rounded: Floats = np.rint(odds * steps) / steps
    return rounded
