"""A numeric column's counts, on a grid that does not depend on the order of the rows.

Each float maps to an int64 that sorts the same way. A cell is that integer shifted right by
the least amount that leaves at most MAX_CELLS cells occupied. So the grid depends only on the
set of values, is exact for columns with few of them, and adapts to any range.
"""

import copy
import struct
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from tallybayes.data.batches import Batch
from tallybayes.data.bins import bins_of, pooled, quantile_bins, width_bins
from tallybayes.data.cells import format_number
from tallybayes.data.columns import Floats, Ids
from tallybayes.data.frames import Name
from tallybayes.kernel import loops
from tallybayes.kinds.base import Counts, Overdrawn, State
from tallybayes.kinds.count_arrays import checked, first_negative, moved, remainder, unfaded
from tallybayes.kinds.numeric.options import Numeric
from tallybayes.kinds.quantities import check_units, numbers_in

Cells = NDArray[np.int64]
MAX_CELLS = 1024
_MAGNITUDE = 2**63 - 1
_Bits = TypeVar("_Bits", int, Cells)


def _flip(bits: _Bits) -> _Bits:
    return bits ^ (bits >> 63 & _MAGNITUDE)


def cells_of(values: Floats, shift: int) -> Cells:
    return _flip((values[~np.isnan(values)] + 0.0).view(np.int64)) >> shift


def bounds(cells: Cells, shift: int) -> tuple[Floats, Floats]:
    """The least and greatest float in each cell."""
    least, most = cells_of(np.array([-np.inf, np.inf]), 0)
    first = cells << shift
    low, high = (np.clip(ends, least, most) for ends in (first, first + ((1 << shift) - 1)))
    return _flip(low).view(np.float64), _flip(high).view(np.float64)


def extra_shift(cells: Cells) -> int:
    """How much further sorted cells must shift to number at most MAX_CELLS."""
    if len(cells) <= MAX_CELLS:
        return 0
    # Neighbours stay apart until the shift passes the highest bit in which they differ.
    differences = (cells[1:] ^ cells[:-1]).view(np.uint64)
    return int(np.partition(differences, -MAX_CELLS)[-MAX_CELLS]).bit_length()


