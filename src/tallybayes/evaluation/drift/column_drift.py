"""Drift, column by column: in full for `drift`, and by a sample while predicting."""

import itertools
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.frames import Frame, Name, frames_of
from tallybayes.display import listing, quoted
from tallybayes.errors import InputError
from tallybayes.evaluation.drift.categories import CategoryComparison
from tallybayes.evaluation.drift.comparisons import Change, Comparison
from tallybayes.evaluation.drift.effects import effect_for
from tallybayes.evaluation.drift.quantities import BinComparison, CycleComparison, MomentComparison
from tallybayes.evaluation.drift.results import MISSING_VALUES, ColumnDrift, Drift
from tallybayes.evaluation.drift.texts import TokenComparison
from tallybayes.model import Model, as_model
from tallybayes.notes import Notes, warn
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

_EFFECT_ROWS = 5000  # Of each batch.
_NOTE_ROWS = 2000
_FEWEST_NOTE_ROWS = 100  # A few rows are more likely picked by hand than drawn at random.
_MOST_NOTES = 3
_LEAST_TRAINING_WEIGHT = 20  # With less, hardly any change is beyond chance.
_MANY_OUTSIDE = 0.25

# The tests' level, shared among the columns. Their p-values run low when groups hold few rows: at
# 0.001, models of 200 rows raised 2 false alarms in 476 samples of 50.
_FALSE_ALARMS = 1e-4


def drift(model: Any, X: Any) -> Drift:
    """Compare new rows with those that a model learnt, column by column.

    The model's tally stands for the training rows, so they are not needed. Nor are labels.

    Parameters
    ----------
    model : NaiveBayes or NaiveBayesCV
        Fitted.
    X
        As for `predict`. A stream is read a piece at a time.

    Returns
    -------
    Drift

    Examples
    --------
    >>> from tallybayes import NaiveBayes
    >>> months = [{"tenure": i % 72, "plan": "ab"[i % 2]} for i in range(720)]
    >>> model = NaiveBayes().fit(months, [row["tenure"] < 12 for row in months])
    >>> years = [{**row, "tenure": row["tenure"] / 12} for row in months]
    >>> drift(model, months).drifted, drift(model, years).drifted
    ([], ['tenure'])
    """
    fitted = as_model(model)
    frames = frames_of(X, fitted.layout.form)
    head = list(itertools.islice(frames, 1))
    by_name = head and head[0].named and fitted.layout.named
    names = columns_to_compare(fitted, head[0].names if by_name else fitted.layout.names)
    return compare(fitted, itertools.chain(head, frames), names, Notes(warn))


def columns_to_compare(model: Model, offered: Collection[Name]) -> list[Name]:
    """The columns that predicting needs, and those of weight zero that the rows have anyway."""
    wanted = {*model.settings.needed, *offered}
    return [name for name in model.settings.scored if name in wanted]


def compare(model: Model, frames: Iterator[Frame], names: list[Name], notes: Notes) -> Drift:
    """Do the work of `drift`, for these columns."""
    comparisons = ColumnComparisons(model, names)
    scorer = model.scorer
    effects = {key: effect_for(scorer, key) for key in scorer.parts if scorer.weight(key)}
    sampler = _Sampler(_EFFECT_ROWS)
    n_rows = 0
    for batch in model.batches(frames, notes, names=names):
        n_rows += len(batch)
        comparisons.add(batch)
        sample = batch.take(sampler.rows(len(batch)))
        for effect in effects.values():
            effect.add(sample)
    if not n_rows:
        raise InputError("There are no rows to compare with training.", "Give at least one.")
    _note_light_weights(model, notes)

    changes, drifted = comparisons.changes()
    by_column = dict.fromkeys(changes, 0.0)
    for key, effect in effects.items():
        # A pair's effect is shared by its columns, in proportion to their changes.
        indices = {name: changes[name].shift.psi for name in key.columns}
        total = sum(indices.values())
        for name, psi in indices.items():
            by_column[name] += effect.distance() * (psi / total if total else 1 / len(indices))
    columns = [
        ColumnDrift(
            column=name,
            drifted=name in drifted,
            effect=min(by_column[name], 1.0),
            psi=change.shift.psi,
            p_value=change.shift.p_value,
            missing=change.missing,
            training_missing=change.training_missing,
            unseen=change.unseen,
            moves=change.moves,
        )
        for name, change in changes.items()
    ]
    columns.sort(key=lambda each: (-each.effect, -each.psi))
    return Drift(n_rows, [each.column for each in columns if each.drifted], columns)


class DriftNotes:
    """Checks a sample of the rows that are being predicted, and notes the columns that drifted."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._comparisons: ColumnComparisons | None = None

    @cached_property
    def _sampler(self) -> "_Sampler":
        """Made only when needed, since importing `numpy.random` slows a small prediction."""
        return _Sampler(_NOTE_ROWS)

    def add(self, frame: Frame) -> None:
        if self._comparisons is None:
            if frame.n_rows < _FEWEST_NOTE_ROWS:
                return
            self._comparisons = ColumnComparisons(self._model, self._model.settings.needed)
        columns = self._model.layout.pick(frame, self._comparisons.names, Notes())
        batch = Batch(columns, range(frame.n_rows))
        self._comparisons.add(batch.take(self._sampler.rows(frame.n_rows)))

    def report(self, notes: Notes) -> None:
        if self._comparisons is None:
            return
        changes, drifted = self._comparisons.changes()
        drifted.sort(key=lambda name: -changes[name].shift.psi)
        for name in drifted[:_MOST_NOTES]:
            notes.add(f"{_describe(name, changes[name])} For more, run tallybayes drift.")
        if others := drifted[_MOST_NOTES:]:
            notes.add(f"There is drift in {listing(others)} too.")


def _note_light_weights(model: Model, notes: Notes) -> None:
    """The tests take weight for rows, so weights that sum to 1 would hide any drift."""
    weights = model.tally.class_counts
    if weights.sum() < _LEAST_TRAINING_WEIGHT and (weights % 1).any():
        notes.add(
            f"The training rows weigh {weights.sum():.3g} in all, which is taken for as many rows, "
            "too few to show drift. Train with weights that average 1, or decay less."
        )


def _describe(name: Name, change: Change) -> str:
    if change.missing == 1:
        return f"These rows have nothing in {quoted(name)}, unlike training."
    if change.training_range and (change.unseen or 0) > _MANY_OUTSIDE:
        low, high = change.training_range
        return (
            f"Many values of {quoted(name)} are outside the range in training, {low} to {high}. "
            "Check that its unit is the same."
        )
    largest = change.moves[0]
    if largest.value == MISSING_VALUES and largest.new > largest.training:
        return (
            f"Column {quoted(name)} is blank in {largest.new:.0%} of these rows, far more often "
            "than in training."
        )
    return f"Column {quoted(name)} has drifted since training ({largest})."


class _Sampler:
    """Draws the same share of every batch: as much as leaves `size` rows of the first."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._share: float | None = None
        self._random = np.random.default_rng(0)

    def rows(self, n_rows: int) -> Any:
        if self._share is None:
            self._share = min(1.0, self._size / n_rows)
        if self._share == 1:
            return slice(None)
        return np.sort(self._random.choice(n_rows, round(self._share * n_rows), replace=False))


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
    own = model.scorer.describe_column(name)
    views = [model.scorer.describe(view.key) for view in model.settings.kinds[name].views_of(name)]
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
