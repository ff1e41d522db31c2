"""The rows that tuning scores, and every term for them as if each had not been learnt.

A row is scored with one observation of it taken out of the counts. For categories, text, Gaussian
columns and pairs, the term is that of a real refit without the row: totals and pooled frequencies
fall, and a value or word that only this row has becomes unseen. These stay as they are:

- the columns' kinds, the class priors, and a pair's edges;
- a numeric column's bins: their number, edges, and positions for sharing counts and normal curves;
- a Gaussian column's overall mean and variance, which set its floor. Its term is capped at 100 in
  log odds while tuning.

Text with `min_count`, `drop_top`, `positional` or `complement`, a monotone column, and a column
with the user's own `p` are scored by really subtracting a tenth of the rows at a time.
"""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import TypeVar

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.cells import key_of
from tallybayes.data.columns import Array, Floats, Ids
from tallybayes.data.folds import GroupFolds
from tallybayes.data.frames import Name
from tallybayes.data.labels import indices_in, labels_of
from tallybayes.display import listing
from tallybayes.kinds.base import Key
from tallybayes.kinds.count_arrays import ROUNDING
from tallybayes.kinds.leave_one_out import HeldOut, LeaveOneOut, Margins
from tallybayes.kinds.pairs.options import Pair
from tallybayes.kinds.registry import Part, definition_of
from tallybayes.model import Model
from tallybayes.model.settings import Settings
from tallybayes.model.tally import Tally
from tallybayes.threads import map_in_threads
from tallybayes.training.groups import GroupedSample
from tallybayes.training.regression import fit_terms
from tallybayes.training.sample import Sample

Result = TypeVar("Result")

_GROUP_FOLDS = 5
LEAST_ROWS = 20  # With fewer, the weights mostly fit chance.
# Limits on the rows that are scored, which bound the memory that their terms take.
_MOST_SCORES = 1_000_000  # Rows × classes.
_MOST_TERMS = 40_000_000  # Rows × classes × columns.
_FEWEST_SCORED, _VERY_MANY_CLASSES = 200, 500
# With fewer rows × classes, the work is mostly Python's, and threads only wait for each other.
_LEAST_SCORES_FOR_THREADS = 30_000


def classes_of(rows: Batch, tally: Tally) -> Ids:
    labels, codes = labels_of(rows)
    return indices_in(tally.classes, labels)[codes]


def hold_out(sample: Sample, tally: Tally, settings: Settings) -> tuple[HeldOut | None, list[str]]:
    """Give the rows to score, if there are enough, and notes for the user.

    The tally must have learnt the sample.
    """
    rows = sample.batch
    if rows is None:
        return None, []
    # The tally holds the sample alone, all that was offered to it, or earlier rows too.
    offered = sample.totals
    totals = np.maximum([offered.get(key_of(c), 0) for c in tally.classes], tally.class_counts)
    classes = classes_of(rows, tally)
    observations = np.ones(len(rows)) if sample.whole else np.maximum(rows.row_weights(), 1)
    # Leaving out a class's only row would leave no class to predict.
    n_observations = np.bincount(classes, observations, len(totals))
    sampled = np.bincount(classes, rows.row_weights(), len(totals))
    lone = (n_observations <= 1) & (totals <= sampled * (1 + ROUNDING))
    indices = np.flatnonzero(~lone[classes])
    n_rows = float(observations[indices].sum()) if sample.complete else np.inf
    if reason := _obstacle(settings, ~lone & (sampled > 0), n_rows):
        return None, [f"Nothing was tuned, since {reason}. The settings are cautious defaults."]
    notes = []
    if lone.any():
        names = listing([tally.classes[c] for c in np.flatnonzero(lone)], 3)
        notes.append(
            f"A class of one row or group cannot be left out ({names}), so it keeps its plain "
            "prior, and tuning scored only the other classes' rows."
        )
    indices = indices[: _affordable(settings, len(totals))]
    batch = rows if len(indices) == len(rows) else rows.take(indices)
    jobs = 1 if len(indices) * len(totals) < _LEAST_SCORES_FOR_THREADS else sample.jobs
    return HeldOut(batch, classes[indices], indices, totals, sample.whole, jobs), notes


def hold_out_groups(
    grouped: GroupedSample, tally: Tally, settings: Settings
) -> tuple[HeldOut | None, list[str]]:
    """The same for all the rows of the groups, each to be left out with its whole fold."""
    held, notes = hold_out(grouped.sample, tally, settings)
    if held is None or grouped.n_observations < LEAST_ROWS:
        return None, notes
    groups, folds = grouped.ids[held.indices].astype(np.uint64), GroupFolds(_GROUP_FOLDS)
    folds.count(groups, held.classes)
    dependence = len(grouped.ids) / grouped.n_observations
    return dataclasses.replace(
        held, whole=True, folds=folds.folds_of(groups), dependence=dependence
    ), notes


