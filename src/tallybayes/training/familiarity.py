"""Measuring how typical a model's own rows are, so that new rows can be ranked among them."""

import dataclasses

import numpy as np

from tallybayes.kinds.base import Key
from tallybayes.model import Model, Plan
from tallybayes.model.familiarity import Familiarity
from tallybayes.model.scorer import Scorer
from tallybayes.model.tally import Tally
from tallybayes.training.groups import GroupedSample
from tallybayes.training.held_out import classes_of

_LEAST_ROWS = 20  # Of n held-out rows, a new one is less typical than all once in n + 1.
_MOST_ROWS = 2000  # The share of new rows below 0.05 is then right to within about 0.005.


def with_familiarity(model: Model, grouped: GroupedSample) -> Plan:
    """The plan of a model that has learnt the sample, with its familiarity measured again."""
    settings, scorer = model.settings, model.scorer
    columns = [name for name in settings.reading("text", "vector") if scorer.weight(Key.of(name))]
    rows = grouped.one_of_each().batch if columns else None
    if rows is None or len(rows) < _LEAST_ROWS:
        return dataclasses.replace(model.plan, familiarity=None)
    alone = np.flatnonzero(np.bincount(grouped.ids)[grouped.ids] == 1)
    if grouped.joins_rows and len(alone) >= _MOST_ROWS:  # Enough rows are strangers as they stand.
        assert grouped.sample.batch is not None
        rows = grouped.sample.batch.take(alone)
    elif grouped.joins_rows:  # The model's counts hold the relatives of every row.
        settings = settings.deciding({n: settings.kinds[n].for_typicality for n in columns})
        tally = Tally()
        tally.relabel(model.classes)
        tally.count(rows, {Key.of(name): settings.kinds[name] for name in columns})
        scorer = Scorer(tally, settings)
    classes, sizes = classes_of(rows, model.tally), model.tally.class_counts
    # The sample favours rare classes, and new rows will not.
    quotas = np.ceil(_MOST_ROWS * sizes / sizes.sum()).astype(int)
    chosen = np.concatenate([np.flatnonzero(classes == c)[:n] for c, n in enumerate(quotas)])
    rows, classes = rows.take(chosen), classes[chosen]
    familiarity = Familiarity.measured(scorer, columns, rows, classes, grouped.sample.jobs)
    return dataclasses.replace(model.plan, familiarity=familiarity)
