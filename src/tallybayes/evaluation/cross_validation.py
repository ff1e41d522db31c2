"""Cross-validating a way to train a model."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from tallybayes import progress
from tallybayes.data.batches import Batch
from tallybayes.data.examples import Examples
from tallybayes.data.frames import Name
from tallybayes.data.labels import Label, labels_of, union
from tallybayes.data.replay import rereadable
from tallybayes.display import quoted
from tallybayes.errors import InputError
from tallybayes.evaluation.result import Evaluation
from tallybayes.evaluation.trial import Trial
from tallybayes.notes import Notes
from tallybayes.training import LocalSource, Parameters, PlainParameters, train
from tallybayes.training.copies import copied_columns
from tallybayes.training.parameters import no_rows
from tallybayes.training.sample import seed_of
from tallybayes.training.splits import (
    CopySplit,
    FoldRows,
    FoldSplit,
    GroupSplit,
    RowSplit,
    RowValues,
    TimeSplit,
)
from tallybayes.validation import check_number

FOLDS = 5


def cross_validate(
    parameters: Parameters,
    examples: Examples,
    notes: Notes,
    folds: int = FOLDS,
    random_state: Any = 0,
    jobs: int = 1,
    *,
    groups: Any = None,
    time: Any = None,
    positive: Label = None,
    costs: Any = None,
) -> Evaluation:
    """Score each fold with a model that was trained, kinds, tuning and all, on other rows."""
    check_number("The number of folds", folds, 2, whole=True)
    if groups is not None and time is not None:
        raise InputError(
            "Folds are made by group or by time, not both: the one tests on new groups, and the "
            "other on later rows.",
            "Evaluate once with each.",
        )
    seed, rows = seed_of(random_state), rereadable(examples)
    # A series that was taken from X and left in it is that column too.
    column = groups if isinstance(groups, str) else getattr(groups, "name", None)
    if rows.layout.named and column in rows.layout.names:
        if not isinstance(groups, str):
            notes.add(
                f"X has a column {quoted(column)}, as groups is named, so it is not a feature."
            )
        kinds = _ignoring(column, parameters.kinds, rows.layout.names)
        parameters = dataclasses.replace(parameters, kinds=kinds)
    first_pass = _FirstPass(rows, parameters.kinds, jobs)
    split = _split(first_pass, folds, seed, groups, time, notes)
    trial = Trial(first_pass.classes, positive, costs, notes)
    for fold in range(split.n_folds):
        with progress.step(f"Fold {fold + 1} of {split.n_folds}", fold / split.n_folds):
            fold_rows = FoldRows(rows, split, fold)
            model = train(LocalSource(fold_rows, jobs), parameters, notes)
            for batch in fold_rows.held_out(model.layout, model.settings.scored, jobs):
                trial.add(model, batch, split.groups(batch))
    result = trial.result(held_out=True)
    return dataclasses.replace(result, folds=split.n_folds, split=split.name)


def _split(
    first_pass: "_FirstPass", folds: int, seed: int, groups: Any, time: Any, notes: Notes
) -> FoldSplit:
    rows = first_pass.rows
    if groups is not None:
        values = RowValues.parse("groups", groups, rows)
        return GroupSplit(first_pass.batches(values.columns), values, folds, seed, notes)
    if time is not None:
        values = RowValues.parse("time", time, rows)
        return TimeSplit(first_pass.batches(values.columns), values, folds, notes)
    split = RowSplit(sum(map(len, first_pass.batches([]))), folds, seed)
    if columns := copied_columns(LocalSource(rows, first_pass.jobs), first_pass.kinds):
        batches = rows.batches(first_pass.layout, columns, first_pass.jobs)
        return CopySplit(batches, columns, folds, seed)
    return split


def _ignoring(column: Name, kinds: Any, names: Iterable[Name]) -> dict[Name, Any]:
    """Change a `kinds` argument, for columns of these names, to ignore one of them."""
    if kinds is not None and not isinstance(kinds, Mapping):
        kinds = dict.fromkeys(names, kinds)
    return {**(kinds or {}), column: "ignore"}


class _FirstPass:
    """The look at every row that a split needs, which finds the classes on the way."""

    def __init__(self, rows: Examples, kinds: Any, jobs: int) -> None:
        self.rows, self.kinds, self.jobs = rows, kinds, jobs
        self._plan = PlainParameters(kinds=kinds).plan(LocalSource(rows))
        self.layout = self._plan.layout
        self.classes: list[Label] = []

    def batches(self, extra: list[Name]) -> Iterator[Batch]:
        # A stream is recorded in this pass, so it must read every column that later ones will.
        columns = list(dict.fromkeys([*self._plan.settings.learnt, *extra]))
        n_rows = 0
        for batch in self.rows.batches(self.layout, columns, self.jobs):
            self.classes = union(self.classes, labels_of(batch)[0])
            n_rows += len(batch)
            yield batch
        if not n_rows:
            raise no_rows()
