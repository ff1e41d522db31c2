"""Tuning: from a plan and a sample of rows to a plan with its settings chosen."""

import dataclasses
import math

from tallybayes import progress
from tallybayes.display import counted, quoted
from tallybayes.kinds.base import Key
from tallybayes.kinds.registry import definition_of
from tallybayes.model import Model, Plan
from tallybayes.model.tally import Tally
from tallybayes.notes import Notes
from tallybayes.threads import ONE_BLAS_THREAD
from tallybayes.training.held_out import HeldOutTerms, classes_of, hold_out
from tallybayes.training.parameters import TunedParameters
from tallybayes.training.regression import fit_terms
from tallybayes.training.sample import Sample
from tallybayes.training.tuner import Tuner


def tune(plan: Plan, sample: Sample, parameters: TunedParameters, notes: Notes) -> Plan:
    """Choose what to count and how to score it, on the sample's own counts."""
    settings, rows, tally = plan.settings, sample.batch, Tally()
    settings.check_kinds()
    free = parameters.free_kinds(settings)
    choosers = {
        name: choose
        for name in settings.scored
        if name in free and (choose := definition_of(settings.kinds[name]).choose_counting)
    }
    if rows is not None:
        waiting = set(map(Key.of, choosers))
        tally.count(rows, {key: part for key, part in settings.parts.items() if key not in waiting})
    held, caveats = hold_out(sample, tally, settings)
    plan = _with_record(plan, sample, tally, parameters, caveats, notes)
    if rows is None or held is None:
        return plan
    classes = classes_of(rows, tally)
    with progress.step("Tuning") as step, ONE_BLAS_THREAD:
        chosen = {}
        for name, choose in choosers.items():
            step.update(f"Choosing how to count {quoted(name)}")
            chosen[name] = choose(name, rows, classes, held, fit_terms)
        step.update("Choosing smoothing and weights")
        tuner = Tuner(HeldOutTerms(tally, settings, held, free, chosen), parameters.free)
        tuner.choose_views(rows, classes)
        if parameters.most_pairs:
            step.update("Choosing pairs")
            tuner.choose_pairs(rows, classes, parameters.most_pairs)
        return _with_results(plan, tuner, sample, parameters)


def tune_scoring(model: Model, sample: Sample, parameters: TunedParameters, notes: Notes) -> Plan:
    """Choose again all that does not affect counting. The model has learnt the sample."""
    settings = model.settings
    held, caveats = hold_out(sample, model.tally, settings)
    plan = _with_record(model.plan, sample, model.tally, parameters, caveats, notes)
    if held is None:
        return plan
    with progress.step("Fitting the weights to all the counts"), ONE_BLAS_THREAD:
        terms = HeldOutTerms(model.tally, settings, held, parameters.free_kinds(settings))
        return _with_results(plan, Tuner(terms, parameters.free), sample, parameters)


def _with_record(
    plan: Plan,
    sample: Sample,
    tally: Tally,
    parameters: TunedParameters,
    caveats: list[str],
    notes: Notes,
) -> Plan:
    """Start the plan's record of its tuning, and tell the user of the caveats."""
    for caveat in caveats:
        notes.add(caveat)
    learnt = max(math.fsum(sample.totals.values()), math.fsum(tally.class_counts))
    record = {"notes": caveats, "rows": 0, "learnt": learnt, **parameters.record(plan.settings)}
    return dataclasses.replace(plan, tuning=record)


def _with_results(plan: Plan, tuner: Tuner, sample: Sample, parameters: TunedParameters) -> Plan:
    assert plan.tuning is not None
    settings = tuner.finish()
    if "missing" in parameters.free and settings.missing_is_value:
        # Where training's dicts leave keys out, that is how this data writes a blank.
        missing = "value" if sample.omits_keys else "blank"
        settings = dataclasses.replace(settings, missing=missing)
    if parameters.most_pairs:
        useful = tuple(pair for pair in settings.pairs if pair.weight)
        settings = dataclasses.replace(settings, pairs=useful)
    summary = f"Tuned by leave-one-out on {counted(len(tuner.held), 'distinct row')}"
    if tuner.held.copies:
        summary += ", each left out with its copies"
    results = {"rows": len(tuner.held), "notes": [f"{summary}.", *plan.tuning["notes"]]}
    return dataclasses.replace(plan, settings=settings, tuning={**plan.tuning, **results})
