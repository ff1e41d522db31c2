"""A vector column's options."""

from dataclasses import dataclass

import numpy as np

from tallybayes.data.cells import is_missing, type_of
from tallybayes.data.columns import Column
from tallybayes.kinds.base import Kind
from tallybayes.validation import check_number

LEAST_M = 1e-6  # With less, the covariance of a few rows cannot be inverted.
_PROBED_ROWS = 100
_LONGEST_TUPLE = 8


@dataclass(frozen=True, repr=False)
class Vector(Kind):
    """Lists of numbers of one length, such as embeddings.

    Each class has a mean, and all share one covariance, so the term is linear in the vector.

    Parameters
    ----------
    m : float, optional
        Imagined rows in the covariance, whose numbers are independent and vary equally; positive.
        None means the vectors' length.
    unit : float
        The weight of the one imagined row that draws each class's mean towards the mean of all.
        `NaiveBayesCV` sets it where rows are copied or weighted.
    """

    name = "vector"
    reads = "vector"

    m: float | None = None
    unit: float = 1.0

    def __post_init__(self) -> None:
        check_number("Vector's unit", self.unit, 1e-100)
        if self.m is not None:
            check_number("Vector's m", self.m, LEAST_M * self.unit)

    def for_rows(self, n_rows: float, unit: float) -> Kind:
        return Vector(self.m, unit)


def holds_vectors(column: Column) -> bool:
    """Whether most cells are lists of floats, or long lists of whole numbers of one length.

    Other lists of whole numbers, such as versions and sets of ids, are categories.
    """
    cells = column.take(np.flatnonzero(column.present())[:_PROBED_ROWS]).cells()
    lists = [cell for cell in cells if type_of(cell) == "vector"]
    if 2 * len(lists) <= len(cells):
        return False
    if any(
        isinstance(x, float | np.floating) and not is_missing(x) for cell in lists for x in cell
    ):
        return True
    return len(set(map(len, lists))) == 1 and len(lists[0]) > _LONGEST_TUPLE
