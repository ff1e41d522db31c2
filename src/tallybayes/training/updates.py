"""Changing a trained model: learning more rows, and retuning on rows that it has learnt."""

import copy
import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from tallybayes.data.batches import check_names
from tallybayes.data.cells import key_of
from tallybayes.data.frames import Name
from tallybayes.data.labels import Label
from tallybayes.display import counted, listing, quoted
from tallybayes.encoder.cache import ENCODED
from tallybayes.errors import InputError
from tallybayes.kinds.registry import as_kind
from tallybayes.model import Model, Plan, single_rows
from tallybayes.model.plan import GIVEN
from tallybayes.notes import Notes, Show
from tallybayes.training.advice import doubt_categories, note_doubtful, note_outgrown
from tallybayes.training.familiarity import with_familiarity
from tallybayes.training.groups import find_groups
from tallybayes.training.held_out import LEAST_ROWS, hold_out
from tallybayes.training.parameters import TunedParameters, recorded_parameters
from tallybayes.training.sample import Sample
from tallybayes.training.search import rows_to_tune_on, tune_scoring, weigh_recurring
from tallybayes.training.sources import LocalSource, Source

# The biases suit only the classes that are scored, so the others must be a small share.
_MOST_ABSENT = 0.1
# Retuning on less than ample rows, and so many times fewer than before, gets a note.
_AMPLE_ROWS, _FAR_FEWER = 2000, 2
_NEGLIGIBLE = 1e-6  # A view's least weight, since one of weight zero is not counted.


def learn(model: Model, source: Source, notes: Notes, and_retune: bool = False) -> None:
    """Add a source's rows to a model. If retuning on them then fails, they stay learnt."""
    if and_retune:
        source = source.rereadable()
    undecided = model.settings.undecided
    # Count apart and add afterwards, so that a failure leaves the model as it was.
    model.add(source.count(model.plan, notes))
    note_doubtful(model, notes)
    doubt_categories(model, undecided)
    if and_retune:
        _refit(model, source, notes)
    note_outgrown(model, notes)


def learn_one(model: Model, row: Any, label: Label, show: Show) -> None:
    if type(row) is not dict and not single_rows.is_table(row, model.layout):
        row = single_rows.as_dict(row, model.layout)
    if type(row) is not dict or not model.add_row(row, label, show):
        notes = Notes(show)
        examples = model.examples(single_rows.as_table(row), [label], None, notes)
        learn(model, LocalSource(examples), notes)
    elif model.doubtful or model.plan.tuning:
        note_doubtful(model, Notes(show))
        note_outgrown(model, Notes(show))


def unlearn(model: Model, source: Source, notes: Notes) -> None:
    model.subtract(source.count(model.plan, notes))


@ENCODED.keeping_all()
def retune(model: Model, source: Source, notes: Notes, kinds: Any = None) -> None:
    """Retune on rows that the model has learnt. A failure leaves it as it was.

    `kinds` are those now asked for, by which columns may have come to be ignored.
    """
    source = source.rereadable()
    retuned = Model(model.plan, copy.copy(model.tally))
    retuned.adopt(_ignoring(model.plan, kinds))
    given = source.count(retuned.plan, notes)
    same_kinds = given.settings.undecided == retuned.settings.undecided
    if not (same_kinds and retuned.tally.includes(given.tally)):
        raise InputError(
            "Cannot retune on these rows: the model has not learnt them all, with these labels "
            "and weights, or they have faded since by decay. Nothing was changed.",
            "Learn only those that are new. After decay, give the rows learnt since, or multiply "
            "sample_weight by its factor.",
        )
    _refit(retuned, source, notes)
    model.adopt(retuned.plan)


def groups_to_retune_by(model: Model, given: Any) -> Any:
    """The groups that are given now, or else the column that named them when it was last tuned."""
    before = (model.tuning or {}).get("groups")
    if given is None and before is True:
        raise InputError(
            "The model was tuned with groups that you gave, so it needs those of these rows too. "
            "Nothing was changed.",
            "Pass groups, with a value for each row.",
            "Name their column with --group.",
        )
    return before if given is None else given


