"""Tuning: from a plan and a sample of rows to a plan with its settings chosen.

Every setting is chosen for a row unlike any that was learnt: one of a new group, on a later day.
The terms for familiar dates and groups are fitted afterwards, and are zero for such a row.
"""

import copy
import dataclasses
import math
from collections.abc import Mapping

import numpy as np

from tallybayes import progress
from tallybayes.data.batches import Batch
from tallybayes.data.frames import Name
from tallybayes.display import counted, quoted
from tallybayes.kinds.base import Key
from tallybayes.kinds.few_bins import FewBins
from tallybayes.kinds.leave_one_out import LeaveOneOut
from tallybayes.kinds.recurring import Recurring
from tallybayes.kinds.registry import definition_of
from tallybayes.model import Model, Plan
from tallybayes.model.settings import Settings
from tallybayes.model.tally import Tally
from tallybayes.notes import Notes
from tallybayes.threads import ONE_BLAS_THREAD
from tallybayes.training.groups import GroupedSample
from tallybayes.training.held_out import HeldOutTerms, classes_of, hold_out, hold_out_groups
from tallybayes.training.modest_settings import modest_settings
from tallybayes.training.parameters import TunedParameters
from tallybayes.training.recurring_rows import recurring_columns, weighed_recurring
from tallybayes.training.regression import fit_terms
from tallybayes.training.sample import Sample
from tallybayes.training.tuner import Tuner

_AMPLE_GROUPS = 200


def rows_to_tune_on(grouped: GroupedSample) -> Sample:
    """One row of each group, unless that would waste most of what a few large ones can tell."""
    if _labels_vary(grouped) and grouped.n_groups < _AMPLE_GROUPS:
        return grouped.sample
    return grouped.one_of_each()


def _labels_vary(grouped: GroupedSample) -> bool:
    """Whether groups hold so many contrasts that the weights should be fitted on all their rows."""
    return grouped.joins_rows and grouped.n_observations >= 2 * grouped.n_groups > 2


def tune(
    plan: Plan, grouped: GroupedSample, parameters: TunedParameters, notes: Notes
) -> tuple[Plan, Tally | None]:
    """Choose what to count and how to score it, on the sample's own counts.

    If the sample is all the rows, also give the counts of any texts, which are slow to make again.
    """
    settings = plan.settings
    settings.check_kinds()
    tuned_on = rows_to_tune_on(grouped)
    sample = tuned_on.select(settings.scored)
    rows, tally, free = sample.batch, Tally(), parameters.free_kinds(settings)
    choosers = {
        name: choose
        for name in settings.scored
        if name in free and (choose := definition_of(settings.kinds[name]).choose_counting)
    }
    if rows is None:
        return _recorded(plan, grouped, tally, parameters, [], 0, notes), None
    few_bins = FewBins(settings.kinds, rows, parameters.bins)
    settings = settings.deciding(few_bins.kinds)
    waiting = set(map(Key.of, choosers))
    tally.count(rows, {key: part for key, part in settings.parts.items() if key not in waiting})
    settings = settings.without_extrapolating([*tally.dates, *grouped.group_numbers])
    held, caveats = hold_out(sample, tally, settings)
    n_held, chosen = 0, {}
    if held is None:
        settings = modest_settings(settings, sample, tally, free, parameters.free)
    else:
        classes = classes_of(rows, tally)
        with progress.step("Tuning") as step, ONE_BLAS_THREAD:
            chosen = few_bins.held_out(settings.kinds, held)
            for name, choose in choosers.items():
                step.update(f"Choosing how to count {quoted(name)}")
                chosen[name] = choose(name, rows, classes, held, fit_terms)
            step.update("Choosing smoothing and weights")
            tuner = Tuner(HeldOutTerms(tally, settings, held, free, chosen), parameters.free)
            tuner.choose_views(rows, classes)
            step.update("Choosing pairs")
            tuner.choose_pairs(rows, classes, parameters.most_pairs)
            settings, n_held = _results(tuner, sample, parameters), len(tuner.held)
    # A scorecard could not hold this term.
    if not parameters.bins and (columns := recurring_columns(grouped, settings)):
        settings = dataclasses.replace(settings, recurring=Recurring(columns))
    plan = dataclasses.replace(plan, settings=settings)
    plan = _recorded(plan, grouped, tally, parameters, caveats, n_held, notes)
    return plan, _counts_of_all(chosen, tally, tuned_on, grouped.sample)


def _counts_of_all(
    chosen: Mapping[Name, LeaveOneOut], tally: Tally, tuned_on: Sample, sample: Sample
) -> Tally | None:
    """Turn counts of one row of each group into counts of every row."""
    parts = {Key.of(name): own for name, each in chosen.items() if (own := each.own_counts())}
    if not (parts and sample.complete and all(_pools_equal_texts(sample, k.column) for k in parts)):
        return None
    counted = copy.copy(tally)
    counted.parts, counted.class_counts = parts, tally.class_counts.copy()
    if len(excess := sample.less(tuned_on)):
        counted.count(excess, {})
    return counted


