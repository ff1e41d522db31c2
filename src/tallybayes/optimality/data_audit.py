"""The audit of a user's data: out-of-fold predictions, and what they show."""

import numbers
from dataclasses import replace
from typing import Any

import numpy as np

from tallybayes import progress
from tallybayes.data.columns import Floats
from tallybayes.data.examples import Examples
from tallybayes.display import counted, listing, quoted
from tallybayes.errors import InputError
from tallybayes.evaluation.calibration import judge
from tallybayes.evaluation.metrics import MetricTotals, calibration_error
from tallybayes.model import Model, as_model
from tallybayes.model.holder import is_fitted
from tallybayes.notes import Notes, warn
from tallybayes.optimality import (
    advice,
    challengers,
    cross_validation,
    dependence,
    excess_error,
    sentences,
    suggested_pairs,
)
from tallybayes.optimality.condition_2 import check_condition_2
from tallybayes.optimality.cross_validation import Predictions, Split, predictor_of, training_sets
from tallybayes.optimality.findings import Audit
from tallybayes.optimality.measurements import LINEAR, LOOKUP, PLAIN, TUNED, Interval
from tallybayes.optimality.rows import AuditRows
from tallybayes.training import Parameters, PlainParameters, TunedParameters
from tallybayes.training.parameters import examples_for, parameters_in

_CALIBRATION = {True: "good", False: "poor", None: "undecided"}
_SIMULATIONS = 100


def audit(
    X: Any,
    y: Any,
    model: Any = None,
    tolerance: float = 0.01,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    random_state: int | None = 0,
) -> Audit:
    """Find out whether plain or tuned naive Bayes suits this data, or another learner does.

    Those are compared on the same folds, for `Audit.recommendation`. The `verdict` then says
    whether any classifier at all could be more accurate than `model`.

    Where rows come in groups, one of each is audited, so the findings are for new groups.

    Parameters
    ----------
    X, y
        As for `NaiveBayes.fit`. Above a million rows, a random sample is used.
    model : NaiveBayes or NaiveBayesCV, optional
        By default the plain classifier. An unfitted estimator is fitted in each of five folds,
        tuning included. A fitted one lends its columns and settings. Neither is changed.
        In the advice, a model that is not tuned stands for the plain one.
    tolerance : float
        The excess error that you would not mind; 0.01 is one point of accuracy.
    sample_weight : array-like of shape (n_rows,) or str, optional
        How often each row was seen, in whole numbers.
    groups : array-like of shape (n_rows,) or str, optional
        As for `fit`. By default they are found from the data.
    random_state : int, optional
        Seeds the folds and the challenger.

    Returns
    -------
    Audit

    Examples
    --------
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]] * 100
    >>> result = audit(X, [a != b for a, b in X])
    >>> result.recommendation, result.verdict, result.suggested_pairs
    ('tuned', 'not optimal', [(0, 1)])
    """
    notes = Notes(warn)
    audited: Model | Parameters
    if is_fitted(model):
        audited = as_model(model)
        examples = audited.examples(X, y, sample_weight, notes, any_label_type=True)
    else:
        audited = PlainParameters() if model is None else parameters_in(model, "audit")
        examples = examples_for(audited, X, y, sample_weight, notes)
    examples.group_by(groups)
    return audit_examples(examples, audited, notes, tolerance, random_state)