class NumericCounts(Counts):
    """`counts` has a row for each of the sorted `cells` of the grid at `shift`.

    A given edge may fall inside a cell. So `bin_counts` has a row for each bin between given
    `edges`, and none if there are none. The grid still shows where in its bin a value lay.
    """

    def __init__(self, name: Name, kind: Numeric, n_classes: int) -> None:
        self.name = name
        self.unit: str | None = None
        self.shift = 0
        self.cells = np.zeros(0, np.int64)
        self.counts = np.zeros((0, n_classes))
        self.edges = None if kind.edges is None else np.array(kind.edges, np.float64)
        self.bin_counts = np.zeros((0 if self.edges is None else len(self.edges) + 1, n_classes))

    @property
    def observed(self) -> Floats:
        return np.asarray(self.counts.sum(axis=0))

    @property
    def by_value(self) -> Floats:
        return self.counts

    @property
    def extent(self) -> tuple[float, float]:
        if not len(self.cells):
            return super().extent
        # The inner ends of the outer cells, since their other ends may lie beyond every value.
        low, high = bounds(self.cells[[0, -1]], self.shift)
        return float(min(high[0], low[1])), float(low[1])

    def count(self, batch: Batch, classes: Ids) -> None:
        values, self.unit = numbers_in(batch, self.name, self.unit)
        weights, done = batch.weights, 0
        if self.edges is not None:
            loops.count_values(self.bin_counts, bins_of(values, self.edges), classes, weights)
        while done < len(values):
            n = len(self.cells)
            room = min(MAX_CELLS, n + len(values) - done)
            cells, counts = np.zeros(room, np.int64), np.zeros((room, self.counts.shape[1]))
            cells[:n], counts[:n] = self.cells, self.counts
            rest = values[done:], classes[done:], None if weights is None else weights[done:]
            used, more = loops.count_cells(counts, cells, n, self.shift, *rest)
            self.cells, self.counts = cells[:used], counts[:used]
            if used > n:
                self.cells, self.counts = pooled(self.cells, self.counts)
            done += more
            if done < len(values):  # The grid is full. Looking ahead saves coarsening bit by bit.
                coming = cells_of(values[done : done + 8 * MAX_CELLS], self.shift)
                self._coarsen(extra_shift(np.sort(np.append(self.cells, coming))))

    @property
    def can_count_one(self) -> bool:
        return self.unit == "number" and self.edges is None

    def count_one(self, cell: Any, c: int) -> None:
        if cell is None or cell != cell:
            return
        (bits,) = struct.unpack("q", struct.pack("d", cell + 0.0))  # Far quicker than an array.
        added = _flip(bits) >> self.shift
        index = int(self.cells.searchsorted(added))
        if index == len(self.cells) or self.cells[index] != added:
            cells, counts, row = self.cells, self.counts, np.zeros((1, self.counts.shape[1]))
            self.cells = np.concatenate([cells[:index], [added], cells[index:]])
            self.counts = np.concatenate([counts[:index], row, counts[index:]])
        self.counts[index, c] += 1
        self._coarsen(extra_shift(self.cells))

    def _coarsen(self, extra: int) -> None:
        if extra:
            self.shift += extra
            self.cells, self.counts = pooled(self.cells >> extra, self.counts)

    def check(self, other: Self) -> None:
        check_units(self.name, self.unit, other.unit)

    def add(self, other: Self) -> None:
        shift = max(self.shift, other.shift)
        cells = np.append(self.cells >> shift - self.shift, other.cells >> shift - other.shift)
        self.cells, self.counts = pooled(cells, np.vstack([self.counts, other.counts]))
        self.shift, self.unit = shift, self.unit or other.unit
        self.bin_counts = self.bin_counts + other.bin_counts
        self._coarsen(extra_shift(self.cells))

    def minus(self, other: Self) -> Self:
        if other.shift > self.shift:  # More cells than this grid has, so some were never learnt.
            raise Overdrawn("some of these numbers", int(np.argmax(other.observed)))
        wanted = other.cells >> self.shift - other.shift
        cells, held = pooled(
            np.append(self.cells, wanted), np.vstack([self.counts, np.zeros_like(other.counts)])
        )
        indices = np.searchsorted(cells, wanted)
        taken = np.zeros_like(held)
        np.add.at(taken, indices, other.counts)
        left = remainder(held, taken)
        if overdrawn := first_negative(np.where(other.counts > 0, left[indices], 0)):
            cell, c = overdrawn
            value = bounds(other.cells, other.shift)[0][cell]
            raise Overdrawn(format_number(float(value), other.unit, 12), c)
        kept = left.any(axis=1)
        result = copy.copy(self)
        result.cells, result.counts = cells[kept], left[kept]
        result.bin_counts = remainder(self.bin_counts, other.bin_counts)
        if overdrawn := first_negative(result.bin_counts):
            raise Overdrawn("some of these numbers", overdrawn[1])
        if not kept.any():
            result.shift, result.unit = 0, None
        return result

    def decayed(self, factor: float) -> Self:
        kept = unfaded(self.counts.sum(axis=1))
        result = copy.copy(self)
        result.cells, result.counts = self.cells[kept], self.counts[kept] * factor
        result.bin_counts = self.bin_counts * factor * unfaded(self.bin_counts.sum(axis=1))[:, None]
        return result

    def move_classes(self, indices: Ids, n_classes: int) -> None:
        self.counts = moved(self.counts, indices, n_classes)
        self.bin_counts = moved(self.bin_counts, indices, n_classes)

    def content(self) -> Any:
        arrays = self.cells, self.counts, self.bin_counts
        return self.unit, self.shift, *(array.tolist() for array in arrays)

    def state(self) -> State:
        grid = {"unit": self.unit, "shift": self.shift, "cells": self.cells, "counts": self.counts}
        return grid if self.edges is None else {**grid, "bin_counts": self.bin_counts}

    def restore(self, state: State) -> None:
        self.unit, self.shift = state["unit"], int(state["shift"])
        self.cells = np.array(state["cells"], np.int64)
        self.counts = checked(state["counts"], len(self.cells), self.counts.shape[1])
        if self.edges is not None:
            self.bin_counts = checked(state["bin_counts"], *self.bin_counts.shape)
        rising = (self.cells[1:] > self.cells[:-1]).all()
        if not (rising and 0 <= self.shift < 64 and len(self.cells) <= MAX_CELLS):
            raise ValueError("a numeric grid is inconsistent")

    def binned(self, kind: Numeric) -> tuple[Floats, Floats]:
        """Draw the bins: their edges, and the counts (bins × classes)."""
        if self.edges is not None:
            return self.edges, self.bin_counts.copy()
        low, high = bounds(self.cells, self.shift)
        weights = self.counts.sum(axis=1)
        n_bins = kind.bin_count(float(weights.sum()))
        if kind.strategy == "width":
            edges, bins = width_bins(low, high, n_bins)
        else:
            edges, bins = quantile_bins(low, high, weights, n_bins)
        occupied, sums = pooled(bins, self.counts)
        counts = np.zeros((len(edges) + 1, self.counts.shape[1]))
        counts[occupied] = sums
        return edges, counts
