"""Fitting a model in each fold, and predicting the rows that it did not learn."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tallybayes import progress
from tallybayes.data.columns import Array, Floats
from tallybayes.data.folds import deal
from tallybayes.data.labels import indices_in
from tallybayes.evaluation.metrics import MetricTotals
from tallybayes.formulas import map_class
from tallybayes.model import Model
from tallybayes.model.remarks import Remarks
from tallybayes.notes import Notes
from tallybayes.optimality.rows import FOLDS, AuditRows
from tallybayes.training import Parameters, TunedParameters, train

# From some rows' indices to their probabilities, as (rows × all the classes).
Predictor = Callable[[Array], Floats]

_SCORES_AT_ONCE = 2**22
# Models are compared on whole folds until there are so many rows, which measure a difference in
# log-loss to about 1%. Tuning more folds than that would only cost time. A wide table is slow to
# tune, and stops at so many cells.
_ENOUGH_COMPARED = 8000
_ENOUGH_CELLS = 150_000
_FEWEST_COMPARED = 800
_MOST_COMPARED = 50_000


class Fold(NamedTuple):
    """Indices of rows. Both are in random order."""

    training: Array
    held_out: Array


@dataclass(frozen=True)
class Predictions:
    """Out-of-fold predictions.

    Attributes
    ----------
    classes, confidence : ndarray of shape (n_rows,)
        Each row's MAP class and its probability; -1 and 0 for a row that was not held out.
    probabilities : ndarray of shape (n_compared, n_classes)
        For the rows in `Split.compared`.
    """

    classes: Array
    confidence: Floats
    probabilities: Floats


class Split:
    """Five random `folds`. The bounds take held-out rows for fresh draws, so there are no strata.

    `leading` are the first few folds, which hold out just the rows in `compared`.
    """

    def __init__(self, rows: AuditRows, random: np.random.Generator) -> None:
        self._n_rows, self._n_classes = len(rows), len(rows.model.classes)
        self._labels = rows.labels
        order = random.permutation(len(rows))
        folds = np.sort(deal(np.zeros(len(rows)), FOLDS))
        self.folds = [Fold(order[folds != fold], order[folds == fold]) for fold in range(FOLDS)]
        self.leading: list[Fold] = []
        most = min(_MOST_COMPARED, _SCORES_AT_ONCE // self._n_classes)
        enough = min(
            most, _ENOUGH_COMPARED, max(_FEWEST_COMPARED, _ENOUGH_CELLS / len(rows.columns))
        )
        n_compared = 0
        for training, held_out in self.folds:
            if n_compared < enough:
                self.leading.append(Fold(training, held_out[: most - n_compared]))
                n_compared += len(self.leading[-1].held_out)
        self.compared = np.concatenate([fold.held_out for fold in self.leading])

    def predict(
        self, folds: list[Fold], predictors: Iterable[Predictor], totals: MetricTotals | None = None
    ) -> Predictions:
        """Predict the rows held out of `folds` or `leading`, given a predictor for each fold.

        Any `totals` are given the probabilities of them all.
        """
        classes, confidence = np.full(self._n_rows, -1), np.zeros(self._n_rows)
        kept, room = [], len(self.compared)
        for (_, held_out), predictor in zip(folds, predictors, strict=True):
            n_pieces = 1 + len(held_out) * self._n_classes // _SCORES_AT_ONCE
            for piece in np.array_split(held_out, n_pieces):
                probabilities = predictor(piece)
                if totals is not None:
                    totals.add(probabilities, self._labels[piece])
                classes[piece] = map_class(probabilities)
                confidence[piece] = probabilities.max(axis=1)
                kept.append(probabilities[:room].copy())
                room -= len(kept[-1])
        return Predictions(classes, confidence, np.vstack(kept))


def training_sets(folds: list[Fold], task: str) -> Iterator[Array]:
    """Give each fold's training rows, and show the progress of the task that uses them."""
    for number, fold in enumerate(folds):
        with progress.step(f"{task}, fold {number + 1} of {len(folds)}", number / len(folds)):
            yield fold.training


def predictor_of(model: Model, rows: AuditRows) -> Predictor:
    known = indices_in(rows.model.classes, model.classes)

    def predict(indices: Array) -> Floats:
        probabilities = np.zeros((len(indices), len(rows.model.classes)))
        # Values that only the held-out rows have are to be expected, and need no warning.
        probabilities[:, known] = model.score(rows.frame(indices), Remarks())
        return probabilities

    return predict


def recounted(rows: AuditRows, training: Array) -> Model:
    """A model with the audited one's settings, and the counts of these rows alone."""
    return rows.source(training).count(rows.model.plan, Notes())


def trained(parameters: Parameters, rows: AuditRows, training: Array, notes: Notes) -> Model:
    """Train on these rows, with the kinds that all the rows gave.

    A fold may have too few rows to recognise an identifier.
    """
    settings = rows.tuned if isinstance(parameters, TunedParameters) else rows.model.settings
    kinds = {name: kind.name for name, kind in settings.kinds.items()}
    kinds |= {name: "ignore" for name in kinds if name not in rows.batch.columns}
    if isinstance(parameters.kinds, Mapping):
        kinds |= parameters.kinds
    elif parameters.kinds is not None:
        kinds = parameters.kinds
    return train(rows.source(training), dataclasses.replace(parameters, kinds=kinds), notes)
