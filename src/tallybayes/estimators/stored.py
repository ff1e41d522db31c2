"""Estimators that come from somewhere other than `fit`."""

import os
from typing import Any

from tallybayes.data.labels import check_one_type
from tallybayes.errors import InputError
from tallybayes.estimators.base import BaseNaiveBayes
from tallybayes.estimators.cv import NaiveBayesCV
from tallybayes.estimators.plain import NaiveBayes
from tallybayes.model import Model, as_model, file
from tallybayes.model.merge import merge as merge_models
from tallybayes.notes import Notes, warn
from tallybayes.training.advice import note_outgrown
from tallybayes.training.parameters import recorded_parameters


def wrap(model: Model) -> BaseNaiveBayes:
    """Put a Model inside the estimator that would have made it."""
    estimator: BaseNaiveBayes
    if model.tuning is None:
        estimator = NaiveBayes(**model.settings.parameters())
    else:
        estimator = NaiveBayesCV(**recorded_parameters(model))
    estimator._model = model
    return estimator


def load(path: str | os.PathLike[str]) -> BaseNaiveBayes:
    """Open a model written by `save` or by `tallybayes train`.

    The file holds data only, so opening it runs no code. A newer, truncated or altered file
    raises ValueError with the reason.
    """
    return wrap(file.load(path))


def merge(*models: Any) -> BaseNaiveBayes:
    """Add fitted models into a new one, equal to a single model fitted on all their rows.

    They must count alike: the same columns, kinds, text options and pairs. Scoring settings
    come from the first, with a warning if the others' differ.
    """
    if len(models) == 1 and isinstance(models[0], list | tuple):
        raise InputError("merge was given one list.", "Pass each model in it: merge(*models).")
    notes, parts = Notes(warn), [as_model(model) for model in models]
    check_one_type([label for part in parts for label in part.classes[:1]])
    merged = wrap(merge_models(parts, notes))
    note_outgrown(merged._model, notes)
    merged.n_jobs = getattr(models[0], "n_jobs", None)
    return merged
