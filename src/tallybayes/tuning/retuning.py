"""Refitting a model's scoring settings to rows that it has learnt, against its whole tally."""

import copy
import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from tallybayes.data.batches import Examples
from tallybayes.data.cells import key_of
from tallybayes.display import counted, listing
from tallybayes.errors import InputError, note
from tallybayes.model import Model
from tallybayes.model.counting import count
from tallybayes.tuning.fitting import Sampling
from tallybayes.tuning.holding_out import LEAST_ROWS, hold_out
from tallybayes.tuning.parameters import parameters_of
from tallybayes.tuning.sample import Sample
from tallybayes.tuning.search import Search

# The biases suit only the classes that are scored, so the others must be a small share.
_MOST_ABSENT = 0.1
# Retuning on less than ample rows, and so many times fewer than before, gets a note.
_AMPLE_ROWS, _FAR_FEWER = 2000, 4
_NEGLIGIBLE = 1e-6  # A view's least weight, since one of weight zero is not counted.


def retune(model: Model, examples: Examples, jobs: int = 1) -> None:
    """Retune on rows that the model has learnt. A failure leaves it as it was."""
    search = _search_for(model, jobs)
    sample = search.sample()
    stream = Sampling(model, examples, sample, jobs)
    given = count(stream, jobs)
    if not model.tally.includes(given) or stream.settings.undecided != model.settings.undecided:
        raise InputError(
            "Cannot retune on these rows: the model has not learnt them all, with these labels "
            "and weights. Nothing was changed.",
            "Pass them to partial_fit first.",
        )
    _refit(model, search, sample)


def learn_and_retune(model: Model, examples: Examples, jobs: int = 1) -> None:
    """Learn rows and retune on them, in one pass. If retuning fails, they stay learnt."""
    search = _search_for(model, jobs)
    sample = search.sample()
    model.learn_stream(Sampling(model, examples, sample, jobs), jobs, examples.from_file)
    _refit(model, search, sample)


def _search_for(model: Model, jobs: int) -> Search:
    """The search that tuned the model or, for a plain one, that keeps what its user gave."""
    if model.tuning is not None:
        return Search(**parameters_of(model), jobs=jobs)
    settings = model.settings
    defaults = {"m": None, "p": "uniform", "missing": "ignore"}
    given: Mapping[str, Any] = {
        name: getattr(settings, name)
        for name, default in defaults.items()
        if getattr(settings, name) != default
    }
    kinds = {name: kind for name, kind in settings.kinds.items() if kind.options}
    return Search(**given, kinds=kinds, pairs=list(settings.pairs) or "auto", jobs=jobs)


def _refit(model: Model, search: Search, sample: Sample) -> None:
    sample = sample.select(model.settings.scored)
    _check_enough(model, sample)
    trial = dataclasses.replace(model, tally=copy.copy(model.tally), tuning=None)
    # Every pair and view stays, however useless, so that the model still merges with its shards.
    dataclasses.replace(search, pairs=list(model.settings.pairs)).tune_scoring(trial, sample)
    settings = trial.settings
    for view in model.settings.views:
        if view.counting not in settings.plan:
            kind = dataclasses.replace(settings.kinds[view.column], **{view.name: _NEGLIGIBLE})
            settings = settings.deciding({view.column: kind})

    assert trial.tuning is not None
    rows, rows_before = trial.tuning["rows"], (model.tuning or {}).get("rows", 0)
    if rows < _AMPLE_ROWS and rows * _FAR_FEWER < rows_before:
        note(
            f"The model is retuned on {counted(rows, 'row')}, but was last tuned on "
            f"{rows_before:,}. Its settings will be less exact, unless you retune on more."
        )
    model.adopt(settings, trial.tuning | search.record(settings))


def _check_enough(model: Model, sample: Sample) -> None:
    rows, offered = model.tally.class_counts, sample.totals
    absent = np.array([key_of(label) not in offered for label in model.classes], bool)
    if rows[absent].sum() > _MOST_ABSENT * rows.sum():
        labels = [model.classes[c] for c in np.flatnonzero(absent)]
        problem = f"none has the class {listing(labels, 5)}"
    elif hold_out(sample, model.tally, model.settings)[0] is None:
        problem = "too few can be left out"
    else:
        return
    raise InputError(
        f"Cannot retune on these rows: {problem}. Nothing was changed.",
        f"Give at least {LEAST_ROWS} different rows, with all the common classes among them.",
    )
