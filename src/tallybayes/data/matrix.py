"""Matrices as columns: a sparse one of word counts, and a dense one that is stored row by row.

Reading one column of the dense one alone fetches a whole cache line for each cell. So the columns
of one batch share a block, which turns several of them over at once.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tallybayes.data.codes import mix
from tallybayes.data.columns import BATCH_ROWS, Array, ArrayColumn, Column, Floats, Rows

_COLUMNS = 32  # Turned over together, which bounds the memory that a wide array needs.
_ROWS = 512  # Turned over at a time, so that they stay in the cache meanwhile.


class Block:
    """Some rows of the array."""

    def __init__(self, array: Array) -> None:
        self.array = array
        # Each pair is one attribute, so that threads never see half of it.
        self._part: tuple[slice, Block] | None = None
        self._turned: tuple[int, Array] | None = None

    def part(self, rows: slice) -> "Block":
        """Give the same block to each column that asks for these rows in turn."""
        part = self._part
        if part is None or part[0] != rows:
            part = self._part = rows, Block(self.array[rows])
        return part[1]

    def column(self, j: int) -> Array:
        # More rows than a batch has are a whole table, which is too large to copy.
        if not _ROWS < len(self.array) <= BATCH_ROWS:
            return self.array[:, j]
        first, turned = j - j % _COLUMNS, self._turned
        if turned is None or turned[0] != first:
            source = self.array[:, first : first + _COLUMNS].T
            turned = first, np.empty(source.shape, source.dtype)
            for i in range(0, len(self.array), _ROWS):
                turned[1][:, i : i + _ROWS] = source[:, i : i + _ROWS]
            self._turned = turned
        return turned[1][j - first]  # type: ignore[no-any-return]


class MatrixColumn(ArrayColumn):
    def __init__(self, block: Block, j: int) -> None:
        super().__init__(block.array[:, j])
        self._block, self._j = block, j

    def take(self, rows: Rows) -> Column:
        if isinstance(rows, slice):
            return MatrixColumn(self._block.part(rows), self._j)
        return super().take(rows)

    def numbers(self) -> tuple[Floats, str | None]:
        return ArrayColumn(self._block.column(self._j)).numbers()


def is_row_major(array: Array) -> bool:
    """Whether a plain array of numbers is wide enough to repay being turned over."""
    numbers = type(array) is np.ndarray and array.dtype.kind in "fiu"
    return numbers and array.shape[1] > 3 and array.strides[1] == array.itemsize


class CountsColumn(Column):
    """A SciPy CSR matrix, read as one column whose cells are counts of numbered words."""

    type = "counts"

    def __init__(self, matrix: Any) -> None:
        self.matrix = matrix

    def __len__(self) -> int:
        return int(self.matrix.shape[0])

    def take(self, rows: Rows) -> Column:
        return CountsColumn(self.matrix[rows])

    def cells(self) -> list[Any]:
        starts, words, counts = self.matrix.indptr, self.matrix.indices, self.matrix.data
        rows = map(slice, starts[:-1], starts[1:])
        return [dict(zip(words[r].tolist(), counts[r].tolist(), strict=True)) for r in rows]

    def hashes(self) -> NDArray[np.uint64]:
        counts = self.matrix.data.astype(np.float64)
        entries = mix(mix(counts.view(np.uint64)) + self.matrix.indices.astype(np.uint64))
        running = np.concatenate([np.zeros(1, np.uint64), np.cumsum(entries * (counts != 0))])
        return np.asarray(np.diff(running[self.matrix.indptr]))

    def joined(self, others: Sequence[Self]) -> Column:
        from scipy.sparse import vstack

        return CountsColumn(vstack([column.matrix for column in (self, *others)], format="csr"))
