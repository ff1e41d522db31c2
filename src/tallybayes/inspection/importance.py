"""Which columns matter: how far each, alone, moves the probabilities of the training rows.

The distance is total variation, so it stays finite where a zero count or a narrow Gaussian
makes a log factor enormous, and it reads as percentage points.

A pair counts for the movement that it adds to its two columns, and they get half each. A text
column is judged by each class's average text, a vector by each class's mean, and a Gaussian column
by its curves. A sparse matrix gets a share for each of its words.
"""

import math

import numpy as np

from tallybayes.data.columns import Floats
from tallybayes.data.frames import Name
from tallybayes.inspection.odds import probabilities_alone
from tallybayes.inspection.profiles import training_terms
from tallybayes.kinds.base import Key
from tallybayes.model.model import Model
from tallybayes.model.scorer import Scorer
from tallybayes.terms import Combinations, Intervals, Linear, Lookup, Shape, Tokens, is_joint

# A constant column moves the probabilities by rounding alone, which is less than this.
_ROUNDING = 1e-12


def importances(model: Model) -> Floats:
    """Each input column's share of the importance, or each word's for a sparse matrix."""
    scorer = model.scorer
    if model.layout.form == "counts":
        moves = _word_importances(scorer)
    else:
        moves = np.array(list(column_importances(model, term_importances(scorer)).values()))
    return moves / (moves.sum() or 1)


def term_importances(scorer: Scorer) -> dict[Key, float]:
    """For each term, the mean distance that it alone moves the baseline probabilities."""
    shapes = {key: scorer.describe(key) for key in scorer.parts}
    moves: dict[Key, float] = {}
    strongest_of_column: dict[Name, float] = {}
    for key, shape in shapes.items():
        if isinstance(shape, Combinations):  # It knows the learnt rows, and says nothing of others.
            moves[key] = 0.0
        elif not is_joint(shape):
            moves[key] = _moved_by_term(scorer, shape)
            (column,) = shape.columns
            strongest_of_column[column] = max(moves[key], strongest_of_column.get(column, 0))
    for key, shape in shapes.items():
        if isinstance(shape, Lookup) and is_joint(shape):
            moves[key] = _added_by_pair(scorer, shape, strongest_of_column)
    return {key: moves[key] if moves[key] > _ROUNDING else 0.0 for key in shapes}


def column_importances(model: Model, by_term: dict[Key, float]) -> dict[Name, float]:
    """Share each term's importance equally among the columns that it reads."""
    by_column = dict.fromkeys(model.layout.names, 0.0)
    for key, importance in by_term.items():
        for name in key.columns:
            by_column[name] += importance / len(key.columns)
    return by_column


def _word_importances(scorer: Scorer) -> Floats:
    (key,) = scorer.parts
    shape = scorer.describe(key)
    assert isinstance(shape, Tokens)
    moves = np.zeros(shape.counts.n)
    for ids, logs, counts in shape.blocks():
        moves[ids] = counts.sum(axis=1) * _distances(scorer.start, logs)
    return moves


def _moved_by_term(scorer: Scorer, shape: Shape) -> float:
    class_counts = scorer.tally.class_counts
    if isinstance(shape, Tokens):
        total = float(class_counts @ _distances(scorer.start, _average_texts(shape, class_counts)))
    elif isinstance(shape, Linear):
        total = float(shape.counts @ _distances(scorer.start, shape.logs_at(shape.means)))
    else:
        terms = training_terms(shape)
        total = math.fsum(rows @ _distances(scorer.start, logs) for logs, rows in terms)
    return float(total / class_counts.sum())


def _added_by_pair(scorer: Scorer, table: Lookup, strongest_of_column: dict[Name, float]) -> float:
    """How much further two columns move the rows with their pair's term than without it.

    Many pairs only undo double counting. Their terms are large, but they add no information.
    """
    dimensions = tuple(range(len(table.axes)))
    taking_part = (slice(1 if table.skips_missing else 0, -1),) * len(dimensions)
    counts, n_classes = table.counts[taking_part], len(scorer.start)
    apart = np.zeros(1)
    for i, name in enumerate(table.columns):
        # The columns' own terms are on finer bins, so the table's margins stand in for them.
        margin = counts.sum(axis=dimensions[:i] + dimensions[i + 1 :], keepdims=True) + 0.5
        apart = apart + scorer.weight(Key.of(name)) * np.log(margin / margin.sum(axis=dimensions))
    together = apart + table.logs[taking_part]
    rows = counts.sum(axis=-1).ravel()
    before = float(rows @ _distances(scorer.start, apart.reshape(-1, n_classes)))
    after = float(rows @ _distances(scorer.start, together.reshape(-1, n_classes)))
    for axis in table.axes:
        # Coarse bins hide what a column's finer bins or views tell, which the pair does not add.
        if isinstance(axis, Intervals):
            before = max(before, strongest_of_column[axis.column] * rows.sum())
    return float((after - before) / scorer.tally.class_counts.sum())


def _average_texts(shape: Tokens, class_counts: Floats) -> Floats:
    """The term of each class's average text, which stands for its rows: a tally keeps no texts."""
    totals = np.zeros((len(class_counts), len(class_counts)))
    for _, logs, counts in shape.blocks():
        totals += counts.T @ logs
    if (embedding := shape.embedding) is not None:
        totals += embedding.counts[:, None] * embedding.logs_at(embedding.means)
    return totals / class_counts[:, None]


def _distances(start: Floats, logs: Floats) -> Floats:
    """How far each row of `logs` moves the probabilities from where they start."""
    before = probabilities_alone(np.zeros((1, len(start))), start)
    distances: Floats = np.abs(probabilities_alone(logs, start) - before).sum(axis=1) / 2
    return distances
