"""Comparing whole columns with training: each by its own term, and by its views."""

from dataclasses import replace

from tallybayes.data.batches import Batch
from tallybayes.data.frames import Name
from tallybayes.evaluation.drift.categories import CategoryComparison
from tallybayes.evaluation.drift.comparisons import Change, Comparison
from tallybayes.evaluation.drift.quantities import BinComparison, CycleComparison, MomentComparison
from tallybayes.evaluation.drift.texts import TokenComparison
from tallybayes.model import Model
from tallybayes.terms import (
    Categories,
    Intervals,
    Lookup,
    Normal,
    Shape,
    Tokens,
    intervals_of,
    unsupported,
)

# The tests' level, shared among the columns. Their p-values run low when groups hold few rows: at
# 0.001, models of 200 rows raised 2 false alarms in 476 samples of 50.
_FALSE_ALARMS = 1e-4


class ColumnComparisons:
    """Running counts of the new values in the columns that `names` lists."""

    def __init__(self, model: Model, names: list[Name]) -> None:
        self.names = names
        self._comparisons = {name: _comparisons_of(name, model) for name in names}

    def add(self, batch: Batch) -> None:
        for comparisons in self._comparisons.values():
            for comparison in comparisons:
                comparison.add(batch)

    def changes(self) -> tuple[dict[Name, Change], list[Name]]:
        """Give each column's change, and the columns that have drifted."""
        level = _FALSE_ALARMS / max(len(self.names), 1)
        changes = {name: _change_of(each, level) for name, each in self._comparisons.items()}
        return changes, [name for name, change in changes.items() if change.is_drift(level)]


def _comparisons_of(name: Name, model: Model) -> list[Comparison]:
    """One for the column's own term, and then one for each of its views."""
    own = model.scorer.describe(name)
    views = [
        model.scorer.describe(view.counting) for view in model.settings.kinds[name].views_of(name)
    ]
    training_rows = float(model.tally.class_counts.sum())
    return [_comparison_for(shape, own, training_rows) for shape in (own, *views)]


def _comparison_for(shape: Shape, own: Shape, training_rows: float) -> Comparison:
    match shape:
        case Lookup(axes=[Categories() as categories]):
            return CategoryComparison(shape, categories)
        case Lookup(axes=[Intervals(cycle=None) as axis]):
            return BinComparison(shape, axis)
        case Lookup(axes=[Intervals(cycle=cycle) as axis]) if cycle and (
            dates := intervals_of(own)
        ):
            return CycleComparison(shape, axis, cycle, dates)
        case Normal():
            return MomentComparison(shape)
        case Tokens():
            return TokenComparison(shape, training_rows)
    raise unsupported(shape, "checked for drift")


def _change_of(comparisons: list[Comparison], level: float) -> Change:
    """The change in a column's own term, with the index and moves of a view that drifted more."""
    changes = [comparison.change() for comparison in comparisons]
    changes = [replace(each, shift=each.shift.among(len(changes))) for each in changes]
    own, drifted = changes[0], [each for each in changes if each.is_drift(level)]
    largest = max(drifted, key=lambda each: each.shift.psi, default=own)
    return replace(own, shift=largest.shift, moves=largest.moves)
