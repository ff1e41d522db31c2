"""Which columns have drifted: those whose change is both beyond chance and large."""

import math
from collections.abc import Mapping

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.codes import mix
from tallybayes.data.columns import Floats
from tallybayes.data.frames import Name
from tallybayes.evaluation.drift import tables
from tallybayes.evaluation.drift.changes import MOST_MOVES, Change, Comparison, DesignEffects, Rates
from tallybayes.evaluation.drift.moments import NormalComparison, VectorComparison
from tallybayes.evaluation.drift.results import ColumnDrift
from tallybayes.evaluation.drift.stability import rate_p_values
from tallybayes.evaluation.drift.texts import TextComparison
from tallybayes.inspection.repeats import group_size, rows_in_a_group
from tallybayes.kinds.base import Key
from tallybayes.model import Model
from tallybayes.model.scorer import Scorer
from tallybayes.terms import (
    Categories,
    Combinations,
    Intervals,
    Linear,
    Lookup,
    Normal,
    Tokens,
    intervals_of,
    unsupported,
)

# The levels of the two tests, each shared among the terms. A large index is far beyond chance, and
# its p-values run low in small groups: at 0.001, they raised 2 false alarms in 476 samples of 50.
INDEX_LEVEL, RATE_LEVEL = 1e-4, 0.02
# A change is large if it moves some class's share by a fifth. Where several columns do that
# together, each that has moved it by a twentieth is named.
_LARGE_MOVE, _PART_OF_MOVE = math.log(1.2), math.log(1.05)
_PART_LEVEL = 0.05

SAMPLED_ROWS = 2000


class Monitor:
    """Compares new rows with the training rows, both with their weights and without.

    A weight may say how many rows there were, or only how much one matters. Nothing tells which,
    so the new rows are judged against the count that they fit better.
    """

    def __init__(self, model: Model, names: list[Name]) -> None:
        tally = model.tally
        self._references = [_Reference(Scorer(tally.unweighted or tally, model.settings), names)]
        if tally.unweighted and tally.class_counts.sum() > tally.unweighted.class_counts.sum():
            self._references.append(_Reference(model.scorer, names, is_weighted=True))

    def add(self, batch: Batch) -> None:
        for reference in self._references:
            reference.add(batch)

    def columns(self, rate_level: float) -> list[ColumnDrift]:
        found = [reference.columns(rate_level) for reference in self._references]
        return min(found, key=lambda columns: sum(each.drifted for each in columns))


