"""What the rest of a model's rows say of each learnt row's label."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.codes import mix
from tallybayes.data.columns import Array, Floats
from tallybayes.data.labels import indices_in
from tallybayes.errors import InputError
from tallybayes.formulas import map_class
from tallybayes.kinds.count_arrays import ROUNDING
from tallybayes.model import Model
from tallybayes.model.tally import Tally
from tallybayes.training.groups import GroupedSample
from tallybayes.training.held_out import classes_of, left_out_scores
from tallybayes.training.splits import find_groups_among

_FOLDS = 5
# With 4, chance put a right label of a class of 25 among the wrong ones in 3 of 12 simulations.
_IMAGINED_ROWS = 6
_SCORES_AT_ONCE = 2**20
# The log odds order rows whose probabilities round to 0 or to 1.
RECORD = np.dtype(
    [
        ("log_lift", "f8"),
        ("log_odds", "f8"),
        ("row", "i8"),
        ("label", "i4"),
        ("predicted", "i4"),
        ("confidence", "f8"),
        ("lone", "?"),
    ]
)


def small_batches(model: Model, batches: Iterable[Batch]) -> Iterator[Batch]:
    """Cut batches down, so that their scores take little memory."""
    for batch in batches:
        yield from batch.split(max(64, _SCORES_AT_ONCE // len(model.classes)))


class LabelEvidence:
    """Scores rows without themselves or their groups. `batches` gives all that will be asked of."""

    def __init__(self, model: Model, batches: Callable[[], Iterator[Batch]]) -> None:
        self._model = model
        grouped = find_groups_among(_checked(model, batches()))
        # A row with a survey weight is one observation, and so is left out whole.
        self._whole = grouped.groups is not None
        self._without_groups = None
        if grouped.joins_rows or (grouped.recur and _has_equal_rows(grouped, batches())):
            without = _WithoutGroups(model, grouped, batches())
            lifts = (without.records(each)["log_lift"] for each in small_batches(model, batches()))
            # A model that only memorises its groups knows nothing of a new one, however sure it is.
            if sum(each.sum() for each in lifts) > 0:
                self._without_groups = without

    def of(self, batch: Batch) -> Array:
        """A `RECORD` for each row, whose `row` is yet to be filled."""
        others = _others(self._model, batch, self._whole)
        records = _left_out(self._model, batch, self._whole, others)
        if self._without_groups:
            # A row's group can contradict its label, or share a wrong one and so hide it.
            apart = self._without_groups.records(batch)
            records = np.where(apart["log_lift"] < records["log_lift"], apart, records)
        records["lone"] = others == 0
        return records


def _checked(model: Model, batches: Iterable[Batch]) -> Iterator[Batch]:
    for batch in batches:
        given = Tally()
        given.count(batch, model.settings.parts)
        if not model.tally.includes(given):
            raise _not_learnt()
        yield batch


def _not_learnt() -> InputError:
    return InputError(
        "The model has not learnt all these rows with these labels and weights, or they have "
        "faded since by decay, so it cannot leave them out.",
        "Fit it to them first, and again after correcting any labels. After decay, give the "
        "rows learnt since, or multiply sample_weight by its factor.",
        "Train on this file first, and again after correcting any labels. After decay, give "
        "the rows learnt since.",
    )


def _has_equal_rows(grouped: GroupedSample, batches: Iterable[Batch]) -> bool:
    """Whether the sample's rows were written more than once, and not just given weights."""
    return sum(map(len, batches)) * grouped.sample.rate > grouped.n_groups + 0.5


def _others(model: Model, batch: Batch, whole: bool) -> Floats:
    """The rest of each row's class, as a multiple of what leaves with the row."""
    amounts = batch.row_weights() if whole else np.minimum(batch.row_weights(), 1)
    others: Floats = model.tally.class_counts[classes_of(batch, model.tally)] / amounts - 1
    return np.where(others > ROUNDING, others, 0)