def _pools_equal_texts(sample: Sample, name: Name) -> bool:
    """A sample takes 9:00 and 09:00 for one value, though their tokens differ."""
    assert sample.batch is not None
    repeated = sample.batch.columns[name].take(np.flatnonzero(sample.times > 1))
    is_text = repeated.type in ("string", "category", "empty")
    return is_text and np.array_equal(repeated.hashes(), repeated.key_hashes())


def finish_tuning(
    model: Model, grouped: GroupedSample, parameters: TunedParameters, notes: Notes
) -> None:
    """Fit what had to wait until the model had counted every row."""
    # More rows make each estimate surer, which changes the best smoothing and weights.
    more_rows = not grouped.sample.complete and not grouped.joins_rows
    if more_rows or _labels_vary(grouped):
        model.adopt(tune_scoring(model, grouped, parameters, notes))
    weigh_recurring(model, grouped.sample)
    if (term := model.settings.recurring) and not term.weight:
        settings = dataclasses.replace(model.settings, recurring=None)
        model.adopt(dataclasses.replace(model.plan, settings=settings))


def weigh_recurring(model: Model, sample: Sample) -> None:
    if model.settings.recurring:
        with ONE_BLAS_THREAD:
            term = weighed_recurring(model, sample)
        settings = dataclasses.replace(model.settings, recurring=term)
        model.adopt(dataclasses.replace(model.plan, settings=settings))


def tune_scoring(
    model: Model, grouped: GroupedSample, parameters: TunedParameters, notes: Notes
) -> Plan:
    """Choose again all that does not affect counting. The model has learnt the sample."""
    settings, tally = model.settings.without_extrapolating(model.tally.dates), model.tally
    sample = grouped.one_of_each().select(settings.scored)
    if _labels_vary(grouped):
        held, caveats = hold_out_groups(grouped, tally, settings)
    else:
        if grouped.joins_rows:  # The model's counts hold the relatives of every row.
            tally = _counted(sample.batch, model)
        held, caveats = hold_out(sample, tally, settings)
    if held is None:
        return model.plan
    if held.folds is not None:
        tally = _counted(held.batch, model)
    with progress.step("Fitting the weights to all the counts"), ONE_BLAS_THREAD:
        terms = HeldOutTerms(tally, settings, held, parameters.free_kinds(settings))
        tuner = Tuner(terms, parameters.free)
        plan = dataclasses.replace(model.plan, settings=_results(tuner, sample, parameters))
    return _recorded(plan, grouped, model.tally, parameters, caveats, len(tuner.held), notes)


def _counted(rows: Batch | None, model: Model) -> Tally:
    """Count some rows as a model would, under all its classes."""
    assert rows is not None
    tally = Tally()
    tally.relabel(model.classes)
    tally.count(rows, dataclasses.replace(model.settings, recurring=None).parts)
    return tally


def _results(tuner: Tuner, sample: Sample, parameters: TunedParameters) -> Settings:
    settings = tuner.finish()
    if "missing" in parameters.free and settings.missing_is_value:
        # Where training's dicts leave keys out, that is how this data writes a blank.
        missing = "value" if sample.omits_keys else "blank"
        settings = dataclasses.replace(settings, missing=missing)
    if parameters.most_pairs:
        useful = tuple(pair for pair in settings.pairs if pair.weight)
        settings = dataclasses.replace(settings, pairs=useful)
    return settings


def _recorded(
    plan: Plan,
    grouped: GroupedSample,
    tally: Tally,
    parameters: TunedParameters,
    caveats: list[str],
    n_held: int,
    notes: Notes,
) -> Plan:
    """Record in the plan how it was tuned, and tell the user what they should know."""
    lines = list(caveats)
    if grouped.recur or grouped.joins_rows:
        line = f"{grouped.description()} The model is tuned for rows of new groups."
        if grouped.recur and grouped.too_many_to_remember:
            line += " There are too many to remember, so it scores a known group as a new one."
        lines.insert(0, line)
    found_unasked = grouped.groups is not None and bool(grouped.groups.columns)
    for line in lines if found_unasked else caveats:
        notes.add(line, topic=line if line in caveats else "groups")
    if n_held:
        left_out = "each with its group" if grouped.groups else "one at a time"
        lines.insert(0, f"Tuned by leaving out {counted(n_held, 'distinct row')}, {left_out}.")
    learnt = max(math.fsum(grouped.sample.totals.values()), math.fsum(tally.class_counts))
    record = {"notes": lines, "rows": n_held, "learnt": learnt}
    if grouped.groups and not grouped.groups.columns:
        record["groups"] = grouped.groups.given_in or True
    plan = plan.with_groups_of(grouped.large_group)
    return dataclasses.replace(plan, tuning=record | parameters.record(plan.settings))
