"""Drift, column by column: in full for `drift`, and by a sample while predicting."""

import itertools
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.frames import Frame, Name, frames_of
from tallybayes.display import listing, quoted
from tallybayes.errors import InputError
from tallybayes.evaluation.drift.monitor import INDEX_LEVEL, RATE_LEVEL, SAMPLED_ROWS, Monitor
from tallybayes.evaluation.drift.results import MISSING_VALUES, ClassShare, ColumnDrift, Drift
from tallybayes.model import Model, as_model
from tallybayes.notes import Notes, warn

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
    monitor, n_rows, predicted = Monitor(model, names), 0, np.zeros(len(model.classes))
    for batch in model.batches(frames, notes, names=names):
        monitor.add(batch)
        probabilities = np.empty((len(batch), len(model.classes)))
        model.scorer.probabilities(batch, probabilities)
        predicted += probabilities.sum(axis=0)
        n_rows += len(batch)
    if not n_rows:
        raise InputError("There are no rows to compare with training.", "Give at least one.")
    columns = sorted(monitor.columns(RATE_LEVEL), key=lambda each: (-each.effect, -each.psi))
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
        self._monitor: Monitor | None = None
        self._share = 1.0

    def add(self, frame: Frame) -> None:
        model = self._model
        if self._monitor is None:
            if frame.n_rows < _FEWEST_NOTE_ROWS:
                return
            self._monitor = Monitor(model, model.settings.needed)
            self._share = SAMPLED_ROWS / frame.n_rows
        batch = Batch(model.layout.pick(frame, model.settings.needed, Notes()), range(frame.n_rows))
        if self._share < 1:
            drawn = np.random.default_rng(0).random(frame.n_rows) < self._share
            batch = batch.take(np.flatnonzero(drawn))
        self._monitor.add(batch)

    def report(self, notes: Notes) -> None:
        # Nobody asked for this check, so a false alarm must be far rarer than in `drift`.
        columns = self._monitor.columns(INDEX_LEVEL) if self._monitor else []
        drifted = [c for c in columns if c.drifted and not self._is_remarked(c)]
        drifted.sort(key=lambda each: -each.psi)
        for each in drifted[:_MOST_NOTES]:
            if each.missing == 1:
                notes.add(f"These rows have nothing in {quoted(each.column)}, unlike training.")
                continue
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
