"""Each row's strongest reasons for a class, for a whole batch at once."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.cells import as_typed, key_of, written_form
from tallybayes.data.columns import Array, Floats
from tallybayes.data.cycles import Cycle
from tallybayes.data.frames import Name
from tallybayes.display import listing
from tallybayes.inspection.odds import factor
from tallybayes.kinds.quantities import numbers_in
from tallybayes.model.model import Model
from tallybayes.model.scorer import Scorer
from tallybayes.notes import Notes
from tallybayes.terms import (
    Categories,
    Combinations,
    Credits,
    Intervals,
    Linear,
    Lookup,
    Shape,
    Tokens,
)

_NEGLIGIBLE = 0.005  # Anything weaker would be written ×1.00.
_CANDIDATES = 2**21  # Rows × columns weighed at once.
_TEXT_ROWS = 1000  # Weighed at once, where each has hundreds of tokens.
_WORD_LOGS = 2**19  # Words × classes.
_NO_WORD = -1


class _Candidates(NamedTuple):
    """Possible reasons: each one's row, term and word, and its log odds for the chosen class."""

    rows: Array
    terms: Array
    words: Array
    strengths: Floats

    def take(self, kept: Array) -> "_Candidates":
        return _Candidates(*(field[kept] for field in self))


def reasons(model: Model, X: Any, chosen: Array, k: int) -> list[list[str | None]]:
    """Give k lists, each with a reason or None for every row, for the class chosen in that row.

    A reason is a value, view, word or pair, weighed between that class and its competitor, which is
    the best of the others. Those in favour come first, strongest first, and then those against.
    """
    scorer = model.scorer
    found = np.full((k, len(chosen)), None, object)
    if not scorer.parts or len(model.classes) < 2:
        return list(found.tolist())
    shapes = [scorer.describe(key) for key in scorer.parts]
    has_text = any(isinstance(shape, Tokens) for shape in shapes)
    most_rows = _TEXT_ROWS if has_text else max(1, _CANDIDATES // len(shapes))
    for whole in model.batches(X, Notes()):
        for batch in whole.split(most_rows):
            numbers = np.asarray(batch.numbers)
            found[:, numbers] = _batch_reasons(scorer, shapes, batch, chosen[numbers], k)
    return list(found.tolist())


def _batch_reasons(scorer: Scorer, shapes: list[Shape], batch: Batch, ours: Array, k: int) -> Array:
    """The reasons for the class `ours` of each row, shaped (k, rows)."""
    names = [str(key_of(label)) for label in scorer.tally.classes]
    competitors = _competitors(scorer, batch, ours)
    credits = {
        term: shape.credits_of(batch)
        for term, shape in enumerate(shapes)
        if isinstance(shape, Tokens)
    }
    best, ranks = _strongest(list(_candidates(scorer, batch, credits, ours, competitors)), k)
    found = np.full((k, len(batch)), None, object)
    for term in np.unique(best.terms):
        shape, own = shapes[term], best.terms == term
        rows = best.rows[own]
        if isinstance(shape, Tokens):
            words = shape.credited_words(credits[term], best.words[own])
            subjects = [f"{shape.column} has {word}" for word in words]
        else:
            subjects = _subjects(shape, batch, rows)
        effects = _effects(best.strengths[own], ours[rows], competitors[rows], names)
        found[ranks[own], rows] = [
            f"{subject} ({effect})" for subject, effect in zip(subjects, effects, strict=True)
        ]
    return found


def _competitors(scorer: Scorer, batch: Batch, ours: Array) -> Array:
    """Each row's best class other than ours."""
    if len(scorer.start) == 2:
        return 1 - ours
    scores = np.empty((len(batch), len(scorer.start)))
    scorer.joint(batch, scores)
    scores = np.maximum(scores, np.finfo(float).min)  # Even an impossible class can compete.
    scores[np.arange(len(batch)), ours] = -np.inf
    return np.asarray(scores.argmax(axis=1))


def _candidates(
    scorer: Scorer, batch: Batch, credits: dict[int, Credits], ours: Array, competitors: Array
) -> Iterator[_Candidates]:
    for term, key in enumerate(scorer.parts):
        if term in credits and isinstance(shape := scorer.describe(key), Tokens):
            rows, words = credits[term].rows, np.arange(len(credits[term].rows))
            strengths = _word_strengths(shape, credits[term], ours, competitors)
        else:
            rows, words = np.arange(len(batch)), np.full(len(batch), _NO_WORD)
            logs = np.zeros((len(batch), len(scorer.start)))
            scorer.add_term(key, logs, batch)
            with np.errstate(invalid="ignore"):
                strengths = logs[rows, ours] - logs[rows, competitors]
        candidates = _Candidates(rows, np.full(len(rows), term), words, strengths)
        yield candidates.take(np.abs(strengths) >= _NEGLIGIBLE)


def _word_strengths(shape: Tokens, credits: Credits, ours: Array, competitors: Array) -> Floats:
    strengths, size = np.empty(len(credits.rows)), max(1, _WORD_LOGS // len(shape.totals))
    for start in range(0, len(strengths), size):
        entries = np.arange(start, min(start + size, len(strengths)))
        logs = shape.credited_logs(credits, entries)
        rows, each = credits.rows[entries], entries - start
        strengths[entries] = logs[each, ours[rows]] - logs[each, competitors[rows]]
    return strengths


def _strongest(parts: list[_Candidates], k: int) -> tuple[_Candidates, Array]:
    """Keep each row's first k, and give each one's rank in its row."""
    every = _Candidates(*map(np.concatenate, zip(*parts, strict=True)))
    against = every.strengths < 0
    order = np.lexsort((-np.abs(every.strengths), 2 * every.rows + against))
    rows = every.rows[order]
    ranks = np.arange(len(rows)) - np.searchsorted(rows, rows)
    return every.take(order[ranks < k]), ranks[ranks < k]


def _subjects(shape: Shape, batch: Batch, rows: Array) -> list[str]:
    """What a term reads in some rows, such as "age = 40" or "sent is a Friday"."""
    match shape:
        case Linear():
            return [f"{shape.column} as a whole"] * len(rows)
        case Lookup(axes=[Intervals(cycle=Cycle() as cycle) as axis]):
            seconds = numbers_in(batch, axis.column, axis.unit)[0][rows]
            phrases = [cycle.phrase.format(label) for label in cycle.labels]
            return [f"{axis.column} is {phrases[i]}" for i in axis.bins(seconds)]
        case Lookup(axes=[Categories(column=column, of_numbers=True)]):
            return _values(column, batch, rows, "is the code")
        case Combinations():
            return [f"{listing(shape.columns)} as in rows learnt"] * len(rows)
    sides = [_values(name, batch, rows) for name in shape.columns]
    return [" with ".join(parts) for parts in zip(*sides, strict=True)]


def _values(name: Name, batch: Batch, rows: Array, verb: str = "=") -> list[str]:
    values = map(written_form, batch.columns[name].take(rows).cells())
    return [
        f"{name} is missing" if value is None else f"{name} {verb} {as_typed(value)}"
        for value in values
    ]


def _effects(strengths: Floats, ours: Array, competitors: Array, names: list[str]) -> Iterator[str]:
    winners = np.where(strengths > 0, ours, competitors).tolist()
    losers = np.where(strengths > 0, competitors, ours).tolist()
    for size, winner, loser in zip(np.abs(strengths).tolist(), winners, losers, strict=True):
        if math.isinf(size):
            yield f"rules out {names[loser]}"
        elif len(names) == 2:
            yield f"{factor(size)} for {names[winner]}"
        else:
            yield f"{factor(size)} for {names[winner]} over {names[loser]}"