def _ignoring(plan: Plan, kinds: Any) -> Plan:
    """Take the columns that `kinds` newly ignores out of every term. Other changes need counts."""
    settings, ignored = plan.settings, {}
    asked = (
        {name: as_kind(kind) for name, kind in kinds.items()} if isinstance(kinds, Mapping) else {}
    )
    check_names(asked, list(settings.kinds))
    for name, kind in asked.items():
        learnt = settings.kinds[name]
        if kind.name == learnt.name or kind.reads == "undecided":
            continue
        if kind.reads != "nothing":
            raise InputError(
                f"Column {quoted(name)} was learnt as {learnt.name}, so retuning cannot make it "
                f"{kind.name}. Nothing was changed.",
                "Fit again, which counts it afresh.",
            )
        ignored[name] = kind
    if not ignored:
        return plan

    def without(by_column: Mapping[Name, Any]) -> dict[Name, Any]:
        return {name: value for name, value in by_column.items() if name not in ignored}

    settings = dataclasses.replace(
        settings,
        p=settings.p if isinstance(settings.p, str) else without(settings.p),
        column_weights=without(settings.column_weights),
        pairs=tuple(p for p in settings.pairs if ignored.keys().isdisjoint([p.first, p.second])),
        recurring=settings.recurring
        if ignored.keys().isdisjoint(settings.recurring_columns)
        else None,
    )
    tuning = plan.tuning
    if tuning is not None:
        indices = [i for i, name in enumerate(settings.kinds) if name in ignored]
        tuning = {**tuning, "named_kinds": sorted({*tuning.get("named_kinds", ()), *indices})}
    plan = dataclasses.replace(plan, settings=settings, tuning=tuning)
    return plan.deciding(ignored, dict.fromkeys(ignored, GIVEN))


def _parameters_for(model: Model) -> TunedParameters:
    """Those that tuned the model or, for a plain one, those that keep what its user gave."""
    if model.tuning is not None:
        return TunedParameters(**recorded_parameters(model))
    settings = model.settings
    defaults = {"m": None, "p": "uniform", "missing": "ignore"}
    given: Mapping[str, Any] = {
        name: getattr(settings, name)
        for name, default in defaults.items()
        if getattr(settings, name) != default
    }
    kinds = {name: kind for name, kind in settings.kinds.items() if kind.options}
    return TunedParameters(**given, kinds=kinds, pairs=list(settings.pairs) or "auto")


def _refit(model: Model, source: Source, notes: Notes) -> None:
    parameters = _parameters_for(model)
    sample = source.sample(model.plan, parameters.max_samples, parameters.random_state)
    grouped = find_groups(sample, source.group)
    _check_enough(model, rows_to_tune_on(grouped).select(model.settings.scored))
    # Every pair and view stays, however useless, so that the model still merges with its shards.
    keeping_pairs = dataclasses.replace(parameters, pairs=list(model.settings.pairs))
    plan = tune_scoring(model, grouped, keeping_pairs, notes)
    settings = plan.settings
    for view in model.settings.views:
        if view.key not in settings.parts:
            kind = dataclasses.replace(settings.kinds[view.column], **{view.name: _NEGLIGIBLE})
            settings = settings.deciding({view.column: kind})

    if plan.tuning is None:
        return
    rows, rows_before = plan.tuning["rows"], (model.tuning or {}).get("rows", 0)
    if rows < _AMPLE_ROWS and rows * _FAR_FEWER < rows_before:
        notes.add(
            f"The model is retuned on {counted(rows, 'row')}, but was last tuned on "
            f"{rows_before:,}. Its settings will be less exact, unless you retune on more."
        )
    tuning = {**plan.tuning, **parameters.record(settings)}
    model.adopt(dataclasses.replace(plan, settings=settings, tuning=tuning))
    model.plan = with_familiarity(model, grouped)
    weigh_recurring(model, grouped.sample)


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
