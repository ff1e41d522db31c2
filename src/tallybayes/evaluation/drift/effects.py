"""How far a change in a column moves the predictions.

A term alone turns the prior into a probability for each row and class. Its effect is the least
mean distance by which the training rows' probabilities must move to become the new rows': the
earth mover's distance. So it is zero only if the column tells the model the same as it did.
"""

import numpy as np

from tallybayes.data.batches import Batch
from tallybayes.data.columns import Floats
from tallybayes.inspection.odds import probabilities_alone
from tallybayes.inspection.profiles import training_terms
from tallybayes.kinds.base import Key
from tallybayes.model.scorer import Scorer
from tallybayes.terms import Shape, Tokens

_STEPS = 256  # Probabilities are counted in this many bins.


class RowEffect:
    """The effect of a term that gives each row one of a table's or a curve's values."""

    def __init__(self, scorer: Scorer, key: Key, shape: Shape) -> None:
        self._scorer, self._key, self._start = scorer, key, scorer.start
        self._training = sum(self._histogram(logs, rows) for logs, rows in training_terms(shape))
        self._new = np.zeros((len(self._start), _STEPS))

    def _histogram(self, logs: Floats, rows: Floats) -> Floats:
        """How many rows give each class each probability, as (classes × steps)."""
        probabilities = probabilities_alone(logs, self._start)
        steps = (probabilities * _STEPS).astype(np.intp).clip(max=_STEPS - 1)
        return np.array([np.bincount(column, rows, _STEPS) for column in steps.T], float)

    def add(self, batch: Batch) -> None:
        logs = np.zeros((len(batch), len(self._start)))
        self._scorer.add_term(self._key, logs, batch)
        self._new += self._histogram(logs, np.ones(len(batch)))

    def distance(self) -> float:
        before, after = np.cumsum([self._training, self._new], axis=2)
        if not before.any():
            return 0.0
        differences = np.abs(before / before[:, -1:] - after / after[:, -1:])
        # What one class gains the others lose, so the sum counts each move twice.
        return float(differences.sum() / _STEPS / 2)


class TextEffect:
    """The effect of a text column, whose training rows a tally cannot give back.

    On rows like those, a class's mean probability is about its share of training. So this is how
    far the new rows' means are from those shares, which is the least that the effect can be.
    """

    def __init__(self, scorer: Scorer, key: Key) -> None:
        self._shares = scorer.tally.class_counts / scorer.tally.class_counts.sum()
        self._terms = scorer.terms(key)
        self._sums = np.zeros(len(self._shares))

    def add(self, batch: Batch) -> None:
        logs = np.zeros((len(batch), len(self._shares)))
        self._terms.add_to(logs, batch)
        self._sums += probabilities_alone(logs, np.log(self._shares)).sum(axis=0)

    def distance(self) -> float:
        return float(np.abs(self._sums / self._sums.sum() - self._shares).sum() / 2)


def effect_for(scorer: Scorer, key: Key) -> RowEffect | TextEffect:
    shape = scorer.describe(key)
    if isinstance(shape, Tokens):
        return TextEffect(scorer, key)
    return RowEffect(scorer, key, shape)