def _left_out(model: Model, batch: Batch, whole: bool, others: Floats) -> Array:
    """Score each row without itself."""
    labels, scores = classes_of(batch, model.tally), left_out_scores(model, batch, whole)
    lifts = _log_lifts(scores, labels, model.scorer.prior_counts, others)
    if model.settings.priors == "rows":
        # The row leaves its class's prior too, which matters in a class of a few rows.
        with np.errstate(divide="ignore"):
            scores[np.arange(len(batch)), labels] += np.log(others / (others + 1))
    return _records(scores, labels, lifts)


class _WithoutGroups:
    """Scores each row by a model from which its group is subtracted, with a fold of others."""

    def __init__(self, model: Model, grouped: GroupedSample, batches: Iterable[Batch]) -> None:
        assert grouped.groups is not None
        self._model, self._groups = model, grouped.groups
        sample = grouped.sample
        self._group_weight = sample.rate * sum(sample.totals.values()) / grouped.n_groups
        taken = [Tally() for _ in range(_FOLDS)]
        for batch in batches:
            for fold, rows in self._by_fold(batch):
                taken[fold].count(batch.take(rows), model.settings.parts)
        try:
            self._rest = [Model(model.plan, model.tally.minus(each)) for each in taken]
        except InputError:
            raise _not_learnt() from None

    def _by_fold(self, batch: Batch) -> Iterator[tuple[int, Array]]:
        folds = mix(self._groups.of(batch)) % np.uint64(_FOLDS)
        return ((fold, np.flatnonzero(folds == fold)) for fold in np.unique(folds).tolist())

    def records(self, batch: Batch) -> Array:
        classes, labels = self._model.classes, classes_of(batch, self._model.tally)
        scores, lifts = np.full((len(batch), len(classes)), -np.inf), np.zeros(len(batch))
        for fold, rows in self._by_fold(batch):
            rest = self._rest[fold]
            if not rest.classes:
                continue
            known = indices_in(classes, rest.classes)
            joint = np.empty((len(rows), len(known)))
            rest.scorer.joint(batch.take(rows), joint)
            scores[np.ix_(rows, known)] = joint
            priors, counts = np.zeros((2, len(classes)))
            priors[known], counts[known] = rest.scorer.prior_counts, rest.tally.class_counts
            others = counts[labels[rows]] / self._group_weight
            lifts[rows] = _log_lifts(scores[rows], labels[rows], priors, others)
        return _records(scores, labels, lifts)


def _log_lifts(scores: Floats, labels: Array, priors: Floats, others: Floats) -> Floats:
    """log(P(label | row) / P(label)), for classes that are known from so many `others`."""
    with np.errstate(divide="ignore", invalid="ignore"):
        lifts = scores[np.arange(len(labels)), labels] - np.logaddexp.reduce(scores, axis=1)
        lifts = np.nan_to_num(lifts - np.log(priors / priors.sum())[labels], neginf=-np.inf)
        # An m-estimate: beside those, imagine some rows of the class that could be like any.
        with_imagined = np.logaddexp(np.log(others) + lifts, np.log(_IMAGINED_ROWS))
        return np.asarray(with_imagined - np.log(others + _IMAGINED_ROWS))


def _records(scores: Floats, labels: Array, log_lifts: Floats) -> Array:
    indices = np.arange(len(labels))
    # Where no class is possible without the row, nothing contradicts its label.
    alone = np.isneginf(scores).all(axis=1)
    scores[alone, labels[alone]] = 0

    records = np.zeros(len(labels), RECORD)
    records["label"], records["predicted"] = labels, map_class(scores)
    records["log_lift"] = log_lifts
    records["confidence"] = np.exp(scores.max(axis=1) - np.logaddexp.reduce(scores, axis=1))
    own = scores[indices, labels]
    scores[indices, labels] = -np.inf
    records["log_odds"] = own - np.logaddexp.reduce(scores, axis=1)
    return records
