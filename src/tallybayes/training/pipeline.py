"""All of training. The estimators, the commands, Spark, `evaluate` and the audit call this."""

from tallybayes.encoder.cache import ENCODED
from tallybayes.model import Model, Plan
from tallybayes.model.tally import Tally
from tallybayes.notes import Notes
from tallybayes.training.advice import advise
from tallybayes.training.familiarity import with_familiarity
from tallybayes.training.groups import GroupedSample, find_groups
from tallybayes.training.inference import infer, settle
from tallybayes.training.parameters import Parameters, TunedParameters, no_rows
from tallybayes.training.search import finish_tuning, rows_to_tune_on, tune
from tallybayes.training.sources import Source


@ENCODED.keeping_all()
def train(source: Source, parameters: Parameters, notes: Notes) -> Model:
    """Make a model of a source's rows. What the user should know of it is added to `notes`."""
    asked = parameters.plan(source)
    if isinstance(parameters, TunedParameters):
        source = source.rereadable()
        plan, grouped = kinds_and_sample(source, asked, parameters, notes)
        plan, counted = tune(parameters.with_encoder(plan), grouped, parameters, notes)
        model = count(source, plan, notes, counted)
        finish_tuning(model, grouped, parameters, notes)
        model.plan = with_familiarity(model, grouped)
    else:
        if source.has_groups:
            source = source.rereadable()
            grouped = find_groups(source.sample(asked, TunedParameters.max_samples, seed=0))
            asked = asked.with_groups_of(grouped.large_group)
        plan = infer(asked, source.head(asked), notes)
        model = count(source, plan, notes)
    advise(model, asked, notes)
    return model


def kinds_and_sample(
    source: Source, asked: Plan, parameters: TunedParameters, notes: Notes
) -> tuple[Plan, GroupedSample]:
    """Draw the sample to tune on, and decide the kinds from it and from the first rows."""
    plan = infer(asked, source.head(asked), notes, tentative=True)
    sample = source.sample(asked, parameters.max_samples, parameters.random_state)
    grouped = find_groups(sample, source.group)
    return settle(plan, rows_to_tune_on(grouped), notes), grouped


def count(source: Source, plan: Plan, notes: Notes, counted: Tally | None = None) -> Model:
    """Count a source's rows into a new model, and refuse it if the settings do not suit them."""
    model = source.count(plan, notes, counted)
    if not model.classes:
        raise no_rows()
    model.settings.check_kinds()
    model.settings.check_classes(model.classes)
    model.check_values(model.settings)
    for key, part in model.tally.parts.items():
        part.check_scoring(model.scorer.scoring(key))
    return model
