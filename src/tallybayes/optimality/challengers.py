"""Learners that assume no independence. What one of them gains, the best classifier gains too.

If 90% of rows are in combinations of ten or more, or there are under 50 rows, the challenger is
each combination's majority. Otherwise it is gradient boosting (from 1,000 rows that seldom repeat,
with at most five classes and no text) or a random forest, and logistic regression (for text, a
linear SVM) competes too. Those are recalibrated by two parameters.
"""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from tallybayes.data.columns import Array, Floats
from tallybayes.evaluation.metrics import LEAST_PROBABILITY
from tallybayes.formulas import m_estimate, map_class
from tallybayes.optimality import features
from tallybayes.optimality.combinations import ClassCounts
from tallybayes.optimality.cross_validation import (
    Fold,
    Predictions,
    Predictor,
    Split,
    training_sets,
)
from tallybayes.optimality.measurements import BOOSTING, FOREST, LINEAR, LOOKUP
from tallybayes.optimality.rows import FEWEST_TO_COMPARE, AuditRows

_FREQUENT = 10  # Rows in a combination, for its majority to mean something.
_LOOKUP_M = 10  # How many rows' worth the tuned model's probabilities count for.
_TREES = 100
_FOREST_COUNTS = 2**25  # Every node of every tree holds a count for each class.
_FEWEST_BOOSTING_ROWS = 1000
_MOST_BOOSTING_CLASSES = 5
_MANY_ROWS = 20_000
_WIDE = 100  # Columns. Boosting takes time in proportion to columns × bins × rounds.
_WIDE_BINS = 32
_MOST_ROWS = {FOREST: 20_000, BOOSTING: 100_000, LINEAR: 50_000}  # To train on.
_LEAST_VOTE = 0.1 / _TREES  # A class that no tree chose is not impossible.
_MOST_SCALE = 30


def combinations_repeat(rows: AuditRows) -> bool:
    return _repeated_share(rows, _FREQUENT) >= 0.9


def _repeated_share(rows: AuditRows, times: int) -> float:
    """The share of rows whose combination of values occurs at least so many times."""
    return float((np.bincount(rows.combinations)[rows.combinations] >= times).mean())


def choose(rows: AuditRows) -> str:
    """Pick by the data's shape alone: the best of several by score would be biased upwards."""
    if combinations_repeat(rows) or len(rows) < FEWEST_TO_COMPARE:
        return LOOKUP
    # Boosting needs many rows, and grows trees for each class.
    few_classes = len(rows.model.classes) <= _MOST_BOOSTING_CLASSES
    is_table = not (rows.texts or rows.vectors)
    suits_boosting = len(rows) >= _FEWEST_BOOSTING_ROWS and few_classes and is_table
    # Where combinations half repeat, a forest's deep trees can single them out, as parity needs.
    return BOOSTING if suits_boosting and _repeated_share(rows, 2) < 0.5 else FOREST


def challenge(
    name: str, rows: AuditRows, split: Split, audited: Predictions, tuned: Predictions, seed: int
) -> Predictions:
    """Give the chosen challenger's predictions for every row."""
    if name == LOOKUP:
        return _look_up(rows, split, audited, tuned)
    if name == FOREST:
        return _fit_forest(rows, split, seed)
    return _fit_boosting(rows, split, seed)


def _look_up(
    rows: AuditRows, split: Split, audited: Predictions, tuned: Predictions
) -> Predictions:
    """Predict each combination's majority in training; in a tie or a new one, follow the model.

    The probabilities are the combination's shares of the classes, shrunk to the tuned model's.
    """
    classes = audited.classes.copy()
    n_classes = len(rows.model.classes)
    seen = []
    for number, (training, held_out) in enumerate(split.folds):
        counts = ClassCounts(rows.combinations[training], rows.labels[training], n_classes)
        best, best_count = counts.commonest(int(rows.combinations.max()) + 1)
        combinations = rows.combinations[held_out]
        outvoted = best_count[combinations] > counts.of(combinations, classes[held_out])
        classes[held_out[outvoted]] = best[combinations[outvoted]]
        if number < len(split.leading):
            compared = rows.combinations[split.leading[number].held_out]
            seen.append(counts.of(compared[:, None], np.arange(n_classes)))
    n_c = np.vstack(seen)
    n = n_c.sum(axis=1, keepdims=True)
    probabilities = m_estimate(n_c, n, _LOOKUP_M, tuned.probabilities)
    return replace(audited, classes=classes, probabilities=probabilities)


