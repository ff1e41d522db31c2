"""Cross-validating a way to train a model."""

import contextlib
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
from tallybayes.evaluation.date_finder import DateFinder
from tallybayes.evaluation.result import Evaluation
from tallybayes.evaluation.trial import Question, Trial
from tallybayes.notes import Notes
from tallybayes.training import LocalSource, Parameters, PlainParameters, train
from tallybayes.training.copies import copied_columns
from tallybayes.training.parameters import no_rows
from tallybayes.training.sample import seed_of
from tallybayes.training.splits import (
    CopySplit,
    FamiliarSplit,
    FoldRows,
    FoldSplit,
    GroupSplit,
    GroupTimeSplit,
    HashedSplit,
    LatestSplit,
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
    threshold: Any = None,
    by: Any = None,
) -> Evaluation:
    """Score each fold with a model that was trained, kinds, tuning and all, on other rows."""
    check_number("The number of folds", folds, 2, whole=True)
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
    question = Question.parse(rows, positive, costs, threshold, by)
    named = None if groups is None else RowValues.parse("groups", groups, rows)
    times = None if time is None else RowValues.parse("time", time, rows)
    extra = [name for values in (named, times, question.by) if values for name in values.columns]
    run = _Run(rows, parameters, question, extra, jobs)

    by_group: HashedSplit | None = None
    if named:
        parts = min(folds, FOLDS) if times else folds
        by_group = GroupSplit(run.batches(named.columns), named, parts, seed, notes)
    elif not times and (columns := copied_columns(LocalSource(rows, jobs), parameters.kinds)):
        by_group = CopySplit(run.batches(columns), columns, folds, seed)

    split: FoldSplit
    ungrouped: FoldSplit
    if times:
        split = ungrouped = TimeSplit(run.batches(times.columns), times, folds, notes)
        if by_group:
            split = GroupTimeSplit(run.batches(extra), by_group, ungrouped)
    else:
        ungrouped = RowSplit(run.n_rows, by_group.n_folds if by_group else folds, seed)
        split = by_group or ungrouped
    result = run.evaluation(split, notes)
    if times:
        result = dataclasses.replace(result, ordered_by=times.column)
    if by_group:
        familiar = FamiliarSplit(run.batches([*extra, *by_group.columns]), ungrouped, by_group)
        result = dataclasses.replace(
            result,
            grouped_by=by_group.columns,
            familiar=run.aside(familiar, "Rows seen before"),
        )
    if not (named or times) and run.date is not None:
        dates = RowValues("time", run.date, None)
        # Learning from four fifths, as the folds do, so that only the order of time differs.
        with contextlib.suppress(InputError):  # It may hold one day, or something else further on.
            latest = LatestSplit(run.batches(dates.columns), dates, FOLDS - 1, Notes())
            later = run.aside(latest, "Later rows")
            result = dataclasses.replace(result, later=later, ordered_by=run.date)
    return result


def _ignoring(column: Name, kinds: Any, names: Iterable[Name]) -> dict[Name, Any]:
    """Change a `kinds` argument, for columns of these names, to ignore one of them."""
    if kinds is not None and not isinstance(kinds, Mapping):
        kinds = dict.fromkeys(names, kinds)
    return {**(kinds or {}), column: "ignore"}


class _Run:
    """Trains and tests on any split of some rows, after a first look at them all.

    Attributes
    ----------
    n_rows : int
    date : name or None
        The column of dates that runs through the rows, if one does.
    """

    def __init__(
        self,
        rows: Examples,
        parameters: Parameters,
        question: Question,
        extra: list[Name],
        jobs: int,
    ) -> None:
        self._rows, self._parameters, self._question, self._jobs = rows, parameters, question, jobs
        plan = PlainParameters(kinds=parameters.kinds).plan(LocalSource(rows))
        self._layout = plan.layout
        self._classes: list[Label] = []
        self.n_rows = 0
        dates = DateFinder(plan.settings.learnt)
        # A stream is recorded in this pass, so it must read every column that later ones will.
        for batch in self.batches([*plan.settings.learnt, *extra]):
            self._classes = union(self._classes, labels_of(batch)[0])
            self.n_rows += len(batch)
            dates.add(batch)
        if not self.n_rows:
            raise no_rows()
        self.date = dates.best()

    def batches(self, columns: list[Name]) -> Iterator[Batch]:
        return self._rows.batches(self._layout, list(dict.fromkeys(columns)), self._jobs)

    def evaluation(self, split: FoldSplit, notes: Notes) -> Evaluation:
        return self._tested(split, notes, "Fold").result(True, split.name)

    def aside(self, split: FoldSplit, task: str) -> Evaluation | None:
        """A further evaluation, if any rows suit it. Its notes would repeat the first one's."""
        trial = self._tested(split, Notes(), f"{task}, fold")
        return trial.result(True, split.name) if trial.scorecard.rows else None

    def _tested(self, split: FoldSplit, notes: Notes, task: str) -> Trial:
        trial, n_tests = Trial(self._classes, self._question, notes), len(split.tested)
        for done, fold in enumerate(split.tested):
            with progress.step(f"{task} {done + 1} of {n_tests}", done / n_tests):
                rows = FoldRows(self._rows, split, fold)
                model = train(LocalSource(rows, self._jobs), self._parameters, notes)
                columns = [*model.settings.scored, *self._question.columns]
                held_out = rows.held_out(model.layout, columns, self._jobs)
                trial.test(model, held_out, split.shown_as(fold), split.groups)
        return trial
