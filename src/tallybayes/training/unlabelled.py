"""Training with unlabelled rows too: their texts are counted under guessed classes.

Guesses rest on the labelled rows, so leaving one of those out would not be honest. Instead each
fold of them is scored with guesses that were made without it.
"""

import dataclasses
from typing import Any

import numpy as np

from tallybayes import progress
from tallybayes.data.batches import Batch
from tallybayes.data.columns import Array, ArrayColumn, Floats
from tallybayes.data.folds import deal
from tallybayes.data.frames import Name
from tallybayes.display import counted
from tallybayes.errors import InputError
from tallybayes.kinds.base import Counts, Key, Scoring
from tallybayes.kinds.leave_one_out import HeldOut, LeaveOneOut, Margins
from tallybayes.kinds.registry import definition_of
from tallybayes.kinds.text_em import GUESS_WEIGHT, NO_GUESS, Guesser
from tallybayes.model import Model, Plan
from tallybayes.notes import Notes
from tallybayes.training.groups import find_groups
from tallybayes.training.held_out import HeldOutTerms, classes_of, hold_out
from tallybayes.training.regression import fit_terms
from tallybayes.training.sample import Sample
from tallybayes.training.sources import Source
from tallybayes.training.tuner import Tuner
from tallybayes.training.weights import unit_of

_MOST_ROWS = 20_000  # Of each sort, labelled and unlabelled.
_MOST_POSTERIORS = 2**22  # Unlabelled rows × classes.
_MOST_HELD_ROWS = 2000
_FOLDS = 5
_CLEAR_HARM = 3.0  # A rise in the summed log-loss: a likelihood ratio of 20 against the guesses.
_ALSO_COUNTS = "; it also counts"


def without_guesses(plan: Plan) -> Plan:
    """The same plan, with no mention of unlabelled rows in the reasons for its kinds."""
    reasons = {name: reason.partition(_ALSO_COUNTS)[0] for name, reason in plan.reasons.items()}
    return dataclasses.replace(plan, reasons=reasons)


def add_guesses(model: Model, labelled: Source, unlabelled: Any, notes: Notes) -> int:
    """Add guesses to a model that has just learnt the `labelled` rows, and give their number.

    `unlabelled` holds rows as for predicting.
    """
    names = model.settings.reading("text")
    if not names:
        raise InputError(
            "Unlabelled rows can only add to text columns, and the model has none.",
            "Leave them out, or declare one with kinds={column: 'text'}.",
            "Leave out --unlabelled, or declare one with --kind COLUMN=text.",
        )
    others = _sample(model, unlabelled, names, notes)
    if others is None:
        notes.add("There are no unlabelled rows, so the model has learnt only the labelled ones.")
        return 0
    if len(model.classes) == 1:
        return 0
    grouped = find_groups(labelled.sample(model.plan, _MOST_ROWS, 0))
    # The model's counts hold each row's relatives, so only exact repeats can be left out with it.
    sample = (grouped.sample if grouped.joins_rows else grouped.one_of_each()).select(
        model.settings.scored
    )
    with progress.step("Guessing the classes of the unlabelled rows"):
        return _Guesses(model, sample, others).adopt(notes)