class _Reference:
    """A comparison for each term of the columns that `names` lists."""

    def __init__(self, scorer: Scorer, names: list[Name], is_weighted: bool = False) -> None:
        self._scorer, self._names = scorer, names
        keys = [key for key in scorer.parts if set(key.columns) <= set(names)]
        self._comparisons = {key: each for key in keys if (each := _comparison(scorer, key))}
        self._grouped, self._size = ((), 1.0) if is_weighted else rows_in_a_group(scorer)
        self._weights = {key: min(scorer.weight(key), 1) for key in self._comparisons}
        self._designs = dict.fromkeys(names, DesignEffects())
        self._sample: list[Batch] = []
        self._n_rows = 0

    def _measure_design_effects(self, batch: Batch) -> None:
        """A column repeats as far as the new rows of one group agree in it."""
        columns = {name: batch.columns[name] for name in self._names}
        shared = {name: columns[name] for name in self._grouped if name in columns}
        groups = Batch(shared, batch.numbers).hashes()
        most = group_size(np.unique(groups, return_counts=True)[1])
        for name, column in columns.items():
            size = group_size(np.unique(mix(groups) + column.hashes(), return_counts=True)[1])
            agreement = (size - 1) / (most - 1) if most > 1 else 1
            self._designs[name] = DesignEffects(
                1 + agreement * (self._size - 1), min(size, self._size)
            )

    def add(self, batch: Batch) -> None:
        if self._grouped and not self._n_rows:
            self._measure_design_effects(batch)
        if self._n_rows < SAMPLED_ROWS:
            self._sample.append(batch.take(slice(SAMPLED_ROWS - self._n_rows)))
        self._n_rows += len(batch)
        for comparison in self._comparisons.values():
            comparison.add(batch)

    def _changes(self) -> dict[Name, dict[Key, Change]]:
        """Each column's terms, its own first. A pair goes to the column that has changed more."""
        changes: dict[Name, dict[Key, Change]] = {name: {} for name in self._names}
        for key, comparison in self._comparisons.items():
            name = key.column
            if key.is_pair:
                name = max(key.columns, key=lambda n: changes[n][Key.of(n)].shift.excess)
            changes[name][key] = comparison.change(self._designs[name])
        return changes

    def _is_large(self, change: Change) -> bool:
        is_real = change.shift.p_value * len(self._weights) < INDEX_LEVEL
        return is_real and change.shift.excess >= change.large_psi

    def _moved_alone(self, changes: Mapping[Key, Change], level: float) -> bool:
        """Whether one of a column's terms has moved some class's share, really and far."""
        return any(
            ((np.abs(self._move(key, rates)) >= _LARGE_MOVE) & (rates.p_values < level)).any()
            for key, change in changes.items()
            if (rates := change.rates)
        )

    def _move(self, key: Key, rates: Rates) -> Floats:
        return np.asarray(self._weights[key] * np.log((rates.now + 1e-12) / (rates.then + 1e-12)))

    def _moved_together(self, changes: Mapping[Name, Change], level: float) -> set[Name]:
        """The columns that lead a move which all their own terms make between them."""
        rates = {Key.of(name): each.rates for name, each in changes.items() if each.rates}
        total = sum(self._weights[key] for key, each in rates.items() if each.cells is not None)
        if not total:
            return set()
        sample = Batch.concatenate(self._sample)
        means = rows = if_independent = pooled = np.zeros(1)
        for key, each in rates.items():
            comparison, weight = self._comparisons[key], self._weights[key] / total
            if each.cells is not None and isinstance(comparison, tables.TableComparison):
                of_rows = weight * each.cells[comparison.cells(sample)]
                means = means + weight * np.array([each.then, each.now])
                rows, if_independent = rows + of_rows, if_independent + of_rows.var(axis=0)
                pooled = pooled + weight**2 * each.variances
        # Only the new rows show how far the columns say the same.
        overlap = np.maximum(rows.var(axis=0) / (if_independent + 1e-300), 1)
        learnt = self._scorer.tally.class_counts.sum() / self._size
        sizes = np.array([learnt, self._n_rows / max(each.new for each in self._designs.values())])
        is_real = rate_p_values(means, sizes, pooled * overlap) < level
        moves = np.array([self._move(key, each) for key, each in rates.items()])
        moves *= np.sign(moves.sum(axis=0))
        p_values = np.where(moves > 0, [each.p_values for each in rates.values()], 1)
        leading = (moves >= _PART_OF_MOVE) & (p_values < _PART_LEVEL)
        leading |= p_values == p_values.min(axis=0)
        named = (leading & is_real & (moves.sum(axis=0) >= _LARGE_MOVE)).any(axis=1)
        return {key.column for key, is_named in zip(rates, named, strict=True) if is_named}

    def columns(self, rate_level: float) -> list[ColumnDrift]:
        changes, n_classes = self._changes(), len(self._scorer.start)
        level = rate_level / (n_classes if n_classes > 2 else 1)  # Two are each other's mirror.
        n_used = max(sum(map(bool, self._weights.values())), 1)
        large = {name: list(filter(self._is_large, changes[name].values())) for name in changes}
        found = {n for n in changes if large[n] or self._moved_alone(changes[n], level / n_used)}
        rest = {name: changes[name][Key.of(name)] for name in changes if name not in found}
        found |= self._moved_together(rest, level)
        columns = []
        for name, terms in changes.items():
            own = terms[Key.of(name)]
            effects = [
                self._weights[key] * float(np.abs(rates.now - rates.then).sum() / 2)
                for key, change in terms.items()
                if (rates := change.rates)
            ]
            candidates = (large[name] or terms.values()) if name in found else [own]
            shown = max(candidates, key=lambda each: each.shift.excess)
            shown = shown if shown.moves else own
            columns.append(
                ColumnDrift(
                    column=name,
                    drifted=name in found,
                    effect=max(effects, default=0.0),
                    psi=shown.shift.psi,
                    p_value=shown.shift.p_value,
                    missing=own.missing,
                    training_missing=own.training_missing,
                    unseen=own.unseen,
                    moves=shown.moves[:MOST_MOVES],
                )
            )
        return columns


def _comparison(scorer: Scorer, key: Key) -> Comparison | None:
    """None for a term that changes with time alone, or whose columns' own terms say it all."""
    match shape := scorer.describe(key):
        case Lookup(axes=[axis]) if tables.moves_on(axis):
            return tables.TimeComparison(shape, axis) if key.is_own else None
        case Lookup(axes=[Categories() as axis]):
            return tables.CategoryComparison(shape, axis)
        case Lookup(axes=[Intervals(cycle=None) as axis]):
            return tables.BinComparison(shape, axis)
        case Lookup(axes=[Intervals() as axis]):
            dates = intervals_of(scorer.describe_column(key.column))
            return tables.CycleComparison(shape, axis, dates) if dates is not None else None
        case Lookup(axes=axes):
            return None if any(map(tables.moves_on, axes)) else tables.TableComparison(shape)
        case Combinations():
            return None
        case Normal():
            return NormalComparison(shape)
        case Linear():
            return VectorComparison(shape, scorer.tally.class_counts)
        case Tokens():
            return TextComparison(shape, scorer.tally.class_counts)
    raise unsupported(shape, "checked for drift")
