"""The words of a text column that point most strongly to each class."""

import numpy as np

from tallybayes.data.columns import Floats
from tallybayes.inspection.odds import evidence
from tallybayes.terms import Tokens

_LEAST_EVIDENCE = 1e-9  # A word that is equally common in every class has rounding error alone.
_LEAST_ODDS = 1e-300  # Keeps a division finite where one class has all the probability.


def strongest_words(shape: Tokens, start: Floats, limit: int) -> list[dict[str, float]]:
    """For each class, the words that most raise its log odds, and by how much, strongest first."""
    shortlists: list[dict[int, float]] = [{} for _ in start]
    for ids, logs, counts in shape.word_blocks():
        # Shortlist for every class in one pass; the exact figure takes a pass for each.
        scores = start + logs
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        odds /= np.maximum(odds.sum(axis=1, keepdims=True) - odds, _LEAST_ODDS)
        for c, shortlist in enumerate(shortlists):
            seen = np.flatnonzero(counts[:, c])
            best = seen[np.argsort(-odds[seen, c], kind="stable")[:limit]]
            moves = evidence(logs[best], start, c)
            shortlist.update(zip(ids[best].tolist(), moves.tolist(), strict=True))
    return [_strongest(shape, shortlist, limit) for shortlist in shortlists]


def _strongest(shape: Tokens, moves: dict[int, float], limit: int) -> dict[str, float]:
    positive = [i for i, move in moves.items() if move > _LEAST_EVIDENCE]
    ids = sorted(positive, key=lambda i: (-moves[i], i))[:limit]
    words = shape.words_of(np.array(ids, np.intp))
    return {word: moves[i] for word, i in zip(words, ids, strict=True)}