def _sample(model: Model, X: Any, names: list[Name], notes: Notes) -> Batch | None:
    sample = Sample(min(_MOST_ROWS, _MOST_POSTERIORS // len(model.classes)), 0)
    for batch in model.batches(X, notes, names=names):
        columns = {name: batch.columns[name] for name in names}
        sample.add(Batch(columns, batch.numbers, ArrayColumn(np.zeros(len(batch), np.int64))))
    return sample.batch


class _CrossFitted(LeaveOneOut):
    def __init__(self, kind: Any, held: HeldOut, logs: Floats) -> None:
        super().__init__(kind, held)
        self._logs = logs

    def margins(self, scoring: Scoring) -> Margins:
        return Margins.of(self._logs[: len(self.held)], self.held.classes)


class _Guesses:
    def __init__(self, model: Model, labelled: Sample, unlabelled: Batch) -> None:
        assert labelled.batch is not None
        self._model, self._unlabelled = model, unlabelled
        self._names = model.settings.reading("text")
        self._classes = classes_of(labelled.batch, model.tally)
        held, _ = hold_out(labelled, model.tally, model.settings)
        self._held = held and held.first(_MOST_HELD_ROWS)
        self._unit = held.unit if held else 1.0
        self._weights = labelled.batch.row_weights() / self._unit
        self._guesser = Guesser(self._names, labelled.batch, unlabelled, model.tally.class_counts)

    def adopt(self, notes: Notes) -> int:
        """Add the guesses and weigh the terms again, unless they clearly do harm.

        Give the number that were added.
        """
        model, held = self._model, self._held
        if held:
            without, with_guesses = self._cross_fit(held)
            if _summed_loss(held, with_guesses) > _summed_loss(held, without) + _CLEAR_HARM:
                notes.add(
                    "The unlabelled rows were not used, since guessing their classes made the "
                    "model worse on the labelled ones. They help most when classes are topics."
                )
                return 0
            if model.tuning:
                self._weigh_again(held, with_guesses)
        guesses = self._guesser.guess(self._classes, self._weights)
        n_guesses = int((guesses != NO_GUESS).sum())
        n_rows = counted(n_guesses, "unlabelled row")
        for name in self._names:
            model.tally.of(name).add(self._guessed_counts(name, guesses))
        addition = f"{_ALSO_COUNTS} {n_rows} under guessed classes"
        reasons = {name: model.reasons[name] + addition for name in self._names}
        model.adopt(model.plan.deciding({}, reasons))
        return n_guesses

    def _counts(self, name: Name, rows: Batch, classes: Array, weights: Floats) -> Counts:
        kind = self._model.settings.kinds[name]
        counts = definition_of(kind).counts(name, kind, len(self._model.classes))
        counts.count(dataclasses.replace(rows, weights=weights), classes.astype(np.int32))
        return counts

    def _guessed_counts(self, name: Name, guesses: Array) -> Counts:
        rows = np.flatnonzero(guesses != NO_GUESS)
        weights = np.full(len(rows), GUESS_WEIGHT * self._unit)
        return self._counts(name, self._unlabelled.take(rows), guesses[rows], weights)

    def _cross_fit(self, held: HeldOut) -> tuple[dict[Name, Floats], dict[Name, Floats]]:
        """Each text column's terms for the held rows: without guesses, and with them."""
        shape, folds = (len(held), held.n_classes), deal(held.classes, _FOLDS)
        without = {name: np.zeros(shape) for name in self._names}
        with_guesses = {name: np.zeros(shape) for name in self._names}
        for fold in np.unique(folds):
            rows = np.flatnonzero(folds == fold)
            out, weights = held.take(rows), self._weights.copy()
            weights[out.indices] -= out.amounts / self._unit
            guesses = self._guesser.guess(self._classes, weights)
            for name in self._names:
                taken = self._counts(name, out.batch, out.classes, out.amounts)
                rest = self._model.tally.of(name).minus(taken)
                without[name][rows] = self._logs(rest, out.batch)
                rest.add(self._guessed_counts(name, guesses))
                with_guesses[name][rows] = self._logs(rest, out.batch)
        return without, with_guesses

    def _logs(self, counts: Counts, rows: Batch) -> Floats:
        settings, tally = self._model.settings, self._model.tally
        kind = settings.kinds[counts.name]
        scoring = settings.scoring(Key.of(counts.name), kind, tally.class_counts)
        logs = np.zeros((len(rows), len(tally.classes)))
        terms = definition_of(kind).terms(counts, dataclasses.replace(scoring, weight=1.0))
        terms.add_to(logs, rows)
        return logs

    def _weigh_again(self, held: HeldOut, logs: dict[Name, Floats]) -> None:
        model = self._model
        texts = {name: _CrossFitted(model.settings.kinds[name], held, logs[name]) for name in logs}
        tuner = Tuner(HeldOutTerms(model.tally, model.settings, held, counted_apart=texts), ())
        model.adopt(dataclasses.replace(model.plan, settings=tuner.finish()))


def _summed_loss(held: HeldOut, logs: dict[Name, Floats]) -> float:
    """The log-loss of the text columns alone, each at its best weight."""
    terms = [Margins.of(each, held.classes).dense() for each in logs.values()]
    ones = np.ones(len(terms))
    fit = fit_terms(held, [term * unit_of(term) for term in terms], ones, ones / 10, ones)
    return fit.loss * float(held.weights.sum())
