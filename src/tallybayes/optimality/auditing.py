"""The audit of a user's data: out-of-fold predictions, and what they show."""

import numbers
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tallybayes.display import listing, quoted
from tallybayes.errors import InputError
from tallybayes.evaluation import calibration_error
from tallybayes.kinds.options import Ignore, Pair, Undecided
from tallybayes.model import Model, as_model
from tallybayes.model.scorer import Remarks
from tallybayes.optimality import bounds, challengers, dependence, wording
from tallybayes.optimality.challengers import Fold
from tallybayes.optimality.combinations import check_combinations
from tallybayes.optimality.findings import Audit, Interval
from tallybayes.optimality.sample import FOLDS, Sample
from tallybayes.reading.batches import Examples
from tallybayes.reading.columns import Array, Floats
from tallybayes.reading.frames import Frame
from tallybayes.reading.labels import places_in

Trainer = Callable[[Frame, Array], Model]

_CALIBRATION_LIMIT = 0.05
_SIMULATIONS = 100
_WORTH_A_PAIR = 0.001


def audit(
    X: Any,
    y: Any,
    model: Any = None,
    tolerance: float = 0.01,
    *,
    sample_weight: Any = None,
    random_state: int | None = 0,
) -> Audit:
    """Find out whether any classifier could do better than naive Bayes on this data.

    The rows must be independent draws from the population that you care about.

    Parameters
    ----------
    X, y
        As for `NaiveBayes.fit`. Above a million rows, a random sample is used.
    model : NaiveBayes or NaiveBayesCV, optional
        By default the plain classifier. An unfitted estimator is fitted in each of five folds,
        tuning included. A fitted one lends its columns and settings. Neither is changed.
    tolerance : float
        The excess error that you would not mind; 0.01 is one point of accuracy.
    sample_weight : array-like of shape (n_rows,) or str, optional
        How often each row was seen, in whole numbers.
    random_state : int, optional
        Seeds the folds and the challenger.

    Returns
    -------
    Audit

    Examples
    --------
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]] * 100
    >>> result = audit(X, [a != b for a, b in X])
    >>> result.verdict, result.suggested_pairs
    ('not optimal', [(0, 1)])
    """
    form = as_model(model).layout.form if _is_fitted(model) else None
    return audit_examples(Examples(X, y, sample_weight, form=form), model, tolerance, random_state)


def audit_examples(
    examples: Examples, model: Any = None, tolerance: float = 0.01, random_state: int | None = 0
) -> Audit:
    """Do the work of `audit`, on rows that may come from a file."""
    if not isinstance(tolerance, numbers.Real) or not 0 < float(tolerance) < 1:
        raise InputError(
            f"The tolerance is {quoted(tolerance)}.",
            "Give a share between 0 and 1; 0.01 is one point of accuracy.",
        )
    random = np.random.default_rng(random_state)
    sample = Sample.read(examples, _blank(examples, model), random)
    folds = _folds(len(sample), random)
    refits = model is not None and not _is_fitted(model)
    train = _refitting(model, sample.model) if refits else _recounting(sample.model)
    models = [train(sample.frame(rows), sample.targets(rows)) for rows, _ in folds]
    predicted, confidence = _out_of_fold(sample, folds, models)
    right = predicted == sample.labels

    challenger = challengers.choose(sample)
    seed = int(random.integers(2**31))
    rival = challengers.challenge(challenger, sample, folds, predicted, seed) == sample.labels
    gain, gain_interval = bounds.gain(right, rival)
    low = max(0.0, gain_interval[0])
    high = max(low, bounds.most_excess(sample.cells, sample.labels, right))
    verdict, reason = _verdict(sample, (low, high), tolerance)

    found = dependence.measure(sample, random)
    candidates = [] if verdict == "optimal" else dependence.pairs_to_add(sample, found, models)
    pairs, pairs_gain = _try_pairs(sample, folds, models, candidates, right)
    shares, worst = check_combinations(sample, predicted)
    calibration, error, noise = _calibration(confidence, right, random)
    result = Audit(
        verdict=verdict,
        reason=reason,
        tolerance=float(tolerance),
        excess_error=min(max(gain, low), high),
        excess_error_interval=(low, high),
        accuracy=float(right.mean()),
        challenger=challenger,
        challenger_accuracy=float(rival.mean()),
        challenger_gain=gain,
        challenger_gain_interval=gain_interval,
        n_rows=len(sample),
        n_combinations=int(sample.cells.max()) + 1,
        columns=sample.columns,
        condition_2=shares,
        worst_combinations=worst,
        dependence=found,
        suggested_pairs=[(pair.first, pair.second) for pair in pairs],
        suggested_pairs_gain=pairs_gain,
        calibration=calibration,
        calibration_error=error,
        calibration_noise=noise,
        confidence=float(confidence.mean()),
        caveats=_caveats(sample),
    )
    return replace(result, answers=wording.answers(result, tuned=models[0].tuning is not None))


def _is_fitted(model: Any) -> bool:
    return isinstance(model, Model) or hasattr(model, "_model")


