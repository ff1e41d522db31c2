"""Choosing the term for rows that recur, once all the others are settled for a stranger."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from tallybayes.data.codes import first_rows, mix, n_distinct
from tallybayes.data.columns import Array
from tallybayes.data.frames import Name
from tallybayes.kinds.count_arrays import ROUNDING
from tallybayes.kinds.estimates import rounded
from tallybayes.kinds.leave_one_out import HeldOut, Margins
from tallybayes.kinds.recurring import Recurring
from tallybayes.kinds.registry import definition_of
from tallybayes.model import Model
from tallybayes.model.settings import Settings
from tallybayes.training.groups import GroupedSample
from tallybayes.training.held_out import classes_of, left_out_scores
from tallybayes.training.regression import FIXED, fit_terms
from tallybayes.training.sample import Sample

_CONSTANT = 0.95  # The share of rows that have the cell of their group's first row.
_TOLD_APART = 0.995  # The share of the groups that the columns must tell from every other.
_SPARE_COMBINATIONS, _MOST_COLUMNS = 50, 16
_PROBED_ROWS = 300
_MOST_ROWS, _MOST_SCORES = 5000, 500_000
_IMAGINED_ROWS = 1, 4
_LEAST_WEIGHT = 0.05
# Exact repeats would ask for any weight at all, but now and then a stranger matches by chance.
_MOST_WEIGHT = 2.0


def recurring_columns(grouped: GroupedSample, settings: Settings) -> tuple[Name, ...]:
    """The fewest columns by which a group can be known again, and no stranger is taken for it."""
    rows = grouped.sample.batch
    if rows is None or not grouped.recur or grouped.too_many_to_remember:
        return ()
    if settings.reading("text") and any(
        c.type in ("counts", "words") for c in rows.columns.values()
    ):
        return ()
    firsts = first_rows(grouped.ids, grouped.n_groups)
    later = np.flatnonzero(firsts[grouped.ids] != np.arange(len(rows)))
    later = later[:: 1 + len(later) // _PROBED_ROWS]

    def hashes(name: Name, which: Array) -> Array:
        return rows.columns[name].take(which).hashes()

    def is_constant(name: Name) -> bool:
        equal = hashes(name, later) == hashes(name, firsts[grouped.ids[later]])
        return bool(equal.sum() >= _CONSTANT * len(later))

    usable = settings.reading("category", "quantity", "text")
    cells = {name: hashes(name, firsts) for name in usable if is_constant(name)}
    named = settings.reading("category", "text")
    ranks = {name: (n_distinct(cells[name]), name in named) for name in cells}
    ranked = sorted((n for n in cells if ranks[n][0] > 1), key=ranks.__getitem__, reverse=True)
    columns = [cells[name] for name in ranked[:_MOST_COLUMNS]]
    n = _columns_to_reach(_TOLD_APART * grouped.n_groups, columns)
    if n == 1 and (ranked[0] in named or len(ranked) == 1):
        return (ranked[0],)
    if n is None or n == len(columns):
        return ()
    # Columns that only just tell these groups apart would take some strangers for one of them.
    n_spare = _columns_to_reach(_SPARE_COMBINATIONS, columns[n:])
    return tuple(ranked[: len(columns) if n_spare is None else n + n_spare])


def _columns_to_reach(n_combinations: float, columns: Sequence[Array]) -> int | None:
    """How many of the columns it takes to have so many different combinations, if they can."""
    keys = np.zeros(1, np.uint64)
    for n, hashes in enumerate(columns, 1):
        keys = mix(mix(keys) + hashes)
        if n_distinct(keys) >= n_combinations:
            return n
    return None


def weighed_recurring(model: Model, sample: Sample) -> Recurring:
    """Fit the term's weight and m by leaving out single rows, whose relatives stay counted."""
    term, rows, tally = model.settings.recurring, sample.batch, model.tally
    assert term is not None and rows is not None  # noqa: PT018
    rows = dataclasses.replace(rows, weights=rows.row_weights() / sample.times)
    classes = classes_of(rows, tally)
    has_others = rows.row_weights() * (1 + ROUNDING) < tally.class_counts[classes]
    kept = np.flatnonzero(has_others)[: min(_MOST_ROWS, _MOST_SCORES // len(tally.classes))]
    if not len(kept):
        return dataclasses.replace(term, weight=0.0)
    held = HeldOut(rows.take(kept), classes[kept], kept, tally.class_counts, whole=True)

    others = dataclasses.replace(model.settings, recurring=None, priors="rows")
    scores = left_out_scores(
        Model(dataclasses.replace(model.plan, settings=others), tally), held.batch, True
    )
    settled = Margins.of(scores - held.log_priors, held.classes).dense()
    scoring = model.scorer.scoring(term.key)
    left_out = definition_of(term).leave_one_out(tally.parts[term.key], scoring, held)
    tried = []
    for m in _IMAGINED_ROWS:
        kind = dataclasses.replace(term, m=rounded(m * held.unit))
        margins = left_out.margins(dataclasses.replace(scoring, kind=kind)).dense()
        fit = fit_terms(held, [settled, margins], np.ones(2), np.array([FIXED, 1.0]), np.ones(2))
        weight = min(fit.weights[1], _MOST_WEIGHT) if fit.weights[1] > _LEAST_WEIGHT else 0.0
        tried.append((fit.loss, dataclasses.replace(kind, weight=rounded(weight))))
    return min(tried, key=lambda each: each[0])[1]
