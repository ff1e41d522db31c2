"""Bins for a column that has rare numbers, whose edges give none of them away.

A model's edges lie halfway between neighbouring values, so one known value would give all the rest.
"""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from tallybayes.data.columns import Array, Floats
from tallybayes.data.round_numbers import roundest
from tallybayes.terms import Intervals, Lookup

_ROWS_BETWEEN = 4  # Two rare anchors, so that a round number between them is near no row's value.
_ROWS_BESIDE = 2  # A rare anchor and a common one, or the end of the column.
_MARGIN = 0.02  # Of a column's range: about how far past its last value an empty last bin starts.


class RoundBins:
    """A column cut at the roundest number between each two *anchors*.

    The anchors are its common values, and every fifth row among the rest. `rows` is what each of
    the axis's points counts for in that.
    """

    def __init__(self, axis: Intervals, common: Array, rows: Floats) -> None:
        finite = np.isfinite(axis.points)
        self._points, self._counts = axis.points[finite], axis.point_counts[finite]
        self._unit = axis.unit
        indices = _anchors(common[finite], rows[finite])
        self._anchors, self._common = self._points[indices], common[finite][indices]
        self._cuts = np.array([self._between(*ends) for ends in pairwise(self._anchors.tolist())])

    def _between(self, low: float, high: float) -> float:
        return roundest(low, math.nextafter(high, low), self._unit)

    def with_round_edges(self, table: Lookup, dimension: int) -> Lookup:
        """Move each edge of one axis to a cut. Each new bin scores as its anchors did."""
        axis, anchors, cuts = table.axes[dimension], self._anchors, self._cuts
        assert isinstance(axis, Intervals)
        ends_empty = len(axis.edges) > 0 and not table.counts.take(-2, dimension).any()
        if ends_empty and len(anchors) > 1:  # As for the dates after the last one learnt.
            beyond = anchors[-1] + 2 * _MARGIN * anchors[-1] - 2 * _MARGIN * anchors[0]
            cuts = np.append(cuts, self._between(anchors[-1], beyond))
            anchors = np.append(anchors, np.inf)
        bins = np.searchsorted(axis.edges, anchors, "right")
        edges = cuts[np.diff(bins) > 0]
        kept = np.unique(bins) + 1 if len(anchors) else np.array([-1])  # The last adds nothing.
        logs = table.logs.take([0, *kept, -1], dimension)
        counts = np.add.reduceat(table.counts, [0, 1, *kept[1:], len(axis) + 1], dimension)
        axes = tuple(replace(axis, edges=edges) if each is axis else each for each in table.axes)
        return replace(table, axes=axes, logs=logs, counts=counts)

    def with_round_points(self, axis: Intervals) -> Intervals:
        """Move each rare point up to a cut or a common value, or else down to the last of those."""
        by_rare = ~(self._common[:-1] & self._common[1:])
        points = np.union1d(self._anchors[self._common], self._cuts[by_rare])
        if len(points) == 2:  # The page would take it for a column of two values.
            points = np.insert(points, 1, self._between(*points.tolist()))
        counts = np.zeros((len(points), self._counts.shape[1]))
        if len(points):
            np.add.at(counts, np.searchsorted(points[:-1], self._points), self._counts)
        return replace(axis, points=points, point_counts=counts)


def _anchors(common: Array, rows: Floats) -> list[int]:
    anchors: list[int] = []
    passed = 0.0  # Rows since the last anchor.

    def drop_if_crowded() -> None:
        if anchors and not common[anchors[-1]] and passed < _ROWS_BESIDE:
            anchors.pop()

    for i, (is_common, n) in enumerate(zip(common.tolist(), rows.tolist(), strict=True)):
        if is_common:
            drop_if_crowded()
        if is_common or passed >= _ROWS_BETWEEN:
            anchors.append(i)
            passed = 0.0
        else:
            passed += n
    drop_if_crowded()
    return anchors
