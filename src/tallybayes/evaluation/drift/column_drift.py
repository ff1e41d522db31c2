"""Drift, column by column: in full for `drift`, and by a sample while predicting."""

import itertools
import math
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.columns import Floats, mix
from tallybayes.data.frames import Frame, Name, frames_of
from tallybayes.display import listing, quoted
from tallybayes.errors import InputError
from tallybayes.evaluation.drift import tables
from tallybayes.evaluation.drift.changes import Change, Comparison, Rates, Repeats
from tallybayes.evaluation.drift.normals import NormalComparison
from tallybayes.evaluation.drift.results import MISSING_VALUES, ClassShare, ColumnDrift, Drift
from tallybayes.evaluation.drift.texts import TextComparison
from tallybayes.inspection.repeats import group_size, rows_in_a_group
from tallybayes.kinds.base import Key
from tallybayes.model import Model, as_model
from tallybayes.model.scorer import Scorer
from tallybayes.notes import Notes, warn
from tallybayes.terms import (
    Categories,
    Combinations,
    Intervals,
    Lookup,
    Normal,
    Tokens,
    intervals_of,
    unsupported,
)

# The levels of the two tests, each shared among the terms. A large index is far beyond chance, and
# its p-values run low in small groups: at 0.001, they raised 2 false alarms in 476 samples of 50.
_INDEX_LEVEL, _RATE_LEVEL = 1e-4, 0.03
# A change is large if it moves some class's share by a fifth. Where several columns do that
# together, each that has moved it by a twentieth is named.
_LARGE_MOVE, _PART_OF_MOVE = math.log(1.2), math.log(1.05)

_NOTE_ROWS = 2000
_FEWEST_NOTE_ROWS = 100  # A few rows are more likely picked by hand than drawn at random.
_MOST_NOTES = 3
_MANY_UNSEEN = 0.25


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
    offered = head[0].names if head and head[0].named and fitted.layout.named else None
    names = columns_to_compare(fitted, offered or fitted.layout.names)
    return compare(fitted, itertools.chain(head, frames), names, Notes(warn))


def columns_to_compare(model: Model, offered: Collection[Name]) -> list[Name]:
    """The columns that predicting needs, and those of weight zero that the rows have anyway."""
    wanted = {*model.settings.needed, *offered}
    return [name for name in model.settings.scored if name in wanted]


def compare(model: Model, frames: Iterator[Frame], names: list[Name], notes: Notes) -> Drift:
    """Do the work of `drift`, for these columns."""
    monitor, n_rows, predicted = _Monitor(model, names), 0, np.zeros(len(model.classes))
    for batch in model.batches(frames, notes, names=names):
        monitor.add(batch)
        probabilities = np.empty((len(batch), len(model.classes)))
        model.scorer.probabilities(batch, probabilities)
        predicted += probabilities.sum(axis=0)
        n_rows += len(batch)
    if not n_rows:
        raise InputError("There are no rows to compare with training.", "Give at least one.")
    columns = sorted(monitor.columns(_RATE_LEVEL), key=lambda each: (-each.effect, -each.psi))
    learnt = model.tally.class_counts / model.tally.class_counts.sum()
    shares = list(map(ClassShare, model.classes, learnt.tolist(), (predicted / n_rows).tolist()))
    drifted = [each.column for each in columns if each.drifted]
    # Tuning makes the mean probabilities of the training rows equal to the class shares.
    keeps_shares = model.tuning and model.settings.priors == "rows" and not model.tally.unweighted
    return Drift(n_rows, drifted, columns, shares, _keeps_shares=bool(keeps_shares))


class DriftNotes:
    """Checks a sample of the rows that are being predicted, and notes the columns that drifted."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._monitor: _Monitor | None = None
        self._share = 1.0

    def add(self, frame: Frame) -> None:
        model = self._model
        if self._monitor is None:
            if frame.n_rows < _FEWEST_NOTE_ROWS:
                return
            self._monitor = _Monitor(model, model.settings.needed)
            self._share = _NOTE_ROWS / frame.n_rows
        batch = Batch(model.layout.pick(frame, model.settings.needed, Notes()), range(frame.n_rows))
        if self._share < 1:
            drawn = np.random.default_rng(0).random(frame.n_rows) < self._share
            batch = batch.take(np.flatnonzero(drawn))
        self._monitor.add(batch)

    def report(self, notes: Notes) -> None:
        # Nobody asked for this check, so a false alarm must be far rarer than in `drift`.
        columns = self._monitor.columns(_INDEX_LEVEL) if self._monitor else []
        drifted = [c for c in columns if c.drifted and not self._is_remarked(c)]
        drifted.sort(key=lambda each: -each.psi)
        for each in drifted[:_MOST_NOTES]:
            is_outside = self._model.settings.kinds[each.column].reads == "quantity"
            is_outside = is_outside and (each.unseen or 0) > _MANY_UNSEEN
            notes.add(
                f"Column {quoted(each.column)} has drifted since training ({each.moves[0]}). "
                f"{'Check that its unit is the same. ' if is_outside else ''}"
                "For more, run tallybayes drift."
            )
        if others := drifted[_MOST_NOTES:]:
            notes.add(f"There is drift in {listing([c.column for c in others])} too.")

    def _is_remarked(self, found: ColumnDrift) -> bool:
        """Scoring has its own note for a tuned model's blanks, except in text."""
        move = found.moves[0]
        more_blanks = move.value == MISSING_VALUES and move.new > move.training
        return bool(self._model.tuning) and more_blanks and found.training_missing is not None


