"""Cross-validating a way to train a model."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from tallybayes import progress
from tallybayes.data.batches import Batch
from tallybayes.data.examples import Examples
from tallybayes.data.frames import Name
from tallybayes.data.labels import Label, labels_of, union
from tallybayes.data.replay import rereadable
from tallybayes.display import counted, quoted
from tallybayes.encoder.cache import ENCODED
from tallybayes.errors import InputError
from tallybayes.evaluation.date_finder import DateFinder
from tallybayes.evaluation.result import Evaluation
from tallybayes.evaluation.totals import EvaluationOptions, EvaluationTotals, groups_of_related_rows
from tallybayes.notes import Notes
from tallybayes.training import LocalSource, Parameters, PlainParameters, train
from tallybayes.training.parameters import no_rows
from tallybayes.training.sample import seed_of
from tallybayes.training.splits import (
    FamiliarSplit,
    FoldRows,
    FoldSplit,
    GroupSplit,
    GroupTimeSplit,
    LatestSplit,
    RowSplit,
    RowValues,
    TimeSplit,
    find_groups_among,
)
from tallybayes.validation import check_number

FOLDS = 5


@ENCODED.keeping_all()
def cross_validate(
    parameters: Parameters,
    examples: Examples,
    options: EvaluationOptions,
    notes: Notes,
    folds: int,
    random_state: Any,
    jobs: int,
    groups: Any,
    time: Any,
) -> Evaluation:
    """Score each fold with a model that was trained, kinds, tuning and all, on other rows."""
    check_number("The number of folds", folds, 2, whole=True)
    examples.group_by(groups)
    seed, rows = seed_of(random_state), rereadable(examples)
    if rows.group is not None:
        if not isinstance(groups, str):
            notes.add(
                f"X has a column {quoted(rows.group)}, as groups is named, so it is not a feature."
            )
        if isinstance(parameters.kinds, Mapping):
            parameters = replace(parameters, kinds={**parameters.kinds, rows.group: "ignore"})
    times = None if time is None else RowValues.parse("time", time, rows)
    run = _Run(rows, parameters, options, times.columns if times else [], jobs)

    ungrouped: FoldSplit
    split: FoldSplit | None
    by_group = None
    # Later rows are tested as they would come, new and familiar alike, unless groups are named.
    if run.groups and (groups is not None or not times):
        k = min(folds, FOLDS) if times else folds
        by_group = GroupSplit(run.batches(run.groups.columns), run.groups, k, seed)
        _check_groups(by_group, k, rows.group, notes)
    if times:
        ungrouped = TimeSplit(run.batches(times.columns), times, folds, notes)
        split = None
        if by_group:
            split = GroupTimeSplit(run.batches(times.columns), by_group, ungrouped)
    else:
        ungrouped = RowSplit(run.n_rows, by_group.n_folds if by_group else folds, seed)
        split = by_group
    result = run.evaluation(split or ungrouped, notes)
    if times:
        result = replace(result, ordered_by=times.column)
    if by_group:
        named: list[Name] = [] if rows.group is None else [rows.group]
        familiar = run.familiar(ungrouped) if groups is not None or run.groups_recur else None
        result = replace(result, grouped_by=named or by_group.columns, familiar=familiar)
    if groups is None and times is None and (later := run.later(notes)):
        result = replace(result, later=later, ordered_by=run.date)
    return result


def _check_groups(split: GroupSplit, k: int, column: Name | None, notes: Notes) -> None:
    by = "" if column is None else f" by {quoted(column)}"
    in_groups = f"The rows are in {counted(split.n_folds, 'group')}{by}"
    if split.n_folds < 2:
        raise InputError(
            f"{in_groups}, so there is no other to test on.", "Give at least two groups."
        )
    if split.n_folds < k:
        notes.add(f"{in_groups}, so there are {split.n_folds:,} folds, not {k:,}.")
    if split.n_blank:
        notes.add(
            f"The group is missing in {counted(split.n_blank, 'row')}. "
            "Each is taken as a group of its own."
        )


class _Run:
    """Trains and tests on any split of some rows, after a first look at them all.

    Attributes
    ----------
    n_rows : int
    groups : Groups or None
        Those that were named, or else those that tuning would find.
    groups_recur : bool
        Whether enough rows repeat others to expect more of them.
    date : name or None
        The column of dates that runs through the rows, if one does.
    """

    def __init__(
        self,
        rows: Examples,
        parameters: Parameters,
        options: EvaluationOptions,
        extra: list[Name],
        jobs: int,
    ) -> None:
        self._rows, self._parameters, self._options, self._jobs = rows, parameters, options, jobs
        plan = PlainParameters(kinds=parameters.kinds).plan(LocalSource(rows))
        self._layout = plan.layout
        self._classes: list[Label] = []
        self.n_rows = 0
        learnt = plan.settings.learnt
        dates = DateFinder(learnt)

        def first_pass() -> Iterator[Batch]:
            # A stream is recorded in this pass, so it must read every column that later ones will.
            for batch in self.batches([*learnt, *extra, *options.columns]):
                self._classes = union(self._classes, labels_of(batch)[0])
                self.n_rows += len(batch)
                dates.add(batch)
                yield replace(batch, columns={name: batch.columns[name] for name in learnt})

        grouped = find_groups_among(first_pass())
        if not self.n_rows:
            raise no_rows()
        self.groups, self.groups_recur = groups_of_related_rows(grouped), grouped.recur
        self.date = dates.best()

    def batches(self, columns: Iterable[Name]) -> Iterator[Batch]:
        return self._rows.batches(self._layout, list(dict.fromkeys(columns)), self._jobs)

    def evaluation(self, split: FoldSplit, notes: Notes) -> Evaluation:
        return self._tested(split, notes, "Fold").result(True, split.name)

    def familiar(self, split: FoldSplit) -> Evaluation | None:
        """Test on the rows whose group is among those learnt, in a split that ignores groups."""
        assert self.groups is not None
        batches = self.batches([*split.columns, *self.groups.columns])
        return self._further(FamiliarSplit(batches, split, self.groups), "Rows seen before")

    def later(self, notes: Notes) -> Evaluation | None:
        """Test on the latest fifth. Learning from the rest, as folds do, leaves time to differ."""
        if self.date is None:
            return None
        dates = RowValues("time", self.date, None)
        try:
            split = LatestSplit(self.batches(dates.columns), dates, FOLDS - 1, Notes())
            return self._further(split, "Later rows")
        except InputError as error:  # Nobody asked for this, so it must not stop the rest.
            notes.add(f"Later rows were not tested by {quoted(self.date)}. {error.problem}")
            return None

    def _further(self, split: FoldSplit, task: str) -> Evaluation | None:
        """A further evaluation, if any rows suit it. Its notes would repeat the first one's."""
        totals = self._tested(split, Notes(), f"{task}, fold")
        return totals.result(True, split.name) if totals.overall.rows else None

    def _tested(self, split: FoldSplit, notes: Notes, task: str) -> EvaluationTotals:
        totals, n_tests = EvaluationTotals(self._classes, self._options, notes), len(split.tested)
        for done, fold in enumerate(split.tested):
            with progress.step(f"{task} {done + 1} of {n_tests}", done / n_tests):
                rows = FoldRows(self._rows, split, fold)
                model = train(LocalSource(rows, self._jobs), self._parameters, notes)
                columns = [*model.settings.scored, *self._options.columns]
                columns += self.groups.columns if self.groups else ()
                held_out = rows.held_out(model.layout, columns, self._jobs)
                totals.test(model, held_out, self.groups, split.shown_as(fold))
        return totals
