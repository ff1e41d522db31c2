"""A pair's columns, bins and weight."""

import math
import operator
from collections.abc import Hashable
from dataclasses import dataclass

from tallybayes.display import listing, quoted
from tallybayes.errors import InputError
from tallybayes.kinds.base import Key
from tallybayes.validation import check_number


@dataclass(frozen=True)
class Pair:
    """A term for two columns together, which corrects for their dependence within each class.

    Parameters
    ----------
    first, second
        The columns' names.
    first_edges, second_edges : tuple of float, optional
        For a numeric column, where its bins meet. They are frozen so that counts add.
    weight : float
        What the term is multiplied by.
    smoothing : float
        How far a numeric column's bins share their counts, as for `Numeric`.
    alpha : float
        What is added to both the observed and the expected count; positive.
    """

    first: Hashable
    second: Hashable
    first_edges: tuple[float, ...] | None = None
    second_edges: tuple[float, ...] | None = None
    weight: float = 1.0
    smoothing: float = 0.0
    alpha: float = 0.5

    def __post_init__(self) -> None:
        check_number("A pair's weight", self.weight)
        check_number("A pair's smoothing", self.smoothing)
        check_number("A pair's alpha", self.alpha, 1e-100)
        if self.first == self.second:
            raise InputError(f"A pair names {quoted(self.first)} twice.", "Name two columns.")
        for option in ("first_edges", "second_edges"):
            if (given := getattr(self, option)) is not None:
                edges = tuple(map(float, given))
                if not all(map(operator.lt, (-math.inf, *edges), edges)):
                    raise InputError(f"A pair's {option} are {listing(edges)}.", "They must rise.")
                object.__setattr__(self, option, edges)

    @property
    def key(self) -> Key:
        return Key((self.first, self.second), edges=(self.first_edges, self.second_edges))

    @property
    def sides(self) -> tuple[tuple[Hashable, tuple[float, ...] | None], ...]:
        return (self.first, self.first_edges), (self.second, self.second_edges)

    def __str__(self) -> str:
        return str(self.key)
