"""`evaluate`, and testing a fitted model on labelled rows."""

import copy
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.examples import Examples
from tallybayes.data.frames import Name
from tallybayes.data.labels import Label
from tallybayes.display import listing
from tallybayes.evaluation.cross_validation import FOLDS, cross_validate
from tallybayes.evaluation.result import Evaluation
from tallybayes.evaluation.totals import EvaluationOptions, EvaluationTotals, groups_of_related_rows
from tallybayes.model import Model, as_model
from tallybayes.model.holder import is_fitted
from tallybayes.model.tally import Tally
from tallybayes.notes import Notes, warn
from tallybayes.threads import thread_count
from tallybayes.training.parameters import examples_for, parameters_in
from tallybayes.training.splits import find_groups_among


def assess(
    model: Model,
    examples: Examples,
    options: EvaluationOptions,
    notes: Notes,
    jobs: int = 1,
    columns: list[Name] | None = None,
) -> Evaluation:
    """Score a fitted model on labelled rows, reading `columns` or else those that it needs."""
    columns = model.settings.needed if columns is None else columns
    names = tuple(dict.fromkeys([*model.layout.names, *options.columns]))
    parts = {key: kind for key, kind in model.settings.parts.items() if model.scorer.weight(key)}
    totals, seen = EvaluationTotals(model.scorer.tally.classes, options, notes), Tally()

    def counted(batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            yield batch
            if seen.class_counts.sum() < model.tally.class_counts.sum():
                seen.count(batch, parts)

    batches = examples.batches(
        replace(model.layout, names=names), [*columns, *options.columns], jobs
    )
    # A stream is read once, so its groups are found from its start.
    head = list(itertools.islice(batches, 1))
    features = (replace(batch, columns={n: batch.columns[n] for n in columns}) for batch in head)
    groups = groups_of_related_rows(find_groups_among(features))
    totals.test(model, counted(itertools.chain(head, batches)), groups)
    totals.remarks.report()
    if unknown := totals.overall.classes[len(model.classes) :]:
        notes.add(f"The model has no class {listing(unknown)}, so those rows count as wrong.")
    learnt = _is_training_data(model, seen, totals.overall.rows)
    if learnt:
        notes.add(
            "These are the rows that the model learnt from, so the scores are optimistic. "
            "Test on other rows, or cross-validate."
        )
    return totals.result(held_out=False if learnt else None)


def _is_training_data(model: Model, seen: Tally, rows: float) -> bool:
    as_many = np.isclose(rows, model.tally.class_counts.sum(), rtol=1e-9, atol=0)
    if not as_many or not seen.parts:
        return False
    learnt = copy.copy(model.tally)
    learnt.parts = {key: learnt.parts[key] for key in seen.parts}
    return learnt.includes(seen)


def evaluate(
    model: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    folds: int | None = None,
    random_state: Any = 0,
    groups: Any = None,
    time: Any = None,
    positive: Label = None,
    costs: Any = None,
    threshold: Any = None,
    by: Any = None,
) -> Evaluation:
    """Measure a fitted model on test rows, or cross-validate an estimator.

    Parameters
    ----------
    model : NaiveBayes or NaiveBayesCV
        If it is fitted, it is scored on these rows. If not, or if `folds`, `groups` or `time` is
        given, its parameters are cross-validated on them, and it stays as it is.
    X, y, sample_weight
        As for `fit`.
    folds : int, optional
        How many stratified folds; 5 by default. Each is tuned afresh, without its test rows.
    random_state : int
        Seeds the dealing of rows into folds.
    groups : str or array-like of shape (n_rows,), optional
        Keep the rows of each group in one fold. A column that is named here is not a feature.
        By default, groups are found from the data.
    time : str or array-like of shape (n_rows,), optional
        Dates, numbers or periods such as 2024Q1. Cut the rows into `folds` + 1 periods, and test
        on each but the first with a model of those before it; with `groups`, of other groups.
    positive : label, optional
        The class for `average_precision`, `thresholds` and `segments`; by default the one that
        has a `threshold`, or else the rarer of two.
    costs, threshold : optional
        As for `decide`. Accuracy, precision, recall and the confusion matrix then follow those
        decisions, and with costs the result has their `cost`.
    by : str or array-like of shape (n_rows,), optional
        Score the rows of each value here apart, in `segments`. It need not be a feature.

    Returns
    -------
    Evaluation
    """
    parameters, notes = parameters_in(model, "evaluate"), Notes(warn)
    jobs = thread_count(model.n_jobs)
    if is_fitted(model) and folds is None and groups is None and time is None:
        fitted = as_model(model)
        examples = fitted.examples(X, y, sample_weight, notes, any_label_type=True)
        options = EvaluationOptions.parse(examples, positive, costs, threshold, by)
        return assess(fitted, examples, options, notes, jobs)
    examples = examples_for(parameters, X, y, sample_weight, notes)
    options = EvaluationOptions.parse(examples, positive, costs, threshold, by)
    folds = FOLDS if folds is None else folds
    return cross_validate(
        parameters, examples, options, notes, folds, random_state, jobs, groups, time
    )
