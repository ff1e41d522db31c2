"""Finding leaks: columns that give the label away, perhaps since they are filled in afterwards."""

import math

import numpy as np

from tallybayes.data.columns import Floats
from tallybayes.data.frames import Name
from tallybayes.display import listing, quoted
from tallybayes.kinds.base import Counts
from tallybayes.model import Model
from tallybayes.notes import Notes
from tallybayes.terms import Lookup, Normal, Shape, Tokens, intervals_of, is_joint

_ENOUGH_ROWS = 100
_ENOUGH_OTHERS = 10  # Rows outside the commonest class.
# A leak is wrong about at most this share of all rows, and of those outside the commonest class.
_MOST_WRONG, _MOST_OTHERS_WRONG = 0.005, 0.25
_FEW_VALUES = 50  # A numeric column with no more may hold codes, in any order.
_RANGES_A_CLASS = 3  # Enough ranges of a number could give any labels.
_DEVIATIONS_APART = 3  # Normal curves this far from a point between them hardly overlap.


def note_leaks(model: Model, notes: Notes) -> None:
    """Name the columns from which the label can be read, by their values or by their blanks."""
    leaks = _leaks(model)
    if not leaks:
        return
    finding = (
        f"The label can be read from {listing(leaks)} alone. If that is known only "
        "afterwards, the model is useless:"
    )
    notes.add(
        f"{finding} pass kinds={{{quoted(leaks[0])}: 'ignore'}}.",
        flags=f"{finding} add --kind {quoted(f'{leaks[0]}=ignore')}.",
    )


def _leaks(model: Model) -> list[Name]:
    rows = model.tally.class_counts
    others = rows.sum() - rows.max()
    if rows.sum() < _ENOUGH_ROWS or others < _ENOUGH_OTHERS or len(model.settings.scored) < 2:
        return []
    allowed = min(_MOST_WRONG * rows.sum(), _MOST_OTHERS_WRONG * others)
    parts = model.tally.parts
    single = [key for key in model.scorer.parts if len(key.columns) == 1]
    keys = [key for key in single if not _plainly_no_leak(parts[key], rows, allowed)]
    shapes = map(model.scorer.describe, keys)
    # A few large groups are just categories, but many small ones each have values of their own.
    group = min(model.plan.large_group, math.sqrt(rows.sum()))
    leaks = [shape.columns[0] for shape in shapes if _gives_label(shape, rows, allowed, group)]
    return list(dict.fromkeys(leaks))


def _plainly_no_leak(part: Counts, rows: Floats, allowed: float) -> bool:
    """Clear a column by its counts alone. Fitting its terms is a third of a wide table's time."""
    counts = part.by_value
    if counts is None:
        return False
    by_class = np.ascontiguousarray(counts.T)  # NumPy is slow to reduce short rows.
    observed = by_class.sum(axis=1)
    if _marks_a_class(observed, rows, allowed) or _marks_a_class(rows - observed, rows, allowed):
        return False
    if observed.sum() - by_class.max(axis=0).sum() > allowed:
        return True
    return len(counts) > 0 and _wrong(_ranges(counts) if part.unit else counts, 1) > allowed


def _gives_label(shape: Shape, rows: Floats, allowed: float, group: float) -> bool:
    """Whether a column alone is wrong about at most `allowed` of the classes' `rows`."""
    if isinstance(shape, Tokens):
        return _words_mark_a_class(shape, rows, allowed)
    if is_joint(shape) or not isinstance(shape, Lookup | Normal):
        return False
    missing = shape.missing_counts
    if _marks_a_class(missing, rows, allowed) or _marks_a_class(rows - missing, rows, allowed):
        return True
    if isinstance(shape, Normal):
        return _curves_apart(shape) and _wrong(missing[None], group) <= allowed
    axis = intervals_of(shape)
    counts = shape.value_counts if axis is None else _ranges(axis.point_counts)
    return _wrong(np.vstack([counts, missing]), group) <= allowed


def _wrong(counts: Floats, group: float) -> float:
    """The rows that are not in their value's commonest class.

    A value proves nothing if it may have been seen in just one `group`, of so many rows.
    """
    majorities = counts.max(axis=1)
    return float(counts.sum() - majorities[majorities > group].sum())


def _marks_a_class(marked: Floats, rows: Floats, allowed: float) -> bool:
    """Whether some rows, given as a count for each class, are one whole class and little else."""
    mistakes = (rows - marked) + (marked.sum() - marked)
    few = (mistakes <= allowed) & (mistakes <= _MOST_OTHERS_WRONG * rows)
    return bool((few & (rows >= _ENOUGH_OTHERS)).any())


def _ranges(counts: Floats) -> Floats:
    """The counts, with neighbouring numbers pooled where they have the same commonest class."""
    if len(counts) <= _FEW_VALUES:
        return counts
    majorities = counts.argmax(axis=1)
    starts = np.flatnonzero(np.diff(majorities, prepend=-1))
    sizes = np.add.reduceat(counts.sum(axis=1), starts)
    # Only the largest ranges count, and each takes in the small ones that follow it.
    largest = np.sort(starts[np.argsort(-sizes)[: _RANGES_A_CLASS * counts.shape[1]]])
    return np.add.reduceat(counts, np.append(0, largest[1:]))


def _curves_apart(shape: Normal) -> bool:
    present = np.flatnonzero(shape.counts)
    order = present[np.argsort(shape.means[present])]
    means, reaches = shape.means[order], _DEVIATIONS_APART * shape.deviations[order]
    return len(order) > 1 and bool(((means + reaches)[:-1] < (means - reaches)[1:]).all())


def _words_mark_a_class(shape: Tokens, rows: Floats, allowed: float) -> bool:
    """Whether a class writes nothing where another writes, or has a word that is its alone.

    A word's rows are shared among the classes as its counts are. Where a tally does not count
    those rows, a word as frequent as its class is taken to be in every row.
    """
    silent = (shape.totals == 0) & (rows >= _ENOUGH_OTHERS)
    if silent.any() and (shape.totals >= rows).any():
        return True
    if len(rows) > 2:  # Among many classes, one may fairly have a word of its own.
        return False
    counts, tokens = shape.counts, shape.counts.owners()
    totals = counts.sums()[tokens]
    in_all_classes = totals if shape.texts is None else shape.texts[tokens]
    in_class = in_all_classes * counts.values / totals
    mistakes = np.abs(rows[counts.ids] - in_class) + (in_all_classes - in_class)
    return bool((mistakes <= allowed).any())