def fit_linear_model(rows: AuditRows, split: Split, seed: int) -> Predictions:
    """Give the predictions of logistic regression, or for text an SVM, for the compared rows."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.svm import LinearSVC

    training = [fold.training[: _MOST_ROWS[LINEAR]] for fold in split.leading]
    used = np.unique(np.concatenate([split.compared, *training]))
    matrix = features.for_linear_model(rows, used)
    if rows.texts:  # Many words times many classes make logistic regression slow.
        learner = LinearSVC(C=0.5, max_iter=100, random_state=seed)
    else:
        learner = LogisticRegression(C=0.3, tol=1e-3)

    def take(indices: Array) -> Any:
        return matrix[np.searchsorted(used, indices)]

    predictions = _cross_validate(LINEAR, learner, take, rows, split, split.leading)
    predictions = _calibrated(predictions, rows, split)
    # Regularising makes it favour the commonest class, which calibration mends.
    predictions.classes[split.compared] = map_class(predictions.probabilities)
    return predictions


def _fit_forest(rows: AuditRows, split: Split, seed: int) -> Predictions:
    from sklearn.ensemble import RandomForestClassifier

    leaves = _FOREST_COUNTS // (2 * _TREES * len(rows.model.classes))
    # A limit reserves its memory at once, so set it only where it could bind.
    limit = leaves if leaves < min(len(rows), _MOST_ROWS[FOREST]) else None
    learner = RandomForestClassifier(_TREES, max_leaf_nodes=limit, random_state=seed)
    matrix = features.for_forest(rows)
    predictions = _cross_validate(FOREST, learner, matrix.__getitem__, rows, split, split.folds)
    return _calibrated(predictions, rows, split, floor=_LEAST_VOTE)


def _fit_boosting(rows: AuditRows, split: Split, seed: int) -> Predictions:
    from sklearn.ensemble import HistGradientBoostingClassifier

    columns = rows.coded.values()
    wide = len(columns) > _WIDE
    few_bins = wide and all(each.ordered or each.codes.max() < _WIDE_BINS for each in columns)
    learner = HistGradientBoostingClassifier(
        learning_rate=0.2 if wide else 0.1,
        max_iter=50 if wide else 100,
        max_bins=_WIDE_BINS if few_bins else 255,
        max_leaf_nodes=31 if len(rows) >= _MANY_ROWS else 16,
        min_samples_leaf=10,
        l2_regularization=5,
        max_features=0.5,
        categorical_features=[not each.ordered for each in columns],
        early_stopping=False,  # Its stratified split refuses a class of one row.
        random_state=seed,
    )
    matrix = features.for_boosting(rows)
    predictions = _cross_validate(BOOSTING, learner, matrix.__getitem__, rows, split, split.folds)
    return _calibrated(predictions, rows, split)


def _cross_validate(
    name: str,
    learner: Any,
    take: Callable[[Array], Any],
    rows: AuditRows,
    split: Split,
    folds: list[Fold],
) -> Predictions:
    """Fit a scikit-learn learner in each fold. `take` gives the features of some rows."""
    from scipy.special import softmax
    from threadpoolctl import threadpool_limits

    def fitted(training: Array) -> Predictor:
        training = training[: _MOST_ROWS[name]]
        known = np.unique(rows.labels[training])
        if len(known) > 1:
            learner.fit(take(training), rows.labels[training])

        def predict(indices: Array) -> Floats:
            probabilities = np.zeros((len(indices), len(rows.model.classes)))
            if len(known) == 1:
                probabilities[:, known] = 1
            elif hasattr(learner, "predict_proba"):
                probabilities[:, known] = learner.predict_proba(take(indices))
            else:
                margins = learner.decision_function(take(indices))
                if margins.ndim == 1:
                    margins = np.column_stack([-margins, margins])
                probabilities[:, known] = softmax(margins, axis=1)
            return probabilities

        return predict

    # OpenMP's threads wait for each other by spinning, which crawls on a busy machine.
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # On convergence, and on rare classes.
        return split.predict(folds, map(fitted, training_sets(folds, f"Fitting a {name}")))


def _calibrated(
    predictions: Predictions, rows: AuditRows, split: Split, floor: float = LEAST_PROBABILITY
) -> Predictions:
    """Refit the weights of a learner's log probabilities and of the log prior.

    Votes and margins are not probabilities, and a learner that is not tuned is often too sure.
    Two parameters are too few to fit the compared rows by chance.
    """
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    labels = rows.labels[split.compared]
    logs = np.log(predictions.probabilities + floor)
    log_prior = np.log(np.bincount(rows.labels) / len(rows))
    # A class that a fold never saw stays impossible there, as it is for naive Bayes.
    class_counts = [
        np.bincount(rows.labels[fold.training], minlength=len(log_prior)) for fold in split.leading
    ]
    impossible = np.repeat(class_counts, [len(fold.held_out) for fold in split.leading], 0) == 0
    scored = np.flatnonzero(~impossible[np.arange(len(labels)), labels])

    def log_probabilities(weights: Floats) -> Any:
        scores = weights[0] * logs + weights[1] * log_prior
        return log_softmax(np.where(impossible, -np.inf, scores), axis=1)

    def loss(weights: Floats) -> float:
        return float(-log_probabilities(weights)[scored, labels[scored]].sum() / len(labels))

    limits = [(0, _MOST_SCALE), (-_MOST_SCALE, _MOST_SCALE)]
    best = minimize(loss, [1.0, 0.0], bounds=limits, tol=1e-5).x
    return replace(predictions, probabilities=np.exp(log_probabilities(best)))