def _blank(examples: Examples, model: Any) -> Model:
    """A model that says which columns to read, and as what."""
    if model is None:
        return Model.blank(examples)
    if _is_fitted(model):
        return as_model(model)
    if not (hasattr(model, "get_params") and hasattr(model, "kinds")):
        raise InputError(
            f"model is {quoted(model)}, which cannot be audited.",
            "Pass NaiveBayes(...) or NaiveBayesCV(...), fitted or not.",
        )
    return Model.blank(examples, kinds=model.kinds)


def _recounting(model: Model) -> Trainer:
    def train(X: Frame, y: Array) -> Model:
        fold = model.emptied()
        fold.learn(Examples(X, y))
        return fold

    return train


def _refitting(estimator: Any, whole: Model) -> Trainer:
    from sklearn.base import clone

    # A fold may have too few rows to recognise an identifier, or may repeat the note about it.
    if ignored := [name for name, kind in whole.settings.kinds.items() if isinstance(kind, Ignore)]:
        kinds = {**(estimator.kinds or {}), **dict.fromkeys(ignored, "ignore")}
        estimator = clone(estimator).set_params(kinds=kinds)
    return lambda X, y: as_model(clone(estimator).fit(X, y))


def _folds(n_rows: int, random: np.random.Generator) -> list[Fold]:
    """Split at random. The bounds take held-out rows to be fresh draws, so there are no strata."""
    parts = np.array_split(random.permutation(n_rows), FOLDS)
    return [(np.concatenate(parts[:i] + parts[i + 1 :]), part) for i, part in enumerate(parts)]


def _out_of_fold(
    sample: Sample, folds: Sequence[Fold], models: Iterable[Model]
) -> tuple[Array, Floats]:
    """Give each row's predicted class and its probability, from the model that did not learn it."""
    predicted, confidence = np.empty(len(sample), np.intp), np.empty(len(sample))
    for (_, unseen), model in zip(folds, models, strict=True):
        places = places_in(sample.model.classes, model.classes)
        for rows in np.array_split(unseen, 1 + len(unseen) * len(places) // 2**22):
            # Values that only the held-out rows have are to be expected, and need no warning.
            probabilities = model.score(sample.frame(rows), remarks=Remarks())
            predicted[rows] = places[probabilities.argmax(axis=1)]
            confidence[rows] = probabilities.max(axis=1)
    return predicted, confidence


def _verdict(sample: Sample, interval: Interval, tolerance: float) -> tuple[str, str | None]:
    if interval[1] < tolerance:
        return "optimal", None
    if interval[0] > tolerance:
        return "not optimal", None
    if len(sample) < bounds.fewest_rows(tolerance) or challengers.cells_repeat(sample):
        return "undecided", "too few rows"
    return "undecided", "too few repeated combinations"


def _try_pairs(
    sample: Sample, folds: Sequence[Fold], models: list[Model], pairs: list[Pair], right: Array
) -> tuple[list[Pair], float | None]:
    """Add the pairs one after another, and keep the run of them that gains most."""

    def paired(model: Model, fold: Fold, n: int) -> Model:
        settings = replace(model.settings, pairs=(*model.settings.pairs, *pairs[:n]))
        train = _recounting(replace(model, settings=settings))
        return train(sample.frame(fold[0]), sample.targets(fold[0]))

    best: tuple[list[Pair], float | None] = [], None
    for n in range(1, len(pairs) + 1):
        predicted, _ = _out_of_fold(sample, folds, map(paired, models, folds, [n] * FOLDS))
        gain, _ = bounds.gain(right, predicted == sample.labels)
        if gain > (best[1] or 0) + _WORTH_A_PAIR:
            best = pairs[:n], gain
    return best


def _calibration(
    confidence: Floats, right: Array, random: np.random.Generator
) -> tuple[str, float, float]:
    """Judge the calibration error against what the same confidences would show if true."""
    error = calibration_error(confidence, right)
    draws = (random.random(len(right)) < confidence for _ in range(_SIMULATIONS))
    noise = float(np.quantile([calibration_error(confidence, draw) for draw in draws], 0.95))
    if error - noise > _CALIBRATION_LIMIT:
        return "poor", error, noise
    return "good" if error + noise < _CALIBRATION_LIMIT else "undecided", error, noise


def _caveats(sample: Sample) -> list[str]:
    caveats, settings = [], sample.model.settings
    if sample.n_offered > len(sample):
        caveats.append(f"A random {len(sample):,} of the {sample.n_offered:,} rows were audited.")
    if unused := [n for n, k in settings.kinds.items() if isinstance(k, Ignore | Undecided)]:
        caveats.append(f"The model does not read {listing(unused)}, so neither did the audit.")
    if sample.texts:
        caveats.append(f"Dependence is not measured for the text in {listing(sample.texts)}.")
    if len(sample.coded) > dependence.MOST_COLUMNS:
        caveats.append(
            f"Dependence is measured among the {dependence.MOST_COLUMNS} columns that say most "
            "about the class."
        )
    if sample.model.tuning is not None:
        caveats.append(
            "The model's tuned settings were kept. If they were tuned on these rows, that "
            "flatters it; audit other rows, or have it tuned afresh in each fold."
        )
    return caveats