def _affordable(settings: Settings, n_classes: int) -> int:
    # Thousands of classes have a few rows each, and gain little from exact weights.
    share = 1 if n_classes < _VERY_MANY_CLASSES else 4
    most = min(_MOST_SCORES, _MOST_TERMS // len(settings.scored)) // n_classes
    return max(most, _FEWEST_SCORED) // share


def _obstacle(settings: Settings, scored: Array, n_rows: float) -> str | None:
    if len(scored) == 1:
        return "there is only one class"
    if scored.sum() < 2:
        return "fewer than two classes have more than one row"
    if n_rows < LEAST_ROWS:
        return f"there are fewer than {LEAST_ROWS} rows or groups to leave out"
    return None if settings.scored else "no column is used"


class HeldOutTerms:
    """What a tally says of `held` rows that it has learnt, when each is left out in turn.

    The columns in `free` have their options chosen. `counted_apart` holds the columns whose
    options are settled already, and which the tally may lack. `dates` lists the own terms that
    are zero on a later day, and `others` the columns and views that are neither those nor `texts`.
    """

    def __init__(
        self,
        tally: Tally,
        settings: Settings,
        held: HeldOut,
        free: Collection[Name] = (),
        counted_apart: Mapping[Name, LeaveOneOut] | None = None,
    ) -> None:
        self.tally, self.settings = tally, settings
        self._free = set(map(Key.of, free))
        self.texts = list(map(Key.of, settings.reading("text", "vector")))
        plain = settings.reading("category", "quantity")
        self.dates = [Key.of(name) for name in plain if not settings.kinds[name].extrapolates]
        self.others = [Key.of(name) for name in plain if settings.kinds[name].extrapolates]
        self.others += [view.key for view in settings.views]
        parts = settings.parts
        self.columns = {Key.of(name): column for name, column in (counted_apart or {}).items()}
        # Texts go first, since long ones limit the rows that every column scores.
        for key in self.texts:
            if key not in self.columns:
                self.columns[key] = self._column(key, parts[key], held)
        limits = [column.affordable_rows for column in self.columns.values()]
        self.held = held.first(min(limits, default=len(held)))
        for column in self.columns.values():
            column.held = self.held
        rest = [key for key in self.others + self.dates if key not in self.columns]
        self.columns |= self.each(rest, lambda key: self._column(key, parts[key], self.held))

    def each(self, keys: Iterable[Key], work: Callable[[Key], Result]) -> dict[Key, Result]:
        """Do some work for each column or view, in threads."""
        listed = list(keys)
        return dict(zip(listed, map_in_threads(work, listed, self.held.jobs), strict=True))

    def _column(self, key: Key, part: Part, held: HeldOut) -> LeaveOneOut:
        scoring = self.settings.scoring(key, part, self.tally.class_counts)
        column = definition_of(part).leave_one_out(self.tally.parts[key], scoring, held)
        if key in self._free:
            column.choose_options(fit_terms)
        return column

    @property
    def views(self) -> list[Key]:
        return [key for key in self.others if key.view]

    def count_views(self, keys: Iterable[Key], sample: Batch, classes: Ids) -> list[Key]:
        """Count the views that these columns might have, on the sample that the tally holds."""
        free = [key for key in keys if key in self._free]
        views = {view.key: view for key in free for view in self.columns[key].candidate_views()}
        self.tally.prepare(views)

        def counted(key: Key) -> LeaveOneOut:
            self.tally.parts[key].count(sample, classes)
            return self._column(key, views[key], self.held)

        self.columns |= self.each(views, counted)
        return list(views)

    @property
    def has_missing(self) -> bool:
        """Whether the setting `missing` makes any difference."""
        rows = self.tally.class_counts * (1 - ROUNDING)
        return any((self.tally.parts[key].observed < rows).any() for key in self.others)

    def margins(self, key: Key, settings: Settings) -> Margins:
        """A column's term under the m, p and missing of `settings`."""
        column = self.columns[key]
        return column.margins(settings.scoring(key, column.kind, self.tally.class_counts))

    def pair_margins(self, pair: Pair, settings: Settings) -> Margins:
        scoring = settings.scoring(pair.key, pair, self.tally.class_counts)
        term = definition_of(pair).leave_one_out(self.tally.parts[pair.key], scoring, self.held)
        return term.margins(scoring)


def left_out_scores(model: Model, rows: Batch, whole: bool = False) -> Floats:
    """Give log scores, shaped (rows × classes), each up to a constant for its row.

    These are the terms that tuning fits its weights to. The rows must be labelled and learnt. With
    `whole`, a row's whole weight is left out; otherwise at most 1 of it is.
    """
    scorer, tally = model.scorer, model.tally
    held = HeldOut(rows, classes_of(rows, tally), np.arange(len(rows)), tally.class_counts, whole)
    scores = np.tile(scorer.start, (len(rows), 1))
    for key, part in scorer.parts.items():
        scoring = scorer.scoring(key)
        if scoring.weight:
            term = definition_of(part).leave_one_out(tally.parts[key], scoring, held)
            scores += scoring.weight * term.margins(scoring).dense()
    return scores
