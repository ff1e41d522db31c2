"""A term laid out by value or by word, for the figures and the report to draw."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from tallybayes.data.columns import Array, Floats
from tallybayes.data.vocabulary import keys_of
from tallybayes.display import printable
from tallybayes.inspection.odds import evidence
from tallybayes.inspection.value_labels import MISSING_LABEL, axis_labels
from tallybayes.kinds.word_evidence import texts_or_counts, words_by_evidence
from tallybayes.model.scorer import Scorer
from tallybayes.terms import (
    Categories,
    Linear,
    Lookup,
    Normal,
    Shape,
    Tokens,
    intervals_of,
    unsupported,
)

_FEW_ROWS = 30
_LEAST_LOG = -30  # What a zero count is ranked as.
_SECONDS_IN = {"days": 86400, "hours": 3600, "minutes": 60, "seconds": 1}
_NORMAL_QUANTILES = np.array([NormalDist().inv_cdf((i + 0.5) / 64) for i in range(64)])
_LARGEST_END = 1e300  # Beyond this, the width of a range overflows.

_LEAST_EVIDENCE = 0.01  # A word that moves the odds by under 1% is no evidence to speak of.
_CANDIDATES = 3  # For each word wanted, since the model may weigh a word against its counts.


@dataclass(frozen=True)
class Levels:
    """Some of a column's `n_values` values, with their terms (values × classes) and rows."""

    values: list[str]
    logs: Floats
    rows: Floats
    n_values: int


def levels(scorer: Scorer, shape: Lookup, n_commonest: int, n_strongest: int) -> Levels:
    """A column's commonest categories, or a pair's combinations, and the strongest of the rest."""
    match shape.axes:
        case [Categories(vocabulary=vocabulary)]:
            logs, rows = shape.value_logs, shape.value_counts.sum(axis=1)
            ids = _chosen(logs, rows, n_commonest, n_strongest)
            return Levels(keys_of(vocabulary, ids), logs[ids], rows[ids], len(rows))
    cells = np.nonzero(shape.logs.any(axis=-1) & shape.counts.any(axis=-1))
    logs, rows = shape.logs[cells], shape.counts[cells].sum(axis=1)
    ids = _chosen(logs, rows, n_commonest, n_strongest)
    labels = [[MISSING_LABEL, *axis_labels(scorer, axis)] for axis in shape.axes]
    values = [
        " and ".join(names[i] for names, i in zip(labels, cell, strict=True))
        for cell in np.transpose(cells)[ids]
    ]
    return Levels(values, logs[ids], rows[ids], len(rows))


def _chosen(logs: Floats, rows: Floats, n_commonest: int, n_strongest: int) -> Array:
    order = np.argsort(-rows, kind="stable")
    rest = order[n_commonest:]
    # A large factor that rests on a handful of rows is mostly chance.
    support = rows[rest] / (rows[rest] + _FEW_ROWS)
    strengths = support * np.ptp(np.maximum(logs[rest], _LEAST_LOG), axis=1)
    strongest = rest[np.argsort(-strengths, kind="stable")[:n_strongest]]
    return np.append(order[:n_commonest], strongest)


def average_vectors(scorer: Scorer, shape: Linear) -> Levels:
    """The term of each class's mean vector, which stands for its rows, commonest first."""
    seen = np.argsort(-shape.counts, kind="stable")[: np.count_nonzero(shape.counts)]
    names = [f"like {printable(scorer.tally.classes[c])}" for c in seen]
    return Levels(names, shape.logs_at(shape.means[seen]), shape.counts[seen], len(seen))


def normal_points(shape: Normal) -> tuple[Floats, Floats]:
    """Points that stand for each class's curve, and their rows; both (classes × points)."""
    points = shape.means[:, None] + shape.deviations[:, None] * _NORMAL_QUANTILES
    n_points = len(_NORMAL_QUANTILES)
    return points, np.tile(shape.counts[:, None] / n_points, n_points)


def training_terms(shape: Shape) -> Iterator[tuple[Floats, Floats]]:
    """The terms that training rows get, and how many rows get each, some at a time."""
    match shape:
        case Lookup():
            yield shape.flat_logs, shape.counts.sum(axis=-1).ravel()
        case Normal():
            for points, rows in zip(*normal_points(shape), strict=True):
                yield shape.logs_at(points), rows
            yield shape.missing_logs[None], shape.missing_counts.sum(keepdims=True)
        case _:
            raise unsupported(shape, "weighed by its training rows")


def distribution(shape: Lookup | Normal) -> tuple[Floats, Floats]:
    """Where a column's finite values lay in training: rising points, and their rows."""
    if isinstance(shape, Normal):
        points, rows = (each.ravel() for each in normal_points(shape))
    elif axis := intervals_of(shape):
        points, rows = axis.points, axis.point_counts.sum(axis=1)
    else:
        raise unsupported(shape, "laid out on a number line")
    order = np.argsort(points)
    order = order[np.isfinite(points[order]) & (rows[order] > 0)]
    return points[order], rows[order]


def quantiles(points: Floats, rows: Floats, shares: Any) -> Floats:
    indices = np.searchsorted(np.cumsum(rows), np.multiply(shares, rows.sum()))
    return np.asarray(points[np.minimum(indices, len(points) - 1)])


def usual_range(points: Floats, rows: Floats) -> tuple[float, float]:
    """The middle 99% of the rows, so that one outlier does not flatten a drawing."""
    low, high = quantiles(points, rows, [0.005, 0.995]).tolist()
    if low == high:
        low, high = points[0], points[-1]
    low, high = np.clip([low, high], -_LARGEST_END, _LARGEST_END).tolist()
    return low, high


def time_unit(seconds: float) -> tuple[str, int]:
    """Choose the unit in which to show durations up to this long, and give its seconds."""
    for unit, size in _SECONDS_IN.items():
        if seconds >= 3 * size:
            return unit, size
    return "seconds", 1


@dataclass(frozen=True)
class Word:
    """A word, how far it raises a class's log odds, and its `count` in training."""

    word: str
    move: float
    count: float


def strongest_words(
    shape: Tokens, start: Floats, limit: int, kept: Array | None = None
) -> list[list[Word]]:
    """For each class, the words with most evidence for it. `kept` masks the vocabulary."""
    words = np.intersect1d(shape.ids, shape.word_ids(), assume_unique=True)
    counts, strongest = texts_or_counts(shape), []
    for c, ranked in enumerate(
        words_by_evidence(shape, words if kept is None else words[kept[words]])
    ):
        ids = ranked[: _CANDIDATES * limit]
        moves = evidence(shape.word_logs_of(ids), start, c)
        found = map(Word, shape.words_of(ids), moves.tolist(), counts[ids].tolist())
        strongest.append([each for each in found if each.move > _LEAST_EVIDENCE][:limit])
    return strongest


def word_unit(shape: Tokens) -> str:
    """What a `Word`'s count is of."""
    return "use" if shape.texts is None else "row"