def audit_examples(
    examples: Examples,
    model: Model | Parameters,
    notes: Notes,
    tolerance: float = 0.01,
    random_state: int | None = 0,
) -> Audit:
    """Do the work of `audit`, on rows that may come from a file."""
    if not isinstance(tolerance, numbers.Real) or not 0 < float(tolerance) < 1:
        raise InputError(
            f"The tolerance is {quoted(tolerance)}.",
            "Give a share between 0 and 1; 0.01 is one point of accuracy.",
        )
    try:
        random = np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise InputError(
            f"The random seed is {quoted(random_state)}.", "Give a whole number of at least 0."
        ) from None
    rows = AuditRows.read(examples, model, random, notes)
    split = Split(rows, random)
    training = training_sets(split.folds, "Fitting the model")
    if isinstance(model, Model):
        models = [cross_validation.recounted(rows, each) for each in training]
    else:
        models = [cross_validation.trained(model, rows, each, notes) for each in training]
    totals = MetricTotals(rows.model.classes)
    audited = split.predict(split.folds, (predictor_of(each, rows) for each in models), totals)
    right = audited.classes == rows.labels

    is_tuned = models[0].tuning is not None
    predictions = _naive_bayes(rows, split, audited, is_tuned)
    challenger, seed = challengers.choose(rows), int(random.integers(2**31))
    challenging = challengers.challenge(challenger, rows, split, audited, predictions[TUNED], seed)
    predictions[challenger] = challenging
    if challenger != LOOKUP:  # Trees fit smooth effects badly.
        predictions[LINEAR] = challengers.fit_linear_model(rows, split, seed)

    challenger_right = challenging.classes == rows.labels
    gain, gain_interval = excess_error.accuracy_gain(right, challenger_right)
    low, high = excess_error.interval(rows.combinations, rows.labels, right, challenger_right)
    verdict, reason = _verdict(rows, (low, high), tolerance)

    with progress.step("Measuring dependence"):
        coarse = dependence.coarsened(rows, random)
        found = dependence.pairwise(*coarse)
        ranked = [] if verdict == "optimal" else suggested_pairs.ranked(found, *coarse)
        suggested, pairs_gain = suggested_pairs.suggest(ranked, rows, split.folds, models)
    shares, worst = check_condition_2(rows, audited.classes)
    calibration = judge(totals)
    result = Audit(
        verdict=verdict,
        reason=reason,
        tolerance=float(tolerance),
        excess_error=min(max(gain, low), high),
        excess_error_interval=(low, high),
        accuracy=float(right.mean()),
        challenger=challenger,
        challenger_accuracy=float(challenger_right.mean()),
        challenger_gain=gain,
        challenger_gain_interval=gain_interval,
        n_rows=len(rows),
        n_combinations=int(rows.combinations.max()) + 1,
        columns=rows.columns,
        condition_2=shares,
        worst_combinations=worst,
        dependence=found,
        suggested_pairs=suggested,
        suggested_pairs_gain=pairs_gain,
        calibration=_CALIBRATION[calibration.calibrated],
        calibration_counts=calibration,
        calibration_error=calibration_error(audited.confidence, right),
        calibration_noise=_calibration_noise(audited.confidence, random),
        confidence=float(audited.confidence.mean()),
        caveats=_caveats(rows),
        audited=TUNED if is_tuned else PLAIN,
        **vars(advice.advise(predictions, rows.labels, split, tolerance)),
    )
    return replace(result, advice=sentences.advice(result), answers=sentences.answers(result))


def _naive_bayes(
    rows: AuditRows, split: Split, audited: Predictions, is_tuned: bool
) -> dict[str, Predictions]:
    """The plain and the tuned model's predictions. The audited model stands for one if it can."""

    def with_defaults(tuned: bool) -> Predictions:
        training = training_sets(split.leading, "Tuning" if tuned else "Counting")
        parameters = TunedParameters() if tuned else PlainParameters()
        # The user did not ask for these models, so their notes are not shown.
        models = (cross_validation.trained(parameters, rows, each, Notes()) for each in training)
        return split.predict(split.leading, (predictor_of(model, rows) for model in models))

    # Settings that were tuned beforehand may have seen the held-out rows.
    tuned_in_folds = is_tuned and rows.model.tuning is None
    return {
        PLAIN: with_defaults(tuned=False) if is_tuned else audited,
        TUNED: audited if tuned_in_folds else with_defaults(tuned=True),
    }


def _verdict(rows: AuditRows, interval: Interval, tolerance: float) -> tuple[str, str | None]:
    if interval[1] < tolerance:
        return "optimal", None
    if interval[0] > tolerance:
        return "not optimal", None
    if len(rows) < excess_error.fewest_rows(tolerance) or challengers.combinations_repeat(rows):
        return "undecided", "too few rows"
    return "undecided", "too few repeated combinations"


def _calibration_noise(confidence: Floats, random: np.random.Generator) -> float:
    """The calibration error that these confidences would seldom pass, if they were true."""
    draws = (random.random(len(confidence)) < confidence for _ in range(_SIMULATIONS))
    return float(np.quantile([calibration_error(confidence, draw) for draw in draws], 0.95))


def _caveats(rows: AuditRows) -> list[str]:
    caveats = []
    if rows.n_offered > (n_drawn := len(rows) + rows.n_related):
        caveats.append(f"A random {n_drawn:,} of the {rows.n_offered:,} rows were audited.")
    if rows.groups and rows.n_related:
        left_out = counted(rows.n_related, "row")
        if rows.groups.of_equal_rows:
            left_out = counted(rows.n_related, "repeat")
            cause = "These rows are too varied to repeat by chance, so each was audited once"
        else:
            by = f" by {listing(rows.groups.columns)}" if rows.groups.columns else ""
            cause = f"The rows come in groups{by}. To judge new groups, one of each was audited"
        caveats.append(f"{cause}, which left out {left_out}.")
    if unused := [name for name in rows.tuned.kinds if name not in rows.tuned.scored]:
        caveats.append(f"The model does not read {listing(unused)}, so neither did the audit.")
    if rows.texts:
        caveats.append(f"Dependence is not measured for the text in {listing(rows.texts)}.")
    if rows.vectors:
        caveats.append(f"Dependence is not measured for the vectors in {listing(rows.vectors)}.")
    if len(rows.coded) > dependence.MOST_COLUMNS:
        caveats.append(
            f"Dependence is measured among the {dependence.MOST_COLUMNS} columns that are most "
            "informative about the class."
        )
    if rows.model.tuning is not None:
        caveats.append(
            "The advice is for a model tuned afresh in each fold. For the verdict, the model's "
            "tuned settings were kept, which is optimistic if they were tuned on these rows."
        )
    return caveats