class _Monitor:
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
        self._repeats: dict[Name, Repeats] = {}

    def _measure_repeats(self, batch: Batch) -> None:
        """A column repeats as far as the new rows of one group agree in it."""
        columns = {name: batch.columns[name] for name in self._names}
        shared = {name: columns[name] for name in self._grouped if name in columns}
        groups = Batch(shared, batch.numbers).hashes()
        most = group_size(np.unique(groups, return_counts=True)[1])
        for name, column in columns.items():
            size = group_size(np.unique(mix(groups) + column.hashes(), return_counts=True)[1])
            agreement = (size - 1) / (most - 1) if most > 1 else 1
            self._repeats[name] = Repeats(1 + agreement * (self._size - 1), min(size, self._size))

    def add(self, batch: Batch) -> None:
        if self._grouped and not self._repeats:
            self._measure_repeats(batch)
        for comparison in self._comparisons.values():
            comparison.add(batch)

    def _changes(self) -> dict[Name, dict[Key, Change]]:
        """Each column's terms, its own first. A pair goes to the column that has changed more."""
        changes: dict[Name, dict[Key, Change]] = {name: {} for name in self._names}
        for key, comparison in self._comparisons.items():
            name = key.column
            if key.is_pair:
                name = max(key.columns, key=lambda n: _excess(changes[n][Key.of(n)]))
            changes[name][key] = comparison.change(self._repeats.get(name, Repeats()))
        return changes

    def columns(self, rate_level: float) -> list[ColumnDrift]:
        changes, n_classes = self._changes(), len(self._scorer.start)
        weights = {key: min(self._scorer.weight(key), 1) for key in self._comparisons}
        # One of two classes is the other's mirror image.
        n_tests = sum(map(bool, weights.values())) * (n_classes if n_classes > 2 else 1)
        moves = {name: np.zeros(n_classes) for name in changes}
        effects = dict.fromkeys(changes, 0.0)
        for name, terms in changes.items():
            for key, change in terms.items():
                if rates := change.rates:
                    distance = float(np.abs(rates.now - rates.then).sum() / 2)
                    effects[name] = max(effects[name], weights[key] * distance)
                    real = (
                        weights[key] * _log_ratios(rates) * (rates.p_values * n_tests < rate_level)
                    )
                    moves[name] = np.where(np.abs(real) > np.abs(moves[name]), real, moves[name])
        total = sum(moves.values(), np.zeros(n_classes))
        together = np.sign(total) * (np.abs(total) >= _LARGE_MOVE)

        columns = []
        for name, terms in changes.items():
            own = terms[Key.of(name)]
            large = [
                change
                for change in terms.values()
                if change.shift.p_value * len(weights) < _INDEX_LEVEL
                and _excess(change) >= change.large_psi
            ]
            moved = (np.abs(moves[name]) >= _LARGE_MOVE) | (moves[name] * together >= _PART_OF_MOVE)
            drifted = bool(large or moved.any())
            shown = max(large or terms.values(), key=_excess) if drifted else own
            shown = shown if shown.moves else own
            columns.append(
                ColumnDrift(
                    column=name,
                    drifted=drifted,
                    effect=effects[name],
                    psi=shown.shift.psi,
                    p_value=shown.shift.p_value,
                    missing=own.missing,
                    training_missing=own.training_missing,
                    unseen=own.unseen,
                    moves=shown.moves,
                )
            )
        return columns


def _excess(change: Change) -> float:
    return change.shift.psi - change.shift.chance


def _log_ratios(rates: Rates) -> Floats:
    return np.asarray(np.log((rates.now + 1e-12) / (rates.then + 1e-12)))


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
        case Tokens():
            return TextComparison(shape, scorer.tally.class_counts)
    raise unsupported(shape, "checked for drift")
