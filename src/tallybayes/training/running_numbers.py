"""Numbers that run with time, such as a balance or a meter reading.

Such a number changes little from one row to the next, so it tells when a row was written, as a
date does. It then seems to predict whatever labels a few days had in common. A number that really
predicts does so too for a stretch of time that is left out whole.
"""

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.cells import key_of
from tallybayes.data.codes import factorise, n_distinct
from tallybayes.data.columns import Array, ArrayColumn, Floats
from tallybayes.data.frames import Name
from tallybayes.data.labels import labels_of
from tallybayes.display import quoted
from tallybayes.kinds.base import Kind, Scoring
from tallybayes.kinds.estimates import USUAL_M
from tallybayes.kinds.leave_one_out import HeldOut
from tallybayes.kinds.quantities import numbers_in
from tallybayes.kinds.registry import as_kind, definition_of
from tallybayes.notes import Notes
from tallybayes.training.regression import fit_terms
from tallybayes.training.sample import Sample

_PROBED_ROWS, _MOST_ROWS, _MOST_SCORES = 500, 5000, 200_000
_FEWEST_VALUES = 10
_SLOW = 0.5  # The usual step from one row to the next, over that between any two rows.
# With 5, wear that set in during the last fifth of the rows was missed. With 12, a holiday of a
# tenth of them was carried forward.
_STRETCHES = 8
_SMOOTHINGS = (None, 0.15)
# A number must gain more than chance in log-likelihood on other stretches, and a fair share of
# what it gains on single rows.
_CHANCE_GAIN, _SHARE_KEPT = 3.0, 1 / 3
_IN_STEP = 0.999  # The rank correlation of a number that only rises, or only falls, with the date.


def running_numbers(
    sample: Sample, names: list[Name], dates: list[Name], notes: Notes
) -> dict[Name, tuple[Kind, str]]:
    """Give a kind and a reason for those of the `names` that only tell the time.

    Time is the order of one of the `dates`, or else of the rows.
    """
    rows = sample.batch
    if rows is None or not names:
        return {}
    classes = labels_of(rows)[1]
    probed = rows.take(slice(_PROBED_ROWS))
    values = {name: numbers_in(probed, name, None)[0] for name in names}
    kinds = {}
    for date in [*dates, None]:
        times = np.asarray(rows.numbers) if date is None else numbers_in(rows, date, None)[0]
        for name in _slow(values, times[:_PROBED_ROWS], classes[:_PROBED_ROWS]):
            del values[name]
            if decided := _judged(sample, name, times, date, notes):
                kinds[name] = decided
    return kinds


def _judged(
    sample: Sample, name: Name, times: Array, date: Name | None, notes: Notes
) -> tuple[Kind, str] | None:
    assert sample.batch is not None
    labels, classes = labels_of(sample.batch)
    stretches = _stretches(times, classes, np.array([sample.totals[key_of(c)] for c in labels]))
    values = numbers_in(sample.batch, name, None)[0]
    rows = np.arange(min(len(values), _MOST_ROWS, _MOST_SCORES // len(labels)))
    # Other stretches can show nothing about a class that lies within two neighbouring ones.
    met = np.zeros((len(labels), _STRETCHES), bool)
    met[classes, stretches] = True
    is_lasting = met.argmax(axis=1) + met[:, ::-1].argmax(axis=1) < _STRETCHES - 2
    lasting = rows[is_lasting[classes[rows]]]
    by_rows = _gain(values[rows], classes[rows], None)
    by_stretches = _gain(values[lasting], classes[lasting], stretches[lasting])
    if by_stretches > max(_CHANCE_GAIN, _SHARE_KEPT * by_rows):
        return None
    if _wanders(values, times):
        if is_lasting.sum() < 2:  # Each class was recorded in turn, so nothing could be shown.
            return None
        # Its values will come again, so no range keeps it from misleading. But without a date,
        # the rows may rather be in the order of their places.
        if date is not None and by_stretches <= _CHANCE_GAIN < by_rows:
            reason = f"it drifts with {quoted(date)}, and tells nothing of other days"
            return as_kind("ignore"), reason
    order = "the order of the rows" if date is None else quoted(date)
    if by_rows > _CHANCE_GAIN:
        notes.add(
            f"Column {quoted(name)} runs with {order}, and its link to the label may be a passing "
            "one. So a value beyond those learnt adds nothing. If the link is real, give it a kind."
        )
    return as_kind("numeric", beyond="both_unseen"), f"it holds numbers that run with {order}"


def _ranks(values: Floats) -> Array:
    return np.asarray(np.searchsorted(np.sort(values), values))


def _slow(columns: dict[Name, Floats], times: Array, classes: Array) -> list[Name]:
    """The columns that change little from one time to the next, of some rows in random order.

    Steps are taken within each class, or every telling column would be slow in a file that is
    sorted by its labels.
    """
    orders = np.array([np.lexsort((times, classes)), np.argsort(classes, kind="stable")])
    slow = []
    for name, values in columns.items():
        present = orders[~np.isnan(values[orders])].reshape(2, -1)
        in_time, at_random = np.abs(np.diff(_ranks(values)[present])).sum(axis=1)
        if in_time < _SLOW * at_random and n_distinct(values[present[0]]) >= _FEWEST_VALUES:
            slow.append(name)
    return slow


def _stretches(times: Array, classes: Array, totals: Floats) -> Array:
    """Cut time into stretches of equal weight in all the data, whose classes have these totals."""
    order = np.argsort(times)
    passed = np.cumsum((totals / np.bincount(classes))[classes[order]])
    stretches = np.empty(len(times), np.intp)
    stretches[order] = np.minimum(_STRETCHES * passed / passed[-1], _STRETCHES - 1)
    return stretches


def _gain(values: Floats, classes: Array, folds: Array | None) -> float:
    """How far some numbers raise their rows' log-likelihood, left out by folds or else singly."""
    labels, classes = factorise(classes)
    if len(labels) < 2:
        return 0.0
    rows = np.arange(len(values))
    batch = Batch({"x": ArrayColumn(values)}, rows)
    held = HeldOut(batch, classes, rows, np.bincount(classes).astype(np.float64), folds=folds)
    losses = [-held.log_priors[classes].mean()]
    for smoothing in _SMOOTHINGS:
        kind = as_kind("numeric", smoothing=smoothing)
        counts = definition_of(kind).counts("x", kind, held.n_classes)
        counts.count(batch, classes)
        scoring = Scoring(kind, USUAL_M, "classes", False, 1.0, held.totals)
        term = definition_of(kind).leave_one_out(counts, scoring, held).margins(scoring)
        losses.append(fit_terms(held, [term.dense()], np.zeros(1), np.ones(1), np.ones(1)).loss)
    return float(len(held) * (losses[0] - min(losses)))


def _wanders(values: Floats, times: Floats) -> bool:
    known = ~np.isnan(values) & ~np.isnan(times)
    if not known.any():
        return False
    a, b = (ranks - ranks.mean() for ranks in (_ranks(values[known]), _ranks(times[known])))
    return bool(abs(a @ b) < _IN_STEP * np.sqrt((a @ a) * (b @ b)))
