"""What a page may hold: by default, nothing that fewer than three rows or groups had.

A column of a few categories, such as a plan or a region, names nobody and is always held whole.
"""

from dataclasses import replace

import numpy as np

from tallybayes.data import vocabulary
from tallybayes.data.columns import Array, Floats
from tallybayes.data.frames import Name
from tallybayes.data.labels import indices_in
from tallybayes.inspection.repeats import times_learnt
from tallybayes.kinds.base import Key
from tallybayes.model import Model
from tallybayes.model.scorer import Scorer
from tallybayes.report.round_bins import RoundBins
from tallybayes.terms import (
    Categories,
    Combinations,
    Intervals,
    Lookup,
    Normal,
    Shape,
    Tokens,
    intervals_of,
)

_FEW_VALUES = 10
_LEAST_REPETITION = 4 / 3  # Rows to a value. Below it, even a few values may be people's names.
_MOST_IN_A_TEXT = 4  # How often a text is taken to use a word, where only occurrences are counted.
_ROUNDING = 1 + 1e-9


class Privacy:
    """Cuts a model's terms down to what may be sent. `withheld` has the columns that lose."""

    def __init__(self, model: Model, all_values: bool) -> None:
        self.all_values = all_values
        self.withheld: dict[Name, None] = {}
        self._scorer, self._kinds = model.scorer, model.settings.kinds
        self._bins: dict[Name, RoundBins | None] = {}
        self._unweighted = Scorer(model.tally.unweighted or model.tally, model.settings)
        self._times_learnt = times_learnt(self._unweighted)
        rows, weight = (each.tally.class_counts.sum() for each in (self._unweighted, self._scorer))
        self._rows_a_weight = rows / weight
        # The most weight that two groups can have between them, or 0 if none is known.
        self._two_groups = 0.0 if model.plan.large_group == 1 else 2 * model.plan.large_group
        for shape in map(model.scorer.describe, model.scorer.parts):
            if isinstance(shape, Combinations):
                largest = np.sort(shape.counts.sum(axis=1))[-2:].sum()
                self._two_groups = max(self._two_groups, float(largest))

    @property
    def knows_groups(self) -> bool:
        return self._two_groups > 0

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

    def term(self, key: Key) -> Shape:
        """A term as the page may hold it. `tokens` says how much of a text's that is."""
        shape = self._scorer.describe(key)
        if isinstance(shape, Lookup) and not self.all_values:
            return self._with_round_bins(self._table(key))
        if isinstance(shape, Normal) and not self.all_values:
            return self._curves(key)
        return shape

    def _table(self, key: Key) -> Lookup:
        """A table without its rare categories."""
        shape, unweighted = self._scorer.describe(key), self._unweighted.describe(key)
        assert isinstance(shape, Lookup)
        assert isinstance(unweighted, Lookup)
        axes, logs, counts = list(shape.axes), shape.logs, shape.counts
        for i, (axis, other) in enumerate(zip(shape.axes, unweighted.axes, strict=True)):
            if isinstance(axis, Intervals):
                continue
            assert isinstance(other, Categories)
            ids = vocabulary.indices_of(axis.vocabulary, other.vocabulary, add=False)
            judge = self._is_common if axis.of_numbers else self._common_values
            common = judge(_at(_margin(unweighted, i), ids), _margin(shape, i))
            if not common.all():
                self.withheld[axis.column] = None
                axes[i] = replace(axis, vocabulary=vocabulary.subset(axis.vocabulary, common))
                kept = np.flatnonzero([True, *common, True])
                logs, counts = logs.take(kept, i), counts.take(kept, i)
        if len(axes) > 1:  # Then no chart lists a rare combination of common values.
            weights = counts.sum(axis=-1, keepdims=True)
            counts = counts * self._is_common(weights * self._rows_a_weight, weights)
        return replace(shape, axes=tuple(axes), logs=logs, counts=counts)

    def _with_round_bins(self, table: Lookup) -> Lookup:
        for i, axis in enumerate(table.axes):
            if isinstance(axis, Categories) or axis.cycle:
                continue
            if (bins := self._round_bins(axis.column)) is None:
                continue
            if len(table.axes) == 1:
                table = replace(table, axes=(bins.with_round_points(axis),))
            given = getattr(self._kinds[axis.column], "edges", None)
            if given is None or not np.isin(axis.edges, given).all():
                self.withheld[axis.column] = None
                table = bins.with_round_edges(table, i)
        return table

    def _round_bins(self, column: Name) -> RoundBins | None:
        """None if all the numbers that a column has had are common."""
        if column not in self._bins:
            axis, other = (
                intervals_of(s.describe_column(column)) for s in (self._scorer, self._unweighted)
            )
            assert axis is not None
            assert other is not None
            by_point = dict(zip(other.points.tolist(), other.point_counts.sum(axis=1), strict=True))
            rows = np.array([by_point.get(point, 0.0) for point in axis.points.tolist()])
            weights = axis.point_counts.sum(axis=1)
            common = self._is_common(rows, weights)
            rows = rows / self._times_learnt
            if self._two_groups:
                rows = np.minimum(rows, 2 * weights / self._two_groups)
            self._bins[column] = None if common.all() else RoundBins(axis, common, rows)
        return self._bins[column]

    def _curves(self, key: Key) -> Normal:
        """A class of a row or two takes the largest one's curve, since its own gives its values."""
        shape, unweighted = self._scorer.describe(key), self._unweighted.describe(key)
        assert isinstance(shape, Normal)
        assert isinstance(unweighted, Normal)
        ids = indices_in(self._unweighted.tally.classes, self._scorer.tally.classes)
        common = self._is_common(unweighted.counts[ids], shape.counts)
        if common[shape.counts > 0].all():
            return shape
        self.withheld[key.column] = None
        largest = np.argmax(shape.counts * common)
        source = np.where(common, np.arange(len(common)), largest)
        # All but the means draw on the whole column, and would give the rest by subtraction.
        means, steepness, peaks = shape.curves[:, source] * common.any()
        reach = float(_two_digits(np.array([shape.high - shape.low]))[0]) * bool(common.any())
        return replace(
            shape,
            curves=np.array([means, _two_digits(steepness), peaks.round(2)]),
            low=float(means[largest]) - reach / 2,
            high=float(means[largest]) + reach / 2,
            counts=shape.counts * common,
            deviations=_two_digits(shape.deviations),
        )


def _two_digits(numbers: Floats) -> Floats:
    return np.array([float(f"{x:.2g}") for x in numbers.tolist()])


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
