"""All of training. The estimators, the commands, Spark, `evaluate` and the audit call this."""

from tallybayes.model import Model, Plan
from tallybayes.notes import Notes
from tallybayes.training.advice import advise
from tallybayes.training.inference import infer, settle
from tallybayes.training.parameters import Parameters, TunedParameters, no_rows
from tallybayes.training.search import tune, tune_scoring
from tallybayes.training.sources import Source


def train(source: Source, parameters: Parameters, notes: Notes) -> Model:
    """Make a model of a source's rows. What the user should know of it is added to `notes`."""
    asked = parameters.plan(source)
    if isinstance(parameters, TunedParameters):
        source = source.rereadable()
        plan = infer(asked, source.head(asked), notes, tentative=True)
        sample = source.sample(asked, parameters.max_samples, parameters.random_state)
        plan = settle(plan, sample, notes)
        # Rows that differ only in an ignored column are the same row to the model.
        sample = sample.select(plan.settings.scored)
        plan = tune(plan, sample, parameters, notes)
        model = count(source, plan, notes)
        if not sample.complete:
            # More rows make each estimate surer, which changes the best smoothing and weights.
            model.adopt(tune_scoring(model, sample, parameters, notes))
    else:
        plan = infer(asked, source.head(asked), notes)
        model = count(source, plan, notes)
    advise(model, asked, notes)
    return model


def count(source: Source, plan: Plan, notes: Notes) -> Model:
    """Count a source's rows into a new model, and refuse it if the settings do not suit them."""
    model = source.count(plan, notes)
    if not model.classes:
        raise no_rows()
    model.settings.check_kinds()
    model.settings.check_classes(model.classes)
    model.check_values(model.settings)
    for key, part in model.tally.parts.items():
        part.check_scoring(model.scorer.scoring(key))
    return model
