"""What a page may hold: by default, nothing that fewer than three rows or groups had.

A column of a few values, such as a plan or a region, names nobody and is always held whole.
"""

import math
from dataclasses import replace

import numpy as np

from tallybayes.data import vocabulary
from tallybayes.data.columns import Array, Floats
from tallybayes.data.frames import Name
from tallybayes.inspection.repeats import times_learnt
from tallybayes.kinds.base import Key
from tallybayes.model import Model
from tallybayes.model.scorer import Scorer
from tallybayes.terms import Categories, Combinations, Intervals, Lookup, Tokens, intervals_of

_FEW_VALUES = 10
_LEAST_REPETITION = 4 / 3  # Rows to a value. Below it, even a few values may be people's names.
_MOST_IN_A_TEXT = 4  # How often a text is taken to use a word, where only occurrences are counted.
_ROUNDING = 1 + 1e-9
_STEPS = 20  # A rare number is rounded to at most this fraction of its column's range.
_DAY = 86400


class Privacy:
    """Cuts a model's terms down to what may be sent. `withheld` has the columns that lose."""

    def __init__(self, model: Model, all_values: bool) -> None:
        self.all_values = all_values
        self.withheld: dict[Name, None] = {}
        self._scorer = model.scorer
        self._unweighted = Scorer(model.tally.unweighted or model.tally, model.settings)
        self._times_learnt = times_learnt(self._unweighted)
        rows, weight = (each.tally.class_counts.sum() for each in (self._unweighted, self._scorer))
        self._rows_a_weight = rows / weight
        # The most weight that two groups can have between them. It is 1 a group without groups.
        largest = (model.tuning or {}).get("rows_a_group", 1)
        self._two_groups = 0.0 if largest == 1 else 2.0 * largest
        for shape in map(model.scorer.describe, model.scorer.parts):
            if isinstance(shape, Combinations):
                largest = np.sort(shape.counts.sum(axis=1))[-2:].sum()
                self._two_groups = max(self._two_groups, float(largest))

    def _is_common(self, rows: Floats, weights: Floats) -> Array:
        in_three_rows = rows > 2 * self._times_learnt * _ROUNDING
        return np.asarray(in_three_rows & (weights > self._two_groups * _ROUNDING))

    def _common_values(self, rows: Floats, weights: Floats) -> Array:
        is_few = len(rows) <= min(_FEW_VALUES, rows.sum() / self._times_learnt / _LEAST_REPETITION)
        return np.full(len(rows), True) if is_few else self._is_common(rows, weights)

    def tokens(self, key: Key) -> Array:
        """Whether the page may hold each token of a text's vocabulary."""
        shape, unweighted = self._scorer.describe(key), self._unweighted.describe(key)
        assert isinstance(shape, Tokens)
        assert isinstance(unweighted, Tokens)
        if self.all_values or shape.tokenising is None:  # A sparse matrix has no words.
            return np.full(shape.counts.n, True)
        ids = vocabulary.indices_of(shape.vocabulary, unweighted.vocabulary, add=False)
        common = self._is_common(_at(_texts_with(unweighted), ids), _texts_with(shape))
        if not common[shape.ids].all():
            self.withheld[key.column] = None
        return common

    def table(self, key: Key) -> Lookup:
        """A table without its rare categories. Bins can stay, since edges lie between values."""
        shape, unweighted = self._scorer.describe(key), self._unweighted.describe(key)
        assert isinstance(shape, Lookup)
        assert isinstance(unweighted, Lookup)
        if self.all_values:
            return shape
        axes, logs, counts = list(shape.axes), shape.logs, shape.counts
        for i, (axis, other) in enumerate(zip(shape.axes, unweighted.axes, strict=True)):
            if isinstance(axis, Intervals):
                continue
            assert isinstance(other, Categories)
            ids = vocabulary.indices_of(axis.vocabulary, other.vocabulary, add=False)
            common = self._common_values(_at(_margin(unweighted, i), ids), _margin(shape, i))
            if not common.all():
                self.withheld[axis.column] = None
                axes[i] = replace(axis, vocabulary=vocabulary.subset(axis.vocabulary, common))
                kept = np.flatnonzero([True, *common, True])
                logs, counts = logs.take(kept, i), counts.take(kept, i)
        if len(axes) > 1:  # Then no chart lists a rare combination of common values.
            weights = counts.sum(axis=-1, keepdims=True)
            counts = counts * self._is_common(weights * self._rows_a_weight, weights)
        return replace(shape, axes=tuple(axes), logs=logs, counts=counts)

    def _points(self, column: Name) -> tuple[Floats, Array]:
        """The numbers that a column has had, rising, and whether each is common."""
        axis, other = (
            intervals_of(s.describe_column(column)) for s in (self._scorer, self._unweighted)
        )
        if self.all_values or axis is None or other is None:
            return np.empty(0), np.empty(0, bool)
        rows = dict(zip(other.points.tolist(), other.point_counts.sum(axis=1), strict=True))
        matched = np.array([rows.get(point, 0.0) for point in axis.points.tolist()])
        return axis.points, self._common_values(matched, axis.point_counts.sum(axis=1))

    def numbers(self, column: Name, values: Floats, unit: str | None) -> Floats:
        """Round the rare ones among a column's numbers, and pull in its extremes."""
        points, common = self._points(column)
        finite = points[np.isfinite(points)]
        if common.all() or not len(finite):
            return values
        inner = finite[2:-2] if len(finite) > 5 else finite
        low, high = (
            min(inner[0], *points[common][:1], np.inf),
            max(inner[-1], *points[common][-1:], -np.inf),
        )
        width = float(inner[-1] / _STEPS - inner[0] / _STEPS) or abs(float(inner[0])) or 1.0
        base = max((size for size in (60, 3600, _DAY) if size <= width), default=1)
        base = 1 if unit == "number" else base
        step = base * 10.0 ** math.floor(math.log10(width / base))
        rounded = np.round(values.clip(low, high) / step) * step
        return np.where(np.isin(values, points[common]), values, rounded)


def _at(counts: Floats, ids: Array) -> Floats:
    """The counts of some ids, with none for those that are negative."""
    return np.asarray(np.append(counts, 0)[np.maximum(ids, -1)])


def _margin(table: Lookup, dimension: int) -> Floats:
    others = tuple(i for i in range(table.counts.ndim) if i != dimension)
    return np.asarray(table.counts.sum(axis=others)[1:-1])


def _texts_with(shape: Tokens) -> Floats:
    """How many texts had each token. A model saved before format 3 may have to guess."""
    if shape.texts is not None:
        return shape.texts
    is_raw = shape.tokenising is not None and shape.tokenising.counts == "raw"
    return shape.counts.sums() / (_MOST_IN_A_TEXT if is_raw else 1)
