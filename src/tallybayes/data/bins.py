"""Cutting the number line into bins."""

from itertools import pairwise

import numpy as np

from tallybayes.data.cells import format_number
from tallybayes.data.columns import Array, Floats, Ids
from tallybayes.kernel import loops


def pooled(cells: Array, counts: Floats) -> tuple[Array, Floats]:
    """Sort cells, adding up the counts of equal ones."""
    if not len(cells):
        return cells, counts
    order = np.argsort(cells, kind="stable")
    cells, counts = cells[order], counts.take(order, axis=0)
    starts = np.ones(len(cells), bool)
    starts[1:] = cells[1:] != cells[:-1]
    if starts.all():
        return cells, counts
    firsts = np.flatnonzero(starts)
    return cells[firsts], np.add.reduceat(counts, firsts)


def midpoints(low: Floats, high: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        return np.where(low == high, low, low / 2 + high / 2)


def quantile_bins(low: Floats, high: Floats, weights: Floats, n_bins: int) -> tuple[Floats, Array]:
    """Group cells into at most `n_bins` of about equal weight: the edges, and each cell's bin."""
    starts = np.ones(len(weights), bool)
    if len(weights) > n_bins:
        ranks = (np.cumsum(weights) - weights / 2) / weights.sum()
        starts[1:] = np.diff(np.minimum(np.floor(ranks * n_bins), n_bins - 1)) > 0
    firsts = np.flatnonzero(starts)[1:]
    below, above = high[firsts - 1], low[firsts]
    middle = midpoints(below, above)
    return np.where(middle > below, middle, above), np.cumsum(starts) - 1


def width_bins(low: Floats, high: Floats, n_bins: int) -> tuple[Floats, Array]:
    """Cut the finite range into `n_bins` of equal width: the edges, and each cell's bin."""
    finite = np.isfinite(low) & np.isfinite(high)
    edges = np.empty(0)
    if finite.sum() > 1:
        least, most = low[finite][0], high[finite][-1]
        # Halved, since the range of finite floats is wider than the largest one.
        edges = np.unique(2 * np.linspace(least / 2, most / 2, n_bins + 1)[1:-1])
    return edges, np.searchsorted(edges, midpoints(low, high), side="right")


def bins_of(values: Floats, edges: Floats) -> Ids:
    """Find each value's bin, or MISSING. A value on an edge goes to the bin above."""
    bins = np.empty(len(values), np.int32)
    loops.find_bins(values, edges, bins)
    return bins


def bin_names(edges: Floats, unit: str | None, least_digits: int = 6) -> list[str]:
    """Describe each bin, with as many digits as it takes to tell the edges apart.

    >>> bin_names(np.array([1.5, 4.0]), "number")
    ['< 1.5', '1.5 to < 4', '≥ 4']
    """
    if not len(edges):
        return ["any"]
    for digits in (least_digits, *(more for more in (9, 12, 17) if more > least_digits)):
        ends = [format_number(edge, unit, digits) for edge in edges.tolist()]
        if len(set(ends)) == len(ends):
            break
    return [f"< {ends[0]}", *(f"{a} to < {b}" for a, b in pairwise(ends)), f"≥ {ends[-1]}"]
